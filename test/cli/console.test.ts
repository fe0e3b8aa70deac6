import { expect, onTestFinished, test } from "vitest";
import { announce } from "../../infra/local/discovery.ts";
import { listen } from "../../infra/local/listener.ts";
import { scratchFolder } from "../support/processes.ts";
import { werkbank } from "./harness.ts";

test("console prints the link that signs in to the local service, also into a pipe", async () => {
  const [listener, home] = [await listen(0), scratchFolder()];
  onTestFinished(() => listener.close());
  const copy = { pid: process.pid, port: listener.port, ownsData: true, startedAt: 0, runnerToken: "runner" };
  await announce(home, { ...copy, adminToken: "a&b" });
  const env = { WERKBANK_HOME: home };
  const link = `${listener.url}/ui/#token=a%26b`;

  expect(await werkbank(["console"], { env })).toMatchObject({ code: 0, stdout: `${link}\n` });
  expect((await werkbank(["console", "--json"], { env })).json()).toEqual({ console_url: link });
});

test("WERKBANK_TOKEN is in the link only on a terminal", async () => {
  const env = { WERKBANK_URL: "https://queue.example.com/prod/", WERKBANK_TOKEN: "secret" };
  const link = "https://queue.example.com/prod/ui/";

  expect((await werkbank(["console"], { env })).stdout).toBe(`${link}\n`);
  expect((await werkbank(["console"], { env, columns: 80 })).stdout).toBe(`${link}#token=secret\n`);
});

test("with no service, console says how to start one", async () => {
  expect(await werkbank(["console"])).toMatchObject({ code: 1, stderr: expect.stringContaining("werkbank serve") });
});
