// For the tests of `werkbank run`.
import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { testClock } from "../support/clock.ts";
import { scratchFolder } from "../support/processes.ts";
import { type Desk, jsonLines, until } from "./harness.ts";

export function startRunner(desk: Desk, command: string[], flags: string[] = [], env = {}) {
  const argv = ["run", "--executor", "shell", ...flags, "--", ...command];
  const clock = testClock();
  return Object.assign(desk.start(argv, { clock, env: { WERKBANK_TOKEN: desk.service.runnerToken, ...env } }), {
    clock,
  });
}

const NO_SCAN = /\[werkbank\] Warning: the program wrote no result.*\n$/;

/** `log` leaves out the warning that most of these programs earn. */
export async function outcomeOf({ admin, tenant }: Desk, id: string) {
  const view = await admin.getJob({ tenant, id });
  const { items: findings } = await admin.listJobFindings({ tenant, id });
  const log = (await admin.listJobLogs({ tenant, id })).items.map(({ text }) => text).join("");
  return { status: view.status, error: view.result?.error, findings, log: log.replace(NO_SCAN, ""), wholeLog: log };
}

export async function outputsOf({ admin, tenant }: Desk, id: string) {
  const outputs = await admin.downloadOutputs({ tenant, id, folder: scratchFolder() });
  return Object.fromEntries(outputs.map(({ name, file }) => [name, readFileSync(file, "utf8")]));
}

/** Runs one job with the command, and stops the runner. */
export async function runOnce(desk: Desk, command: string[], flags: string[] = [], env = {}) {
  const id = await desk.submit();
  const runner = startRunner(desk, command, ["--json", ...flags], env);
  await until(() => runner.stdout.includes('"leased"') || runner.stderr.includes("error"));
  runner.interrupt();
  expect(await runner.exited).toBe(0);
  const ended = jsonLines(runner.stdout).find(({ type }) => type === "ended");
  return { id, ended, ...(await outcomeOf(desk, id)) };
}

export const sh = (script: string, ...args: string[]) => ["sh", "-c", script, "sh", ...args];
export const FOUND = `echo '{"findings": [{"title": "found"}]}' > "$WERKBANK_RESULT_FILE"`;
export const found = [{ title: "found" }];
export const writes = (format: string, values = "") => `printf '${format}' ${values} > "$WERKBANK_RESULT_FILE"`;

/** Moves the service's clock until the sweep has queued the job again, and then past its back-off. */
export async function lapse(desk: Desk, id: string, pass: (secs: number) => void) {
  await until(async () => {
    pass(35);
    await desk.service.sweep();
    return (await desk.admin.getJob({ tenant: desk.tenant, id })).status === "queued";
  });
  pass(120);
}

/** Runs a runner whose program would fail the job, until it has printed `text`. */
export async function restart(desk: Desk, state: string, text: string, flags: string[] = [], env = {}) {
  const runner = startRunner(desk, ["false"], ["--state-dir", state, ...flags], env);
  await until(() => runner.stdout.includes(text));
  runner.interrupt();
  expect(await runner.exited).toBe(0);
  return runner.stdout;
}
