import { describe, expect, onTestFinished, test } from "vitest";
import { timeout } from "../runs.ts";
import { failEachCommand } from "./each-fault.ts";
import { aJob, openStage, type Stage, tenant } from "./stage.ts";

const ref = { tenant, name: "hourly" };
const on = (target_id: string) => ({ job: { ...aJob("").job, id: undefined, target_id } });
const items = [on("scan"), { exclusive_key: "plc", steps: [on("load"), on("restore")] }];
const schedule = { ...ref, cron: "0 * * * *", timezone: "UTC", window_secs: 600, items };

const ONCE = ["scan queued", "load queued", "restore queued"];
const CLAIM = "update schedules #1";
/** The writes of a firing that follow its claim. */
const AFTER_CLAIM = [1, 2, 3]
  .map((count) => `insert werkbank_jobs #${count}`)
  .concat("update werkbank_jobs #1", "update schedules #2");

async function makeDue({ api, clock }: Stage) {
  clock.secs = Math.ceil(clock.secs / 3600) * 3600;
  await api.ok("putSchedule", schedule);
  clock.secs += 3600;
}

async function jobsOf({ api }: Stage) {
  return (await api.list("listJobs", { tenant })).map(({ job, status }) => `${job.target_id} ${status}`).reverse();
}

async function finishAll({ api, lease }: Stage) {
  for (const _ of ONCE) await api.ok("complete", { ...(await lease()), result: { job_id: "", status: "succeeded" } });
}

/** The jobs are there once, can run, and do not come again when they have. */
async function expectFiredOnce(stage: Stage) {
  expect(await jobsOf(stage)).toEqual(ONCE);
  await finishAll(stage);
  expect(await stage.api.sweep()).toMatchObject({ SweepFailedTenants: 0 });
  expect(await jobsOf(stage)).toHaveLength(ONCE.length);
}

const viewOf = ({ api }: Stage) => api.ok("getSchedule", ref);

async function crashAt(stage: Stage, at: string) {
  const { commands } = await stage.proxy.during({ kind: "crash", at }, () => stage.victim.sweep().catch(() => {}));
  expect(commands).toContain(at);
}

/** Does the work for each of the commands, from a schedule that is due. */
async function atEach(commands: string[], work: (stage: Stage, at: string) => Promise<void>) {
  const stage = await openStage();
  onTestFinished(() => stage.stop());
  for (const at of commands) {
    await stage.reset();
    await makeDue(stage);
    await work(stage, at).catch((cause: unknown) => {
      throw new Error(`Wrong at "${at}"`, { cause });
    });
  }
}

async function stallAt(stage: Stage, at: string, meanwhile: () => Promise<unknown>) {
  const { commands, result } = await stage.proxy.during({ kind: "delay", at, meanwhile }, () => stage.victim.sweep());
  expect(commands).toContain(at);
  expect(result).toMatchObject({ SweepFailedTenants: 0 });
}

const changes = [
  ["changed", ["putSchedule", { ...schedule, cron: "30 * * * *", items: [on("other")] }], ["other queued"]],
  ["paused", ["pauseSchedule", ref], []],
  ["deleted", ["removeSchedule", ref], []],
] as const;

describe("a time of a schedule fires once", { timeout }, () => {
  test("whichever database command of the sweep fails", async () => {
    const commands = await failEachCommand(async (stage) => {
      await makeDue(stage);
      const check = async () => {
        await expectFiredOnce(stage);
        const { last_fired_at, missed } = await viewOf(stage);
        expect([last_fired_at, missed]).toEqual([expect.any(String), undefined]);
      };
      return { act: "sweep", spared: / (sweeps|migrations) /, finally: check };
    });
    expect(commands).toEqual(expect.arrayContaining([CLAIM, ...AFTER_CLAIM]));
  });

  test("whichever command of a run by hand fails", async () => {
    const commands = await failEachCommand(async (stage) => {
      await stage.api.ok("putSchedule", { ...schedule, paused: true });
      return { act: ["runSchedule", ref], spared: /^find /, finally: () => expectFiredOnce(stage) };
    });
    expect(commands).toEqual(expect.arrayContaining(AFTER_CLAIM));
  });

  test("whichever command of a change fails while it is due", async () => {
    const commands = await failEachCommand(async (stage) => {
      await makeDue(stage);
      return { act: ["putSchedule", { ...schedule, cron: "30 * * * *" }], finally: () => expectFiredOnce(stage) };
    });
    expect(commands).toContain("update schedules #1");
  });

  test("if a sweep stalls at any write while another fires it and its jobs end", () =>
    atEach([CLAIM, ...AFTER_CLAIM], async (stage, at) => {
      await stallAt(stage, at, () => stage.api.sweep().then(() => finishAll(stage)));
      expect(await jobsOf(stage)).toEqual(["scan succeeded", "load succeeded", "restore succeeded"]);
    }));

  test.for(changes)("and whole, if the schedule is %s after a sweep has claimed it", ([, [route, input]]) =>
    atEach(AFTER_CLAIM, async (stage, at) => {
      await crashAt(stage, at);
      await stage.api.ok(route, input);
      expect(
        await stage
          .database()
          .collection("schedules")
          .countDocuments({ firing: { $exists: true } }),
      ).toBe(0);
      await expectFiredOnce(stage);
    }),
  );

  test.for(changes)("at most, if the schedule is %s while a sweep stalls", ([, [route, input], unclaimed]) =>
    atEach([CLAIM, "insert werkbank_jobs #1", "update schedules #2"], async (stage, at) => {
      await stallAt(stage, at, () => stage.api.ok(route, input));
      await stage.api.sweep();
      expect(await jobsOf(stage)).toEqual(at === CLAIM ? unclaimed : ONCE);
    }),
  );

  test("after an outage that began in the middle of an earlier time", () =>
    atEach(AFTER_CLAIM, async (stage, at) => {
      await crashAt(stage, at);
      stage.clock.secs += 3600;
      await stage.api.sweep();
      expect((await jobsOf(stage)).filter((job) => job.endsWith("queued"))).toEqual(ONCE);
    }));
});

describe("a time that is missed never fires", { timeout }, () => {
  test.for([
    ["pauseSchedule", true],
    ["resumeSchedule", false],
  ] as const)("whichever command of %s fails", async ([route, paused]) => {
    const commands = await failEachCommand(async (stage) => {
      await makeDue(stage);
      if (!paused) await stage.api.ok("pauseSchedule", ref);
      const check = async (body) => {
        for (const view of [body, await viewOf(stage)]) expect(view).toMatchObject({ paused, cron: schedule.cron });
        expect(await jobsOf(stage)).toEqual([]);
      };
      return { act: [route, ref], finally: check };
    });
    expect(commands).toContain("update schedules #1");
  });

  test.for([
    ["unfinished", (stage: Stage) => stage.api.ok("runSchedule", ref), ONCE],
    ["tenant_paused", (stage: Stage) => stage.api.ok("pauseTenant", { tenant }), []],
  ] as const)("and counts once as %s, whichever command of the sweep fails", async ([reason, arrange, jobs]) => {
    const commands = await failEachCommand(async (stage) => {
      await makeDue(stage);
      await arrange(stage);
      const check = async () => {
        expect(await stage.database().collection("schedules").findOne()).toMatchObject({
          missed: { times: 1, reason },
        });
        expect(await jobsOf(stage)).toEqual(jobs);
      };
      return { act: "sweep", spared: / (sweeps|migrations|tenants) /, finally: check };
    });
    expect(commands).toContain(CLAIM);
  });

  test.for([
    ["changed", ["putSchedule", { ...schedule, cron: "30 * * * *" }], [{ cron: "30 * * * *", paused: true }]],
    ["deleted", ["removeSchedule", ref], []],
  ] as const)("if the schedule is %s while a pause stalls, and both take effect", ([, [route, input], left]) =>
    atEach(["update schedules #1"], async (stage, at) => {
      const meanwhile = () => stage.api.ok(route, input);
      await stage.proxy.during({ kind: "delay", at, meanwhile }, () => stage.victim.call("pauseSchedule", ref));
      await stage.api.sweep();
      expect(await stage.api.list("listSchedules", { tenant })).toMatchObject(left);
      expect(await jobsOf(stage)).toEqual([]);
    }),
  );

  test("if it has no window, and an outage of hours began in the middle of it", async () => {
    const stored = {
      "insert werkbank_jobs #1": [],
      "insert werkbank_jobs #3": ["scan queued"],
      "update schedules #2": ONCE,
    };
    await atEach(Object.keys(stored), async (stage, at) => {
      await stage.api.ok("putSchedule", { ...schedule, cron: "0 0 1 1 *", window_secs: undefined });
      await crashAt(stage, at);
      stage.clock.secs += 10 * 3600;
      await stage.api.sweep();

      expect((await jobsOf(stage)).filter((job) => job.endsWith("queued"))).toEqual(stored[at]);
      const { last_fired_at, missed } = await viewOf(stage);
      expect(last_fired_at !== undefined).toBe(stored[at].length > 0);
      const late = { since: expect.any(String), times: 1, reason: "late" };
      expect(missed).toEqual(stored[at] === ONCE ? undefined : late);
    });
  });
});
