// The explorer in a panel beside the editor. The page says what it wants to show, and gets that again after every edit and run.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

import type { Bookmark, Cursor, ToEditor, ToPage, Wish } from "../explorer/model";
import { commands, earlierStageRequest, exploreRequest, explorerPageRequest } from "./protocol";
import { SourceMark } from "./source-mark";

export interface Target {
  uri: string;
  entry?: string;
  stage?: string;
  at?: { uri: string; range: Record<"start" | "end", { line: number; character: number }> };
}

/** Gives the client of the server that runs now, once that has started. */
export type Connect = () => Promise<LanguageClient>;

const viewType = "futharkLens.explorer";

export class ExplorerPanel {
  private static current?: ExplorerPanel;
  private wish?: Wish;
  private isReady = false;
  /** Waits for the page's next data. */
  private cursor?: Cursor;
  private request?: vscode.CancellationTokenSource;
  /** The last answer that the page has got, which it is spared a second time. */
  private answer = "";
  private readonly mark = new SourceMark();

  static async show(connect: Connect, target: Target): Promise<void> {
    const html = await (await connect()).sendRequest(explorerPageRequest, {});
    const create = () =>
      vscode.window.createWebviewPanel(
        viewType,
        "",
        { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true },
        { retainContextWhenHidden: true },
      );
    ExplorerPanel.current ??= new ExplorerPanel(connect, create(), html, target);
    ExplorerPanel.current.panel.reveal(undefined, true);
    ExplorerPanel.current.aim(target);
  }

  /** Brings the panel back when the window is reloaded. */
  static restore(connect: Connect): vscode.Disposable {
    return vscode.window.registerWebviewPanelSerializer(viewType, {
      async deserializeWebviewPanel(panel, bookmark: Bookmark | undefined) {
        const html = await (await connect()).sendRequest(explorerPageRequest, {});
        if (!bookmark?.uri || ExplorerPanel.current) panel.dispose();
        else ExplorerPanel.current = new ExplorerPanel(connect, panel, html, { uri: bookmark.uri });
      },
    });
  }

  static refresh(): void {
    void ExplorerPanel.current?.update();
  }

  private constructor(
    private readonly connect: Connect,
    private readonly panel: vscode.WebviewPanel,
    html: string,
    private target: Target,
  ) {
    let wasVisible = panel.visible;
    const listeners = vscode.Disposable.from(
      this.mark,
      panel.webview.onDidReceiveMessage(this.receive.bind(this)),
      panel.onDidChangeViewState(() => {
        if (panel.visible && !wasVisible) void this.update();
        wasVisible = panel.visible;
      }),
      vscode.workspace.onDidChangeTextDocument(({ document }) => document.languageId === "futhark" && this.update()),
      vscode.workspace.onDidSaveTextDocument(({ languageId }) => languageId === "futhark" && this.update()),
      vscode.window.onDidChangeTextEditorSelection(this.followCursor.bind(this)),
    );
    panel.onDidDispose(() => {
      listeners.dispose();
      this.request?.cancel();
      [ExplorerPanel.current, this.isReady] = [undefined, false];
    });
    panel.webview.options = { enableScripts: true, localResourceRoots: [] };
    panel.webview.html = html;
  }

  private aim(target: Target): void {
    const { uri, entry, stage, at } = target;
    // An answer that is on its way may be about another file.
    this.request?.cancel();
    this.panel.title = `IR of ${vscode.Uri.parse(uri).path.replace(/^.*\//, "")}`;
    [this.target, this.wish] = [this.isReady ? { uri } : target, undefined];
    this.cursor = at && cursorAt(vscode.Uri.parse(at.uri), at.range);
    this.post({ kind: "show", uri, entry, stage });
  }

  private followCursor({ textEditor, kind }: vscode.TextEditorSelectionChangeEvent): void {
    // Typing moves the cursor too, and must not move the page.
    const isTyping = kind !== vscode.TextEditorSelectionChangeKind.Mouse && this.request !== undefined;
    if (kind !== undefined && !isTyping)
      this.post({ kind: "cursor", ...cursorAt(textEditor.document.uri, textEditor.selection) });
  }

  private async receive(message: ToEditor): Promise<void> {
    const { uri } = this.target;
    if (message.kind === "ready") {
      this.isReady = true;
      this.aim(this.target);
    } else if (message.kind === "want") {
      [this.wish, this.answer] = [{ entry: message.entry, stages: message.stages }, ""];
      await this.update();
    } else if (message.kind === "wantEarlier") {
      const stage = await this.connect()
        .then((client) => client.sendRequest(earlierStageRequest, message.wish))
        .catch(describe);
      this.post({ kind: "earlier", id: message.id, stage });
    } else if (message.kind === "selectTarget") {
      await vscode.commands.executeCommand(commands.selectTarget, {
        uri,
        entry: message.entry,
        target: message.target,
      });
    } else {
      this.mark.set(message.cursor);
      if (message.reveals) await this.mark.reveal(this.panel.viewColumn);
    }
  }

  private async update(): Promise<void> {
    if (!this.wish || !this.isReady || !this.panel.visible) return;
    this.request?.cancel();
    const [request, params] = [new vscode.CancellationTokenSource(), { uri: this.target.uri, ...this.wish }];
    this.request = request;
    this.post({ kind: "busy", isBusy: true });
    const message = await this.connect()
      .then((client) => client.sendRequest(exploreRequest, params, request.token))
      .then(
        (page): ToPage => ({ kind: "page", page }),
        (error: unknown): ToPage => ({ kind: "failure", message: describe(error) }),
      );
    if (request.token.isCancellationRequested) return;
    const answer = JSON.stringify(message);
    this.post(answer === this.answer ? { kind: "busy", isBusy: false } : message);
    if (this.cursor) this.post({ kind: "cursor", ...this.cursor });
    [this.request, this.cursor, this.answer] = [undefined, undefined, answer];
  }

  private post(message: ToPage): void {
    if (this.isReady) void this.panel.webview.postMessage(message);
  }
}

function describe(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function cursorAt(uri: vscode.Uri, { start, end }: NonNullable<Target["at"]>["range"]): Cursor {
  return { path: uri.fsPath, start: [start.line, start.character], end: [end.line, end.character] };
}
