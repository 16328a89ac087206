//! Zeros and sums of scalars and arrays, and the other small pieces of code that both modes emit.

use lens_ir::{Accumulator, Atom, Builder, Function, Level, Name, Op, Operator, Output, Prim, PrimOp, Scalar, Type};
use smol_str::format_smolstr;

use crate::flatten::Elementwise;

/// An array is fresh.
pub(super) fn zeros(b: &Builder, ty: &Type) -> Atom {
    b.replicate(ty.shape(), Scalar::zero(ty.prim()))
}

pub(super) fn is_zero(atom: Atom) -> bool {
    atom.as_const().is_some_and(|value| value.bits() == 0)
}

/// Of two scalars.
pub(super) fn plus(b: &Builder, x: Atom, y: Atom) -> Atom {
    match (x, y) {
        (zero, other) | (other, zero) if is_zero(zero) => other,
        _ if b.prim_of(x) == Prim::Bool => b.or(x, y),
        _ => b.add(x, y),
    }
}

/// Of scalars, or a fresh one of arrays with this shape.
pub(super) fn sum(b: &Builder, shape: &[Atom], terms: &[Atom]) -> Atom {
    let element = |index: &[Atom]| terms.iter().map(|&term| b.read(term, index)).reduce(|x, y| plus(b, x, y));
    nest(b, shape, &mut |index| Vec::from_iter(element(index)))[0]
}

/// Adds scalars of these types, component by component.
pub(super) fn addition(b: &Builder, prims: &[Prim]) -> Operator {
    let neutral = prims.iter().map(|&prim| Scalar::zero(prim).into()).collect();
    b.operator(&[], neutral, true, |left, right| left.iter().zip(right).map(|(&x, &y)| plus(b, x, y)).collect())
}

/// Sums the adjoints of reads from an array of this type into `dests`, which is one array or is yet to be filled in.
pub(super) fn adjoint_accumulator(b: &Builder, dests: &[Atom], ty: &Type) -> Accumulator {
    Accumulator { is_adjoint: true, ..b.accumulator(dests, ty.rank(), Some(addition(b, &[ty.prim()]))) }
}

/// The sum of a scalar over all indices of a shape.
pub(super) fn total(b: &Builder, prim: Prim, shape: &[Atom], term: &dyn Fn(&[Atom]) -> Atom) -> Atom {
    let Some((&width, inner)) = shape.split_first() else { return term(&[]) };
    fold(b, width, Output::Reduce(addition(b, &[prim])), |i| {
        vec![total(b, prim, inner, &|rest| term(&[&[i], rest].concat()))]
    })[0]
}

/// A SOAC with one output.
pub(super) fn fold(b: &Builder, width: Atom, output: Output, point: impl FnOnce(Atom) -> Vec<Atom>) -> Vec<Atom> {
    b.soac_over(Level::Unplaced, &[width], vec![output], |index| point(index[0]))
}

pub(super) fn map(b: &Builder, width: Atom, point: impl FnOnce(Atom) -> Vec<Atom>) -> Vec<Atom> {
    b.tabulate(Level::Unplaced, &[width], |index| point(index[0]))
}

/// A map for each dimension of the shape.
pub(super) fn nest(b: &Builder, shape: &[Atom], point: &mut dyn FnMut(&[Atom]) -> Vec<Atom>) -> Vec<Atom> {
    let Some((&width, inner)) = shape.split_first() else { return point(&[]) };
    map(b, width, |i| nest(b, inner, &mut |rest| point(&[&[i], rest].concat())))
}

/// Lets `write` use the token at every index of the shape, and gives the last token.
pub(super) fn relay(b: &Builder, token: Atom, shape: &[Atom], write: &dyn Fn(Atom, &[Atom]) -> Atom) -> Atom {
    let Some((&width, inner)) = shape.split_first() else { return write(token, &[]) };
    let own = b.relay(token);
    let point = |i| vec![relay(b, own.handle.into(), inner, &|token, rest| write(token, &[&[i], rest].concat()))];
    fold(b, width, Output::Relay(own), point)[0]
}

/// Each array's element or row at the index.
pub(super) fn read_all(b: &Builder, arrays: &[Atom], index: &[Atom]) -> Vec<Atom> {
    arrays.iter().map(|&array| b.read(array, index)).collect()
}

pub(super) fn is_inside(b: &Builder, index: &[Atom], shape: &[Atom]) -> Atom {
    index.iter().zip(shape).fold(Atom::TRUE, |all, (&i, &size)| b.and(all, b.in_bounds(i, size)))
}

/// A token that belongs to no SOAC, for code that is emitted again without its writes: they are dead, and so removed.
pub(super) fn idle_token(b: &Builder) -> Atom {
    b.accumulator(&[], 0, None).handle.into()
}

/// Whether the operator adds its operands, which may be arrays.
pub(super) fn is_sum(function: &Function, operator: &Operator) -> bool {
    let components = 0..operator.neutral.len();
    let Some(lanes) = Elementwise::of(function, operator) else {
        return components.into_iter().all(|at| operator.component_op(function, at) == Some(PrimOp::Add));
    };
    let operand = |arg: &Atom| lanes.reads.iter().find(|read| *arg == read.0.into()).map(|read| read.1);
    components.clone().all(|at| match function.def(lanes.results[at]).map(|stm| &stm.op) {
        Some(Op::Prim(PrimOp::Add, args)) => {
            [at, at + components.len()].into_iter().all(|wanted| args.iter().any(|arg| operand(arg) == Some(wanted)))
        }
        _ => false,
    })
}

/// As `xs_adjoint` for `xs`. What the source has no name for gets none.
pub(super) fn derived_name(name: &Name, role: &str) -> Name {
    if name.is_empty() { Name::default() } else { format_smolstr!("{name}_{role}").into() }
}
