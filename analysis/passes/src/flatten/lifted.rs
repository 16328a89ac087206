//! Where the values of variant variables are, and how they come to be stored.
//!
//! A lifted value's *data* is one array of the new function: regular, or else *dense*, which means flat, with each
//! segment row-major and directly after the one before. Both kinds list the elements in the same order, so a reshape
//! turns one into the other, and the data for a nest is also the data for its parent with one more dimension.

use std::rc::Rc;

use lens_ir::{Atom, Op, Permutation, Shape, Slice, StmId, Subscript, Type, Var, deep};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lifter;
use super::nest::Nest;
use super::variance::view_root;

#[derive(Clone)]
pub(super) enum Binding {
    /// The index of the SOAC that this nest runs.
    Index(Rc<Nest>),
    /// Each kernel that needs it runs this statement, and those that are deferred for it, at this cost.
    Deferred {
        stm: StmId,
        cost: u32,
    },
    Stored(Stored),
}

#[derive(Clone)]
pub(super) struct Stored {
    pub nest: Rc<Nest>,
    pub data: Atom,
    pub layout: Layout,
}

#[derive(Clone)]
pub(super) enum Layout {
    Regular,
    /// The data has an element for each point of this nest.
    Dense(Rc<Nest>),
    /// Segments start at these offsets, and may share their elements.
    Replicated(Atom),
}

/// The variables that are not here are the host's.
#[derive(Default)]
pub(super) struct Bindings {
    current: FxHashMap<Var, Binding>,
    /// What each change replaced.
    log: Vec<(Var, Option<Binding>)>,
}

impl Bindings {
    pub fn get(&self, atom: impl Into<Atom>) -> Option<&Binding> {
        self.current.get(&atom.into().as_var()?)
    }

    pub fn set(&mut self, var: Var, binding: Option<Binding>) {
        let replaced = self.replace(var, binding);
        self.log.push((var, replaced));
    }

    fn replace(&mut self, var: Var, binding: Option<Binding>) -> Option<Binding> {
        match binding {
            Some(binding) => self.current.insert(var, binding),
            None => self.current.remove(&var),
        }
    }
}

impl Lifter<'_> {
    /// Undoes the bindings that `build` makes, so that the same statements can be lifted again.
    pub(super) fn scoped<R>(&mut self, build: impl FnOnce(&mut Self) -> R) -> R {
        let mark = self.bindings.log.len();
        let result = build(self);
        for (var, binding) in self.bindings.log.split_off(mark).into_iter().rev() {
            self.bindings.replace(var, binding);
        }
        result
    }

    pub(super) fn bind_host(&mut self, var: Var, value: Atom) {
        self.bindings.set(var, None);
        self.host.bind(var, value);
    }

    /// Says that the variable, whose sizes must be bound, has this data.
    pub(super) fn bind_data(&mut self, nest: &Rc<Nest>, var: Var, data: Atom) {
        let stored = self.stored(nest, self.old.shape(var), data);
        self.b.named(self.old[var].name.clone(), stored.data);
        match nest.is_root() {
            true => self.bind_host(var, stored.data),
            false => self.bindings.set(var, Some(Binding::Stored(stored))),
        }
    }

    pub(super) fn bind_all_data(&mut self, nest: &Rc<Nest>, vars: &[Var], data: &[Atom]) {
        vars.iter().zip(data).for_each(|(&var, &data)| self.bind_data(nest, var, data));
    }

    pub(super) fn stored(&mut self, nest: &Rc<Nest>, shape: &[Atom], data: Atom) -> Stored {
        let layout = if self.any_variant(shape) { Layout::Dense(self.enter(nest, shape)) } else { Layout::Regular };
        Stored { nest: nest.clone(), data: self.conform(nest, shape, data), layout }
    }

    /// The data in the form that a value of this shape has: regular if it can be.
    pub(super) fn conform(&self, nest: &Nest, shape: &[Atom], data: Atom) -> Atom {
        if self.any_variant(shape) {
            return self.flat(data);
        }
        self.regroup(data, &self.regular_shape(nest, shape))
    }

    /// A reshape, between shapes that agree if they have the same rank.
    pub(super) fn regroup(&self, data: Atom, shape: &[Atom]) -> Atom {
        if self.b.shape(data).len() == shape.len() { self.b.coerce(data, shape) } else { self.b.reshape(data, shape) }
    }

    pub(super) fn flat(&self, data: Atom) -> Atom {
        self.b.reshape(data, &[self.b.product(&self.b.shape(data))])
    }

    /// Data for a nest that has no segments.
    pub(super) fn blank(&self, nest: &Nest, like: impl Into<Atom>) -> Atom {
        let ty = self.old.ty(like);
        match self.any_variant(ty.shape()) {
            true => self.b.scratch(ty.prim(), &[0.into()]),
            false => self.b.scratch(ty.prim(), &self.regular_shape(nest, ty.shape())),
        }
    }

    /// The value's data for this nest. If the old code may consume the value, the new code may consume the data.
    pub(super) fn store(&mut self, nest: &Rc<Nest>, value: impl Into<Atom>) -> Atom {
        let value = value.into();
        self.data_of(nest, value).unwrap_or_else(|| self.store_copy(nest, value))
    }

    /// Fresh data for the value.
    pub(super) fn store_copy(&mut self, nest: &Rc<Nest>, value: Atom) -> Atom {
        let (b, shape) = (self.b, self.old.shape(value));
        if self.setting.checks.is_empty() {
            if let Some(data) = self.data_of(nest, value) {
                return b.copy(data);
            }
            if self.bindings.get(value).is_none() && !self.any_variant(shape) {
                return b.replicate(&nest.dims, self.host.atom(value));
            }
        }
        self.tabulate_elements(nest, shape, |thread, index| {
            let array = thread.fetch(value);
            thread.read(array, index)
        })
    }

    /// The value's data, if it takes no kernel to have it for this nest.
    pub(super) fn data_of(&self, nest: &Nest, value: Atom) -> Option<Atom> {
        let data = match self.bindings.get(value) {
            None if nest.is_root() => self.host.atom(value),
            Some(Binding::Stored(Stored { layout: Layout::Replicated(_), .. })) => return None,
            Some(Binding::Stored(stored)) if stored.nest.id == nest.id => stored.data,
            Some(&Binding::Deferred { stm: view, .. }) => deep(|| self.lifted_view(nest, view))?,
            _ => return None,
        };
        Some(self.conform(nest, self.old.shape(value), data))
    }

    /// The same view of all segments at once.
    fn lifted_view(&self, nest: &Nest, id: StmId) -> Option<Atom> {
        let (b, stm) = (self.b, &self.old[id]);
        let source = match stm.op {
            Op::Use(source) => source,
            _ => stm.op.viewed()?.into(),
        };
        let (result, checks): (Var, Shape) = (stm.results[0], stm.checks.iter().map(|&check| check.into()).collect());
        if self.any_variant(&checks) || !self.old.ty(result).is_array() {
            return None;
        }
        let data = self.data_of(nest, source)?;
        let checked = |view: &dyn Fn() -> Atom| Some(b.checked(&self.host.atoms(&checks), view));
        match &stm.op {
            Op::Reshape { shape, .. } if !self.any_variant(shape) => {
                checked(&|| b.reshape(data, &self.regular_shape(nest, shape)))
            }
            Op::Reshape { .. } | Op::Coerce { .. } | Op::Use(_) => checked(&|| data),
            _ if self.is_irregular(source) => None,
            Op::Rearrange { order, .. } => checked(&|| b.rearrange(data, &shifted(order, nest))),
            Op::Index { slice, .. } => {
                let slice = self.lifted_slice(nest, slice)?;
                checked(&|| b.index(data, slice.clone()))
            }
            _ => None,
        }
    }

    /// The slice behind the nest's whole dimensions, if it is the same in every segment.
    pub(super) fn lifted_slice(&self, nest: &Nest, slice: &[Subscript]) -> Option<Slice> {
        let known = |atom: Atom| (!self.is_variant(atom)).then(|| self.host.atom(atom));
        let lifted = slice.iter().map(|&subscript| match subscript {
            Subscript::Fix(index) => known(index).map(Subscript::Fix),
            Subscript::Range { start, count, step } => {
                Some(Subscript::Range { start: known(start)?, count: known(count)?, step: known(step)? })
            }
        });
        nest.dims.iter().map(|&size| Some(Subscript::whole(size))).chain(lifted).collect()
    }

    /// Notes that these arrays of the new function may be others in disguise.
    pub(super) fn borrow(&mut self, data: &[Atom]) {
        let function = self.b.function();
        for &array in data.iter().filter(|&&atom| function.ty(atom).is_array()) {
            self.borrowed.insert(view_root(&function, array.var()));
        }
    }

    /// Copies whichever data may share elements with other data, or with anything from outside its nest.
    pub(super) fn unshare(&self, data: &mut [Atom]) {
        let mut seen = FxHashSet::default();
        for array in data.iter_mut().filter(|atom| matches!(self.b.ty(**atom), Type::Array(..))) {
            let root = view_root(&self.b.function(), array.var());
            if self.borrowed.contains(root) || !seen.insert(root) {
                *array = self.b.copy(*array);
            }
        }
    }
}

/// A permutation of each segment's dimensions, as one of the whole data's.
pub(super) fn shifted(order: &[usize], nest: &Nest) -> Permutation {
    let outer = nest.dims.len();
    (0..outer).chain(order.iter().map(|dimension| outer + dimension)).collect()
}
