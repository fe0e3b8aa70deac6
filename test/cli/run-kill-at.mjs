// Loaded into a runner with --import. Counts each change to the disk and each call that delivers something, from the
// moment at which the file $COUNT_FROM exists, and sends the runner SIGKILL at the step $KILL_AT.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

let steps = 0;

function step() {
  if (fs.existsSync(process.env.COUNT_FROM) && ++steps === Number(process.env.KILL_AT)) {
    process.kill(process.pid, "SIGKILL");
  }
}

for (const [module, names] of [
  [fs.promises, ["rename", "rm", "truncate", "copyFile"]],
  [fs, ["renameSync", "rmSync"]],
]) {
  for (const name of names) {
    const change = module[name];
    module[name] = (path, ...rest) => {
      if (String(path).includes("werkbank-") && fs.existsSync(path)) step();
      return change(path, ...rest);
    };
  }
}
syncBuiltinESMExports();

const { fetch } = globalThis;
globalThis.fetch = async (url, init) => {
  const response = await fetch(url, init);
  if (/\/(report|output|complete|late-result)$|\/files\//.test(url)) step();
  return response;
};
