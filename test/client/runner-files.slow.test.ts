import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { RunnerOptions } from "../../shared/client/index.ts";
import { problem } from "../../shared/contract/problem.ts";
import { blobOf, folderWith, namesIn } from "../support/folders.ts";
import { scratchFolder } from "../support/processes.ts";
import { aborted, gate, tenant, test, until, useService } from "./fixtures.ts";

useService();

const findings = [{ title: "found" }];
const never = new Promise(() => {});
const fileOf = (content: string) => join(folderWith({ file: content }), "file");
const outputsOf = async ({ direct }, id) => (await direct.listOutputs({ tenant, id })).items.map(({ name }) => name);
const answer = (status: number, body: object) => ({ answer: { status, body: JSON.stringify(body) } });

function leaves(...names: string[]): RunnerOptions["work"] {
  const file = fileOf("dump");
  return (_, { addOutput }) => {
    for (const name of names) addOutput(name, file);
    return { status: "succeeded", findings };
  };
}

test("work downloads the inputs that the store has, and its outputs go up although it throws", async ({ bench }) => {
  const { blob } = await bench.direct.uploadBlob({ tenant, file: fileOf("firmware") });
  const id = await bench.submit({ inputs: { fw: { blob }, local: { blob: blobOf("?") }, site: { url: "x:y" } } });
  const [folder, had, steps] = [scratchFolder(), [] as boolean[], new Set<string>()];
  bench.start(
    async (_, { downloadInput, addOutput }) => {
      for (const name of ["fw", "local", "site", "none"]) had.push(await downloadInput(name, join(folder, name)));
      addOutput("dumps/fw", join(folder, "fw"));
      throw new Error("crashed");
    },
    { onProgress: ({ step }, job) => steps.add(`${job.id} ${step}`) },
  );
  expect(await bench.event("ended")).not.toHaveProperty("undeliveredOutputs");
  expect([had, namesIn(folder)]).toEqual([[true, false, false, false], ["fw"]]);
  expect([...steps]).toEqual([`${id} download`, `${id} hash`, `${id} upload`]);
  const [output] = await bench.direct.downloadOutputs({ tenant, id, folder });
  expect([output?.name, readFileSync(join(folder, "dumps/fw"), "utf8")]).toEqual(["dumps/fw", "firmware"]);
});

test("the findings go first, and heartbeats go on while an output takes its time", async ({ bench }) => {
  const { open, opened } = gate();
  bench.proxy.next("addOutput", { holdReply: opened });
  const id = await bench.submit();
  bench.start(leaves("a"));
  await until(() => bench.proxy.callsTo("addOutput").length > 0);
  const beats = bench.proxy.callsTo("heartbeat").length;
  await until(() => bench.proxy.callsTo("heartbeat").length > beats + 1);
  expect(await bench.items(id, { attempt: 1 })).toEqual(findings);
  open();
  expect(await bench.ended(id)).toMatchObject({ status: "succeeded" });
  expect([await bench.items(id), await outputsOf(bench, id)]).toEqual([findings, ["a"]]);
});

test("a store that stays down costs neither the findings nor the status, and is told of", async ({ bench }) => {
  bench.proxy.rule = ({ route }) => (route === "addOutput" ? answer(503, problem("unavailable", "Down.")) : undefined);
  const { id, status, result } = await bench.run(leaves("a", "b"));
  expect([status, await bench.items(id)]).toEqual(["succeeded", findings]);
  expect(result?.error).toContain('The output "a" was not uploaded. Down.');
  expect(await bench.log(id)).toMatch(/"a" was not uploaded.*\n.*"b" was not uploaded/);
  expect((await bench.event("ended")).undeliveredOutputs).toMatchObject([{ name: "a" }, { name: "b" }]);
  expect(bench.proxy.callsTo("addOutput").filter(({ body }) => body.includes('"name":"b"'))).toHaveLength(2);
});

test("a bad name and a missing file hold up no other output", async ({ bench }) => {
  const work = leaves("../up", "good");
  const { id } = await bench.run((job, context) => {
    context.addOutput("gone", join(scratchFolder(), "gone"));
    return work(job, context);
  });
  expect(await outputsOf(bench, id)).toEqual(["good"]);
  expect(await bench.log(id)).toMatch(/"gone" was not uploaded. ENOENT.*\n.*"..\/up" was not uploaded/);
});

test("an output outlasts an outage in which the lease lapses", async ({ bench }) => {
  let isDown = false;
  bench.proxy.rule = ({ route }) => {
    isDown ||= route === "addOutput";
    return isDown ? { drop: "request" } : undefined;
  };
  const id = await bench.submit();
  bench.start(leaves("a"));
  await until(() => isDown);
  await until(async () => {
    bench.pass(35);
    await bench.service.sweep();
    return (await bench.view(id)).status === "queued";
  });
  bench.proxy.rule = () => undefined;
  expect(await bench.ended(id)).toMatchObject({ status: "succeeded", attempts: 1 });
  expect([await bench.items(id), await outputsOf(bench, id)]).toEqual([findings, ["a"]]);
});

test("a second stop gives up an output in time to complete the job", async ({ bench }) => {
  bench.proxy.next("addOutput", { holdRequest: never });
  const id = await bench.submit();
  const runner = bench.start(leaves("a"));
  await until(() => bench.proxy.callsTo("addOutput").length > 0);
  runner.stop();
  runner.stop();
  bench.clock.advance(5000);
  const { status, result } = await bench.ended(id);
  expect([status, result?.error]).toEqual(["succeeded", 'The output "a" was not uploaded. The runner was stopped.']);
});

test("past the deadline, an output is given up before the grace is over", async ({ bench }) => {
  bench.proxy.next("addOutput", { holdRequest: never });
  const [id, work] = [await bench.submit({ timeout_secs: 5 }), leaves("a")];
  bench.start((job, context) => aborted(context.signal).then(() => work(job, context)), { leaseTtlSecs: 600 });
  await until(async () => (await bench.view(id)).status === "running");
  bench.pass(6);
  const beats = bench.proxy.callsTo("heartbeat").length;
  await until(() => bench.proxy.callsTo("heartbeat").length > beats + 1 && bench.proxy.callsTo("addOutput").length);
  bench.pass(40);
  const { status, result } = await bench.ended(id);
  expect([status, await bench.items(id)]).toEqual(["expired", findings]);
  expect(result?.error).toContain('"a" was not uploaded');
});

test("work that is stopped and given back leaves its outputs with its late result", async ({ bench }) => {
  const [id, work] = [await bench.submit(), leaves("a", "../up")];
  const runner = bench.start((job, context) => aborted(context.signal).then(() => work(job, context)));
  await until(async () => (await bench.view(id)).status === "running");
  runner.stop();
  runner.stop();
  const { outcome, lateJobId = "" } = await bench.event("ended");
  expect([outcome, await outputsOf(bench, lateJobId)]).toEqual(["released", ["a"]]);
  expect(await bench.log(lateJobId)).toContain('"../up" was not uploaded');
});

test("a log that a firewall blocks does not take along the findings that travel with it", async ({ bench }) => {
  bench.proxy.rule = ({ body }) => (body.includes("<script>") ? { answer: { status: 403 } } : undefined);
  const work = leaves("a");
  const { id, status } = await bench.run(async (job, context) => ({ ...(await work(job, context)), logs: "<script>" }));
  expect([status, await bench.items(id)]).toEqual(["succeeded", findings]);
});
