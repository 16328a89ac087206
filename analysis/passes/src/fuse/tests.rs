use expect_test::{Expect, expect};
use itertools::Itertools;

use super::FusionRemark;
use crate::fixture::{assert_preserved, compiled, outline};
use crate::{Compiled, RemarkKind, Stage};

/// The fused program's outline, then each thing that stood in the way.
#[track_caller]
fn check(source: &str, arguments: &str, expected: Expect) {
    assert_preserved(source, Stage::Fuse, arguments);
    let Compiled { program: fused, remarks, .. } = compiled(source, Stage::Fuse);
    let obstacles = remarks.iter().flat_map(|remark| match &remark.kind {
        RemarkKind::Fusion(FusionRemark::Blocked { obstacles, .. }) => &obstacles[..],
        _ => &[],
    });
    expected.assert_eq(&[outline(&fused)].into_iter().chain(obstacles.map(ToString::to_string)).join(" | "));
}

const ROW: &str = "[3, 1, 4, 1, 5, 9]";
const GRID: &str = "[[1, 2, 3], [4, 5, 6]]";

#[test]
fn a_chain_of_maps_ends_in_its_reduction() {
    check("entry main (xs: []i32) = xs |> map (+ 1) |> map (\\x -> x * x) |> i32.sum", ROW, expect!["reduce"]);
}

#[test]
fn a_result_that_is_also_returned_is_stored_on_the_way() {
    check("entry main (xs: []i32) = let ys = map (* 7) xs in (ys, i32.maximum ys)", ROW, expect!["reduce"]);
}

#[test]
fn readers_of_one_array_share_a_pass() {
    check("entry main (xs: []i32) = (i32.sum xs, i32.product xs, map (+ 1) xs)", ROW, expect!["reduce+reduce"]);
    check("entry main (xs: []i32) = (scan (+) 0 xs, scan i32.max 0 xs)", ROW, expect!["scan+scan"]);
}

#[test]
fn work_after_a_scan_becomes_its_epilogue() {
    check("entry main (xs: []i32) = map2 (-) (scan (+) 0 (map (* 2) xs)) xs", ROW, expect!["scan"]);
    check("entry main (xs: []i32) = filter (> 2) xs", ROW, expect!["scratch; replicate; scan+scatter+scatter"]);
}

#[test]
fn maps_fuse_into_scatters_and_histograms() {
    check(
        "entry main [n] (xs: [n]i32) = scatter (replicate n 0) (map i64.i32 xs) (map (+ 1) xs)",
        ROW,
        expect!["replicate; scatter"],
    );
    check("entry main (xs: []i32) = hist (+) 0 4 (map i64.i32 xs) (map (* 3) xs)", ROW, expect!["replicate; hist"]);
}

#[test]
fn inner_soacs_fuse_once_the_outer_ones_have() {
    check("entry main (xss: [][]i32) = map i32.sum (map (map (\\x -> x * x)) xss)", GRID, expect!["map(reduce)"]);
}

#[test]
fn maps_are_pulled_through_views() {
    let cubes = "map (map (\\x -> x ** 3)) xss";
    check(&format!("entry main (xss: [][]i32) = map i32.sum (transpose ({cubes}))"), GRID, expect!["map(reduce)"]);
    check(&format!("entry main (xss: [][]i32) = i32.sum (flatten ({cubes}))"), GRID, expect!["reduce"]);
    check("entry main (xs: [2 * 3]i32) = map i32.sum (unflatten (map (** 3) xs))", ROW, expect!["map(reduce)"]);
    check("entry main (xs: []i32) = scan (+) 0 (reverse (map (** 3) xs))", ROW, expect!["scan"]);
    check("entry main (xs: []i32) = i32.sum (map (** 3) xs ++ xs)", ROW, expect!["reduce(if)"]);
}

#[test]
fn pulling_never_repeats_real_work() {
    check(
        "entry main (xs: []i32) = let ys = map (** 3) xs in map (\\x -> i32.sum (map (* x) ys)) xs",
        ROW,
        expect!["map; map(reduce) | reads `ys` at another index"],
    );
    check(
        "entry main (xs: []i32) = let ys = map (** 3) xs in map (\\x -> ys[x % 6]) xs",
        ROW,
        expect!["map; map | reads `ys` at another index"],
    );
}

#[test]
fn a_finished_sum_and_a_shifted_read_are_both_named() {
    let source = "entry main [n] (xs: [n]i32) =
        let zs = map (** 3) xs
        let s = i32.sum zs
        in tabulate n (\\i -> zs[(i + 1) % n] + s)";
    check(source, ROW, expect!["reduce; map | reads `zs` at another index | needs `s` finished"]);
}

#[test]
fn a_dependency_through_other_statements_blocks() {
    let source = "entry main (xs: []i32) =
        let ys = map (** 3) xs
        let top = i32.maximum ys
        in map (+ (top / 2)) ys";
    check(source, ROW, expect!["reduce; map | needs `top` finished"]);
}

#[test]
fn no_read_moves_past_an_update() {
    let source = "entry main [n] (xs: *[n]i32) =
        let ys = map (** 3) xs
        in scatter xs (map (\\i -> n - 1 - i) (iota n)) ys";
    check(source, ROW, expect!["map; scatter | needs to overwrite `xs`, which the other reads"]);
    let source = "entry main (xs: *[]i32) =
        let ys = map (** 3) xs
        let xs[0] = 100
        in map2 (+) xs (reverse ys)";
    check(source, ROW, expect!["map; map | reads `ys` at another index"]);
}

#[test]
fn a_scan_of_a_scan_stays_apart() {
    check(
        "entry main (xs: []i32) = let sums = scan (+) 0 xs in scan (+) 0 sums",
        ROW,
        expect!["scan; scan | would need a kernel that combines values in two ways"],
    );
}

#[test]
fn a_failing_check_survives() {
    check("entry main (xs: []i32) = i32.sum (map (\\x -> xs[x]) xs)", ROW, expect!["reduce"]);
}

#[test]
fn a_long_chain_fuses_whole() {
    let steps = (0..300).map(|step| format!("let xs = map (\\x -> x * x + {step}) xs")).join("\n");
    check(&format!("entry main (xs: []i32) = {steps} in xs"), ROW, expect!["map"]);
}

#[test]
fn a_scatter_fuses_through_flatten_or_says_that_the_reshape_is_in_the_way() {
    let source = |rows: &str| {
        format!(
            "entry main [n] [m] (gaps: [n][m]i32) =
               let places = map ({rows}) gaps
               in scatter (copy (flatten gaps)) (map i64.i32 (flatten places)) (flatten gaps)"
        )
    };
    check(&source("map (\\gap -> 7 % gap)"), GRID, expect!["copy; scatter"]);
    check(
        &source("scan (+) 0"),
        GRID,
        expect![
            "map(scan); copy; scatter | reads `places` reshaped, which fuses only for a nest of plain maps with no other reader"
        ],
    );
}
