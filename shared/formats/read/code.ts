// The hashes by which the service follows a finding through edits. Changing how one is made ends dismissals.
import { hash } from "node:crypto";
import { type FoundSecrets, type SecretClues, sealed } from "./secrets.ts";

export interface CodeHashes {
  /** The first flagged line. */
  line_hash?: string;
  /** All the flagged lines. */
  code_hash?: string;
  /** The three lines that are not blank above the first flagged line, and below it. */
  above_hash?: string;
  below_hash?: string;
}

/** The lines that a finding points to, and what its report quotes of them. */
export interface Flagged {
  firstLine: number | undefined;
  lastLine: number | undefined;
  /** Starts on the first line, though perhaps not at its start. */
  snippet: string | undefined;
  context: { firstLine: number; text: string } | undefined;
  /** Present if the finding is a secret. */
  clues: SecretClues | undefined;
}

export interface Code {
  hashes: CodeHashes;
  /** The secrets on the flagged lines, if any of those lines has one. */
  secrets?: string[];
}

const MAX_FLAGGED_LINES = 1000;
const NEIGHBOURS = 3;
/** The search for neighbours gives up after so many lines. */
const MAX_BLANK_LINES = 200;
/** A longer line is hashed once, however many findings it has. */
const MAX_LINE_CHARS = 1024;

export const LINE_BREAK = /\r\n?|\n/;

/** The code of each finding in one file, or of none if nothing shows any. `text` is the file's, if it could be read. */
export function codeIn(
  file: string | undefined,
  text: string | undefined,
  findings: Flagged[],
  secrets: FoundSecrets,
): Code[] {
  const secretLines = secrets.linesOf(file);
  if (text === undefined && !findings.some(({ snippet, context, clues }) => snippet ?? context ?? clues)) return [];
  const whole = text === undefined ? undefined : new Lines(text, 1, secretLines, true);
  const spans = findings.map((flagged) => spanOf(flagged, whole, secretLines));
  // All secrets are known before any line is hashed, since one may be the neighbour of any finding.
  const own = spans.map(({ lines, first, last }, index) => {
    const clues = findings[index]?.clues;
    return clues && secrets.learn(clues, lines?.between(first, last) ?? [], first, secretLines);
  });
  return spans.map((span, index) => ({
    hashes: hashesOf(span, findings[index]?.firstLine !== undefined),
    secrets: secretsIn(span, secretLines, own[index]),
  }));
}

interface Span {
  lines: Lines | undefined;
  first: number;
  last: number;
}

/** Takes the lines from the file if it agrees with the report, and otherwise from the report. */
function spanOf(flagged: Flagged, whole: Lines | undefined, secretLines: Map<number, unknown>): Span {
  const first = flagged.firstLine ?? 1;
  const snippet = flagged.snippet === undefined ? undefined : new Lines(flagged.snippet, first, secretLines);
  const last = Math.min(Math.max(first, flagged.lastLine ?? 0, snippet?.last ?? 0), first + MAX_FLAGGED_LINES - 1);
  if (flagged.firstLine === undefined) return { lines: snippet, first, last };
  const context = flagged.context && new Lines(flagged.context.text, flagged.context.firstLine, secretLines);
  // The context comes first: it has whole lines, and bandit's snippet is the wrong line for some calls.
  const quoted = context?.has(first) && context.has(snippet?.last ?? first) ? context : snippet;
  const agrees = whole?.has(first) && (!quoted || quoted.isPartOf(whole));
  return { lines: agrees ? whole : quoted, first, last };
}

function hashesOf({ lines, first, last }: Span, isPlaced: boolean): CodeHashes {
  if (!lines) return {};
  const line = lines.hashed(first);
  let code = line;
  for (let number = first + 1; number <= Math.min(last, lines.last); number++) code += lines.hashed(number);
  const line_hash = shortHash(line);
  const [above, below] = isPlaced ? [lines.beside(first, -1), lines.beside(first, 1)] : [];
  return {
    line_hash,
    code_hash: code === line ? line_hash : shortHash(code),
    above_hash: neighbourHash(above),
    below_hash: neighbourHash(below),
  };
}

/** Without quotes and commas, since formatters change those. */
function neighbourHash(lines: string | undefined): string | undefined {
  return lines === undefined ? undefined : shortHash(lines.replace(/["',]/g, ""));
}

function secretsIn({ first, last }: Span, secretLines: Map<number, string[]>, own?: string[]): string[] | undefined {
  if (own || secretLines.size === 0) return own;
  const found: string[][] = [];
  for (let number = first; number <= last; number++) {
    const onLine = secretLines.get(number);
    if (onLine) found.push(onLine);
  }
  return found.length > 0 ? found.flat() : undefined;
}

function shortHash(text: string): string {
  return hash("sha256", text).slice(0, 16);
}

export function withoutSpacing(text: string): string {
  return text.replace(/\s+/g, "");
}

/** A file, or the part of it that a report quotes. Lines have their numbers in the file. */
class Lines {
  readonly last: number;
  readonly #first: number;
  readonly #text: string;
  /** Where each line starts, and where one more would. Most lines of a file are never looked at. */
  readonly #starts = [0];
  readonly #secretLines: Map<number, unknown>;
  readonly #isWholeFile: boolean;
  readonly #squeezed = new Map<number, string>();
  #digests: Map<number, string> | undefined;

  constructor(text: string, first: number, secretLines: Map<number, unknown>, isWholeFile = false) {
    const plain = text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text;
    for (let end = plain.indexOf("\n"); end >= 0; end = plain.indexOf("\n", end + 1)) this.#starts.push(end + 1);
    if (!plain.endsWith("\n")) this.#starts.push(plain.length + 1);
    this.#text = plain;
    this.#first = first;
    this.last = first + this.#starts.length - 2;
    this.#secretLines = secretLines;
    this.#isWholeFile = isWholeFile;
  }

  has(number: number): boolean {
    return number >= this.#first && number <= this.last;
  }

  between(first: number, last: number): string[] {
    return Array.from({ length: Math.min(last, this.last) - first + 1 }, (_, index) => this.#line(first + index));
  }

  isPartOf(file: Lines): boolean {
    for (let number = this.#first; number <= this.last; number++) {
      if (!file.#withoutSpacing(number).includes(this.#withoutSpacing(number))) return false;
    }
    return true;
  }

  /** What stands for the line in a hash. */
  hashed(number: number): string {
    const line = this.#withoutSpacing(number);
    const isSecret = this.#secretLines.has(number);
    if (!isSecret && line.length <= MAX_LINE_CHARS) return line;
    this.#digests ??= new Map();
    let digest = this.#digests.get(number);
    if (digest === undefined) {
      const safe = isSecret ? withoutSpacing(sealed(this.#line(number))) : line;
      digest = safe.length <= MAX_LINE_CHARS ? safe : shortHash(safe);
      this.#digests.set(number, digest);
    }
    return digest;
  }

  /** The neighbours above or below a line. Undefined if the report quotes too few of them. */
  beside(start: number, step: 1 | -1): string | undefined {
    let [text, count] = ["", 0];
    for (let number = start + step; count < NEIGHBOURS && Math.abs(number - start) < MAX_BLANK_LINES; number += step) {
      if (!this.has(number)) return this.#isWholeFile || number === 0 ? text : undefined;
      const line = this.hashed(number);
      if (line === "") continue;
      text += `${line}\n`;
      count++;
    }
    return text;
  }

  #withoutSpacing(number: number): string {
    let line = this.#squeezed.get(number);
    if (line === undefined) this.#squeezed.set(number, (line = withoutSpacing(this.#line(number))));
    return line;
  }

  #line(number: number): string {
    const [start, next] = [this.#starts[number - this.#first], this.#starts[number - this.#first + 1]];
    return start === undefined || next === undefined ? "" : this.#text.slice(start, next - 1);
  }
}
