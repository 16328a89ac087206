//! A module under construction: its instructions, and the types, constants, globals and functions that they share.
//!
//! Each shared thing is declared when it is first used, together with the capability that it needs. All integer types
//! are unsigned, since SPIR-V takes signedness from the instruction.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use lens_ir::{Cancel, PrimOp, Scalar};
use lens_kernels::code::{CalleeId, Function};
use lens_syntax::Prim;
use rspirv::dr::{self, Builder, InsertPoint, Instruction, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op, StorageClass,
    Word,
};
use rustc_hash::FxHashMap;

use crate::value::Value;
use crate::{ENTRY_POINT, Feature, Features, Target};

pub(crate) struct Module<'t> {
    pub target: &'t Target,
    pub glsl: Word,
    /// Whether the driver may [contract](crate::contraction) what is being emitted.
    pub may_contract: Cell<bool>,
    pub cancel: Cancel<'t>,
    emitted: Cell<usize>,
    state: RefCell<State>,
}

pub(crate) enum Called {
    Callee(CalleeId),
    /// What stands in for an operation.
    Software(Function),
}

#[derive(Default)]
struct State {
    builder: Builder,
    declared: FxHashMap<(Op, Option<Word>, Vec<Operand>), Word>,
    capabilities: BTreeSet<Capability>,
    features: Features,
    float_widths: BTreeSet<u32>,
    blocks: FxHashMap<(Word, u32), Word>,
    globals: Vec<Word>,
    built_ins: FxHashMap<BuiltIn, Word>,
    callees: FxHashMap<CalleeId, Word>,
    software: FxHashMap<(PrimOp, Prim), Option<Word>>,
    /// The functions that have no definition yet.
    pending: Vec<(Word, Called)>,
}

impl<'t> Module<'t> {
    pub fn new(target: &'t Target, cancel: Cancel<'t>) -> Module<'t> {
        use Capability::{PhysicalStorageBufferAddresses, Shader, VulkanMemoryModel};
        let capabilities = [Shader, VulkanMemoryModel, PhysicalStorageBufferAddresses].into();
        let mut state = State { builder: Builder::new(), capabilities, ..State::default() };
        state.builder.set_version(1, 5);
        state.builder.memory_model(AddressingModel::PhysicalStorageBuffer64, MemoryModel::Vulkan);
        let glsl = state.builder.ext_inst_import("GLSL.std.450");
        Module {
            target,
            glsl,
            may_contract: Cell::new(false),
            cancel,
            emitted: Cell::new(0),
            state: RefCell::new(state),
        }
    }

    pub fn finish(self, entry: Word) -> (dr::Module, Features) {
        let State { mut builder, mut capabilities, features, float_widths, globals, .. } = self.state.into_inner();
        capabilities.extend(features.iter().map(|feature| feature.capability()));
        builder.entry_point(ExecutionModel::GLCompute, entry, ENTRY_POINT.to_string_lossy(), globals);
        for &(mode, width) in self.target.float_modes.iter().filter(|(_, width)| float_widths.contains(width)) {
            builder.execution_mode(entry, mode, [width]);
            capabilities.insert(match mode {
                ExecutionMode::DenormPreserve => Capability::DenormPreserve,
                ExecutionMode::RoundingModeRTE => Capability::RoundingModeRTE,
                _ => Capability::SignedZeroInfNanPreserve,
            });
        }
        let uses_subgroups =
            !capabilities.is_disjoint(&[Capability::GroupNonUniformShuffle, Capability::GroupNonUniformVote].into());
        if self.target.reconverges_subgroups && uses_subgroups {
            builder.extension("SPV_KHR_subgroup_uniform_control_flow");
            builder.execution_mode(entry, ExecutionMode::SubgroupUniformControlFlowKHR, []);
        }
        if capabilities.contains(&Capability::AtomicFloat32AddEXT) {
            builder.extension("SPV_EXT_shader_atomic_float_add");
        }
        if capabilities.contains(&Capability::ShaderClockKHR) {
            builder.extension("SPV_KHR_shader_clock");
        }
        capabilities.into_iter().for_each(|capability| builder.capability(capability));
        (builder.module(), features)
    }

    pub fn build<T>(&self, build: impl FnOnce(&mut Builder) -> T) -> T {
        build(&mut self.state.borrow_mut().builder)
    }

    pub fn id(&self) -> Word {
        self.build(Builder::id)
    }

    pub fn need(&self, capability: Capability) {
        self.state.borrow_mut().capabilities.insert(capability);
    }

    pub fn need_feature(&self, feature: Feature) {
        self.state.borrow_mut().features.insert(feature);
    }

    pub fn decorate(&self, id: Word, decoration: Decoration, operand: Option<Operand>) {
        self.build(|builder| builder.decorate(id, decoration, operand));
    }

    /// An instruction with a result.
    pub fn compute(&self, op: Op, ty: Word, operands: Vec<Operand>) -> Word {
        self.compute_as(self.id(), op, ty, operands)
    }

    /// The same, for a result whose id has already been used.
    pub fn compute_as(&self, id: Word, op: Op, ty: Word, operands: Vec<Operand>) -> Word {
        self.push(Instruction::new(op, Some(ty), Some(id), operands));
        id
    }

    /// How many instructions the blocks have so far, their labels included.
    pub fn emitted(&self) -> usize {
        self.emitted.get()
    }

    pub fn effect(&self, op: Op, operands: Vec<Operand>) {
        self.push(Instruction::new(op, None, None, operands));
    }

    fn push(&self, inst: Instruction) {
        self.emitted.set(self.emitted() + 1);
        self.build(|builder| builder.insert_into_block(InsertPoint::End, inst)).expect("a block is open");
    }

    pub fn open_block(&self, label: Word) {
        self.emitted.set(self.emitted() + 1);
        self.build(|builder| builder.begin_block(Some(label))).expect("the previous block is closed");
    }

    /// Ends the open block, unless a `break` or a `return` has already done so.
    pub fn close_block(&self, op: Op, targets: &[Word]) {
        if self.build(|builder| builder.selected_block()).is_some() {
            self.effect(op, ids(targets));
            self.build(|builder| builder.select_block(None)).expect("leaving a block cannot fail");
        }
    }

    /// A type or a constant, which is declared only once.
    pub fn declare(&self, op: Op, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let key = (op, ty, operands);
        if let Some(&id) = self.state.borrow().declared.get(&key) {
            return id;
        }
        let id = self.declare_anew(op, ty, key.2.clone());
        self.state.borrow_mut().declared.insert(key, id);
        id
    }

    pub fn declare_anew(&self, op: Op, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let id = self.id();
        let inst = Instruction::new(op, ty, Some(id), operands);
        self.build(|builder| builder.insert_types_global_values(InsertPoint::End, inst));
        id
    }

    pub fn ty(&self, prim: Prim) -> Word {
        if prim == Prim::Bool {
            return self.declare(Op::TypeBool, None, Vec::new());
        }
        if prim.is_integer() && prim.bits() == 64 {
            self.need(Capability::Int64);
        }
        self.state.borrow_mut().features.extend(Feature::for_type(prim));
        if prim.is_float() {
            self.state.borrow_mut().float_widths.insert(prim.bits());
            self.declare(Op::TypeFloat, None, vec![prim.bits().into()])
        } else {
            self.declare(Op::TypeInt, None, vec![prim.bits().into(), 0u32.into()])
        }
    }

    /// Void for none, and a structure for several.
    pub fn tuple(&self, prims: &[Prim]) -> Word {
        match prims {
            [] => self.declare(Op::TypeVoid, None, Vec::new()),
            &[prim] => self.ty(prim),
            _ => self.declare(Op::TypeStruct, None, prims.iter().map(|&prim| Operand::IdRef(self.ty(prim))).collect()),
        }
    }

    /// A structure of this many scalars side by side, as the host would lay them out.
    pub fn block(&self, prim: Prim, members: u32) -> Word {
        let member = self.ty(prim);
        if let Some(&known) = self.state.borrow().blocks.get(&(member, members)) {
            return known;
        }
        let block = self.declare_anew(Op::TypeStruct, None, ids(&vec![member; members as usize]));
        self.decorate(block, Decoration::Block, None);
        for position in 0..members {
            let offset = position * prim.bytes() as u32;
            self.build(|builder| builder.member_decorate(block, position, Decoration::Offset, [offset.into()]));
        }
        self.state.borrow_mut().blocks.insert((member, members), block);
        block
    }

    pub fn triple(&self) -> Word {
        self.declare(Op::TypeVector, None, vec![Operand::IdRef(self.ty(Prim::U32)), 3u32.into()])
    }

    pub fn pointer(&self, class: StorageClass, pointee: Word) -> Word {
        self.declare(Op::TypePointer, None, vec![class.into(), Operand::IdRef(pointee)])
    }

    pub fn value(&self, id: Word, prim: Prim) -> Value<'_> {
        Value { module: self, id, prim }
    }

    pub fn constant(&self, value: Scalar) -> Value<'_> {
        let (op, operands) = match value.prim() {
            Prim::Bool => (if value.is_true() { Op::ConstantTrue } else { Op::ConstantFalse }, Vec::new()),
            prim if prim.bits() == 64 => (Op::Constant, vec![value.bits().into()]),
            _ => (Op::Constant, vec![(value.bits() as u32).into()]),
        };
        self.value(self.declare(op, Some(self.ty(value.prim())), operands), value.prim())
    }

    pub fn word(&self, value: u32) -> Word {
        self.constant(Scalar::from_bits(Prim::U32, value.into())).id
    }

    /// A variable of the open function, which has run nothing yet, or of the module.
    pub fn variable(&self, class: StorageClass, ty: Word, initial: Option<Word>) -> Word {
        let pointer = self.pointer(class, ty);
        let operands = [class.into()].into_iter().chain(initial.map(Operand::IdRef)).collect();
        if class == StorageClass::Function {
            return self.compute(Op::Variable, pointer, operands);
        }
        let id = self.declare_anew(Op::Variable, Some(pointer), operands);
        self.state.borrow_mut().globals.push(id);
        id
    }

    /// A built-in input, or one component of it if it has three.
    pub fn built_in(&self, built_in: BuiltIn, component: Option<u32>) -> Value<'_> {
        if matches!(built_in, BuiltIn::SubgroupSize | BuiltIn::SubgroupLocalInvocationId) {
            self.need(Capability::GroupNonUniform);
        }
        let ty = if component.is_some() { self.triple() } else { self.ty(Prim::U32) };
        let known = self.state.borrow().built_ins.get(&built_in).copied();
        let variable = known.unwrap_or_else(|| {
            let variable = self.variable(StorageClass::Input, ty, None);
            self.decorate(variable, Decoration::BuiltIn, Some(built_in.into()));
            self.build(|builder| builder.name(variable, format!("{built_in:?}")));
            self.state.borrow_mut().built_ins.insert(built_in, variable);
            variable
        });
        let whole = self.compute(Op::Load, ty, ids(&[variable]));
        component.map_or(self.value(whole, Prim::U32), |component| self.extract(whole, component, Prim::U32))
    }

    pub fn extract(&self, composite: Word, member: u32, prim: Prim) -> Value<'_> {
        let operands = vec![Operand::IdRef(composite), member.into()];
        self.value(self.compute(Op::CompositeExtract, self.ty(prim), operands), prim)
    }

    pub fn callee(&self, callee: CalleeId) -> Word {
        let State { builder, callees, pending, .. } = &mut *self.state.borrow_mut();
        *callees.entry(callee).or_insert_with(|| {
            let id = builder.id();
            pending.push((id, Called::Callee(callee)));
            id
        })
    }

    /// The function that stands in for an operation, if it needs one.
    pub fn software(&self, op: PrimOp, prim: Prim) -> Option<Word> {
        let State { builder, software, pending, .. } = &mut *self.state.borrow_mut();
        *software.entry((op, prim)).or_insert_with(|| {
            let (function, id) = (lens_kernels::math::software(op, prim)?, builder.id());
            builder.name(id, format!("{prim}.{}", op.name()));
            pending.push((id, Called::Software(function)));
            Some(id)
        })
    }

    pub fn next_called(&self) -> Option<(Word, Called)> {
        self.state.borrow_mut().pending.pop()
    }
}

pub(crate) fn ids(words: &[Word]) -> Vec<Operand> {
    words.iter().map(|&word| Operand::IdRef(word)).collect()
}
