// A list of lines with a cursor and folds, of which only those in view exist as elements.
//
// A *position* counts all rows, and a *slot* only those that no fold hides.

import { element, onClick, titled } from "../dom";
import { count, largest } from "../format";
import type { Fold } from "./folds";
import { highlight, type Stroke } from "./highlight";
import type { Span } from "./names";

export interface Row {
  text: string;
  /** Counted from 0; a removed line has none. */
  number?: number;
  change?: "added" | "removed";
  /** Stands in the gutter, over a bar as long as `share`. */
  note?: { text: string; title: string; share?: number; isWarm?: boolean };
}

/** What the owner of a listing knows about its rows. */
export interface Reader {
  /** The class of a row that has to do with the selection. */
  mark(position: number): string | undefined;
  layers(position: number): Stroke[][];
  /** `column` is there if the user pointed at one. */
  choose(position: number, column?: number, event?: MouseEvent): void;
}

/** In pixels, as in the style sheet. */
const rowHeight = 19;
/** Rows beyond the view that are drawn too. */
const margin = 8;

export class Listing {
  readonly element = element("div", "listing");
  rows: Row[] = [];
  cursor = 0;
  /** The text that is searched for, and the match that the search is at. */
  found?: { pattern: RegExp; position?: number; from?: number };
  private readonly canvas = element("div", "canvas");
  private folds: Fold[] = [];
  /** By the position of the row that shows the fold's handle. */
  private handles = new Map<number, Fold>();
  private readonly toggled = new Set<Fold>();
  private slots: number[] = [];

  constructor(
    label: string,
    private readonly reader: Reader,
  ) {
    Object.assign(this.element, { tabIndex: 0, role: "listbox", ariaLabel: label });
    this.element.append(this.canvas);
    this.element.addEventListener("scroll", this.draw.bind(this));
    this.element.addEventListener("keydown", this.press.bind(this));
    new ResizeObserver(this.draw.bind(this)).observe(this.element);
  }

  /** `follow` says what has become of a row, so that the view, the cursor and the folds can stay with it. */
  show(rows: Row[], folds: Fold[], follow: (position: number) => number): void {
    const top = this.element.scrollTop / rowHeight;
    const [first, toggled] = [follow(this.slots[Math.floor(top)] ?? 0), [...this.toggled]];
    [this.rows, this.folds, this.cursor] = [rows, folds, Math.max(0, Math.min(follow(this.cursor), rows.length - 1))];
    this.handles = new Map(folds.map((fold) => [handleOf(fold), fold]));
    this.toggled.clear();
    for (const old of toggled) {
      const fold = this.handles.get(follow(handleOf(old)));
      if (fold && !fold.summary === !old.summary) this.toggle(fold, old.isClosed);
    }
    const notes = largest(rows.map(({ note }) => note?.text.length ?? 0));
    this.element.style.setProperty("--digits", `${String(rows.length).length + 2}ch`);
    this.element.style.setProperty("--notes", `${notes && notes + 2}ch`);
    this.canvas.style.width = `${largest(rows.map(({ text }) => text.length)) + notes + 28}ch`;
    this.arrange();
    this.element.scrollTop = (this.slotOf(first) + (top % 1)) * rowHeight;
    this.draw();
  }

  /** Puts the cursor on a row, and brings it and some of its columns into view. */
  reveal(position: number, columns?: Span): void {
    const hiding = this.folds.filter(({ from, to, isClosed }) => isClosed && from <= position && position < to);
    for (const fold of hiding) this.toggle(fold, false);
    if (hiding.length) this.arrange();
    this.moveTo(position);
    if (columns) this.scrollAcross(position, columns);
  }

  /** The nearest position in this direction that passes the test, going round the end. */
  next(test: (position: number) => boolean, step: 1 | -1): number | undefined {
    const { length } = this.rows;
    return this.rows.map((_, distance) => (this.cursor + (distance + 1) * step + length) % length).find(test);
  }

  draw(): void {
    const first = Math.max(0, Math.floor(this.element.scrollTop / rowHeight) - margin);
    const visible = this.slots.slice(first, first + this.element.clientHeight / rowHeight + 2 * margin);
    this.canvas.style.paddingTop = `${first * rowHeight}px`;
    this.canvas.replaceChildren(...visible.map((position) => this.line(position)));
  }

  private moveTo(position: number): void {
    const [top, { scrollTop, clientHeight }] = [this.slotOf(position) * rowHeight, this.element];
    const [above, below] = [scrollTop - top, top + rowHeight - scrollTop - clientHeight];
    if (Math.max(above, below) > rowHeight)
      this.element.scrollTop = top - rowHeight * Math.floor(clientHeight / rowHeight / 4);
    else this.element.scrollTop += Math.max(below, 0) - Math.max(above, 0);
    this.cursor = position;
    this.draw();
  }

  private scrollAcross(position: number, { from, to }: Span): void {
    const text = this.canvas.querySelector<HTMLElement>(".cursor .text");
    if (!text) return;
    const character = text.offsetWidth / Math.max(1, this.rows[position]?.text.length ?? 0);
    const room = this.element.clientWidth - text.offsetLeft;
    const { scrollLeft } = this.element;
    if (from * character >= scrollLeft && to * character <= scrollLeft + room) return;
    this.element.scrollLeft = to * character <= room ? 0 : Math.min(from * character, (to + 8) * character - room);
  }

  private toggle(fold: Fold, isClosed: boolean): void {
    fold.isClosed = isClosed;
    this.toggled.add(fold);
  }

  private arrange(): void {
    this.slots = [];
    for (let position = 0; position < this.rows.length;) {
      const fold = this.handles.get(position);
      this.slots.push(position);
      position = fold?.isClosed ? fold.to : position + 1;
    }
    this.canvas.style.height = `${(this.slots.length + 1) * rowHeight}px`;
  }

  /** That of the row, or of the one that stands for it. */
  private slotOf(position: number): number {
    return Math.max(
      0,
      this.slots.findLastIndex((it) => it <= position),
    );
  }

  private flip(position: number): void {
    const fold = this.handles.get(position);
    if (!fold) return;
    this.toggle(fold, !fold.isClosed);
    this.arrange();
    this.moveTo(position);
  }

  private line(position: number): HTMLElement {
    const [row, fold] = [this.rows[position] ?? { text: "" }, this.handles.get(position)];
    const closed = fold?.isClosed ? fold : undefined;
    const shown = closed?.summary ? row.text.slice(0, Math.max(0, row.text.search(/\S/))) : row.text;
    const text = element("span", "text", ...highlight(shown, ...this.reader.layers(position), this.matches(position)));
    const hidden = closed && element("span", "folded", closed.summary ?? count(closed.to - closed.from, "line"));
    const mark = closed?.summary ? this.markWithin(closed) : this.reader.mark(position);
    const line = element(
      "div",
      ["row", row.change, mark, position === this.cursor && "cursor"],
      this.gutter(position, closed?.summary ? { text: "" } : row, fold),
      text,
      hidden && onClick(hidden, this.flip.bind(this, position)),
    );
    Object.assign(line, { role: "option", ariaSelected: String(position === this.cursor) });
    if (fold) line.ariaExpanded = String(!closed);
    line.addEventListener("click", (click) => {
      // Redrawing would undo a selection of text, which the user may want to copy.
      if (getSelection()?.isCollapsed === false && this.element.contains(getSelection()?.anchorNode ?? null)) return;
      const { left, width } = text.getBoundingClientRect();
      const column = Math.floor(((click.clientX - left) / width) * row.text.length);
      if (closed?.summary) this.flip(position);
      else this.choose(position, column >= 0 && column < row.text.length ? column : undefined, click);
    });
    return line;
  }

  private gutter(position: number, { number, note }: Row, fold: Fold | undefined): HTMLElement {
    const figure = titled(note?.title ?? "", element("span", ["figure", note?.isWarm && "warm"], note?.text));
    figure.style.setProperty("--share", String(note?.share ?? 0));
    const handle = element("span", ["handle", fold && (fold.isClosed ? "closed" : "open")]);
    const label = element("span", "line-number", number === undefined ? "" : String(number + 1));
    return element("span", "gutter", figure, label, fold ? onClick(handle, this.flip.bind(this, position)) : handle);
  }

  private markWithin({ from, to }: Fold): string | undefined {
    for (let position = from; position < to; position++) if (this.reader.mark(position)) return "related";
    return undefined;
  }

  private matches(position: number): Stroke[] {
    const { found } = this;
    if (!found) return [];
    return [...(this.rows[position]?.text.matchAll(found.pattern) ?? [])].map(({ index, 0: text }) => ({
      from: index,
      to: index + text.length,
      kind: position === found.position && index === found.from ? "found current" : "found",
    }));
  }

  private choose(position: number, column?: number, event?: MouseEvent): void {
    this.moveTo(position);
    const fold = this.handles.get(position);
    if (!(fold?.summary && fold.isClosed)) this.reader.choose(position, column, event);
  }

  private press(event: KeyboardEvent): void {
    const [page, all] = [Math.floor(this.element.clientHeight / rowHeight), this.slots.length];
    const steps: Partial<Record<string, number>> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: all,
      Home: -all,
      Enter: 0,
    };
    const step = steps[event.key];
    if (event.key === " ") this.flip(this.cursor);
    else if (step === undefined) return;
    else this.choose(this.slots[Math.max(0, Math.min(this.slotOf(this.cursor) + step, all - 1))] ?? 0);
    event.preventDefault();
  }
}

function handleOf({ from, summary }: Fold): number {
  return summary ? from : from - 1;
}
