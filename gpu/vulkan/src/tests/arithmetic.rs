//! The operations that have one right answer, against [`PrimOp::eval`].

use lens_ir::PrimOp::*;
use lens_ir::samples::{self, edge_cases, operations};
use lens_ir::{MathFn, PrimOp, Scalar, Value};
use lens_syntax::Prim;

use super::{BLOCK_SIZE, Bench, array, is_subnormal, numbers, thread};

fn is_right(op: PrimOp, args: &[Scalar], got: Scalar) -> bool {
    samples::is_right(op, args, got) || is_subnormal(op.eval(args)) && got.float() == 0.0
}

fn check_type(bench: &mut Bench, prim: Prim, ops: &[PrimOp]) {
    let values = edge_cases(prim);
    let rows: Vec<_> = values.iter().flat_map(|&x| values.iter().map(move |&y| vec![x, y])).collect();
    let mut wrong = Vec::new();
    for (&op, results) in ops.iter().zip(bench.apply(ops, &rows)) {
        let mut cases = rows.iter().map(|row| &row[..op.arity()]).zip(results.elements());
        let failure = cases.find(|&(args, got)| !is_right(op, args, got));
        wrong.extend(failure.map(|(args, got)| format!("{op:?} {args:?} is {got}, not {}", op.eval(args))));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_operation_has_its_meaning_at_every_type() {
    let mut bench = Bench::new();
    Prim::ALL.iter().for_each(|&prim| check_type(&mut bench, prim, &operations(prim)));
}

#[test]
fn correcting_a_quotient_or_a_root_keeps_special_values() {
    let mut bench = Bench::with(|support| support.target.rounds_correctly = false);
    for prim in [Prim::F32, Prim::F64] {
        check_type(&mut bench, prim, &[Div, Math(MathFn::Sqrt)]);
    }
}

/// Leaves each `f64` quotient and square root with no more precision than Vulkan promises.
fn loosen(words: &mut Vec<u32>) {
    use rspirv::binary::Assemble;
    use rspirv::dr::{Builder, Instruction, Operand};
    use rspirv::spirv::{GlslStd450Op, Op};

    let mut builder = Builder::new_from_module(rspirv::dr::load_words(&words).unwrap());
    let double = builder.type_float(64, None);
    let error = Operand::IdRef(builder.constant_bit64(double, (1.0 + 2.5 * f64::from(f32::EPSILON)).to_bits()));
    let mut module = builder.module();
    let bound = &mut module.header.as_mut().unwrap().bound;
    let root = Operand::LiteralExtInstInteger(GlslStd450Op::Sqrt as u32);
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for mut inst in std::mem::take(&mut block.instructions) {
            let spoiler = (inst.class.opcode == Op::FDiv || inst.operands.contains(&root)).then(|| {
                *bound += 1;
                let result = inst.result_id.replace(*bound - 1);
                Instruction::new(Op::FMul, Some(double), result, vec![Operand::IdRef(*bound - 1), error.clone()])
            });
            block.instructions.extend([inst].into_iter().chain(spoiler));
        }
    }
    *words = module.assemble();
}

#[test]
fn f64_quotients_and_roots_are_right_on_a_driver_that_gives_them_the_precision_of_f32() {
    let mut rng = fastrand::Rng::with_seed(1);
    let whole = (1..500).map(|n| [n * n, n].map(f64::from));
    let random = std::iter::repeat_with(|| [(); 2].map(|()| (rng.f64() * 400.0 - 200.0).exp())).take(2000);
    let rows: Vec<Vec<Scalar>> = whole.chain(random).map(|row| row.map(Scalar::from).into()).collect();
    let ops = [Div, Math(MathFn::Sqrt)];
    let count_wrong = |is_corrected: bool| {
        let mut bench =
            Bench { tamper: loosen, ..Bench::with(|support| support.target.rounds_correctly = !is_corrected) };
        let wrong = |(op, results): (&PrimOp, Value)| {
            rows.iter().zip(results.elements()).filter(|(row, got)| *got != op.eval(&row[..op.arity()])).count()
        };
        ops.iter().zip(bench.apply(&ops, &rows)).map(wrong).collect::<Vec<_>>()
    };
    assert_eq!(count_wrong(false), [rows.len(); 2]);
    assert_eq!(count_wrong(true), [0; 2]);
}

#[test]
fn constant_operands_give_the_same_results() {
    let mut bench = Bench::new();
    for prim in [Prim::I8, Prim::U32, Prim::I64] {
        let values: Vec<Scalar> = edge_cases(prim).into_iter().cycle().take(BLOCK_SIZE).collect();
        let constants = [0, -1, 2, 3, -4, 8, 65].map(|value| Scalar::from_int(prim, value));
        let cases: Vec<_> =
            [Div, Mod, Quot, Rem, Shl, Shr, Pow].iter().flat_map(|&op| constants.map(|y| (op, y))).collect();
        let wanted = array(cases.iter().flat_map(|&(op, y)| values.iter().map(move |&x| op.eval(&[x, y]))));
        let blank = array(wanted.elements().map(|_| Scalar::zero(prim)));
        let arrays = bench.launch(1, vec![array(values), blank], |b, arrays| {
            let x = arrays[0].at(thread(b)).get();
            for (position, &(op, y)) in cases.iter().enumerate() {
                arrays[1].at(thread(b) + position * BLOCK_SIZE).set(x.binary(op, b.constant(y)));
            }
        });
        assert_eq!(arrays[1], wanted, "{prim}");
    }
}

#[test]
fn the_driver_takes_no_algebraic_shortcuts() {
    let inputs = array([f32::INFINITY, 1e30, -0.0, 1.0001].map(Scalar::from));
    let results = Bench::new().launch(1, vec![inputs, numbers(Prim::F32, [7; 6])], |b, arrays| {
        let element = |array: usize, index: i32| arrays[array].at(b.number(Prim::I32, index));
        let [infinite, huge, negative_zero, precise] = [0, 1, 2, 3].map(|index| element(0, index).get());
        let results = [
            infinite * 0.0,
            (1.0 + huge) - huge,
            negative_zero + 0.0,
            precise.to(Prim::F16).to(Prim::F32),
            infinite * 0.0 + precise,
            (huge * 2.0 + precise) - huge * 2.0,
        ];
        b.when(thread(b).eq(0), || (0..).zip(results).for_each(|(index, result)| element(1, index).set(result)));
    });
    assert_eq!(
        format!("{:?}", results[1].elements().collect::<Vec<_>>()),
        "[f32.nan, 0.0f32, 0.0f32, 1.0f32, f32.nan, 0.0f32]"
    );
}
