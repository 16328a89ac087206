//! The elements of a SOAC as the source sees them. The payload of a constructor that is not in use is no part of one.

use smallvec::SmallVec;

use crate::interpret::Datum;
use crate::{Prim, Scalar, SourceType, SourceValue, Value, deep};

/// A longer array is printed only so far.
const MAX_PRINTED: usize = 8;

/// A set of an element's components, which are its scalars and arrays. From the 64th on, they share members.
pub(super) type Components = u64;

/// How to read the elements of one SOAC, whose components are the flat values of this type.
#[derive(Clone, Copy)]
pub(super) struct Reader<'t>(pub &'t SourceType);

/// One scalar of an element.
#[derive(Clone, Copy)]
struct Reading {
    component: usize,
    value: Scalar,
    is_tag: bool,
}

type Readings = SmallVec<[Reading; 8]>;

impl Reader<'_> {
    /// The components in which two scalars at one place are not `alike`. That is all, if the constructors differ.
    pub fn differences(self, left: &[Datum], right: &[Datum], alike: impl Fn(Scalar, Scalar) -> bool) -> Components {
        let mut differences = 0;
        for (left, right) in self.readings(left).into_iter().zip(self.readings(right)) {
            if left.value != right.value && left.is_tag {
                return Components::MAX;
            }
            if left.value != right.value && !alike(left.value, right.value) {
                differences |= 1 << (left.component as u32 % Components::BITS);
            }
        }
        differences
    }

    /// That of the largest finite float in the element.
    pub fn magnitude(self, element: &[Datum]) -> f64 {
        let floats = self.readings(element).into_iter().filter(|it| it.value.prim().is_float());
        floats.map(|it| it.value.float().abs()).filter(|it| it.is_finite()).fold(0.0, f64::max)
    }

    /// Whether each of its tags names a constructor.
    pub fn is_valid(self, element: &[Datum]) -> bool {
        let ports = self.0.ports();
        let is_valid =
            |it: &Reading| ports[it.component].constructors.is_none_or(|count| it.value.bits() < count as u64);
        self.readings(element).iter().all(is_valid)
    }

    /// As Futhark.
    pub fn text(self, element: &[Datum]) -> String {
        let value = |datum: &Datum| match datum {
            Datum::Scalar(scalar) => Some(Value::from(*scalar)),
            datum => datum.array().to_value().ok(),
        };
        let flat: Option<Vec<Value>> = element.iter().map(value).collect();
        flat.map_or("…".to_owned(), |flat| SourceValue::new(self.0, &flat).text(Some(MAX_PRINTED)))
    }

    fn readings(self, element: &[Datum]) -> Readings {
        let mut walk = Walk { element, index: SmallVec::new(), readings: Readings::new() };
        walk.read(self.0, 0);
        walk.readings
    }
}

struct Walk<'e> {
    element: &'e [Datum],
    /// In the arrays around the part that is being read.
    index: SmallVec<[i64; 4]>,
    readings: Readings,
}

impl Walk<'_> {
    /// The part's flat values start at `component`.
    fn read(&mut self, ty: &SourceType, component: usize) {
        match ty {
            SourceType::Prim(_) => _ = self.scalar(component, false),
            SourceType::Array(rows) => {
                for row in 0..self.element[component].array().dims[self.index.len()].size {
                    self.index.push(row);
                    self.read(rows, component);
                    self.index.pop();
                }
            }
            SourceType::Record(fields) => self.read_parts(fields.iter().map(|field| &field.1), component),
            SourceType::Sum(variants) => {
                let number = self.scalar(component, true).map(|tag| tag.bits() as usize);
                let Some(number) = number.filter(|&number| number < variants.len()) else { return };
                let earlier: usize = variants[..number].iter().flat_map(|it| &it.1).map(SourceType::width).sum();
                self.read_parts(variants[number].1.iter(), component + 1 + earlier);
            }
            SourceType::Opaque(_) => {}
        }
    }

    fn read_parts<'t>(&mut self, parts: impl Iterator<Item = &'t SourceType>, mut component: usize) {
        for part in parts {
            deep(|| self.read(part, component));
            component += part.width();
        }
    }

    fn scalar(&mut self, component: usize, is_tag: bool) -> Option<Scalar> {
        let value = match &self.element[component] {
            Datum::Scalar(scalar) => *scalar,
            datum => datum.array().get(datum.array().position(self.index.iter().copied())?).ok()?,
        };
        self.readings.push(Reading { component, value, is_tag });
        Some(value)
    }
}

/// Whether two floats are the same number, or both NaN.
pub(super) fn are_equal_floats(left: Scalar, right: Scalar) -> bool {
    let (a, b) = (left.float(), right.float());
    left.prim().is_float() && (a == b || a.is_nan() && b.is_nan())
}

/// Whether rounding may be all that parts two finite floats, which were computed from ones of that magnitude.
pub(super) fn are_close_floats(left: Scalar, right: Scalar, magnitude: f64) -> bool {
    let tolerance = match left.prim() {
        Prim::F16 => 5e-2,
        Prim::F32 => 1e-3,
        Prim::F64 => 1e-7,
        _ => return false,
    };
    (left.float() - right.float()).abs() <= tolerance * magnitude
}
