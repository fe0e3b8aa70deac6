// SARIF with more results than GitHub keeps of one run.
import { expect, test } from "vitest";
import { exportFindings } from "../../shared/formats/write/export.ts";
import { aFinding, aJob, parseSarif } from "./parsers.ts";

const findings = (count: number, fields = {}) =>
  Array.from({ length: count }, (_, n) => aFinding({ fingerprint: `${n}`, ...fields }));
const runsOf = (list, view = {}) => parseSarif(exportFindings([aJob(list, view)], "sarif"));
const partsOf = (runs) => runs.map(({ results, automationDetails }) => [results.length, automationDetails?.id]);
const printsOf = (runs) =>
  runs.flatMap(({ results }) => results.map(({ partialFingerprints }) => partialFingerprints.primaryLocationLineHash));

test("further results go into a run with a category of its own, which is emptied when the count shrinks", () => {
  const many = findings(5001);
  const [before, after] = [runsOf(many), runsOf(many.slice(2))];

  const category = before[1].automationDetails.id;
  expect(partsOf(before)).toEqual([
    [5000, undefined],
    [1, expect.stringMatching(/^werkbank-\w+-part-2\/$/)],
  ]);
  expect(partsOf(after)).toEqual([
    [4999, undefined],
    [0, category],
  ]);
  expect(printsOf(after)).toEqual(printsOf(before).slice(2));
});

test("the exports of two targets or two scopes share no category, and those of two jobs do", () => {
  const categoryOf = (view) => runsOf(findings(2501), view)[1].automationDetails.id;
  const views = [
    {},
    { job: { id: "job-2", target_id: "shop" } },
    { job: { target_id: "plc" } },
    { options: { scope: "a" } },
  ];
  const categories = views.map(categoryOf);
  expect(categories.map((id) => categories.indexOf(id))).toEqual([0, 0, 2, 3]);
});

test("an empty part never takes the file past GitHub's 20 runs", () => {
  const others = Array.from({ length: 19 }, (_, n) => aFinding({ scanner: `tool${n}` }));
  expect(runsOf([...findings(2501), ...others])).toHaveLength(20);
});
