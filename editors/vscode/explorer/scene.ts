// What each pane is given to draw, and the small pieces that several of them show.

import { button, type Child, element, prose, titled } from "./dom";
import { bytes, sum } from "./format";
import type { History } from "./history";
import type { Bookmark, Finding, GraphNode, Note, Stretch } from "./model";
import type { Program } from "./program";
import type { Choice, Selection } from "./selection";

export interface Scene {
  program: Program;
  history: History;
  selection: Selection;
  bookmark: Bookmark;
  /** The names of all stages, in order. */
  stages: string[];
  /** The pane that the choice is made in stays where it is. */
  select: (choice: Choice, from?: Pane) => void;
  go: (to: Partial<Bookmark>) => void;
}

export interface Pane {
  readonly element: HTMLElement;
  /** `reveals` says that the selection is new to it, and should be brought into view. */
  draw(scene: Scene, reveals: boolean): void;
}

export function placeLink(scene: Scene, stretch: Stretch | undefined, from?: Pane): Child {
  return (
    stretch &&
    button(
      "link place",
      () => {
        scene.select({ stretch }, from);
      },
      scene.program.place(stretch),
    )
  );
}

/** The name without the entry point's, which all kernels have. */
export function shortName({ label, kind }: GraphNode): string {
  return kind === "kernel" ? label.replace(/^.*\.(?=[^.]*#)/, "") : label;
}

export function nodeChip(scene: Scene, node: GraphNode): HTMLElement {
  const share = node.share !== null && element("span", "hint", scene.program.shareText(node.share));
  return button(
    ["chip", "step", node.state],
    () => {
      scene.select({ node });
    },
    shortName(node),
    share,
  );
}

/** Arrays of one record are one name to the user. `nameless` says what to call those that have no name. */
export function arrayNames(program: Program, arrays: number[], nameless = program.arrayName.bind(program)): string {
  const named = arrays.filter((it) => program.data.arrays[it]?.name);
  const names = [
    ...new Set(named.length ? named.map((it) => program.arrayName(it)) : arrays.slice(0, 1).map(nameless)),
  ];
  const isField = (name: string) => /^[\p{L}\p{N}_']+(\.[\p{L}\p{N}_']+)+$/u.test(name);
  const records = [
    ...new Set(names.map((name) => (isField(name) && names.length > 1 ? name.replace(/\..*/, "") : name))),
  ];
  return records.join(", ") + (arrays.length > records.length ? ` (${arrays.length} arrays)` : "");
}

export function totalBytes(program: Program, arrays: number[]): number | undefined {
  const sizes = arrays.map((it) => program.data.arrays[it]?.bytes ?? NaN);
  return Number.isNaN(sum(sizes)) ? undefined : sum(sizes);
}

export function arrayChip(scene: Scene, arrays: number[], from?: Pane): HTMLElement {
  const { program, selection } = scene;
  const total = totalBytes(program, arrays);
  const isSelected = arrays.some((it) => selection.choice.arrays?.includes(it));
  const chip = button(
    ["chip", "array", isSelected && "selected"],
    () => {
      scene.select({ arrays }, from);
    },
    // The expression that makes it stands beside a chip already.
    element(
      "span",
      "name",
      arrayNames(program, arrays, (it) => program.data.arrays[it]?.type ?? ""),
    ),
    total !== undefined && element("span", "hint", bytes(total)),
  );
  return titled(
    arrays.map((it) => `${program.arrayName(it)} : ${program.data.arrays[it]?.type ?? ""}`).join("\n"),
    chip,
  );
}

export function findingCard(
  scene: Scene,
  { link, cost, title, cause, advice, fix }: Finding,
  from?: Pane,
): HTMLElement {
  const stretch = scene.program.stretch(link);
  const choose = (): void => {
    scene.select({ stretch }, from);
  };
  const card = element(
    "div",
    ["finding", scene.selection.is(link) && "selected"],
    element(
      "div",
      "heading",
      button("title stop", choose, ...prose(title)),
      element("b", "cost", cost),
      placeLink(scene, stretch, from),
    ),
    element("div", "", ...prose(cause)),
    element("div", "", element("b", "", "Try: "), ...prose(`${advice}.${fix ? ` The editor has a fix: ${fix}.` : ""}`)),
  );
  card.addEventListener("click", () => {
    if (getSelection()?.isCollapsed !== false) choose();
  });
  return card;
}

export function noteCard(scene: Scene, { link, warning, text, rows }: Note): HTMLElement {
  const row = ([first = "", ...rest]: string[]) =>
    element(
      "tr",
      "",
      Object.assign(element("th", "", first), { scope: "row" }),
      ...rest.map((cell) => element("td", "", cell)),
    );
  return element(
    "div",
    ["note", !!warning && "warning"],
    !scene.selection.is(link) && placeLink(scene, scene.program.stretch(link)),
    ...prose(text),
    rows.length > 0 && element("table", "facts", ...rows.map(row)),
  );
}

/** What a note says, wherever it stands. */
export function gist({ text, rows }: Note): string {
  return JSON.stringify([text, rows]);
}

/** What the compiler says of the selection: all about the expressions that it is made of, and the main facts about those within. */
export function notesOn({ program, selection }: Scene): Note[] {
  const fused = new Set(program.contributors(selection.choice.node?.origin ?? null));
  const isOwn = ({ link }: Note) => selection.is(link) || [...fused].some((it) => it === program.stretch(link));
  const notes = program.data.notes.filter((note) => isOwn(note) || (!note.isMinor && selection.has(note.link)));
  const rank = (note: Note) => 2 * Number(!note.warning) + Number(!isOwn(note));
  const distinct = new Map(notes.map((note) => [gist(note), note]));
  return [...distinct.values()].sort((a, b) => rank(a) - rank(b));
}
