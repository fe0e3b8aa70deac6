// A finding is what one job reported, and never changes. An alert is a finding followed over the scans of one target.
import * as z from "zod";
import { jobId, pointInTime, timestamp, wellFormedText } from "./fields.ts";
import { limits } from "./limits.ts";
import { findingKinds, type Item } from "./result.ts";
import { rankedSeverities, severityOf } from "./severity.ts";
import { terminalStatuses } from "./status.ts";

/** The scanner of a finding that names none. */
export const UNNAMED_SCANNER = "unnamed";

export const alertStates = ["open", "fixed", "dismissed"] as const;
export const severitySchema = z.enum(rankedSeverities);

const summarySchema = z.object({
  scanner: z.string(),
  rule_id: z.string().optional(),
  title: z.string(),
  severity: severitySchema.describe("`unknown` ranks above `critical`."),
  file_path: z.string().optional(),
  line_number: z.int().optional(),
  url: z.string().optional(),
});

const placedSummary = z.object({ target_id: z.string(), kind: z.enum(findingKinds), ...summarySchema.shape });

export const dismissalRequestSchema = z.strictObject({
  reason: z.enum(["false_positive", "accepted_risk"]),
  note: wellFormedText.max(limits.noteChars).optional(),
  until: pointInTime.optional().describe("The alert opens again at this time."),
});

export const alertSchema = z.object({
  id: z.string(),
  ...placedSummary.shape,
  state: z.enum(alertStates),
  occurrences: z.int().describe("How many findings of the last job have this identity."),
  first_job_id: jobId,
  last_job_id: jobId,
  first_seen_at: timestamp,
  last_seen_at: timestamp,
  fixed_at: timestamp.optional(),
  dismissal: z
    .object({
      reason: dismissalRequestSchema.shape.reason,
      note: z.string().optional(),
      until: timestamp.optional(),
      by: z.string().describe("The name of the token."),
      at: timestamp,
    })
    .optional(),
});

export const alertWithFindingSchema = alertSchema.extend({
  finding: z.looseObject({}).describe("The latest finding, as it was sent."),
});

export const jobAlertSchema = z.object({
  alert_id: z.string().describe("No alert has this id yet if only trials have reported the finding."),
  ...placedSummary.shape,
  standing: z.enum(["new", "known", "dismissed"]),
});

export const targetSchema = z.object({
  target_id: z.string(),
  open: z.record(severitySchema, z.int()),
  last_job_id: jobId,
  last_scan_at: timestamp,
});

const latestJobSchema = z.object({
  job_id: jobId,
  type: z.string(),
  status: z.enum(terminalStatuses),
  finished_at: timestamp,
  scanned: z.boolean().describe("It succeeded, and names a scanner or has a finding."),
  findings_pending: z.boolean(),
});

export const coverageSchema = targetSchema.partial({ last_job_id: true, last_scan_at: true }).extend({
  latest: z
    .array(latestJobSchema)
    .describe(
      `Among its ${limits.coverageJobs} newest ended jobs, the last of each type and options.scanners, but no trial. Newest first.`,
    ),
});

/** What a list shows of a finding. */
export type FindingSummary = z.infer<typeof summarySchema>;
export type Alert = z.infer<typeof alertSchema>;
export type AlertState = Alert["state"];
export type AlertWithFinding = z.infer<typeof alertWithFindingSchema>;
export type DismissalRequest = z.infer<typeof dismissalRequestSchema>;
/** One finding of a job, and how it stands against the target's alerts. */
export type JobAlert = z.infer<typeof jobAlertSchema>;
export type Target = z.infer<typeof targetSchema>;
/** A target, with how its latest jobs ended. */
export type Coverage = z.infer<typeof coverageSchema>;
export type LatestJob = z.infer<typeof latestJobSchema>;

/** Findings are open objects, so any field may be missing, of another type or megabytes long. */
export function summaryOf(finding: Item): FindingSummary {
  const rule_id = textOf(finding.rule_id, limits.textChars);
  const title = textOf(finding.title, 512) ?? rule_id ?? textOf(finding.description, 512);
  const line = typeof finding.line_number === "string" ? Number(finding.line_number || undefined) : finding.line_number;
  return {
    scanner: scannerOf(finding),
    rule_id,
    title: title ?? textOf(finding.fingerprint, 512) ?? "Untitled finding",
    severity: severityOf(finding),
    file_path: textOf(finding.file_path, 1024),
    line_number: Number.isSafeInteger(line) ? (line as number) : undefined,
    url: textOf(finding.url, 1024) ?? textOf(finding.endpoint, 1024),
  };
}

export function scannerOf(finding: Item): string {
  return textOf(finding.scanner, limits.textChars) ?? UNNAMED_SCANNER;
}

/** Text that was too long ends in an ellipsis after `maxChars` characters. */
function textOf(value: unknown, maxChars: number): string | undefined {
  const text = typeof value === "number" ? String(value) : value;
  if (typeof text !== "string" || text === "") return undefined;
  if (text.length <= maxChars) return text.toWellFormed();
  const chars = Array.from(text.slice(0, 2 * maxChars + 1));
  return (chars.length > maxChars ? `${chars.slice(0, maxChars).join("")}…` : text).toWellFormed();
}
