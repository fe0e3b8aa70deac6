import { expect, test } from "vitest";
import { answer, type Desk, sharedService } from "./harness.ts";

const newDesk = sharedService();

function job({ tenant }: Desk, id: string) {
  return { id, type: "dast", tenant, target_id: "web", executor: "shell", timeout_secs: 60 } as const;
}

async function statuses({ admin, tenant }: Desk) {
  const { items } = await admin.listJobs({ tenant });
  return Object.fromEntries(items.map((view) => [view.job.id, view.status]));
}

function submitFlow(desk: Desk) {
  const steps = ["load", "probe", "restore"].map((id) => ({ job: job(desk, id), always: id === "restore" }));
  return desk.admin.submitFlow({ id: "night", exclusive_key: "plc", steps });
}

test("several ids each get an outcome, and one that is unknown fails the command but not the others", async () => {
  const desk = newDesk();
  for (const id of ["a", "b", "c"]) await desk.submit({ id });
  await desk.werkbank(["cancel", "a"]);

  const { code, stdout } = await desk.werkbank(["cancel", "a", "b", "nope"]);

  expect(code).toBe(1);
  expect(stdout).toMatch(/\na +unchanged .*\nb +done .*\nnope +not_found /);
  expect(await statuses(desk)).toEqual({ a: "cancelled", b: "cancelled", c: "queued" });
  const retried = (await desk.werkbank(["retry", "a", "c", "--json"])).json();
  expect(retried).toMatchObject([{ outcome: "done" }, { outcome: "conflict" }]);
  expect((await desk.werkbank(["show", "a"])).stdout).toMatch(new RegExp(`Retried as +${retried[0].new_id}`));
});

test("a filter changes nothing without a yes, typed on a terminal or given as --yes", async () => {
  const desk = newDesk();
  await desk.submit({ id: "a" });
  await desk.submit({ id: "b", target_id: "shop" });
  const cancel = ["cancel", "--target", "web"];

  expect(await desk.werkbank(cancel, { stdin: "y\n" })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Add --yes"),
  });
  for (const stdin of ["n\n", "\n", ""]) expect((await desk.werkbank(cancel, { columns: 99, stdin })).code).toBe(2);
  expect((await desk.werkbank([...cancel, "--dry-run", "--yes", "--json"])).json()).toMatchObject([
    { job: { id: "a" } },
  ]);
  expect((await desk.werkbank(["cancel", "a", "--dry-run"])).stderr).toContain("would cancel 1 job");
  expect(await statuses(desk)).toEqual({ a: "queued", b: "queued" });

  expect((await desk.werkbank(cancel, { columns: 99, stdin: "y\n" })).code).toBe(0);
  expect(await statuses(desk)).toEqual({ a: "cancelled", b: "queued" });
  expect(await desk.werkbank(cancel)).toMatchObject({ code: 0, stderr: "There is no job to cancel.\n" });
});

test.each([
  [["cancel"], "Give a job's id"],
  [["retry", "a", "--status", "failed"], "not both"],
  [["cancel", "--target", "", "--yes"], "1 to 256"],
  [["cancel", "--since", "yesterday"], "a duration, a date or a time"],
  [["prioritize", "a"], "--priority"],
  [["prioritize", "a", "--priority", "11"], "from -10 to 10"],
])("%j is bad usage", async (argv, message) => {
  const { code, stderr } = await newDesk().werkbank(argv);
  expect(stderr).toContain(message);
  expect(code).toBe(2);
});

test("more than 500 jobs change, and a call that fails leaves a list of what was done", async () => {
  const desk = newDesk();
  const items = Array.from({ length: 501 }, (_, index) => ({ job: job(desk, `j${index}`) }));
  for (const some of [items.slice(0, 500), items.slice(500)]) await desk.admin.submitBatch({ items: some });
  const proxy = await desk.proxy();
  let calls = 0;
  const refusal = answer(403, { code: "forbidden", status: 403, title: "Forbidden", detail: "No." });
  proxy.rule = ({ route }) => (route === "bulk" && ++calls === 2 ? refusal : undefined);
  const prioritize = (to: string) => desk.werkbank(["prioritize", "--since", "1h", "-p", to, "--yes", "--json"]);

  const broken = await prioritize("-3");
  expect([broken.code, broken.json().length]).toEqual([1, 500]);
  expect((await prioritize("-3")).json()).toEqual([{ id: "j500", outcome: "done" }]);
  expect(await prioritize("4")).toMatchObject({ code: 0, stderr: "Changed 501 of 501.\n" });
});

test("jobs --since leaves out older jobs, and show names a job's window", async () => {
  const desk = newDesk();
  await desk.submit({ id: "a" }, { not_after: "2999-01-01T00:00:00Z" });

  expect((await desk.werkbank(["jobs", "--since", "1h", "--json"])).json()).toHaveLength(1);
  expect((await desk.werkbank(["jobs", "--since", "2999-01-01", "--json"])).json()).toEqual([]);
  expect((await desk.werkbank(["show", "a"])).stdout).toMatch(/Window +until 2999-01-01T00:00:00Z\n/);
});

test("a flow is shown and cancelled by its id, and a step names its flow", async () => {
  const desk = newDesk();
  await submitFlow(desk);
  await (await desk.lease()).complete();

  expect((await desk.werkbank(["show", "night"])).stdout).toMatch(/Status +running\n[^]*\n3 \(always\) +restore /);
  expect((await desk.werkbank(["show", "probe"])).stdout).toMatch(/Flow +night, step 2\n/);
  expect((await desk.werkbank(["cancel", "night"])).stdout).toContain("restore, is marked always, and still runs");
  expect(await statuses(desk)).toEqual({ load: "succeeded", probe: "cancelled", restore: "queued" });
});

test.each([[["--target", "web", "--yes"]], [["night", "other"]]])(
  "cancel %j spares the step that puts the device back",
  async (argv) => {
    const desk = newDesk();
    await submitFlow(desk);
    await (await desk.lease()).complete();
    await desk.submit({ id: "other" });

    expect((await desk.werkbank(["cancel", ...argv])).code).toBe(0);

    expect(await statuses(desk)).toMatchObject({ probe: "cancelled", restore: "queued", other: "cancelled" });
  },
);

test("show says that a device is blocked and what to do, and free frees it", async () => {
  const desk = newDesk();
  const steps = ["load", "restore"].map((id) => ({ job: job(desk, id), always: id === "restore" }));
  await desk.admin.submitFlow({ id: "night", exclusive_key: "plc", steps });
  await (await desk.lease()).complete({});
  expect((await desk.werkbank(["cancel", "load", "restore"])).stdout).toContain("needs --force");
  await (await desk.lease()).complete({ status: "failed" });

  for (const id of ["night", "restore"]) {
    const { stdout } = await desk.werkbank(["show", id]);
    expect(stdout).toMatch(/Blocked +plc was not restored[^]*werkbank retry restore[^]*werkbank free night/);
  }
  expect(await desk.werkbank(["free", "night"])).toMatchObject({ code: 0, stdout: "night holds no key now.\n" });
  expect((await desk.werkbank(["show", "night"])).stdout).not.toContain("Blocked");
});
