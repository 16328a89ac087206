// Marks in the editor the source of what is selected in the explorer.

import * as vscode from "vscode";

import type { Cursor } from "../explorer/model";

export class SourceMark implements vscode.Disposable {
  private cursor?: Cursor;
  // The border is what shows in a light theme, whose highlights are pale.
  private readonly decoration = vscode.window.createTextEditorDecorationType({
    backgroundColor: new vscode.ThemeColor("editor.wordHighlightStrongBackground"),
    borderColor: new vscode.ThemeColor("focusBorder"),
    borderStyle: "solid",
    borderWidth: "0 0 1px",
    overviewRulerColor: new vscode.ThemeColor("focusBorder"),
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
  });
  private readonly listener = vscode.window.onDidChangeVisibleTextEditors(() => {
    this.set(this.cursor);
  });

  /** The editor moves it with the text until it is set again. */
  set(cursor: Cursor | undefined): void {
    this.cursor = cursor;
    for (const editor of vscode.window.visibleTextEditors)
      editor.setDecorations(this.decoration, cursor && shows(editor, cursor) ? [rangeOf(cursor)] : []);
  }

  /** Opens its file if need be, anywhere but over the panel, and leaves the focus where it is. */
  async reveal(panel: vscode.ViewColumn | undefined): Promise<void> {
    const { cursor } = this;
    if (!cursor) return;
    const editors = vscode.window.visibleTextEditors;
    const beside = editors.find(
      ({ document, viewColumn }) => document.languageId === "futhark" && viewColumn !== panel,
    );
    const viewColumn =
      beside?.viewColumn ?? (panel === vscode.ViewColumn.One ? vscode.ViewColumn.Two : vscode.ViewColumn.One);
    const editor =
      editors.find((it) => shows(it, cursor)) ??
      (await vscode.window.showTextDocument(vscode.Uri.file(cursor.path), { viewColumn, preserveFocus: true }));
    editor.revealRange(
      rangeOf({ ...cursor, end: cursor.start }),
      vscode.TextEditorRevealType.InCenterIfOutsideViewport,
    );
  }

  dispose(): void {
    this.decoration.dispose();
    this.listener.dispose();
  }
}

function shows({ document }: vscode.TextEditor, { path }: Cursor): boolean {
  return document.uri.scheme !== "git" && document.uri.fsPath === vscode.Uri.file(path).fsPath;
}

function rangeOf({ start, end }: Cursor): vscode.Range {
  return new vscode.Range(...start, ...end);
}
