// JSON whose numbers keep their digits, such as a 64-bit address in a finding. The parsed value is what `JSON.parse`
// gives, so no reader meets a new type. The digits are kept beside it under a symbol, which survives a spread.

const DIGITS = Symbol("digits");

interface Holder {
  [key: string]: unknown;
  /** How each number in this object or list was written, if that is more than JavaScript can hold. */
  [DIGITS]?: Map<string, string>;
}

/** It may also match inside a string, which costs only time. A number of 15 digits is always exact. */
const LONG_NUMBER = /([:,[]\s*)(-?\d[\d.]{15,}(?:e[+-]?\d+)?)/gi;

/** Until a number has needed its digits, writing has nothing to look for. */
let hasKeptDigits = false;

/** As `JSON.parse`. `stringifyExact` writes the value's numbers as they were written here. */
export function parseExact(text: string): unknown {
  const value: unknown = JSON.parse(text);
  // A second parse, with an index in place of each long number, shows where each belongs. lossless-json can tell
  // in one, but took ten times as long for a report of 15 MB, and hundreds of MB more memory.
  const written: string[] = [];
  const indexed = text.replace(LONG_NUMBER, (match, before: string, digits: string) =>
    String(Number(digits)) === digits ? match : `${before}${written.push(digits)}`,
  );
  if (written.length > 0) keepDigits(value, JSON.parse(indexed), written);
  return value;
}

/** A loop, since the depth may be more than the stack holds. */
function keepDigits(root: unknown, indexedRoot: unknown, written: string[]): void {
  const pending = [[root, indexedRoot]];
  for (let pair = pending.pop(); pair; pair = pending.pop()) {
    const [holder, indexed] = pair;
    if (!isHolder(holder) || !isHolder(indexed)) continue;
    for (const [key, value] of Object.entries(holder)) {
      if (isHolder(value)) pending.push([value, indexed[key]]);
      const digits = typeof value === "number" && value !== indexed[key] && written[Number(indexed[key]) - 1];
      if (!digits) continue;
      holder[DIGITS] = (holder[DIGITS] ?? new Map<string, string>()).set(key, digits);
      hasKeptDigits = true;
    }
  }
}

function isHolder(value: unknown): value is Holder {
  return typeof value === "object" && value !== null;
}

/** As `JSON.stringify`, but a number from `parseExact` that has not been changed keeps its digits. */
export function stringifyExact(value: unknown, indent?: number): string {
  if (!hasKeptDigits) return JSON.stringify(value, undefined, indent);
  // Node 20 has no `JSON.rawJSON`, so the digits pass as a string that no other string starts like.
  const mark = `digits-${Math.random().toString(36).slice(2)}:`;
  let isMarked = false;
  function marked(this: Holder, key: string, entry: unknown): unknown {
    const digits = this[DIGITS]?.get(key);
    if (digits === undefined || Number(digits) !== entry) return entry;
    isMarked = true;
    return mark + digits;
  }
  const json = JSON.stringify(value, marked, indent);
  return isMarked ? json.replace(new RegExp(`"${mark}([^"]+)"`, "g"), "$1") : json;
}
