import { expect } from "vitest";
import { runSweep } from "../../functions/sweep/run.ts";
import { isolatedTest, refusal, test } from "../support/api.ts";
import { servicesFor } from "../support/functions.ts";

/** Every step but "load" is marked always. The job "next" waits for the same device. */
async function begin(api, ids = ["load", "restore"], fields = {}) {
  const steps = ids.map((id) => ({ job: api.job(id), always: id !== "load" }));
  expect((await api.admin("POST", "/flows", { id: "flow", exclusive_key: "plc", steps, ...fields })).status).toBe(201);
  const lease = await api.take();
  await api.add("next", {}, { exclusive_key: "plc", priority: 10 });
  return lease;
}

async function runs(api, id: string, status = "succeeded") {
  const lease = await api.take();
  expect(lease.job.id).toBe(id);
  await api.complete(lease, { status });
}

async function block(api, restores = ["restore"]) {
  await api.complete(await begin(api, ["load", ...restores]));
  for (const id of restores) await runs(api, id, "failed");
}

async function retry(api, id: string): Promise<string> {
  const { status, body } = await api.control("POST", `/jobs/${id}/retry`);
  expect(status).toBe(201);
  return body.job.id;
}

const free = (api) => api.control("POST", "/flows/flow/free");
const expectNoJob = async (api) => expect((await api.poll()).status).toBe(204);

test("a device that was not restored stays held until a retry succeeds", async ({ api, service }) => {
  await block(api);
  await expectNoJob(api);
  const since = service.clock().toISOString();
  expect(await api.get("/flows/flow")).toMatchObject({ status: "failed", blocked: true });
  expect((await api.get("/stats")).blocked_flows).toEqual([
    { flow_id: "flow", exclusive_key: "plc", job_id: "restore", since },
  ]);
  expect((await api.view("next")).waiting).toMatchObject({
    reason: "key_held",
    held_by: "restore",
    detail: expect.stringMatching(/retry the step restore.*free the flow/),
  });

  service.advance(5);
  const second = await retry(api, "restore");
  expect(await api.control("POST", "/jobs/restore/retry")).toMatchObject({
    status: 200,
    body: { job: { id: second } },
  });
  expect((await api.get("/stats")).blocked_flows).toMatchObject([{ job_id: second, retrying: true, since }]);
  await runs(api, second, "failed");
  await expectNoJob(api);

  const { body } = await api.control("POST", "/bulk", { action: "retry", ids: ["load", second] });
  expect(body.items).toMatchObject([{ outcome: "conflict" }, { outcome: "done" }]);
  for (const id of [body.items[1].new_id, "next"]) await runs(api, id);
  const flow = await api.get("/flows/flow");
  expect(flow.blocked).toBeUndefined();
  expect(flow.retries).toMatchObject([{ flow: { step: 2 } }, { flow: { step: 2 }, retry_of: second }]);
  expect((await api.get("/stats")).blocked_flows).toEqual([]);
});

test("with several such steps each must succeed, and their retries run one at a time", async ({ api }) => {
  await block(api, ["restore", "restart"]);
  const [restart, restore] = [await retry(api, "restart"), await retry(api, "restore")];
  const lease = await api.take();
  expect(lease.job.id).toBe(restart);
  await expectNoJob(api);
  await api.complete(lease);
  for (const id of [restore, "next"]) await runs(api, id);
});

test("a first step that is marked always can be retried too, after the other steps", async ({ api }) => {
  await api.complete(await begin(api, ["prepare", "restore"]), { status: "failed" });
  for (const id of ["restore", await retry(api, "prepare"), "next"]) await runs(api, id);
});

test("freeing skips a retry that is queued, and is safe to repeat", async ({ api }) => {
  await block(api);
  const queued = await retry(api, "restore");
  for (const _ of ["once", "again"]) expect((await free(api)).body).not.toHaveProperty("blocked");
  expect(await api.view(queued)).toMatchObject({ end_reason: "skipped" });
  expect(await api.control("POST", `/jobs/${queued}/retry`)).toMatchObject(refusal(409, "conflict"));
  await runs(api, "next");
});

test("a flow is not freed while one of its jobs may drive the device", async ({ api }) => {
  const load = await begin(api);
  expect(await free(api)).toMatchObject(refusal(409, "conflict"));
  await api.complete(load);
  await runs(api, "restore", "failed");
  await retry(api, "restore");
  await api.take();
  expect(await free(api)).toMatchObject(refusal(409, "conflict"));
  await expectNoJob(api);
});

test("only force cancels a restoring step, and the key is freed when the flow has ended", async ({ api }) => {
  const load = await begin(api);
  expect(await api.control("POST", "/jobs/restore/cancel")).toMatchObject(refusal(409, "conflict"));
  const { body } = await api.control("POST", "/bulk", { action: "cancel", ids: ["restore", "load"] });
  expect(body.items).toMatchObject([{ outcome: "conflict" }, { outcome: "done" }]);
  await api.control("POST", "/jobs/restore/cancel", { force: true });
  await expectNoJob(api);
  await api.complete(load);
  await runs(api, "next");
});

test.for(["queued", "held"])("cancelling a %s retry by force leaves the flow blocked", async (state, { api }) => {
  await block(api);
  const id = await retry(api, "restore");
  if (state === "held") await api.take();
  expect((await api.control("POST", `/jobs/${id}/cancel`, { force: true })).body.status).toBe("cancelled");
  await expectNoJob(api);
  expect(await api.get("/flows/flow")).toMatchObject({ blocked: true, blocked_by: { job_id: id } });
  for (const next of [await retry(api, id), "next"]) await runs(api, next);
});

test("a flow that begins without its restoring step ends blocked", async ({ api }) => {
  const steps = [{ job: api.job("load") }, { job: api.job("restore"), always: true }];
  await api.admin("POST", "/flows", { id: "flow", exclusive_key: "plc", steps });
  expect((await api.control("POST", "/jobs/restore/cancel")).status).toBe(200);
  await runs(api, "load");
  expect((await api.get("/flows/flow")).blocked).toBe(true);
});

test("a step that was given no id is retried like any other", async ({ api }) => {
  const steps = [{ job: api.job("load") }, { job: api.job(), always: true }];
  const { id } = (await api.admin("POST", "/flows", { exclusive_key: "plc", steps })).body.steps[1].job;
  await runs(api, "load");
  await runs(api, id, "failed");
  await runs(api, await retry(api, id));
});

test("a flow without a key is never blocked", async ({ api }) => {
  await api.complete(await begin(api, undefined, { exclusive_key: undefined }));
  await runs(api, "next");
  await runs(api, "restore", "failed");
  expect(await api.get("/flows/flow")).not.toHaveProperty("blocked");
  expect(await api.control("POST", "/jobs/restore/retry")).toMatchObject(refusal(409, "conflict"));
});

test.for([2, 3])("a restoring step that format %i queued waits without limit", async (format, { api, service }) => {
  await api.complete(await begin(api));
  const limit = { queue_expires_at: service.clock(), turn_ends_at: service.clock() };
  if (format === 2) await (await service.tenant(api.tenant)).jobs.updateOne({ "job.id": "restore" }, { $set: limit });
  service.advance(10 * 86_400);
  await service.sweep();
  await runs(api, "restore");
});

isolatedTest(
  "a blocked flow is counted for the alarm, and is purged only once it is freed",
  async ({ api, service }) => {
    const settings = { MONGODB_DATABASE: service.prefix, WERKBANK_RETENTION_DAYS: "1" };
    const sweeper = servicesFor(settings, { clock: service.clock });
    await block(api);
    await runs(api, await retry(api, "restore"), "failed");
    service.advance(100_000);
    expect(await runSweep(sweeper, 50_000)).toMatchObject({ BlockedFlows: 1, JobsPurged: 0 });
    await free(api);
    expect(await runSweep(sweeper, 50_000)).toMatchObject({ BlockedFlows: 0, JobsPurged: 3 });
  },
);
