//! Whether the driver gets right each scalar operation that kernels leave to it, at each type that it has.
//!
//! A driver takes longest to compile loads and stores, so the kernel has few: for each *case* it computes every
//! operation, and keeps the one that the case names.

use itertools::Itertools;
use lens_ir::samples::{is_right, operations};
use lens_ir::{MathFn, PrimOp, Scalar};
use lens_kernels::code::{Function, Id, Type};
use lens_kernels::math::software;
use lens_spirv::{Feature, Features};
use lens_syntax::Prim;

use crate::Vulkan;

const THREADS: usize = 128;
/// The operation's position, which the result replaces, and three operands.
const CASE_WORDS: usize = 4;
/// Vulkan lets some results be this many units in the last place off.
const LEEWAY: u64 = 4;

/// With the type of its operands.
type Operation = (PrimOp, Prim);

pub(super) fn probe(device: &mut Vulkan) -> Result<(), String> {
    let operations = relied_on(device.lacks());
    let with_operands = |(position, &(op, prim))| operands(op, prim).into_iter().map(move |args| (position, args));
    let cases: Vec<(usize, [Scalar; 3])> = operations.iter().enumerate().flat_map(with_operands).collect();
    let encode = |&(position, [x, y, z]): &(usize, [Scalar; 3])| [position as u64, x.bits(), y.bits(), z.bits()];
    let mut words: Vec<[u64; CASE_WORDS]> = cases.iter().map(encode).collect();
    super::run(device, kernel(&operations), THREADS, cases.len() as u64, &mut words)?;

    for ((position, args), [result, ..]) in cases.into_iter().zip(words) {
        let (op, prim) = operations[position];
        let (args, got) = (&args[..op.arity()], Scalar::from_bits(op.result(prim), result));
        if !is_acceptable(op, args, got) {
            let (name, wanted, args) = (op.name(), op.eval(args), args.iter().join(", "));
            return Err(format!("its driver gets `{prim}.{name}` wrong: of {args} it makes {got}, not {wanted}"));
        }
    }
    Ok(())
}

fn relied_on(lacks: &Features) -> Vec<Operation> {
    let has_type = |prim: Prim| Feature::for_type(prim).is_none_or(|feature| !lacks.contains(&feature));
    let of_type = |&prim: &Prim| {
        let inexact = [MathFn::Rsqrt, MathFn::Fma].map(PrimOp::Math).into_iter().filter(move |_| prim.is_float());
        operations(prim).into_iter().chain(inexact).map(move |op| (op, prim))
    };
    let all = Prim::ALL.iter().filter(|&&prim| has_type(prim)).flat_map(of_type);
    all.filter(|&(op, prim)| has_type(op.result(prim)) && has_own_instruction(op, prim)).collect()
}

/// The other operations are made of these.
fn has_own_instruction(op: PrimOp, prim: Prim) -> bool {
    use PrimOp::*;
    match op {
        Sign => false,
        Div | Mod | Rem if prim.is_integer() => false,
        Lt | Le | Min | Max | Convert(_) if prim == Prim::Bool => false,
        _ => software(op, prim).is_none(),
    }
}

/// Only those on which every driver that follows Vulkan has to agree with [`PrimOp::eval`].
fn operands(op: PrimOp, prim: Prim) -> Vec<[Scalar; 3]> {
    let with_third = |(x, y)| [x, y, x];
    if !prim.is_float() {
        let top = 1 << (prim.bits() - 1);
        let pairs = [(0, 1), (7, 7), (-87, 5), (0x1234_5678_9abc_def0, -3), (top - 1, top)];
        return pairs.map(|(x, y)| (Scalar::from_int(prim, x), Scalar::from_int(prim, y))).map(with_third).into();
    }
    // The largest power of two that leaves room for quarters.
    let large = 2f64.powi(match prim {
        Prim::F16 => 8,
        Prim::F32 => 21,
        _ => 50,
    });
    let mut pairs = vec![(0.25, 3.0), (1.5, 0.5), (2.5, -2.0), (49.0, 49.0), (-87.5, 3.5), (large + 0.75, 1.0)];
    if matches!(op, PrimOp::IsNan | PrimOp::IsInf) {
        pairs.extend([(f64::NAN, 0.0), (f64::INFINITY, 0.0)]);
    }
    let float = |value| Scalar::from_float(prim, value);
    pairs.into_iter().map(|(x, y)| (float(x), float(y))).map(with_third).collect()
}

fn is_acceptable(op: PrimOp, args: &[Scalar], got: Scalar) -> bool {
    use MathFn::{Fma, Rsqrt, Sqrt};
    use PrimOp::*;
    let wanted = op.eval(args);
    let rounds = got.prim().is_float() && matches!(op, Add | Sub | Mul | Div | Convert(_) | Math(Sqrt | Rsqrt | Fma));
    let is_close = rounds && (got.bits().abs_diff(wanted.bits()) <= LEEWAY || !wanted.float().is_finite());
    is_right(op, args, got) || is_close
}

/// Takes the number of cases, and the cases.
fn kernel(operations: &[Operation]) -> Function {
    let (function, _) = Function::build(&[Prim::I32.into(), Type::Block], |b, params| {
        let lane = b.id(Id::Lane);
        b.range(lane, params[0], lane.lit(THREADS), |case| {
            let word = |position: usize| params[1].elements(Prim::U64).at(case * CASE_WORDS + position);
            let (wanted, operands) = (word(0).get().to(Prim::U32), [1, 2, 3].map(|position| word(position).get()));
            let mut kept = operands[0];
            for (position, &(op, prim)) in operations.iter().enumerate() {
                let args = operands.map(|bits| if prim == Prim::Bool { bits.ne(0) } else { bits.low_bits_as(prim) });
                let result = b.prim(op, &args[..op.arity()]);
                let bits = if result.prim() == Prim::Bool { result } else { result.bits() };
                kept = wanted.eq(position).select(bits.to(Prim::U64), kept);
            }
            word(0).set(kept);
        });
        Vec::new()
    });
    function
}
