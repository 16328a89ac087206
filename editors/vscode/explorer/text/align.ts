// Pairs the equal items of two long sequences, in order.
//
// Items that occur once in each are paired first, which cuts the sequences into short gaps. Only those need a search.

import { diffArrays } from "diff";

/** The most differences that the search in one gap looks through. Its time grows with their square. */
const searchLimit = 400;

export interface Alignment {
  /** For each earlier item, the position of its partner, or -1. */
  partners: Int32Array;
  /** How many items lay in gaps that differ too much to be searched, and so have no partner. */
  unsearched: number;
}

/** The two sequences, as the keys that are compared. */
type Keys = [before: string[], after: string[]];
/** From and up to where it runs in the earlier sequence, and in the later one. */
type Gap = [number, number, number, number];

/** Each pair of keys fills the gaps that the stricter ones before it have left. */
export function align(keys: Keys[]): Alignment {
  const [before = [], after = []] = keys[0] ?? [];
  const partners = new Int32Array(before.length).fill(-1);
  let gaps: Gap[] = [[0, before.length, 0, after.length]];
  for (const pair of keys) gaps = gaps.flatMap((gap) => anchor(pair, gap, partners));
  const unsearched = gaps.filter((gap) => !search(keys.at(-1) ?? [[], []], gap, partners));
  return { partners, unsearched: unsearched.reduce((sum, [a, b, c, d]) => sum + b - a + d - c, 0) };
}

/** How many items two sequences share at their start, and how many more at their end. */
export function commonEnds(a: ArrayLike<string>, b: ArrayLike<string>): [head: number, tail: number] {
  const shorter = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a[a.length - 1 - tail] === b[b.length - 1 - tail]) tail++;
  return [head, tail];
}

/** Says where an earlier item is now, or else what stands in its place. */
export function follower(partners: Int32Array, length: number): (position: number) => number {
  const places = Int32Array.from(partners);
  for (let [position, limit] = [places.length - 1, length]; position >= 0; position--) {
    limit = (partners[position] ?? -1) >= 0 ? (partners[position] ?? 0) : limit;
    places[position] = limit;
  }
  let last = -1;
  for (const [position, limit] of places.entries())
    places[position] = last = (partners[position] ?? -1) >= 0 ? limit : Math.min(last + 1, limit);
  return (position) => Math.max(0, Math.min(places[position] ?? position, length - 1));
}

/** Pairs the common ends and the unique items, and so on in what lies between them. Gives the gaps that remain. */
function anchor(keys: Keys, whole: Gap, partners: Int32Array): Gap[] {
  const [pending, remaining] = [[whole], [] as Gap[]];
  for (let gap = pending.pop(); gap; gap = pending.pop()) {
    let [from, to, start, end] = gap;
    while (from < to && start < end && keys[0][from] === keys[1][start]) partners[from++] = start++;
    while (from < to && start < end && keys[0][to - 1] === keys[1][end - 1]) partners[--to] = --end;
    if (from === to || start === end) continue;
    const anchors = longestRise(sparsePairs(keys, [from, to, start, end]));
    for (const [old, current] of anchors) {
      pending.push([from, old, start, current]);
      [partners[old], from, start] = [current, old + 1, current + 1];
    }
    (anchors.length ? pending : remaining).push([from, to, start, end]);
  }
  return remaining;
}

/** The items that occur once on each side. In a long gap without any, those that occur equally often, in turn. */
function sparsePairs([before, after]: Keys, [from, to, start, end]: Gap): [number, number][] {
  const places = new Map<string | undefined, [number[], number[]]>();
  for (let old = from; old < to; old++) {
    const known = places.get(before[old]);
    if (known) known[0].push(old);
    else places.set(before[old], [[old], []]);
  }
  for (let current = start; current < end; current++) places.get(after[current])?.[1].push(current);
  const balanced = [...places.values()].filter(([olds, currents]) => olds.length === currents.length);
  const unique = balanced.filter(([olds]) => olds.length === 1);
  const chosen = unique.length || to - from + end - start <= searchLimit ? unique : balanced;
  const pairs = chosen.flatMap(([olds, currents]) =>
    olds.map((old, turn): [number, number] => [old, currents[turn] ?? 0]),
  );
  return pairs.sort((a, b) => a[0] - b[0]);
}

/** The most pairs whose second members rise as the first ones do. */
function longestRise(pairs: [number, number][]): [number, number][] {
  interface Chain {
    pair: [number, number];
    previous?: Chain;
  }
  const ends: Chain[] = [];
  for (const pair of pairs) {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((ends[middle]?.pair[1] ?? 0) < pair[1]) low = middle + 1;
      else high = middle;
    }
    ends[low] = { pair, previous: ends[low - 1] };
  }
  const rise = [];
  for (let chain = ends.at(-1); chain; chain = chain.previous) rise.push(chain.pair);
  return rise.reverse();
}

/** Whether the gap could be searched. Items that the other side lacks are left out, since they only make that slow. */
function search([before, after]: Keys, [from, to, start, end]: Gap, partners: Int32Array): boolean {
  const shared = (keys: string[], first: number, last: number, others: Set<string>) =>
    keys.slice(first, last).flatMap((key, offset) => (others.has(key) ? [{ key, position: first + offset }] : []));
  const olds = shared(before, from, to, new Set(after.slice(start, end)));
  const currents = shared(after, start, end, new Set(before.slice(from, to)));
  const changes = diffArrays(
    olds.map(({ key }) => key),
    currents.map(({ key }) => key),
    { maxEditLength: searchLimit },
  );
  let [old, current] = [0, 0];
  for (const { count, added, removed } of changes ?? []) {
    for (let step = 0; step < count && !added && !removed; step++)
      partners[olds[old + step]?.position ?? -1] = currents[current + step]?.position ?? -1;
    if (!added) old += count;
    if (!removed) current += count;
  }
  return !!changes;
}
