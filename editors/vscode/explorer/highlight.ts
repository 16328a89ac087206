// Colours one line of Futhark or of any stage.

import { element } from "./dom";

const keywords =
  "def|entry|let|in|if|then|else|loop|for|while|do|with|match|case|module|type|open|import|local|val|assert|" +
  "yield|return|version|from|into|after|break|fun";
const parallel =
  "map\\d?|reduce\\w*|scan|scatter|hist|flatmap|filter|tabulate\\w*|(?:threads|blocks|lanes)(?= ?\\(| [a-z]+ \\()|kernel|launch|seg(?:map|red|scan|hist)";
const token = new RegExp(
  [
    "(?<comment>--.*|^\\s*;.*)",
    '(?<string>"(?:[^"\\\\]|\\\\.)*")',
    "(?<attribute>#\\[[^\\]]*\\])",
    `(?<![\\w.%])(?:(?<keyword>${keywords})|(?<parallel>${parallel}|Op\\w+)|(?<memory>alloc|copy|manifest|scratch))(?![\\w'])`,
    "(?<![\\w.%])(?<type>[iuf](?:8|16|32|64)|bool)(?![\\w.])",
    "(?<![\\w.%#])(?<number>-?\\d[\\w.]*|true|false)",
    "(?<temporary>%\\d+)",
  ].join("|"),
  "g",
);

export function highlight(line: string): (Node | string)[] {
  const parts: (Node | string)[] = [];
  let end = 0;
  for (const match of line.matchAll(token)) {
    const kind =
      Object.entries<string | undefined>(match.groups ?? {}).find(([, text]) => text !== undefined)?.[0] ?? "";
    parts.push(line.slice(end, match.index), element("span", kind, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, line.slice(end)];
}
