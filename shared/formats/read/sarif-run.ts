// What a SARIF run admits about its own scan. Section numbers are those of the OASIS standard.
import type { JsonObject } from "../../contract/fields.ts";
import { listOf, numberOf, objectOf, textOf } from "../values.ts";
import type { Reading } from "./reading.ts";
import type { Places } from "./sarif-places.ts";

export function checkRun(run: JsonObject, name: string, places: Places, reading: Reading): void {
  const fail = (cause: string): void => reading.fail(`${name} did not scan in full: ${cause}`);
  if (run.results === undefined || run.results === null) fail("its run has no list of results.");
  if (listOf(objectOf(run.externalPropertyFileReferences).results).length > 0) {
    reading.fail(`${name} keeps results in other files, which are not read.`);
  }
  for (const invocation of [run.invocations].flat().map(objectOf)) {
    const notices = [invocation.toolExecutionNotifications, invocation.toolConfigurationNotifications]
      .flatMap(listOf)
      .map(objectOf);
    const errors = notices.filter((notice) => levelOf(notice, invocation, objectOf(run.tool)) === "error");
    if (invocation.executionSuccessful === false || invocation.executionSuccessful === "false") {
      const detail = textIn(errors[0] ?? notices[0]);
      fail(`its run has executionSuccessful: false.${detail ? ` It says: ${detail}` : ""}`);
    }
    for (const error of errors) {
      const files = listOf(error.locations).flatMap((location) => places.fileOf(location) ?? []);
      for (const file of files) reading.skip(file);
      if (files.length === 0) fail(`it met an error that names no file. It says: ${textIn(error) ?? "nothing"}`);
    }
  }
}

function textIn({ message, exception, descriptor }: JsonObject = {}): string | undefined {
  return textOf(objectOf(message).text ?? objectOf(exception).message ?? objectOf(descriptor).id, 300);
}

/** A notification that states no level has the one that its invocation or its tool gives to its kind (3.58.6). */
function levelOf(notice: JsonObject, invocation: JsonObject, tool: JsonObject): string | undefined {
  if (notice.level !== undefined) return textOf(notice.level)?.toLowerCase();
  const kind = descriptorOf(notice.descriptor, tool);
  const override = listOf(invocation.notificationConfigurationOverrides)
    .map(objectOf)
    .find(({ descriptor }) => kind && descriptorOf(descriptor, tool) === kind);
  return textOf(objectOf(override?.configuration).level ?? objectOf(objectOf(kind).defaultConfiguration).level);
}

function descriptorOf(reference: unknown, tool: JsonObject): unknown {
  const { id, index, toolComponent } = objectOf(reference);
  const component = listOf(tool.extensions)[numberOf(objectOf(toolComponent).index) ?? -1] ?? tool.driver;
  const kinds = listOf(objectOf(component).notifications);
  return kinds[numberOf(index) ?? -1] ?? kinds.find((kind) => id !== undefined && objectOf(kind).id === id);
}
