// A target's checks as the API describes them, worked out from its jobs in the order in which they ended. It shares no
// code with the service.
import { scannersRun } from "./alerts.ts";
import { itemsOf, type Job } from "./model.ts";

interface Check {
  job: Job;
  ran: string[];
  outcome: string;
  last: Job;
}

const sorted = (names: readonly string[] = []) => [...new Set(names)].sort();
const partOf = ({ spec }: Job) => `${spec.type} ${spec.scope}`;
const kindOf = (job: Job) => JSON.stringify([partOf(job), sorted(job.spec.labels), sorted(job.spec.scanners)]);
const scannersOf = ({ job, ran }: Check) => sorted([...ran, ...(job.spec.scanners ?? [])]);

function checkOf(job: Job): Check {
  const result = job.attempts.findLast(({ completed }) => completed);
  const named = sorted(scannersRun(job));
  // Every completion here has a list of findings, so only a list of scanners can say that none ran.
  const ran = named.length === 0 && job.status === "succeeded" && !result?.scanners ? ["unnamed"] : named;
  const scanned = result?.skipped_paths?.length ? "partial" : "complete";
  return { job, last: job, ran, outcome: job.status !== "succeeded" ? "failed" : ran.length > 0 ? scanned : "no_scan" };
}

export function coverageAfter(jobs: Job[], reach: (state: string) => void) {
  let checks: Check[] = [];
  let scanned: Job | undefined;
  for (const job of jobs) {
    const check = checkOf(job);
    const { ran, outcome } = check;
    const isInventory = outcome === "no_scan" && itemsOf(job.counted, "sbom").length > 0;
    const isWithdrawn = job.cancel_requested && job.attempts.length === 0;
    if (job.spec.trial || job.late_result_of || isInventory || isWithdrawn) continue;
    const agrees = (other: Check) => kindOf(other.job) === kindOf(job);

    if (ran.length === 0 && checks.some(agrees)) {
      reach("a job without a scanner counts for a check");
      checks = checks.map((other) => (agrees(other) ? { ...other, outcome, last: job } : other));
      continue;
    }
    const wasCutShort = (other: Check) =>
      outcome === "failed" && agrees(other) && ran.every((name) => other.ran.includes(name));
    checks = checks.map((other) => (wasCutShort(other) ? { ...other, outcome, last: job } : other));
    const isReplaced = (other: Check) => agrees(other) && (other.ran.length === 0 || other.ran.join() === ran.join());
    const isSuperseded = (other: Check) => {
      if (outcome !== "complete") return false;
      if (other.ran.join() === "unnamed") return agrees(other);
      const scanners = scannersOf(other);
      return partOf(other.job) === partOf(job) && scanners.length > 0 && scanners.every((name) => ran.includes(name));
    };
    if (checks.some((other) => !isReplaced(other) && isSuperseded(other))) reach("check superseded");
    checks = [...checks.filter((other) => !isReplaced(other) && !isSuperseded(other)), check];
    if (outcome === "complete" || outcome === "partial") scanned = job;
  }

  const listed = checks.filter(({ ran, outcome }) => ran.length > 0 || outcome === "failed");
  const isComplete = listed.every(({ outcome }) => outcome === "complete");
  const health = !scanned ? "never_scanned" : isComplete ? "current" : "incomplete";
  reach(`target: ${health}`);
  const lines = listed.map((check) => `${scannersOf(check).join("+")} ${check.outcome} ${check.last.id}`);
  return { health, last_job_id: scanned?.id, checks: lines.sort() };
}
