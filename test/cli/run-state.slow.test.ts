import { cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { KiB } from "../../shared/contract/limits.ts";
import { problem } from "../../shared/contract/problem.ts";
import { folderWith } from "../support/folders.ts";
import { scratchFolder } from "../support/processes.ts";
import type { Call, Fault } from "../support/proxy.ts";
import { answer, type Desk, fileWith, sharedService, until } from "./harness.ts";
import { FOUND, found, lapse, outcomeOf, outputsOf, restart, sh, startRunner } from "./run-harness.ts";

let aheadMs = 0;
const newDesk = sharedService({ clock: () => new Date(Date.now() + aheadMs) });

/** Three full reports, and two findings for the completion. */
const numbers = Array.from({ length: 17 }, (_, n) => n);
const bulky = JSON.stringify({ findings: numbers.map((n) => ({ n, text: "x".repeat(100 * KiB) })) });
const never = new Promise(() => {});
const revoked = answer(401, problem("unauthorized", "Revoked."));
const filesIn = (state: string) => ["results", "pending"].flatMap((part) => readdirSync(join(state, part)));

async function numbersOf({ admin, tenant }: Desk, id: string) {
  const seen: unknown[] = [];
  for await (const { n } of admin.iterate("listJobFindings", { tenant, id })) seen.push(n);
  return seen;
}

/**
 * Delivers a large result until `isLast` picks a call, and returns the state folder as a kill would leave it just then.
 * From then on that runner's calls get nowhere. With `arrives`, the picked one still does.
 */
async function killedAt(
  desk: Desk,
  isLast: (call: Call) => boolean,
  arrives: boolean,
  rule?: (call: Call) => Fault | undefined,
) {
  const [proxy, id] = [await desk.proxy(), await desk.submit()];
  return { id, proxy, state: await runUntil(desk, proxy, scratchFolder(), isLast, arrives, rule) };
}

async function runUntil(desk: Desk, proxy, state: string, isLast, arrives: boolean, rule?) {
  const copy = scratchFolder();
  let last: Call | undefined;
  proxy.rule = (call) => {
    if (last) return revoked;
    if (!isLast(call)) return rule?.(call);
    last = call;
    for (const part of ["results", "pending"]) cpSync(join(state, part), join(copy, part), { recursive: true });
    return { drop: arrives ? "reply" : "request" };
  };
  const program = sh('echo scanned; cp "$1" "$WERKBANK_RESULT_FILE"', fileWith(bulky));
  await startRunner(desk, program, ["--state-dir", state]).exited;
  proxy.rule = () => undefined;
  return copy;
}

const carries = (n: number) => (call: Call) => call.body.includes(`{"n":${n},`);

test.for([
  ["before its first report arrives", 0, false, true],
  ["as a report arrives", 5, true, true],
  ["as a report arrives, with the lease still held", 10, true, false],
  ["before its completion arrives", 15, false, true],
  ["as its completion arrives", 15, true, false],
] as const)("a runner killed %s delivers each finding once after a restart", async ([, n, arrives, lapses]) => {
  const desk = newDesk();
  const { id, state } = await killedAt(desk, carries(n), arrives);
  if (lapses) await lapse(desk, id, (secs) => (aheadMs += secs * 1000));
  await restart(desk, state, `${id} succeeded`);

  expect(await desk.admin.getJob({ tenant: desk.tenant, id })).toMatchObject({ status: "succeeded", attempts: 1 });
  expect(await numbersOf(desk, id)).toEqual(numbers);
  expect((await outcomeOf(desk, id)).log).toBe("scanned\n");
  expect(filesIn(state)).toEqual([]);
});

test("findings go under a fresh number when the live log had used some before the kill", async () => {
  const desk = newDesk();
  const { id, state, proxy } = await killedAt(desk, carries(0), false);
  const pending = join(state, "pending", readdirSync(join(state, "pending"))[0] ?? "");
  const kept = JSON.parse(readFileSync(pending, "utf8"));
  const { seq } = kept.progress.next_report;
  // As if it was killed just after it had kept the result, with one report of the log stored and one on its way.
  writeFileSync(pending, JSON.stringify({ ...kept, progress: { last_logs: "", faults: [] } }));
  const ref = { tenant: desk.tenant, job_id: id, lease_token: kept.lease.lease_token };
  await desk.runner.report({ ...ref, seq, logs: "early\n" });
  proxy.next("report", {});
  proxy.rule = ({ route }) =>
    route === "report" ? { holdRequest: desk.runner.report({ ...ref, seq: seq + 1, logs: "late\n" }) } : undefined;
  await restart(desk, state, `${id} succeeded`);

  expect(await numbersOf(desk, id)).toEqual(numbers);
});

test("a report that was refused before the kill still fails the job", async () => {
  const desk = newDesk();
  const firewall = (call: Call) => (carries(0)(call) ? { answer: { status: 403 } } : undefined);
  const { id, state } = await killedAt(desk, carries(10), true, firewall);

  expect(await restart(desk, state, `${id} failed`)).toMatch(/kept in .*was refused/);
  expect(await numbersOf(desk, id)).toEqual(numbers.slice(5));
});

test("a result in the form that release 0.1 left on disk is delivered, with its outputs", async () => {
  const [desk, state, name] = [newDesk(), scratchFolder(), "20260101T000000000Z-job-abcdef"];
  const id = await desk.submit();
  const lease = await desk.runner.lease({ tenant: desk.tenant, runner_id: "r", executor: "shell", lease_ttl_secs: 60 });
  const progress = { last_logs: "scanned\n", faults: [], outputs: ["d/a"] };
  const files = {
    [`pending/${name}.0123456789ab`]: JSON.stringify({ url: desk.service.url, lease, progress }),
    [`results/${name}/result.json`]: JSON.stringify({ job_id: id, status: "succeeded", logs: "", findings: found }),
    [`results/${name}/outputs/d/a`]: "1",
  };
  cpSync(folderWith(files), state, { recursive: true });
  await restart(desk, state, `${id} succeeded`);

  expect(await outcomeOf(desk, id)).toMatchObject({ findings: found, log: "scanned\n" });
  expect([await outputsOf(desk, id), filesIn(state)]).toEqual([{ "d/a": "1" }, []]);
});

test("of two runners that start on one folder, one delivers, and before it polls", async () => {
  const desk = newDesk();
  const { id, state, proxy } = await killedAt(desk, carries(5), true);
  const earlier = proxy.calls.length;
  const runners = ["a", "b"].map((name) => startRunner(desk, ["false"], ["--state-dir", state, "--runner-id", name]));
  await until(() => runners.some(({ stdout }) => stdout.includes(`${id} succeeded`)));
  for (const runner of runners) runner.interrupt();
  await Promise.all(runners.map(({ exited }) => exited));

  const resumed = runners.map(({ stdout }) => stdout.includes("resumed"));
  expect(resumed.filter(Boolean)).toHaveLength(1);
  const calls = proxy.calls.slice(earlier);
  const before = calls.slice(
    0,
    calls.findIndex(({ route }) => route === "complete"),
  );
  expect(before.filter(({ body }) => body.includes(`"runner_id":"${resumed[0] ? "a" : "b"}"`))).toEqual([]);
  expect(await numbersOf(desk, id)).toEqual(numbers);
});

test("a runner leaves the result of a living one alone, and takes it over once that one gives up", async () => {
  const desk = newDesk();
  // Too long for a socket's path.
  const [proxy, id, state] = [await desk.proxy(), await desk.submit(), join(scratchFolder(), "x".repeat(120))];
  let giveUp = () => {};
  proxy.next("complete", { holdRequest: new Promise<void>((resolve) => (giveUp = resolve)), ...revoked });
  const first = startRunner(desk, sh(FOUND), ["--state-dir", state]);
  await until(() => proxy.callsTo("complete")[0]);
  const second = startRunner(desk, ["false"], ["--state-dir", state, "--no-doorbell"]);
  await until(() => proxy.callsTo("lease").length >= 3);
  expect(second.stdout).toMatch(/^\S+ Waiting up to 45 s for another runner.*\n$/);
  for (const part of ["results", "pending"]) expect(statSync(join(state, part)).mode & 0o077).toBe(0);

  giveUp();
  await until(() => second.stdout.includes(`${id} succeeded`));
  for (const runner of [first, second]) runner.interrupt();
  await Promise.all([first.exited, second.exited]);

  expect(await outcomeOf(desk, id)).toMatchObject({ status: "succeeded", findings: found });
});

test("a result whose job has ended meanwhile arrives as a late result, with each finding once", async () => {
  const desk = newDesk();
  const { id, state } = await killedAt(desk, carries(5), true);
  await desk.admin.cancel({ tenant: desk.tenant, id, force: true });
  const [, late = ""] = /arrived as (\S+)\)/.exec(await restart(desk, state, "arrived as")) ?? [];

  expect([await numbersOf(desk, late), filesIn(state)]).toEqual([numbers, []]);
});

test("a late delivery that is cut short goes on, and never goes back to the first job", async () => {
  const desk = newDesk();
  const { id, state, proxy } = await killedAt(desk, carries(0), false);
  await lapse(desk, id, (secs) => (aheadMs += secs * 1000));
  // As while another job has the key.
  const refuse = ({ route }: Call) => (route === "reclaim" ? answer(200, { reclaimed: false }) : undefined);
  const left = await runUntil(desk, proxy, state, carries(15), false, refuse);
  const reclaims = () => proxy.callsTo("reclaim").filter(({ body }) => body.includes(id)).length;
  const earlier = reclaims();
  const told = await restart(desk, left, `${id} resumed`);

  expect(reclaims()).toBe(earlier);
  expect(await numbersOf(desk, /arrived as (\S+)\)/.exec(told)?.[1] ?? "")).toEqual(numbers);
});

test("a result that the service knows nothing of stays, and its path is printed", async () => {
  const desk = newDesk();
  const { id, state, proxy } = await killedAt(desk, carries(0), false);
  await desk.admin.cancel({ tenant: desk.tenant, id, force: true });
  proxy.next("lateResult", answer(200, { accepted: false, reason: "unknown_lease" }));
  const [, path = ""] = /kept in (\S+)\)/.exec(await restart(desk, state, "kept in")) ?? [];

  expect(JSON.parse(readFileSync(path, "utf8")).findings).toHaveLength(numbers.length);
  expect(readdirSync(join(state, "pending"))).toEqual([]);
});

test.for(["service", "tenant"])("a result is not sent by a runner of another %s", async (other) => {
  const desk = newDesk();
  const { state, proxy } = await killedAt(desk, carries(0), false);
  const { calls } = other === "service" ? await desk.proxy() : proxy;
  const earlier = calls.length;
  await restart(
    desk,
    state,
    `waits for a runner of ${desk.tenant} at ${proxy.url}`,
    other === "tenant" ? ["-t", "other"] : [],
  );

  expect(calls.slice(earlier).filter(({ body }) => body.includes("lease_token"))).toEqual([]);
  expect(readdirSync(join(state, "pending"))).toHaveLength(1);
});

test.for(["", '{"lease": '])("a result whose note is %j stays, and the runner goes on", async (text) => {
  const desk = newDesk();
  const { state } = await killedAt(desk, carries(0), false);
  writeFileSync(join(state, "pending", readdirSync(join(state, "pending"))[0] ?? ""), text);
  const [, path = ""] = /result in (\S+) cannot/.exec(await restart(desk, state, "cannot be delivered")) ?? [];

  expect(readdirSync(path)).toContain("result.json");
});

test("a stop leaves a result that cannot get through for the next start", async () => {
  const desk = newDesk();
  const { id, state, proxy } = await killedAt(desk, carries(0), false);
  proxy.rule = ({ route }) => (route === "signOff" ? undefined : { holdRequest: never });
  const runner = startRunner(desk, ["false"], ["--state-dir", state]);
  await until(() => runner.stdout.includes("resumed"));
  runner.interrupt();
  runner.clock.advance(10_000);
  expect([await runner.exited, runner.stdout]).toEqual([0, expect.stringContaining("at the next start")]);

  proxy.rule = () => undefined;
  await restart(desk, state, `${id} succeeded`);
  expect(await numbersOf(desk, id)).toEqual(numbers);
});

test("a job does not run again if its lease lapses after its program ended, before the result was read", async () => {
  const desk = newDesk();
  const [proxy, id, folder] = [await desk.proxy(), await desk.submit(), scratchFolder()];
  proxy.rule = ({ route }) => (route === "heartbeat" ? { holdRequest: never } : undefined);
  // What the program leaves behind holds the runner up, as a large report would.
  const leftover = "(trap 'touch ended' TERM; touch ready; until [ -e go ]; do sleep 0.02; done) &";
  const script = `${FOUND}; cd "$1"; ${leftover} until [ -e ready ]; do sleep 0.02; done`;
  const runner = startRunner(desk, sh(script, folder), ["--kill-after-secs", "45"]);
  await until(() => existsSync(join(folder, "ended")));
  runner.clock.advance(60_000);
  await lapse(desk, id, (secs) => (aheadMs += secs * 1000));
  runner.interrupt();
  writeFileSync(join(folder, "go"), "");

  expect(await runner.exited).toBe(0);
  expect(await desk.admin.getJob({ tenant: desk.tenant, id })).toMatchObject({ status: "succeeded", attempts: 1 });
});

test("a runner does not take the lapsed job whose result another on its folder is about to reclaim", async () => {
  const desk = newDesk();
  const { id, state, proxy } = await killedAt(desk, carries(0), false);
  await lapse(desk, id, (secs) => (aheadMs += secs * 1000));
  let letThrough = () => {};
  const holdRequest = new Promise<void>((resolve) => (letThrough = resolve));
  proxy.rule = ({ route }) => (route === "reclaim" ? { holdRequest } : undefined);
  const first = startRunner(desk, ["false"], ["--state-dir", state]);
  await until(() => first.stdout.includes("resumed"));
  const second = startRunner(desk, ["false"], ["--state-dir", state]);
  await until(() => second.stdout);
  letThrough();
  await until(() => /succeeded|lease_lost/.test(first.stdout));
  for (const runner of [first, second]) runner.interrupt();
  await Promise.all([first.exited, second.exited]);

  expect(await desk.admin.getJob({ tenant: desk.tenant, id })).toMatchObject({ status: "succeeded", attempts: 1 });
});
