// Which of the graph's nodes are in view: a tree of rows, with loops, versions and runs of small steps folded.

import { sum } from "../format";
import type { GraphNode } from "../model";
import { isStep, type Program } from "../program";

export const verdicts = {
  taken: "taken by the run",
  predicted: "taken by this input",
  avoided: "not taken",
  unknown: "may be taken",
};

/** A node starts folded if it takes less of the run than this many steps do, within these limits. */
const [slowestSteps, leastShare, mostShare] = [8, 0.015, 0.05];
/** A graph of no more steps starts with all of them in view. */
const fewSteps = 12;

export interface Row {
  /** It stays the same through most edits. */
  key: string;
  /** One node, or a run of small ones. */
  nodes: GraphNode[];
  /** Those in it, in the arms that are shown. */
  steps: GraphNode[];
  share?: number;
  /** Of a branch, the arms that are shown. */
  arms?: GraphNode[];
  /** A step has none. */
  fold?: { isOpen: boolean; rows: Row[] };
}

export class Outline {
  /** By a row's key, whether the user has opened it, and which of its arms they have chosen. */
  private readonly opened = new Map<string, boolean>();
  private readonly chosen = new Map<string, string>();

  toggle({ key, fold }: Row): void {
    this.opened.set(key, !fold?.isOpen);
  }

  choose({ key }: Row, arm: GraphNode): void {
    this.chosen.set(key, arm.label);
    this.opened.set(key, true);
  }

  /** `wanted` is brought into view. */
  rows(program: Program, wanted?: GraphNode): Row[] {
    const path = new Set(program.ancestry(wanted));
    const hasShares = program.nodes.some(({ share }) => share !== null);
    const isCrowded = program.nodes.filter((node) => isStep(node) && node.state !== "avoided").length > fewSteps;
    const shares = program.nodes.map(({ share }) => share ?? 0).sort((a, b) => b - a);
    const smallShare = Math.max(leastShare, Math.min(shares[slowestSteps - 1] ?? 0, mostShare));
    const isSmall = ({ share = 0, nodes }: Row) =>
      isCrowded &&
      hasShares &&
      share < smallShare &&
      nodes.every(({ kind }) => kind !== "arguments" && kind !== "results");

    const folded = (row: Row, rows: Row[], isOpen: boolean): Row => {
      if (rows.some(({ nodes }) => nodes.some((node) => path.has(node)))) this.opened.set(row.key, true);
      return { ...row, fold: { isOpen: this.opened.get(row.key) ?? isOpen, rows } };
    };
    const single = (node: GraphNode, key: string, isInside: boolean): Row => {
      if (isStep(node)) return { key, nodes: [node], steps: [node], share: node.share ?? undefined };
      const arms = node.kind === "versions" || node.kind === "if" ? this.arms(node, key, path) : undefined;
      const inner = arms?.length === 1 ? (arms[0]?.children ?? []) : (arms ?? node.children);
      const rows = level(
        inner,
        arms?.length === 1 ? `${key}/${arms[0]?.label ?? ""}` : key,
        isInside || node.state === "avoided",
      );
      const row = { ...together(key, rows), nodes: [node], arms };
      // Without times, a loop is the best guess at what matters.
      return folded(row, rows, node.kind === "arm" || (hasShares ? !isSmall(row) : !isCrowded || !isChoice(node)));
    };
    const level = (nodes: GraphNode[], above: string, isAvoided: boolean): Row[] => {
      const rows = nodes
        .flatMap(unwrapped)
        .map((node, position) => single(node, `${above}/${position}${node.kind}`, isAvoided));
      // Where everything is small, there is nothing to make room for.
      if (isAvoided || rows.every(isSmall)) return rows;
      return chunks(rows, isSmall).flatMap((run) =>
        run.length > 1 ? [folded(together(`${run[0]?.key ?? ""}+`, run), run, false)] : run,
      );
    };
    const [entry, ...functions] = program.data.graph;
    return level([...(entry?.children ?? []), ...functions], program.data.entry, false);
  }

  /** The user's choice, or else those that run. Of versions that may, the last is the one without a guard. */
  private arms(node: GraphNode, key: string, path: Set<GraphNode>): GraphNode[] {
    const filled = node.kind === "if" ? node.children.filter(({ children }) => children.length) : node.children;
    const mayRun = ({ state, children }: GraphNode): boolean =>
      state !== "avoided" && (!children.length || children.some(mayRun));
    const running = filled.filter((arm) => arm.state === "taken" || mayRun(arm));
    const candidates = running.length ? running : filled;
    const usual =
      node.kind === "if" || running.some(({ state }) => state === "taken") ? candidates : candidates.slice(-1);
    const wanted = node.children.find((arm) => path.has(arm));
    if (wanted && (this.chosen.has(key) || !usual.includes(wanted))) this.chosen.set(key, wanted.label);
    const chosen = node.children.filter(({ label }) => label === this.chosen.get(key));
    return chosen.length ? chosen : usual;
  }
}

/** An `if` whose only steps are taken says nothing, and nor do arguments without arrays. */
function unwrapped(node: GraphNode): GraphNode[] {
  const [arm, other] = node.kind === "if" ? node.children.filter(({ children }) => children.length) : [];
  if (arm && !other && (arm.state === "taken" || arm.state === "predicted")) return arm.children.flatMap(unwrapped);
  return node.kind === "arguments" && !node.writes.length ? [] : [node];
}

function isChoice({ kind, children }: GraphNode): boolean {
  return kind === "versions" || (kind === "if" && children.every((arm) => arm.children.length));
}

function together(key: string, rows: Row[]): Row {
  const shares = rows.flatMap(({ share }) => share ?? []);
  return {
    key,
    nodes: rows.flatMap(({ nodes }) => nodes),
    steps: rows.flatMap(({ steps }) => steps),
    share: shares.length ? sum(shares) : undefined,
  };
}

/** Neighbours that pass the test go together, and the others alone. */
function chunks(rows: Row[], passes: (row: Row) => boolean): Row[][] {
  const all: Row[][] = [];
  for (const [position, row] of rows.entries()) {
    const previous = rows[position - 1];
    if (previous && passes(previous) && passes(row)) all.at(-1)?.push(row);
    else all.push([row]);
  }
  return all;
}

/** Those that have no rows in view under them, in order. */
export function leaves(rows: Row[]): Row[] {
  return rows.flatMap((row) => (row.fold?.isOpen ? leaves(row.fold.rows) : [row]));
}
