//! Documents, diagnostics and the transport.

use serde_json::{Value, json};
use tower_lsp::lsp_types::Url;

use crate::client::{Editor, range};
use crate::{Project, assert_mentions};

const INCREMENT: &str = "entry main (xs: []i32) =\n  map (+ 1) xs\n";

#[test]
fn every_version_gets_its_diagnostics() {
    let mut editor = Editor::open(INCREMENT);
    assert_eq!(editor.diagnostics(), json!([]));
    editor.edit(&[(1, 9, 10, "2")]);
    assert_eq!(editor.diagnostics(), json!([]));
    editor.edit(&[(1, 12, 14, "ys")]);
    let diagnostics = editor.diagnostics();
    let error = diagnostics.as_array().unwrap().iter().find(|it| it["severity"] == 1).unwrap();
    assert_eq!(error["range"], range(1, 12, 14));
    editor.edit(&[]);
    assert_eq!(editor.diagnostics(), diagnostics);
}

#[test]
fn findings_of_the_passes_follow_in_a_second_report() {
    let mut editor = Editor::open("entry main (x: f32) = intrinsics.not x");
    assert_eq!(editor.diagnostics(), json!([]));
    assert_eq!(editor.diagnostics()[0]["code"], "not-supported");
    assert_eq!(editor.ir("expand")["failures"][0]["location"]["range"], range(0, 22, 38));
}

#[test]
fn a_request_sees_every_edit_before_it() {
    let mut editor = Editor::open("entry main (x: i32) = x + 100");
    for number in 101..160 {
        editor.edit(&[(0, 26, 29, &number.to_string())]);
        editor.ask("textDocument/hover", editor.at(0, 22));
    }
    let ir = editor.ir("soacs");
    assert_mentions(ir["text"].as_str().unwrap(), &["159i32"]);
    assert_eq!(ir["version"], 60);
}

#[test]
fn changes_in_one_message_apply_in_turn() {
    let mut editor = Editor::open("entry main (x: i32) = x\r\n");
    editor.edit(&[(0, 23, 99, "\r\n + 2"), (1, 3, 4, "7"), (50, 0, 0, " * 3")]);
    assert_eq!(editor.diagnostics(), json!([]));
    assert_mentions(editor.ir("soacs")["text"].as_str().unwrap(), &["21i32"]);
}

#[test]
fn positions_count_in_the_encoding_that_was_agreed() {
    for (offered, column) in [(json!(["utf-16"]), 18), (json!(["utf-8", "utf-16"]), 21)] {
        let project = Project::new("def pair = (\"å😀\", oops)");
        let mut editor = Editor::with(project, json!({ "general": { "positionEncodings": offered } }), json!({}));
        assert_eq!(editor.diagnostics()[0]["range"], range(0, column + 1, column + 5));
        editor.edit(&[(0, column + 1, column + 5, "true")]);
        assert_eq!(editor.diagnostics(), json!([]));
    }
}

#[test]
fn the_ir_is_what_the_command_prints_with_links_beside_it() {
    let mut editor = Editor::open(INCREMENT);
    let ir = editor.ir("expand");
    assert_eq!(ir["text"], editor.project.run("ir main.fut", "").stdout);
    let line = ir["text"].as_str().unwrap().lines().position(|line| line.contains(" map (")).unwrap();
    let source = &ir["sources"][ir["lines"][line].as_u64().unwrap() as usize];
    assert_eq!(*source, json!({ "uri": editor.uri, "range": range(1, 2, 14) }));
}

fn importer() -> Editor {
    let project = Project::new("import \"scale\"\nentry main (x: i32) = factor * x");
    project.write("scale.fut", "def factor = 11i32");
    let mut editor = Editor::with(project, json!({}), json!({}));
    assert_eq!(editor.diagnostics(), json!([]));
    editor
}

#[test]
fn an_unsaved_buffer_overrides_the_disk_until_it_is_closed() {
    let mut editor = importer();
    editor.open_file("scale.fut", "def factor = true");
    assert_eq!(editor.diagnostics()[0]["severity"], 1);
    editor.notify("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri_of("scale.fut") } }));
    assert_eq!(editor.diagnostics(), json!([]));
    assert_mentions(editor.ir("soacs")["text"].as_str().unwrap(), &["11i32"]);
}

#[test]
fn changes_on_disk_are_picked_up() {
    let mut editor = importer();
    let changed = json!({ "changes": [{ "uri": editor.uri_of("scale.fut"), "type": 2 }] });
    editor.project.write("scale.fut", "def factor : i32 = nothing");
    editor.notify("workspace/didChangeWatchedFiles", changed.clone());
    assert_eq!(editor.diagnostics_of("scale.fut", Value::Null)[0]["range"], range(0, 19, 26));

    std::fs::remove_file(editor.project.path("scale.fut")).unwrap();
    editor.notify("workspace/didChangeWatchedFiles", changed);
    assert_eq!(editor.diagnostics_of("scale.fut", Value::Null), json!([]));
    assert_eq!(editor.diagnostics()[0]["range"]["start"]["line"], 0);
}

#[test]
fn the_editor_is_told_to_ask_again_when_an_import_changes() {
    let mut editor = importer();
    editor.project.write("scale.fut", "def factor = 12i32");
    editor.notify("workspace/didChangeWatchedFiles", json!({ "changes": [] }));
    assert_eq!(editor.expect("workspace/codeLens/refresh", Value::Null), Value::Null);
}

#[test]
fn a_folder_can_join_and_leave_the_workspace() {
    let (mut editor, other) = (Editor::open(""), Project::new("def elsewhere = 1i32"));
    let folders = json!([{ "uri": Url::from_file_path(other.path("")).unwrap(), "name": "" }]);
    for (event, count) in
        [(json!({ "added": folders, "removed": [] }), 1), (json!({ "added": [], "removed": folders }), 0)]
    {
        editor.notify("workspace/didChangeWorkspaceFolders", json!({ "event": event }));
        assert_eq!(editor.request("workspace/symbol", json!({ "query": "else" })).as_array().unwrap().len(), count);
    }
}

#[test]
fn an_editor_is_sent_only_what_it_says_that_it_understands() {
    let capabilities = json!({ "textDocument": { "hover": { "contentFormat": ["plaintext"] } } });
    let mut editor = Editor::with_only(Project::new(INCREMENT), capabilities, json!({}));
    assert_eq!(editor.request_at("hover", (1, 12), json!({}))["contents"]["kind"], "plaintext");
    assert_eq!(editor.request_at("documentSymbol", (0, 0), json!({}))[0]["location"]["range"], range(0, 6, 10));
    assert_eq!(
        editor.request_at("signatureHelp", (1, 12), json!({}))["signatures"][0]["parameters"][1]["label"],
        "(as: [n]a)"
    );
    let edit = editor.request_at("rename", (1, 12), json!({ "newName": "ys" }));
    assert_eq!(edit["changes"][editor.uri.as_str()][1]["range"], range(1, 12, 14));
    editor.execute("showIr", json!({}));
    assert_mentions(&editor.expect("window/showMessage", Value::Null).to_string(), &["Written to", "expand.futir"]);
}

#[test]
fn only_exit_is_accepted_after_a_shutdown() {
    let mut editor = Editor::open(INCREMENT);
    let again = editor.ask("initialize", json!({ "capabilities": {} }));
    assert_eq!(editor.reply(again)["error"]["code"], -32600);
    editor.request("shutdown", Value::Null);
    assert_eq!(editor.request_at("hover", (1, 12), json!({}))["code"], -32600);
}

#[test]
fn an_import_cycle_is_an_error_like_any_other() {
    let mut editor = importer();
    editor.open_file("scale.fut", "import \"main\"\ndef factor = 2i32");
    assert_mentions(&editor.diagnostics_of("scale.fut", json!(1)).to_string(), &["cycle"]);
    assert_mentions(&editor.hover(1, 31), &["x: i32"]);
}

#[test]
fn a_file_is_the_same_however_its_uri_is_escaped() {
    let mut editor = Editor::open("");
    editor.open_file("a%2Bb.fut", "entry main (x: i32) = x");
    let ir = editor
        .request("futharkLens/ir", json!({ "textDocument": { "uri": editor.uri_of("a+b.fut") }, "stage": "soacs" }));
    assert_eq!(ir["version"], 1);
}

#[test]
fn a_bad_frame_gets_an_error_and_the_server_goes_on() {
    let mut editor = Editor::open(INCREMENT);
    let frames: [(&[u8], i32); 5] = [
        (b"{\"jsonrpc\":", -32700),
        (b"\"\xff\"", -32700),
        (br#"{"jsonrpc":"2.0","method":"x","params":["\ud83d"]}"#, -32700),
        (b"[1, 2]", -32600),
        (br#"{"method":7}"#, -32600),
    ];
    for (frame, code) in frames {
        editor.write_frame(frame);
        assert_eq!(editor.wait(|message| message.get("error").is_some())["error"]["code"], code);
    }
    editor.write(b"no header at all\r\n\r\nContent-Length: 2\r\n\r\n{} and more than was announced");
    editor.write(b"Content-Length: 99999999999\r\n\r\n");
    editor.write_frame(br#"{"id":54321,"method":"lacks the version"}"#);
    assert_eq!(editor.reply(54321)["error"]["code"], -32600);
    editor.send(json!({ "id": 12345, "result": null }));
    assert_mentions(&editor.hover(1, 12), &["xs: ["]);
}

#[test]
fn a_bad_request_gets_its_error_code() {
    let mut editor = Editor::open(INCREMENT);
    let document = json!({ "uri": editor.uri });
    for (method, params, code) in [
        ("$/unknown", json!({}), -32601),
        ("futharkLens/ir", json!({ "textDocument": document, "stage": "assembly" }), -32602),
        ("futharkLens/ir", json!({ "textDocument": document, "entry": "absent" }), -32803),
        ("workspace/executeCommand", json!({ "command": "futharkLens.run", "arguments": [] }), -32602),
    ] {
        let id = editor.ask(method, params);
        assert_eq!(editor.reply(id)["error"]["code"], code, "{method}");
    }
}

#[test]
fn every_request_of_a_cancellation_storm_is_answered() {
    let mut editor = Editor::open(INCREMENT);
    let methods = ["textDocument/hover", "textDocument/codeAction", "textDocument/inlayHint", "futharkLens/ir"];
    let mut ids = Vec::new();
    for (round, method) in (0..200).zip(methods.iter().cycle()) {
        ids.push(editor.ask(method, editor.at(1, 3)));
        editor.notify("$/cancelRequest", json!({ "id": ids.last() }));
        editor.edit(&[(1, 9, 10, &(round % 9 + 1).to_string())]);
    }
    for id in ids {
        let code = editor.reply(id)["error"]["code"].as_i64();
        assert!(matches!(code, None | Some(-32800 | -32801)), "{code:?}");
    }
    assert_eq!(editor.diagnostics(), json!([]));
    assert_mentions(&editor.hover(1, 3), &["main.map#1"]);
}

#[test]
fn exit_ends_the_server_while_its_input_is_open() {
    for (shutdown, status) in [(Some(Value::Null), 0), (Some(json!({})), 0), (None, 1)] {
        let mut editor = Editor::open(INCREMENT);
        shutdown.inspect(|params| assert_eq!(editor.request("shutdown", params.clone()), Value::Null));
        editor.send(json!({ "method": "exit" }));
        let _input = editor.server.stdin.take();
        assert_eq!(editor.server.wait().unwrap().code(), Some(status));
    }
}

#[test]
fn the_ir_opens_as_a_read_only_document_that_goes_with_the_server() {
    let mut editor = Editor::open(INCREMENT);
    editor.execute("showIr", json!({ "stage": "fuse", "at": { "uri": editor.uri, "range": range(1, 2, 14) } }));
    let shown = editor.expect("window/showDocument", json!({ "success": true }));
    let path = editor.uri.join(shown["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap();
    let (text, line) = (std::fs::read_to_string(&path).unwrap(), shown["selection"]["start"]["line"].as_u64().unwrap());
    assert_mentions(text.lines().nth(line as usize).unwrap(), &[" map ("]);
    assert!(path.metadata().unwrap().permissions().readonly());
    drop(editor);
    assert!(!path.exists());
}

/// Windows refuses to rename over a read-only file. On any system, a handle shows what the old page last was.
#[test]
fn a_page_is_writable_at_the_moment_that_it_is_replaced() {
    let mut editor = Editor::open(INCREMENT);
    let show = |editor: &mut Editor| {
        editor.execute("showIr", json!({}));
        let shown = editor.expect("window/showDocument", json!({ "success": true }));
        editor.uri.join(shown["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap()
    };
    let path = show(&mut editor);
    let old = std::fs::File::open(&path).unwrap();
    editor.edit(&[(1, 2, 14, "map (+ 777) xs")]);
    assert_eq!(show(&mut editor), path);
    assert_mentions(&std::fs::read_to_string(&path).unwrap(), &["777"]);
    assert!(path.metadata().unwrap().permissions().readonly());
    assert!(!old.metadata().unwrap().permissions().readonly());
}
