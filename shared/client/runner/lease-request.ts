// The polls that lead up to one grant.
import { limits } from "../../contract/limits.ts";
import type { Lease } from "../../contract/runner-messages.ts";
import { WerkbankError } from "../http/error.ts";
import { mayHaveApplied } from "../http/retry.ts";
import { identityOf, type Settings } from "./options.ts";

interface Wish {
  slots: number;
  waitSecs: number;
}

/** How long a failed poll may still be running in the service: twice the gateway's timeout. */
const LATE_MS = 60_000;

/**
 * All these polls share one request id, however long they go on. A poll that failed may have taken jobs, even after a
 * later one found the queue empty, and only its id gets those leases back.
 */
export class LeaseRequest {
  readonly #settings: Settings;
  readonly #id = crypto.randomUUID();
  #isInDoubt = false;
  #doubtedAt = Number.NEGATIVE_INFINITY;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Whether a poll may have taken jobs since the last answer. */
  get isInDoubt(): boolean {
    return this.#isInDoubt;
  }

  /** Whether a poll that failed may yet take jobs. No doorbell would ring for those. */
  get mayBeLate(): boolean {
    return this.#settings.clock.nowMs() < this.#doubtedAt + LATE_MS;
  }

  /** One poll. */
  async send({ slots, waitSecs }: Wish, signal: AbortSignal): Promise<Lease[]> {
    const { client, clock, batches, leaseTtlSecs } = this.#settings;
    const fields = { lease_ttl_secs: leaseTtlSecs, request_id: this.#id, wait_secs: waitSecs };
    const request = { ...identityOf(this.#settings), ...fields };
    const max_jobs = Math.min(Math.max(slots, 1), limits.batchItems);
    const options = { signal, retrySecs: 0 };
    try {
      const leases = batches.isOn
        ? (await client.leaseBatch({ ...request, max_jobs }, options)).items
        : [await client.lease(request, options)];
      this.#isInDoubt = false;
      return leases.flatMap((lease) => lease || []);
    } catch (error) {
      if (error instanceof WerkbankError && mayHaveApplied(error)) {
        this.#isInDoubt = true;
        this.#doubtedAt = clock.nowMs();
      }
      throw error;
    }
  }
}
