// Each running copy of the service leaves a note in the home folder, by which the command and other copies find it.
// The command loads this on every run, so it imports nothing of the database or of AWS.

import { readdir, readFile, rm } from "node:fs/promises";
import { connect } from "node:net";
import { dirname, join, resolve } from "node:path";
import * as z from "zod";
import { createWhole, HOME_NAME, privateFolder } from "./home.ts";

const copySchema = z.object({
  pid: z.int().positive(),
  port: z.int().min(1).max(65_535),
  /** Whether it runs a mongod on the home folder's data, which only one copy can. */
  ownsData: z.boolean(),
  startedAt: z.number(),
  adminToken: z.string(),
  runnerToken: z.string(),
});

export type Copy = z.infer<typeof copySchema>;

const notesOf = (home: string): string => join(home, "running");
const noteOf = (home: string, { pid, port }: Copy): string => join(notesOf(home), `${pid}-${port}.json`);

export const urlOf = ({ port }: Copy): string => `http://127.0.0.1:${port}`;

/** With a token, the link signs in. A browser sends the part after # to no server. */
export function consoleLink(url: string, token?: string): string {
  return `${url.replace(/\/+$/, "")}/ui/${token ? `#token=${encodeURIComponent(token)}` : ""}`;
}

/**
 * Writes this copy's note, and deletes the notes of copies that were killed. Returns a function that removes the note.
 */
export async function announce(home: string, copy: Copy): Promise<() => Promise<void>> {
  const remove = (note: Copy): Promise<void> => rm(noteOf(home, note), { force: true });
  await privateFolder(notesOf(home));
  for (const other of await readNotes(home)) {
    if (other.port === copy.port || !isAlive(other.pid)) await remove(other);
  }
  await createWhole(noteOf(home, copy), JSON.stringify(copy));
  return () => remove(copy);
}

/** Newest first. Process ids are reused after a reboot, so a copy counts only if its port is listening too. */
export async function runningCopies(home: string): Promise<Copy[]> {
  const notes = await readNotes(home);
  const running = await Promise.all(notes.map(async ({ pid, port }) => isAlive(pid) && (await isListening(port))));
  return notes.filter((_, index) => running[index]).sort((a, b) => b.startedAt - a.startedAt);
}

async function readNotes(home: string): Promise<Copy[]> {
  const names = await readdir(notesOf(home)).catch(() => []);
  const read = (name: string): Promise<Copy[]> =>
    readFile(join(notesOf(home), name), "utf8")
      .then((text) => [copySchema.parse(JSON.parse(text))])
      .catch(() => []);
  return (await Promise.all(names.filter((name) => name.endsWith(".json")).map(read))).flat();
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function isListening(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const settle = (listening: boolean): void => {
      socket.destroy();
      resolve(listening);
    };
    const socket = connect({ port, host: "127.0.0.1", timeout: 1000 })
      .on("connect", () => settle(true))
      .on("timeout", () => settle(true))
      .on("error", () => settle(false));
  });
}

interface LocalService {
  url: string;
  adminToken: string;
  /** Absent when the runner API is off. */
  runnerToken?: string;
}

/** The service that runs in $WERKBANK_HOME, or else in the nearest folder from here upwards that has one. */
export async function findLocalService(env: NodeJS.ProcessEnv, from = "."): Promise<LocalService | undefined> {
  for (const home of env.WERKBANK_HOME ? [env.WERKBANK_HOME] : homesAbove(resolve(from))) {
    const copies = await runningCopies(home);
    // Prefer the copy that uses the home folder's data. One with a MONGODB_URI is more likely to belong to a test.
    const copy = copies.find(({ ownsData }) => ownsData) ?? copies[0];
    if (copy) return { url: urlOf(copy), adminToken: copy.adminToken, runnerToken: copy.runnerToken || undefined };
  }
  return undefined;
}

function homesAbove(folder: string): string[] {
  const parent = dirname(folder);
  return [join(folder, HOME_NAME), ...(parent === folder ? [] : homesAbove(parent))];
}
