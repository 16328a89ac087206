// Starts the explorer, on the data in the page or on what the editor sends.

import { Explorer } from "./explorer";
import type { Bookmark, Exploration, StageText, ToEditor, ToPage } from "./model";

declare const acquireVsCodeApi: () => {
  postMessage(message: ToEditor): void;
  getState(): Bookmark | undefined;
  setState(bookmark: Bookmark): void;
};

function standAlone(explorations: Exploration[], first: Exploration): void {
  let shown: Exploration | undefined;
  const explorer: Explorer = new Explorer({
    want({ entry = "main" }) {
      const exploration = explorations.find((it) => it.entry === entry) ?? first;
      if (exploration === shown) return;
      shown = exploration;
      explorer.show({
        entries: explorations.map((it) => it.entry),
        stages: exploration.stages.map((it) => it.name),
        exploration,
      });
    },
  });
  explorer.open("");
}

function inEditor(): void {
  const editor = acquireVsCodeApi();
  const awaited = new Map<number, (stage: StageText | string) => void>();
  let questions = 0;
  const explorer = new Explorer(
    {
      want(wish) {
        editor.postMessage({ kind: "want", ...wish });
      },
      editor: {
        compile: (wish) =>
          new Promise((resolve) => {
            awaited.set(++questions, resolve);
            editor.postMessage({ kind: "wantEarlier", id: questions, wish });
          }),
        keep(bookmark) {
          editor.setState(bookmark);
        },
        selectTarget(entry, target) {
          editor.postMessage({ kind: "selectTarget", entry, target });
        },
        mark(cursor, reveals) {
          editor.postMessage({ kind: "mark", cursor, reveals });
        },
      },
    },
    editor.getState(),
  );
  afterClicks((message) => {
    if (message.kind === "page") explorer.show(message.page);
    else if (message.kind === "failure") explorer.fail(message.message);
    else if (message.kind === "busy") explorer.setBusy(message.isBusy);
    else if (message.kind === "show") explorer.open(message.uri, message.entry, message.stage);
    else if (message.kind === "cursor") explorer.point(message);
    else {
      awaited.get(message.id)?.(message.stage);
      awaited.delete(message.id);
    }
  });
  document.body.classList.add("in-editor");
  editor.postMessage({ kind: "ready" });
}

/** Holds messages back while a button is down. A click is lost if its element is redrawn before it ends. */
function afterClicks(receive: (message: ToPage) => void): void {
  let held: ToPage[] | undefined;
  const release = (): void => {
    const messages = held ?? [];
    held = undefined;
    messages.forEach(receive);
  };
  addEventListener("message", ({ data }: MessageEvent<ToPage>) => {
    if (held) held.push(data);
    else receive(data);
  });
  // An open menu swallows the end of its click.
  addEventListener("pointerdown", ({ target, button }) => {
    if (button === 0 && !(target instanceof HTMLSelectElement)) held ??= [];
  });
  for (const ending of ["pointerup", "pointercancel", "blur"]) addEventListener(ending, () => setTimeout(release));
}

const explorations = JSON.parse(document.getElementById("explorations")?.textContent ?? "[]") as Exploration[];
if (explorations[0]) standAlone(explorations, explorations[0]);
else inEditor();
