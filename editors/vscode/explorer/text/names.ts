// The names in a listing: where each is bound and used, and what is left of a line without their numbers.

import { referenceStage } from "../model";

/** The columns from `from` up to `to`. */
export interface Span {
  from: number;
  to: number;
}

export interface Mention extends Span {
  name: string;
}

interface Dialect {
  /** Matches a string, which is skipped, or a name. */
  token: RegExp;
  /** The number that the printer adds to a name. */
  numbering: RegExp;
  /** A line that starts a function, in which names are numbered anew. */
  start: RegExp;
}

const string = String.raw`"(?:[^"\\]|\\.)*"`;
const ours: Dialect = {
  token: new RegExp(
    String.raw`${string}|(?<![\p{L}\p{N}_'])(?:%\d+|[\p{L}_][\p{L}\p{N}_']*(?:\.(?![iuf]\d+\[|bool\[)[\p{L}\p{N}_']+)*(?:[%#]\d+)?)`,
    "gu",
  ),
  numbering: /[.%#]\d+$/,
  start: /^(?:entry|def|kernel) /,
};
const dialects: Partial<Record<string, Dialect>> = {
  spirv: { token: new RegExp(String.raw`${string}|%\w+`, "g"), numbering: /_?\d+$/, start: /^; kernel / },
  [referenceStage]: {
    token: new RegExp(String.raw`${string}|(?<![\w'])[\p{L}_][^\s:,;()[\]{}"]*_\d+\b`, "gu"),
    numbering: /_\d+$/,
    start: /^types /,
  },
};

export class Names {
  /** The first line of each function. */
  readonly starts: number[];
  private readonly dialect: Dialect;
  private readonly bindings = new Map<number, Map<string, number>>();

  constructor(
    readonly lines: string[],
    stage: string,
  ) {
    this.dialect = dialects[stage] ?? ours;
    this.starts = [...lines.keys()].filter((line) => line === 0 || this.dialect.start.test(lines[line] ?? ""));
  }

  /** The position of the function that a line is in. */
  scope(line: number): number {
    let [low, high] = [0, this.starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((this.starts[middle] ?? 0) <= line) low = middle;
      else high = middle;
    }
    return low;
  }

  stem(name: string): string {
    return name.replace(this.dialect.numbering, "");
  }

  /** All words that may be variables. What is applied is an operation, and a message has names only in braces. */
  mentions(text: string, offset = 0): Mention[] {
    return [...text.matchAll(this.dialect.token)].flatMap(({ 0: name, index }): Mention[] => {
      const [from, to] = [offset + index, offset + index + name.length];
      if (!name.startsWith('"')) return text[index + name.length] === "(" ? [] : [{ name, from, to }];
      return [...name.matchAll(/\{([^{}"]+)\}/g)].flatMap((part) =>
        this.mentions(part[1] ?? "", from + part.index + 1),
      );
    });
  }

  /** The line that binds a name in a function. */
  binding(scope: number, name: string): number | undefined {
    let bindings = this.bindings.get(scope);
    if (!bindings) {
      this.bindings.set(scope, (bindings = new Map<string, number>()));
      for (const line of this.linesOf(scope)) {
        const text = this.lines[line] ?? "";
        for (const mention of this.mentions(text))
          if (!bindings.has(mention.name) && binds(text, mention)) bindings.set(mention.name, line);
      }
    }
    return bindings.get(name);
  }

  /** The variables on a line. */
  variables(line: number): Mention[] {
    return this.mentions(this.lines[line] ?? "").filter(
      ({ name }) => this.binding(this.scope(line), name) !== undefined,
    );
  }

  /** The lines of a function that have the name, with that which binds it. */
  occurrences(scope: number, name: string): number[] {
    const has = (text: string) => text.includes(name) && this.mentions(text).some((it) => it.name === name);
    return this.linesOf(scope).filter((line) => has(this.lines[line] ?? ""));
  }

  private linesOf(scope: number): number[] {
    const [first, end] = [this.starts[scope] ?? 0, this.starts[scope + 1] ?? this.lines.length];
    return Array.from({ length: end - first }, (_, offset) => first + offset);
  }
}

/** A binder comes before its type, its bound, its destination or, at the start of a line, its value. */
function binds(text: string, { from, to }: Mention): boolean {
  const [before, after] = [text.slice(Math.max(0, from - 4), from), text.slice(to, to + 7)];
  if (/^(?: ?: |:[iu]\d| into \()/.test(after)) return true;
  if (after.startsWith(" = ")) return text.slice(0, from).trim() === "" || text.startsWith("table ", from - 6);
  return after.startsWith(" < ") && /(?:\(|, |for )$/.test(before) && /\{$|^\s*\(/.test(text);
}
