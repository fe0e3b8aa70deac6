import { expect, test } from "vitest";
import { HOSTILE, jsonLines, ownService, RAW_CONTROL, sharedService, until } from "./harness.ts";

const newDesk = sharedService();

test("the tenant is the flag, then the variable, then the only one there is", async () => {
  const { werkbank, submit, admin } = await ownService();
  const idsWith = async (flags: string[], env = {}) => {
    const result = await werkbank(["jobs", "--json", ...flags], { env: { WERKBANK_TENANT: undefined, ...env } });
    return result.code === 0 ? result.json().map(({ job }) => job.id) : `${result.code} ${result.stderr}`;
  };
  expect(await idsWith([])).toMatch(/^2 .*no tenant yet/);
  await submit({ id: "a" });
  await submit({ tenant: "werkbank-doctor" });
  expect(await idsWith([])).toEqual(["a"]);

  await submit({ id: "b", tenant: "beta" });
  expect(await idsWith([])).toMatch(/^2 .*--tenant or WERKBANK_TENANT: acme, beta\n/);
  expect(await idsWith([], { WERKBANK_TENANT: "beta" })).toEqual(["b"]);
  expect(await idsWith(["--tenant", "acme"], { WERKBANK_TENANT: "beta" })).toEqual(["a"]);

  const { token } = await admin.issueToken({ name: "ci", role: "reader", tenants: ["acme"] });
  expect(await idsWith([], { WERKBANK_TOKEN: token })).toEqual(["a"]);
  for (const tenants of [["acme", "beta"], ["*"]]) {
    const wider = await admin.issueToken({ name: "ci", role: "reader", tenants });
    expect(await idsWith([], { WERKBANK_TOKEN: wider.token })).toMatch(/^2 .*Name a tenant/);
  }
  expect(await idsWith(["-t", "beta"], { WERKBANK_TOKEN: token })).toMatch(/^1 /);
  expect(await idsWith(["-t", "acme"], { WERKBANK_TOKEN: "wrong" })).toMatch(/^1 [^]*Check WERKBANK_TOKEN/);
});

test("jobs filters, stops at its limit and says so, and fits a terminal", async () => {
  const { werkbank, submit, admin, tenant } = newDesk();
  await submit({ id: "a" });
  await submit({ id: "b", target_id: "界".repeat(100) });
  await admin.cancel({ tenant, id: "a" });

  expect((await werkbank(["jobs", "--json", "--status", "cancelled"])).json()).toMatchObject([{ job: { id: "a" } }]);
  expect((await werkbank(["jobs", "--json", "--target", "web"])).json()).toMatchObject([{ job: { id: "a" } }]);
  const { stdout, stderr } = await werkbank(["jobs", "-n", "1"], { columns: 60, env: { NO_COLOR: "1" } });
  expect(stdout).toMatch(
    /^ID {2}TYPE {2}STATUS {2}CREATED {2}RUNNER {2}TARGET\nb {3}dast {2}queued {2}\d+s ago +- +界{12}…\n$/,
  );
  expect(stderr).toContain("Raise --limit");
});

test("a job can be shown, cancelled gently and by force, and retried", async () => {
  const { werkbank, submit, lease } = newDesk();
  await submit({ id: "a" });
  expect((await werkbank(["show", "a"])).stdout).toMatch(/Status +queued\nBecause +No shell runner/);
  expect((await werkbank(["retry", "a"])).code).toBe(1);

  await lease();
  expect((await werkbank(["cancel", "a"])).stdout).toContain("add --force");
  expect((await werkbank(["cancel", "a", "--force"])).stdout).toBe("a is cancelled\n");
  expect((await werkbank(["show", "a"])).stdout).toMatch(/\n1 +cancelled .* bench-1\n/);

  const id = (await werkbank(["retry", "a"])).stdout.trim();
  expect((await werkbank(["show", id, "--json"])).json()).toMatchObject({ status: "queued", retry_of: "a" });
});

test("logs prints what there is, and --follow goes on through attempts until the job ends", async () => {
  const { werkbank, start, submit, lease, runner } = newDesk();
  const id = await submit({}, { retry_failed: true });
  const first = await lease();
  await runner.report({ ...first.ref, seq: 1, logs: "one" });
  expect((await werkbank(["logs", id])).stdout).toBe("one\n");
  expect((await werkbank(["logs", id, "--follow"], { stdoutError: "EPIPE" })).code).toBe(0);

  const following = start(["logs", id, "--follow"]);
  await until(() => following.stdout === "one");
  await first.complete({ status: "failed" });
  await (await lease()).complete({ logs: "two\n" });

  expect(await following.exited).toBe(0);
  expect(following.stdout).toBe("one\n--- attempt 2 ---\ntwo\n");
  expect(jsonLines((await werkbank(["logs", id, "--json"])).stdout)).toEqual([
    { attempt: 1, text: "one" },
    { attempt: 2, text: "two\n" },
  ]);
});

test("findings lists a job's or a tenant's, of both kinds unless one is named", async () => {
  const { werkbank, submit, lease } = newDesk();
  const id = await submit({}, { retry_failed: true });
  await (await lease()).complete({ status: "failed", findings: [{ title: "early" }] });
  expect((await werkbank(["findings", id])).stderr).toContain("may not be all");
  const findings = [
    { severity: "low", title: "A" },
    { severity: 7.5, rule_id: "B" },
  ];
  await (await lease()).complete({ findings, sbom: [{ name: "zlib", version: "1.3" }] });

  expect((await werkbank(["findings", id, "--json"])).json()).toEqual({ findings, dast_findings: [] });
  expect((await werkbank(["findings", id, "--attempt", "1"])).stdout).toContain("early");
  expect((await werkbank(["findings", id, "--kind", "sbom"])).stdout).toBe("NAME  VERSION  PURL\nzlib  1.3\n");
  expect((await werkbank(["findings"])).stdout).toMatch(/\nunknown \(7.5\) +open +- +web +B\nlow +open +- +web +A\n$/);
  expect((await werkbank(["findings", "--target", "plc"])).stderr).toMatch(
    /^No findings\nwarning: No scan is on record/,
  );
});

test("status puts the queues with work and no runner first", async () => {
  const { werkbank, submit, lease, tenant } = newDesk();
  await submit();
  await lease();
  await submit();
  await submit({ labels: ["kvm"] });

  const { stdout } = await werkbank(["status"]);
  expect(stdout).toMatch(/ shell +1 +\d+s +none +kvm\n\S+ +shell +1 +\d+s +1\n1 queue has work and no runner.\n$/);
  expect((await werkbank(["status", "--json"], { env: { WERKBANK_TENANT: "" } })).json()).toContainEqual(
    expect.objectContaining({ tenant, counts: expect.objectContaining({ queued: 2, leased: 1 }) }),
  );
});

test("no command lets a control character through, as text or as JSON", async () => {
  const { werkbank, submit, runner, admin, tenant, jobFile } = newDesk();
  const fields = { target_id: HOSTILE, labels: [HOSTILE], runtime: { image: HOSTILE } };
  await submit({ ...fields, id: "a" });
  await submit(fields);
  const lease = await runner.lease({
    tenant,
    runner_id: HOSTILE,
    executor: "shell",
    labels: [HOSTILE],
    lease_ttl_secs: 60,
  });
  const item = { title: `${HOSTILE}\nforged`, scanner: HOSTILE, severity: HOSTILE, name: HOSTILE };
  const result = { job_id: "", error: HOSTILE, logs: HOSTILE, findings: [item], sbom: [item] };
  await runner.complete({ tenant, job_id: "a", lease_token: lease?.lease_token ?? "", result });
  await admin.issueToken({ name: HOSTILE, role: "reader", tenants: [tenant] });

  const file = jobFile({ ...fields, id: "a" });
  const lines = [
    "jobs",
    "show a",
    "logs a",
    "findings",
    "findings a",
    "findings a --kind sbom",
    "runners",
    "status",
    "tokens",
  ];
  for (const argv of [...lines.map((line) => line.split(" ")), ["validate", file], ["submit", file, "--wait"]]) {
    for (const flags of [[], ["--json"]]) {
      const { stdout, stderr } = await werkbank([...argv, ...flags]);
      expect(stdout, argv.join(" ")).toContain("\\u009b");
      expect(stdout + stderr, argv.join(" ")).not.toMatch(RAW_CONTROL);
      expect(stdout).not.toMatch(/^forged/m);
    }
  }
});
