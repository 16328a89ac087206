use expect_test::{Expect, expect};
use itertools::Itertools;
use lens_ir::{Atom, Body, Branch, Guard, LoopForm, Op, Origin, ParamId, Selector, Size, Space, Var, Version};

use super::{ExpandRemark, Expansion, Unsliceable, allocations, drop_arms};
use crate::fixture::{Fixture, compiled};
use crate::{Compiled, Remark, RemarkKind, Stage, Target};

const TABLE: &str = "def table (k: i64) (x: i64) = loop t = replicate k x for i < k do t with [i] = t[i / 2] + i\n";

/// A line for each remark of the stage.
fn describe(Compiled { program, remarks, .. }: &Compiled) -> String {
    let function = &program.functions[program.entry];
    function.walk(&function.body, &mut |_, stm| {
        let Op::Soac(kernel) = &stm.op else { return };
        assert!(allocations(function, kernel).iter().all(|it| it.space == Space::Shared), "a kernel still allocates");
    });
    let name = |var: Var| if function[var].name.is_empty() { "_" } else { function[var].name.as_str() };
    let product = |atoms: &[Atom]| function.unfold(&atoms.iter().copied().product::<Size>()).display(name).to_string();
    let line = |remark: &ExpandRemark| match remark {
        ExpandRemark::Expanded(expansion) => {
            let Expansion { array, user, room, space, padding, for_sizes, .. } = &**expansion;
            let padding = padding.iter().map(|it| format!(", padded from {}", product(&it.needed))).join("");
            let purpose = if *for_sizes { ", to find sizes" } else { "" };
            let lmad = function.placement(*array).lmad.display(name);
            format!("{} per {user} in {space} memory at {lmad}{padding}{purpose}\n", product(room))
        }
        ExpandRemark::VersionDropped { version, obstacle, .. } => format!("no {version} version: {obstacle}\n"),
    };
    let ours =
        remarks.iter().filter_map(|remark| if let RemarkKind::Expand(it) = &remark.kind { Some(it) } else { None });
    ours.map(line).collect()
}

fn check(source: &str, expected: Expect) {
    expected.assert_eq(&describe(&compiled(&format!("{TABLE}{source}"), Stage::Expand)));
}

#[test]
fn an_invariant_allocation_is_interleaved() {
    check(
        "entry main (k: i64) (xs: []i64) = #[sequential_inner] map (\\x -> (table k x)[x]) xs",
        expect![[r#"
            k per thread in device memory at thread + {k: block_size·blocks}
        "#]],
    );
}

#[test]
fn a_small_array_stays_in_its_thread() {
    check("entry main (xs: []i64) = #[sequential_inner] map (\\x -> (table 8 x)[x]) xs", expect![]);
}

#[test]
fn a_variant_allocation_is_padded_to_the_largest() {
    check(
        "entry main (ns: []i64) = #[sequential_inner] map (\\n -> (table (n + 1) 1)[n]) ns",
        expect![[r#"
            largest per thread in device memory at thread + {k: block_size·blocks}, padded from n + 1
        "#]],
    );
}

#[test]
fn a_size_slicing_kernel_is_expanded_in_turn() {
    check(
        "entry main (ns: []i64) = #[sequential_inner] map (\\n -> let m = last (table n 1) in (table m 1)[n]) ns",
        expect![[r#"
            largest per thread in device memory at thread + {n: block_size·blocks}, padded from n, to find sizes
            largest per thread in device memory at thread + {n: block_size·blocks}, padded from n
            largest per thread in device memory at thread + {m: block_size·blocks}, padded from m
        "#]],
    );
}

#[test]
fn the_threads_of_a_block_and_the_block_itself_are_different_users() {
    check(
        "entry main (k: i64) (rows: [][]i64) =
           #[flattening(only_intra)]
           map (\\row -> let big = table 100000 row[0] in scan (+) 0 (map (\\x -> (table k x)[x] + big[x]) row)) rows",
        expect![[r#"
            100000 per thread block in device memory at block + {100000: blocks}
            k per thread in device memory at thread + {k: block_size·blocks}
        "#]],
    );
}

#[test]
fn an_operator_in_a_block_keeps_small_operands_in_shared_memory() {
    check(
        "def compose (p: [4]i64) (q: [4]i64) = map (\\i -> q[i]) p
         entry main (xsss: [][][4]i64) = #[flattening(only_intra)] map (reduce compose (iota 4)) xsss",
        expect![[r#"
            4 per thread of a block in shared memory at lane + {4: block_size}
            4 per thread of a block in shared memory at lane + {4: block_size}
        "#]],
    );
}

#[test]
fn a_histogram_of_arrays_has_memory_for_each_bucket() {
    check(
        "def better [k] (a: [k]i32) (b: [k]i32) : [k]i32 = if b[0] > a[0] then b else a
         entry main [n] [k] (keys: [n]i64) (rows: [n][k]i32) = hist better (replicate k 0) 10 keys rows",
        expect![[r#"
            k per bucket in device memory at bucket + {k: 10}
            k per bucket in device memory at bucket + {k: 10}
            k per bucket in device memory at bucket + {k: 10}
        "#]],
    );
}

#[test]
fn on_a_cpu_each_thread_has_its_own_cache_lines() {
    let source = "entry main (xs: []i64) = #[sequential_inner] map (\\x -> (table 100 x)[x]) xs";
    let db = Fixture::new(&format!("{TABLE}{source}"));
    let compiled = crate::compile(&db, db.entry("main"), Target::Multicore, Stage::Expand).unwrap();
    expect![[r#"
        104 per thread in device memory at 104·thread + {100: 1}
    "#]]
    .assert_eq(&describe(compiled));
}

/// Flattening offers no version that it can tell will fail, so this makes each array that a kernel allocates as long as
/// the index of the kernel's last loop says.
fn with_unsliceable_sizes(source: &str) -> Compiled {
    let mut compiled = compiled(source, Stage::Simplify);
    let function = &mut compiled.program.functions[compiled.program.entry];
    let mut changes = Vec::new();
    function.walk(&function.body, &mut |_, stm| {
        let Op::Soac(kernel) = &stm.op else { return };
        let index = function.stms_of(&kernel.body).rev().find_map(|inner| match &inner.op {
            Op::Loop(repeat) if let LoopForm::For { index, .. } = repeat.form => Some(index),
            _ => None,
        });
        changes.extend(allocations(function, kernel).into_iter().filter_map(|it| Some((it.stm, index?))));
    });
    for (allocation, index) in changes {
        function.stms[allocation].op.replace_operands(|_| index.into());
    }
    compiled
}

const TWO_SCANS: &str = "map (\\row -> scan (*) 1 (reverse (scan (+) 0 row))) a";

#[test]
fn a_version_with_an_unsliceable_size_is_dropped() {
    let before = with_unsliceable_sizes(&format!("entry main (a: [][]i32) = {TWO_SCANS}"));
    let mut program = before.program.clone();
    let remarks = crate::fixture::expand(&mut program, lens_ir::Cancel::NEVER).unwrap();
    let function = &program.functions[program.entry];
    let guards = function.stms_of(&function.body).find_map(|stm| match &stm.op {
        Op::Branch(branch) if let Selector::Versions(guards) = &branch.selector => Some(guards),
        _ => None,
    });
    assert_eq!(guards.unwrap().iter().map(|guard| guard.version).collect_vec(), [Version::Block, Version::Flat]);
    let after = Compiled { program, remarks: remarks.into_iter().map(Remark::from).collect(), ..before };
    expect![[r#"
        no outer version: a kernel cannot allocate, and the size of this array changes from one iteration of a loop to the next
    "#]].assert_eq(&describe(&after));
}

#[test]
fn an_unsliceable_size_in_the_only_version_is_refused() {
    let before = with_unsliceable_sizes(&format!("entry main (a: [][]i32) = #[sequential_inner] {TWO_SCANS}"));
    let obstacle = crate::fixture::expand(&mut before.program.clone(), lens_ir::Cancel::NEVER).unwrap_err();
    assert_eq!(obstacle.reason, Unsliceable::Loop);
    assert_ne!(obstacle.origin, Origin::NONE);
}

#[test]
fn the_version_that_becomes_the_default_loses_its_threshold_but_must_still_fit() {
    let guard = |version, block_sizes: &[Atom]| Guard {
        version,
        threshold: Some((ParamId::from_u32(0), 1.into())),
        block_sizes: block_sizes.to_vec(),
        shared_bytes: Vec::new(),
    };
    let guards = vec![guard(Version::Outer, &[]), guard(Version::Block, &[64.into()]), guard(Version::Flat, &[])];
    let mut branch = Branch { selector: Selector::Versions(guards.clone()), arms: vec![Body::default(); 3] };
    drop_arms(&mut branch, &[false, false, true]);
    assert_eq!(
        branch.selector,
        Selector::Versions(vec![guards[0].clone(), Guard { threshold: None, ..guards[1].clone() }])
    );
    assert_eq!(branch.arms.len(), 2);
}

#[test]
fn arrays_that_are_needed_one_after_another_share_a_block() {
    check(
        "entry main (k: i64) (xs: []i64) = #[sequential_inner] map (\\x -> last (table k (last (table k x)))) xs",
        expect![[r#"
            k per thread in device memory at thread + {k: block_size·blocks}
        "#]],
    );
}
