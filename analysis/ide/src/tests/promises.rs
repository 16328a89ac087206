//! The laws of operators, with and without a run; checks that are left; and definitions that nothing reaches.

use expect_test::{Expect, expect};
use itertools::Itertools;
use lens_ir::{Prim, Scalar, Settings, Value};
use lens_semantics::has_errors;

use super::Fixture;
use crate::{Entry, program_diagnostics, promise_diagnostics};

fn warnings(source: &str) -> String {
    let fixture = Fixture::new(source);
    let Fixture { db, root, .. } = &fixture;
    assert!(!has_errors(db, *root), "{source}: {:?}", program_diagnostics(db, *root));
    let unused = program_diagnostics(db, *root).into_iter().filter(|it| it.code == "unused-definition");
    let all = promise_diagnostics(db, &Entry::all(db, *root), *root).into_iter().chain(unused);
    all.map(|it| format!("{} at `{}`: {}\n", it.code, fixture.text(it.at), it.message.lines().next().unwrap())).join("")
}

fn check(sources: &[&str], expected: Expect) {
    expected.assert_eq(&sources.iter().map(|source| warnings(source)).join("--\n"));
}

/// `main` takes one array of `i32`.
fn checked_run(source: &str, xs: &[i32]) -> String {
    let fixture = Fixture::new(source);
    let compiled = fixture.entry("main").lowered(&fixture.db).expect("a valid program").compiled;
    let xs = Value::from_scalars(
        Prim::I32,
        vec![xs.len() as u64],
        xs.iter().map(|&x| Scalar::from_int(Prim::I32, x.into())),
    );
    let settings = Settings { promises: compiled.promises().cloned(), ..Settings::default() };
    match lens_ir::interpret(&compiled.program, &[xs], &settings) {
        Ok(_) => "passes\n".to_owned(),
        Err(failure) => format!("{}\n", failure.message.lines().next().unwrap()),
    }
}

#[test]
fn a_broken_law_comes_with_a_counterexample() {
    check(
        &[
            "entry main (xs: []i32) = reduce (+) 100 xs",
            "entry main (xs: []f32) = xs |> scan (-) 0",
            "entry main (xs: []i32) = reduce (\\sum x -> sum + x * x) 0 xs",
            "entry main (xs: []u8) = reduce u8.min 0 xs",
            "entry main (xs: []f64) = reduce f64.max f64.inf xs",
            "entry main (xs: []bool) = reduce (&&) false xs",
            "entry main [m] (rows: [][m]i32) = reduce (map2 (*)) (replicate m 0) rows",
            "entry main (xs: []i32) = reduce (\\a b -> {n = a.n + b.n, sum = a.sum + b.sum}) {n = 1i64, sum = 0} \
             (map (\\x -> {n = 1, sum = x}) xs)",
            "def then_ (a: f32, b: f32) (c, d) = (a * c, b * c + d)\n\
             entry main xs ys = reduce_comm then_ (1, 0) (zip xs ys)",
            "type opt = #none | #some i32\n\
             def last (a: opt) (b: opt) = match b case #none -> a case _ -> b\n\
             entry main is (xs: []i32) = hist last #none 9 is (map (\\x -> #some x) xs)",
        ],
        expect![[r#"
            not-neutral at `reduce (+) 100 xs`: the start value is not neutral: with `ne = 100i32` and `x = 3i32`, `op ne x` is `103i32` and not `x`
            --
            not-neutral at `scan (-) 0`: the start value is not neutral: with `ne = 0.0f32` and `x = 3.0f32`, `op ne x` is `-3.0f32` and not `x`
            not-associative at `scan (-) 0`: the operator is not associative: with `a = 3.0f32`, `b = 5.0f32` and `c = 2.0f32`, `op (op a b) c` is `-4.0f32` but `op a (op b c)` is `0.0f32`
            --
            not-neutral at `reduce (\sum x -> sum + x * x) 0 xs`: the start value is not neutral: with `ne = 0i32` and `x = 3i32`, `op ne x` is `9i32` and not `x`
            not-associative at `reduce (\sum x -> sum + x * x) 0 xs`: the operator is not associative: with `a = 3i32`, `b = 5i32` and `c = 2i32`, `op (op a b) c` is `32i32` but `op a (op b c)` is `84i32`
            --
            not-neutral at `reduce u8.min 0 xs`: the start value is not neutral: with `ne = 0u8` and `x = 3u8`, `op ne x` is `0u8` and not `x`
            --
            not-neutral at `reduce f64.max f64.inf xs`: the start value is not neutral: with `ne = f64.inf` and `x = 3.0f64`, `op ne x` is `f64.inf` and not `x`
            --
            not-neutral at `reduce (&&) false xs`: the start value is not neutral: with `ne = false` and `x = true`, `op ne x` is `false` and not `x`
            --
            not-neutral at `reduce (map2 (*)) (replicate m 0) rows`: the start value is not neutral: with `ne = [0i32, 0i32, 0i32, 0i32, 0i32, 0i32]` and `x = [1i32, 2i32, 5i32, 3i32, 4i32, 1i32]`, `op ne x` is `[0i32, 0i32, 0i32, 0i32, 0i32, 0i32]` and not `x`
            --
            not-neutral at `reduce (\a b -> {n = a.n + b.n, sum = a.sum + b.sum}) {n = 1i64, sum = 0} (map (\x -> {n = 1, sum = x}) xs)`: the start value is not neutral: with `ne = {n = 1i64, sum = 0i32}` and `x = {n = 1i64, sum = 3i32}`, `op ne x` is `{n = 2i64, sum = 3i32}` and not `x`
            --
            not-commutative at `reduce_comm then_ (1, 0) (zip xs ys)`: the operator is not commutative: with `a = (3.0f32, 5.0f32)` and `b = (5.0f32, 1.0f32)`, `op a b` is `(15.0f32, 26.0f32)` but `op b a` is `(15.0f32, 8.0f32)`
            --
            not-commutative at `hist last #none 9 is (map (\x -> #some x) xs)`: the operator is not commutative: with `a = #some 5i32` and `b = #some 1i32`, `op a b` is `#some 1i32` but `op b a` is `#some 5i32`
        "#]],
    );
}

#[test]
fn a_package_is_blamed_on_its_caller() {
    check(
        &["import \"lib/bits\"\nmodule bits = make u64\n\
           entry main (words: *[]u64) (is: []i64) = bits.clear words is\n\
           -- file: lib/bits.fut\n\
           module make (W: integral) = {\n\
           def clear (words: *[]W.t) (is: []i64) =\n\
           reduce_by_index words (W.&) (W.i64 0) (map (/ 64) is) (map (\\i -> W.(not (i64 1 << i64 i))) is)\n}"],
        expect![[r#"
            not-neutral at `bits.clear words is`: the start value is not neutral: with `ne = 0u64` and `x = 18446744073709551607u64`, `op ne x` is `0u64` and not `x`
        "#]],
    );
}

#[test]
fn an_operator_that_may_be_right_gets_no_warning() {
    let sources = [
        "entry main (xs: []i32) = reduce i32.max 0 xs",
        "entry main (xs: []f32) = reduce f32.min 1000 xs",
        "entry main (start: i32) xs = reduce (+) start xs",
        "entry main (xs: []i32) = reduce i32.min xs[0] xs",
        "entry main (table: [][]i64) xs = reduce (\\a b -> table[a, b]) 0 xs",
        "entry main (xs: []i32) = reduce (\\a b -> i32.abs (a - b)) 0 (map (& 1) xs)",
        "entry main (xs: []f32) = reduce (\\a b -> f32.sqrt (a * a + b * b)) 0 xs",
        "entry main (xs: []f16) = reduce (\\a b -> f16.log (f16.exp a + f16.exp b)) (-f16.inf) xs",
        "entry main fs (xs: []i32) = scan (\\(f, a) (g, b) -> (f || g, if g then b else a + b)) (false, 0) (zip fs xs)",
        "entry main (xs: []f32) = \
         reduce_comm (\\a b -> if a.0 < b.0 then a else b) (f32.inf, -1) (zip xs (indices xs))",
        // Only the elements that `single` makes have `best >= tail >= sum`.
        "def single (x: i32) = {best = i32.max 0 x, head = i32.max 0 x, tail = i32.max 0 x, sum = x}\n\
         entry main xs = (reduce (\\a b -> {best = i32.max (i32.max a.best b.best) (a.tail + b.head), \
         head = i32.max a.head (a.sum + b.head), tail = i32.max b.tail (a.tail + b.sum), sum = a.sum + b.sum}) \
         (single 0) (map single xs)).best",
        "type t = #none | #small u8 | #large i64\n\
         def first (a: t) (b: t) : t = match a case #none -> b case #small x -> #small x case #large x -> #large x\n\
         entry main (xs: []t) = reduce first #none xs",
        // The budget ends these.
        "entry main (xs: []i32) = reduce (\\a b -> loop a while a != b do a + 2) 0 xs",
        "entry main (xs: []i64) = reduce (\\a b -> i64.sum (iota (a << 40)) + b) 0 xs",
    ];
    sources.into_iter().for_each(|source| assert_eq!(warnings(source), "", "{source}"));
}

#[test]
fn a_checked_run_decides_by_the_values_that_occur() {
    let largest = "entry main (xs: []i32) = reduce i32.max 0 xs";
    let distance = "entry main (xs: []i32) = scan (\\a b -> i32.abs (a - b)) 0 xs";
    let position = "entry main (xs: []i32) = \
                    reduce_comm (\\a b -> if a.0 < b.0 then a else b) (i32.highest, -1) (zip xs (indices xs))";
    let only =
        "entry main (xs: []i32) = hist (\\a b -> if b == 0 then a else b) 0 3 (map (\\x -> i64.i32 x / 10) xs) xs";
    let inverse =
        "entry main (xs: []i32) = spread 3 (0, false) (map i64.i32 xs) (map (\\i -> (i / 2, true)) (indices xs))";
    let rounded = "entry main (xs: []i32) = \
                   reduce (\\(a, b) (c, d) -> (a * c - b * d, a * d + b * c)) (1, 0) (map (\\x -> (f32.i32 x / 7, 0.3)) xs)";
    let runs: [(&str, &[i32]); 11] = [
        (largest, &[3, 0, 9]),
        (largest, &[3, -2, 9]),
        (distance, &[1, 0, 1, 1]),
        (distance, &[1, 2, 3]),
        (position, &[4, 2, 7]),
        (position, &[4, 2, 2]),
        (only, &[5, 15, 25]),
        (only, &[5, 15, 16]),
        (inverse, &[1, 1, 7, 0, 7]),
        (inverse, &[1, 0, 1]),
        (rounded, &[3, -11, 5, 100, 1, 9, -2]),
    ];
    expect![[r#"
        passes
        the start value is not neutral: with `ne = 0i32` and `x = -2i32`, `op ne x` is `0i32` and not `x`
        passes
        the operator is not associative: with `a = 1i32`, `b = 2i32` and `c = 3i32`, `op (op a b) c` is `2i32` but `op a (op b c)` is `0i32`
        passes
        the operator is not commutative: with `a = (2i32, 1i64)` and `b = (2i32, 2i64)`, `op a b` is `(2i32, 2i64)` but `op b a` is `(2i32, 1i64)`
        passes
        the operator is not commutative: with `a = 15i32` and `b = 16i32`, `op a b` is `16i32` but `op b a` is `15i32`
        passes
        two writes to index [1] differ: element 0 writes `(0i64, true)`, and element 2 writes `(1i64, true)`
        passes
    "#]].assert_eq(&runs.map(|(source, xs)| checked_run(source, xs)).join(""));
}

#[test]
fn a_differentiated_operator_gets_its_warning() {
    assert!(warnings("entry main (xs: []f32) = vjp (reduce (+) 1) xs 1").starts_with("not-neutral"));
}

#[test]
fn checks_that_are_left_under_the_attribute_are_named() {
    check(
        &[
            "entry main (xs: []f32) (i: i64) = xs[0] + #[warn(safety_checks)] xs[i]",
            "entry main [n] (xs: [n]f32) = #[warn(safety_checks)] map (\\i -> xs[i]) (iota n)",
            "entry main (xs: []f32) (i: i64) = #[warn(safety_checks)] #[unsafe] xs[i]",
            "#[noinline] def ratio (a: i32) b = a / b\nentry main a bs = #[warn(safety_checks)] map (ratio a) bs",
        ],
        expect![[r#"
            safety-check at `xs[i]`: Safety check required at run time, under `#[warn(safety_checks)]`
            --
            --
            --
            safety-check at `a / b`: Safety check required at run time, under `#[warn(safety_checks)]`
        "#]],
    );
}

#[test]
fn a_definition_is_unused_if_no_importer_reaches_it() {
    check(
        &[
            "local def inner (x: i32) : i32 = if x == 0 then 0 else inner (x - 1)\nlocal def outer = inner 1\n\
             local def used = 1i32\nlocal def _spare = 1i32\ndef exported = used",
            "module m : { val shown : i32 } = { def helper = 1i32 def hidden = 2i32 def shown = helper }",
            "local def width = 3i64\ntype row = [width]f32\nlocal def tried = 1i32\n-- >>> tried",
        ],
        expect![[r#"
            unused-definition at `inner`: `inner` is never used, and no importer can reach it
            unused-definition at `outer`: `outer` is never used, and no importer can reach it
            --
            unused-definition at `hidden`: `hidden` is never used, and no importer can reach it
            --
        "#]],
    );
}
