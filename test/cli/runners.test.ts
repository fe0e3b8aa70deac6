import { expect, test } from "vitest";
import { answer, HOSTILE, ownService, RAW_CONTROL, sharedService } from "./harness.ts";

const newDesk = sharedService();
const noTenant = { env: { WERKBANK_TENANT: undefined } };
const offer = { runner_id: "bench-1", executor: "shell", lease_ttl_secs: 60 } as const;

test("runners shows what each holds and how it has done, and jobs who runs each", async () => {
  const { werkbank, submit, lease, runner, tenant } = newDesk();
  for (const id of ["a", "b", "c", "d", "e"]) await submit({ id });
  await (await lease()).complete();
  await (await lease()).complete({ status: "failed" });
  await lease();
  await lease();
  await runner.signOff({ tenant, runner_id: "gone", executor: "docker", labels: ["kvm"] });

  expect((await werkbank(["runners"])).stdout.split("\n")).toEqual([
    expect.stringMatching(/^RUNNER +EXECUTOR +STATE +SEEN +LAST HOUR +HOLDING +LABELS$/),
    expect.stringMatching(/^bench-1 +shell +busy +\d+s ago +1 succeeded, 1 failed +c \+1 +-$/),
    expect.stringMatching(/^gone +docker +stopped +\d+s ago +0 succeeded, 0 failed +- +kvm$/),
    "",
  ]);
  expect((await werkbank(["jobs"])).stdout).toMatch(/\ne .* queued .* - +web\nd .* leased .* bench-1 +web\n/);
});

test("without a tenant the admin sees the whole fleet and a reader its tenants, with the work added up", async () => {
  const { werkbank, submit, runner, admin } = await ownService();
  for (const tenant of ["acme", "beta", "werkbank-doctor"]) await submit({ id: "a", tenant });
  for (const _ of ["acme", "beta"]) await runner.lease({ ...offer, tenants: ["acme", "beta"] });
  await runner.lease({ ...offer, tenant: "werkbank-doctor", runner_id: "doctor" });
  expect(await werkbank(["runners", "pause", "bench-1", "--note", HOSTILE])).toMatchObject({
    stdout: "bench-1 is paused\n",
    stderr: "",
  });
  expect((await werkbank(["runners", "pause", "bench-l"])).stderr).toContain("No runner with this id was seen");

  const holding = ["acme", "beta"].map((tenant) => ({ tenant, job_id: "a" }));
  expect((await werkbank(["runners", "--json"], noTenant)).json()).toMatchObject([
    { runner_id: "bench-1", paused: true, note: HOSTILE, tenants: ["acme", "beta"], holding },
    { runner_id: "bench-l", paused: true },
  ]);
  const { stdout } = await werkbank(["runners"], noTenant);
  expect(stdout).toMatch(/\nbench-1 +shell +paused .* acme\/a \+1 +acme, beta\n.*\nbench-1 was paused \d+s ago: a/);
  expect(stdout).not.toMatch(RAW_CONTROL);

  expect((await werkbank(["runners", "resume", "bench-1", "--json"])).json()).toMatchObject({ paused: false });
  expect((await werkbank(["runners", "resume", "bench-1"])).stderr).toContain("No runner with this id was paused");
  const { token } = await admin.issueToken({ name: "ci", role: "reader", tenants: ["acme", "beta", "unborn"] });
  const reader = { env: { ...noTenant.env, WERKBANK_TOKEN: token } };
  expect((await werkbank(["runners", "--json"], reader)).json()).toMatchObject([{ runner_id: "bench-1", holding }]);
  expect((await werkbank(["runners", "pause", "bench-1"], reader)).code).toBe(1);
});

test("show names the scanners, the alerts, the reclaims and a follow-up that fails", async () => {
  const desk = newDesk();
  await desk.submit({ id: "a" });
  const held = await desk.lease();
  await desk.runner.reclaim({ ...held.ref, lease_ttl_secs: 60 });
  const findings = ["low", "high", "low"].map((severity, n) => ({ scanner: "zap", severity, fingerprint: `${n}` }));
  await held.complete({ scanners: ["zap", "nuclei"], findings });

  const { stdout } = await desk.werkbank(["show", "a"]);
  expect(stdout).toMatch(
    /\nScanners +zap, nuclei\nScan +complete\nAlerts +3 opened \(1 high, 2 low\), 0 fixed\nTenant/,
  );
  expect(stdout).toMatch(/ bench-1 +reclaimed 1 time\n$/);

  const view = await desk.admin.getJob({ tenant: desk.tenant, id: "a" });
  const due_at = "2030-01-01T00:00:00.000Z";
  const follow_ups = [
    { kind: "alerts", due_at, failures: 2, error: "The cluster is full." },
    { kind: "event", due_at, failures: 0 },
  ];
  (await desk.proxy()).next("getJob", answer(200, { ...view, follow_ups }));
  expect((await desk.werkbank(["show", "a"])).stdout).toMatch(
    /\nFollow-up +alerts failed 2 times, .* 2030-01-01T00:00:00Z: The cluster is full.\nTenant/,
  );
});
