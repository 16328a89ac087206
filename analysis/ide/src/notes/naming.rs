//! How sizes and arrays are written in the user's names.

use itertools::Itertools;
use lens_ir::{Atom, Function, Prim, Size, Var};

/// A size in the user's names, as in `4·m·(n / 2)`.
pub(crate) fn formula(function: &Function, size: &Size) -> String {
    function.formula(size).to_string()
}

/// A formula that can stand beside a `·` or `×`.
pub(crate) fn factor(function: &Function, size: &Size) -> String {
    function.formula(size).factor().into()
}

pub(crate) fn bytes_of(element: Prim, extents: &[Atom]) -> Size {
    extents.iter().copied().product::<Size>() * &Size::from(element.bytes() as i64)
}

/// As in `[n][m]f32`.
pub(crate) fn array_type(function: &Function, array: Var) -> String {
    let sizes = function.shape(array).iter().map(|&size| format!("[{}]", formula(function, &size.into())));
    format!("{}{}", sizes.format(""), function.ty(array).prim())
}

/// As in "`xs`", or "the array" if the source does not name it.
pub(super) fn array_name(name: &str) -> String {
    name_or(name, "the array")
}

pub(super) fn name_or(name: &str, words: &str) -> String {
    if name.is_empty() { words.to_owned() } else { format!("`{name}`") }
}

/// As in "`xs : [n]f32`".
pub(super) fn declaration(function: &Function, array: Var) -> String {
    let (name, ty) = (function[array].name.in_source(), array_type(function, array));
    if name.is_empty() { format!("`{ty}`") } else { format!("`{name} : {ty}`") }
}
