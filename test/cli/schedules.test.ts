import { expect, test } from "vitest";
import { blobOf } from "../support/folders.ts";
import { fileWith, ownService, sharedService } from "./harness.ts";

const newDesk = sharedService();
const NIGHTLY = "docs/examples/nightly.toml";
const NAME = "filler-nightly";

async function applied(...settings: string[]) {
  const desk = newDesk();
  const flags = [`tenant=${desk.tenant}`, ...settings].flatMap((setting) => ["--set", setting]);
  const apply = () => desk.werkbank(["schedules", "apply", NIGHTLY, ...flags]);
  const stored = () => desk.admin.getSchedule({ tenant: desk.tenant, name: NAME });
  return { ...desk, apply, stored, first: await apply() };
}

test("apply uploads the files of each step, and prints the next three times in the schedule's zone", async () => {
  const { first, werkbank, stored } = await applied("timezone=Asia/Kolkata");

  expect(first.stdout).toMatch(/^Created .*\nNext times, in Asia\/Kolkata:\n( {2}\w{3} [\d-]{10} 02:00 \+05:30\n){3}$/);
  expect(first.stderr.match(/Uploaded/g)).toHaveLength(2);
  expect(new Set(JSON.stringify(await stored()).match(/sha256:\w+/g)).size).toBe(2);
  expect((await werkbank(["schedules"])).stdout).toMatch(
    /\nfiller-nightly +active +0 2 \* \* \* .* 02:00 \+05:30 +never/,
  );
});

test("run submits the flow, but not again while it has not ended, and its jobs name the schedule", async () => {
  const { werkbank } = await applied();

  const { stdout } = await werkbank(["schedules", "run", NAME]);

  expect((await werkbank(["show", stdout.trim()])).stdout).toMatch(/Schedule +filler-nightly\n/);
  const [step] = (await werkbank(["jobs", "--json"])).json();
  expect((await werkbank(["show", step.job.id])).stdout).toMatch(/Schedule +filler-nightly\n/);
  const again = await werkbank(["schedules", "run", NAME]);
  expect(again).toMatchObject({ stdout, stderr: expect.stringContaining("has not ended yet") });
});

test("a pause changes nothing else, and outlasts another apply", async () => {
  const { werkbank, apply, stored } = await applied();
  const before = await stored();

  await werkbank(["schedules", "pause", NAME]);
  expect(await stored()).toEqual({ ...before, paused: true });
  expect((await apply()).stdout).toMatch(/^Replaced .*\nIt is paused/);

  expect((await werkbank(["schedules", "resume", NAME])).stdout).toMatch(/^filler-nightly is active\nNext times/);
  expect(await stored()).toEqual(before);
});

test("the list says that a schedule is missing its times, since when and why", async () => {
  let now = new Date("2030-01-01T00:00:00Z");
  const { werkbank, admin, service, tenant } = await ownService({ clock: () => now });
  const items = [{ job: { type: "dast", tenant, target_id: "web", executor: "shell", timeout_secs: 60 } as const }];
  await admin.putSchedule({ tenant, name: "hourly", cron: "0 * * * *", timezone: "Asia/Tokyo", items });
  const id = (await werkbank(["schedules", "run", "hourly"])).stdout.trim();
  now = new Date("2030-01-01T02:00:00Z");
  await service.sweep();

  const { stdout } = await werkbank(["schedules"]);

  expect(stdout).toMatch(/\nhourly +missing times /);
  const since = "Tue 2030-01-01 10:00 +09:00";
  expect(stdout).toContain(`\nhourly has missed 2 times since ${since}: its earlier job ${id} had not ended.\n`);
});

test("remove deletes the schedule, and fails for a name that is mistyped", async () => {
  const { werkbank } = await applied();

  expect((await werkbank(["schedules", "remove", "filler"])).code).toBe(1);
  expect((await werkbank(["schedules", "remove", NAME])).code).toBe(0);
  expect((await werkbank(["schedules", "--json"])).json()).toEqual([]);
});

test("a file given to the wrong command is refused with the right one", async () => {
  const desk = newDesk();

  const submitted = await desk.werkbank(["submit", NIGHTLY]);
  expect(submitted).toMatchObject({ code: 2, stderr: expect.stringContaining(`werkbank schedules apply ${NIGHTLY}`) });
  const plain = await desk.werkbank(["schedules", "apply", desk.jobFile()]);
  expect(plain).toMatchObject({ code: 2, stderr: expect.stringContaining("has no [schedule]") });
  expect((await desk.werkbank(["schedules", "apply", NIGHTLY, NIGHTLY])).stderr).toContain("is also the name in");
});

test("--input cannot replace the program that a step restores", async () => {
  const { code, stderr } = await newDesk().werkbank(["schedules", "apply", NIGHTLY, "--input", `program=${NIGHTLY}`]);
  expect(stderr).toContain("is also set by step 3");
  expect(code).toBe(2);
});

test("--input gives one step a file, and the others keep theirs", async () => {
  const validate = (...inputs: string[]) =>
    newDesk().werkbank(["validate", NIGHTLY, "--json", ...inputs.flatMap((input) => ["--input", input])]);
  const inputsAfter = async (...inputs: string[]) =>
    (await validate(...inputs)).json().steps.map(({ job }) => job.inputs);
  const [file, given] = [fileWith("new"), { program: { blob: blobOf("new") } }];
  const [, probe, restore] = await inputsAfter();

  expect(await inputsAfter(`step.1.program=${file}`)).toEqual([given, probe, restore]);
  const both = await inputsAfter(`step.1.program=${file}`, `step.3.job.inputs.program=${file}`);
  expect(both).toEqual([given, probe, given]);
  for (const step of [0, 4]) expect((await validate(`step.${step}.program=${file}`)).code).toBe(2);
  expect((await validate(`program=${file}`)).stderr).toContain("--input step.1.program=");
});

test("--set of an input's source is not passed over by a step that has another kind of source", async () => {
  const { code, stderr } = await newDesk().werkbank(["validate", NIGHTLY, "--set", "inputs.program.url=https://a/b"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("is also set by step 1")]);
});

test("a step's own file is found from the job file's folder, whatever is set around it", async () => {
  const settings = ['inputs={ site = { url = "https://a/b" } }', ...[1, 3].map((n) => `step.${n}.inputs.c.blob=v3`)];
  const flags = settings.flatMap((setting) => ["--set", setting]);
  const { code, stderr } = await newDesk().werkbank(["validate", NIGHTLY, ...flags]);
  expect([code, stderr]).toEqual([0, expect.not.stringContaining("does not exist")]);
});
