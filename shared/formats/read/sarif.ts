// SARIF 2.1.0. Section numbers are those of the OASIS standard.
import { isJsonObject, type JsonObject } from "../../contract/fields.ts";
import { limits } from "../../contract/limits.ts";
import type { RankedSeverity } from "../../contract/severity.ts";
import { cut, cvesIn, listOf, objectOf, textOf } from "../values.ts";
import { steadyText } from "./fingerprints.ts";
import { DESCRIPTION_CHARS, type Reading, severityFrom, TITLE_CHARS } from "./reading.ts";
import { Places } from "./sarif-places.ts";
import { cwesOf, type Rule, Rules, ruleIdOf } from "./sarif-rules.ts";
import { checkRun } from "./sarif-run.ts";

const LEVELS = new Map<unknown, RankedSeverity>([
  ["error", "high"],
  ["warning", "medium"],
  ["note", "low"],
  ["none", "info"],
]);

export function isSarif(value: JsonObject): boolean {
  if (Array.isArray(value.runs) || /sarif/i.test(textOf(value.$schema) ?? "")) return true;
  return value.version === "2.1.0" && ("runs" in value || Object.keys(value).length === 1);
}

export function readSarif(log: JsonObject, reading: Reading): void {
  const runs = reading.objectsIn(log.runs, "runs");
  if (runs.length === 0) reading.fail("The SARIF report has no run, so nothing was scanned.");
  for (const [index, run] of runs.entries()) {
    const driver = objectOf(objectOf(run.tool).driver);
    const scanner = textOf(driver.name, limits.textChars);
    if (scanner) reading.addScanner(scanner, textOf(driver.semanticVersion ?? driver.version, limits.textChars));
    else reading.count("Runs that name no tool");
    const setting = { scanner, rules: new Rules(run), places: new Places(run) };
    checkRun(run, scanner ?? `Run ${index + 1}`, setting.places, reading);
    for (const result of reading.objectsIn(run.results, `runs[${index}].results`)) {
      const reason = whyNoFinding(result);
      if (reason) reading.count(`Results that are not findings, ${reason}`);
      else addResult(result, setting, reading);
    }
  }
}

function whyNoFinding({ kind, baselineState, suppressions }: JsonObject): string | undefined {
  if (kind === "pass" || kind === "notApplicable") return `of kind ${kind}`;
  if (baselineState === "absent") return "absent from the baseline";
  // One suppression that was rejected, or is under review, leaves the matter in doubt.
  const holds = (entry: unknown): boolean => isJsonObject(entry) && (entry.status ?? "accepted") === "accepted";
  return listOf(suppressions).length > 0 && listOf(suppressions).every(holds) ? "suppressed" : undefined;
}

interface Setting {
  scanner: string | undefined;
  rules: Rules;
  places: Places;
}

function addResult(result: JsonObject, { scanner, rules, places }: Setting, reading: Reading): void {
  const rule = rules.of(result);
  const rule_id = ruleIdOf(result) ?? rule.id;
  const message = messageOf(objectOf(result.message), rule) ?? textOf(result.message, DESCRIPTION_CHARS);
  const title = titleOf(message, rule) ?? rule_id ?? "Untitled finding";
  const { identity, ...place } = places.of(result);
  const cwe = result.taxa || objectOf(result.properties).tags ? cwesOf(result, rule.cwe) : rule.cwe;
  reading.addFinding(
    "findings",
    {
      scanner,
      rule_id,
      title,
      description: message ?? rule.description ?? title,
      severity: severityOfResult(result, rule, rules),
      ...place,
      cwe,
      cve: rule.cve ?? cvesIn([rule_id ?? ""]),
      help_url: rule.help_url,
      raw: result,
    },
    [...identity, steadyText(places.withoutRoots(message ?? "", place.file_path))],
  );
}

/** The text itself, or the rule's text of that id, with its arguments put in and its links to locations as plain words (3.11). */
function messageOf(message: JsonObject, rule: Rule): string | undefined {
  const id = textOf(message.id) ?? "";
  const stored = objectOf(rule.messages[id] ?? rule.toolMessages[id]);
  const [own, values] = [textOf(message.text, DESCRIPTION_CHARS), listOf(message.arguments)];
  let text = own ?? textOf(stored.text, DESCRIPTION_CHARS) ?? textOf(message.markdown, DESCRIPTION_CHARS);
  // Few tools double their braces as they should, so a text without arguments is taken as it is.
  if (values.length > 0 || !own) {
    text = text?.replace(/\{\{|\}\}|\{(\d+)\}/g, (match, index?: string) =>
      index === undefined ? match.charAt(0) : (textOf(values[Number(index)]) ?? match),
    );
  }
  return textOf(text?.replace(/\[((?:[^[\]\\]|\\.){1,500})\]\(\d+\)/g, "$1"), DESCRIPTION_CHARS);
}

/** A short message says more than the rule's summary, since it names the variable or the package. */
function titleOf(message: string | undefined, rule: Rule): string | undefined {
  if (!message) return rule.summary;
  const [firstLine = ""] = message.split(/[\r\n]/, 1);
  return message.length <= TITLE_CHARS && message === firstLine
    ? message
    : (rule.summary ?? cut(firstLine, TITLE_CHARS));
}

function severityOfResult(result: JsonObject, rule: Rule, rules: Rules): RankedSeverity {
  const stated = severityFrom(objectOf(result.properties)["security-severity"]) ?? rule.severity;
  if (stated) return stated;
  // The defaults are those of 3.27.10. A kind that the standard does not know is taken for a failure.
  const isFailure = result.kind !== "review" && result.kind !== "open" && result.kind !== "informational";
  const level = result.level ?? (isFailure ? (rules.levelOf(result, rule) ?? "warning") : "none");
  return LEVELS.get(textOf(level)?.toLowerCase()) ?? "unknown";
}
