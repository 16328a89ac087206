//! Properties: their candidates, the shrinking of a counterexample, and what is wrong with one.

use crate::{Project, assert_mentions};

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
        let output = try_property(
            "#[prop] entry p (x: u64) = x < 99 || x * 2654435761 % 1009 > 20",
            &format!("interpreter --seed {seed}"),
        );
        output.lines().nth(1).unwrap().to_owned()
    };
    assert_eq!(counterexample(7), counterexample(7));
    assert_ne!(counterexample(7), counterexample(8));
}

#[test]
fn a_property_that_cannot_be_tried_does_not_pass() {
    let (failed, skipped) = ("0 passed, 1 failed, 0 skipped", "0 passed, 0 failed, 1 skipped");
    for (definition, message, tally) in [
        ("#[prop(gen(g))] entry p (x: i32) = x == x", "the generator `g` is not an entry point", failed),
        ("entry s (x: i32) = x\n#[prop(shrink(s))] entry p (x: i32) = x == x", "should have i32 -> u64 -> i32", failed),
        ("entry g (n: i64) (_: u64) = n / 0\n#[prop(gen(g))] entry p (x: i64) = x == x", "`g 50i64 ", failed),
        ("module m: {type t} = {type t = i32}\n#[prop] entry p (_: m.t) = true", "abstract type", skipped),
        ("#[prop] entry p [n] (_: ([n]i32, [n + 1]i32)) = true", "size is computed", skipped),
        ("entry p (x: i32) = x == x", "needs the attribute", failed),
        ("#[prop] entry p (x: i32) = x", "returns a `bool`", failed),
        ("#[prop] entry p (x: i32) (y: i32) = x == y", "one argument", failed),
        ("#[prop] entry p (xs: []f32) = xs[1] < 2", "out of bounds", failed),
    ] {
        assert_mentions(&try_property(definition, "interpreter"), &[message, tally]);
    }
}

#[test]
fn a_counterexample_is_shrunk_to_the_smallest() {
    let own = "entry g (n: i64) (_: u64) = n * 2\nentry s (x: i64) (r: u64) = x - 2 * i64.u64 (r % 3)";
    let hidden =
        "module m: {type t val mk: i64 -> t val get: t -> i64} = {type t = i64 def mk (x: t) = x def get (x: t) = x}";
    for (definition, smallest) in [
        ("#[prop] entry p (x: i64) = x < 1000", "1000i64"),
        ("#[prop] entry p (x: f32) = x < 0.5", "1.0f32"),
        ("#[prop] entry p (xs: []u8) = length xs < 2 || xs[0] <= xs[1]", "[1u8, 0u8]"),
        (
            "#[prop] entry p [n] ((xs, _): ([n][n]i8, [n]bool)) = length xs < 2",
            "([[0i8, 0i8], [0i8, 0i8]], [false, false])",
        ),
        (
            "#[prop] entry p (xs: []{k: #a | #b i16}) = all (\\x -> match x.k case #b n -> n > -5 case _ -> true) xs",
            "[{k = #b (-5i16)}]",
        ),
        // Without its last row it would fail too, but in another way.
        ("#[prop] entry p (xs: []bool) = xs[0] && length xs > 99", "[false]"),
        ("#[prop] entry p (x: u32) = 1 / u32.bool (x < 40) == 1", "40u32"),
        (&format!("{own}\n#[prop(gen(g), shrink(s), size(20))] entry p (x: i64) = x < 7"), "8i64"),
        (&format!("{own}\n#[prop(gen(g), size(20))] entry p (x: i64) = x < 7"), "7i64"),
        (&format!("{hidden}\nentry g (n: i64) (_: u64) = m.mk n\n#[prop(gen(g))] entry p x = m.get x < 7"), "50i64"),
    ] {
        assert_mentions(&try_property(definition, "cpu"), &[&format!("counterexample: {smallest}\n")]);
    }
}

#[test]
fn a_counterexample_stands_whatever_becomes_of_the_shrinker() {
    let with_shrinker = |body: &str| {
        let property = "entry g (n: i64) (_: u64) = n\n#[prop(gen(g), shrink(s))] entry p (x: i64) = x < 7";
        try_property(&format!("entry s (x: i64) (_: u64) = {body}\n{property}"), "interpreter --timeout 3")
    };
    assert_mentions(&with_shrinker("x / 0"), &["counterexample: 7i64", "while shrinking: Division by zero"]);
    assert_mentions(&with_shrinker("101 - x"), &["counterexample: 51i64"]);
    assert_mentions(&with_shrinker("loop x while x != 0 do x | 1"), &["counterexample: 50i64", "time limit of 3 s"]);
}

#[test]
fn an_unknown_option_is_named_and_has_no_effect() {
    let project = Project::new("-- ==\n-- property: p\n#[prop(sise(3))] entry p (x: i32) = x == x");
    let tested = project.run("test main.fut --device interpreter", "");
    assert_mentions(&(tested.stdout + &tested.stderr), &["1 passed", "no option `sise`"]);
}
