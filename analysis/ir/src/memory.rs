//! Where arrays live: the side table that a function has from the `memory` stage on.
//!
//! Every array variable has a *placement*, a block and an LMAD, and has no other value at run time. A placement's
//! variables are in scope wherever the array is. Arrays may share a block, which holds one element type.
//!
//! # Who writes what
//!
//! - A view, `Use`, `Opaque` and `Scratch` write nothing. Nor does passing an array to or from a branch, loop or call: the
//!   blocks, offsets and strides that vary there are *existential*, ordinary values in front of the others.
//! - A fresh array is written at its own placement, which may be any LMAD. An update lies where its target did.
//! - Arrays are copied by [`Function::moves`], `Replicate` and `Write`, and from a SOAC's body to their row of its output.
//!   A source that [coincides](Placement::coincides) with its destination was built in place, and is not copied. Otherwise
//!   the two do not overlap.
//! - The array parameters of an operator or an epilogue have blocks of their own. Whoever applies it copies the operands
//!   in and the results out; an operator's results never lie in those blocks.
//! - A function takes a block for each array parameter and returns one for each array result. A result is direct. A
//!   parameter may have an offset and strides that are [`Implied`]: a call takes them from its argument's placement.
//!   A [thread function](Function::is_for_threads) returns no block, since its results lie in its arguments.
//!
//! # After expansion
//!
//! - Device memory is allocated only on the host, and shared memory only at the top of a `Block` SOAC's body, with extents
//!   bound outside it. Scalar memory is allocated anywhere in a thread, and is never existential.
//! - A kernel with expanded blocks has a grid. Their LMADs mention the [`Physical`](crate::Physical) user, so in every
//!   phase of its algorithm the body and operators run only on that grid. An operator that mentions the bucket runs under
//!   the bucket's lock.
//! - A kernel calls only [plain](Function::is_plain) functions and thread functions, on arrays in device memory,
//!   and reads no `Global` itself. A thread function allocates only scalar memory.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use serde::{Deserialize, Serialize};

use crate::{Atom, Body, Function, Lmad, Op, Size, Space, Stm, Symbol, Type, Var};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    placements: SecondaryMap<Var, Option<Arc<Placement>>>,
    /// The copies that were made only to get a direct array, and that can go if their source turns out to be one.
    pub requests: Vec<Var>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Placement {
    pub block: Var,
    pub lmad: Lmad,
}

/// A variable that a function gets without its being a parameter, as a part of the LMAD of one.
#[derive(Clone, Copy, Debug)]
pub struct Implied {
    pub var: Var,
    /// The position of the array among the parameters.
    pub param: usize,
    /// The position among [`Lmad::parts`].
    pub part: usize,
}

/// A copy that a statement makes of one of its operands.
#[derive(Clone, Debug)]
pub struct Move {
    /// An array, or a scalar if the destination has no dimensions.
    pub source: Atom,
    pub to: Placement,
}

impl Memory {
    pub fn get(&self, array: Var) -> Option<&Placement> {
        self.placements[array].as_deref()
    }

    pub fn set(&mut self, array: Var, placement: Placement) {
        self.placements[array] = Some(Arc::new(placement));
    }

    pub fn is_empty(&self) -> bool {
        self.placements.is_empty()
    }
}

/// Tables that differ only in how many absent placements they end with are equal.
impl Hash for Memory {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.placements.values().flatten().for_each(|placement| placement.hash(state));
    }
}

impl Implied {
    /// Its value in a call that `caller` makes with these arguments.
    pub fn argument<'f>(&self, caller: &'f Function, args: &[Atom]) -> &'f Size {
        caller.placement(args[self.param].var()).lmad.parts().nth(self.part).expect("an argument of the same rank")
    }
}

impl Placement {
    /// Another part of the same block.
    pub fn at(&self, lmad: Lmad) -> Placement {
        Placement { block: self.block, lmad }
    }

    pub fn row(&self, index: &[Atom]) -> Placement {
        self.at(self.lmad.row(index))
    }

    pub fn coincides(&self, other: &Placement) -> bool {
        self.block == other.block && self.lmad.is_equivalent(&other.lmad)
    }

    /// The block, and those of the offset and the strides; with repetitions.
    pub fn vars(&self) -> impl Iterator<Item = Var> + '_ {
        std::iter::once(self.block).chain(self.lmad.parts().flat_map(Size::vars))
    }

    pub fn substitute(&self, mut replace: impl FnMut(Var) -> Atom) -> Placement {
        let lmad = self.lmad.map(|size| size.rename(&mut replace));
        Placement { block: replace(self.block).var(), lmad }
    }
}

impl Function {
    #[track_caller]
    pub fn placement(&self, array: Var) -> &Placement {
        self.memory.get(array).expect("every array has a placement")
    }

    #[track_caller]
    pub fn space(&self, block: Var) -> Space {
        match self[block].ty {
            Type::Block(space) => space,
            _ => panic!("{block} is not a block"),
        }
    }

    pub fn implied_params(&self) -> Vec<Implied> {
        let mut implied = Vec::new();
        for (param, &array) in self.params.iter().enumerate() {
            for (part, size) in self.memory.get(array).into_iter().flat_map(|it| it.lmad.parts()).enumerate() {
                match size.as_symbol() {
                    Some(Symbol::Var(var)) if !self.params.contains(&var) => implied.push(Implied { var, param, part }),
                    _ => {}
                }
            }
        }
        implied
    }

    /// Where a view or an update lies, given where its source does. None for a reshape that needs a copy.
    pub fn derive_placement(&self, op: &Op, source: &Placement) -> Option<Placement> {
        let lmad = &source.lmad;
        Some(source.at(match op {
            Op::Index { slice, .. } => lmad.slice(slice),
            Op::FlatIndex { slice, .. } => lmad.flat_slice(slice),
            Op::Rearrange { order, .. } => lmad.permute(order),
            Op::Coerce { shape, .. } => lmad.coerce(shape),
            Op::Reshape { shape, .. } => lmad.reshape(shape, |size| self.unfold(size))?,
            _ => lmad.clone(),
        }))
    }

    /// The copies that a literal, a concatenation, a copy or an update makes, less those of operands built in place.
    pub fn moves(&self, stm: &Stm) -> Vec<Move> {
        let Some(result) = stm.results.first().and_then(|&result| self.memory.get(result)) else { return Vec::new() };
        let to = |source: Atom, lmad| Move { source, to: result.at(lmad) };
        let lmad = &result.lmad;
        let mut moves = match &stm.op {
            Op::Literal(rows) => (0..).zip(rows).map(|(i, &row)| to(row, lmad.row(&[Atom::from(i)]))).collect(),
            Op::Concat { axis, arrays, .. } => {
                let mut rest = lmad.clone();
                let parts = arrays.iter().map(|&array| {
                    rest.dims[*axis].size = self.shape(array)[*axis].into();
                    let part = to(array.into(), rest.clone());
                    rest.offset = rest.dims[*axis].extent() + &rest.offset;
                    part
                });
                parts.collect()
            }
            Op::Copy { array, .. } => vec![to((*array).into(), lmad.clone())],
            Op::Update { slice, value, .. } => vec![to(*value, lmad.slice(slice))],
            Op::FlatUpdate { slice, value, .. } => vec![to((*value).into(), lmad.flat_slice(slice))],
            _ => Vec::new(),
        };
        moves.retain(|Move { source, to }| !self.lies_at(*source, to));
        moves
    }

    /// How many statements at the start of the body allocate the blocks of its own parameters.
    pub fn operand_allocations(&self, params: &[Var], body: &Body) -> usize {
        let holds = |block: &Var| params.iter().any(|&var| self.memory.get(var).is_some_and(|it| it.block == *block));
        self.stms_of(body).take_while(|stm| matches!(stm.op, Op::Alloc { .. }) && stm.results.iter().all(holds)).count()
    }

    pub fn lies_at(&self, value: Atom, placement: &Placement) -> bool {
        value.as_var().and_then(|var| self.memory.get(var)).is_some_and(|own| own.coincides(placement))
    }
}

impl Op {
    /// The array in whose block the result of this lies, if the result is an array.
    pub fn placed_with(&self) -> Option<Var> {
        match self {
            Op::Use(atom) | Op::Opaque(atom) => atom.as_var(),
            Op::Update { array, .. } | Op::FlatUpdate { array, .. } => Some(*array),
            _ => self.viewed(),
        }
    }
}
