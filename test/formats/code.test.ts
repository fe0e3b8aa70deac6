import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { convertReport } from "../../shared/formats/index.ts";
import { scratchFolder } from "../support/processes.ts";
import { aNucleiEntry, aResult, aSarif, at, inRegion } from "./reports.ts";

function folderWith(files: Record<string, string | Buffer>) {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

function findingAt(place: object, folders = {}, run = {}) {
  return convertReport(JSON.stringify(aSarif([aResult(place)], run)), { folders }).result.findings[0] ?? {};
}

const hashesOf = ({ line_hash, code_hash, above_hash, below_hash }) => ({
  line_hash,
  code_hash,
  above_hash,
  below_hash,
});
const CODE = "a();\nb();\n\nc();\nd();\neval(x,\n  y);\ne();\nf();\ng();\n";
const CALL = inRegion("a.js", { startLine: 6, endLine: 7 });
const hashesIn = (code: string | Buffer, place = CALL) =>
  hashesOf(findingAt(place, { working: folderWith({ "a.js": code }) }));

test("a finding gets four hashes from its file, and the same fingerprint as without it", () => {
  const finding = findingAt(CALL, { working: folderWith({ "a.js": CODE }) });
  expect(Object.values(hashesOf(finding))).toEqual(Array(4).fill(expect.stringMatching(/^[0-9a-f]{16}$/)));
  expect(finding).toMatchObject(findingAt(CALL));
  expect(JSON.stringify(finding)).not.toContain("eval(x");
});

test.for([
  ["a();", []],
  ["b();", ["above_hash"]],
  ["eval(x,", ["line_hash", "code_hash"]],
  ["y);", ["code_hash", "below_hash"]],
  ["f();", ["below_hash"]],
  ["g();", []],
] as const)("an edit to %s changes %j", ([text, changed]) => {
  const [before, after] = [hashesIn(CODE), hashesIn(CODE.replace(text, `z${text}`))];
  expect(Object.keys(before).filter((key) => before[key] !== after[key])).toEqual(changed);
});

test("spacing, blank lines, line ends and the encoding change no hash", () => {
  const spaced = `\ufeff\n${CODE.replace("c();", "\t c( );\n")}`.replaceAll("\n", "\r\n");
  const moved = inRegion("a.js", { startLine: 8, endLine: 9 });
  for (const encoding of ["utf8", "utf16le"] as const) {
    expect(hashesIn(Buffer.from(spaced, encoding), moved)).toEqual(hashesIn(CODE));
  }
});

test("a formatter's quotes and commas change no hash of the neighbours", () => {
  expect(hashesIn(CODE.replace("d()", 'd("x",)'))).toEqual(hashesIn(CODE.replace("d()", "d('x')")));
});

test("a change at the end of a very long line is seen", () => {
  const [one, other] = ["1", "2"].map((end) => hashesIn(`${"x".repeat(100_000)}${end}`, at("a.js", 1)));
  expect(one?.code_hash).not.toBe(other?.code_hash);
});

test("a region that ends in the first column leaves that line out", () => {
  expect(hashesIn(CODE, inRegion("a.js", { startLine: 6, endLine: 8, endColumn: 1 }))).toEqual(hashesIn(CODE));
});

test("what a report quotes gives the hashes that the file gives, as far as it goes", () => {
  const fromFile = hashesIn(CODE);
  const region = { startLine: 6, endLine: 7 };
  const snippet = inRegion("a.js", { ...region, snippet: { text: "eval(x,\n y);\n" } });
  expect(hashesOf(findingAt(snippet))).toEqual({ line_hash: fromFile.line_hash, code_hash: fromFile.code_hash });

  const part = { ...region, snippet: { text: "x" } };
  expect(hashesIn(CODE, inRegion("a.js", part))).toEqual(fromFile);
  expect(hashesOf(findingAt(inRegion("a.js", part, { startLine: 1, snippet: { text: CODE } })))).toEqual(fromFile);
  const artifacts = [{ location: { uri: "a.js" }, contents: { text: CODE } }];
  expect(hashesOf(findingAt(CALL, {}, { artifacts }))).toEqual(fromFile);
});

test("a file that disagrees with the report gives no hash", () => {
  const place = at("a.js", 6, "run(x);");
  expect(hashesIn(CODE, place)).toEqual(hashesOf(findingAt(place)));
  expect(hashesIn(CODE, at("a.js", 99))).toEqual({});
});

test("only regular files inside the folders are read", () => {
  const outside = folderWith({ "a.js": CODE });
  const working = folderWith({ "src/a.js": CODE, "large.js": CODE.padEnd(9 * 2 ** 20) });
  symlinkSync(outside, join(working, "out"));
  symlinkSync(join(working, "src"), join(working, "in"));
  const paths = [`${outside}/a.js`, `${relative(working, outside)}/a.js`, "out/a.js", "src", "large.js", "a%00.js"];
  for (const path of paths) expect(findingAt(at(path), { working }), path).not.toHaveProperty("line_hash");
  expect(findingAt(at("in/a.js"), { working })).toHaveProperty("line_hash");
});

test("a path under any of the folders is relative, however the tool spells it", () => {
  const [working, source, input] = [
    folderWith({ "w/é.js": CODE }),
    folderWith({ "s/e\u0301.js": CODE }),
    folderWith({ "i/a.js": CODE }),
  ];
  const spellings = {
    "w/é.js": [pathToFileURL(`${working}/w/é.js`).href, "./w/e\u0301.js", `${working.slice(1)}/w/é.js`],
    "s/é.js": [`${source}/s/e\u0301.js`, "s/é.js"],
    "i/a.js": [`${input}/i/a.js`, `${input.slice(1)}/i/a.js`, `${relative(working, input)}/i/a.js`],
  };
  for (const [file_path, uris] of Object.entries(spellings)) {
    const { fingerprint } = findingAt(at(file_path));
    for (const uri of uris) {
      const finding = findingAt(at(uri), { working, source, input });
      expect(finding, uri).toMatchObject({ file_path, fingerprint, line_hash: expect.any(String) });
    }
  }
  const entry = aNucleiEntry({ type: "file", "matched-at": `${input}/i/a.js` });
  expect(convertReport(JSON.stringify(entry), { folders: { input } }).result.findings).toMatchObject([
    { file_path: "i/a.js" },
  ]);
});

test.for(["/tmp/tmp.Zk3x9QaB1c/src/a.js", "/var/tmp/tmpk_2x9qab/src/a.js"])("%s loses its temporary folder", (path) => {
  expect(findingAt(at(path))).toMatchObject({ file_path: "src/a.js" });
});

test("files of one name in two folders are no twins, but two equal findings in one file are", () => {
  const working = scratchFolder();
  const results = ["src", "tests", "tests"].map((folder, n) => aResult(at(`${working}/${folder}/a.js`, n + 1)));
  const { findings } = convertReport(JSON.stringify(aSarif(results)), { folders: { working } }).result;
  expect(findings.map(({ twins }) => twins)).toEqual([1, 2, 2]);
});
