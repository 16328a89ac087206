// Stretches of source, and what becomes of them in an edit.

import type { Point, Stretch } from "./model";
import { align, commonEnds, follower } from "./text/align";

export function precedes(a: Point, b: Point): boolean {
  return a[0] < b[0] || (a[0] === b[0] && a[1] <= b[1]);
}

export function contains(outer: Stretch | undefined, inner: Stretch | undefined): boolean {
  return !!outer && outer.file === inner?.file && precedes(outer.start, inner.start) && precedes(inner.end, outer.end);
}

export function isSame(a: Stretch | undefined, b: Stretch | undefined): boolean {
  return contains(a, b) && contains(b, a);
}

/** The expressions that start in a stretch or, if none does, the smallest one around its start. */
export function snap(links: Stretch[], { file, start, end }: Stretch): Stretch | undefined {
  const own = links.filter((link) => link.file === file);
  const startingBefore = (last: Point) => own.filter((it) => precedes(start, it.start) && precedes(it.start, last));
  const within = precedes(end, start) ? [] : startingBefore(end);
  if (within.length) return cover(within);
  const [innermost] = own
    .filter((it) => precedes(it.start, start) && precedes(start, it.end))
    .sort((a, b) => b.start[0] - a.start[0] || b.start[1] - a.start[1] || a.end[0] - b.end[0] || a.end[1] - b.end[1]);
  // On the `xs` of `let xs = …`, what follows is meant, and not the loop around it all.
  const following = innermost?.start[0] === start[0] ? [] : startingBefore([start[0], Infinity]);
  return following.length ? cover(following) : innermost;
}

function cover(stretches: Stretch[]): Stretch {
  return stretches.reduce((all, { start, end }) => ({
    file: all.file,
    start: precedes(start, all.start) ? start : all.start,
    end: precedes(all.end, end) ? end : all.end,
  }));
}

/** Where a stretch of one text is in a later one. */
export function followEdit({ start, end }: Stretch, before: string[], after: string[]): Omit<Stretch, "file"> {
  const place = follower(align([[before, after]]).partners, after.length);
  const follow = ([line, column]: Point, isEnd: boolean): Point => {
    const [old, current] = [before[line] ?? "", after[place(line)] ?? ""];
    const [head, tail] = commonEnds(old, current);
    if (column < head || (column === head && !isEnd && tail < old.length - head)) return [place(line), column];
    const isInChange = column < old.length - tail;
    return [place(line), isInChange ? (isEnd ? current.length - tail : head) : column + current.length - old.length];
  };
  return { start: follow(start, false), end: follow(end, true) };
}
