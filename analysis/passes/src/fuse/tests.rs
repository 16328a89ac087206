use expect_test::{Expect, expect};
use itertools::Itertools;
use lens_ir::{Settings, Version};

use super::FusionRemark;
use crate::fixture::{Fixture, assert_preserved, compiled, outline, run, run_program};
use crate::{Compiled, RemarkKind, Stage, Target};

/// The fused program's outline, then each thing that stood in the way.
#[track_caller]
fn check(source: &str, arguments: &str, expected: Expect) {
    assert_preserved(source, Stage::Fuse, arguments);
    expected.assert_eq(&outline_with_obstacles(&compiled(source, Stage::Fuse)));
}

fn outline_with_obstacles(Compiled { program, remarks, .. }: &Compiled) -> String {
    let obstacles = remarks.iter().flat_map(|remark| match &remark.kind {
        RemarkKind::Fusion(FusionRemark::Blocked { obstacles, .. }) => &obstacles[..],
        _ => &[],
    });
    [outline(program)].into_iter().chain(obstacles.map(ToString::to_string)).join(" | ")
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
    check(source, ROW, expect!["reduce; map | waits for code that needs `top` finished"]);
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
            "map(scan); copy; scatter | reads `places` reshaped, which fuses only if plain maps make it for this reader alone, or if one simple kernel makes it and the next only maps or scatters its elements"
        ],
    );
}

/// The same after flattening, for a GPU and for the CPU.
#[track_caller]
fn check_flattened(source: &str, expected: Expect) {
    let db = Fixture::new(source);
    let outlines = [Target::Gpu, Target::Multicore].map(|target| {
        let at = |stage| crate::compile(&db, db.entry("main"), target, stage).unwrap();
        let inputs = ["[[1i64, 1, 2], [0, 3, 2]]", "replicate 2 (iota 0)", "replicate 0 (iota 3)"];
        for (arguments, version) in inputs.into_iter().cartesian_product([Version::Outer, Version::Flat]) {
            let settings = Settings { prefer: Some(version), ..Settings::default() };
            let results = run_program(&at(Stage::Expand).program, arguments, &settings);
            assert_eq!(results, run(source, Stage::Soacs, arguments));
        }
        format!("{target:?}: {}\n", outline_with_obstacles(at(Stage::Flatten)))
    });
    expected.assert_eq(&outlines.concat());
}

fn on_gaps(body: &str) -> String {
    format!("entry main [n] [m] (gaps: [n][m]i64) = let places = map (scan (+) 0) gaps in {body}")
}

#[test]
fn a_scatter_or_a_map_follows_a_scan_of_rows_through_flatten() {
    check_flattened(
        &on_gaps("scatter (replicate (n * m) 0) (flatten places) (flatten gaps)"),
        expect![[r#"
        Gpu: replicate; scan+scatter
        Multicore: replicate; if(scatter(scratch; loop; loop); scan+scatter)
    "#]],
    );
    check_flattened(
        &on_gaps("map2 (*) (flatten places) (indices (flatten gaps))"),
        expect![[r#"
        Gpu: scan
        Multicore: if(map(scratch; loop; scratch; loop); scan)
    "#]],
    );
    check_flattened(
        &on_gaps("let kept = opaque places in (kept, scatter (replicate 9 0) (flatten places) (flatten gaps))"),
        expect![[r#"
            Gpu: replicate; scan+scatter
            Multicore: replicate; if(scatter(scratch; loop; loop); scan+scatter)
        "#]],
    );
}

#[test]
fn a_scatter_follows_maps_whose_result_is_also_returned_through_flatten() {
    check_flattened(
        "entry main (xss: [][]i64) =
           let yss = map (map (\\x -> x * x % 5)) xss in (yss, scatter (replicate 9 0) (flatten yss) (flatten xss))",
        expect![[r#"
            Gpu: replicate; scatter
            Multicore: replicate; if(scatter(scratch; loop; loop); scatter)
        "#]],
    );
}

#[test]
fn a_reader_follows_rows_of_rows_through_flatten() {
    check_flattened(
        "entry main [n] [m] (xss: [n][m]i64) =
           let sums = map (\\xs -> tabulate 2 (\\k -> scan (+) 0 (if k == 0 then xs else reverse xs))) xss
           in map2 (*) (flatten_3d sums) (iota (n * 2 * m))",
        expect![[r#"
            Gpu: map(if); copy; copy; scan
            Multicore: if(map(scratch; loop(if; scratch; loop); scratch; loop(loop)); if(map(if; scratch; loop; scratch; loop); map(if); scan))
        "#]],
    );
    check_flattened(
        "entry main (xss: [][]i64) =
           let cube = map (map (\\x -> tabulate 2 (+ x))) xss
           let flat = flatten_3d cube
           in (cube, scatter (replicate 9 0) flat (map (* 2) flat))",
        expect![[r#"
            Gpu: replicate; scatter
            Multicore: replicate; if(scatter(scratch; loop(scratch; loop); loop(loop)); if(scatter(scratch; loop; loop); scatter))
        "#]],
    );
}

#[test]
fn what_keeps_a_reshaped_kernel_from_its_reader_is_named() {
    let scatter_to = |dest: &str| on_gaps(&format!("scatter {dest} (flatten places) (flatten gaps)"));
    check_flattened(
        &scatter_to("(replicate (if n * m > 0 then places[0, 0] else 0) 0)"),
        expect![[r#"
        Gpu: scan; if; replicate; scatter | needs `places` finished
        Multicore: if(map(scratch; loop); scan); if; replicate; scatter | needs `places` finished
    "#]],
    );
    check_flattened(
        &on_gaps("map2 (+) (flatten places) (flatten (map (scan (*) 1) (opaque gaps)))"),
        expect![[r#"
        Gpu: scan; scan | reads `places` reshaped, and already runs in the kernel that makes another reshaped array
        Multicore: if(map(scratch; loop); scan); if(map(scratch; loop; scratch; loop); scan) | reads `places` reshaped, and already runs in the kernel that makes another reshaped array
    "#]],
    );
    check_flattened(
        "entry main [n] [m] (gaps: *[n][m]i64) =
           let places = map (scan (+) 0) gaps in scatter (flatten gaps) (reverse (iota (n * m))) (flatten places)",
        expect![[r#"
            Gpu: scan; scatter | overwrites an array that the other reads
            Multicore: if(map(scratch; loop); scan); scatter | overwrites an array that the other reads
        "#]],
    );
    check_flattened(
        &on_gaps("i64.sum (flatten places)"),
        expect![[r#"
        Gpu: scan; reduce | reads `places` reshaped, which fuses only if plain maps make it for this reader alone, or if one simple kernel makes it and the next only maps or scatters its elements
        Multicore: if(map(scratch; loop); scan); reduce | reads `places` reshaped, which fuses only if plain maps make it for this reader alone, or if one simple kernel makes it and the next only maps or scatters its elements
    "#]],
    );
    check_flattened(
        "entry main (gaps: [][]i64) =
           let places = map (\\row -> scan (+) 0 (map (* 3) row)) gaps
           in scatter (replicate 9 0) (flatten places) (flatten gaps)",
        expect![[r#"
            Gpu: if(copy; map(scratch; loop); copy; scan); replicate; scatter | reads `places` reshaped, and not every code version that makes it can take in this work
            Multicore: replicate; if(scatter(scratch; loop; loop); scan+scatter)
        "#]],
    );
}
