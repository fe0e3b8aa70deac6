import { expect, test } from "vitest";
import { aResult, aSarif } from "../formats/reports.ts";
import { fileWith, sharedService, werkbank } from "./harness.ts";
import { runOnce, sh } from "./run-harness.ts";

const newDesk = sharedService();
const ADDRESS = "18446744071579217937";

test.for([
  ["Werkbank's own result", { scanners: ["own"], findings: [{ title: "Overflow", address: "HERE" }] }],
  ["SARIF", aSarif([aResult({ properties: { address: "HERE" } })])],
] as const)("a 64-bit address in %s keeps its digits, from the report to the commands' output", async ([, report]) => {
  const file = fileWith(JSON.stringify(report).replace('"HERE"', ADDRESS), "report.json");
  const exact = new RegExp(`"address": ?${ADDRESS}\\b`);
  expect((await werkbank(["convert", file])).stdout).toMatch(exact);

  const desk = newDesk();
  const { id, status } = await runOnce(desk, sh('cp "$1" "$WERKBANK_RESULT_FILE"', file));
  expect(status).toBe("succeeded");
  expect((await desk.werkbank(["findings", id, "--json"])).stdout).toMatch(exact);
  // A stored finding is MongoDB's Extended JSON.
  expect((await desk.werkbank(["findings", "--json"])).stdout).toContain(`{"$numberLong":"${ADDRESS}"}`);
});
