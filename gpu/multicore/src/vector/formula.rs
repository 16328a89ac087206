//! Emits a [`Formula`], and the library's code for the lanes that it leaves out.

use cranelift_codegen::ir::{BlockArg, InstBuilder, Value};
use cranelift_entity::SecondaryMap;
use lens_ir::{Prim, PrimOp};
use lens_kernels::code::{Function, Op, Operand, Reg};
use lens_kernels::vector::{Formula, LANES};

use super::packed::{Packed, vector_of};
use crate::emit::Emitter;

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
        self.unpack(&result[..1], function.results[0].prim())[0]
    }
}
