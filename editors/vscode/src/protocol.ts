// What the server adds to LSP. `docs/editors.md` describes each message.

import { NotificationType, RequestType } from "vscode-languageclient/node";

import type { Page, Wish } from "../explorer/model";

/** Commands of the server for which the extension has a better interface than plain LSP offers. */
export const commands = {
  run: "futharkLens.run",
  selectInput: "futharkLens.selectInput",
  toggleLive: "futharkLens.toggleLive",
  selectTarget: "futharkLens.selectTarget",
  showIr: "futharkLens.showIr",
  openProfile: "futharkLens.openProfile",
} as const;

export interface EntryPoint {
  uri: string;
  entry: string;
}

export type Input = { case: number } | { file: string } | { arguments: string };

export interface Inputs {
  /** As in `m: i64, xs: []f32`. */
  parameters: string;
  cases: string[];
  selected: Input | null;
  /** Why the input in the request cannot be selected. */
  refusal: string | null;
}

/** The extension only hands the setups on, from one server to the next. */
export const setupsNotification = new NotificationType<{ setups: unknown[] }>("futharkLens/didChangeSetups");
export const pageNotification = new NotificationType<{ uri: string }>("futharkLens/didChangePage");
export const inputsRequest = new RequestType<EntryPoint & { input?: Input }, Inputs, void>("futharkLens/inputs");
export const exploreRequest = new RequestType<Wish & { uri: string }, Page, void>("futharkLens/explore");
export const explorerPageRequest = new RequestType<object, string, void>("futharkLens/explorerPage");
