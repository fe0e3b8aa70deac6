// What becomes of a program and its result when its runner, or its guard, is killed or frozen.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder, signal } from "../support/processes.ts";
import { type Desk, isRunning, sharedService, until } from "./harness.ts";
import { FOUND, found, lapse, outcomeOf, outputsOf, restart, sh, startRunner } from "./run-harness.ts";

let aheadMs = 0;
const newDesk = sharedService({ clock: () => new Date(Date.now() + aheadMs) });
const pass = (secs: number) => (aheadMs += secs * 1000);

const UNTIL_GO = 'until [ -e "$1/go" ]; do sleep 0.02; done';
const STARTED = 'echo $$ $PPID >> "$1/started"';

/** A runner in a process of its own. Its program gets a folder to talk through as $1. */
function spawnRunner(desk: Desk, script: string, flags: string[] = [], more: NodeJS.ProcessEnv = {}) {
  const [state, folder, TMPDIR] = [scratchFolder(), scratchFolder(), scratchFolder()];
  const COUNT_FROM = join(folder, "started");
  const env = { ...process.env, ...desk.env, WERKBANK_TOKEN: desk.service.runnerToken, COUNT_FROM, TMPDIR, ...more };
  const run = ["run", "-e", "shell", "--no-doorbell", "--state-dir", state, ...flags, "--", ...sh(script, folder)];
  const preload = ["--import", "./test/cli/run-kill-at.mjs"];
  const child = spawn(process.execPath, [...preload, "cli/werkbank.js", ...run], { env, stdio: "ignore" });
  onTestFinished(() => void child.kill("SIGKILL"));
  const starts = () => (existsSync(COUNT_FROM) ? readFileSync(COUNT_FROM, "utf8").split("\n").slice(0, -1) : []);
  return {
    child,
    state,
    starts,
    exited: once(child, "exit"),
    has: (name: string) => existsSync(join(folder, name)),
    go: () => writeFileSync(join(folder, "go"), ""),
    leftovers: () => [
      ...["results", "pending"].flatMap((part) => readdirSync(join(state, part))),
      ...readdirSync(TMPDIR).filter((name) => name.startsWith("werkbank-")),
    ],
    async pids() {
      const [program = 0, guard = 0] = (await until(() => starts()[0])).split(" ").map(Number);
      return { program, guard };
    },
  };
}

async function lateJobOf({ admin, tenant }: Desk, id: string) {
  const { items } = await admin.listJobs({ tenant });
  return items.find(({ late_result_of, finished_at }) => late_result_of === id && finished_at)?.job.id;
}

test("a kill at each step after the program's exit loses nothing and repeats nothing", {
  timeout: 300_000,
}, async () => {
  const script = `echo scanned; ${FOUND}; cd "$WERKBANK_OUTPUT_DIR"; echo 1 > a; echo 2 > b; ${STARTED}`;
  // One tenant serves all steps, since each new one costs a database.
  const desk = newDesk();
  let step = 1;
  for (; ; step++) {
    const id = await desk.submit();
    const runner = spawnRunner(desk, script, [], { KILL_AT: String(step) });
    await runner.pids();
    runner.child.kill("SIGTERM");
    if ((await runner.exited)[1] !== "SIGKILL") break;

    const next = startRunner(desk, ["false"], ["--state-dir", runner.state]);
    await until(() => runner.leftovers().length === 0);
    next.interrupt();
    await next.exited;
    const { attempts } = await desk.admin.getJob({ tenant: desk.tenant, id });
    expect(
      { ...(await outcomeOf(desk, id)), attempts, outputs: await outputsOf(desk, id) },
      `step ${step}`,
    ).toMatchObject({
      status: "succeeded",
      attempts: 1,
      findings: found,
      outputs: { a: "1\n", b: "2\n" },
      log: expect.stringContaining("scanned\n"),
    });
  }
  expect(step).toBeGreaterThan(15);
});

test("a result that its runner never saw is read at the next start, by a runner that masks the same", async () => {
  const desk = newDesk();
  const id = await desk.submit();
  const script = `${STARTED}; ${UNTIL_GO}; echo "key $KEY"; echo "{\\"findings\\": [{\\"title\\": \\"$KEY\\"}]}"  > "$WERKBANK_RESULT_FILE"; exit 3`;
  const runner = spawnRunner(desk, script, ["--mask", "KEY", "--ok-exit", "3"], { KEY: "hunter2-secret" });
  const { program } = await runner.pids();
  runner.child.kill("SIGSTOP");
  runner.go();
  await until(() => !isRunning(program));
  await until(() => readdirSync(join(runner.state, "runners")).length === 1);
  runner.child.kill("SIGKILL");
  await runner.exited;
  await lapse(desk, id, pass);

  await restart(desk, runner.state, `${id} failed`, ["--mask", "KEY"], { KEY: "another-secret" });
  expect((await outcomeOf(desk, id)).error).toMatch(/was not run again/);
  await restart(desk, runner.state, "its result arrived as", ["--mask", "KEY"], { KEY: "hunter2-secret" });
  const late = await outcomeOf(desk, (await lateJobOf(desk, id)) ?? "");
  expect(late).toMatchObject({ status: "succeeded", findings: [{ title: "[masked]" }] });
  expect([late.log.endsWith("key [masked]\n"), runner.leftovers()]).toEqual([true, []]);
});

test("a killed runner's program is stopped, no job starts until it has ended, and what it found arrives", async () => {
  const desk = newDesk();
  const id = await desk.submit({}, { max_attempts: 1 });
  const tidyUp = `echo tidying; touch "$1/stopping"; ${UNTIL_GO}; ${FOUND}; echo 1 > "$WERKBANK_OUTPUT_DIR/a"; exit`;
  const script = `stop() { ${tidyUp}; }; trap 'stop "$1"' TERM; ${STARTED}; sleep 60 & wait`;
  const runner = spawnRunner(desk, script, ["--kill-after-secs", "45"]);
  const { program } = await runner.pids();
  runner.child.kill("SIGKILL");
  await until(() => runner.has("stopping"));

  const other = await desk.submit();
  const next = startRunner(desk, sh(`! kill -0 ${program}`), ["--state-dir", runner.state]);
  await until(() => next.stdout.includes("still being stopped"));
  runner.go();
  await until(() => next.stdout.includes(`${other} succeeded`));
  next.interrupt();
  await next.exited;

  expect(await outcomeOf(desk, id)).toMatchObject({ status: "expired" });
  const late = (await lateJobOf(desk, id)) ?? "";
  expect(await outcomeOf(desk, late)).toMatchObject({ findings: found, log: expect.stringContaining("tidying") });
  expect([await outputsOf(desk, late), runner.leftovers()]).toEqual([{ a: "1\n" }, []]);
});

test.for([
  ["lease", {}, ["--lease-ttl-secs", "3"], "released"],
  ["deadline", { timeout_secs: 2 }, [], "expired"],
] as const)("a frozen runner's program is stopped at its %s, and is no success", async ([, fields, flags, outcome]) => {
  const desk = newDesk();
  const id = await desk.submit(fields, { max_attempts: 1 });
  const runner = spawnRunner(desk, `trap 'exit 0' TERM; ${STARTED}; sleep 60 & wait`, [...flags]);
  const { program } = await runner.pids();
  runner.child.kill("SIGSTOP");
  await until(() => !isRunning(program));
  runner.child.kill("SIGCONT");

  await until(async () => (await outcomeOf(desk, id)).status === "expired");
  expect(await desk.admin.getJob({ tenant: desk.tenant, id })).toMatchObject({ history: [{ outcome }] });
});

test("a program that ends while its runner is frozen past the lease does not run again", async () => {
  const desk = newDesk();
  const id = await desk.submit();
  const runner = spawnRunner(desk, `${STARTED}; ${UNTIL_GO}; ${FOUND}`, ["--lease-ttl-secs", "3"]);
  await runner.pids();
  runner.child.kill("SIGSTOP");
  runner.go();
  await until(
    async () =>
      new Date((await desk.admin.getJob({ tenant: desk.tenant, id })).lease_expires_at ?? 0).getTime() <
      Date.now() + aheadMs,
  );
  await lapse(desk, id, pass);
  runner.child.kill("SIGCONT");

  await until(async () => (await outcomeOf(desk, id)).status === "succeeded");
  expect([(await outcomeOf(desk, id)).findings, runner.starts().length]).toEqual([found, 1]);
});

/** Kills the guard of a program that ignores SIGTERM, and waits until the program and its child are gone. */
async function killGuard(desk: Desk, { freezeRunner }: { freezeRunner: boolean }) {
  const id = await desk.submit({}, { max_attempts: 1 });
  const runner = spawnRunner(desk, `trap '' TERM; ${FOUND}; sleep 60 & ${STARTED}; echo $!; wait`);
  const { program, guard } = await runner.pids();
  const child = Number(await until(async () => (await outcomeOf(desk, id)).log));
  if (freezeRunner) runner.child.kill("SIGSTOP");
  signal(guard, "SIGKILL");
  await until(() => !isRunning(program) && !isRunning(child));
  return { id, runner };
}

test("a guard that is killed takes the program along, and fails the job", async () => {
  const desk = newDesk();
  const { id } = await killGuard(desk, { freezeRunner: false });

  await until(async () => (await outcomeOf(desk, id)).status === "failed");
  expect((await outcomeOf(desk, id)).findings).toEqual(found);
});

test("a guard that is killed with its runner takes the program along, and what it found arrives", async () => {
  const desk = newDesk();
  const { id, runner } = await killGuard(desk, { freezeRunner: true });
  runner.child.kill("SIGKILL");
  await runner.exited;

  await restart(desk, runner.state, "its result arrived as");
  const late = (await lateJobOf(desk, id)) ?? "";
  expect(await outcomeOf(desk, late)).toMatchObject({ status: "cancelled", findings: found });
});
