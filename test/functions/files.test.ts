// What the file routes refuse. What they do is tested on each store, in test/files.
import { expect, onTestFinished } from "vitest";
import { limits } from "../../shared/contract/limits.ts";
import { apiOf, refusal, startService, test } from "../support/api.ts";
import { contentOf } from "../support/files.ts";

const content = contentOf("firmware");

test("a deployment without a store says how to add one, and makes no tenant", async () => {
  const service = await startService({ files: false });
  onTestFinished(() => service.stop());
  const api = apiOf(service, "acme");
  const held = { tenant: "acme", job_id: "a", lease_token: "t", name: "core", ...content };
  const replies = [
    await api.control("POST", "/blobs", content),
    await api.control("GET", `/blobs/sha256:${content.sha256}`),
    await api.control("DELETE", `/blobs/sha256:${content.sha256}`),
    await api.control("GET", "/jobs/a/outputs"),
    await api.runner("input", held),
    await api.runner("output", held),
  ];
  for (const { body } of replies)
    expect(body).toMatchObject({ status: 404, detail: expect.stringContaining("files=true") });
  expect((await api.admin("GET", "/tenants")).body.items).toEqual([]);
});

test("a blob needs a SHA-256 in lower case, a size of 0 to 5 GiB and a tenant that can exist", async ({ api }) => {
  const add = (fields: object) => api.control("POST", "/blobs", { ...content, ...fields });
  for (const size of [0, limits.fileBytes]) expect((await add({ size })).status).toBe(200);
  for (const size of [-1, 0.5, limits.fileBytes + 1]) {
    expect(await add({ size })).toMatchObject(refusal(422, "invalid", "size"));
  }
  for (const sha256 of [content.sha256.toUpperCase(), `${content.sha256}\n`, "00"]) {
    expect(await add({ sha256 })).toMatchObject(refusal(422, "invalid", "sha256"));
  }
  expect(await api.admin("POST", "/tenants/a%2Fb/blobs", content)).toMatchObject(refusal(422, "invalid", "tenant"));
  for (const method of ["GET", "DELETE"]) {
    expect(await api.control(method, "/blobs/sha256:..%2F..")).toMatchObject(refusal(404, "not_found"));
  }
});

test("an output's name stays in its folder", async ({ api }) => {
  await api.add("a");
  const lease = await api.take();
  const add = (name: string) => api.runner("output", { ...api.ref(lease), name, ...content });
  for (const name of ["", "/a", "a/", "a//b", ".", "./a", "..", "a/../b", "..\\a", "a\0", "\ud800", "a".repeat(257)]) {
    expect(await add(name), name).toMatchObject(refusal(422, "invalid", "name"));
  }
  for (const name of [".hidden", "a..b/...", "a\\b", "🔧".repeat(256)])
    expect((await add(name)).status, name).toBe(200);
});

test("a blob stays while a schedule names it, in a job or in a step", async ({ api }) => {
  const blob = `sha256:${content.sha256}`;
  const job = api.job(undefined, { inputs: { fw: { blob } } });
  const schedules = { nightly: { job }, weekly: { steps: [{ job: api.job() }, { job }] }, other: { job: api.job() } };
  for (const [name, item] of Object.entries(schedules)) {
    const body = { cron: "0 2 * * *", timezone: "UTC", paused: true, items: [item] };
    expect((await api.control("PUT", `/schedules/${name}`, body)).status).toBe(201);
  }
  for (const name of ["nightly", "weekly"]) {
    const { body } = await api.control("DELETE", `/blobs/${blob}`);
    expect(body).toMatchObject({ status: 409, code: "conflict", detail: expect.stringContaining(name) });
    await api.control("DELETE", `/schedules/${name}`);
  }
  expect((await api.control("DELETE", `/blobs/${blob}`)).status).toBe(204);
});
