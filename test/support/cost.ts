import type { Db } from "mongodb";

/** What the server did in one database during `work`, by its own profiler. */
export async function costOf(database: Db, work: () => Promise<unknown>) {
  await database.createCollection("system.profile", { capped: true, size: 2 ** 26 });
  await database.command({ profile: 2 });
  try {
    await work();
  } finally {
    await database.command({ profile: 0 });
  }
  const profile = database.collection("system.profile");
  const operations = await profile.find({ "command.profile": { $exists: false } }).toArray();
  await profile.drop();
  const total = (field: string): number => operations.reduce((sum, operation) => sum + (operation[field] ?? 0), 0);
  return {
    commands: operations.length,
    keys: total("keysExamined"),
    documents: total("docsExamined"),
    conflicts: total("writeConflicts"),
    replyBytes: total("responseLength"),
    sortsInMemory: operations.some((operation) => operation.hasSortStage),
  };
}
