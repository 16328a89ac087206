// The explorer's comparison of listings, without a browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { followEdit } from "../explorer/stretch";
import { align } from "../explorer/text/align";
import { difference, interleave } from "../explorer/text/difference";
import { Names } from "../explorer/text/names";

function changes(before: string[], after: string[], stage = "soacs"): string[] {
  const all = interleave(difference(new Names(before, stage), new Names(after, stage)), after.length);
  return all.flatMap(({ line, change }) =>
    change ? [change === "added" ? `+${after[line] ?? ""}` : `-${before[line] ?? ""}`] : [],
  );
}

/** Gives whole numbers below a limit, the same in every run. */
function seeded(seed: number): (limit: number) => number {
  let state = seed;
  return (limit) => (state = (state * 48271) % 2147483647) % limit;
}

test("swapped indices differ, in every notation", () => {
  const notations = {
    soacs: ["map (i < n, i.2 < n) {", "x: f32 = a[i, i.2]", "x: f32 = a[i.2, i]"],
    kernels: ["kernel k#1 (i: i64, i%1: i64) {", "m.f32[i] := i%1", "m.f32[i%1] := i"],
    spirv: ["%3 = OpIAdd %i_1 %i_2", "%4 = OpISub %i_1 %i_2", "%4 = OpISub %i_2 %i_1"],
    "futhark dev": ["(gtid_1 < n_3, gtid_2 < n_3)", "a_4[gtid_1, gtid_2]", "a_4[gtid_2, gtid_1]"],
  };
  for (const [stage, [head = "", before = "", after = ""]] of Object.entries(notations))
    assert.deepEqual(changes([head, before], [head, after], stage), [`-${before}`, `+${after}`], stage);
});

test("swapped indices differ even if their loops have changed too", () => {
  const loops = (outer: string, inner: string) => [`map (i < ${outer}) {`, `map (i.2 < ${inner}) {`];
  assert.ok(
    changes([...loops("2", "3"), "yield a[i, i.2]"], [...loops("4", "5"), "yield a[i.2, i]"]).includes(
      "+yield a[i.2, i]",
    ),
  );
});

test("a line that renumbers all after it is the only change", () => {
  const before = ["entry f (x: i32) {", "%1: i32 = x + 1", "%2: i32 = %1 * %1", "return %2"];
  const after = ["entry f (x: i32) {", "%1: i32 = x - 7", "%2: i32 = x + 1", "%3: i32 = %2 * %2", "return %3"];
  assert.deepEqual(changes(before, after), ["+%1: i32 = x - 7"]);
});

test("each function numbers its names anew", () => {
  const callee = ["def g (x: i32) {", "%1: i32 = x * 2", "return %1"];
  const before = ["entry f (x: i32) {", "%1: i32 = x + 1", "return %1", ...callee];
  const after = ["entry f (x: i32) {", "%1: i32 = x - 7", "%2: i32 = x + 1", "return %2", ...callee];
  assert.deepEqual(changes(before, after), ["+%1: i32 = x - 7"]);
});

test("in random listings, renumbering is no change and another operand always is", () => {
  for (let seed = 1; seed <= 50; seed++) {
    const below = seeded(seed);
    const operands = Array.from({ length: 40 }, (_, line): [number, number] => [below(line + 1), below(line + 1)]);
    const listing = (all: [number, number][], offset: number) => [
      `entry f (%${offset}: i32) {`,
      ...all.map(([a, b], line) => `%${offset + line + 1}: i32 = %${offset + a} - %${offset + b}`),
    ];
    assert.deepEqual(changes(listing(operands, 0), listing(operands, 7)), []);
    const line = 2 + below(38);
    const [a = 0, b = 0] = operands[line] ?? [];
    const edited = listing(operands.with(line, [(a + 1) % (line + 1), b]), 7);
    assert.ok(changes(listing(operands, 0), edited).includes(`+${edited[line + 1] ?? ""}`), `seed ${seed}`);
  }
});

test("a long listing with thousands of changes is compared line by line", () => {
  const lines = (factor: (line: number) => number) =>
    Array.from(
      { length: 30_000 },
      (_, line) => `%${line + 1}: i64 = %${line} ${line % 2 ? `+ ${line}` : `* ${factor(line)}`}`,
    );
  assert.equal(
    changes(
      lines(() => 2),
      lines((line) => (line % 10 ? 2 : 3)),
    ).length,
    6000,
  );
});

test("what is too different to search is counted", () => {
  const below = seeded(1);
  const noise = (extra: string) => Array.from({ length: 4000 }, (_, line) => (line % 9 ? String(below(2)) : extra));
  assert.ok(align([[noise("0"), noise("1")]]).unsearched > 7000);
});

test("a stretch of source follows an inserted line and typing within it", () => {
  const stretch = { file: 0, start: [1, 4] as [number, number], end: [1, 9] as [number, number] };
  assert.deepEqual(followEdit(stretch, ["a", "x = y + z in", "b"], ["new", "a", "x = y + 2 * z in", "b"]), {
    start: [2, 4],
    end: [2, 13],
  });
  assert.deepEqual(followEdit(stretch, ["a", "x = y + z in"], ["a", "xs = y + z in"]), { start: [1, 5], end: [1, 10] });
});
