// One stage's text, with the lines on which the graph's nodes, the arrays and the selection are.

import { cheapest } from "./format";
import type { GraphNode, Origin, StageText, Stretch } from "./model";
import { isStep, type Program } from "./program";
import type { Choice, Selection } from "./selection";
import { isSame } from "./stretch";
import { blockEnds, isBookkeeping } from "./text/folds";
import { Names } from "./text/names";

/** The lines of the selection, and the one to show first. */
export interface Marks {
  lines: Set<number>;
  first?: number;
}

const kernelHeader = /^(?:(?:; )?kernel|def \S+ of) (\S+)/;

export class Stage {
  private static readonly known = new WeakMap<StageText, Stage>();

  static of(program: Program, data: StageText): Stage {
    const known = Stage.known.get(data);
    const stage = known?.program === program ? known : new Stage(program, data, known?.names);
    Stage.known.set(data, stage);
    return stage;
  }

  readonly lines: string[];
  /** For each line, the end of those that are indented under it. */
  readonly ends: Int32Array;
  /** The node that starts on a line. */
  readonly heads = new Map<number, GraphNode>();
  /** The innermost node that each line is in. */
  private readonly owners: (GraphNode | undefined)[];
  /** Whether its kernels stand apart from the host's code. */
  private readonly listsKernels: boolean;
  private marked?: { selection: Selection; marks: Marks };

  private constructor(
    readonly program: Program,
    readonly data: StageText,
    readonly names = new Names(data.text ? data.text.trimEnd().split(/\r?\n/) : [], data.name),
  ) {
    this.lines = names.lines;
    this.ends = blockEnds(this.lines);
    this.owners = new Array<GraphNode | undefined>(this.lines.length);
    for (const [scope, line] of names.starts.entries()) {
      const kernel = program.kernel(kernelHeader.exec(this.lines[line] ?? "")?.[1]);
      if (kernel) this.place(kernel, line, names.starts[scope + 1] ?? this.lines.length);
    }
    this.listsKernels = this.heads.size > 0;
    for (const node of program.nodes) this.placeStatement(node);
  }

  /** The expression that a line comes from. */
  source(line: number): Stretch | undefined {
    return this.program.contributors(this.data.lines[line] ?? null, this.data)[0];
  }

  /** A line selects the node that it starts or launches, or the arrays that it binds, or else its expression. */
  choice(line: number, name?: string): Choice {
    const scope = this.names.scope(line);
    const bound = (test: (name: string) => boolean) =>
      [...this.program.data.arrays.entries()].flatMap(([position, { variable }]) => {
        const [own, called = ""] = this.data.variables[variable] ?? [];
        return own === scope && test(called) ? [position] : [];
      });
    const named = bound((it) => it === name);
    if (named.length) return { arrays: named };
    const launched = this.program.kernel(/^\s*launch (\S+?)</.exec(this.lines[line] ?? "")?.[1]);
    const node = this.heads.get(line) ?? launched;
    if (node && node.kind !== "arm") return { node };
    const arrays = this.names.starts.includes(line) ? [] : bound((it) => this.names.binding(scope, it) === line);
    return arrays.length ? { arrays } : { stretch: this.source(line) };
  }

  isAvoided(line: number): boolean {
    return this.owners[line]?.state === "avoided";
  }

  isBookkeeping(line: number): boolean {
    return isBookkeeping(this.lines, line);
  }

  /** The step that a line is in. */
  step(line: number): GraphNode | undefined {
    const owner = this.owners[line];
    return owner && isStep(owner) ? owner : undefined;
  }

  marks(selection: Selection): Marks {
    if (this.marked?.selection !== selection) this.marked = { selection, marks: this.findMarks(selection) };
    return this.marked.marks;
  }

  private findMarks(selection: Selection): Marks {
    const { node, arrays } = selection.choice;
    const exact = node ? this.linesOfNode(node) : (arrays?.flatMap((it) => this.linesOfArray(it)) ?? []);
    if (exact.length) return { lines: new Set(exact), first: exact[0] };
    const isSelected = selection.tester(this.data);
    const inside = node ? this.linesThatBecome(selection.steps) : [];
    const lines = inside.length ? inside : this.where((line) => isSelected(this.data.lines[line] ?? null));
    const { links, traces, origins } = this.data;
    const own = origins.map((origin) =>
      origin.some((trace) => isSame(links[traces[trace]?.[0] ?? -1], selection.stretch)),
    );
    const isOwn = (origin: Origin) => own[origin ?? -1];
    // Code that runs, then a kernel's, then more than bookkeeping, then the expression's own, then a whole statement.
    const faults = (line: number) => [
      this.isAvoided(line),
      this.listsKernels && !this.owners[line],
      this.isBookkeeping(line),
      !isOwn(this.data.lines[line] ?? null),
      this.ends[line] === line + 1,
    ];
    const first = cheapest(lines, (line) => faults(line).reduce((cost, fault) => 2 * cost + Number(fault), 0));
    return { lines: new Set(lines), first };
  }

  private linesOfNode(node: GraphNode): number[] {
    const inside = new Set<GraphNode | undefined>(
      this.program.nodes.filter((it) => this.program.ancestry(it).includes(node)),
    );
    return this.where((line) => inside.has(this.owners[line]));
  }

  /** That which binds it comes first. */
  private linesOfArray(position: number): number[] {
    const [scope = -1, name = ""] = this.data.variables[this.program.data.arrays[position]?.variable ?? -1] ?? [];
    const binding = name ? this.names.binding(scope, name) : undefined;
    return binding === undefined ? [] : [binding, ...this.names.occurrences(scope, name)];
  }

  /** Before there are kernels: the code of the very expressions and calls that end up in these steps. */
  private linesThatBecome(steps: Set<GraphNode>): number[] {
    const { program, data } = this;
    const [theirs, own] = [program.numberTraces(program.data), program.numberTraces(data)];
    const traces = [...steps].flatMap(({ contents }) => program.data.origins[contents ?? -1] ?? []);
    const wanted = new Set(traces.map((trace) => theirs[trace]));
    return this.where((line) => wanted.has(own[data.origins[data.lines[line] ?? -1]?.[0] ?? -1] ?? -1));
  }

  private where(test: (line: number) => boolean): number[] {
    return [...this.lines.keys()].filter(test);
  }

  /** A statement goes on through each line that closes one of its bodies, and the arms of a branch start on those. */
  private placeStatement(node: GraphNode): void {
    const [scope = -1, name = ""] = this.data.variables[node.variable ?? -1] ?? [];
    const first = name ? this.names.binding(scope, name) : undefined;
    if (first === undefined) return;
    const parts = [first];
    for (let last = first; this.lines[last]?.endsWith("{");) parts.push((last = this.ends[last] ?? Infinity));
    this.place(node, first, (parts.at(-1) ?? first) + 1);
    for (const [position, arm] of node.children.entries()) {
      const [start, end] = [parts[position], parts[position + 1]];
      if (arm.kind !== "arm" || start === undefined || end === undefined) continue;
      this.owners.fill(arm, start + 1, end);
      if (position > 0) this.heads.set(start, arm);
    }
  }

  private place(node: GraphNode, from: number, to: number): void {
    this.heads.set(from, node);
    this.owners.fill(node, from, to);
  }
}
