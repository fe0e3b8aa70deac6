// A schedule submits jobs and flows again and again. Its cron line and zone are checked by `cron.ts`, which is apart
// so that only those who need the cron library load it.
import * as z from "zod";
import { isJsonObject, jobId, shortText, tenantName, timestamp } from "./fields.ts";
import { flowSchema } from "./flow.ts";
import { limits } from "./limits.ts";
import { missedTimesSchema } from "./missed-times.ts";
import { type Submission, submissionSchema } from "./submission.ts";

const flowItemSchema = flowSchema.omit({ id: true, not_after: true });
const eitherItemSchema = z.union([submissionSchema, flowItemSchema]);

/** A job or a flow, with defaults filled in. */
export type ScheduleItem = z.infer<typeof eitherItemSchema>;

/** Picks the schema first. A plain union would only report that the item is neither a job nor a flow. */
const itemSchema = z.preprocess((item, context) => {
  const schema = isJsonObject(item) && "steps" in item ? flowItemSchema : submissionSchema;
  for (const issue of schema.safeParse(item).error?.issues ?? []) context.addIssue({ ...issue, continue: false });
  return item;
}, eitherItemSchema) as z.ZodType<ScheduleItem, z.input<typeof eitherItemSchema>>;

/** The jobs of an item, each with the start of the paths of its fields. */
export function jobsOfItem(item: ScheduleItem): (Submission & { path: (string | number)[] })[] {
  if (!("steps" in item)) return [{ ...item, path: [] }];
  return item.steps.map((step, index) => ({ ...step, path: ["steps", index] }));
}

/** How long an item's jobs may run, one after the other. */
export function timeoutsOfItem(item: ScheduleItem): number {
  return jobsOfItem(item).reduce((sum, { job }) => sum + job.timeout_secs, 0);
}

const scheduleFields = {
  cron: shortText.describe("Five fields, as in a crontab: minute, hour, day of the month, month, day of the week."),
  timezone: shortText.describe("An IANA name, such as Europe/Berlin."),
  window_secs: z
    .int()
    .min(1)
    .max(limits.runAtDaysAhead * 86_400)
    .optional()
    .describe("Gives the jobs a not_after, this long after their time."),
  paused: z.boolean().optional().describe("If absent, a schedule that is paused stays so."),
};

export const scheduleSchema = z
  .strictObject({ ...scheduleFields, items: z.array(itemSchema).min(1).max(limits.scheduleItems) })
  .superRefine(
    ({ window_secs, items }, context) => {
      const refuse = (path: (string | number)[], message: string): void =>
        context.addIssue({ code: "custom", path, message });
      for (const [index, item] of items.entries()) {
        for (const { job, options, path } of jobsOfItem(item)) {
          const at = ["items", index, ...path];
          if (job.id !== undefined) refuse([...at, "job", "id"], "must be left out, as each time makes a new job");
          for (const key of ["run_at", "not_after"] as const) {
            if (options[key]) refuse([...at, "options", key], "must be left out, as the schedule sets the times");
          }
        }
      }
      const leastSecs = Math.max(...items.map(timeoutsOfItem)) + limits.windowSpareSecs;
      if (window_secs !== undefined && window_secs < leastSecs) {
        const reason = `the timeouts of the longest item, and ${limits.windowSpareSecs} s for it to start`;
        refuse(["window_secs"], `must be at least ${leastSecs}: ${reason}`);
      }
      if (new TextEncoder().encode(JSON.stringify(items)).length > limits.scheduleBytes) {
        refuse(["items"], "must be at most 1 MiB with their defaults; split them over several schedules");
      }
    },
    { when: ({ issues }) => issues.length === 0 },
  );

export const scheduleName = tenantName;

export const scheduleViewSchema = z.object({
  name: scheduleName,
  ...scheduleFields,
  paused: z.boolean(),
  items: z.array(eitherItemSchema),
  next_at: timestamp.describe("In the past while a time waits for the sweep. If paused, the next that it will miss."),
  last_fired_at: timestamp.optional().describe("The last time, or run by hand, that submitted something."),
  missed: missedTimesSchema
    .optional()
    .describe("Present while its times pass with an item not submitted, or taken by no runner."),
  failure: z
    .object({ at: timestamp, error: z.string() })
    .optional()
    .describe("Why the last sweep could not fire it. Every sweep tries again."),
});

export const scheduleRunSchema = z.object({
  items: z.array(
    z.object({
      id: jobId.describe("Of the new job or flow. If the item was skipped, of the one that has not ended."),
      outcome: z.enum(["created", "skipped"]),
    }),
  ),
});

/** A schedule as it is sent, with defaults filled in. */
export type Schedule = z.infer<typeof scheduleSchema>;
export type ScheduleView = z.infer<typeof scheduleViewSchema>;
