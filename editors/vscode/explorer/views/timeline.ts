// Each kernel's launches in the last run.

import { element, hint, redraw, revealSelected } from "../dom";
import { duration, largest, percent } from "../format";
import type { Track } from "../model";
import type { Pane, Scene } from "../scene";
import { axis, bars, type Entry, table } from "./chart";

export class Timeline implements Pane {
  readonly element = element("div", "scroller");

  draw(scene: Scene, reveals: boolean): void {
    const { program, selection } = scene;
    const { timeline } = program.data;
    if (!timeline) {
      redraw(this.element, hint("Run the entry point, with its lens or with `--run`, to see its kernels over time."));
      return;
    }
    const end = largest(timeline.tracks.map(({ events }) => events.at(-1)?.[1] ?? 0));
    const entry = ({ name, kernel, link, share, time, launches, limit, events }: Track): Entry => {
      const [node, stretch] = [program.kernel(kernel), program.stretch(link)];
      return {
        name,
        detail: limit ?? undefined,
        stretch,
        cells: [element("div", "", time, element("div", "below", percent(share))), String(launches), bars(events, end)],
        isSelected: node ? selection.steps.has(node) : selection.choice.node?.kind !== "kernel" && selection.has(link),
        choose: () => {
          scene.select(node ? { node } : { stretch }, this);
        },
      };
    };
    const chart = element("div", "", "In one recorded run", axis(end, duration));
    const tracks = table(
      program,
      "Kernel",
      [
        ["Time", "number"],
        ["Launches", "number"],
        [chart, "plot"],
      ],
      timeline.tracks.map(entry),
    );
    redraw(this.element, hint(timeline.summary), tracks);
    if (reveals) revealSelected(this.element);
  }
}
