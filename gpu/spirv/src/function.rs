//! Functions and their control flow. A register becomes a result id, and a cell a local variable.

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use lens_ir::{PrimOp, deep};
use lens_kernels::code::{
    self, Access, ArrayId, Base, DeviceOp, Fence, For, Function, Id, Inst, InstId, Kernel, Length, Order, Place, Reg,
    Storage, Type, walk,
};
use lens_syntax::Prim;
use rspirv::dr::Operand;
use rspirv::spirv::{
    BuiltIn, Capability, Decoration, FunctionControl, LoopControl, Op, Scope, SelectionControl, StorageClass, Word,
};

use crate::contraction::contractible;
use crate::memory::{Pointer, barrier, scope, stored_type};
use crate::metal;
use crate::module::{Module, ids};
use crate::primitive::apply;
use crate::value::Value;

/// How a function and its translation correspond.
#[derive(Default)]
pub(crate) struct SourceMap {
    /// For a cell, its variable.
    pub ids: SecondaryMap<Reg, Word>,
    /// Where each stretch of the function's blocks starts, counted in their instructions, and what it translates.
    pub stretches: Vec<(usize, InstId)>,
}

/// What a kernel's callees have to know of it.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    exchanges_blocks: bool,
    /// Whether it is for Metal, and makes a call while it holds a lock in device memory.
    calls_under_lock: bool,
}

pub(crate) fn define_kernel<'m>(module: &'m Module<'m>, kernel: &Kernel) -> (Word, SourceMap, Caller) {
    let constants: Vec<Word> = (0..kernel.constants).map(|number| specialisation_constant(module, number)).collect();
    let size = ids(&[constants[0], module.word(1), module.word(1)]);
    let size = module.declare(Op::SpecConstantComposite, Some(module.triple()), size);
    module.decorate(size, Decoration::BuiltIn, Some(BuiltIn::WorkgroupSize.into()));

    let (id, function) = (module.id(), &kernel.function);
    let mut translator = Translator::begin(module, id, function, &[], constants);
    translator.contractible = contractible(function, module.target);
    for (&param, word) in function.params.iter().zip(parameter_words(module, function.params.len())) {
        translator.map.ids[param] = word.low_bits_as(prim_of(function.regs[param].ty)).id;
    }
    translator.hide_uniform_addresses();
    translator.body(&function.body);
    let exchanges_blocks = translator.communication.through_blocks;
    let caller = Caller { exchanges_blocks, calls_under_lock: translator.calls_under_lock };
    (id, translator.end(), caller)
}

pub(crate) fn define_callee<'m>(module: &'m Module<'m>, id: Word, function: &Function, caller: Caller) -> SourceMap {
    let mut translator = Translator::begin(module, id, function, &function.params, Vec::new());
    translator.contractible = contractible(function, module.target);
    translator.communication.through_blocks = caller.exchanges_blocks;
    translator.goes_by_words = caller.calls_under_lock;
    translator.hide_uniform_addresses();
    translator.body(&function.body);
    translator.end()
}

pub(crate) fn define_software<'m>(module: &'m Module<'m>, id: Word, function: &Function) {
    let mut translator = Translator::begin(module, id, function, &function.params, Vec::new());
    translator.body(&function.body);
    translator.end();
}

fn specialisation_constant(module: &Module, number: u32) -> Word {
    let id = module.declare_anew(Op::SpecConstant, Some(module.ty(Prim::U32)), vec![1u32.into()]);
    module.decorate(id, Decoration::SpecId, Some(number.into()));
    id
}

/// Reads a kernel's parameters from the push constants, and from the buffer that they spill into.
fn parameter_words<'m>(module: &'m Module<'m>, count: usize) -> Vec<Value<'m>> {
    if count == 0 {
        return Vec::new();
    }
    let (word, members) = (module.ty(Prim::U64), count.min(module.target.push_words) as u32);
    let variable = module.variable(StorageClass::PushConstant, module.block(Prim::U64, members), None);
    let pointer = module.pointer(StorageClass::PushConstant, word);
    let pushed = (0..members).map(|member| {
        let member = module.compute(Op::AccessChain, pointer, ids(&[variable, module.word(member)]));
        module.value(module.compute(Op::Load, word, ids(&[member])), Prim::U64)
    });
    let mut words: Vec<Value> = pushed.collect();
    if let [spill] = words.split_off(module.target.pushed(count))[..] {
        let addresses = (0..count - words.len()).map(|position| spill.binary(Op::IAdd, spill.lit(8 * position as i64)));
        words.extend(addresses.map(|address| Pointer::at_address(address, Prim::U64).load(Access::Plain)));
    }
    words
}

fn prim_of(ty: Type) -> Prim {
    match ty {
        Type::Scalar(prim) => prim,
        Type::Block => Prim::U64,
    }
}

fn result_prims(function: &Function) -> Vec<Prim> {
    function.results.iter().copied().map(prim_of).collect()
}

/// How the threads of a launch talk to each other.
#[derive(Default)]
struct Communication {
    through_blocks: bool,
    atomic_arrays: EntitySet<ArrayId>,
}

impl Communication {
    fn of(function: &Function) -> Communication {
        let mut found = Communication::default();
        walk(&function.body, &mut |inst| match inst.op {
            code::Op::Device(DeviceOp::Atomic { place, order, .. }) => {
                found.through_blocks |= order != Order::Relaxed;
                if let Base::Array(array) = place.base {
                    found.atomic_arrays.insert(array);
                }
            }
            code::Op::Device(DeviceOp::Barrier(Fence::All)) => found.through_blocks = true,
            _ => {}
        });
        found
    }
}

/// What a pointer is for.
#[derive(Clone, Copy)]
enum Use {
    Load(Access),
    Store(Access),
    Atomic,
}

struct Translator<'m, 'f> {
    module: &'m Module<'m>,
    function: &'f Function,
    map: SourceMap,
    /// Each array's variable and storage class, and the type in which it holds its elements.
    arrays: PrimaryMap<ArrayId, (Word, StorageClass, Prim)>,
    constants: Vec<Word>,
    communication: Communication,
    /// See [`Target::speculates_uniform_loads`](crate::Target::speculates_uniform_loads).
    varying_zero: Option<Value<'m>>,
    contractible: EntitySet<Reg>,
    /// Whether this code is for Metal, and holds a lock in device memory.
    goes_by_words: bool,
    calls_under_lock: bool,
    current: Option<InstId>,
    /// How many instructions the blocks of earlier functions have.
    start: usize,
    /// The blocks that follow the open loops.
    exits: Vec<Word>,
}

impl<'m, 'f> Translator<'m, 'f> {
    fn begin(module: &'m Module<'m>, id: Word, function: &'f Function, params: &[Reg], constants: Vec<Word>) -> Self {
        let type_of = |reg: Reg| module.ty(prim_of(function.regs[reg].ty));
        let result = module.tuple(&result_prims(function));
        let signature: Vec<Word> = [result].into_iter().chain(params.iter().map(|&param| type_of(param))).collect();
        let ty = module.declare(Op::TypeFunction, None, ids(&signature));
        let (mut map, start) = (SourceMap::default(), module.emitted());
        module.build(|builder| {
            builder.begin_function(result, Some(id), FunctionControl::NONE, ty).expect("no function is open");
            for (&param, &ty) in params.iter().zip(&signature[1..]) {
                map.ids[param] = builder.function_parameter(ty).expect("a function is open");
            }
        });
        module.open_block(module.id());
        for (cell, _) in function.regs.iter().filter(|(_, data)| data.is_cell) {
            map.ids[cell] = module.variable(StorageClass::Function, type_of(cell), None);
        }
        let mut this = Translator {
            module,
            function,
            map,
            arrays: PrimaryMap::new(),
            constants,
            communication: Communication::of(function),
            varying_zero: None,
            contractible: EntitySet::new(),
            goes_by_words: false,
            calls_under_lock: false,
            current: None,
            start,
            exits: Vec::new(),
        };
        this.arrays = function.arrays.keys().map(|array| this.declare_array(array)).collect();
        this
    }

    fn hide_uniform_addresses(&mut self) {
        if self.module.target.speculates_uniform_loads {
            // The grid has one row, which the driver cannot know.
            let zero = self.module.built_in(BuiltIn::WorkgroupId, Some(1));
            let lane = self.module.built_in(BuiltIn::SubgroupLocalInvocationId, None);
            self.varying_zero = Some(lane.binary(Op::IMul, zero).convert(Prim::U64));
        }
    }

    fn end(self) -> SourceMap {
        self.module.close_block(if self.function.results.is_empty() { Op::Return } else { Op::Unreachable }, &[]);
        self.module.build(|builder| builder.end_function()).expect("a function is open");
        self.map
    }

    fn declare_array(&self, id: ArrayId) -> (Word, StorageClass, Prim) {
        let (module, array) = (self.module, &self.function.arrays[id]);
        let is_atomic = self.communication.atomic_arrays.contains(id);
        let stored = stored_type(array.prim, is_atomic && !module.target.has_shared_float_atomics);
        let (class, length, elements) = match &array.storage {
            Storage::Shared(length) => (StorageClass::Workgroup, *length, None),
            Storage::Private(length) => (StorageClass::Function, *length, None),
            Storage::Table(elements) => (StorageClass::Private, Length::Fixed(elements.len() as u32), Some(elements)),
        };
        let length = match length {
            Length::Fixed(length) => module.word(length),
            Length::Constant(number) => self.constants[number as usize],
        };
        let ty = module.declare(Op::TypeArray, None, ids(&[module.ty(stored), length]));
        let initial = elements.map(|elements| {
            let elements = elements.iter().map(|element| Operand::IdRef(module.constant(element.convert(stored)).id));
            module.declare(Op::ConstantComposite, Some(ty), elements.collect())
        });
        (module.variable(class, ty, initial), class, stored)
    }

    fn value(&self, operand: code::Operand) -> Value<'m> {
        match operand {
            code::Operand::Reg(reg) => self.module.value(self.map.ids[reg], prim_of(self.function.regs[reg].ty)),
            code::Operand::Const(value) => self.module.constant(value),
        }
    }

    fn values(&self, operands: &[code::Operand]) -> Vec<Value<'m>> {
        operands.iter().map(|&operand| self.value(operand)).collect()
    }

    fn body(&mut self, body: &[Inst]) {
        let outer = self.current;
        for inst in body {
            self.module.cancel.poll_at(inst.id.as_u32());
            self.translating(Some(inst.id));
            if let Some(result) = deep(|| self.inst(inst)) {
                self.map.ids[inst.results[0]] = result;
            }
        }
        self.translating(outer);
    }

    fn translating(&mut self, inst: Option<InstId>) {
        self.current = inst;
        self.map.stretches.extend(inst.map(|inst| (self.module.emitted() - self.start, inst)));
    }

    /// Gives the result, unless there is none or it has been bound.
    fn inst(&mut self, Inst { results, op, .. }: &Inst) -> Option<Word> {
        let module = self.module;
        match op {
            code::Op::Prim(op, args) => {
                let known = if let Some(&code::Operand::Const(last)) = args.last() { Some(last) } else { None };
                module.may_contract.set(self.contractible.contains(results[0]));
                let result = apply(*op, &self.values(args), known);
                module.may_contract.set(false);
                return Some(result.id);
            }
            code::Op::Get(cell) => {
                let cell = self.value(code::Operand::Reg(*cell));
                return Some(module.compute(Op::Load, module.ty(cell.prim), ids(&[cell.id])));
            }
            code::Op::Load(place, access) => return Some(self.load(place, *access).id),
            code::Op::Device(op) => return self.device(op).map(|result| result.id),
            code::Op::Set(cell, value) => module.effect(Op::Store, ids(&[self.map.ids[*cell], self.value(*value).id])),
            code::Op::Store(place, value, access) => self.store(place, self.value(*value), *access),
            code::Op::If(condition, then, otherwise) => self.branch(self.value(*condition), then, otherwise),
            code::Op::Loop(body) => self.repeat(body, None),
            code::Op::For(range) => self.repeat(&range.body, Some((results[0], range))),
            code::Op::Break => module.close_block(Op::Branch, &self.exits[self.exits.len() - 1..]),
            code::Op::Return(values) => self.ret(&self.values(values)),
            code::Op::Call(callee, args) => {
                self.calls_under_lock |= self.goes_by_words;
                let args = args.iter().map(|&arg| self.value(arg).id);
                let operands: Vec<Word> = [module.callee(*callee)].into_iter().chain(args).collect();
                let prims: Vec<Prim> = results.iter().map(|&reg| prim_of(self.function.regs[reg].ty)).collect();
                let tuple = module.compute(Op::FunctionCall, module.tuple(&prims), ids(&operands));
                for ((&reg, &prim), member) in results.iter().zip(&prims).zip(0..) {
                    self.map.ids[reg] = if prims.len() == 1 { tuple } else { module.extract(tuple, member, prim).id };
                }
            }
            code::Op::Host(op) => unreachable!("a kernel cannot contain {op:?}"),
        }
        None
    }

    fn ret(&self, values: &[Value]) {
        let (module, results) = (self.module, values.iter().map(|value| value.id).collect::<Vec<_>>());
        match results.len() {
            0 => module.close_block(Op::Return, &[]),
            1 => module.close_block(Op::ReturnValue, &results),
            _ => {
                let ty = module.tuple(&result_prims(self.function));
                module.close_block(Op::ReturnValue, &[module.compute(Op::CompositeConstruct, ty, ids(&results))]);
            }
        }
    }

    fn branch(&mut self, condition: Value, then: &[Inst], otherwise: &[Inst]) {
        let (module, merge) = (self.module, self.module.id());
        let arms = [then, otherwise].map(|body| (if body.is_empty() { merge } else { module.id() }, body));
        module.effect(Op::SelectionMerge, vec![Operand::IdRef(merge), SelectionControl::NONE.into()]);
        module.close_block(Op::BranchConditional, &[condition.id, arms[0].0, arms[1].0]);
        for (label, body) in arms.into_iter().filter(|(_, body)| !body.is_empty()) {
            module.open_block(label);
            self.body(body);
            module.close_block(Op::Branch, &[merge]);
        }
        module.open_block(merge);
    }

    fn repeat(&mut self, body: &[Inst], counted: Option<(Reg, &For)>) {
        let module = self.module;
        let [entry, header, start, latch, exit, next_index] = [(); 6].map(|()| module.id());
        // The index comes in from a block whose label we know.
        for label in [entry, header] {
            module.close_block(Op::Branch, &[label]);
            module.open_block(label);
        }
        let continues = counted.map(|(index, range)| {
            let from = self.value(range.from);
            self.map.ids[index] =
                module.compute(Op::Phi, module.ty(from.prim), ids(&[from.id, entry, next_index, latch]));
            apply(PrimOp::Lt, &self.values(&[code::Operand::Reg(index), range.to]), None)
        });
        let control =
            if counted.is_some_and(|(_, range)| range.unroll) { LoopControl::UNROLL } else { LoopControl::NONE };
        module.effect(Op::LoopMerge, [ids(&[exit, latch]), vec![control.into()]].concat());
        match continues {
            Some(continues) => module.close_block(Op::BranchConditional, &[continues.id, start, exit]),
            None => module.close_block(Op::Branch, &[start]),
        }
        module.open_block(start);
        self.exits.push(exit);
        self.body(body);
        self.exits.pop();
        module.close_block(Op::Branch, &[latch]);
        module.open_block(latch);
        if let Some((index, range)) = counted {
            let step = self.value(range.step);
            let ty = module.ty(step.prim);
            module.compute_as(next_index, Op::IAdd, ty, ids(&[self.map.ids[index], step.id]));
        }
        module.close_block(Op::Branch, &[header]);
        module.open_block(exit);
    }

    fn device(&mut self, op: &DeviceOp) -> Option<Value<'m>> {
        let module = self.module;
        Some(match op {
            DeviceOp::Id(Id::Lane) => module.built_in(BuiltIn::LocalInvocationId, Some(0)),
            DeviceOp::Id(Id::Block) => module.built_in(BuiltIn::WorkgroupId, Some(0)),
            DeviceOp::Id(Id::Blocks) => module.built_in(BuiltIn::NumWorkgroups, Some(0)),
            DeviceOp::Id(Id::SubgroupSize) => module.built_in(BuiltIn::SubgroupSize, None),
            DeviceOp::Constant(number) => module.value(self.constants[*number as usize], Prim::I32),
            DeviceOp::Shuffle { value, from } => shuffle(self.value(*value), self.value(*from)),
            DeviceOp::All(condition) => vote(self.value(*condition)),
            DeviceOp::Elect => elect(module),
            DeviceOp::Clock => clock(module),
            DeviceOp::Scratch { .. } => unreachable!("only the CPU's kernels ask for it"),
            DeviceOp::Atomic { op, place, args, order } => {
                if module.target.is_metal && *order != Order::Relaxed && matches!(place.base, Base::Block(_)) {
                    self.goes_by_words = *order == Order::Acquire;
                }
                self.pointer(place, Use::Atomic).atomic(*op, &self.values(args), *order)?
            }
            DeviceOp::Barrier(fence) => {
                barrier(module, *fence);
                return None;
            }
        })
    }

    fn load(&self, place: &Place, access: Access) -> Value<'m> {
        match place.base {
            Base::Block(block) if self.goes_by_words => {
                metal::load_by_words(self.address(block, place, Use::Atomic), place.prim)
            }
            _ => self.pointer(place, Use::Load(access)).load(access),
        }
    }

    fn store(&self, place: &Place, value: Value<'m>, access: Access) {
        match place.base {
            Base::Block(block) if self.goes_by_words => {
                metal::store_by_words(self.address(block, place, Use::Atomic), value);
            }
            _ => self.pointer(place, Use::Store(access)).store(value, access),
        }
    }

    fn address(&self, block: Reg, place: &Place, usage: Use) -> Value<'m> {
        let (block, index) = (self.value(code::Operand::Reg(block)), self.value(place.index).to_bits(Prim::U64));
        let zero = self.varying_zero.filter(|_| !matches!(usage, Use::Store(_)));
        let base = zero.map_or(block, |zero| block.binary(Op::IAdd, zero));
        base.binary(Op::IAdd, index.binary(Op::IMul, index.lit(place.prim.bytes() as i64)))
    }

    fn pointer(&self, place: &Place, usage: Use) -> Pointer<'m> {
        let (module, prim, index) = (self.module, place.prim, self.value(place.index));
        match place.base {
            Base::Block(block) => {
                let address = self.address(block, place, usage);
                let (Use::Load(access) | Use::Store(access)) = usage else { return Pointer::for_atomic(address, prim) };
                let is_exchanged = self.communication.through_blocks || access == Access::Coherent;
                Pointer { is_exchanged, ..Pointer::at_address(address, prim) }
            }
            Base::Array(array) => {
                let (variable, class, stored) = self.arrays[array];
                let ty = module.pointer(class, module.ty(stored));
                let id = module.compute(Op::AccessChain, ty, ids(&[variable, index.convert(Prim::U32).id]));
                Pointer { module, id, class, prim, stored, is_exchanged: class == StorageClass::Workgroup }
            }
        }
    }
}

/// Moves 32 bits at a time, which every device that can shuffle does.
fn shuffle<'m>(value: Value<'m>, from: Value<'m>) -> Value<'m> {
    let module = value.module;
    module.need(Capability::GroupNonUniformShuffle);
    let shuffle_word = |word: Value| {
        let operands = [vec![scope(module, Scope::Subgroup)], ids(&[word.id, from.id])].concat();
        module.value(module.compute(Op::GroupNonUniformShuffle, module.ty(Prim::U32), operands), Prim::U32)
    };
    if value.prim.bits() < 64 {
        return shuffle_word(value.to_bits(Prim::U32)).low_bits_as(value.prim);
    }
    Value::from_halves(value.to_bits(Prim::U64).halves().map(shuffle_word)).low_bits_as(value.prim)
}

fn vote(condition: Value) -> Value {
    let module = condition.module;
    module.need(Capability::GroupNonUniformVote);
    let operands = vec![scope(module, Scope::Subgroup), Operand::IdRef(condition.id)];
    module.value(module.compute(Op::GroupNonUniformAll, module.ty(Prim::Bool), operands), Prim::Bool)
}

fn elect<'m>(module: &'m Module<'m>) -> Value<'m> {
    module.need(Capability::GroupNonUniform);
    let operands = vec![scope(module, Scope::Subgroup)];
    module.value(module.compute(Op::GroupNonUniformElect, module.ty(Prim::Bool), operands), Prim::Bool)
}

/// The upper half of lavapipe's does not take the carry.
fn clock<'m>(module: &'m Module<'m>) -> Value<'m> {
    module.need(Capability::ShaderClockKHR);
    let operands = vec![scope(module, module.target.clock.expect("only a device with a clock is asked for it"))];
    module.value(module.compute(Op::ReadClockKHR, module.ty(Prim::U64), operands), Prim::U64).convert(Prim::U32)
}
