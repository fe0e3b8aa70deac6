// When the runner asks for a job, and what it says while it does not.
import type { Lease } from "../../contract/runner-messages.ts";
import { messageOf, WerkbankError } from "../http/error.ts";
import { isRefusal, retryWaitMs } from "../http/retry.ts";
import { CoolDown } from "./cool-down.ts";
import type { Doorbell } from "./doorbell.ts";
import { Idle } from "./idle.ts";
import { LeaseRequest } from "./lease-request.ts";
import type { Settings } from "./options.ts";

export interface Grant {
  lease: Lease;
  /** When the request that brought it was sent. */
  sentAt: number;
  /** It may have been granted long ago, to a poll whose reply was lost. */
  mayBeRepeat: boolean;
}

interface PollSignals {
  /** Ask for no new job, but settle a request that may have taken one. */
  draining: AbortSignal;
  /** Give up even on such a request. */
  cutOff: AbortSignal;
}

const RECHECK_MS = 5000;
/** Fewer failures in a row are normal, and are not reported. */
const FAILURES_TO_TELL = 3;
/** How often a stopped runner asks again after a poll whose reply was lost. */
const LAST_POLLS = 2;
/** Time for another runner's heartbeat to time out, and for the next to reclaim its lease. */
const HEAD_START_SECS = 45;

export class Poller {
  readonly coolDown: CoolDown;
  readonly doorbell: Doorbell;
  readonly #idle: Idle;
  readonly #settings: Settings;
  readonly #signals: PollSignals;
  readonly #catchUp: () => Promise<void>;
  #failures = 0;
  #wasAnswered = false;

  /** `catchUp` is awaited before each poll. */
  constructor(settings: Settings, signals: PollSignals, catchUp: () => Promise<void>) {
    this.coolDown = new CoolDown(settings);
    this.#idle = new Idle(settings, signals.draining, catchUp);
    this.doorbell = this.#idle.doorbell;
    this.#settings = settings;
    this.#signals = signals;
    this.#catchUp = catchUp;
  }

  /** Polls until it gets jobs. None once draining. It throws if the service refuses this runner. */
  async nextGrants(freeSlots: () => number): Promise<Grant[]> {
    const { clock } = this.#settings;
    const { draining, cutOff } = this.#signals;
    const request = new LeaseRequest(this.#settings);
    for (let [emptyPolls, lastPolls] = [0, 0]; ; ) {
      const { isInDoubt } = request;
      // A lease that may have been granted must not run out during a cool-down.
      if (!isInDoubt) await this.coolDown.wait(draining, () => this.doorbell.leave());
      await this.#untilReady();
      if (!(await this.#letOthersReclaim())) continue;
      if (draining.aborted && (!isInDoubt || cutOff.aborted || lastPolls++ === LAST_POLLS)) return [];
      const sentAt = clock.nowMs();
      const slots = this.coolDown.isOn ? 1 : freeSlots();
      const waitSecs = draining.aborted || this.doorbell.isOn ? 0 : this.#settings.waitSecs;
      try {
        // Draining does not end a poll in flight, since the service would go on and lease to nobody.
        const leases = await request.send({ slots, waitSecs }, cutOff);
        this.#noteAnswer();
        if (leases.length > 0) return leases.map((lease) => ({ lease, sentAt, mayBeRepeat: isInDoubt }));
        await this.#idle.wait({ sentAt, earlier: emptyPolls++, freeSlots: slots, mustGoOn: request.mayBeLate });
      } catch (error) {
        if (cutOff.aborted) return [];
        if (!(error instanceof WerkbankError)) throw error;
        if (isRefusal(error)) throw explained(error);
        this.doorbell.leave();
        await clock.pause(retryWaitMs(error, this.#noteFailure(error)), draining);
      }
    }
  }

  async #untilReady(): Promise<void> {
    const { checkReady, clock, emit } = this.#settings;
    const { draining } = this.#signals;
    for (let hasTold = false; !draining.aborted; hasTold = true) {
      await this.#catchUp();
      try {
        await checkReady?.();
        if (hasTold) emit({ type: "ready" });
        return;
      } catch (error) {
        this.doorbell.leave();
        if (!hasTold) emit({ type: "waiting", reason: "not_ready", detail: messageOf(error) });
        await clock.pause(RECHECK_MS, draining);
      }
    }
  }

  /**
   * At the start and after an outage, a poll could bring the lapsed job whose result another runner keeps in the same
   * store. That one gets a head start, counted from when the service answers. False while it does not.
   */
  async #letOthersReclaim(): Promise<boolean> {
    const { store, client, clock, emit } = this.#settings;
    const { draining } = this.#signals;
    if (!store || draining.aborted || (this.#wasAnswered && this.#failures === 0)) return true;
    const held = await store.heldByOthers();
    if (held.length === 0) return true;
    try {
      await client.me({}, { signal: draining, retrySecs: 0 });
    } catch (error) {
      // Ignore a refusal: the poll will get its own.
      if (!(error instanceof WerkbankError) || isRefusal(error)) return true;
      await clock.pause(retryWaitMs(error, this.#noteFailure(error)), draining);
      return false;
    }
    const detail = `Waiting up to ${HEAD_START_SECS} s for another runner on this state folder to deliver its result.`;
    emit({ type: "waiting", reason: "shared_result", detail });
    for (let secs = 0; secs < HEAD_START_SECS && !draining.aborted; secs++) {
      if (!(await store.heldByOthers()).some((name) => held.includes(name))) break;
      await clock.pause(1000, draining);
    }
    // That runner may have died meanwhile.
    await this.#untilReady();
    return true;
  }

  #noteAnswer(): void {
    if (this.#failures >= FAILURES_TO_TELL) this.#settings.emit({ type: "ready" });
    [this.#failures, this.#wasAnswered] = [0, true];
  }

  /** Returns how many failures came before it. */
  #noteFailure(error: WerkbankError): number {
    const { emit } = this.#settings;
    emit({ type: "error", error });
    // An error from Werkbank itself shows that the URL is right.
    this.#wasAnswered ||= error.problem !== undefined;
    if (this.#failures + 1 === FAILURES_TO_TELL && !this.#signals.draining.aborted) {
      const detail = this.#wasAnswered
        ? "Polls are failing. The runner goes on trying."
        : "Werkbank has not answered once. Check the URL, the proxy and the firewall. The runner goes on trying.";
      emit({ type: "waiting", reason: "no_contact", detail });
    }
    return this.#failures++;
  }
}

const refusals: Partial<Record<WerkbankError["code"], string>> = {
  unauthorized: "its token is wrong, expired or revoked",
  forbidden: "it may not lease jobs of these tenants with this token",
  not_found: "the URL is wrong, or the runner API is switched off",
};

function explained(error: WerkbankError): WerkbankError {
  const reason = refusals[error.code] ?? "its poll was refused";
  return WerkbankError.reworded(error, `The runner stopped because ${reason}. ${error.message}`);
}
