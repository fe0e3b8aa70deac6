// The times of a cron line in a zone. The library matches the line against a wall clock that never changes, and this
// file finds the moment of each match. Given the zone itself, the library fires `30 * * * *` twice at 02:30 when the
// clocks go back.
import { Cron, CronPattern } from "croner";

export interface Timing {
  cron: string;
  timezone: string;
}

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;

/** What is wrong with the line or the zone, if anything. The other functions here throw for such a timing. */
export function timingFault({ cron, timezone }: Timing): { path: keyof Timing; message: string } | undefined {
  const message = cronFault(cron);
  if (message) return { path: "cron", message };
  return isZone(timezone) ? undefined : { path: "timezone", message: "must be an IANA name, such as Europe/Berlin" };
}

/** The next `count` times, all later than `after`. */
export function nextTimes(timing: Timing, after: Date, count: number): Date[] {
  let time = after;
  return Array.from({ length: count }, () => {
    time = nextTime(timing, time);
    return time;
  });
}

export function nextTime({ cron, timezone }: Timing, after: Date): Date {
  const line = parseLine(cron);
  let wall = line.nextRun(new Date(wallAt(after.getTime(), timezone)));
  for (; wall; wall = line.nextRun(wall)) {
    const moment = firstMomentOf(wall.getTime(), timezone);
    if (moment > after.getTime()) return new Date(moment);
  }
  throw new Error(`The cron line has no time after ${after.toISOString()}.`);
}

/** The last time that is later than `after` and no later than `until`. It halves the span, as years can lie between. */
export function latestTime(timing: Timing, after: Date, until: Date): Date | undefined {
  let latest: Date | undefined;
  let end = until.getTime();
  for (let next = nextTime(timing, after); next <= until; next = nextTime(timing, latest)) {
    const middle = Math.floor((next.getTime() + end) / 2);
    const beyond = nextTime(timing, new Date(middle));
    if (beyond > until) end = middle;
    latest = beyond > until ? next : beyond;
  }
  return latest;
}

/**
 * How many times are later than `after` and no later than `until`. It takes one step for each day, however many times
 * a day has. It goes by the wall clock, so times that the clocks skip count one by one, though they fire together.
 */
export function countTimes({ cron, timezone }: Timing, after: Date, until: Date): number {
  const [from, to] = [wallAt(after.getTime(), timezone), wallAt(until.getTime(), timezone)];
  const { hour, minute } = new CronPattern(fieldsOf(cron).join(" "));
  const allowed = (flags: number[]): number[] => flags.flatMap((flag, value) => (flag ? [value] : []));
  const minutes = allowed(minute);
  const offsets = allowed(hour).flatMap((hours) => minutes.map((each) => (hours * 60 + each) * MINUTE_MS));
  const days = parseLine(["*", "*", ...fieldsOf(cron).slice(2)].join(" "));
  let count = 0;
  for (let day = from - (from % DAY_MS); day <= to; day += DAY_MS) {
    if (!days.match(new Date(day))) continue;
    const isWhole = day > from && day + DAY_MS <= to;
    count += (isWhole ? offsets : offsets.filter((offset) => day + offset > from && day + offset <= to)).length;
  }
  return count;
}

const VALUE = "(\\d+|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat)";
/** One entry of a field's list. The library knows more, such as `L` and `#`, which classic cron does not. */
const ENTRY = new RegExp(`^(${VALUE}|(\\*|${VALUE}-${VALUE})(/\\d+)?)$`, "i");

function fieldsOf(cron: string): string[] {
  return cron.trim().split(/\s+/);
}

function cronFault(cron: string): string | undefined {
  const fields = fieldsOf(cron);
  if (fields.length !== 5)
    return 'must have five fields, such as "30 2 * * mon-fri": minute, hour, day, month, weekday';
  const odd = fields.find((field) => !field.split(",").every((entry) => ENTRY.test(entry)));
  if (odd)
    return `has the field ${JSON.stringify(odd)}, which is not like 5, mon, 1-5, 1-5/2, *, */10 or a list of them`;
  try {
    return parseLine(cron).nextRun(new Date(0)) ? undefined : "never fires, as none of its months has such a day";
  } catch (error) {
    return `cannot be read (${(error as Error).message.replace(/^CronPattern: /, "")})`;
  }
}

/** In classic cron either day field may match, unless one of them starts with a star. Then both must. */
function parseLine(cron: string): Cron {
  const fields = fieldsOf(cron);
  const domAndDow = [fields[2], fields[4]].some((field) => field?.startsWith("*"));
  return new Cron(fields.join(" "), { mode: "5-part", utcOffset: 0, domAndDow });
}

/** Node also takes offsets, and short names that IANA does not have. Its BST is Bangladesh. */
function isZone(name: string): boolean {
  const isShort = name.length === 3 && !/^(UTC|UCT|GMT|[CEMW]ET|[EHM]ST|PRC|RO[CK])$/i.test(name);
  if (isShort || !/^[A-Za-z][\w/+-]*$/.test(name)) return false;
  try {
    wallAt(0, name);
    return true;
  } catch {
    return false;
  }
}

/** A format is slow to make. There are some 600 zones, so this stays small. */
const formats = new Map<string, Intl.DateTimeFormat>();

/** What the zone's clocks show at a moment, as if that were a time in UTC. */
function wallAt(moment: number, timeZone: string): number {
  const key = timeZone.toLowerCase();
  const format = formats.get(key) ?? new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  formats.set(key, format);
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(moment)) ?? [];
  return moment + (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
}

/** When the zone's clocks first show this time or a later one. That covers one that is left out, or comes twice. */
function firstMomentOf(wall: number, zone: string): number {
  const offsets = [wall - DAY_MS, wall + DAY_MS].map((moment) => wallAt(moment, zone) - moment);
  let moment = wall - Math.max(...offsets);
  while (wallAt(moment, zone) < wall) moment += MINUTE_MS;
  return moment;
}
