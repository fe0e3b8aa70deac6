import { expect, onTestFinished, test, vi } from "vitest";
import { createClient } from "../../../shared/client/index.ts";
import { startTestService } from "../../support/service.ts";
import { catchBait } from "./bait.ts";
import type { JobRef } from "./history.ts";
import { sleep } from "./wait.ts";

const tenant = "acme";

async function setUp() {
  const service = await startTestService();
  onTestFinished(() => service.stop());
  const admin = createClient({ url: service.url, token: service.adminToken });
  const runner = createClient({ url: service.url, token: service.runnerToken });
  const submitted: string[] = [];
  const takers = new Map<string, string>();
  async function submit() {
    const id = `bait-${submitted.length + 1}`;
    await admin.submit({ job: { tenant, id, type: "dast", target_id: "plc", executor: "shell", timeout_secs: 600 } });
    submitted.push(id);
    return { tenant, id };
  }
  const catching = catchBait({ submit, read: (bait: JobRef) => admin.getJob(bait), takers, lookMs: 10 });
  await expect.poll(() => submitted, { timeout: 30_000 }).toEqual(["bait-1"]);
  return { admin, runner, submitted, takers, catching };
}

test("a bait that has to wait for minutes is not followed by another, which would wait behind it", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const { submitted, takers, catching } = await setUp();

  vi.advanceTimersByTime(120_000);
  await sleep(1000);
  takers.set("bait-1", "runner-1").set("bait-2", "runner-2");

  expect(await catching).toEqual({ bait: { tenant, id: "bait-1" }, taker: "runner-1" });
  expect(submitted).toEqual(["bait-1"]);
});

test("a bait that ends without an attempt is followed by another", async () => {
  const { admin, takers, catching } = await setUp();
  takers.set("bait-2", "runner-2");

  await admin.cancel({ tenant, id: "bait-1" });

  expect(await catching).toEqual({ bait: { tenant, id: "bait-2" }, taker: "runner-2" });
});

test("a bait whose first attempt ends unnoticed is followed by another", async () => {
  const { runner, takers, catching } = await setUp();
  takers.set("bait-2", "runner-2");

  const lease = await runner.lease({ tenant, runner_id: "r", executor: "shell", lease_ttl_secs: 600 });
  await runner.release({ tenant, job_id: "bait-1", lease_token: lease?.lease_token ?? "" });

  expect(await catching).toEqual({ bait: { tenant, id: "bait-2" }, taker: "runner-2" });
});
