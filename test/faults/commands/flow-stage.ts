// A flow on a device, and a stranger that waits for it.
import { expect } from "vitest";
import { aJob, runner, type Stage, tenant } from "./stage.ts";

export const flow = {
  id: "flow",
  exclusive_key: "plc",
  steps: [aJob("load"), aJob("probe"), { ...aJob("restore"), always: true }],
};
const stranger = aJob("stranger", { exclusive_key: "plc", priority: 10 });

/** Leases and completes all that can be, and returns the ids in that order. */
export async function runAll({ api }: Stage) {
  const ids: string[] = [];
  for (
    let lease = await api.ok("lease", { tenant, ...runner });
    lease;
    lease = await api.ok("lease", { tenant, ...runner })
  ) {
    ids.push(lease.job.id);
    const result = { job_id: "", status: "succeeded" };
    await api.ok("complete", { tenant, job_id: lease.job.id, lease_token: lease.lease_token, result });
  }
  return ids;
}

/** The flow's first step is held, and a more urgent job waits for its device. */
export async function begun(stage: Stage) {
  await stage.api.ok("submitFlow", flow);
  const load = await stage.lease();
  await stage.api.ok("submit", stranger);
  return load;
}

export async function expectDeviceKept(stage: Stage) {
  expect((await stage.view("stranger")).waiting).toMatchObject({
    reason: "key_held",
    detail: expect.stringContaining("flow flow"),
  });
}
