// Colours one line of Futhark or of any stage.

import { element } from "../dom";
import type { Span } from "./names";

const keywords =
  "def|entry|let|in|if|then|else|loop|for|while|do|with|match|case|module|type|open|import|local|val|assert|" +
  "yield|return|version|from|into|after|break|fun";
const parallel =
  "map\\d?|reduce\\w*|scan|scatter|hist|flatmap|filter|tabulate\\w*|(?:threads|blocks|lanes)(?=\\(| [a-z]+ \\()|kernel|launch|seg(?:map|red|scan|hist)";
const kinds = {
  comment: "--.*|^\\s*;.*",
  string: '"(?:[^"\\\\]|\\\\.)*"',
  attribute: "#\\[[^\\]]*\\]",
  keyword: `(?<![\\w.%])(?:${keywords})(?![\\w'])`,
  parallel: `(?<![\\w.%])(?:${parallel}|Op[A-Z]\\w+)(?![\\w'])`,
  memory: "(?<![\\w.%])(?:alloc|copy|manifest|scratch)(?![\\w'])",
  type: "(?<![\\w.%])(?:[iuf](?:8|16|32|64)|bool)(?![\\w.])",
  number: "(?<![\\w.%#])(?:-?\\d[\\w.]*|true|false)",
  temporary: "(?<!\\w)%\\d+",
};
const token = new RegExp(
  Object.values(kinds)
    .map((pattern) => `(${pattern})`)
    .join("|"),
  "g",
);

/** Columns to put in an element of this class. The class `mark` makes a `mark`. */
export interface Stroke extends Span {
  kind: string;
}

/** Each layer's strokes are in order, and lie around those of the later layers and of the syntax. */
export function highlight(line: string, ...layers: Stroke[][]): (Node | string)[] {
  const syntax = [...line.matchAll(token)].map((match) => ({
    from: match.index,
    to: match.index + match[0].length,
    kind: Object.keys(kinds)[match.indexOf(match[0], 1) - 1] ?? "",
  }));
  return paint(line, { from: 0, to: line.length }, [...layers.filter((layer) => layer.length), syntax]);
}

function paint(line: string, { from, to }: Span, [layer, ...inner]: Stroke[][]): (Node | string)[] {
  if (from >= to) return [];
  if (!layer) return [line.slice(from, to)];
  const parts: (Node | string)[] = [];
  let end = from;
  for (const stroke of layer.filter((it) => it.from < to && it.to > from)) {
    const part = { from: Math.max(stroke.from, end), to: Math.min(stroke.to, to) };
    const painted = element(stroke.kind === "mark" ? "mark" : "span", stroke.kind, ...paint(line, part, inner));
    parts.push(...paint(line, { from: end, to: part.from }, inner), painted);
    end = part.to;
  }
  return [...parts, ...paint(line, { from: end, to }, inner)];
}
