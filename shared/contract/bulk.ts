import * as z from "zod";
import { jobId } from "./fields.ts";
import { limits } from "./limits.ts";
import { prioritySchema } from "./submission.ts";

export const bulkRequestSchema = z
  .strictObject({
    action: z.enum(["cancel", "retry", "prioritize"]),
    ids: z.array(jobId).max(limits.batchJobs),
    priority: prioritySchema.optional().describe("The new priority of the jobs that are queued."),
    force: z.boolean().optional().describe("End held jobs without their runners, and cancel steps marked always."),
  })
  .refine(({ action, priority }) => (action === "prioritize") === (priority !== undefined), {
    path: ["priority"],
    message: "must be given with the action prioritize, and with no other",
  })
  .refine(({ action, force }) => action === "cancel" || !force, {
    path: ["force"],
    message: "is only for the action cancel",
  });

const bulkItem = z.object({
  id: jobId,
  outcome: z.enum(["done", "unchanged", "not_found", "conflict"]),
  new_id: jobId.optional().describe("The job that a retry made."),
});

export const bulkReplySchema = z.object({ items: z.array(bulkItem) });

export type BulkItem = z.infer<typeof bulkItem>;
