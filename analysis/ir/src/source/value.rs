//! Flat values, seen as the source value that they make up: its parts, and its text.

use std::fmt::{self, Write};

use smol_str::SmolStr;

use super::SourceType;
use crate::{Scalar, Value, deep};

/// A value, or a part of one. A flat value may lack its later elements, which are then shown as `…`.
#[derive(Clone, Copy)]
pub struct SourceValue<'a> {
    pub ty: &'a SourceType,
    /// Those of the type, with the dimensions of the arrays that it is a part of.
    flat: &'a [Value],
    /// How many such dimensions there are, and its row-major position in them.
    depth: usize,
    position: usize,
}

impl<'a> SourceValue<'a> {
    /// There are as many flat values as the type [has](SourceType::width).
    #[track_caller]
    pub fn new(ty: &'a SourceType, flat: &'a [Value]) -> SourceValue<'a> {
        assert_eq!(flat.len(), ty.width(), "the flat values of {ty}");
        SourceValue { ty, flat, depth: 0, position: 0 }
    }

    /// Its flat values, which also hold the other rows of any arrays around it.
    pub fn flat(self) -> &'a [Value] {
        self.flat
    }

    pub fn scalar(self) -> Option<Scalar> {
        matches!(self.ty, SourceType::Prim(_)).then(|| self.first_element())?
    }

    /// Of an array.
    pub fn length(self) -> Option<u64> {
        matches!(self.ty, SourceType::Array(_)).then(|| self.flat[0].shape[self.depth])
    }

    /// Nothing unless it is an array that has this row.
    pub fn row(self, index: u64) -> Option<SourceValue<'a>> {
        let (SourceType::Array(ty), length) = (self.ty, self.length()?) else { return None };
        let position = self.position.saturating_mul(length as usize).saturating_add(index as usize);
        (index < length).then_some(SourceValue { ty, depth: self.depth + 1, position, ..self })
    }

    /// A record's, in order. Any other value has none.
    pub fn fields(self) -> impl Iterator<Item = (&'a SmolStr, SourceValue<'a>)> {
        let fields = if let SourceType::Record(fields) = self.ty { &fields[..] } else { &[] };
        fields.iter().map(|field| &field.0).zip(self.parts(0, fields.iter().map(|field| &field.1)))
    }

    /// The constructor that a sum has, and its payload.
    pub fn variant(self) -> Option<(&'a SmolStr, Vec<SourceValue<'a>>)> {
        let SourceType::Sum(variants) = self.ty else { return None };
        let number = self.first_element()?.bits() as usize;
        let (name, payload) = variants.get(number)?;
        let earlier: usize = variants[..number].iter().flat_map(|variant| &variant.1).map(SourceType::width).sum();
        Some((name, self.parts(1 + earlier, payload).collect()))
    }

    /// See [`SourceType::components`].
    pub fn components(self) -> Vec<SourceValue<'a>> {
        self.parts(0, self.ty.components()).collect()
    }

    /// As Futhark, with its sizes: `[3]{x: f32, y: f32}`.
    pub fn type_name(self) -> String {
        let (mut name, size) = (String::new(), |flat: usize, depth: usize| self.flat[flat].shape.get(depth).copied());
        self.ty.write(&mut name, &size, 0, self.depth).expect("a string takes any text");
        name
    }

    /// As Futhark. Each outermost array stops after `limit` elements.
    pub fn text(self, limit: Option<usize>) -> String {
        let mut text = String::new();
        self.write(&mut text, limit.unwrap_or(usize::MAX), None, false).expect("a string takes any text");
        text
    }

    fn first_element(self) -> Option<Scalar> {
        (self.position < self.flat[0].len()).then(|| self.flat[0].get(self.position))
    }

    fn parts(
        self,
        skipped: usize,
        types: impl IntoIterator<Item = &'a SourceType>,
    ) -> impl Iterator<Item = SourceValue<'a>> {
        let mut rest = &self.flat[skipped..];
        types.into_iter().map(move |ty| {
            let flat = rest.split_off(..ty.width()).expect("a flat value for each part");
            SourceValue { ty, flat, ..self }
        })
    }

    fn has_no_element(self) -> bool {
        std::iter::successors(Some(self), |array| array.row(0)).any(|array| array.length() == Some(0))
    }

    /// `left` counts down the elements of the outermost array around it.
    fn write(self, out: &mut impl Write, limit: usize, mut left: Option<&mut usize>, is_operand: bool) -> fmt::Result {
        match self.ty {
            SourceType::Prim(_) => match self.scalar() {
                Some(scalar) if is_operand && scalar.to_string().starts_with('-') => write!(out, "({scalar})"),
                Some(scalar) => write!(out, "{scalar}"),
                None => out.write_str("…"),
            },
            SourceType::Array(_) if self.has_no_element() => write!(out, "empty({})", self.type_name()),
            SourceType::Array(_) => deep(|| self.write_rows(out, left.unwrap_or(&mut { limit }))),
            SourceType::Record(_) => {
                let is_tuple = self.ty.is_tuple();
                out.write_str(if is_tuple { "(" } else { "{" })?;
                for (position, (name, field)) in self.fields().enumerate() {
                    out.write_str(if position > 0 { ", " } else { "" })?;
                    if !is_tuple {
                        write!(out, "{name} = ")?;
                    }
                    deep(|| field.write(out, limit, left.as_deref_mut(), false))?;
                }
                out.write_str(if is_tuple { ")" } else { "}" })
            }
            SourceType::Sum(_) => {
                let Some((name, payload)) = self.variant() else { return out.write_str("…") };
                let is_bracketed = is_operand && !payload.is_empty();
                write!(out, "{}#{name}", if is_bracketed { "(" } else { "" })?;
                for part in payload {
                    out.write_str(" ")?;
                    deep(|| part.write(out, limit, left.as_deref_mut(), true))?;
                }
                out.write_str(if is_bracketed { ")" } else { "" })
            }
            SourceType::Opaque(word) => write!(out, "<{word}>"),
        }
    }

    fn write_rows(self, out: &mut impl Write, left: &mut usize) -> fmt::Result {
        out.write_str("[")?;
        for (index, row) in (0..).map_while(|index| Some((index, self.row(index)?))) {
            out.write_str(if index > 0 { ", " } else { "" })?;
            let before = *left;
            let is_missing =
                row.ty.width() > 0 && row.depth == row.flat[0].shape.len() && row.first_element().is_none();
            if before == 0 || is_missing {
                *left = 0;
                out.write_str("…")?;
                break;
            }
            row.write(out, before, Some(left), false)?;
            // A row counts as one element, unless arrays in it have counted for more.
            *left = (*left).min(before - 1);
        }
        out.write_str("]")
    }
}

/// All of it, as Futhark.
impl fmt::Display for SourceValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, usize::MAX, None, false)
    }
}
