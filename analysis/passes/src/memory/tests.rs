use expect_test::{Expect, expect};
use itertools::Itertools;
use lens_ir::{Atom, Body, Function, Lmad, Op, Placement, Scalar, Selector, Stm, Type, Var, VarData, Version};

use super::{MemoryFact, simplify_memory};
use crate::edit::with_op;
use crate::fixture::{assert_preserved, compiled, program, run_program};
use crate::{RemarkKind, Stage};

/// Has all three versions.
const TWO_SCANS: &str = "entry main (a: [][]i32) = map (\\row -> scan (*) 1 (reverse (scan (+) 0 row))) a";

/// The remarks up to the stage, then how many allocations and array copies are left and how much is existential.
fn check(stage: Stage, source: &str, expected: Expect) {
    let compiled = compiled(source, stage);
    let function = &compiled.program.functions[compiled.program.entry];
    let mut text = String::new();
    for remark in &compiled.remarks {
        let RemarkKind::Memory(remark) = &remark.kind else { continue };
        text += &match remark.fact {
            MemoryFact::BuiltInPlace { .. } => "BuiltInPlace\n".to_owned(),
            MemoryFact::Reuses { .. } => "Reuses\n".to_owned(),
            fact => format!("{fact:?}\n"),
        };
    }
    let (mut allocations, mut copies, mut existentials) = (0, 0, 0);
    function.walk(&function.body, &mut |_, stm| {
        allocations += usize::from(matches!(stm.op, Op::Alloc { .. }));
        copies += function.moves(stm).iter().filter(|it| function.ty(it.source).is_array()).count();
        let describes = |&var: &Var| {
            let placements = stm.results.iter().filter_map(|&array| function.memory.get(array));
            placements.flat_map(|placement| placement.vars()).any(|it| it == var)
        };
        existentials += stm.results.iter().filter(|var| describes(var)).count();
    });
    expected.assert_eq(&format!("{text}{allocations} allocated, {copies} copied, {existentials} existential"));
}

#[test]
fn a_reshape_copies_only_across_a_gap() {
    check(
        Stage::Memory,
        "entry main (a: [][][]i32) = head (opaque (flatten a[1:, :, 0]))",
        expect!["0 allocated, 0 copied, 0 existential"],
    );
    check(
        Stage::Memory,
        "entry main (a: [][]i32) = flatten (transpose a)",
        expect![[r#"
            Copied(Reshape)
            1 allocated, 1 copied, 0 existential"#]],
    );
}

#[test]
fn a_loop_that_updates_in_place_has_no_existential() {
    check(
        Stage::Memory,
        "entry main [n] (a: *[n]i64) = loop a for i < n do a with [i] = a[i / 2]",
        expect!["0 allocated, 0 copied, 0 existential"],
    );
}

#[test]
fn a_host_loop_writes_two_buffers_in_turn() {
    check(
        Stage::Memory,
        "entry main [n] (k: i64) (a: [n]i32) = loop a for _i < k do scan (+) 0 a",
        expect![[r#"
            DoubleBuffered
            2 allocated, 0 copied, 1 existential"#]],
    );
}

#[test]
fn an_initial_value_that_nothing_else_sees_is_one_of_the_buffers() {
    check(
        Stage::Memory,
        "entry main (k: i64) = loop a = replicate k 1i32 for _i < k do scan (+) 0 a",
        expect![[r#"
            DoubleBuffered
            2 allocated, 0 copied, 1 existential"#]],
    );
}

#[test]
fn a_host_loop_that_keeps_an_old_value_is_not_buffered() {
    check(
        Stage::Memory,
        "entry main [n] (k: i64) (a: [n]i32) = loop (new, old) = (a, a) for _i < k do (map2 (+) new old, new)",
        expect!["1 allocated, 0 copied, 2 existential"],
    );
}

#[test]
fn arms_that_make_arrays_of_one_size_share_a_block() {
    check(
        Stage::Memory,
        "entry main (c: bool) (a: []i32) = if c then scan (+) 0 a else map (+ 1) a",
        expect!["1 allocated, 0 copied, 0 existential"],
    );
}

#[test]
fn only_the_version_that_transposes_its_result_copies_it_back() {
    check(
        Stage::Memory,
        TWO_SCANS,
        expect![[r#"
            Copied(BranchLayout)
            8 allocated, 2 copied, 0 existential"#]],
    );
}

#[test]
fn a_reader_takes_a_transposed_result_from_the_version_that_made_it() {
    let source = "entry main (us: []i32) (vs: []i32) =
        let table = map (\\u -> map (* u) vs) us in (map i32.sum table, map i32.sum (transpose table))";
    assert_preserved(source, Stage::Expand, "[1, 4], [2, 3, 9]");
    let program = program(source, Stage::Simplify);
    let function = &program.functions[program.entry];
    let copies = |body: &Body| function.stms_of(body).flat_map(|stm| function.moves(stm)).count();
    let choice = function.stms_of(&function.body).find_map(|stm| match &stm.op {
        Op::Branch(choice) => Some(choice),
        _ => None,
    });
    assert_eq!(choice.unwrap().arms.iter().map(copies).collect_vec(), [0, 1]);
    assert_eq!(copies(&function.body), 0);
}

/// For each array that a thread copies, how many loops and branches of the thread are around that.
fn depths_of_copies_in_threads(source: &str) -> Vec<usize> {
    fn collect(function: &Function, body: &Body, depth: Option<usize>, depths: &mut Vec<usize>) {
        for stm in function.stms_of(body) {
            let copies = function.moves(stm).iter().any(|it| function.ty(it.source).is_array());
            depths.extend(depth.filter(|_| copies));
            let inside = if matches!(stm.op, Op::Soac(_)) { Some(0) } else { depth.map(|depth| depth + 1) };
            stm.op.regions().iter().for_each(|region| collect(function, region.body, inside, depths));
        }
    }
    assert_preserved(source, Stage::Expand, "5i64");
    let (program, mut depths) = (program(source, Stage::Expand), Vec::new());
    let function = &program.functions[program.entry];
    collect(function, &function.body, None, &mut depths);
    depths
}

#[test]
fn a_thread_swaps_its_arrays_and_carries_views_without_copying() {
    let swaps = "entry main (n: i64) = #[sequential_inner] tabulate 4 (\\k ->
        (loop (a: *[n]i64, b: *[n]i64) = (map (+ k) (iota n), iota n) for i < n do (b with [i] = a[i] + 1, a)).0[k])";
    assert_eq!(depths_of_copies_in_threads(swaps), []);
    let views = "entry main (n: i64) = let a = scan (+) 0 (iota n) in tabulate n (\\i ->
        (loop (r: [n]i64, s) = (a, 0) for _j < n do (if s % 2 == 0 then r else reverse r, s + r[i])).1)";
    assert_eq!(depths_of_copies_in_threads(views), []);
}

#[test]
fn a_thread_copies_only_in_the_round_that_made_a_new_array() {
    let source = "entry main (n: i64) = tabulate 4 (\\k ->
        (loop a = map (+ k) (iota n) for i < n do if a[i] % 3 != 0 then a with [i] = 1 else map (+ 1) a)[k])";
    let depths = depths_of_copies_in_threads(source);
    assert!(depths.contains(&2) && !depths.contains(&1), "{depths:?}");
}

#[test]
fn passing_a_slice_copies_nothing() {
    let source = "def total [n] (xs: [n]i64) : i64 = if n == 0 then 0 else xs[0] + total xs[1::2]
        entry main (a: [][]i64) = total a[:, 1]";
    assert_preserved(source, Stage::Expand, "[[1i64, 2], [3, 4], [5, 6]]");
    let program = program(source, Stage::Expand);
    assert_eq!(program.functions.len(), 2);
    for function in program.functions.values() {
        assert!(!function.any_stm(&function.body, &mut |stm| matches!(stm.op, Op::Alloc { .. })));
    }
}

#[test]
fn blocks_whose_lifetimes_are_disjoint_are_one() {
    let steps = (1..=6).map(|step| format!("let xs = scan (+) 0 (reverse (xs ++ [{step}]))")).join(" ");
    let source = format!("entry main (rows: [][]i32) = #[sequential_inner] map (\\xs -> {steps} in xs[1]) rows");
    assert_preserved(&source, Stage::Expand, "[[1, 2, 3], [4, 5, 6]]");
    check(
        Stage::Simplify,
        &source,
        expect![[r#"
        Reuses
        Reuses
        Reuses
        Reuses
        3 allocated, 0 copied, 0 existential"#]],
    );
}

#[test]
fn existentials_that_never_change_go_and_take_a_copy_along() {
    let source = "entry main (a: []i32) = loop a while last a > 0 do a[:length a - 1]";
    check(
        Stage::Memory,
        source,
        expect![[r#"
            Copied(Result)
            1 allocated, 1 copied, 3 existential"#]],
    );
    check(
        Stage::Simplify,
        source,
        expect![[r#"
            Copied(Result)
            CopyAvoided
            0 allocated, 0 copied, 0 existential"#]],
    );
}

#[test]
fn operands_are_built_in_their_concatenation() {
    check(
        Stage::Simplify,
        "entry main (a: []i32) (b: []i32) = scan (+) 0 a ++ scan (*) 1 b",
        expect![[r#"
            BuiltInPlace
            BuiltInPlace
            1 allocated, 0 copied, 0 existential"#]],
    );
}

#[test]
fn a_row_is_built_in_the_matrix_unless_it_is_made_from_that_row() {
    let source =
        |from: &str| format!("entry main (i: i64) (a: *[][]i32) = a with [i] = scan (+) 0 (reverse a[{from}])");
    check(
        Stage::Simplify,
        &source("i - 1"),
        expect![[r#"
            BuiltInPlace
            0 allocated, 0 copied, 0 existential"#]],
    );
    check(Stage::Simplify, &source("i"), expect!["1 allocated, 1 copied, 0 existential"]);
    check(Stage::Simplify, &source("0"), expect!["1 allocated, 1 copied, 0 existential"]);
}

#[test]
fn a_thread_builds_its_row_in_the_output() {
    check(
        Stage::Simplify,
        "entry main (m: i64) (xs: []i64) =
           let row x = loop t = replicate m x for i < m do t with [i] = t[i / 2] + 1
           in transpose (#[sequential_inner] map row xs)",
        expect![[r#"
            BuiltInPlace
            1 allocated, 0 copied, 0 existential"#]],
    );
}

#[test]
fn a_block_version_knows_its_shared_memory_before_it_is_chosen() {
    let program = program(TWO_SCANS, Stage::Simplify);
    let function = &program.functions[program.entry];
    let needs = function.stms_of(&function.body).filter_map(|stm| match &stm.op {
        Op::Branch(branch) if let Selector::Versions(guards) = &branch.selector => Some(guards),
        _ => None,
    });
    let needs: Vec<Atom> = needs.flatten().flat_map(|guard| guard.shared_bytes.clone()).collect();
    let [need] = needs[..] else { panic!("{needs:?}") };
    // One array of `m` elements: the second scan writes straight to the output.
    assert_eq!(evaluate(function, need, 101).i64(), 408);
}

/// With every parameter of the function at the given value.
fn evaluate(function: &Function, atom: Atom, parameters: i64) -> Scalar {
    match function.def(atom).map(|def| &def.op) {
        Some(Op::Prim(op, args)) => op.eval(&args.iter().map(|&arg| evaluate(function, arg, parameters)).collect_vec()),
        _ => atom.as_const().unwrap_or(parameters.into()),
    }
}

#[test]
fn a_block_version_is_lost_if_its_shared_memory_is_only_known_inside_it() {
    let mut before = program(TWO_SCANS, Stage::Memory);
    let function = &mut before.functions[before.entry];
    // Flattening offers no such version, so hide the sizes that this one allocates.
    let versions = *function.body.stms.iter().find(|&&id| matches!(function[id].op, Op::Branch(_))).unwrap();
    with_op(function, versions, |function, op| {
        let arm = op.bodies_mut().swap_remove(1);
        let mut allocations = Vec::new();
        function.walk(arm, &mut |id, stm| allocations.extend(matches!(stm.op, Op::Alloc { .. }).then_some(id)));
        let size = function.vars.push(VarData { ty: Type::I64, name: "hidden".into(), def: None });
        let hide =
            Stm { results: [size].into_iter().collect(), op: Op::Opaque(7.into()), ..function[allocations[0]].clone() };
        arm.stms.insert(0, function.stms.push(hide));
        function.vars[size].def = Some(arm.stms[0]);
        allocations.into_iter().for_each(|id| function.stms[id].op.replace_operands(|_| size.into()));
    });
    let remarks = simplify_memory(before.entry, function, lens_ir::Cancel::NEVER);
    let after = before;
    assert!(remarks.iter().any(|remark| remark.fact == MemoryFact::VersionLost(Version::Block)));
    let Op::Branch(branch) = &after.functions[after.entry][versions].op else { panic!("the versions are gone") };
    assert_eq!(branch.arms.len(), 2);
    assert_eq!(lens_ir::check(&after), Ok(()));
}

#[test]
fn the_checker_finds_an_array_that_is_out_of_place() {
    let source = "entry main (c: bool) (a: []i32) = head (opaque (if c then a[1:] else a[2:]))";
    let valid = program(source, Stage::Memory);
    let function = &valid.functions[valid.entry];
    let mut views = Vec::new();
    function.walk(&function.body, &mut |_, stm| {
        views.extend(stm.results.iter().filter(|&&var| stm.op.viewed().is_some() && function.ty(var).is_array()));
    });
    let complaint = |change: fn(&mut Lmad)| {
        let (mut program, mut placement) = (valid.clone(), function.placement(views[0]).clone());
        change(&mut placement.lmad);
        program.functions[valid.entry].memory.set(views[0], placement);
        lens_ir::check(&program).unwrap_err().complaint
    };
    assert!(complaint(|lmad| lmad.offset = 5.into()).contains("does not have the LMAD that belongs to it"));
    assert!(complaint(|lmad| lmad.dims[0].stride = 2.into()).contains("does not have the LMAD that belongs to it"));
    assert!(complaint(|lmad| lmad.dims[0].size = 2.into()).contains("has another shape's LMAD"));
}

/// What the interpreter gives once every array of the name has the placement that `misplace` makes of it.
fn run_misplaced(source: &str, arguments: &str, name: &str, misplace: impl Fn(&Function, Var) -> Placement) -> String {
    let mut program = program(source, Stage::Expand);
    let function = &mut program.functions[program.entry];
    for array in function.vars.keys().filter(|&var| *function[var].name == name).collect_vec() {
        if function.memory.get(array).is_some() {
            function.memory.set(array, misplace(function, array));
        }
    }
    run_program(&program, arguments, &lens_ir::Settings::default())
}

#[test]
fn the_interpreter_sees_two_live_arrays_overlap() {
    let source = "entry main (xs: []i32) = let ys = opaque (map (+ 1) xs) in xs[0] * 10 + ys[0]";
    assert_eq!(run_misplaced(source, "[1i32]", "ys", |function, ys| function.placement(ys).clone()), "12i32");
    let over_the_input =
        |function: &Function, ys| Placement { block: function.params[0], ..function.placement(ys).clone() };
    assert_ne!(run_misplaced(source, "[1i32]", "ys", over_the_input), "12i32");
}

#[test]
fn the_interpreter_sees_threads_share_their_memory() {
    let source = "entry main (m: i64) (xs: []i64) =
                    map (\\x -> (loop t = replicate m x for i < m - 1 do t with [i + 1] = t[i] + x)[x % m]) xs";
    let arguments = "3i64, [1i64, 2]";
    assert_eq!(run_misplaced(source, arguments, "t", |function, t| function.placement(t).clone()), "[2i64, 6i64]");
    let unexpanded = |function: &Function, t| function.placement(t).at(Lmad::direct(function.shape(t)));
    assert_eq!(
        run_misplaced(source, arguments, "t", unexpanded),
        "error: a thread touches an element that another one writes"
    );
}
