// What can be folded in a listing.

/** It hides the rows from `from` up to `to`. */
export interface Fold {
  from: number;
  to: number;
  /** What stands in place of the rows. A block has none, since the row above it stands for it. */
  summary?: string;
  isClosed: boolean;
}

/** A shorter run is not worth a row that stands for it. */
const shortestRun = 3;

export function indentation(line: string): number {
  return line.search(/\S/);
}

/** For each line, the end of those after it that are indented further. */
export function blockEnds(lines: string[]): Int32Array {
  const [ends, open] = [new Int32Array(lines.length).fill(lines.length), [] as [number, number][]];
  for (const [line, text] of lines.entries()) {
    const indent = indentation(text);
    for (let last = open.at(-1); last && last[1] >= indent; last = open.at(-1)) ends[open.pop()?.[0] ?? 0] = line;
    if (indent >= 0) open.push([line, indent]);
    else ends[line] = line + 1;
  }
  return ends;
}

/** Closed folds over the runs of rows that pass a test. */
export function runs(length: number, passes: (row: number) => boolean, summary: (rows: number) => string): Fold[] {
  const folds: Fold[] = [];
  for (let from = 0, to = 0; from < length; from = ++to) {
    while (to < length && passes(to)) to++;
    if (to - from >= shortestRun) folds.push({ from, to, summary: summary(to - from), isClosed: true });
  }
  return folds;
}

/** Sizes, indices and checks: an `i64` or a `bool` that is computed from scalars. */
const ours = /^\s*[^\s:,]+: (?:i64|bool) = (?:after\([^)]*\) )?(?:assert\(|[^[{]*$)/;
const [theirLocation, theirBinding] = [/^\s*"[^"]*"$/, /^\s*let \{\S+ : (?:i64|bool|unit)\} =$/];

export function isBookkeeping(lines: string[], line: number): boolean {
  const [above = "", text = "", below = ""] = [lines[line - 1], lines[line], lines[line + 1]];
  const isTheirs = (binding: string, value: string) => theirBinding.test(binding) && /^\s*[\w.]+\(.*\)/.test(value);
  return (
    ours.test(text) ||
    isTheirs(text, below) ||
    isTheirs(above, text) ||
    (theirLocation.test(text) && theirBinding.test(below))
  );
}
