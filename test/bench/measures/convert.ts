import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Measure } from "../support/bench.ts";
import { installCommand } from "../support/built-command.ts";
import { atMost, figure, met, section, whole } from "../support/markdown.ts";
import { interleave, timed } from "../support/rounds.ts";

const MAX_PEAK_MIB = 2048;
const MAX_RATIO = 3;
const PARSE_AND_PRINT = `const value = JSON.parse(require("node:fs").readFileSync(process.argv[1], "utf8"));
  process.stdout.write(JSON.stringify(value));`;
const PRINT_PEAK = "data:text/javascript,process.on('exit', () => console.error(process.resourceUsage().maxRSS))";

const place = (n: number, snippet?: object) => ({
  physicalLocation: {
    artifactLocation: { uri: `src/part-${n % 5000}.js` },
    region: { startLine: 1 + (n % 900), snippet },
  },
});
const codeOf = (n: number) => `const rows = await database.query("select * from orders where id = " + field${n});`;
const bare = (n: number) => ({ ruleId: `rule-${n % 50}`, message: { text: `Flaw ${n}.` }, locations: [place(n)] });
const typical = (n: number) => ({
  ruleId: `rule-${n % 50}`,
  level: "warning",
  message: { text: `The value of the parameter field${n} reaches a database query without being escaped.` },
  locations: [place(n, { text: codeOf(n) })],
  partialFingerprints: { primaryLocationLineHash: `${n.toString(16).padStart(16, "0")}:1` },
});
const tracedBy = (steps: number) => (n: number) => ({
  ...typical(n),
  codeFlows: [
    { threadFlows: [{ locations: Array.from({ length: steps }, (_, step) => ({ location: place(n + step) })) }] },
  ],
});
const ADVICE =
  " An attacker who controls it can read or change any row. Use a prepared statement, and pass the value as a parameter: see the guide.";
const explained = (n: number) => ({ ...typical(n), message: { text: typical(n).message.text + ADVICE.repeat(8) } });
/** About 1.5 KB each. A long message is the harder case, since it is hashed, and printed as the description too. */
const timedShapes = { "Code flows": tracedBy(9), "Long messages": explained };
const shapes = { "With code flows": tracedBy(20), "A message and a place only": bare };

/** Gives the number of results. The tool's name is not Latin-1, which doubles the size of the text in memory. */
async function writeReport(file: string, bytes: number, resultOf: (n: number) => object) {
  let count = 0;
  function* pieces() {
    yield '{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"bench ✓"}},"results":[';
    for (let written = 0; written < bytes; ) {
      const results = JSON.stringify(Array.from({ length: 100 }, () => resultOf(count++))).slice(1, -1);
      yield `${written === 0 ? "" : ","}${results}`;
      written += results.length;
    }
    yield "]}]}";
  }
  await pipeline(pieces(), createWriteStream(file));
  return count;
}

async function convert(command: string, file: string) {
  const began = performance.now();
  const child = spawn(process.execPath, ["--import", PRINT_PEAK, command, "convert", file]);
  const [closed, stderr] = [once(child, "close"), text(child.stderr)];
  const fingerprints = new Set<string>();
  const lines = createInterface({ input: child.stdout });
  // A copy, since a slice would keep its whole chunk in memory.
  lines.on("line", (line) => {
    const fingerprint = /"fingerprint":"(.+?)"/.exec(line)?.[1];
    if (fingerprint) fingerprints.add(Buffer.from(fingerprint).toString());
  });
  assert.equal((await closed)[0], 0, await stderr);
  return {
    findings: fingerprints.size,
    peakMib: Number(await stderr) / 1024,
    secs: (performance.now() - began) / 1000,
  };
}

/** The time until the process has ended and all that it printed has been read. */
async function msOf(args: string[], cwd: string) {
  const { ms, value } = await timed(() => {
    const child = spawn(process.execPath, args, { cwd, stdio: ["ignore", "pipe", "inherit"] });
    child.stdout.resume();
    return once(child, "close");
  });
  assert.equal(value[0], 0);
  return ms;
}

/** Ten findings to a file. With the files at hand, the lines around each are hashed too. */
async function compare(command: string, scratch: string, count: number, rounds: number) {
  const [file, empty, checkout] = [join(scratch, "timed.sarif"), join(scratch, "empty"), join(scratch, "checkout")];
  for (const folder of [empty, join(checkout, "src")]) mkdirSync(folder, { recursive: true });
  for (let part = 0; part < Math.min(count, 5000); part++) {
    const lines = Array.from({ length: 900 }, (_, line) => `  total += ${line};`);
    for (let n = part; n < count; n += 5000) lines[n % 900] = codeOf(n);
    writeFileSync(join(checkout, `src/part-${part}.js`), lines.join("\n"));
  }
  const rows: string[][] = [];
  for (const [shape, resultOf] of Object.entries(timedShapes)) {
    const results = Array.from({ length: count }, (_, n) => resultOf(n));
    writeFileSync(file, JSON.stringify({ version: "2.1.0", runs: [{ tool: { driver: { name: "bench" } }, results }] }));
    const medianOf = await interleave(rounds, {
      plain: () => msOf(["--eval", PARSE_AND_PRINT, file], empty),
      "the report alone": () => msOf([command, "convert", file], empty),
      "with the scanned files": () => msOf([command, "convert", file], checkout),
    });
    for (const name of ["the report alone", "with the scanned files"]) {
      const [ms, plainMs] = [medianOf(name), medianOf("plain")];
      rows.push([`${shape}, ${name}`, whole(ms), whole(plainMs), ...atMost(ms / plainMs, MAX_RATIO)]);
    }
  }
  return rows;
}

export const measure: Measure = async ({ quick, scratch }) => {
  const [megabytes, count, rounds] = quick ? [5, 2000, 1] : [200, 50_000, 3];
  const command = installCommand(join(scratch, "installed"));
  const timings = await compare(command, scratch, count, rounds);
  const file = join(scratch, "report.sarif");
  const rows: string[][] = [];
  for (const [shape, resultOf] of Object.entries(shapes)) {
    const results = await writeReport(file, megabytes * 1e6, resultOf);
    const { findings, peakMib, secs } = await convert(command, file);
    assert.equal(findings, results);
    const target = `under ${whole(MAX_PEAK_MIB)}`;
    rows.push([shape, whole(findings), figure(secs), whole(peakMib), target, met(peakMib < MAX_PEAK_MIB)]);
  }
  return section(
    "Converting a report",
    `The built \`werkbank convert\` reads SARIF without spacing, and prints the result into a pipe. First, ${whole(count)}
    results of about 1.5 KB, against a process that only parses the same file and prints it: medians
    of ${rounds} rounds. Then ${megabytes} MB, one run each. The peak is the resident size of the process, and each result is
    checked to give a fingerprint of its own.`,
    [["Input", "Convert (ms)", "Parse and print (ms)", "Ratio", "Target", "Met"], ...timings],
    [["SARIF results", "Findings", "Time (s)", "Peak (MiB)", "Target", "Met"], ...rows],
  );
};
