//! Running from the editor.

use serde_json::{Value, json};

use crate::client::{Editor, range};
use crate::{Project, assert_mentions};

pub const TOTAL: &str = "\
-- ==
-- input { [1, 2, 3] } output { 12 }
-- input { [5] } output { 11 }
entry main (xs: []i32) =
  i32.sum (map (* 2) xs)
";

/// Never ends if it starts from an odd number.
pub const COUNTDOWN: &str = "\
-- ==
-- input { 1i64 }
-- input { 8i64 } output { 0i64 }
entry main (n: i64) = loop n while n != 0 do n - 2
";

#[test]
fn the_lens_runs_a_case_and_shows_the_result_and_each_kernel() {
    let mut editor = Editor::open(TOTAL);
    editor.lenses_with(&["Run on CPU", "Input: [1, 2, 3]"]);
    editor.execute("run", json!({}));
    editor.lenses_with(&["✓ 12i32", "peak", "main.reduce#1", "1 launch", "Run on CPU"]);
    let everything = json!({ "textDocument": { "uri": editor.uri }, "range": range(4, 0, 99) });
    assert_mentions(&editor.request("textDocument/inlayHint", everything).to_string(), &["▆", "%"]);
    assert_mentions(&editor.hover(3, 7), &["That is what the test case expects"]);
}

#[test]
fn a_wrong_result_is_reported() {
    let mut editor = Editor::open(TOTAL);
    editor.execute("selectInput", json!({}));
    let offer = editor.expect("window/showMessageRequest", json!({ "title": "2: [5]" }));
    assert_eq!(offer["actions"], json!([{ "title": "1: [1, 2, 3]" }, { "title": "2: [5]" }]));
    editor.lenses_with(&["Input: [5]"]);
    editor.execute("run", json!({}));
    assert_mentions(&editor.lenses_with(&["✗"]), &["10", "11"]);
}

#[test]
fn the_input_can_be_a_file_or_typed_in() {
    let mut editor = Editor::open(TOTAL);
    editor.project.write("some data.in", "[10, 20]");
    editor.execute("run", json!({ "input": { "file": editor.project.path("some data.in") } }));
    editor.lenses_with(&["Input: some data.in", "→ 60i32", "Run on"]);
    editor.execute("run", json!({ "input": { "arguments": "[0]i32" } }));
    editor.lenses_with(&["→ 0i32"]);
    editor.execute("selectInput", json!({ "input": { "arguments": "true" } }));
    assert_mentions(&editor.expect("window/showMessage", Value::Null).to_string(), &["argument 1", "xs: []i32"]);
}

#[test]
fn a_run_time_error_lands_on_its_line_until_the_next_edit() {
    let mut editor = Editor::open("entry main (xs: []i32) =\n  map (\\i -> xs[i]) xs");
    editor.execute("run", json!({ "input": { "arguments": "[0, 7]" } }));
    let error = std::iter::repeat_with(|| editor.diagnostics()[0].clone()).find(|it| !it.is_null()).unwrap();
    assert_eq!((&error["code"], &error["range"]), (&json!("run-time"), &range(1, 13, 18)));
    editor.edit(&[(1, 17, 17, " % 2")]);
    assert_eq!(editor.diagnostics(), json!([]));
    editor.lenses_with(&["stale"]);
}

#[test]
fn a_live_entry_point_runs_again_after_each_valid_edit() {
    let mut editor = Editor::open(&TOTAL.replace(" output { 12 }", ""));
    editor.execute("toggleLive", json!({}));
    editor.lenses_with(&["Live: on", "→ 12i32", "Run on"]);
    editor.edit(&[(4, 18, 19, "oops")]);
    editor.lenses_with(&["→ 12i32", "stale", "Run on"]);
    editor.edit(&[(4, 18, 22, "5")]);
    assert!(!editor.lenses_with(&["→ 30i32"]).contains("stale"));
}

#[test]
fn an_edit_replaces_a_live_run_that_never_ends() {
    let mut editor = Editor::open(COUNTDOWN);
    editor.execute("toggleLive", json!({}));
    editor.lenses_with(&["Cancel (running"]);
    editor.edit(&[(3, 49, 50, "1")]);
    editor.lenses_with(&["→ 0i64"]);
}

#[test]
fn a_run_shows_progress_and_can_be_cancelled_and_the_next_works() {
    let capabilities = json!({ "window": { "workDoneProgress": true } });
    let mut editor = Editor::with(Project::new(COUNTDOWN), capabilities, json!({ "device": "cpu" }));
    editor.execute("run", json!({}));
    let token = editor.expect("window/workDoneProgress/create", Value::Null);
    editor.wait(|message| message["params"]["value"]["message"] == "running");
    editor.notify("window/workDoneProgress/cancel", token);
    editor.wait(|message| message["params"]["value"]["kind"] == "end");
    assert!(!editor.lenses_with(&["Run on CPU"]).contains('✗'));

    editor.execute("run", json!({ "input": { "case": 1 } }));
    editor.expect("window/workDoneProgress/create", Value::Null);
    editor.lenses_with(&["✓ 0i64"]);
}

#[test]
fn a_run_that_hangs_stops_at_the_time_limit() {
    let mut editor = Editor::with(Project::new(COUNTDOWN), json!({}), json!({ "device": "cpu", "timeLimit": 3 }));
    editor.execute("run", json!({}));
    editor.lenses_with(&["✗ stopped at the time limit of 3 s", "Run on"]);
    editor.wait(|message| message["params"]["diagnostics"][0]["range"] == range(3, 22, 50));
    editor.execute("run", json!({ "input": { "case": 1 } }));
    editor.lenses_with(&["✓ 0i64"]);
}

#[test]
fn comparing_versions_shows_a_row_for_each() {
    let mut editor = Editor::open("-- ==\n-- input { [[1, 2], [3, 4]] }\nentry main (a: [][]i32) = map i32.sum a");
    let actions = editor.request("textDocument/codeAction", editor.at(2, 27));
    let compare = actions.as_array().unwrap().iter().find(|action| action["title"] == "Compare versions").unwrap();
    editor.request("workspace/executeCommand", compare.clone());
    let shown = editor.expect("window/showDocument", json!({ "success": true }));
    let path = editor.uri.join(shown["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap();
    assert_mentions(
        &std::fs::read_to_string(path).unwrap(),
        &["as written", "only_inner", "`#[sequential]`", "the same code"],
    );
}

#[test]
fn an_edit_during_a_run_is_answered_and_leaves_the_figures_stale() {
    let mut editor = Editor::with(Project::new(COUNTDOWN), json!({}), json!({ "device": "cpu", "timeLimit": 3 }));
    editor.execute("run", json!({}));
    editor.lenses_with(&["Cancel (running"]);
    editor.edit(&[(3, 22, 50, "n")]);
    assert_eq!(editor.diagnostics(), json!([]));
    assert_mentions(&editor.hover(3, 22), &["n: i64"]);
    editor.lenses_with(&["✗ stopped", "stale", "Run on"]);
}

#[test]
fn a_deleted_import_is_gone_for_the_worker_too() {
    let project = Project::new("import \"scale\"\nentry main = factor");
    project.write("scale.fut", "def factor = 11i32");
    let mut editor = Editor::with(project, json!({}), json!({ "device": "cpu" }));
    editor.execute("run", json!({}));
    editor.lenses_with(&["→ 11i32", "Run on"]);
    for name in ["scale.fut", "main.fut"] {
        std::fs::remove_file(editor.project.path(name)).unwrap();
    }
    editor.notify("workspace/didChangeWatchedFiles", json!({ "changes": [] }));
    editor.execute("run", json!({}));
    editor.lenses_with(&["✗", "Run on"]);
}

#[test]
fn a_checked_run_puts_a_broken_promise_on_its_line() {
    let mut editor = Editor::open("entry main (xs: []i32) =\n  reduce i32.max 0 xs");
    editor.execute("runChecked", json!({ "input": { "arguments": "[3, 9]" } }));
    editor.lenses_with(&["→ 9i32"]);
    editor.execute("runChecked", json!({ "input": { "arguments": "[3, -9]" } }));
    let report = editor.wait(|message| message["params"]["diagnostics"][0]["code"] == "run-time");
    assert_eq!(report["params"]["diagnostics"][0]["range"], range(1, 2, 21));
    assert_mentions(&report.to_string(), &["not neutral", "x = -9i32"]);
}
