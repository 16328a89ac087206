// A name that the user follows through one function of a listing.

import type { Stroke } from "../text/highlight";
import type { Names } from "../text/names";

export class Trail {
  /** That of the variable at a column, if there is one. */
  static at(names: Names, line: number, column: number): Trail | undefined {
    const mention = names.variables(line).find(({ from, to }) => from <= column && column < to);
    return mention && new Trail(names, names.scope(line), mention.name);
  }

  /** That of the line's next or previous variable. */
  static beside(names: Names, line: number, current: Trail | undefined, step: 1 | -1): Trail | undefined {
    const all = [...new Set(names.variables(line).map(({ name }) => name))];
    const position = all.indexOf(current?.name ?? "");
    const name = position < 0 ? all.at(Math.min(0, step)) : all[position + step];
    return name === undefined ? undefined : new Trail(names, names.scope(line), name);
  }

  /** Both are lines. */
  readonly binding: number;
  readonly uses: number[];

  private constructor(
    private readonly names: Names,
    private readonly scope: number,
    readonly name: string,
  ) {
    this.binding = names.binding(scope, name) ?? 0;
    this.uses = names.occurrences(scope, name).filter((line) => line !== this.binding);
  }

  /** It goes round the end. */
  useAfter(line: number, step: 1 | -1): number | undefined {
    const ahead = step > 0 ? this.uses : this.uses.toReversed();
    return ahead.find((use) => (use - line) * step > 0) ?? ahead[0];
  }

  strokes(line: number): Stroke[] {
    const mentions = this.names.scope(line) === this.scope ? this.names.mentions(this.names.lines[line] ?? "") : [];
    return mentions.filter(({ name }) => name === this.name).map(({ from, to }) => ({ from, to, kind: "mention" }));
  }
}
