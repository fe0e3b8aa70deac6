import { expect, test } from "vitest";
import type { FlowView } from "../../../shared/contract/flow.ts";
import { addJob, addUnleased, broken, emptyHistory, type PromiseName, time } from "./sample-history.ts";

const MINUTE = 60_000;
const onDevice = () => ({ options: { exclusive_key: "plc" } });

/**
 * A flow loads, fails its probe, skips its pentest and restores, between two other jobs on its device. A job just fits
 * its window. A schedule fires a job and a flow at the first and the second minute.
 */
function soundRun() {
  const history = emptyHistory();
  const place = (step: number, always?: true) => ({ flow: { id: "f", step, always } });
  const before = addJob(history, "before", 0, 100, onDevice());
  const load = addJob(history, "load", 100, 200, place(1));
  const probe = addJob(history, "probe", 300, 400, { ...place(2), status: "failed" });
  const pentest = addUnleased(history, "pentest", 410, place(3));
  const restore = addJob(history, "restore", 50_000, 50_100, place(4, true));
  const after = addJob(history, "after", 50_100, 50_200, onDevice());
  const steps = [load, probe, pentest, restore].map(({ view }) => view);
  const flow: FlowView = { id: "f", status: "failed", exclusive_key: "plc", not_after: time(40_100), steps };
  history.flows.push(flow);

  const windowed = addJob(history, "windowed", 1000, 2000, { options: { not_after: time(11_000) } });

  const fire = (at: number, id: string) => {
    const job = (target_id: string) => ({
      job: { id: `${id} ${target_id}`, tenant: "t", target_id, timeout_secs: 10 },
    });
    const not_after = time(at + 3 * MINUTE);
    const plain = addJob(history, `${id} plain`, at, at + 100, {
      ...job("plain"),
      schedule: "s",
      options: { not_after },
    });
    const step = addJob(history, `${id} flow`, at, at + 100, { ...job("flow"), schedule: "s", flow: { id, step: 1 } });
    history.flows.push({ id, status: "succeeded", not_after, steps: [step.view] });
    return plain;
  };
  const [first, second] = [fire(MINUTE, "first"), fire(2 * MINUTE, "second")];
  const schedule = { name: "s", windowSecs: 180, targets: ["plain", "flow"], from: 1, to: 2.5 * MINUTE };
  history.schedules.push(schedule);
  return { history, before, load, probe, pentest, restore, after, flow, windowed, schedule, fire, first, second };
}

type Change = (run: ReturnType<typeof soundRun>) => unknown;

const WINDOW = "no lease would end past its window";
const ORDER = "a flow's steps run in order";
const SKIPS = "a flow skips the right steps";
const GRANTED = "no stranger on a flow's device, as granted";
const WORKED = "no stranger on a flow's device, as worked";
const TWICE = "no time of a schedule fires twice";
const MISSED = "no time of a schedule is missed";
const SKIPPED = { status: "cancelled", end_reason: "skipped", attempts: 0 };

test.for<[string, PromiseName, Change]>([
  ["a lease 1 ms too late", WINDOW, ({ windowed }) => (windowed.entry.leased_at = time(1001))],
  [
    "a late second attempt",
    WINDOW,
    ({ windowed: { view, entry } }) => view.history.push({ ...entry, attempt: 2, leased_at: time(3000) }),
  ],
  ["a flow that starts though only its first steps fit", WINDOW, ({ flow }) => (flow.not_after = time(40_099))],
  ["a later step that no longer fits", WINDOW, ({ probe }) => (probe.entry.leased_at = time(31_000))],
  ["a step granted early", ORDER, ({ load }) => (load.view.finished_at = time(301))],
  [
    "a step that starts before one ahead of it is skipped",
    ORDER,
    ({ pentest }) => (pentest.view.finished_at = time(50_001)),
  ],
  ["a step that runs after a failure", SKIPS, ({ load }) => (load.view.status = "failed")],
  ["a stranger after a restore that failed", GRANTED, ({ restore }) => (restore.view.status = "failed")],
  ["a step skipped for nothing", SKIPS, ({ probe }) => (probe.view.status = "succeeded")],
  ["an always step that is skipped", SKIPS, ({ restore }) => Object.assign(restore.view, SKIPPED)],
  ["an always step that is cancelled with its flow", SKIPS, ({ restore }) => (restore.view.status = "cancelled")],
  [
    "an always step that runs though no step was leased",
    SKIPS,
    ({ history, load, probe }) => {
      history.cancelledAt.f = 200;
      for (const { view } of [load, probe]) Object.assign(view, SKIPPED);
    },
  ],
  ["a step leased after the flow's cancel", SKIPS, ({ history }) => (history.cancelledAt.f = 299)],
  [
    "a lease between two steps",
    GRANTED,
    ({ history }) => Object.assign(addJob(history, "x", 210, 290, onDevice()).started, { at: 291 }),
  ],
  [
    "a lease after the last step's, and before the flow's end",
    GRANTED,
    ({ restore, history }) => {
      addJob(history, "last", 50_200, 50_300, onDevice());
      restore.view.finished_at = time(50_150);
    },
  ],
  [
    "work between two steps",
    WORKED,
    ({ before }) => {
      [before.started.at, before.stopped.at] = [210, 290];
    },
  ],
  [
    "a device that no job gets again",
    "no device is held after its flow",
    ({ after }) => (after.view.options.exclusive_key = "other"),
  ],
  ["a time that fires twice", TWICE, ({ fire }) => fire(MINUTE, "again")],
  ["a flow that alone fires twice", TWICE, ({ fire }) => (fire(MINUTE, "again").view.schedule = undefined)],
  ["a firing between the times", TWICE, ({ fire }) => fire(MINUTE + 1000, "between")],
  ["a time that never fires", MISSED, ({ schedule }) => (schedule.to = 3 * MINUTE)],
  ["a time that leaves out one item", MISSED, ({ second }) => (second.view.schedule = undefined)],
  [
    "a time missed in an outage of half a minute",
    MISSED,
    ({ history, second }) => {
      second.view.schedule = undefined;
      history.outages.push({ from: 2 * MINUTE - 1000, to: 2.5 * MINUTE });
    },
  ],
])("%s breaks only: %s", ([, promise, damage]) => {
  const run = soundRun();
  damage(run);

  expect(broken(run.history)).toEqual([promise]);
});

test.for<[string, Change]>([
  ["an always step past its window", () => {}],
  [
    "a reclaim that ends past the window",
    ({ windowed }) => Object.assign(windowed.entry, { reclaims: 1, ended_at: time(MINUTE) }),
  ],
  [
    "a step skipped by a cancel",
    ({ history, probe }) => {
      probe.view.status = "succeeded";
      history.cancelledAt.f = 420;
    },
  ],
  [
    "a step that expires at the window's end",
    ({ probe, pentest }) => {
      probe.view.status = "succeeded";
      Object.assign(pentest.view, { status: "expired", end_reason: "not_leased" });
    },
  ],
  [
    "a time passed over for an unfinished job",
    ({ first, second }) => {
      second.view.schedule = undefined;
      first.view.finished_at = time(2 * MINUTE + 1);
    },
  ],
  [
    "a time missed in an outage that lasts until the next",
    ({ history, first }) => {
      first.view.schedule = undefined;
      history.outages.push({ from: MINUTE - 1000, to: 2 * MINUTE });
    },
  ],
])("%s breaks nothing", ([, change]) => {
  const run = soundRun();
  change(run);

  expect(broken(run.history)).toEqual([]);
});

test.for([50_100, 50_101])("a device that was not restored is a stranger's only once it is freed, at %i", (at) => {
  const { history, restore } = soundRun();
  restore.view.status = "failed";
  history.freedAt.f = at;
  expect(broken(history)).toEqual(at > 50_100 ? [GRANTED] : []);
});
