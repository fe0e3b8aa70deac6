import { describe, expect } from "vitest";
import { runSweep } from "../../functions/sweep/run.ts";
import { apiOf, isolatedTest, refusal, test } from "../support/api.ts";
import { servicesFor } from "../support/functions.ts";
import { times } from "../support/queue.ts";

/** Load, probe and restore, of 600 s each. `more` is added to the steps of those names. */
function flowOf(api, fields = {}, more = {}) {
  const step = (id: string) => ({ job: api.job(id), always: id === "restore", ...more[id] });
  return { id: "flow", exclusive_key: "plc", steps: ["load", "probe", "restore"].map(step), ...fields };
}

async function submit(api, fields = {}, more = {}) {
  const reply = await api.admin("POST", "/flows", flowOf(api, fields, more));
  expect(reply.status, reply.text).toBe(201);
  return reply.body;
}

async function stateOf(api) {
  const { status, steps } = await api.get("/flows/flow");
  return `${status}: ${steps.map((step) => (step.end_reason === "skipped" ? "skipped" : step.status)).join(" ")}`;
}

async function runs(api, id: string, result = {}) {
  const lease = await api.take();
  expect(lease.job.id).toBe(id);
  await api.complete(lease, result);
}

const addStranger = (api) => api.add("stranger", {}, { exclusive_key: "plc", priority: 10 });
const inSecs = (service, secs: number) => new Date(service.clock().getTime() + secs * 1000).toISOString();

test("steps run in order, and nothing else gets the device between them or between attempts", async ({ api }) => {
  const view = await submit(api, {}, { load: { options: { retry_failed: true } } });
  expect(view).toMatchObject({
    status: "queued",
    steps: [{ flow: { id: "flow", step: 1 } }, { waiting: { reason: "previous_step" } }, {}],
  });
  expect((await api.get("/stats")).queues).toMatchObject([{ ready: 1 }]);

  const first = await api.take();
  await addStranger(api);
  await api.runner("release", api.ref(first));
  expect((await api.view("load")).waiting.reason).toBe("in_line");
  expect((await api.view("stranger")).waiting).toMatchObject({
    held_by: "load",
    detail: expect.stringContaining("flow flow"),
  });
  await runs(api, "load", { status: "failed" });
  await runs(api, "load");
  expect(await stateOf(api)).toBe("running: succeeded queued queued");
  for (const id of ["probe", "restore", "stranger"]) await runs(api, id);
  expect(await stateOf(api)).toBe("succeeded: succeeded succeeded succeeded");
});

test("a flow waits for a device that a job holds, and holds none before its first lease", async ({ api }) => {
  await submit(api);
  await addStranger(api);
  const stranger = await api.take();
  expect((await api.view("load")).waiting).toMatchObject({ reason: "key_held", held_by: "stranger" });
  expect((await api.poll()).status).toBe(204);
  await api.complete(stranger);
  await runs(api, "load");
});

test("after a failure later steps are skipped at once, but for one that must always run", async ({ api }) => {
  await submit(api);
  await runs(api, "load", { status: "failed" });
  await addStranger(api);
  expect(await stateOf(api)).toBe("running: failed skipped queued");
  for (const id of ["restore", "stranger"]) await runs(api, id);
  expect(await stateOf(api)).toBe("failed: failed skipped succeeded");
  expect(await api.control("POST", "/jobs/load/retry")).toMatchObject(refusal(409, "conflict"));
});

describe("a cancel", () => {
  const cancel = (api, body = {}) => api.control("POST", "/flows/flow/cancel", body);

  test("of a flow that has not begun runs nothing", async ({ api }) => {
    await submit(api, {}, { load: { always: true } });
    expect((await cancel(api)).body.status).toBe("cancelled");
    expect(await stateOf(api)).toBe("cancelled: cancelled skipped skipped");
    expect((await api.all("/jobs")).map(({ cancel_requested }) => cancel_requested)).toEqual([true, true, true]);
  });

  test("of a flow asks its runner to stop, and keeps the device for the step that restores it", async ({ api }) => {
    await submit(api);
    const load = await api.take();
    await addStranger(api);
    await cancel(api);
    expect((await api.beat(load)).body).toMatchObject({ cancelled: true });
    expect((await api.poll()).status).toBe(204);
    await api.complete(load);
    const restore = await api.take();
    await cancel(api, { force: true });
    expect((await api.beat(restore)).body).toMatchObject({ cancelled: false });
    await api.complete(restore);
    expect(await stateOf(api)).toBe("cancelled: succeeded skipped succeeded");
  });

  test("by force opens the restoring step at once, which only a forced cancel of that job stops", async ({ api }) => {
    await submit(api);
    await api.take();
    await addStranger(api);
    await cancel(api, { force: true });
    expect((await api.view("restore")).waiting.reason).toBe("in_line");
    await api.control("POST", "/jobs/restore/cancel", { force: true });
    expect(await stateOf(api)).toBe("cancelled: cancelled skipped cancelled");
    await runs(api, "stranger");
  });

  test("of a later step lets those before it run", async ({ api }) => {
    await submit(api, {}, { restore: { always: false } });
    await api.control("POST", "/jobs/probe/cancel");
    expect(await stateOf(api)).toBe("queued: queued cancelled skipped");
    await runs(api, "load");
    expect(await stateOf(api)).toBe("cancelled: succeeded cancelled skipped");
  });
});

describe("a submit", () => {
  test("is safe to repeat and to race, also without ids for the steps", async ({ api }) => {
    await api.add("tenant", { executor: "k8s" });
    const flow = { id: "flow", steps: times(3, () => ({ job: api.job(undefined, { labels: ["a", "b"] }) })) };
    const replies = await Promise.all(times(4, () => api.admin("POST", "/flows", flow)));
    expect(replies.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([200, 200, 200, 201]);
    expect(await api.all("/jobs")).toHaveLength(4);
    expect(await api.admin("POST", "/flows", { ...flow, exclusive_key: "other" })).toMatchObject(
      refusal(409, "conflict"),
    );
  });

  test("with a step's id that is taken stores nothing, and can be mended", async ({ api }) => {
    await api.add("probe", { executor: "k8s" });
    const { status, body } = await api.admin("POST", "/flows", flowOf(api));
    expect([status, body.detail]).toEqual([409, expect.stringContaining("probe")]);
    expect(await api.all("/jobs")).toHaveLength(1);
    await submit(api, {}, { probe: { job: api.job("probe-2") } });
    expect((await api.submit("load")).status, "a job with a step's id and document").toBe(409);
  });

  test("that broke off stores no more steps once the flow has ended, since nothing would end them", async ({
    api,
    service,
  }) => {
    await submit(api);
    const jobs = service.database(api.tenant).collection("werkbank_jobs");
    await jobs.deleteMany({ "flow.step": { $gt: 1 } });
    await jobs.updateOne({}, { $set: { route: "" }, $unset: { "flow.is_stored": 1 } });
    await api.control("POST", "/flows/flow/cancel", {});

    const { status, body } = await api.admin("POST", "/flows", flowOf(api));

    expect([status, body.detail]).toEqual([409, expect.stringContaining("ended before all its steps were stored")]);
    expect(await api.all("/jobs")).toHaveLength(1);
  });

  test("that crashes after storing steps of a flow just cancelled leaves none queued", async ({ api, service }) => {
    await submit(api);
    const jobs = service.database(api.tenant).collection("werkbank_jobs");
    const rest = await jobs.find({ "flow.step": { $gt: 1 } }).toArray();
    await jobs.deleteMany({ "flow.step": { $gt: 1 } });
    await jobs.updateOne({}, { $set: { route: "" }, $unset: { "flow.is_stored": 1 } });
    await api.control("POST", "/flows/flow/cancel", {});
    await jobs.insertMany(rest);

    service.advance(60);
    await service.sweep();

    expect(await stateOf(api)).toBe("cancelled: cancelled skipped skipped");
    expect(await jobs.countDocuments({ "flow.is_open": true })).toBe(0);
  });

  test.for([
    [{ options: { exclusive_key: "k" } }, "steps.1.options.exclusive_key"],
    [{ options: { not_after: "2031-01-01T00:00:00Z" } }, "steps.1.options.not_after"],
    [{ options: { run_at: "2030-06-01T00:00:00Z" } }, "steps.1.options.run_at"],
    [{ alwys: true }, "steps.1.alwys"],
  ] as const)("refuses a second step with %j", async ([probe, path], { api }) => {
    expect(await api.admin("POST", "/flows", flowOf(api, {}, { probe }))).toMatchObject(refusal(422, "invalid", path));
  });

  test("refuses two tenants, one id twice, and a single step", async ({ api }) => {
    const withProbe = (job) => api.admin("POST", "/flows", flowOf(api, {}, { probe: { job } }));
    expect(await withProbe(api.job("probe", { tenant: "other" }))).toMatchObject(
      refusal(422, "invalid", "steps.1.job.tenant"),
    );
    expect(await withProbe(api.job("load"))).toMatchObject(refusal(422, "invalid", "steps.1.job.id"));
    expect(await api.admin("POST", "/flows", { steps: [{ job: api.job() }] })).toMatchObject(
      refusal(422, "invalid", "steps"),
    );
  });
});

describe("time", () => {
  /** Sweeps twice, since after a gap the first takes no lease. */
  async function pass(service, secs: number) {
    service.advance(secs - 60);
    await service.sweep();
    service.advance(60);
    await service.sweep();
  }

  test("silence does not end a step's lease before its deadline, and its runner can then reclaim it", async ({
    api,
    service,
  }) => {
    await submit(api);
    await runs(api, "load");
    const probe = await api.take({ lease_ttl_secs: 1 });
    await pass(service, 659);
    expect((await api.view("probe")).status).toBe("leased");
    await pass(service, 60);
    expect((await api.view("probe")).status).toBe("queued");
    const { body } = await api.runner("reclaim", { ...api.ref(probe), lease_ttl_secs: 1 });
    expect(body.expires_in_secs).toBeGreaterThan(600);
  });

  test("a step waits an hour for its runner, releases or not, and a restoring one as long as it asks", async ({
    api,
    service,
  }) => {
    await submit(api, {}, { restore: { options: { queue_ttl_secs: 1_000_000 } } });
    await runs(api, "load");
    await addStranger(api);
    service.advance(3000);
    await api.runner("release", api.ref(await api.take()));
    await pass(service, 600);
    expect(await stateOf(api)).toBe("running: succeeded expired queued");
    await pass(service, 900_000);
    expect(await stateOf(api)).toBe("running: succeeded expired queued");
    await pass(service, 100_000);
    expect(await stateOf(api)).toBe("expired: succeeded expired expired");
    expect((await api.poll()).status).toBe(204);
  });

  test("a flow starts only if all its timeouts fit its window", async ({ api, service }) => {
    await api.add("probe", { executor: "k8s" });
    const tight = await api.admin("POST", "/flows", flowOf(api, { not_after: inSecs(service, 1799) }));
    expect(tight, "checked before the ids").toMatchObject(refusal(422, "invalid", "not_after"));

    const flow = flowOf(api, { not_after: inSecs(service, 1800) }, { probe: { job: api.job("probe-2") } });
    expect((await api.admin("POST", "/flows", flow)).status).toBe(201);
    service.advance(1);
    expect((await api.poll()).status).toBe(204);
    await service.sweep();
    expect(await stateOf(api)).toBe("expired: expired skipped skipped");
    expect((await api.admin("POST", "/flows", flow)).status).toBe(200);
  });

  test("a step that no longer fits expires, and one that must always run does so past the window", async ({
    api,
    service,
  }) => {
    await submit(api, { not_after: inSecs(service, 1800) });
    const load = await api.take();
    service.advance(1201);
    await api.complete(load);
    service.advance(1000);
    await runs(api, "restore");
    expect(await stateOf(api)).toBe("expired: succeeded expired succeeded");
  });

  isolatedTest("retention takes no step before the flow has ended", async ({ service }) => {
    const api = apiOf(service, "acme");
    const sweeper = servicesFor(
      { MONGODB_DATABASE: service.prefix, WERKBANK_RETENTION_DAYS: "1" },
      { clock: service.clock },
    );
    await submit(api, {}, { probe: { job: api.job("probe", { timeout_secs: 200_000 }) } });
    await runs(api, "load");
    const probe = await api.take();
    service.advance(100_000);
    expect(await runSweep(sweeper, 50_000)).toMatchObject({ JobsPurged: 0 });
    await api.complete(probe);
    await runs(api, "restore");
    expect(await runSweep(sweeper, 50_000)).toMatchObject({ JobsPurged: 1 });
    expect((await api.control("GET", "/flows/flow")).status).toBe(404);
  });
});
