// Starts the explorer, on the data in the page or on what the editor sends.

import { Explorer } from "./explorer";
import type { Exploration, ToEditor, ToPage } from "./model";

declare const acquireVsCodeApi: () => { postMessage(message: ToEditor): void };

function standAlone(explorations: Exploration[], first: Exploration): void {
  const explorer: Explorer = new Explorer({
    want({ entry = "main" }) {
      const exploration = explorations.find((it) => it.entry === entry) ?? first;
      explorer.show({
        entries: explorations.map((it) => it.entry),
        stages: exploration.stages.map((it) => it.name),
        exploration,
      });
    },
  });
  explorer.open();
}

function inEditor(): void {
  const editor = acquireVsCodeApi();
  const explorer = new Explorer({
    want(wish) {
      editor.postMessage({ kind: "want", ...wish });
    },
    selectTarget(entry, target) {
      editor.postMessage({ kind: "selectTarget", entry, target });
    },
    reveal(cursor) {
      editor.postMessage({ kind: "reveal", ...cursor });
    },
  });
  addEventListener("message", ({ data }: MessageEvent<ToPage>) => {
    if (data.kind === "page") explorer.show(data.page);
    else if (data.kind === "failure") explorer.fail(data.message);
    else if (data.kind === "show") explorer.open(data.entry, data.stage);
    else explorer.point(data);
  });
  document.body.classList.add("in-editor");
  explorer.open();
}

const explorations = JSON.parse(document.getElementById("explorations")?.textContent ?? "[]") as Exploration[];
if (explorations[0]) standAlone(explorations, explorations[0]);
else inEditor();
