// The findings, and the program as a graph: its steps in the order in which they run, and the arrays between them.

import { button, type Child, element, hint, onClick, redraw, revealSelected, shortened, svg, titled } from "../dom";
import { count } from "../format";
import type { GraphNode } from "../model";
import { arrayChip, arrayNames, findingCard, type Pane, type Scene, shortName, totalBytes } from "../scene";
import { type Bundle, bundles, lanesWidth, ribbons } from "./lanes";
import { leaves, Outline, type Row, verdicts } from "./outline";

export class Overview implements Pane {
  readonly element = element("div", "scroller overview");
  private readonly outline = new Outline();
  private readonly picture = svg("svg", { class: "ribbons" });
  private drawn?: { scene: Scene; graph: HTMLElement; cards: HTMLElement[]; rows: Row[]; bundles: Bundle[] };

  constructor() {
    new ResizeObserver(this.drawRibbons.bind(this)).observe(this.element);
  }

  draw(scene: Scene, reveals: boolean): void {
    const { program, selection } = scene;
    const { findings, allClear, failure } = program.data;
    const [firstStep] = selection.choice.arrays ? selection.steps : [];
    const tree = this.outline.rows(program, reveals ? (selection.choice.node ?? firstStep) : undefined);
    const [rows, graph] = [leaves(tree), element("div", "graph", this.picture)];
    this.drawn = { scene, graph, rows, cards: [], bundles: bundles(rows) };
    graph.append(...tree.map((row) => this.row(scene, row)));
    graph.style.paddingLeft = lanesWidth(this.drawn.bundles);
    redraw(
      this.element,
      (findings.length > 0 || allClear !== null) && element("h2", "", "Findings"),
      allClear !== null && hint(allClear),
      ...findings.map((finding) => findingCard(scene, finding, this)),
      element("h2", "", "Kernels and arrays"),
      hint(failure ?? legend(scene)),
      graph,
    );
    this.drawRibbons();
    if (reveals) revealSelected(this.element);
  }

  private row(scene: Scene, row: Row): HTMLElement {
    const { fold, nodes } = row;
    const head = this.card(scene, row);
    if (fold?.isOpen)
      return element(
        "div",
        ["frame", nodes.length === 1 && nodes[0]?.kind],
        head,
        ...fold.rows.map((it) => this.row(scene, it)),
      );
    this.drawn?.cards.push(head);
    return head;
  }

  private card(scene: Scene, row: Row): HTMLElement {
    const { program, selection } = scene;
    const { nodes, steps, share, fold } = row;
    const node = nodes.length === 1 ? nodes[0] : undefined;
    const flip = (): void => {
      this.outline.toggle(row);
      this.draw(scene, false);
    };
    const choose =
      node?.link === null && fold
        ? flip
        : node
          ? () => {
              scene.select({ node }, this);
            }
          : flip;
    const name = button("name stop", choose, node ? shortName(node) : `${steps.length} small steps`);
    name.dataset.key = row.key;
    const handle = fold && button(["handle", fold.isOpen ? "open" : "closed"], flip);
    if (handle) Object.assign(handle, { ariaLabel: `Fold ${name.textContent}`, ariaExpanded: String(fold.isOpen) });
    const stretch = program.stretch(node?.link ?? null);
    const fused = node?.kind === "kernel" ? program.contributors(node.origin).length - 1 : 0;
    const top = element(
      "div",
      "top",
      handle,
      name,
      ...(node ? this.particulars(scene, row, node) : []),
      element("code", "quote", node ? program.quote(stretch) : steps.map(shortName).join(", ")),
      fused > 0 &&
        titled(`${count(fused + 1, "expression")} became this kernel`, element("span", "badge", `+${fused}`)),
      element("span", "place", program.place(stretch)),
      element("b", "share", share !== undefined && program.shareText(share)),
    );
    const holdsChoice = program.ancestry(selection.choice.node).some((it) => nodes.includes(it));
    const isSelected = fold?.isOpen
      ? !!node && node === selection.choice.node
      : holdsChoice || steps.some((step) => selection.steps.has(step));
    const classes = [
      "card",
      fold ? "group" : node?.kind,
      fold && !fold.isOpen && "shut",
      node?.state === "avoided" && "avoided",
      isSelected && "selected",
    ];
    const card = element("div", classes, top, !fold?.isOpen && this.products(scene, row));
    if (!fold?.isOpen) card.style.setProperty("--share", String(Math.min(1, share ?? 0)));
    return onClick(card, choose);
  }

  /** A loop's trips, or a branch's arms. */
  private particulars(scene: Scene, row: Row, node: GraphNode): Child[] {
    const { arms, steps, fold } = row;
    const arm = (it: GraphNode) => {
      const show = (): void => {
        this.outline.choose(row, it);
        this.draw(scene, false);
      };
      const made = button(["arm", it.state], show, it.label);
      made.ariaPressed = String(arms?.includes(it));
      return titled([it.detail, verdicts[it.state]].filter(Boolean).join(": "), made);
    };
    const state = node.kind === "versions" && arms?.length === 1 ? arms[0]?.state : undefined;
    return [
      node.kind === "loop" && titled(node.detail, element("span", "trips", node.detail)),
      arms &&
        element(
          "span",
          "arms",
          ...node.children.filter((it) => node.kind === "versions" || it.children.length).map(arm),
        ),
      state && element("span", ["verdict", state], verdicts[state]),
      fold && !fold.isOpen && element("span", "verdict", count(steps.length, "step")),
    ];
  }

  /** The arrays that a row writes, in the colours of their ribbons, and a step's size. */
  private products(scene: Scene, row: Row): Child {
    const own = this.drawn?.bundles.filter(({ writer }) => this.drawn?.rows[writer] === row) ?? [];
    const size = ({ arrays }: Bundle) => totalBytes(scene.program, arrays) ?? 0;
    const chips = shortened(
      row.key,
      own.sort((a, b) => size(b) - size(a)),
      3,
      ({ arrays, hue }) => {
        const chip = arrayChip(scene, arrays, this);
        chip.style.setProperty("--hue", String(hue));
        return chip;
      },
    );
    const [step] = row.fold ? [] : row.steps;
    // The selection has the formula as well.
    const facts = [step?.detail.replace(/^.* = /, ""), ...(step?.figures.slice(0, 2) ?? [])]
      .filter(Boolean)
      .join(" · ");
    return (
      (chips.length > 0 || !!facts) &&
      element("div", "products", ...chips, titled(facts, element("span", "size", facts)))
    );
  }

  private drawRibbons(): void {
    if (!this.drawn?.graph.offsetWidth) return;
    const { scene, graph, cards, rows, bundles } = this.drawn;
    const { choice, steps } = scene.selection;
    const frame = graph.getBoundingClientRect();
    const boxes = cards.map((card) => card.getBoundingClientRect());
    const within = boxes.map(({ x, y, width, height }) => new DOMRect(x - frame.x, y - frame.y, width, height));
    const isLit = ({ arrays, writer, readers }: Bundle) =>
      choice.arrays
        ? arrays.some((it) => choice.arrays?.includes(it))
        : [writer, ...readers].some((row) => rows[row]?.steps.some((step) => steps.has(step)));
    const dims = bundles.some(isLit);
    const look = (bundle: Bundle) => ({
      classes: isLit(bundle) ? "lit" : dims ? "dim" : "",
      title: arrayNames(scene.program, bundle.arrays),
      click: () => {
        scene.select({ arrays: bundle.arrays }, this);
      },
    });
    const width = parseFloat(getComputedStyle(graph).paddingLeft);
    const all = ribbons(scene.program, bundles, within, width, look);
    this.picture.replaceChildren(...all.sort((a, b) => Number(a.matches(".lit")) - Number(b.matches(".lit"))));
  }
}

function legend({ program }: Scene): string {
  const kernels = program.nodes.filter(({ kind }) => kind === "kernel");
  const reached = kernels.filter(({ state }) => state !== "avoided").length;
  const { isMeasured } = program.data;
  const part = reached < kernels.length ? `${reached} of ` : "";
  const amount = `${part}${count(kernels.length, "kernel")} ${isMeasured ? "ran" : "may run"}`;
  const bars = isMeasured
    ? "A bar is time"
    : kernels.some(({ share }) => share !== null)
      ? "A bar is predicted time"
      : "A run adds their times";
  if (!kernels.length) return "This entry point launches no kernel.";
  return `${amount}. ${bars}. A ribbon is an array, as thick as it is large, and dashed where a loop carries it back.`;
}
