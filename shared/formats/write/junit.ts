// JUnit XML: a suite for each job, with a case for the scan itself and one for each finding.
import { rankOf, type Severity } from "../../contract/severity.ts";
import { fixedReasons } from "../../contract/verdict.ts";
import { counter, dismissalOf, type Listing, oneLine, placeOf, type Row, SUPPORT_STEP, visible } from "./listing.ts";

/** Findings that the gate lets pass are skipped, so that the cases agree with its verdict. By default it lets none pass. */
export interface Gate {
  failOn?: Severity;
  onlyNew?: boolean;
  allowsSkipped?: (path: string) => boolean;
}

type Attributes = Record<string, string | number | undefined>;

interface Case {
  classname: string;
  name: string;
  file?: string;
  /** Absent if the case passed. */
  outcome?: { element: "failure" | "error" | "skipped"; message: string; type?: string; text?: string };
}

export function junitOf(listings: Listing[], gate: Gate): string {
  const suites = listings.map((listing) => ({
    name: listing.job ? `${listing.job.target_id}, job ${listing.job.id}` : "Alerts",
    cases: [...ownCases(listing, gate), ...listing.rows.map((row) => caseOf(row, gate))],
  }));
  const turnOf = counter();
  const lines = [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites${attributes({ name: "Werkbank", ...totals(suites.flatMap(({ cases }) => cases)) })}>`,
    ...suites.flatMap(({ name, cases }) => [
      `  <testsuite${attributes({ name, ...totals(cases) })}>`,
      ...cases.map((entry) => caseXml(entry, turnOf(oneLine(`${entry.classname} ${entry.name}`)))),
      "  </testsuite>",
    ]),
    "</testsuites>",
  ];
  return `${lines.join("\n")}\n`;
}

/** Some CI systems refuse a report without a case, and others show it as green. */
function ownCases(listing: Listing, { allowsSkipped }: Gate): Case[] {
  const { job, doubt, skipped, rows } = listing;
  const classname = job?.target_id ?? "werkbank";
  if (listing.isSupportStep)
    return [{ classname, name: "No scan", outcome: { element: "skipped", message: SUPPORT_STEP } }];
  if (doubt) {
    const isAllowed = listing.isPartial && allowsSkipped && skipped.every(allowsSkipped);
    const text = [doubt, ...skipped.map(oneLine)].join("\n");
    const outcome = { element: isAllowed ? "skipped" : "error", message: doubt, text } as const;
    return [{ classname, name: "The scan is incomplete", outcome }];
  }
  if (job) return [{ classname, name: "The scan ran in full" }];
  return rows.length === 0 ? [{ classname, name: "No alerts" }] : [];
}

function caseOf(row: Row, gate: Gate): Case {
  const place = placeOf(row);
  const entry = {
    classname: `${row.target_id}.${row.scanner}`,
    name: `[${row.severity}] ${row.title}${place ? ` (${place})` : ""}`,
    file: row.file_path,
  };
  if (row.mark === "fixed") return entry;
  const excuse = excuseFor(row, gate);
  if (excuse) return { ...entry, outcome: { element: "skipped", message: excuse } };
  const facts = { Rule: row.rule_id, At: place, CWE: row.cwe?.join(", "), Help: row.help_url, Alert: row.alert_id };
  const lines = Object.entries(facts).flatMap(([label, value]) => (value ? [`${label}: ${value}`] : []));
  const text = [row.description ?? row.title, ...lines].join("\n");
  return { ...entry, outcome: { element: "failure", message: row.title, type: row.severity, text } };
}

function excuseFor(row: Row, { failOn = "info", onlyNew }: Gate): string | undefined {
  if (row.alert?.state === "fixed" && row.alert.fixed_reason) return fixedReasons[row.alert.fixed_reason] ?? row.mark;
  if (row.mark === "dismissed") return dismissalOf(row) ?? "Dismissed";
  if (onlyNew && row.mark === "known") return "Known from an earlier scan";
  return rankOf(row.severity) > rankOf(failOn) ? `Less severe than ${failOn}` : undefined;
}

function totals(cases: Case[]): Attributes {
  const count = (element: string): number => cases.filter(({ outcome }) => outcome?.element === element).length;
  return { tests: cases.length, failures: count("failure"), errors: count("error"), skipped: count("skipped") };
}

/** A CI system may keep only one of the cases that share a name, so repeats are numbered. */
function caseXml({ outcome, ...entry }: Case, turn: number): string {
  const start = `    <testcase${attributes({ ...entry, name: turn > 1 ? `${entry.name} #${turn}` : entry.name })}`;
  if (!outcome) return `${start}/>`;
  const { element, text = "", ...rest } = outcome;
  const body = escaped(visible(text.replace(/\r\n?/g, "\n")));
  return `${start}>\n      <${element}${attributes(rest)}>${body}</${element}>\n    </testcase>`;
}

function attributes(values: Attributes): string {
  return Object.entries(values)
    .map(([name, value]) => (value === undefined ? "" : ` ${name}="${escaped(oneLine(String(value)))}"`))
    .join("");
}

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

function escaped(text: string): string {
  return text.replace(/[&<>"]/g, (character) => ENTITIES[character] ?? character);
}
