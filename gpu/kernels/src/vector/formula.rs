//! Operations that have no vector instruction, as *formulas* of those that have.
//!
//! A mathematical function's formula is the one that GPUs run. Its rare cases, such as the sine of a huge number, are left
//! to the library.

use std::cell::RefCell;
use std::rc::Rc;

use lens_ir::{Prim, PrimOp, Scalar};
use rustc_hash::FxHashMap;

use super::{LANES, half, has_instruction, is_shift, registers};
use crate::Val;
use crate::code::{Function, Op, Operand};

/// A formula of more instructions than this is slower than the library, lane by lane.
const LONGEST: usize = 200;

pub struct Formula {
    pub function: Function,
    /// Its instructions, for [`LANES`] lanes.
    pub cost: u64,
}

/// The operation, its type, and its divisor if that is constant.
type Key = (PrimOp, Prim, Option<Scalar>);

#[derive(Default)]
pub struct Formulas(RefCell<FxHashMap<Key, Option<Rc<Formula>>>>);

impl Formulas {
    pub fn get(&self, op: PrimOp, prim: Prim, operands: &[Operand]) -> Option<Rc<Formula>> {
        let divisor = match operands {
            _ if has_instruction(op, prim) => return None,
            &[_, Operand::Const(divisor)] if prim.is_integer() => Some(divisor),
            _ => None,
        };
        self.0.borrow_mut().entry((op, prim, divisor)).or_insert_with(|| Formula::new(op, prim, divisor)).clone()
    }
}

impl Formula {
    fn new(op: PrimOp, prim: Prim, divisor: Option<Scalar>) -> Option<Rc<Formula>> {
        let function = match (op, divisor) {
            (PrimOp::Div | PrimOp::Quot, Some(divisor)) if prim.bits() == 32 => {
                let divisor = u32::try_from(divisor.int()).ok().filter(|&divisor| divisor > 1)?;
                unary(prim, |x| divide(op, x, divisor))
            }
            (PrimOp::Convert(Prim::F32), _) if prim == Prim::F16 => unary(prim, half::widen),
            (PrimOp::Convert(Prim::F16), _) if prim == Prim::F32 => unary(prim, half::round),
            _ if prim.is_float() => crate::math::software(op, prim)?,
            _ => return None,
        };
        let mut cost = 0;
        for inst in &function.body {
            match &inst.op {
                Op::Prim(op, args) => {
                    let prim = function.ty(args[op.typed_operand()]).prim();
                    let shifts_apart = is_shift(*op) && args[1].as_reg().is_some();
                    (has_instruction(*op, prim) && !shifts_apart).then_some(())?;
                    cost += registers(prim, LANES);
                }
                Op::If(_, _, otherwise) if otherwise.is_empty() && prim.is_float() => {}
                Op::Get(_) | Op::Set(..) | Op::Return(_) => {}
                _ => return None,
            }
        }
        (cost <= LONGEST).then(|| Rc::new(Formula { function, cost: cost as u64 }))
    }
}

fn unary(prim: Prim, body: impl for<'b> FnOnce(Val<'b>) -> Val<'b>) -> Function {
    Function::build(&[prim.into()], |_, args| vec![body(args[0])]).0
}

fn divide(op: PrimOp, x: Val, divisor: u32) -> Val {
    let sign = if x.prim().is_signed() { x >> 31 } else { x.lit(0) };
    let by_divisor = |magnitude| divide_unsigned(magnitude, divisor);
    // A negative number's complement is not negative, and rounds the other way.
    if op == PrimOp::Div { by_divisor(x ^ sign) ^ sign } else { (by_divisor(x.abs()) ^ sign) - sign }
}

/// Multiplies by a reciprocal. Where that takes 33 bits, the highest is added separately.
fn divide_unsigned(number: Val, divisor: u32) -> Val {
    let (x, bits) = (number.to(Prim::U32), (divisor - 1).ilog2() + 1);
    if divisor.is_power_of_two() {
        return (x >> bits).to(number.prim());
    }
    let scale = 1u64 << (31 + bits);
    let short = scale.div_ceil(u64::from(divisor));
    if short * u64::from(divisor) - scale <= 1 << (bits - 1) {
        return (x.binary(PrimOp::MulHigh, short) >> (bits - 1)).to(number.prim());
    }
    let reciprocal = (((1u64 << bits) - u64::from(divisor)) << 32) / u64::from(divisor) + 1;
    let high = x.binary(PrimOp::MulHigh, reciprocal);
    ((((x - high) >> 1) + high) >> (bits - 1)).to(number.prim())
}
