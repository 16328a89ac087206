// Runs the tests that are chosen in the test view, with `futhark-lens test` on the saved files.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import * as vscode from "vscode";

/** A line of `futhark-lens test --json`. */
interface Result {
  /** Null if it is about the whole program. */
  id: string | null;
  title: string;
  outcome: "passed" | "failed" | "skipped";
  message: string;
  difference: { actual: string; expected: string } | null;
}

export async function runTests(
  controller: vscode.TestController,
  server: string,
  request: vscode.TestRunRequest,
  token: vscode.CancellationToken,
): Promise<void> {
  const leaves = (item: vscode.TestItem): vscode.TestItem[] => {
    if (request.exclude?.includes(item)) return [];
    return item.children.size === 0 ? [item] : members(item.children).flatMap(leaves);
  };
  const tests = (request.include ?? members(controller.items)).flatMap(leaves);
  const run = controller.createTestRun(request);
  for (const test of tests) run.enqueued(test);
  try {
    for (const path of new Set(tests.flatMap(({ uri }) => uri?.fsPath ?? []))) {
      const own = tests.filter(({ uri }) => uri?.fsPath === path);
      if (!token.isCancellationRequested) await runProgram(run, server, path, own, token);
    }
  } finally {
    run.end();
  }
}

function members(collection: vscode.TestItemCollection): vscode.TestItem[] {
  return [...collection].map(([, item]) => item);
}

async function runProgram(
  run: vscode.TestRun,
  server: string,
  path: string,
  tests: vscode.TestItem[],
  token: vscode.CancellationToken,
): Promise<void> {
  const pending = new Map(tests.map((test) => [test.id, test]));
  const only = tests.map(({ id }) => `--only=${id}`);
  const child = spawn(server, ["test", "--json", ...deviceOptions(), ...only, "--", path], { stdio: "pipe" });
  const cancellation = token.onCancellationRequested(() => child.kill());
  const [complaints, ended] = [text(child.stderr), once(child, "close").catch(String)];
  for (const test of tests) run.started(test);

  let ofProgram: Result | undefined;
  for await (const line of createInterface(child.stdout)) {
    const result = JSON.parse(line) as Result;
    const test = pending.get(result.id ?? "");
    if (test) record(run, test, result);
    else ofProgram = result;
    pending.delete(result.id ?? "");
    run.appendOutput(forTerminal(`${result.outcome} ${result.title}\n${result.message}`), undefined, test);
  }
  const [log, failure] = [await complaints, await ended];
  cancellation.dispose();
  if (log) run.appendOutput(forTerminal(log));

  // A program that is skipped or does not compile has one result for all its tests.
  const why =
    ofProgram?.message ?? (typeof failure === "string" ? failure : log || "The test is not in the saved file.");
  for (const test of pending.values()) {
    if (token.isCancellationRequested || ofProgram?.outcome === "skipped") run.skipped(test);
    else run.errored(test, new vscode.TestMessage(why));
  }
}

function record(run: vscode.TestRun, test: vscode.TestItem, { outcome, message, difference }: Result): void {
  if (outcome === "passed") run.passed(test);
  else if (outcome === "skipped") run.skipped(test);
  else {
    const failure = difference
      ? vscode.TestMessage.diff(message, difference.expected, difference.actual)
      : new vscode.TestMessage(message);
    if (test.uri && test.range) failure.location = new vscode.Location(test.uri, test.range);
    run.failed(test, failure);
  }
}

function forTerminal(lines: string): string {
  return `${lines.trimEnd()}\n`.replace(/\r?\n/g, "\r\n");
}

/** The settings that a run from a lens has too. */
function deviceOptions(): string[] {
  const settings = vscode.workspace.getConfiguration("futharkLens");
  const setting = (name: string) => settings.get(name, "").trim();
  const [device, gpu, futhark] = [setting("device"), setting("gpu"), setting("futharkPath")];
  // The command line refuses a GPU that the device cannot use, where the server ignores it.
  const isByName = /^futhark:(cuda|hip|opencl)$/.test(device) && !/^\d+$/.test(gpu);
  const takesGpu = gpu !== "" && (device === "auto" || device === "vulkan" || isByName);
  return [
    `--device=${device}`,
    `--timeout=${Math.ceil(settings.get("timeLimit", 600))}`,
    ...(takesGpu ? [`--gpu=${gpu}`] : []),
    ...(futhark ? [`--futhark=${futhark}`] : []),
  ];
}
