// The recipe of docs/scanners.md, with the real scanner.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { sharedService } from "../cli/harness.ts";
import { runOnce, sh } from "../cli/run-harness.ts";
import { scratchFolder } from "../support/processes.ts";
import { parseXml } from "./parsers.ts";

const newDesk = sharedService();

beforeAll(() => {
  if (spawnSync("bandit", ["--help"], { encoding: "utf8" }).stdout?.includes("sarif")) return;
  throw new Error("These tests need bandit on PATH, with its SARIF output. docs/scanners.md says how to install it.");
});

/** Each scan has a folder of its own, as in CI. */
function scan(desk, source: string, options = "") {
  const folder = scratchFolder();
  writeFileSync(join(folder, "app.py"), source);
  const command = sh(`cd "$1" && exec bandit -q -r . -f sarif ${options}`, folder);
  return runOnce(desk, command, ["--result", "stdout", "--ok-exit", "1"]);
}

async function statesOf({ werkbank }) {
  const alerts = (await werkbank(["alerts", "--state", "all", "--json"])).json();
  return alerts.map(({ rule_id, state }) => `${rule_id} ${state}`);
}

async function junitOf({ werkbank }, { id }) {
  return (await werkbank(["findings", id, "--format", "junit"])).stdout;
}

const HASH = "def digest(data):\n    return hashlib.md5(data)\n";
const EVAL = "def calculate(text):\n    return eval(text)\n";

test("bandit's findings reach the service, and fixing one closes its alert and no other", async () => {
  const desk = newDesk();
  const before = await scan(desk, `import hashlib\n${HASH}${EVAL}`);
  expect(before).toMatchObject({
    status: "succeeded",
    findings: [
      { scanner: "Bandit", rule_id: "B324", severity: "high", file_path: "app.py", line_number: 3, cwe: ["CWE-327"] },
      { scanner: "Bandit", rule_id: "B307", severity: "medium", line_number: 5 },
    ],
  });

  const after = await scan(desk, EVAL);
  expect(after).toMatchObject({
    status: "succeeded",
    findings: [{ line_number: 2, fingerprint: before.findings[1]?.fingerprint }],
  });
  expect(await statesOf(desk)).toEqual(["B324 fixed", "B307 open"]);
  expect(parseXml(await junitOf(desk, after))[0]).toMatchObject({ failures: "1", errors: "0" });

  const clean = await scan(desk, "answer = 42\n");
  expect(await statesOf(desk)).toEqual(["B324 fixed", "B307 fixed"]);
  expect(parseXml(await junitOf(desk, clean))[0]).toMatchObject({ failures: "0", errors: "0" });
});

test("a bandit that stops before it scans fails the job", async () => {
  const outcome = await scan(newDesk(), EVAL, "--configfile absent.yaml");
  expect(outcome).toMatchObject({ status: "failed", error: expect.stringContaining("is empty") });
});

test("a file that bandit cannot parse is listed as skipped", async () => {
  const desk = newDesk();
  const { id } = await scan(desk, `${EVAL}def (:\n`);
  expect(await desk.admin.getJob({ tenant: desk.tenant, id })).toMatchObject({
    status: "succeeded",
    result: { skipped_paths: ["app.py"] },
  });
});
