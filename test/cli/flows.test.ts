import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import type { WorkResult } from "../../shared/client/index.ts";
import { type Desk, fileWith, sharedService, werkbank } from "./harness.ts";

const newDesk = sharedService();

function flowFile({ tenant }: Desk, fields = {}, options = {}) {
  const job = { type: "dast", tenant, target_id: "plc", executor: "shell", timeout_secs: 60, ...fields };
  return fileWith(JSON.stringify({ job, options, step: [{}, {}, { always: true }] }));
}

/** Runs a flow to its end. To submit its file again starts nothing, so a wait takes no time. */
async function ranFlow(desk: Desk, results: WorkResult[], ...flags: string[]) {
  const file = flowFile(desk, { id: randomUUID() });
  await desk.werkbank(["submit", file, ...flags]);
  for (const result of results) await (await desk.lease()).complete(result);
  return file;
}

const CLEAN = { scanners: ["probe"] };
const FOUND = { ...CLEAN, findings: [{ scanner: "probe", title: "Open Modbus", severity: "high" }] };

test("submit prints a flow's id among the ids of jobs, in the order of the files", async () => {
  const desk = newDesk();
  const files = [desk.jobFile({ id: "a" }), flowFile(desk, { id: "night" }), desk.jobFile({ id: "b" })];

  expect(await desk.werkbank(["submit", ...files])).toMatchObject({ code: 0, stdout: "a\nnight\nb\n", stderr: "" });

  const again = await desk.werkbank(["submit", files[1] ?? "", "--json"]);
  expect(again.json()).toMatchObject([1, 2, 3].map((step) => ({ outcome: "duplicate", flow: { id: "night", step } })));
  const other = await desk.werkbank(["submit", flowFile(desk, { id: "night", target_id: "x" }), "--wait", "--json"]);
  expect([other.code, other.json()]).toMatchObject([1, [{ id: "night", outcome: "conflict" }]]);
});

test("the gate and an export cover a finding in any step", async () => {
  const desk = newDesk();
  const file = await ranFlow(desk, [CLEAN, FOUND, CLEAN]);

  expect((await desk.werkbank(["submit", file, "--reuse", "--fail-on", "critical"])).code).toBe(0);
  const { code, stdout } = await desk.werkbank(["submit", file, "--reuse", "--fail-on", "high", "--format", "csv"]);
  expect(code).toBe(3);
  expect(stdout).toContain("Open Modbus");
});

test("a failed and a skipped step fail the wait and show in the export, though the last step succeeds", async () => {
  const desk = newDesk();
  const file = await ranFlow(desk, [{ status: "failed", error: "No link" }, CLEAN]);

  const waited = await desk.werkbank(["submit", file, "--reuse", "--fail-on", "high"]);
  expect(waited.code).toBe(1);
  expect(waited.stdout).toMatch(/failed: No link\n.* cancelled: it was skipped.*\n.* succeeded\n/);
  const exported = await desk.werkbank(["submit", file, "--format", "junit"]);
  expect([exported.code, exported.stdout.match(/<error /g)?.length]).toEqual([1, 2]);
});

test("--only-new makes every step a trial", async () => {
  const desk = newDesk();
  const file = await ranFlow(desk, [CLEAN, FOUND, CLEAN], "--set", "trial=true");

  const { code, json } = await desk.werkbank(["submit", file, "--reuse", "--fail-on", "high", "--only-new", "--json"]);

  expect(code).toBe(3);
  expect(json()).toMatchObject(Array.from({ length: 3 }, () => ({ outcome: "duplicate", options: { trial: true } })));
});

test("nothing is submitted if one file's window has passed, or could never fit its timeouts", async () => {
  const desk = newDesk();
  const first = flowFile(desk);
  const late = flowFile(desk, {}, { not_after: "2020-01-01T03:00:00Z" });
  const narrow = flowFile(desk, {}, { run_at: "2020-01-01T02:58:00Z", not_after: "2020-01-01T03:00:00Z" });

  expect((await werkbank(["validate", late])).stderr).toMatch(/^warning: .*not_after has passed/);
  expect((await werkbank(["validate", narrow])).stderr).toContain("at least 180s after run_at");
  for (const file of [late, narrow]) expect((await desk.werkbank(["submit", first, file])).code).toBe(2);
  await expect(desk.admin.listJobs({ tenant: desk.tenant })).rejects.toMatchObject({ code: "not_found" });
});

test("the examples of a window and of a nightly flow are valid", async () => {
  const validate = async (name: string) =>
    (await werkbank(["validate", `docs/examples/${name}.toml`, "--json"])).json();

  expect((await validate("plc")).options).toMatchObject({ run_at: expect.any(String), not_after: expect.any(String) });
  const nightly = await validate("nightly");
  expect(nightly).toMatchObject({ schedule: { cron: "0 2 * * *" }, steps: [{}, {}, { always: true }] });
  expect((await werkbank(["validate", fileWith(JSON.stringify(nightly)), "--json"])).json()).toEqual(nightly);
});
