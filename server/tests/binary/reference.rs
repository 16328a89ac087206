//! The reference compiler as a device. A script stands in for it.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::client::{Editor, PATIENCE, range};
use crate::runs::TOTAL;
use crate::{Project, assert_mentions};

pub const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/binary/stand_in.sh");

/// Its `futhark` is the stand-in, and its temporary files go to its folder `tmp`.
pub fn project(main: &str) -> Project {
    let mut project = Project::new(main);
    for folder in ["bin", "tmp"] {
        std::fs::create_dir(project.path(folder)).unwrap();
    }
    std::os::unix::fs::symlink(STAND_IN, project.path("bin/futhark")).unwrap();
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths([project.path("bin")].into_iter().chain(std::env::split_paths(&path))).unwrap();
    let (temporary, pid) = (project.path("tmp").into(), project.path("pid").into());
    project.environment.extend([("PATH", path), ("TMPDIR", temporary), ("STAND_IN_PID", pid)]);
    project
}

fn editor(main: &str) -> Editor {
    Editor::with(project(main), json!({}), json!({ "device": "futhark:opencl" }))
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|it| it.unwrap().file_name().display().to_string()).collect();
    names.sort();
    names
}

/// Of the stand-in, once it hangs.
fn hanging_process(project: &Project) -> String {
    wait_until(|| std::fs::read_to_string(project.path("pid")).is_ok_and(|pid| pid.ends_with('\n')));
    project.read("pid").trim().to_owned()
}

fn assert_nothing_is_left(project: &Project, pid: &str) {
    // One that nobody has waited for is dead all the same.
    wait_until(|| std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z ")));
    wait_until(|| names_in(&project.path("tmp")).iter().all(|name| !name.contains("reference")));
}

#[test]
fn run_builds_a_copy_and_leaves_nothing_behind() {
    for version in ["0.25.32", "0.27.1"] {
        let mut project = project(TOTAL);
        project.environment.push(("STAND_IN_VERSION", version.into()));
        let name = "-$(touch${IFS}x);'.fut";
        project.write(name, TOTAL);
        let ran = project.run(&format!("run --device futhark:multicore -r 2 -t times -- {name}"), "[1, 2, 3]");
        assert_eq!((ran.status, ran.stdout.as_str()), (0, "12i32\n"), "{}", ran.stderr);
        assert_eq!(project.read("times"), "2000\n2000\n");
        assert_eq!(names_in(&project.path(".")), [name, "bin", "main.fut", "times", "tmp"]);
        wait_until(|| names_in(&project.path("tmp")).is_empty());
    }
}

#[test]
fn tuples_are_put_together_and_taken_apart_and_a_consumed_one_is_made_anew() {
    for (version, projections) in [("0.25.32", 0), ("0.27.1", 2)] {
        let mut project = project("entry main (pair: (i32, *[]i32)) = (pair.0, pair.1[0])");
        project
            .environment
            .extend([("STAND_IN_VERSION", version.into()), ("STAND_IN_LOG", project.path("log").into())]);
        let ran = project.run("run main.fut --device futhark:multicore -r 2", "1 [2]");
        assert_eq!(ran.stdout, "12i32\n12i32\n", "{}", ran.stderr);
        let log = project.read("log");
        let count = |start: &str| log.lines().filter(|line| line.starts_with(start)).count();
        assert_eq!(["call", "new", "restore argument1", "project"].map(count), [3, 3, 3, projections], "{log}");
    }
}

#[test]
fn test_checks_its_results() {
    let tested = project(TOTAL).run("test main.fut --device futhark:opencl", "");
    assert_mentions(&tested.stdout, &["is 12i32, expected 11i32", "1 passed, 1 failed"]);
}

#[test]
fn explain_has_its_times_and_memory_and_none_of_our_kernels() {
    let explained = project(TOTAL).run("explain main.fut --all --run --device futhark:opencl", "").stdout;
    let line = explained.lines().find(|line| line.contains("│   i32.sum")).unwrap();
    assert_mentions(line, &["19% 380 µs", "1.0 MiB at the peak"]);
    let device = "pthread-test (a software driver), with futhark 0.25.32 opencl";
    assert_mentions(&explained, &[device, "main.segred_1", "peak 2.0 MiB", "on the host"]);
    assert!(!explained.contains("#1"), "{explained}");
}

#[test]
fn each_failure_has_its_place_and_its_exit_status() {
    let run = |remark: &str, device: &str| {
        let ran = project(&format!("{TOTAL}-- {remark}\n")).run(&format!("run main.fut --device {device}"), "[1]");
        format!("{} {}", ran.status, ran.stderr)
    };
    assert_mentions(&run("out of bounds", "futhark:opencl"), &["1 error: Index [7] out of bounds", "main.fut:5:12"]);
    let rejected = ["2 error: futhark 0.25.32 cannot compile this program", "main.fut:5:3", "Unknown name"];
    assert_mentions(&run("rejected", "futhark:opencl"), &rejected);
    assert_mentions(&run("", "futhark:cuda"), &["2 error", "cuda.h: No such file"]);
    assert_mentions(&run("", "futhark:opencl --futhark ./gone"), &["2 error", "`./gone`, is not installed"]);
    assert_mentions(&run("", "futhark:opencl --prefer flat"), &["2 error", "not for the reference compiler"]);
}

#[test]
fn devices_tries_each_back_end() {
    let listed = project(TOTAL).run("devices", "").stdout;
    let row = |name: &str| listed.lines().find(|row| row.starts_with(name)).unwrap();
    assert_mentions(row("futhark:opencl"), &["pthread-test (a software driver)"]);
    assert_mentions(row("futhark:cuda"), &["refused: cuda.h: No such file"]);
}

#[test]
fn its_tuning_names_set_nothing_for_us_and_reach_it() {
    let project = project(TOTAL);
    project.write("main.fut.tuning", "main.suff_outer_par_0=4\nmain.outer_threshold#1=4\n");
    let warning = "`main.suff_outer_par_0` is a parameter of the reference compiler";
    for command in ["explain main.fut", "test main.fut --device cpu"] {
        assert_mentions(&project.run(command, "").stderr, &[warning]);
    }
    let tuned = project.run("explain main.fut --run --device futhark:opencl", "");
    assert_eq!(tuned.stderr, "");
    assert_mentions(&tuned.stdout, &["took 500 µs"]);
    let mut editor = Editor::with(project, json!({}), json!({ "device": "cpu" }));
    editor.wait(|it| it["params"]["diagnostics"][0]["message"].as_str().is_some_and(|it| it.contains(warning)));
}

#[test]
fn the_editor_builds_the_text_that_is_not_saved() {
    let mut editor = editor(TOTAL);
    editor.lenses_with(&["Run on futhark opencl"]);
    editor.edit(&[(4, 24, 24, " -- takes 750")]);
    editor.execute("run", json!({}));
    editor.lenses_with(&["✓ 12i32 · 750 µs with futhark opencl", "main.segred_1 with futhark opencl", "Run on"]);
    let hints = editor.hints();
    assert!(hints.contains("50% 380 µs") && !hints.contains("GPU"), "{hints}");
    assert_eq!(editor.project.read("main.fut"), TOTAL);
}

#[test]
fn its_process_ends_at_the_time_limit_on_cancel_and_with_us() {
    let hanging = format!("{TOTAL}-- hangs\n");
    for command in ["run main.fut", "test main.fut --first-case"] {
        let project = project(&hanging);
        let stopped = project.run(&format!("{command} --device futhark:opencl --timeout 4"), "[1]");
        assert_mentions(&(stopped.stdout + &stopped.stderr), &["stopped at the time limit"]);
        assert_nothing_is_left(&project, &hanging_process(&project));
    }
    let stops: [fn(&mut Editor); 2] = [|it| it.execute("cancel", json!({})), |it| it.server.kill().unwrap()];
    for stop in stops {
        let mut editor = editor(&hanging);
        editor.execute("run", json!({}));
        let pid = hanging_process(&editor.project);
        stop(&mut editor);
        assert_nothing_is_left(&editor.project, &pid);
    }
}

#[test]
fn a_failed_call_lands_on_its_line() {
    let mut editor = editor(&format!("{TOTAL}-- out of bounds\n"));
    editor.execute("run", json!({}));
    editor.wait(|message| message["params"]["diagnostics"][0]["range"] == range(4, 11, 23));
}

fn raw_report(provenance: &str) -> Value {
    let event = |name: &str, provenance: &str, duration: f64| json!({ "name": name, "provenance": provenance, "duration": duration, "details": {} });
    let events = [event("main.segred_7", provenance, 300.0), event("copy_scalar_from_dev", "unknown", 100.0)];
    json!({ "memory": { "space 'device'": 4096, "default space": 0 }, "events": events })
}

fn bench_file() -> String {
    let dataset = |micros: u64| json!({ "runtimes": [micros], "profiling": raw_report("src/main.fut:5:3-25") });
    let datasets =
        json!({ "#0 (\"[1i32, 2i32, 3i32]\")": dataset(1000), "#1 (\"[5i32]\")": dataset(600), "x": "failed" });
    json!({ "src/main.fut": { "datasets": datasets } }).to_string()
}

#[test]
fn a_saved_profile_is_put_on_the_lines_without_any_compiler() {
    let project = Project::new(TOTAL);
    project.write("bench.json", bench_file());
    project.write("raw.json", raw_report("main.fut:5:3-25").to_string());
    let explain = |arguments: &str| project.run(&format!("explain main.fut --all --profile {arguments}"), "");
    assert_mentions(&explain("bench.json").stdout, &["30% 300 µs", "`[1, 2, 3]` took 1.00 ms", "peak 4.0 KiB"]);
    assert_mentions(&explain("bench.json --case 2").stdout, &["50% 300 µs", "`[5]`"]);
    assert_mentions(&explain("raw.json").stdout, &["75% 300 µs", "main.segred_7", "the device of raw.json"]);

    let others = [
        (raw_report("other.fut:1:1-2").to_string(), "is of another program"),
        (bench_file().replace("src/main.fut\"", "src/main.fut:f\""), "it has `f` of src/main.fut"),
        ("[1".to_owned(), "is no profile"),
    ];
    for (json, why) in others {
        project.write("other.json", json);
        let refused = explain("other.json");
        assert_eq!(refused.status, 2);
        assert_mentions(&refused.stderr, &[why]);
    }
}

#[test]
fn the_editor_opens_a_saved_profile_even_without_trust() {
    let project = Project::new(TOTAL);
    project.write("bench.json", bench_file());
    let mut editor = Editor::with(project, json!({}), json!({ "trusted": false }));
    editor.execute("openProfile", json!({ "path": "bench.json" }));
    editor.expect("window/showDocument", json!({ "success": true }));
    assert!(!editor.lenses_with(&["from bench.json · 1.00 ms with futhark"]).contains("stale"));
    assert_mentions(&editor.hints(), &["30% 300 µs"]);
    editor.edit(&[(4, 0, 0, "\n")]);
    editor.lenses_with(&["stale (edited)"]);
}

#[test]
fn the_editor_warns_when_it_cannot_compile_a_saved_program() {
    let mut editor = Editor::with(project(TOTAL), json!({}), json!({ "device": "cpu" }));
    editor.edit(&[(4, 24, 24, " -- rejected")]);
    editor.notify("textDocument/didSave", json!({ "textDocument": { "uri": editor.uri } }));
    let warned = editor.wait(|message| message["params"]["diagnostics"][0]["code"] == "reference");
    let warning = &warned["params"]["diagnostics"][0];
    assert_eq!(warning["range"], range(4, 2, 9));
    assert_mentions(&warning["message"].to_string(), &["futhark 0.25.32 cannot compile this program", "Unknown name"]);
    let checked = project(&format!("{TOTAL}-- rejected\n")).run("check --all main.fut", "");
    assert_mentions(&checked.stderr, &["warning[reference]: futhark 0.25.32 cannot compile", "main.fut:5:3"]);
}

#[test]
fn an_untrusted_workspace_never_starts_it() {
    let project = project(TOTAL);
    std::fs::remove_file(project.path("bin/futhark")).unwrap();
    project.write("bin/futhark", "#!/bin/sh\ntouch \"$STAND_IN_PID\"\n");
    std::fs::set_permissions(project.path("bin/futhark"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut editor = Editor::with(project, json!({}), json!({ "trusted": false, "device": "futhark:c" }));
    editor.lenses_with(&["Run on"]);
    for verb in ["run", "compareWithReference"] {
        editor.execute(verb, json!({}));
        assert_mentions(&editor.expect("window/showMessage", Value::Null).to_string(), &["trusted workspace"]);
    }
    assert_eq!(editor.request_at("formatting", (0, 0), json!({})), Value::Null);
    assert_mentions(&editor.expect("window/showMessage", Value::Null).to_string(), &["trusted workspace"]);
    assert!(!editor.project.path("pid").exists());
}
