// The last run's time by call path. Each box is as wide as its time, and has what it calls under it.

import { button, checkbox, element, hint, redraw, revealSelected } from "../dom";
import { percent } from "../format";
import type { FlameNode } from "../model";
import type { Pane, Scene } from "../scene";
import { axis } from "./chart";

export class Flame implements Pane {
  readonly element = element("div", "scroller");
  private showsLibraries = false;
  /** The labels from a root to the box that fills the width, which outlast a new run. */
  private zoom: string[] = [];

  draw(scene: Scene, reveals: boolean): void {
    const { program, selection } = scene;
    const { flame, isMeasured } = program.data;
    if (!flame) {
      redraw(this.element, hint("Run the entry point, with its lens or with `--run`, to see its time."));
      return;
    }
    const zoomTo = (labels: string[]): void => {
      this.zoom = labels;
      this.draw(scene, false);
    };
    let width = 1;
    const box = (it: FlameNode, path: string[]): HTMLElement => {
      // After an edit, a kernel's name may be another's.
      const [node, stretch] = [
        it.kind === "device" && isMeasured ? program.kernel(it.label) : undefined,
        program.stretch(it.link),
      ];
      const choose = (): void => {
        zoomTo(path);
        if (node ?? stretch) scene.select(node ? { node } : { stretch }, this);
      };
      const isOnLine =
        !!stretch && stretch.file === selection.stretch?.file && stretch.start[0] === selection.stretch.start[0];
      const isSelected = node ? selection.steps.has(node) : isOnLine;
      const made = button(
        [it.kind, isSelected && "selected"],
        choose,
        element("b", "", it.figures.split(" ")[0]),
        it.label,
      );
      made.title = made.ariaLabel = `${it.figures}  ${it.label}`;
      return made;
    };
    const level = (nodes: FlameNode[], whole: number, above: string[]): HTMLElement => {
      const zoomed = nodes.find(
        ({ label }) => label === this.zoom[above.length] && above.every((it, depth) => it === this.zoom[depth]),
      );
      width = zoomed?.share ?? width;
      const columns = (zoomed ? [zoomed] : nodes).map((node) => {
        const path = [...above, node.label];
        const column = element(
          "div",
          "",
          box(node, path),
          node.children.length > 0 && level(node.children, node.share, path),
        );
        column.style.width = `${zoomed ? 100 : (100 * node.share) / whole}%`;
        return column;
      });
      return element("div", "level", ...columns);
    };

    const boxes = level((this.showsLibraries ? flame.withLibraries : null) ?? flame.roots, 1, []);
    const controls = element(
      "div",
      "controls",
      hint(`${flame.summary}. Boxes under 0.1% are left out.`),
      flame.withLibraries &&
        checkbox("Open up lib/", this.showsLibraries, (checked) => {
          this.showsLibraries = checked;
          zoomTo([]);
        }),
      this.zoom.length > 0 && button("link", zoomTo.bind(null, []), "Show the whole run"),
    );
    redraw(this.element, controls, element("div", "flame", axis(width, percent), boxes));
    if (reveals) revealSelected(this.element);
  }
}
