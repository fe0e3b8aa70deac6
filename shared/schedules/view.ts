import type { TenantView } from "../contract/access.ts";
import { nextTime, timingFault } from "../contract/cron.ts";
import type { ScheduleView } from "../contract/schedule.ts";
import { currentMissed } from "./missed.ts";
import { itemsOf, type ScheduleRecord } from "./record.ts";

export function scheduleView(record: ScheduleRecord, tenantState: TenantView["state"], now: Date): ScheduleView {
  const { name, cron, timezone, window_secs, paused, next_at, last_fired_at, failure } = record;
  const hasPassed = paused && next_at <= now && !timingFault(record);
  const missed = currentMissed(record, tenantState, now);
  return {
    name,
    cron,
    timezone,
    window_secs,
    paused,
    items: itemsOf(record),
    next_at: (hasPassed ? nextTime(record, now) : next_at).toISOString(),
    last_fired_at: last_fired_at?.toISOString(),
    missed: missed && { ...missed, since: missed.since.toISOString() },
    failure: failure && { at: failure.at.toISOString(), error: failure.error },
  };
}
