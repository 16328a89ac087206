// What the server sends, and what the page and the editor tell each other. `analysis/ide/src/explorer` describes each field.

/** A position in `Exploration.links`. */
export type Link = number | null;
/** A line and a column, counted from 0. */
export type Point = [number, number];

export interface Stretch {
  file: number;
  start: Point;
  end: Point;
}

export interface Exploration {
  entry: string;
  target: "gpu" | "cpu";
  elsewhere: "gpu" | "cpu" | null;
  input: string | null;
  files: { path: string; text: string; times: [number, string][] }[];
  links: Stretch[];
  stages: StageText[];
  findings: { link: Link; line: number; cost: string; title: string; cause: string; advice: string }[];
  allClear: string | null;
  notes: { link: Link; warning: string | null; text: string; rows: string[][] }[];
  versions: VersionNode[];
  layouts: Layout[];
  memory: {
    summary: string;
    blocks: { label: string; link: Link; bytes: number | null; size: string; life: [number, number] | null }[];
    usage: [number, number][];
  };
  timeline: {
    summary: string;
    tracks: { name: string; link: Link; figures: string[]; events: [number, number][] }[];
  } | null;
  flame: { summary: string; roots: FlameNode[]; withLibraries: FlameNode[] | null } | null;
}

export interface FlameNode {
  kind: "line" | "library" | "device" | "host";
  label: string;
  share: number;
  figures: string;
  link: Link;
  children: FlameNode[];
}

export interface StageText {
  name: string;
  text: string;
  lines: Link[];
  failure: string | null;
}

export interface VersionNode {
  label: string;
  detail: string;
  link: Link;
  state: "taken" | "predicted" | "avoided" | "unknown";
  children: VersionNode[];
}

export type Formula = number | string | ["+" | "*", Formula, Formula];

export interface Layout {
  title: string;
  link: Link;
  users: [string, string] | null;
  offset: Formula;
  dims: [Formula, Formula][];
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

export interface Cursor {
  path: string;
  start: Point;
  end: Point;
}

export type ToEditor =
  ({ kind: "want" } & Wish) | { kind: "selectTarget"; entry: string; target: string } | ({ kind: "reveal" } & Cursor);

export type ToPage =
  | { kind: "page"; page: Page }
  | { kind: "failure"; message: string }
  | { kind: "show"; entry: string | undefined; stage: string | undefined }
  | ({ kind: "cursor" } & Cursor);

export function precedes(a: Point, b: Point): boolean {
  return a[0] < b[0] || (a[0] === b[0] && a[1] <= b[1]);
}
