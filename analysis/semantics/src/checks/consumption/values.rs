//! What the check knows of a value: who owns each of its slots.
//!
//! The *slots* of a type are the parts that may hold memory, in order: arrays, functions, and values of types that we
//! cannot see into. Records and sums are taken apart, and primitives have none.

use std::ops::Range;

use smallvec::SmallVec;

use super::aliases::Owner;
use crate::{Stars, Type};

#[derive(Clone, Debug, Default)]
pub(super) struct Value {
    /// By slot. One that has no owner, or is past the end, aliases nothing.
    pub owners: SmallVec<[Option<Owner>; 4]>,
    /// For a local function with no written result type, since its type does not say.
    pub inferred: Option<InferredResult>,
}

#[derive(Clone, Debug)]
pub(super) struct InferredResult {
    /// The number of arguments after which the result comes.
    pub arity: usize,
    pub fresh: Stars,
}

impl Value {
    pub fn owner(&self, slot: usize) -> Option<Owner> {
        self.owners.get(slot).copied().flatten()
    }

    pub fn all_owners(&self) -> impl Iterator<Item = Owner> {
        self.owners.iter().copied().flatten()
    }

    pub fn part(&self, slots: Range<usize>) -> Value {
        slots.map(|slot| self.owner(slot)).collect()
    }

    pub fn set_part(&mut self, slots: Range<usize>, part: &Value) {
        self.owners.resize(self.owners.len().max(slots.end), None);
        slots.enumerate().for_each(|(index, slot)| self.owners[slot] = part.owner(index));
    }
}

impl FromIterator<Option<Owner>> for Value {
    fn from_iter<I: IntoIterator<Item = Option<Owner>>>(owners: I) -> Value {
        Value { owners: owners.into_iter().collect(), inferred: None }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub ty: &'a Type,
    pub is_starred: bool,
}

impl Slot<'_> {
    pub fn is_function(self) -> bool {
        matches!(self.ty, Type::Function(_))
    }
}

pub(super) fn slots<'a>(ty: &'a Type, stars: &Stars) -> SmallVec<[Slot<'a>; 4]> {
    let mut slots = SmallVec::new();
    let mut pending: SmallVec<[_; 8]> = smallvec::smallvec![(ty, stars)];
    while let Some((ty, stars)) = pending.pop() {
        match ty {
            Type::Error | Type::Prim(_) => {}
            Type::Record(_) | Type::Sum(_) => {
                let first = pending.len();
                pending.extend(ty.parts().enumerate().map(|(position, part)| (part, stars.part(position))));
                pending[first..].reverse();
            }
            _ => slots.push(Slot { ty, is_starred: stars.any() }),
        }
    }
    slots
}

pub(super) fn slot_count(ty: &Type) -> usize {
    slots(ty, &Stars::None).len()
}

pub(super) fn has_function(ty: &Type) -> bool {
    slots(ty, &Stars::None).iter().any(|slot| slot.is_function())
}

/// The stars for a type, given whether each of its slots has one.
pub(super) fn stars_of(ty: &Type, is_starred: &mut impl Iterator<Item = bool>) -> Stars {
    match ty {
        Type::Error | Type::Prim(_) => Stars::None,
        Type::Record(_) | Type::Sum(_) => {
            crate::with_stack(|| Stars::from_parts(ty.parts().map(|part| stars_of(part, is_starred))))
        }
        _ if is_starred.next() == Some(true) => Stars::All,
        _ => Stars::None,
    }
}

/// Where each of the [`Type::parts`] of a record or sum lies among its slots.
pub(super) fn part_slots(ty: &Type) -> Vec<Range<usize>> {
    let ranges = ty.parts().scan(0, |end, part| {
        let start = std::mem::replace(end, *end + slot_count(part));
        Some(start..*end)
    });
    ranges.collect()
}

/// The position among the [`Type::parts`] of a field, or of the start of a constructor's payload.
pub(super) fn position(ty: &Type, label: &str) -> Option<usize> {
    match ty {
        Type::Record(fields) => fields.iter().position(|field| field.0 == label),
        Type::Sum(variants) => {
            let before = variants.iter().position(|variant| variant.0 == label)?;
            Some(variants[..before].iter().map(|variant| variant.1.len()).sum())
        }
        _ => None,
    }
}

/// The slots of a record's field. There are none if it has no such field.
pub(super) fn field_slots(ty: &Type, field: &str) -> Range<usize> {
    position(ty, field).and_then(|position| part_slots(ty).into_iter().nth(position)).unwrap_or_default()
}
