// Rounds of scans that end together on one target, in a tenant of their own, while the cluster is being harmed.
import type { Client } from "../../../shared/client/index.ts";
import type { ScanRound } from "./check-scans.ts";
import { all, sleep } from "./wait.ts";

const tenant = "scanned";
const SCANNERS = ["a", "b", "c", "d"];
const SCOPES = ["low", "high"];
const FILES = ["one.c", "two.c"];

/** Each scanner scans each scope, and finds some of its two flaws there. Some scans fail, or skip a file. */
function planScans(round: number, random: () => number) {
  return SCANNERS.flatMap((scanner) =>
    SCOPES.map((scope) => ({
      id: `scan-${round}-${scanner}-${scope}`,
      scanner,
      scope,
      status: random() < 0.15 ? ("failed" as const) : ("succeeded" as const),
      skipped: FILES.filter(() => random() < 0.1),
      found: FILES.filter(() => random() < 0.5),
    })),
  );
}

type Scan = ReturnType<typeof planScans>[number];

/** Half of the scanners give hashes and a new line each round, so that their findings go through matching. */
function findingOf({ scanner, scope }: Scan, file: string, round: number) {
  const title = `${scanner} ${scope} ${file}`;
  const code = SCANNERS.indexOf(scanner) % 2 === 0 && { code_hash: title, line_number: round };
  return { scanner, title, fingerprint: title, file_path: `${scope}/${file}`, severity: "critical", ...code };
}

async function runRound(submitter: Client, runner: Client, round: number, scans: Scan[]): Promise<ScanRound> {
  const job = { tenant, type: "dast", target_id: "shared", executor: "docker", timeout_secs: 600 } as const;
  await submitter.submitBatch({ items: scans.map(({ id, scope }) => ({ job: { ...job, id }, options: { scope } })) });
  const leases = [];
  while (leases.length < scans.length) {
    const lease = await runner.lease({ tenant, runner_id: "scanner", executor: "docker", lease_ttl_secs: 600 });
    if (lease) leases.push(lease);
    else await sleep(500);
  }
  await Promise.all(
    leases.map(({ job: { id }, lease_token }) => {
      const scan = scans.find((one) => one.id === id) as Scan;
      const findings = scan.found.map((file) => findingOf(scan, file, round));
      const skipped_paths = scan.skipped.map((file) => `${scan.scope}/${file}`);
      const result = { job_id: id, status: scan.status, scanners: [scan.scanner], findings, skipped_paths };
      return runner.complete({ tenant, job_id: id, lease_token, result });
    }),
  );
  const readTarget = async () => (await submitter.listTargets({ tenant })).items[0];
  let target = await readTarget();
  for (; !target || target.findings_pending; target = await readTarget()) await sleep(500);
  const alerts = await all(submitter.iterate("listAlerts", { tenant, state: "all" }));
  return { scans, alerts, target };
}

/** Goes on until the signal. Both clients must repeat their calls without limit. */
export async function runScans(submitter: Client, runner: Client, random: () => number, signal: AbortSignal) {
  const rounds: ScanRound[] = [];
  for (; !signal.aborted; await sleep(2000)) {
    rounds.push(await runRound(submitter, runner, rounds.length + 1, planScans(rounds.length + 1, random)));
  }
  return rounds;
}
