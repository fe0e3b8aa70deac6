import { expect, test } from "vitest";
import { parseExact, stringifyExact } from "../../shared/contract/exact-json.ts";

test.for([
  '{"address":18446744073709551615,"small":1.5}',
  '[[-9007199254740993,"9007199254740993"],{"a":{"b":0.12345678901234567890}}]',
  '{"text":"at: 18446744073709551615","__proto__":{"a":18446744073709551615}}',
  '{"isLosslessNumber":true,"value":123456789012345678901234567890}',
])("%s is written as it was read, and is otherwise what JSON.parse gives", (json) => {
  const value = parseExact(json);
  expect(stringifyExact(value)).toBe(json);
  expect(JSON.stringify(value)).toBe(JSON.stringify(JSON.parse(json)));
});

test("the digits survive a spread, and give way to a new value", () => {
  const item = parseExact('{"a": 1, "a": 9007199254740993, "b": 9007199254740993}') as object;
  expect(stringifyExact({ ...item, b: 2 }, 1)).toBe('{\n "a": 9007199254740993,\n "b": 2\n}');
});

test("nesting deeper than the stack is still read", () => {
  expect(parseExact(`[9007199254740993,${"[".repeat(50_000)}${"]".repeat(50_000)}]`)).toHaveLength(2);
});
