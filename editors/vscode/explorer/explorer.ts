// The page: the source and what is selected in it, beside one view of the program. All of them show the same selection.

import { dropdown, element, redraw, tabs, titled } from "./dom";
import { Find, type Haystack } from "./find";
import { type Compile, History } from "./history";
import { Inspector } from "./inspector";
import { type Bookmark, type Cursor, lastEdit, type Page, referenceStage, type Stretch, type Wish } from "./model";
import type { Pane, Scene } from "./scene";
import { type Choice, Selection } from "./selection";
import { selectSource, Source } from "./source";
import { splitter } from "./splitter";
import { Code } from "./views/code";
import { Flame } from "./views/flame";
import { Journey } from "./views/journey";
import { Layouts } from "./views/layout";
import { Memory } from "./views/memory";
import { Overview } from "./views/overview";
import { Timeline } from "./views/timeline";

export interface Host {
  /** Answered by a call of `show` or `fail`. */
  want(wish: Wish): void;
  editor?: {
    compile: Compile;
    keep(bookmark: Bookmark): void;
    selectTarget(entry: string, target: string): void;
    /** Marks a stretch of source, or none. */
    mark(cursor: Cursor | undefined, reveals: boolean): void;
  };
}

export class Explorer {
  private history: History;
  private selection?: Selection;
  /** Whether the selection was made in the page, so that the editor has to be told of it. */
  private isMarkedInEditor = false;
  /** The choice that each pane last brought into view. */
  private readonly revealed = new Map<Pane, Choice>();
  private wish = "";

  private readonly source = new Source();
  private readonly inspector = new Inspector();
  private readonly code: Code;
  private readonly views: Map<string, Pane>;
  private readonly find = new Find(
    this.haystacks.bind(this),
    () => [this.source.listing, ...this.code.listings],
    this.focusView.bind(this),
  );
  private readonly subject = element("div", "subject");
  private readonly problem = Object.assign(element("div", "problem"), { role: "alert" });
  private readonly viewTabs = element("div", "bar");
  private readonly main = element("main", "");

  constructor(
    private readonly host: Host,
    private bookmark: Bookmark = { uri: "", view: "Overview", stage: "expand", base: "" },
  ) {
    this.history = this.newHistory();
    this.code = new Code(!!host.editor);
    this.views = new Map<string, Pane>([
      ["Overview", new Overview()],
      ["Code", this.code],
      ["Stages", new Journey()],
      ["Memory", new Memory()],
      ["Layout", new Layouts()],
      ["Timeline", new Timeline()],
      ["Flame graph", new Flame()],
    ]);
    const panels = [...this.views].map(([ariaLabel, view]) =>
      Object.assign(view.element, { role: "tabpanel", ariaLabel, tabIndex: -1 }),
    );
    const side = element(
      "aside",
      "",
      this.source.element,
      splitter("Selection's height", this.inspector.element),
      this.inspector.element,
    );
    this.main.append(side, splitter("Source's size", side), element("section", "views", this.viewTabs, ...panels));
    document.body.append(element("header", "", this.subject, this.find.element), this.problem, this.main);
    document.addEventListener("keydown", this.press.bind(this));
    this.draw();
  }

  /** Of another file, nothing is kept but the view. */
  open(uri: string, entry?: string, stage?: string): void {
    if (uri !== this.bookmark.uri) {
      [this.history, this.selection] = [this.newHistory(), undefined];
      this.bookmark = { ...this.bookmark, uri, entry: undefined };
    }
    this.wish = "";
    this.go({ entry: entry ?? this.bookmark.entry, ...(stage && { view: "Code", stage, base: "" }) });
  }

  show(page: Page): void {
    this.history.record(page);
    const { program, problem } = this.history;
    if (!program) return;
    if (this.selection?.program !== program) {
      const [old, isSameEntry] = [this.selection, this.selection?.program.data.entry === program.data.entry];
      this.selection = old && isSameEntry ? old.carriedTo(program) : new Selection(program);
      this.markInEditor(false);
    }
    const { stage, base } = this.bookmark;
    const isGone = (name: string) => name !== lastEdit && !page.stages.includes(name);
    const entry = problem ? this.bookmark.entry : program.data.entry;
    this.setBusy(false);
    this.go(
      { entry, stage: isGone(stage) ? "expand" : stage, base: isGone(base) ? "" : base },
      page.exploration.stages.map(({ name }) => name),
    );
  }

  fail(message: string): void {
    this.history.problem = message;
    this.setBusy(false);
    this.draw();
  }

  setBusy(isBusy: boolean): void {
    document.body.ariaBusy = String(isBusy);
  }

  /** The editor's selection. */
  point({ path, start, end }: Cursor): void {
    const scene = this.scene();
    const file = scene?.program.data.files.findIndex((it) => it.path === path) ?? -1;
    // While the program has errors, the page has an older text than the editor.
    if (scene && file >= 0 && !this.history.problem)
      selectSource(
        {
          ...scene,
          select: (choice) => {
            this.select(choice, undefined, false);
          },
        },
        { file, start, end },
      );
  }

  private newHistory(): History {
    return new History(this.host.editor?.compile, this.draw.bind(this));
  }

  /** `answered` are the stages that have just come, which need not be asked for again. */
  private go(to: Partial<Bookmark>, answered?: string[]): void {
    const { view, stage, base, entry } = (this.bookmark = { ...this.bookmark, ...to });
    this.host.editor?.keep(this.bookmark);
    const all = this.history.page?.stages ?? [];
    // The reference compiler takes seconds, so it runs only while its listing is in view.
    const listed =
      view === "Code" ? [stage, base] : (view === "Stages" ? all : [stage]).filter((name) => name !== referenceStage);
    const wish = { entry, stages: listed.filter(Boolean) };
    const isAnswered = answered && wish.stages.every((name) => answered.includes(name) || !all.includes(name));
    const isNew = JSON.stringify(wish) !== this.wish;
    this.wish = JSON.stringify(wish);
    this.draw();
    if (isNew && !isAnswered) this.host.want(wish);
  }

  private select(choice: Choice, from?: Pane, isFromPage = true): void {
    if (!this.history.program) return;
    this.selection = new Selection(this.history.program, choice);
    if (from) this.revealed.set(from, choice);
    this.isMarkedInEditor = isFromPage;
    this.markInEditor(isFromPage);
    this.draw();
  }

  private markInEditor(reveals: boolean): void {
    this.tellEditor(this.isMarkedInEditor ? this.selection?.stretch : undefined, reveals);
  }

  private tellEditor(stretch: Stretch | undefined, reveals: boolean): void {
    const path = this.history.program?.data.files[stretch?.file ?? -1]?.path;
    this.host.editor?.mark(
      stretch && path !== undefined ? { path, start: stretch.start, end: stretch.end } : undefined,
      reveals,
    );
  }

  private scene(): Scene | undefined {
    const { history, selection, bookmark } = this;
    const { program, page } = history;
    if (!program || !page || !selection) return undefined;
    return {
      program,
      history,
      selection,
      bookmark,
      stages: page.stages,
      select: this.select.bind(this),
      go: this.go.bind(this),
    };
  }

  private draw(): void {
    const [scene, { view }] = [this.scene(), this.bookmark];
    const hasCode = !!scene && !scene.program.data.isBroken;
    const { problem } = this.history;
    const sentence = problem.charAt(0).toUpperCase() + problem.slice(1).replace(/\.?$/, ".");
    this.problem.textContent = problem && (hasCode ? `${sentence} This is the last code that it had.` : sentence);
    this.main.hidden = !hasCode;
    this.drawSubject(scene);
    if (!hasCode) return;
    const current = this.views.get(view) ?? this.code;
    const hadFocus = [...this.views.values()].some(
      (it) => it !== current && it.element.contains(document.activeElement),
    );
    for (const pane of this.views.values()) pane.element.hidden = pane !== current;
    redraw(
      this.viewTabs,
      tabs("View", [...this.views.keys()], view, (name) => {
        this.go({ view: name });
      }),
    );
    for (const pane of [this.source, this.inspector, current]) {
      const reveals = this.revealed.get(pane) !== scene.selection.identity;
      this.revealed.set(pane, scene.selection.identity);
      pane.draw(scene, reveals);
    }
    if (hadFocus) this.focusView();
    this.find.refresh();
  }

  private drawSubject(scene: Scene | undefined): void {
    const path = scene?.program.data.files[0]?.path ?? decodeURIComponent(this.bookmark.uri);
    const file = titled(path, element("b", "file", path.replace(/^.*[\\/]/, "")));
    if (!scene) {
      redraw(this.subject, file);
      return;
    }
    const { entry, target, input, run, elsewhere } = scene.program.data;
    const { editor } = this.host;
    const entries = this.history.page?.entries.map((name): [string, string] => [name, name]) ?? [];
    const targets = ["gpu", "cpu"].map((name): [string, string] => [name, name.toUpperCase()]);
    const figures = [
      input !== null && `input: ${input}`,
      elsewhere ? `the last run was on the ${elsewhere.toUpperCase()}` : run,
    ]
      .filter(Boolean)
      .join(" · ");
    document.title = `${entry} · futhark-lens`;
    redraw(
      this.subject,
      file,
      dropdown("Entry point", entries, entry, (name) => {
        this.go({ entry: name });
      }),
      // A page by itself holds only one target.
      editor
        ? dropdown("Target", targets, target, (chosen) => {
            editor.selectTarget(entry, chosen);
          })
        : element("span", "", `for the ${target.toUpperCase()}`),
      titled(figures, element("span", "hint figures", figures)),
    );
  }

  /** The stage is searched before the files. */
  private haystacks(): Haystack[] {
    const scene = this.scene();
    if (!scene) return [];
    const files = scene.program.lines.map((lines, file): Haystack => ({
      place: scene.program.fileName(file),
      lines,
      open: (line, { from, to }) => {
        if (file !== this.source.file) this.source.open(file);
        this.tellEditor({ file, start: [line, from], end: [line, to] }, true);
        return this.source.listing;
      },
    }));
    const { listing } = this.code.prepare(scene).sheet;
    const open = () => {
      if (this.bookmark.view !== "Code") this.go({ view: "Code" });
      return listing;
    };
    const stage = { place: this.bookmark.stage, lines: listing.rows.map(({ text }) => text), open };
    return [stage, ...files];
  }

  private focusView(): void {
    const view = this.views.get(this.bookmark.view)?.element;
    (view?.querySelector<HTMLElement>(".listing:not([hidden])") ?? view)?.focus({ preventScroll: true });
  }

  private press(event: KeyboardEvent): void {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    const { view, stage } = this.bookmark;
    const scene = this.scene();
    const stages = scene?.stages ?? [];
    const isTyping =
      target instanceof HTMLSelectElement || (target instanceof HTMLInputElement && target.type !== "checkbox");
    // AltGr, which some keyboards need for a bracket, comes as Ctrl and Alt.
    const isShortcut = metaKey || (ctrlKey && !altKey);
    if (isShortcut ? key === "f" : key === "/" && !isTyping) this.find.focus();
    else if (isShortcut || isTyping || event.defaultPrevented) return;
    else if (key === "[" || key === "]")
      this.go({ view: "Code", stage: stages[stages.indexOf(stage) + (key === "]" ? 1 : -1)] ?? stage });
    else if (/^[1-9]$/.test(key)) this.go({ view: [...this.views.keys()][Number(key) - 1] ?? view });
    else if (key === "Escape") this.select({});
    else if (!(view === "Code" ? scene && this.code.press(scene, key) : walk(this.views.get(view)?.element, key)))
      return;
    event.preventDefault();
  }
}

/** The arrow keys go from row to row of a view, and select. Tells whether they did. */
function walk(view: HTMLElement | undefined, key: string): boolean {
  const step = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (!view?.contains(document.activeElement) || !step) return false;
  const stops = [...view.querySelectorAll<HTMLElement>(".stop")];
  const focused = stops.findIndex((it) => it === document.activeElement);
  const current = focused < 0 ? stops.findIndex((it) => it.closest(".selected")) : focused;
  const next = stops[current < 0 ? 0 : current + step];
  next?.focus();
  next?.click();
  return !!next;
}
