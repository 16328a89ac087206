// The program's files, with each line's share of the last run in the gutter.

import { dropdown, element, redraw } from "./dom";
import { cheapest } from "./format";
import type { Stretch } from "./model";
import type { LineTime, Program } from "./program";
import type { Pane, Scene } from "./scene";
import { snap } from "./stretch";
import { align, follower } from "./text/align";
import { indentation } from "./text/folds";
import type { Stroke } from "./text/highlight";
import { Listing, type Row } from "./text/listing";

export class Source implements Pane {
  private readonly bar = element("div", "bar");
  readonly listing = new Listing("Source", {
    mark: (line) => (this.related.has(line) ? "related" : undefined),
    layers: (line) => [this.strokes(line)],
    choose: (line, column) => {
      const end = this.listing.rows[line]?.text.length ?? 0;
      if (this.scene)
        selectSource(this.scene, { file: this.file, start: [line, column ?? 0], end: [line, column ?? end] }, this);
    },
  });
  readonly element = element("section", "source", this.bar, this.listing.element);
  file = 0;
  private scene?: Scene;
  private path?: string;
  /** The lines whose code is in the selected kernels. */
  private related = new Set<number>();
  /** The cursor's line in each file that has been left. */
  private readonly cursors = new Map<string | undefined, number>();

  draw(scene: Scene, reveals: boolean): void {
    const { program, selection } = scene;
    const previous = this.scene?.program;
    this.scene = scene;
    const isAnother =
      previous?.data.entry !== program.data.entry || previous.data.files[0]?.path !== program.data.files[0]?.path;
    const wanted = (reveals ? selection.stretch : undefined) ?? (isAnother ? opening(program) : undefined);
    const kept = Math.max(
      0,
      program.data.files.findIndex(({ path }) => path === this.path),
    );
    if (previous !== program || (wanted && wanted.file !== this.file)) this.open(wanted?.file ?? kept);
    this.relate();
    if (wanted) this.listing.reveal(wanted.start[0], { from: wanted.start[1], to: wanted.start[1] + 4 });
    else this.listing.draw();
  }

  open(file: number): void {
    const program = this.scene?.program;
    const [data, lines] = [program?.data.files[file], program?.lines[file]];
    if (!program || !data || !lines) return;
    const isSameFile = data.path === this.path;
    const rows = lines.map((text, number) => ({ text, number, note: timeNote(program.times[file]?.get(number)) }));
    const before = this.listing.rows.map(({ text }) => text);
    this.cursors.set(this.path, this.listing.cursor);
    this.listing.show(rows, [], isSameFile ? follower(align([[before, lines]]).partners, lines.length) : () => 0);
    [this.file, this.path] = [file, data.path];
    this.relate();
    if (!isSameFile) this.listing.reveal(this.cursors.get(data.path) ?? 0);
    const names = program.data.files.map((_, position): [string, string] => [
      String(position),
      program.fileName(position),
    ]);
    redraw(
      this.bar,
      dropdown("File", names, String(file), (chosen) => {
        this.open(Number(chosen));
      }),
    );
  }

  private relate(): void {
    const { program, selection } = this.scene ?? {};
    const steps = selection?.choice.node ? [...selection.steps] : [];
    const stretches = steps.flatMap(({ contents }) => program?.contributors(contents) ?? []);
    this.related = new Set(stretches.filter(({ file }) => file === this.file).map(({ start }) => start[0]));
  }

  private strokes(line: number): Stroke[] {
    const { file, start, end } = this.scene?.selection.stretch ?? {};
    if (file !== this.file || !start || !end || line < start[0] || line > end[0]) return [];
    const text = this.listing.rows[line]?.text ?? "";
    const from = line === start[0] ? start[1] : Math.max(0, indentation(text));
    return [{ from, to: line === end[0] ? end[1] : text.length, kind: "mark" }];
  }
}

/** Selects the expressions at a place. Where there are none, the selection stays. */
export function selectSource({ program, select }: Scene, at: Stretch, from?: Pane): void {
  const stretch = snap(
    [program.data, ...program.data.stages].flatMap(({ links }) => links),
    at,
  );
  if (stretch) select({ stretch }, from);
}

/** The first finding, or else the slowest line, or else the entry point. */
function opening(program: Program): Stretch | undefined {
  const { findings, files, link } = program.data;
  const starts = files.flatMap(({ times }, file) =>
    times.map(([line]): Stretch => ({ file, start: [line, 0], end: [line, 0] })),
  );
  const slowest = cheapest(starts, (start) => -(program.lineTime(start)?.own ?? 0));
  return program.stretch(findings[0]?.link ?? null) ?? slowest ?? program.stretch(link);
}

/** A line's own share, or else that of its calls. */
function timeNote(time: LineTime | undefined): Row["note"] {
  return time && { text: time.brief, title: time.figures, share: time.own, isWarm: time.own > 0 };
}
