// The last run's time by call path. Each box is as wide as its time, and has what it calls under it.

import { button, element, redraw } from "./dom";
import type { Exploration, FlameNode, Link } from "./model";

export class Flame {
  private readonly element = element("div", "");
  private showsLibraries = false;
  /** The labels from a root to the box that fills the width, which outlast a new run. */
  private zoom: string[] = [];

  draw(flame: Exploration["flame"], select: (link: Link) => void): HTMLElement {
    if (!flame) {
      redraw(this.element, element("p", "hint", "Run the entry point, with its lens or with --run, to see its time."));
      return this.element;
    }
    const zoomTo = (labels: string[]): void => {
      this.zoom = labels;
      this.draw(flame, select);
    };
    const level = (nodes: FlameNode[], whole: number, above: string[]): HTMLElement => {
      const zoomed = nodes.find(({ label }) => label === this.zoom[above.length]);
      const boxes = (zoomed ? [zoomed] : nodes).map((node) => {
        const path = [...above, node.label];
        const choose = (): void => {
          if (node.link !== null) select(node.link);
          zoomTo(path);
        };
        const box = button(node.kind, choose, element("b", "", node.figures.split(" ")[0] ?? ""), node.label);
        box.title = box.ariaLabel = `${node.figures}  ${node.label}`;
        const column = element("div", "", box, node.children.length > 0 && level(node.children, node.share, path));
        column.style.width = `${zoomed ? 100 : (100 * node.share) / whole}%`;
        return column;
      });
      return element("div", "level", ...boxes);
    };

    const toggle = Object.assign(element("input", ""), { type: "checkbox", checked: this.showsLibraries });
    toggle.ariaLabel = "Open up lib/";
    toggle.addEventListener("change", () => {
      this.showsLibraries = toggle.checked;
      zoomTo([]);
    });
    const controls = element(
      "div",
      "controls",
      element("span", "hint", flame.summary),
      flame.withLibraries && element("label", "", toggle, " Open up lib/"),
      this.zoom.length > 0 && button("link", zoomTo.bind(null, []), "Show the whole run"),
    );
    const roots = (this.showsLibraries ? flame.withLibraries : null) ?? flame.roots;
    redraw(this.element, controls, element("div", "flame", level(roots, 1, [])));
    return this.element;
  }
}
