// The test view, and a library's function on typed arguments, in real VS Code.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Workbench } from "./workbench";

const library = "def running 't (op: t -> t -> t) (ne: t) (xs: []t) = scan op ne xs\n";
const tests = `import "running"

-- ==
-- entry: sums
-- "right" input { [1, 2, 3] } output { [1, 3, 6] }
-- "wrong" script input { [1, 2, 3] } output { [1, 3, 7] }
entry sums (xs: []i32) = running (+) 0 xs

-- ==
-- property: rises
#[prop] entry rises (xs: []i32) = all (>= 0) (sums xs)
`;

test("a library is tested, explained and run", async (t) => {
  const vscode = await Workbench.start("divisors.fut", { settings: { "futharkLens.device": "cpu" } });
  t.after(() => vscode.stop());
  const { page } = vscode;
  writeFileSync(path.join(vscode.folder, "running.fut"), library);
  writeFileSync(path.join(vscode.folder, "running_tests.fut"), tests);
  const row = (text: string | RegExp) => page.locator(".test-explorer .monaco-list-row", { hasText: text }).first();

  await t.test("the test view lists the cases and properties of the workspace", async () => {
    await vscode.command("Testing: Focus on Test Explorer View");
    await row("softmax.fut").waitFor();
    await row("running_tests.fut").hover();
    await row("running_tests.fut").getByRole("button", { name: "Run Test" }).click();
    await row("running_tests.fut").locator(".codicon-testing-failed-icon").waitFor();
    await row("running_tests.fut").click({ modifiers: ["Alt"] });
    await row("right").locator(".codicon-testing-passed-icon").waitFor();
    await row("wrong").locator(".codicon-testing-failed-icon").waitFor();
  });

  await t.test("a false property shows its counterexample", async () => {
    await row("property").dblclick();
    await page
      .getByText(/counterexample:\s\[-1i32\]/)
      .filter({ visible: true })
      .first()
      .waitFor();
  });

  await t.test("a wrong result is shown as a diff", async () => {
    await row("wrong").dblclick();
    const diff = page.locator(".monaco-diff-editor:visible").first();
    await diff
      .locator(".modified .view-line", { hasText: /\[2\]\s6i32/ })
      .first()
      .waitFor();
    assert.match(await diff.innerText(), /\[2\]\s7i32/);
    await vscode.screenshot("test-view");
  });

  const quickInput = page.locator(".quick-input-widget");
  const choose = (text: string) => quickInput.locator(".monaco-list-row", { hasText: text }).first().click();
  const type = async (prompt: string, text: string) => {
    await quickInput.getByText(prompt).waitFor();
    await quickInput.locator("input[type=text]").fill(text);
    await page.keyboard.press("Enter");
  };

  await t.test("a polymorphic function is called on a computed input", async () => {
    await vscode.command("View: Close All Editors");
    await page.keyboard.press("Control+P");
    await quickInput.locator("input[type=text]").fill("running.fut");
    await choose("running.fut");
    await vscode.lens("Explain and run").click();
    await quickInput.getByText("Test sums in running_tests.fut").waitFor();
    await choose("Call it on arguments");
    await type("Apply it to any functions", "running (+) 0");
    await choose("Compute them");
    await type("Write a Futhark expression", "map (* 2) (iota 4)");
    await vscode.lens("Run on").click();
    await vscode.lens("[0i64, 2i64, 6i64").waitFor();
    await vscode.screenshot("library-call");
  });

  await t.test("its code opens in the explorer", async () => {
    await vscode.lens("Show IR").click();
    await vscode.explorer().getByRole("tab", { name: "Code", exact: true }).click();
    await vscode.explorer().locator(".row", { hasText: "threads scan" }).first().waitFor();
  });
});
