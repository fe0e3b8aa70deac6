import { describe, expect, onTestFinished, test } from "vitest";
import { timeout } from "../runs.ts";
import { failEachCommand } from "./each-fault.ts";
import { begun, expectDeviceKept, runAll } from "./flow-stage.ts";
import { content, openStage, runner, type Stage, tenant } from "./stage.ts";

const failed = { job_id: "", status: "failed" };
const [flow, restore] = [
  { tenant, id: "flow" },
  { tenant, id: "restore" },
];

async function restoring(stage: Stage) {
  await stage.api.ok("complete", { ...(await begun(stage)), result: failed });
  return stage.lease();
}

async function blocked(stage: Stage) {
  await stage.api.ok("complete", { ...(await restoring(stage)), result: failed });
}

async function expectClosed(stage: Stage) {
  const open = { $or: [{ "flow.is_open": true }, { held_key: { $exists: true } }, { status: "queued" }] };
  expect(await stage.database(tenant).collection("werkbank_jobs").countDocuments(open)).toBe(0);
}

describe("whichever database command fails", { timeout }, () => {
  test("a restore that fails blocks its flow", async () => {
    const commands = await failEachCommand(async (stage) => ({
      act: ["complete", { ...(await restoring(stage)), result: failed }],
      meanwhile: () => expectDeviceKept(stage),
      async finally() {
        expect(await runAll(stage)).toEqual([]);
        expect((await stage.api.ok("getStats", { tenant })).blocked_flows).toMatchObject([{ job_id: "restore" }]);
      },
    }));
    expect(commands).toContain("update werkbank_jobs #3");
  });

  test("its retry runs once, before any other job on the device", async () => {
    const commands = await failEachCommand(async (stage) => {
      await blocked(stage);
      return {
        act: ["retry", restore],
        meanwhile: () => expectDeviceKept(stage),
        async finally({ job }) {
          expect(await runAll(stage)).toEqual([job.id, "stranger"]);
          await expectClosed(stage);
        },
      };
    });
    expect(commands).toContain("insert werkbank_jobs #1");
  });

  test("freeing it skips a queued retry, and lets retention have every step", async () => {
    const commands = await failEachCommand(async (stage) => {
      await blocked(stage);
      await stage.api.ok("retry", restore);
      return {
        act: ["freeFlow", flow],
        async finally() {
          expect(await runAll(stage)).toEqual(["stranger"]);
          await expectClosed(stage);
        },
      };
    });
    expect(commands).toContain("update werkbank_jobs #4");
  });

  test("a late result gets one job, with each report of its lost lease once", async () => {
    const commands = await failEachCommand(async (stage) => {
      const lost = await stage.held("a", { max_attempts: 1 });
      for (const seq of [1, 2]) await stage.api.ok("report", { ...lost, seq, ...content(`report ${seq}`) });
      await stage.api.ok("release", { ...lost, started: true });
      return {
        act: ["lateResult", lost],
        async finally({ lease: { job, lease_token }, next_seq }) {
          await stage.api.ok("complete", {
            tenant,
            job_id: job.id,
            lease_token,
            result: { ...failed, ...content("end") },
          });
          expect([next_seq, await stage.findingsOf(job.id)]).toEqual([3, ["report 1", "report 2", "end"]]);
          expect(await stage.jobs()).toEqual(["a expired 1", `${job.id} failed 1`]);
        },
      };
    });
    expect(commands).toContain("aggregate werkbank_reports #1");
  });
});

async function blockedStage() {
  const stage = await openStage();
  onTestFinished(() => stage.stop());
  await blocked(stage);
  return stage;
}

test.for([
  ["retry", restore, "update werkbank_jobs #1", 2],
  ["freeFlow", flow, "update werkbank_jobs #2", 1],
] as const)("the sweep finishes a %s that crashed and was never repeated", async ([route, input, at, jobs]) => {
  const stage = await blockedStage();
  await stage.proxy.during({ kind: "crash", at }, () => stage.victim.call(route, input));
  expect(await runAll(stage)).toEqual([]);
  stage.clock.secs += 60;
  await stage.api.sweep();
  expect(await runAll(stage)).toHaveLength(jobs);
  await expectClosed(stage);
});

test.for(["insert werkbank_jobs #1", "update werkbank_jobs #1", "update werkbank_jobs #2"])(
  "a retry never runs on a device that was freed before its %s",
  async (at) => {
    const stage = await blockedStage();
    const meanwhile = () => stage.api.ok("freeFlow", flow);
    await stage.proxy.during({ kind: "delay", at, meanwhile }, () => stage.victim.ok("retry", restore));
    expect(await runAll(stage)).toEqual(["stranger"]);
    await expectClosed(stage);
  },
);

test("a retry that is leased while its flow is being freed keeps the device to its end", async () => {
  const stage = await blockedStage();
  await stage.api.ok("retry", restore);
  let held = {};
  const meanwhile = async () => {
    held = await stage.lease();
  };
  await stage.proxy.during({ kind: "delay", at: "update werkbank_jobs #1", meanwhile }, () =>
    stage.victim.ok("freeFlow", flow),
  );
  expect(await stage.api.ok("lease", { tenant, ...runner })).toBeUndefined();
  await stage.api.ok("complete", { ...held, result: failed });
  expect(await runAll(stage)).toEqual(["stranger"]);
});
