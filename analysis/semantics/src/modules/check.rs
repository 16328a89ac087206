//! The diagnostics of an item's module expressions and module types, and what the names in them refer to.

use itertools::Itertools;
use lens_syntax::{Ident, ItemId, ItemKind, ModExpr, ModExprKind, NodeId, SigExpr, SigExprKind, Site};
use rustc_hash::FxHashMap;

use super::eval::{eval_module, parameter_sig};
use super::growth::excess;
use super::matching::{Counterparts, compare, takes_same_arguments};
use super::names::{no_such_member, resolve_path, scope_names};
use super::scopes::{Part, generic_env, namespace_of};
use super::signature::{Sig, Spec, eval_sig};
use super::specialize::spec_definition;
use super::{Application, Entity, Module, ModuleKind, Namespace};
use crate::imports::{Import, resolve_import};
use crate::infer::type_signature;
use crate::suggest::{unknown_name, with_suggestion};
use crate::{Db, Diagnostic, File, ItemRef, Location, Member, Printer, Type};

#[derive(Default, PartialEq)]
pub(crate) struct ModuleFindings {
    pub diagnostics: Vec<Diagnostic>,
    pub referents: Vec<(Site, Member)>,
    pub counterparts: Vec<Counterparts>,
}

#[salsa::tracked]
pub(crate) fn module_findings(db: &dyn Db, file: File, item: ItemId) -> ModuleFindings {
    let mut checker = Checker { db, file, findings: ModuleFindings::default() };
    for part in Part::all_in(file.items(db), item) {
        match part {
            Part::Module(expr) => checker.module_expr(expr),
            Part::Sig(sig) => checker.sig_expr(sig),
        }
    }
    if let Some(ItemKind::Open(opened)) = file.items(db).items.get(&item).map(|item| &item.kind)
        && eval_module(db, file, opened.site).is_parametric(db)
    {
        checker.report(
            "module-is-parametric",
            opened.site,
            "a parametric module must be applied before it is opened".into(),
        );
    }
    checker.findings
}

/// An error for each name that a sequence of declarations or specs gives twice. Local declarations may repeat one.
pub(crate) fn duplicates(db: &dyn Db, file: File, block: &[ItemId]) -> Vec<Diagnostic> {
    let (tree, mut first) = (file.items(db), FxHashMap::default());
    let name_of = |item| file.item(item).at(NodeId::ITEM_NAME);
    let duplicate = |&id: &ItemId| {
        let item = Some(&tree[id]).filter(|item| !item.local && !item.name.is_empty())?;
        let earlier = *first.entry((namespace_of(&item.kind)?, &item.name)).or_insert(id);
        (earlier != id).then(|| {
            Diagnostic::error("duplicate-name", name_of(id), format!("`{}` is defined twice", item.name))
                .with_related(name_of(earlier), "the first one is here")
        })
    };
    block.iter().filter_map(duplicate).collect()
}

struct Checker<'db> {
    db: &'db dyn Db,
    file: File,
    findings: ModuleFindings,
}

impl Checker<'_> {
    fn report(&mut self, code: &'static str, site: Site, message: String) {
        self.findings.diagnostics.push(Diagnostic::error(code, self.file.location(site), message));
    }

    fn module_expr(&mut self, expr: &ModExpr) {
        let (db, file) = (self.db, self.file);
        match &expr.kind {
            ModExprKind::Missing | ModExprKind::Lambda { .. } => {}
            ModExprKind::Path(path) => match self.path(expr.site, path, Namespace::Term) {
                Entity::Module(module) if *module.kind(db) == ModuleKind::Intrinsics && !file.is_prelude(db) => {
                    self.report(
                        "intrinsics-module",
                        expr.site,
                        "`intrinsics` cannot be used in a module expression".into(),
                    );
                }
                Entity::Value(_) => {
                    self.report("not-a-module", expr.site, format!("`{}` is a value, not a module", spelling(path)))
                }
                _ => {}
            },
            ModExprKind::Import(path) => self.import(expr.site, path),
            ModExprKind::Decs(items) => self.findings.diagnostics.extend(duplicates(db, file, items)),
            ModExprKind::Apply(functor, argument) => {
                let applied = eval_module(db, file, functor.site);
                if let Some(message) = excess(db, applied) {
                    return self.report("module-too-large", expr.site, message);
                }
                match parameter_sig(db, applied) {
                    Some(sig) => self.matches(argument, &sig, argument.site),
                    None if applied.is_error(db) => {}
                    None => self.report(
                        "not-parametric",
                        functor.site,
                        "this module is not parametric, so it takes no argument".into(),
                    ),
                }
            }
            ModExprKind::Ascribe(inner, sig) => {
                self.matches(inner, eval_sig(db, file, sig.site), expr.site.item.site(NodeId::ITEM_NAME));
            }
        }
    }

    fn matches(&mut self, expr: &ModExpr, sig: &Sig, blame: Site) {
        let (db, at) = (self.db, self.file.location(blame));
        let site = Application { at, env: generic_env(db, at) };
        let (mismatches, counterparts) = compare(db, eval_module(db, self.file, expr.site), sig, site);
        self.findings.diagnostics.extend(mismatches);
        self.findings.counterparts.extend(counterparts);
    }

    fn import(&mut self, site: Site, path: &str) {
        match resolve_import(self.db, self.file, path) {
            Import::File(_) | Import::Prelude => {}
            Import::Missing(file) => {
                let hint = if path.ends_with(".fut") { "; an import leaves out the `.fut`" } else { "" };
                self.report(
                    "missing-import",
                    site,
                    format!("cannot import \"{path}\": there is no file `{}`{hint}", file.display()),
                );
            }
            Import::Cycle(files) => {
                let name = |file: &File| file.path(self.db).file_name().unwrap_or_default().display().to_string();
                let cycle = [&self.file].into_iter().chain(&files).map(name).join(" → ");
                self.report("import-cycle", site, format!("the imports form a cycle: {cycle}"));
            }
        }
    }

    fn sig_expr(&mut self, sig: &SigExpr) {
        match &sig.kind {
            SigExprKind::Missing | SigExprKind::Arrow { .. } => {}
            SigExprKind::Path(path) => drop(self.path(sig.site, path, Namespace::ModuleType)),
            SigExprKind::Specs(items) => {
                self.findings.diagnostics.extend(duplicates(self.db, self.file, items));
                self.includes(items);
                self.shadowings(items, Namespace::Type);
                self.shadowings(items, Namespace::Term);
            }
            SigExprKind::With { base, path, definition } => self.refinement(base, path, self.file.item(*definition)),
        }
    }

    /// Warns of a type that an `include` makes abstract anew, which cuts it off from the specs before.
    fn includes(&mut self, specs: &[ItemId]) {
        let (db, mut types) = (self.db, rustc_hash::FxHashSet::default());
        let tree = self.file.items(db);
        for item in specs.iter().map(|&spec| &tree[spec]) {
            match &item.kind {
                ItemKind::Type => drop(types.insert(item.name.clone())),
                ItemKind::Include(included) => {
                    let (sig, at) = (eval_sig(db, self.file, included.site), self.file.location(included.site));
                    if sig.arrow(db).is_some() {
                        self.report(
                            "module-is-parametric",
                            included.site,
                            "the type of a parametric module cannot be included".into(),
                        );
                    }
                    for name in sig.names(db, Namespace::Type).filter(|&name| !types.insert(name.clone())) {
                        if let Some(Spec::Type(spec, None)) =
                            sig.find(db, Module::error(db), false, Namespace::Type, name)
                            && type_signature(db, spec.item).is_abstract
                        {
                            let message =
                                format!("this inclusion shadows the type `{name}`; consider `with {name} = {name}`");
                            self.findings.diagnostics.push(Diagnostic::warning("shadowed-type", at, message));
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// No module is compared with a spec that an `include` shadows, or is shadowed by, as long as both have one name.
    fn shadowings(&mut self, specs: &[ItemId], namespace: Namespace) {
        let (db, file, mut latest) = (self.db, self.file, FxHashMap::default());
        let tree = file.items(db);
        let included = |item: ItemId| match &tree[item].kind {
            ItemKind::Include(included) => Some(eval_sig(db, file, included.site)),
            _ => None,
        };
        let spec_of = |item: ItemId, name| match included(item) {
            Some(sig) => sig.find(db, Module::error(db), false, namespace, &name)?.item(),
            None => Some(file.item(item)),
        };
        for &item in specs {
            let own = (namespace_of(&tree[item].kind) == Some(namespace)).then(|| tree[item].name.clone());
            for name in included(item).into_iter().flat_map(|sig| sig.names(db, namespace)).cloned().chain(own) {
                let Some(earlier) = latest.insert(name.clone(), item) else { continue };
                let pair = spec_of(earlier, name.clone()).zip(spec_of(item, name));
                self.findings.counterparts.extend(pair.map(Counterparts::from));
            }
        }
    }

    fn refinement(&mut self, base: &SigExpr, path: &[Ident], definition: ItemRef) {
        let (db, mut sig) = (self.db, eval_sig(self.db, self.file, base.site).clone());
        // Any module will do to read the specs by, and nothing but this refinement can name this one.
        let stand_in = Module::new(db, ModuleKind::Param(super::generic_def(db, definition)));
        for (index, segment) in path.iter().enumerate().take_while(|(_, segment)| !segment.text.is_empty()) {
            let namespace = if index + 1 == path.len() { Namespace::Type } else { Namespace::Term };
            let (spec, refinement) = match sig.find(db, stand_in, true, namespace, &segment.text) {
                Some(Spec::Unknown) => return,
                Some(Spec::Module(spec, inner)) => {
                    self.refer(segment.site, spec.item);
                    sig = inner;
                    continue;
                }
                Some(Spec::Type(spec, refinement)) => (spec, refinement),
                Some(Spec::Value(_)) | None => {
                    let message = format!("the module type has no type `{}` to refine", spelling(path));
                    let error = Diagnostic::error("unknown-name", self.file.location(segment.site), message);
                    return self.findings.diagnostics.push(with_suggestion(
                        error,
                        &segment.text,
                        sig.names(db, namespace),
                    ));
                }
            };
            self.refer(segment.site, spec.item);
            let (required, given) = (&type_signature(db, spec.item).def, &type_signature(db, definition).def);
            let is_itself =
                |ty: &Type| matches!(ty, Type::Abstract(hidden) if hidden.module == stand_in) || *ty == Type::Error;
            if spec_definition(db, spec, refinement).is_some_and(|def| !is_itself(&def.scheme.generic.ty)) {
                self.report(
                    "invalid-refinement",
                    segment.site,
                    format!("`{}` is not abstract, so it cannot be refined", spelling(path)),
                );
            } else if !takes_same_arguments(required, given) {
                let params = Printer::new(db, &required.scheme).params(&required.scheme.generic.params);
                self.report(
                    "invalid-refinement",
                    segment.site,
                    format!("a refinement must have the parameters of `{}{params}`", spelling(path)),
                );
            }
        }
    }

    fn refer(&mut self, site: Site, spec: ItemRef) {
        self.findings.referents.push((site, Member { entity: Entity::Error, declaration: Some(spec) }));
    }

    fn path(&mut self, site: Site, path: &[Ident], namespace: Namespace) -> Entity {
        let db = self.db;
        let found = resolve_path(db, self.file.location(site), path, namespace);
        self.findings.referents.extend(path.iter().map(|segment| segment.site).zip(found.iter().cloned()));
        let last = found.last().map(|member| member.entity.clone());
        let Some(missing) = path.get(found.len()) else { return last.unwrap_or(Entity::Error) };
        let namespace = if found.len() + 1 == path.len() { namespace } else { Namespace::Term };
        let (at, before): (Location, _) = (self.file.location(missing.site), spelling(&path[..found.len()]));
        self.findings.diagnostics.push(match last {
            None => {
                unknown_name(at, namespace, None, &missing.text, &scope_names(db, self.file.location(site), namespace))
            }
            Some(Entity::Module(module)) => no_such_member(db, at, (module, &before), namespace, &missing.text),
            Some(_) => Diagnostic::error("not-a-module", at, format!("`{before}` is a value, not a module")),
        });
        Entity::Error
    }
}

fn spelling(path: &[Ident]) -> String {
    path.iter().map(|segment| &segment.text).join(".")
}
