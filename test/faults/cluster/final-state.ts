import type { Client } from "../../../shared/client/index.ts";
import type { JobView, StoredFinding } from "../../../shared/contract/views.ts";
import { type FinalTarget, findingKinds, groupBy, type History, type Marks } from "./history.ts";
import { TENANTS } from "./plan.ts";
import { all, mapAtMost, waitFor } from "./wait.ts";

const limit = 1000;

/** Reads back, through the API, every job, every list of every attempt, and every flow, stored finding, alert and target. */
export async function readFinalState(client: Client): Promise<Pick<History, "jobs" | "stored" | "flows" | "targets">> {
  let views: JobView[] = [];
  // If some stay pending, the check names them.
  await waitFor(
    "the sweep to store the last findings",
    async () => {
      views = await ofAllTenants((tenant) => client.iterate("listJobs", { tenant, limit }));
      return !views.some(({ follow_ups }) => follow_ups?.length);
    },
    30,
  ).catch(() => {});

  const jobs = await mapAtMost(16, views, async (view) => {
    const { tenant, id } = view.job;
    const lists: Marks[] = [];
    for (let attempt = 1; attempt <= view.attempts; attempt++) {
      lists.push(await marksOf((kind) => all(client.iterate("listJobFindings", { tenant, id, kind, attempt, limit }))));
    }
    return { view, lists };
  });
  const firstSteps = views.filter(({ flow, retry_of }) => flow?.step === 1 && !retry_of);
  const flows = await mapAtMost(16, firstSteps, ({ job, flow }) =>
    client.getFlow({ tenant: job.tenant, id: flow?.id ?? "" }),
  );

  const stored: Marks = { findings: [], dast_findings: [] };
  const targets: FinalTarget[] = [];
  for (const tenant of TENANTS) {
    const findings: StoredFinding[] = [];
    for (const kind of findingKinds) {
      const items = await all(client.iterate("listFindings", { tenant, kind, limit }));
      stored[kind].push(...items.map(({ mark }) => String(mark)));
      findings.push(...items);
    }
    targets.push(...(await readTargets(client, tenant, findings)));
  }
  return { jobs, stored, flows, targets };
}

/** Every target that a finding, an alert or the list of targets names. */
async function readTargets(client: Client, tenant: string, stored: StoredFinding[]): Promise<FinalTarget[]> {
  const listed = await all(client.iterate("listTargets", { tenant, limit }));
  const alerts = groupBy(
    await all(client.iterate("listAlerts", { tenant, state: "all", limit })),
    ({ target_id }) => target_id,
  );
  const findings = groupBy(stored, ({ werkbank }) => werkbank.target_id);
  const ids = new Set([...listed.map(({ target_id }) => target_id), ...alerts.keys(), ...findings.keys()]);
  return Array.from(ids, (id) => ({
    tenant,
    id,
    findings: (findings.get(id) ?? []).map(
      ({ title, severity, scanner }) => ({ title, severity, scanner }) as FinalTarget["findings"][number],
    ),
    alerts: alerts.get(id) ?? [],
    open: listed.find(({ target_id }) => target_id === id)?.open,
  }));
}

export async function marksOf(read: (kind: keyof Marks) => Promise<Record<string, unknown>[]>) {
  const marks: Marks = { findings: [], dast_findings: [] };
  for (const kind of findingKinds) marks[kind] = (await read(kind)).map(({ mark }) => String(mark));
  return marks;
}

async function ofAllTenants<Item>(list: (tenant: string) => AsyncIterable<Item>) {
  return (await Promise.all(TENANTS.map((tenant) => all(list(tenant))))).flat();
}
