//! What an expression evaluates to while it is lowered.
//!
//! A value is a tree in the shape of its type. Its *leaves* are the IR's scalars, arrays and tokens, and its *sizes* are
//! the lengths of its arrays. An array of records is held as a record of arrays, so `[n](i32, [m]f32)` is
//! `Array(n, (Leaf(a), Array(m, Leaf(b))))` with `a: [n]i32` and `b: [n][m]f32`, and `[n]()` has a size but no leaf.

use std::rc::Rc;

use lens_ir::{Atom, Scalar, Shape, SourceType};
use lens_semantics::{Arrow, Size, Stars, Var, compare_fields, tuple_field};
use lens_syntax::{ExprId, Function};
use smol_str::SmolStr;

use super::UnitId;
use super::frame::{Frame, Slot};
use super::intrinsics::Intrinsic;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Value<'db> {
    Leaf(Atom),
    /// The length, and the *rows*: a value shaped like one row, each of whose leaves has that dimension in front.
    Array(Atom, Rc<Value<'db>>),
    /// A record, in the order of its type's fields. Or a sum: its [`TAG`], then a tuple for each constructor.
    Parts(Rc<[(SmolStr, Value<'db>)]>),
    Function(Rc<Closure<'db>>),
}

/// The name of a sum's first part, which numbers the constructor in use. The others' payloads are [not read](super::sums).
pub(super) const TAG: &str = "#";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Closure<'db> {
    pub code: Code<'db>,
    /// Where the free variables are. A top-level function has none, nor does a sealed closure.
    pub scope: Option<Frame>,
    /// The type and size arguments, and the free variables of a sealed closure.
    pub bindings: Vec<(Var, Slot<'db>)>,
    /// Those given so far. The code runs when it has them all.
    pub args: Vec<Value<'db>>,
    /// It was written under `#[unsafe]`.
    pub unchecked: bool,
    /// It is called [at most once](super::sharing).
    pub is_sole: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Code<'db> {
    /// The unit's own function.
    Global(UnitId),
    Local(UnitId, &'db Function),
    Lambda(UnitId, ExprId),
    /// `(.f[i])`. Takes the indices, then the operand.
    Path(UnitId, ExprId),
    /// A function in a size, by the number of its parameter, and its body.
    InSize(u32, &'db Size),
    /// `(op right)`. Takes `op`, `right` and the left operand.
    RightSection,
    /// Takes a check, a function, and the argument to apply it to under that check.
    Checked,
    /// A hole, or the payload of a constructor that is not in use.
    Blank(&'db Arrow),
    Intrinsic(Intrinsic),
}

/// What an atom is to the value that holds it.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Size,
    /// With the sizes of the arrays around it, outermost first.
    Leaf(&'a [Atom]),
}

pub(super) type Mapper<'a> = dyn FnMut(Atom, Role<'_>) -> Atom + 'a;

impl<'db> Closure<'db> {
    /// Of code without free variables.
    pub fn new(code: Code<'db>, args: Vec<Value<'db>>) -> Closure<'db> {
        Closure { code, scope: None, bindings: Vec::new(), args, unchecked: false, is_sole: false }
    }

    pub fn checked(check: Atom, function: &Rc<Closure<'db>>) -> Closure<'db> {
        let args = vec![check.into(), Value::Function(function.clone())];
        Closure { is_sole: function.is_sole, ..Closure::new(Code::Checked, args) }
    }
}

impl From<Atom> for Value<'_> {
    fn from(atom: Atom) -> Self {
        Value::Leaf(atom)
    }
}

impl<'db> From<Closure<'db>> for Value<'db> {
    fn from(closure: Closure<'db>) -> Self {
        Value::Function(Rc::new(closure))
    }
}

/// The tag of constructor `number` out of `count`.
pub(super) fn tag(number: usize, count: usize) -> Atom {
    Scalar::from_int(SourceType::tag(count), number as i128).into()
}

impl<'db> Value<'db> {
    pub fn array(length: Atom, rows: impl Into<Value<'db>>) -> Value<'db> {
        Value::Array(length, Rc::new(rows.into()))
    }

    /// One array around `rows` for each size.
    pub fn arrays(shape: &[Atom], rows: Value<'db>) -> Value<'db> {
        shape.iter().rfold(rows, |rows, &size| Value::array(size, rows))
    }

    pub fn tuple(parts: impl IntoIterator<Item = Value<'db>>) -> Value<'db> {
        Value::Parts(parts.into_iter().enumerate().map(|(position, part)| (tuple_field(position), part)).collect())
    }

    pub fn record(mut fields: Vec<(SmolStr, Value<'db>)>) -> Value<'db> {
        fields.sort_by(|a, b| compare_fields(&a.0, &b.0));
        Value::Parts(fields.into())
    }

    #[track_caller]
    pub fn atom(&self) -> Atom {
        let Value::Leaf(atom) = self else { panic!("a compound value where a scalar belongs") };
        *atom
    }

    /// The length and the rows.
    #[track_caller]
    pub fn as_array(&self) -> (Atom, &Value<'db>) {
        let Value::Array(length, rows) = self else { panic!("another value where an array belongs") };
        (*length, rows)
    }

    /// The outer `rank` sizes, and the rows inside them.
    pub fn peel(&self, rank: usize) -> (Shape, &Value<'db>) {
        let mut rows = self;
        let sizes = (0..rank).map(|_| {
            let length;
            (length, rows) = rows.as_array();
            length
        });
        (sizes.collect(), rows)
    }

    #[track_caller]
    pub fn parts(&self) -> &[(SmolStr, Value<'db>)] {
        let Value::Parts(parts) = self else { panic!("another value where a record or a sum belongs") };
        parts
    }

    /// Which of the [`Value::parts`] is this field or constructor.
    pub fn position(&self, name: &str) -> usize {
        self.parts().iter().position(|part| part.0 == name).expect("a field that the type has")
    }

    /// A field, or a constructor's payload.
    pub fn part(&self, name: &str) -> &Value<'db> {
        &self.parts()[self.position(name)].1
    }

    pub fn with_part(&self, name: &str, value: Value<'db>) -> Value<'db> {
        let mut parts = self.parts().to_vec();
        parts[self.position(name)].1 = value;
        Value::Parts(parts.into())
    }

    pub fn is_sum(&self) -> bool {
        matches!(self, Value::Parts(parts) if parts.first().is_some_and(|part| part.0 == TAG))
    }

    /// The tag that this sum has when it is the named constructor.
    pub fn tag_of(&self, constructor: &str) -> Atom {
        tag(self.position(constructor) - 1, self.parts().len() - 1)
    }

    /// What corresponds to the [`Type::parts`](lens_semantics::Type::parts) of a record or a sum.
    pub fn components(&self) -> impl Iterator<Item = &Value<'db>> {
        let (fields, variants) = if self.is_sum() { (&[][..], &self.parts()[1..]) } else { (self.parts(), &[][..]) };
        fields.iter().chain(variants.iter().flat_map(|variant| variant.1.parts())).map(|part| &part.1)
    }

    /// Replaces each size and leaf, outermost and leftmost first, and each function.
    pub fn rebuild(
        &self,
        around: &mut Shape,
        atom: &mut Mapper<'_>,
        function: &mut dyn FnMut(&Rc<Closure<'db>>, &mut Mapper<'_>) -> Value<'db>,
    ) -> Value<'db> {
        match self {
            Value::Leaf(leaf) => atom(*leaf, Role::Leaf(around)).into(),
            Value::Array(length, rows) => {
                let length = atom(*length, Role::Size);
                around.push(length);
                let rows = lens_ir::deep(|| rows.rebuild(around, atom, function));
                around.pop();
                Value::array(length, rows)
            }
            Value::Parts(parts) => lens_ir::deep(|| {
                Value::Parts(parts.iter().map(|it| (it.0.clone(), it.1.rebuild(around, atom, function))).collect())
            }),
            Value::Function(closure) => function(closure, atom),
        }
    }

    /// Replaces each size and leaf that is not inside a function.
    pub fn map(&self, mut atom: impl FnMut(Atom, Role<'_>) -> Atom) -> Value<'db> {
        self.rebuild(&mut Shape::new(), &mut atom, &mut |closure, _| Value::Function(closure.clone()))
    }

    /// Gives `leaf` each leaf, with the sizes around it.
    pub fn map_leaves(&self, mut leaf: impl FnMut(Atom, &[Atom]) -> Atom) -> Value<'db> {
        self.map(|atom, role| if let Role::Leaf(shape) = role { leaf(atom, shape) } else { atom })
    }

    pub fn map_sizes(&self, mut size: impl FnMut(Atom) -> Atom) -> Value<'db> {
        self.map(|atom, role| if let Role::Size = role { size(atom) } else { atom })
    }

    pub fn map_functions(&self, mut function: impl FnMut(&Rc<Closure<'db>>) -> Closure<'db>) -> Value<'db> {
        self.rebuild(&mut Shape::new(), &mut |atom, _| atom, &mut |closure, _| function(closure).into())
    }

    /// This value and all below it, in the order of [`Value::map`].
    pub fn nodes(&self) -> impl Iterator<Item = &Value<'db>> {
        let mut pending = smallvec::SmallVec::<[_; 8]>::from_elem(self, 1);
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            match node {
                Value::Array(_, rows) => pending.push(rows),
                Value::Parts(parts) => pending.extend(parts.iter().rev().map(|part| &part.1)),
                Value::Leaf(_) | Value::Function(_) => {}
            }
            Some(node)
        })
    }

    pub fn leaves(&self) -> Vec<Atom> {
        self.nodes().filter_map(|node| if let Value::Leaf(leaf) = node { Some(*leaf) } else { None }).collect()
    }

    pub fn sizes(&self) -> Vec<Atom> {
        self.nodes().filter_map(|node| if let Value::Array(length, _) = node { Some(*length) } else { None }).collect()
    }

    pub fn has_function(&self) -> bool {
        self.nodes().any(|node| matches!(node, Value::Function(_)))
    }

    pub fn with_leaves(&self, leaves: impl IntoIterator<Item = Atom>) -> Value<'db> {
        let mut leaves = leaves.into_iter();
        self.map_leaves(|_, _| leaves.next().expect("an atom for each leaf"))
    }

    pub fn with_sizes(&self, sizes: impl IntoIterator<Item = Atom>) -> Value<'db> {
        let mut sizes = sizes.into_iter();
        self.map_sizes(|_| sizes.next().expect("an atom for each size"))
    }

    /// The leaves under a `*`.
    pub fn starred(&self, stars: &Stars) -> Vec<Atom> {
        match stars {
            Stars::None => Vec::new(),
            Stars::All => self.leaves(),
            Stars::Parts(parts) => self.components().zip(&**parts).flat_map(|(it, stars)| it.starred(stars)).collect(),
        }
    }
}
