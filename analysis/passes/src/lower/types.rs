//! Between types and values.
//!
//! A value *witnesses* the variables of its type: they get their sizes and types from it, and no code is emitted. The
//! other way round, a type gives a *skeleton*, which is a value with placeholders, and an [`Extent`] for each of its
//! sizes. Measuring an extent may emit code, so we do it only when no value has the size at hand.

use lens_ir::{Atom, Message, Scalar};
use lens_semantics::{Arg, Size, Type, Var};

use super::frame::{Frame, Slot};
use super::streams::{Writes, log_of};
use super::value::{Closure, Code, TAG, Value, tag};
use super::{IntoPart, Lowered, Lowerer};

/// What a type says of one size.
#[derive(Clone, Copy)]
pub(super) struct Extent<'db> {
    source: Source<'db>,
    /// It is part of a lifted type, so a value may well have another.
    lifted: bool,
}

#[derive(Clone, Copy)]
enum Source<'db> {
    Atom(Atom),
    Size(&'db Size, Frame),
}

impl<'db> Extent<'db> {
    /// The size as the type has it, if all values of the type agree on it.
    pub fn written(&self) -> Option<(&'db Size, Frame)> {
        match self.source {
            Source::Size(size, frame) if !self.lifted => Some((size, frame)),
            _ => None,
        }
    }
}

impl<'db> Lowerer<'_, 'db> {
    /// Binds the variables of `ty` that have no value yet.
    pub(super) fn witness(&self, ty: &'db Type, value: &Value<'db>) {
        self.witness_where(ty, value, &|var| !self.session.frames.has(self.frame, var));
    }

    /// Binds the variables of `ty` in this frame, whatever they are in those around it.
    pub(super) fn witness_anew(&self, ty: &'db Type, value: &Value<'db>) {
        self.witness_where(ty, value, &|var| !self.session.frames.owns(self.frame, var));
    }

    fn witness_where(&self, ty: &'db Type, value: &Value<'db>, wanted: &dyn Fn(Var) -> bool) {
        let frames = &self.session.frames;
        match (ty, value) {
            (Type::Var(var), _) if wanted(*var) => {
                let lifted = frames.get(self.frame, *var).is_some_and(|slot| slot.is_lifted());
                frames.set(self.frame, *var, Slot::Type { model: value.clone(), lifted });
            }
            (Type::Array(size, element), Value::Array(length, rows)) => {
                match size {
                    Size::Var(var) if wanted(*var) => self.define(*var, (*length).into()),
                    Size::Expr(expr) => frames.set_size(self.frame, expr, *length),
                    _ => {}
                }
                lens_ir::deep(|| self.witness_where(element, rows, wanted));
            }
            (Type::Record(_) | Type::Sum(_), _) => lens_ir::deep(|| {
                ty.parts().zip(value.components()).for_each(|(ty, part)| self.witness_where(ty, part, wanted));
            }),
            _ => {}
        }
    }

    /// A value of the type, whose leaves are zeros of the right primitive type, and the extents of its [`Value::sizes`].
    pub(super) fn skeleton(&self, ty: &'db Type) -> Lowered<(Value<'db>, Vec<Extent<'db>>)> {
        let mut extents = Vec::new();
        Ok((self.skeleton_in(ty, self.frame, false, &mut extents)?, extents))
    }

    /// The same for the type that a variable stands for.
    pub(super) fn skeleton_of(&self, slot: &Slot<'db>) -> Lowered<(Value<'db>, Vec<Extent<'db>>)> {
        let mut extents = Vec::new();
        Ok((self.slot_skeleton(slot, false, &mut extents)?, extents))
    }

    fn skeleton_in(
        &self,
        ty: &'db Type,
        frame: Frame,
        lifted: bool,
        extents: &mut Vec<Extent<'db>>,
    ) -> Lowered<Value<'db>> {
        if let Type::Array(size, _) = ty {
            extents.push(Extent { source: Source::Size(size, frame), lifted });
        }
        let mut part = |ty| lens_ir::deep(|| self.skeleton_in(ty, frame, lifted, extents));
        Ok(match ty {
            Type::Prim(prim) => Atom::from(Scalar::zero(*prim)).into(),
            Type::Array(_, element) => Value::array(0.into(), part(element)?),
            Type::Record(fields) => {
                Value::Parts(fields.iter().map(|(name, ty)| Ok((name.clone(), part(ty)?))).collect::<Lowered<_>>()?)
            }
            Type::Sum(variants) => {
                let mut parts = vec![(TAG.into(), tag(0, variants.len()).into())];
                for (name, types) in variants.iter() {
                    parts.push((name.clone(), Value::tuple(types.iter().map(&mut part).collect::<Lowered<Vec<_>>>()?)));
                }
                Value::Parts(parts.into())
            }
            Type::Function(arrow) => {
                Closure { scope: Some(frame), ..Closure::new(Code::Blank(arrow), Vec::new()) }.into()
            }
            Type::Var(var) => match self.session.frames.get(frame, *var) {
                Some(slot) => self.slot_skeleton(&slot, lifted, extents)?,
                // Nothing constrains it, so no value of it is ever made.
                None => Value::tuple([]),
            },
            Type::Abstract(accumulator) if self.session.writes.get() == Writes::ByLog => {
                let [Arg::Type(dest)] = &accumulator.args[..] else { return Err(self.bug("an abstract type")) };
                let (length, log) = (extents.len(), log_of(&self.skeleton_in(dest, frame, lifted, extents)?));
                extents[length] = Extent { source: Source::Atom(0.into()), lifted: true };
                log
            }
            // An accumulator, which is one token.
            Type::Abstract(_) => Atom::FALSE.into(),
            Type::Error => return Err(self.unresolved()),
        })
    }

    fn slot_skeleton(&self, slot: &Slot<'db>, lifted: bool, extents: &mut Vec<Extent<'db>>) -> Lowered<Value<'db>> {
        let lifted = lifted || slot.is_lifted();
        match slot {
            Slot::Pending { arg: Arg::Type(ty), frame, .. } => {
                lens_ir::deep(|| self.skeleton_in(ty, *frame, lifted, extents))
            }
            Slot::Type { model, .. } => {
                extents.extend(model.sizes().into_iter().map(|size| Extent { source: Source::Atom(size), lifted }));
                Ok(model.map_leaves(|leaf, _| self.placeholder(leaf)))
            }
            _ => Err(self.bug("a size where a type belongs")),
        }
    }

    /// What stands for a leaf in a skeleton.
    pub(super) fn placeholder(&self, leaf: Atom) -> Atom {
        if self.is_token(leaf) { Atom::FALSE } else { Scalar::zero(self.b.prim_of(leaf)).into() }
    }

    pub(super) fn is_token(&self, leaf: Atom) -> bool {
        matches!(self.b.function().ty(leaf), lens_ir::Type::Token(_))
    }

    /// Whether the size can be told here, before there is a value, and every value of the type has it.
    pub(super) fn is_fixed(&self, extent: &Extent<'db>) -> bool {
        !extent.lifted && self.is_measurable(extent)
    }

    fn is_measurable(&self, extent: &Extent<'db>) -> bool {
        match extent.source {
            Source::Atom(_) => true,
            Source::Size(size, frame) => Lowerer { frame, ..*self }.can_evaluate(size),
        }
    }

    /// The size, if it [is fixed](Lowerer::is_fixed).
    pub(super) fn measure(&self, extent: &Extent<'db>) -> Lowered<Option<Atom>> {
        self.is_fixed(extent).then(|| self.estimate(extent)).transpose()
    }

    /// The size of a blank: the type's, or 0 if any will do.
    fn estimate(&self, extent: &Extent<'db>) -> Lowered<Atom> {
        match extent.source {
            _ if !self.is_measurable(extent) => Ok(0.into()),
            Source::Atom(size) => Ok(size),
            Source::Size(size, frame) => Ok(Lowerer { frame, ..*self }.size(size)?.atom()),
        }
    }

    /// The skeleton with its sizes filled in.
    pub(super) fn model(&self, (skeleton, extents): (Value<'db>, Vec<Extent<'db>>)) -> Lowered<Value<'db>> {
        let sizes: Lowered<Vec<Atom>> = extents.iter().map(|extent| self.estimate(extent)).collect();
        Ok(skeleton.with_sizes(sizes?))
    }

    /// Some value of the type, for where it is never read.
    pub(super) fn blank(&self, ty: &'db Type) -> Lowered<Value<'db>> {
        Ok(self.scratch_like(&self.model(self.skeleton(ty)?)?))
    }

    pub(super) fn scratch_like(&self, model: &Value<'db>) -> Value<'db> {
        model.map_leaves(
            |leaf, shape| if self.is_token(leaf) { leaf } else { self.b.scratch(self.b.prim_of(leaf), shape) },
        )
    }

    /// The value, with the IR's type of each leaf naming the same sizes as the arrays around it.
    pub(super) fn fitted(&self, value: &Value<'db>) -> Value<'db> {
        value.map_leaves(|leaf, shape| self.b.coerce(leaf, shape))
    }

    /// A variable for each leaf of a model, which nothing binds yet.
    pub(super) fn declare_like(&self, model: &Value<'db>) -> Value<'db> {
        model.map_leaves(|leaf, shape| self.b.declare("", self.leaf_type(leaf, shape)).into())
    }

    pub(super) fn leaf_type(&self, leaf: Atom, shape: &[Atom]) -> lens_ir::Type {
        if self.is_token(leaf) {
            self.b.ty(leaf)
        } else {
            lens_ir::Type::of(self.b.prim_of(leaf), shape.iter().copied())
        }
    }

    /// The value with the sizes that the type fixes.
    pub(super) fn resized(&self, value: &Value<'db>, ty: &'db Type) -> Lowered<Value<'db>> {
        let mut sizes = value.sizes();
        for (size, extent) in sizes.iter_mut().zip(self.skeleton(ty)?.1) {
            *size = self.measure(&extent)?.unwrap_or(*size);
        }
        Ok(value.with_sizes(sizes))
    }

    /// `value :> ty`
    pub(super) fn coerce(&self, value: &Value<'db>, ty: &'db Type) -> Lowered<Value<'db>> {
        let wanted = self.resized(value, ty)?;
        let check = self.check_sizes(value, &wanted, "A value of shape ", " cannot match shape of type ");
        self.under(check, || Ok(self.fitted(&wanted)))
    }

    /// Checks that two values have equal sizes. The message quotes the type of each after its piece of text.
    pub(super) fn check_sizes(&self, value: &Value<'db>, wanted: &Value<'db>, first: &str, second: &str) -> Atom {
        let message = || {
            let mut message = Message(Vec::new());
            for (text, value) in [(first, value), (second, wanted)] {
                message.0.extend([text, "\""].map(IntoPart::into_part));
                self.describe(value, &mut message);
                message.0.push("\"".into_part());
            }
            message.0.push(".".into_part());
            message
        };
        self.check(|| self.all_equal(&value.sizes(), &wanted.sizes()), message)
    }

    pub(super) fn all_equal(&self, left: &[Atom], right: &[Atom]) -> Atom {
        left.iter().zip(right).fold(Atom::TRUE, |all, (&a, &b)| self.b.and(all, self.b.eq(a, b)))
    }

    fn describe(&self, value: &Value<'db>, message: &mut Message<Atom>) {
        match value {
            Value::Leaf(leaf) => message.0.push(<&str>::from(self.b.prim_of(self.placeholder(*leaf))).into_part()),
            Value::Array(length, rows) => {
                message.0.extend(super::message!["[", *length, "]"].0);
                lens_ir::deep(|| self.describe(rows, message));
            }
            Value::Parts(_) => {
                message.0.push("(".into_part());
                for (position, part) in value.components().enumerate() {
                    message.0.extend((position > 0).then(|| ", ".into_part()));
                    lens_ir::deep(|| self.describe(part, message));
                }
                message.0.push(")".into_part());
            }
            Value::Function(_) => message.0.push("_".into_part()),
        }
    }
}
