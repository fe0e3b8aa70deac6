// Each action makes one step on both the service and the model, and compares their answers.
import { expect } from "vitest";
import { timeOf } from "../deployment.ts";
import { expectStandings, idOf, predictedAlert } from "./alert-checks.ts";
import { hasEnded, isHeld, type Spec, stands } from "./model.ts";
import { expectNewLease, runnerActions } from "./runner-actions.ts";
import { among, type Steps } from "./steps.ts";
import { type Actions, tenant, type World } from "./world.ts";

function documentOf(id: string, { type, target_id, executor, labels, timeout_secs, runAt, ...options }: Spec) {
  return {
    job: { id, type, tenant, target_id, executor, labels, timeout_secs },
    options: { ...options, run_at: timeOf(runAt) },
  };
}

function plan({ model, reach }: World, { as, pick, draft: { delaySecs, ...draft } }: Steps["submit"]["submission"]) {
  const known = as === "new" ? undefined : among(model.jobs, pick);
  if (!known) {
    const runAt = delaySecs === undefined ? undefined : model.now + delaySecs;
    const { id, spec } = model.add(`job-${model.jobs.length}`, { ...draft, runAt });
    return { outcome: "created", document: documentOf(id, spec) };
  }
  const outcome = as === "same" ? "duplicate" : "conflict";
  const respelled = {
    labels: known.spec.labels.toReversed(),
    priority: as === "same" ? (known.spec.priority ?? 0) : 7,
  };
  reach(`submit: ${outcome}`);
  return { outcome, document: documentOf(known.id, { ...known.spec, ...respelled }) };
}

/** Submits a job that only its own runner can take, and leases it. */
async function beginScan(world: World, draft: Steps["scan"]["draft"]) {
  const runner = { runner_id: "ada", executor: "k8s", labels: [], lease_ttl_secs: 600 };
  const { executor, labels } = runner;
  const { id, spec } = world.model.add(`job-${world.model.jobs.length}`, {
    ...draft,
    executor,
    labels,
    timeout_secs: 600,
  });
  await world.api.ok("submit", documentOf(id, spec));
  expectNewLease(world, runner, await world.api.ok("lease", { tenant, ...runner }));
}

export const actions: Actions = {
  ...runnerActions,

  async submit(world, { submission }) {
    const { outcome, document } = plan(world, submission);
    const { status } = await world.api.call("submit", document);
    expect(status).toBe({ created: 201, duplicate: 200, conflict: 409 }[outcome]);
  },

  async batch(world, { submissions }) {
    const plans = submissions.map((submission) => plan(world, submission));
    const { items } = await world.api.ok("submitBatch", { items: plans.map(({ document }) => document) });
    expect(items).toEqual(plans.map(({ document, outcome }) => ({ id: document.job.id, outcome })));
  },

  /** Jobs on so many keys that they share a lane, as then do those submitted with them. */
  async crowd(world, { draft, submissions }) {
    const crowd = "abcdefghi".split("").map((exclusive_key) => ({
      as: "new" as const,
      pick: 0,
      draft: { ...draft, exclusive_key },
    }));
    await actions.batch(world, { submissions: [...submissions, ...crowd, ...crowd.slice(0, 3)] });
  },

  /** A job that is leased at once. Mostly it also ends at once, or else one that was left running does. */
  async scan(world, { draft, secs, ending, endsTheOldest, findsTheDismissed }) {
    await beginScan(world, draft);
    world.deployment.clock.secs += secs;
    const pick = endsTheOldest ? 0 : world.model.attempts.filter(stands).length - 1;
    if (!ending) return;
    const dismissed = world.alerts
      .ofTarget(draft.target_id)
      .filter(({ dismissal, former }) => (dismissal ?? former) && findsTheDismissed);
    const findings = [...dismissed.map(({ shown }) => shown.item), ...ending.content.findings];
    await actions.complete(world, { ...ending, content: { ...ending.content, findings }, pick, stale: false });
  },

  /** A scan that began before another of its kind ends after it, or at the same moment. */
  async overlap(world, { draft, content, scanners, endsTogether, isClean }) {
    const clean = { content: { ...content, findings: [], dast_findings: [] }, scanners: ["zap", "$nmap"] };
    for (const _ of ["slow", "quick"]) await beginScan(world, draft);
    for (const [n, ending] of [{ content, scanners }, isClean ? clean : { content, scanners }].entries()) {
      world.deployment.clock.secs += endsTogether && n > 0 ? 0 : 1;
      const pick = world.model.attempts.filter(stands).length - 1;
      await actions.complete(world, { ...ending, status: "succeeded", pick, stale: false });
      world.alerts.catchUp(world.model.now);
    }
  },

  async triage(world, { pick, action, forSecs }) {
    const { api, model, alerts } = world;
    const alert = among([...alerts.all.values()], pick);
    if (!alert) return;
    const ref = { tenant, id: await idOf(world, alert) };
    const until = forSecs && model.now + forSecs;
    world.reach(`${action} of an alert that is ${alert.state}`);
    if (action === "dismiss" && alert.state === "fixed") {
      return expect((await api.call("dismissAlert", { ...ref, reason: "accepted_risk" })).status).toBe(409);
    }
    if (action === "dismiss") alerts.dismiss(alert, model.now, until);
    else alerts.reopen(alert);
    const reply = await (action === "dismiss"
      ? api.ok("dismissAlert", { ...ref, reason: "accepted_risk", until: timeOf(until) })
      : api.ok("reopenAlert", ref));
    expect(reply).toEqual(predictedAlert(alert));
    expect(await api.ok("getAlert", ref)).toEqual({ ...reply, finding: alert.shown.item });
  },

  /** Reads the standings of a job that may have ended long ago. */
  async gate(world, { pick }) {
    const job = among(world.model.jobs, pick);
    if (job && hasEnded(job)) await expectStandings(world, job);
    else if (job) expect((await world.api.call("listJobAlerts", { tenant, id: job.id })).status).toBe(409);
  },

  async cancel({ api, model }, { pick, aimsAtHeld, force }) {
    const job = among(aimsAtHeld ? model.jobs.filter(isHeld) : model.jobs, pick);
    if (!job) return;
    model.cancel(job, force);
    expect(await api.ok("cancel", { tenant, id: job.id, force })).toMatchObject({ status: job.status });
  },

  async retry({ api, model, reach }, { pick, aimsAtRetried }) {
    // Otherwise one of the oldest, which are the likeliest to have ended.
    const job = among(aimsAtRetried ? model.jobs.filter(({ retry }) => retry) : model.jobs.slice(0, 3), pick);
    if (!job) return;
    const { status, body } = await api.call("retry", { tenant, id: job.id });
    const mayRetry = hasEnded(job) && !job.late_result_of;
    expect(status).toBe(mayRetry ? (job.retry ? 200 : 201) : 409);
    reach(`retry: ${status}`);
    if (!mayRetry) return;
    job.retry ??= Object.assign(model.add(body.job.id, job.spec), { retry_of: job.id });
    expect(body).toMatchObject({ job: { id: job.retry.id }, retry_of: job.id });
  },

  async wait(world, { secs, thenSweeps }) {
    world.deployment.clock.secs += secs;
    if (thenSweeps) await actions.sweep(world, {});
  },

  async sweep({ api, model }) {
    model.sweep();
    expect(await api.sweep()).toMatchObject({ SweepFailedTenants: 0, OldestPendingFindingsAge: 0 });
  },
};
