//! The state of generation at one place in the program: who runs the code, and what the IR's variables have become.

use std::cell::RefCell;
use std::rc::Rc;

use lens_ir::{self as ir, Atom, FunctionId, Lmad, Origin, Physical, Placement, Prim, Size, Space, StmId, Symbol, Var};
use rustc_hash::FxHashMap;

use super::failure::FailureNote;
use super::launch::OpenKernel;
use super::remark::{Algorithm, Remark};
use super::soac::Writer;
use super::view::{Dim, Item, View};
use super::{Generator, Options, Processor};
use crate::code::Type;
use crate::host::HostOp;
use crate::{Array, Builder, Val};

#[derive(Clone)]
pub struct Cx<'b> {
    pub b: &'b Builder,
    pub f: &'b ir::Function,
    pub generator: &'b Generator<'b>,
    pub function: FunctionId,
    /// The host's statement that this code belongs to.
    pub site: Option<StmId>,
    /// How many checks the kernels of earlier sites have.
    pub earlier_checks: Option<Val<'b>>,
    pub runner: Runner,
    kernel: Option<Rc<OpenKernel<'b>>>,
    /// Where a failed check leaves word, unless it ends the kernel or the program at once.
    pub failure: Option<Rc<FailureNote<'b>>>,
    /// The element that an accumulator's operator is updating.
    pub bucket: Option<Val<'b>>,
    /// Whether the body is being run once more than the program says, and so must leave no trace.
    pub is_extra_pass: bool,
    /// Whether each expanded block is bound to the thread's own part of it.
    pub owns_its_blocks: bool,
    /// A body may be generated many times; each time rebinds its variables before it uses them.
    bindings: Rc<RefCell<FxHashMap<Var, Binding<'b>>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Host,
    Thread,
    /// Every thread of a block, with the same values in each.
    Block,
}

/// Arrays have none: their placement says everything.
#[derive(Clone)]
pub enum Binding<'b> {
    /// A scalar, a device block, or a shared block as its `i32` offset in the kernel's array of its element type.
    Value(Val<'b>),
    Private(Array<'b>),
    Accumulator(Rc<Writer<'b>>),
}

impl<'b> Cx<'b> {
    pub fn host(b: &'b Builder, generator: &'b Generator<'b>, function: FunctionId) -> Cx<'b> {
        Cx {
            b,
            f: &generator.functions[function],
            generator,
            function,
            site: None,
            earlier_checks: None,
            runner: Runner::Host,
            kernel: None,
            failure: None,
            bucket: None,
            is_extra_pass: false,
            owns_its_blocks: false,
            bindings: Rc::default(),
        }
    }

    /// For the body of a function that this code calls.
    pub fn inside(&self, function: FunctionId) -> Cx<'b> {
        Cx { f: &self.generator.functions[function], function, bindings: Rc::default(), ..self.clone() }
    }

    pub fn in_kernel(&self, kernel: Rc<OpenKernel<'b>>) -> Cx<'b> {
        Cx { kernel: Some(kernel), runner: Runner::Thread, ..self.clone() }
    }

    pub fn run_by(&self, runner: Runner) -> Cx<'b> {
        Cx { runner, ..self.clone() }
    }

    /// A copy with some fields changed.
    pub fn with(&self, change: impl FnOnce(&mut Cx<'b>)) -> Cx<'b> {
        let mut cx = self.clone();
        change(&mut cx);
        cx
    }

    #[track_caller]
    pub fn kernel(&self) -> &OpenKernel<'b> {
        self.kernel.as_ref().expect("this code is in a kernel")
    }

    pub fn options(&self) -> &'b Options {
        self.generator.options
    }

    pub fn processor(&self) -> &'b Processor {
        &self.generator.options.processor
    }

    pub fn site_id(&self) -> StmId {
        self.site.expect("kernels belong to a statement")
    }

    pub fn site_statement(&self) -> &'b ir::Stm {
        &self.f[self.site_id()]
    }

    pub fn remark(&self, algorithm: Algorithm, reason: &'static str) {
        self.remark_at(self.b.origin(), algorithm, reason);
    }

    pub fn remark_at(&self, origin: Origin, algorithm: Algorithm, reason: &'static str) {
        let remark = Remark { origin, kernel: Default::default(), algorithm, reason };
        if let Some(kernel) = &self.kernel {
            kernel.choices.borrow_mut().push(remark.to_string());
        }
        let remarks = &mut self.generator.output.borrow_mut().remarks;
        if remarks.last() != Some(&remark) {
            remarks.push(remark);
        }
    }

    pub fn int(&self, value: i64) -> Val<'b> {
        self.b.constant(value)
    }

    pub fn product(&self, factors: &[Val<'b>]) -> Val<'b> {
        factors.iter().fold(self.int(1), |product, &factor| product * factor)
    }

    /// A device block, allocated by the host before any open kernel starts.
    pub fn allocate(&self, prim: Prim, extents: &[Val<'b>], origin: Origin) -> Val<'b> {
        let factors = extents.iter().chain([&self.int(prim.bytes() as i64)]).map(|factor| factor.operand).collect();
        self.b.on_host(|| self.b.host(&[Type::Block], HostOp::Alloc { factors, origin })[0])
    }

    pub fn allocate_zeroed(&self, prim: Prim, count: Val<'b>) -> Array<'b> {
        let block = self.allocate(prim, &[count], self.b.origin());
        self.b.on_host(|| self.b.host(&[], HostOp::Clear(block.reg())));
        block.elements(prim)
    }

    /// None for what has no value at run time.
    pub fn register_type(&self, atom: impl Into<Atom>) -> Option<Type> {
        match self.f.ty(atom) {
            ir::Type::Scalar(prim) => Some(Type::Scalar(*prim)),
            ir::Type::Block(Space::Device) => Some(Type::Block),
            ir::Type::Block(Space::Shared) => Some(Type::Scalar(Prim::I32)),
            ir::Type::Block(Space::Scalar) | ir::Type::Array(..) | ir::Type::Token(_) => None,
        }
    }

    pub fn bind(&self, var: Var, value: Val<'b>) {
        self.define(var, Binding::Value(value.named(&self.f[var].name)));
    }

    pub fn define(&self, var: Var, binding: Binding<'b>) {
        self.bindings.borrow_mut().insert(var, binding);
    }

    pub fn find_binding(&self, var: Var) -> Option<Binding<'b>> {
        self.bindings.borrow().get(&var).cloned()
    }

    #[track_caller]
    pub fn binding(&self, var: Var) -> Binding<'b> {
        match self.find_binding(var) {
            Some(binding) => binding,
            None => panic!("{var} `{}` of {} is used before it is bound", self.f[var].name, self.f.name),
        }
    }

    #[track_caller]
    pub fn value(&self, atom: impl Into<Atom>) -> Val<'b> {
        match atom.into() {
            Atom::Const(value) => self.b.constant(value),
            Atom::Var(var) => match self.binding(var) {
                Binding::Value(value) => value,
                _ => panic!("{var} has no value"),
            },
        }
    }

    pub fn values(&self, atoms: &[Atom]) -> Vec<Val<'b>> {
        atoms.iter().map(|&atom| self.value(atom)).collect()
    }

    pub fn item(&self, atom: Atom) -> Item<'b> {
        if self.f.ty(atom).is_array() { Item::Array(self.view(atom.var())) } else { Item::Scalar(self.value(atom)) }
    }

    pub fn items(&self, atoms: &[Atom]) -> Vec<Item<'b>> {
        atoms.iter().map(|&atom| self.item(atom)).collect()
    }

    pub fn physical(&self, physical: Physical) -> Val<'b> {
        match physical {
            Physical::Thread if self.owns_its_blocks => self.int(0),
            Physical::Thread => self.kernel().thread,
            Physical::Block => self.kernel().block,
            Physical::Lane => self.kernel().lane.to(Prim::I64),
            Physical::Bucket => self.bucket.expect("only an accumulator's operator has a bucket"),
        }
    }

    /// In the arithmetic of the given integer type.
    pub fn size(&self, size: &Size, prim: Prim) -> Val<'b> {
        let symbol = |symbol| match symbol {
            Symbol::Var(var) => self.value(var).to(prim),
            Symbol::Physical(physical) => self.physical(physical).to(prim),
        };
        size.eval(|constant| self.b.number(prim, constant), symbol, |x, y| x + y, |x, y| x * y)
    }

    /// None for a scalar.
    pub fn placement(&self, value: Atom) -> Option<&'b Placement> {
        self.f.memory.get(value.as_var()?)
    }

    pub fn view(&self, array: Var) -> View<'b> {
        self.placed(self.f.placement(array), self.f.ty(array).prim())
    }

    pub fn placed(&self, placement: &Placement, prim: Prim) -> View<'b> {
        self.laid_out(self.block(placement.block, prim), &placement.lmad)
    }

    /// The first element of a block, as a view without dimensions.
    pub fn block(&self, block: Var, prim: Prim) -> View<'b> {
        match self.binding(block) {
            Binding::Value(block) if block.ty == Type::Block => View::start(block.elements(prim)),
            Binding::Value(offset) => View { offset, ..View::start(self.kernel().shared_pool(prim)) },
            Binding::Private(array) => View { is_private: true, ..View::start(array) },
            Binding::Accumulator(_) => panic!("{block} is not a block"),
        }
    }

    pub fn laid_out(&self, start: View<'b>, lmad: &Lmad) -> View<'b> {
        let index = start.offset.prim();
        let dim = |dim: &ir::Dim| Dim { size: self.size(&dim.size, Prim::I64), stride: self.size(&dim.stride, index) };
        View {
            offset: start.offset + self.size(&lmad.offset, index),
            dims: lmad.dims.iter().map(dim).collect(),
            ..start
        }
    }
}
