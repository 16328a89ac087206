// Typing key by key in real VS Code, with the suggestions that it shows by default.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Workbench } from "./workbench";

/** Many of its lines end in a name or a keyword that is also the start of a longer one. */
const bodies = `type point = {x: f32, xs: f32, mass: f32}
type shape = #dot point | #dots point point

def origin (a: f32) : point =
  {x = a, xs = 0, mass = 1}

def distance (a: point) (b: point) : f32 =
  let dx = a.x - b.x
  let dxs = a.xs - b.xs
  let done = dx * dx
  in f32.sqrt (done + dxs * dxs)

def extent (s: shape) : f32 =
  match s
  case #dot _ -> 0f32
  case #dots a b -> distance a b

entry weigh [n] (input: [n]f32) (thence: i32) : f32 =
  let points = map origin input
  let masses = map (.mass) points in
  if n == 0 then
    0
  else
    loop total = f32.sum masses for i < thence do
      total + extent (#dot points[0]) + f32.i32 i`;

const modules = `import "geometry/units"

module type scaled = { val scale : f32 }

module metres : scaled = { def scale = unit }

-- The mean of the values, in metres
def mean [n] (xs: [n]f32) : f32 =
  let sum = reduce (+) 0 xs
  let size = f32.i64 n
  in sum / size * metres.scale`;

const pause = 700;

/** The editor indents by itself. */
const unindented = (text: string) => text.trim().replace(/^[ \t]+/gm, "");

test("typing with the default settings", async (t) => {
  const vscode = await Workbench.start("edit_distance.fut", { suggests: true });
  t.after(() => vscode.stop());
  const { page } = vscode;
  const file = path.join(vscode.folder, "edit_distance.fut");
  const suggestions = page.locator(".suggest-widget.visible");
  const errors = page.locator(".squiggly-error");
  mkdirSync(path.join(vscode.folder, "geometry"));
  writeFileSync(path.join(vscode.folder, "geometry/units.fut"), "def unit = 1f32\n");

  /** As a person does, who pauses before each Enter, for long enough that suggestions come up. */
  async function retype(program: string): Promise<{ entersOverSuggestions: number }> {
    let entersOverSuggestions = 0;
    await vscode.goTo(1, 1);
    await page.keyboard.press("Control+A");
    await page.keyboard.press("Delete");
    for (const [index, line] of unindented(program).split("\n").entries()) {
      if (index > 0) {
        await page.waitForTimeout(pause);
        entersOverSuggestions += await suggestions.count();
        await page.keyboard.press("Enter");
      }
      await page.keyboard.type(line, { delay: 25 });
    }
    return { entersOverSuggestions };
  }

  /** Pauses first, since VS Code asks nothing while it waits for the suggestions of an earlier word. */
  async function complete(start: string, word: string): Promise<void> {
    await page.waitForTimeout(pause);
    await page.keyboard.press("Escape");
    await page.keyboard.type(start, { delay: 100 });
    await suggestions.locator(".focused", { hasText: word }).waitFor();
    await page.keyboard.press("Tab");
  }

  async function saved(): Promise<string> {
    await page.keyboard.press("Control+S");
    await page.locator(".tab.active:not(.dirty)").waitFor();
    return unindented(readFileSync(file, "utf8"));
  }

  await t.test("Tab completes a type, and a field in a section", async () => {
    await retype("type point = {mass: f32}\ndef origin (a: f32) :");
    await complete(" po", "point");
    await page.keyboard.type(" = map (");
    await complete(".", "mass");
    assert.match(await saved(), /: point = map \(\.mass\)$/);
  });

  for (const [name, program] of Object.entries({ bodies, modules })) {
    await t.test(`the program of ${name} comes out as it was typed`, async () => {
      const { entersOverSuggestions } = await retype(program);
      assert.ok(entersOverSuggestions > 0);
      assert.equal(await saved(), unindented(program));
      await errors.first().waitFor({ state: "detached" });
    });
  }

  await t.test("an import notices that its folder has gone, and has come back", async () => {
    const [here, away] = [path.join(vscode.folder, "geometry"), path.join(vscode.folder, "away")];
    renameSync(here, away);
    await errors.first().waitFor();
    renameSync(away, here);
    await errors.first().waitFor({ state: "detached" });
  });

  await t.test("renaming a folder changes the import", async () => {
    await vscode.command("File: Focus on Files Explorer");
    await page.getByRole("treeitem", { name: "geometry" }).click();
    await page.keyboard.press("F2");
    await page.locator(".explorer-item input").fill("measures");
    await page.keyboard.press("Enter");
    await page.getByRole("button", { name: "OK" }).click();
    await vscode.line(/import\s"measures\/units"/).waitFor();
  });

  await t.test("the prelude cannot be edited", async () => {
    await vscode.goTo(9, 15);
    await page.keyboard.press("F12");
    await vscode.line(/intrinsics\.reduce\s/).click();
    await page.keyboard.type("!!!");
    await page.waitForTimeout(pause);
    assert.equal(await vscode.line("!!!").count(), 0);
  });
});
