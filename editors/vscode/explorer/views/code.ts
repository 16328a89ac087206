// The view of the code: the choice of a stage and of a difference, and that stage's sheet.

import { button, checkbox, type Child, dropdown, element, redraw, shortened, tabs } from "../dom";
import { count } from "../format";
import { lastEdit, referenceStage, type StageText } from "../model";
import type { Pane, Scene } from "../scene";
import { Stage } from "../stage";
import type { Listing } from "../text/listing";
import { Sheet } from "./sheet";

export class Code implements Pane {
  private readonly bar = element("div", "bar");
  private readonly status = Object.assign(element("div", "status"), { role: "status" });
  private readonly nameBar = element("div", "bar names");
  private readonly room = element("div", "sheets");
  readonly element = element("div", "column", this.bar, this.status, this.room, this.nameBar);
  /** By entry point, target and stage, for the file that `uri` names. */
  private readonly sheets = new Map<string, Sheet>();
  private uri = "";
  private foldsScalars = true;

  constructor(private readonly canEdit: boolean) {}

  get listings(): Listing[] {
    return [...this.sheets.values()].map(({ listing }) => listing);
  }

  draw(scene: Scene): void {
    const { stage, base } = scene.bookmark;
    this.drawBar(scene);
    const { sheet, notice } = this.prepare(scene);
    const waiting = [stage, base].includes(referenceStage) && element("span", "waiting", `Running ${referenceStage}…`);
    redraw(this.status, notice ?? sheet.summary, waiting);
    redraw(this.nameBar, ...trailLinks(sheet));
    sheet.mark(scene.selection);
  }

  /** Fills the current stage's sheet, whether the view is shown or not. The notice says what it lacks. */
  prepare(scene: Scene): { sheet: Sheet; notice?: string } {
    const { program, history, bookmark } = scene;
    const [sheet, isEdit] = [this.turnTo(scene), bookmark.base === lastEdit];
    const data = history.stage(bookmark.stage);
    const other = isEdit
      ? history.stageBeforeEdit(bookmark.stage)
      : bookmark.base
        ? history.stage(bookmark.base)
        : undefined;
    const [stage, base] = [data, other].map((it) => (it?.failure === null ? Stage.of(program, it) : undefined));
    // What an edit has left stays until the new text comes.
    if (stage) sheet.fill(stage, base, this.foldsScalars);
    else if (data) sheet.clear();
    const isUnedited = isEdit && !history.hasEdit;
    const ofBase = isUnedited
      ? "The program has not been edited since the explorer opened it."
      : lack(bookmark.base, other);
    return { sheet, notice: lack(bookmark.stage, data) ?? (bookmark.base ? ofBase : undefined) };
  }

  /** Whether the key meant something here. */
  press(scene: Scene, key: string): boolean {
    const sheet = this.turnTo(scene);
    const isTaken = sheet.press(key);
    if (isTaken) redraw(this.nameBar, ...trailLinks(sheet));
    return isTaken;
  }

  /** Shows the current stage's sheet in place of the others, with the focus if one of those had it. */
  private turnTo({ program: { data }, bookmark, select }: Scene): Sheet {
    const hadFocus = this.room.contains(document.activeElement);
    if (bookmark.uri !== this.uri) {
      this.uri = bookmark.uri;
      this.sheets.clear();
      this.room.replaceChildren();
    }
    const key = JSON.stringify([data.entry, data.target, bookmark.stage]);
    const sheet =
      this.sheets.get(key) ??
      new Sheet((choice) => {
        select(choice, this);
      });
    if (!this.sheets.has(key)) this.room.append(sheet.listing.element);
    this.sheets.set(key, sheet);
    for (const other of this.listings) other.element.hidden = other !== sheet.listing;
    if (hadFocus) sheet.listing.element.focus();
    return sheet;
  }

  private drawBar(scene: Scene): void {
    const { stages, bookmark } = scene;
    const others = [...(this.canEdit ? [lastEdit] : []), ...stages];
    const bases = others.map((name): [string, string] => [name, `Diff from ${name}`]);
    redraw(
      this.bar,
      tabs("Stage", stages, bookmark.stage, (stage) => {
        scene.go({ stage });
      }),
      dropdown("Diff", [["", "No diff"], ...bases], bookmark.base, (base) => {
        scene.go({ base });
      }),
      checkbox("Fold scalars", this.foldsScalars, (checked) => {
        this.foldsScalars = checked;
        this.draw(scene);
      }),
    );
  }
}

/** Why a stage has no text. That the reference compiler is running is said apart. */
function lack(name: string, data: StageText | undefined): string | undefined {
  if (data) return data.failure ?? undefined;
  return name === referenceStage ? "" : "Compiling…";
}

function trailLinks(sheet: Sheet): Child[] {
  if (!sheet.trail) return [element("span", "hint", "Click a name to see where it is bound and used.")];
  const { name, binding, uses } = sheet.trail;
  const link = (line: number) => button("link", sheet.visit.bind(sheet, line), String(line + 1));
  const words = uses.length ? `and used on ${count(uses.length, "line")}:` : "and not used on another";
  return [
    element("code", "mention", name),
    "is bound on line",
    link(binding),
    words,
    ...shortened("uses", uses, 8, link),
  ];
}
