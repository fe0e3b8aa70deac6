import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type FindOptions, findMongod } from "./find-mongod.ts";

const STOP_MS = 30_000;

interface MongodOptions extends FindOptions {
  dataDir: string;
  /** By default, any free port. */
  port?: number;
  /** A socket to listen on instead of a port. Any user of the machine can reach a port, so that is only for tests. */
  socket?: string;
  args?: string[];
}

export interface Mongod {
  uri: string;
  port: number;
  pid: number;
  /** Resolves when the process has ended, for whatever reason. */
  exited: Promise<void>;
  /** Resolves when the process has ended. One that ignores the signal for 30 s is killed. */
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** Another mongod holds the lock on the data folder. */
export class DataInUseError extends Error {}

/** Starts a mongod in our process group, and waits until it takes connections. */
export async function startMongod(options: MongodOptions): Promise<Mongod> {
  const binary = await findMongod(options);
  await mkdir(options.dataDir, { recursive: true, mode: 0o700 });
  const logFile = join(options.dataDir, "mongod.log");
  const child = launch(binary, logFile, options);
  const exited = new Promise<void>((resolve) => child.on("exit", () => resolve()).on("error", () => resolve()));

  async function stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    child.kill(signal);
    const timer = setTimeout(() => child.kill("SIGKILL"), STOP_MS);
    await exited;
    clearTimeout(timer);
  }

  try {
    const { port, pid } = await untilListening(child, logFile, options.signal);
    const host = options.socket ? encodeURIComponent(options.socket) : `127.0.0.1:${port}`;
    return { uri: `mongodb://${host}/`, port, pid, exited, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** It logs to a file, because a pipe would stall it whenever this process is busy. */
function launch(binary: string, logFile: string, options: MongodOptions): ChildProcess {
  const { dataDir, port = 0, socket, args = [], env } = options;
  const log = openSync(logFile, "w", 0o600);
  try {
    const listen = ["--bind_ip", socket ?? "127.0.0.1", "--port", String(port), "--nounixsocket"];
    return spawn(binary, ["--dbpath", dataDir, ...listen, "--quiet", ...args], { env, stdio: ["ignore", log, log] });
  } finally {
    closeSync(log);
  }
}

async function untilListening(
  child: ChildProcess,
  logFile: string,
  signal: AbortSignal | undefined,
): Promise<{ port: number; pid: number }> {
  for (;;) {
    signal?.throwIfAborted();
    const running = child.exitCode === null && child.signalCode === null;
    const log = await readFile(logFile, "utf8");
    if (!running || child.pid === undefined) throw startFailure(log, logFile);
    const port = /"Waiting for connections".*?"port":(\d+)\D/.exec(log)?.[1];
    if (port) return { port: Number(port), pid: child.pid };
    await sleep(25);
  }
}

function startFailure(log: string, logFile: string): Error {
  const lines = log.trim().split("\n");
  const cause = lines.find((line) => /"s":"[EF]"/.test(line))?.replace(/^.*?"msg":/, "") ?? lines[0];
  const message = `mongod did not start: ${cause?.slice(0, 500) || "it gave no reason"}\nIts log is ${logFile}`;
  return log.includes("DBPathInUse") ? new DataInUseError(message) : new Error(message);
}
