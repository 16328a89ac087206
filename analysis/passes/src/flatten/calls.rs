//! The rule for calls, and the forms of a function that it asks for.
//!
//! A *lifted* function runs the old one for `W` segments. It takes `W` and then each old parameter: an invariant one as
//! it is, a regular one with `W` in front, and an irregular one as its length, its offsets and its flat data, which
//! segments may share. One that is consumed is dense, and has no offsets. It gives fresh data: `W` values for a scalar,
//! and the length and the dense data for an array. It is never called for no segments, which is what ends a recursion.

use std::rc::Rc;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use indexmap::IndexSet;
use lens_ir::{Atom, Call, CallKind, Formula, Function, FunctionId, Name, Op, Program, Stm, Type, Var, deep};
use rustc_hash::FxBuildHasher;

use super::Lifter;
use super::lifted::{Binding, Layout, Stored};
use super::nest::{Kind, Nest};
use super::remark::CALLS;
use super::remark::Rule;
use super::thread::Region;

/// A function of the new program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Instance {
    pub function: FunctionId,
    /// If it is lifted, which of the parameters are variant.
    pub variant: Option<Vec<bool>>,
    /// The host may call a thread function too, for all segments at once, and then gets a form of its own.
    pub is_for_threads: bool,
}

impl Instance {
    pub fn plain(function: FunctionId) -> Instance {
        Instance { function, variant: None, is_for_threads: false }
    }
}

/// Those asked for so far, in the order of their new ids.
#[derive(Default)]
pub(super) struct Instances(IndexSet<Instance, FxBuildHasher>);

impl Instances {
    pub fn id(&mut self, instance: Instance) -> FunctionId {
        FunctionId::new(self.0.insert_full(instance).0)
    }

    pub fn get(&self, id: FunctionId) -> Option<Instance> {
        self.0.get_index(id.index()).cloned()
    }

    /// Sends each call of a thread function to the form for whoever makes it.
    pub fn sort_calls(&mut self, function: &mut Function) {
        let (mut in_threads, mut calls) = (EntitySet::new(), Vec::new());
        function.walk(&function.body, &mut |id, stm| match &stm.op {
            Op::Soac(_) => function.walk_stm(id, &mut |inner, _| _ = in_threads.insert(inner)),
            op => calls.extend(op.callee().map(|_| id)),
        });
        for id in calls {
            let Op::Call(call) = &mut function.stms[id].op else { continue };
            if let CallKind::Thread { .. } = call.kind {
                let is_for_threads = function.is_for_threads || in_threads.contains(id);
                call.function = self.id(Instance { is_for_threads, ..Instance::plain(call.function) });
                if !is_for_threads {
                    call.kind = CallKind::Host;
                }
            }
        }
    }

    pub fn into_list(self) -> Vec<Instance> {
        self.0.into_iter().collect()
    }
}

/// All that lifting a call needs to know of the function: the sizes of each parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Callee(Vec<Vec<Extent>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Extent {
    /// The parameter at this position.
    Param(usize),
    Constant(Atom),
}

impl Callee {
    pub fn of(function: &Function) -> Callee {
        let extent = |&size: &Atom| {
            function.params.iter().position(|&param| size == param.into()).map_or(Extent::Constant(size), Extent::Param)
        };
        Callee(function.params.iter().map(|&param| function.shape(param).iter().map(extent).collect()).collect())
    }
}

/// What functions do, themselves or through those that they call.
#[derive(Default)]
pub(super) struct CallGraph {
    recursive: EntitySet<FunctionId>,
    with_soacs: EntitySet<FunctionId>,
    /// In statements, with all calls inlined but the plain ones.
    sizes: SecondaryMap<FunctionId, usize>,
    entered: EntitySet<FunctionId>,
    finished: EntitySet<FunctionId>,
}

impl CallGraph {
    pub fn new(program: &Program) -> CallGraph {
        let mut graph = CallGraph::default();
        program.functions.keys().for_each(|function| graph.visit(program, function));
        graph
    }

    pub fn recurses(&self, function: FunctionId) -> bool {
        self.recursive.contains(function)
    }

    pub fn is_parallel(&self, function: FunctionId) -> bool {
        self.recurses(function) || self.with_soacs.contains(function)
    }

    pub fn inlined_size(&self, function: FunctionId) -> usize {
        self.sizes[function]
    }

    fn visit(&mut self, program: &Program, id: FunctionId) {
        if !self.entered.insert(id) {
            return;
        }
        let function = &program.functions[id];
        self.sizes[id] = function.stms.len() + 1;
        function.walk(&function.body, &mut |_, stm| match &stm.op {
            Op::Soac(_) => _ = self.with_soacs.insert(id),
            Op::Call(call) if call.kind == CallKind::Host => {
                deep(|| self.visit(program, call.function));
                self.sizes[id] = self.sizes[id].saturating_add(self.sizes[call.function]);
                if !self.finished.contains(call.function) || self.recurses(call.function) {
                    self.recursive.insert(id);
                }
                if self.with_soacs.contains(call.function) {
                    self.with_soacs.insert(id);
                }
            }
            _ => {}
        });
        self.finished.insert(id);
    }
}

impl Lifter<'_> {
    /// Declares the parameters of a lifted function, and gives its results.
    pub(super) fn lifted_function(&mut self) -> Vec<Atom> {
        let (b, old) = (self.b, self.old);
        let count = Atom::from(b.param(Name::meaning("segments", Formula::words(CALLS)), Type::I64, false));
        let nest = self.new_nest(&self.root.clone(), [count].into_iter().collect(), &[], Kind::Uniform);
        for (&param, &consumed) in old.params.iter().zip(&old.consumes) {
            let (name, ty) = (old[param].name.clone(), old.ty(param));
            if !self.is_variant(param) {
                self.bind_host(param, b.param(name, self.host.ty(param), false).into());
                continue;
            }
            let is_irregular = self.is_irregular(param);
            let shape = match is_irregular {
                true => [b.param(self.total_of(ty.shape()), Type::I64, false).into()].into_iter().collect(),
                false => self.regular_shape(&nest, ty.shape()),
            };
            let offsets = (is_irregular && !consumed).then(|| b.param("offsets", Type::I64.inside(&[count]), false));
            let data = b.param(name, Type::of(ty.prim(), shape), consumed).into();
            self.borrow(&[data]);
            match offsets {
                Some(offsets) => {
                    let stored = Stored { nest: nest.clone(), data, layout: Layout::Replicated(offsets.into()) };
                    self.bindings.set(param, Some(Binding::Stored(stored)));
                }
                None => self.bind_data(&nest, param, data),
            }
        }
        let mut data = self.distribute(&nest, &old.body, old.body.results.clone());
        self.unshare(&mut data);
        let returned = |(&result, data): (&Atom, Atom)| match old.ty(result).is_array() {
            true => vec![b.length(self.flat(data)), self.flat(data)],
            false => vec![data],
        };
        old.body.results.iter().zip(data).flat_map(returned).collect()
    }

    pub(super) fn lift_call(&mut self, nest: &Rc<Nest>, stm: &Stm, call: &Call) {
        self.note_rule(nest, stm, Rule::LiftedCall, &[]);
        let (b, old, count) = (self.b, self.old, nest.count(self.b));
        let result_type = |result: Var, length: Atom| Type::of(old.ty(result).prim(), [length]);
        let data = self.unless_empty(nest, |this, has_segments| {
            if !has_segments {
                return stm.results.iter().map(|&result| b.scratch(old.ty(result).prim(), &[count])).collect();
            }
            let (mut results, mut data) = (Vec::new(), Vec::new());
            for &result in &stm.results {
                let length = old.ty(result).is_array().then(|| b.declare(this.total_of(old.shape(result)), Type::I64));
                let flat = b.declare(old[result].name.clone(), result_type(result, length.map_or(count, Atom::from)));
                results.extend(length.into_iter().chain([flat]));
                data.push(flat.into());
            }
            b.call(Call { fresh: vec![true; results.len()], ..this.lifted_call(nest, call) }, &results);
            data
        });
        self.bind_all_data(nest, &stm.results, &data);
    }

    /// All but the freshness of the results.
    fn lifted_call(&mut self, nest: &Rc<Nest>, call: &Call) -> Call {
        let (b, callee, count) = (self.b, &self.job.callees[call.function.index()], nest.count(self.b));
        let actual = |size: &Extent| match *size {
            Extent::Param(at) => call.args[at],
            Extent::Constant(size) => size,
        };
        let (mut variant, mut args) = (Vec::new(), vec![(count, false)]);
        for ((sizes, &arg), &consumed) in callee.0.iter().zip(&call.args).zip(&call.consumes) {
            let is_irregular = sizes.iter().any(|&size| matches!(size, Extent::Param(at) if variant[at]));
            let consumed = consumed && !sizes.is_empty();
            variant.push(is_irregular || consumed || self.is_variant(arg));
            if !variant[variant.len() - 1] {
                args.push((self.host.atom(arg), false));
            } else if !is_irregular {
                let sizes = sizes.iter().map(|size| self.host.atom(actual(size)));
                let (shape, data) = ([count].into_iter().chain(sizes).collect::<Vec<_>>(), self.store(nest, arg));
                args.push((self.regroup(data, &shape), consumed));
            } else if consumed {
                let data = self.store(nest, arg);
                args.extend([(b.length(self.flat(data)), false), (self.flat(data), true)]);
            } else {
                let (offsets, data) = self.replicated(nest, arg);
                args.extend([b.length(data), offsets, data].map(|arg| (arg, false)));
            }
        }
        let function =
            self.findings.instances.id(Instance { variant: Some(variant), ..Instance::plain(call.function) });
        let (args, consumes) = args.into_iter().unzip();
        Call { function, args, consumes, fresh: Vec::new(), kind: CallKind::Host }
    }

    /// The nest of the stored array that this is a rearrangement of. There, each shared stretch is permuted only once.
    fn home_of_rearranged(&self, array: Atom) -> Option<Rc<Nest>> {
        let stm = self.old.def(array).filter(|stm| stm.checks.is_empty())?;
        let Op::Rearrange { array: source, .. } = stm.op else { return None };
        let Binding::Stored(stored) = self.bindings.get(source)? else { return None };
        Some(stored.nest.clone())
    }

    /// The array's offset for each segment, and its flat data. An array of an outer nest is not copied for that.
    fn replicated(&mut self, nest: &Rc<Nest>, array: Atom) -> (Atom, Atom) {
        let (b, shape) = (self.b, self.old.shape(array));
        let stored = match self.bindings.get(array) {
            Some(Binding::Stored(stored)) => stored.clone(),
            None => Stored { nest: self.root.clone(), data: self.host.atom(array), layout: Layout::Regular },
            Some(_) => {
                let home = self.home_of_rearranged(array).unwrap_or_else(|| nest.clone());
                let data = self.with_setting(|setting| setting.checks.clear(), |this| this.store(&home, array));
                self.stored(&home, shape, data)
            }
        };
        let offsets = self.tabulate(nest, |thread| match thread.region(&stored, shape) {
            Region::Stretch { start, .. } => vec![start],
            Region::Row(row) => {
                vec![b.mul(thread.point(&stored.nest).number, b.product(&b.shape(stored.data)[row.len()..]))]
            }
        });
        (self.flat(offsets[0]), self.flat(stored.data))
    }
}
