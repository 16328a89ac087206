//! The software maths, against libm.

use fastrand::Rng;
use lens_ir::{MathFn, PrimOp, Scalar};
use lens_syntax::Prim;

use super::{Bench, is_subnormal, smallest_normal};

const SAMPLES: usize = 4000;

/// In units in the last place. For `f64` this has to cover libm's own error too.
fn tolerance(op: PrimOp) -> f64 {
    use MathFn::*;
    match op {
        PrimOp::Mod | PrimOp::Math(Ldexp) => 0.0,
        PrimOp::Pow | PrimOp::Math(Exp | Log | Log10 | Cbrt) => 1.0,
        PrimOp::Math(Gamma | Lgamma) => 10.0,
        PrimOp::Math(Erfc | Tan) => 5.0,
        _ => 3.0,
    }
}

fn special_values() -> Vec<f64> {
    let sizes =
        [0.0, 1e-30, 0.5, 1.0, 2.0, 3.0, 10.5, 88.7, 171.5, 709.7, 1e22, f32::MAX.into(), f64::MAX, f64::INFINITY];
    sizes.into_iter().flat_map(|size| [size, -size]).chain([f64::NAN]).collect()
}

/// From every binade, from the ranges that programs use, and from where digits cancel.
fn sample(rng: &mut Rng, prim: Prim) -> Scalar {
    let (unit, tiny) = (2.0 * rng.f64() - 1.0, 2f64.powi(-rng.i32(1..50)));
    let value = match rng.u8(0..8) {
        0 => return Scalar::from_bits(prim, rng.u64(..)),
        1 => unit,
        2 => unit * 4.0,
        3 => unit * 30.0,
        4 => unit * 750.0,
        5 => unit / tiny,
        6 => f64::from(rng.i32(-3..4)) + unit * tiny,
        _ => (unit / tiny).round() * std::f64::consts::FRAC_PI_2,
    };
    Scalar::from_float(prim, value)
}

fn error(op: PrimOp, args: &[Scalar], got: Scalar) -> f64 {
    let (wanted, prim) = (op.eval(args), got.prim());
    let is_tiny = |value: Scalar| value.float().abs() < smallest_normal(prim);
    if got == wanted || got.float().is_nan() && wanted.float().is_nan() || is_subnormal(wanted) && is_tiny(got) {
        return 0.0;
    }
    if !(got.float() - wanted.float()).is_finite() || got.float() == wanted.float() {
        return f64::INFINITY;
    }
    // The zeros of `lgamma` among the negative numbers come from a difference of logarithms.
    let floor = if op == PrimOp::Math(MathFn::Lgamma) && args[0].float() < 0.0 { 2.0 } else { 0.0 };
    let size = Scalar::from_float(prim, wanted.float().abs().max(floor));
    (got.float() - wanted.float()).abs() / (size.float() - Scalar::from_bits(prim, size.bits().max(1) - 1).float())
}

fn check(bench: &mut Bench, ops: &[PrimOp], mut rows: Vec<Vec<Scalar>>) {
    rows.retain(|row| !row.iter().copied().any(is_subnormal));
    let mut wrong = Vec::new();
    for (&op, results) in ops.iter().zip(bench.apply(ops, &rows)) {
        let cases = rows.iter().map(|row| &row[..op.arity()]).zip(results.elements());
        let errors = cases.map(|(args, got)| (error(op, args, got), args, got));
        let (worst, args, got) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let report = format!("{} {args:?} is {got}, not {}: {worst} units off", op.name(), op.eval(args));
        wrong.extend((worst > tolerance(op)).then_some(report));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn check_functions(prim: Prim) {
    let (mut bench, mut rng) = (Bench::new(), Rng::with_seed(prim.bits().into()));
    let specials: Vec<Scalar> = special_values().into_iter().map(|value| Scalar::from_float(prim, value)).collect();
    let mut rows: Vec<_> = specials.iter().flat_map(|&x| specials.iter().map(move |&y| vec![x, y])).collect();
    rows.extend((0..SAMPLES).map(|_| vec![sample(&mut rng, prim), sample(&mut rng, prim)]));

    let functions = MathFn::ALL.iter().filter(|function| !matches!(function, MathFn::Ldexp | MathFn::Fma));
    let ops: Vec<_> = functions.map(|&function| PrimOp::Math(function)).chain([PrimOp::Pow, PrimOp::Mod]).collect();
    check(&mut bench, &ops, rows.clone());

    let power = |rng: &mut Rng| [rng.i32(-40..40), rng.i32(-2200..2200), rng.i32(..)][rng.usize(..3)];
    rows.iter_mut().for_each(|row| row[1] = Scalar::from_int(Prim::I32, power(&mut rng).into()));
    check(&mut bench, &[PrimOp::Math(MathFn::Ldexp)], rows);
}

#[test]
fn f16_functions_are_accurate() {
    check_functions(Prim::F16);
}

#[test]
fn f32_functions_are_accurate() {
    check_functions(Prim::F32);
}

#[test]
fn f64_functions_are_accurate() {
    check_functions(Prim::F64);
}

#[test]
fn whole_results_are_exact() {
    let mut bench = Bench::new();
    for prim in [Prim::F32, Prim::F64] {
        let mut check = |op, cases: Vec<(Vec<i64>, i64)>| {
            let float = |value: &i64| Scalar::from_int(prim, (*value).into());
            let rows: Vec<_> = cases.iter().map(|(args, _)| args.iter().map(float).collect()).collect();
            for ((args, wanted), got) in cases.iter().zip(bench.apply(&[op], &rows)[0].elements()) {
                assert_eq!(got, float(wanted), "{op:?} {args:?}");
            }
        };
        let powers = (-40..40i64).flat_map(|x| (0..5).map(move |y| (vec![x, y], x.pow(y as u32))));
        check(PrimOp::Pow, powers.collect());
        check(PrimOp::Math(MathFn::Log2), (0..60).map(|power| (vec![1 << power], power)).collect());
        check(PrimOp::Math(MathFn::Log10), (0..11).map(|power| (vec![10i64.pow(power)], power.into())).collect());
        check(PrimOp::Math(MathFn::Cbrt), (-200..200i64).map(|root| (vec![root.pow(3)], root)).collect());
        check(PrimOp::Math(MathFn::Gamma), (1..11).map(|n| (vec![n], (1..n).product())).collect());
    }
}
