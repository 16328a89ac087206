// Says what the selection is, and leads to all that it has to do with.

import { button, type Child, element, hint, redraw, shortened } from "./dom";
import { bytes } from "./format";
import type { GraphNode, Note } from "./model";
import { isStep } from "./program";
import {
  arrayChip,
  arrayNames,
  findingCard,
  gist,
  nodeChip,
  noteCard,
  notesOn,
  type Pane,
  placeLink,
  type Scene,
} from "./scene";
import { address } from "./views/layout";
import { verdicts } from "./views/outline";

/** After warnings and the slowest lines, notes come in this order. The views show the last ones already. */
const topics = ["expansion", "access", "flattening", "fusion", "versions", "memory", "kernels"];

export class Inspector implements Pane {
  readonly element = Object.assign(element("section", "inspector"), { tabIndex: -1, ariaLabel: "Selection" });

  draw(scene: Scene, reveals: boolean): void {
    redraw(this.element, ...(scene.selection.isEmpty ? allNotes(scene) : describe(scene)));
    if (reveals) this.element.scrollTop = 0;
  }
}

function allNotes(scene: Scene): Child[] {
  // A note on an imported file is also made at the call that leads there, which comes first and is dropped.
  const distinct = new Map(
    scene.program.data.notes.filter(({ isMinor }) => !isMinor).map((note) => [gist(note), note]),
  );
  const share = ({ link }: Note) => scene.program.lineTime(scene.program.stretch(link))?.own ?? 0;
  const notes = [...distinct.values()].sort(
    (a, b) =>
      Number(!a.warning) - Number(!b.warning) ||
      share(b) - share(a) ||
      topics.indexOf(a.topic) - topics.indexOf(b.topic),
  );
  return [
    element(
      "div",
      "heading",
      element("b", "", "Notes"),
      element("span", "hint", "Select a line, a kernel or an array to see its own."),
    ),
    notes.length === 0 && hint("The compiler has no remarks on this entry point."),
    ...shortened("all notes", notes, 20, (note) => noteCard(scene, note)),
  ];
}

function describe(scene: Scene): Child[] {
  const { program, selection, bookmark } = scene;
  const { node, arrays } = selection.choice;
  const title = node?.label ?? (arrays ? arrayNames(program, arrays) : program.quote(selection.stretch, 48));
  const times = program.lineTime(selection.stretch)?.figures;
  const facts = node ? nodeFacts(scene, node) : arrays ? arrayFacts(scene, arrays) : sourceFacts(scene);
  const findings = bookmark.view === "Overview" ? [] : program.data.findings.filter(({ link }) => selection.has(link));
  const leadTo = (view: string, label: string) =>
    bookmark.view !== view &&
    button(
      "link",
      () => {
        scene.go({ view });
      },
      label,
    );
  return [
    element(
      "div",
      "heading",
      element("code", "title", title),
      placeLink(scene, selection.stretch),
      element("span", "actions", leadTo("Code", "Show the code"), leadTo("Stages", "Follow through the stages")),
    ),
    element("dl", "", ...facts, ...fact("This line", [!node && times])),
    ...findings.map((finding) => findingCard(scene, finding)),
    ...shortened("notes", bookmark.view === "Stages" ? [] : notesOn(scene), 12, (note) => noteCard(scene, note)),
  ];
}

/** Nothing, if there is nothing to say. */
function fact(name: string, values: Child[]): HTMLElement[] {
  return values.some(Boolean) ? [element("dt", "", name), element("dd", "", ...values)] : [];
}

function nodeFacts(scene: Scene, node: GraphNode): HTMLElement[] {
  const { program, selection } = scene;
  const share = node.share !== null && `${program.shareText(node.share)} of the run`;
  const expressions = program.contributors(node.origin);
  const quoted = shortened("expressions", expressions, 6, (stretch) =>
    element("div", "line", placeLink(scene, stretch), element("code", "", program.quote(stretch, 60))),
  );
  const arms = node.kind === "versions" ? node.children : [];
  const isLive = (it: number) => node.state === "avoided" || !program.data.arrays[it]?.isAvoided;
  return [
    ...fact("Time", [[share, ...node.figures].filter(Boolean).join(" · ")]),
    ...fact("Runs", [[node.state === "avoided" && verdicts.avoided, node.detail].filter(Boolean).join(": ")]),
    ...arms.flatMap(({ label, detail, state }) => fact(label, [`${detail}: ${verdicts[state]}`])),
    ...fact("Made of", quoted),
    ...fact("Reads", arrayChips(scene, "reads", node.reads.filter(isLive))),
    ...fact("Writes", arrayChips(scene, "writes", node.writes)),
    ...fact(
      "Keeps",
      arrayChips(
        scene,
        "keeps",
        selection.arrays.filter((it) => !node.writes.includes(it)),
      ),
    ),
    ...fact("Steps", isStep(node) ? [] : stepChips(scene, "steps", [...selection.steps])),
  ];
}

function arrayFacts(scene: Scene, arrays: number[]): HTMLElement[] {
  const { program, selection } = scene;
  const readers = program.nodes.filter(({ reads }) => reads.some((it) => arrays.includes(it)));
  const only = arrays.length === 1 ? program.data.arrays[arrays[0] ?? -1] : undefined;
  const each = only?.layout?.users ? ` for each ${only.layout.users[0]}` : "";
  const size = only && only.bytes !== null && ` · ${bytes(only.bytes)}${each}`;
  const blocks = program.blocksOf(arrays);
  return [
    ...fact("Arrays", only ? [] : arrayChips(scene, "arrays", arrays)),
    ...fact("Type", [only && element("code", "", only.type), size]),
    ...fact(
      "Block",
      blocks.length === 1
        ? [
            button(
              "link",
              () => {
                scene.go({ view: "Memory" });
              },
              blocks[0]?.size,
            ),
          ]
        : [],
    ),
    ...fact("Layout", [
      only?.layout &&
        button(
          "link",
          () => {
            scene.go({ view: "Layout" });
          },
          address(only.layout),
        ),
    ]),
    ...fact(only?.kernel ? "Lives in" : "Made by", stepChips(scene, "makers", [...selection.steps])),
    ...fact("Read by", stepChips(scene, "readers", readers)),
  ];
}

function sourceFacts(scene: Scene): HTMLElement[] {
  const { program, selection } = scene;
  const arrays = selection.arrays.filter((it) => !program.data.arrays[it]?.isAvoided);
  const steps = stepChips(scene, "steps", [...selection.steps]);
  return [...fact("Runs in", steps), ...fact("Arrays", arrayChips(scene, "arrays", arrays))];
}

function arrayChips(scene: Scene, list: string, arrays: number[]): HTMLElement[] {
  return shortened(list, arrays, 8, (it) => arrayChip(scene, [it]));
}

/** Those that run come first, and the slowest of them. */
function stepChips(scene: Scene, list: string, steps: GraphNode[]): HTMLElement[] {
  const weight = ({ state, share }: GraphNode) => (state === "avoided" ? -1 : (share ?? 0));
  return shortened(
    list,
    steps.toSorted((a, b) => weight(b) - weight(a)),
    8,
    (step) => nodeChip(scene, step),
  );
}
