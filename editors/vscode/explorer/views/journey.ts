// The selection through all stages: what each pass says that it did, and the code that it left.

import { button, type Child, element, hint, onClick, redraw, shortened } from "../dom";
import { count } from "../format";
import { type Note, referenceStage } from "../model";
import { nodeChip, noteCard, notesOn, type Pane, type Scene } from "../scene";
import { Stage } from "../stage";
import { difference } from "../text/difference";
import { indentation } from "../text/folds";
import { highlight } from "../text/highlight";
import { Names } from "../text/names";

/** What each stage is, and the topics of the notes that tell of its pass. */
const passes: Partial<Record<string, [purpose: string, ...topics: string[]]>> = {
  soacs: ["inlined and simplified"],
  ad: ["derivatives written out"],
  fuse: ["operations fused", "fusion"],
  flatten: ["kernels, versions and layouts chosen", "flattening", "versions", "access"],
  memory: ["every array given a block", "memory"],
  simplify: ["needless copies removed"],
  expand: ["allocations moved out of kernels", "expansion"],
  kernels: ["imperative code", "kernels"],
  spirv: ["what the driver gets"],
};
/** These are each in a language of their own, so a comparison with the stage before says nothing. */
const translations = ["kernels", "spirv"];
const excerptLength = 10;

/** The lines of a stage that come from the selection, less those that do not run. */
interface Excerpt {
  stage: Stage;
  lines: number[];
  avoided: number;
  names: Names;
}

export class Journey implements Pane {
  readonly element = element("div", "scroller journey");

  draw(scene: Scene): void {
    const { program, history, selection, stages } = scene;
    if (selection.isEmpty) {
      const kernels = program.nodes.filter(({ kind, state }) => kind === "kernel" && state !== "avoided");
      const slowest = kernels.sort((a, b) => (b.share ?? 0) - (a.share ?? 0));
      const offers = shortened("kernels to follow", slowest, 8, (kernel) => nodeChip(scene, kernel));
      redraw(
        this.element,
        hint("Select an expression or a kernel, to see what each pass does to it."),
        element("div", "products", ...offers),
      );
      return;
    }
    const notes = notesOn(scene);
    let previous: Excerpt | undefined;
    const sections = stages
      .filter((name) => name !== referenceStage)
      .map((name) => {
        const data = history.stage(name);
        const [before, own] = [previous, data?.failure === null ? excerpt(scene, Stage.of(program, data)) : undefined];
        previous = own;
        const [purpose = "", ...topics] = passes[name] ?? [];
        const told = notes.filter(({ topic }) => topics.includes(topic));
        const open = button(
          "link name",
          () => {
            scene.go({ view: "Code", stage: name, base: "" });
          },
          name,
        );
        const { verdict, body } = own
          ? tell(scene, own, translations.includes(name) ? undefined : before)
          : { verdict: data?.failure ?? "Compiling…", body: [] };
        const heading = element(
          "div",
          "heading",
          open,
          element("span", "hint", purpose),
          element("span", "verdict", verdict),
        );
        return element(
          "section",
          ["station", body.length === 0 && "quiet"],
          heading,
          ...noteCards(scene, name, told),
          ...body,
        );
      });
    redraw(this.element, ...sections);
  }
}

function noteCards(scene: Scene, stage: string, notes: Note[]): HTMLElement[] {
  return shortened(`notes of ${stage}`, notes, 3, (note) => noteCard(scene, note));
}

function excerpt({ selection }: Scene, stage: Stage): Excerpt {
  const all = [...stage.marks(selection).lines].sort((a, b) => a - b);
  const running = all.filter((line) => !stage.isAvoided(line));
  const lines = running.length ? running : all;
  return {
    stage,
    lines,
    avoided: all.length - lines.length,
    names: new Names(
      lines.map((line) => stage.lines[line] ?? ""),
      stage.data.name,
    ),
  };
}

function tell(
  scene: Scene,
  { stage, lines, avoided, names }: Excerpt,
  before: Excerpt | undefined,
): { verdict: string; body: Child[] } {
  if (!lines.length) return { verdict: before?.lines.length ? "none of its code is left" : "no code", body: [] };
  const partners = before && difference(before.names, names).partners;
  const kept = new Set(partners?.filter((it) => it >= 0));
  const [added, removed] = [lines.length - kept.size, (before?.lines.length ?? 0) - kept.size];
  if (partners && !added && !removed) return { verdict: "unchanged", body: [] };
  const isNew = new Set(partners ? lines.filter((_, position) => !kept.has(position)) : []);
  const telling = lines.filter((line) => !stage.isBookkeeping(line));
  const candidates = telling.length ? telling : lines;
  const first =
    candidates.find((line) => isNew.has(line)) ?? (partners ? undefined : stage.marks(scene.selection).first) ?? 0;
  const start = Math.max(
    0,
    Math.min(
      candidates.findIndex((line) => line >= first),
      candidates.length - excerptLength,
    ),
  );
  const shown = candidates.slice(start, start + excerptLength);
  const indent = Math.min(...shown.map((line) => Math.max(0, indentation(stage.lines[line] ?? ""))));
  const open = (base: string) => () => {
    scene.go({ view: "Code", stage: stage.data.name, base });
  };
  const row = (line: number) =>
    onClick(
      element(
        "div",
        ["line", isNew.has(line) && "added"],
        element("span", "line-number", String(line + 1)),
        element("span", "text", ...highlight(stage.lines[line]?.slice(indent) ?? "")),
      ),
      open(""),
    );
  const rest = lines.length - shown.length;
  const elsewhere = avoided ? `, and ${avoided} in code that is not taken` : "";
  return {
    verdict: `${count(lines.length, "line")}${partners ? ` (+${added} −${removed})` : ""}${elsewhere}`,
    body: [
      element("div", "excerpt", ...shown.map(row)),
      element(
        "div",
        "actions",
        rest > 0 && button("link", open(""), `${rest} more in the listing`),
        before && button("link", open(before.stage.data.name), `Diff from ${before.stage.data.name}`),
      ),
    ],
  };
}
