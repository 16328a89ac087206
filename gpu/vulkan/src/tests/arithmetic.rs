//! The operations that have one right answer, against [`PrimOp::eval`].

use lens_ir::PrimOp::*;
use lens_ir::{MathFn, PrimOp, Scalar};
use lens_syntax::Prim;

use super::{BLOCK_SIZE, Bench, array, is_subnormal, thread};

fn edge_cases(prim: Prim) -> Vec<Scalar> {
    if prim.is_float() {
        let sizes =
            [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 3.0, 7.0, 255.9, 60000.0, 3e9, 1e19, 1e38, 1e300, f64::INFINITY, f64::NAN];
        return sizes.into_iter().flat_map(|size| [size, -size]).map(|value| Scalar::from_float(prim, value)).collect();
    }
    let top = 1 << (prim.bits() - 1);
    let sizes = [0, 1, 2, 3, 7, 8, 33, 64, 65, 1 << 32, 0x1234_5678_9abc_def0, top - 1, top];
    sizes.into_iter().flat_map(|size| [size, -size]).map(|value| Scalar::from_int(prim, value)).collect()
}

fn operations(prim: Prim) -> Vec<PrimOp> {
    let mut ops = vec![Eq, Ne, Lt, Le, Min, Max];
    ops.extend(Prim::ALL.iter().map(|&to| Convert(to)));
    if prim == Prim::Bool {
        ops.extend([Not, And, Or, Xor]);
        return ops;
    }
    ops.extend([Neg, Abs, Sign, Add, Sub, Mul, Div, Mod]);
    ops.extend(Prim::ALL.iter().filter(|to| to.bits() == prim.bits() && **to != Prim::Bool).map(|&to| Bitcast(to)));
    if prim.is_float() {
        use MathFn::*;
        ops.extend([IsNan, IsInf]);
        ops.extend([Sqrt, Ceil, Floor, Trunc, Round, NextAfter, CopySign].map(Math));
    } else {
        ops.extend([Not, And, Or, Xor, Shl, Shr, Quot, Rem, Pow, MulHigh, Popcount, LeadingZeros, TrailingZeros]);
    }
    ops
}

fn is_right(op: PrimOp, args: &[Scalar], got: Scalar) -> bool {
    let (wanted, x) = (op.eval(args), args[0].float());
    let is_out_of_range = matches!(op, Convert(to) if to.is_integer())
        && args[0].prim().is_float()
        && x.is_finite()
        && wanted.float() != x.trunc();
    let may_be_either_zero = matches!(op, Min | Max) || is_subnormal(wanted);
    got == wanted
        || is_out_of_range
        || got.float().is_nan() && wanted.float().is_nan()
        || may_be_either_zero && got.float() == 0.0 && (wanted.float() == 0.0 || is_subnormal(wanted))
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
    check_type(&mut bench, Prim::F32, &[Div, Math(MathFn::Sqrt)]);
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
    let results = Bench::new().launch(1, vec![inputs.clone(), inputs], |b, arrays| {
        let element = |array: usize, index: i32| arrays[array].at(b.number(Prim::I32, index));
        let [infinite, huge, negative_zero, precise] = [0, 1, 2, 3].map(|index| element(0, index).get());
        let results = [infinite * 0.0, (1.0 + huge) - huge, negative_zero + 0.0, precise.to(Prim::F16).to(Prim::F32)];
        b.when(thread(b).eq(0), || (0..).zip(results).for_each(|(index, result)| element(1, index).set(result)));
    });
    assert_eq!(format!("{:?}", results[1].elements().collect::<Vec<_>>()), "[f32.nan, 0.0f32, 0.0f32, 1.0f32]");
}
