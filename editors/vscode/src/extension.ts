// The server says everything in standard LSP. The extension starts it, and improves on a few of its commands.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

import { showBeside } from "./documents";
import { askForInput } from "./inputs";
import { commands, type EntryPoint } from "./protocol";
import { createClient } from "./server";

let running: LanguageClient | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const restart = async () => {
    await deactivate();
    await start(context);
  };
  context.subscriptions.push(
    vscode.commands.registerCommand("futharkLens.restart", restart),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("futharkLens")) await restart();
    }),
  );
  await start(context);
}

export async function deactivate(): Promise<void> {
  if (running?.isRunning()) await running.dispose();
}

async function start(context: vscode.ExtensionContext): Promise<void> {
  const client: LanguageClient = createClient(context, {
    window: { showDocument: (params) => showBeside(client, params) },
    async executeCommand(command, args, next): Promise<unknown> {
      if (command !== commands.selectInput) return next(command, args);
      const entryPoint = args[0] as EntryPoint;
      const input = await askForInput(client, entryPoint);
      return input && next(command, [{ ...entryPoint, input }]);
    },
  });
  running = client;
  try {
    await client.start();
  } catch {
    void vscode.window.showErrorMessage(
      "The futhark-lens server did not start. Put it on PATH, or name it in the setting futharkLens.serverPath.",
    );
  }
}
