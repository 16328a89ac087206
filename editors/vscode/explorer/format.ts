// The few figures that the page works out by itself, in the server's forms.

export function percent(share: number): string {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

export function bytes(amount: number): string {
  const power = Math.min(6, Math.floor(Math.log2(Math.max(amount, 1)) / 10));
  return power ? `${(amount / 1024 ** power).toFixed(1)} ${"KMGTPE".charAt(power - 1)}iB` : `${amount} B`;
}

export function duration(microseconds: number): string {
  const power = Math.min(2, Math.floor(Math.log10(Math.max(microseconds, 1)) / 3));
  return `${Number((microseconds / 1000 ** power).toPrecision(3))} ${["µs", "ms", "s"][power] ?? ""}`;
}

/** As in `1 kernel` or `3 matches`. */
export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : noun.endsWith("ch") ? "es" : "s"}`;
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

export function largest(numbers: number[]): number {
  return numbers.reduce((most, number) => Math.max(most, number), 0);
}

/** The first item with the least cost. */
export function cheapest<Item>(items: Item[], cost: (item: Item) => number): Item | undefined {
  let [best, least]: [Item | undefined, number] = [undefined, Infinity];
  for (const item of items) {
    const own = cost(item);
    if (own < least) [best, least] = [item, own];
  }
  return best;
}
