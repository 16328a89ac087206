// From an edit to a hover to a profiled run, in real VS Code. The steps of a test build on each other.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Workbench } from "./workbench";

test("a memory blow-up is seen, resized and run", async (t) => {
  const vscode = await Workbench.start("edit_distance.fut", { settings: { "futharkLens.device": "vulkan" } });
  t.after(() => vscode.stop());

  await t.test("the hover gives the expanded allocation before anything runs", async () => {
    // The warning there has the total too, and fills the hover before the server has answered.
    const hover = await vscode.hover(12, 17, "one per thread");
    assert.match(await hover.innerText(), /total\s+\(4·m \+ 4\)·T bytes\s+7\.8 MiB/);
    await vscode.line(/expanded:\s7\.8\sMiB/).waitFor();
    await vscode.page.locator(".squiggly-warning").waitFor();
    await vscode.screenshot("expansion-hover");
  });

  await t.test("its link opens the kernel beside the source", async () => {
    await vscode.page.locator(".monaco-hover:visible a", { hasText: "Show kernel" }).first().click();
    await vscode.explorer().getByRole("tab", { name: "kernels", selected: true }).waitFor();
    await vscode.explorer().locator(".row.marked").first().waitFor();
    await vscode.page.keyboard.press("Escape");
    await vscode.screenshot("kernel-beside-source");
    await vscode.command("View: Close Editors in Other Groups");
  });

  await t.test("nothing warns of another extension", async () => {
    assert.equal(await vscode.page.locator(".notification-toast", { hasText: "DIKU" }).count(), 0);
  });

  await t.test("an edit to the size changes the hover", async () => {
    await vscode.replace(12, 35, 1, "2 * m");
    const hover = await vscode.hover(12, 17, "one per thread");
    assert.match(await hover.innerText(), /total\s+\(8·m \+ 4\)·T bytes\s+15\.6 MiB/);
    await vscode.replace(12, 35, 5, "m");
  });

  await t.test("the lens runs the program and shows each kernel's time", async () => {
    await vscode.lens("Run on llvmpipe").click();
    await vscode.lens(/main\.map#1\son\sGPU:\s[\d.]+\s.?s\s·\s1\slaunch/).waitFor();
    await vscode.lens(/peak\s7\.9\sMiB$/).waitFor();
    await vscode.line(/▆+\s\d+%/).waitFor();
    await vscode.screenshot("profile");
  });

  await t.test("figures go stale on an edit, and are renewed while the entry point is live", async () => {
    await vscode.replace(24, 46, 9, "word text");
    await vscode.lens(/^stale\s\(edited\).*peak/).waitFor();
    await vscode.lens("Live: off").click();
    await vscode.lens(/^[✓→✗].*peak\s[\d.]+\sKiB$/).waitFor();
    await vscode.screenshot("live");
  });

  await t.test("a run-time error lands on its line", async () => {
    await vscode.replace(21, 15, 1, "m + 1");
    await vscode.lens(/✗.*out\sof\sbounds/).waitFor();
    await vscode.hover(21, 7, "Found by running");
    await vscode.screenshot("run-time-error");
  });
});

test("a code version is chosen", async (t) => {
  const vscode = await Workbench.start("softmax.fut", { settings: { "futharkLens.device": "vulkan" } });
  t.after(() => vscode.stop());
  const { page } = vscode;

  await t.test("a blocked fusion explains itself", async () => {
    await vscode.hover(14, 7, /needs total finished/);
    await vscode.screenshot("fusion-hover");
  });

  await t.test("typed arguments change the version that is taken", async () => {
    await vscode.line(/block\sversion/).waitFor();
    await vscode.lens("Input:").click();
    await page.locator(".quick-input-list").getByText("Type the arguments").click();
    await page.getByPlaceholder("2000i64").fill("true");
    await page.locator(".quick-input-message", { hasText: "argument 1" }).waitFor();
    await page.getByPlaceholder("2000i64").fill("[33000][2]f32");
    await page.keyboard.press("Enter");
    await vscode.line(/outer\sversion/).waitFor();
  });

  await t.test("an action says what its attribute changes, and writes it", async () => {
    await vscode.act(17, 3, /#\[sequential\].*kernels?\s→\s0/, "actions");
    await vscode.line(/#\[sequential\]\smap/).waitFor();
  });

  // The host interprets sequential code, so any version with a kernel wins by a wide margin.
  await t.test("comparing versions shows the table, and offers to write the winner", async () => {
    await vscode.act(17, 17, /Compare versions/);
    await page.frameLocator("iframe.webview").frameLocator("#active-frame").getByText("as written").waitFor();
    const offer = page.locator(".notification-toast .monaco-button", { hasText: "Write #[" });
    await offer.waitFor();
    await vscode.screenshot("comparison");
    await offer.click();
    await vscode.line(/#\[(sequential_inner|incremental_flattening).*\smap/).waitFor();
  });
});

test("results, choices and the target follow what changes", async (t) => {
  const vscode = await Workbench.start("softmax.fut", { settings: { "futharkLens.device": "cpu" } });
  t.after(() => vscode.stop());
  const { page } = vscode;
  const preview = page.frameLocator("iframe.webview").frameLocator("#active-frame");

  await t.test("a run on the CPU makes that the explained target, until the user switches", async () => {
    await vscode.line(/GPU\s·.*block\sversion/).waitFor();
    await vscode.lens("Run on CPU").click();
    await vscode.lens("Explain: CPU").waitFor();
    await vscode.hover(17, 3, /On the CPU[^]*The last run took/);
    await vscode.screenshot("cpu-target");
    await page.keyboard.press("Escape");
    await vscode.command("Futhark Lens: Switch Between Explaining GPU and CPU");
    await vscode.lens(/last\srun\swas\son\sCPU/).waitFor();
    await vscode.line(/GPU\s·.*block\sversion/).waitFor();
    await vscode.screenshot("run-elsewhere");
  });

  await t.test("the explorer switches it too", async () => {
    await vscode.lens("Show IR").click();
    await vscode.explorer().getByText("the last run was on the CPU").waitFor();
    await vscode.explorer().getByLabel("Target").selectOption("cpu");
    await vscode.explorer().locator(".arm.taken").first().waitFor();
    await vscode.screenshot("cpu-versions");
    await vscode.command("View: Focus First Editor Group");
    await vscode.command("View: Close Editors in Other Groups");
  });

  await t.test("an open profile goes stale with the input, and is renewed by a run", async () => {
    await vscode.lens(/peak/).click();
    await preview.getByText("After a warm-up").waitFor();
    await vscode.lens("Input:").click();
    await page.locator(".quick-input-list").getByText("Type the arguments").click();
    await page.getByPlaceholder("2000i64").fill("[7][3]f32");
    await page.keyboard.press("Enter");
    await preview.getByText("This is stale: another input is selected").waitFor();
    await vscode.screenshot("stale-profile");
    await vscode.lens("Live: off").click();
    await preview.getByText("This is stale").waitFor({ state: "detached" });
    await preview.getByText("[7][3]f32").first().waitFor();
  });

  await t.test("typed arguments and Live outlast a change of settings, and a restart", async () => {
    vscode.configure({ "futharkLens.device": "vulkan", "futharkLens.target": "gpu" });
    await preview.getByText(/on llvmpipe/).waitFor();
    await vscode.command("Futhark Lens: Restart Server");
    await preview.getByText("This report is gone").waitFor();
    await vscode.command("View: Focus First Editor Group");
    await vscode.command("View: Close Editors in Other Groups");
    for (const title of [/Input:\s\[7\]\[3\]f32/, /Live:\son/, /^→.*on\sGPU/]) await vscode.lens(title).waitFor();
  });
});

test("an untrusted workspace is analysed and runs nothing", async (t) => {
  const vscode = await Workbench.start("divisors.fut", { trusted: false });
  t.after(() => vscode.stop());
  await vscode.hover(11, 11, "Irregular");
  await vscode.lens("Run on").click();
  await vscode.page.locator(".notification-toast", { hasText: "only in a trusted workspace" }).waitFor();
});
