//! A loop of the host's as Cranelift IR. Every result goes to its slot, where the interpreter expects it.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Block, InstBuilder, TrapCode, Value};
use cranelift_entity::SecondaryMap;
use cranelift_frontend::{FunctionBuilder, Switch};
use lens_ir::{Prim, Scalar};
use lens_kernels::code::{Function, Kernel, Operand};
use lens_runtime::native::{HotLoop, LoopStep, Source};
use rustc_hash::FxHashMap;

use super::location::Location;
use super::{Attachments, Emitter, Frame, Unit, flags, start_function, type_of};

struct Steps {
    slots: Value,
    site: Value,
    first_site: Value,
    /// Of the steps that are entered or jumped to.
    blocks: FxHashMap<usize, Block>,
    /// The words that the current block has stored.
    known: FxHashMap<usize, Value>,
}

/// Builds a function of the type [`LoopCode`](lens_runtime::native::LoopCode).
pub fn host_loop(b: &mut FunctionBuilder, hot: &HotLoop) -> Attachments {
    b.func.signature.params = vec![AbiParam::new(I64); 4];
    b.func.signature.returns = vec![AbiParam::new(I64)];
    let [slots, entered, site, first_site] = start_function(b)[..] else { unreachable!("it has four parameters") };
    let targets = hot.steps.iter().filter_map(|step| match step {
        LoopStep::Jump { target, .. } => Some(*target),
        _ => None,
    });
    let mut numbers: Vec<usize> = hot.entries().chain(targets).collect();
    numbers.sort_unstable();
    numbers.dedup();
    let blocks = numbers.iter().map(|&number| (number, b.create_block())).collect();
    let mut steps = Steps { slots, site, first_site, blocks, known: FxHashMap::default() };

    // The emitter is wanted only for its arithmetic.
    let kernel = Kernel { function: Function::default(), constants: 0 };
    let unit = Unit { kernel: &kernel, constants: &[], first_callee: 0, trail_slots: &SecondaryMap::new() };
    let mut e = Emitter::new(b, unit, &kernel.function, Frame::Callee { results: slots }, Location::new(site, 0));
    steps.dispatch(&mut e, hot, entered);
    let inside = hot.first..hot.first + hot.steps.len();
    inside.clone().zip(&hot.steps).for_each(|(number, step)| steps.emit(&mut e, number, step));
    for number in numbers.into_iter().filter(|number| !inside.contains(number)) {
        steps.emit(&mut e, number, &LoopStep::Leave);
    }
    e.b.ins().trap(TrapCode::unwrap_user(1));
    e.b.seal_all_blocks();
    e.attachments
}

impl Steps {
    fn dispatch(&self, e: &mut Emitter, hot: &HotLoop, entered: Value) {
        let (mut switch, elsewhere) = (Switch::new(), e.b.create_block());
        hot.entries().for_each(|number| switch.set_entry(number as u128, self.blocks[&number]));
        switch.emit(e.b, entered, elsewhere);
        e.b.switch_to_block(elsewhere);
        leave(e, entered);
    }

    fn emit(&mut self, e: &mut Emitter, number: usize, step: &LoopStep) {
        if let Some(&block) = self.blocks.get(&number) {
            e.enter(block);
            self.known.clear();
        }
        let site = e.b.ins().iadd_imm_s(self.first_site, number as i64);
        e.b.ins().store(flags(), site, self.site, 0);
        match *step {
            LoopStep::Compute { to, op, ref args } => {
                let values: Vec<Value> = args.iter().map(|&arg| self.read(e, arg)).collect();
                let operands: Vec<Operand> = args.iter().map(|&arg| stand_in(arg)).collect();
                let result = e.prim(op, &operands, &values);
                let bits = e.cast(result, e.b.func.dfg.value_type(result).as_int());
                let word = e.resize(bits, false, I64);
                e.b.ins().store(flags(), word, self.slots, offset(to));
                self.known.insert(to, word);
            }
            LoopStep::Jump { unless: Some(condition), target } => {
                let holds = self.read(e, Source::Slot(Prim::Bool, condition));
                e.jump_unless(holds, self.blocks[&target]);
            }
            LoopStep::Jump { unless: None, target } => {
                e.b.ins().jump(self.blocks[&target], &[]);
                start_unreachable(e);
                self.known.clear();
            }
            LoopStep::Leave => {
                let number = e.b.ins().iconst(I64, number as i64);
                leave(e, number);
                self.known.clear();
            }
        }
    }

    fn read(&self, e: &mut Emitter, source: Source) -> Value {
        let (prim, slot) = match source {
            Source::Const(scalar) => return e.constant(scalar),
            Source::Slot(prim, slot) => (prim, slot),
        };
        let word = self.known.get(&slot).copied();
        let word = word.unwrap_or_else(|| e.b.ins().load(I64, flags(), self.slots, offset(slot)));
        let bits = e.resize(word, false, type_of(prim).as_int());
        e.cast(bits, type_of(prim))
    }
}

/// An operand of the same type. The emitter assumes nothing of a zero.
fn stand_in(source: Source) -> Operand {
    Operand::Const(match source {
        Source::Slot(prim, _) => Scalar::zero(prim),
        Source::Const(scalar) => scalar,
    })
}

fn offset(slot: usize) -> i32 {
    (slot * size_of::<u64>()) as i32
}

fn leave(e: &mut Emitter, step: Value) {
    e.b.ins().return_(&[step]);
    start_unreachable(e);
}

fn start_unreachable(e: &mut Emitter) {
    let block = e.b.create_block();
    e.b.switch_to_block(block);
}
