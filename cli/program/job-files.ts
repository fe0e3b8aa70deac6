// A program's two folders: placing its inputs in one, and finding its outputs in the other.
import { isUtf8 } from "node:buffer";
import { constants } from "node:fs";
import { copyFile, lstat, mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { BLOB_FORM, staysInFolder } from "../../shared/client/files/names.ts";
import { messageOf } from "../../shared/client/http/error.ts";
import type { FullWorkContext } from "../../shared/client/index.ts";
import type { OutputFile } from "../../shared/client/runner/options.ts";
import { sha256Of } from "../../shared/contract/files.ts";
import type { Job } from "../../shared/contract/index.ts";
import type { BlobCache, BlobFolders } from "./blob-sources.ts";
import { syncToDisk } from "./state-folder.ts";

export interface BlobSources {
  folders: BlobFolders;
  cache: BlobCache;
  /** Whether the program starts without a blob that is in none of them. */
  allowsMissing: boolean;
}

/** Adds a sentence to the job's log. */
type Note = (text: string) => void;

interface Places {
  folder: string;
  /** Where a blob waits until it is checked. */
  draft: string;
}

const MISSING_HINT = "If the program fetches it itself, start the runner with --allow-missing-inputs.";

/** Returns the reason if the program must not start. */
export async function placeInputs(
  { folders, cache, allowsMissing }: BlobSources,
  job: Job,
  { folder, draft }: Places,
  { signal, downloadInput, note }: FullWorkContext & { note: Note },
): Promise<string | undefined> {
  /** Returns the reason if the blob is not there. */
  async function place(name: string, blob: string): Promise<string | undefined> {
    const sha256 = sha256Of(blob);
    if (!sha256) return `its blob is not ${BLOB_FORM}`;
    if (!staysInFolder(name)) return "no file in $WERKBANK_INPUT_DIR can have that name";
    const wanted = { tenant: job.tenant, sha256, file: draft, signal };
    if (!(await folders.copy(wanted)) && !(await cache.copy(wanted))) {
      if (!(await downloadInput(name, draft))) return `${blob} is neither on this machine nor in the store`;
      await cache.add(wanted);
    }
    const file = join(folder, name);
    await mkdir(dirname(file), { recursive: true });
    // On a case-insensitive file system, two input names can be the same file.
    await writeFile(file, "", { flag: "wx" });
    await rename(draft, file);
    return undefined;
  }

  for (const [name, { blob }] of Object.entries(job.inputs ?? {})) {
    if (blob === undefined) continue;
    const input = `The input ${JSON.stringify(name)}`;
    try {
      const why = await place(name, blob);
      if (!why) continue;
      if (!allowsMissing) return `${input} is missing, so the program was not started: ${why}. ${MISSING_HINT}`;
      note(`${input} was not fetched for the program: ${why}.`);
    } catch (error) {
      signal.throwIfAborted();
      return `${input} could not be fetched, so the program was not started. ${messageOf(error)}`;
    }
  }
  return undefined;
}

/** The regular files under a folder, by name. No link is followed, not even one instead of the folder itself. */
export async function findOutputs(folder: string, note: Note, name = ""): Promise<OutputFile[]> {
  const file = join(folder, name);
  const which = name ? `The output ${JSON.stringify(name)}` : "$WERKBANK_OUTPUT_DIR";
  try {
    const stats = await lstat(file);
    if (stats.isFile() && name) return [{ name, file }];
    if (stats.isDirectory()) {
      const found: OutputFile[][] = [];
      for (const child of await namesIn(file)) found.push(await findOutputs(folder, note, join(name, child)));
      return found.flat();
    }
    note(`${which} was not uploaded: it is ${stats.isSymbolicLink() ? "a link" : "not a regular file"}.`);
  } catch (error) {
    note(`${which} was not uploaded: ${messageOf(error)}`);
  }
  return [];
}

/** In order. A name that is not UTF-8, as in an unpacked firmware image, is first changed to one such as `caf%E9`. */
async function namesIn(folder: string): Promise<string[]> {
  const all = await readdir(folder, "buffer");
  const names = new Set(all.filter((bytes) => isUtf8(bytes)).map(String));
  for (const bytes of all.filter((other) => !isUtf8(other))) {
    const escaped = Array.from(bytes, (byte) =>
      byte < 0x80 ? String.fromCharCode(byte) : `%${byte.toString(16).toUpperCase()}`,
    );
    const name = claimName(escaped.join(""), names);
    // If this fails, the log reports the file as missing.
    await rename(Buffer.concat([Buffer.from(`${folder}/`), bytes]), join(folder, name)).catch(() => {});
  }
  return [...names].sort();
}

/** Adds a name to those that are taken, with `~` after it if it needs that to be new. */
export function claimName(name: string, taken: Set<string>): string {
  if (taken.has(name)) return claimName(`${name}~`, taken);
  taken.add(name);
  return name;
}

/** Moves a file so that it outlasts a power cut. Its new name appears only when it is whole. */
export async function moveDurably(from: string, to: string, draft: string): Promise<void> {
  await mkdir(dirname(to), { recursive: true, mode: 0o700 });
  try {
    await rename(from, to);
  } catch {
    // It is on another file system, or in a folder that the program made read-only.
    try {
      await copyFile(from, draft, constants.COPYFILE_FICLONE);
      await rename(draft, to);
    } finally {
      await rm(draft, { force: true });
    }
  }
  // The file has moved either way, and one that cannot be opened is named when its upload fails.
  await Promise.allSettled([to, dirname(to)].map(syncToDisk));
}
