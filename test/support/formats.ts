// Each file in tenants/formats/ is what a release stored, with the replies that it gave. Add one when a format is released, and
// never change one: data that was stored must open in every later release.
import { readFile } from "node:fs/promises";
import { BSON, type Db } from "mongodb";

/** `database` gives a tenant's database, or without a tenant the control database. */
export async function restore(format: 1 | 2 | "2-full", database: (tenant?: string) => Db) {
  const text = await readFile(new URL(`../tenants/formats/${format}.json`, import.meta.url), "utf8");
  const dump = JSON.parse(text.replaceAll("PREFIX", database().databaseName));
  for (const { tenant, name, indexes, documents } of BSON.EJSON.parse(JSON.stringify(dump.collections))) {
    const collection = database(tenant).collection(name);
    await collection.createIndexes(indexes);
    if (documents.length > 0) await collection.insertMany(documents);
  }
  return dump;
}
