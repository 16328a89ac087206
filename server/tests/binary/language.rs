//! The everyday requests: that each is offered, and how its answer is put.

use expect_test::expect;
use serde_json::{Value, json};
use tower_lsp::lsp_types::Url;

use crate::client::{Editor, range};
use crate::{Project, assert_mentions};

const MAIN: &str = "\
import \"scale\"
def grow (xs: *[]i32) =
  let ys = (\"😀\", xs with [0] = factor).1
  in map (* factor) ys
";

fn editor() -> Editor {
    let project = Project::new(MAIN);
    project.write("scale.fut", "-- | How much.\ndef factor = 11i32");
    project.write("unopened.fut", "import \"scale\"\ndef twice = 2 * factor");
    Editor::with(project, json!({}), json!({ "device": "cpu" }))
}

impl Editor {
    /// A request about a position, with any further parameters. Gives the result or the error.
    pub fn request_at(&mut self, method: &str, (line, column): (u32, u32), further: Value) -> Value {
        let mut params = self.at(line, column);
        params["context"] =
            json!({ "diagnostics": [], "includeDeclaration": true, "triggerKind": 1, "isRetrigger": false });
        params["positions"] = json!([params["position"]]);
        params["options"] = json!({ "tabSize": 2, "insertSpaces": true });
        further.as_object().into_iter().flatten().for_each(|(key, value)| params[key] = value.clone());
        let id = self.ask(&format!("textDocument/{method}"), params);
        let reply = self.reply(id);
        reply.get("result").unwrap_or(&reply["error"]).clone()
    }

    fn location(&self, name: &str, line: u32, from: u32, to: u32) -> Value {
        json!({ "uri": self.uri_of(name), "range": range(line, from, to) })
    }
}

#[test]
fn completion_and_signature_help() {
    let mut editor = editor();
    let list = editor.request_at("completion", (3, 15), json!({}));
    let expected = json!({
        "label": "factor",
        "kind": 21,
        "detail": "factor : i32",
        "documentation": { "kind": "markdown", "value": "How much." },
        "sortText": "000",
        "textEdit": { "range": range(3, 12, 15), "newText": "factor" },
    });
    assert_eq!(list["items"][0], expected);
    let after_bracket = json!({ "context": { "triggerKind": 2, "triggerCharacter": "[" } });
    assert_eq!(editor.request_at("completion", (2, 27), after_bracket)["items"], json!([]));

    let help = editor.request_at("signatureHelp", (3, 20), json!({}));
    assert_eq!(help["signatures"][0]["label"], "map (f: a -> x) (as: [n]a) : *[n]x");
    assert_eq!(help["signatures"][0]["parameters"][1]["label"], json!([16, 26]));
    assert_eq!(help["activeParameter"], 1);
}

#[test]
fn definitions_references_and_highlights() {
    let mut editor = editor();
    let definition = editor.location("scale.fut", 1, 4, 10);
    assert_eq!(editor.request_at("definition", (3, 12), json!({})), json!([definition]));
    assert_eq!(editor.request_at("implementation", (3, 12), json!({})), json!([definition]));
    let uses = [editor.location("main.fut", 2, 32, 38), editor.location("main.fut", 3, 12, 18)];
    let expected = json!([uses[0], uses[1], definition, editor.location("unopened.fut", 1, 16, 22)]);
    assert_eq!(editor.request_at("references", (3, 12), json!({})), expected);
    let expected = json!([{ "range": range(2, 6, 8), "kind": 3 }, { "range": range(3, 20, 22), "kind": 2 }]);
    assert_eq!(editor.request_at("documentHighlight", (3, 21), json!({})), expected);
}

#[test]
fn a_definition_in_the_prelude_opens_as_a_file_that_is_understood() {
    let mut editor = editor();
    let target = editor.request_at("definition", (3, 6), json!({}))[0].clone();
    let uri = Url::parse(target["uri"].as_str().unwrap()).unwrap();
    let (text, start) = (std::fs::read_to_string(uri.to_file_path().unwrap()).unwrap(), &target["range"]["start"]);
    assert!(text.lines().nth(start["line"].as_u64().unwrap() as usize).unwrap().starts_with("def map "));

    editor.open_file(uri.as_str(), &text);
    assert_eq!(editor.diagnostics_of(uri.as_str(), json!(1)), json!([]));
    let hover = editor.request_at("hover", (0, 0), json!({ "textDocument": { "uri": uri }, "position": start }));
    assert_mentions(&hover.to_string(), &["map 'a [n] 'x"]);
}

#[test]
fn a_rename_edits_the_text_that_is_on_the_disk_now() {
    let mut editor = editor();
    assert_eq!(editor.request_at("prepareRename", (3, 14), json!({})), range(3, 12, 18));
    assert_eq!(editor.request_at("references", (3, 14), json!({})).as_array().unwrap().len(), 4);
    editor.project.write("unopened.fut", "import \"scale\"\n\ndef same = factor");
    let changes = editor.request_at("rename", (3, 14), json!({ "newName": "gain" }))["documentChanges"].clone();
    assert_eq!(changes[0]["textDocument"], json!({ "uri": editor.uri, "version": 1 }));
    assert_eq!(changes[2]["edits"], json!([{ "range": range(2, 11, 17), "newText": "gain" }]));

    let refusal = editor.request_at("rename", (3, 14), json!({ "newName": "ys" }));
    assert_eq!(refusal["message"], "cannot rename: `ys` at main.fut:4 would mean something else");
}

#[test]
fn symbols_of_a_document_and_of_the_workspace() {
    let project = Project::new("module m = { def f x = x }");
    std::fs::create_dir(project.path("deep")).unwrap();
    project.write("deep/far.fut", "type faraway = i32");
    let mut editor = Editor::with(project, json!({}), json!({}));
    let outline = editor.request_at("documentSymbol", (0, 0), json!({}));
    let inner = json!([{ "name": "f", "kind": 12, "range": range(0, 13, 24), "selectionRange": range(0, 17, 18) }]);
    assert_eq!((&outline[0]["name"], &outline[0]["children"]), (&json!("m"), &inner));
    let found = editor.request("workspace/symbol", json!({ "query": "faw" }));
    assert_eq!(
        found,
        json!([{ "name": "faraway", "kind": 23, "location": editor.location("deep/far.fut", 0, 5, 12) }])
    );
}

#[test]
fn tokens_ranges_and_hints() {
    let mut editor = editor();
    let tokens = editor.request_at("semanticTokens/full", (0, 0), json!({}));
    let tokens = tokens["data"].as_array().unwrap().chunks(5).take(5).map(|token| format!("{}\n", json!(token)));
    expect![[r#"
        [1,4,4,4,1]
        [0,6,2,5,1]
        [0,7,3,2,2]
        [1,6,2,6,1]
        [0,12,2,5,8]
    "#]]
    .assert_eq(&tokens.collect::<String>());
    assert_eq!(editor.request_at("foldingRange", (0, 0), json!({})), json!([{ "startLine": 1, "endLine": 3 }]));
    let selection = editor.request_at("selectionRange", (3, 14), json!({}))[0].clone();
    assert_eq!((&selection["range"], &selection["parent"]["range"]), (&range(3, 12, 18), &range(3, 9, 19)));
    let hints = editor.request_at("inlayHint", (0, 0), json!({ "range": range(2, 0, 20) }));
    assert_eq!((&hints[0]["position"], &hints[0]["kind"]), (&json!({ "line": 2, "character": 8 }), &json!(1)));
}

#[test]
fn a_quick_fix_names_its_diagnostic() {
    let mut editor = Editor::open("def f (xs: []i32) = lenght xs");
    let only = json!({ "context": { "diagnostics": [], "only": ["quickfix"] } });
    let fix = editor.request_at("codeAction", (0, 22), only)[0].clone();
    assert_eq!(fix["diagnostics"], editor.diagnostics());
    assert_eq!(fix["edit"]["documentChanges"][0]["edits"], json!([{ "range": range(0, 20, 26), "newText": "length" }]));
}

/// Clicks the first lens, and gives the edit that follows.
fn evaluate(editor: &mut Editor) -> Value {
    let command = editor.request_at("codeLens", (0, 0), json!({}))[0]["command"].clone();
    assert_eq!(editor.request_at("codeAction", (1, 3), json!({})), json!([command]));
    editor.request("workspace/executeCommand", command);
    editor.expect("workspace/applyEdit", json!({ "applied": true }))["edit"]["documentChanges"][0]["edits"][0].clone()
}

#[test]
fn a_comment_is_evaluated_on_request() {
    let mut editor = Editor::open("def square (x: i32) = x * x\n-- >>> square 7\n");
    assert_eq!(evaluate(&mut editor), json!({ "range": range(1, 15, 15), "newText": "\n-- => 49i32" }));
}

#[test]
fn an_evaluation_shows_progress_and_can_be_cancelled() {
    let project = Project::new("def spin = loop x = 1i32 while x > 0 do x % 7 + 1\n-- >>> spin\n");
    let mut editor = Editor::with(project, json!({ "window": { "workDoneProgress": true } }), json!({}));
    let command = editor.request_at("codeLens", (0, 0), json!({}))[0]["command"].clone();
    editor.request("workspace/executeCommand", command);
    let token = editor.expect("window/workDoneProgress/create", Value::Null);
    assert_eq!(editor.expect("$/progress", Value::Null)["value"]["title"], "Evaluating spin");
    editor.notify("window/workDoneProgress/cancel", token);
    assert_eq!(editor.expect("$/progress", Value::Null)["value"]["kind"], "end");
}

#[test]
fn an_endless_evaluation_is_stopped() {
    let project = Project::new("def spin = loop x = 1i32 while x > 0 do x % 7 + 1\n-- >>> spin\n");
    let mut editor = Editor::with(project, json!({}), json!({ "timeLimit": 1 }));
    assert_eq!(evaluate(&mut editor)["newText"], "\n-- => error: stopped at the time limit of 1 s");
}

#[cfg(unix)]
#[test]
fn formatting_goes_through_the_reference_compiler_if_there_is_one() {
    let project = Project::new("def a = 1\ndef b  =  2\n");
    let futhark = project.path("futhark");
    let mut editor = Editor::with(project, json!({}), json!({ "futhark": futhark }));
    assert_eq!(editor.request_at("formatting", (0, 0), json!({})), Value::Null);
    let message = editor.expect("window/showMessage", Value::Null).to_string();
    assert_mentions(&message, &["futhark fmt", "is not installed", "futharkLens.futharkPath"]);

    let mut format_with = |script: &str| {
        editor.project.write("fmt", script);
        editor.request_at("formatting", (0, 0), json!({}))
    };
    // Called as `futhark fmt`, the shell runs the script of that name.
    std::os::unix::fs::symlink("/bin/sh", futhark).unwrap();
    let second_line = json!({ "start": { "line": 1, "character": 0 }, "end": { "line": 2, "character": 0 } });
    assert_eq!(format_with("tr -s ' '"), json!([{ "range": second_line, "newText": "def b = 2\n" }]));
    assert_eq!(format_with("echo no good >&2; exit 2"), Value::Null);
    assert_eq!(editor.expect("window/showMessage", Value::Null)["message"], "`futhark fmt` failed: no good");
}

/// The program asks for 2⁴⁰ calls, which take a function and so are all inlined.
#[test]
fn an_edit_does_not_wait_for_a_pass() {
    let doublings: String =
        (1..=40).map(|level| format!("def f{level} g (x: i32) = f{0} g (f{0} g x)\n", level - 1)).collect();
    let mut editor = Editor::open(&format!("def f0 g (x: i32) : i32 = g x\n{doublings}entry main x = f40 (+ 1) x"));
    let ir = editor.ask("futharkLens/ir", json!({ "textDocument": { "uri": editor.uri }, "stage": "soacs" }));
    assert_eq!(editor.diagnostics(), json!([]));
    assert_eq!(editor.request_at("completion", (41, 18), json!({}))["items"][0]["label"], "f40");
    editor.edit(&[(41, 15, 18, "f1")]);
    assert_eq!(editor.diagnostics(), json!([]));
    assert_eq!(editor.reply(ir)["result"]["version"], 2);
}

#[test]
fn a_folder_that_moves_takes_its_importers_along() {
    let project = Project::new("import \"shapes/dot\"\ndef twice = 2 * radius");
    std::fs::create_dir(project.path("shapes")).unwrap();
    project.write("shapes/dot.fut", "def radius = 1i32");
    let mut editor = Editor::with(project, json!({}), json!({}));
    assert_eq!(editor.diagnostics(), json!([]));
    let [old, new] = ["shapes", "figures"].map(|folder| editor.uri_of(folder));
    let edit = editor.request("workspace/willRenameFiles", json!({ "files": [{ "oldUri": old, "newUri": new }] }));
    assert_eq!(edit["documentChanges"][0]["edits"], json!([{ "range": range(0, 8, 18), "newText": "figures/dot" }]));

    std::fs::rename(editor.project.path("shapes"), editor.project.path("figures")).unwrap();
    editor.notify("workspace/didChangeWatchedFiles", json!({ "changes": [{ "uri": old, "type": 3 }] }));
    assert_eq!(editor.diagnostics()[0]["code"], "missing-import");
}
