// The explorer as a panel in real VS Code, on the program in `plate`. The steps build on each other.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";

import { Workbench } from "./workbench";

/** It notes when it starts and ends, and waits in between for a file `go`. */
const slowReference = `#!/bin/sh
here=$(dirname "$0")
echo start >> "$here/log"
until [ -e "$here/go" ] || [ ! -e "$0" ]; do sleep 0.1; done
echo '  "plate.fut:12:16-43"'; echo '  let {theirs_1 : f32} ='; echo "    x_2[$(cat plate.fut | wc -l)]"
echo end >> "$here/log"
`;

test("the panel", async (t) => {
  const tools = mkdtempSync(path.join(tmpdir(), "futhark-lens-panel-"));
  writeFileSync(path.join(tools, "futhark"), slowReference, { mode: 0o755 });
  const settings = {
    "workbench.colorTheme": "Light Modern",
    "futharkLens.device": "vulkan",
    "futharkLens.futharkPath": path.join(tools, "futhark"),
    "futharkLens.referenceCheck": false,
  };
  const vscode = await Workbench.start("plate.fut", { settings, project: "test/plate" });
  t.after(async () => {
    await vscode.stop();
    rmSync(tools, { recursive: true });
  });
  writeFileSync(path.join(vscode.folder, "broken.fut"), "entry main (x: i32) = x + true\n");
  const [{ page }, panel] = [vscode, vscode.explorer()];
  const [ir, status] = [panel.getByRole("listbox", { name: "IR" }), panel.getByRole("tabpanel").getByRole("status")];
  const tab = (name: string) => panel.getByRole("tab", { name, exact: true }).click();
  const row = (text: string | RegExp, kind = ".row") => ir.locator(kind, { hasText: text }).first();
  const editorTab = (name: string) => page.locator(".tab.active", { hasText: name });
  const open = async (name: string) => {
    await vscode.command("View: Focus First Editor Group");
    await vscode.open(name);
  };
  /** Waits until the editor's mark, which has an underline, is on the line with this text. */
  const marked = (text: string) =>
    page.waitForFunction((text) => {
      const top = (it: Element) => Math.round(it.getBoundingClientRect().top);
      const marks = [...document.querySelectorAll(".view-overlays .cdr")].filter(
        (it) => getComputedStyle(it).borderBottomWidth === "1px",
      );
      const lines = [...document.querySelectorAll(".view-line")].filter((it) =>
        marks.some((mark) => top(mark) === top(it)),
      );
      return lines.some((line) => line.textContent.replace(/\s/g, " ").includes(text));
    }, text);

  await t.test("it names its file, opens on the overview, and follows the cursor", async () => {
    await vscode.goTo(11, 7);
    await vscode.command("Futhark Lens: Open IR Explorer");
    await editorTab("IR of plate.fut").waitFor();
    await panel.locator("header", { hasText: "plate.fut" }).waitFor();
    await panel.locator(".card.selected", { hasText: "blended" }).waitFor();
    await vscode.goTo(13, 26);
    await panel.locator(".card.selected", { hasText: "peak" }).waitFor();
  });

  await t.test("the first click after the editor had the focus works, however slow it is", async () => {
    for (const name of ["Memory", "Layout", "Overview", "Code"]) {
      await vscode.line("let settled").click();
      await panel.getByRole("tab", { name, exact: true }).click({ delay: 400 });
      await panel.getByRole("tab", { name, selected: true }).waitFor();
    }
  });

  await t.test("a link into an imported file opens it, and the mark outlasts a stage and a new line", async () => {
    await tab("soacs");
    await row("scaled", ".marked").waitFor();
    await ir.press("Home");
    await row("= exp(").click();
    await editorTab("grid.fut").waitFor();
    await marked("f32.exp row");
    await tab("fuse");
    await row("= exp(", ".marked").waitFor();
    await marked("f32.exp row");
    await vscode.goTo(1, 1);
    await page.keyboard.press("Enter");
    await panel.getByLabel("Selection", { exact: true }).getByText("grid.fut:5").first().waitFor();
    await row("= exp(", ".marked").waitFor();
    await marked("f32.exp row");
    await vscode.screenshot("explorer-mark");
  });

  await t.test("the last edit is all that was typed in one place, in any stage, and a swap shows", async () => {
    await tab("soacs");
    await panel.getByLabel("Diff").selectOption("last edit");
    await status.getByText("No differences").waitFor();
    await vscode.replace(14, 54, 1, "j");
    await row(/\[(i\.\d+), \1\]/, ".added").waitFor();
    await vscode.replace(14, 57, 1, "i");
    await row(/\[(i\.\d+), \1\]/, ".added").waitFor({ state: "detached" });
    await status.getByText("1 line added and 1 removed").waitFor();
    const indices = async (kind: string) => /\[(.*), (.*)\]/.exec(await row("plate", kind).innerText())?.slice(1);
    assert.deepEqual(await indices(".added"), (await indices(".removed"))?.reverse());
    await tab("kernels");
    await ir.locator(".added").first().waitFor();
  });

  await t.test("an edit elsewhere starts anew", async () => {
    await tab("soacs");
    await open("plate.fut");
    await vscode.replace(12, 23, 1, "5");
    await row("* 5.0f32", ".added").waitFor();
    await status.getByText("1 line added and 1 removed").waitFor();
    await panel.getByLabel("Diff").selectOption("");
  });

  await t.test("the last code stays through an error, also in a stage that was never in view", async () => {
    await vscode.replace(12, 23, 1, "true");
    await panel.getByRole("alert").getByText("This is the last code that it had").waitFor();
    await tab("memory");
    await row("_mem").waitFor();
    await panel.getByLabel("Find").fill("* 5.0f32");
    await panel.getByText("1 match").waitFor();
    await panel.getByLabel("Find").fill("");
    await vscode.replace(12, 23, 4, "3");
    await panel.getByRole("alert").waitFor({ state: "hidden" });
  });

  await t.test("a run brings its figures", async () => {
    await vscode.lens("Run on").click();
    await tab("Timeline");
    await panel.getByRole("row", { name: /main\.map.*plate\.fut:13/ }).click();
    await marked("peak 4500");
    await tab("Overview");
    await vscode.screenshot("explorer-panel");
  });

  await t.test("the reference compiler shows that it is busy, and runs once at a time", async () => {
    await tab("Code");
    await tab("futhark dev");
    await panel.getByText("Running futhark dev").waitFor();
    await vscode.goTo(1, 1);
    for (let lines = 0; lines < 4; lines++) await page.keyboard.press("Enter", { delay: 100 });
    writeFileSync(path.join(tools, "go"), "");
    await row("x_2[17]").waitFor();
    await panel.getByText("Running futhark dev").waitFor({ state: "hidden" });
    assert.match(readFileSync(path.join(tools, "log"), "utf8"), /^(start\nend\n){1,4}$/);
    await tab("flatten");
  });

  await t.test("it comes back after a reload", async () => {
    await vscode.command("File: Save All Files");
    await page.locator(".tab.dirty").first().waitFor({ state: "detached" });
    await vscode.reload();
    await panel.getByRole("tab", { name: "flatten", selected: true }).waitFor();
    await row("entry main").waitFor();
  });

  await t.test("it shows nothing of this program for another, which has errors", async () => {
    await open("broken.fut");
    await vscode.lens(/Input:\snone/).waitFor();
    await vscode.lens("Show IR").click();
    await editorTab("IR of broken.fut").waitFor();
    await panel.getByRole("alert").waitFor();
    const shown = await panel.locator("body").innerText();
    assert.ok(shown.includes("broken.fut") && !/plate|last code/.test(shown), shown);
  });
});
