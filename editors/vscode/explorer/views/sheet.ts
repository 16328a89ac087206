// One stage's listing, or its difference from another. It keeps its place while another stage is shown.

import { count } from "../format";
import { shortName } from "../scene";
import type { Choice, Selection } from "../selection";
import type { Stage } from "../stage";
import { follower } from "../text/align";
import { type Change, difference, interleave } from "../text/difference";
import { type Fold, runs } from "../text/folds";
import { Listing, type Row } from "../text/listing";
import { Trail } from "./trail";

/** How many equal lines stay in view on each side of a change. */
const context = 3;

export class Sheet {
  readonly listing = new Listing("IR", {
    mark: (position) => (this.isMarked(position) ? "marked" : undefined),
    layers: (position) => [this.trail?.strokes(this.lineAt(position)) ?? []],
    choose: this.choose.bind(this),
  });
  /** Of a difference. */
  summary = "";
  /** The name that the user is following. */
  trail?: Trail;
  private stage?: Stage;
  private base?: Stage;
  private foldsScalars?: boolean;
  /** The position of each of the stage's lines. */
  private positions: number[] = [];
  private selection?: Selection;
  private revealed?: Choice;

  constructor(private readonly select: (choice: Choice) => void) {}

  clear(): void {
    [this.stage, this.base, this.trail, this.summary] = [undefined, undefined, undefined, ""];
    this.listing.show([], [], () => 0);
  }

  fill(stage: Stage, base: Stage | undefined, foldsScalars: boolean): void {
    const { listing, stage: old, positions } = this;
    if (stage === old && base === this.base && foldsScalars === this.foldsScalars) return;
    const compared = base && difference(base.names, stage.names);
    const changes = compared
      ? interleave(compared, stage.lines.length)
      : stage.lines.map((_, line): Change => ({ line }));
    const rows = changes.map(({ line, change }): Row =>
      change === "removed" ? { text: base?.lines[line] ?? "", change } : { ...rowOf(stage, line), change },
    );
    const isEdited = !!old && old.data.text !== stage.data.text;
    const isNewDiff = isEdited || base?.data.text !== this.base?.data.text;
    [this.stage, this.base, this.foldsScalars] = [stage, base, foldsScalars];
    this.positions = [...rows.keys()].filter((position) => rows[position]?.change !== "removed");
    this.summary = compared ? summarise(rows, compared.unsearched) : "";
    if (isEdited) this.trail = undefined;

    const moved = isEdited
      ? follower(difference(old.names, stage.names).partners, stage.lines.length)
      : (line: number) => line;
    const oldLine = (position: number) =>
      Math.max(
        0,
        positions.findLastIndex((it) => it <= position),
      );
    const firstChange = rows.findIndex(({ change }) => change);
    const folds =
      firstChange < 0
        ? foldsOf(stage, foldsScalars)
        : runs(
            rows.length,
            (it) => !isNearChange(rows, it),
            (lines) => `${lines} equal lines`,
          );
    listing.show(rows, folds, (position) => this.positions[moved(oldLine(position))] ?? 0);
    if (isNewDiff && firstChange >= 0) listing.reveal(firstChange);
  }

  /** Brings a new selection into view. A difference stays at its changes, unless the selection is among them. */
  mark(selection: Selection): void {
    const { listing, stage, base } = this;
    this.selection = selection;
    if (stage && this.revealed !== selection.identity) {
      this.revealed = selection.identity;
      const first = this.positions[stage.marks(selection).first ?? -1];
      if (first !== undefined && (!base || isNearChange(listing.rows, first)))
        listing.reveal(first, { from: 0, to: 0 });
    }
    listing.draw();
  }

  /** Goes to the followed name on a line. */
  visit(line: number | undefined): void {
    const position = this.positions[line ?? -1];
    if (position !== undefined) this.listing.reveal(position, this.trail?.strokes(line ?? -1)[0]);
  }

  /** Whether the key meant something here. */
  press(key: string): boolean {
    const { listing, stage, trail } = this;
    const line = this.lineAt(listing.cursor);
    if (key === "n" || key === "N") {
      const isWanted = (position: number) => (this.base ? !!listing.rows[position]?.change : this.isMarked(position));
      const startsRun = (position: number) => isWanted(position) && !isWanted(position - 1);
      listing.reveal(listing.next(startsRun, key === "n" ? 1 : -1) ?? listing.cursor);
    } else if ((key === "ArrowRight" || key === "ArrowLeft") && stage && document.activeElement === listing.element) {
      const next = Trail.beside(stage.names, line, trail, key === "ArrowRight" ? 1 : -1);
      if (!next) return false;
      this.trail = next;
      this.visit(line);
    } else if (trail && key === "d") this.visit(trail.binding);
    else if (trail && (key === "u" || key === "U")) this.visit(trail.useAfter(line, key === "u" ? 1 : -1));
    else return false;
    return true;
  }

  /** A removed row has -1. */
  private lineAt(position: number): number {
    return this.listing.rows[position]?.number ?? -1;
  }

  private isMarked(position: number): boolean {
    return !!this.selection && !!this.stage?.marks(this.selection).lines.has(this.lineAt(position));
  }

  private choose(position: number, column?: number, click?: MouseEvent): void {
    const [{ stage }, line] = [this, this.lineAt(position)];
    if (!stage || line < 0) return;
    this.trail = column === undefined ? undefined : Trail.at(stage.names, line, column);
    this.revealed = stage.choice(line, this.trail?.name);
    this.select(this.revealed);
    if (click?.ctrlKey || click?.metaKey) this.visit(this.trail?.binding);
  }
}

/** A kernel has its name and its share in the gutter. */
function rowOf(stage: Stage, number: number): Row {
  const [text, node] = [stage.lines[number] ?? "", stage.heads.get(number)];
  if (node?.kind !== "kernel") return { text, number };
  const isAvoided = node.state === "avoided";
  const label = shortName(node) + (node.share === null ? "" : ` ${stage.program.shareText(node.share)}`);
  const title = [node.label, isAvoided ? "not taken" : node.detail, ...node.figures].join(" · ");
  return { text, number, note: { text: label, title, share: node.share ?? 0, isWarm: !isAvoided } };
}

/** Code that does not run starts folded, and so does the bookkeeping. */
function foldsOf(stage: Stage, foldsScalars: boolean): Fold[] {
  const startsAvoided = (line: number) =>
    stage.isAvoided(line + 1) && (stage.heads.has(line) || !stage.isAvoided(line));
  const blocks = [...stage.ends.entries()].filter(([line, end]) => end > line + 1);
  const summary = (lines: number) => `${lines} lines of sizes, indices and checks`;
  return [
    ...blocks.map(([line, to]) => ({ from: line + 1, to, isClosed: startsAvoided(line) })),
    ...(foldsScalars ? runs(stage.lines.length, stage.isBookkeeping.bind(stage), summary) : []),
  ];
}

function isNearChange(rows: Row[], position: number): boolean {
  return rows.slice(Math.max(0, position - context), position + context + 1).some(({ change }) => change);
}

function summarise(rows: Row[], unsearched: number): string {
  const [added = 0, removed = 0] = ["added", "removed"].map(
    (kind) => rows.filter(({ change }) => change === kind).length,
  );
  if (!added && !removed) return "No differences, apart from the numbering of names.";
  const doubt = unsearched
    ? ` ${unsearched} lines lie among so many changes that they were not compared one by one.`
    : "";
  return `${count(added, "line")} added and ${removed} removed.${doubt}`;
}
