// Futhark's own extension starts a language server for the same files.

import * as vscode from "vscode";

const rival = "DIKU.futhark-vscode";

/** Warns once, now or when the other extension is enabled. */
export function warnOfRival(): vscode.Disposable {
  const look = (): void => {
    // A disabled extension is not found. `isActive` would depend on which of the two starts first.
    if (!vscode.extensions.getExtension(rival)) return;
    listener.dispose();
    void warn();
  };
  const listener = vscode.extensions.onDidChange(look);
  look();
  return listener;
}

async function warn(): Promise<void> {
  const message = `${rival} is enabled too, so errors and hovers will appear twice. Disable one of the two extensions.`;
  if (await vscode.window.showWarningMessage(message, "Show Extension")) {
    await vscode.commands.executeCommand("extension.open", rival);
  }
}
