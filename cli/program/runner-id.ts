// A runner's default id. It must outlast a restart, since a pause is kept under it, and no two living runners may share it.
//
//   ids/SETUP-N/OWNER   the Nth id of the runners that were started alike. The file describes its owner's environment.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { systemCode } from "../context.ts";
import type { StateFolder } from "./state-folder.ts";

/**
 * `setup` is what tells this runner from others, such as its tenants and its program. Runners with the same one get
 * numbers, and each takes the free number whose last owner had the environment most like its own.
 */
export async function claimRunnerId(state: StateFolder, setup: unknown, env: NodeJS.ProcessEnv): Promise<string> {
  const prefix = hashOf([state.path, setup], 6);
  // Too short to give a value away, and long enough to tell two apart.
  const marks = Object.entries(env).map((variable) => hashOf(variable, 4));
  const folder = join(state.path, "ids");
  const { presence } = state;
  const draft = join(folder, `draft-${presence.id}`);
  await mkdir(draft, { recursive: true, mode: 0o700 });
  await writeFile(join(draft, presence.id), marks.join(" "), { mode: 0o600 });

  // Each try that fails means that another runner has just taken an id.
  for (;;) {
    const slots = await readSlots(state, (number) => join(folder, `${prefix}-${number}`), marks);
    const [best] = slots.filter(({ isFree }) => isFree).sort((a, b) => b.likeness - a.likeness);
    const number = best?.number ?? slots.length + 1;
    const slot = join(folder, `${prefix}-${number}`);
    try {
      if (best) {
        await rename(join(slot, best.owner), join(slot, presence.id));
        await rename(join(draft, presence.id), join(slot, presence.id));
        await rm(draft, { recursive: true });
      } else await rename(draft, slot);
      return `${hostname()}-${prefix}${number > 1 ? `-${number}` : ""}`;
    } catch (error) {
      if (!(best ? ["ENOENT"] : ["ENOTEMPTY", "EEXIST"]).includes(systemCode(error) ?? "")) throw error;
    }
  }
}

interface Slot {
  number: number;
  owner: string;
  isFree: boolean;
  likeness: number;
}

async function readSlots(state: StateFolder, pathOf: (number: number) => string, marks: string[]): Promise<Slot[]> {
  const slots: Slot[] = [];
  for (let number = 1; ; number++) {
    const [owner] = existsSync(pathOf(number)) ? await readdir(pathOf(number)) : [];
    if (!owner) return slots;
    const theirs = (await readFile(join(pathOf(number), owner), "utf8").catch(() => "")).split(" ");
    const shared = marks.filter((mark) => theirs.includes(mark)).length;
    const likeness = shared - (theirs.length - shared);
    slots.push({ number, owner, isFree: !(await state.presence.isAlive(owner)), likeness });
  }
}

function hashOf(value: unknown, digits: number): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, digits);
}
