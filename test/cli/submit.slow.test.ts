import { expect, test } from "vitest";
import { problem } from "../../shared/contract/problem.ts";
import { answer, type Desk, fileWith, HOSTILE, RAW_CONTROL, sharedService, until } from "./harness.ts";

const newDesk = sharedService();

/** A file whose job has already ended with this result, so that a wait for it takes no time. */
async function endedJob(desk: Desk, result = {}, id = "scan") {
  await desk.submit({ id });
  await (await desk.lease()).complete({ scanners: ["lint"], ...result });
  await desk.sweepWhilePending(id);
  return desk.jobFile({ id });
}

test("submit prints only the id, and a file without one runs each time", async () => {
  const { werkbank, jobFile, admin, tenant } = newDesk();
  const file = jobFile();
  const ids = [(await werkbank(["submit", file])).stdout, (await werkbank(["submit", file])).stdout];
  expect((await admin.listJobs({ tenant })).items.map(({ job }) => `${job.id}\n`)).toEqual(ids.reverse());
});

test("one bad file keeps all from being submitted", async () => {
  const desk = newDesk();
  const proxy = await desk.proxy();
  expect((await desk.werkbank(["submit", desk.jobFile(), fileWith("[job")])).code).toBe(2);
  expect(proxy.calls).toEqual([]);
});

test("an id that is taken is a duplicate or a conflict", async () => {
  const { werkbank, jobFile, submit } = newDesk();
  await submit({ id: "same" });
  await submit({ id: "other", target_id: "plc" });
  const result = await werkbank(["submit", "--json", ...["same", "other", "new"].map((id) => jobFile({ id }))]);
  expect(result.code).toBe(1);
  expect(result.json().map(({ outcome }) => outcome)).toEqual(["duplicate", "conflict", "created"]);
});

test("a lost reply neither doubles the job nor calls it a duplicate", async () => {
  const desk = newDesk();
  (await desk.proxy()).next("submitBatch", { drop: "reply" });
  const [entry] = (await desk.werkbank(["submit", "--json", desk.jobFile()])).json();
  expect(entry.outcome).toBe("created");
  expect((await desk.admin.listJobs({ tenant: desk.tenant })).items).toMatchObject([{ job: { id: entry.id } }]);
});

test("--wait tells why the job waits, follows its log through a bad link, and prints the findings", async () => {
  const desk = newDesk();
  (await desk.proxy()).next("listJobLogs", { drop: "half" });
  const command = desk.start(["submit", desk.jobFile({ id: "scan" }), "--wait"]);
  await until(() => command.stderr.includes("Waiting: No shell runner"));

  const { ref, complete } = await desk.lease();
  await desk.runner.report({ ...ref, seq: 1, logs: "\u001b[32mfirst\u001b[0m\r\n" });
  await until(() => command.stderr.includes("first\n"));
  const findings = [{ severity: "low", scanner: "zap", title: "Cookie" }];
  await complete({ logs: "last", findings, dast_findings: [{ severity: "High", name: "XSS" }] });

  expect(await command.exited).toBe(0);
  expect(command.stderr).toMatch(
    /Attempt 1 on bench-1\n.*trying again\)\nfirst\nlast\n(Waiting: .*\n)?Alerts: 2 opened \(1 high, 1 low\), 0 fixed\n$/,
  );
  expect(command.stdout.split("\n")).toEqual([
    "scan succeeded",
    "SEVERITY  STANDING  SCANNER  TITLE",
    "high      new       dast     XSS",
    "low       new       zap      Cookie",
    "2 findings: 1 high, 1 low",
    "",
  ]);
});

const many = (severity: string) => Array.from({ length: 1001 }, (_, n) => ({ severity, title: `${n}` }));

test.each([
  ["no finding", {}, 0],
  ["findings below it", { findings: [{ severity: "medium" }, { severity: "Informational" }] }, 0],
  ["a finding at it", { findings: [{ severity: "high" }] }, 3],
  ["a finding above it, in capitals", { findings: [{ severity: " CRITICAL" }] }, 3],
  ["a DAST finding", { dast_findings: [{ severity: "high" }] }, 3],
  ["a finding on the second page", { findings: [...many("low"), { severity: "high" }] }, 3],
  ["an unknown severity", { findings: [{ severity: "constructor" }] }, 3],
  ["no severity", { findings: [{ title: "?" }] }, 3],
  ["an SBOM beside a scan", { sbom: [{ name: "zlib" }] }, 0],
  ["a failed job", { status: "failed" }, 1],
  ["a failed job with a finding", { status: "failed", findings: [{ severity: "high" }] }, 1],
  ["a cancelled job", { status: "cancelled" }, 1],
])("--fail-on HIGH judges %s", async (_name, result, code) => {
  const desk = newDesk("gate");
  const file = await endedJob(desk, result, crypto.randomUUID());
  expect((await desk.werkbank(["submit", file, "--reuse", "--fail-on", "HIGH"])).code).toBe(code);
});

test("of several jobs, a failure outranks a finding, and a finding a clean one", async () => {
  const desk = newDesk();
  const failed = await endedJob(desk, { status: "failed" }, "failed");
  const found = await endedJob(desk, { findings: [{ severity: "high" }] }, "found");
  const clean = await endedJob(desk, {}, "clean");
  expect((await desk.werkbank(["submit", "--reuse", "--fail-on", "low", found, clean])).code).toBe(3);
  expect((await desk.werkbank(["submit", "--reuse", "--fail-on", "low", found, failed, clean])).code).toBe(1);
  expect((await desk.werkbank(["submit", "--reuse", "--fail-on", "low", failed, found])).code).toBe(1);
  expect((await desk.werkbank(["submit", "--reuse", "--fail-on", "low", found], { stdoutError: "EPIPE" })).code).toBe(
    3,
  );
});

test.each([
  ["are refused", answer(403, problem("forbidden", HOSTILE))],
  ["come back short", answer(200, { items: [], next_cursor: null })],
])("a job whose findings %s never passes as clean", async (_name, fault) => {
  const desk = newDesk();
  const file = await endedJob(desk, { findings: [{ severity: "high" }] });
  (await desk.proxy()).next("listJobFindings", fault);

  const { code, stderr, json } = await desk.werkbank(["submit", file, "--reuse", "--fail-on", "high", "--json"]);

  expect(code).toBe(1);
  expect(stderr).toContain("could not be read");
  expect(stderr).not.toMatch(RAW_CONTROL);
  expect(json()).toEqual([expect.objectContaining({ id: "scan", error: expect.any(String) })]);
  expect(json()[0].findings).toBeUndefined();
});

test("--wait --json prints one document, with the text intact and its controls escaped", async () => {
  const desk = newDesk();
  const findings = [{ title: HOSTILE }];
  const file = await endedJob(desk, { findings, logs: "progress\n" });
  const { stdout, stderr, json } = await desk.werkbank(["submit", file, "--wait", "--json"]);
  expect(json()).toMatchObject([{ file, id: "scan", status: "succeeded", findings, dast_findings: [] }]);
  expect(stdout).not.toMatch(RAW_CONTROL);
  expect(stderr).toContain("progress\n");
});
