// Runner routes ignore unknown keys, so that a newer runner works with an older service.
import * as z from "zod";
import { jobId, shortText, tenantList, tenantName } from "./fields.ts";
import { executorSchema, jobSchema } from "./job.ts";
import { limits } from "./limits.ts";
import { itemLists, resultSchema } from "./result.ts";

/** Any unsigned 64-bit number of seconds, brought into a range. `z.int` would stop at 2^53. */
function clampedSecs(min: number, max: number): z.ZodNumber {
  return z
    .number()
    .min(0)
    .max(2 ** 64)
    .refine(Number.isInteger, "must be a whole number")
    .overwrite((secs) => Math.min(Math.max(secs, min), max))
    .meta({ type: "integer", description: `Clamped to ${min}..${max}.` });
}

const leaseTtlSecs = clampedSecs(1, limits.leaseTtlSecs);
const expiresInSecs = z.int().describe("How long the lease surely stands without another heartbeat.");

const runnerFields = {
  tenant: tenantName.nullish(),
  tenants: tenantList.nullish().describe('In place of tenant: several names, or ["*"].'),
  runner_id: shortText,
  executor: executorSchema,
  labels: z.array(shortText).max(limits.runnerLabels).default([]),
};

const namesTenantsOnce = z.refine<{ tenant?: unknown; tenants?: unknown }>(
  (request) => !request.tenant !== !request.tenants,
  { path: ["tenant"], message: "give exactly one of tenant and tenants" },
);

export const leaseRequestSchema = z
  .object({
    ...runnerFields,
    lease_ttl_secs: leaseTtlSecs,
    request_id: shortText.nullish().describe("A repeat gets the same lease, so a lost reply costs nothing."),
    wait_secs: clampedSecs(0, limits.waitSecs).nullish(),
  })
  .check(namesTenantsOnce);

export const signOffRequestSchema = z.object(runnerFields).check(namesTenantsOnce);

export const leaseSchema = z.object({
  job: jobSchema,
  lease_token: z.string(),
  attempt: z.int(),
  expires_in_secs: expiresInSecs,
});

export const leaseRefSchema = z.object({ tenant: tenantName, job_id: jobId, lease_token: z.string() });

export const heartbeatRequestSchema = leaseRefSchema.extend({ lease_ttl_secs: leaseTtlSecs });

export const heartbeatAckSchema = z.object({
  cancelled: z.boolean().describe("Stop the work, then complete."),
  reason: z.enum(["cancelled", "deadline"]).optional(),
  expires_in_secs: expiresInSecs,
});

export const completeRequestSchema = leaseRefSchema
  .extend({ result: resultSchema })
  .refine(({ job_id, result }) => result.job_id === "" || result.job_id === job_id, {
    path: ["result", "job_id"],
    message: "must be empty or equal to job_id",
  });

export const completeAckSchema = z.object({
  recorded: z.boolean(),
  reason: z.enum(["duplicate", "lease_lost"]).optional(),
});

export const releaseRequestSchema = leaseRefSchema.extend({
  started: z.boolean().optional().describe("The work had begun, so this uses up an attempt, as a lapse does."),
});

export const releaseAckSchema = z.object({ released: z.boolean() });

export const reclaimAckSchema = z.object({
  reclaimed: z.boolean(),
  next_seq: z.int().optional().describe("The number of the attempt's next report."),
  expires_in_secs: expiresInSecs.optional(),
});

const lateRefusal = z
  .enum(["still_held", "duplicate", "unknown_lease", "too_many"])
  .describe(
    "The lease stands; its result has arrived; the job has no such lease; or the delivery broke off too often.",
  );

export const lateResultAckSchema = z.discriminatedUnion("accepted", [
  z.object({
    accepted: z.literal(true),
    lease: leaseSchema.describe("Deliver the result on this lease. Run nothing."),
    next_seq: z.int().describe("The number of the next report. Those that the lost lease had sent are taken over."),
  }),
  z.object({ accepted: z.literal(false), reason: lateRefusal }),
]);

export const reportRequestSchema = leaseRefSchema.extend({
  seq: z.int().min(1).describe("Counts from 1 in each attempt."),
  ...itemLists,
  logs: z.string().nullish(),
});

export const reportAckSchema = z.object({ next_seq: z.int() });

export type LeaseRequest = z.infer<typeof leaseRequestSchema>;
/** A job in a runner's hands. */
export type Lease = z.infer<typeof leaseSchema>;
/** Names a lease in the calls that follow it. */
export type LeaseRef = z.infer<typeof leaseRefSchema>;
export type HeartbeatAck = z.infer<typeof heartbeatAckSchema>;
export type CompleteAck = z.infer<typeof completeAckSchema>;
export type LateResultAck = z.infer<typeof lateResultAckSchema>;
export type LateRefusal = z.infer<typeof lateRefusal>;
export type ReclaimAck = z.infer<typeof reclaimAckSchema>;
