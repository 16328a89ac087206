// The bug of `radix_bug.fut` is found by a hover, and again in the debugger.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Workbench } from "./workbench";

test("a place outside the array is found by looking at values", async (t) => {
  const vscode = await Workbench.start("radix_bug.fut", { settings: { "futharkLens.device": "cpu" } });
  const { page } = vscode;
  t.after(() => vscode.stop());
  const link = (title: string) => page.locator(".monaco-hover:visible a", { hasText: title });

  await t.test("after a run, the hover has the value and its range", async () => {
    await vscode.lens("Run on CPU").click();
    await vscode.lens(/peak/).waitFor();
    await vscode.lens("Run on CPU").waitFor();
    const hover = await vscode.hover(13, 8, "Its value");
    assert.match(await hover.innerText(), /places\s:\s\[6\]i64[^]*from\s0i64\sto\s6i64/);
    await vscode.screenshot("value-hover");
  });

  await t.test("another iteration can be picked", async () => {
    await link("Pick the iteration").click();
    await page.locator(".quick-input-message", { hasText: "loop at radix_bug.fut:16 (0..<3)" }).waitFor();
    await page.locator(".quick-input-widget input[type=text]").fill("2");
    await page.keyboard.press("Enter");
    await page.locator(".monaco-hover:visible", { hasText: "iteration 2" }).waitFor();
  });

  await t.test("the array opens as a plot", async () => {
    await vscode.hover(13, 8, "iteration 2");
    await link("Open as a plot").click();
    await page.frameLocator("iframe.webview").frameLocator("#active-frame").locator("img").waitFor();
    await vscode.screenshot("value-plot");
    await vscode.goTo(1, 1);
    await vscode.command("View: Close Editors in Other Groups");
  });

  await t.test("the debugger stops at a breakpoint, with the variables and a watch expression", async () => {
    await vscode.goTo(14, 1);
    await page.keyboard.press("F9");
    await vscode.lens(/^Debug$/).click();
    await page.locator(".debug-variables .monaco-list-row", { hasText: /places.*6i64/ }).waitFor();
    await page.locator(".debug-call-stack .monaco-list-row", { hasText: "split_by" }).waitFor();
    await page.locator(".debug-watch").dblclick();
    await page.locator(".debug-watch input").fill("filter (>= n) places");
    await page.keyboard.press("Enter");
    await page.locator(".debug-watch .monaco-list-row", { hasText: "[6i64]" }).waitFor();
    await vscode.screenshot("debugger");
  });
});
