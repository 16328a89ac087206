// A block of memory as cells, each with the element that an LMAD puts there. Colour says whose it is: a thread's or a task's if the
// array is expanded, and otherwise a row's.

import { type Child, element, hint, redraw, revealSelected } from "../dom";
import { bytes } from "../format";
import type { Formula, Layout } from "../model";
import { type Pane, placeLink, type Scene } from "../scene";
import { type Entry, table } from "./chart";

const maxCells = 2048;
const indexNames = "ijklmnopqrstuvwxyz";

type Values = Map<string, number>;

function names(formula: Formula): string[] {
  if (typeof formula === "object") return [...names(formula[1]), ...names(formula[2])];
  return typeof formula === "string" ? [formula] : [];
}

function evaluate(formula: Formula, values: Values): number {
  if (typeof formula !== "object") return typeof formula === "string" ? (values.get(formula) ?? 0) : formula;
  const [left, right] = [evaluate(formula[1], values), evaluate(formula[2], values)];
  return formula[0] === "+" ? left + right : left * right;
}

function spell(formula: Formula, isFactor = false): string {
  const isSum = typeof formula === "object" && formula[0] === "+";
  const text =
    typeof formula === "object"
      ? [spell(formula[1], !isSum), spell(formula[2], !isSum)].join(isSum ? " + " : "·")
      : String(formula);
  return isFactor && text.includes(" ") ? `(${text})` : text;
}

/** What lies at each address, unless that is too much to draw. */
function cells(layout: Layout, values: Values): Map<number, { owner: number; index: number[] }> | undefined {
  const users = layout.users ? evaluate(layout.users[1], values) : 1;
  const sizes = layout.dims.map(([size]) => Math.max(0, evaluate(size, values)));
  if (sizes.reduce((count, size) => count * Math.max(size, 1), users) > maxCells) return undefined;
  const longer = (indices: number[][], size: number) =>
    indices.flatMap((index) => Array.from({ length: size }, (_, i) => [...index, i]));
  const placed = sizes.reduce(longer, longer([[]], users)).map(([user = 0, ...index]) => {
    const own = new Map(values).set(layout.users?.[0] ?? "", user);
    const terms = layout.dims.map(([, stride], axis) => evaluate(stride, own) * (index[axis] ?? 0));
    const owner = layout.users ? user : index.length > 1 ? (index[0] ?? 0) : 0;
    return [terms.reduce((sum, term) => sum + term, evaluate(layout.offset, own)), { owner, index }] as const;
  });
  return placed.every(([address]) => Math.abs(address) < maxCells) ? new Map(placed) : undefined;
}

function grid(layout: Layout, values: Values): HTMLElement {
  const placed = cells(layout, values);
  if (!placed) return hint(`Those sizes need more than ${maxCells} cells.`);
  const [first, last] = [Math.min(0, ...placed.keys()), Math.max(-1, ...placed.keys())];
  const drawn = Array.from({ length: last - first + 1 }, (_, position) => {
    const held = placed.get(first + position);
    const cell = element("span", held ? "cell" : "cell unused", held?.index.join(",") ?? "");
    cell.title = `address ${first + position}${held && layout.users ? `, ${layout.users[0]} ${held.owner}` : ""}`;
    cell.style.setProperty("--hue", String(210 + 137.5 * (held?.owner ?? 0)));
    return cell;
  });
  return element("div", "cells", ...drawn);
}

/** As in `[i, j] is at n·i + j`. */
export function address({ offset, dims }: Layout): string {
  const indices = dims.map((_, axis) => indexNames.charAt(axis));
  const terms = dims.map(
    ([, stride], axis) => (stride === 1 ? "" : `${spell(stride, true)}·`) + indexNames.charAt(axis),
  );
  return `[${indices.join(", ")}] is at ${[...(offset === 0 ? [] : [spell(offset)]), ...terms].join(" + ")}`;
}

export class Layouts implements Pane {
  private readonly picture = element("div", "picture");
  private readonly list = element("div", "scroller");
  readonly element = element("div", "column", this.picture, this.list);
  /** The sizes that the user has typed. */
  private readonly values: Values = new Map();

  draw(scene: Scene, reveals: boolean): void {
    const { program, selection } = scene;
    const { arrays, failure } = program.data;
    const stored = [...arrays.keys()].filter((it) => arrays[it]?.layout);
    const weight = (it: number) => (arrays[it]?.layout?.users ? Number.MAX_SAFE_INTEGER : (arrays[it]?.bytes ?? 0));
    const listed = stored
      .filter((it) => !arrays[it]?.isAvoided || selection.choice.arrays?.includes(it))
      .sort((a, b) => weight(b) - weight(a));
    const shown = selection.isEmpty ? listed[0] : selection.arrays.find((it) => arrays[it]?.layout);
    const entry = (position: number): Entry => {
      const { type, link = null, bytes: size = null, layout } = arrays[position] ?? {};
      const each = layout?.users && element("div", "below", `per ${layout.users[0]}`);
      return {
        name: program.arrayName(position),
        detail: type,
        stretch: program.stretch(link),
        cells: [element("div", "", size !== null && bytes(size), each), layout && element("code", "", address(layout))],
        isSelected: position === shown,
        choose: () => {
          scene.select({ arrays: [position] }, this);
        },
      };
    };
    const lack =
      failure ?? (stored.length ? "The selection stores no array. Choose one below." : "No array is stored.");
    redraw(this.picture, ...(shown === undefined ? [hint(lack)] : this.drawArray(scene, shown)));
    redraw(
      this.list,
      listed.length > 0 &&
        table(
          program,
          "Array",
          [
            ["Size", "number"],
            ["Address", "formula"],
          ],
          listed.map(entry),
        ),
    );
    if (reveals) revealSelected(this.list);
  }

  private drawArray(scene: Scene, position: number): Child[] {
    const { layout, type, link = null } = scene.program.data.arrays[position] ?? {};
    if (!layout) return [];
    const sizes = [...(layout.users?.slice(1) ?? []), ...layout.dims.flatMap(([size]) => names(size))];
    const others = [layout.offset, ...layout.dims.map(([, stride]) => stride)].flatMap(names);
    const cells = element("div", "");
    const field = (name: string, position: number) => {
      const isOffset = !sizes.includes(name) && names(layout.offset).includes(name);
      const value =
        this.values.get(name) ?? (isOffset ? 0 : sizes.length > 2 ? 2 + (position % 3) : 4 + 2 * (position % 2));
      const input = Object.assign(element("input", ""), {
        type: "number",
        min: "0",
        value: String(value),
        ariaLabel: name,
      });
      this.values.set(name, value);
      input.addEventListener("input", () => {
        this.values.set(name, Math.trunc(input.valueAsNumber || 0));
        cells.replaceChildren(grid(layout, this.values));
      });
      return element("label", "", `${name} = `, input);
    };
    const fields = [...new Set([...sizes, ...others])].filter((name) => name !== layout.users?.[0]).map(field);
    cells.append(grid(layout, this.values));
    const title = element("code", "title", `${scene.program.arrayName(position)} : ${type ?? ""}`);
    return [
      element("div", "heading", title, placeLink(scene, scene.program.stretch(link))),
      element("div", "controls", element("code", "", address(layout)), ...fields),
      cells,
      hint(`Cells are in address order, and show their index. Each ${layout.users?.[0] ?? "row"} has a colour.`),
    ];
  }
}
