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
-- script input { ([1], 0i64) }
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
        SKIP main.fut, main on ([1], 0i64): `script input` is not supported
        SKIP main.fut, twin on ([1], 0i64): `script input` is not supported
        9 passed, 0 failed, 5 skipped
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
    project.write("unsupported.fut", "entry main (x: f32) = intrinsics.not x");
    project.write("library.fut", "def x = 1i32");
    project.write("rejected.fut", "-- ==\n-- error: nowhere\ndef x = nowhere");
    let outcomes = |option: &str| {
        let lines = project.run(&format!("test . {option} --json -j1"), "").stdout;
        Value::from_iter(lines.lines().map(|line| line.parse::<Value>().unwrap()["outcome"].take()))
    };
    assert_eq!(outcomes("--check-only"), json!(["passed", "passed", "passed", "passed"]));
    assert_eq!(outcomes("--compile-only"), json!(["failed", "skipped", "passed", "skipped"]));
}

/// The output of `test` for a property `p`.
fn try_property(definition: &str, options: &str) -> String {
    let project = Project::new(&format!("-- ==\n-- property: p\n{definition}"));
    project.run(&format!("test main.fut --device {options}"), "").stdout
}

#[test]
fn a_false_property_has_a_counterexample_that_run_confirms() {
    for definition in [
        "#[prop] entry p (x: i32) = x != x",
        "#[prop] entry p (x: i64) = x != 0",
        "#[prop] entry p (x: u64) = x < 1 << 60",
        "#[prop] entry p (xs: [][]f32) = length xs < 30",
        "#[prop] entry p (xs: [](i8, bool)) = all (\\(x, flag) -> x >= 0 || flag) xs",
        "#[prop] entry p (x: #a | #b i32 | #c) = x != #c",
    ] {
        let project = Project::new(&format!("-- ==\n-- property: p\n{definition}"));
        let tested = project.run("test main.fut --device cpu", "");
        assert_mentions(&tested.stdout, &["FAIL main.fut, property p", "counterexample", "0 passed, 1 failed"]);
        assert_eq!(tested.status, 1);
        let (_, counterexample) = tested.stdout.lines().nth(1).unwrap().split_once(": ").unwrap();
        assert_eq!(project.run("run main.fut -e p --device cpu", counterexample).stdout, "false\n", "{definition}");
    }
}

#[test]
fn candidates_have_the_sizes_and_constructors_of_their_type() {
    for definition in [
        "#[prop] entry p [n] ((xs, ys): ([n]i32, [n][n]u8)) = length xs == length ys",
        "#[prop] entry p (r: {a: [3]f16, b: [](), c: ()}) = length r.a == 3",
        "#[prop] entry p (xs: [](#a | #b i32 | #c)) = all (\\x -> match x case #b _ -> true case _ -> x == #a || x == #c) xs",
        "#[prop(size(4))] entry p (xs: []i32) = 1 <= length xs && length xs <= 4",
        "#[prop(size(0))] entry p (xs: []i32) = null xs",
        "#[prop] entry p (xs: [][][][]bool) = length (flatten_4d xs) <= 2500",
    ] {
        assert_eq!(try_property(definition, "interpreter"), "1 passed, 0 failed, 0 skipped\n", "{definition}");
    }
}

#[test]
fn the_seed_decides_the_candidates() {
    let counterexample = |seed: u32| {
        let output = try_property("#[prop] entry p (x: f64) = x < 0", &format!("interpreter --seed {seed}"));
        output.split_once(": ").unwrap().1.to_owned()
    };
    assert_eq!(counterexample(7), counterexample(7));
    assert_ne!(counterexample(7), counterexample(8));
}

#[test]
fn a_property_that_cannot_be_tried_does_not_pass() {
    let (failed, skipped) = ("0 passed, 1 failed, 0 skipped", "0 passed, 0 failed, 1 skipped");
    for (definition, message, tally) in [
        ("#[prop(gen(g))] entry p (x: i32) = x == x", "custom generator", skipped),
        ("#[prop(shrink(s))] entry p (x: i32) = x == x", "custom shrinker", skipped),
        ("module m: {type t} = {type t = i32}\n#[prop] entry p (_: m.t) = true", "abstract type", skipped),
        ("#[prop] entry p [n] (_: ([n]i32, [n + 1]i32)) = true", "size is computed", skipped),
        ("entry p (x: i32) = x == x", "needs the attribute", failed),
        ("#[prop(sise(3))] entry p (x: i32) = x == x", "no option `sise`", skipped),
        ("#[prop] entry p (x: i32) = x", "returns a `bool`", failed),
        ("#[prop] entry p (x: i32) (y: i32) = x == y", "one argument", failed),
        ("#[prop] entry p (xs: []f32) = xs[1] < 2", "out of bounds", failed),
    ] {
        assert_mentions(&try_property(definition, "interpreter"), &[message, tally]);
    }
}
