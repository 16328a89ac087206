//! The command line.

use serde_json::Value;

use crate::{Project, assert_mentions};

const PICK: &str = "def pick (xs: []i32) (i: i64) = xs[i]\nentry main (xs: []i32) (is: []i64) = map (pick xs) is\n";

#[test]
fn check_shows_every_error_with_its_source() {
    let project = Project::new("import \"other\"\ndef a : i32 = true\n");
    project.write("other.fut", "def b = missing\r\n");
    let checked = project.run("check main.fut", "");
    assert_eq!((checked.status, checked.stdout.as_str()), (1, ""));
    assert_mentions(&checked.stderr, &["other.fut:1:9", "def b = missing", "main.fut:2:15", "^^^^", "found 2 errors"]);
}

#[test]
fn the_exit_status_says_whose_fault_it_is() {
    let project = Project::new(PICK);
    project.write("warned.fut", "def f (unused: i32) = 1i32");
    project.write("unsupported.fut", "entry main (x: f32) = intrinsics.not x");
    for (arguments, input, status, message) in [
        ("check warned.fut", "", 0, "warning"),
        ("run main.fut --device cpu", "[1] [0.5]", 1, "argument 2 of `main` (is: []i64)"),
        ("run main.fut --device cpu", "[1] [3]", 1, "main.fut:1:33"),
        ("run main.fut --device interpreter", "[1] [3]", 1, "main.fut:1:33"),
        ("ir warned.fut", "", 0, "warned.fut has no entry point"),
        ("check .", "", 0, "warned.fut:1:8"),
        ("check absent.fut main.fut", "", 2, "cannot read absent.fut"),
        ("run main.fut -e other", "", 2, "no entry point `other`; it has `main`"),
        ("run main.fut --param scan=sideways", "", 2, "two-pass"),
        ("run main.fut --stage fuse", "", 2, "--device interpreter"),
        ("ir main.fut --stage assembly", "", 2, "soacs"),
        ("ir unsupported.fut", "", 3, "unsupported.fut:1:23"),
    ] {
        let finished = project.run(arguments, input);
        assert_eq!(finished.status, status, "{arguments}: {}", finished.stderr);
        assert_mentions(&finished.stderr, &[message]);
    }
}

#[test]
fn a_run_time_error_lists_the_calls_that_led_to_it() {
    let failed = Project::new(PICK).run("run main.fut --device cpu", "[1] [3]");
    assert_mentions(&failed.stderr, &["= at main.fut:1:33\n", "from main.fut:2:38\n"]);
}

#[test]
fn a_named_device_is_never_swapped_for_another() {
    let project = Project::new("entry main = 1i32");
    let without_driver = |device| {
        let mut command = project.command();
        command.args(["run", "main.fut", "--device", device]).env("VK_DRIVER_FILES", project.path("none.json"));
        command.output().unwrap().status.code()
    };
    assert_eq!((without_driver("vulkan"), without_driver("auto")), (Some(2), Some(0)));
}

#[test]
fn run_prints_results_that_read_back_in_either_format() {
    let project = Project::new(PICK);
    assert_eq!(project.run("run main.fut", "[4, 5, 6] [2, 0]").stdout, "[6i32, 4i32]\n");
    let binary = project.run("run main.fut -b --device interpreter --stage expand", "[4, 5, 6] [2, 0]").stdout;
    assert_eq!(project.run("run main.fut", &format!("{binary} [1]")).stdout, "[4i32]\n");
}

#[test]
fn run_writes_its_times_and_its_profile() {
    let project = Project::new(PICK);
    assert_eq!(project.run("run main.fut --device cpu -r 3 -t times --profile trace.json", "[1] [0, 0]").status, 0);
    assert_eq!(project.read("times").lines().filter(|line| line.parse::<u64>().is_ok()).count(), 3);
    let trace: Value = serde_json::from_str(&project.read("trace.json")).unwrap();
    assert_mentions(&trace["traceEvents"].to_string(), &["main.map#1", "main.fut:2:38"]);
}

#[test]
fn explain_annotates_the_source_and_adds_a_profile() {
    let project = Project::new(&std::fs::read_to_string("../examples/edit_distance.fut").unwrap());
    let explained = project.run("explain main.fut --all -e main --device cpu", "");
    assert_mentions(&explained.stdout, &["12 │     loop row", "one per thread", "(4·m + 4)·T bytes", "main.map#1"]);

    let explained = project.run("explain main.fut -e along_word --case 2 --device cpu --run --json", "");
    let json: Value = serde_json::from_str(&explained.stdout).unwrap();
    assert_eq!(json[0]["run"]["kernels"][0]["launches"], 1);
    assert_mentions(&json[0]["report"].to_string(), &["[1i32, 2i32, 0i32]", "what the test case expects"]);
}

#[test]
fn a_run_on_the_cpu_says_which_histogram_strategy_it_took_and_why() {
    let project = Project::new(
        "-- ==\n-- input { 9i64 9i64 }\n-- input { 9i64 99999i64 }\n-- input { 999999i64 99999i64 }\n\
         entry main (buckets: i64) (n: i64) = hist (\\a b -> a * b + a + b) 0 buckets (iota n) (iota n)\n",
    );
    for (case, expected) in [
        (1, ["ran as .segments", "histogram with each segment on one core, because there is a segment"]),
        (2, ["ran as .copies", "a sub-histogram for each core, because together they have no more cells"]),
        (3, ["more cells than there are inputs.", "compare-and-swap atomics, because no atomic instruction has"]),
    ] {
        let explained = project.run(&format!("explain main.fut --device cpu --run --json --case {case}"), "").stdout;
        assert_mentions(&explained, &expected);
        assert_eq!(explained.matches("Algorithm of `main.hist#1`").count(), if case == 3 { 2 } else { 1 });
    }
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_options_and_their_values() {
    use std::process::Command;

    use crate::Finished;

    let project = Project::new("");
    project.write("script", project.run("completions bash", "").stdout);
    for (words, expected) in [("expl", "explain explore"), ("run --pre", "--prefer"), ("test --device c", "cpu")] {
        let complete = format!(
            "source ./script; COMP_WORDS=(futhark-lens {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _futhark__lens futhark-lens ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        let completed = Finished::new(Command::new("bash").args(["-c", &complete]).current_dir(project.path(".")), "");
        assert_eq!(completed.stdout.trim(), expected);
    }
}
