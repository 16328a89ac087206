// A list of lines with a cursor, of which only those in view exist as elements.

import { element } from "./dom";
import { highlight } from "./highlight";
import type { Link } from "./model";

export interface Row {
  text: string;
  /** Counted from 0; a removed line has none. */
  number?: number;
  link?: Link;
  change?: "added" | "removed";
  /** Shown after the text. */
  label?: string;
}

/** In pixels, as in the style sheet. */
const rowHeight = 19;
/** Rows beyond the view that are drawn too. */
const margin = 12;

export class Listing {
  readonly element = element("div", "listing");
  rows: Row[] = [];
  cursor = 0;
  /** For a row that belongs to the selection: all of it, or these columns. */
  marked: (row: Row) => boolean | [number, number] = () => false;
  private readonly canvas = element("div", "canvas");

  /** `select` gets the column if the user pointed at one. */
  constructor(
    label: string,
    private readonly select: (row: Row, column?: number) => void,
  ) {
    Object.assign(this.element, { tabIndex: 0, role: "listbox", ariaLabel: label });
    this.element.append(this.canvas);
    this.element.addEventListener("scroll", this.draw.bind(this));
    this.element.addEventListener("keydown", this.press.bind(this));
    new ResizeObserver(this.draw.bind(this)).observe(this.element);
  }

  /** `follow` says what has become of a row, so that the view and the cursor can stay on it. */
  show(rows: Row[], follow: (position: number) => number = (position) => position): void {
    const top = this.element.scrollTop / rowHeight;
    const widest = rows.reduce((most, row) => Math.max(most, row.text.length + (row.label?.length ?? 0)), 0);
    this.rows = rows;
    this.cursor = Math.max(0, Math.min(follow(this.cursor), rows.length - 1));
    Object.assign(this.canvas.style, { height: `${rows.length * rowHeight}px`, width: `${widest + 14}ch` });
    this.element.scrollTop = (follow(Math.floor(top)) + (top % 1)) * rowHeight;
    this.draw();
  }

  /** Puts the cursor on a row, if there is one, and brings it into view. */
  reveal(position: number): void {
    if (position >= 0) {
      const [top, { scrollTop, clientHeight }] = [position * rowHeight, this.element];
      const [above, below] = [scrollTop - top, top + rowHeight - scrollTop - clientHeight];
      if (Math.max(above, below) > rowHeight) this.element.scrollTop = top - clientHeight / 3;
      else this.element.scrollTop += Math.max(below, 0) - Math.max(above, 0);
      this.cursor = position;
    }
    this.draw();
  }

  /** The nearest row in this direction that passes the test, going round the end; or -1. */
  next(test: (row: Row) => boolean, step: 1 | -1): number {
    const count = this.rows.length;
    const positions = this.rows.map((_, distance) => (this.cursor + (distance + 1) * step + count) % count);
    return positions.find((position) => test(this.rows[position] ?? { text: "" })) ?? -1;
  }

  choose(position: number, column?: number): void {
    const row = this.rows[position];
    if (!row) return;
    this.reveal(position);
    this.select(row, column);
  }

  draw(): void {
    const first = Math.max(0, Math.floor(this.element.scrollTop / rowHeight) - margin);
    const visible = this.rows.slice(first, first + this.element.clientHeight / rowHeight + 2 * margin);
    this.canvas.style.paddingTop = `${first * rowHeight}px`;
    this.canvas.replaceChildren(...visible.map((row, offset) => this.line(row, first + offset)));
  }

  private line(row: Row, position: number): HTMLElement {
    const mark = this.marked(row);
    const parts = Array.isArray(mark)
      ? [
          ...highlight(row.text.slice(0, mark[0])),
          element("mark", "", ...highlight(row.text.slice(...mark))),
          ...highlight(row.text.slice(mark[1])),
        ]
      : highlight(row.text);
    const text = element("span", "text", ...parts);
    const number = element("span", "gutter", row.number === undefined ? "" : String(row.number + 1));
    const classes = ["row", row.change, mark === true && "marked", position === this.cursor && "cursor"];
    const line = element(
      "div",
      classes.filter(Boolean).join(" "),
      number,
      text,
      !!row.label && element("span", "time", row.label),
    );
    Object.assign(line, { role: "option", ariaSelected: String(position === this.cursor) });
    line.addEventListener("click", (click) => {
      // Redrawing would undo a selection of text, which the user may want to copy.
      if (getSelection()?.isCollapsed === false) return;
      const { left, width } = text.getBoundingClientRect();
      const column = Math.floor(((click.clientX - left) / width) * row.text.length);
      this.choose(position, column >= 0 && column < row.text.length ? column : undefined);
    });
    return line;
  }

  private press(event: KeyboardEvent): void {
    const [page, all] = [Math.floor(this.element.clientHeight / rowHeight), this.rows.length];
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
    if (step === undefined) return;
    event.preventDefault();
    this.choose(Math.max(0, Math.min(this.cursor + step, all - 1)));
  }
}
