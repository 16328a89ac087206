//! What can be said of placements before there are any.
//!
//! An array's *root* is the oldest array that has the same elements at the same addresses, in row-major order: updates,
//! coercions and reshapes keep the root, and so does a branch or a loop all of whose paths do. A loop parameter that is
//! the root of its own next value is updated *in place*. In a kernel, one whose next value is either that or a fresh array
//! is *restored*: it stays in place too, and only a fresh array is copied there.

use std::cell::OnceCell;

use cranelift_entity::{EntitySet, SecondaryMap};
use itertools::Itertools;
use lens_ir::{Aliases, Atom, Body, Cancel, Function, Loop, Op, Output, Stm, StmId, Var, deep, given};
use rustc_hash::FxHashMap;

use super::{fits_scalar_memory, same_volume};
use crate::edit::mentions_any;

#[derive(Default)]
pub(crate) struct Roots {
    roots: SecondaryMap<Var, Option<Var>>,
    /// The statement in one of whose bodies each result is bound.
    homes: SecondaryMap<Var, Option<StmId>>,
    uses: SecondaryMap<Var, u32>,
    /// The roots that can be made directly in any block that is offered.
    placeable: EntitySet<Var>,
    /// The roots that may be a slice or a transposition.
    views: EntitySet<Var>,
    /// The roots that are stored in another order than row-major for some kernel's sake.
    transposed: EntitySet<Var>,
    /// The roots that are reshaped, and so should have evenly spaced elements.
    reshaped: EntitySet<Var>,
    /// For a branch's result that is either fresh or has one certain root, that root.
    kept: SecondaryMap<Var, Option<Var>>,
    /// The restored parameters, each with whether its loop may overwrite the initial value.
    restored: FxHashMap<Var, bool>,
    aliases: OnceCell<Aliases>,
}

/// Where in a function the analysis is.
#[derive(Clone, Copy)]
struct Position<'a> {
    function: &'a Function,
    cancel: Cancel<'a>,
    is_in_kernel: bool,
}

impl Roots {
    pub fn new(function: &Function, cancel: Cancel) -> Roots {
        let mut roots = Roots::default();
        roots.body(Position { function, cancel, is_in_kernel: function.is_for_threads }, &function.body, None);
        roots
    }

    pub fn of(&self, array: Atom) -> Var {
        self.roots[array.var()].unwrap_or(array.var())
    }

    pub fn is_view(&self, array: Atom) -> bool {
        self.views.contains(self.of(array))
    }

    pub fn is_reshaped(&self, array: Atom) -> bool {
        self.reshaped.contains(self.of(array))
    }

    /// The restored parameter that this result of a branch is, unless it is fresh.
    pub fn restored_root(&self, result: Var) -> Option<Var> {
        self.kept[result].filter(|root| self.restored.contains_key(root))
    }

    /// If the parameter is restored, whether it can stay where the initial value is.
    pub fn restored_in_init(&self, param: Var) -> Option<bool> {
        self.restored.get(&param).copied()
    }

    /// The root of a result of one of the statement's bodies, if that body can make it in a block for this shape.
    pub fn placeable(&self, function: &Function, owner: StmId, result: Atom, shape: &[Atom]) -> Option<Var> {
        let root = self.of(result);
        let is_local = self.placeable.contains(root) && self.homes[root] == Some(owner);
        (is_local && same_volume(function, function.shape(root), shape)).then_some(root)
    }

    /// Whether a body of the statement made this result of it in a layout that suits one of its kernels.
    pub fn is_transposed_in(&self, owner: StmId, result: Atom) -> bool {
        self.transposed.contains(self.of(result)) && self.homes[self.of(result)] == Some(owner)
    }

    pub fn is_placeable(&self, array: Var) -> bool {
        self.placeable.contains(array)
    }

    /// Whether the array is made for the statement that binds `result`, beside it, and nothing else sees its block.
    pub fn is_made_for(&self, function: &Function, array: Var, result: Var) -> bool {
        let is_joined = matches!(function.def(array), Some(Stm { op: Op::Branch(_), .. }));
        !is_joined && self.is_only_for(array, result)
    }

    /// The same, but the array may come from a branch.
    pub fn is_only_for(&self, array: Var, result: Var) -> bool {
        self.is_placeable(array) && self.uses[array] == 1 && self.homes[array] == self.homes[result]
    }

    fn body(&mut self, at: Position, body: &Body, owner: Option<StmId>) {
        for &id in &body.stms {
            at.cancel.poll_at(id.as_u32());
            let stm = &at.function[id];
            let inside = Position { is_in_kernel: at.is_in_kernel || matches!(stm.op, Op::Soac(_)), ..at };
            stm.op.for_each_operand(|atom| self.count(atom));
            stm.op.for_each_body(|inner| deep(|| self.body(inside, inner, Some(id))));
            if at.is_in_kernel
                && let Op::Loop(repeat) = &stm.op
            {
                self.find_restored(at, repeat);
            }
            stm.results.iter().for_each(|&result| self.homes[result] = owner);
            self.stm(at.function, id, stm);
        }
        body.results.iter().for_each(|&result| self.count(result));
    }

    fn find_restored(&mut self, at: Position, repeat: &Loop) {
        let function = at.function;
        let arrays =
            repeat.params.iter().copied().zip(&repeat.body.results).filter(|&(param, _)| function.ty(param).is_array());
        let roots = arrays.map(|(param, &next)| (param, self.of(next))).collect_vec();
        // Overwriting a parameter must not change what another one is about to be.
        let is_independent =
            |&(param, root): &(Var, Var)| root == param || self.is_placeable(root) || self.kept[root] == Some(param);
        if !roots.iter().all(is_independent) {
            return;
        }
        for (param, root) in roots {
            let is_small = fits_scalar_memory(function.ty(param));
            if self.kept[root] == Some(param) && !is_small && !mentions_any(function.shape(param), &repeat.params) {
                let aliases = self.aliases.get_or_init(|| Aliases::new(function, at.cancel));
                self.restored.insert(param, aliases.is_consumed_param(param));
            }
        }
    }

    fn count(&mut self, atom: Atom) {
        if let Some(var) = atom.as_var() {
            self.uses[var] += 1;
        }
    }

    fn stm(&mut self, function: &Function, id: StmId, stm: &Stm) {
        let arrays = stm.results.iter().copied().enumerate().filter(|&(_, result)| function.ty(result).is_array());
        for (position, result) in arrays {
            match &stm.op {
                Op::Index { .. } | Op::FlatIndex { .. } | Op::Rearrange { .. } => _ = self.views.insert(result),
                Op::Copy { layout: Some(order), .. } if !order.is_sorted() => _ = self.transposed.insert(result),
                Op::Reshape { array, .. } => {
                    self.inherit(result, (*array).into());
                    self.reshaped.insert(self.of(result.into()));
                }
                Op::Branch(branch) => {
                    let values = branch.arms.iter().map(|arm| arm.results[position]).collect_vec();
                    self.join(function, id, result, &values);
                }
                Op::Loop(repeat) => {
                    let (param, init) = (repeat.params[position], repeat.inits[position]);
                    let next = repeat.body.results[position];
                    if self.of(next) == param || self.restored_in_init(param) == Some(true) {
                        self.inherit(result, init);
                        if self.reshaped.contains(param) {
                            self.reshaped.insert(self.of(init));
                        }
                    } else if self.is_view(next) {
                        self.views.insert(result);
                    }
                }
                Op::Soac(_) | Op::Call(_) | Op::Global(_) => {}
                op => match op.placed_with() {
                    Some(source) => self.inherit(result, source.into()),
                    None => _ = self.placeable.insert(result),
                },
            }
        }
        if let Op::Call(call) = &stm.op {
            call.homes(function, &stm.results).into_iter().for_each(|(result, home)| self.inherit(result, home.into()));
        }
        let Op::Soac(soac) = &stm.op else { return };
        for (output, results) in given(soac.final_outputs(), &stm.results) {
            match output {
                Output::Accumulate(it) => results.iter().zip(&it.dests).for_each(|(&a, &b)| self.inherit(a, b.into())),
                _ => self.placeable.extend(results.iter().copied()),
            }
        }
    }

    fn join(&mut self, function: &Function, id: StmId, result: Var, values: &[Atom]) {
        let shape = function.shape(result);
        let is_made =
            |&value: &Atom| self.placeable(function, id, value, shape).is_some() || self.is_transposed_in(id, value);
        if values.len() > 1 && values.iter().map(|&value| self.of(value)).all_equal() {
            self.inherit(result, values[0]);
        } else if values.iter().any(|&value| self.is_view(value)) {
            self.views.insert(result);
        } else if !mentions_any(shape, &function[id].results) && values.iter().all(is_made) {
            self.placeable.insert(result);
        } else {
            let old = values.iter().map(|&value| self.of(value)).filter(|&root| !self.is_placeable(root));
            self.kept[result] = old.map(|root| self.kept[root].unwrap_or(root)).all_equal_value().ok();
        }
    }

    fn inherit(&mut self, result: Var, source: Atom) {
        self.roots[result] = Some(self.of(source));
    }
}
