// The upkeep of the folder in which `werkbank run` keeps its results.
import { existsSync, mkdirSync, readdirSync, rmSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { MiB } from "../../shared/contract/limits.ts";
import { scratchFolder } from "../support/processes.ts";
import { fileWith, sharedService, until } from "./harness.ts";
import { FOUND, restart, runOnce, sh, startRunner } from "./run-harness.ts";

const newDesk = sharedService();

test("what cannot be delivered goes after 30 days, a raw report after 7, and the oldest goes past 1 GiB", async () => {
  const state = scratchFolder();
  const leave = (day: number, mib: number, ageDays: number, name = "result.json") => {
    const file = join(state, "results", `2026010${day}T000000000Z-job`, name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, "");
    truncateSync(file, mib * MiB);
    const changedAt = new Date(Date.now() - ageDays * 86_400_000);
    for (const path of [file, dirname(file)]) utimesSync(path, changedAt, changedAt);
    return file;
  };
  const files = [leave(1, 0, 31), leave(2, 600, 29), leave(3, 600, 28), leave(4, 1, 0)];
  files.push(leave(5, 0, 8, "original"), leave(6, 0, 6, "original"));

  expect(await restart(newDesk(), state, "after 30 days")).toContain("to stay under 1024 MiB");
  expect(files.map(existsSync)).toEqual([false, false, true, true, false, true]);
});

test("a state folder that is removed under an idle runner is made again", async () => {
  const [desk, state] = [newDesk(), join(scratchFolder(), "state")];
  const runner = startRunner(desk, sh(`${FOUND}; echo broken >> "$WERKBANK_RESULT_FILE"`), ["--state-dir", state]);
  await until(() => runner.stderr.includes("takes shell jobs"));
  rmSync(state, { recursive: true, maxRetries: 3 });
  await until(() => existsSync(join(state, "runners")) && readdirSync(join(state, "runners")).length === 1);
  await desk.submit();
  await until(() => runner.stdout.includes(`kept in ${state}`));
  runner.interrupt();

  expect(await runner.exited).toBe(0);
});

test("a state folder that was named must be usable", async () => {
  const result = await newDesk().werkbank(["run", "-e", "shell", "--state-dir", fileWith(""), "--", "true"]);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("--state-dir") });
});

test("a job that was delivered leaves nothing in the default folder", async () => {
  const XDG_STATE_HOME = scratchFolder();
  await runOnce(newDesk("shared"), sh(FOUND), [], { XDG_STATE_HOME });

  const paths = readdirSync(join(XDG_STATE_HOME, "werkbank"), { recursive: true, encoding: "utf8" });
  expect(paths.filter((path) => !path.startsWith("ids")).sort()).toEqual(["pending", "results", "runners"]);
});

test("runners that share a folder have ids of their own, and get them back in any order", async () => {
  const [desk, state] = [newDesk(), scratchFolder()];
  const setups = [
    [[], { DEVICE: "a" }],
    [[], { DEVICE: "b" }],
    [["--label", "plc"], { DEVICE: "a" }],
  ] as const;
  async function idsAfterStarting(order: number[]) {
    const [ids, runners] = [[] as string[], [] as ReturnType<typeof startRunner>[]];
    for (const index of order) {
      const [flags = [], env] = setups[index] ?? [];
      const runner = startRunner(desk, ["true"], ["--state-dir", state, ...flags], env);
      ids[index] = await until(() => /Runner (\S+) takes/.exec(runner.stderr)?.[1]);
      runners.push(runner);
    }
    for (const runner of runners) runner.interrupt();
    await Promise.all(runners.map(({ exited }) => exited));
    return ids;
  }

  const ids = await idsAfterStarting([0, 1, 2]);
  expect(new Set(ids).size).toBe(3);
  expect(await idsAfterStarting([2, 1, 0])).toEqual(ids);
});

test("runners that are alike in everything, and start at once, still differ in their ids", async () => {
  const [desk, state] = [newDesk(), scratchFolder()];
  const runners = [1, 2, 3].map(() => startRunner(desk, ["true"], ["--state-dir", state]));
  const ids = await Promise.all(runners.map((runner) => until(() => /Runner (\S+) takes/.exec(runner.stderr)?.[1])));
  for (const runner of runners) runner.interrupt();
  await Promise.all(runners.map(({ exited }) => exited));

  expect(new Set(ids).size).toBe(3);
});

test("a runner with no home to write in still runs, and warns", async () => {
  vi.stubEnv("TMPDIR", scratchFolder());
  onTestFinished(() => void vi.unstubAllEnvs());
  const runner = startRunner(newDesk(), ["true"], [], { XDG_STATE_HOME: fileWith("") });
  await until(() => runner.stderr.includes("takes shell jobs"));
  runner.interrupt();

  expect([await runner.exited, runner.stdout]).toEqual([0, expect.stringContaining("which a reboot may empty")]);
});

test("a stopped runner's id goes to no runner with other settings, and outlasts a new login and password", async () => {
  const [desk, state] = [newDesk(), scratchFolder()];
  async function idWith(env: object) {
    const runner = startRunner(desk, ["true"], ["--state-dir", state, "--mask", "KEY"], { KEY: "one", ...env });
    const id = await until(() => /Runner (\S+) takes/.exec(runner.stderr)?.[1]);
    runner.interrupt();
    await runner.exited;
    return { id, told: runner.stdout };
  }

  const { id } = await idWith({ DEVICE: "a", INVOCATION_ID: "1" });
  expect(await idWith({ DEVICE: "b" })).toEqual({ id: `${id}-2`, told: expect.stringContaining(`--runner-id ${id}`) });
  expect(await idWith({ DEVICE: "a", INVOCATION_ID: "2", SSH_TTY: "/dev/pts/3", KEY: "two" })).toMatchObject({ id });
});
