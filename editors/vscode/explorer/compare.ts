// Differences between two listings. Names that the printer numbers count as equal, since any change renumbers them.

import { diffArrays } from "diff";

import type { Row } from "./listing";

/** In milliseconds. Listings that take longer have too little in common to be worth aligning. */
const timeout = 300;

function changes(before: Row[], after: Row[]): { count: number; added: boolean; removed: boolean }[] {
  const keys = (rows: Row[]) => rows.map((row) => row.text.trim().replace(/%\d+|(?<=[a-z_'])\.\d+\b/gi, ""));
  return (
    diffArrays(keys(before), keys(after), { timeout }) ?? [
      { count: before.length, added: false, removed: true },
      { count: after.length, added: true, removed: false },
    ]
  );
}

/** The later rows, with the removed ones between them. */
export function difference(before: Row[], after: Row[]): Row[] {
  let [old, current] = [0, 0];
  return changes(before, after).flatMap(({ count, added, removed }): Row[] => {
    if (!added) old += count;
    if (removed) return before.slice(old - count, old).map(({ text }) => ({ text, change: "removed" }));
    current += count;
    return after.slice(current - count, current).map((row) => (added ? { ...row, change: "added" } : row));
  });
}

/** Where each earlier row, or the gap that it left, is now. */
export function follower(before: Row[], after: Row[]): (position: number) => number {
  const places: number[] = [];
  let current = 0;
  for (const { count, added, removed } of changes(before, after)) {
    for (let row = 0; row < count; row++) {
      if (!added) places.push(current);
      if (!removed) current++;
    }
  }
  // With nothing in common, the same line number is the best guess.
  return places.at(-1) ? (position) => places[position] ?? position : (position) => position;
}
