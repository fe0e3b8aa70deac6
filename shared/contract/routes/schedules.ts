// Schedules, which submit jobs and flows again and again.
import * as z from "zod";
import { pageOf, pageQuery } from "../page.ts";
import { scheduleRunSchema, scheduleSchema, scheduleViewSchema } from "../schedule.ts";
import { byMaintainer, byReader, type Routes, TENANT } from "./route.ts";

const path = `${TENANT}/schedules/{name}` as const;

export const scheduleRoutes = {
  putSchedule: {
    ...byMaintainer,
    summary: "Create or replace a schedule",
    method: "PUT",
    path,
    input: scheduleSchema,
    output: scheduleViewSchema,
    statuses: [200, 201],
  },
  getSchedule: { ...byReader, summary: "Read a schedule", path, output: scheduleViewSchema },
  listSchedules: {
    ...byReader,
    summary: "List schedules, by name",
    path: `${TENANT}/schedules`,
    input: pageQuery,
    output: pageOf(z.array(scheduleViewSchema)),
  },
  removeSchedule: {
    ...byMaintainer,
    summary: "Delete a schedule. The jobs that it has submitted stay",
    method: "DELETE",
    path,
    statuses: [204],
  },
  runSchedule: { ...byMaintainer, summary: "Fire a schedule now", path: `${path}/run`, output: scheduleRunSchema },
  pauseSchedule: {
    ...byMaintainer,
    summary: "Stop a schedule from firing",
    path: `${path}/pause`,
    output: scheduleViewSchema,
  },
  resumeSchedule: {
    ...byMaintainer,
    summary: "End a schedule's pause. No time that it missed fires",
    path: `${path}/resume`,
    output: scheduleViewSchema,
  },
} as const satisfies Routes;
