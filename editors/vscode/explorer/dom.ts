// Builds elements. A string always becomes text, never markup.

import type { Link } from "./model";

type Child = Node | string | null | false;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter((child) => child !== null && child !== false));
  return made;
}

export function button(className: string, click: () => void, ...children: Child[]): HTMLButtonElement {
  const made = element("button", className, ...children);
  made.addEventListener("click", click);
  return made;
}

/** Each option is a value and its label. */
export function dropdown(
  label: string,
  options: [string, string][],
  value: string,
  change: (value: string) => void,
): HTMLElement {
  const select = element("select", "", ...options.map(([key, text]) => new Option(text, key, false, key === value)));
  select.ariaLabel = label;
  select.addEventListener("change", () => {
    change(select.value);
  });
  return select;
}

export function tabs(label: string, names: string[], current: string, change: (name: string) => void): HTMLElement {
  const list = element("div", "tabs");
  Object.assign(list, { role: "tablist", ariaLabel: label });
  for (const name of names) {
    const tab = button("", change.bind(null, name), name);
    list.append(Object.assign(tab, { role: "tab", ariaLabel: name, ariaSelected: String(name === current) }));
  }
  return list;
}

/** A shape that is stretched over its element. Coordinates run from 0 to `width`, and from 0 to 1. */
export function shape(className: string, width: number, path: string): SVGElement {
  const namespace = "http://www.w3.org/2000/svg";
  const [picture, outline] = [document.createElementNS(namespace, "svg"), document.createElementNS(namespace, "path")];
  picture.setAttribute("class", className);
  picture.setAttribute("viewBox", `0 0 ${width || 1} 1`);
  picture.setAttribute("preserveAspectRatio", "none");
  outline.setAttribute("d", path);
  picture.append(outline);
  return picture;
}

/** Replaces an element's children, and gives the focus to the successor of the control that had it. */
export function redraw(parent: HTMLElement, ...children: Child[]): void {
  const label = parent.contains(document.activeElement) && document.activeElement?.ariaLabel;
  parent.replaceChildren(...children.filter((child) => child !== null && child !== false));
  if (label) [...parent.querySelectorAll<HTMLElement>("[aria-label]")].find((it) => it.ariaLabel === label)?.focus();
}

/** Makes a button that selects a link's source. */
export type Linked = (link: Link, ...children: Child[]) => HTMLElement;
