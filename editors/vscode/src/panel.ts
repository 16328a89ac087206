// The explorer in a panel beside the editor. The page says what it wants to show, and gets that again after every edit and run.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

import type { Cursor, ToEditor, ToPage, Wish } from "../explorer/model";
import { commands, exploreRequest, explorerPageRequest } from "./protocol";

export interface Target {
  uri: string;
  entry?: string;
  stage?: string;
  at?: { uri: string; range: Record<"start" | "end", { line: number; character: number }> };
}

export class ExplorerPanel {
  private static current?: ExplorerPanel;
  private wish?: Wish;
  /** Waits for the page's first wish. */
  private target?: Target;
  /** Waits for the page's next data. */
  private cursor?: Cursor;
  private request?: vscode.CancellationTokenSource;

  static async show(client: LanguageClient, target: Target): Promise<void> {
    const html = await client.sendRequest(explorerPageRequest, {});
    ExplorerPanel.current ??= new ExplorerPanel(client, html, target.uri);
    ExplorerPanel.current.aim(target);
  }

  static refresh(): void {
    void ExplorerPanel.current?.update();
  }

  static close(): void {
    ExplorerPanel.current?.panel.dispose();
  }

  private readonly panel = vscode.window.createWebviewPanel(
    "futharkLens.explorer",
    "Futhark IR",
    { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true },
    { enableScripts: true, retainContextWhenHidden: true, localResourceRoots: [] },
  );

  private constructor(
    private readonly client: LanguageClient,
    html: string,
    private uri: string,
  ) {
    const listeners = vscode.Disposable.from(
      this.panel.webview.onDidReceiveMessage(this.receive.bind(this)),
      this.panel.onDidChangeViewState(() => this.update()),
      vscode.workspace.onDidChangeTextDocument(({ document }) => document.languageId === "futhark" && this.update()),
      vscode.workspace.onDidSaveTextDocument(({ languageId }) => languageId === "futhark" && this.update()),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor, kind }) => {
        // Typing moves the cursor too, and must not move the page.
        const isTyping = kind === vscode.TextEditorSelectionChangeKind.Keyboard && this.request !== undefined;
        if (kind !== undefined && !isTyping)
          this.post({ kind: "cursor", ...cursorAt(textEditor.document.uri, textEditor.selection) });
      }),
    );
    this.panel.onDidDispose(() => {
      listeners.dispose();
      this.request?.cancel();
      ExplorerPanel.current = undefined;
    });
    this.panel.webview.html = html;
  }

  private aim(target: Target): void {
    this.panel.reveal(undefined, true);
    this.uri = target.uri;
    this.cursor = target.at && cursorAt(vscode.Uri.parse(target.at.uri), target.at.range);
    if (this.wish) this.post({ kind: "show", entry: target.entry, stage: target.stage });
    else this.target = target;
  }

  private receive(message: ToEditor): void {
    if (message.kind === "reveal") {
      const editor = vscode.window.visibleTextEditors.find(({ document }) => document.uri.fsPath === message.path);
      editor?.revealRange(
        new vscode.Range(...message.start, ...message.end),
        vscode.TextEditorRevealType.InCenterIfOutsideViewport,
      );
      editor?.setDecorations(linkedSource, [new vscode.Range(...message.start, ...message.end)]);
      return;
    }
    if (message.kind === "selectTarget") {
      const { entry, target } = message;
      void vscode.commands.executeCommand(commands.selectTarget, { uri: this.uri, entry, target });
      return;
    }
    const target = this.target;
    [this.wish, this.target] = [{ entry: message.entry, stages: message.stages }, undefined];
    if (target) this.aim(target);
    else void this.update();
  }

  private async update(): Promise<void> {
    if (!this.wish || !this.panel.visible) return;
    this.request?.cancel();
    const request = (this.request = new vscode.CancellationTokenSource());
    const message = await this.client.sendRequest(exploreRequest, { uri: this.uri, ...this.wish }, request.token).then(
      (page): ToPage => ({ kind: "page", page }),
      (error: unknown): ToPage => ({
        kind: "failure",
        message: error instanceof Error ? error.message : String(error),
      }),
    );
    if (request.token.isCancellationRequested) return;
    this.post(message);
    if (this.cursor) this.post({ kind: "cursor", ...this.cursor });
    [this.request, this.cursor] = [undefined, undefined];
  }

  private post(message: ToPage): void {
    if (message.kind !== "show")
      for (const editor of vscode.window.visibleTextEditors) editor.setDecorations(linkedSource, []);
    void this.panel.webview.postMessage(message);
  }
}

const linkedSource = vscode.window.createTextEditorDecorationType({
  backgroundColor: new vscode.ThemeColor("editor.findMatchHighlightBackground"),
});

function cursorAt(uri: vscode.Uri, { start, end }: NonNullable<Target["at"]>["range"]): Cursor {
  return { path: uri.fsPath, start: [start.line, start.character], end: [end.line, end.character] };
}
