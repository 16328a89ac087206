use expect_test::{Expect, expect};

use crate::Stage;
use crate::fixture::{outline, program, run};

/// The simplified program's outline, then its results.
#[track_caller]
fn check(source: &str, arguments: &str, expected: Expect) {
    let results = run(source, Stage::Soacs, arguments).replace("i32", "");
    expected.assert_eq(&format!("{} => {results}", outline(&program(source, Stage::Soacs))));
}

#[track_caller]
fn check_text(source: &str, expected: Expect) {
    expected.assert_eq(&lens_ir::print(&program(source, Stage::Soacs), lens_ir::Cancel::NEVER).text);
}

#[test]
fn a_copy_stays_only_if_one_side_is_consumed_and_the_other_lives() {
    check("entry main (xs: []i32) = i32.sum (copy xs)", "[1, 2]", expect!["reduce => 3"]);
    check("entry main (xs: []i32) = copy xs with [0] = 9", "[1, 2]", expect!["copy => [9, 2]"]);
    check("entry main (xs: []i32) = copy (map (+ 1) xs) with [0] = 9", "[1, 2]", expect!["map => [9, 3]"]);
    check(
        "entry main (xs: []i32) = let ys = map (+ 1) xs in (copy ys with [0] = 9, ys)",
        "[1, 2]",
        expect!["map; copy => [9, 3] [2, 3]"],
    );
    check("entry main (xs: []i32) = copy (copy xs) with [0] = 9", "[1, 2]", expect!["copy => [9, 2]"]);
}

#[test]
fn a_copy_that_is_read_only_before_its_source_is_consumed_goes() {
    let check = |body: &str, expected| check(&format!("entry main (xs: *[]i32) = {body}"), "[1, 2]", expected);
    check("let s = i32.sum (copy xs) in xs with [0] = s", expect!["reduce => [3, 2]"]);
    check(
        "loop xs for i < 9 do xs with [i % 2] = i32.sum (map (\\(x, y) -> x * y) (zip xs (reverse xs))) % 7",
        expect!["loop(map; reduce) => [4, 2]"],
    );
}

#[test]
fn a_copy_that_may_be_read_after_its_source_is_consumed_stays() {
    let check = |body: &str, expected| check(&format!("entry main (xs: *[]i32) = {body}"), "[1, 2]", expected);
    check("let old = copy xs let xs[0] = 9 in (i32.sum old, xs)", expect!["copy; reduce => 3 [9, 2]"]);
    check("let old = reverse (copy xs) let xs[0] = 9 in (i32.sum old, xs)", expect!["copy; reduce => 3 [9, 2]"]);
    check("let old = copy (copy xs) let xs[0] = 9 in (i32.sum old, xs)", expect!["copy; reduce => 3 [9, 2]"]);
    check("let old = replicate 3 (copy xs) let xs[0] = 9 in (old[xs[1], 0], xs)", expect!["replicate => 1 [9, 2]"]);
    check("let old = copy xs in scatter xs [1, 0] (sized 2 old)", expect!["copy; constant; scatter => [2, 1]"]);
    check(
        "let old = copy xs in loop xs for i < length xs do xs with [i] = old[0] + 5",
        expect!["copy; loop => [6, 6]"],
    );
    check(
        "loop (xs, old) = (xs, map (+ 1) xs) for i < length xs do let c = copy xs in (xs with [0] = old[0] + 5, c)",
        expect!["map; loop(copy) => [6, 2] [7, 2]"],
    );
}

#[test]
fn a_replicated_row_is_not_read_after_it_is_overwritten() {
    let source = "entry main (xs: *[]i32) (i: i64) = let rows = replicate 3 xs let xs[0] = 9 in (rows[i, 0], xs)";
    check(source, "[1, 2], 1i64", expect!["replicate => 1 [9, 2]"]);
    check("entry main (xs: []i32) (i: i64) = (replicate 3 xs)[i, 0]", "[1, 2], 1i64", expect![" => 1"]);
}

#[test]
fn trivial_maps_disappear() {
    check("entry main (xs: []i32) = (map id xs, map (const 4) xs)", "[1, 2]", expect!["replicate => [1, 2] [4, 4]"]);
}

#[test]
fn invariant_work_leaves_its_map_but_not_where_the_map_is_empty() {
    let source = "entry main (xs: []i32) (ys: []i32) = map (\\x -> x + i32.sum (map (\\y -> 6 / y) ys)) xs";
    check(source, "[1, 2], [3]", expect!["if(map; reduce); map => [3, 4]"]);
    check(source, "[] : [0]i32, [0]", expect!["if(map; reduce); map => empty([0])"]);
    check(
        "entry main (xs: []i32) (d: i32) = map (+ (6 / d)) xs",
        "[] : [0]i32, 0",
        expect!["map => error: Division by zero."],
    );
    check(
        "entry main (xs: []i32) (d: i32) = map (\\x -> x + 6 / d) xs",
        "[] : [0]i32, 0",
        expect!["map => empty([0])"],
    );
    check(
        "entry main (xs: []i32) (d: i32) = map (\\x -> x + 6 / d) xs",
        "[1], 0",
        expect!["map => error: Division by zero."],
    );
}

#[test]
fn an_array_that_each_iteration_overwrites_stays_inside() {
    check(
        "entry main (xs: []i32) = map (\\x -> ([1, 2] with [0] = x)[x % 2]) xs",
        "[4, 5]",
        expect!["map(constant) => [4, 2]"],
    );
}

#[test]
fn short_and_marked_loops_unroll() {
    check("entry main (x: i32) = loop x for i < 1 do x + 2", "1", expect![" => 3"]);
    check("entry main (x: i32) = #[unroll] loop x for i < 3 do x * 2 + i", "1", expect![" => 12"]);
    check("entry main (x: i32) = loop x for i < 3 do x * 2 + i", "1", expect!["loop => 12"]);
}

#[test]
fn unchanging_and_unused_loop_parameters_go() {
    check_text(
        "entry main (n: i32) (k: i32) = (loop (a, step, _junk) = (0, k, 1) for i < n do (a + step, step, i * i)).0",
        expect![[r#"
            entry main (n: i32, k: i32) {
              %1: i32 = loop (a: i32 = 0i32) for i < n {
                %2: i32 = k + a
                yield %2
              }
              return %1
            }
        "#]],
    );
}

#[test]
fn checks_that_the_indices_imply_go() {
    check_text(
        "entry main [n] (xs: [n]i32) =
           tabulate n (\\i -> xs[i64.min (n - 1) (i + 1)] + (if i > 0 then xs[i - 1] else xs[i + 1]))",
        expect![[r#"
            entry main (n: i64, xs: [n]i32) {
              %1: i64 = n + -1
              %2: [n]i32 = map (i < n) {
                %3: i64 = i + 1
                %4: i64 = min(%1, %3)
                %5: i32 = xs[%4]
                %6: bool = 0 < i
                %7: i32 = if %6 {
                  %8: i64 = i + -1
                  %9: i32 = xs[%8]
                  yield %9
                } else {
                  %10: bool = %3 < n
                  %11: bool = assert(%10, "Index [{%3}] out of bounds for array of shape [{n}].")
                  %12: i32 = after(%11) xs[%3]
                  yield %12
                }
                %13: i32 = %5 + %7
                yield %13
              }
              return n, %2
            }
        "#]],
    );
}

#[test]
fn arms_of_one_size_need_no_existential() {
    check_text(
        "entry main (c: bool) (n: i64) = (if c then iota n else replicate n 1, if c then iota n else [1])",
        expect![[r#"
        entry main (c: bool, n: i64) {
          %1: [n]i64 = if c {
            %2: bool = 0 <= n
            %3: bool = assert(%2, "Range {0}..{1}..<{n} is invalid.")
            %4: [n]i64 = after(%3) iota(n, 0, 1)
            yield %4
          } else {
            %5: bool = 0 <= n
            %6: bool = assert(%5, "Range 0..1..<{n} is invalid.")
            %7: [n]i64 = after(%6) replicate([n], 1)
            yield %7
          }
          %8: i64, %9: [%8]i64 = if c {
            %10: bool = 0 <= n
            %11: bool = assert(%10, "Range {0}..{1}..<{n} is invalid.")
            %12: [n]i64 = after(%11) iota(n, 0, 1)
            yield n, %12
          } else {
            %13: [1]i64 = replicate([1], 1)
            yield 1, %13
          }
          return n, %1, %8, %9
        }
    "#]],
    );
}
