import { convertReport } from "../../shared/formats/index.ts";
import { folderWith } from "../support/folders.ts";

/** The result of a scanner that flags each line with "unsafe" in these files, and quotes no code. */
export function scanOfTree(
  tree: Record<string, readonly string[]>,
  { hasSource = true, message = "The call is unsafe" } = {},
) {
  const results = Object.entries(tree).flatMap(([uri, lines]) =>
    lines.flatMap((line, n) => {
      const locations = [{ physicalLocation: { artifactLocation: { uri }, region: { startLine: n + 1 } } }];
      return line.includes("unsafe") ? { ruleId: "R1", level: "error", message: { text: message }, locations } : [];
    }),
  );
  const report = JSON.stringify({ version: "2.1.0", runs: [{ tool: { driver: { name: "lint" } }, results }] });
  const files = Object.fromEntries(Object.entries(tree).map(([path, lines]) => [path, lines.join("\n")]));
  return convertReport(report, { folders: hasSource ? { working: folderWith(files) } : undefined }).result;
}
