import { expect } from "vitest";
import { KiB } from "../../shared/contract/limits.ts";
import { aborted, gate, tenant, test, until, useService } from "./fixtures.ts";

useService();

/** Five fit in a report. */
const bulky = Array.from({ length: 17 }, (_, n) => ({ n, text: "x".repeat(100 * KiB) }));
const found = [{ title: "found" }];
const cutOff = () => ({ drop: "request" }) as const;

async function lapse(bench, id: string, status = "queued") {
  // After a gap, the sweep takes no lease for one period.
  await until(async () => {
    bench.pass(35);
    await bench.service.sweep();
    return (await bench.view(id)).status === status;
  });
  // Past the back-off, so that a poll would get it.
  bench.pass(120);
}

test("finished work whose lease lapsed is delivered, though a free slot would take the job again", async ({
  bench,
}) => {
  const id = await bench.submit();
  let runs = 0;
  const work = () => {
    if (runs++ === 0) bench.proxy.rule = cutOff;
    return { status: "succeeded", findings: found } as const;
  };
  bench.start(work, { concurrency: 2 });
  await until(() => bench.proxy.callsTo("complete")[0]);
  await lapse(bench, id);
  const reclaim = gate();
  bench.proxy.rule = ({ route }) => (route === "reclaim" ? { holdRequest: reclaim.opened } : undefined);
  await until(() => bench.proxy.callsTo("reclaim")[0]);
  const pauses = bench.clock.pauses.length;
  await until(() => bench.clock.pauses.length > pauses + 3);
  reclaim.open();

  expect(await bench.ended(id)).toMatchObject({ status: "succeeded", attempts: 1 });
  expect([runs, await bench.items(id)]).toEqual([1, found]);
  expect(await bench.event("reclaimed")).toMatchObject({ job: { id } });
});

test("a delivery goes on where the outage cut it, though the reclaim's reply is lost too", async ({ bench }) => {
  const id = await bench.submit();
  bench.proxy.next("report", {}, { drop: "reply" });
  bench.proxy.rule = () => (bench.proxy.callsTo("report").length >= 2 ? cutOff() : undefined);
  bench.start(() => ({ status: "succeeded", findings: bulky }));
  await until(() => bench.proxy.callsTo("report")[2]);
  await lapse(bench, id);
  bench.proxy.next("reclaim", { drop: "reply" });
  bench.proxy.rule = () => undefined;

  expect(await bench.ended(id)).toMatchObject({ status: "succeeded", attempts: 1 });
  expect((await bench.items(id)).map(({ n }) => n)).toEqual(bulky.map(({ n }) => n));
});

/** Finishes the work during an outage that outlasts the lease. The link is still down when this returns. */
async function finishUnheard(bench, result: object, options = {}, status = "queued") {
  const id = await bench.submit({}, options);
  const runner = bench.start(() => {
    bench.proxy.rule = cutOff;
    runner.stop();
    return { status: "succeeded", ...result };
  });
  await until(() => bench.proxy.callsTo("complete")[0] ?? bench.proxy.callsTo("report")[0]);
  await lapse(bench, id, status);
  return id;
}

test.for([403, 404])("a firewall's %i on a reclaim is waited out", async (status, { bench }) => {
  const id = await finishUnheard(bench, { findings: found });
  bench.proxy.next("reclaim", ...Array(3).fill({ answer: { status } }));
  bench.proxy.rule = () => undefined;

  expect(await bench.event("ended")).toMatchObject({ outcome: "succeeded" });
  expect([(await bench.view(id)).attempts, await bench.items(id)]).toEqual([1, found]);
});

test("the result goes to the listener once the token is refused", async ({ bench }) => {
  await finishUnheard(bench, { findings: found });
  bench.proxy.rule = () => ({ answer: { status: 401 } });

  expect(await bench.event("ended")).toMatchObject({ outcome: "abandoned", undelivered: { findings: found } });
});

test("a result arrives late after a lapse on the last attempt, past a firewall and a lost reply", async ({ bench }) => {
  const id = await finishUnheard(bench, { findings: found, logs: "done" }, { max_attempts: 1 }, "expired");
  bench.proxy.next("lateResult", { answer: { status: 403 } }, { answer: { status: 403 } }, { drop: "reply" });
  bench.proxy.rule = () => undefined;

  const { lateJobId = "", undelivered } = await bench.event("ended");
  expect(await bench.view(lateJobId)).toMatchObject({ status: "succeeded", late_result_of: id });
  expect([await bench.items(lateJobId), await bench.log(lateJobId), undelivered]).toEqual([found, "done", undefined]);
});

test("a late result holds each finding once, though each lease ends after another report", async ({ bench }) => {
  await bench.submit();
  const client = { ...bench.runner };
  client.report = async (request, options) => {
    const ack = await bench.runner.report(request, options);
    if (request.findings && request.seq === ack.next_seq - 1 && !cancelled.has(request.seq)) {
      cancelled.add(request.seq);
      await bench.direct.cancel({ tenant, id: request.job_id, force: true });
    }
    return ack;
  };
  const cancelled = new Set<number>();
  bench.start(() => ({ status: "succeeded", findings: bulky }), { client });

  const { lateJobId = "" } = await bench.event("ended");
  expect((await bench.items(lateJobId)).map(({ n }) => n)).toEqual(bulky.map(({ n }) => n));
  expect(cancelled.size).toBe(3);
});

test("a slow delivery gets more time at the job's deadline", async ({ bench }) => {
  const id = await bench.submit({ timeout_secs: 30 });
  const link = gate();
  bench.proxy.next("complete", { holdRequest: link.opened });
  bench.start(() => ({ status: "succeeded", findings: found }), { leaseTtlSecs: 600 });
  await until(() => bench.proxy.callsTo("complete")[0]);
  bench.pass(31);
  await bench.event("reclaimed");
  for (let period = 0; period < 4; period++) {
    bench.pass(35);
    await bench.service.sweep();
  }
  link.open();

  expect(await bench.ended(id)).toMatchObject({ status: "succeeded", attempts: 1 });
});

test("work that the outage cut short is not reclaimed, so that the job runs again", async ({ bench }) => {
  const id = await bench.submit();
  const runner = bench.start(async (_, { signal }) => {
    bench.proxy.rule = cutOff;
    runner.stop();
    await lapse(bench, id);
    await aborted(signal);
    bench.proxy.rule = () => undefined;
    return { status: "succeeded", findings: found };
  });
  await runner.done;

  expect(bench.proxy.callsTo("reclaim").filter(({ body }) => body.includes(id))).toEqual([]);
  expect(await bench.view(id)).toMatchObject({ status: "queued" });
  expect(await bench.items((await bench.event("ended")).lateJobId ?? "")).toEqual(found);
});
