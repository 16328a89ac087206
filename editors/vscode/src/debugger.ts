// Starts `futhark-lens dap` from a lens above each entry point, or from a launch configuration.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

import { withInput } from "./inputs";
import { commands, type EntryPoint, inputsRequest } from "./protocol";
import { serverCommand } from "./server";

const type = "futhark";
const command = "futharkLens.debug";

export function provideDebugger(
  context: vscode.ExtensionContext,
  client: () => LanguageClient | undefined,
): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.debug.registerDebugAdapterDescriptorFactory(type, {
      createDebugAdapterDescriptor: () => new vscode.DebugAdapterExecutable(serverCommand(context), ["dap"]),
    }),
    vscode.debug.registerDebugConfigurationProvider(type, {
      // Without a launch.json, it is empty.
      resolveDebugConfiguration: (_, given) => ({ program: "${file}", ...given, ...(given.type ? {} : launch) }),
    }),
    vscode.commands.registerCommand(command, async (entryPoint: EntryPoint) => {
      const running = client();
      if (running) await debug(running, entryPoint);
    }),
  );
}

/** Adds one after each lens that shows the IR of an entry point. */
export function withDebugLenses(lenses: vscode.CodeLens[]): vscode.CodeLens[] {
  return lenses.flatMap((lens) => {
    const entryPoint = lens.command?.arguments?.[0] as (EntryPoint & { at?: unknown }) | undefined;
    if (lens.command?.command !== commands.showIr || !entryPoint || entryPoint.at) return [lens];
    return [lens, new vscode.CodeLens(lens.range, { title: "Debug", command, arguments: [entryPoint] })];
  });
}

const launch = { type, request: "launch", name: "Debug Futhark" };

async function debug(client: LanguageClient, entryPoint: EntryPoint): Promise<void> {
  const chosen = await withInput(client, commands.run, entryPoint);
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(entryPoint.uri));
  // The debugger reads the program from the disk.
  if (!chosen || !(await vscode.workspace.saveAll(false))) return;
  const hasBreakpoint = vscode.debug.breakpoints.some(
    (it) => it.enabled && it instanceof vscode.SourceBreakpoint && it.location.uri.path.endsWith(".fut"),
  );
  await vscode.debug.startDebugging(vscode.workspace.getWorkspaceFolder(document.uri), {
    ...launch,
    name: `Debug ${entryPoint.entry}`,
    program: document.uri.fsPath,
    entry: entryPoint.entry,
    input: chosen.input ?? (await client.sendRequest(inputsRequest, entryPoint)).selected,
    // It would otherwise be over before anything is seen.
    stopOnEntry: !hasBreakpoint && !document.getText().includes("#[break]"),
  });
}
