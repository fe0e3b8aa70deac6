// Costs are counted by the server's profiler, so they hold on any machine.
import { expect } from "vitest";
import type { AlertQuery } from "../../shared/alerts/triage.ts";
import { severities } from "../../shared/contract/severity.ts";
import { costOf } from "../support/cost.ts";
import { times } from "../support/queue.ts";
import { test, zap } from "./scanning.ts";

const PAGE = 5;

test("a page reads little more than the alerts that it gives, with any filter", async ({ scans, store, tenant }) => {
  const findings = times(300, (n) => zap(`f${n}`, severities[n % 5], { scanner: n % 7 === 0 ? "rare" : "zap" }));
  for (const target_id of ["a", "b"]) await scans.run(findings, { fields: { target_id } });
  await scans.run(findings.slice(20), { fields: { target_id: "b" } });
  const last = (await scans.records()).at(-2 * PAGE);
  const queries: Partial<AlertQuery>[] = [
    ...(["open", "fixed", "dismissed", "all"] as const).flatMap((state) => [
      { state },
      { state, target_id: "b" },
      { state, scanner: "rare" },
      { state, scanner: "rare", target_id: "b", severity: "high" as const },
    ]),
    { scanner: "absent" },
    { target_id: "absent" },
    { after: last && [last.rank, last._id] },
  ];

  for (const query of queries) {
    const cost = await costOf(store.client.db(tenant.alerts.dbName), () => scans.records({ ...query, limit: PAGE }));
    expect(cost.sortsInMemory, JSON.stringify(query)).toBe(false);
    expect(cost.documents, JSON.stringify(query)).toBeLessThanOrEqual(3 * PAGE);
    expect(cost.keys, JSON.stringify(query)).toBeLessThanOrEqual(5 * PAGE);
  }
});

test("a page of targets reads no alert", async ({ scans, store, tenant }) => {
  for (const target_id of ["a", "b"])
    await scans.run(
      times(50, (n) => zap(`f${n}`)),
      { fields: { target_id } },
    );
  await scans.dismiss("f1");
  const cost = await costOf(store.client.db(tenant.alerts.dbName), scans.targets);
  // The second command asks for the scans that the sweep has yet to note.
  expect(cost).toMatchObject({ commands: 2, documents: 2 });
});

test("a rescan takes no more commands for more findings, and reads no other target's alerts", async ({
  scans,
  queue,
  store,
  tenant,
}) => {
  const rescan = async (target_id: string, count: number) => {
    const findings = times(count, (n) => zap(`f${n}`));
    await scans.run(findings, { fields: { target_id } });
    const id = await scans.end(findings.slice(1), { fields: { target_id } });
    return costOf(store.client.db(tenant.alerts.dbName), () => queue.followUp(id));
  };

  const [alone, many, beside] = [await rescan("a", 10), await rescan("b", 500), await rescan("c", 10)];

  expect(many.commands).toBe(alone.commands);
  expect(beside.documents).toBeLessThanOrEqual(alone.documents + 2);
  expect(beside.keys).toBeLessThanOrEqual(alone.keys + 12);
});

test("a tenant that uses everything has at most 26 collections and indexes", async ({ scans, store, tenant }) => {
  const result = { findings: [zap("a"), zap("a")], dast_findings: [zap("b")] };
  await scans.run(result);
  await scans.trial(result);
  await scans.dismiss("a", 60);
  const { collections, indexes } = await store.client.db(tenant.alerts.dbName).stats();
  expect(collections).toBe(7);
  expect(collections + indexes).toBeLessThanOrEqual(26);
});
