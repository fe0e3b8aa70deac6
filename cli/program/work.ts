// Does one job with a program, and makes a result of its exit code and the report that it wrote.
import { rmSync } from "node:fs";
import { mkdir, mkdtemp, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { messageOf } from "../../shared/client/http/error.ts";
import type { FullWorkContext, WorkResult } from "../../shared/client/index.ts";
import type { Job } from "../../shared/contract/index.ts";
import { itemKinds } from "../../shared/contract/result.ts";
import { type BlobSources, claimName, findOutputs, placeInputs } from "./job-files.ts";
import type { KeptResults } from "./kept-results.ts";
import { type Exit, onExit, type Program, runInGroup } from "./process-group.ts";
import { type Reporter, readResult } from "./report.ts";
import type { Secrets } from "./secrets.ts";
import { MAX_KEPT_BYTES } from "./state-folder.ts";

/** A program, and how it tells what it found. */
export interface Scanner extends Program, Reporter {}

/** The program gets its files in a private folder. */
export async function runProgram(
  scanner: Scanner,
  { kept, ...sources }: BlobSources & { kept: KeptResults },
  job: Job,
  context: FullWorkContext,
): Promise<WorkResult> {
  const folder = resolve(await mkdtemp(join(tmpdir(), "werkbank-job-")));
  const forget = onExit(() => rmSync(folder, { recursive: true, force: true }));
  const ref = { job, attempt: context.attempt };
  const [inputDir, outputDir] = [join(folder, "inputs"), join(folder, "outputs")];
  let holdsOutputs = false;
  const [jobFile, resultFile] = [join(folder, "job.json"), join(folder, "result.json")];
  let isMidLine = false;
  const log = (text: string): void => {
    isMidLine = !text.endsWith("\n");
    context.log(text);
  };
  const note = (text: string): void => log(`${isMidLine ? "\n" : ""}[werkbank] ${text}\n`);
  try {
    await writeFile(jobFile, JSON.stringify(job));
    await Promise.all([mkdir(inputDir), mkdir(outputDir)]);
    const fault = await placeInputs(
      sources,
      job,
      { folder: inputDir, draft: join(folder, "blob") },
      { ...context, note },
    );
    if (fault) return { status: "failed", error: fault, scanners: [] };
    const env = {
      ...scanner.env,
      WERKBANK_JOB_FILE: jobFile,
      WERKBANK_RESULT_FILE: resultFile,
      WERKBANK_INPUT_DIR: inputDir,
      WERKBANK_OUTPUT_DIR: outputDir,
      WERKBANK_JOB_ID: job.id,
      // No variable can hold a NUL.
      WERKBANK_TARGET_ID: job.target_id.replaceAll("\0", "\ufffd"),
      WERKBANK_ATTEMPT: String(context.attempt),
    };
    const paths = { pipe: join(folder, "log"), stdout: scanner.isResultOnStdout ? resultFile : undefined };
    const exit = await runInGroup({ ...scanner, env }, paths, { ...context, log });

    // However the program ended, what it found is kept.
    const copy = (await isWorthKeeping(resultFile)) ? await kept.saveOriginal(ref, resultFile) : undefined;
    const { result, notes } = await readResult(scanner, { file: resultFile, inputDir }, exit);
    for (const text of notes) note(text);
    if (copy && result.status === "failed") {
      kept.keepOriginal(ref);
      note(`The runner keeps what the program wrote in ${copy}`);
    }
    const names = new Set<string>();
    for (const output of await findOutputs(outputDir, (text) => note(scanner.secrets.mask(text)))) {
      context.addOutput(claimName(scanner.secrets.mask(output.name), names), output.file);
      holdsOutputs = true;
    }
    return masked(withExit(result, scanner, exit), scanner.secrets);
  } finally {
    // A folder that cannot be removed must not cost the result.
    const remove = (): Promise<void> =>
      rm(folder, { recursive: true, force: true })
        .catch((error: unknown) => note(messageOf(error)))
        .finally(forget);
    if (holdsOutputs) kept.onceOutputsAreOut(ref, () => void remove());
    else await remove();
  }
}

async function isWorthKeeping(file: string): Promise<boolean> {
  const stats = await stat(file).catch(() => undefined);
  return stats?.isFile() === true && stats.size > 0 && stats.size <= MAX_KEPT_BYTES;
}

function withExit(result: WorkResult, { command, okExitCodes }: Scanner, { code, signal }: Exit): WorkResult {
  if (code !== null && [0, ...okExitCodes].includes(code)) return result;
  const failure = `${basename(command)} ${signal ? `was ended by ${signal}` : `exited with code ${code}`}.`;
  return { ...result, status: "failed", error: [failure, result.error].filter(Boolean).join("\n") };
}

function masked(result: WorkResult, secrets: Secrets): WorkResult {
  for (const kind of itemKinds) secrets.maskItems(result[kind] ?? []);
  const { error, logs } = result;
  return { ...result, error: error && secrets.mask(error), logs: logs && secrets.mask(logs) };
}
