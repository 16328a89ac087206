// What differs between two listings, apart from the numbering of their names.
//
// Lines are paired by what is left of them without those numbers. A pair is then equal only under one renaming of the whole
// function, which takes each old name to one new name and no two to the same. So `a[i, i.2]` differs from `a[i.2, i]`.

import { align } from "./align";
import type { Names } from "./names";

export interface Difference {
  /** For each earlier line, the line that equals it, or -1. */
  partners: Int32Array;
  /** How many lines are taken to differ only because too many around them do. */
  unsearched: number;
}

/** A name in one function. */
interface Variable {
  stem: string;
  /** The line that first has it, and its rank among all variables in that order. */
  line: number;
  rank: number;
  partner?: Variable;
  /** Whether the partner was found at a use, because the lines that bind the two differ. */
  isPairedLate?: boolean;
}

interface Line {
  /** The text, with stems for names. */
  shape: string;
  variables: Variable[];
}

export function difference(before: Names, after: Names): Difference {
  const [olds, currents] = [parse(before), parse(after)];
  const shapes = (lines: Line[]) => lines.map(({ shape }) => shape);
  const { partners, unsearched } = align([
    [inContext(olds), inContext(currents)],
    [shapes(olds), shapes(currents)],
  ]);
  for (const [old, current] of partners.entries())
    if (current >= 0 && !rename(olds[old]?.variables ?? [], currents[current]?.variables ?? [], old))
      partners[old] = -1;
  return { partners, unsearched };
}

function parse(names: Names): Line[] {
  const starts = new Set(names.starts);
  let [scope, rank] = [new Map<string, Variable>(), 0];
  return names.lines.map((whole, line) => {
    if (starts.has(line)) scope = new Map();
    const [text, variables] = [whole.trim(), [] as Variable[]];
    let [shape, end] = ["", 0];
    for (const { name, from, to } of names.mentions(text)) {
      const variable = scope.get(name) ?? { stem: names.stem(name), line, rank: rank++ };
      scope.set(name, variable);
      variables.push(variable);
      [shape, end] = [`${shape}${text.slice(end, from)}\0${variable.stem}`, to];
    }
    return { shape: shape + text.slice(end), variables };
  });
}

/** Many lines have one shape. Those of the lines that bind their temporaries tell most of them apart. */
function inContext(lines: Line[]): string[] {
  const bound = ({ stem, line }: Variable) => (stem === "" || stem === "%" ? lines[line]?.shape.slice(0, 60) : "");
  return lines.map(({ shape, variables }) => [shape, ...variables.map(bound)].join("\n"));
}

/** Extends the renaming so that it makes two lines equal, if it can. `line` is the number of the earlier one. */
function rename(olds: Variable[], currents: Variable[], line: number): boolean {
  const added: Variable[] = [];
  const fits = olds.every((old, position) => {
    const current = currents[position];
    if (!current || old.partner || current.partner) return old.partner === current;
    [old.partner, current.partner, old.isPairedLate] = [current, old, old.line !== line];
    added.push(old, current);
    return true;
  });
  // Two indices whose loops have changed could be renamed to each other, which would hide that they were swapped.
  const late = olds.filter(({ isPairedLate }) => isPairedLate);
  const crosses = (a: Variable, b: Variable) =>
    a.stem === b.stem && a.rank < b.rank && (a.partner?.rank ?? 0) > (b.partner?.rank ?? 0);
  if (fits && !late.some((a) => late.some((b) => crosses(a, b)))) return true;
  for (const variable of added) [variable.partner, variable.isPairedLate] = [undefined, false];
  return false;
}

/** A line of either listing. One that both have is given by its number in the later one. */
export interface Change {
  line: number;
  change?: "added" | "removed";
}

/** The later lines, with the removed ones between them. */
export function interleave({ partners }: Difference, length: number): Change[] {
  const changes: Change[] = [];
  let next = 0;
  const addUpTo = (end: number): void => {
    while (next < end) changes.push({ line: next++, change: "added" });
  };
  for (const [old, current] of partners.entries()) {
    addUpTo(current);
    changes.push(current < 0 ? { line: old, change: "removed" } : { line: next++ });
  }
  addUpTo(length);
  return changes;
}
