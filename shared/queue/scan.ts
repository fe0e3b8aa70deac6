// What a job that has ended shows of its target. Alerts, checks, the gate and the exports all go by this.
import { UNNAMED_SCANNER } from "../contract/alerts.ts";
import type { ScanOutcome, ScanView } from "../contract/views.ts";
import { type JobRecord, originOf } from "./record.ts";

export function findingCount({ counted }: Pick<JobRecord, "counted">): number {
  return counted ? counted.counts.findings + counted.counts.dast_findings : 0;
}

/** The part of the target that the job covers. */
export function scopeOf(job: JobRecord): string | undefined {
  const { step } = originOf(job);
  return job.options.scope ?? (step === undefined ? undefined : `step ${step}`);
}

/**
 * The runner's list if it sent one, else `options.scanners` if the findings agree with it, else those that the findings
 * name. Only these scanners' alerts can be fixed.
 */
export function scannersRun({ result, options, counted }: JobRecord): string[] {
  if (result?.scanners) return result.scanners;
  const named = counted?.scanners?.filter((name) => name !== UNNAMED_SCANNER) ?? [];
  const { scanners } = options;
  // Without a result, nothing says that the runner did what the job asked for.
  const isTrusted = result?.status === "succeeded" && scanners && named.every((name) => scanners.includes(name));
  return isTrusted ? scanners : named;
}

export function scanView(job: JobRecord): ScanView {
  const scanners = scannersRun(job);
  const isUnnamed = scanners.length === 0 && !job.result?.scanners && (job.result?.has_list || findingCount(job) > 0);
  return isUnnamed
    ? { outcome: outcomeOf(job, true), scanners: [UNNAMED_SCANNER] }
    : { outcome: outcomeOf(job, scanners.length > 0), scanners };
}

function outcomeOf({ status, result }: JobRecord, hasScanned: boolean): ScanOutcome {
  if (status !== "succeeded") return "failed";
  if (!hasScanned) return "no_scan";
  return result?.skipped_paths ? "partial" : "complete";
}
