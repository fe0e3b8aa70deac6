// Messages about files, and which names of inputs and outputs are safe as paths on a disk.
import { outputName } from "../../contract/files.ts";

export const BLOB_FORM = '"sha256:" and 64 lower-case hex digits';

/** What common file systems allow for one part of a path. */
const MAX_PART_BYTES = 255;

/** Whether a file of this name can be made, and lies inside the folder that it is put in. */
export function staysInFolder(name: string): boolean {
  const fits = (part: string): boolean => new TextEncoder().encode(part).length <= MAX_PART_BYTES;
  return outputName.safeParse(name).success && name.split("/").every(fits);
}
