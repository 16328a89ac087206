//! Runs a part of a function by itself: the statements that some variables depend on.
//!
//! What those take from outside is *invented*: parameters, indices, and the variables of loops around them.

use cranelift_entity::{EntityRef, EntitySet};

use crate::interpret::array::Array;
use crate::interpret::{Datum, Frame, Stop, stop};
use crate::{Function, Prim, Scalar, StmId, Type, Var};

/// An excerpt with more statements would not end within its budget anyway.
const MAX_STATEMENTS: usize = 2000;
/// Every invented size. All are equal, so that coercions pass, and each small invented number is a valid index.
const SIZE: i64 = 6;

pub(super) struct Excerpt {
    /// Each comes after those that it depends on.
    stms: Vec<StmId>,
    /// In order.
    invented: Vec<Var>,
}

/// The values to invent. The numbers of a family are alike in sign and size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Positive,
    Negative,
    Fractions,
    /// Just above the start value.
    Above,
    Below,
    /// All components of an element are equal, and its flags are set.
    Uniform,
    /// No flag is set.
    Unflagged,
}

impl Family {
    /// The `position`th value for one of several variables, which `salt` tells apart. `start` is its start value, if any.
    pub fn value(self, prim: Prim, start: Option<Scalar>, position: usize, salt: usize) -> Scalar {
        const NUMBERS: [i8; 5] = [2, 3, 1, 5, 4];
        let salt = if self == Family::Uniform { 0 } else { salt };
        // The step is coprime to the length, so each salt gives another order of the same numbers.
        let number = NUMBERS[(position * (1 + salt % 4) + salt) % NUMBERS.len()];
        let offset = if matches!(self, Family::Negative | Family::Below) { -number } else { number };
        let start = start.filter(|it| matches!(self, Family::Above | Family::Below) && it.float().is_finite());
        match self {
            Family::Uniform | Family::Unflagged if prim == Prim::Bool => (self == Family::Uniform).into(),
            _ if prim == Prim::Bool => (number % 2 == 1).into(),
            Family::Fractions if prim.is_float() => Scalar::from_float(prim, f64::from(number) / 8.0),
            _ if prim.is_float() => Scalar::from_float(prim, start.map_or(0.0, Scalar::float) + f64::from(offset)),
            _ => Scalar::from_int(prim, start.map_or(0, Scalar::int) + i128::from(offset)),
        }
    }
}

impl Excerpt {
    /// Nothing, if it would be too large.
    pub fn of(function: &Function, mut needed: Vec<Var>) -> Option<Excerpt> {
        let (mut stms, mut invented, mut seen, mut size) = (Vec::new(), Vec::new(), EntitySet::new(), 0);
        while let Some(var) = needed.pop() {
            match function[var].def {
                _ if !seen.insert(var) => {}
                None => invented.push(var),
                Some(id) => {
                    function.walk_stm(id, &mut |_, _| size += 1);
                    if size > MAX_STATEMENTS {
                        return None;
                    }
                    seen.extend(function[id].results.iter().copied());
                    needed.extend(function.free_vars(&[id], &[]));
                    stms.push(id);
                }
            }
        }
        // A builder numbers statements as it emits them, and so keeps a read ahead of an update.
        stms.sort_unstable();
        invented.sort_unstable();
        Some(Excerpt { stms, invented })
    }

    /// Whether it invents nothing but sizes.
    pub fn is_known(&self, sizes: &EntitySet<Var>) -> bool {
        self.invented.iter().all(|&var| sizes.contains(var))
    }
}

impl Frame<'_, '_> {
    pub(super) fn run_excerpt(
        &mut self,
        excerpt: &Excerpt,
        sizes: &EntitySet<Var>,
        family: Family,
    ) -> Result<(), Stop> {
        let function = self.function;
        // The sizes of an invented array may be computed, so it waits for the last statement that gives one.
        let waits_for = |var: Var| function.shape(var).iter().filter_map(|size| function[size.as_var()?].def).max();
        for step in std::iter::once(None).chain(excerpt.stms.iter().copied().map(Some)) {
            self.stms(step.as_slice())?;
            for (salt, &var) in excerpt.invented.iter().enumerate().filter(|it| waits_for(*it.1) == step) {
                self.values[var.index()] = match function.ty(var) {
                    Type::Scalar(_) if sizes.contains(var) => Datum::Scalar(SIZE.into()),
                    Type::Token(_) | Type::Block(_) => return Err(stop("a token cannot be invented")),
                    ty => self.invent(ty, |position| family.value(ty.prim(), None, position, salt))?,
                };
            }
        }
        Ok(())
    }

    /// A scalar or an array, with a value for each row-major position.
    pub(super) fn invent(&self, ty: &Type, value: impl Fn(usize) -> Scalar) -> Result<Datum, Stop> {
        if ty.is_scalar() {
            return Ok(Datum::Scalar(value(0)));
        }
        let array = Array::new(ty.prim(), &self.ints(ty.shape()))?;
        let count = array.shape().into_iter().fold(1, i64::saturating_mul);
        (0..count).try_for_each(|position| array.set(position, value(position as usize)))?;
        Ok(array.into())
    }
}

/// The variables that are the size of some array.
pub(super) fn sizes(function: &Function) -> EntitySet<Var> {
    let mut sizes = EntitySet::new();
    sizes.extend(function.vars.values().flat_map(|var| var.ty.shape()).filter_map(|size| size.as_var()));
    sizes
}
