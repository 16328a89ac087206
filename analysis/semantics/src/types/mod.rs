//! Types, sizes and type schemes.
//!
//! Types are structural: an abbreviation leaves no trace, and only an [`Abstract`] type has a name. Every array has a
//! [`Size`], which is an expression of type `i64`. A type *witnesses* a size when the size can be read off a value of
//! the type: it is, on its own, the length of an array that is not inside a function.

mod display;
mod limits;
mod size;
mod visit;

use std::cmp::Ordering;
use std::sync::Arc;

use cranelift_entity::{EntityRef, entity_impl};
use lens_syntax::{Lifted, NameId, Prim, SmolStr};

pub use self::display::{Printer, VarNames, precedence};
pub(crate) use self::limits::too_large;
pub use self::limits::{MAX_TYPE_PARTS, TYPE_TOO_LARGE};
pub use self::size::{Builtin, IndexKind, Size, SizeExpr, SizeOp};
pub(crate) use self::visit::{Erase, Floating, Fold, FoldFloating, MapSizes, Position, Substitution};
use crate::Module;

/// A value, size or type variable of one body or one [`Scheme`]. A binder that is written in the source has the
/// variable `Var::from(name)`; those that the checker invents come after them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(u32);
entity_impl!(Var, "v");

impl From<NameId> for Var {
    fn from(name: NameId) -> Var {
        Var::new(name.index())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of something that has been reported. It agrees with every type.
    #[default]
    Error,
    Prim(Prim),
    /// A type parameter.
    Var(Var),
    Array(Size, Arc<Type>),
    /// Sorted by [`compare_fields`]. A tuple is a record whose fields are `0`, `1` and so on.
    Record(Arc<[(SmolStr, Type)]>),
    /// Sorted by constructor.
    Sum(Arc<[(SmolStr, Box<[Type]>)]>),
    Function(Arc<Arrow>),
    Abstract(Arc<Abstract>),
}

/// `(name: param) -> ?exists. result`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arrow {
    /// Stands for the argument in the sizes of the result.
    pub name: Option<Var>,
    pub param: Type,
    /// The parts of the argument that are declared consumed.
    pub consumed: Stars,
    /// Sizes of the result that each call decides anew.
    pub exists: Box<[Var]>,
    pub result: Type,
    /// The parts of the result that alias nothing.
    pub fresh: Stars,
}

/// A type whose definition a module type hides, applied to its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Abstract {
    pub module: Module,
    pub name: SmolStr,
    pub lifted: Lifted,
    pub args: Box<[Arg]>,
}

/// Which parts of a type carry a `*`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Stars {
    #[default]
    None,
    All,
    /// One for each of the [`Type::parts`] of a record or sum; not all of them are `None`.
    Parts(Arc<[Stars]>),
}

/// What a [`Param`] is instantiated with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Arg {
    Size(Size),
    Type(Type),
}

/// A size or type parameter, written or inferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Param {
    Size(Var),
    Type(Var, Lifted),
}

/// A type with its quantifiers: `params. ?exists. ty`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Generic {
    pub params: Box<[Param]>,
    /// Only a constant or a type abbreviation has these; a function's are in its last [`Arrow`].
    pub exists: Box<[Var]>,
    pub ty: Type,
}

/// The type of a value, or the definition of a type, in a form that is independent of any body: its variables are
/// numbered from zero in order of appearance, the parameters first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scheme {
    pub generic: Generic,
    /// By variable. The name of an invented one is empty.
    pub names: Arc<[SmolStr]>,
}

/// What a type's name stands for. The scheme of an abstract type is that type, applied to its parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypeDef {
    pub scheme: Scheme,
    pub lifted: Lifted,
    pub stars: Stars,
}

/// Numbered fields come first, by value, so that a tuple's components are in order.
pub fn compare_fields(a: &str, b: &str) -> Ordering {
    let key = |field: &str| if field.starts_with(|c: char| c.is_ascii_digit()) { field.len() } else { usize::MAX };
    key(a).cmp(&key(b)).then_with(|| a.cmp(b))
}

/// The name of a tuple's component.
pub fn tuple_field(position: usize) -> SmolStr {
    // Tuples are made all the time, and formatting is slow.
    const FIRST: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
    FIRST.get(position).map_or_else(|| smol_str::format_smolstr!("{position}"), |name| SmolStr::new_inline(name))
}

pub(crate) fn is_tuple<'a>(fields: impl ExactSizeIterator<Item = &'a SmolStr>) -> bool {
    fields.len() != 1 && fields.enumerate().all(|(position, name)| *name == tuple_field(position))
}

impl Type {
    pub const BOOL: Type = Type::Prim(Prim::Bool);
    pub const I64: Type = Type::Prim(Prim::I64);

    pub fn array(size: Size, element: Type) -> Type {
        Type::Array(size, Arc::new(element))
    }

    pub fn tuple(parts: impl IntoIterator<Item = Type>) -> Type {
        Type::Record(parts.into_iter().enumerate().map(|(position, part)| (tuple_field(position), part)).collect())
    }

    /// Of two fields with one name, the first counts.
    pub fn record(mut fields: Vec<(SmolStr, Type)>) -> Type {
        fields.sort_by(|a, b| compare_fields(&a.0, &b.0));
        fields.dedup_by(|a, b| a.0 == b.0);
        Type::Record(fields.into())
    }

    pub fn sum(mut variants: Vec<(SmolStr, Box<[Type]>)>) -> Type {
        variants.sort_by(|a, b| a.0.cmp(&b.0));
        variants.dedup_by(|a, b| a.0 == b.0);
        Type::Sum(variants.into())
    }

    /// A function whose result does not depend on its argument, and which consumes nothing.
    pub fn function(param: Type, result: Type) -> Type {
        Arrow::new(param, result).into()
    }

    pub fn field(&self, name: &str) -> Option<&Type> {
        let Type::Record(fields) = self else { return None };
        fields.binary_search_by(|field| compare_fields(&field.0, name)).ok().map(|at| &fields[at].1)
    }

    pub fn payload(&self, constructor: &str) -> Option<&[Type]> {
        let Type::Sum(variants) = self else { return None };
        variants.binary_search_by(|variant| variant.0.as_str().cmp(constructor)).ok().map(|at| &*variants[at].1)
    }

    /// The fields of a record, or the payloads of all the constructors of a sum, in order.
    pub fn parts(&self) -> impl Iterator<Item = &Type> {
        let fields = if let Type::Record(fields) = self { &fields[..] } else { &[] };
        let variants = if let Type::Sum(variants) = self { &variants[..] } else { &[] };
        fields.iter().map(|field| &field.1).chain(variants.iter().flat_map(|variant| &variant.1))
    }

    /// The same record or sum with other [`Type::parts`].
    pub(crate) fn with_parts(&self, parts: Vec<Type>) -> Type {
        let mut parts = parts.into_iter();
        match self {
            Type::Record(fields) => Type::Record(fields.iter().map(|field| field.0.clone()).zip(parts).collect()),
            Type::Sum(variants) => Type::Sum(
                variants.iter().map(|(name, old)| (name.clone(), parts.by_ref().take(old.len()).collect())).collect(),
            ),
            _ => self.clone(),
        }
    }

    /// Whether both are records with the same fields, or sums with the same constructors and payload lengths.
    pub(crate) fn has_layout_of(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Record(a), Type::Record(b)) => a.iter().map(|field| &field.0).eq(b.iter().map(|field| &field.0)),
            (Type::Sum(a), Type::Sum(b)) => {
                a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| a.0 == b.0 && a.1.len() == b.1.len())
            }
            _ => false,
        }
    }

    /// A quick test that is enough, but not needed, for two large types to be equal.
    pub(crate) fn is_identical(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Record(a), Type::Record(b)) => Arc::ptr_eq(a, b),
            (Type::Sum(a), Type::Sum(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// The arrows of a curried function, outermost first.
    pub fn arrows(&self) -> impl Iterator<Item = &Arrow> {
        std::iter::successors(self.as_arrow(), |arrow| arrow.result.as_arrow())
    }

    pub fn as_arrow(&self) -> Option<&Arrow> {
        if let Type::Function(arrow) = self { Some(arrow) } else { None }
    }
}

impl Arrow {
    pub fn new(param: Type, result: Type) -> Arrow {
        Arrow { name: None, param, consumed: Stars::None, exists: Box::default(), result, fresh: Stars::None }
    }
}

impl From<Arrow> for Type {
    fn from(arrow: Arrow) -> Type {
        Type::Function(Arc::new(arrow))
    }
}

impl Stars {
    pub fn from_parts(parts: impl IntoIterator<Item = Stars>) -> Stars {
        let parts: Vec<Stars> = parts.into_iter().collect();
        if parts.iter().any(Stars::any) { Stars::Parts(parts.into()) } else { Stars::None }
    }

    pub fn any(&self) -> bool {
        *self != Stars::None
    }

    /// The stars of one of the [`Type::parts`].
    pub fn part(&self, position: usize) -> &Stars {
        match self {
            Stars::Parts(parts) => parts.get(position).unwrap_or(&Stars::None),
            whole => whole,
        }
    }
}

impl Param {
    pub fn var(self) -> Var {
        let (Param::Size(var) | Param::Type(var, _)) = self;
        var
    }

    pub(crate) fn renamed(self, var: Var) -> Param {
        match self {
            Param::Size(_) => Param::Size(var),
            Param::Type(_, lifted) => Param::Type(var, lifted),
        }
    }

    /// The argument that instantiates the parameter with itself.
    pub fn as_arg(self) -> Arg {
        match self {
            Param::Size(var) => Arg::Size(Size::Var(var)),
            Param::Type(var, _) => Arg::Type(Type::Var(var)),
        }
    }
}

impl From<lens_syntax::TypeParam> for Param {
    fn from(param: lens_syntax::TypeParam) -> Param {
        match param {
            lens_syntax::TypeParam::Size(name) => Param::Size(name.into()),
            lens_syntax::TypeParam::Type(name, lifted) => Param::Type(name.into(), lifted),
        }
    }
}
