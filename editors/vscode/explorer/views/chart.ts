// Tables whose rows select something, and the charts in their last column.

import { button, type Child, element, onClick, shortened, svg, titled } from "../dom";
import type { Stretch } from "../model";
import type { Program } from "../program";

/** How many rows a table shows before it is asked for the rest. */
const firstRows = 100;
const mostTicks = 5;

export interface Entry {
  name: string;
  /** Under the name, before the place. */
  detail?: string;
  stretch: Stretch | undefined;
  cells: Child[];
  isSelected: boolean;
  choose: () => void;
}

/** Each column after the first is a heading and a class. `lead` is a row that selects nothing. */
export function table(
  program: Program,
  name: string,
  columns: [Child, string][],
  entries: Entry[],
  lead?: HTMLElement,
): HTMLElement {
  const heading = ([text, classes]: [Child, string]) => Object.assign(element("th", classes, text), { scope: "col" });
  const row = ({ name, detail, stretch, cells, isSelected, choose }: Entry) => {
    const below = element(
      "div",
      "below",
      element("span", "place", program.place(stretch)),
      detail && titled(detail, element("code", "", detail)),
    );
    const first = element("td", "", titled(name, button("name stop", choose, name)), below);
    const rest = cells.map((cell, column) => element("td", columns[column]?.[1] ?? "", cell));
    return onClick(element("tr", [isSelected && "selected"], first, ...rest), choose);
  };
  const wide = (more: HTMLElement) =>
    element("tr", "", Object.assign(element("td", "", more), { colSpan: columns.length + 1 }));
  const limit = Math.max(firstRows, entries.findIndex(({ isSelected }) => isSelected) + 1);
  return element(
    "table",
    "entries",
    element("thead", "", element("tr", "", heading([name, ""]), ...columns.map(heading))),
    element("tbody", "", lead, ...shortened(name, entries, limit, row, wide)),
  );
}

/** Ticks from 0 to `end`, at multiples of a round number: a power of `base`, or for base 10 two or five times one. */
export function axis(end: number, label: (value: number) => string, base: 2 | 10 = 10): HTMLElement {
  const power = base ** Math.floor(Math.log(end / mostTicks) / Math.log(base));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((it) => it * mostTicks >= end) ?? end;
  const ticks = Array.from({ length: end > 0 ? Math.ceil((0.88 * end) / step) : 0 }, (_, position) => {
    const tick = element("span", "tick", position ? label(position * step) : "0");
    tick.style.left = `${(100 * position * step) / end}%`;
    return tick;
  });
  return element("div", "axis", ...ticks);
}

/** A shape that is stretched over its element. Coordinates run from 0 to `end`, and from 0 to 1. */
export function shape(classes: string, end: number, path: string): SVGElement {
  return svg(
    "svg",
    { class: classes, viewBox: `0 0 ${end || 1} 1`, preserveAspectRatio: "none" },
    svg("path", { d: path }),
  );
}

/** Bars over these stretches, none too thin to see. */
export function bars(stretches: [number, number][], end: number): SVGElement {
  const least = end / 500;
  const bar = ([from, to]: [number, number]) =>
    `M${Math.min(from, end - least)} 0h${Math.max(to - from, least)}v1h${-Math.max(to - from, least)}z`;
  return shape("bars", end, stretches.map(bar).join(""));
}
