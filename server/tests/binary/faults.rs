//! Programs and drivers that misbehave, and the life of the worker process.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::client::{Editor, PATIENCE};
use crate::drivers::with_unruly_driver;
use crate::runs::{COUNTDOWN, TOTAL};
use crate::{Finished, Project, assert_mentions};

/// As `COUNTDOWN`, but in a kernel.
const COUNTDOWNS: &str = "\
-- ==
-- input { [1i64, 3] }
entry main (ns: []i64) = map (\\n -> loop n while n != 0 do n - 2) ns
";

const TABLE: &str = "entry main (n: i64) (m: i64) =\n  tabulate_2d n m (*)";

/// The process ids of the server's children.
fn workers(editor: &Editor) -> Vec<String> {
    let parent = editor.server.id().to_string();
    let ids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    ids.filter(|id| status(id).is_some_and(|(_, its_parent)| its_parent == parent)).collect()
}

/// A process's state, and its parent's id.
fn status(id: &str) -> Option<(String, String)> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ').map(str::to_owned);
    fields.next().zip(fields.next())
}

fn stuck_in_a_run(program: &str, device: &str) -> (Editor, String) {
    let mut editor = Editor::with(Project::new(program), json!({}), json!({ "device": device }));
    editor.execute("run", json!({}));
    editor.lenses_with(&["Cancel (running"]);
    let [worker] = workers(&editor).try_into().unwrap();
    (editor, worker)
}

#[test]
fn a_crash_is_a_message_and_the_next_run_works() {
    let (mut editor, worker) = stuck_in_a_run(COUNTDOWN, "cpu");
    assert!(Command::new("sh").args(["-c", &format!("kill -KILL {worker}")]).status().unwrap().success());
    editor.lenses_with(&["✗ the process that ran the program died", "SIGKILL", "Run on"]);
    editor.execute("run", json!({ "input": { "case": 1 } }));
    editor.lenses_with(&["✓ 0i64"]);
}

#[test]
fn a_worker_does_not_outlive_its_server() {
    kill_the_server_while_a_kernel_loops("cpu");
}

#[test]
fn a_worker_on_vulkan_does_not_outlive_its_server() {
    kill_the_server_while_a_kernel_loops("vulkan");
}

fn kill_the_server_while_a_kernel_loops(device: &str) {
    let (mut editor, worker) = stuck_in_a_run(COUNTDOWNS, device);
    // Long enough for the kernel to have started on all but the busiest machine.
    std::thread::sleep(Duration::from_secs(1));
    editor.server.kill().unwrap();
    let start = Instant::now();
    while status(&worker).is_some_and(|(state, _)| state != "Z") {
        assert!(start.elapsed() < PATIENCE, "the worker lives on");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn one_worker_serves_run_after_run() {
    let mut editor = Editor::open(TOTAL);
    editor.execute("run", json!({}));
    editor.lenses_with(&["✓", "Run on"]);
    let first = workers(&editor);
    editor.execute("run", json!({ "input": { "case": 1 } }));
    editor.lenses_with(&["✗"]);
    assert_eq!(workers(&editor), first);
}

#[test]
fn an_untrusted_workspace_runs_nothing() {
    let mut editor = Editor::with(Project::new(TOTAL), json!({}), json!({ "trusted": false }));
    editor.lenses_with(&["Run on"]);
    for verb in ["run", "toggleLive", "compareVersions"] {
        editor.execute(verb, json!({}));
        assert_mentions(&editor.expect("window/showMessage", Value::Null).to_string(), &["trusted workspace"]);
    }
    assert_eq!(workers(&editor), Vec::<String>::new());
}

#[test]
fn a_fault_in_a_kernel_is_a_message_and_our_own_exit_status() {
    let project = Project::new(
        "-- ==\n-- input { [1] 1000000000000000i64 }\n\
         entry main (xs: []i32) (n: i64) = tabulate 64 (\\i -> #[unsafe] xs[i * n])",
    );
    for command in ["run", "test", "explain --run"] {
        let finished = project.run(&format!("{command} main.fut --device cpu"), "[1] 1000000000000000");
        assert_eq!(finished.status, 3, "{command}");
        assert_mentions(&(finished.stdout + &finished.stderr), &["SIGSEGV", "#[unsafe]"]);
    }
}

#[test]
fn a_command_stops_at_its_time_limit_and_names_the_loop() {
    for command in ["run", "explain --run"] {
        let finished = Project::new(COUNTDOWNS).run(&format!("{command} main.fut --device cpu --timeout 1"), "[1]");
        assert_eq!(finished.status, 2, "{command}");
        assert_mentions(&finished.stderr, &["time limit of 1 s", "main.fut:3:37", "this loop, in kernel"]);
    }
}

#[test]
fn an_allocation_that_cannot_fit_names_its_expression_and_its_formula() {
    let project = Project::new(TABLE);
    for device in ["cpu", "interpreter"] {
        let run = format!("run main.fut --device {device}");
        let mut capped = Command::new("sh");
        capped.args(["-c", &format!("ulimit -d 2000000; exec \"$0\" {run}"), env!("CARGO_BIN_EXE_futhark-lens")]);
        for (finished, factors) in [
            (project.run(&run, "1000000 2000000"), "1000000 × 2000000 × 8 bytes"),
            (project.run(&format!("{run} --memory-limit 1"), "1000 200"), "1000 × 200 × 8 bytes"),
            (Finished::new(capped.current_dir(project.path(".")), "1000 300000"), "1000 × 300000 × 8 bytes"),
        ] {
            assert_eq!(finished.status, 1, "{}", finished.stderr);
            assert_mentions(&finished.stderr, &["out of memory", factors, "main.fut:2:3", "n × m × 8 bytes"]);
        }
    }
}

#[test]
fn only_the_arrays_that_are_alive_count_against_the_limit() {
    let project = Project::new("entry main (n: i64) = loop s = 0 for i < 8 do s + (scan (+) 0 (replicate n i))[s % n]");
    for device in ["cpu", "interpreter"] {
        let finished = project.run(&format!("run main.fut --device {device} --memory-limit 1"), "30000");
        assert_eq!(finished.status, 0, "{}", finished.stderr);
    }
}

#[test]
fn a_run_that_lacks_memory_says_so_on_the_lens_and_the_next_works() {
    let mut editor = Editor::open(TABLE);
    editor.execute("run", json!({ "input": { "arguments": "1000000 2000000" } }));
    editor.lenses_with(&["✗ out of memory", "Run on"]);
    editor.execute("run", json!({ "input": { "arguments": "1 2" } }));
    editor.lenses_with(&["→ [[0i64, 0i64]]"]);
}

#[test]
fn what_a_vulkan_driver_prints_stays_out_of_the_results() {
    let finished = with_unruly_driver(TOTAL).run("run main.fut --device vulkan", "[1, 2, 3]");
    assert_eq!(finished.stdout, "12i32\n");
    assert_mentions(&finished.stderr, &["a word from the driver"]);
}

#[test]
fn a_lost_or_crashed_vulkan_device_is_a_message_and_the_next_run_works() {
    let mut editor = Editor::with(with_unruly_driver(TOTAL), json!({}), json!({ "device": "vulkan" }));
    for (mischief, message) in [("lose", "✗ the device was lost"), ("crash", "SIGABRT")] {
        editor.execute("run", json!({}));
        editor.lenses_with(&["✓ 12i32", "Run on"]);
        editor.project.write(mischief, "");
        editor.execute("run", json!({}));
        editor.lenses_with(&[message, "Run on"]);
    }
    editor.execute("run", json!({}));
    editor.lenses_with(&["✓ 12i32", "peak", "Run on"]);

    editor.project.write("crash", "");
    let finished = editor.project.run("run main.fut --device vulkan", "[1]");
    assert_eq!(finished.status, 3);
    assert_mentions(&finished.stderr, &["SIGABRT", "driver"]);
}
