import { expect, test } from "vitest";
import { regressions, type ScanRound, wrongVerdicts } from "./check-scans.ts";

function round(id: string, scan: object, state: string, health = "current") {
  const alerts = [{ title: "a low one.c", state, fixed_by_job_id: state === "fixed" ? id : undefined }];
  const scans = [{ id, scanner: "a", scope: "low", status: "succeeded", skipped: [], found: [], ...scan }];
  return { scans, alerts, target: { health, open: { critical: Number(state === "open") } } } as ScanRound;
}

const found = round("first", { found: ["one.c"] }, "open");

test("a flaw that is found, fixed and found again passes", () => {
  const rounds = [found, round("second", {}, "fixed"), found];
  expect([[...wrongVerdicts(rounds)], regressions(rounds)]).toEqual([[], 1]);
});

test.for([
  ["a fix that was proved and not made", round("second", {}, "open"), "is open after round 2, not fixed by second"],
  ["a regression that is lost", round("second", { found: ["one.c"] }, "fixed"), "not open"],
  ["a fix by another scanner", round("second", { scanner: "b" }, "fixed"), "not open"],
  ["a fix by another scope", round("second", { scope: "high" }, "fixed"), "not open"],
  ["a fix in a skipped file", round("second", { skipped: ["one.c"] }, "fixed", "incomplete"), "not open"],
  ["a failure that leaves the target current", round("second", { status: "failed" }, "open"), "not incomplete"],
] as const)("%s is caught", ([, second, message]) => {
  expect([...wrongVerdicts([found, second])][0]).toContain(message);
});
