use expect_test::{Expect, expect};
use itertools::Itertools;
use lens_ir::Op;

use super::{Access, LayoutRemark};
use crate::fixture::compiled;
use crate::{RemarkKind, Stage};

/// A line for each distinct access, and one for the transpositions that the host makes in each iteration of a loop.
fn check(source: &str, expected: Expect) {
    let compiled = compiled(source, Stage::Flatten);
    let function = &compiled.program.functions[compiled.program.entry];
    let show = |access: &Access| match access {
        Access::Strided(stride) => format!("stride {}", stride.display(|var| function[var].name.clone())),
        access => format!("{access:?}"),
    };
    let line = |LayoutRemark { array, writes, access, transposed, .. }: &LayoutRemark| {
        let was = transposed.iter().map(|it| format!(" as {:?}, else {}", it.order, show(&it.otherwise))).join("");
        let subject = if *writes { "write" } else { &function[*array].name };
        format!("{subject}: {}{was}\n", show(access))
    };
    let ours =
        compiled.remarks.iter().filter_map(|it| if let RemarkKind::Layout(it) = &it.kind { Some(it) } else { None });
    let mut text: String = ours.map(line).unique().collect();
    let repeats_a_copy = function.stms_of(&function.body).any(|stm| {
        let Op::Loop(repeat) = &stm.op else { return false };
        function.any_stm(&repeat.body, &mut |inner| matches!(inner.op, Op::Copy { layout: Some(_), .. }))
    });
    text.extend(repeats_a_copy.then_some("transposed in a loop\n"));
    expected.assert_eq(&text);
}

#[test]
fn accesses_are_classified_by_their_step() {
    check(
        "entry main [n] (k: i64) (a: [n]i32) (b: []i32) (c: []i32) (d: []i32) (e: []i32) (is: []i64) =
           tabulate n (\\i -> a[(i + 1) % n] + b[i / k] + c[k * i] + d[is[i]] + e[n - i])",
        expect![[r#"
            a: Coalesced
            b: Broadcast
            c: stride k
            is: Coalesced
            d: DataDependent
            e: Coalesced
        "#]],
    );
}

#[test]
fn rows_that_threads_walk_along_are_transposed() {
    check(
        "entry main [n] [m] (a: [n][m]i32) = #[sequential_inner] map (scan (+) 0) a",
        expect![[r#"
            a: Coalesced as [1, 0], else stride m
            write: Coalesced as [1, 0], else stride m
        "#]],
    );
}

#[test]
fn short_rows_are_left_alone() {
    check(
        "entry main [n] (a: [n]i32) = #[sequential_inner] map (\\x -> [x, 2 * x, 3 * x]) a",
        expect![[r#"
            a: Coalesced
            write: stride 3
        "#]],
    );
}

#[test]
fn a_matrix_that_a_loop_does_not_change_is_transposed_once() {
    check(
        "entry main [n] [m] (a: [n][m]i32) (v: [n]i32) =
           loop v for _i < 10 do #[sequential_inner] map2 (\\row x -> i32.sum (map (* x) row)) a v",
        expect![[r#"
            v: Coalesced
            a: Coalesced as [1, 0], else stride m
        "#]],
    );
}

#[test]
fn reading_one_column_does_not_pay_for_a_transposition() {
    check(
        "entry main [n] [m] (j: i64) (a: [n][m]i32) = map (\\row -> row[j] + 1) a",
        expect![[r#"
            a: stride m
        "#]],
    );
}
