// Lets the user pick which of a variable's values its hover shows.

import * as vscode from "vscode";
import { type LanguageClient, type Location, RequestType } from "vscode-languageclient/node";

import type { EntryPoint } from "./protocol";

export interface Variable extends EntryPoint {
  at: Location;
  call?: number;
  iteration?: number[];
}

interface Level {
  name: string;
  index: number;
  count: number | null;
}

interface Observation {
  sentence: string;
  /** Empty if the run does not get there. */
  lines: string[];
  calls: string[];
  call: number;
  levels: Level[];
}

const valueRequest = new RequestType<Variable, Observation, void>("futharkLens/value");

export async function showValue(client: LanguageClient, variable: Variable): Promise<void> {
  const { sentence, lines } = await client.sendRequest(valueRequest, variable);
  if (lines.length === 0) return void vscode.window.showInformationMessage(plain(sentence));
  const { uri, range } = client.protocol2CodeConverter.asLocation(variable.at);
  const beside = vscode.window.visibleTextEditors.find(({ document }) => document.uri.toString() === uri.toString());
  const selection = new vscode.Range(range.start, range.start);
  await vscode.window.showTextDocument(uri, { selection, viewColumn: beside?.viewColumn });
  await vscode.commands.executeCommand("editor.action.hideHover");
  await vscode.commands.executeCommand("editor.action.showHover");
}

export async function pickIteration(client: LanguageClient, variable: Variable): Promise<void> {
  let seen = await client.sendRequest(valueRequest, variable);
  if (seen.calls.length > 1) {
    const calls = seen.calls.map((label, call) => ({ label, call, description: call === seen.call ? "shown" : "" }));
    const chosen = await vscode.window.showQuickPick(calls, { title: "Which call?" });
    if (!chosen) return;
    seen = await client.sendRequest(valueRequest, { ...variable, call: chosen.call });
    if (seen.lines.length === 0) return void vscode.window.showInformationMessage(plain(seen.sentence));
  }
  const iteration = await askForIteration(seen.levels);
  if (iteration) await showValue(client, { ...variable, call: seen.call, iteration });
}

async function askForIteration(levels: Level[]): Promise<number[] | undefined> {
  if (levels.length === 0) return [];
  const describe = ({ name, count }: Level) => plain(count === null ? name : `${name} (0..<${count})`);
  const typed = await vscode.window.showInputBox({
    title: "Which iteration?",
    prompt: `An index for ${levels.map(describe).join(", then for ")}.`,
    value: levels.map(({ index }) => index).join(", "),
    validateInput: (text) =>
      /^\s*\d{1,15}([\s,]+\d{1,15})*\s*$/.test(text) && indices(text).length <= levels.length
        ? undefined
        : `Write ${levels.length === 1 ? "an index" : `up to ${levels.length} indices, with commas between them`}.`,
  });
  return typed === undefined ? undefined : indices(typed);
}

function indices(text: string): number[] {
  return text.match(/\d+/g)?.map(Number) ?? [];
}

function plain(text: string): string {
  return text.replaceAll("`", "");
}
