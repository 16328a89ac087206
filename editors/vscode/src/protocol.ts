// What the server adds to LSP. `docs/editors.md` describes each message.

import { NotificationType, type Position, type Range, RequestType } from "vscode-languageclient/node";

import type { EarlierWish, Page, StageText, Wish } from "../explorer/model";

/** Commands of the server for which the extension has a better interface than plain LSP offers. */
export const commands = {
  run: "futharkLens.run",
  selectInput: "futharkLens.selectInput",
  toggleLive: "futharkLens.toggleLive",
  selectTarget: "futharkLens.selectTarget",
  showIr: "futharkLens.showIr",
  openProfile: "futharkLens.openProfile",
  call: "futharkLens.call",
  showValue: "futharkLens.showValue",
  pickIteration: "futharkLens.pickIteration",
  drawValue: "futharkLens.drawValue",
} as const;

export interface EntryPoint {
  uri: string;
  entry: string;
}

export type Input = { case: number } | { file: string } | { arguments: string } | { script: string };

export interface Inputs {
  /** As in `m: i64, xs: []f32`. */
  parameters: string;
  cases: string[];
  selected: Input | null;
  /** Why the input in the request cannot be selected. */
  refusal: string | null;
}

/** A function that is no entry point, by the position of its name. */
export interface Callee {
  uri: string;
  position: Position;
}

/** What stands for such a function. */
export type Call = { test: EntryPoint } | { function: { expression: string; input?: Input } } | "nothing";

export interface Calls {
  /** The one in use, or else the function's own name. */
  expression: string;
  choices: { label: string; choice: Call }[];
  /** Why the choice in the request cannot be made. */
  refusal: string | null;
}

export interface TestedProgram {
  uri: string;
  tests: { id: string; entry: string; label: string; range: Range }[];
}

/** The extension only hands the setups on, from one server to the next. */
export const setupsNotification = new NotificationType<{ setups: unknown[] }>("futharkLens/didChangeSetups");
export const pageNotification = new NotificationType<{ uri: string }>("futharkLens/didChangePage");
export const inputsRequest = new RequestType<EntryPoint & { input?: Input }, Inputs, void>("futharkLens/inputs");
export const callsRequest = new RequestType<Callee & { choice?: Call }, Calls, void>("futharkLens/calls");
export const testsRequest = new RequestType<{ uri?: string }, TestedProgram[], void>("futharkLens/tests");
export const exploreRequest = new RequestType<Wish & { uri: string }, Page, void>("futharkLens/explore");
export const earlierStageRequest = new RequestType<EarlierWish, StageText, void>("futharkLens/earlierStage");
export const explorerPageRequest = new RequestType<object, string, void>("futharkLens/explorerPage");
