// The write that ends a job also lists what is still owed for it: its follow-ups. One leaves the list only once its
// work is done, so a crash can repeat that work but never skip it. This file keeps the list; `tenants/` does the work.
import type { Document, Filter } from "mongodb";
import { terminalStatuses } from "../contract/status.ts";
import { type FollowUpKind, followUpKinds } from "../contract/views.ts";
import { updateFor } from "../db/documents.ts";
import type { EndedJob, FollowUp, FollowUps, JobRecord, Queue } from "./record.ts";
import { endOrderOf, findingCount, scannersTouched } from "./scan.ts";

/** Until these are done, a job shows `findings_pending`. */
const OF_FINDINGS: FollowUpKind[] = ["findings", "alerts", "trial"];

/** A scan makes its target current only once its alerts are there. Whoever receives an event can read all of it. */
const COMES_AFTER: Partial<Record<FollowUpKind, FollowUpKind[]>> = {
  target: ["alerts"],
  event: [...OF_FINDINGS, "target"],
};

export function kindsOwed(queue: Queue, job: JobRecord): FollowUpKind[] {
  const [hasFindings, isTrial] = [findingCount(job) > 0, job.options.trial === true];
  const isOwed: Record<FollowUpKind, boolean> = {
    flow: job.flow !== undefined,
    findings: hasFindings && !isTrial,
    alerts: scannersTouched(job)?.length !== 0 && !isTrial,
    trial: hasFindings && isTrial,
    target: true,
    event: queue.publishesEvents,
  };
  return followUpKinds.filter((kind) => isOwed[kind]);
}

/** Stands for the scanners of a job if they are not known. No scanner has an empty name. */
export const ANY_SCANNER = "";

/** What the write that ends a job sets. */
export function followUpsAtEnd(queue: Queue, job: EndedJob): Partial<JobRecord> {
  const owed = kindsOwed(queue, job).map((kind) => {
    const scanners = kind === "alerts" && (scannersTouched(job) ?? [ANY_SCANNER]);
    return [kind, { due_at: job.finished_at, failures: 0, ...(scanners && { scanners }) }];
  });
  return { ...owing(Object.fromEntries(owed)), findings_pending: undefined, event_pending: undefined };
}

/** The fields of a job that owes these. */
export function owing(follow_ups: FollowUps): Pick<JobRecord, "follow_ups" | "follow_up_at"> {
  const times = owedFollowUps({ follow_ups })
    .filter(([kind]) => !mustWait(follow_ups, kind))
    .map(([, { due_at }]) => due_at.getTime());
  if (times.length === 0) return { follow_ups: undefined, follow_up_at: undefined };
  return { follow_ups, follow_up_at: new Date(Math.min(...times)) };
}

export function owedFollowUps({ follow_ups }: Pick<JobRecord, "follow_ups">): [FollowUpKind, FollowUp][] {
  return followUpKinds.flatMap((kind) => (follow_ups?.[kind] ? [[kind, follow_ups[kind]]] : []));
}

function mustWait(followUps: FollowUps, kind: FollowUpKind): boolean {
  return COMES_AFTER[kind]?.some((earlier) => followUps[earlier]) ?? false;
}

export function isDue({ follow_ups = {} }: JobRecord, kind: FollowUpKind, now: Date): boolean {
  const followUp = follow_ups[kind];
  // Another function's clock may have set `due_at`, so it is enforced only for the wait after a failure.
  return followUp !== undefined && (followUp.failures === 0 || followUp.due_at <= now) && !mustWait(follow_ups, kind);
}

export function hasFindingsPending(job: JobRecord): boolean {
  return job.findings_pending === true || OF_FINDINGS.some((kind) => job.follow_ups?.[kind]);
}

const ENDED_AND_OWING = { status: { $in: terminalStatuses }, follow_up_at: { $gte: new Date(0) } };

/** The jobs with follow-ups, in the order in which they are due. */
export function withFollowUps(queue: Queue, limit: number): Promise<EndedJob[]> {
  const sort = { follow_up_at: 1, finished_at: 1 } as const;
  return queue.jobs.find<EndedJob>(ENDED_AND_OWING, { hint: "timers", sort, limit }).toArray();
}

/** Of the jobs whose alerts are pending and share a target and a scanner with this one's, the one that ended first or last. */
async function pendingScan(queue: Queue, job: EndedJob, order: 1 | -1): Promise<EndedJob | null> {
  const scanners = scannersTouched(job);
  const filter = {
    follow_up_at: { $exists: true },
    "job.target_id": job.job.target_id,
    "follow_ups.alerts": { $exists: true },
    ...(scanners && { "follow_ups.alerts.scanners": { $in: [...scanners, ANY_SCANNER] } }),
  };
  return queue.jobs.findOne<EndedJob>(filter, { hint: "pending", sort: { finished_at: order, _id: order } });
}

/** The job that must change the target's alerts before this one does, if there is one. */
export async function earlierScan(queue: Queue, job: EndedJob): Promise<EndedJob | undefined> {
  const first = await pendingScan(queue, job, 1);
  return first && endOrderOf(first) < endOrderOf(job) ? first : undefined;
}

export async function hasLaterScan(queue: Queue, job: EndedJob): Promise<boolean> {
  const last = await pendingScan(queue, job, -1);
  return last !== null && endOrderOf(last) > endOrderOf(job);
}

/** The jobs that their target's record does not show yet, by target. */
export function pendingOnTargets(queue: Queue, after: string, projection: Document): AsyncIterable<EndedJob> {
  return queue.jobs.find<EndedJob>(
    { follow_up_at: { $exists: true }, "job.target_id": { $gt: after }, "follow_ups.target": { $exists: true } },
    { hint: "pending", sort: { "job.target_id": 1 }, projection },
  );
}

/** When the first of the jobs with findings pending ended. */
export async function findingsPendingSince(queue: Queue): Promise<Date | undefined> {
  const $or = OF_FINDINGS.map((kind) => ({ [`follow_ups.${kind}`]: { $exists: true } }));
  const options = { hint: "timers", sort: { finished_at: 1 }, projection: { finished_at: 1 } } as const;
  return (await queue.jobs.findOne({ ...ENDED_AND_OWING, $or }, options))?.finished_at;
}

/** How a turn leaves a job: `changes` has what it still owes. */
export interface Turned {
  job: EndedJob;
  changes: Partial<JobRecord>;
}

/**
 * If a rival has noted a turn of its own meanwhile, that one stands: work that is repeated after a later scan counts
 * other alerts than it did the first time. Returns the jobs as updated, except for any that was purged.
 */
export async function noteTurns(queue: Queue, turns: Turned[]): Promise<EndedJob[]> {
  const writes = turns.map(({ job, changes }) => {
    const filter = { _id: job._id, follow_ups: { $eq: job.follow_ups } } as Filter<JobRecord>;
    return { updateOne: { filter, update: updateFor(changes), hint: "_id_" } };
  });
  const { matchedCount } = await queue.jobs.bulkWrite(writes, { ordered: false });
  if (matchedCount === turns.length) return turns.map(({ job, changes }) => ({ ...job, ...changes }));
  return queue.jobs.find<EndedJob>({ _id: { $in: turns.map(({ job }) => job._id) } }).toArray();
}

/** What a follow-up's handler is given for one turn. */
export interface Turn {
  now: () => Date;
  /** Asked between batches. */
  hasTime: () => boolean;
}

/** What came of a turn. A handler that throws has failed, and starts again from its last progress. */
export type TurnResult =
  | { done: true; changes?: Partial<JobRecord> }
  /** `refusal` counts as a failure, and is shown in the job's view. */
  | { progress: Document; refusal?: string }
  /** It must wait for the same follow-up of this other job. */
  | { behind: EndedJob };
