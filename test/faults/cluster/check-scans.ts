// The promises about scans that share a target, both ways: nothing is fixed without a scan that proves it, and whatever
// was proved is fixed.
import type { Alert, Target } from "../../../shared/contract/alerts.ts";

/** Scans that ended together, after all those of the round before, and what the service showed once they were applied. */
export interface ScanRound {
  scans: { id: string; scanner: string; scope: string; status: string; skipped: string[]; found: string[] }[];
  /** Each has "SCANNER SCOPE FILE" for a title. */
  alerts: Pick<Alert, "title" | "state" | "fixed_by_job_id">[];
  target: Pick<Target, "health" | "open">;
}

export function* wrongVerdicts(rounds: ScanRound[]) {
  const expected = new Map<string, string>();
  let hasScanned = false;
  for (const [index, { scans, alerts, target }] of rounds.entries()) {
    for (const { id, scanner, scope, status, skipped, found } of scans) {
      for (const [title, state] of expected) {
        const [, file = ""] = title.split(`${scanner} ${scope} `);
        if (file && state === "open" && status === "succeeded" && !skipped.includes(file)) {
          expected.set(title, `fixed by ${id}`);
        }
      }
      for (const file of found) expected.set(`${scanner} ${scope} ${file}`, "open");
    }
    const after = `after round ${index + 1}`;
    for (const title of new Set([...expected.keys(), ...alerts.map((alert) => alert.title)])) {
      const own = alerts.filter((alert) => alert.title === title);
      const shown = own.map(({ state, fixed_by_job_id: id }) => (id ? `${state} by ${id}` : state)).join(" and ");
      if (shown !== expected.get(title)) yield `${title} is ${shown || "missing"} ${after}, not ${expected.get(title)}`;
    }

    hasScanned ||= scans.some(({ status }) => status === "succeeded");
    const areComplete = scans.every(({ status, skipped }) => status === "succeeded" && skipped.length === 0);
    const health = !hasScanned ? "never_scanned" : areComplete ? "current" : "incomplete";
    if (target.health !== health) yield `the target is ${target.health} ${after}, not ${health}`;
    const open = [...expected.values()].filter((state) => state === "open").length;
    if (target.open.critical !== open) yield `the target counts ${target.open.critical} ${after}, not ${open}`;
  }
}

/** How often an alert was open after it had been fixed. */
export function regressions(rounds: ScanRound[]) {
  const wasFixed = (title: string, round: number) =>
    rounds[round - 1]?.alerts.some((alert) => alert.title === title && alert.state === "fixed");
  return rounds.flatMap(({ alerts }, n) => alerts.filter(({ title, state }) => state === "open" && wasFixed(title, n)))
    .length;
}
