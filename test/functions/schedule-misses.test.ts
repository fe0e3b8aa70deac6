import { expect } from "vitest";
import { type Service, isolatedTest as test } from "../support/api.ts";

const HOUR = 3600;
const at = (time: string) => `2030-01-01T${time}:00.000Z`;

const put = (api, fields = {}) =>
  api.control("PUT", "/schedules/scan", { cron: "0 * * * *", timezone: "UTC", items: [{ job: api.job() }], ...fields });
const view = (api) => api.get("/schedules/scan");
const stored = (service: Service) => service.database().collection("schedules").findOne();

function sweepAfter(service: Service, secs: number) {
  service.advance(secs);
  return service.sweep();
}

test("a schedule whose job no runner takes says so, until a time submits it again", async ({ api, service }) => {
  await put(api);
  for (const _ of [1, 2, 3]) await sweepAfter(service, HOUR);
  const [{ job }] = await api.all("/jobs");
  const missed = { since: at("02:00"), times: 2, reason: "unfinished", job_id: job.id };
  expect(await view(api)).toMatchObject({ last_fired_at: at("01:00"), missed });

  await api.control("POST", "/schedules/scan/run");
  expect((await put(api)).body).toMatchObject({ last_fired_at: at("01:00"), missed });

  await api.complete(await api.take());
  await sweepAfter(service, HOUR);
  expect(await view(api)).toMatchObject({ last_fired_at: at("04:00") });
  expect(await view(api)).not.toHaveProperty("missed");
});

test("one item that is stuck is a miss, which names the step that it waits for", async ({ api, service }) => {
  const items = [{ job: api.job() }, { steps: [{ job: api.job() }, { job: api.job() }] }];
  await put(api, { cron: "0,30 1 * * *", items });
  await sweepAfter(service, HOUR);
  for (const _ of ["job", "first step"]) await api.complete(await api.take());
  const { job } = (await api.all("/jobs")).find(({ status }) => status === "queued");
  await sweepAfter(service, 1800);

  const missed = { since: at("01:30"), times: 1, reason: "unfinished", job_id: job.id };
  expect(await view(api)).toMatchObject({ last_fired_at: at("01:30"), missed });
});

test.for([
  ["schedule", "/schedules/scan", "paused"],
  ["tenant", "", "tenant_paused"],
])("a paused %s shows what it misses, and a resume fires none of it", async ([, path, reason], { api, service }) => {
  await put(api);
  await api.control("POST", `${path}/pause`);
  await sweepAfter(service, HOUR);
  service.advance(2 * HOUR + 60);
  expect((await put(api)).body.missed).toEqual({ since: at("01:00"), times: 3, reason });

  await api.control("POST", `${path}/resume`);
  await service.sweep();
  expect(await api.all("/jobs")).toEqual([]);
  expect(await view(api)).not.toHaveProperty("missed");

  await sweepAfter(service, HOUR);
  expect(await api.all("/jobs")).toHaveLength(1);
});

test("a PUT that ends a pause fires no missed time either", async ({ api, service }) => {
  await put(api, { paused: true });
  service.advance(HOUR + 60);
  expect((await put(api, { paused: false })).body.next_at).toBe(at("02:00"));
  await service.sweep();
  expect(await api.all("/jobs")).toEqual([]);
});

test("a resume of what is not paused drops no time", async ({ api, service }) => {
  await put(api);
  service.advance(HOUR + 1);
  for (const path of ["/resume", "/schedules/scan/resume"]) await api.control("POST", path);
  await service.sweep();
  expect(await api.all("/jobs")).toHaveLength(1);
});

test.for([
  [HOUR, 1, undefined],
  [HOUR + 1, 0, { since: at("02:00"), times: 2, reason: "late" }],
] as const)("without a window, a time %i s old submits %i jobs", async ([secs, jobs, missed], { api, service }) => {
  await put(api, { cron: "0 2 * * *" });
  await sweepAfter(service, 26 * HOUR + secs);
  expect(await api.all("/jobs")).toHaveLength(jobs);
  expect((await view(api)).missed).toEqual(missed);

  await api.control("POST", "/schedules/scan/run");
  expect(await view(api)).not.toHaveProperty("missed");
});

test("a schedule that no sweep reaches says so, even after a year of minutes", async ({ api, service }) => {
  await put(api, { cron: "* * * * *" });
  service.advance(120);
  expect(await view(api)).not.toHaveProperty("missed");

  service.advance(365 * 24 * HOUR - 120);
  const missed = { since: at("00:01"), times: 525_600, reason: "not_swept" };
  expect((await put(api, { cron: "* * * * *" })).body.missed).toEqual(missed);
  expect(await api.all("/schedules")).toMatchObject([{ missed }]);
});

test("the sweep records what a paused tenant misses", async ({ api, service }) => {
  await put(api);
  await api.control("POST", "/pause");
  await sweepAfter(service, HOUR);
  expect((await stored(service))?.missed).toEqual({ since: new Date(at("01:00")), times: 1, reason: "tenant_paused" });
});

test("a tenant's pause leaves the times that were missed before it", async ({ api, service }) => {
  await put(api);
  for (const _ of [1, 2]) await sweepAfter(service, HOUR);
  const { missed } = await view(api);
  await api.control("POST", "/pause");
  for (const _ of [3, 4]) await sweepAfter(service, HOUR);
  expect((await view(api)).missed).toEqual({ since: at("02:00"), times: 3, reason: "tenant_paused" });

  await api.control("POST", "/resume");
  expect((await view(api)).missed).toEqual(missed);
  await sweepAfter(service, HOUR);
  expect((await view(api)).missed).toEqual({ ...missed, times: 2 });
});

test.for(["window", "queue timeout", "flow"])(
  "jobs that expire unleased are missed times, until one is leased: %s",
  async (kind, { api, service }) => {
    const job = api.job();
    const fields = {
      window: { window_secs: 1800 },
      "queue timeout": { items: [{ job, options: { queue_ttl_secs: 60 } }] },
      flow: { window_secs: 1800, items: [{ exclusive_key: "plc", steps: [{ job }, { job, always: true }] }] },
    }[kind];
    await put(api, fields);
    await sweepAfter(service, HOUR);
    expect(await view(api)).not.toHaveProperty("missed");

    await sweepAfter(service, HOUR / 2);
    const [expired] = await api.all("/jobs?status=expired");
    const missed = { since: at("01:00"), times: 1, reason: "not_leased" };
    expect((await view(api)).missed).toEqual({ ...missed, job_id: expired.job.id });

    for (const secs of [HOUR / 2, HOUR]) await sweepAfter(service, secs);
    expect(await api.all("/schedules")).toMatchObject([
      { last_fired_at: at("03:00"), missed: { ...missed, times: 2 } },
    ]);

    const lease = await api.take();
    expect(await view(api)).not.toHaveProperty("missed");
    await api.complete(lease);
    await sweepAfter(service, HOUR);
    expect((await view(api)).missed?.reason).not.toBe("not_leased");
  },
);

test("an item that runs hides none that no runner takes, and a time counts once", async ({ api, service }) => {
  const untaken = (label: string) => ({ job: api.job(undefined, { labels: [label] }) });
  await put(api, { window_secs: 1800, items: [{ job: api.job() }, untaken("x"), untaken("y")] });
  for (const _ of [1, 2, 3]) {
    await sweepAfter(service, HOUR);
    await api.complete(await api.take());
  }
  expect((await view(api)).missed).toMatchObject({ since: at("01:00"), times: 2, reason: "not_leased" });
});

test("times that were skipped for a job count with it once it has expired", async ({ api, service }) => {
  await put(api, { items: [{ job: api.job(), options: { queue_ttl_secs: 2.5 * HOUR } }] });
  for (const _ of [1, 2, 3, 4]) await sweepAfter(service, HOUR);
  expect((await view(api)).missed).toMatchObject({ since: at("01:00"), times: 3, reason: "not_leased" });
});
