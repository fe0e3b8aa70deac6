// What a random step can be. Values come from small sets, so that jobs, keys, runners and fingerprints collide.
// A number named `pick` chooses among whatever exists when the step runs.
import fc from "fast-check";
import type { Item } from "./model.ts";

const oneOf = <const Value>(...values: Value[]) => fc.constantFrom(...values);
const sometimes = (inEvery: number) => fc.nat(inEvery - 1).map((n) => n === inEvery - 1);
const pick = fc.nat(59);

export const among = <Value>(values: Value[], pick: number) => values[pick % values.length];

const executor = oneOf("docker", "docker", "docker", "docker", "docker", "docker", "docker", "shell");
const lease_ttl_secs = oneOf(30, 30, 30, 0, 10, 90, 2 ** 63);

const ofScan = {
  type: oneOf("dast", "dast", "dast", "dast", "pentest"),
  target_id: oneOf("plc", "plc", "plc", "web"),
  scanners: oneOf<string[] | undefined>(undefined, undefined, undefined, ["zap"], ["zap", "$nmap"]),
  scope: oneOf(undefined, undefined, undefined, "$ports"),
  trial: oneOf(undefined, undefined, undefined, false, true),
};

const draft = fc.record({
  ...ofScan,
  executor,
  labels: oneOf<string[]>([], [], ["kvm"], ["lab", "kvm"]),
  timeout_secs: oneOf(10, 10, 30, 600),
  max_attempts: oneOf(undefined, 1, 2, 5),
  priority: oneOf(undefined, undefined, 0, -10, 3),
  delaySecs: oneOf(undefined, undefined, undefined, -500, 30),
  queue_ttl_secs: oneOf(undefined, undefined, undefined, 30, 200),
  retry_failed: oneOf(undefined, true, true),
  backoff_secs: oneOf(undefined, undefined, 0, 5, 5, 5, 3000),
  exclusive_key: oneOf(undefined, undefined, undefined, "plc-1", "plc-1", "$status"),
});

const submission = fc.record({ as: oneOf("new", "new", "new", "new", "new", "same", "changed"), pick, draft });

const runner = fc.record({
  runner_id: oneOf("ada", "$attempts"),
  executor,
  labels: oneOf(["kvm", "lab"], ["kvm", "lab"], ["lab", "kvm", "gpu"], ["kvm"]).map((labels) => [...labels]),
  lease_ttl_secs,
  request_id: oneOf(undefined, undefined, "one", "two"),
});

const item: fc.Arbitrary<Omit<Item, "mark">> = fc.record({
  fingerprint: oneOf("a", "a", "b", "c"),
  scanner: oneOf("zap", "zap", "zap", "zap", "$nmap", undefined),
  severity: oneOf("low", "low", "low", "medium", "high", "critical", "grave", undefined),
});
const items = fc.array(item, { maxLength: 2 });
const someContent = fc.record({ findings: items, dast_findings: items, sbom: items, logs: oneOf(undefined, "log") });
const content = fc.oneof(fc.constant({ findings: [], dast_findings: [], sbom: [], logs: undefined }), someContent);
const scanners = oneOf<string[] | undefined>(undefined, undefined, undefined, [], ["zap"], ["zap", "$nmap"]);
const skipped_paths = oneOf<string[] | undefined>(undefined, undefined, undefined, [], ["b.c"], ["b.c"]);

/** A lease that stands or, if stale, one that has ended. */
const held = { pick, stale: sometimes(4) };
const status = fc.oneof(
  oneOf("succeeded", "failed", "failed", "cancelled", "cancelled"),
  oneOf("succeeded", "cancelled", "expired", "queued", "leased", "running", null, undefined),
);

const from = oneOf("tenant", "tenant", "list", "all");
const beat = fc.record({ ...held, lease_ttl_secs });
const completion = fc.record({ ...held, content, status, scanners, skipped_paths });
const several = <Value>(one: fc.Arbitrary<Value>) => fc.array(one, { minLength: 2, maxLength: 5 });

const shapes = {
  submit: fc.record({ submission }),
  batch: fc.record({ submissions: several(submission) }),
  crowd: fc.record({ draft, submissions: several(submission) }),
  lease: fc.record({ runner, from }),
  leaseBatch: fc.record({ runner, from, max_jobs: oneOf<number>(1, 2, 3, 3, 50) }),
  race: fc.record({ runner }),
  heartbeat: beat,
  heartbeatBatch: fc.record({ items: several(beat) }),
  report: fc.record({ ...held, content, skew: oneOf(0, 0, 0, 0, -1, 1) }),
  complete: completion,
  completeBatch: fc.record({ items: several(completion) }),
  reclaim: fc.record({ pick, aimsAtLapsed: oneOf(true, true, true, false), lease_ttl_secs }),
  scan: fc.record({
    draft: fc.record(ofScan),
    secs: oneOf<number>(0, 1),
    endsTheOldest: sometimes(3),
    findsTheDismissed: sometimes(3),
    ending: fc.option(
      fc.record({
        content: someContent,
        status: oneOf("succeeded", "succeeded", "succeeded", "failed"),
        scanners,
        skipped_paths,
      }),
    ),
  }),
  overlap: fc.record({
    draft: fc.record(ofScan),
    content: someContent,
    scanners,
    endsTogether: sometimes(2),
    isClean: oneOf(true, true, false),
  }),
  triage: fc.record({ pick, action: oneOf("dismiss", "dismiss", "reopen"), forSecs: oneOf(undefined, 1, 30) }),
  gate: fc.record({ pick }),
  release: fc.record(held),
  stop: fc.record(held),
  lateResult: fc.record({ pick, aimsAtLost: oneOf(true, true, false) }),
  cancel: fc.record({ pick, aimsAtHeld: oneOf(true, true, false), force: sometimes(4) }),
  retry: fc.record({ pick, aimsAtRetried: sometimes(3) }),
  wait: fc.record({
    secs: oneOf<number>(1, 9, 10, 10, 29, 30, 30, 60, 61, 180, 4000),
    thenSweeps: oneOf(true, true, false),
  }),
  sweep: fc.record({}),
};

export type Steps = {
  [Name in keyof typeof shapes]: (typeof shapes)[Name] extends fc.Arbitrary<infer Of> ? Of : never;
};
export type Step = { [Name in keyof Steps]: [Name, Steps[Name]] }[keyof Steps];

type Weights = Partial<Record<keyof Steps, number>>;

/** Without bias, which would favour short sequences. A failure still shrinks to a few steps. */
function sequencesOf(weights: Weights, maxLength: number) {
  const choices = Object.entries(weights).map(([name, weight]) => ({
    weight,
    arbitrary: fc.tuple(fc.constant(name), shapes[name as keyof Steps] as fc.Arbitrary<unknown>) as fc.Arbitrary<Step>,
  }));
  return fc.noBias(fc.array(fc.oneof(...choices), { maxLength, size: "max" }));
}

/** One mix of all steps would seldom go deep enough into any subject. */
export const sequences = {
  queue: sequencesOf(
    {
      submit: 3,
      batch: 2,
      lease: 8,
      race: 2,
      heartbeat: 5,
      report: 6,
      complete: 6,
      release: 3,
      reclaim: 3,
      cancel: 3,
      retry: 2,
      wait: 6,
      sweep: 1,
      triage: 1,
    },
    160,
  ),
  batches: sequencesOf(
    {
      batch: 4,
      crowd: 1,
      lease: 2,
      leaseBatch: 8,
      heartbeatBatch: 2,
      report: 1,
      completeBatch: 4,
      release: 3,
      reclaim: 1,
      cancel: 1,
      wait: 3,
    },
    60,
  ),
  lateResults: sequencesOf(
    {
      batch: 3,
      lease: 8,
      report: 5,
      complete: 4,
      release: 2,
      stop: 5,
      lateResult: 7,
      reclaim: 1,
      cancel: 1,
      retry: 1,
      wait: 2,
    },
    60,
  ),
  alerts: sequencesOf({ scan: 12, overlap: 2, triage: 6, gate: 3, report: 1, complete: 3, cancel: 1, wait: 1 }, 70),
};

const job = { type: "dast", target_id: "plc", executor: "docker", labels: [], timeout_secs: 600 };
const submit = (options = {}) => ["submit", { submission: { as: "new", pick: 0, draft: { ...job, ...options } } }];
const poll = { runner: { runner_id: "ada", executor: "docker", labels: [], lease_ttl_secs: 30 }, from: "tenant" };
const repeatable = { ...poll, runner: { ...poll.runner, request_id: "one" }, max_jobs: 2 };
const ends = (status: string, findings: object[] = []) => [
  ["lease", poll],
  [
    "complete",
    { pick: 0, stale: false, status, scanners: ["zap"], content: { findings, dast_findings: [], sbom: [] } },
  ],
  ["wait", { secs: 10, thenSweeps: false }],
];
const scan = (findings: object[]) => [submit(), ...ends("succeeded", findings)];
const flaw = { fingerprint: "a", scanner: "zap" };

/** Ways to the states that chance seldom reaches. They run before the random sequences. */
export const examples = {
  queue: [submit({ retry_failed: true, backoff_secs: 5 }), ...ends("failed"), ...ends("failed")],
  batches: [submit(), ["leaseBatch", repeatable], ["leaseBatch", repeatable]],
  alerts: [
    ...scan([flaw]),
    ["triage", { pick: 0, action: "dismiss" }],
    ...[[], [flaw], []].flatMap(scan),
    ["triage", { pick: 0, action: "reopen" }],
  ],
} as Partial<Record<keyof typeof sequences, Step[]>>;
