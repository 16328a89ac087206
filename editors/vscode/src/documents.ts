// Shows what the server writes for reading, beside the program that it describes.
//
// VS Code may not notice when a file outside the workspace changes. So a report is shown under a scheme of our own, and
// read again when the server says so.

import { readFile } from "node:fs/promises";
import * as vscode from "vscode";
import type { LanguageClient, ShowDocumentParams, ShowDocumentResult } from "vscode-languageclient/node";

const scheme = "futhark-lens";
const changes = new vscode.EventEmitter<vscode.Uri>();
/** The files behind the reports that have been shown, by the URIs that they are shown under. */
const reports = new Map<string, vscode.Uri>();

export function provideReports(): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(scheme, {
    onDidChange: changes.event,
    provideTextDocumentContent(uri) {
      const file = reports.get(uri.toString());
      return file ? readFile(file.fsPath, "utf8") : "This report is gone, since the server has been restarted.";
    },
  });
}

export function refreshReport(file: vscode.Uri): void {
  const uri = file.with({ scheme });
  if (reports.has(uri.toString())) refresh(uri);
}

/** They end with the server that wrote them. */
export function forgetReports(): void {
  const uris = [...reports.keys()];
  reports.clear();
  for (const uri of uris) refresh(vscode.Uri.parse(uri));
}

function refresh(uri: vscode.Uri): void {
  // A preview outlives its document, and then hears of no change.
  if (vscode.workspace.textDocuments.some((open) => open.uri.toString() === uri.toString())) changes.fire(uri);
  else void vscode.commands.executeCommand("markdown.preview.refresh");
}

export async function showBeside(client: LanguageClient, params: ShowDocumentParams): Promise<ShowDocumentResult> {
  const uri = client.protocol2CodeConverter.asUri(params.uri);
  if (uri.path.endsWith(".md")) {
    reports.set(uri.with({ scheme }).toString(), uri);
    await vscode.commands.executeCommand("markdown.showPreviewToSide", uri.with({ scheme }));
  } else if (uri.path.endsWith(".svg")) {
    const options = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    await vscode.commands.executeCommand("vscode.openWith", uri, "imagePreview.previewEditor", options);
  } else if (uri.path.endsWith(".txt")) {
    reports.set(uri.with({ scheme }).toString(), uri);
    const options = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    await vscode.window.showTextDocument(uri.with({ scheme }), options);
  } else if (uri.path.endsWith(".fut")) {
    await vscode.window.showTextDocument(uri, { selection: client.protocol2CodeConverter.asRange(params.selection) });
  } else {
    const selection = client.protocol2CodeConverter.asRange(params.selection);
    await vscode.window.showTextDocument(uri, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true, selection });
  }
  return { success: true };
}
