// The page: the source beside a stage, linked by the selection, and the views under them.

import { difference, follower } from "./compare";
import { button, dropdown, element, type Linked, redraw, tabs } from "./dom";
import { Flame } from "./flame";
import { Listing, type Row } from "./listing";
import {
  type Cursor,
  type Exploration,
  type Link,
  type Page,
  type Point,
  precedes,
  type StageText,
  type Stretch,
  type Wish,
} from "./model";
import { Picture } from "./picture";
import * as views from "./views";

export interface Host {
  /** Answered by a call of `show` or `fail`. */
  want(wish: Wish): void;
  selectTarget?(entry: string, target: string): void;
  reveal?(cursor: Cursor): void;
}

const lastEdit = "last edit";
const viewNames = ["Notes", "Versions", "Memory", "Layout", "Timeline", "Flame graph"];

function rowsOf(stage: StageText | undefined): Row[] {
  return stage?.text
    ? stage.text
        .trimEnd()
        .split("\n")
        .map((text, number) => ({ text, number, link: stage.lines[number] }))
    : [];
}

/** The listings of two targets have nothing to do with each other. */
function keyOf({ entry, target }: Exploration, stage: string): string {
  return `${entry}/${target}/${stage}`;
}

export class Explorer {
  private page?: Page;
  private entry?: string;
  private stage = "expand";
  /** A stage, the last edit, or nothing. */
  private base = "";
  private view = "Notes";
  private file = 0;
  private selection?: Stretch;
  private selected = new Set<Link>();
  /** By entry point, target and stage: its latest text, and the one before. */
  private readonly history = new Map<string, StageText[]>();
  /** What the IR pane shows, which an edit leaves the same. */
  private subject = "";

  private readonly header = element("header", "");
  private readonly files = element("div", "bar");
  private readonly problem = Object.assign(element("pre", "problem"), { role: "status" });
  private readonly viewTabs = element("div", "bar");
  private readonly details = element("div", "details");
  private readonly search = Object.assign(element("input", ""), {
    type: "search",
    placeholder: "Find",
    ariaLabel: "Find",
  });
  private readonly picture = new Picture();
  private readonly flame = new Flame();
  private readonly source = new Listing("Source", ({ number = 0, text }, column) => {
    this.select(this.file, [number, column ?? 0], [number, column ?? text.length], this.source);
  });
  private readonly ir = new Listing("IR", ({ link }) => {
    this.follow(link ?? null, this.ir);
  });

  constructor(private readonly host: Host) {
    const panes = [
      element("section", "source", this.files, this.source.element),
      element("section", "", this.problem, this.ir.element),
    ];
    document.body.append(
      this.header,
      element("main", "", ...panes),
      element("footer", "", this.viewTabs, this.details),
    );
    document.addEventListener("keydown", this.press.bind(this));
    this.ir.marked = ({ link }) => this.selected.has(link ?? null);
    this.source.marked = ({ number = 0, text }) => {
      const { file, start, end } = this.selection ?? {};
      if (file !== this.file || !start || !end || number < start[0] || number > end[0]) return false;
      return [number === start[0] ? start[1] : text.search(/\S|$/), number === end[0] ? end[1] : text.length];
    };
  }

  open(entry = this.entry, stage = this.stage): void {
    [this.entry, this.stage] = [entry, stage];
    this.host.want({ entry, stages: [stage, this.base] });
  }

  show(page: Page): void {
    const { exploration } = page;
    const stage = exploration.stages.find(({ name }) => name === this.stage);
    // While the program is broken, the last code that it had stays in view.
    this.fail(stage?.failure ?? "");
    if (!stage || (stage.failure !== null && this.subject.startsWith(`${keyOf(exploration, this.stage)}/`))) return;
    for (const text of exploration.stages) {
      const [latest, earlier] = this.history.get(keyOf(exploration, text.name)) ?? [];
      this.history.set(
        keyOf(exploration, text.name),
        [text, latest?.text === text.text ? earlier : latest].filter((it) => !!it),
      );
    }
    [this.page, this.entry] = [page, exploration.entry];
    this.selected = this.linksIn(this.selection);
    this.drawHeader(page);
    this.drawSource(this.file);
    this.drawIr(stage, keyOf(exploration, this.stage));
    this.drawDetails();
  }

  fail(message: string): void {
    this.problem.textContent = message;
  }

  /** The editor's selection. */
  point({ path, start, end }: Cursor): void {
    const file = this.page?.exploration.files.findIndex((it) => it.path === path) ?? -1;
    if (file >= 0) this.select(file, start, end);
  }

  /** Selects the expressions that start in a stretch or, if none does, the smallest one around its start. */
  private select(file: number, start: Point, end: Point, from?: Listing): void {
    const links = this.page?.exploration.links.filter((link) => link.file === file) ?? [];
    const within =
      start[0] === end[0] && start[1] === end[1]
        ? []
        : links.filter((it) => precedes(start, it.start) && precedes(it.start, end));
    const around = links.filter((it) => precedes(it.start, start) && precedes(start, it.end));
    const [innermost] = around.sort(
      (a, b) => b.start[0] - a.start[0] || b.start[1] - a.start[1] || a.end[0] - b.end[0] || a.end[1] - b.end[1],
    );
    const last = within.reduce((latest, link) => (precedes(latest, link.end) ? link.end : latest), start);
    const first = within.reduce((earliest, link) => (precedes(link.start, earliest) ? link.start : earliest), last);
    this.mark(within.length ? { file, start: first, end: last } : innermost, from);
  }

  private follow(link: Link, from?: Listing): void {
    const stretch = this.page?.exploration.links[link ?? -1];
    const path = this.page?.exploration.files[stretch?.file ?? -1]?.path;
    if (stretch && path !== undefined) this.host.reveal?.({ ...stretch, path });
    this.mark(stretch, from);
  }

  /** The pane that the selection was made in keeps its cursor. */
  private mark(selection: Stretch | undefined, from?: Listing): void {
    [this.selection, this.selected] = [selection, this.linksIn(selection)];
    if (selection && selection.file !== this.file) this.drawSource(selection.file);
    this.source.reveal(from === this.source ? -1 : (selection?.start[0] ?? -1));
    this.ir.reveal(from === this.ir ? -1 : this.ir.rows.findIndex(this.ir.marked));
    if (from)
      this.picture.choose(this.page?.exploration.layouts.findIndex(({ link }) => this.selected.has(link)) ?? -1);
    if (this.view === "Notes" || this.view === "Layout") this.drawDetails();
  }

  private linksIn(outer: Stretch | undefined): Set<Link> {
    const isInside = (link: Stretch) =>
      link.file === outer?.file && precedes(outer.start, link.start) && precedes(link.end, outer.end);
    return new Set(this.page?.exploration.links.flatMap((link, position) => (isInside(link) ? [position] : [])));
  }

  private drawHeader({ entries, stages, exploration }: Page): void {
    const others = [...(this.host.reveal ? [lastEdit] : []), ...stages];
    const bases: [string, string][] = [
      ["", "No diff"],
      ...others.map((name): [string, string] => [name, `Diff from ${name}`]),
    ];
    document.title = `${exploration.entry} · futhark-lens`;
    redraw(
      this.header,
      dropdown(
        "Entry point",
        entries.map((name) => [name, name]),
        exploration.entry,
        this.open.bind(this),
      ),
      this.targetControl(exploration),
      tabs("Stage", stages, this.stage, this.open.bind(this, undefined)),
      dropdown("Diff", bases, this.base, (base) => {
        this.base = base;
        this.open();
      }),
      this.search,
    );
  }

  /** A page by itself holds only one target. */
  private targetControl({ entry, target }: Exploration): HTMLElement {
    if (!this.host.selectTarget) return element("span", "hint", `for the ${target.toUpperCase()}`);
    const targets = ["gpu", "cpu"].map((name): [string, string] => [name, name.toUpperCase()]);
    return dropdown("Target", targets, target, (chosen) => this.host.selectTarget?.(entry, chosen));
  }

  private drawSource(position: number): void {
    const files = this.page?.exploration.files ?? [];
    this.file = position < files.length ? position : 0;
    const names = files.map(({ path }, number): [string, string] => [String(number), path.split(/[\\/]/).at(-1) ?? ""]);
    const change = (number: string) => {
      this.drawSource(Number(number));
    };
    redraw(this.files, dropdown("File", names, String(this.file), change));
    const times = new Map(files[this.file]?.times);
    this.source.show(
      files[this.file]?.text.split(/\r\n?|\n/).map((text, number) => ({ text, number, label: times.get(number) })) ??
        [],
    );
  }

  private drawIr(stage: StageText, key: string): void {
    const subject = `${key}/${this.base}`;
    const earlier = this.history.get(key)?.[1] ?? stage;
    const base =
      this.base === lastEdit ? earlier : this.page?.exploration.stages.find(({ name }) => name === this.base);
    const rows = base ? difference(rowsOf(base), rowsOf(stage)) : rowsOf(stage);
    this.ir.show(rows, subject === this.subject ? follower(this.ir.rows, rows) : () => 0);
    if (subject !== this.subject) this.ir.reveal(rows.findIndex(this.isOfInterest));
    this.subject = subject;
  }

  private drawDetails(): void {
    const exploration = this.page?.exploration;
    if (!exploration) return;
    const linked: Linked = (link, ...children) =>
      Object.assign(button("link", this.follow.bind(this, link, undefined), ...children), { disabled: link === null });
    const contents: Partial<Record<string, () => HTMLElement[]>> = {
      Notes: () => [
        ...views.findings(exploration, linked),
        ...views.notes(exploration, linked, (link) => this.selected.has(link)),
      ],
      Versions: () => views.versions(exploration, linked),
      Memory: () => views.memory(exploration, linked),
      Layout: () => [this.picture.draw(exploration.layouts, linked)],
      Timeline: () => views.timeline(exploration, linked),
      "Flame graph": () => [this.flame.draw(exploration.flame, this.follow.bind(this))],
    };
    const { target, elsewhere } = exploration;
    const input = [
      target.toUpperCase(),
      exploration.input !== null && `numbers for ${exploration.input}`,
      elsewhere && `the last run was on the ${elsewhere.toUpperCase()}`,
    ]
      .filter((part) => part)
      .join(" · ");
    redraw(this.viewTabs, tabs("View", viewNames, this.view, this.showView.bind(this)), element("span", "hint", input));
    redraw(this.details, ...(contents[this.view]?.() ?? []));
  }

  private showView(name: string): void {
    this.view = name;
    this.drawDetails();
  }

  private readonly isOfInterest = (row: Row): boolean =>
    this.base ? row.change !== undefined : this.ir.marked(row) === true;

  private press(event: KeyboardEvent): void {
    const [stages, { key }] = [this.page?.stages ?? [], event];
    if (event.target === this.search && key === "Enter") {
      this.ir.choose(this.ir.next((row) => row.text.includes(this.search.value), event.shiftKey ? -1 : 1));
    } else if (event.target === this.search && key === "Escape") this.ir.element.focus();
    else if (
      event.ctrlKey ||
      event.metaKey ||
      event.target instanceof HTMLInputElement ||
      event.target instanceof HTMLSelectElement
    )
      return;
    else if (key === "[" || key === "]")
      this.open(undefined, stages[stages.indexOf(this.stage) + (key === "]" ? 1 : -1)]);
    else if (key === "n" || key === "N") this.ir.reveal(this.ir.next(this.isOfInterest, key === "n" ? 1 : -1));
    else if (key === "/") this.search.focus();
    else if (/^[1-6]$/.test(key)) this.showView(viewNames[Number(key) - 1] ?? this.view);
    else return;
    event.preventDefault();
  }
}
