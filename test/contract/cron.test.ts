import fc from "fast-check";
import { expect, test } from "vitest";
import { countTimes, latestTime, nextTimes, timingFault } from "../../shared/contract/cron.ts";

const timesOf = (cron: string, timezone: string, after: string, count: number) =>
  nextTimes({ cron, timezone }, new Date(`${after}Z`), count).map((time) => time.toISOString().slice(5, 16));

test.for([
  ["0 2 * * *", "Asia/Kolkata", ["01-01T20:30", "01-02T20:30"]],
  ["0 2 * * *", "America/St_Johns", ["01-01T05:30", "01-02T05:30"]],
  [" 0,0  0 * * * ", "UTC", ["01-02T00:00", "01-03T00:00"]],
  ["10-50/20 3 * * *", "UTC", ["01-01T03:10", "01-01T03:30", "01-01T03:50", "01-02T03:10"]],
  ["0 0 * * 7", "UTC", ["01-06T00:00", "01-13T00:00"]],
  ["0 0 * JUL wed", "UTC", ["07-03T00:00", "07-10T00:00"]],
  ["0 0 * * fri-sun", "UTC", ["01-04T00:00", "01-05T00:00", "01-06T00:00", "01-11T00:00"]],
  ["0 0 29 2 *", "UTC", ["02-29T00:00", "02-29T00:00"]],
] as const)("%j in %s has the times that a crontab gives it", ([cron, zone, times]) => {
  expect(timingFault({ cron, timezone: zone })).toBeUndefined();
  expect(timesOf(cron, zone, "2030-01-01T00:00", times.length)).toEqual(times);
});

test.for(["* * * * *", "10-50/20 3,4 * * *", "0 2 * * mon-fri", "0 0 9 * mon", "0 0 */2 * mon", "0 0 29 2 *"])(
  "the times of %j are counted without being listed",
  (cron) => {
    const [timing, after] = [{ cron, timezone: "Asia/Kolkata" }, new Date("2030-01-01T21:50:30Z")];
    for (const [index, time] of nextTimes(timing, after, 8).entries()) {
      expect(countTimes(timing, after, new Date(time.getTime() - 1))).toBe(index);
      expect(countTimes(timing, after, time)).toBe(index + 1);
      expect(countTimes(timing, time, time)).toBe(0);
    }
  },
);

test("either day field may match, unless one starts with a star", () => {
  const days = (cron: string) => timesOf(cron, "UTC", "2030-01-01T00:00", 3).map((time) => time.slice(0, 5));
  expect(days("0 0 9 * mon")).toEqual(["01-07", "01-09", "01-14"]);
  expect(days("0 0 31 2 mon")).toEqual(["02-04", "02-11", "02-18"]);
  expect(days("0 0 */2 * mon")).toEqual(["01-07", "01-21", "02-11"]);
  expect(days("0 0 1-7 * */7")).toEqual(["01-06", "02-03", "03-03"]);
});

test.for([
  ["30 2 * * *", "Europe/Berlin", "2030-03-30T12:00", ["03-31T01:00", "04-01T00:30"]],
  ["0,30 2,3 * * *", "Europe/Berlin", "2030-03-30T12:00", ["03-31T01:00", "03-31T01:30", "04-01T00:00"]],
  ["30 * * * *", "Europe/Berlin", "2030-03-31T00:00", ["03-31T00:30", "03-31T01:00", "03-31T01:30"]],
  ["15 2 * * *", "Australia/Lord_Howe", "2030-10-05T00:00", ["10-05T15:30", "10-06T15:15"]],
  ["0 0 * * *", "America/Santiago", "2024-09-07T12:00", ["09-08T04:00", "09-09T03:00"]],
  ["0 12 * * *", "Pacific/Apia", "2011-12-30T00:00", ["12-30T10:00", "12-30T22:00"]],
] as const)("a time of %j that %s leaves out fires once, just after it", ([cron, zone, after, times]) => {
  expect(timesOf(cron, zone, after, times.length)).toEqual(times);
});

test.for([
  ["30 2 * * *", "Europe/Berlin", "2030-10-26T12:00", ["10-27T00:30", "10-28T01:30"]],
  ["30 2 * * *", "Europe/Berlin", "2030-10-27T01:10", ["10-28T01:30"]],
  ["30 * * * *", "Europe/Berlin", "2030-10-27T00:00", ["10-27T00:30", "10-27T02:30"]],
  ["45 1 * * *", "Australia/Lord_Howe", "2030-04-06T00:00", ["04-06T14:45", "04-07T15:15"]],
  ["*/15 * * * *", "Australia/Lord_Howe", "2030-04-06T14:40", ["04-06T14:45", "04-06T15:30"]],
] as const)("a time of %j that comes twice in %s fires once", ([cron, zone, after, times]) => {
  expect(timesOf(cron, zone, after, times.length)).toEqual(times);
});

test.for([
  ["* * * *", "five fields"],
  ["0 * * * * *", "five fields"],
  ["@daily", "five fields"],
  ["2030-01-01T00:00:00", "five fields"],
  ["0 0 L * *", '"L"'],
  ["0 0 ? * mon#2", '"?"'],
  ["5/10 * * * *", '"5/10"'],
  ["1,,2 * * * *", '"1,,2"'],
  ["60 * * * *", "cannot be read"],
  ["*/0 * * * *", "cannot be read"],
  ["0 5-1 * * *", "cannot be read"],
  ["0 0 0 * *", "cannot be read"],
  ["0 mon * * *", "cannot be read"],
  ["0 0 30 2 *", "never fires"],
  ["0 0 31 4,6 */2", "never fires"],
] as const)("the line %j is refused", ([cron, words]) => {
  expect(timingFault({ cron, timezone: "UTC" })).toEqual({ path: "cron", message: expect.stringContaining(words) });
});

test.for(["Mars/Olympus", "+01:00", "BST", "CEST", "local", " UTC"])("%j is no zone", (timezone) => {
  expect(timingFault({ cron: "* * * * *", timezone })?.path).toBe("timezone");
});

test("the latest time of a span is the last that stepping through it finds", () => {
  const lines = fc.constantFrom("*/20 * * * *", "30 2 * * *", "0,1,59 1-3 * * sun", "0 0 1 1 *");
  const minutes = fc.nat(2000);
  const spans = fc.property(lines, minutes, minutes, (cron, start, length) => {
    const timing = { cron, timezone: "Europe/Berlin" };
    const [after, until] = [start, start + length].map((minute) => new Date(Date.UTC(2030, 9, 26, 0, minute)));
    let stepped: Date | undefined;
    for (let [time] = nextTimes(timing, after, 1); time <= until; [time] = nextTimes(timing, time, 1)) stepped = time;
    expect(latestTime(timing, after, until)).toEqual(stepped);
  });
  fc.assert(spans, { numRuns: 40 });
});
