//! The placements of a loop's parameters.

use itertools::Itertools;
use lens_ir::{Atom, Body, Branch, Dim, Lmad, Loop, Op, Placement, Selector, Space, StmId, Type, Var};

use super::place::Placer;
use super::{CopyReason, MemoryFact, Site, coerced};
use crate::edit::{Edit, Renaming, mentions_any, renamed};

/// How an array gets from one iteration to the next.
#[derive(Clone, Copy)]
enum Carry {
    /// It stays where the initial value is.
    InPlace,
    /// Likewise, but an iteration may make a new array, which is then copied there.
    Restored,
    /// It has one block of scalar memory, to which the next value is copied at the end of an iteration.
    Private(Var),
    /// Each iteration makes it in `next`, and then `next` and `spare` change places.
    DoubleBuffered { next: Var, spare: Var },
    /// It stays where each iteration leaves it, in an existential block. Either it is direct, or its LMAD is
    /// existential too.
    Passed { direct: bool },
}

/// The new parameters, with their initial values.
type Existentials = Vec<(Var, Atom)>;

impl Placer<'_> {
    /// Returns the existential results.
    pub(super) fn repeat(&mut self, id: StmId, repeat: &mut Loop, results: &[Var]) -> Vec<Var> {
        let positions = self.array_positions(&repeat.params);
        let is_buffered = self.buffers(id, repeat, &positions);
        let exchange = self.exchange(repeat, &positions);
        let mut existentials = Existentials::new();
        let carries = positions.into_iter().map(|position| {
            let (param, next) = (repeat.params[position], repeat.body.results[position]);
            let is_sized_outside = !mentions_any(self.function().shape(param), &repeat.params);
            let init = &mut repeat.inits[position];
            let carry = if self.roots.of(next) == param {
                self.place_like_init(param, init);
                Carry::InPlace
            } else if let Some(is_in_init) = self.roots.restored_in_init(param) {
                if !is_in_init {
                    *init = self.copy(*init, self.site.space_for(self.function().ty(param)), CopyReason::LoopInit);
                }
                self.place_like_init(param, init);
                Carry::Restored
            } else if exchange.positions.contains(&position) {
                self.carry_anywhere(param, init, exchange.is_direct, &mut existentials)
            } else if is_buffered && is_sized_outside {
                self.carry_in_buffers(param, init, results[position], &mut existentials)
            } else {
                // A copy to make it direct would be an allocation that leaves its iteration, which only the host can
                // have.
                let direct = self.site == Site::Host && !self.roots.is_view(next);
                self.carry_anywhere(param, init, direct, &mut existentials)
            };
            if let Carry::DoubleBuffered { next: block, .. } = carry {
                self.aim(id, next, param, block);
            }
            (position, carry)
        });
        let carries = carries.collect_vec();
        self.body(&mut repeat.body);
        self.append(&mut repeat.body, |placer, values| placer.end_iteration(id, &repeat.params, values, &carries));

        let added = self.editor.prepend_params(repeat, existentials);
        let finals = added.iter().chain(results).map(|&result| Atom::from(result));
        let finals: Renaming = repeat.params.iter().copied().zip(finals).collect();
        for (position, _) in carries {
            let placement = self.function().placement(repeat.params[added.len() + position]);
            self.set(results[position], placement.substitute(|var| renamed(&finals, var.into())));
        }
        added
    }

    /// A kernel must buffer. The host does if that takes no copy, which also shows that no result lies in an old
    /// buffer.
    fn buffers(&self, id: StmId, repeat: &Loop, positions: &[usize]) -> bool {
        let pairs = positions.iter().map(|&position| (repeat.params[position], repeat.body.results[position]));
        let roots = pairs.filter(|&(param, next)| self.roots.of(next) != param).map(|(param, next)| {
            let shape = Some(self.function().shape(param)).filter(|shape| !mentions_any(shape, &repeat.params))?;
            self.roots.placeable(self.function(), id, next, shape)
        });
        self.site != Site::Host || roots.collect::<Option<Vec<Var>>>().is_some_and(|roots| roots.iter().all_unique())
    }

    fn place_like_init(&mut self, param: Var, init: &mut Atom) {
        if self.roots.is_reshaped(param.into()) && self.placement(*init).lmad.pitch().is_none() {
            *init = self.make_direct(*init, CopyReason::Reshape);
        }
        self.set(param, coerced(self.placement(*init), self.function().shape(param)));
    }

    fn carry_in_buffers(&mut self, param: Var, init: &mut Atom, result: Var, existentials: &mut Existentials) -> Carry {
        let space = self.site.space_for(self.function().ty(param));
        let is_usable = self.space(*init) == space && self.placement(*init).lmad.is_direct();
        let is_ours = !is_usable || self.roots.is_made_for(self.function(), init.var(), result);
        if !is_usable || space == Space::Scalar && !is_ours {
            *init = self.copy(*init, space, CopyReason::LoopLayout);
        }
        let first = self.placement(*init).block;
        if space == Space::Scalar {
            self.set_direct(param, first);
            return Carry::Private(first);
        }
        let mut pass = |placer: &mut Self, name, init: Var| {
            let block = placer.editor.declare(placer.name_for(param, name), Type::Block(space));
            existentials.push((block, init.into()));
            block
        };
        let current = pass(self, "mem", first);
        let buffer = self.allocate(param, space);
        let next = pass(self, "next", buffer);
        let other = if is_ours { first } else { self.allocate(param, space) };
        let spare = pass(self, "spare", other);
        self.set_direct(param, current);
        self.remark(param, MemoryFact::DoubleBuffered);
        Carry::DoubleBuffered { next, spare }
    }

    fn carry_anywhere(&mut self, param: Var, init: &mut Atom, direct: bool, existentials: &mut Existentials) -> Carry {
        if direct {
            *init = self.make_direct(*init, CopyReason::LoopLayout);
        }
        self.spill(*init);
        let first = self.placement(*init).clone();
        let block = self.declare_block(param, self.space(*init));
        existentials.push((block, first.block.into()));
        if direct {
            self.set_direct(param, block);
            return Carry::Passed { direct };
        }
        let shape = self.function().shape(param).to_vec();
        let mut part = |name, init| {
            let var = self.editor.declare(self.name_for(param, name), Type::I64);
            existentials.push((var, self.editor.size(init)));
            var.into()
        };
        let offset = part("offset", &first.lmad.offset);
        let dim = |(size, dim): (Atom, _)| Dim { size: size.into(), stride: part("stride", dim) };
        let dims = shape.into_iter().zip(first.lmad.parts().skip(1)).map(dim).collect();
        self.set(param, Placement { block, lmad: Lmad { offset, dims } });
        Carry::Passed { direct }
    }

    /// The value in the parameter's place. It is copied there only in the iterations that have made it anew.
    fn restore(&mut self, value: Atom, param: Var) -> Atom {
        let ty = self.function().ty(value).clone();
        let home = coerced(self.placement(param.into()), ty.shape());
        let name = self.function()[param].name.clone();
        let arm = |placer: &mut Self, op: Op| {
            let mut body = Body::default();
            placer.append(&mut body, |placer, results| {
                let array = placer.editor.emit(name.clone(), op);
                placer.set(array, home.clone());
                results.push(array.into());
            });
            body
        };
        let copied = arm(self, Op::Copy { array: value.var(), layout: None });
        let left_alone = arm(self, Op::Scratch { prim: ty.prim(), shape: ty.shape().into() });
        self.remark(copied.results[0].var(), MemoryFact::Copied(CopyReason::LoopRenewal));
        let branch = Branch { selector: Selector::If(self.is_renewed(value, param)), arms: vec![copied, left_alone] };
        let restored = self.editor.declare(name, ty);
        self.editor.bind(&[restored], Op::Branch(Box::new(branch)));
        self.set(restored, home);
        restored.into()
    }

    /// Brings the next values to where the parameters are, and puts the existentials' next values in front.
    fn end_iteration(&mut self, id: StmId, params: &[Var], values: &mut Vec<Atom>, carries: &[(usize, Carry)]) {
        let mut existentials = Vec::new();
        for &(position, carry) in carries {
            let (param, value) = (params[position], &mut values[position]);
            match carry {
                Carry::InPlace => {}
                Carry::Restored => *value = self.restore(*value, param),
                // One that is not fresh may lie in a private block, all of which are about to be overwritten.
                Carry::Private(_) => {
                    if self.roots.placeable(self.function(), id, *value, self.function().shape(param)).is_none() {
                        *value = self.copy(*value, Space::Scalar, CopyReason::LoopBuffer);
                    }
                }
                Carry::DoubleBuffered { next, spare } => {
                    *value = self.settle(*value, next, CopyReason::LoopBuffer);
                    // For the blocks `mem`, `next` and `spare` of the following iteration.
                    existentials.extend([next, spare, next].map(Atom::from));
                }
                Carry::Passed { direct } => {
                    let space = self.space(param.into());
                    self.spill(*value);
                    if self.space(*value) != space {
                        *value = self.copy(*value, space, CopyReason::LoopLayout);
                    } else if direct {
                        *value = self.make_direct(*value, CopyReason::LoopLayout);
                    }
                    let Placement { block, lmad } = self.placement(*value).clone();
                    existentials.push(block.into());
                    existentials.extend(lmad.parts().filter(|_| !direct).map(|part| self.editor.size(part)));
                }
            }
        }
        for &(position, carry) in carries {
            if let Carry::Private(block) = carry {
                values[position] = self.copy_to(values[position], block, CopyReason::LoopBuffer);
            }
        }
        values.splice(0..0, existentials);
    }
}
