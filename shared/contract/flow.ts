// A flow is jobs of one tenant that run in order, and that can keep a device to themselves from first to last.
import * as z from "zod";
import { jobId, pointInTime, shortText } from "./fields.ts";
import { limits } from "./limits.ts";
import { statusSchema } from "./status.ts";
import { submissionSchema } from "./submission.ts";
import { blockSchema, jobViewSchema } from "./views.ts";

const stepSchema = submissionSchema.safeExtend({
  always: z.boolean().default(false).describe("Run even after a step that did not succeed, if any step was leased."),
});

export const flowStepsSchema = z
  .array(stepSchema)
  .min(2)
  .max(limits.flowSteps)
  .superRefine((steps, context) => {
    for (const [index, { job, options }] of steps.entries()) {
      const refuse = (path: string, message: string): void =>
        context.addIssue({ code: "custom", path: [index, ...path.split(".")], message });
      if (job.tenant !== steps[0]?.job.tenant) refuse("job.tenant", "must be the same in every step");
      if (job.id && steps.findIndex((other) => other.job.id === job.id) < index)
        refuse("job.id", "is already used by an earlier step");
      for (const key of ["exclusive_key", "not_after"] as const) {
        if (options[key] !== undefined) refuse(`options.${key}`, "belongs on the flow, not on a step");
      }
      if (index > 0 && options.run_at !== undefined) refuse("options.run_at", "is allowed only on the first step");
    }
  });

export const flowSchema = z.strictObject({
  id: jobId.optional().describe("Makes the submit safe to repeat. Generated if absent."),
  exclusive_key: shortText
    .optional()
    .describe("Held from the first lease until the last step has ended, and each one marked always has succeeded."),
  not_after: pointInTime.optional().describe("The flow starts only if all its timeouts end by then."),
  steps: flowStepsSchema,
});

export const flowViewSchema = z.object({
  id: jobId,
  status: statusSchema.describe("Once all steps have ended, succeeded, or the status of the first step that did not."),
  exclusive_key: z.string().optional(),
  not_after: z.string().optional(),
  blocked: z.literal(true).optional().describe("It keeps its key, since a step marked always did not succeed."),
  blocked_by: blockSchema.optional(),
  steps: z.array(jobViewSchema),
  retries: z.array(jobViewSchema).optional().describe("Of steps marked always. They do not change the flow's status."),
});

/** A flow as it is submitted, with defaults filled in. */
export type Flow = z.infer<typeof flowSchema>;
export type FlowView = z.infer<typeof flowViewSchema>;

/** A flow id that no other flow has. */
export function newFlowId(): string {
  return `flow_${crypto.randomUUID().replaceAll("-", "")}`;
}
