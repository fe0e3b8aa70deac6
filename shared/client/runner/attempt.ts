// One lease from start to end: running the work, and then reporting to the service however the work ended.
import { limits } from "../../contract/limits.ts";
import { findingKinds, itemKinds } from "../../contract/result.ts";
import { messageOf } from "../http/error.ts";
import { onAbort } from "../time.ts";
import type { Verdict } from "./cool-down.ts";
import { Delivery, type Ending } from "./delivery.ts";
import { type Draft, resultOf, runWork, toDraft } from "./draft.ts";
import { HeldLease } from "./held-lease.ts";
import { isLeaseLost } from "./lease.ts";
import { LiveLog } from "./live-log.ts";
import type { AbortReason, Settings, WorkContext, WorkControl } from "./options.ts";
import type { Grant } from "./poller.ts";
import type { KeptResult, OutputFile, Progress } from "./result-store.ts";

/** How long each remaining step may take after the second stop. */
const LAST_CALLS_MS = 10_000;
/** How much of that the outputs get. The rest is for the completion. */
const LAST_OUTPUTS_MS = 5000;
/** The longest that a backlog of log delays a result. */
const LOG_GRACE_MS = 3000;
/** Work that fails sooner than this may never have reached its target. */
const QUICK_FAILURE_MS = 10_000;

const abortMessages: Record<AbortReason, string> = {
  cancelled: "The job was cancelled.",
  deadline: "The job passed its timeout_secs.",
  lease_lost: "The lease was lost.",
  out_of_contact: "The lease ran out with no contact to the service.",
  shutdown: "The runner was stopped.",
};

export class Attempt {
  readonly #settings: Settings;
  readonly #grant: Grant;
  readonly #first: HeldLease;
  /** The lease that the result goes to: the first, or that of a late result. */
  #held: HeldLease;
  readonly #workSignal = new AbortController();
  /** Every reason to stop that has come up, in order. */
  readonly #reasons = new Set<AbortReason>();
  readonly #hurry = new AbortController();
  #stage: Parameters<WorkControl["trackStage"]>[0] = () => "started";
  #onHeartbeat = (): void => {};
  #isWorkOver = false;
  #isResumed = false;
  #workMs = 0;
  #outputs: OutputFile[] = [];
  #progress: Progress = { last_logs: "", faults: [] };
  /** Whether the service surely has every item. */
  #isDelivered = false;

  constructor(settings: Settings, grant: Grant) {
    this.#settings = settings;
    this.#grant = grant;
    this.#first = this.#held = new HeldLease(settings, grant, (reason) => this.stop(reason));
  }

  get isResumed(): boolean {
    return this.#isResumed;
  }

  /** Whether the work is finished, and its job may be back in the queue all the same. */
  get mayHaveLapsed(): boolean {
    return this.#isWorkOver && !this.#isCutShort && !this.#held.keeper.isSure;
  }

  get #isCutShort(): boolean {
    return this.#workSignal.signal.aborted;
  }

  /** With `giveBack`, the job is released without being started. */
  async run({ giveBack }: { giveBack: boolean }): Promise<Verdict> {
    const { job, attempt } = this.#grant.lease;
    this.#settings.emit({ type: "leased", job, attempt });
    if (giveBack) this.stop("shutdown");
    await new Promise<void>((resolve) => {
      onAbort(this.#workSignal.signal, resolve);
      this.#first.keep(() => {
        resolve();
        this.#onHeartbeat();
      });
    });
    const draft = this.#isCutShort ? undefined : await this.#work();
    const { outcome } = await this.#end(draft);
    if (outcome !== "failed") return outcome === "succeeded" ? outcome : "none";
    const hasFindings = findingKinds.some((kind) => draft?.lists[kind]?.length);
    return this.#workMs < QUICK_FAILURE_MS && !hasFindings ? "quick_failure" : "failure";
  }

  /** Delivers the result of work that another process did. */
  async resume({ result, outputs, progress }: KeptResult): Promise<Verdict> {
    const { job, attempt } = this.#grant.lease;
    this.#settings.emit({ type: "resumed", job, attempt });
    [this.#isResumed, this.#outputs, this.#progress] = [true, outputs, progress];
    if (progress.stopped) {
      this.#reasons.add(progress.stopped);
      this.#workSignal.abort();
    }
    this.#markFinished();
    this.#goOnWith(this.#first);
    await this.#end(toDraft(result, job));
    return "none";
  }

  stop(reason: AbortReason): void {
    this.#reasons.add(reason);
    if (reason === "shutdown") this.#hurry.abort();
    if (this.#isWorkOver || this.#isCutShort) return;
    // A program can end while this process is frozen, and the overdue timers then fire before the news arrives.
    if (this.#stage() === "finished") return this.#markFinished();
    this.#workSignal.abort(new DOMException(abortMessages[reason], "AbortError"));
    const { job, attempt } = this.#grant.lease;
    this.#settings.emit({ type: "aborted", job, attempt, reason });
  }

  /** Resolves only once the work has really stopped, so that no other runner gets a job that is still running. */
  async #work(): Promise<Draft> {
    const { work, clock, store } = this.#settings;
    const { lease } = this.#grant;
    const { signal } = this.#workSignal;
    const { channel, keeper, files } = this.#first;
    const logs = new LiveLog(channel, clock);
    const context: WorkContext = {
      signal,
      attempt: lease.attempt,
      log: (text) => logs.write(String(text)),
      downloadInput: (name, file) => files.downloadInput(name, file, signal),
      addOutput: (name, file) => files.addOutput(name, file),
      markFinished: () => this.#markFinished(),
    };
    const control: WorkControl = {
      lease,
      onTimeLimit: (listener) => {
        this.#onHeartbeat = () => listener(keeper.timeLimit);
        this.#onHeartbeat();
      },
      trackStage: (stage) => (this.#stage = stage),
      stop: (reason) => this.stop(reason),
      stopReason: () => this.#stopReason(),
    };
    const startedAt = clock.nowMs();
    const draft = await runWork((job) => work(job, context, control), lease.job, signal);
    this.#markFinished();
    this.#workMs = clock.nowMs() - startedAt;
    this.#outputs = files.unsent;
    this.#progress = {
      stopped: this.#stopReason(),
      unanswered_logs: channel.unanswered?.logs,
      last_logs: logs.unsent,
      faults: draft.faults,
      outputs: namesOf(this.#outputs),
    };
    await store?.save({ lease, result: resultOf(draft), outputs: this.#outputs, progress: this.#progress });
    const last_logs = await logs.close(LOG_GRACE_MS);
    const unanswered_logs = channel.unanswered?.logs;
    if (last_logs !== this.#progress.last_logs || unanswered_logs !== this.#progress.unanswered_logs) {
      await this.#note({ last_logs, unanswered_logs });
    }
    return draft;
  }

  /** Work that was told to stop before this still counts as cut short. */
  #markFinished(): void {
    this.#isWorkOver = true;
    if (!this.#isCutShort) this.#first.channel.allowReclaim();
  }

  #stopReason(): AbortReason | undefined {
    return this.#isCutShort ? (this.#endingReason() ?? [...this.#reasons][0]) : undefined;
  }

  /** A reason to stop that also ends the job. Any other leaves it open for another attempt. */
  #endingReason(): AbortReason | undefined {
    return (["cancelled", "deadline"] as const).find((reason) => this.#reasons.has(reason));
  }

  async #note(step: Partial<Progress>): Promise<void> {
    this.#progress = { ...this.#progress, ...step };
    await this.#settings.store?.saveProgress(this.#grant.lease, this.#progress);
  }

  /** Takes the delivery up on this lease, as far as the notes say that it has come. */
  #goOnWith(held: HeldLease): void {
    this.#held = held;
    held.channel.resume(this.#progress);
    if (this.#progress.outputs) for (const { name, file } of this.#outputs) held.files.addOutput(name, file);
    held.keep();
  }

  async #end(draft: Draft | undefined): Promise<Ending> {
    const ending = await (draft ? this.#handOver(draft) : this.#release({ started: false })).catch(endingAfter);
    await this.#held.close();
    const { job, attempt } = this.#grant.lease;
    const undelivered = draft && !this.#isDelivered && { undelivered: resultOf(this.#withProgress(draft)) };
    const { unsent } = this.#held.files;
    const outputs = unsent.length > 0 && { undeliveredOutputs: unsent };
    this.#settings.emit({ type: "ended", job, attempt, ...ending, ...undelivered, ...outputs });
    return ending;
  }

  async #handOver(draft: Draft): Promise<Ending> {
    const hasItems = itemKinds.some((kind) => draft.lists[kind]?.length);
    const isGivenBack = this.#isCutShort && !this.#endingReason();
    const ending = await (isGivenBack ? this.#giveBack(draft, hasItems) : this.#complete(draft)).catch(endingAfter);
    const hasMore = hasItems || !this.#isCutShort || this.#held.files.unsent.length > 0;
    // What an attempt has only reported opens no alert, and the next attempt's findings take its place.
    const isLate = ending.outcome === "released" ? hasItems : ending.outcome === "lease_lost" && hasMore;
    return isLate ? this.#deliverLate(draft, ending) : ending;
  }

  /** The job was interrupted but not cancelled, so `max_attempts` decides whether it runs again. */
  async #giveBack(draft: Draft, hasItems: boolean): Promise<Ending> {
    if (this.#reasons.has("lease_lost")) return { outcome: "lease_lost" };
    // With items, a late result follows, and the outputs go there.
    const delivery = this.#deliveryOf(draft, { withOutputs: !hasItems });
    const failure = await this.#bounded((signal) => delivery.report(signal)).catch(endingAfter);
    if (failure?.outcome === "lease_lost") return failure;
    this.#isDelivered = delivery.isWhole && !hasItems;
    return this.#release({ started: this.#stage() !== "preparing" });
  }

  /** Work that was cut short never counts as a success. */
  async #complete(draft: Draft): Promise<Ending> {
    const reason = this.#stopReason();
    const verdict = reason && { status: "cancelled" as const, error: abortMessages[reason] };
    const delivery = this.#deliveryOf({ ...draft, ...verdict }, { withOutputs: true });
    const ending = await this.#bounded((signal) => delivery.complete(signal));
    this.#isDelivered = delivery.isWhole;
    return ending;
  }

  /** Delivers the result as a job of its own. If that job's lease ends too, the service makes a further one. */
  async #deliverLate(draft: Draft, ending: Ending): Promise<Ending> {
    const { clock, leaseTtlSecs } = this.#settings;
    for (let tries = 0; tries <= limits.lateDeliveries; tries++) {
      await this.#held.close();
      const sentAt = clock.nowMs();
      const ack = await this.#bounded((signal) => this.#first.channel.lateResult(signal));
      if (!ack.accepted && ack.reason !== "still_held") {
        this.#isDelivered = ack.reason === "duplicate" && this.#progress.faults.length === 0;
        return ending;
      }
      // A reclaim that seemed to fail has got the first lease back.
      const lease = ack.accepted ? ack.lease : this.#grant.lease;
      // Nobody waits for a late result's job, so its lease may as well outlast the next outage.
      const settings = { ...this.#settings, leaseTtlSecs: Math.max(leaseTtlSecs, lease.expires_in_secs) };
      const held = new HeldLease(settings, { lease, sentAt, mayBeRepeat: !ack.accepted }, () => {});
      held.channel.allowReclaim();
      await this.#note({ outputs: namesOf(this.#outputs) });
      this.#goOnWith(held);
      const late = await this.#complete(draft).catch(endingAfter);
      if (late.outcome === "lease_lost") continue;
      return ack.accepted && late.outcome !== "abandoned" ? { ...ending, lateJobId: lease.job.id } : late;
    }
    return ending;
  }

  #withProgress(draft: Draft): Draft {
    return { ...draft, logs: this.#progress.last_logs + draft.logs, faults: this.#progress.faults };
  }

  #deliveryOf(draft: Draft, { withOutputs }: { withOutputs: boolean }): Delivery {
    const { channel, files } = this.#held;
    const journal = { start: this.#progress.next_report, note: (step: Partial<Progress>) => this.#note(step) };
    const sendOutputs = withOutputs && files.unsent.length > 0 ? this.#sendOutputs.bind(this) : undefined;
    return new Delivery(channel, this.#withProgress(draft), journal, sendOutputs);
  }

  async #sendOutputs(signal: AbortSignal): Promise<string[]> {
    const { files } = this.#held;
    // A job that is left open may run again, which is worse than a missing output. A kept result can wait once more.
    if (!this.#isResumed) onAbort(this.#hurry.signal, () => files.giveUpIn(LAST_OUTPUTS_MS, abortMessages.shutdown));
    const faults = await files.sendOutputs(signal);
    if (faults.length === 0) await this.#note({ outputs: undefined });
    return faults;
  }

  /** Also for a job that never started, even if its deadline passed during an outage: it should get a real attempt. */
  async #release(work: { started: boolean }): Promise<Ending> {
    if (this.#reasons.has("lease_lost")) return { outcome: "lease_lost" };
    await this.#bounded((signal) => this.#first.channel.release(work, signal));
    return { outcome: "released" };
  }

  /** Lets calls take as long as they need, until there is a reason to hurry. */
  async #bounded<Reply>(calls: (signal: AbortSignal) => Promise<Reply>): Promise<Reply> {
    const cutOff = new AbortController();
    let stopTimer = (): void => {};
    const stopListening = onAbort(this.#hurry.signal, () => {
      stopTimer = this.#settings.clock.after(LAST_CALLS_MS, () =>
        cutOff.abort(new Error("The service did not answer in time.")),
      );
    });
    try {
      return await calls(cutOff.signal);
    } finally {
      stopListening();
      stopTimer();
    }
  }
}

function namesOf(outputs: OutputFile[]): string[] | undefined {
  return outputs.length > 0 ? outputs.map(({ name }) => name) : undefined;
}

function endingAfter(error: unknown): Ending {
  return isLeaseLost(error) ? { outcome: "lease_lost" } : { outcome: "abandoned", error: messageOf(error) };
}
