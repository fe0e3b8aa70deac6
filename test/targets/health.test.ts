import { describe, expect } from "vitest";
import { test } from "../support/api.ts";

const ran = (...scanners: string[]) => ({ scanners });
const FAILED = { status: "failed", error: "No route to host" };

/** A result, and the job's options with its labels and type. */
type Run = [result: object, how?: { labels?: string[]; type?: string; [option: string]: unknown }];

function driver({ api, service }) {
  let jobs = 0;
  async function run(...[result, { labels, type = "dast", ...options } = {}]: Run) {
    service.advance(1);
    await api.add(`job-${++jobs}`, { labels, type }, options);
    await api.complete(await api.take({ labels }), result);
  }
  /** The health and each check, which must be the same before and after the sweep has recorded the jobs. */
  async function verdict() {
    const [before] = await api.all("/targets");
    await service.sweep();
    expect(await api.all("/targets")).toEqual([before]);
    return [before.health, ...before.checks.map(({ scanners, outcome }) => `${scanners.join("+")} ${outcome}`.trim())];
  }
  return { run, verdict };
}

describe("a target's health", () => {
  test.for<[string, Run[], string[]]>([
    ["a scan", [[ran("zap")]], ["current", "zap complete"]],
    ["an empty list of findings", [[{ findings: [] }]], ["current", "unnamed complete"]],
    ["a job that scans nothing", [[{}], [{ ...ran(), findings: [] }]], ["never_scanned"]],
    ["a failure with findings", [[{ ...FAILED, findings: [{ scanner: "zap" }] }]], ["never_scanned", "zap failed"]],
    ["skipped files", [[{ ...ran("zap"), skipped_paths: ["a.py"] }]], ["incomplete", "zap partial"]],
    [
      "a malformed list of skipped files",
      [[{ ...ran("zap"), skipped_paths: "a.py" }]],
      ["never_scanned", "zap failed"],
    ],
    ["a scan that stops scanning", [[ran("zap")], [{}]], ["incomplete", "zap no_scan"]],
    [
      "a failure that could be either scanner's",
      [[ran("a")], [ran("b")], [FAILED], [ran("a")]],
      ["incomplete", "b failed", "a complete"],
    ],
    [
      "a failure that got only as far as one scanner, and then that one",
      [[ran("a", "b")], [{ ...FAILED, ...ran("a") }], [ran("a")]],
      ["incomplete", "a+b failed", "a complete"],
    ],
    ["a failure and then a scan of its kind", [[FAILED], [ran("zap")]], ["current", "zap complete"]],
    [
      "a failure with an empty list, and then a scan",
      [[{ ...FAILED, findings: [] }], [ran("zap")]],
      ["current", "zap complete"],
    ],
    [
      "a clean scan and then one that names its scanner",
      [[{ findings: [] }], [ran("zap")]],
      ["current", "zap complete"],
    ],
    [
      "a failure and then a scan with other labels",
      [[FAILED, { labels: ["x"] }], [ran("zap")]],
      ["incomplete", "failed", "zap complete"],
    ],
    [
      "a failure and then a scan of another scope",
      [[{ ...FAILED, ...ran("zap") }, { scope: "a" }], [ran("zap")]],
      ["incomplete", "zap failed", "zap complete"],
    ],
    [
      "a failure and then a scan of another type",
      [[{ ...FAILED, ...ran("zap") }, { type: "pentest" }], [ran("zap")]],
      ["incomplete", "zap failed", "zap complete"],
    ],
    [
      "a failure and then a scan with all its scanners",
      [[FAILED, { labels: ["x"], scanners: ["a"] }], [ran("a", "b")]],
      ["current", "a+b complete"],
    ],
    [
      "a job that lacked a scanner, and then the one that it had",
      [[ran("a"), ran("a", "b")], [ran("a")]],
      ["incomplete", "a+b failed", "a complete"],
    ],
    [
      "a load that fails and then works",
      [[ran("zap")], [FAILED, { scope: "load" }], [{}, { scope: "load" }]],
      ["current", "zap complete"],
    ],
    [
      "a failed trial, and an inventory",
      [[ran("zap")], [FAILED, { trial: true }], [{ sbom: [{ name: "zlib" }] }]],
      ["current", "zap complete"],
    ],
    [
      "a failure and then a clean trial",
      [[ran("zap")], [FAILED], [ran("zap"), { trial: true }]],
      ["incomplete", "zap failed"],
    ],
  ])("after %s", async ([, runs, expected], { api, service }) => {
    const { run, verdict } = driver({ api, service });
    for (const one of runs) await run(...one);
    expect(await verdict()).toEqual(expected);
  });

  test("is not changed by a job that is cancelled before its lease, but by one that expires", async ({
    api,
    service,
  }) => {
    const { run, verdict } = driver({ api, service });
    await run(ran("zap"));
    await api.add("withdrawn");
    await api.control("POST", "/jobs/withdrawn/cancel");
    expect(await verdict()).toEqual(["current", "zap complete"]);

    await api.add("forgotten", {}, { queue_ttl_secs: 1 });
    service.advance(2);
    await service.sweep();
    expect(await verdict()).toEqual(["incomplete", "zap failed"]);
  });

  test("is overdue once a check has gone too long without a complete scan", async ({ api, service }) => {
    const { run, verdict } = driver({ api, service });
    await run(ran("zap"), { rescan_within_secs: 60 });
    service.advance(58);
    await run(ran("nmap"));
    expect((await verdict())[0]).toBe("current");
    service.advance(1);
    expect(await verdict()).toEqual(["overdue", "zap complete", "nmap complete"]);
    await run(ran("zap"), { rescan_within_secs: 60 });
    expect((await verdict())[0]).toBe("current");
  });

  test("goes by a flow's probe, and not by its restore step", async ({ api, service }) => {
    const steps = ["load", "probe", "restore"].map((id) => ({ job: api.job(id), always: id === "restore" }));
    await api.admin("POST", "/flows", { steps });
    for (const result of [{}, FAILED, {}]) await api.complete(await api.take(), result);

    expect(await driver({ api, service }).verdict()).toEqual(["never_scanned", "failed"]);
    const [target] = await api.all("/targets");
    expect(target.checks).toMatchObject([{ scope: "step 2", last_job_id: "probe" }]);
    expect(target).not.toHaveProperty("last_job_id");
  });
});

test("targets are listed in pages, in the database's order, whether the sweep has recorded them or not", async ({
  api,
  service,
}) => {
  await api.run("a", ran("zap"), { target_id: "\u{1f512}" });
  await api.run("b", FAILED, { target_id: "recorded" });
  await service.sweep();
  await api.run("c", FAILED, { target_id: "\uff21" });
  await api.run("d", {}, { target_id: "pending" });
  await api.add("e", { target_id: "waiting" });

  const ids = (await api.all("/targets?limit=1")).map(({ target_id }) => target_id);
  expect(ids).toEqual(["pending", "recorded", "\uff21", "\u{1f512}"]);
});

test("a stored finding shows the state of its alert", async ({ api }) => {
  const finding = (fingerprint: string, file_path: string) => ({
    scanner: "lint",
    fingerprint,
    file_path,
    code_hash: file_path.at(-1),
    line_number: 1,
    title: "t",
  });
  await api.run("one", { findings: [finding("kept", "a"), finding("gone", "b"), finding("old name", "src/c")] });
  await api.run("two", { findings: [finding("kept", "a"), finding("new name", "lib/c")] });
  const states = (await api.all("/findings")).map(({ fingerprint, werkbank }) => `${fingerprint}: ${werkbank.state}`);
  expect(states.sort()).toEqual(["gone: fixed", "kept: open", "new name: open", "old name: replaced"]);
});
