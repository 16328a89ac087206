//! A value in a few lines: its type with its sizes, its first elements, and the range of each array of numbers.

use itertools::Itertools;
use lens_ir::{Scalar, SourceType, SourceValue, Value};

use crate::format;

/// The extremes leave out NaNs and infinities.
#[derive(Default)]
pub(super) struct ValueRange {
    pub extremes: Option<(Scalar, Scalar)>,
    nans: usize,
    infinities: usize,
}

impl ValueRange {
    pub fn of(array: &Value) -> ValueRange {
        if !array.prim.is_float() {
            return ValueRange {
                extremes: array.elements().minmax_by_key(|it| it.int()).into_option(),
                ..ValueRange::default()
            };
        }
        let mut range = ValueRange::default();
        // Each with its position, so that it can be shown in the array's own type.
        let (mut lowest, mut highest) = ((f64::INFINITY, 0), (f64::NEG_INFINITY, 0));
        for (position, number) in array.elements().map(Scalar::float).enumerate() {
            if number.is_finite() {
                if number < lowest.0 {
                    lowest = (number, position);
                }
                if number > highest.0 {
                    highest = (number, position);
                }
            } else if number.is_nan() {
                range.nans += 1;
            } else {
                range.infinities += 1;
            }
        }
        ValueRange { extremes: lowest.0.is_finite().then(|| (array.get(lowest.1), array.get(highest.1))), ..range }
    }

    pub fn words(&self, array: &Value) -> String {
        if array.prim == lens_ir::Prim::Bool {
            return format!("{} true", format::number(array.elements().filter(|it| it.is_true()).count() as i64));
        }
        let extremes = self.extremes.map(|(lowest, highest)| format!("from {lowest} to {highest}"));
        let (nans, infinities) = (format::number(self.nans as i64), format::number(self.infinities as i64));
        let oddities = match (self.nans, self.infinities) {
            (0, 0) => "no NaN or infinity".to_owned(),
            _ => format!("{nans} NaN, {infinities} infinite"),
        };
        extremes.into_iter().chain(array.prim.is_float().then_some(oddities)).join(", ")
    }
}

/// As in `xs : [3]i32 = [1i32, 2i32, 3i32]`.
pub(super) fn definition(name: &str, ty: &SourceType, flat: Option<&[Value]>, elements: usize) -> String {
    match flat.map(|flat| SourceValue::new(ty, flat)) {
        Some(value) => format!("{name} : {} = {}", value.type_name(), value.text(Some(elements))),
        None => format!("{name} : {ty} -- consumed"),
    }
}

/// A comment for each array. Those in a sum have none, since only some of their elements are in use.
pub(super) fn ranges(ty: &SourceType, flat: &[Value]) -> Vec<String> {
    let mut lines = Vec::new();
    add_ranges("", ty, flat, &mut lines);
    lines
}

fn add_ranges(path: &str, ty: &SourceType, mut flat: &[Value], lines: &mut Vec<String>) {
    match ty.element() {
        SourceType::Prim(_) if !flat[0].shape.is_empty() && !flat[0].is_empty() => {
            let label = if path.is_empty() { String::new() } else { format!("{path}: ") };
            lines.push(format!("-- {label}{}", ValueRange::of(&flat[0]).words(&flat[0])));
        }
        SourceType::Record(fields) if ty.element().width() > 0 => {
            for (name, field) in fields {
                let own = flat.split_off(..field.width()).expect("the flat values of each field");
                lens_ir::deep(|| add_ranges(&format!("{path}.{name}"), field, own, lines));
            }
        }
        _ => {}
    }
}

/// As in `[3, 7]`, or nothing for a scalar.
pub(super) fn index_text(array: &Value, mut position: usize) -> String {
    let mut index = vec![0; array.shape.len()];
    for (index, &size) in index.iter_mut().zip(&array.shape).rev() {
        (position, *index) = (position / size as usize, position % size as usize);
    }
    if index.is_empty() { String::new() } else { format!("[{}]", index.iter().join(", ")) }
}
