// What the page keeps of one file's program: the last version that compiled, and the one before the last edit.
//
// An edit is all that is typed in one place. It ends when a change is made more than a line away, or in another file.

import { type EarlierWish, type Exploration, type Page, referenceStage, type StageText } from "./model";
import { Program } from "./program";
import { commonEnds } from "./text/align";

export type Compile = (wish: EarlierWish) => Promise<StageText | string>;

/** The texts of the program's files at one time, and what is known of their stages. */
interface Version {
  texts: EarlierWish["texts"];
  /** By entry point, target and stage. One that has been asked for is there, but undefined. */
  stages: Map<string, StageText | undefined>;
}

/** The lines of a file from `from` up to `to`. */
interface Patch {
  path: string;
  from: number;
  to: number;
}

export class History {
  page?: Page;
  program?: Program;
  /** Why the newest text has no code. */
  problem = "";
  private current?: Version;
  private before?: Version;
  private edit?: Patch;

  /** `compile` is missing where nothing is edited. `changed` is called when it has answered. */
  constructor(
    private readonly compile: Compile | undefined,
    private readonly changed: () => void,
  ) {}

  get hasEdit(): boolean {
    return !!this.before;
  }

  record(page: Page): void {
    const { exploration } = page;
    this.problem = exploration.isBroken ? (exploration.failure ?? "") : "";
    if (exploration.isBroken && this.program && !this.program.data.isBroken) return;
    const old = this.program;
    const texts = exploration.files.map(({ path, text }): [string, string] => [path, text]);
    this.program = new Program(exploration);
    if (!this.current || JSON.stringify(texts) !== JSON.stringify(this.current.texts)) {
      if (old && !old.data.isBroken) this.noteChange(old, this.program);
      this.current = { texts, stages: new Map() };
    } else if (old && outline(old.data) !== outline(exploration)) {
      // A stage refers to the nodes and arrays that came with it.
      this.current.stages.clear();
    }
    for (const stage of exploration.stages) this.current.stages.set(this.key(stage.name), stage);
    this.page = page;
  }

  /** Nothing while it is on its way. */
  stage(name: string): StageText | undefined {
    return this.problem ? this.recall(this.current, name) : this.current?.stages.get(this.key(name));
  }

  stageBeforeEdit(name: string): StageText | undefined {
    return this.recall(this.before, name);
  }

  private key(stage: string): string {
    return JSON.stringify([this.program?.data.entry, this.program?.data.target, stage]);
  }

  private recall(version: Version | undefined, stage: string): StageText | undefined {
    const [key, data] = [this.key(stage), this.program?.data];
    if (!version || !data || !this.compile || version.stages.has(key)) return version?.stages.get(key);
    if (stage === referenceStage) return missing(stage, "The reference compiler was not asked about that text.");
    version.stages.set(key, undefined);
    void this.compile({ texts: version.texts, entry: data.entry, target: data.target, stage }).then((answer) => {
      version.stages.set(key, typeof answer === "string" ? missing(stage, answer) : answer);
      this.changed();
    });
    return undefined;
  }

  private noteChange(old: Program, next: Program): void {
    const changes = next.data.files.flatMap(({ path, text }, file) => {
      const position = old.data.files.findIndex((it) => it.path === path);
      const [before, after] = [old.lines[position], next.lines[file]];
      if (!before || !after || old.data.files[position]?.text === text) return [];
      const [head, tail] = commonEnds(before, after);
      return [{ path, from: head, to: before.length - tail, growth: after.length - before.length }];
    });
    const [change] = changes;
    const edit = changes.length === 1 && change?.path === this.edit?.path ? this.edit : undefined;
    if (change && edit && change.from <= edit.to && edit.from <= change.to) {
      this.edit = { ...edit, from: Math.min(edit.from, change.from), to: Math.max(edit.to, change.to) + change.growth };
    } else {
      this.before = this.current;
      this.edit = change && { ...change, to: change.to + change.growth };
    }
  }
}

function outline({ graph, arrays }: Exploration): string {
  return JSON.stringify([graph, arrays]);
}

function missing(name: string, failure: string): StageText {
  return { name, failure, text: "", lines: [], variables: [], links: [], traces: [], origins: [] };
}
