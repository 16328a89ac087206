// The cases and properties of `-- ==` blocks in VS Code's test view: a file, its entry points, and their tests.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

import { type TestedProgram, testsRequest } from "./protocol";
import { runTests } from "./test-run";

/** How many milliseconds a document rests before its tests are listed again. */
const pause = 300;

export class TestView {
  private readonly controller = vscode.tests.createTestController("futharkLens", "Futhark");
  private readonly subscriptions: { dispose(): void }[];
  private readonly timers = new Map<string, NodeJS.Timeout>();

  constructor(
    private readonly client: LanguageClient,
    server: string,
  ) {
    this.controller.resolveHandler = () => this.list();
    this.controller.refreshHandler = () => this.list();
    if (vscode.workspace.isTrusted) {
      const run = (request: vscode.TestRunRequest, token: vscode.CancellationToken) =>
        runTests(this.controller, server, request, token);
      this.controller.createRunProfile("Run", vscode.TestRunProfileKind.Run, run, true);
    }
    const watcher = vscode.workspace.createFileSystemWatcher("**/*.fut");
    const follow = ({ uri, languageId }: vscode.TextDocument) => {
      if (languageId === "futhark" && uri.scheme === "file") this.listSoon(uri);
    };
    this.subscriptions = [
      this.controller,
      watcher,
      ...[watcher.onDidCreate, watcher.onDidChange, watcher.onDidDelete].map((event) => event(this.listSoon)),
      vscode.workspace.onDidOpenTextDocument(follow),
      vscode.workspace.onDidCloseTextDocument(follow),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        follow(document);
      }),
    ];
    vscode.workspace.textDocuments.forEach(follow);
  }

  dispose(): void {
    this.timers.forEach(clearTimeout);
    for (const subscription of this.subscriptions) subscription.dispose();
  }

  private readonly listSoon = (uri: vscode.Uri): void => {
    clearTimeout(this.timers.get(uri.toString()));
    // A server that is stopping has no answer, and the next one lists the tests anew.
    const list = () => void this.list(uri).catch(() => undefined);
    this.timers.set(uri.toString(), setTimeout(list, pause));
  };

  /** Those of one file, or of the whole project. */
  private async list(uri?: vscode.Uri): Promise<void> {
    const params = uri ? { uri: this.client.code2ProtocolConverter.asUri(uri) } : {};
    const programs = (await this.client.sendRequest(testsRequest, params)).map((program) => this.item(program));
    const [program] = programs;
    if (!uri) this.controller.items.replace(programs.filter((item) => item.uri?.scheme === "file"));
    else if (program) this.controller.items.add(program);
    else this.controller.items.delete(uri.toString());
  }

  private item({ uri: spelt, tests }: TestedProgram): vscode.TestItem {
    const uri = this.client.protocol2CodeConverter.asUri(spelt);
    const program = this.controller.createTestItem(uri.toString(), vscode.workspace.asRelativePath(uri), uri);
    tests.forEach(({ id, entry, label, range }, position) => {
      const parent = program.children.get(entry) ?? this.controller.createTestItem(entry, entry, uri);
      // VS Code would draw an icon for `$(name)`.
      const test = this.controller.createTestItem(id, label.replaceAll("$(", "\\$("), uri);
      test.range = this.client.protocol2CodeConverter.asRange(range);
      test.sortText = String(position).padStart(6, "0");
      parent.children.add(test);
      program.children.add(parent);
    });
    return program;
  }
}
