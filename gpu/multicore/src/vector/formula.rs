//! Operations that have no vector instruction, as *formulas* of those that have.
//!
//! A mathematical function's formula is the one that GPUs run. Its rare cases, such as the sine of a huge number, are left
//! to the library.

use std::cell::RefCell;
use std::rc::Rc;

use cranelift_codegen::ir::{BlockArg, InstBuilder, Value};
use cranelift_entity::SecondaryMap;
use lens_ir::{Prim, PrimOp, Scalar};
use lens_kernels::Val;
use lens_kernels::code::{Function, Op, Operand, Reg};
use rustc_hash::FxHashMap;

use super::packed::{Packed, can_pack, has_instruction, is_shift, registers, vector_of};
use super::plan::LANES;
use crate::emit::Emitter;

/// A formula of more instructions than this is slower than the library, lane by lane.
const LONGEST: usize = 200;

pub struct Formula {
    function: Function,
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
            _ if !can_pack(prim) || has_instruction(op, prim) => return None,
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
                Function::build(&[prim.into()], |_, args| vec![divide(op, args[0], divisor)]).0
            }
            _ if prim.is_float() => lens_kernels::math::software(op, prim)?,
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

fn divide(op: PrimOp, x: Val, divisor: u32) -> Val {
    let sign = if x.prim().is_signed() { x >> 31 } else { x.lit(0) };
    let by_divisor = |magnitude| divide_unsigned(magnitude, divisor);
    // A negative number's complement is not negative, and rounds the other way.
    if op == PrimOp::Div { by_divisor(x ^ sign) ^ sign } else { (by_divisor(x.abs()) ^ sign) - sign }
}

/// Multiplies by a reciprocal of 33 bits, whose highest is added separately.
fn divide_unsigned(number: Val, divisor: u32) -> Val {
    let (x, bits) = (number.to(Prim::U32), (divisor - 1).ilog2() + 1);
    if divisor.is_power_of_two() {
        return (x >> bits).to(number.prim());
    }
    let reciprocal = (((1u64 << bits) - u64::from(divisor)) << 32) / u64::from(divisor) + 1;
    let high = x.binary(PrimOp::MulHigh, reciprocal);
    ((((x - high) >> 1) + high) >> (bits - 1)).to(number.prim())
}

impl Emitter<'_, '_> {
    pub fn by_formula(&mut self, op: PrimOp, formula: &Formula, args: &[Packed], lanes: usize) -> Packed {
        let (function, mut values, mut rare) = (&formula.function, SecondaryMap::<Reg, Packed>::new(), Vec::new());
        function.params.iter().zip(args).for_each(|(&param, arg)| values[param] = arg.clone());
        for inst in &function.body {
            let value = |e: &mut Self, operand: Operand| match operand {
                Operand::Reg(reg) => values[reg].clone(),
                Operand::Const(scalar) => e.splat_constant(scalar, lanes),
            };
            match &inst.op {
                Op::Prim(op, args) => values[inst.results[0]] = self.apply(*op, function, args, value),
                Op::Get(cell) => values[inst.results[0]] = values[*cell].clone(),
                Op::Set(cell, new) => values[*cell] = value(self, *new),
                Op::If(condition, ..) => rare.push(value(self, *condition)),
                Op::Return(results) => {
                    let usual = value(self, results[0]);
                    return rare.iter().fold(usual, |usual, lanes| self.mend(op, function, args, lanes, usual));
                }
                _ => unreachable!("a formula has nothing else"),
            }
        }
        unreachable!("a formula has a result")
    }

    /// Replaces the rare lanes of a result by the library's.
    fn mend(&mut self, op: PrimOp, function: &Function, args: &[Packed], rare: &[Value], usual: Packed) -> Packed {
        let (prim, [slowly, after]) = (function.results[0].prim(), [(); 2].map(|()| self.b.create_block()));
        let prims: Vec<Prim> = function.params.iter().map(|&param| function.regs[param].ty.prim()).collect();
        let results = usual.iter().map(|_| self.b.append_block_param(after, vector_of(prim))).collect();
        let passed = |packed: &[Value]| packed.iter().map(|&it| BlockArg::Value(it)).collect::<Vec<_>>();
        let is_needed = self.any(rare);
        self.b.ins().brif(is_needed, slowly, &[], after, &passed(&usual));
        self.b.set_cold_block(slowly);
        self.b.switch_to_block(slowly);
        let scalars: Vec<_> = args.iter().zip(&prims).map(|(arg, &prim)| self.unpack(arg, prim)).collect();
        let call =
            |lane: usize| self.call_library(op, prims.clone(), &scalars.iter().map(|it| it[lane]).collect::<Vec<_>>());
        let exact: Vec<Value> = (0..scalars[0].len()).map(call).collect();
        let exact = self.pack(&exact, prim);
        let mended = self.packed(PrimOp::Select, prim, &[rare, &exact, &usual]);
        self.b.ins().jump(after, &passed(&mended));
        self.b.switch_to_block(after);
        results
    }

    /// The formula on one number, which then gets the same last digit whether or not it falls in a strip.
    pub fn by_formula_alone(&mut self, op: PrimOp, formula: &Formula, args: &[Value]) -> Value {
        let function = &formula.function;
        let splat = |(&param, &arg)| self.splat(arg, function.ty(Operand::Reg(param)).prim(), LANES);
        let args: Vec<Packed> = function.params.iter().zip(args).map(splat).collect();
        let result = self.by_formula(op, formula, &args, LANES);
        self.b.ins().extractlane(result[0], 0)
    }
}
