//! The `test` command: what passes, what fails, and what is skipped and named.

use expect_test::expect;
use serde_json::{Value, json};

use crate::{Project, assert_mentions};

#[test]
fn test_runs_every_kind_of_case() {
    let project = Project::new(
        "-- ==
-- entry: main twin
-- input { [1, 2] 1i64 } output { 6 }
-- input @ data.in output @ data.out
-- random input { [9]i32 4i64 } auto output
-- input { [1] 5i64 } error: out of bounds
-- notest input { [1] 5i64 } output { 0 }
-- script input { ([1], 0) } output { 3 }
def factor : i64 = #[param(factor)] 1
entry main (xs: []i32) (i: i64) = xs[i] * i32.i64 factor
entry twin (xs: []i32) (i: i64) = main xs i
",
    );
    project.write("main.fut.tuning", "factor=3\n");
    project.write("data.in", "[7] 0");
    project.write("data.out", "21");
    project.write("invalid.fut", "-- ==\n-- error: nowhere\ndef x = nowhere");
    project.write("disabled.fut", "-- ==\n-- tags { disable }\ndef x = nowhere");
    let tested = project.run("test . --device cpu -j1", "");
    expect![[r#"
        SKIP disabled.fut: it has the tag `disable`
        SKIP main.fut, main on [1] 5i64: it has the tag `notest`
        SKIP main.fut, twin on [1] 5i64: it has the tag `notest`
        11 passed, 0 failed, 3 skipped
    "#]]
    .assert_eq(&tested.stdout);
    assert_eq!(tested.status, 0);
}

#[test]
fn test_says_how_each_case_failed() {
    let project = Project::new(
        "-- ==
-- input { 2 } output { 5 }
-- input { 2 } error: anything
-- input { 0 } error: other words
-- input { -1 }
-- input { 5 } output { 2 }
entry main (x: i32) = if x < 0 then loop x while x != 0 do x | 1 else 12 / x
",
    );
    let tested = project.run("test main.fut --device interpreter --timeout 5", "");
    let failures = ["on 2\n", "expects an error", "matches `other words`", "time limit of 5 s", "1 passed, 4 failed"];
    assert_mentions(&tested.stdout, &failures);
    assert_ne!(tested.status, 0);
}

#[test]
fn what_was_not_tried_is_named_and_never_passes() {
    let project = Project::new(
        "-- ==
-- compiled input { 1 } output { 1 }
-- random input { i32 } auto output
-- slow input { 1 } output { 1 }
-- structure gpu { SegMap 0 }
-- warning: unused
entry main (x: i32) = x",
    );
    project.write("library.fut", "def x = 1i32");
    project
        .write("rejected.fut", "-- ==\n-- error: nowhere\n\n-- ==\n-- input { 2 } output { 1 }\ndef main _ = nowhere");
    expect![[r#"
        SKIP library.fut: it type-checks, but has nothing to run
        SKIP main.fut, warning `unused`: `--any-message` ignores its pattern
        SKIP main.fut, main on 1: a `compiled` case is not for the interpreter
        SKIP main.fut, main on i32: it ran, but `auto output` would compare the interpreter with itself
        SKIP main.fut, main on 1: it has the tag `slow`
        SKIP main.fut, structure SegMap 0: it counts operations of the reference compiler's IR
        SKIP rejected.fut, main on 2: the program is meant to be rejected
        1 passed, 0 failed, 7 skipped
    "#]]
    .assert_eq(&project.run("test . --device interpreter --exclude slow --any-message -j1", "").stdout);
}

#[test]
fn what_a_block_names_must_exist() {
    for (block, message) in [
        ("entry: mian", "no entry point `mian`"),
        ("entry: mian\n-- input { 1 }", "no entry point `mian`"),
        ("property: mian", "no entry point `mian`"),
        ("entry:\n-- input { 1 }", "expected the name of an entry point"),
        ("input @ absent.in", "cannot read absent.in"),
        ("input { 1 } output @ absent.out", "cannot read absent.out"),
        ("warning: Warning", "expected a message that matches `Warning`"),
    ] {
        let project = Project::new(&format!("-- ==\n-- {block}\nentry main (x: i32) = x"));
        let tested = project.run("test main.fut --device interpreter", "");
        assert_mentions(&tested.stdout, &[message, "0 passed, 1 failed"]);
        assert_ne!(tested.status, 0, "{block}");
    }
}

#[test]
fn options_leave_out_cases_that_are_large_late_or_without_data() {
    let project = Project::new(
        "-- ==
-- input { [1] }
-- input @ absent.in output { 0 }
-- random input { [11]i32 } auto output
-- random input { [10]i32 } auto output
-- input { [1] } output { 0 }
entry main (xs: []i32) = i32.sum xs",
    );
    let tested = project.run("test main.fut --device cpu --first-case --skip-missing-data --max-elements 10", "");
    expect![[r#"
        SKIP main.fut, main on [1]: `--first-case` leaves it out
        SKIP main.fut, main on absent.in: its data file is missing
        SKIP main.fut, main on [11]i32: its random input has more than 10 elements
        SKIP main.fut, main on [1]: `--first-case` leaves it out
        1 passed, 0 failed, 4 skipped
    "#]]
    .assert_eq(&tested.stdout);
}

#[test]
fn programs_can_be_only_checked_or_only_compiled() {
    let project = Project::new("-- ==\n-- input { [1] } output { [0] }\nentry main (xs: []i32) = map (+ 1) xs");
    project.write("inexpressible.fut", "entry main (x: f32) = intrinsics.not x");
    project.write("library.fut", "def x = 1i32");
    project.write("rejected.fut", "-- ==\n-- error: nowhere\ndef x = nowhere");
    let outcomes = |option: &str| {
        let lines = project.run(&format!("test . {option} --json -j1"), "").stdout;
        Value::from_iter(lines.lines().map(|line| line.parse::<Value>().unwrap()["outcome"].take()))
    };
    assert_eq!(outcomes("--check-only"), json!(["passed", "passed", "passed", "passed"]));
    assert_eq!(outcomes("--compile-only"), json!(["failed", "skipped", "passed", "skipped"]));
}

#[test]
fn single_tests_are_chosen_by_entry_point_or_by_id_and_a_failure_has_both_sides() {
    let project = Project::new(
        "-- ==\n-- entry: f g\n-- input { [1] } output { [1] }\n-- input { [1, 2] } output { [1, 3] }\n\n\
         -- ==\n-- property: p\nentry f (xs: []i32) = xs\nentry g = f\n#[prop] entry p (x: i8) = x == x",
    );
    let lines = |options: &str| {
        let tested = project.run(&format!("test main.fut --device interpreter --json {options}"), "");
        Vec::from_iter(tested.stdout.lines().map(|line| line.parse::<Value>().unwrap()))
    };
    let ids = |options| Value::from_iter(lines(options).into_iter().map(|mut line| line["id"].take()));
    assert_eq!(ids("--entry-point=g"), json!(["g#1", "g#2"]));
    assert_eq!(ids("--only p#property --only f#1"), json!(["f#1", "p#property"]));
    let sides = json!({ "actual": "[2]i32\n[0] 1i32\n[1] 2i32", "expected": "[2]i32\n[0] 1i32\n[1] 3i32" });
    assert_eq!(lines("--only g#2")[0]["difference"], sides);
    assert_eq!(project.run("test main.fut --device interpreter --only g#3", "").status, 2);
}

#[test]
fn the_tuning_file_can_be_another_or_none() {
    let project = Project::new("-- ==\n-- input { } output { 1i64 }\nentry main : i64 = #[param(factor)] 1");
    project.write("main.fut.tuning", "factor=2");
    project.write("main.fut.other", "factor=3");
    let tested = |options: &str| project.run(&format!("test main.fut --device cpu{options}"), "").stdout;
    assert_mentions(&tested(""), &["is 2i64"]);
    assert_mentions(&tested(" --tuning=other"), &["is 3i64"]);
    assert_mentions(&tested(" --no-tuning"), &["1 passed"]);
}
