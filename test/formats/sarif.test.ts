import { expect, test } from "vitest";
import { aResult, aRun, aSarif, at, convert, fingerprintsOf, resultOf } from "./reports.ts";

const findingOf = (...run: Parameters<typeof aSarif>) => resultOf(aSarif(...run)).findings[0];
const scored = (score: unknown) => ({ properties: { "security-severity": score } });

test("a result becomes a finding, with what its rule says", () => {
  const rule = { id: "eval", helpUri: "https://docs.example/eval", properties: { tags: ["external/cwe/cwe-095"] } };
  expect(findingOf([aResult()], {}, { rules: [rule] })).toEqual({
    scanner: "lint",
    rule_id: "eval",
    title: "Input reaches eval.",
    description: "Input reaches eval.",
    severity: "medium",
    file_path: "src/app.js",
    line_number: 3,
    cwe: ["CWE-95"],
    help_url: "https://docs.example/eval",
    fingerprint: expect.stringMatching(/^[0-9a-f]{32}$/),
    twins: 1,
    raw: aResult(),
  });
});

test.for([
  [scored("9.0"), {}, "critical"],
  [scored(8.9), scored("9.9"), "high"],
  [{ level: "note" }, scored("7"), "high"],
  [scored("4"), {}, "medium"],
  [scored("0.1"), {}, "low"],
  [{ level: "error", ...scored(0) }, {}, "high"],
  [scored("CRITICAL"), {}, "critical"],
  [{ level: "error", ...scored("") }, scored("n/a"), "unknown"],
  [scored("n/a"), scored("7"), "high"],
  [{}, scored(70), "unknown"],
  [{}, scored(-1), "unknown"],
  [{ level: "note" }, { defaultConfiguration: { level: "error" } }, "low"],
  [{}, { defaultConfiguration: { level: "error" } }, "high"],
  [{ level: "none" }, {}, "info"],
  [{ kind: "review" }, { defaultConfiguration: { level: "error" } }, "info"],
  [{ level: "fatal" }, {}, "unknown"],
] as const)("a result with %j, of a rule with %j, is %s", ([result, rule, severity]) => {
  expect(findingOf([aResult(result)], {}, { rules: [{ id: "eval", ...rule }] })).toMatchObject({ severity });
});

test("an invocation's level for a rule outweighs the rule's own", () => {
  const ruleConfigurationOverrides = [{ descriptor: { index: 0 }, configuration: { level: "error" } }];
  const rules = [{ id: "eval", defaultConfiguration: { level: "note" } }];
  const finding = findingOf([aResult()], { invocations: [{ ruleConfigurationOverrides }] }, { rules });
  expect(finding).toMatchObject({ severity: "high" });
});

test.for([
  [{ ruleId: undefined, ruleIndex: 1 }, "high"],
  [{ ruleId: "eval", ruleIndex: 0 }, "high"],
  [{ ruleId: "eval/indirect" }, "high"],
  [{ ruleId: undefined, rule: { index: 0, toolComponent: { index: 0 } } }, "critical"],
  [{ ruleId: "packed" }, "critical"],
] as const)("the rule of %j is found", ([reference, severity]) => {
  const driver = {
    name: "lint",
    rules: [
      { id: "other", ...scored(1) },
      { id: "eval", ...scored(7) },
    ],
  };
  const tool = { driver, extensions: [{ rules: [{ id: "packed", ...scored(9) }] }] };
  expect(findingOf([aResult(reference)], { tool })).toMatchObject({ severity, rule_id: expect.any(String) });
});

test("a message is put together from its rule's text, and a long one leaves the title to the rule", () => {
  const messageStrings = { main: { text: "{0} reaches [eval](1) in {{}}.\nCheck it." } };
  const rules = [{ id: "eval", messageStrings, shortDescription: { text: "Code injection" } }];
  expect(findingOf([aResult({ message: { id: "main", arguments: ["q"] } })], {}, { rules })).toMatchObject({
    title: "Code injection",
    description: "q reaches eval in {}.\nCheck it.",
  });
});

test.for([
  [at("file:///build/a%20b/c.js"), { invocations: [{ workingDirectory: { uri: "file:///build" } }] }, "a b/c.js"],
  [at("file:///c:/build/c.js"), { originalUriBaseIds: { SRC: { uri: "file:///C:/build/" } } }, "c.js"],
  [
    at("c.js", 1, "", { uriBaseId: "LIB" }),
    { originalUriBaseIds: { LIB: { uri: "lib/", uriBaseId: "SRC" }, SRC: { uri: "file:///build/" } } },
    "lib/c.js",
  ],
  [at(".\\lib\\100%.js"), {}, "lib/100%.js"],
  [at("file:///elsewhere/c.js"), {}, "/elsewhere/c.js"],
  [at("", 1, "", { uri: undefined, index: 0 }), { artifacts: [{ location: { uri: "listed.js" } }] }, "listed.js"],
] as const)("the location %j in a run with %j is the file %s", ([location, run, file_path]) => {
  expect(findingOf([aResult(location)], run)).toMatchObject({ file_path });
});

test("what is not a finding is counted, and a suppression in doubt hides nothing", () => {
  const hidden = [
    { kind: "pass" },
    { kind: "notApplicable" },
    { baselineState: "absent" },
    { suppressions: [{ kind: "inSource" }] },
    { suppressions: [{ status: "accepted" }] },
  ];
  const kept = [[], [{ status: "rejected" }], [{ status: "underReview" }], [{}, { status: "rejected" }], [null], "yes"];
  const { result, notes } = convert(
    aSarif([...hidden, ...kept.map((suppressions) => ({ suppressions }))].map(aResult)),
  );

  expect(result.findings).toHaveLength(kept.length);
  expect(notes.join(" ")).toMatch(/pass: 1.*notApplicable: 1.*baseline: 1.*suppressed: 2/);
});

test("every tool that ran is named, also one that found nothing", () => {
  const runs = [aRun([aResult()]), aRun([], {}, { name: "quiet" }), aRun([aResult()])];
  expect(resultOf({ runs })).toMatchObject({ status: "succeeded", scanners: ["lint", "quiet"], findings: [{}, {}] });
});

test.for([
  [aRun([], { invocations: [{ executionSuccessful: false }] }), /executionSuccessful: false/],
  [aRun(undefined), /no list of results/],
  [aRun(null), /no list of results/],
  [aRun("many"), /results is not a list/],
  [aRun([null]), /runs\[1\].results\[0\] is not an object/],
  [aRun([], { externalPropertyFileReferences: { results: [{}] } }), /in other files/],
  [7, /runs\[1\] is not an object/],
] as const)("the run %j fails the result, which keeps its findings", ([run, error]) => {
  const result = resultOf({ version: "2.1.0", runs: [aRun([aResult()]), run] });
  expect(result).toMatchObject({ status: "failed", error: expect.stringMatching(error), findings: [{}] });
});

const withErrors = (notices: unknown[], key = "toolExecutionNotifications") => ({
  invocations: [{ workingDirectory: { uri: "file:///build" }, [key]: notices }],
});

test.for(["toolExecutionNotifications", "toolConfigurationNotifications"])("an error in %s skips its file", (key) => {
  const place = at("file:///build/a%20b.js");
  const notices = [
    { level: "error", ...place },
    { level: "error", ...place },
    { level: "warning", ...at("b.js") },
  ];
  expect(resultOf(aSarif([aResult(place)], withErrors(notices, key), { version: "1.2" }))).toMatchObject({
    status: "succeeded",
    skipped_paths: ["a b.js"],
    scanner_versions: { lint: "1.2" },
    findings: [{ file_path: "a b.js" }],
  });
});

test.for([
  [[{ level: "error", message: { text: "No rules" } }], /names no file.*No rules/],
  [[{ level: "error", ...at("file:///build") }], /names no file/],
  [[{ descriptor: { id: "crash" } }], /names no file.*crash/],
  [Array.from({ length: 1001 }, (_, n) => ({ level: "error", ...at(`${n}.js`) })), /could not examine 1001 files/],
] as const)("errors that cannot be listed as skipped files fail the result: %#", ([notices, error]) => {
  const notifications = [{ id: "crash", defaultConfiguration: { level: "error" } }];
  const result = resultOf(aSarif([aResult()], withErrors([...notices]), { notifications }));
  expect(result).toMatchObject({ status: "failed", error: expect.stringMatching(error), findings: [{}] });
});

test.for([[[]], [null], [undefined]])("a report whose runs are %j has failed", ([runs]) => {
  expect(resultOf({ version: "2.1.0", runs })).toMatchObject({ status: "failed", scanners: [] });
});

test.for([true, false])(
  "fingerprints outlast shifted lines, another time, folder and order (folder named: %s)",
  (isNamed) => {
    const scan = (folder: string, shift: number, time: string) => {
      const results = ["a.js", "lib/b.js"].flatMap((file) =>
        [1, 2].map((line) =>
          aResult({
            ...at(`file://${folder}/${file}`, line + shift, `${" ".repeat(shift)}eval(x)`),
            message: { text: `From line ${line + shift} and ${folder}/c.js:${shift}:4, at ${time}.` },
            partialFingerprints: { own: `${line + shift}` },
          }),
        ),
      );
      const run = isNamed ? { invocations: [{ workingDirectory: { uri: `file://${folder}` } }] } : {};
      return { results, run };
    };
    const [first, second] = [
      scan("/build/1", 0, "2027-03-01T10:00:00Z"),
      scan("/tmp/ci/2", 40, "2027-04-02T11:30:00Z"),
    ];

    const fingerprints = fingerprintsOf(aSarif(first.results, first.run));
    expect(new Set(fingerprints).size).toBe(4);
    expect(fingerprintsOf(aSarif(second.results.reverse(), second.run)).reverse()).toEqual(fingerprints);
  },
);

test("fixing one finding leaves the fingerprints of those with other code, and makes no new one among twins", () => {
  const results = ["eval(a)", "eval(b)", "eval(c)", "eval(c)", "eval(c)"].map((code, line) =>
    aResult({ ...at("app.js", line + 1, code), fingerprints: { own: "constant" } }),
  );
  const before = fingerprintsOf(aSarif(results));

  expect(new Set(before).size).toBe(5);
  expect(fingerprintsOf(aSarif(results.slice(1)))).toEqual(before.slice(1));
  expect(fingerprintsOf(aSarif(results.toSpliced(2, 1)))).toEqual(before.slice(0, 4));
});

test("a finding that gets worse keeps its fingerprint", () => {
  const [low, high] = ["note", "error"].map((level) => fingerprintsOf(aSarif([aResult({ level })])));
  expect(high).toEqual(low);
});
