// A bait is a job that makes its runner's process speak up, so that a fault surely hits one with work.
import { isTerminal } from "../../../shared/contract/status.ts";
import type { JobView } from "../../../shared/contract/views.ts";
import type { JobRef } from "./history.ts";
import { sleep, waitFor } from "./wait.ts";

export interface Baits {
  submit: () => Promise<JobRef>;
  read: (bait: JobRef) => Promise<JobView>;
}

interface Hunt extends Baits {
  /** The process that took each bait, by the bait's id. */
  takers: ReadonlyMap<string, string>;
  /** How often to ask the service what has become of the bait. */
  lookMs?: number;
}

/**
 * Submits baits until one is taken. In an outage one can spend its first attempt without ever starting, and only then
 * does another follow. A bait that is merely late may hold a key once it starts, and would make the next one late too.
 */
export async function catchBait({ submit, read, takers, lookMs = 2000 }: Hunt) {
  async function untilTakenOrSpent(bait: JobRef) {
    do await sleep(lookMs);
    while (!takers.has(bait.id) && !isSpent(await read(bait)));
  }

  for (;;) {
    const bait = await submit();
    let isOver = false;
    // A read can last as long as an outage, and must not delay the fault.
    void untilTakenOrSpent(bait).then(() => (isOver = true));
    await waitFor(`the bait ${bait.id} to be taken`, () => isOver || takers.has(bait.id), 300);
    const taker = takers.get(bait.id);
    if (taker) return { bait, taker };
  }
}

const isSpent = ({ status, history }: JobView) => isTerminal(status) || history[0]?.outcome !== undefined;
