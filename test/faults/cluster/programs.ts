// The service and the runner process, bundled as the stack bundles its functions. A run starts them dozens of times,
// and from source each start takes about four times the processor time.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { bundleOptions } from "../../../infra/stack/bundling.ts";

export async function bundlePrograms(dir: string) {
  const [service, runner] = await Promise.all([
    bundle(new URL("../../../infra/local/main.ts", import.meta.url), join(dir, "service")),
    bundle(new URL("runner-process.ts", import.meta.url), join(dir, "runner")),
  ]);
  return { service, runner };
}

async function bundle(entry: URL, folder: string) {
  await build({
    ...bundleOptions(fileURLToPath(entry), folder),
    // For the stack traces in the logs.
    minify: false,
    // The local service finds its package from here.
    define: { "import.meta.url": JSON.stringify(entry.href) },
  });
  return join(folder, "index.mjs");
}
