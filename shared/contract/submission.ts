import * as z from "zod";
import { jobId, pointInTime, shortText } from "./fields.ts";
import { submittedJobSchema } from "./job.ts";
import { limits } from "./limits.ts";

export const prioritySchema = z.int().min(-10).max(10);

export const optionsSchema = z.strictObject({
  max_attempts: z.int().min(1).max(100).default(3).describe("How many leases the job may use."),
  priority: prioritySchema.default(0).describe("Higher goes first."),
  run_at: pointInTime.optional().describe("Not leased before this time, at most a year ahead."),
  not_after: pointInTime.optional().describe("An attempt is leased only if its timeout ends by this time."),
  queue_ttl_secs: z
    .int()
    .min(1)
    .max(0xffff_ffff)
    .optional()
    .describe("The job expires if it is still queued this long after it became due."),
  retry_failed: z.boolean().default(false).describe("Queue the job again after a failed result."),
  backoff_secs: z
    .int()
    .min(0)
    .max(limits.backoffSecs)
    .default(0)
    .describe("The wait before the first retry. It doubles for each further one."),
  exclusive_key: shortText.optional().describe("At most one job of the tenant with this key is held at a time."),
  scanners: z.array(shortText).max(limits.jobScanners).optional().describe("The scanners that the job must run."),
  scope: shortText.optional().describe("The part of the target that the job covers. It fixes no alert of another."),
  rescan_within_secs: z
    .int()
    .min(1)
    .max(0xffff_ffff)
    .optional()
    .describe("The target is overdue after this long without another complete scan of this kind."),
  trial: z.boolean().optional().describe("A scan of a change that is not merged. It changes no alert."),
});

export const submissionSchema = z
  .strictObject({ job: submittedJobSchema, options: optionsSchema.prefault({}) })
  .refine((submission) => new TextEncoder().encode(JSON.stringify(submission)).length <= limits.jobBytes, {
    path: ["job"],
    message: "must be at most 64 KiB with its options; pass large data by reference in job.inputs",
  });

export const batchRequestSchema = z.strictObject({ items: z.array(submissionSchema).max(limits.batchJobs) });

export const batchReplySchema = z.object({
  items: z.array(z.object({ id: jobId, outcome: z.enum(["created", "duplicate", "conflict"]) })),
});

/** How a job is scheduled, with defaults filled in. Kept beside the job: runners never see it. */
export type Options = z.infer<typeof optionsSchema>;
/** A job file or submit body, with defaults filled in. */
export type Submission = z.infer<typeof submissionSchema>;
export type SubmitOutcome = z.infer<typeof batchReplySchema>["items"][number]["outcome"];
