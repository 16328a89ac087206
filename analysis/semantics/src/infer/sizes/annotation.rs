//! Written types.
//!
//! `[]`, `?[n]` and the name of a size-lifted type each bring a size that nothing binds. In a function's result, such
//! a size is existential. Any other is handed to the caller, as *loose*: a pattern infers it, and a type definition
//! quantifies over it.

use lens_syntax::{ExprId, Lifted, NameId, TypeArg, TypeExpr, TypeExprId};

use super::Checker;
use super::vars::Slot;
use crate::types::Position;
use crate::{Arg, Arrow, Diagnostic, Entity, Member, Origin, Referent, Size, Stars, Type, Var, VarInfo, type_def};

/// A sum's tag is one byte.
const MAX_CONSTRUCTORS: usize = 256;

pub(super) struct Written {
    pub ty: Type,
    pub stars: Stars,
    /// As the names in it are declared, whatever they stand for.
    pub lifted: Lifted,
}

impl Written {
    fn plain(ty: Type) -> Written {
        Written { ty, stars: Stars::None, lifted: Lifted::No }
    }
}

impl Checker<'_> {
    /// The type of an annotation, and its loose sizes, which are left open.
    pub(super) fn open_annotation(&mut self, annotation: TypeExprId) -> (Vec<Var>, Type) {
        let mut loose = Vec::new();
        let Written { ty, stars, .. } = self.written(annotation, &mut loose);
        let born = self.vars.now();
        loose.iter().for_each(|&size| self.vars.slots[size] = Slot::OpenSize(born));
        if stars.any() {
            self.out.stars.insert(annotation, stars);
        }
        (loose, ty)
    }

    pub(super) fn stars(&self, annotation: Option<TypeExprId>) -> Stars {
        annotation.and_then(|annotation| self.out.stars.get(&annotation)).cloned().unwrap_or_default()
    }

    pub(super) fn written(&mut self, at: TypeExprId, loose: &mut Vec<Var>) -> Written {
        crate::with_stack(|| match &self.body[at] {
            TypeExpr::Missing => Written::plain(Type::Error),
            TypeExpr::Named(path, args) => self.written_name(at, path[path.len() - 1], args, loose),
            &TypeExpr::Array(size, element) => {
                let (size, written) = (self.written_size(at, size, loose), self.written(element, loose));
                if written.lifted > Lifted::No {
                    let hides = if written.lifted == Lifted::Fully { "be a function" } else { "have hidden sizes" };
                    self.report("lifted-type", element, format!("this type may {hides}, so an array cannot hold it"));
                    return Written::plain(Type::Error);
                }
                Written::plain(Type::array(size, written.ty))
            }
            TypeExpr::Tuple(parts) => {
                let parts: Vec<_> = parts.iter().map(|&part| self.written(part, loose)).collect();
                compound(Type::tuple(parts.iter().map(|part| part.ty.clone())), parts.iter())
            }
            TypeExpr::Record(fields) => {
                let mut fields: Vec<_> =
                    fields.iter().map(|&(name, ty)| (&self.body[name], self.written(ty, loose))).collect();
                fields.sort_by(|a, b| crate::compare_fields(a.0, b.0));
                let ty =
                    Type::record(fields.iter().map(|&(name, ref field)| (name.clone(), field.ty.clone())).collect());
                compound(ty, fields.iter().map(|field| &field.1))
            }
            TypeExpr::Sum(variants) => {
                if variants.len() > MAX_CONSTRUCTORS {
                    self.report(
                        "too-many-constructors",
                        at,
                        format!("a sum type can have at most {MAX_CONSTRUCTORS} constructors"),
                    );
                }
                let mut variants: Vec<(_, Vec<_>)> = (variants.iter())
                    .map(|(name, payload)| {
                        (&self.body[*name], payload.iter().map(|&part| self.written(part, loose)).collect())
                    })
                    .collect();
                variants.sort_by_key(|variant| variant.0);
                let types = variants
                    .iter()
                    .map(|&(name, ref payload)| (name.clone(), payload.iter().map(|part| part.ty.clone()).collect()));
                compound(Type::sum(types.collect()), variants.iter().flat_map(|variant| &variant.1))
            }
            &TypeExpr::Arrow { name, param, result } => self.written_arrow(name, param, result, loose),
            &TypeExpr::Unique(inner) => {
                let written = self.written(inner, loose);
                if !written
                    .ty
                    .contains(|part| matches!(part, Type::Error | Type::Var(_) | Type::Array(..) | Type::Abstract(_)))
                {
                    let message = "`*` has no effect on a type without arrays";
                    self.out.diagnostics.push(Diagnostic::warning("needless-star", self.item.at(at), message));
                }
                Written { stars: Stars::All, ..written }
            }
            TypeExpr::Exists(names, inner) => {
                let written = self.with_sizes(names, |this| this.written(*inner, loose));
                for &name in names {
                    self.check_witnessed(name, &written.ty, "unused-existential", "the existential size");
                }
                loose.extend(names.iter().map(|&name| Var::from(name)));
                Written { lifted: written.lifted.max(Lifted::Size), ..written }
            }
        })
    }

    /// Reports a size that must be read off a value of type `ty`, if it cannot be.
    pub(super) fn check_witnessed(&mut self, name: NameId, ty: &Type, code: &'static str, what: &str) {
        if !self.vars.resolve(ty).has_size(name.into(), Position::Witness) && !ty.contains(|part| *part == Type::Error)
        {
            self.report_size(code, name, (name.into(), ty), |size, ty| {
                format!("{what} `{size}` cannot be read off a value: it is not the length of an array in `{ty}`")
            });
        }
    }

    fn with_sizes<T>(&mut self, names: &[NameId], inside: impl FnOnce(&mut Self) -> T) -> T {
        names.iter().for_each(|&name| self.bind_name(name, Type::I64));
        let result = inside(self);
        names.iter().for_each(|&name| self.vars.leave_scope(name.into()));
        result
    }

    fn written_arrow(
        &mut self,
        name: Option<NameId>,
        param: TypeExprId,
        result: TypeExprId,
        loose: &mut Vec<Var>,
    ) -> Written {
        let (param, mut exists) = (self.written(param, loose), Vec::new());
        name.into_iter().for_each(|name| self.bind_name(name, param.ty.clone()));
        let result = self.written(result, &mut exists);
        name.into_iter().for_each(|name| self.vars.leave_scope(name.into()));
        let arrow = Arrow {
            name: name.map(Var::from),
            param: param.ty,
            consumed: param.stars,
            exists: exists.into(),
            result: result.ty,
            fresh: result.stars,
        };
        Written { ty: arrow.into(), stars: Stars::None, lifted: Lifted::Fully }
    }

    fn written_size(&mut self, at: TypeExprId, size: Option<ExprId>, loose: &mut Vec<Var>) -> Size {
        let Some(size) = size else {
            loose.push(self.vars.invent(Slot::BOUND, at, Origin::Anonymous));
            return Size::Var(loose[loose.len() - 1]);
        };
        if self.expr(size) != Type::I64 {
            return Size::Any;
        }
        self.written_term(size).unwrap_or_else(|| {
            let message = "this expression cannot be a size; name its value with `let`\n\
                           a size is a short expression that updates no array and binds no size";
            self.report("invalid-size", size, message.into());
            Size::Any
        })
    }

    fn written_name(
        &mut self,
        at: TypeExprId,
        name: NameId,
        written_args: &[TypeArg],
        loose: &mut Vec<Var>,
    ) -> Written {
        let mut lifted = Lifted::No;
        let args: Vec<Arg> = (written_args.iter())
            .map(|&arg| match arg {
                TypeArg::Size(size) => Arg::Size(self.written_size(at, size, loose)),
                TypeArg::Type(ty) => {
                    let written = self.written(ty, loose);
                    lifted = lifted.max(written.lifted);
                    Arg::Type(written.ty)
                }
            })
            .collect();
        let def = match &self.resolution.referents[name] {
            Some(Referent::Local(param)) if let Slot::TypeParam(lifted) = self.vars.slots[(*param).into()] => {
                return Written { ty: Type::Var((*param).into()), stars: Stars::None, lifted };
            }
            Some(Referent::Global(Member { entity: Entity::Type(name), .. })) => type_def(self.db, name),
            _ => return Written::plain(Type::Error),
        };
        if !def.accepts(&args) {
            return Written::plain(Type::Error);
        }
        let info =
            |name: &lens_syntax::SmolStr| VarInfo { name: name.clone(), node: at.into(), origin: Origin::Instance };
        let (exists, ty) = def.scheme.instantiate(&args, |name| self.vars.add(Slot::BOUND, info(name)));
        loose.extend(exists);
        // A `*` in an argument counts for nothing.
        Written { ty, stars: def.stars.clone(), lifted: lifted.max(def.lifted) }
    }
}

fn compound<'a>(ty: Type, parts: impl Iterator<Item = &'a Written> + Clone) -> Written {
    let lifted = parts.clone().map(|part| part.lifted).max().unwrap_or(Lifted::No);
    Written { ty, stars: Stars::from_parts(parts.map(|part| part.stars.clone())), lifted }
}
