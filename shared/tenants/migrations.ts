// What brings stored data to the current format. A request that meets an old tenant only raises the format in its
// record. The sweep does the rest, and meanwhile the queue works as usual while findings stay pending.
import type { Document } from "mongodb";
import { createTokenIndexes } from "../access/tokens.ts";
import { importFindings } from "../alerts/format-1.ts";
import { moveTallies, upgradeAlerts } from "../alerts/format-2.ts";
import { addSecs } from "../contract/time.ts";
import { dropIndex, hasIndex } from "../db/documents.ts";
import { type Migration, migrate, type Step } from "../db/migrations.ts";
import { createWaiterIndexes } from "../doorbell/waiters.ts";
import { createFleetIndexes } from "../fleet/fleet.ts";
import { createLeaseNoteIndexes } from "../fleet/lease-notes.ts";
import type { Turn } from "../queue/follow-ups.ts";
import { adoptFlaggedJobs } from "../queue/format-1.ts";
import { listOldJobs } from "../queue/format-2.ts";
import { createJobIndexes } from "../queue/indexes.ts";
import { createScheduleIndexes } from "../schedules/record.ts";
import { keepPurgedScans, rebuildChecks } from "../targets/format-2.ts";
import type { Store, TenantRecord } from "./store.ts";
import { FORMAT_VERSION, openTenant, type Tenant } from "./tenant.ts";

interface Subject {
  tenant: Tenant;
  /** When the format was raised. */
  since: Date;
  now: () => Date;
}

interface TenantMigration extends Migration<Subject> {
  /** The format that it leads to. */
  format: number;
  /** What waits for it: the indexes and follow-ups of the queue, the alerts and targets, or nothing. */
  holdsUp?: "queue" | "alerts";
}

/** No function of the previous release is still running this long after the format was raised. */
const RUNNING_SECS = 120;
/** The old indexes stay for longer, since nothing but space is lost by that. */
const OVERLAP_SECS = 900;

const TENANT_MIGRATIONS: TenantMigration[] = [
  { format: 2, name: "indexes for follow-ups", holdsUp: "queue", step: createIndexes },
  { format: 2, name: "flags to follow-ups", holdsUp: "queue", step: adoptJobs },
  {
    format: 2,
    name: "findings to alerts",
    holdsUp: "alerts",
    step: ({ tenant, now }, place) => importFindings(tenant, place, now()),
  },
  { format: 3, name: "indexes for scans", holdsUp: "queue", step: createIndexes },
  ...fromFormat2("at once"),
  { format: 3, name: "old functions end", step: (subject) => waitFor(RUNNING_SECS, subject) },
  ...fromFormat2("again"),
  { format: 3, name: "old indexes", step: dropOldIndexes },
];

/** These run twice: at once, and again for what functions of the previous release wrote meanwhile. */
function fromFormat2(when: "at once" | "again"): TenantMigration[] {
  const isFirst = when === "at once";
  const migrations: Omit<TenantMigration, "format">[] = [
    { name: "lists of jobs", holdsUp: "queue", step: ({ tenant }, place) => listOldJobs(tenant, place) },
    { name: "alerts", holdsUp: "alerts", step: ({ tenant }, place) => upgradeAlerts(tenant, place) },
    { name: "tallies", holdsUp: "alerts", step: ({ tenant }, place) => moveTallies(tenant, place) },
    {
      name: "checks",
      holdsUp: "alerts",
      step: ({ tenant, since }, place) => rebuildChecks(tenant, place, isFirst ? undefined : addSecs(since, -60)),
    },
    { name: "purged scans", holdsUp: "alerts", step: ({ tenant }, place) => keepPurgedScans(tenant, place) },
  ];
  return migrations.map(({ holdsUp, ...migration }) => ({ ...migration, format: 3, ...(isFirst && { holdsUp }) }));
}

function createIndexes({ tenant }: Subject): Promise<Step> {
  return once(createJobIndexes(tenant.jobs));
}

/** A job that ended just before the format was raised may have its findings stored only after the import has passed. */
async function adoptJobs({ tenant, since }: Subject): Promise<Step> {
  const progress: Document = { only_opens: true };
  return (await adoptFlaggedJobs(tenant, addSecs(since, -60), { alerts: progress })) ? { place: {} } : "done";
}

/** Meanwhile, it takes over the jobs that functions of format 1 still end. Only such a tenant has the index `sweep`. */
async function waitFor(secs: number, subject: Subject): Promise<Step> {
  const isOver = subject.now() >= addSecs(subject.since, secs);
  const step = (await hasIndex(subject.tenant.jobs, "sweep")) ? await adoptJobs(subject) : "done";
  return step === "done" && !isOver ? "later" : step;
}

async function dropOldIndexes(subject: Subject): Promise<Step> {
  const step = await waitFor(OVERLAP_SECS, subject);
  for (const name of step === "done" ? ["sweep", "follow_ups"] : []) await dropIndex(subject.tenant.jobs, name);
  return step;
}

async function once(work: Promise<unknown>): Promise<Step> {
  await work;
  return "done";
}

/** From this write on, functions of older releases refuse the tenant, and so stop writing in the old form. */
export async function raiseFormat(store: Store, record: TenantRecord, now: Date): Promise<TenantRecord> {
  // A tenant that is still on its way to its format goes that way again, so each release may have a list of its own.
  const reached = record.migration && !record.migration.usable ? record.format - 1 : record.format;
  const migration = { done: TENANT_MIGRATIONS.findIndex(({ format }) => format > reached), since: now };
  const raised = await store.registry.findOneAndUpdate(
    { _id: record._id, format: record.format, generation: record.generation },
    { $set: { format: FORMAT_VERSION, migration } },
    { returnDocument: "after" },
  );
  return raised ?? (await store.registry.findOne({ _id: record._id })) ?? record;
}

/** Migrates until time runs out. Returns the record as updated, and whether more could be done at once. */
export async function migrateTenant(
  store: Store,
  { _id, generation }: TenantRecord,
  { now, hasTime }: Turn,
): Promise<{ record: TenantRecord | null; hasMore: boolean }> {
  let record = await store.registry.findOne({ _id, generation });
  if (!record?.migration || record.state === "removed") return { record, hasMore: false };
  const { since } = record.migration;
  const { hasMore } = await migrate(
    TENANT_MIGRATIONS,
    { tenant: openTenant(store, record), since, now },
    {
      state: record.migration,
      hasTime,
      async save({ done }, next) {
        const left = TENANT_MIGRATIONS.slice(next.done);
        const has_queue = left.every(({ holdsUp }) => holdsUp !== "queue");
        const migration = { ...next, since, has_queue, usable: left.every(({ holdsUp }) => !holdsUp) };
        const saved = await store.registry.findOneAndUpdate(
          { _id, generation, "migration.done": done, "migration.since": since },
          left.length > 0 ? { $set: { migration } } : { $unset: { migration: true } },
          { returnDocument: "after" },
        );
        record = saved ?? (await store.registry.findOne({ _id, generation }));
        return saved !== null;
      },
    },
  );
  return { record, hasMore };
}

/** The first 100 names, and how many there are. */
export async function migratingTenants({ registry }: Store): Promise<{ count: number; tenants: string[] }> {
  const isUnusable = { migration: { $exists: true }, "migration.usable": { $ne: true } };
  const filter = { state: { $ne: "removed" }, $or: [{ format: { $lt: FORMAT_VERSION } }, isUnusable] } as const;
  const found = await registry.find(filter as Document, { projection: { _id: 1 }, sort: { _id: 1 } }).toArray();
  return { count: found.length, tenants: found.slice(0, 100).map(({ _id }) => _id) };
}

const CONTROL_MIGRATIONS: Migration<Store>[] = [
  {
    name: "indexes",
    step: (store) => once(Promise.all([createFleetIndexes(store), createLeaseNoteIndexes(store)])),
  },
  { name: "indexes for the fleet's lists", step: (store) => once(createFleetIndexes(store)) },
  { name: "indexes for schedules", step: (store) => once(createScheduleIndexes(store)) },
  { name: "index of due tenants", step: ({ registry }) => once(registry.createIndex({ busy: 1, due_at: 1 })) },
  { name: "indexes for the doorbell", step: (store) => once(createWaiterIndexes(store)) },
  { name: "index of tokens", step: (store) => once(createTokenIndexes(store)) },
];

/** Costs one read when there is nothing to do. */
export async function migrateControl(store: Store): Promise<void> {
  await migrate(CONTROL_MIGRATIONS, store, {
    state: (await store.migrations.findOne({ _id: "control" })) ?? { done: 0 },
    hasTime: () => true,
    async save(_, { done }) {
      await store.migrations.updateOne({ _id: "control" }, { $max: { done } }, { upsert: true });
      return true;
    },
  });
}
