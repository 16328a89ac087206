//! Values of sum types.
//!
//! A sum has a payload for each constructor, of which only the one that its tag names is read. The others are blank, so a
//! `match` that makes each of `n` constructors has `n` branches with `n` results each. In a *wide* sum, the parts of equal
//! type are therefore one and the same value, which a branch returns once.
//!
//! That must end where a payload may be consumed, or is stored for others to see: there the sum is *separated* again.

use std::rc::Rc;

use indexmap::IndexMap;
use lens_ir::Atom;
use lens_semantics::Type;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::value::{TAG, Value, tag};
use super::{Lowered, Lowerer};

/// A sum is wide if it has more constructors than this. With fewer, sharing would not pay for the separating.
const MAX_NARROW: usize = 16;

impl<'db> Lowerer<'_, 'db> {
    pub(super) fn construct(&self, ty: &'db Type, constructor: &str, payload: Vec<Value<'db>>) -> Lowered<Value<'db>> {
        let (Type::Sum(variants), Some(own_types)) = (ty, ty.payload(constructor)) else {
            return Err(self.unresolved());
        };
        // The payload may be all that knows a size which the other constructors share.
        let sized = self.nested();
        own_types.iter().zip(&payload).for_each(|(ty, value)| sized.witness_anew(ty, value));

        let mut slots: FxHashMap<_, _> = slots_of(own_types).zip(payload.iter().cloned()).collect();
        let mut payloads = FxHashMap::from_iter([(own_types, Value::tuple(payload))]);
        let number = variants.iter().position(|variant| variant.0 == constructor).unwrap_or_default();
        let mut parts = vec![(TAG.into(), tag(number, variants.len()).into())];
        for (name, types) in variants.iter() {
            if variants.len() <= MAX_NARROW && name != constructor {
                let blanks: Lowered<Vec<_>> = types.iter().map(|ty| sized.blank(ty)).collect();
                parts.push((name.clone(), Value::tuple(blanks?)));
                continue;
            }
            if !payloads.contains_key(&**types) {
                for slot in slots_of(types) {
                    if let std::collections::hash_map::Entry::Vacant(vacant) = slots.entry(slot) {
                        vacant.insert(sized.blank(slot.0)?);
                    }
                }
                payloads.insert(types, Value::tuple(slots_of(types).map(|slot| slots[&slot].clone())));
            }
            parts.push((name.clone(), payloads[&**types].clone()));
        }
        Ok(Value::Parts(parts.into()))
    }

    /// The value with a blank of its own for each payload that is not in use. Nothing is copied.
    pub(super) fn separated(&self, value: Value<'db>) -> Value<'db> {
        if value.nodes().any(is_wide) { self.separate(&value) } else { value }
    }

    fn separate(&self, value: &Value<'db>) -> Value<'db> {
        // What is in an array was separated when it was put there.
        let Value::Parts(parts) = value else { return value.clone() };
        let mut parts: Rc<[_]> =
            lens_ir::deep(|| parts.iter().map(|(name, part)| (name.clone(), self.separate(part))).collect());
        if is_wide(value) {
            let (actual, count) = (parts[0].1.atom(), parts.len() - 1);
            for (number, (_, payload)) in Rc::make_mut(&mut parts)[1..].iter_mut().enumerate() {
                *payload = self.blank_unless(self.b.eq(actual, tag(number, count)), payload);
            }
        }
        Value::Parts(parts)
    }

    fn blank_unless(&self, is_in_use: Atom, payload: &Value<'db>) -> Value<'db> {
        let (own, blank) = (|| self.fitted(payload).leaves(), || self.scratch_like(payload).leaves());
        payload.with_leaves(self.b.branch(is_in_use, own, blank))
    }
}

/// The two wide sums that the arms of a branch give, with each pair of shared payloads listed once.
pub(super) struct Packed<'a, 'db> {
    /// For each arm, a tuple of its tag and those payloads.
    pub values: [Value<'db>; 2],
    /// A model of the whole.
    parts: &'a [(smol_str::SmolStr, Value<'db>)],
    /// Where each of the parts is in the tuples.
    positions: Vec<usize>,
}

impl<'a, 'db> Packed<'a, 'db> {
    /// Nothing if the sizes differ, since what the type says of those goes by their position in the whole.
    pub fn new(first: &'a Value<'db>, second: &Value<'db>) -> Option<Self> {
        let parts = is_wide(first).then(|| first.parts())?;
        let identity = |part: &Value<'db>| if let Value::Parts(payload) = part { Some(payload.as_ptr()) } else { None };
        let mut pairs = IndexMap::<_, _, FxBuildHasher>::default();
        let positions = parts
            .iter()
            .zip(second.parts())
            .map(|((_, x), (_, y))| pairs.insert_full((identity(x), identity(y)), [x, y]).0);
        let positions = positions.collect();
        let values = [0, 1].map(|arm| Value::tuple(pairs.values().map(|pair| pair[arm].clone())));
        (values[0].sizes() == values[1].sizes()).then_some(Packed { values, parts, positions })
    }

    /// The sum for a tuple like the [`Packed::values`].
    pub fn unpack(&self, joined: &Value<'db>) -> Value<'db> {
        let parts = self.parts.iter().zip(&self.positions);
        Value::Parts(parts.map(|((name, _), &at)| (name.clone(), joined.parts()[at].1.clone())).collect())
    }
}

fn is_wide(value: &Value<'_>) -> bool {
    value.is_sum() && value.parts().len() - 1 > MAX_NARROW
}

/// What each part of a payload may share with: its type, and how many parts before it have that type too.
fn slots_of(payload: &[Type]) -> impl Iterator<Item = (&Type, usize)> {
    let mut counts = FxHashMap::<&Type, usize>::default();
    payload.iter().map(move |ty| (ty, *counts.entry(ty).and_modify(|count| *count += 1).or_default()))
}
