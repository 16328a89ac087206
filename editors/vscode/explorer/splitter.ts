// A handle between two panes, which the pointer or the arrow keys move.

import { element } from "./dom";

/** Of the room that the two panes share. */
const [leastShare, keyStep] = [0.08, 0.04];

/**
 * Resizes a pane along its parent's direction. That changes with the window's width, so the pane gets a size for each:
 * `--across` or `--down`.
 */
export function splitter(label: string, pane: HTMLElement): HTMLElement {
  const handle = Object.assign(element("div", "splitter"), { role: "separator", ariaLabel: label, tabIndex: 0 });
  const measure = () => {
    const parent = pane.parentElement ?? pane;
    const isAcross = getComputedStyle(parent).flexDirection.startsWith("row");
    const extent = ({ left, top, width, height }: DOMRect) =>
      isAcross ? { start: left, size: width } : { start: top, size: height };
    const [room, own] = [extent(parent.getBoundingClientRect()), extent(pane.getBoundingClientRect())];
    return { isAcross, room, own, isFirst: own.start < extent(handle.getBoundingClientRect()).start };
  };
  /** `edge` gets and gives the handle's place, as a share of the room. */
  const move = (edge: (now: number, measures: ReturnType<typeof measure>) => number): void => {
    const measures = measure();
    const { isAcross, room, own, isFirst } = measures;
    const mirror = (share: number) => (isFirst ? share : 1 - share);
    const share = Math.max(leastShare, Math.min(mirror(edge(mirror(own.size / room.size), measures)), 1 - leastShare));
    pane.style.setProperty(isAcross ? "--across" : "--down", `${100 * share}%`);
    handle.ariaValueNow = String(Math.round(100 * share));
  };
  handle.addEventListener("pointerdown", (event) => {
    handle.setPointerCapture(event.pointerId);
    event.preventDefault();
  });
  handle.addEventListener("pointermove", ({ pointerId, clientX, clientY }) => {
    if (handle.hasPointerCapture(pointerId))
      move((_, { isAcross, room }) => ((isAcross ? clientX : clientY) - room.start) / room.size);
  });
  handle.addEventListener("keydown", ({ key }) => {
    const direction = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key];
    if (direction) move((now) => now + direction * keyStep);
  });
  return handle;
}
