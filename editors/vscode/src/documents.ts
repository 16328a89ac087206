// Shows what the server writes for reading, beside the program that it describes.

import * as vscode from "vscode";
import type { LanguageClient, ShowDocumentParams, ShowDocumentResult } from "vscode-languageclient/node";

export async function showBeside(client: LanguageClient, params: ShowDocumentParams): Promise<ShowDocumentResult> {
  const uri = client.protocol2CodeConverter.asUri(params.uri);
  if (uri.path.endsWith(".md")) {
    await vscode.commands.executeCommand("markdown.showPreviewToSide", uri);
  } else {
    const selection = client.protocol2CodeConverter.asRange(params.selection);
    await vscode.window.showTextDocument(uri, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true, selection });
  }
  return { success: true };
}
