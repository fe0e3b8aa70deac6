// What the loop asks of a store that lets a result outlive its process.
import * as z from "zod";
import type { Result } from "../../contract/result.ts";
import type { Lease } from "../../contract/runner-messages.ts";

/** A result that need not name its job. */
export type WorkResult = Omit<Result, "job_id"> & { job_id?: string };

/** A file that the work made. */
export interface OutputFile {
  name: string;
  file: string;
}

const abortReasonSchema = z.enum(["cancelled", "deadline", "lease_lost", "out_of_contact", "shutdown"]);

/** How far the delivery of a result has come. It is stored on disk, so later releases must still be able to read it. */
export const progressSchema = z.object({
  /** Why the work was cut short. Absent if it ran to its end. */
  stopped: abortReasonSchema.optional(),
  /** A report of the live log that got no answer. */
  unanswered_logs: z.string().optional(),
  /** The rest of the live log, which comes before the result's own `logs`. */
  last_logs: z.string(),
  /** What is wrong with the result or was refused of it, and fails the job. */
  faults: z.array(z.string()),
  /** All reports before this one were answered. Absent until the first is about to be sent. */
  next_report: z.object({ index: z.int(), seq: z.int(), may_have_arrived: z.boolean() }).optional(),
  /** A late result has been asked for. The reports may be in that job, so the first lease must never be reclaimed. */
  is_late: z.boolean().optional(),
  /** The names of the outputs, until all of them are uploaded. */
  outputs: z.array(z.string()).optional(),
});
export type Progress = z.infer<typeof progressSchema>;

/** All that another process needs to deliver a result. */
export interface KeptResult {
  lease: Lease;
  result: WorkResult;
  /** All of them, uploaded or not. */
  outputs: OutputFile[];
  progress: Progress;
}

/** Keeps a result until its `ended` event. No method rejects: a store that fails must not hold up a delivery. */
export interface ResultStore {
  save(kept: KeptResult): Promise<void>;
  saveProgress(lease: Lease, progress: Progress): Promise<void>;
  /** The results that no running process is delivering. Each is given out once. */
  takeOver(): Promise<KeptResult[]>;
  /** The names of the results that other running processes are delivering. */
  heldByOthers(): Promise<string[]>;
}
