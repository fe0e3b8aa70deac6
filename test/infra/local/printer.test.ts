import { expect, test } from "vitest";
import { jsonPrinter, lineTelemetry, textPrinter } from "../../../infra/local/printer.ts";
import { readSettings } from "../../../infra/local/settings.ts";

function linesOf(act) {
  const lines: string[] = [];
  const clock = () => new Date(2027, 0, 1, 9, 30, 5);
  act(lineTelemetry((line) => lines.push(line), clock));
  return lines;
}

test.for([
  ["a terminal", true, {}, ["made-admin", "made-admin", "made-runner"]],
  ["a terminal, with a token that was given", true, { ADMIN_API_TOKEN: "made-admin" }, ["made-runner"]],
  ["a log", false, {}, []],
] as const)("the tokens that are shown in %s", ([, isTerminal, env, shown]) => {
  const copy = { pid: 1, port: 1, ownsData: true, startedAt: 0, adminToken: "made-admin", runnerToken: "made-runner" };
  for (const printer of [textPrinter, jsonPrinter]) {
    const written: unknown[] = [];
    printer((each) => written.push(each), isTerminal).ready(copy, readSettings(env), "/home");
    expect(JSON.stringify(written).match(/made-\w+/g) ?? []).toEqual(shown);
  }
});

test("a request is one short line", () => {
  const fields = { route: "submit", status: 201, ms: 12, request_id: "r", tenant: "acme", code: undefined };

  expect(linesOf(({ log }) => log("info", "request", fields))).toEqual(["09:30:05 info  submit 201 12ms tenant=acme"]);
});

test("debug lines and metrics are left out", () => {
  expect(linesOf(({ log, measure }) => [log("debug", "request"), measure({ SweepRuns: 1 })])).toEqual([]);
});

test("a caller's text cannot end the line, steer the terminal or pose as a field", () => {
  const text = 'a" b=1\n\u001b[2J\u009b\u007f\u202e\u2028';

  expect(linesOf(({ log }) => log("warn", "odd", { text }))).toEqual([
    String.raw`09:30:05 warn  odd text="a\" b=1\n\u001b[2J\u{9b}\u{7f}\u{202e}\u{2028}"`,
  ]);
});
