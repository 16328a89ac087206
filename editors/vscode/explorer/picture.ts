// A block of memory as cells, each with the element that an LMAD puts there. Colour says whose it is: a thread's or a task's if the
// array is expanded, and otherwise a row's.

import { dropdown, element, type Linked, redraw } from "./dom";
import type { Formula, Layout } from "./model";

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
  if (!placed) return element("p", "hint", `Those sizes need more than ${maxCells} cells.`);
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

/** Remembers the array and the sizes that the user chose. */
export class Picture {
  private readonly element = element("div", "");
  private readonly values: Values = new Map();
  private chosen = 0;

  choose(position: number): void {
    if (position >= 0) this.chosen = position;
  }

  draw(layouts: Layout[], linked: Linked): HTMLElement {
    const layout = layouts[this.chosen] ?? layouts[0];
    if (!layout) return element("p", "hint", "No named array is stored.");
    const sizes = [...(layout.users?.slice(1) ?? []), ...layout.dims.flatMap(([size]) => names(size))];
    const others = [layout.offset, ...layout.dims.map(([, stride]) => stride)].flatMap(names);
    const picture = element("div", "");
    const fields = [...new Set([...sizes, ...others])]
      .filter((name) => name !== layout.users?.[0])
      .map((name, position) => {
        const value =
          this.values.get(name) ??
          (sizes.includes(name) || !names(layout.offset).includes(name) ? 4 + 2 * (position % 2) : 0);
        const input = Object.assign(element("input", ""), {
          type: "number",
          min: "0",
          value: String(value),
          ariaLabel: name,
        });
        this.values.set(name, value);
        input.addEventListener("input", () => {
          this.values.set(name, Math.trunc(input.valueAsNumber || 0));
          picture.replaceChildren(grid(layout, this.values));
        });
        return element("label", "", `${name} = `, input);
      });
    picture.append(grid(layout, this.values));

    const options = layouts.map(({ title, users }, position): [string, string] => [
      String(position),
      users ? `${title}, per ${users[0]}` : title,
    ]);
    const menu = dropdown("Array", options, String(this.chosen), (position) => {
      this.choose(Number(position));
      this.draw(layouts, linked);
    });
    const indices = layout.dims.map((_, axis) => indexNames.charAt(axis));
    const terms = layout.dims.map(
      ([, stride], axis) => (stride === 1 ? "" : `${spell(stride, true)}·`) + indexNames.charAt(axis),
    );
    const address = `[${indices.join(", ")}] is at ${[...(layout.offset === 0 ? [] : [spell(layout.offset)]), ...terms].join(" + ")}`;
    const legend = `Cells are in address order, and show their index; each ${layout.users?.[0] ?? "row"} has a colour.`;
    redraw(
      this.element,
      element("div", "controls", menu, linked(layout.link, address), ...fields),
      picture,
      element("p", "hint", legend),
    );
    return this.element;
  }
}
