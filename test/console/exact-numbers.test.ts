import { expect } from "vitest";
import { test } from "./fixtures.ts";

test("a 64-bit address in a finding keeps its digits", async ({ api, tab, page }) => {
  const address = "18446744071579217937";
  await api.add("scan");
  const result = { job_id: "", status: "succeeded", findings: [{ title: "Overflow", address: "HERE" }] };
  await api.runner("complete", JSON.stringify({ ...api.ref(await api.take()), result }).replace('"HERE"', address));

  await tab.open("/jobs/scan?tab=findings&item=1", "reader");
  await expect.poll(() => page.getByRole("dialog").textContent()).toContain(address);

  await tab.open(`/alerts/${(await api.all("/alerts"))[0].id}`, "reader");
  await tab.link("Raw finding").click();
  await expect.poll(() => page.getByRole("group", { name: "Raw finding" }).innerText()).toContain(address);
});
