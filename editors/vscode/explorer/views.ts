// The views under the listings, other than the picture of a layout.

import { element, type Linked, shape } from "./dom";
import type { Exploration, Link, VersionNode } from "./model";

function hint(text: string): HTMLElement {
  return element("p", "hint", text);
}

/** Text with code between backticks. */
function prose(text: string): (Node | string)[] {
  return text.split("`").map((part, position) => (position % 2 ? element("code", "", part) : part));
}

export function findings({ findings, allClear }: Exploration, linked: Linked): HTMLElement[] {
  if (allClear !== null) return [element("p", "hint", ...prose(allClear))];
  return findings.map(({ link, line, cost, title, cause, advice }) =>
    element(
      "div",
      "note finding",
      linked(link, `line ${line}`),
      element(
        "div",
        "",
        element("b", "", ...prose(`${title}: ${cost}`)),
        element("div", "", ...prose(cause)),
        element("div", "", ...prose(`Try: ${advice}.`)),
      ),
    ),
  );
}

/** Those on the selection, or all if it has none. */
export function notes(
  { notes, links }: Exploration,
  linked: Linked,
  isSelected: (link: Link) => boolean,
): HTMLElement[] {
  const selected = notes.filter((note) => isSelected(note.link));
  const shown = (selected.length ? selected : notes.toSorted((a, b) => Number(!a.warning) - Number(!b.warning))).slice(
    0,
    200,
  );
  if (!shown.length) return [hint("The compiler has no remarks on this entry point.")];
  return shown.map(({ link, warning, text, rows }) =>
    element(
      "div",
      warning ? "note warning" : "note",
      linked(link, `line ${(links[link ?? -1]?.start[0] ?? 0) + 1}`),
      element(
        "div",
        "",
        ...prose(text),
        element("table", "", ...rows.map((row) => element("tr", "", ...row.map((cell) => element("td", "", cell))))),
      ),
    ),
  );
}

export function versions({ versions }: Exploration, linked: Linked): HTMLElement[] {
  const verdicts = { taken: "taken by the run", predicted: "taken by this input", avoided: "", unknown: "" };
  const tree = (nodes: VersionNode[], isVersion = false): HTMLElement =>
    element(
      "ul",
      "tree",
      ...nodes.map(({ label, detail, link, state, children }) =>
        element(
          "li",
          state,
          linked(link, label),
          element("span", "detail", detail),
          isVersion && !!verdicts[state] && element("span", "badge", verdicts[state]),
          children.length > 0 && tree(children, !isVersion),
        ),
      ),
    );
  return [versions.length ? tree(versions) : hint("This entry point launches no kernel.")];
}

/** Bars over these stretches, none too thin to see. */
function bars(className: string, stretches: [number, number][], end: number): SVGElement {
  const bar = ([from, to]: [number, number]) => `M${from} 0h${Math.max(to - from, end / 500)}v1H${from}z`;
  return shape(className, end * 1.002, stretches.map(bar).join(""));
}

export function memory({ memory: { summary, blocks, usage } }: Exploration, linked: Linked): HTMLElement[] {
  if (!blocks.length) return [hint("This entry point allocates nothing.")];
  const end = usage.at(-1)?.[0] ?? 0;
  const peak = usage.reduce((most, [, bytes]) => Math.max(most, bytes), 1);
  const largest = Math.max(1, ...blocks.map((block) => block.bytes ?? 0));
  const steps = usage.map(([time, bytes]) => `H${time}V${1 - bytes / peak}`).join("");
  const total = usage.length
    ? [element("span", "", "in use"), element("span", "", ""), shape("usage", end * 1.002, `M0 1${steps}z`)]
    : [];
  const rows = blocks.flatMap(({ label, link, bytes, size, life }) => {
    const bar = life ? bars("block", [life], end) : bars("block", bytes === null ? [] : [[0, bytes]], largest);
    // With time across, size is thickness.
    if (life) bar.style.height = `${3 + 15 * Math.sqrt((bytes ?? 0) / largest)}px`;
    return [linked(link, label), element("span", "figure", size), bar];
  });
  return [hint(summary), element("div", "chart blocks", ...total, ...rows)];
}

export function timeline({ timeline }: Exploration, linked: Linked): HTMLElement[] {
  if (!timeline) return [hint("Run the entry point, with its lens or with --run, to see its kernels over time.")];
  const end = timeline.tracks.reduce((latest, track) => Math.max(latest, track.events.at(-1)?.[1] ?? 0), 0);
  const rows = timeline.tracks.flatMap(({ name, link, figures, events }) => [
    linked(link, name),
    ...figures.map((figure) => element("span", "figure", figure)),
    bars("launches", events, end),
  ]);
  return [hint(timeline.summary), element("div", "chart tracks", ...rows)];
}
