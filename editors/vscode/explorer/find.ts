// Finds text, whatever its case, in the stage and in all of the program's files.

import { element } from "./dom";
import { count } from "./format";
import type { Listing } from "./text/listing";
import type { Span } from "./text/names";

export interface Haystack {
  /** Completes "in". */
  place: string;
  lines: string[];
  /** Brings the lines into a listing. */
  open(line: number, columns: Span): Listing;
}

interface Match extends Span {
  haystack: Haystack;
  line: number;
}

export class Find {
  private readonly input = Object.assign(element("input", ""), {
    type: "search",
    placeholder: "Find",
    ariaLabel: "Find",
  });
  private readonly tally = Object.assign(element("span", "hint tally"), { role: "status" });
  readonly element = element("span", "find", this.tally, this.input);
  private matches: Match[] = [];
  private current = -1;
  private pattern?: RegExp;

  constructor(
    private readonly haystacks: () => Haystack[],
    private readonly listings: () => Listing[],
    leave: () => void,
  ) {
    this.input.addEventListener("input", () => {
      this.current = -1;
      this.refresh();
    });
    this.input.addEventListener("keydown", ({ key, shiftKey }) => {
      if (key === "Enter") this.step(shiftKey ? -1 : 1);
      else if (key === "Escape") leave();
    });
  }

  focus(): void {
    this.input.focus();
    this.input.select();
  }

  /** Searches again, since the text or what is searched for has changed. */
  refresh(): void {
    const query = this.input.value;
    if (!query && !this.pattern) return;
    const pattern = (this.pattern = query
      ? new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu")
      : undefined);
    const matchesIn = (haystack: Haystack, pattern: RegExp) =>
      haystack.lines.flatMap((text, line) =>
        text.search(pattern) < 0
          ? []
          : [...text.matchAll(pattern)].map(({ index, 0: found }) => ({
              haystack,
              line,
              from: index,
              to: index + found.length,
            })),
      );
    const before = this.matches.length;
    this.matches = pattern ? this.haystacks().flatMap((haystack) => matchesIn(haystack, pattern)) : [];
    if (this.matches.length !== before) this.current = -1;
    this.paint();
  }

  private step(by: 1 | -1): void {
    const { length } = this.matches;
    const current = this.current < 0 && by < 0 ? length - 1 : (this.current + by + length) % length;
    const match = this.matches[current];
    if (!match) return;
    const listing = match.haystack.open(match.line, match);
    this.current = current;
    this.paint(listing, match);
    listing.reveal(match.line, match);
  }

  private paint(at?: Listing, match?: Match): void {
    const { pattern, matches, current } = this;
    for (const listing of this.listings()) {
      const isAt = at ? listing === at : current >= 0;
      const place = at ? { position: match?.line, from: match?.from } : listing.found;
      listing.found = pattern && { ...(isAt && place), pattern };
      listing.draw();
    }
    const where = matches[current] && `${current + 1} of ${matches.length}, in ${matches[current].haystack.place}`;
    this.tally.textContent = pattern ? (where ?? count(matches.length, "match")) : "";
  }
}
