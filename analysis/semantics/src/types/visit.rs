//! Traversals of types and sizes: rewriting, substitution, and the questions that checking asks of them.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use lens_syntax::SmolStr;
use rustc_hash::FxHashMap;

use super::{Abstract, Arg, Arrow, Generic, Param, Scheme, Size, SizeOp, Type, Var};

/// A rewrite of types. `None` means unchanged, so that a result shares what the rewrite did not touch. An
/// implementation handles the cases that it cares about and leaves the rest to the `children` methods.
pub(crate) trait Fold: Sized {
    fn ty(&mut self, ty: &Type) -> Option<Type> {
        self.type_children(ty)
    }

    fn size(&mut self, size: &Size) -> Option<Size> {
        self.size_children(size)
    }

    fn arrow(&mut self, arrow: &Arrow) -> Option<Arrow> {
        let name = arrow.name.map(|name| self.binder(name));
        let param = self.ty(&arrow.param);
        let exists = arrow.exists.iter().map(|&var| self.binder(var)).collect();
        let result = self.ty(&arrow.result);
        arrow.rebuilt(name, param, exists, result)
    }

    /// What [`Fold::arrow`] is for a rewrite that leaves no mention of what arrows bind.
    fn arrow_without_binders(&mut self, arrow: &Arrow) -> Option<Arrow> {
        arrow.rebuilt(None, self.ty(&arrow.param), Box::default(), self.ty(&arrow.result))
    }

    /// Renames a variable where an arrow binds it.
    fn binder(&mut self, var: Var) -> Var {
        var
    }

    fn apply(&mut self, ty: &Type) -> Type {
        self.ty(ty).unwrap_or_else(|| ty.clone())
    }

    fn apply_to_size(&mut self, size: &Size) -> Size {
        self.size(size).unwrap_or_else(|| size.clone())
    }

    fn arg(&mut self, arg: &Arg) -> Option<Arg> {
        match arg {
            Arg::Size(size) => self.size(size).map(Arg::Size),
            Arg::Type(ty) => self.ty(ty).map(Arg::Type),
        }
    }

    fn apply_to_args(&mut self, args: &[Arg]) -> Box<[Arg]> {
        args.iter().map(|arg| self.arg(arg).unwrap_or_else(|| arg.clone())).collect()
    }

    fn type_children(&mut self, ty: &Type) -> Option<Type> {
        match ty {
            Type::Error | Type::Prim(_) | Type::Var(_) => None,
            Type::Array(size, element) => match (self.size(size), crate::with_stack(|| self.ty(element))) {
                (None, None) => None,
                (new_size, new_element) => Some(Type::Array(
                    new_size.unwrap_or_else(|| size.clone()),
                    new_element.map_or_else(|| element.clone(), Arc::new),
                )),
            },
            Type::Record(fields) => {
                let fields = fold_slice(fields, |(name, field)| self.ty(field).map(|field| (name.clone(), field)))?;
                Some(Type::Record(fields.into()))
            }
            Type::Sum(variants) => {
                let variants = fold_slice(variants, |(name, payload)| {
                    fold_slice(payload, |part| self.ty(part)).map(|payload| (name.clone(), payload.into()))
                })?;
                Some(Type::Sum(variants.into()))
            }
            Type::Function(arrow) => crate::with_stack(|| self.arrow(arrow)).map(Type::from),
            Type::Abstract(hidden) => {
                let args = fold_slice(&hidden.args, |arg| self.arg(arg))?.into();
                Some(Type::Abstract(Arc::new(Abstract { args, name: hidden.name.clone(), ..**hidden })))
            }
        }
    }

    fn size_children(&mut self, size: &Size) -> Option<Size> {
        let Size::Expr(expr) = size else { return None };
        let op = match &expr.op {
            SizeOp::Call(value, instance) => fold_slice(instance, |arg| self.arg(arg))
                .map(|instance| SizeOp::Call(value.clone(), Erase.apply_to_args(&instance))),
            SizeOp::Extent(ty) => self.ty(ty).map(SizeOp::Extent),
            SizeOp::Constructor(name, ty) => self.ty(ty).map(|ty| SizeOp::Constructor(name.clone(), Erase.apply(&ty))),
            _ => None,
        };
        match (op, fold_slice(&expr.args, |arg| self.size(arg))) {
            (None, None) => None,
            (op, args) => {
                Some(Size::new(op.unwrap_or_else(|| expr.op.clone()), args.unwrap_or_else(|| expr.args.to_vec())))
            }
        }
    }
}

fn fold_slice<T: Clone>(items: &[T], mut fold: impl FnMut(&T) -> Option<T>) -> Option<Vec<T>> {
    crate::with_stack(|| {
        let (first, changed) = items.iter().enumerate().find_map(|(at, item)| Some((at, fold(item)?)))?;
        let rest = items[first + 1..].iter().map(|item| fold(item).unwrap_or_else(|| item.clone()));
        Some(items[..first].iter().cloned().chain([changed]).chain(rest).collect())
    })
}

impl Arrow {
    /// This arrow with new parts, or `None` if there is nothing new in them.
    pub(crate) fn rebuilt(
        &self,
        name: Option<Var>,
        param: Option<Type>,
        exists: Box<[Var]>,
        result: Option<Type>,
    ) -> Option<Arrow> {
        (name != self.name || param.is_some() || exists != self.exists || result.is_some()).then(|| Arrow {
            name,
            param: param.unwrap_or_else(|| self.param.clone()),
            consumed: self.consumed.clone(),
            exists,
            result: result.unwrap_or_else(|| self.result.clone()),
            fresh: self.fresh.clone(),
        })
    }
}

/// Replaces variables all at once. A binder that is mapped to a variable is renamed.
#[derive(Default)]
pub(crate) struct Substitution(pub FxHashMap<Var, Arg>);

impl Substitution {
    pub fn of_sizes(pairs: impl IntoIterator<Item = (Var, Size)>) -> Substitution {
        Substitution(pairs.into_iter().map(|(var, size)| (var, Arg::Size(size))).collect())
    }

    pub fn of_params(params: &[Param], args: &[Arg]) -> Substitution {
        Substitution(params.iter().map(|param| param.var()).zip(args.iter().cloned()).collect())
    }
}

impl Fold for Substitution {
    fn ty(&mut self, ty: &Type) -> Option<Type> {
        match ty {
            _ if self.0.is_empty() => None,
            Type::Var(var) => self.0.get(var).and_then(Arg::as_type).cloned(),
            _ => self.type_children(ty),
        }
    }

    fn size(&mut self, size: &Size) -> Option<Size> {
        match size {
            Size::Var(var) => self.0.get(var).and_then(Arg::as_size).cloned(),
            _ => self.size_children(size),
        }
    }

    fn binder(&mut self, var: Var) -> Var {
        self.size(&Size::Var(var)).and_then(|size| size.as_var()).unwrap_or(var)
    }
}

/// Rewrites the size of each array, and each size argument, as a whole.
pub(crate) struct MapSizes<F>(pub F);

impl<F: FnMut(&Size) -> Option<Size>> Fold for MapSizes<F> {
    fn size(&mut self, size: &Size) -> Option<Size> {
        self.0(size)
    }
}

/// Forgets all sizes.
pub(crate) struct Erase;

impl Fold for Erase {
    fn size(&mut self, size: &Size) -> Option<Size> {
        (*size != Size::Any).then_some(Size::Any)
    }

    fn arrow(&mut self, arrow: &Arrow) -> Option<Arrow> {
        self.arrow_without_binders(arrow)
    }
}

/// Where a size stands in a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Position {
    /// A value of the type has an array of this size.
    Witness,
    /// In a type argument of an abstract type, which may or may not hold a value of that type.
    Argument,
    /// In the result of a function.
    Result,
    /// In the parameter of a function.
    Parameter,
}

impl Arg {
    pub fn as_size(&self) -> Option<&Size> {
        if let Arg::Size(size) = self { Some(size) } else { None }
    }

    pub fn as_type(&self) -> Option<&Type> {
        if let Arg::Type(ty) = self { Some(ty) } else { None }
    }
}

impl Type {
    /// Visits this type and all those in it, outermost first.
    pub(crate) fn walk(&self, visit: &mut impl FnMut(&Type, Position)) {
        self.walk_at(Position::Witness, visit);
    }

    fn walk_at(&self, at: Position, visit: &mut impl FnMut(&Type, Position)) {
        visit(self, at);
        if let Type::Error | Type::Prim(_) | Type::Var(_) = self {
            return;
        }
        crate::with_stack(|| match self {
            Type::Array(_, element) => element.walk_at(at, visit),
            Type::Function(arrow) => {
                arrow.param.walk_at(Position::Parameter, visit);
                arrow.result.walk_at(at.max(Position::Result), visit);
            }
            Type::Abstract(hidden) => {
                hidden
                    .args
                    .iter()
                    .filter_map(Arg::as_type)
                    .for_each(|arg| arg.walk_at(at.max(Position::Argument), visit));
            }
            _ => self.parts().for_each(|part| part.walk_at(at, visit)),
        });
    }

    /// Visits the size of each array, and each size argument.
    pub(crate) fn walk_sizes(&self, mut visit: impl FnMut(&Size, Position)) {
        self.walk(&mut |ty, at| match ty {
            Type::Array(size, _) => visit(size, at),
            Type::Abstract(hidden) => hidden.args.iter().filter_map(Arg::as_size).for_each(|size| visit(size, at)),
            _ => {}
        });
    }

    /// Whether this type or one in it passes the test.
    pub fn contains(&self, mut test: impl FnMut(&Type) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |ty, _| found = found || test(ty));
        found
    }

    /// The variables that the sizes mention and no arrow binds, in order of appearance, with repeats.
    pub fn free_sizes(&self) -> Vec<Var> {
        let mut free = Vec::new();
        self.walk_sizes(|size, _| size.for_each_var(&mut |var| free.push(var)));
        if !free.is_empty() {
            let bound = self.bound_sizes();
            free.retain(|var| !bound.contains(var));
        }
        free
    }

    /// The variables that the arrows in this type bind.
    pub(crate) fn bound_sizes(&self) -> Vec<Var> {
        let mut bound = Vec::new();
        self.walk(&mut |ty, _| {
            bound.extend(ty.as_arrow().into_iter().flat_map(|arrow| arrow.name.iter().chain(&arrow.exists)));
        });
        bound
    }

    pub fn mentions(&self, var: Var) -> bool {
        let mut found = false;
        self.walk_sizes(|size, _| found = found || size.mentions(|other| other == var));
        found
    }

    /// Whether the size `var` can be read off any value of this type.
    pub fn witnesses(&self, var: Var) -> bool {
        self.has_size(var, Position::Witness)
    }

    /// Whether `var` on its own is a size in this type, no deeper than `deepest`.
    pub(crate) fn has_size(&self, var: Var, deepest: Position) -> bool {
        let mut found = false;
        self.walk_sizes(|size, at| found |= at <= deepest && *size == Size::Var(var));
        found
    }

    /// The type with anonymous parameters and no existential quantifiers; the sizes are left as they are.
    pub(crate) fn without_binders(&self) -> Type {
        DropBinders.apply(self)
    }
}

impl Size {
    pub fn for_each_var(&self, visit: &mut impl FnMut(Var)) {
        match self {
            Size::Var(var) => visit(*var),
            Size::Expr(expr) => expr.args.iter().for_each(|arg| arg.for_each_var(visit)),
            Size::Any | Size::Const(_) => {}
        }
    }

    pub(crate) fn mentions(&self, mut test: impl FnMut(Var) -> bool) -> bool {
        let mut found = false;
        self.for_each_var(&mut |var| found = found || test(var));
        found
    }

    /// The number of nodes.
    pub(crate) fn weight(&self) -> usize {
        1 + if let Size::Expr(expr) = self { expr.args.iter().map(Size::weight).sum() } else { 0 }
    }
}

impl Scheme {
    /// Closes a type: renumbers its variables and forgets the names of parameters that no size mentions.
    pub(crate) fn new(generic: &Generic, name_of: impl Fn(Var) -> SmolStr) -> Scheme {
        let mut renumber = Renumber(indexmap::IndexSet::default());
        let params = generic.params.iter().map(|param| param.renamed(renumber.binder(param.var()))).collect();
        let exists = generic.exists.iter().map(|&var| renumber.binder(var)).collect();
        let ty = renumber.apply(&generic.ty);
        Scheme { generic: Generic { params, exists, ty }, names: renumber.0.into_iter().map(name_of).collect() }
    }

    /// The existential sizes and the type for these arguments. `fresh` gives a new variable for each of the scheme's
    /// other ones, from its name.
    pub(crate) fn instantiate(&self, args: &[Arg], mut fresh: impl FnMut(&SmolStr) -> Var) -> (Vec<Var>, Type) {
        let mut substitution = Substitution::of_params(&self.generic.params, args);
        for (index, name) in self.names.iter().enumerate().skip(self.generic.params.len()) {
            substitution.0.insert(Var::new(index), Arg::Size(Size::Var(fresh(name))));
        }
        (
            self.generic.exists.iter().map(|&var| substitution.binder(var)).collect(),
            substitution.apply(&self.generic.ty),
        )
    }

    /// The type for these arguments, with [`Size::Any`] for every size that depends on anything else.
    pub(crate) fn instantiate_loosely(&self, args: &[Arg]) -> Type {
        let mut substitution = Substitution::of_params(&self.generic.params, args);
        let others = args.len()..self.names.len();
        substitution.0.extend(others.map(|index| (Var::new(index), Arg::Size(Size::Any))));
        substitution.apply(&self.generic.ty.without_binders())
    }
}

struct DropBinders;

impl Fold for DropBinders {
    fn arrow(&mut self, arrow: &Arrow) -> Option<Arrow> {
        self.arrow_without_binders(arrow)
    }
}

/// The old variable of each new one.
struct Renumber(indexmap::IndexSet<Var, rustc_hash::FxBuildHasher>);

impl Fold for Renumber {
    fn ty(&mut self, ty: &Type) -> Option<Type> {
        match ty {
            Type::Var(var) => Some(Type::Var(self.binder(*var))),
            _ => self.type_children(ty),
        }
    }

    fn size(&mut self, size: &Size) -> Option<Size> {
        match size {
            Size::Var(var) => Some(Size::Var(self.binder(*var))),
            _ => self.size_children(size),
        }
    }

    fn arrow(&mut self, arrow: &Arrow) -> Option<Arrow> {
        let param = self.ty(&arrow.param);
        let name = arrow.name.filter(|&name| arrow.result.mentions(name)).map(|name| self.binder(name));
        let exists = arrow.exists.iter().map(|&var| self.binder(var)).collect();
        arrow.rebuilt(name, param, exists, self.ty(&arrow.result))
    }

    fn binder(&mut self, var: Var) -> Var {
        Var::new(self.0.insert_full(var).0)
    }
}

/// Existential sizes that appear in the middle of a type, when a name for a size-lifted type is expanded, and that
/// wait for a quantifier. One in a function's result belongs to that function. Any other floats on outwards.
#[derive(Default)]
pub(crate) struct Floating {
    pub sizes: Vec<Var>,
    /// Those that have floated out of a function's parameter.
    pub from_params: Vec<Var>,
}

/// A rewrite that produces [`Floating`] sizes.
pub(crate) trait FoldFloating: Fold {
    fn floating(&mut self) -> &mut Floating;

    /// What [`Fold::arrow`] must be.
    fn catch_floating(&mut self, arrow: &Arrow) -> Option<Arrow> {
        let start = self.floating().sizes.len();
        let param = self.ty(&arrow.param);
        let floating = self.floating();
        floating.from_params.extend(floating.sizes.drain(start..));
        let result = self.ty(&arrow.result);
        let exists = arrow.exists.iter().copied().chain(self.floating().sizes.drain(start..)).collect();
        arrow.rebuilt(arrow.name, param, exists, result)
    }
}
