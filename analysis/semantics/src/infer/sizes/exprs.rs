//! The sizes of the simpler expressions: names, literals, arrays, ranges, slices, updates and coercions.

use lens_syntax::{Expr, ExprId, Index, Lifted, Prim, RangeKind, Step, TypeExprId};

use super::Checker;
use super::vars::{ANY_TIME, Slot};
use crate::infer::resolve::Named;
use crate::infer::role::Role;
use crate::types::{Fold, MapSizes, Substitution};
use crate::{
    Arg, Builtin, Generic, Origin, Param, Scheme, Size, SizeOp, Target, Type, Use, Value, Var, VarInfo, value_scheme,
};

impl Checker<'_> {
    pub(super) fn expr(&mut self, expr: ExprId) -> Type {
        self.hinted(expr, &Type::Error)
    }

    /// Infers the type of `expr`. If it is a function, `hint` may tell the sizes of its parameters in advance.
    pub(super) fn hinted(&mut self, expr: ExprId, hint: &Type) -> Type {
        let ty = crate::with_stack(|| self.infer(expr, hint));
        self.out.exprs[expr] = ty.clone();
        ty
    }

    fn infer(&mut self, expr: ExprId, hint: &Type) -> Type {
        match &self.body[expr] {
            Expr::Missing => Type::Error,
            Expr::Hole | Expr::Literal(_) => self.open_expr(expr),
            Expr::String(bytes) => Type::array(Size::Const(bytes.len() as i64), Type::Prim(Prim::U8)),
            Expr::Var(_) | Expr::Project(..) => match self.resolution.named(self.body, expr) {
                Named::Value(target) => self.name(expr, target),
                Named::Field(record, field) => {
                    let record = self.expr(record);
                    self.vars.force(&record).field(&self.body[field]).cloned().unwrap_or_default()
                }
                Named::Error => Type::Error,
            },
            &Expr::Open(_, inner) | &Expr::Attributed(_, inner) | &Expr::Negate(inner) | &Expr::Not(inner) => {
                self.hinted(inner, hint)
            }
            Expr::Tuple(parts) => Type::tuple(parts.iter().map(|&part| self.expr(part))),
            Expr::Record(fields) => {
                Type::record(fields.iter().map(|&(name, field)| (self.body[name].clone(), self.expr(field))).collect())
            }
            Expr::Array(elements) => {
                let Type::Array(_, skeleton) = &self.skeletons.exprs[expr] else { return Type::Error };
                let element = self.vars.open_type(skeleton, Lifted::No, expr, Origin::Anonymous);
                elements.iter().for_each(|&each| self.check(each, &element, Role::Element(elements[0])));
                Type::array(Size::Const(elements.len() as i64), element)
            }
            Expr::Constructor(name, payload) => {
                // The payloads that are absent need sizes too, so none may hide any.
                let ty = self.vars.open_type(&self.skeletons.exprs[expr], Lifted::No, expr, Origin::Anonymous);
                let ty = self.vars.force(&ty);
                let expected =
                    ty.payload(&self.body[*name]).into_iter().flatten().chain(std::iter::repeat(&Type::Error));
                payload.iter().zip(expected).for_each(|(&part, expected)| self.check(part, expected, Role::PAYLOAD));
                ty
            }
            &Expr::Range { start, second, end, kind } => self.range(expr, start, second, end, kind),
            Expr::Index(array, indices) => {
                let ty = self.expr(*array);
                self.index(&ty, indices, &mut |this, whole, slice| this.slice_size(expr, whole, slice))
            }
            Expr::Update { target, path, value } => {
                let ty = self.expr(*target);
                self.update(expr, &ty, path, *value)
            }
            Expr::Apply(function, args) => self.call(expr, *function, args, hint),
            &Expr::Binary { op, left, right } => self.call(expr, op, &[left, right], hint),
            &Expr::LeftSection { op, left } => self.call(expr, op, &[left], hint),
            &Expr::RightSection { op, right } => self.right_section(op, right),
            Expr::PathSection(path) => self.path_section(expr, path),
            Expr::Lambda { params, result, body } => {
                let header = self.header(params, *result, hint);
                self.finish_function(header, expr.into(), params, *body).ty
            }
            Expr::Let(bindings, body) => self.let_in(expr, bindings, *body),
            &Expr::If { cond, then, otherwise } => {
                self.expr(cond);
                self.branches(expr, [then, otherwise], |this, branch| this.expr(branch))
            }
            Expr::Match(scrutinee, cases) => {
                let ty = self.expr(*scrutinee);
                self.branches(expr, cases.iter().copied(), |this, (pat, body)| this.case(pat, &ty, body))
            }
            &Expr::Loop { pat, init, form, body } => self.looped(expr, pat, init, form, body),
            &Expr::Assert { cond, body } => {
                self.expr(cond);
                self.hinted(body, hint)
            }
            &Expr::Ascribe(inner, annotation) => {
                let ty = self.open_annotation(annotation).1;
                self.check(inner, &ty, Role::Annotated(annotation));
                ty
            }
            &Expr::Coerce(inner, annotation) => self.coerce(expr, inner, annotation),
        }
    }

    fn name(&mut self, at: ExprId, target: Target) -> Type {
        let (instance, ty) = match &target {
            Target::Local(name) => match self.out.functions.get(name).cloned() {
                Some(function) => self.instantiate_local(at, &function),
                None => (Box::default(), self.locals[*name].clone()),
            },
            Target::Global(Value::Def(def)) if def.item == self.item => {
                let (instance, ty) = self.instantiate_local(at, &self.own_type.clone());
                // The arguments may mention the parameters, which must not be taken for those of the call.
                (instance, self.vars.rename(&ty.bound_sizes(), &ty, Slot::BOUND).1)
            }
            Target::Global(Value::Builtin(op)) => {
                let operand = self.vars.open_type(&self.skeletons.instances[&at][0], Lifted::No, at, Origin::Instance);
                let ty = match operand {
                    Type::Prim(prim) => {
                        self.operator_types.entry((*op, prim)).or_insert_with(|| op.type_on(Type::Prim(prim))).clone()
                    }
                    _ => op.type_on(operand.clone()),
                };
                (Box::from([Arg::Type(operand)]), ty)
            }
            Target::Global(value) => self.instantiate_global(at, value, value_scheme(self.db, value)),
        };
        self.out.uses.insert(at, Use { target, instance });
        ty
    }

    fn open_instance(&mut self, at: ExprId, params: &[Param]) -> Box<[Arg]> {
        let mut skeletons = self.skeletons.instances.get(&at).into_iter().flatten();
        let open = |param: &Param| match *param {
            Param::Size(_) => Arg::Size(self.vars.open_size(at, Origin::Instance)),
            Param::Type(_, lifted) => {
                Arg::Type(self.vars.open_type(skeletons.next().unwrap_or(&Type::Error), lifted, at, Origin::Instance))
            }
        };
        params.iter().map(open).collect()
    }

    fn instantiate_local(&mut self, at: ExprId, function: &Generic) -> (Box<[Arg]>, Type) {
        let (instance, ty) = (self.open_instance(at, &function.params), self.vars.resolve(&function.ty));
        let ty = Substitution::of_params(&function.params, &instance).apply(&ty);
        (instance, ty)
    }

    fn instantiate_global(&mut self, at: ExprId, value: &Value, scheme: &Scheme) -> (Box<[Arg]>, Type) {
        let instance = self.open_instance(at, &scheme.generic.params);
        let info =
            |name: &lens_syntax::SmolStr| VarInfo { name: name.clone(), node: at.into(), origin: Origin::Instance };
        let (exists, ty) = scheme.instantiate(&instance, |name| self.vars.add(Slot::BOUND, info(name)));
        // A constant has the same sizes wherever it is named.
        let extent = |this: &mut Self, size: Var| {
            if !instance.is_empty() || !ty.witnesses(size) {
                return this.unknown(at, Origin::Call);
            }
            let place = MapSizes(|other: &Size| Some(if *other == Size::Var(size) { Size::SOUGHT } else { Size::Any }))
                .apply(&ty);
            Size::new(
                SizeOp::Extent(place.without_binders()),
                [Size::new(SizeOp::Call(value.clone(), Box::default()), [])],
            )
        };
        let ty = Substitution::of_sizes(exists.into_iter().map(|size| (size, extent(self, size)))).apply(&ty);
        (instance, ty)
    }

    fn range(&mut self, at: ExprId, start: ExprId, second: Option<ExprId>, end: ExprId, kind: RangeKind) -> Type {
        let element = self.expr(start);
        second.into_iter().chain([end]).for_each(|bound| drop(self.expr(bound)));
        let size = (element == Type::I64).then(|| {
            let (start, end) = (self.term(start)?, self.term(end)?);
            let second = second.map(|second| self.term(second));
            match (start, second, kind) {
                (Size::Const(0), Some(Some(Size::Const(1))), RangeKind::UpTo) => Some(end),
                (Size::Const(1), Some(Some(Size::Const(2))), RangeKind::Through) => Some(end),
                (start, None, RangeKind::UpTo) => Some(distance(start, end)),
                (start, None, RangeKind::Through) => {
                    Some(Size::binary(Builtin::Add, Size::binary(Builtin::Sub, end, start), Size::Const(1)))
                }
                _ => None,
            }
        });
        Type::array(size.flatten().unwrap_or_else(|| self.unknown(at, Origin::Range)), element)
    }

    /// The type of `ty[indices]`; `sliced` gives the size of a slice of a dimension.
    pub(super) fn index(
        &mut self,
        ty: &Type,
        indices: &[Index],
        sliced: &mut dyn FnMut(&mut Self, Size, Index) -> Size,
    ) -> Type {
        indices.iter().flat_map(|index| index.exprs()).for_each(|operand| drop(self.expr(operand)));
        let (mut element, mut sizes) = (ty.clone(), Vec::new());
        for &index in indices {
            let Type::Array(size, inner) = self.vars.force(&element) else { return Type::Error };
            sizes.extend(matches!(index, Index::Slice { .. }).then(|| sliced(self, size, index)));
            element = Type::clone(&inner);
        }
        sizes.into_iter().rfold(element, |element, size| Type::array(size, element))
    }

    pub(super) fn slice_size(&mut self, at: ExprId, whole: Size, slice: Index) -> Size {
        let size = || {
            let Index::Slice { start, end, stride } = slice else { return None };
            let mut term = |bound: Option<ExprId>| bound.map_or(Some(None), |bound| self.term_or_warn(bound).map(Some));
            match (term(start)?, term(end)?, term(stride)?.unwrap_or(Size::Const(1))) {
                (start, end, Size::Const(1)) => Some(distance(start.unwrap_or(Size::Const(0)), end.unwrap_or(whole))),
                (None, None, Size::Const(-1)) => Some(whole),
                (Some(start), Some(end), Size::Const(-1)) => Some(Size::binary(Builtin::Sub, start, end)),
                _ => None,
            }
        };
        size().filter(Size::is_manageable).unwrap_or_else(|| self.unknown(at, Origin::Slice))
    }

    /// The type of a `ty` with `value` at `path`. A field takes the sizes of its new value; a part of an array keeps
    /// its own, but the length of a slice is checked at run time.
    fn update(&mut self, at: ExprId, ty: &Type, path: &[Step], value: ExprId) -> Type {
        match path {
            [] => self.expr(value),
            [Step::Field(name), rest @ ..] => {
                let (record, name) = (self.vars.force(ty), &self.body[*name]);
                let new =
                    crate::with_stack(|| self.update(at, record.field(name).unwrap_or(&Type::Error), rest, value));
                let Type::Record(fields) = &record else { return Type::Error };
                Type::Record(
                    fields
                        .iter()
                        .map(|(field, old)| (field.clone(), if field == name { &new } else { old }.clone()))
                        .collect(),
                )
            }
            [Step::Index(_), ..] => {
                let any = &mut |this: &mut Self, _, _| {
                    Size::Var(this.vars.invent(Slot::OpenSize(ANY_TIME), at, Origin::Slice))
                };
                let part = self.follow(ty, path, any);
                self.check(value, &part, Role::UPDATE);
                ty.clone()
            }
        }
    }

    pub(super) fn follow(
        &mut self,
        ty: &Type,
        path: &[Step],
        sliced: &mut dyn FnMut(&mut Self, Size, Index) -> Size,
    ) -> Type {
        path.iter().fold(ty.clone(), |ty, step| match step {
            Step::Field(name) => self.vars.force(&ty).field(&self.body[*name]).cloned().unwrap_or_default(),
            Step::Index(indices) => self.index(&ty, indices, sliced),
        })
    }

    /// A size that the annotation leaves unstated stays what it was.
    fn coerce(&mut self, at: ExprId, inner: ExprId, annotation: TypeExprId) -> Type {
        let found = self.expr(inner);
        let (loose, ty) = self.open_annotation(annotation);
        let stated = |size: &Size| {
            let is_loose = size.as_var().is_some_and(|var| loose.contains(&var));
            (!is_loose).then(|| Size::Var(self.vars.invent(Slot::OpenSize(ANY_TIME), at, Origin::Anonymous)))
        };
        let relaxed = MapSizes(stated).apply(&ty);
        // Any clash is between two places of one loose size, which is checked at run time.
        let _ = self.vars.unify(&relaxed, &found);
        ty
    }
}

fn distance(start: Size, end: Size) -> Size {
    if start == Size::Const(0) { end } else { Size::binary(Builtin::Sub, end, start) }
}
