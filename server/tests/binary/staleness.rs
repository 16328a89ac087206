//! No result outlives what it depends on, no run outlives its lens, and the user's choices outlive both.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::client::{Editor, PATIENCE};
use crate::runs::{COUNTDOWN, TOTAL};
use crate::{Project, assert_mentions};

const FROM_FILES: &str = "\
-- ==
-- input @ data.in output @ data.out
entry main (xs: []i32) =
  i32.sum (map (* 2) xs)
";

/// The CPU takes a moment for it, and the interpreter far longer than any test.
const SLOW_TO_CHECK: &str = "\
-- ==
-- input { 100000000i64 } auto output
entry main (n: i64) = loop x = 1i64 for i < n do x ^ (x * 3 + i)
";

fn on_cpu(project: Project) -> Editor {
    Editor::with(project, json!({}), json!({ "device": "cpu" }))
}

fn with_data_files() -> Editor {
    let project = Project::new(FROM_FILES);
    project.write("data.in", "[1, 2, 3]");
    project.write("data.out", "12");
    on_cpu(project)
}

impl Editor {
    pub fn run_until(&mut self, result: &str) {
        self.execute("run", json!({}));
        self.lenses_with(&[result, "Run on"]);
    }

    /// Every figure of the last run of [`TOTAL`] or [`FROM_FILES`] is marked, and none has a tick.
    #[track_caller]
    fn assert_stale(&mut self, why: &str) {
        let mark = format!("stale ({why})");
        let lenses = self.lenses_with(&[&mark]);
        assert!(!lenses.contains('✓'), "{lenses}");
        let hints = self.hints();
        let figures: Vec<_> =
            lenses.lines().chain(hints.lines()).filter(|it| it.contains("launch") || it.contains('▆')).collect();
        assert!(figures.len() >= 2 && figures.iter().all(|figure| figure.contains(&mark)), "{figures:?}");
    }

    fn close(&mut self) {
        self.notify("textDocument/didClose", json!({ "textDocument": { "uri": self.uri } }));
    }

    pub fn configure(&mut self, settings: Value) {
        self.notify("workspace/didChangeConfiguration", json!({ "settings": { "futharkLens": settings } }));
    }

    fn execute_on(&mut self, entry: &str, verb: &str) {
        let arguments = json!([{ "uri": self.uri, "entry": entry }]);
        self.request(
            "workspace/executeCommand",
            json!({ "command": format!("futharkLens.{verb}"), "arguments": arguments }),
        );
    }

    fn show_profile(&mut self) -> PathBuf {
        self.execute("showProfile", json!({}));
        let shown = self.expect("window/showDocument", json!({ "success": true }));
        self.uri.join(shown["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap()
    }
}

fn wait_for_page(page: &Path, is_wanted: impl Fn(&str) -> bool) {
    let start = Instant::now();
    while let text = std::fs::read_to_string(page).unwrap()
        && !is_wanted(&text)
    {
        assert!(start.elapsed() < PATIENCE, "the page still says:\n{text}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_result_is_stale_while_another_input_is_selected() {
    let mut editor = Editor::open(TOTAL);
    editor.run_until("✓ 12i32");
    editor.execute("selectInput", json!({ "input": { "case": 1 } }));
    editor.assert_stale("other input");
    assert_mentions(&editor.hover(3, 7), &["This is stale: another input is selected"]);
    editor.execute("selectInput", json!({ "input": { "case": 0 } }));
    assert!(!editor.lenses_with(&["✓ 12i32"]).contains("stale"));
}

#[test]
fn a_result_goes_stale_when_a_file_that_it_read_changes_unreported() {
    for (name, contents, why) in [
        ("data.in", "[1, 2, 3, 4]", "data changed"),
        ("data.out", "1200", "data changed"),
        ("main.fut.tuning", "main.anything=1", "tuning changed"),
    ] {
        let mut editor = with_data_files();
        editor.run_until("✓ 12i32");
        editor.project.write(name, contents);
        editor.assert_stale(why);
    }
}

#[test]
fn a_live_entry_point_follows_its_data_and_its_imports_on_the_disk() {
    let project = Project::new("import \"scale\"\n-- ==\n-- input @ data.in\nentry main (x: i32) = factor * x");
    project.write("scale.fut", "def factor = 2i32");
    project.write("data.in", "3");
    let mut editor = on_cpu(project);
    editor.execute("toggleLive", json!({}));
    editor.lenses_with(&["→ 6i32", "Run on"]);
    editor.project.write("data.in", "30");
    assert!(!editor.lenses_with(&["→ 60i32"]).contains("stale"));
    editor.project.write("scale.fut", "def factor = 20i32");
    assert!(!editor.lenses_with(&["→ 600i32"]).contains("stale"));
}

#[test]
fn a_result_is_stale_on_another_device_and_not_after_a_setting_that_it_does_not_depend_on() {
    let mut editor = Editor::open(TOTAL);
    editor.run_until("✓ 12i32");
    editor.configure(json!({ "typeHints": false, "timeLimit": 100, "gpu": "3" }));
    assert!(!editor.lenses_with(&["✓ 12i32"]).contains("stale"));
    editor.configure(json!({ "device": "interpreter" }));
    editor.assert_stale("other device");
    editor.lenses_with(&["Run on interpreter"]);
}

#[test]
fn a_time_out_is_stale_under_another_limit() {
    let mut editor = Editor::with(Project::new(COUNTDOWN), json!({}), json!({ "device": "cpu", "timeLimit": 2 }));
    editor.run_until("✗ stopped at the time limit");
    editor.configure(json!({ "timeLimit": 50 }));
    editor.lenses_with(&["stale (other limit)"]);
}

#[test]
fn no_tick_stands_after_a_cancelled_run() {
    let mut editor = Editor::open(&format!("{COUNTDOWN}entry other = 1i32\n"));
    editor.execute("run", json!({ "input": { "case": 1 } }));
    editor.execute_on("other", "run");
    editor.lenses_with(&["✓ 0i64", "→ 1i32"]);
    editor.execute("run", json!({ "input": { "case": 0 } }));
    assert!(!editor.lenses_with(&["Cancel (running", "stale (other input)"]).contains('✓'));

    // This one waits for the endless run, and has the same input as before.
    editor.execute_on("other", "run");
    editor.lenses_with(&["Cancel (waiting"]);
    editor.execute_on("other", "cancel");
    editor.lenses_with(&["Cancel (running", "stale (cancelled) · → 1i32", "Run on"]);
    editor.execute("cancel", json!({}));
    editor.execute_on("other", "run");
    assert!(!editor.lenses_with(&["\n→ 1i32"]).contains('✓'));
}

#[test]
fn a_waiting_run_is_cancelled_at_once() {
    let mut editor = Editor::open(&format!("{COUNTDOWN}entry other = 1i32\n"));
    editor.execute("run", json!({}));
    editor.lenses_with(&["Cancel (running"]);
    editor.execute_on("other", "run");
    editor.lenses_with(&["Cancel (waiting"]);
    editor.execute_on("other", "cancel");
    editor.lenses_with(&["Cancel (running", "Run on"]);
}

#[test]
fn undoing_an_edit_replaces_the_endless_live_run_that_it_started() {
    let mut editor = Editor::open(COUNTDOWN);
    editor.execute("toggleLive", json!({ "input": { "case": 1 } }));
    editor.lenses_with(&["✓ 0i64", "Run on"]);
    editor.edit(&[(3, 49, 50, "3")]);
    editor.lenses_with(&["Cancel (running"]);
    editor.edit(&[(3, 49, 50, "2")]);
    editor.lenses_with(&["✓ 0i64", "Run on"]);
}

#[test]
fn renaming_or_deleting_an_entry_point_ends_its_endless_run() {
    for change in [(3, 6, 10, "renamed"), (3, 0, 50, "")] {
        let mut editor = Editor::open(&format!("{COUNTDOWN}entry other = 1i32\n"));
        editor.execute("run", json!({}));
        editor.lenses_with(&["Cancel (running"]);
        editor.edit(&[change]);
        editor.execute_on("other", "run");
        editor.lenses_with(&["→ 1i32"]);
    }
}

#[test]
fn an_expected_error_must_have_the_expected_message() {
    let cases = "-- ==\n-- input { 7i64 } error: out of bounds\n-- input { 7i64 } error: division by zero\n";
    let mut editor = Editor::open(&format!("{cases}entry main (i: i64) = [1i32, 2][i]"));
    editor.run_until("✓ fails as expected");
    editor.execute("run", json!({ "input": { "case": 1 } }));
    editor.lenses_with(&["✗ expected an error that matches `division by zero`"]);
    editor.wait(|message| message["params"]["diagnostics"][0]["code"] == "run-time");
}

#[test]
fn a_check_that_times_out_leaves_the_run_standing_as_unchecked() {
    let mut editor = Editor::with(Project::new(SLOW_TO_CHECK), json!({}), json!({ "device": "cpu", "timeLimit": 8 }));
    editor.execute("run", json!({}));
    editor.lenses_with(&["Cancel (checking against the interpreter", "→ "]);
    assert_mentions(&editor.lenses_with(&["Run on"]), &["→ ", "unchecked", "peak"]);
    assert_mentions(&editor.hover(2, 7), &["That is unchecked", "stopped at the time limit of 8 s"]);
}

#[test]
fn a_check_that_is_cancelled_leaves_the_run_standing_as_unchecked() {
    let mut editor = Editor::open(SLOW_TO_CHECK);
    editor.execute("run", json!({}));
    editor.lenses_with(&["Cancel (checking against the interpreter"]);
    editor.execute("cancel", json!({}));
    let lenses = editor.lenses_with(&["Run on"]);
    assert!(lenses.contains("unchecked") && !lenses.contains("stale"), "{lenses}");
}

#[test]
fn a_profile_that_was_shown_is_written_again() {
    let mut editor = with_data_files();
    editor.run_until("✓ 12i32");
    let page = editor.show_profile();
    editor.edit(&[(3, 18, 19, "5")]);
    wait_for_page(&page, |text| text.contains("stale: the program has changed"));
    editor.run_until("✗");
    wait_for_page(&page, |text| text.contains("30i32") && !text.contains("stale"));
    editor.project.write("data.out", "30 ");
    wait_for_page(&page, |text| text.contains("stale: a data file has changed"));
}

#[test]
fn programs_of_one_name_keep_their_own_pages() {
    let mut editor = Editor::open("entry main (x: i32) = 111 * x");
    editor.open_file("other/main.fut", "entry main (x: i32) = 222 * x");
    let pages = ["main.fut", "other/main.fut"].map(|name| {
        let arguments = json!({ "uri": editor.uri_of(name), "entry": "main" });
        editor
            .request("workspace/executeCommand", json!({ "command": "futharkLens.showIr", "arguments": [arguments] }));
        let shown = editor.expect("window/showDocument", json!({ "success": true }));
        editor.uri.join(shown["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap()
    });
    for (page, factor) in pages.iter().zip(["111", "222"]) {
        assert_mentions(&std::fs::read_to_string(page).unwrap(), &[factor]);
    }
}

#[test]
fn typed_arguments_and_live_outlast_the_tab_but_nothing_runs_without_it() {
    let mut editor = Editor::open("entry main (x: i32) = 2 * x");
    editor.execute("toggleLive", json!({ "input": { "arguments": "21" } }));
    editor.lenses_with(&["→ 42i32", "Run on"]);
    editor.close();
    editor.project.write("main.fut", "entry main (x: i32) = 3 * x");
    editor.notify("workspace/didChangeWatchedFiles", json!({ "changes": [] }));
    editor.execute("run", json!({}));
    assert_mentions(&editor.expect("window/showMessage", Value::Null).to_string(), &["only while its file is open"]);
    assert_mentions(&editor.lenses_with(&["Run on"]), &["stale (edited) · → 42i32"]);

    editor.open_file("main.fut", &editor.project.read("main.fut"));
    editor.lenses_with(&["Input: 21", "Live: on", "→ 63i32"]);
    editor.configure(json!({ "device": "interpreter" }));
    editor.lenses_with(&["Input: 21", "Live: on", "\n→ 63i32", "Run on interpreter"]);
}

#[test]
fn the_next_server_takes_over_the_setups_and_runs_nothing_untrusted() {
    let options = json!({ "device": "cpu", "notifications": true });
    let mut editor = Editor::with(Project::new("entry main (x: i32) = 2 * x"), json!({}), options);
    editor.execute("toggleLive", json!({ "input": { "arguments": "21" } }));
    let setups = editor.wait(|message| message["params"]["setups"][0]["live"] == true)["params"]["setups"].clone();

    let restart = |trusted: bool| {
        let (project, mut setups) = (Project::new("entry main (x: i32) = 2 * x"), setups.clone());
        setups[0]["uri"] = json!(tower_lsp::lsp_types::Url::from_file_path(project.path("main.fut")).unwrap());
        Editor::with(project, json!({}), json!({ "device": "cpu", "trusted": trusted, "setups": setups }))
    };
    restart(true).lenses_with(&["Input: 21", "Live: on", "→ 42i32"]);

    let mut untrusted = restart(false);
    untrusted.configure(json!({ "trusted": true, "device": "interpreter" }));
    untrusted.edit(&[(0, 22, 23, "3")]);
    untrusted.execute("run", json!({}));
    assert_mentions(&untrusted.expect("window/showMessage", Value::Null).to_string(), &["trusted workspace"]);
    let lenses = untrusted.lenses_with(&["Input: 21", "Live: on"]);
    assert!(!lenses.contains("Cancel") && !lenses.contains('→'), "{lenses}");
}
