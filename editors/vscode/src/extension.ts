// The server says everything in standard LSP. The extension starts it, and improves on a few of its commands.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

import { provideDebugger, withDebugLenses } from "./debugger";
import { forgetReports, provideReports, refreshReport, showBeside } from "./documents";
import { withCall, withInput } from "./inputs";
import { ExplorerPanel } from "./panel";
import { type Callee, commands, type EntryPoint, pageNotification } from "./protocol";
import { warnOfRival } from "./rival";
import { createClient, sendSettings, serverCommand } from "./server";
import { TestView } from "./test-view";
import { pickIteration, showValue, type Variable } from "./values";

let running: LanguageClient | undefined;
let testView: TestView | undefined;

/** A client waits with its requests until its server has started. */
const connect = () => (running ? Promise.resolve(running) : Promise.reject(new Error("the server is not running")));

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const restart = async () => {
    await deactivate();
    await start(context);
  };
  context.subscriptions.push(
    warnOfRival(),
    provideReports(),
    provideDebugger(context, () => running),
    ExplorerPanel.restore(connect),
    vscode.commands.registerCommand("futharkLens.restart", restart),
    vscode.commands.registerTextEditorCommand("futharkLens.explore", ({ document, selection }) => {
      const uri = document.uri.toString();
      void ExplorerPanel.show(connect, { uri, at: { uri, range: selection } });
    }),
    vscode.commands.registerTextEditorCommand("futharkLens.switchTarget", (editor) => void switchTarget(editor)),
    vscode.commands.registerTextEditorCommand("futharkLens.chooseProfile", (editor) => void chooseProfile(editor)),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (!change.affectsConfiguration("futharkLens")) return;
      if (running?.isRunning() && !change.affectsConfiguration("futharkLens.serverPath")) await sendSettings(running);
      else await restart();
    }),
  );
  await start(context);
}

export async function deactivate(): Promise<void> {
  forgetReports();
  testView?.dispose();
  if (running?.isRunning()) await running.dispose();
}

/** As the lens does: that of the last entry point that starts before the cursor, or else of the first. */
async function switchTarget({ document, selection }: vscode.TextEditor): Promise<void> {
  const all = await vscode.commands.executeCommand<vscode.CodeLens[]>("vscode.executeCodeLensProvider", document.uri);
  const lenses = all.filter(({ command }) => command?.command === commands.selectTarget);
  const lens = lenses.findLast(({ range }) => range.start.line <= selection.active.line) ?? lenses[0];
  if (lens) await vscode.commands.executeCommand(commands.selectTarget, lens.command?.arguments?.[0]);
}

async function chooseProfile({ document }: vscode.TextEditor): Promise<void> {
  const [file] =
    (await vscode.window.showOpenDialog({
      title: "A file of futhark bench --profile --json, or a raw report",
      defaultUri: vscode.Uri.joinPath(document.uri, ".."),
    })) ?? [];
  const uri = document.uri.toString();
  if (file) await vscode.commands.executeCommand(commands.openProfile, { uri, path: file.fsPath });
}

async function start(context: vscode.ExtensionContext): Promise<void> {
  const client: LanguageClient = createClient(context, {
    window: { showDocument: (params) => showBeside(client, params) },
    // The server renews the lenses whenever a run ends or an input is chosen, which the explorer shows too.
    async provideCodeLenses(document, token, next) {
      ExplorerPanel.refresh();
      return withDebugLenses((await next(document, token)) ?? []);
    },
    async executeCommand(command, args, next): Promise<unknown> {
      if (command === commands.showIr) return ExplorerPanel.show(connect, args[0] as EntryPoint);
      if (command === commands.showValue) return showValue(client, args[0] as Variable);
      if (command === commands.pickIteration) return pickIteration(client, args[0] as Variable);
      const completed = await (command === commands.call
        ? withCall(client, args[0] as Callee)
        : withInput(client, command, args[0] as EntryPoint));
      return completed && next(command, [completed]);
    },
  });
  client.onNotification(pageNotification, ({ uri }) => {
    refreshReport(client.protocol2CodeConverter.asUri(uri));
  });
  running = client;
  try {
    await client.start();
    testView = new TestView(client, serverCommand(context));
    ExplorerPanel.refresh();
  } catch {
    void vscode.window.showErrorMessage(
      "The futhark-lens server did not start. Put it on PATH, or name it in the setting futharkLens.serverPath.",
    );
  }
}
