// JSON whose numbers keep their digits, such as a 64-bit address in a finding. The parsed value is what `JSON.parse`
// gives, so no reader meets a new type. The digits are kept beside it under a symbol, which survives a spread.
import { isSafeNumber, parse } from "lossless-json";

const DIGITS = Symbol("digits");

interface Holder {
  [key: string]: unknown;
  /** How each number in this object or list was written, if that is more than JavaScript can hold. */
  [DIGITS]?: Map<string, string>;
}

/** It may also match inside a string, which costs only time. A number of 15 digits is always exact. */
const LONG_NUMBER = /[:,[]\s*(-?\d[\d.]{15,400}(?:e[+-]?\d+)?)/gi;

/** Until a number has needed its digits, writing has nothing to look for. */
let hasKeptDigits = false;

/** As `JSON.parse`. `stringifyExact` writes the value's numbers as they were written here. */
export function parseExact(text: string): unknown {
  const value: unknown = JSON.parse(text);
  for (const [, digits = ""] of text.matchAll(LONG_NUMBER)) {
    if (isSafeNumber(digits)) continue;
    keepDigits(value, parseWithDigits(text));
    break;
  }
  return value;
}

/** The same value, with a text in place of each number that would be rounded. */
function parseWithDigits(text: string): unknown {
  try {
    return parse(text, null, {
      parseNumber: (digits) => (isSafeNumber(digits) ? 0 : digits),
      onDuplicateKey: ({ newValue }) => newValue,
    });
  } catch (error) {
    // Nested deeper than the stack holds, and so far deeper than the service takes.
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

function keepDigits(value: unknown, written: unknown): void {
  if (!isHolder(value) || !isHolder(written)) return;
  for (const key of Object.keys(value)) {
    const digits = written[key];
    if (typeof value[key] === "number" && typeof digits === "string") {
      value[DIGITS] = (value[DIGITS] ?? new Map<string, string>()).set(key, digits);
      hasKeptDigits = true;
    } else keepDigits(value[key], digits);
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
