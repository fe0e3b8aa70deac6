// Runs the follow-ups of jobs that have ended. The call that ended a job does what it has time for, and the sweep does
// the rest. A new kind of follow-up needs a name in the contract, a rule in `kindsOwed`, and a handler here.
import type { Document } from "mongodb";
import { countsByRank } from "../alerts/record.ts";
import { compareTrial, updateAlerts } from "../alerts/scans.ts";
import { KiB } from "../contract/limits.ts";
import { addSecs, later } from "../contract/time.ts";
import type { FollowUpKind } from "../contract/views.ts";
import { chunksOf } from "../db/documents.ts";
import { type DatabaseFault, faultOf } from "../db/errors.ts";
import { storeFindings } from "../findings/stored.ts";
import { advanceFlow } from "../queue/flows.ts";
import { hasLaterScan, isDue, noteTurns, owing, type Turn, type Turned, type TurnResult } from "../queue/follow-ups.ts";
import { type EndedJob, type FollowUp, NO_ITEMS } from "../queue/record.ts";
import { scanView } from "../queue/scan.ts";
import { recordJobs } from "../targets/targets.ts";
import type { Tenant } from "./tenant.ts";

/** Publishes up to ten completion events, and tells of each whether the bus took it. */
export type Publish = (details: object[]) => Promise<boolean[]>;

export interface Round extends Turn {
  /** The other kinds are left as they are. */
  only?: FollowUpKind;
  /** Starts the time of one job's turn. */
  turnTime: () => () => boolean;
  /** Waits after failures are counted in sweeps. */
  periodSecs: number;
  /** Only the sweep has it. Without it, what is done in bulk is left as it is. */
  events?: { publish?: Publish };
  /** The turn is taken for a later job, which waits for it. */
  isHelping?: boolean;
  onFailure: (job: EndedJob, kind: FollowUpKind, error: unknown) => void;
}

/** `waits` is no failure: it says why nothing can be done before the next sweep. */
type Result = TurnResult | { error: unknown } | { waits: string };

type Handler = [FollowUpKind, (tenant: Tenant, job: EndedJob, turn: Turn) => Promise<TurnResult>];

/** These can take long, so each job has its own turn. */
const ONE_BY_ONE: Handler[] = [
  ["flow", (tenant, job, { now }) => advanceFlow(tenant, job, now())],
  ["findings", storeFindings],
  ["alerts", updateAlerts],
  ["trial", compareTrial],
];

/** The sweep does these, for many jobs with one call. No reader of the API waits for them, so no completion need pay. */
const IN_BULK: [FollowUpKind, number, (tenant: Tenant, jobs: EndedJob[], round: Round) => Promise<Result[]>][] = [
  ["target", 500, noteTargets],
  ["event", 10, publishEvents],
];

/** Gives the jobs a turn each, in order, until time runs out. Returns the jobs as updated. */
export async function followUp(tenant: Tenant, given: EndedJob[], round: Round): Promise<EndedJob[]> {
  const jobs = new Map(given.map((job) => [job._id, job]));
  // A migration reads the stored findings and the alerts, and must not take those of a new job for old ones.
  if (!tenant.areAlertsReady && round.only !== "flow") return given;
  for (const some of sideBySide(given)) {
    for (const job of await Promise.all(some.map((job) => takeTurn(tenant, job, round)))) jobs.set(job._id, job);
    if (!round.hasTime()) break;
  }
  for (const [kind, jobsAtOnce, handle] of round.events ? IN_BULK : []) {
    const due = [...jobs.values()].filter((job) => isDue(job, kind, round.now()));
    for (const some of chunksOf(due, jobsAtOnce)) {
      const results = await handle(tenant, some, round).catch((error: unknown) => some.map(() => ({ error })));
      const turns = some.map((job, n) => turned({ job, changes: {} }, kind, results[n] ?? { done: true }, round));
      for (const job of await noteTurns(tenant, turns)) jobs.set(job._id, job);
      if (!round.hasTime()) break;
    }
  }
  return [...jobs.values()];
}

const TURNS_AT_ONCE = 4;
const SMALL_BYTES = 256 * KiB;

/** A small job's turn is mostly waiting for writes, so a few share that time. Those of one target or flow go in order. */
function sideBySide(jobs: EndedJob[]): EndedJob[][] {
  const isSmall = ({ counted, last_report }: EndedJob): boolean =>
    !counted || (counted.attempt === last_report?.attempt && last_report.bytes <= SMALL_BYTES);
  const areApart = (one: EndedJob, other: EndedJob): boolean =>
    isSmall(one) && isSmall(other) && one.job.target_id !== other.job.target_id && !(one.flow && other.flow);
  const groups: EndedJob[][] = [];
  for (const job of jobs) {
    const last = groups.at(-1);
    if (last && last.length < TURNS_AT_ONCE && last.every((other) => areApart(job, other))) last.push(job);
    else groups.push([job]);
  }
  return groups;
}

/** A job's follow-ups run side by side, so that one computes while another waits for the database. */
async function takeTurn(tenant: Tenant, job: EndedJob, round: Round): Promise<EndedJob> {
  const hasTurnTime = round.turnTime();
  const own = { ...round, hasTime: () => hasTurnTime() && round.hasTime() };
  const due = ONE_BY_ONE.filter(([kind]) => kind === (round.only ?? kind) && isDue(job, kind, round.now()));
  if (due.length === 0) return job;
  const results = await Promise.all(
    due.map(async (handler) => [handler[0], await attempt(tenant, job, handler, own)] as const),
  );
  const turn = results.reduce<Turned>((sum, [kind, result]) => turned(sum, kind, result, round), { job, changes: {} });
  const [after] = await noteTurns(tenant, [turn]);
  return after ?? { ...job, ...owing({}) };
}

async function attempt(tenant: Tenant, job: EndedJob, [kind, handle]: Handler, round: Round): Promise<Result> {
  const once = (): Promise<Result> => handle(tenant, job, round).catch((error: unknown) => ({ error }));
  let result = await once();
  // When two scans of a target end together, finishing the earlier one here is quicker than waiting for the sweep.
  while ("behind" in result && isDue(result.behind, kind, round.now()) && round.hasTime()) {
    // If every call helped, many scans would all repeat the same work. So only the newest does, or the sweep.
    if (!round.events && !round.isHelping && (await hasLaterScan(tenant, job))) break;
    const ahead = await takeTurn(tenant, result.behind, { ...round, isHelping: true });
    result = ahead.follow_ups?.[kind] ? { behind: ahead } : await once();
  }
  return result;
}

/** Adds one result to what a turn changes. */
function turned({ job, changes }: Turned, kind: FollowUpKind, result: Result, round: Round): Turned {
  const { [kind]: before, ...others } = changes.follow_ups ?? job.follow_ups ?? {};
  if ("done" in result) return { job, changes: { ...changes, ...result.changes, ...owing(others) } };
  return {
    job,
    changes: {
      ...changes,
      ...owing({
        ...others,
        [kind]: { ...next(job, kind, before, result, round), ...(before?.scanners && { scanners: before.scanners }) },
      }),
    },
  };
}

/** Whatever is not done goes to the back of the line, so that every job gets its turn. */
function next(
  job: EndedJob,
  kind: FollowUpKind,
  before: FollowUp | undefined,
  result: Exclude<Result, { done: true }>,
  round: Round,
): FollowUp {
  const now = round.now();
  const { failures = 0, error, progress } = before ?? {};
  const failed = (reason: string, from: Document | undefined): FollowUp => {
    round.onFailure(job, kind, "error" in result ? result.error : new Error(reason));
    const due_at = addSecs(now, periodsAfter(failures) * round.periodSecs);
    return { due_at, failures: failures + 1, error: reason, progress: from };
  };
  if ("error" in result) return failed(reasonFor(kind, result.error), progress);
  if ("waits" in result) return { due_at: addSecs(now, round.periodSecs / 2), failures, error: result.waits };
  if ("behind" in result) {
    return { due_at: later(now, result.behind.follow_ups?.[kind]?.due_at ?? now), failures: 0, progress };
  }
  if (result.refusal) return failed(result.refusal, result.progress);
  return { due_at: now, failures, error, progress: result.progress };
}

/** The first failure is retried at once. Subtracting half a period lets a sweep that starts slightly early take it. */
function periodsAfter(earlierFailures: number): number {
  return earlierFailures === 0 ? 0 : Math.min(2 ** (earlierFailures - 1), 4) - 0.5;
}

const DATABASE_REASONS: Record<DatabaseFault, string> = {
  passing: "The database could not be reached.",
  login: "The database refused the service's login.",
  full: "The database cluster is full.",
  permanent: "The database refused a command. The service's log has the cause.",
};

/** Any reader of the job sees this, so it quotes no error: those can name hosts. */
function reasonFor(kind: FollowUpKind, error: unknown): string {
  const fault = faultOf(error);
  if (fault) return DATABASE_REASONS[fault];
  return `${kind === "event" ? "The event bus did not take it" : "It failed"}. The service's log has the cause.`;
}

async function noteTargets(tenant: Tenant, jobs: EndedJob[]): Promise<Result[]> {
  await recordJobs(tenant, jobs);
  return jobs.map(() => ({ done: true }));
}

/** For this long, a sweep without a bus assumes that a deploy which adds one is still in progress. */
const BUS_ARRIVES_SECS = 3600;

async function publishEvents(_: Tenant, jobs: EndedJob[], { events, now }: Round): Promise<Result[]> {
  if (!events?.publish) {
    const waits = "No event bus is set. Unless one is set within an hour, this event is dropped.";
    return jobs.map((job) => (now() >= addSecs(job.finished_at, BUS_ARRIVES_SECS) ? { done: true } : { waits }));
  }
  const taken = await events.publish(jobs.map(eventDetail));
  return jobs.map((_, n) => (taken[n] ? { done: true } : { error: new Error("The bus refused the event.") }));
}

function eventDetail(ended: EndedJob): object {
  const { job, options, late_result_of, status, end_reason, attempts, finished_at, counted, alerts } = ended;
  const { tenant, id: job_id, target_id, type } = job;
  return {
    tenant,
    job_id,
    target_id,
    type,
    trial: options.trial,
    late_result_of,
    status,
    end_reason,
    scan: { outcome: scanView(ended).outcome },
    attempts,
    finished_at,
    counts: counted?.counts ?? NO_ITEMS,
    alerts: { opened: countsByRank([]), worsened: countsByRank([]), fixed: 0, ...alerts },
  };
}
