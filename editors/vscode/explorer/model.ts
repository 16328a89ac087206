// What the server sends, and what the page and the editor tell each other. `analysis/ide/src/explorer` describes each field.

/** A position in `Provenance.links`. */
export type Link = number | null;
/** A position in `Provenance.origins`. */
export type Origin = number | null;
/** A line and a column, counted from 0. */
export type Point = [number, number];
export type Target = "gpu" | "cpu";

export interface Stretch {
  file: number;
  start: Point;
  end: Point;
}

export interface Provenance {
  links: Stretch[];
  traces: [link: number, caller: number | null][];
  origins: number[][];
}

export interface Exploration extends Provenance {
  entry: string;
  link: Link;
  target: Target;
  elsewhere: Target | null;
  input: string | null;
  run: string | null;
  isMeasured: boolean;
  failure: string | null;
  isBroken: boolean;
  files: SourceFile[];
  stages: StageText[];
  findings: Finding[];
  allClear: string | null;
  notes: Note[];
  graph: GraphNode[];
  arrays: StoredArray[];
  memory: { summary: string; blocks: Block[]; usage: [number, number][] };
  timeline: { summary: string; tracks: Track[] } | null;
  flame: { summary: string; roots: FlameNode[]; withLibraries: FlameNode[] | null } | null;
}

export interface SourceFile {
  path: string;
  text: string;
  times: [number, string][];
}

export interface StageText extends Provenance {
  name: string;
  text: string;
  lines: Origin[];
  variables: ([definition: number, name: string] | null)[];
  failure: string | null;
}

export interface Finding {
  link: Link;
  cost: string;
  title: string;
  cause: string;
  advice: string;
  fix: string | null;
}

export interface Note {
  link: Link;
  topic: string;
  warning: string | null;
  isMinor: boolean;
  text: string;
  rows: string[][];
}

export interface GraphNode {
  kind: "arguments" | "kernel" | "copy" | "host" | "call" | "results" | "function" | "loop" | "versions" | "if" | "arm";
  label: string;
  detail: string;
  state: "taken" | "predicted" | "avoided" | "unknown";
  link: Link;
  origin: Origin;
  contents: Origin;
  variable: number | null;
  share: number | null;
  figures: string[];
  reads: number[];
  writes: number[];
  children: GraphNode[];
}

export interface StoredArray {
  name: string;
  type: string;
  link: Link;
  variable: number;
  bytes: number | null;
  kernel: string | null;
  isAvoided: boolean;
  tenants: number[];
  layout: Layout | null;
}

export type Formula = number | string | ["+" | "*", Formula, Formula];

export interface Layout {
  users: [string, string] | null;
  offset: Formula;
  dims: [Formula, Formula][];
}

export interface Block {
  arrays: number[];
  link: Link;
  bytes: number | null;
  size: string;
  count: number;
  lives: [number, number][];
}

export interface Track {
  name: string;
  kernel: string | null;
  link: Link;
  share: number;
  time: string;
  launches: number;
  limit: string | null;
  events: [number, number][];
}

export interface FlameNode {
  kind: "line" | "library" | "device" | "host";
  label: string;
  share: number;
  figures: string;
  link: Link;
  children: FlameNode[];
}

export interface Page {
  entries: string[];
  stages: string[];
  exploration: Exploration;
}

export interface Wish {
  entry: string | undefined;
  stages: string[];
}

/** Asks for a stage of a program whose files the editor no longer has. */
export interface EarlierWish {
  texts: [path: string, text: string][];
  entry: string;
  target: Target;
  stage: string;
}

export interface Cursor {
  path: string;
  start: Point;
  end: Point;
}

/** What the page shows, which outlasts a reload of the editor. */
export interface Bookmark {
  uri: string;
  entry?: string;
  view: string;
  stage: string;
  /** The stage to compare with, the last edit, or nothing. */
  base: string;
}

export type ToEditor =
  | { kind: "ready" }
  | ({ kind: "want" } & Wish)
  | { kind: "wantEarlier"; id: number; wish: EarlierWish }
  | { kind: "selectTarget"; entry: string; target: string }
  | { kind: "mark"; cursor: Cursor | undefined; reveals: boolean };

export type ToPage =
  | { kind: "show"; uri: string; entry: string | undefined; stage: string | undefined }
  | { kind: "busy"; isBusy: boolean }
  | { kind: "page"; page: Page }
  | { kind: "failure"; message: string }
  | { kind: "earlier"; id: number; stage: StageText | string }
  | ({ kind: "cursor" } & Cursor);

/** The stage that the reference compiler writes. */
export const referenceStage = "futhark dev";
/** Stands for the same stage before the last edit, as what a diff is from. */
export const lastEdit = "last edit";
