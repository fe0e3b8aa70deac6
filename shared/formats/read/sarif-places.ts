// Where a SARIF result is: for a reader, and in a form that stays the same from scan to scan.
import { posix } from "node:path";
import type { JsonObject } from "../../contract/fields.ts";
import { linkOf, listOf, numberOf, objectOf, positionOf, textOf } from "../values.ts";
import { isAbsolute, steadyPath, steadyText, steadyUrl } from "./fingerprints.ts";

interface Place {
  file_path?: string;
  line_number?: number;
  column_number?: number;
  url?: string;
  identity: unknown[];
}

const PATH_CHARS = 4096;
/** Bases can name each other in a circle. */
const MAX_BASE_DEPTH = 10;
const MAX_ROOTS = 100;

export class Places {
  readonly #run: JsonObject;
  /** The folders that the run names as its own, longest first. Each ends in a slash. */
  readonly #roots: string[];

  constructor(run: JsonObject) {
    this.#run = run;
    const folders = listOf(run.invocations).map((invocation) => objectOf(invocation).workingDirectory);
    const roots = [...folders, ...Object.values(objectOf(run.originalUriBaseIds))]
      .map((folder) => posix.join(pathOf(textOf(objectOf(folder).uri, PATH_CHARS) ?? ""), "./"))
      .filter((root) => isAbsolute(root) && root !== "/");
    this.#roots = [...new Set(roots)].sort((a, b) => b.length - a.length).slice(0, MAX_ROOTS);
  }

  of(result: JsonObject): Place {
    const location = objectOf(listOf(result.locations)[0]);
    const physical = objectOf(location.physicalLocation);
    const region = objectOf(physical.region);
    const uri = this.#uriOf(objectOf(physical.artifactLocation ?? result.analysisTarget));
    const url = linkOf(uri) ?? linkOf(objectOf(result.webRequest).target);
    const file_path = uri && !linkOf(uri) ? this.#relative(pathOf(uri)) : undefined;
    // Of the tools' own fingerprints, only this one is known to ignore line numbers. After its colon comes a count.
    const lineHash = textOf(objectOf(result.partialFingerprints).primaryLocationLineHash)?.split(":")[0];
    return {
      file_path,
      line_number: positionOf(region.startLine),
      column_number: positionOf(region.startColumn),
      url,
      identity: [
        file_path && steadyPath(file_path),
        url && steadyUrl(url),
        this.#logicalName(location),
        // What a page replied is not code, and differs with each request.
        (file_path && codeAt(region, objectOf(physical.contextRegion))) || lineHash,
      ],
    };
  }

  /** The file that a location names, as a finding in it would spell it. */
  fileOf(location: unknown): string | undefined {
    const uri = this.#uriOf(objectOf(objectOf(objectOf(location).physicalLocation).artifactLocation));
    return uri && !linkOf(uri) ? this.#relative(pathOf(uri)) : undefined;
  }

  /** Turns the scan's folders in a message into a slash, since a name with a space cannot be told from the words around it. */
  withoutRoots(message: string, path = ""): string {
    const folders = isAbsolute(path) ? [posix.join(posix.dirname(path), "./"), ...this.#roots] : this.#roots;
    return folders.reduce((text, folder) => text.replaceAll(folder, "/"), message);
  }

  /** The address with its relative bases in front. An absolute base is the scan's folder, and is left out. */
  #uriOf(reference: JsonObject): string | undefined {
    const artifact = objectOf(listOf(this.#run.artifacts)[numberOf(reference.index) ?? -1]);
    let location = reference.uri === undefined ? objectOf(artifact.location) : reference;
    let uri = textOf(location.uri, PATH_CHARS);
    for (let depth = 0; uri && !hasRoot(uri) && depth < MAX_BASE_DEPTH; depth++) {
      location = objectOf(objectOf(this.#run.originalUriBaseIds)[textOf(location.uriBaseId) ?? ""]);
      const base = textOf(location.uri, PATH_CHARS);
      if (!base || hasRoot(base)) break;
      uri = `${base}/${uri}`;
    }
    return textOf(uri, PATH_CHARS);
  }

  #relative(path: string): string {
    const root = this.#roots.find((folder) => path.startsWith(folder));
    return path.slice(root?.length) || ".";
  }

  #logicalName(location: JsonObject): string | undefined {
    const reference = objectOf(listOf(location.logicalLocations)[0]);
    const listed = objectOf(listOf(this.#run.logicalLocations)[numberOf(reference.index) ?? -1]);
    const name = textOf(reference.fullyQualifiedName ?? listed.fullyQualifiedName ?? reference.name ?? listed.name);
    return name && steadyText(name);
  }
}

function hasRoot(uri: string): boolean {
  return /^(?:[a-z][a-z\d+.-]*:)?[\\/]/i.test(uri);
}

/** A path with forward slashes, on whatever system the scan ran. */
function pathOf(uri: string): string {
  const path = decoded(uri.replace(/^file:(?:\/\/(?:localhost(?=\/))?)?/i, "")).replaceAll("\\", "/");
  if (/^[a-z][a-z\d+.-]+:\/\//i.test(path)) return path;
  return posix.normalize(path).replace(/^\/?([a-z]):\//i, (_, drive: string) => `${drive.toUpperCase()}:/`);
}

function decoded(uri: string): string {
  try {
    return decodeURIComponent(uri);
  } catch {
    // Many tools write a plain path, in which a percent sign is itself.
    return uri;
  }
}

/** The code that the result points to, without its spacing. The lines around it are left out, since they change. */
function codeAt(region: JsonObject, context: JsonObject): string | undefined {
  const [line, contextLine] = [positionOf(region.startLine), positionOf(context.startLine)];
  const around = objectOf(context.snippet).text;
  const fromContext = line && contextLine && typeof around === "string" && around.split(/\r\n?|\n/)[line - contextLine];
  return (textOf(objectOf(region.snippet).text, 16_384) ?? textOf(fromContext, 16_384))?.replace(/\s+/g, "");
}
