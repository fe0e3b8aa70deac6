// What runners call, and what others can learn of them.
import * as z from "zod";
import { shortText, wellFormedText } from "../fields.ts";
import { limits } from "../limits.ts";
import { pageOf, pageQuery } from "../page.ts";
import * as runner from "../runner-messages.ts";
import * as views from "../views.ts";
import { BASE, byAdmin, byReader, byRunner, type Routes, TENANT } from "./route.ts";

/** A runner id is any text, so it travels in the body. */
const runnerRef = z.strictObject({ runner_id: shortText });
const pauseState = z.object({ runner_id: z.string(), paused: z.boolean() });

export const runnerRoutes = {
  lease: {
    ...byRunner,
    summary: "Take the next job that the runner can do",
    path: `${BASE}/jobs/lease`,
    lambda: "lease",
    input: runner.leaseRequestSchema,
    output: runner.leaseSchema,
    statuses: [200, 204],
  },
  heartbeat: {
    ...byRunner,
    summary: "Extend a lease, and learn whether to stop",
    path: `${BASE}/jobs/heartbeat`,
    input: runner.heartbeatRequestSchema,
    output: runner.heartbeatAckSchema,
  },
  report: {
    ...byRunner,
    summary: "Send a numbered batch of logs and items",
    path: `${BASE}/jobs/report`,
    input: runner.reportRequestSchema,
    output: runner.reportAckSchema,
  },
  complete: {
    ...byRunner,
    summary: "End an attempt with its result",
    path: `${BASE}/jobs/complete`,
    input: runner.completeRequestSchema,
    output: runner.completeAckSchema,
  },
  release: {
    ...byRunner,
    summary: "Give a job back. Unless the work had started, that uses up no attempt",
    path: `${BASE}/jobs/release`,
    input: runner.releaseRequestSchema,
    output: runner.releaseAckSchema,
  },
  reclaim: {
    ...byRunner,
    summary: "Take back a lapsed lease, to deliver work that is finished",
    path: `${BASE}/jobs/reclaim`,
    input: runner.heartbeatRequestSchema,
    output: runner.reclaimAckSchema,
  },
  lateResult: {
    ...byRunner,
    summary: "Get a job in which to deliver the result of a lease that has ended",
    path: `${BASE}/jobs/late-result`,
    input: runner.leaseRefSchema,
    output: runner.lateResultAckSchema,
  },
  signOff: {
    ...byRunner,
    summary: "Say that a runner has stopped, so that it no longer counts as available",
    path: `${BASE}/jobs/sign-off`,
    input: runner.signOffRequestSchema,
    statuses: [204],
  },
  getDoorbell: {
    ...byRunner,
    summary: "Get the doorbell's URL, or a 404 if there is none",
    method: "GET",
    path: `${BASE}/doorbell`,
    lambda: "control",
    output: z.object({ url: z.string().describe("A wss: URL, or ws: for a local service.") }),
  },

  listRunners: {
    ...byReader,
    summary: "List the runners seen in the last day",
    path: `${TENANT}/runners`,
    input: pageQuery,
    output: pageOf(z.array(views.runnerViewSchema)),
  },
  listFleet: {
    ...byAdmin,
    summary: "List the runners of all tenants that were seen in the last day, or are paused",
    method: "GET",
    path: `${BASE}/runners`,
    input: pageQuery,
    output: pageOf(z.array(views.fleetRunnerViewSchema)),
  },
  pauseRunner: {
    ...byAdmin,
    summary: "Stop handing jobs to a runner",
    method: "POST",
    path: `${BASE}/runners/pause`,
    input: runnerRef.extend({ note: wellFormedText.max(limits.noteChars).optional() }),
    output: pauseState,
  },
  resumeRunner: {
    ...byAdmin,
    summary: "Hand jobs to a paused runner again",
    method: "POST",
    path: `${BASE}/runners/resume`,
    input: runnerRef,
    output: pauseState,
  },
} as const satisfies Routes;
