// These tests run the command as its own process.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { launch, scratchFolder } from "../support/processes.ts";
import { startProxy } from "../support/proxy.ts";
import { fileWith, isRunning, ownService, until, werkbank } from "./harness.ts";

const BIN = JSON.parse(readFileSync("package.json", "utf8")).bin.werkbank;

/** Nothing of the developer's own service may reach the command. */
function cleanEnv(more: NodeJS.ProcessEnv) {
  return {
    PATH: process.env.PATH,
    TMPDIR: process.env.TMPDIR,
    WERKBANK_HOME: scratchFolder(),
    XDG_STATE_HOME: scratchFolder(),
    ...more,
  };
}

function quickStartCommands() {
  const readme = readFileSync("README.md", "utf8");
  const lines = [...readme.matchAll(/^[ \t$]*npx werkbank (.*?)(?: +#.*)?$/gm)].map(([, line = ""]) => line);
  return lines.map((line) => line.trim().split(/ +/));
}

test("the README's quick start finds the local service by itself, and ends in findings", async () => {
  const commands = quickStartCommands();
  expect(commands.map(([name]) => name)).toEqual(["run", "submit"]);
  const [run = [], submit = []] = commands;
  const env = cleanEnv({});
  // Its prefix is borrowed from a test service, which drops those databases when the test ends.
  const database = { MONGODB_URI: inject("mongoUri"), MONGODB_DATABASE: (await ownService()).service.prefix };
  const service = launch(process.execPath, [BIN, "serve"], { env: { ...env, ...database, PORT: "0" } });
  const url = await service.prints(/http:\/\/127\.0\.0\.1:\d+/);

  const onThisPort = (file: string) => {
    const job = readFileSync(file, "utf8").replace("http://127.0.0.1:8787", url);
    expect(job.match(/https?:\/\/[^/]+/g)).toEqual([url]);
    return fileWith(job, "job.toml");
  };
  const submitArgs = submit.map((word) => (word.endsWith(".toml") ? onThisPort(word) : word));
  const runner = launch(process.execPath, [BIN, ...run], { env });
  await runner.prints(/takes shell jobs/);
  const submitted = await werkbank(submitArgs, { env });

  expect(submitted.code, submitted.stderr).toBe(0);
  expect(submitted.stderr).toContain(`GET ${url}/api/v1/health\nHTTP 200`);
  expect(submitted.stdout).toMatch(/medium +new +header-scanner +\S+ +Content-Security-Policy is missing/);

  // The tokens that it found go to that service alone.
  const other = await startProxy(url);
  onTestFinished(() => other.stop());
  expect((await werkbank(["jobs"], { env: { ...env, WERKBANK_URL: other.url } })).code).toBe(2);
  expect(other.calls).toEqual([]);
  expect((await werkbank(["jobs"], { env: { ...env, WERKBANK_URL: `${url}/` } })).code).toBe(0);

  for (const terminal of [runner, service]) {
    terminal.pressCtrlC();
    expect(await terminal.exited).toBe(0);
  }
});

test("a third Ctrl-C ends the runner and its program at once, and the next start removes their files", async () => {
  const { env, service, submit } = await ownService();
  await submit();
  const note = join(scratchFolder(), "note");
  const script = `trap '' TERM; echo "$$ $WERKBANK_JOB_FILE" > "${note}"; sleep 60`;
  const argv = [BIN, "run", "-e", "shell", "--kill-after-secs", "45", "--", "sh", "-c", script];
  const options = { env: cleanEnv({ ...env, WERKBANK_TOKEN: service.runnerToken }) };
  const runner = launch(process.execPath, argv, options);
  const [pid, jobFile = ""] = (await until(() => existsSync(note) && readFileSync(note, "utf8").trim())).split(" ");

  // Presses that follow each other closely count as one, so this keeps pressing.
  await until(() => !runner.pressCtrlC() || !isRunning(runner.pid));

  expect(await runner.exited).toBe(130);
  expect(runner.output).toMatch(/Taking no new jobs[^]*giving them back/);
  await until(() => !isRunning(Number(pid)));
  expect(existsSync(jobFile), "the inputs stay for reading what the program left").toBe(true);
  launch(process.execPath, [BIN, "run", "-e", "shell", "--", "true"], options);
  await until(() => !existsSync(dirname(jobFile)));
});
