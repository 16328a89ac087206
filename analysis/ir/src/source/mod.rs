//! Values as the source has them: records, sums and arrays of those, which the IR takes apart.
//!
//! A value lies in a list of *flat* [`Value`]s, as its [`SourceType`] says:
//!
//! - A scalar is one, and a record is those of its fields, in order.
//! - A sum is a tag, which numbers the constructor in use, and then the payloads of all constructors.
//! - An array is those of its element, each with one more dimension in front. If the element has none, as in `[n]()`,
//!   the array is one array of `bool`s, of which only the shape counts.

#[cfg(test)]
mod tests;
mod value;

use std::fmt;

use lens_syntax::Prim;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub use self::value::SourceValue;
use crate::{Port, Value, deep};

/// A type without its sizes, and with every abstract type resolved.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SourceType {
    Prim(Prim),
    Array(Box<SourceType>),
    /// A tuple has the fields `0`, `1` and so on.
    Record(Vec<(SmolStr, SourceType)>),
    Sum(Vec<(SmolStr, Vec<SourceType>)>),
    /// What has no flat values to show, by the word for it, such as `function`.
    Opaque(SmolStr),
}

/// The empty tuple.
impl Default for SourceType {
    fn default() -> SourceType {
        SourceType::Record(Vec::new())
    }
}

impl SourceType {
    /// The type of one flat value.
    pub fn plain(prim: Prim, rank: usize) -> SourceType {
        (0..rank).fold(SourceType::Prim(prim), |element, _| SourceType::Array(Box::new(element)))
    }

    pub fn tuple(parts: impl IntoIterator<Item = SourceType>) -> SourceType {
        SourceType::Record(parts.into_iter().enumerate().map(|(at, part)| (at.to_string().into(), part)).collect())
    }

    /// The type of the tag of a sum with so many constructors.
    pub fn tag(constructors: usize) -> Prim {
        if constructors <= 256 { Prim::U8 } else { Prim::U32 }
    }

    /// Whether it is a scalar, or an array of them.
    pub fn is_plain(&self) -> bool {
        matches!(self.element(), SourceType::Prim(_))
    }

    pub fn is_tuple(&self) -> bool {
        let is_numbered = |(position, field): (usize, &(SmolStr, SourceType))| field.0.parse() == Ok(position);
        matches!(self, SourceType::Record(fields) if fields.len() != 1 && fields.iter().enumerate().all(is_numbered))
    }

    /// What is inside all of its dimensions.
    pub fn element(&self) -> &SourceType {
        let mut element = self;
        while let SourceType::Array(rows) = element {
            element = rows;
        }
        element
    }

    /// The number of its flat values.
    pub fn width(&self) -> usize {
        match self {
            SourceType::Prim(_) => 1,
            SourceType::Array(_) => self.element().width().max(1),
            SourceType::Record(fields) => deep(|| fields.iter().map(|field| field.1.width()).sum()),
            SourceType::Sum(variants) => {
                deep(|| 1 + variants.iter().flat_map(|it| &it.1).map(Self::width).sum::<usize>())
            }
            SourceType::Opaque(_) => 0,
        }
    }

    /// The types of its flat values.
    pub fn ports(&self) -> Vec<Port> {
        let mut ports = Vec::new();
        self.add_ports(0, &mut ports);
        ports
    }

    /// Whether these can be the flat values of a value of this type.
    pub fn fits(&self, flat: &[Value]) -> bool {
        flat.iter().map(|value| (value.prim, value.shape.len())).eq(self.ports().iter().map(|it| (it.prim, it.rank)))
    }

    fn add_ports(&self, rank: usize, ports: &mut Vec<Port>) {
        deep(|| match self {
            SourceType::Prim(prim) => ports.push(Port { prim: *prim, rank, constructors: None }),
            SourceType::Array(rows) => {
                let earlier = ports.len();
                rows.add_ports(rank + 1, ports);
                if ports.len() == earlier {
                    ports.push(Port { prim: Prim::Bool, rank: rank + 1, constructors: None });
                }
            }
            SourceType::Record(fields) => fields.iter().for_each(|field| field.1.add_ports(rank, ports)),
            SourceType::Sum(variants) => {
                ports.push(Port { prim: SourceType::tag(variants.len()), rank, constructors: Some(variants.len()) });
                variants.iter().flat_map(|variant| &variant.1).for_each(|part| part.add_ports(rank, ports));
            }
            SourceType::Opaque(_) => {}
        })
    }

    /// What is left once tuples are taken apart, as they are in a program's output.
    pub fn components(&self) -> Vec<&SourceType> {
        match self {
            SourceType::Record(fields) if self.is_tuple() => {
                deep(|| fields.iter().flat_map(|field| field.1.components()).collect())
            }
            _ => vec![self],
        }
    }

    /// `size` gives the length of an array from its first flat value's position, counted from `first`, and its depth.
    fn write(&self, out: &mut dyn fmt::Write, size: &Sizes, first: usize, depth: usize) -> fmt::Result {
        let mut next = first;
        let mut part = |out: &mut dyn fmt::Write, ty: &SourceType, skipped: usize, is_operand: bool| {
            let is_bracketed = is_operand && matches!(ty, SourceType::Sum(_));
            let depth = depth + usize::from(matches!(self, SourceType::Array(_)));
            out.write_str(if is_bracketed { "(" } else { "" })?;
            deep(|| ty.write(out, size, next + skipped, depth))?;
            next += ty.width();
            out.write_str(if is_bracketed { ")" } else { "" })
        };
        match self {
            SourceType::Prim(prim) => write!(out, "{prim}"),
            SourceType::Array(rows) => {
                write!(out, "[{}]", size(first, depth).map(|size| size.to_string()).unwrap_or_default())?;
                part(out, rows, 0, true)
            }
            SourceType::Record(fields) => {
                let is_tuple = self.is_tuple();
                out.write_str(if is_tuple { "(" } else { "{" })?;
                for (position, (name, ty)) in fields.iter().enumerate() {
                    out.write_str(if position > 0 { ", " } else { "" })?;
                    if !is_tuple {
                        write!(out, "{name}: ")?;
                    }
                    part(out, ty, 0, false)?;
                }
                out.write_str(if is_tuple { ")" } else { "}" })
            }
            SourceType::Sum(variants) => {
                for (position, (name, payload)) in variants.iter().enumerate() {
                    write!(out, "{}#{name}", if position > 0 { " | " } else { "" })?;
                    for ty in payload {
                        out.write_str(" ")?;
                        part(out, ty, 1, true)?;
                    }
                }
                Ok(())
            }
            SourceType::Opaque(word) => write!(out, "<{word}>"),
        }
    }
}

type Sizes<'a> = dyn Fn(usize, usize) -> Option<u64> + 'a;

/// As Futhark, without sizes: `[]{x: f32, y: f32}`.
impl fmt::Display for SourceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, &|_, _| None, 0, 0)
    }
}
