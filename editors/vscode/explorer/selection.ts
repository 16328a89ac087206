// The one selection. Whatever is chosen, it has a stretch of source, steps of the graph and arrays.

import { cheapest } from "./format";
import type { GraphNode, Link, Origin, Provenance, Stretch } from "./model";
import { isStep, type Program } from "./program";
import { contains, followEdit, isSame } from "./stretch";

/** What the user pointed at. A node or arrays bring their own stretch. */
export interface Choice {
  stretch?: Stretch;
  node?: GraphNode;
  arrays?: number[];
}

export class Selection {
  readonly stretch?: Stretch;
  /** The steps that are it, make it or contain it. */
  readonly steps: Set<GraphNode>;
  /** The most likely to be meant comes first. */
  readonly arrays: number[];

  constructor(
    readonly program: Program,
    readonly choice: Choice = {},
    /** What was chosen at first. It tells a new selection from one that has followed an edit. */
    readonly identity = choice,
  ) {
    const { node, arrays } = choice;
    const all = program.data.arrays;
    this.stretch = choice.stretch ?? program.stretch(node?.link ?? all[arrays?.[0] ?? -1]?.link ?? null);
    const [steps, isInside] = [program.nodes.filter(isStep), this.tester(program.data)];
    const positions = all.map((_, position) => position);
    if (node) {
      this.steps = new Set(steps.filter((step) => program.ancestry(step).includes(node)));
      this.arrays = [...node.writes, ...positions.filter((it) => all[it]?.kernel === node.label)];
    } else if (arrays) {
      const makes = (step: GraphNode) =>
        arrays.some((it) => step.writes.includes(it) || all[it]?.kernel === step.label);
      [this.steps, this.arrays] = [new Set(steps.filter(makes)), arrays];
    } else {
      const rank = (it: number) => 2 * Number(all[it]?.isAvoided) + Number(!this.is(all[it]?.link ?? null));
      this.steps = new Set(steps.filter((step) => isInside(step.contents)));
      // A fused kernel's arrays all link to its primary expression, so the others know theirs by name.
      const [names, written] = [
        program.namesOf(this.stretch),
        new Set([...this.steps].flatMap(({ writes }) => writes)),
      ];
      const isOwn = (it: number) =>
        this.has(all[it]?.link ?? null) || (written.has(it) && names.includes(all[it]?.name.split(".")[0] ?? ""));
      this.arrays = positions.filter(isOwn).sort((a, b) => rank(a) - rank(b));
    }
  }

  get isEmpty(): boolean {
    return !this.stretch && !this.choice.node && !this.choice.arrays;
  }

  has(link: Link): boolean {
    return contains(this.stretch, this.program.stretch(link));
  }

  is(link: Link): boolean {
    return isSame(this.stretch, this.program.stretch(link));
  }

  /** Tells whether code comes from the stretch, or from a function that is called in it. */
  tester({ links, traces, origins }: Provenance): (origin: Origin) => boolean {
    if (!this.stretch) return () => false;
    const passes: boolean[] = [];
    for (const [link, caller] of traces) passes.push(contains(this.stretch, links[link]) || !!passes[caller ?? -1]);
    const answers = origins.map((origin) => origin.some((trace) => passes[trace]));
    return (origin) => answers[origin ?? -1] ?? false;
  }

  /** The same selection, after an edit or a run. */
  carriedTo(next: Program): Selection {
    const { program, choice } = this;
    const stretch = this.stretch && carry(this.stretch, program, next);
    const isThere = (link: Link) => (this.stretch ? isSame(stretch, next.stretch(link)) : link === null);
    const namesakes = next.nodes.filter((it) => it.kind === choice.node?.kind && isThere(it.link));
    const node = cheapest(namesakes, (it) => Number(it.label !== choice.node?.label));
    const successor = (old: number) => {
      const candidates = [...next.data.arrays.keys()].filter((it) => next.arrayName(it) === program.arrayName(old));
      const here = candidates.filter((it) => isThere(next.data.arrays[it]?.link ?? null));
      return cheapest(here, (it) => Math.abs(it - old)) ?? [];
    };
    const arrays = choice.arrays?.flatMap(successor);
    return new Selection(next, { stretch, node, arrays: arrays?.length ? arrays : undefined }, this.identity);
  }
}

function carry(stretch: Stretch, old: Program, next: Program): Stretch | undefined {
  const file = next.data.files.findIndex(({ path }) => path === old.data.files[stretch.file]?.path);
  const [before, after] = [old.lines[stretch.file], next.lines[file]];
  return before && after && { file, ...followEdit(stretch, before, after) };
}
