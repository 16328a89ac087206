//! Traces, variables, the first NaN and the variables of a failed check, on the command line and in the editor.

use serde_json::{Value, json};

use crate::client::{Editor, range};
use crate::{Project, assert_mentions};

pub fn radix_bug() -> String {
    std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/radix_bug.fut")).unwrap()
}

const TRACED: &str = "\
type shape = #dot | #box {side: f32, at: [2]i32}
def table = #[trace(table)] map (* 2) [1, 2, 3i32]
#[noinline] def halved (x: f32) = trace (x / 2)
entry main (xss: [][]f32) =
  let _ = map (map (\\x -> if x > 3 then halved x else x)) xss
  let _ = #[trace(shapes)] [#box {side = xss[0, 0], at = table[:2]} : shape, #dot]
  let w = loop w = 1i64 while w < 5 do #[trace(w)] w * 3
  in (w, reduce (\\a b -> #[trace(sum)] a + b) 0 xss[0])
";

fn traces_come_in_index_order(device: &str) {
    let ran = Project::new(TRACED).run(&format!("run main.fut --device {device}"), "[[1f32, 4f32], [8f32, 6f32]]");
    assert_eq!(ran.stdout, "9i64\n5.0f32\n");
    assert_eq!(
        ran.stderr,
        "\
table: [2i32, 4i32, 6i32]
main.fut:3:35 [0, 1]: 2.0f32
main.fut:3:35 [1, 0]: 4.0f32
main.fut:3:35 [1, 1]: 3.0f32
shapes: [#box {at = [2i32, 4i32], side = 1.0f32}, #dot]
w [0]: 3i64
w [1]: 9i64
sum [0]: 1.0f32
sum [1]: 5.0f32
"
    );
}

/// The hits overflow the log, and threads meet them in any order.
fn a_flood_of_traces_is_cut_to_the_first(device: &str) {
    let project = Project::new(
        "entry main n = i64.sum (map (\\i -> if i % 3 == 2 then #[trace(t)] i * i else 0) (trace (iota n)))",
    );
    let ran = project.run(&format!("run main.fut --device {device}"), "600000");
    let lines: Vec<&str> = ran.stderr.lines().collect();
    assert_mentions(lines[0], &["main.fut:1:", "[0i64, 1i64, ", "99i64, …] : [600000]i64"]);
    let expected = (0..100).map(|hit| 3 * hit + 2).map(|i| format!("t [{i}]: {}i64", i * i));
    assert_eq!(lines[1..], expected.chain(["t: … only the first 100 are shown".to_owned()]).collect::<Vec<_>>());
}

fn a_failed_check_shows_its_iteration(device: &str) {
    let project = Project::new(
        "entry main (xs: []i64) =
           loop total = 0 for round < 3 do
             let _ = #[trace(round)] round
             in total + i64.sum (tabulate (length xs - 3) (\\i -> let j = i + 2 * round in xs[j]))",
    );
    let ran = project.run(&format!("run main.fut --device {device}"), "[1, 2, 3, 4, 5, 6]");
    assert_eq!(ran.status, 1);
    let iteration = "in iteration 2 (0..<3) of `loop` at main.fut:2 and 2 (0..<3) of `tabulate` at main.fut:4";
    assert_mentions(&ran.stderr, &["round [2]: 2i64", "Index [6]", iteration, "j : i64 = 6i64", "total : i64 = 18i64"]);
}

fn the_first_nan_is_found(device: &str) {
    let project = Project::new(
        "def root (x: f32) = if x < -100 then 0 else f32.sqrt x
         entry main (xs: []f32) =
           let ys = map (\\x -> (x - 7) / (x - 7)) (map root xs)
           in f32.sum (map (/ 0) ys)",
    );
    let first =
        |input| project.run(&format!("inspect main.fut --first-nan --device {device} --arguments {input}"), "").stdout;
    assert_mentions(&first("[-200,49,1,-4,-9]"), &["`f32.sqrt x` at main.fut:1", "`-4.0f32`", "iteration 3 "]);
    assert_mentions(&first("[1,1,49,49]"), &["main.fut:3", "`0.0f32 / 0.0f32`", "iteration 2 "]);
    assert_mentions(&first("[1,f32.nan]"), &["in the input: `xs` has one at [1]"]);
    assert_mentions(&first("[1,4]"), &["No operation"]);
}

#[test]
fn values_are_seen_on_the_cpu() {
    traces_come_in_index_order("cpu");
    a_flood_of_traces_is_cut_to_the_first("cpu");
    a_failed_check_shows_its_iteration("cpu");
    the_first_nan_is_found("cpu");
}

#[test]
fn values_are_seen_on_vulkan() {
    traces_come_in_index_order("vulkan");
    a_flood_of_traces_is_cut_to_the_first("vulkan");
    a_failed_check_shows_its_iteration("vulkan");
    the_first_nan_is_found("vulkan");
}

#[test]
fn values_are_seen_on_the_interpreter() {
    traces_come_in_index_order("interpreter");
    a_failed_check_shows_its_iteration("interpreter");
    the_first_nan_is_found("interpreter");
}

#[test]
fn a_trace_leaves_the_kernels_as_they_are() {
    let kernels = |source: &str| Project::new(source).run("ir main.fut --stage kernels", "").stdout;
    let program = |mark: &str| format!("entry main (xs: []f32) = f32.sum (map (\\x -> {mark} x * x) xs)");
    assert_eq!(kernels(&program("#[trace] #[break]")), kernels(&program("")));
}

#[test]
fn a_variable_is_shown_in_the_call_and_iteration_that_are_asked_for() {
    let project = Project::new(
        "def scaled (k: f64) (xs: []f64) = map (\\x -> let y = k / x in {y, big = y > 1}) xs
         def depth (n: i32) : i32 = let m = n - 1 in if n == 0 then 0 else 1 + depth m
         entry main (xs: []f64) =
           let first = scaled 1 xs
           let rare = map (\\x -> if x > 3 then let hit = x + 1 in hit else x) xs
           in (map (.y) first, map (.y) (scaled 0 xs), rare, depth 3)",
    );
    let inspect = |what: &str| project.run(&format!("inspect main.fut --device cpu --arguments [0,2,4] {what}"), "");
    let first = inspect("first").stdout;
    assert_mentions(&first, &["first : [3]{big: bool, y: f64} = [{big = true, y = f64.inf}", "-- .big: 1 true"]);
    assert_mentions(&first, &["-- .y: from 0.25f64 to 0.5f64, 0 NaN, 1 infinite"]);
    assert_mentions(&inspect("y --iteration 2").stdout, &["y : f64 = 0.25f64", "`--call 2`: "]);
    assert_mentions(&inspect("y --call 2").stdout, &["y : f64 = f64.nan", "main.fut:6:"]);
    assert_mentions(&inspect("hit").stdout, &["iteration 2 (0..<3)", "5.0f64"]);
    assert_mentions(&inspect("hit --iteration 1").stdout, &["does not get here"]);
    assert_mentions(&inspect("m --call 3").stdout, &["m : i32 = 0i32"]);
    assert_mentions(&inspect("x").stderr, &["several variables", "main.fut:1:41"]);
    assert_mentions(&inspect("x@5 --iteration 1").stdout, &["2.0f64"]);
    assert_mentions(&inspect("y --iteration 1,1").stderr, &["too many indices"]);
    assert_eq!(inspect("rare --picture rare.svg").status, 0);
    assert_eq!(project.read("rare.svg").matches("<circle").count(), 3);
}

#[test]
fn a_hover_shows_the_value_after_a_run_and_follows_the_picked_iteration() {
    let mut editor = Editor::open(&radix_bug());
    assert!(!editor.hover(12, 7).contains("Its value"));
    editor.execute("run", json!({}));
    editor.lenses_with(&["Run on", "peak"]);
    assert_mentions(
        &editor.hover(12, 7),
        &["[4i64, 0i64, 5i64, 1i64, 6i64, 2i64]", "from 0i64 to 6i64", "iteration 0"],
    );

    let at = json!({ "uri": editor.uri, "range": range(6, 18, 21) });
    let picked =
        editor.request("futharkLens/value", json!({ "uri": editor.uri, "entry": "main", "at": at, "iteration": [2] }));
    assert_eq!(picked["lines"], json!(["bit : i32 = 2i32"]));
    assert_mentions(&editor.hover(12, 7), &["iteration 2"]);

    editor.execute("pickIteration", json!({ "at": at }));
    editor.expect("window/showMessageRequest", json!({ "title": "Iteration 1 of loop at main.fut:16" }));
    assert_mentions(&editor.expect("window/showMessageRequest", Value::Null).to_string(), &["bit : i32 = 1i32"]);

    editor.edit(&[(11, 77, 77, " - 1")]);
    assert!(!editor.hover(12, 7).contains("Its value"));
}

#[test]
fn an_entry_point_runs_again_after_a_request_for_a_value_is_cancelled() {
    let mut editor = Editor::open(
        "entry main (n: i64) =\n  let y = loop x = 0.5f64 for _i < n do f64.sin x + 0.5\n  in i64.f64 y + n",
    );
    editor.execute("run", json!({ "input": { "arguments": "5000000" } }));
    editor.lenses_with(&["Run on", "peak"]);

    let at = json!({ "uri": editor.uri, "range": range(1, 6, 7) });
    let id = editor.ask("futharkLens/value", json!({ "uri": editor.uri, "entry": "main", "at": at, "call": 0 }));
    // The inquiry starts while this is answered.
    editor.lenses_with(&[]);
    editor.notify("$/cancelRequest", json!({ "id": id }));
    editor.reply(id);

    editor.execute("run", json!({ "input": { "arguments": "7" } }));
    editor.lenses_with(&["→ 8i64"]);
}

#[test]
fn a_run_in_the_editor_shows_its_traces_its_first_nan_and_the_variables_of_a_failure() {
    let mut editor = Editor::open("entry main (xs: []f32) (k: i64) =\n  map (\\x -> #[trace(x)] f32.log x + xs[k]) xs");
    editor.execute("run", json!({ "input": { "arguments": "[1, -1] 0" } }));
    let page = editor.expect("window/showDocument", json!({ "success": true }));
    let path = tower_lsp::lsp_types::Url::parse(page["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap();
    assert_eq!(std::fs::read_to_string(path).unwrap(), "x [0]: 1.0f32\nx [1]: f32.nan\n");
    editor.lenses_with(&["Run on", "Show traces", "Find the first NaN"]);
    editor.execute("findNan", json!({}));
    assert_mentions(&editor.expect("window/showMessage", Value::Null).to_string(), &["f32.log x", "iteration 1"]);
    assert_eq!(editor.expect("window/showDocument", json!({ "success": true }))["selection"], range(1, 25, 34));

    editor.execute("run", json!({ "input": { "arguments": "[1, 2] 5" } }));
    editor.expect("window/showDocument", json!({ "success": true }));
    let mut messages = std::iter::repeat_with(|| editor.diagnostics()[0]["message"].to_string());
    assert_mentions(&messages.find(|it| it.contains("where:")).unwrap(), &["Index [5]", "k : i64 = 5i64"]);
}

#[test]
fn a_differentiated_function_is_traced_once_and_a_nan_in_its_derivative_is_named() {
    let project = Project::new(
        "def norm (xs: []f64) = f64.sum (map (\\x -> #[trace(x)] f64.sqrt (x * x)) xs)
         entry main (xs: []f64) = vjp norm xs 1",
    );
    assert_eq!(project.run("run main.fut --device cpu", "[3, 0]").stderr, "x [0]: 3.0f64\nx [1]: 0.0f64\n");
    let found = project.run("inspect main.fut --device cpu --first-nan --arguments [3,0]", "").stdout;
    assert_mentions(&found, &["`vjp norm xs 1` at main.fut:2", "derivative", "iteration 1"]);

    project.write(
        "main.fut",
        "entry main (xs: []f64) = vjp (\\xs -> hist (+) 0 2 (map (% 2) (indices xs)) (trace xs)) xs [1, 2]",
    );
    let ran = project.run("run main.fut --device interpreter", "[3, 4]");
    assert_eq!((ran.stdout.as_str(), ran.stderr.lines().count()), ("[1.0f64, 2.0f64]\n", 1));
    assert_mentions(
        &project.run("inspect main.fut --device cpu --first-nan --arguments [3,4]", "").stdout,
        &["No operation"],
    );
}
