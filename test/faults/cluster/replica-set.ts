import { randomInt } from "node:crypto";
import { join } from "node:path";
import { MongoClient } from "mongodb";
import { type Mongod, startMongod } from "../../../infra/local/mongod.ts";
import type { PrimaryFault } from "./plan.ts";
import { sleep, waitFor } from "./wait.ts";

interface Member {
  dataDir: string;
  mongod: Mongod;
  client: MongoClient;
}

const SET = "faults";
/** The members share the processors with all else, so they gather no statistics and log only very slow commands. */
const FRUGAL = ["--setParameter", "diagnosticDataCollectionEnabled=false", "--slowms", "5000"];
const ARGS = ["--replSet", SET, "--wiredTigerCacheSizeGB", "0.25", "--oplogSize", "1024", ...FRUGAL];

export async function startReplicaSet(dir: string) {
  const members: Member[] = [];
  for (const name of ["a", "b", "c"]) members.push(await startMember(join(dir, name)));
  const hosts = members.map(({ mongod }) => `127.0.0.1:${mongod.port}`);
  const config = {
    _id: SET,
    members: hosts.map((host, _id) => ({ _id, host })),
    settings: { electionTimeoutMillis: 2000, heartbeatIntervalMillis: 500 },
  };
  await waitFor("the replica set to form", async () => {
    const [first] = members;
    return first && ((await hello(first)).setName || first.client.db("admin").command({ replSetInitiate: config }));
  });
  await healthyPrimary(members);
  return {
    uri: `mongodb://${hosts.join(",")}/?replicaSet=${SET}`,
    /** Resolves only once another member has taken over, and all three are back. */
    harmPrimary: (fault: PrimaryFault, lastsMs: number) => harmPrimary(members, fault, lastsMs),
  };
}

async function startMember(dataDir: string): Promise<Member> {
  // Below the ports that the system hands out, so that no connection takes this one while the member is down.
  const start = () => startMongod({ dataDir, port: randomInt(20_000, 30_000), args: ARGS });
  const mongod = await waitFor("mongod to start", start);
  const timeouts = { serverSelectionTimeoutMS: 3000, connectTimeoutMS: 3000, socketTimeoutMS: 15_000 };
  return { dataDir, mongod, client: new MongoClient(mongod.uri, { directConnection: true, ...timeouts }) };
}

const hello = ({ client }: Member) => client.db("admin").command({ hello: 1 });

function healthyPrimary(members: Member[]) {
  return waitFor("a primary, with the other members following it", async () => {
    const states = await Promise.all(members.map(hello));
    const isHealthy = states.filter(({ secondary }) => secondary).length === members.length - 1;
    return isHealthy && members[states.findIndex(({ isWritablePrimary }) => isWritablePrimary)];
  });
}

async function harmPrimary(members: Member[], fault: PrimaryFault, lastsMs: number) {
  const victim = await healthyPrimary(members);
  const failover = () => healthyPrimary(members.filter((member) => member !== victim));
  if (fault === "stepDown") {
    // It fails if the victim has just lost an election by itself, which the wait below tells from other failures.
    await victim.client
      .db("admin")
      .command({ replSetStepDown: 10, force: true })
      .catch(() => {});
    await failover();
  } else if (fault === "stall") {
    process.kill(victim.mongod.pid, "SIGSTOP");
    await failover();
    await sleep(lastsMs);
    process.kill(victim.mongod.pid, "SIGCONT");
  } else {
    await victim.mongod.stop("SIGKILL");
    await failover();
    await sleep(lastsMs);
    victim.mongod = await startMongod({ dataDir: victim.dataDir, port: victim.mongod.port, args: ARGS });
  }
  await healthyPrimary(members);
}
