//! `compare` and `bench`. Where a test needs to know which program is faster, the stand-in for the reference compiler is
//! the device, or one program does a million times the work.

use serde_json::{Value, json};

use crate::client::{Editor, range};
use crate::reference::project;
use crate::runs::TOTAL;
use crate::{Project, assert_mentions};

/// It gives 12 however long it spins.
const SPIN: &str = "\
-- ==
-- input { [1, 2, 3] }
entry main (xs: []i32) =
  let spun = loop x = xs[0] for _i < 3000000 do x * x + 1
  in i32.sum (map (* 2) xs) + i32.bool (spun == 4)
";

fn compare(project: &Project, options: &str) -> Value {
    let compared = project.run(&format!("compare main.fut --json {options}"), "");
    assert_eq!(compared.status, 0, "{}", compared.stderr);
    serde_json::from_str::<Value>(&compared.stdout).unwrap()[0].take()
}

fn verdicts(comparison: &Value) -> Vec<&str> {
    comparison["variants"].as_array().unwrap().iter().map(|variant| variant["verdict"].as_str().unwrap()).collect()
}

#[test]
fn a_result_is_held_against_the_program_as_written_and_equal_code_is_not_run() {
    let project = Project::new(SPIN);
    let quick = SPIN.replace("3000000", "3");
    project.write("wrong.fut", quick.replace("(* 2)", "(* 3)"));
    project.write("quick.fut", &quick);
    project.write("twin.fut", format!("{quick}-- only a comment\n"));
    project.write("same.fut", format!("\n{SPIN}"));
    let comparison =
        compare(&project, "--device cpu --with wrong.fut --with quick.fut --with twin.fut --with same.fut");
    let verdicts = verdicts(&comparison);
    assert_eq!(verdicts[0], "another result here: result 1 is 18i32, expected 12i32");
    assert_mentions(verdicts[1], &["as fast here · same result"]);
    assert_eq!(verdicts[2..], ["the same code here as `quick.fut`", "the same code here"]);
    assert_eq!(
        (&comparison["winner"], &comparison["variants"][3]["nanoseconds"]),
        (&json!("`quick.fut`"), &Value::Null)
    );
    assert_mentions(&comparison["summary"].to_string(), &["On CPU", "not confirmed", "is not installed"]);
}

#[test]
fn a_change_of_precision_is_judged_by_the_values() {
    let double = "-- ==\n-- input { 3 }\nentry main (n: i32) = replicate (i64.i32 n) 0.1";
    let project = Project::new(double);
    project.write("single.fut", format!("{double}f32"));
    project.write("other.fut", double.replace("0.1", "0.2f32"));
    let comparison = compare(&project, "--device cpu --with single.fut --with other.fut");
    assert_mentions(verdicts(&comparison)[0], &["same result"]);
    assert_mentions(verdicts(&comparison)[1], &["another result"]);
}

#[test]
fn a_gain_is_timed_again_with_the_reference_compiler() {
    let project = project(SPIN);
    let outcome = |remark: &str| {
        project.write("other.fut", format!("{}-- {remark}\n", SPIN.replace("3000000", "3")));
        let comparison = compare(&project, "--device cpu --with other.fut");
        (comparison["winner"].is_string(), comparison["summary"].to_string())
    };
    for (remark, wins, words) in [
        ("takes 1250", true, "as fast here · 1.6× with futhark multicore · same result.\""),
        ("takes 1990", true, "no clear change with futhark multicore · same result. The gain does not carry over"),
        ("takes 6000", false, "3.0× as slow with futhark multicore"),
        ("takes 100, miscomputed", false, "another result with futhark multicore"),
        ("rejected", false, "fails with futhark multicore: futhark 0.25.32 cannot compile"),
    ] {
        let (has_winner, summary) = outcome(remark);
        assert_eq!(has_winner, wins, "{summary}");
        assert_mentions(&summary, &[words]);
    }
}

#[test]
fn only_a_real_gpu_can_advise_sequential_code() {
    let mut project = project(TOTAL);
    let on_software = compare(&project, "--device futhark:opencl --at 5:7");
    assert_mentions(verdicts(&on_software)[3], &["20× as fast here", "but a GPU would"]);
    assert_eq!(on_software["winner"], Value::Null);
    project.environment.push(("STAND_IN_DEVICE", "Radeon".into()));
    assert_eq!(compare(&project, "--device futhark:opencl --at 5:7")["winner"], "`#[sequential]`");
}

#[test]
fn parameters_are_tried_by_name() {
    let project = project(TOTAL);
    let comparison = compare(&project, "--device futhark:opencl --param main.suff_outer_par_0=4,8 --param other=1");
    let expected = ["4.0× as fast here · same result", "no clear change here · same result", "the same code here"];
    assert_eq!(verdicts(&comparison), expected);
    for (options, why) in [("--param k=1", "has no parameter `k`"), ("--at 1", "no parallel operation at line 1")] {
        let refused = project.run(&format!("compare main.fut --device cpu {options}"), "");
        assert_eq!(refused.status, 2);
        assert_mentions(&refused.stderr, &[why]);
    }
}

#[test]
fn a_findings_fix_is_checked_and_timed() {
    let source = "-- ==\n-- random input { [256][64]f32 [256][64]f32 }\n\
        def product [d] (a: [][d]f32) (b: [][d]f32) = map (\\r -> map (\\c -> f32.sum (map2 (*) r c)) b) a\n\
        entry main [n] (a: [n][64]f32) (b: [n][64]f32) =\n  let s = product a b\n  in i32.f32 (f32.sum (map f32.maximum s))\n";
    let comparison = compare(&project(source), "--device futhark:opencl");
    assert_mentions(&comparison["variants"][0].to_string(), &["opaque", "main.fut:", "same result"]);

    let mut editor = Editor::with(project(source), json!({}), json!({ "device": "futhark:opencl" }));
    let actions = (2..6)
        .flat_map(|line| editor.request("textDocument/codeAction", editor.at(line, 3)).as_array().unwrap().clone());
    let timing =
        Vec::from_iter(actions).into_iter().find(|action| action["command"] == "futharkLens.compareFix").unwrap();
    editor.request("workspace/executeCommand", timing);
    assert_mentions(&shown_page(&mut editor), &["as written", "opaque", "same result"]);
}

fn shown_page(editor: &mut Editor) -> String {
    let shown = editor.expect("window/showDocument", json!({ "success": true }));
    std::fs::read_to_string(editor.uri.join(shown["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap()).unwrap()
}

/// Once it has offered to write `#[sequential]` on line 5. Also gives the offer's id.
fn offering_editor() -> (Editor, Value) {
    let mut project = project(TOTAL);
    project.environment.push(("STAND_IN_DEVICE", "Radeon".into()));
    let mut editor = Editor::with(project, json!({}), json!({ "device": "futhark:opencl" }));
    editor.execute("compareVersions", json!({ "at": { "uri": editor.uri, "range": range(4, 6, 6) } }));
    editor.expect("window/showDocument", json!({ "success": true }));
    let offer = editor.wait(|message| message["method"] == "window/showMessageRequest");
    assert_mentions(&offer["params"]["message"].to_string(), &["On Radeon, with futhark"]);
    (editor, offer["id"].clone())
}

#[test]
fn the_winner_is_written_after_an_edit_or_the_user_is_told_why_not() {
    let accept =
        |editor: &mut Editor, id| editor.send(json!({ "id": id, "result": { "title": "Write #[sequential]" } }));
    let (mut editor, id) = offering_editor();
    editor.edit(&[(3, 0, 0, "-- one more line\n")]);
    accept(&mut editor, id);
    let change = &editor.expect("workspace/applyEdit", json!({ "applied": false }))["edit"]["documentChanges"][0];
    assert_eq!((&change["textDocument"]["version"], &change["edits"][0]["range"]), (&json!(2), &range(5, 2, 2)));
    assert_mentions(&editor.expect("window/showMessage", Value::Null).to_string(), &["the editor refused"]);

    let (mut editor, id) = offering_editor();
    editor.edit(&[(4, 18, 19, "3")]);
    accept(&mut editor, id);
    assert_mentions(&editor.expect("window/showMessage", Value::Null).to_string(), &["its line has changed"]);
}

#[test]
fn our_lines_stand_beside_the_references() {
    let compared = project(TOTAL).run("compare main.fut --device cpu --against futhark:opencl", "").stdout;
    let row = compared.lines().find(|row| row.contains("main.fut:5")).unwrap();
    assert_eq!(row.matches("1 kernel").count(), 2, "{compared}");
    assert_mentions(row, &["i32.sum (map (* 2) xs)", "380 µs", "1.0 MiB"]);
    assert_mentions(&compared, &["The results are the same", "on CPU", "a software driver"]);
    assert_eq!(project(TOTAL).run("compare main.fut --device cpu --against futhark:cuda", "").status, 2);

    let mut editor = Editor::with(project(&format!("{TOTAL}-- miscomputed\n")), json!({}), json!({ "device": "cpu" }));
    let actions = editor.request("textDocument/codeAction", editor.at(3, 7));
    let is_wanted = |action: &&Value| action["title"] == "Compare with the reference compiler";
    editor.request("workspace/executeCommand", actions.as_array().unwrap().iter().find(is_wanted).unwrap().clone());
    let page = shown_page(&mut editor);
    assert!(page.contains("results differ: result 1 is 13i32") && !page.contains("stale"), "{page}");
}

#[test]
fn bench_writes_each_case_under_the_name_that_the_reference_gives_it() {
    let project = Project::new(
        "-- ==\n-- entry: main twice\n-- input { [1, 2] }\n-- random input { [100]i32 }\n-- input @ some.in\n\
         -- \"tiny\" input { [1] } output { 0 }\n-- nobench input { [2] }\n\
         entry main (xs: []i32) = i32.sum xs\nentry twice (xs: []i32) = 2 * i32.sum xs\n",
    );
    project.write("some.in", "[4]");
    let timed = project.run("bench main.fut --device cpu -r 3 --json out.json", "");
    assert_eq!(timed.status, 1);
    assert_mentions(&timed.stdout, &["main.fut:twice on CPU", "3 runs", "failed: result 1 is 1i32, expected 0i32"]);
    let json: Value = serde_json::from_str(&project.read("out.json")).unwrap();
    let datasets = json["main.fut:twice"]["datasets"].as_object().unwrap();
    assert_eq!(Vec::from_iter(datasets.keys()), ["#0 (\"[1i32, 2i32]\")", "[100]i32", "some.in", "tiny"]);
    assert_eq!(datasets["[100]i32"]["runtimes"].as_array().unwrap().len(), 3);
    assert!(datasets["[100]i32"]["bytes"]["default space"].as_u64().unwrap() >= 400 && datasets["tiny"].is_string());
    assert_mentions(
        &project.run("explain main.fut -e twice --profile out.json --case 2", "").stdout,
        &["`[100]i32` took"],
    );
}
