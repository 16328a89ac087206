// The explorer: as the page that `explore` writes, in Chromium, and as a panel in real VS Code.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { launchChromium, Workbench } from "./workbench";

test("the page", async (t) => {
  const folder = mkdtempSync(path.join(tmpdir(), "futhark-lens-explorer-"));
  const browser = await launchChromium();
  t.after(async () => {
    await browser.close();
    rmSync(folder, { recursive: true });
  });
  const page = await browser.newPage({ viewport: { width: 1360, height: 800 }, colorScheme: "dark" });
  const complaints: string[] = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("request", (request) => !request.url().startsWith("file:") && complaints.push(request.url()));
  const explore = async (program: string, ...options: string[]) => {
    const output = path.join(folder, "page.html");
    const env = { ...process.env, PATH: folder };
    execFileSync(path.resolve("bin/futhark-lens"), ["explore", program, "-o", output, ...options], { env });
    await page.goto(pathToFileURL(output).href);
  };
  const write = (name: string, text: string) => {
    writeFileSync(path.join(folder, name), text, { mode: 0o755 });
    return path.join(folder, name);
  };
  const [source, ir] = [page.getByRole("listbox", { name: "Source" }), page.getByRole("listbox", { name: "IR" })];
  const tab = (name: string) => page.getByRole("tab", { name, exact: true }).click();
  const screenshot = (name: string) => page.screenshot({ path: `screenshots/explorer-${name}.png` });

  await t.test("source and IR select each other", async () => {
    await explore("../../examples/edit_distance.fut", "--run", "--device", "vulkan");
    await source.locator(".row", { hasText: "i32.min" }).locator(".number").last().click();
    assert.match(await ir.locator(".marked", { hasText: "above" }).innerText(), /min\(/);
    await tab("soacs");
    await ir.locator(".row", { hasText: "= loop" }).first().click();
    assert.match(await source.locator("mark").first().innerText(), /^loop/);
  });

  await t.test("an expanded block is drawn by thread, for the sizes typed", async () => {
    await tab("expand");
    await tab("Layout");
    await page.getByLabel("T", { exact: true }).fill("3");
    await page.getByLabel("m", { exact: true }).fill("1");
    const titles = await page.locator(".cell").evaluateAll((cells) => cells.map((cell) => cell.getAttribute("title")));
    assert.deepEqual(
      titles,
      [0, 1, 2, 3, 4, 5].map((address) => `address ${address}, thread ${address % 3}`),
    );
    await page.getByLabel("T", { exact: true }).fill("4");
    await page.getByLabel("m", { exact: true }).fill("7");
    await page.locator(".controls .link").click();
    await screenshot("layout");
  });

  await t.test("the run's memory and timeline are there, by keyboard too", async () => {
    await ir.press("3");
    assert.match(await page.locator(".details").innerText(), /Peak 7\.9 MiB[^]*7\.8 MiB/);
    await ir.press("5");
    assert.match(await page.locator(".details").innerText(), /main\.map#1/);
    await ir.press("]");
    await page.getByRole("tab", { name: "kernels", selected: true }).waitFor();
  });

  await t.test("the version tree has the run's path, and a diff shows what fusion did", async () => {
    await explore("../../examples/softmax.fut", "--run", "--device", "vulkan");
    await tab("Versions");
    assert.equal(await page.locator(".badge", { hasText: "taken by the run" }).count(), 1);
    await tab("fuse");
    await page.getByLabel("Diff").selectOption("soacs");
    assert.match((await ir.locator(".removed").allInnerTexts()).join(), /map \(/);
    await screenshot("versions");
    await page.emulateMedia({ colorScheme: "light" });
    await tab("Memory");
    await screenshot("memory");
    await tab("Timeline");
    await screenshot("timeline");
  });

  await t.test("markup stays text, and the reference compiler's locations link", async () => {
    write("futhark", '#!/bin/sh\necho \'"<b>.fut:2:23-28"\'; echo "let theirs = mul32(x, 3)"\n');
    await explore(write("<b>.fut", '-- </script><img src=x onerror="throw 1">\nentry main (x: i32) = x * 3\n'));
    await source.getByText("</script><img").waitFor();
    await tab("futhark dev");
    await ir.getByText("theirs").click();
    assert.equal(await source.locator("mark").innerText(), "x * 3");
  });

  await t.test("only the rows in view of a long listing exist", async () => {
    await explore(write("long.fut", "entry main (x: i32) = #[unroll] loop x for i < 10500 do x * x + i\n"));
    await ir.press("End");
    assert.ok(Number(await ir.locator(".cursor .gutter").innerText()) > 20_000);
    assert.ok((await ir.locator(".row").count()) < 100);
  });

  assert.deepEqual(complaints, []);
});

test("the panel follows the cursor, edits and runs", async (t) => {
  const vscode = await Workbench.start("edit_distance.fut", { settings: { "futharkLens.device": "vulkan" } });
  t.after(() => vscode.stop());
  const panel = vscode.explorer();
  const ir = panel.getByRole("listbox", { name: "IR" });

  await vscode.goTo(12, 17);
  await vscode.command("Futhark Lens: Open IR Explorer");
  await ir.locator(".marked").first().waitFor();
  await panel.getByLabel("Diff").selectOption("last edit");
  await vscode.replace(12, 35, 1, "7 * m");
  await ir.locator(".added").first().waitFor();

  await vscode.replace(12, 35, 5, "m");
  await vscode.lens("Run on").click();
  await panel.getByRole("tab", { name: "Timeline" }).click();
  await panel.locator(".tracks").getByText("main.map#1").click();
  await vscode.screenshot("explorer-panel");
});
