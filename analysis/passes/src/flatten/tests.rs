//! Each test shows the kernels that a program becomes, or what is said about it, and checks its results in every
//! version.

use expect_test::{Expect, expect};
use itertools::Itertools;
use lens_ir::{Body, Function, Level, Op, Program, Selector, Settings, Version};

use super::{Decision, FlattenRemark, Sequentialised, Target};
use crate::Stage;
use crate::fixture::{flatten, program, run_program};

#[track_caller]
fn flattened(source: &str, arguments: &str, target: Target) -> (Program, Vec<FlattenRemark>) {
    let before = program(source, Stage::Fuse);
    let (after, remarks) = flatten(&before, target, lens_ir::Cancel::NEVER);
    lens_ir::check(&after).unwrap();
    let expected = run_program(&before, arguments, &Settings::default());
    for version in [Version::Outer, Version::Block, Version::Flat] {
        let settings = Settings { prefer: Some(version), ..Settings::default() };
        assert_eq!(run_program(&after, arguments, &settings), expected, "in the {version} version");
    }
    (after, remarks)
}

#[track_caller]
fn check_kernels(source: &str, arguments: &str, expect: Expect) {
    expect.assert_eq(&outline(&flattened(source, arguments, Target::Gpu).0));
}

#[track_caller]
fn check_remarks(source: &str, arguments: &str, expect: Expect) {
    let remarks = flattened(source, arguments, Target::Gpu).1;
    expect.assert_eq(&remarks.iter().map(|remark| format!("{}\n", remark.decision)).join(""));
}

/// The SOACs with their numbers of axes, and the control flow and calls of the host around them.
fn outline(program: &Program) -> String {
    let line = |function: &Function| format!("{}: {}", function.name, outline_body(function, &function.body));
    program.functions.values().map(|function| format!("{}\n", line(function).trim_end())).join("")
}

fn outline_body(function: &Function, body: &Body) -> String {
    let inside = |label: &dyn std::fmt::Display, body: &Body| {
        Some(outline_body(function, body)).filter(|it| !it.is_empty()).map(|it| format!("{label} {{ {it} }}"))
    };
    let part = |stm: &lens_ir::Stm| match &stm.op {
        Op::Soac(soac) if matches!(soac.level, Level::Block(_)) => inside(&"blocks", &soac.body).into_iter().collect(),
        Op::Soac(soac) => {
            let kinds = soac.all_outputs().map(|output| output.name()).filter(|&it| it != "map").unique().join("+");
            vec![format!("{}/{}", if kinds.is_empty() { "map" } else { &kinds }, soac.space.len())]
        }
        Op::Loop(repeat) => inside(&"loop", &repeat.body).into_iter().collect(),
        Op::Branch(branch) => match &branch.selector {
            Selector::If(_) => branch.arms.iter().filter_map(|arm| inside(&"if", arm)).collect(),
            Selector::Versions(guards) => {
                guards.iter().zip(&branch.arms).filter_map(|(it, arm)| inside(&it.version, arm)).collect()
            }
        },
        Op::Call(_) => vec!["call".into()],
        _ => Vec::new(),
    };
    function.stms_of(body).flat_map(part).join(", ")
}

const MATRIX: &str = "[[3i64, 1, 4], [1, 5, 9]]";
const SIZES: &str = "[2i64, 0, 3]";

#[test]
fn a_perfect_nest_is_one_kernel_and_stores_no_index() {
    // The reduction checks the index if the rows are empty.
    check_kernels(
        "entry main (xss: [][]i64) = tabulate 2 (\\i -> let row = xss[1 - i] in map (+ 2 * i) (reverse row))",
        MATRIX,
        expect![[r#"
            main: map/2, if { reduce/1 }
        "#]],
    );
}

#[test]
fn a_matrix_product_is_sequential_inside_or_a_segmented_reduction() {
    check_kernels(
        "entry main (a: [][]i64) = map (\\x -> map (\\y -> i64.sum (map2 (*) x y)) a) a",
        MATRIX,
        expect![[r#"
            main: outer { map/2 }, flat { reduce/3 }
        "#]],
    );
}

#[test]
fn several_inner_scans_get_a_block_version() {
    let source = "entry main [n] [m] (xss: [n][m]i64) = map (\\xs -> scan (+) 0 (reverse (scan (+) 0 xs))) xss";
    check_kernels(
        source,
        MATRIX,
        expect![[r#"
        main: outer { map/1 }, block { blocks { scan/1, scan/1 } }, flat { scan/2, scan/2 }
    "#]],
    );
    check_remarks(
        source,
        MATRIX,
        expect![[r#"
            Its width is one dimension of the kernels that run its body
            Versions: outer if `n` ≥ `main.outer_threshold#1` (32768); else block if `m` ≥ `main.block_threshold#1` (32) and a block of `m` threads fits; else flat
            Its width is one dimension of the kernels that run its body. Segments: `n`
            Its width is one dimension of the kernels that run its body. Segments: `n`
        "#]],
    );
    expect![[r#"
        main: outer { map/1 }, flat { scan/2, scan/2 }
    "#]]
    .assert_eq(&outline(&flattened(source, MATRIX, Target::Multicore).0));
}

#[test]
fn a_loop_with_an_invariant_count_moves_outside() {
    check_kernels(
        "entry main (xss: [][]i64) = #[flattening(only_inner)] map (iterate 3 (scan (+) 0)) xss",
        MATRIX,
        expect![[r#"
            main: map/2, loop { scan/2 }
        "#]],
    );
}

#[test]
fn an_irregular_reduction_stores_neither_its_range_nor_its_scan() {
    let source =
        "entry main (ns: []i64) = #[flattening(only_inner)] map (\\n -> i64.sum (map (\\i -> i * i) (iota n))) ns";
    check_kernels(
        source,
        SIZES,
        expect![[r#"
            main: map/1, scan/1, map/1, reduce/2, scan+scatter/1
        "#]],
    );
    check_remarks(
        source,
        SIZES,
        expect![[r#"
            Its width is one dimension of the kernels that run its body
            Versions: flat. No outer version, because an attribute leaves it out. No block version, because an attribute leaves it out
            Becomes a scan over all segments, laid end to end, which starts afresh in each. Segments: `length(ns)`. Irregular: the sizes are `n`, the offsets are their running sum, and each element looks up its segment
            The segments are first reduced in pieces, so that scan takes one value for each piece
        "#]],
    );
}

#[test]
fn uneven_threads_count_for_less_parallelism() {
    let source = "entry main (ns: []i64) = map (\\n -> i64.sum (map (\\i -> i * i) (iota n))) ns";
    check_remarks(
        source,
        SIZES,
        expect![[r#"
            Its width is one dimension of the kernels that run its body
            Versions: outer if `Σ(n) / max(n)` ≥ `main.outer_threshold#1` (32768); else flat. No block version, because a width or a size in the body is not known before the kernel starts
            Becomes a scan over all segments, laid end to end, which starts afresh in each. Segments: `length(ns)`. Irregular: the sizes are `n`, the offsets are their running sum, and each element looks up its segment
            The segments are first reduced in pieces, so that scan takes one value for each piece
        "#]],
    );
    let (program, _) = flattened(source, SIZES, Target::Gpu);
    let settings = Settings { params: vec![("main.outer_threshold#1".into(), 2)], ..Settings::default() };
    for (sizes, sums) in [("[3i64, 3, 3]", "[5i64, 5i64, 5i64]"), ("[0i64, 9, 0]", "[0i64, 204i64, 0i64]")] {
        assert_eq!(run_program(&program, sizes, &settings), sums);
    }
}

#[test]
fn arrays_of_one_size_share_their_offsets() {
    check_kernels(
        "entry main (ns: []i64) =
           #[flattening(only_inner)] map (\\n -> i64.sum (reverse (scan (+) 0 (reverse (scan (+) 0 (iota n)))))) ns",
        SIZES,
        expect![[r#"
            main: map/1, scan/1, map/1, scan/1, scan/1, map/1, reduce/2, scan+scatter/1
        "#]],
    );
}

#[test]
fn a_sequential_loop_over_an_irregular_array_stays_in_its_thread() {
    check_kernels(
        "entry main (ns: []i64) =
           map (\\n -> i64.sum (loop xs = replicate n 1 for i < n - 1 do xs with [i + 1] = 2 * xs[i])) ns",
        SIZES,
        expect![[r#"
            main: map/1, scan/1, map/1, map/1, scatter/1, map/1, reduce/2, scan+scatter/1
        "#]],
    );
}

#[test]
fn an_elementwise_operator_becomes_one_more_axis() {
    check_kernels(
        "entry main [m] (xss: [][m]i64) =
           (reduce (map2 (+)) (replicate m 0) xss, hist (map2 (+)) (replicate m 0) 2 [1, 1] (take 2 xss))",
        MATRIX,
        expect![[r#"
            main: reduce/2, hist/2
        "#]],
    );
}

#[test]
fn work_fused_after_a_scan_stays_fused_in_a_uniform_nest() {
    check_kernels(
        "entry main (xss: [][]i64) =
           #[flattening(only_inner)] map (\\xs -> reduce_by_index (map (const 0) xs) (+) 0 (map (% 3) (scan (+) 0 xs)) xs) xss",
        MATRIX,
        expect![[r#"
            main: map/2, scan+hist/2
        "#]],
    );
}

#[test]
fn a_variant_branch_runs_each_arm_on_its_share() {
    let source = "entry main (xss: [][]i64) =
                    #[flattening(only_inner)] map (\\xs -> if xs[0] > 2 then scan (+) 0 xs else map (* 2) xs) xss";
    check_kernels(
        source,
        MATRIX,
        expect![[r#"
        main: scan/1, scatter/1, if { scan/2 }, if { map/2 }, map/2
    "#]],
    );
    check_remarks(
        source,
        MATRIX,
        expect![[r#"
            Its width is one dimension of the kernels that run its body
            Versions: flat. No outer version, because an attribute leaves it out. No block version, because an attribute leaves it out
            The segments are partitioned by arm, each arm runs on its share, and the results are merged. Segments: `length(xss)`
            Its width is one dimension of the kernels that run its body. Segments: `⟨active segments⟩`
            Its width is one dimension of the kernels that run its body. Segments: `⟨active segments⟩`
        "#]],
    );
}

#[test]
fn a_recursive_function_is_lifted_once() {
    check_kernels(
        "def depth (n: i64): i64 = if n == 0 then 0 else 1 + i64.maximum (tabulate n depth)
         entry main (ns: []i64) = map depth ns",
        SIZES,
        expect![[r#"
            main: if { map/1, call }
            depth_lifted: scan/1, scatter/1, if { map/1 }, if { map/1, scan/1, map/1, if { map/1, call }, map/1, reduce/2, scan+scatter/1, map/1 }, map/1
        "#]],
    );
}

#[test]
fn a_sequential_function_is_called_from_the_kernel() {
    check_kernels(
        "#[noinline] def next (x: i64) = x + 1 entry main (xs: []i64) = map next xs",
        SIZES,
        expect![[r#"
            main: map/1
            next:
        "#]],
    );
}

/// Each function calls the one before twice.
fn doubling_chain(length: usize, signature: &str, first: &str, entry: &str) -> String {
    let twice = |inner| format!("#[noinline] def f{} {signature} = f{inner} (f{inner} xs)\n", inner + 1);
    format!("#[noinline] def f0 {signature} = {first}\n{}{entry}", (0..length).map(twice).join(""))
}

fn expanded_statements(source: &str) -> usize {
    let program = program(source, Stage::Expand);
    let mut count = 0;
    program.functions.values().for_each(|function| function.walk(&function.body, &mut |_, _| count += 1));
    count
}

#[test]
fn a_doubling_chain_of_functions_that_make_arrays_stays_a_chain_of_calls_in_one_kernel() {
    let kinds = [
        ("(xs: [2]i64) : [2]i64", "[xs[1] + 1, xs[xs[0] % 2]]", "map (\\x -> f40 [x[0], 1])"),
        ("[n] (xs: [n]i64) : [n]i64", "copy xs with [0] = xs[1]", "map f40"),
        ("[n] (xs: *[n]i64) : *[n]i64", "xs with [0] = xs[1] + 1", "map (\\xs -> f40 (copy xs))"),
    ];
    for (signature, first, map) in kinds {
        let source = doubling_chain(40, signature, first, &format!("entry main (xss: [][]i64) = {map} xss"));
        let program = program(&source, Stage::Flatten);
        assert!(program.functions.iter().all(|(id, function)| function.is_for_threads || id == program.entry));
        assert!(expanded_statements(&source) < 1000, "{signature}");
    }
}

#[test]
fn a_doubling_chain_of_functions_that_make_arrays_needs_no_attribute_to_stay_small() {
    let (first, entry) = ("copy xs with [0] = xs[1]", "entry main (xss: [][]i64) = map f40 xss");
    let source = doubling_chain(40, "[n] (xs: [n]i64) : [n]i64", first, entry).replace("#[noinline]", "");
    assert!(expanded_statements(&source) < 100_000);
}

#[test]
fn a_doubling_chain_that_no_thread_can_call_is_lifted_where_it_is_too_large_to_inline() {
    let first = "let ys = xs ++ xs in ys[1:n + 1] :> [n]i64";
    let source = doubling_chain(40, "[n] (xs: [n]i64) : [n]i64", first, "entry main (xss: [][]i64) = map f40 xss");
    let program = program(&source, Stage::Flatten);
    assert!(program.functions.values().any(|function| function.name == "f40_lifted"));
}

#[test]
fn an_array_that_grows_in_a_loop_overrides_sequential_inner() {
    check_remarks(
        "entry main (ns: []i64) = #[sequential_inner] map (\\n -> last (loop xs = [n] for _i < n do xs ++ xs)) ns",
        SIZES,
        expect![[r#"
            Its width is one dimension of the kernels that run its body
            `#[sequential_inner]` is ignored, because a kernel cannot allocate, and an array's size is only found out inside a loop or a branch
            Runs sequentially, in one thread for each segment. Segments: `length(ns)`
            The host loops while any segment is active, and each round runs on the active ones. Segments: `length(ns)`
            Is built with one thread for each element. Segments: `⟨active segments⟩`. Irregular: the sizes are `2·length(xs)`, the offsets are their running sum, and each element looks up its segment
        "#]],
    );
}

#[test]
fn a_block_version_needs_widths_that_are_known_ahead() {
    check_remarks(
        "entry main (ns: []i64) = #[flattening(only_intra)] map (\\n -> i64.sum (iota n)) ns",
        SIZES,
        expect![[r#"
            Its width is one dimension of the kernels that run its body
            `#[flattening(only_intra)]` is ignored, because a width or a size in the body is not known before the kernel starts
            Becomes a scan over all segments, laid end to end, which starts afresh in each. Segments: `length(ns)`. Irregular: the sizes are `n`, the offsets are their running sum, and each element looks up its segment
            The segments are first reduced in pieces, so that scan takes one value for each piece
        "#]],
    );
}

#[test]
fn nonuniform_work_can_stay_in_its_thread() {
    check_kernels(
        "entry main (ns: []i64) =
           #[flattening(only_inner)] #[flattening(sequentialise_nonuniform)] map (\\n -> i64.sum (iota n)) ns",
        SIZES,
        expect![[r#"
            main: map/1
        "#]],
    );
}

#[test]
fn an_operator_on_irregular_arrays_runs_as_a_loop() {
    check_remarks(
        "entry main (ns: []i64) =
           map (\\n -> i64.sum (reduce (map2 (+)) (replicate n 0) (opaque (tabulate_2d 2 n (+))))) ns",
        SIZES,
        expect![[r#"
            Runs as a loop, because its operator combines arrays whose size differs between segments
            Its width is one dimension of the kernels that run its body
            Versions: flat. No outer version, because the body has too little parallel work for it to pay. No block version, because a width or a size in the body is not known before the kernel starts
            Its width is one dimension of the kernels that run its body. Segments: `length(ns)`
            Versions: flat. No outer version, because the size of a result differs between segments. No block version, because the size of a result differs between segments
            Runs over the elements of all segments, laid end to end. Segments: `length(ns) × 2`. Irregular: the sizes are `n`, the offsets are their running sum, and each element looks up its segment
            Is built with one thread for each element. Segments: `length(ns)`. Irregular: the sizes are `2·n`, the offsets are their running sum, and each element looks up its segment
            Is built with one thread for each element. Segments: `length(ns)`. Irregular: the sizes are `n`, the offsets are their running sum, and each element looks up its segment
            All segments loop equally often, so the loop moves outside the kernels. Segments: `length(ns)`
            Runs over the elements of all segments, laid end to end. Segments: `length(ns)`. Irregular: the sizes are `n`, the offsets are their running sum, and each element looks up its segment
            Is built with one thread for each element. Segments: `length(ns)`. Irregular: the sizes are `n`, the offsets are their running sum, and each element looks up its segment
            Becomes a scan over all segments, laid end to end, which starts afresh in each. Segments: `length(ns)`. Irregular: the sizes are `n`, the offsets are their running sum, and each element looks up its segment
            The segments are first reduced in pieces, so that scan takes one value for each piece
        "#]],
    );
}

#[test]
fn the_host_runs_nothing_for_an_empty_nest() {
    let source = "entry main (xs: []i64) (ys: []i64) = #[flattening(only_inner)] map (\\y -> i64.sum (map (+ y) (iota xs[9]))) ys";
    assert_eq!(run_program(&program(source, Stage::Flatten), "[1i64], iota 0", &Settings::default()), "empty([0]i64)");
}

#[test]
fn versions_do_not_multiply_with_depth() {
    let statements = |depth: usize| {
        let level = |inner: String, i| format!("i64.sum (scan (+) 0 (map (\\x{} -> x{i} * {inner}) xs))", i + 1);
        let nest = (0..depth).rev().fold(format!("x{depth}"), level);
        let program = program(&format!("entry main (xs: []i64) = map (\\x0 -> {nest}) xs"), Stage::Flatten);
        let (function, mut count) = (&program.functions[program.entry], 0);
        function.walk(&function.body, &mut |_, _| count += 1);
        count
    };
    assert!(statements(16) < 5 * statements(8));
}

#[test]
fn a_long_body_is_flattened_without_deep_recursion() {
    let steps = (0..3000).map(|i| format!("let x = x * 3 + xs[{}]", i % 2)).join("\n");
    let source = format!("entry main (xss: [][]i64) = map (\\xs -> let x = 1 {steps} in map (+ x) xs) xss");
    check_kernels(
        &source,
        MATRIX,
        expect![[r#"
        main: map/1, map/2
    "#]],
    );
}

#[test]
fn a_loop_that_mostly_updates_an_element_stays_in_its_thread() {
    let source = |condition: &str| {
        format!(
            "entry main [n] (rows: [][n]i64) = #[incremental_flattening(no_intra)]
               map (\\row -> loop a = copy row for i < n do if {condition} then a with [i] = 1 else map (+ 1) a) rows"
        )
    };
    let rows = "[[1i64, 2, 3], [4, 5, 6]]";
    check_kernels(
        &source("a[i] % 3 != 0"),
        rows,
        expect![[r#"
        main: map/1
    "#]],
    );
    let remarks = flattened(&source("a[i] % 3 != 0"), rows, Target::Gpu).1;
    assert!(remarks.iter().any(|it| it.decision == Decision::Sequential(Sequentialised::RarelyParallel)));
    // All segments take the same arm, so nothing is gathered.
    check_kernels(
        &source("i % 3 != 0"),
        rows,
        expect![[r#"
        main: map/2, loop { if { scatter/1 }, if { map/2 } }
    "#]],
    );
}

#[test]
fn a_large_function_with_several_uses_stays_a_function() {
    let steps = (0..60).map(|step| format!("let x = (x ^ {step}) * 3")).join(" ");
    let functions = |body: &str| {
        let source = format!("def mix (x: i64) = {steps} in x entry main (xs: []i64) = map (\\x -> {body}) xs");
        flattened(&source, SIZES, Target::Gpu).0.functions.values().map(|it| it.name.clone()).join(" ")
    };
    assert_eq!(functions("mix x"), "main");
    assert_eq!(
        functions(&["mix x"; 12].iter().enumerate().map(|(at, it)| format!("mix ({it} + {at})")).join(" + ")),
        "main mix"
    );
}
