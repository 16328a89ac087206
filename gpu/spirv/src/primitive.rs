//! The primitive operations, with the meaning that [`PrimOp::eval`] gives them.
//!
//! SPIR-V leaves much undefined that the IR does not: a zero divisor, an overflowing quotient, the sign of a remainder,
//! a long shift. No such operand reaches an instruction here.

use lens_ir::{MathFn, PrimOp, Scalar};
use lens_syntax::Prim;
use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use crate::module::ids;
use crate::value::Value;

/// `known` is the last operand, if that is a constant.
pub(crate) fn apply<'m>(op: PrimOp, args: &[Value<'m>], known: Option<Scalar>) -> Value<'m> {
    let (x, y, module) = (args[0], args[args.len().min(2) - 1], args[0].module);
    match op {
        PrimOp::Convert(to) => return x.convert(to),
        PrimOp::Bitcast(to) => return x.to_bits(to.unsigned()).low_bits_as(to),
        PrimOp::Select => return x.select(y, args[2]),
        PrimOp::Pow if known.is_some_and(|exponent| exponent.float() == 2.0) => {
            return apply(PrimOp::Mul, &[x, x], None);
        }
        _ => {}
    }
    if let Some(function) = module.software(op, x.prim) {
        let operands: Vec<_> = [function].into_iter().chain(args.iter().map(|arg| arg.id)).collect();
        return module.value(module.compute(Op::FunctionCall, module.ty(x.prim), ids(&operands)), x.prim);
    }
    match (x.prim, op) {
        (Prim::Bool, _) => logical(op, x, y),
        // Drivers crash on some functions of `f16`, and round others twice as loosely.
        (Prim::F16, PrimOp::Div | PrimOp::Math(_)) => {
            apply(op, &args.iter().map(|arg| arg.convert(Prim::F32)).collect::<Vec<_>>(), None).convert(Prim::F16)
        }
        (_, PrimOp::Add) => x.binary(x.pick(Op::IAdd, Op::IAdd, Op::FAdd), y),
        (_, PrimOp::Sub) => x.binary(x.pick(Op::ISub, Op::ISub, Op::FSub), y),
        (_, PrimOp::Mul) => x.binary(x.pick(Op::IMul, Op::IMul, Op::FMul), y),
        (_, PrimOp::Neg) => x.unary(x.pick(Op::SNegate, Op::SNegate, Op::FNegate)),
        (_, PrimOp::Eq) => x.test(x.pick(Op::IEqual, Op::IEqual, Op::FOrdEqual), y),
        (_, PrimOp::Ne) => x.test(x.pick(Op::INotEqual, Op::INotEqual, Op::FUnordNotEqual), y),
        (_, PrimOp::Lt) => less(x, y),
        (_, PrimOp::Le) => x.test(x.pick(Op::SLessThanEqual, Op::ULessThanEqual, Op::FOrdLessThanEqual), y),
        (_, PrimOp::Min) => x.glsl(x.pick(Glsl::SMin, Glsl::UMin, Glsl::NMin), &[y]),
        (_, PrimOp::Max) => x.glsl(x.pick(Glsl::SMax, Glsl::UMax, Glsl::NMax), &[y]),
        (_, PrimOp::Abs) => x.pick(Some(Glsl::SAbs), None, Some(Glsl::FAbs)).map_or(x, |abs| x.glsl(abs, &[])),
        (prim, _) if prim.is_float() => float(op, x, args),
        _ => integer(op, x, y, known),
    }
}

fn less<'m>(x: Value<'m>, y: Value<'m>) -> Value<'m> {
    x.test(x.pick(Op::SLessThan, Op::ULessThan, Op::FOrdLessThan), y)
}

fn logical<'m>(op: PrimOp, x: Value<'m>, y: Value<'m>) -> Value<'m> {
    match op {
        PrimOp::Not => x.unary(Op::LogicalNot),
        PrimOp::And => x.binary(Op::LogicalAnd, y),
        PrimOp::Or => x.binary(Op::LogicalOr, y),
        PrimOp::Eq => x.binary(Op::LogicalEqual, y),
        PrimOp::Ne | PrimOp::Xor => x.binary(Op::LogicalNotEqual, y),
        _ => apply(op, &[x, y].map(|arg| arg.convert(Prim::U8))[..op.arity()], None).convert(op.result(Prim::Bool)),
    }
}

fn integer<'m>(op: PrimOp, x: Value<'m>, y: Value<'m>, known: Option<Scalar>) -> Value<'m> {
    let width = i64::from(x.prim.bits());
    let count =
        || known.map_or_else(|| y.binary(Op::BitwiseAnd, y.lit(width - 1)), |count| y.lit(count.i64() & (width - 1)));
    match op {
        PrimOp::Not => x.unary(Op::Not),
        PrimOp::And => x.binary(Op::BitwiseAnd, y),
        PrimOp::Or => x.binary(Op::BitwiseOr, y),
        PrimOp::Xor => x.binary(Op::BitwiseXor, y),
        PrimOp::Shl => x.binary(Op::ShiftLeftLogical, count()),
        PrimOp::Shr => shift_right(x, count()),
        PrimOp::Sign if x.prim.is_signed() => x.glsl(Glsl::SMin, &[x.lit(1)]).glsl(Glsl::SMax, &[x.lit(-1)]),
        PrimOp::Sign => x.glsl(Glsl::UMin, &[x.lit(1)]),
        PrimOp::Div | PrimOp::Mod | PrimOp::Quot | PrimOp::Rem => divide(op, x, y, known.map(Scalar::int)),
        PrimOp::Popcount | PrimOp::LeadingZeros | PrimOp::TrailingZeros => count_bits(op, x).convert(Prim::I32),
        PrimOp::MulHigh if width < 32 => {
            let wide = if x.prim.is_signed() { Prim::I32 } else { Prim::U32 };
            let product = x.convert(wide).binary(Op::IMul, y.convert(wide));
            shift_right(product, product.lit(width)).convert(x.prim)
        }
        PrimOp::MulHigh => {
            let (module, op) = (x.module, if x.prim.is_signed() { Op::SMulExtended } else { Op::UMulExtended });
            module.extract(module.compute(op, module.tuple(&[x.prim; 2]), ids(&[x.id, y.id])), 1, x.prim)
        }
        _ => unreachable!("{} is not defined on {}", op.name(), x.prim),
    }
}

fn shift_right<'m>(x: Value<'m>, count: Value<'m>) -> Value<'m> {
    x.binary(if x.prim.is_signed() { Op::ShiftRightArithmetic } else { Op::ShiftRightLogical }, count)
}

fn divide<'m>(op: PrimOp, x: Value<'m>, y: Value<'m>, known: Option<i128>) -> Value<'m> {
    let is_signed = x.prim.is_signed();
    let (wants_quotient, rounds_down) =
        (matches!(op, PrimOp::Div | PrimOp::Quot), matches!(op, PrimOp::Div | PrimOp::Mod));
    let positive = known.filter(|&divisor| divisor > 0);
    if let Some(divisor) = positive.filter(|divisor| divisor.count_ones() == 1 && (rounds_down || !is_signed)) {
        let (shift, mask) = (x.lit(divisor.ilog2().into()), x.lit((divisor - 1) as i64));
        return if wants_quotient { shift_right(x, shift) } else { x.binary(Op::BitwiseAnd, mask) };
    }
    // For 0, and for -1 if the type has it, we divide by 1 instead; the quotient is then the product with the divisor.
    let is_awkward = positive.is_none().then(|| match is_signed {
        true => y.binary(Op::IAdd, y.lit(1)).test(Op::ULessThan, y.lit(2)),
        false => y.test(Op::IEqual, y.lit(0)),
    });
    let divisor = is_awkward.map_or(y, |is_awkward| is_awkward.select(y.lit(1), y));
    let in_full = || x.binary(if is_signed { Op::SDiv } else { Op::UDiv }, divisor);
    let quotient = if x.prim.bits() == 64 && known.is_none() {
        // A GPU takes hundreds of instructions to divide in 64 bits, and most operands are indices that fit 32.
        let [_, high] = x.binary(Op::BitwiseOr, divisor).halves();
        let narrowly = || x.convert(Prim::U32).binary(Op::UDiv, divisor.convert(Prim::U32)).convert(x.prim);
        high.test(Op::IEqual, high.lit(0)).choose([&narrowly, &in_full])
    } else {
        in_full()
    };
    let rest = || x.binary(Op::ISub, quotient.binary(Op::IMul, divisor));
    let opposes_divisor = |rest: Value<'m>| {
        let signs_differ = less(rest.binary(Op::BitwiseXor, y), y.lit(0));
        signs_differ.binary(Op::LogicalAnd, rest.convert(Prim::Bool))
    };
    let result = match op {
        PrimOp::Div if is_signed => quotient.binary(Op::ISub, opposes_divisor(rest()).convert(x.prim)),
        PrimOp::Mod if is_signed => {
            let rest = rest();
            opposes_divisor(rest).select(rest.binary(Op::IAdd, y), rest)
        }
        PrimOp::Div | PrimOp::Quot => quotient,
        _ => rest(),
    };
    is_awkward.filter(|_| wants_quotient).map_or(result, |is_awkward| is_awkward.select(x.binary(Op::IMul, y), result))
}

/// Vulkan counts bits only in 32-bit words.
fn count_bits(op: PrimOp, x: Value) -> Value {
    let width = i64::from(x.prim.bits());
    if width == 64 {
        let [low, high] = x.halves().map(|half| count_bits(op, half));
        let total = low.binary(Op::IAdd, high);
        let first = match op {
            PrimOp::LeadingZeros => high,
            PrimOp::TrailingZeros => low,
            _ => return total,
        };
        return first.test(Op::IEqual, first.lit(32)).select(total, first);
    }
    // Both searches give -1 when they find nothing.
    let word = x.to_bits(Prim::U32);
    match op {
        PrimOp::LeadingZeros => word.lit(width - 1).binary(Op::ISub, word.glsl(Glsl::FindUMsb, &[])),
        PrimOp::TrailingZeros => word.glsl(Glsl::FindILsb, &[]).glsl(Glsl::UMin, &[word.lit(width)]),
        _ => word.unary(Op::BitCount),
    }
}

fn float<'m>(op: PrimOp, x: Value<'m>, args: &[Value<'m>]) -> Value<'m> {
    let is_loose = !x.module.target.rounds_correctly;
    let reciprocal = |x: Value<'m>| x.lit(1).binary(Op::FDiv, x);
    let is_zero = || x.test(Op::FOrdEqual, x.lit(0));
    match op {
        PrimOp::IsNan => x.cast(Op::IsNan, Prim::Bool),
        PrimOp::IsInf => x.cast(Op::IsInf, Prim::Bool),
        PrimOp::Sign => {
            less(x.lit(0), x).select(x.lit(1), less(x, x.lit(0)).select(x.lit(-1), is_zero().select(x.lit(0), x)))
        }
        PrimOp::Div => {
            let (y, quotient) = (args[1], x.binary(Op::FDiv, args[1]));
            if is_loose { refine(quotient, |_| y, x, reciprocal(y)) } else { quotient }
        }
        PrimOp::Math(MathFn::Sqrt) => {
            let root = x.glsl(Glsl::Sqrt, &[]);
            let root = if is_loose { refine(root, |root| root, x, x.float(0.5).binary(Op::FDiv, root)) } else { root };
            less(x, x.lit(0)).select(x.float(f64::NAN), root)
        }
        PrimOp::Math(MathFn::Rsqrt) if is_loose && x.prim == Prim::F32 => {
            let outside = is_zero().select(reciprocal(x), x.float(f64::NAN));
            less(x.lit(0), x).select(x.glsl(Glsl::InverseSqrt, &[]), outside)
        }
        PrimOp::Math(MathFn::Rsqrt) => {
            apply(PrimOp::Div, &[x.lit(1), float(PrimOp::Math(MathFn::Sqrt), x, args)], None)
        }
        PrimOp::Math(MathFn::Ceil) => x.glsl(Glsl::Ceil, &[]),
        PrimOp::Math(MathFn::Floor) => x.glsl(Glsl::Floor, &[]),
        PrimOp::Math(MathFn::Trunc) => x.glsl(Glsl::Trunc, &[]),
        PrimOp::Math(MathFn::Round) => x.glsl(Glsl::RoundEven, &[]),
        PrimOp::Math(MathFn::Fma) => x.glsl(Glsl::Fma, &args[1..]),
        _ => unreachable!("{} is not defined on {}", op.name(), x.prim),
    }
}

/// Newton's method towards `estimate · factor(estimate) = product`, so that `6 / 3` and `sqrt 25` are whole numbers.
fn refine<'m>(
    estimate: Value<'m>,
    factor: impl Fn(Value<'m>) -> Value<'m>,
    product: Value<'m>,
    inverse_slope: Value<'m>,
) -> Value<'m> {
    // The estimate and the slope are promised about 22 bits, and each step gains as many.
    let steps = if estimate.prim == Prim::F64 { 2 } else { 1 };
    let better = (0..steps).fold(estimate, |guess, _| {
        let residual = guess.unary(Op::FNegate).glsl(Glsl::Fma, &[factor(guess), product]);
        residual.glsl(Glsl::Fma, &[inverse_slope, guess])
    });
    // Leaving an exact result alone keeps the sign of a zero.
    better.is_finite().binary(Op::LogicalAnd, better.test(Op::FOrdNotEqual, estimate)).select(better, estimate)
}
