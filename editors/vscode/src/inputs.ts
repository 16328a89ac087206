// Asks what an entry point should run on, and how a library's function should be called.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

import { type Call, type Callee, callsRequest, commands, type EntryPoint, type Input, inputsRequest } from "./protocol";

interface Choice<T> extends vscode.QuickPickItem {
  ask: () => Promise<T | undefined>;
}

/** What the user is asked to give an input for. */
interface Subject {
  uri: string;
  title: string;
  selected: Input | null;
  refusal: (input: Input) => Promise<string | null>;
}

/** The command's argument, with the user's choice of input if it needs one. Undefined if the user backs out. */
export async function withInput(
  client: LanguageClient,
  command: string,
  entryPoint: EntryPoint,
): Promise<(EntryPoint & { input?: Input }) | undefined> {
  const takingInput: string[] = [commands.selectInput, commands.run, commands.toggleLive];
  if (!takingInput.includes(command)) return entryPoint;
  const { parameters, cases, selected } = await client.sendRequest(inputsRequest, entryPoint);
  if (selected && command !== commands.selectInput) return entryPoint;
  const refusal = async (input: Input) => (await client.sendRequest(inputsRequest, { ...entryPoint, input })).refusal;
  const choices: Choice<Input>[] = [
    ...cases.map((description, index) => ({
      label: `$(beaker) Case ${index + 1}`,
      description,
      ask: () => Promise.resolve({ case: index }),
    })),
    ...ownInputs({ uri: entryPoint.uri, title: parameters, selected, refusal }),
  ];
  const input = await pick(choices, `Input of ${entryPoint.entry}`, parameters);
  return input && { ...entryPoint, input };
}

/** The argument of the command `call`, with the user's choice. Undefined if the user backs out. */
export async function withCall(
  client: LanguageClient,
  callee: Callee,
): Promise<(Callee & { choice: Call }) | undefined> {
  const { expression, choices } = await client.sendRequest(callsRequest, callee);
  const typed = { label: "$(edit) Call it on arguments…", ask: () => askForCall(client, callee, expression) };
  const ready = choices.map(({ label, choice }) => ({ label, ask: () => Promise.resolve(choice) }));
  const choice = await pick<Call>([typed, ...ready], "Explain and run", expression);
  return choice && { ...callee, choice };
}

async function askForCall(client: LanguageClient, callee: Callee, value: string): Promise<Call | undefined> {
  const expression = await vscode.window.showInputBox({
    title: "Function",
    prompt: "Apply it to any functions that it takes. Its other arguments come next.",
    value,
    valueSelection: [value.length, value.length],
  });
  if (!expression) return undefined;
  const refusal = async (input: Input) =>
    (await client.sendRequest(callsRequest, { ...callee, choice: { function: { expression, input } } })).refusal;
  const subject = { uri: callee.uri, title: expression, selected: null, refusal };
  const input = await pick(ownInputs(subject), `Input of ${expression}`, "");
  return input && { function: { expression, input } };
}

async function pick<T>(choices: Choice<T>[], title: string, placeHolder: string): Promise<T | undefined> {
  const choice = await vscode.window.showQuickPick(choices, { title, placeHolder, matchOnDescription: true });
  return choice?.ask();
}

/** Those that are no test case. */
function ownInputs(subject: Subject): Choice<Input>[] {
  const { uri, selected } = subject;
  const askForArguments = () =>
    askForText(subject, (text) => ({ arguments: text }), {
      prompt: "Write each argument as a value, or as a type to fill at random.",
      placeHolder: "2000i64 [10000]f32",
      value: selected && "arguments" in selected ? selected.arguments : "",
    });
  const askForScript = () =>
    askForText(subject, (script) => ({ script }), {
      prompt: "Write a Futhark expression that gives the argument, or a tuple of them. It is not timed.",
      placeHolder: "(2000, tabulate 10000 f32.i64)",
      value: selected && "script" in selected ? selected.script : "",
    });
  return [
    { label: "$(edit) Type the arguments…", ask: askForArguments },
    { label: "$(symbol-function) Compute them with an expression…", ask: askForScript },
    { label: "$(file-binary) Choose a data file…", ask: () => askForFile(uri) },
  ];
}

async function askForText(
  { title, refusal }: Subject,
  asInput: (text: string) => Input,
  options: vscode.InputBoxOptions,
): Promise<Input | undefined> {
  const typed = await vscode.window.showInputBox({
    ...options,
    title,
    validateInput: (text) => refusal(asInput(text)),
  });
  return typed === undefined ? undefined : asInput(typed);
}

async function askForFile(uri: string): Promise<Input | undefined> {
  const defaultUri = vscode.Uri.joinPath(vscode.Uri.parse(uri), "..");
  const [file] = (await vscode.window.showOpenDialog({ title: "Data file", defaultUri })) ?? [];
  return file && { file: file.fsPath };
}
