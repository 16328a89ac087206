// The package on its platform, on another one, and beside Futhark's own extension.

import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";
import { createVSIX } from "@vscode/vsce";

import { Workbench } from "./workbench";

/** An extension that has the other one's name and nothing else. */
async function packRival(folder: string): Promise<string> {
  const manifest = { publisher: "DIKU", name: "futhark-vscode", version: "1.0.0", engines: { vscode: "^1.91.0" } };
  writeFileSync(path.join(folder, "package.json"), JSON.stringify(manifest));
  const packagePath = path.join(folder, "rival.vsix");
  await createVSIX({ cwd: folder, packagePath, dependencies: false, allowMissingRepository: true, skipLicense: true });
  return packagePath;
}

test("the installed package", async (t) => {
  const scratch = mkdtempSync(path.join(tmpdir(), "futhark-lens-rival-"));
  t.after(() => {
    rmSync(scratch, { recursive: true });
  });
  const vscode = await Workbench.start("divisors.fut", { others: [await packRival(scratch)] });
  t.after(() => vscode.stop());
  const servers = path.join(vscode.installation(), "servers");
  const notification = (text: string) => vscode.page.locator(".notification-list-item", { hasText: text }).first();

  await t.test("warns that Futhark's own extension doubles everything", async () => {
    await vscode.command("Notifications: Show Notifications");
    await notification("DIKU.futhark-vscode is enabled too").waitFor();
  });

  await t.test("names the one platform that it has a server for", () => {
    const manifest = readFileSync(path.join(vscode.installation(), ".vsixmanifest"), "utf8");
    assert.match(manifest, /TargetPlatform="linux-x64"/);
    assert.deepEqual(readdirSync(servers), ["linux-x64"]);
  });

  // VS Code checks the platform of a package from a marketplace, but not of one from a file.
  await t.test("does not start the server of another platform", async () => {
    renameSync(path.join(servers, "linux-x64"), path.join(servers, "darwin-arm64"));
    await vscode.command("Futhark Lens: Restart Server");
    await notification("Put it on PATH").waitFor();
  });
});
