//! The type of a whole item: a value, a type definition or a value spec.

use lens_syntax::{Function, Lifted, NodeId, Root, TypeExprId, TypeParam};

use super::Checker;
use super::binding::{Header, curry};
use super::vars::{Force, Slot};
use crate::types::{Fold, MapSizes, Position};
use crate::{Arg, Generic, Origin, Param, Scheme, Size, Stars, Type, TypeDef, Var, VarNames};

impl Checker<'_> {
    pub(super) fn item(&mut self) -> TypeDef {
        let (generic, lifted, stars) = match &self.body.root {
            Root::Value { function, .. } => (self.value(function), Lifted::No, Stars::None),
            Root::Spec { params, ty } => (self.spec(params, *ty), Lifted::No, Stars::None),
            &Root::Type { lifted, ref params, definition: Some(definition) } => {
                self.abbreviation(lifted, params, definition)
            }
            &Root::Type { lifted, ref params, definition: None } => (
                Generic { params: params.iter().map(|&param| param.into()).collect(), ..Generic::default() },
                lifted,
                Stars::None,
            ),
        };
        TypeDef { scheme: self.close(generic), lifted, stars }
    }

    /// After an error, a size that is still free becomes one that agrees with any other.
    fn close(&mut self, mut generic: Generic) -> Scheme {
        let ty = self.vars.resolve_forcing(&generic.ty, Force::Everything);
        let mut stray = ty.free_sizes();
        stray.retain(|&var| !generic.exists.contains(&var) && !generic.params.contains(&Param::Size(var)));
        generic.ty = MapSizes(|size: &Size| size.mentions(|var| stray.contains(&var)).then_some(Size::Any)).apply(&ty);
        Scheme::new(&generic, |var| self.vars.var_name(var))
    }

    fn value(&mut self, function: &Function) -> Generic {
        self.bind_sizes(&function.type_params);
        let header = self.header(&function.params, function.result, &Type::Error);
        if !self.resolution.recursive_uses.is_empty() {
            self.own_type = self.assumed_type(function, &header);
        }
        let mut generic = self.finish_function(header, function.name.into(), &function.params, function.body);
        generic.ty = self.vars.resolve_forcing(&generic.ty, Force::Everything);
        if !self.is_sound() {
            generic = self.salvage(generic, function);
        }
        let sizes = self.generalize(&function.type_params, &generic.ty, 0);
        generic.params = sizes.iter().chain(&self.skeletons.inferred_params).copied().collect();
        self.check_sizes_used(&function.type_params, &generic.ty);
        if let (Some(&size), true) = (generic.exists.first(), sizes.iter().any(|param| matches!(param, Param::Size(_))))
        {
            self.report_size("existential-constant", function.name, (size, &generic.ty), |size, ty| {
                format!("a constant with size parameters cannot have the existential size `{size}` in its type `{ty}`")
            });
        }
        self.complete_recursive_uses(&generic.params);
        self.out.functions.insert(function.name, generic.clone());
        generic
    }

    /// What the body of a recursive definition may assume of it. It is polymorphic in its declared sizes only, and any
    /// size that its result does not state is existential.
    fn assumed_type(&mut self, function: &Function, header: &Header) -> Generic {
        let (exists, result) = match &header.declared {
            Some((_, loose, ty)) => self.vars.rename(loose, ty, Slot::BOUND),
            None => {
                let mut exists = Vec::new();
                let invent = |_: &Size| {
                    exists.push(self.vars.invent(Slot::BOUND, function.name, Origin::Call));
                    exists.last().map(|&var| Size::Var(var))
                };
                let result =
                    MapSizes(invent).apply(&self.skeletons.solver.resolve(&self.skeletons.exprs[function.body]));
                (exists, result)
            }
        };
        let sizes = function.type_params.iter().filter(|param| matches!(param, TypeParam::Size(_)));
        let params = sizes.map(|&param| param.into()).collect();
        Generic { params, ..curry(header.arrows.clone(), exists, result, self.stars(function.result)) }
    }

    /// Adds the likely reason to the size errors of a recursive function that has a size which it does not declare.
    pub(super) fn explain_recursion(&mut self) {
        let params = Type::tuple(self.own_type.ty.arrows().map(|arrow| arrow.param.clone()));
        let sizes = self.vars.resolve(&params).free_sizes();
        if sizes.iter().any(|&size| self.vars.info[size].origin != Origin::Written) {
            for error in
                self.out.diagnostics.iter_mut().filter(|error| matches!(error.code, "causality" | "size-mismatch"))
            {
                error.message += "\na recursive call can change only the sizes that are declared, as in `def f [n] …`";
            }
        }
    }

    /// A recursive call has the definition's own argument for every parameter but the declared sizes.
    fn complete_recursive_uses(&mut self, params: &[Param]) {
        for expr in &self.resolution.recursive_uses {
            let Some(used) = self.out.uses.get_mut(expr) else { continue };
            let given = |param: &Param| {
                self.own_type.params.iter().position(|own| own == param).map(|at| used.instance[at].clone())
            };
            used.instance = params.iter().map(|param| given(param).unwrap_or(param.as_arg())).collect::<Box<[Arg]>>();
        }
    }

    /// Keeps an error in the body from causing more in its callers: the sizes of a result that is not declared, and of
    /// whatever has not been decided, agree with any others.
    fn salvage(&mut self, generic: Generic, function: &Function) -> Generic {
        let arrows: Vec<_> = generic.ty.arrows().take(function.params.len()).cloned().collect();
        let params = Type::tuple(arrows.iter().map(|arrow| arrow.param.clone()));
        let (exists, result) =
            arrows.last().map_or((&generic.exists, &generic.ty), |last| (&last.exists, &last.result));
        let is_guess = |var: Var| {
            exists.contains(&var) || matches!(self.vars.slots[var], Slot::OpenSize(_)) && !params.witnesses(var)
        };
        let result =
            MapSizes(|size: &Size| (function.result.is_none() || size.mentions(is_guess)).then_some(Size::Any))
                .apply(result);
        // Whether the result aliases anything is not worked out for such a body.
        let fresh = if function.result.is_some() { self.stars(function.result) } else { Stars::All };
        curry(arrows, Vec::new(), result, fresh)
    }

    fn spec(&mut self, declared: &[TypeParam], annotation: TypeExprId) -> Generic {
        self.bind_sizes(declared);
        let mut loose = Vec::new();
        let ty = self.written(annotation, &mut loose).ty;
        let (exists, in_params): (Vec<Var>, Vec<Var>) =
            loose.iter().partition(|&&size| ty.has_size(size, Position::Argument));
        if let Some(&size) = in_params.iter().find(|&&size| self.vars.info[size].origin == Origin::Anonymous) {
            let message = "a parameter in a spec must have a named size; add a size parameter such as `[n]`";
            self.report("anonymous-size", self.vars.info[size].node, message.into());
        }
        let params = declared.iter().map(|&param| param.into()).chain(in_params.into_iter().map(Param::Size));
        Generic { params: params.collect(), exists: exists.into(), ty }
    }

    fn abbreviation(
        &mut self,
        declared: Lifted,
        params: &[TypeParam],
        definition: TypeExprId,
    ) -> (Generic, Lifted, Stars) {
        self.bind_sizes(params);
        let mut exists = Vec::new();
        let written = self.written(definition, &mut exists);
        let is_refinement = || crate::modules::is_refinement(self.db, self.item);
        let needed = written.lifted.max(if exists.is_empty() { Lifted::No } else { Lifted::Size });
        // A refinement has no way to say how lifted it is.
        let declared = if needed > declared && is_refinement() { needed } else { declared };
        if needed > declared && self.is_sound() {
            let (has, keyword) =
                if needed == Lifted::Fully { ("contain a function", "type^") } else { ("have hidden sizes", "type~") };
            self.report(
                "lifted-type",
                NodeId::ITEM_NAME,
                format!("this type may {has}, so it must be declared with `{keyword}`"),
            );
        }
        let is_unreadable = |size: &&Var| {
            self.vars.info[**size].origin != Origin::Written && !written.ty.has_size(**size, Position::Argument)
        };
        if let Some(&size) = exists.iter().find(is_unreadable).filter(|_| self.is_sound()) {
            let message = "this anonymous size cannot be read off a value, since only a function's parameter has it";
            self.report("unused-existential", self.vars.info[size].node, message.into());
        }
        self.check_sizes_used(params, &written.ty);
        let params = params.iter().map(|&param| param.into()).collect();
        (Generic { params, exists: exists.into(), ty: written.ty }, declared, written.stars)
    }
}
