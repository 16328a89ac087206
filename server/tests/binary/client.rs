//! An editor: starts the server on a project, and speaks LSP to it.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use tower_lsp::lsp_types::Url;

use crate::Project;

/// Only a test that would otherwise hang waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Editor {
    pub project: Project,
    pub server: Child,
    /// That of `main.fut`, which is open.
    pub uri: Url,
    version: i32,
    requests: i64,
    inbox: Receiver<Value>,
    /// What has arrived and has not been waited for yet.
    unread: VecDeque<Value>,
}

impl Editor {
    pub fn open(main: &str) -> Editor {
        Editor::with(Project::new(main), json!({}), json!({ "device": "cpu" }))
    }

    /// With what every current editor can do, and these capabilities too.
    pub fn with(project: Project, mut capabilities: Value, options: Value) -> Editor {
        capabilities["window"]["showDocument"] = json!({ "support": true });
        capabilities["textDocument"] = json!({
            "codeLens": {},
            "documentSymbol": { "hierarchicalDocumentSymbolSupport": true },
            "signatureHelp": { "signatureInformation": { "parameterInformation": { "labelOffsetSupport": true } } },
        });
        capabilities["workspace"] = json!({
            "applyEdit": true,
            "codeLens": { "refreshSupport": true },
            "workspaceEdit": { "documentChanges": true },
        });
        Editor::with_only(project, capabilities, options)
    }

    pub fn with_only(project: Project, capabilities: Value, options: Value) -> Editor {
        let mut server = project.command().args(["lsp", "--stdio"]).spawn().unwrap();
        let (mut output, (sender, inbox)) = (BufReader::new(server.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || std::iter::from_fn(|| read_message(&mut output)).try_for_each(|it| sender.send(it)));
        let uri = Url::from_file_path(project.path("main.fut")).unwrap();
        let mut editor = Editor { project, server, uri, version: 1, requests: 0, inbox, unread: VecDeque::new() };

        editor.request(
            "initialize",
            json!({ "rootUri": editor.uri_of("."), "capabilities": capabilities, "initializationOptions": options }),
        );
        editor.notify("initialized", json!({}));
        editor.open_file("main.fut", &editor.project.read("main.fut"));
        editor
    }

    pub fn uri_of(&self, name: &str) -> Url {
        self.uri.join(name).unwrap()
    }

    pub fn open_file(&mut self, name: &str, text: &str) {
        let document = json!({ "uri": self.uri_of(name), "languageId": "futhark", "version": 1, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn write_frame(&mut self, body: &[u8]) {
        self.write(&[format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat());
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.write_frame(message.to_string().as_bytes());
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    /// Gives the request's id.
    pub fn ask(&mut self, method: &str, params: Value) -> i64 {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }));
        self.requests
    }

    pub fn reply(&mut self, id: i64) -> Value {
        self.wait(|message| message["id"] == id && message.get("method").is_none())
    }

    /// Gives the result, which there must be.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params);
        let reply = self.reply(id);
        reply.get("result").unwrap_or_else(|| panic!("{method} gave {reply}")).clone()
    }

    /// The earliest message that is wanted.
    pub fn wait(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(position) = self.unread.iter().position(&wanted) {
                return self.unread.remove(position).unwrap();
            }
            let message = self.inbox.recv_timeout(PATIENCE);
            self.unread.push_back(message.unwrap_or_else(|why| panic!("{why}, with this unread: {:#?}", self.unread)));
        }
    }

    /// The parameters of the server's next message with this method. A request gets `result` for an answer.
    pub fn expect(&mut self, method: &str, result: Value) -> Value {
        let message = self.wait(|message| message["method"] == method);
        if let Some(id) = message.get("id") {
            self.send(json!({ "id": id, "result": result }));
        }
        message["params"].clone()
    }

    /// The next diagnostics of the newest version of `main.fut`.
    pub fn diagnostics(&mut self) -> Value {
        self.diagnostics_of("main.fut", json!(self.version))
    }

    pub fn diagnostics_of(&mut self, name: &str, version: Value) -> Value {
        let uri = json!(self.uri_of(name));
        let is_wanted = |params: &Value| params["uri"] == uri && params["version"] == version;
        let report = self.wait(|it| it["method"] == "textDocument/publishDiagnostics" && is_wanted(&it["params"]));
        report["params"]["diagnostics"].clone()
    }

    /// Each change is a line, the columns from and to, and the new text.
    pub fn edit(&mut self, changes: &[(u32, u32, u32, &str)]) {
        self.version += 1;
        let change =
            |&(line, from, to, text): &(u32, u32, u32, &str)| json!({ "range": range(line, from, to), "text": text });
        let (document, changes) = (json!({ "uri": self.uri, "version": self.version }), changes.iter().map(change));
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": Value::from_iter(changes) }),
        );
    }

    /// The parameters of a request about a position in `main.fut`.
    pub fn at(&self, line: u32, column: u32) -> Value {
        json!({
            "textDocument": { "uri": self.uri },
            "position": { "line": line, "character": column },
            "range": range(line, column, column),
            "context": { "diagnostics": [] },
        })
    }

    pub fn hover(&mut self, line: u32, column: u32) -> String {
        self.request("textDocument/hover", self.at(line, column))["contents"]["value"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    /// The labels of all inlay hints, on a line each.
    pub fn hints(&mut self) -> String {
        let all = json!({ "start": { "line": 0, "character": 0 }, "end": { "line": 9999, "character": 0 } });
        let hints =
            self.request("textDocument/inlayHint", json!({ "textDocument": { "uri": self.uri }, "range": all }));
        hints.as_array().unwrap().iter().map(|hint| format!("{}\n", hint["label"].as_str().unwrap())).collect()
    }

    pub fn ir(&mut self, stage: &str) -> Value {
        self.request("futharkLens/ir", json!({ "textDocument": { "uri": self.uri }, "stage": stage }))
    }

    /// A command on `main`, with any further arguments.
    pub fn execute(&mut self, verb: &str, mut arguments: Value) {
        (arguments["uri"], arguments["entry"]) = (json!(self.uri), json!("main"));
        self.request(
            "workspace/executeCommand",
            json!({ "command": format!("futharkLens.{verb}"), "arguments": [arguments] }),
        );
    }

    /// The titles of all lenses, on a line each, once they mention all the pieces.
    pub fn lenses_with(&mut self, pieces: &[&str]) -> String {
        loop {
            let lenses = self.request("textDocument/codeLens", self.at(0, 0));
            let title = |lens: &Value| format!("{}\n", lens["command"]["title"].as_str().unwrap());
            let titles: String = lenses.as_array().unwrap().iter().map(title).collect();
            if pieces.iter().all(|piece| titles.contains(piece)) {
                return titles;
            }
            println!("waiting for {pieces:?} in {titles:?}");
            self.expect("workspace/codeLens/refresh", Value::Null);
        }
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        _ = self.server.wait();
    }
}

pub fn range(line: u32, from: u32, to: u32) -> Value {
    json!({ "start": { "line": line, "character": from }, "end": { "line": line, "character": to } })
}

fn read_message(output: &mut impl BufRead) -> Option<Value> {
    let mut headers = output.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = headers.next()?.strip_prefix("Content-Length: ")?.parse().ok()?;
    headers.for_each(drop);
    serde_json::from_reader(output.take(length)).ok()
}
