// Packs the extension with the server in `bin`, which was built on this machine, for this machine's platform alone.

import { cpSync, rmSync } from "node:fs";
import path from "node:path";
import { createVSIX } from "@vscode/vsce";

import { platform, serverFolder } from "../src/platform";

rmSync(path.dirname(serverFolder), { recursive: true, force: true });
cpSync("bin", serverFolder, { recursive: true });
void createVSIX({
  target: platform,
  packagePath: "futhark-lens.vsix",
  dependencies: false,
  allowMissingRepository: true,
});
