// What a schedule says while its times pass with an item not submitted, or taken by no runner. The command and the
// console share the wording.
import * as z from "zod";
import { jobId, timestamp } from "./fields.ts";

export const missedTimesSchema = z.object({
  since: timestamp.describe("The first of the times that it has missed in a row."),
  times: z.int().describe("How many it has missed since then."),
  reason: z
    .enum(["unfinished", "not_leased", "late", "paused", "tenant_paused", "failing", "not_swept"])
    .describe("Why it missed the latest one."),
  job_id: jobId
    .optional()
    .describe(
      "With unfinished: the job, or the step of a flow, that had not ended. With not_leased: the last that expired.",
    ),
});

export type MissedTimes = z.infer<typeof missedTimesSchema>;

/** Such as "nightly has missed 3 times since 2 March: the tenant is paused." `formatTime` is given `since`. */
export function describeMissed(name: string, missed: MissedTimes, formatTime: (time: string) => string): string {
  const times = missed.times === 1 ? "its time at" : `${missed.times.toLocaleString("en-US")} times since`;
  return `${name} has missed ${times} ${formatTime(missed.since)}: ${describeReason(missed)}.`;
}

function describeReason({ reason, job_id }: MissedTimes): string {
  switch (reason) {
    case "unfinished":
      return `its earlier job ${job_id} had not ended`;
    case "not_leased":
      return `its job ${job_id} expired before any runner took it`;
    case "late":
      return "the service got to it too late";
    case "paused":
      return "it is paused";
    case "tenant_paused":
      return "the tenant is paused";
    case "failing":
      return "its jobs could not be submitted";
    case "not_swept":
      return "the service's sweep is not firing it";
    default:
      // A newer service may send any word.
      return reason;
  }
}
