// The arrays between the graph's rows, as ribbons beside them. A ribbon is as thick as its arrays are large.

import { onClick, svg } from "../dom";
import { largest } from "../format";
import type { Program } from "../program";
import { totalBytes } from "../scene";
import type { Row } from "./outline";

/** The arrays that one row writes and the same others read. */
export interface Bundle {
  arrays: number[];
  /** Positions among the rows. */
  writer: number;
  readers: number[];
  hue: number;
  /** Counted from the rows outwards. One that nothing reads has none. */
  lane?: number;
}

const hues = [212, 150, 280, 188, 330, 95, 250, 48];
/** No smaller array gets the thickest ribbon, even if it is the largest whose size is known. */
const largeBytes = 16384;
/** In pixels. */
const [thinnest, thickest, widestLane, clearance] = [1.25, 5.5, 11, 16];

export function bundles(rows: Row[]): Bundle[] {
  const readers = new Map<number, Set<number>>();
  for (const [position, { steps }] of rows.entries())
    for (const array of steps.flatMap(({ reads }) => reads))
      readers.set(array, (readers.get(array) ?? new Set<number>()).add(position));
  const all = new Map<string, Bundle>();
  for (const [writer, { steps, fold }] of rows.entries()) {
    for (const array of steps.flatMap(({ writes }) => writes)) {
      const others = [...(readers.get(array) ?? [])].filter((reader) => !fold || reader !== writer);
      // What stays within a folded row is folded with it.
      if (fold && !others.length) continue;
      const key = String([writer, ...others]);
      const bundle = all.get(key) ?? { arrays: [], writer, readers: others, hue: hues[all.size % hues.length] ?? 0 };
      bundle.arrays.push(array);
      all.set(key, bundle);
    }
  }
  assignLanes([...all.values()].filter(({ readers }) => readers.length));
  return [...all.values()];
}

/** A short ribbon gets a lane near the rows, so that few cross. */
function assignLanes(all: Bundle[]): void {
  // A ribbon leaves a row below its middle, and enters one above.
  const extent = ({ writer, readers }: Bundle) => {
    const ends = [writer + 0.25, ...readers.map((reader) => reader - 0.25)];
    return { top: Math.min(...ends), bottom: Math.max(...ends) };
  };
  const lanes: { top: number; bottom: number }[][] = [];
  const spans = all
    .map((bundle) => ({ bundle, ...extent(bundle) }))
    .sort((a, b) => a.bottom - a.top - (b.bottom - b.top));
  for (const { bundle, top, bottom } of spans) {
    const free = lanes.findIndex((taken) => taken.every((other) => other.bottom < top || bottom < other.top));
    bundle.lane = free < 0 ? lanes.push([]) - 1 : free;
    lanes[bundle.lane]?.push({ top, bottom });
  }
}

/** The room that the lanes need, as a CSS length. */
export function lanesWidth(all: Bundle[]): string {
  return `min(${clearance + widestLane * largest(all.map(({ lane = -1 }) => lane + 1))}px, 24%)`;
}

export interface Look {
  classes: string;
  title: string;
  click: () => void;
}

/** `boxes` are those of the rows, relative to the picture, whose first `width` pixels are the lanes'. */
export function ribbons(
  program: Program,
  all: Bundle[],
  boxes: DOMRect[],
  width: number,
  look: (bundle: Bundle) => Look,
): SVGElement[] {
  const drawn = all.filter(({ lane }) => lane !== undefined).sort((a, b) => (a.lane ?? 0) - (b.lane ?? 0));
  const spacing = (width - clearance) / largest(drawn.map(({ lane = 0 }) => lane + 1));
  const most = Math.max(largeBytes, largest(drawn.map(({ arrays }) => totalBytes(program, arrays) ?? 0)));
  /** The ribbons that enter a row share the upper half of its edge, and those that leave it the lower half. */
  const port = (bundle: Bundle, row: number, enters: boolean) => {
    const others = drawn.filter((it) => (enters ? it.readers.includes(row) : it.writer === row));
    const { left = 0, top = 0, height = 0, bottom = 0 } = boxes[row] ?? {};
    const inset = ((others.indexOf(bundle) + 1) / (others.length + 1)) * (height / 2);
    return { x: left, y: enters ? top + inset : bottom - inset };
  };
  return drawn.toReversed().map((bundle) => {
    const x = width - clearance - ((bundle.lane ?? 0) + 0.5) * spacing;
    const share = Math.sqrt((totalBytes(program, bundle.arrays) ?? 0) / most);
    const thickness = thinnest + share * Math.max(0, Math.min(thickest, spacing - 1.5) - thinnest);
    const start = port(bundle, bundle.writer, false);
    const ends = bundle.readers.map((reader) => port(bundle, reader, true));
    const route = (end: { x: number; y: number }) => {
      const bend = Math.sign(end.y - start.y) * Math.min(10, Math.abs(end.y - start.y) / 2);
      const turn = x + Math.abs(bend);
      return `M${start.x} ${start.y}H${turn}Q${x} ${start.y} ${x} ${start.y + bend}V${end.y - bend}Q${x} ${end.y} ${turn} ${end.y}H${end.x - 5}`;
    };
    const half = 2.5 + thickness / 2;
    const { classes, title, click } = look(bundle);
    const ribbon = svg(
      "g",
      { class: `ribbon ${classes}` },
      svg("title", {}, title),
      svg("path", {
        class: "onward",
        d: ends
          .filter(({ y }) => y > start.y)
          .map(route)
          .join(""),
        "stroke-width": thickness,
      }),
      svg("path", {
        class: "back",
        d: ends
          .filter(({ y }) => y <= start.y)
          .map(route)
          .join(""),
        "stroke-width": thickness,
      }),
      svg("path", { class: "heads", d: ends.map((end) => `M${end.x} ${end.y}l-7 ${-half}v${2 * half}z`).join("") }),
    );
    ribbon.style.setProperty("--hue", String(bundle.hue));
    return onClick(ribbon, click);
  });
}
