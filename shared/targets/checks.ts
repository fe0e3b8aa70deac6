// The rules by which jobs change a target's checks, and by which those give its health. Nothing here reads or writes.
// Each check knows when its last job ended, so a job that comes late or twice does not undo a newer one.
import { type Check, type Target, UNNAMED_SCANNER } from "../contract/alerts.ts";
import { limits, MiB } from "../contract/limits.ts";
import { addSecs } from "../contract/time.ts";
import { digest } from "../db/documents.ts";
import { labelSet } from "../queue/lanes.ts";
import type { EndedJob } from "../queue/record.ts";
import { endOrderOf, scanView, scopeOf } from "../queue/scan.ts";
import type { CheckRecord, Coverage, Run } from "./record.ts";

/** The fields of a job that `afterJob` reads. */
export const CHECKED_FIELDS = {
  "job.id": 1,
  "job.type": 1,
  "job.target_id": 1,
  "job.labels": 1,
  "flow.step": 1,
  "result.status": 1,
  "result.scanners": 1,
  "result.has_list": 1,
  "result.skipped_paths": { $slice: 1 },
  ...Object.fromEntries(
    ["options", "origin", "status", "attempts", "cancel_requested", "counted", "late_result_of", "finished_at"].map(
      (field) => [field, 1],
    ),
  ),
};

/** The type of the check that stands for a scan of format 2 whose job was purged, so that its outcome is not known. */
export const UNKNOWN_TYPE = "unknown";

export function afterJob(coverage: Coverage, job: EndedJob): Coverage {
  const { outcome, scanners: named } = scanView(job);
  // A failure that names no scanner could be any scanner's.
  const scanners = outcome === "failed" && isUnnamed(named) ? [] : named;
  const isWithdrawn = job.cancel_requested && job.attempts === 0;
  const isInventory = outcome === "no_scan" && (job.counted?.counts.sbom ?? 0) > 0;
  // A late result belongs to a job that has counted as failed, and fixes nothing.
  if (job.options.trial || isWithdrawn || isInventory || job.late_result_of) return coverage;

  const run: Run = { key: endOrderOf(job), job_id: job.job.id, at: job.finished_at };
  const check: CheckRecord = {
    type: job.job.type,
    scope: scopeOf(job),
    labels: labelSet(job.job.labels),
    required: labelSet(job.options.scanners),
    ran: labelSet(scanners),
    last: { ...run, outcome, ran_none: scanners.length === 0 || undefined },
    last_complete: outcome === "complete" ? { ...run, rescan_within_secs: job.options.rescan_within_secs } : undefined,
  };
  const hasScanned = outcome === "complete" || outcome === "partial";
  const before = (coverage.checks ?? []).filter(({ type }) => !(hasScanned && type === UNKNOWN_TYPE));
  const checks = scanners.length > 0 ? withScan(before, check) : withoutScan(before, check);
  return {
    checks: bounded(checks.filter((one) => !checks.some((other) => supersedes(other, one)))),
    scanned: hasScanned ? newest(coverage.scanned, run) : coverage.scanned,
  };
}

function newest<One extends Run | undefined>(one: One | undefined, other: One): One {
  return one && (!other || one.key > other.key) ? one : other;
}

const isSameSet = (one: string[], other: string[]): boolean =>
  one.length === other.length && one.every((name, n) => name === other[n]);

const isUnnamed = (scanners: string[]): boolean => isSameSet(scanners, [UNNAMED_SCANNER]);

/** Whether two checks differ in no more than the scanners that they ran. */
function agree(one: CheckRecord, other: CheckRecord): boolean {
  const isSamePart = one.type === other.type && one.scope === other.scope;
  return isSamePart && isSameSet(one.labels, other.labels) && isSameSet(one.required, other.required);
}

/** A job that ran no scanner counts for every check that it might have been a job of. */
function withoutScan(checks: CheckRecord[], job: CheckRecord): CheckRecord[] {
  if (!checks.some((check) => agree(check, job))) return [...checks, job];
  return checks.map((check) => (agree(check, job) ? { ...check, last: newest(check.last, job.last) } : check));
}

function withScan(checks: CheckRecord[], job: CheckRecord): CheckRecord[] {
  const agreeing = checks.filter((check) => agree(check, job));
  const own = agreeing.find(({ ran }) => isSameSet(ran, job.ran));
  const lasts = agreeing.filter((check) => check === own || check.last.ran_none).map(({ last }) => last);
  const check = {
    ...job,
    last: lasts.reduce(newest, job.last),
    last_complete: newest(own?.last_complete, job.last_complete),
  };
  // A program that names its scanner only in findings names none while it is clean, and is the same check all the same.
  const isReplaced = ({ ran, last }: CheckRecord): boolean =>
    ran.length === 0 || (isUnnamed(ran) && job.last_complete !== undefined && last.key < job.last.key);
  return [...checks.filter((other) => other !== own && !(agreeing.includes(other) && isReplaced(other))), check];
}

function scannersOf({ ran, required }: CheckRecord): string[] {
  return labelSet([...ran, ...required]);
}

/** Whether one check's last complete scan did all that another stands for, and came later. */
function supersedes({ type, scope, ran, last_complete }: CheckRecord, other: CheckRecord): boolean {
  if (!last_complete || last_complete.key <= other.last.key || type !== other.type || scope !== other.scope)
    return false;
  const scanners = scannersOf(other);
  return scanners.length > 0 && scanners.every((name) => ran.includes(name));
}

/** A check of jobs that never scan, such as a flow's load, matters only while it fails. */
function isListed({ type, ran, last }: CheckRecord): boolean {
  return ran.length > 0 || last.outcome === "failed" || type === UNKNOWN_TYPE;
}

/** Lower matters more. A check that can become overdue matters more than one that cannot. */
function standingOf(check: CheckRecord): number {
  if (!isListed(check)) return 3;
  if (check.last.outcome !== "complete") return 0;
  return check.last_complete?.rescan_within_secs === undefined ? 2 : 1;
}

/** Keeps the checks that matter most, and of those the newest, within a count and a size. */
function bounded(checks: CheckRecord[]): CheckRecord[] {
  const sorted = checks.toSorted((a, b) => standingOf(a) - standingOf(b) || (a.last.key < b.last.key ? 1 : -1));
  let chars = 0;
  return sorted.slice(0, limits.targetChecks).filter(({ labels, required, ran }, n) => {
    for (const name of [...labels, ...required, ...ran]) chars += name.length;
    return n === 0 || chars <= MiB / 4;
  });
}

function checkView(check: CheckRecord, now: Date): Check {
  const { type, scope, labels, required, ran, last, last_complete } = check;
  const secs = last_complete?.rescan_within_secs;
  const overdueAt = last_complete && secs !== undefined ? addSecs(last_complete.at, secs) : undefined;
  return {
    id: digest(type, scope, labels, required, ran).slice(0, 16),
    type,
    scope,
    labels,
    scanners: scannersOf(check),
    outcome: last.outcome,
    last_job_id: last.job_id,
    last_job_at: last.at.toISOString(),
    last_complete_at: last_complete?.at.toISOString(),
    overdue_at: overdueAt?.toISOString(),
    overdue: overdueAt !== undefined && overdueAt <= now,
  };
}

export function coverageView(
  { checks: records = [], scanned }: Coverage,
  now: Date,
): Pick<Target, "health" | "checks" | "last_job_id" | "last_scan_at"> {
  const faultOf = ({ outcome, overdue }: Check): number => (outcome !== "complete" ? 2 : Number(overdue));
  const checks = records.filter(isListed).map((check) => checkView(check, now));
  checks.sort((one, other) => faultOf(other) - faultOf(one));
  const fault = checks[0] ? faultOf(checks[0]) : 2;
  const health = !scanned ? "never_scanned" : fault === 2 ? "incomplete" : fault === 1 ? "overdue" : "current";
  return { health, checks, last_job_id: scanned?.job_id, last_scan_at: scanned?.at.toISOString() };
}
