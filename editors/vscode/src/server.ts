// Starts the language server and tells it what it may do.

import { existsSync } from "node:fs";
import * as vscode from "vscode";
import { DidChangeConfigurationNotification, LanguageClient, type Middleware } from "vscode-languageclient/node";

import { serverFolder } from "./platform";
import { commands, setupsNotification } from "./protocol";

/** Each entry point's input, target and Live, which outlast a restart of the server. */
let setups: unknown[] = [];

export function createClient(context: vscode.ExtensionContext, middleware: Middleware): LanguageClient {
  const client = new LanguageClient(
    "futharkLens",
    "Futhark Lens",
    { command: serverCommand(context), args: ["lsp"] },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "futhark" })),
      // A function, since the client starts a server that has crashed again by itself.
      initializationOptions: () => ({
        ...settings(),
        trusted: vscode.workspace.isTrusted,
        commandLinks: true,
        notifications: true,
        setups,
      }),
      markdown: {
        isTrusted: {
          enabledCommands: [commands.showIr, commands.showValue, commands.pickIteration, commands.drawValue],
        },
      },
      middleware,
    },
  );
  client.onNotification(setupsNotification, (params) => {
    setups = params.setups;
  });
  return client;
}

export function sendSettings(client: LanguageClient): Promise<void> {
  return client.sendNotification(DidChangeConfigurationNotification.type, { settings: { futharkLens: settings() } });
}

function settings(): Record<string, unknown> {
  const all = vscode.workspace.getConfiguration("futharkLens");
  return {
    device: all.get("device"),
    gpu: all.get("gpu"),
    target: all.get("target"),
    timeLimit: all.get("timeLimit"),
    futhark: all.get("futharkPath"),
    confirmOn: all.get("confirmOn"),
    referenceCheck: all.get("referenceCheck"),
    typeHints: all.get("typeHints"),
  };
}

export function serverCommand(context: vscode.ExtensionContext): string {
  return vscode.workspace.getConfiguration("futharkLens").get("serverPath", "").trim() || defaultServer(context);
}

/** The server inside the extension, or else a name to look up on PATH. */
function defaultServer(context: vscode.ExtensionContext): string {
  const name = process.platform === "win32" ? "futhark-lens.exe" : "futhark-lens";
  const bundled = context.asAbsolutePath(`${serverFolder}/${name}`);
  return existsSync(bundled) ? bundled : name;
}
