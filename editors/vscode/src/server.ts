// Starts the language server and tells it what it may do.

import { existsSync } from "node:fs";
import * as vscode from "vscode";
import { LanguageClient, type Middleware } from "vscode-languageclient/node";

import { serverFolder } from "./platform";
import { commands } from "./protocol";

export function createClient(context: vscode.ExtensionContext, middleware: Middleware): LanguageClient {
  const settings = vscode.workspace.getConfiguration("futharkLens");
  return new LanguageClient(
    "futharkLens",
    "Futhark Lens",
    { command: settings.get("serverPath", "").trim() || defaultServer(context), args: ["lsp"] },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "futhark" })),
      initializationOptions: {
        device: settings.get("device"),
        gpu: settings.get("gpu"),
        timeLimit: settings.get("timeLimit"),
        futhark: settings.get("futharkPath"),
        typeHints: settings.get("typeHints"),
        trusted: vscode.workspace.isTrusted,
        commandLinks: true,
      },
      markdown: { isTrusted: { enabledCommands: [commands.showIr] } },
      middleware,
    },
  );
}

/** The server inside the extension, or else a name to look up on PATH. */
function defaultServer(context: vscode.ExtensionContext): string {
  const name = process.platform === "win32" ? "futhark-lens.exe" : "futhark-lens";
  const bundled = context.asAbsolutePath(`${serverFolder}/${name}`);
  return existsSync(bundled) ? bundled : name;
}
