//! A library's functions are explained and run on given arguments, or through the tests that call them.

use serde_json::{Value, json};

use crate::client::Editor;
use crate::{Project, assert_mentions};

const LIBRARY: &str = "\
def running 't (op: t -> t -> t) (ne: t) (xs: []t) = scan op ne xs
local def zero_first 't (zero: t) (xs: *[]t) = xs with [0] = zero
module vector = { def scale (k: f32) (xs: []f32) = map (* k) xs }
";

fn library() -> Project {
    let project = Project::new(LIBRARY);
    let tests = "import \"main\"\n-- ==\n-- entry: sums other\n-- input { [1, 2] } output { [1, 3] }\n\
                 entry sums (xs: []i32) = running (+) 0 xs\nentry other (xs: []i32) = xs\n";
    project.write("main_tests.fut", tests);
    project
}

#[test]
fn a_function_takes_its_open_types_from_its_arguments() {
    let project = library();
    project.write("bytes.in", "[200u8, 100]");
    let run = |options: &[&str]| {
        let finished = project.run_with("run main.fut --device cpu --function", options);
        finished.stdout + &finished.stderr
    };
    assert_eq!(run(&["running (+) 0", "--arguments", "[1, 2]"]), "[1i32, 3i32]\n");
    assert_eq!(run(&["running (+) 0", "--input", "bytes.in"]), "[200u8, 44u8]\n");
    assert_eq!(run(&["running (+)", "--script", "(0i64, iota 3)"]), "[0i64, 1i64, 3i64]\n");
    assert_eq!(run(&["zero_first", "--arguments", "(0, true) [(1, false)]"]), "[(0i32, true)]\n");
    assert_eq!(run(&["vector.scale", "--arguments", "2 [1, 2]"]), "[2.0f32, 4.0f32]\n");
    assert_eq!(project.run("run main.fut --device cpu -f vector.scale", "3 [1]").stdout, "[3.0f32]\n");
    assert_mentions(&run(&["vector.scale", "--arguments", "true [1]"]), &["error", "f32", "bool"]);
}

#[test]
fn explain_describes_a_function_on_its_own_lines_and_names_its_tests() {
    let project = library();
    let explained = project
        .run_with("explain main.fut --all --device cpu --run -f", &["running (+) 0", "--arguments", "[1000]u32"]);
    assert_mentions(&explained.stdout, &["scan op ne xs", "call_running", "[1000]u32"]);
    assert!(!explained.stdout.contains("harness"), "{}", explained.stdout);
    let refused = project.run("explain main.fut -f running", "");
    assert_mentions(&refused.stderr, &["is polymorphic", "tests that call `running` are in main_tests.fut: sums\n"]);
}

#[test]
fn compare_tries_another_text_of_the_library() {
    let project = library();
    project.write("wrong.fut", LIBRARY.replace("(* k)", "(+ k)"));
    let options = "compare main.fut --device cpu --confirm none --with wrong.fut -f vector.scale --arguments";
    assert_mentions(&project.run_with(options, &["2 [1, 5]"]).stdout, &["wrong.fut", "is 3.0f32, expected 2.0f32"]);
}

/// Clicks the first lens whose title starts so, with any further arguments.
fn click(editor: &mut Editor, title: &str, further: Value) {
    let lenses = editor.request_at("codeLens", (0, 0), json!({}));
    let is_wanted = |lens: &&Value| lens["command"]["title"].as_str().unwrap().starts_with(title);
    let mut command = lenses.as_array().unwrap().iter().find(is_wanted).unwrap()["command"].clone();
    command["arguments"][0].as_object_mut().unwrap().extend(further.as_object().unwrap().clone());
    editor.request("workspace/executeCommand", command);
}

#[test]
fn a_function_gets_hints_and_runs_once_a_call_is_chosen() {
    let mut editor = Editor::with(library(), json!({}), json!({ "device": "cpu", "typeHints": false }));
    assert_eq!(editor.hints(), "");
    let function = json!({ "expression": "running (*) 1", "input": { "arguments": "[2i8, 3]" } });
    click(&mut editor, "Explain and run", json!({ "choice": { "function": function } }));
    editor.lenses_with(&["Call: running (*) 1", "Input: [2i8, 3]"]);
    assert_mentions(&editor.hints(), &["scan"]);
    click(&mut editor, "Run on", json!({}));
    editor.lenses_with(&["[2i8, 6i8]"]);

    click(&mut editor, "Call:", json!({}));
    let offered = editor.expect("window/showMessageRequest", json!({ "title": "Test sums in main_tests.fut" }));
    assert_eq!(
        offered["actions"],
        json!([{ "title": "Test sums in main_tests.fut" }, { "title": "Stop explaining it" }])
    );
    editor.lenses_with(&["Call: sums", "Input: [1, 2]"]);
    click(&mut editor, "Run on", json!({}));
    editor.lenses_with(&["[1i32, 3i32]"]);
}

#[test]
fn the_tests_of_a_project_are_listed() {
    let mut editor = Editor::with(library(), json!({}), json!({}));
    let programs = editor.request("futharkLens/tests", json!({}));
    assert_eq!(programs.as_array().unwrap().len(), 1);
    assert_eq!(programs[0]["uri"], json!(editor.uri_of("main_tests.fut")));
    let range = crate::client::range(3, 3, 37);
    assert_eq!(
        programs[0]["tests"][1],
        json!({ "id": "other#1", "entry": "other", "label": "[1, 2]", "range": range })
    );
}
