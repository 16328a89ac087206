//! Calls of a kernel's callees.
//!
//! A callee may have more results than there are registers for, so it writes them to words on its caller's stack.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    AbiParam, ExtFuncData, ExternalName, FuncRef, InstBuilder, Signature, StackSlot, StackSlotData, StackSlotKind,
    UserExternalName,
};
use lens_kernels::code::{CalleeId, Function, Operand, Reg};

use super::{Emitter, Frame, flags, type_of};

/// A callee as one of its callers knows it.
#[derive(Clone, Copy)]
pub struct Import {
    function: FuncRef,
    results: StackSlot,
}

/// The address of its results, its own parameters, and the address of the trail.
pub fn params(callee: &Function) -> Vec<AbiParam> {
    let own = callee.params.iter().map(|&param| type_of(callee.regs[param].ty));
    std::iter::once(I64).chain(own).chain([I64]).map(AbiParam::new).collect()
}

impl Emitter<'_, '_> {
    pub(super) fn call_callee(&mut self, callee: CalleeId, args: &[Operand], results: &[Reg]) {
        let import = self.imports[callee].unwrap_or_else(|| self.import(callee));
        let words = self.b.ins().stack_addr(I64, import.results, 0);
        let mut args: Vec<_> = std::iter::once(words).chain(args.iter().map(|&arg| self.value(arg))).collect();
        args.push(self.location.trail);
        self.leave_trail();
        self.b.ins().call(import.function, &args);
        for (&result, offset) in results.iter().zip((0..).step_by(8)) {
            let value = self.b.ins().load(type_of(self.function.regs[result].ty), flags(), words, offset);
            self.bind(result, value);
        }
    }

    pub(super) fn ret(&mut self, results: &[Operand]) {
        if let Frame::Callee { results: words } = self.frame {
            for (&result, offset) in results.iter().zip((0..).step_by(8)) {
                let value = self.value(result);
                self.b.ins().store(flags(), value, words, offset);
            }
        }
        self.b.ins().return_(&[]);
    }

    fn import(&mut self, id: CalleeId) -> Import {
        let callee = &self.unit.kernel.function.callees[id];
        let signature = Signature { params: params(callee), ..Signature::new(self.b.func.signature.call_conv) };
        let signature = self.b.import_signature(signature);
        let name = UserExternalName::new(0, self.unit.first_callee + id.as_u32());
        let name = ExternalName::user(self.b.func.declare_imported_user_function(name));
        let function = self.b.import_function(ExtFuncData { name, signature, colocated: false, patchable: false });
        let words = StackSlotData::new(StackSlotKind::ExplicitSlot, 8 * callee.results.len() as u32, 3);
        *self.imports[id].insert(Import { function, results: self.b.create_sized_stack_slot(words) })
    }
}
