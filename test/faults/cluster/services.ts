import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { GRACE_SECS } from "./plan.ts";
import { waitFor } from "./wait.ts";

/** Copies of `npm start` on one database. Each runs the sweep. */
export async function startServices(program: string, dir: string, mongoUri: string, count: number) {
  const tokens = { admin: randomUUID(), runner: randomUUID() };
  const live: { child: ChildProcess; url: string }[] = [];
  const logFiles: string[] = [];
  let turn = 0;

  async function start() {
    const logFile = join(dir, `service-${logFiles.length + 1}.log`);
    logFiles.push(logFile);
    const log = openSync(logFile, "w");
    const child = spawn(process.execPath, [program], {
      stdio: ["ignore", log, log],
      env: {
        PATH: process.env.PATH,
        TMPDIR: process.env.TMPDIR,
        PORT: "0",
        MONGODB_URI: mongoUri,
        ADMIN_API_TOKEN: tokens.admin,
        WERKBANK_RUNNER_TOKEN: tokens.runner,
        WERKBANK_HOME: join(dir, "data", "home"),
        WERKBANK_SWEEP_SECS: "2",
        WERKBANK_GRACE_SECS: String(GRACE_SECS),
      },
    });
    closeSync(log);
    child.on("exit", (code, signal) => {
      if (!child.killed) throw new Error(`A service ended by itself (${code ?? signal}). See ${logFile}`);
    });
    const url = await waitFor("a service", () => /http:\/\/127\.0\.0\.1:\d+/.exec(readFileSync(logFile, "utf8"))?.[0]);
    live.push({ child, url });
  }

  await Promise.all(Array.from({ length: count }, start));
  return {
    tokens,
    /** Takes turns among those that are up, as a load balancer does. */
    nextUrl: () => live[turn++ % live.length]?.url ?? "",
    async killAndReplace(index: number) {
      for (const { child } of live.splice(index, 1)) {
        child.kill("SIGKILL");
        await once(child, "exit");
      }
      await start();
    },
  };
}
