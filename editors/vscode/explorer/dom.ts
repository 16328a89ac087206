// Builds elements. A string always becomes text, never markup.

export type Child = Node | string | null | undefined | false;
type Classes = string | (string | false | undefined)[];

function present(children: Child[]): (Node | string)[] {
  return children.filter((child) => child !== null && child !== undefined && child !== false);
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  classes: Classes,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = typeof classes === "string" ? classes : classes.filter(Boolean).join(" ");
  made.append(...present(children));
  return made;
}

export function svg(
  tag: string,
  attributes: Record<string, string | number>,
  ...children: (Node | string)[]
): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** The click goes no further, so a button can lie in a row that is clicked too. */
export function onClick<Target extends Element>(target: Target, click: () => void): Target {
  target.addEventListener("click", (event) => {
    event.stopPropagation();
    click();
  });
  return target;
}

export function button(classes: Classes, click: () => void, ...children: Child[]): HTMLButtonElement {
  return onClick(element("button", classes, ...children), click);
}

export function titled<Made extends HTMLElement>(title: string, made: Made): Made {
  return Object.assign(made, { title });
}

export function hint(text: string): HTMLElement {
  return element("p", "hint", ...prose(text));
}

/** Text with code between backticks. */
export function prose(text: string): (Node | string)[] {
  return text.split("`").map((part, position) => (position % 2 ? element("code", "", part) : part));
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

export function checkbox(label: string, checked: boolean, change: (checked: boolean) => void): HTMLElement {
  const box = Object.assign(element("input", ""), { type: "checkbox", checked, ariaLabel: label });
  box.addEventListener("change", () => {
    change(box.checked);
  });
  return element("label", "check", box, label);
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

/** The names of the lists that the user has asked to see whole. */
const wholeLists = new Set<string>();

/** The first items of a list, and a button that counts the rest and shows it. `wrap` fits the button into the list. */
export function shortened<Item>(
  name: string,
  items: Item[],
  limit: number,
  draw: (item: Item) => HTMLElement,
  wrap = (more: HTMLElement) => more,
): HTMLElement[] {
  if (items.length <= limit + 1 || wholeLists.has(name)) return items.map(draw);
  const showAll = (): void => {
    const rest = items.slice(limit).map(draw);
    wholeLists.add(name);
    more.replaceWith(...rest);
    (rest[0]?.querySelector("button") ?? rest[0])?.focus();
  };
  const more = wrap(button("link more", showAll, `Show ${items.length - limit} more`));
  return [...items.slice(0, limit).map(draw), more];
}

/** Replaces an element's children. The focus goes to the successor of the control that had it. */
export function redraw(parent: HTMLElement, ...children: Child[]): void {
  const key = (control: Element) => control.getAttribute("data-key") ?? control.ariaLabel ?? control.textContent;
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const namesakes = (of: Element) =>
    [...parent.querySelectorAll<HTMLElement>(of.tagName)].filter((it) => key(it) === key(of));
  const position = focused ? namesakes(focused).findIndex((it) => it === focused) : -1;
  const { scrollTop, scrollLeft } = parent;
  parent.replaceChildren(...present(children));
  parent.scrollTo(scrollLeft, scrollTop);
  if (!focused || focused === parent) return;
  (namesakes(focused)[position] ?? parent.closest<HTMLElement>("[tabindex]"))?.focus({ preventScroll: true });
}

/** Brings the first selected element into view, unless one is there already. */
export function revealSelected(pane: HTMLElement): void {
  const frame = pane.getBoundingClientRect();
  const boxes = [...pane.querySelectorAll(".selected")].map((it) => it.getBoundingClientRect());
  if (!boxes[0] || boxes.some(({ top, bottom }) => top >= frame.top && bottom <= frame.bottom)) return;
  pane.scrollTop += boxes[0].top - frame.top - Math.max(0, frame.height - boxes[0].height) / 2;
}
