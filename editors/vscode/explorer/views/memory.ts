// The blocks that the program allocates, by size and, after a run, by lifetime.

import { element, hint, redraw, revealSelected } from "../dom";
import { bytes, duration, largest } from "../format";
import type { Block } from "../model";
import { arrayNames, type Pane, type Scene } from "../scene";
import { axis, bars, type Entry, shape, table } from "./chart";

export class Memory implements Pane {
  readonly element = element("div", "scroller");

  draw(scene: Scene, reveals: boolean): void {
    const { program, selection } = scene;
    const { memory, arrays, failure } = program.data;
    const { summary, blocks, usage } = memory;
    if (!blocks.length) {
      redraw(this.element, hint(failure ?? "This entry point allocates nothing."));
      return;
    }
    const [end, most] = [usage.at(-1)?.[0] ?? 0, largest(blocks.map((block) => block.bytes ?? 0))];
    const selectedBlocks = new Set(program.blocksOf(selection.arrays));
    const hasRun = usage.length > 0;
    const entry = (block: Block): Entry => {
      const stretch = program.stretch(arrays[block.arrays[0] ?? -1]?.link ?? block.link);
      const bar = hasRun ? bars(block.lives, end) : bars(block.bytes === null ? [] : [[0, block.bytes]], most);
      // With time across, size is thickness.
      if (hasRun) bar.style.height = `${3 + 17 * Math.sqrt((block.bytes ?? 0) / Math.max(most, 1))}px`;
      const array = arrays[block.arrays[0] ?? -1];
      const isChosen = selection.choice.arrays ?? selection.choice.node;
      return {
        name: array ? arrayNames(program, block.arrays) : "working memory",
        detail: array
          ? array.type + (array.layout?.users ? ` for each ${array.layout.users[0]}` : "")
          : program.quote(stretch),
        stretch,
        cells: [block.size, ...(hasRun ? [String(block.count)] : []), bar],
        isSelected: array ? selectedBlocks.has(block) : !isChosen && selection.has(block.link),
        choose: () => {
          scene.select(array ? { arrays: block.arrays } : { stretch }, this);
        },
      };
    };
    const chart = element(
      "div",
      "",
      hasRun ? "Lifetime" : "Bytes",
      hasRun ? axis(end, duration) : axis(most, bytes, 2),
    );
    const columns: Parameters<typeof table>[2] = [
      ["Size", "number"],
      ...(hasRun ? [["Blocks", "number"] as [string, string]] : []),
      [chart, "plot"],
    ];
    redraw(
      this.element,
      hint(summary),
      table(program, "Array", columns, blocks.map(entry), hasRun ? usageRow(usage, end) : undefined),
    );
    if (reveals) revealSelected(this.element);
  }
}

function usageRow(usage: [number, number][], end: number): HTMLElement {
  const peak = Math.max(1, largest(usage.map(([, used]) => used)));
  const steps = usage.map(([time, used]) => `H${time}V${1 - used / peak}`).join("");
  const scale = element("div", "scale", element("span", "", bytes(peak)), element("span", "", "0"));
  return element(
    "tr",
    "total",
    element("td", "", "All in use", element("div", "below", "without the arguments")),
    Object.assign(element("td", "number", scale), { colSpan: 2 }),
    element("td", "plot", shape("usage", end, `M0 1${steps}V1z`)),
  );
}
