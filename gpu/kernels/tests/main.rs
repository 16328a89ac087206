//! The shape of what is generated. The programs in `tests/programs/kernels` check its results.

use expect_test::{Expect, expect};
use itertools::Itertools;
use lens_ir::{Cancel, Origin, Prim, PrimOp};
use lens_kernels::code::{Function, Op, walk};
use lens_kernels::{Generated, Options, generate, print};
use lens_passes::{Stage, Target, compile};
use lens_semantics::Fixture;

fn generated(source: &str, params: &[(&str, &str)]) -> Generated {
    let db = Fixture::new(source);
    let compiled = compile(&db, db.entry("main"), Target::Gpu, Stage::Expand)
        .unwrap_or_else(|failure| panic!("{}", failure.message));
    let mut options = Options::default();
    params.iter().for_each(|(name, value)| assert_eq!(options.set(name, value), Ok(true)));
    generate(&compiled.program, &options)
}

/// The kernels' names, then the remarks.
fn check_algorithms(source: &str, params: &[(&str, &str)], expected: Expect) {
    let Generated { program, remarks } = generated(source, params);
    let names = program.kernels.values().map(|kernel| &kernel.name).join(" ");
    let remarks = remarks.iter().map(|remark| format!("{}, because {}\n", remark.algorithm, remark.reason)).join("");
    expected.assert_eq(&format!("{names}\n{remarks}"));
}

fn count(function: &Function, is_wanted: impl Fn(&Op) -> bool) -> usize {
    let mut count = 0;
    walk(&function.body, &mut |inst| count += usize::from(is_wanted(&inst.op)));
    count
}

#[test]
fn a_map_with_a_check_reads_as_its_source_does() {
    let program = generated("entry main (xs: []f32) (is: []i64) = map (\\i -> 2 * xs[i]) is", &[]).program;
    expect![[r#"
        entry main (%0: i64, xs_mem: block, %2: i64, is_mem: block) {
          block_size: i64 = device.block_size
          block_count: i64 = device.block_count
          mem: block = alloc(%2 * 4)
          %7 := 0
          earlier_checks: i32 = %7
          %13: i64 = max(min(%2, (block_size * block_count) * 4), %2 // 8)
          %17: i64 = min(65535, (%13 + (block_size - 1)) // block_size)
          if 0 < %17 {
            status: block = device.status
            launch main.map#1<block_size>(status, %2, is_mem, %0, xs_mem, mem, earlier_checks) on %17 blocks
            release status
          }
          release xs_mem
          release is_mem
          return %2, mem
        }

        kernel main.map#1 (status: block, %13: i64, is_mem: block, %20: i64, xs_mem: block, mem: block, earlier_checks: i32) {
          lanes: i32 = constant(0)
          lane: i32 = lane()
          block: i32 = block()
          blocks: i32 = blocks()
          thread: i64 = i64((block * lanes) + lane)
          threads: i64 = i64(blocks * lanes)
          failure := 0
          if status.i32[0] != 0 {
            return
          }
          for i: i64 from thread to %13 step threads {
            if failure == 0 {
              loop {
                i%1: i64 = is_mem.i64[i]
                if !((0 <= i%1) & (i%1 < %20)) {
                  culprit := u64(i%1)
                  culprit%1 := u64(%20)
                  failure := 1
                  break
                }
                mem.f32[i] := xs_mem.f32[i%1] * 2.0f32
                break
              }
            }
          }
          %32: i32 = failure
          if 0 < %32 {
            %36: i32 = atomic_compare_exchange(status.i32[0], 0, earlier_checks + %32, relaxed)
            if %36 == 0 {
              status.u64[1] := culprit
              status.u64[2] := culprit%1
            }
          }
        }
    "#]].assert_eq(&print(&program, Cancel::NEVER).text);
}

#[test]
fn a_reduction_keeps_its_order_unless_it_commutes() {
    check_algorithms(
        "entry main (xs: []i32) = i32.sum xs",
        &[],
        expect![[r#"
        main.reduce#1 main.reduce#1.combine
        reduction by teams of threads, in any order, because its operator commutes
    "#]],
    );
    check_algorithms(
        "entry main (xs: []i32) = reduce (\\a b -> if b == 0 then a else b) 0 xs",
        &[],
        expect![[r#"
        main.reduce#1 main.reduce#1.combine
        reduction by teams of threads, in order, because its operator is not known to commute
    "#]],
    );
}

#[test]
fn scans_merge_into_one_pass_unless_two_are_forced() {
    let source = "entry main (xs: []i32) = (scan (+) 0 xs, scan i32.max 0 xs)";
    check_algorithms(
        source,
        &[],
        expect![[r#"
        main.scan#1
        single-pass scan, because its operators work on scalars, and merge into one
    "#]],
    );
    check_algorithms(
        source,
        &[("scan", "two-pass")],
        expect![[r#"
        main.scan#1.totals main.scan#1.combine main.scan#1
        two-pass scan, because a parameter asks for it
    "#]],
    );
}

#[test]
fn an_operator_on_arrays_rules_out_a_forced_single_pass() {
    let source = "entry main [n] (ps: [][n]i64) = scan (\\p q -> map (\\i -> q[i]) p) (iota n) ps";
    check_algorithms(
        source,
        &[("scan", "single-pass")],
        expect![[r#"
        main.iota#1 main.copy#2.tiled main.copy#2 main.scan#1.totals main.scan#1.combine main.scan#1
        transposition through shared memory, because it reads and writes along different dimensions
        two-pass scan, because its operator works on arrays
    "#]],
    );
}

#[test]
fn a_histogram_takes_the_cheapest_atomics_that_its_operator_allows() {
    check_algorithms(
        "entry main is (xs: []i32) = hist (+) 0 256 is xs",
        &[],
        expect![[r#"
        main.replicate#1 main.hist#1.shared
        histogram in shared memory, because it has few buckets
        direct atomics, because the device has an atomic instruction for its operator
    "#]],
    );
    check_algorithms(
        "entry main k is (xs: []i8) = hist (+) 0 k is xs",
        &[],
        expect![[r#"
        main.replicate#1 main.hist#1.shared main.hist#1
        histogram in shared memory if its buckets fit, else in global memory, because atomics are cheaper there, and meet less often
        compare-and-swap atomics, because no atomic instruction has its operator and type
    "#]],
    );
    let source =
        "entry main k is (xs: []i32) = unzip (hist (\\a b -> if a.0 > b.0 then a else b) (0, 0) k is (zip xs is))";
    check_algorithms(
        source,
        &[("hist", "global")],
        expect![[r#"
        main.replicate#1 main.replicate#2 main.hist#1
        histogram in global memory, because a parameter asks for it
        atomics under a lock, because its operator's components depend on each other
    "#]],
    );
}

#[test]
fn a_matrix_product_is_tiled() {
    let source = "entry main [m] (a: [][m]f32) (b: [m][]f32) =
        map (\\row -> map (\\column -> #[sequential] f32.sum (map2 (*) row column)) (transpose b)) a";
    check_algorithms(
        source,
        &[],
        expect![[r#"
        main.dot#1.tiled main.dot#1
        tiling in shared memory and registers, unless the map is narrower than a tile, because the points of a row, and of a column, read the same elements in a loop
    "#]],
    );
}

#[test]
fn a_map_over_a_transposed_array_needs_no_copy() {
    check_algorithms(
        "entry main (xss: [][]i32) = map (map (+ 1)) (transpose xss)",
        &[],
        expect![[r#"
        main.map#1.tiled main.map#1
        transposition through shared memory, because it reads and writes along different dimensions
    "#]],
    );
}

#[test]
fn the_host_waits_only_for_scalars_that_it_needs() {
    let loads = |source| {
        let program = generated(source, &[]).program;
        count(&program.functions[program.entry].code, |op| matches!(op, Op::Load(..)))
    };
    assert_eq!(loads("entry main (xs: []f32) = let scale = 1 / f32.sum xs in map (* scale) xs"), 0);
    assert_eq!(loads("entry main (xs: []i64) = iota (i64.sum xs)"), 1);
    assert_eq!(loads("entry main [n] (xs: *[n]f32) is = let x = xs[0] in scatter xs is (replicate n x)"), 1);
}

#[test]
fn a_kernel_is_the_same_under_other_names_and_after_other_kernels() {
    let last_kernel = |source| generated(source, &[]).program.kernels.values().last().expect("a kernel").code.clone();
    assert_eq!(
        last_kernel("entry main (xs: []f32) (is: []i64) = map (\\i -> xs[i]) is"),
        last_kernel("entry main (ys: []f32) (js: []i64) = map (\\j -> ys[j]) (opaque (map (\\k -> js[k]) js))"),
    );
}

#[test]
fn a_narrowed_kernel_multiplies_no_64_bit_index() {
    let source = "entry main [n] [m] (xss: [n][m]f32) = tabulate n (\\i -> #[unsafe] xss[i, 3 * i])";
    let program = generated(source, &[]).program;
    let products = |function: &Function| {
        count(function, |op| matches!(op, Op::Prim(PrimOp::Mul, args) if function.ty(args[0]) == Prim::I64.into()))
    };
    let kernel = &program.kernels.values().exactly_one().expect("one kernel").code;
    assert_eq!((products(&kernel.function), products(&kernel.with_narrow_indices().function)), (2, 0));
}

#[test]
fn an_unknown_choice_is_refused_and_an_unknown_name_is_passed_on() {
    let mut options = Options::default();
    assert_eq!(
        options.set("scan", "fast").unwrap_err().to_string(),
        "the parameter must be one of single-pass, two-pass"
    );
    assert_eq!(options.set("chunk", "4"), Ok(false));
}

/// `f0` reads an array, and each later function calls the one before twice.
fn doubling_chain(length: usize) -> String {
    let link = |n: usize| format!("#[noinline] def f{n} (xs: []i64) x = f{0} xs (f{0} xs x ^ {n})\n", n - 1);
    let links = (1..=length).map(link).join("");
    format!("#[noinline] def f0 (xs: []i64) (x: i64) = xs[x]\n{links}entry main xs = map (f{length} xs) xs")
}

#[test]
fn a_function_is_in_a_kernel_once_however_often_it_is_called() {
    let program = generated(&doubling_chain(40), &[("inlining", "off")]).program;
    let kernel = &program.kernels.values().exactly_one().expect("one kernel").code;
    let calls = kernel.functions().map(|function| count(function, |op| matches!(op, Op::Call(..)))).collect_vec();
    assert_eq!(calls, [vec![1, 0], vec![2; 40]].concat());
    assert_eq!(program.checks.len(), 1);
}

#[test]
fn calls_are_inlined_only_if_the_kernel_stays_small() {
    let callees = |length| {
        let program = generated(&doubling_chain(length), &[]).program;
        program.kernels.values().map(|kernel| kernel.code.function.callees.len()).sum::<usize>()
    };
    assert_eq!((callees(3), callees(40)), (0, 40));
}

#[test]
fn every_instruction_of_a_kernel_has_an_origin() {
    let sources = [
        &doubling_chain(40),
        "entry main (xs: []f32) = let scale = 1 / f32.sum xs in map (* scale) xs",
        "entry main k is (xs: []i8) = hist (+) 0 k is (scan (+) 0 xs)",
        "entry main (xss: [][]i64) = map (\\xs -> scan (+) 0 (map (\\x -> if x > 0 then xs[x] else 0) xs)) (transpose xss)",
    ];
    for program in sources.map(|source| generated(source, &[]).program) {
        for kernel in program.kernels.values() {
            let notes = [&kernel.notes].into_iter().chain(kernel.notes.callees.values().map(|callee| &callee.notes));
            for (function, notes) in kernel.code.with_narrow_indices().functions().zip_eq(notes) {
                walk(&function.body, &mut |inst| assert_ne!(notes.origin(inst.id), Origin::NONE, "{inst:?}"));
            }
        }
    }
}

#[test]
fn the_origin_of_an_inlined_instruction_goes_on_through_its_calls() {
    let program = generated(&doubling_chain(1), &[]).program;
    let kernel = program.kernels.values().exactly_one().expect("one kernel");
    let mut chains = Vec::new();
    walk(&kernel.code.function.body, &mut |inst| {
        chains.extend(matches!(inst.op, Op::Load(..)).then(|| kernel.notes.chain(inst.id)));
    });
    let [.., &[read, first_call, outer], &[same_read, second_call, same_outer]] = chains[..] else {
        panic!("{chains:?}")
    };
    assert_eq!((read, outer), (same_read, same_outer));
    assert_ne!(first_call, second_call);
}

#[test]
fn generation_and_printing_poll_their_token_within_one_long_kernel() {
    let steps = (0..500).map(|number| format!("let i = xs[i] ^ {number}")).join("\n");
    let db = Fixture::new(&format!("entry main (xs: []i64) = map (\\i -> {steps} in i) xs"));
    let expanded = compile(&db, db.entry("main"), Target::Gpu, Stage::Expand)
        .unwrap_or_else(|failure| panic!("{}", failure.message));
    let polls = std::cell::Cell::new(0);
    let cancel = Cancel(&|| polls.set(polls.get() + 1));
    let generate = |site: lens_kernels::Site| site.generate(cancel).into();
    let program = lens_kernels::generate_by_sites(&expanded.program, &Options::default(), cancel, &generate).program;
    assert!(polls.take() > 20);
    print(&program, cancel);
    assert!(polls.take() > 20);
}
