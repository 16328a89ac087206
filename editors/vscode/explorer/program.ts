// An exploration, with the look-ups that the views share.

import { percent } from "./format";
import type { Block, Exploration, GraphNode, Link, Origin, Provenance, Stretch } from "./model";

/** What the last run says of a line. */
export interface LineTime {
  figures: string;
  /** Its own share of the run. */
  own: number;
  /** That in words, or else the share of its calls. */
  brief: string;
}

export class Program {
  /** Of each file, by line. */
  readonly times: Map<number, LineTime>[];
  /** Of each file. */
  readonly lines: string[][];
  /** In the order of the code, each before those inside it. */
  readonly nodes: GraphNode[] = [];
  private readonly parents = new Map<GraphNode, GraphNode>();
  private readonly kernels = new Map<string, GraphNode>();
  private readonly traceNumbers = new Map<string, number>();
  private readonly numberedTraces = new WeakMap<Provenance, number[]>();

  constructor(readonly data: Exploration) {
    this.lines = data.files.map(({ text }) => text.split(/\r\n?|\n/));
    this.times = data.files.map(({ times }) => new Map(times.map(([line, figures]) => [line, readTime(figures)])));
    const visit = (node: GraphNode): void => {
      this.nodes.push(node);
      if (node.kind === "kernel") this.kernels.set(node.label, node);
      for (const child of node.children) this.parents.set(child, node);
      node.children.forEach(visit);
    };
    data.graph.forEach(visit);
  }

  stretch(link: Link): Stretch | undefined {
    return this.data.links[link ?? -1];
  }

  /** Of the line on which a stretch starts. */
  lineTime(stretch: Stretch | undefined): LineTime | undefined {
    return stretch && this.times[stretch.file]?.get(stretch.start[0]);
  }

  /** The expressions that were fused or shared into some code, the primary one first. */
  contributors(origin: Origin, { links, traces, origins }: Provenance = this.data): Stretch[] {
    const own = new Set(origins[origin ?? -1]?.map((trace) => links[traces[trace]?.[0] ?? -1]));
    return [...own].filter((it) => it !== undefined);
  }

  /** A number for each of the table's traces, which is the same in the tables of all stages. */
  numberTraces(table: Provenance): number[] {
    const known = this.numberedTraces.get(table);
    if (known) return known;
    const numbers: number[] = [];
    for (const [link, caller] of table.traces) {
      const key = JSON.stringify([table.links[link], numbers[caller ?? -1]]);
      if (!this.traceNumbers.has(key)) this.traceNumbers.set(key, this.traceNumbers.size);
      numbers.push(this.traceNumbers.get(key) ?? 0);
    }
    this.numberedTraces.set(table, numbers);
    return numbers;
  }

  /** It may be named with one of its phases, as in `main.scan#1.carry`. */
  kernel(name: string | null | undefined): GraphNode | undefined {
    return this.kernels.get(/^.*#\d+/.exec(name ?? "")?.[0] ?? "");
  }

  /** The node, and then each that it is in. */
  ancestry(node: GraphNode | undefined): GraphNode[] {
    const all = [];
    for (let next = node; next; next = this.parents.get(next)) all.push(next);
    return all;
  }

  /** Relative to the entry point's folder, if it is in there. */
  fileName(file: number): string {
    const folder = this.data.files[0]?.path.replace(/[^\\/]*$/, "") ?? "";
    const path = this.data.files[file]?.path ?? "";
    return path.startsWith(folder) ? path.slice(folder.length) : path;
  }

  /** As in `main.fut:3`. */
  place(stretch: Stretch | undefined): string {
    return stretch ? `${this.fileName(stretch.file).replace(/^.*[\\/]/, "")}:${stretch.start[0] + 1}` : "";
  }

  /** The start of a stretch's text, on one line. */
  quote(stretch: Stretch | undefined, width = 80): string {
    if (!stretch) return "";
    const { file, start, end } = stretch;
    const lines = this.lines[file]?.slice(start[0], Math.min(end[0], start[0] + width) + 1) ?? [];
    const parts = lines.map((line, row) =>
      line.slice(row ? 0 : start[1], start[0] + row === end[0] ? end[1] : undefined),
    );
    const text = parts
      .map((part) => part.replace(/(^|\s)--.*/, ""))
      .join(" ")
      .replace(/\s+/g, " ")
      .trim();
    return text.length > width ? `${text.slice(0, width - 1)}…` : text;
  }

  /** The names that a `let` right before a stretch binds to it. */
  namesOf(stretch: Stretch | undefined): string[] {
    const [line = 0, column = 0] = stretch?.start ?? [];
    const lines = this.lines[stretch?.file ?? -1];
    const before = `${lines?.[line - 1] ?? ""} ${lines?.[line]?.slice(0, column) ?? ""}`;
    return /\blet ([^=]*)=\s*$/.exec(before)?.[1]?.match(/[\p{L}\p{N}_']+/gu) ?? [];
  }

  /** The source's name, or else the expression that makes it. */
  arrayName(position: number): string {
    const array = this.data.arrays[position];
    return [array?.name, this.quote(this.stretch(array?.link ?? null), 24)].find(Boolean) ?? "unnamed";
  }

  /** Those in which any of the arrays may lie. */
  blocksOf(arrays: number[]): Block[] {
    const tenants = new Set(arrays.flatMap((it) => this.data.arrays[it]?.tenants ?? []));
    return this.data.memory.blocks.filter((block) => block.arrays.some((it) => tenants.has(it)));
  }

  /** Of the run, with a mark if it is only predicted. */
  shareText(share: number): string {
    return `${this.data.isMeasured ? "" : "~"}${percent(share)}`;
  }
}

/** Whether it does something itself, and is no loop, branch or function around those that do. */
export function isStep({ kind }: GraphNode): boolean {
  return !["function", "loop", "versions", "if", "arm"].includes(kind);
}

/** A line with a notable time of its own has a bar before that. */
function readTime(hint: string): LineTime {
  const [own, calls] = [/^▆+ (~?([\d.]+)%)/.exec(hint), /~?[\d.]+%(?= with calls)/.exec(hint)];
  return { figures: hint.replace(/^▆+ /, ""), own: Number(own?.[2] ?? 0) / 100, brief: own?.[1] ?? calls?.[0] ?? "·" };
}
