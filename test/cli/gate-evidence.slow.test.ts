// `--fail-on` passes only a scan that ran, covered every file, and is not an old one.
import { expect, test } from "vitest";
import type { WorkResult } from "../../shared/client/index.ts";
import { answer, type Desk, fileWith, HOSTILE, RAW_CONTROL, sharedService, until } from "./harness.ts";

const newDesk = sharedService();

const CLEAN = { scanners: ["lint"] };
const NO_SCAN = { scanners: [] };
const HIGH = { scanner: "lint", title: "Eval", severity: "high" };

const gate = (desk: Desk, ...args: string[]) => desk.werkbank(["submit", "--fail-on", "high", ...args]);

function flowFile({ tenant }: Desk, more = {}) {
  const job = { id: "night", type: "dast", tenant, target_id: "plc", executor: "shell", timeout_secs: 60 };
  return fileWith(JSON.stringify({ job, step: [{}, {}, { always: true }], ...more }));
}

async function ranFlow(desk: Desk, ...results: WorkResult[]) {
  const file = flowFile(desk);
  await desk.werkbank(["submit", file]);
  for (const result of results) await (await desk.lease()).complete(result);
  return file;
}

test.each([
  ["an empty list of scanners", NO_SCAN, {}, 1],
  ["no scanner and no list", {}, {}, 1],
  ["only an SBOM", { sbom: [{ name: "zlib" }] }, {}, 1],
  ["a scanner that found nothing", CLEAN, {}, 0],
  ["a job that names its scanner", {}, CLEAN, 0],
  ["a minor finding", { findings: [{ severity: "low" }] }, {}, 0],
])("the gate needs a scan: %s", async (_name, result, options, code) => {
  const desk = newDesk();
  const { file } = await desk.scanned(result, {}, options);
  const gated = await gate(desk, file, "--reuse");
  expect([gated.code, /nothing shows a scan[^]*\$WERKBANK_RESULT_FILE/.test(gated.stderr)]).toEqual([code, code === 1]);
});

test("without a gate, a job that scanned nothing succeeds, but does not read as clean", async () => {
  const desk = newDesk();
  const { id, file } = await desk.scanned(NO_SCAN);
  for (const argv of [
    ["submit", file, "--wait"],
    ["findings", id],
  ]) {
    const { code, stdout, stderr } = await desk.werkbank(argv);
    expect([code, stderr]).toEqual([0, expect.stringContaining("warning: Nothing shows a scan")]);
    expect(stdout + stderr).not.toContain("No findings");
  }
});

test("an outcome that only a newer service knows does not pass", async () => {
  const desk = newDesk();
  const { id, file } = await desk.scanned(CLEAN);
  const view = await desk.admin.getJob({ tenant: desk.tenant, id });
  (await desk.proxy()).next("getJob", answer(200, { ...view, scan: { ...CLEAN, outcome: "sampled" } }));
  expect(await gate(desk, file, "--reuse")).toMatchObject({ code: 1, stderr: expect.stringContaining("sampled") });
});

test("a flow needs a scan in one of its steps, and another file's scan does not count", async () => {
  const [scanning, idle] = [newDesk(), newDesk()];
  const passed = await gate(scanning, await ranFlow(scanning, NO_SCAN, CLEAN, NO_SCAN), "--reuse", "--format", "junit");
  expect([passed.code, passed.stdout]).toEqual([0, expect.stringContaining('errors="0" skipped="2"')]);
  expect(passed.stderr).not.toContain("warning");

  const files = [await ranFlow(idle, NO_SCAN, NO_SCAN, NO_SCAN), (await idle.scanned(CLEAN)).file];
  expect(await gate(idle, ...files, "--reuse")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("nothing shows a scan in any step of the flow night"),
  });
});

test.each([
  [["a.py"], [], 1],
  [["a.py"], ["*.py"], 0],
  [["src/a.py"], ["*.py"], 1],
  [["src/a.py", "vendor/.hidden/b.js", "vendor/"], ["**/*.py", "vendor/**"], 0],
  [["./src/a.py", "app/[id].tsx"], ["src/*.py", "app/[id].tsx"], 0],
  [["vendor/../src/a.py"], ["vendor/**"], 1],
  [["a.py", "b.js"], ["*.py"], 1],
  [["a.py"], ["vendor/**", "!vendor/ours/**"], 2],
  [["a.py"], [""], 2],
])("with %j skipped and %j allowed, the gate exits %i", async (skipped_paths, globs, code) => {
  const desk = newDesk();
  const { file } = await desk.scanned({ ...CLEAN, skipped_paths });
  expect((await gate(desk, file, "--reuse", ...globs.flatMap((glob) => ["--allow-skipped", glob]))).code).toBe(code);
});

test("the gate names the skipped files that stop it, and they outrank a finding", async () => {
  const desk = newDesk();
  const { file } = await desk.scanned({ findings: [HIGH], skipped_paths: ["old.py", `${HOSTILE}.js`] });

  const { code, stderr } = await gate(desk, file, "--reuse", "--allow-skipped", "*.py");

  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/--fail-on high: 1 file was skipped.*\n.*z\.js\n.*--allow/),
  ]);
  expect(stderr).not.toMatch(RAW_CONTROL);
  expect((await gate(desk, file, "--reuse", "--allow-skipped", "*")).code).toBe(3);
});

test("the id of a job that has ended is refused, before any file is submitted", async () => {
  const desk = newDesk();
  const { id, file } = await desk.scanned(CLEAN);

  expect(await gate(desk, desk.jobFile({ id: "new" }), file)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(new RegExp(`${id} has already run[^]*--reuse`)),
  });
  expect((await desk.admin.listJobs({ tenant: desk.tenant })).items).toHaveLength(1);
});

test.each([
  ["has ended", [NO_SCAN, NO_SCAN, NO_SCAN]],
  ["has scanned, and waits to restore", [NO_SCAN, CLEAN]],
])("so is the id of a flow that %s", async (_name, results) => {
  const desk = newDesk();
  expect((await gate(desk, await ranFlow(desk, ...results))).code).toBe(2);
});

test("the gate joins a job that has not ended", async () => {
  const desk = newDesk();
  await desk.submit({ id: "scan" });
  const command = desk.start(["submit", desk.jobFile({ id: "scan" }), "--fail-on", "high"]);
  await until(() => command.stderr.includes("Waiting"));
  await (await desk.lease()).complete(CLEAN);
  expect(await command.exited).toBe(0);
});

test("a job that ends while the reply to its submit is lost is a fresh one", async () => {
  const desk = newDesk();
  await desk.submit({ executor: "docker" });
  const ended = desk.lease().then(({ complete }) => complete(CLEAN));
  (await desk.proxy()).next("submitBatch", { holdReply: ended, drop: "reply" });

  const { code, json } = await gate(desk, desk.jobFile({ id: "scan" }), "--json");

  expect([code, json()]).toMatchObject([0, [{ outcome: "created" }]]);
});

test("the changes to alerts include those that got worse or were suppressed", async () => {
  const desk = newDesk();
  const { id, file } = await desk.scanned(CLEAN);
  const view = await desk.admin.getJob({ tenant: desk.tenant, id });
  const none = view.alerts?.opened;
  const alerts = { opened: none, worsened: { ...none, critical: 1 }, fixed: 0, suppressed: 2 };
  (await desk.proxy()).next("getJob", answer(200, { ...view, alerts }));
  expect((await gate(desk, file, "--reuse")).stderr).toContain(
    "Alerts: 0 opened, 1 worsened (1 critical), 0 fixed, 2 suppressed\n",
  );
});

test("a scope and a rescan time reach the jobs of a flow and of a schedule", async () => {
  const desk = newDesk();
  const options = { scope: "ports 1-1024", rescan_within_secs: 86_400 };
  const schedule = { name: "nightly", cron: "0 2 1 1 *", timezone: "UTC" };
  const job = { type: "dast", tenant: desk.tenant, target_id: "plc", executor: "shell", timeout_secs: 60 };
  await desk.werkbank(["schedules", "apply", flowFile(desk, { job, options, schedule }), "--set", "step.2.scope=web"]);
  const id = (await desk.werkbank(["schedules", "run", "nightly"])).stdout.trim();
  expect((await desk.admin.getFlow({ tenant: desk.tenant, id })).steps).toMatchObject([
    { options },
    { options: { ...options, scope: "web" } },
    { options },
  ]);
});
