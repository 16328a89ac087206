// The server says everything in standard LSP. The extension starts it, and improves on a few of its commands.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

import { showBeside } from "./documents";
import { withInput } from "./inputs";
import type { EntryPoint } from "./protocol";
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
      const completed = await withInput(client, command, args[0] as EntryPoint);
      return completed && next(command, [completed]);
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
