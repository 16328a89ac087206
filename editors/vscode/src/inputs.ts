// Asks what an entry point should run on: one of its test cases, a data file, or typed arguments.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

import { commands, type EntryPoint, type Input, type Inputs, inputsRequest } from "./protocol";

interface Choice extends vscode.QuickPickItem {
  ask: () => Promise<Input | undefined>;
}

/** The command's argument, with the user's choice of input if it needs one. Undefined if the user backs out. */
export async function withInput(
  client: LanguageClient,
  command: string,
  entryPoint: EntryPoint,
): Promise<(EntryPoint & { input?: Input }) | undefined> {
  const takingInput: string[] = [commands.selectInput, commands.run, commands.toggleLive];
  if (!takingInput.includes(command)) return entryPoint;
  const inputs = await client.sendRequest(inputsRequest, entryPoint);
  if (inputs.selected && command !== commands.selectInput) return entryPoint;
  const input = await askForInput(client, entryPoint, inputs);
  return input && { ...entryPoint, input };
}

async function askForInput(client: LanguageClient, entryPoint: EntryPoint, inputs: Inputs): Promise<Input | undefined> {
  const choices: Choice[] = [
    ...inputs.cases.map((description, index) => ({
      label: `$(beaker) Case ${index + 1}`,
      description,
      ask: () => Promise.resolve({ case: index }),
    })),
    { label: "$(edit) Type the arguments…", ask: () => askForArguments(client, entryPoint, inputs) },
    { label: "$(file-binary) Choose a data file…", ask: () => askForFile(entryPoint) },
  ];
  const choice = await vscode.window.showQuickPick(choices, {
    title: `Input of ${entryPoint.entry}`,
    placeHolder: inputs.parameters,
    matchOnDescription: true,
  });
  return choice?.ask();
}

async function askForArguments(
  client: LanguageClient,
  entryPoint: EntryPoint,
  { parameters, selected }: Inputs,
): Promise<Input | undefined> {
  const typed = await vscode.window.showInputBox({
    title: parameters,
    prompt: "Write each argument as a value, or as a type to fill at random.",
    placeHolder: "2000i64 [10000]f32",
    value: selected && "arguments" in selected ? selected.arguments : "",
    validateInput: async (text) =>
      (await client.sendRequest(inputsRequest, { ...entryPoint, input: { arguments: text } })).refusal,
  });
  return typed === undefined ? undefined : { arguments: typed };
}

async function askForFile({ uri }: EntryPoint): Promise<Input | undefined> {
  const defaultUri = vscode.Uri.joinPath(vscode.Uri.parse(uri), "..");
  const [file] = (await vscode.window.showOpenDialog({ title: "Data file", defaultUri })) ?? [];
  return file && { file: file.fsPath };
}
