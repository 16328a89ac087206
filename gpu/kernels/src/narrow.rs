//! 32-bit index arithmetic, which costs a GPU a fraction of what 64-bit arithmetic does.
//!
//! The low half of a sum, a product or a bitwise combination depends only on the low halves of its operands. So where
//! the final index is known to be below 2^32, all of its arithmetic can be done in `u32`, however large the values on
//! the way.

use lens_ir::PrimOp::{Add, And, Mul, Or, Sub, Xor};
use lens_ir::{Prim, PrimOp, deep};
use rustc_hash::FxHashMap;

use crate::build::remove_dead_code;
use crate::code::*;

impl Kernel {
    pub const NARROW_BYTES: u64 = 1 << 32;

    /// An equivalent kernel, as long as no block that it is given exceeds [`Kernel::NARROW_BYTES`].
    pub fn with_narrow_indices(&self) -> Kernel {
        let callees = self.function.callees.values().map(Function::with_narrow_indices).collect();
        Kernel { function: Function { callees, ..self.function.with_narrow_indices() }, constants: self.constants }
    }
}

impl Function {
    /// Without its callees.
    fn with_narrow_indices(&self) -> Function {
        let Function { params, results, regs, arrays, body, callees: _ } = self;
        let (params, results, regs, arrays) = (params.clone(), results.clone(), regs.clone(), arrays.clone());
        let mut function = Function { params, results, regs, arrays, body: body.clone(), callees: Default::default() };
        let mut arithmetic = FxHashMap::default();
        walk(&self.body, &mut |inst| {
            if let Op::Prim(op, args) = &inst.op {
                arithmetic.insert(inst.results[0], (*op, args));
            }
        });
        let mut narrowing = Narrowing { function: &mut function, twins: FxHashMap::default(), pending: Vec::new() };
        let mut body = std::mem::take(&mut narrowing.function.body);
        walk_mut(&mut body, &mut |inst| {
            if let Some(place) = inst.op.place_mut().filter(|place| narrowing.is_wide(place.index)) {
                place.index = narrowing.twin(place.index, inst.id);
            }
        });

        let mut definitions = FxHashMap::default();
        while let Some((reg, twin, id)) = narrowing.pending.pop() {
            let op = match arithmetic.get(&reg) {
                Some(&(op @ (Add | Sub | Mul | And | Or | Xor), args)) if narrowing.is_wide(args[0]) => {
                    Op::Prim(op, args.iter().map(|&arg| narrowing.twin(arg, id)).collect())
                }
                Some(&(PrimOp::Convert(_), args)) if narrowing.function.ty(args[0]).prim().is_integer() => {
                    low_half(args[0])
                }
                _ => low_half(Operand::Reg(reg)),
            };
            definitions.insert(reg, Inst { id, results: [twin].into(), op });
        }
        define_twins(&mut body, &self.params, &mut definitions);
        remove_dead_code(&mut body);
        Function { body, ..function }
    }
}

struct Narrowing<'a> {
    function: &'a mut Function,
    /// For a wide register, the one that holds its low half.
    twins: FxHashMap<Reg, Reg>,
    /// The twins that have no definition yet, each with the access that first needed it.
    pending: Vec<(Reg, Reg, InstId)>,
}

impl Narrowing<'_> {
    fn is_wide(&self, operand: Operand) -> bool {
        self.function.ty(operand).prim() == Prim::I64
    }

    fn twin(&mut self, wide: Operand, access: InstId) -> Operand {
        match wide {
            Operand::Const(value) => Operand::Const(value.convert(Prim::U32)),
            Operand::Reg(reg) => Operand::Reg(*self.twins.entry(reg).or_insert_with(|| {
                let twin = self.function.regs.push(RegData { ty: Prim::U32.into(), is_cell: false });
                self.pending.push((reg, twin, access));
                twin
            })),
        }
    }
}

fn low_half(value: Operand) -> Op {
    Op::Prim(PrimOp::Convert(Prim::U32), [value].into_iter().collect())
}

/// Puts each twin's definition where its register comes into scope.
fn define_twins(body: &mut Body, bound: &[Reg], definitions: &mut FxHashMap<Reg, Inst>) {
    let mut extended: Body = bound.iter().filter_map(|reg| definitions.remove(reg)).collect();
    for mut inst in body.drain(..) {
        let results = inst.results.clone();
        inst.op.bodies_mut().for_each(|body| deep(|| define_twins(body, &results, definitions)));
        extended.push(inst);
        extended.extend(results.iter().filter_map(|reg| definitions.remove(reg)));
    }
    *body = extended;
}
