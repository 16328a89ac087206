//! Finding a name in a scope or in a module, and listing the names there.

use std::ops::Range;

use indexmap::IndexSet;
use lens_syntax::{Ident, ItemId, ItemKind, NodeId, Prim, Site, SmolStr};
use rustc_hash::FxHashSet;

use super::eval::{eval_module, substitute_entity};
use super::scopes::{Rib, generic_env, namespace_of, outline};
use super::signature::{describe, eval_sig, opaque_member};
use super::{Def, Entity, Module, ModuleKind, Namespace, TypeName, Value, generic_def};
use crate::prelude::Declaration;
use crate::suggest::unknown_name;
use crate::{Builtin, Db, Diagnostic, File, ItemRef, Location, Member, prelude};

/// What `name` means in the body of `item`. Being a query, it shields the body from declarations that come and go.
#[salsa::tracked(returns(as_ref))]
pub fn lookup(db: &dyn Db, item: ItemRef, namespace: Namespace, name: SmolStr) -> Option<Member> {
    lookup_at(db, item.at(NodeId::ITEM), namespace, &name)
}

#[salsa::tracked(returns(as_ref))]
pub fn module_member(db: &dyn Db, module: Module, namespace: Namespace, name: SmolStr) -> Option<Member> {
    crate::with_stack(|| match *module.kind(db) {
        ModuleKind::Error => Some(Member::ERROR),
        ModuleKind::Prelude => prelude_member(db, None, namespace, &name),
        ModuleKind::Structure { file, block, env } => {
            let member = find_in_block(db, file, block, None, namespace, &name)?;
            Some(Member { entity: substitute_entity(db, &member.entity, env), ..member })
        }
        ModuleKind::Functor { .. } => None,
        ModuleKind::Narrowed { module, like } => {
            let shown = module_member(db, like, namespace, name.clone())?;
            let member = module_member(db, module, namespace, name.clone()).unwrap_or(&Member::ERROR);
            Some(match (&member.entity, &shown.entity) {
                (&Entity::Module(module), &Entity::Module(like)) => {
                    Member { entity: Entity::Module(Module::new(db, ModuleKind::Narrowed { module, like })), ..*member }
                }
                _ => member.clone(),
            })
        }
        _ => opaque_member(db, module, namespace, &name),
    })
}

/// The submodule of that name, or the error module.
pub(super) fn submodule(db: &dyn Db, module: Module, name: &SmolStr) -> Module {
    match module_member(db, module, Namespace::Term, name.clone()) {
        Some(&Member { entity: Entity::Module(found), .. }) => found,
        _ => Module::error(db),
    }
}

impl Member {
    pub(crate) const ERROR: Member = Member { entity: Entity::Error, declaration: None };
}

/// The first member that is not an error. An `open` of a broken module claims every name, but hides none.
pub(super) fn first_sound(members: impl Iterator<Item = Member>) -> Option<Member> {
    let mut fallback = None;
    for member in members {
        if member != Member::ERROR {
            return Some(member);
        }
        fallback = Some(member);
    }
    fallback
}

fn lookup_at(db: &dyn Db, at: Location, namespace: Namespace, name: &SmolStr) -> Option<Member> {
    let in_ribs = outline(db, at.file).ribs(at.site).filter_map(|rib| match rib {
        Rib::Decs { block, position } => find_in_block(db, at.file, block, Some(position), namespace, name),
        Rib::Specs { block, before } => {
            module_member(db, this(db, at.file, block, before), namespace, name.clone()).cloned()
        }
        Rib::Param(param) => (namespace == Namespace::Term && at.file.items(db)[param].name == *name)
            .then(|| declared(db, at.file, param)),
    });
    let in_host =
        std::iter::once_with(|| find_in_block(db, at.file.host(db)?, None, Some(usize::MAX), namespace, name));
    let predefined = std::iter::once_with(|| predefined(db, at.file, namespace, name));
    first_sound(in_ribs.chain(in_host.flatten()).chain(predefined.flatten()))
}

fn this(db: &dyn Db, file: File, block: Site, before: ItemId) -> Module {
    let block = file.location(block);
    Module::new(db, ModuleKind::This { block, before: file.item(before), env: generic_env(db, block) })
}

/// Looks among the declarations before `position`, or from outside, among those that are not local.
fn find_in_block(
    db: &dyn Db,
    file: File,
    block: Option<Site>,
    position: Option<usize>,
    namespace: Namespace,
    name: &SmolStr,
) -> Option<Member> {
    let tree = file.items(db);
    let lacks_it =
        |run: Range<usize>| opened_names(db, file, block, run, namespace).is_some_and(|names| !names.contains(name));
    let candidates =
        outline(db, file).block(block)?.candidates(namespace, name, position.unwrap_or(usize::MAX), lacks_it);
    first_sound(candidates.filter(|&item| position.is_some() || !tree[item].local).filter_map(|item| {
        match &tree[item].kind {
            ItemKind::Open(opened) => {
                module_member(db, eval_module(db, file, opened.site), namespace, name.clone()).cloned()
            }
            _ => Some(declared(db, file, item)),
        }
    }))
}

/// All the names that a run of the block's `open`s brings in, unless a broken module among them claims every name.
#[salsa::tracked(returns(as_ref))]
fn opened_names(
    db: &dyn Db,
    file: File,
    block: Option<Site>,
    run: Range<usize>,
    namespace: Namespace,
) -> Option<FxHashSet<SmolStr>> {
    let (tree, mut names) = (file.items(db), FxHashSet::default());
    for item in outline(db, file).block(block)?.opens(run) {
        let ItemKind::Open(opened) = &tree[item].kind else { continue };
        let module = eval_module(db, file, opened.site);
        module_member(db, module, namespace, SmolStr::default()).is_none().then_some(())?;
        names.extend(member_names(db, module, namespace).iter().cloned());
    }
    Some(names)
}

/// What a declaration or a module parameter binds.
fn declared(db: &dyn Db, file: File, item: ItemId) -> Member {
    let def = || generic_def(db, file.item(item));
    let entity = match &file.items(db)[item].kind {
        ItemKind::Value { .. } => Entity::Value(Value::Def(def())),
        ItemKind::Type => Entity::Type(TypeName::Def(def())),
        ItemKind::Module(expr) => Entity::Module(eval_module(db, file, expr.site)),
        ItemKind::ModuleSpec(_) => Entity::Module(Module::new(db, ModuleKind::Param(def()))),
        ItemKind::ModuleType(sig) => Entity::ModuleType(eval_sig(db, file, sig.site).clone()),
        ItemKind::ValueSpec | ItemKind::Open(_) | ItemKind::Include(_) => Entity::Error,
    };
    Member { entity, declaration: Some(file.item(item)) }
}

/// The names that are in scope at the start of a file.
fn predefined(db: &dyn Db, file: File, namespace: Namespace, name: &SmolStr) -> Option<Member> {
    let entity = match namespace {
        Namespace::Term if name == prelude::INTRINSICS => Some(Entity::Module(Module::new(db, ModuleKind::Intrinsics))),
        Namespace::Term => Builtin::from_symbol(name).map(|op| Entity::Value(Value::Builtin(op))),
        Namespace::Type => name.parse().ok().map(|prim| Entity::Type(TypeName::Prim(prim))),
        Namespace::ModuleType => None,
    };
    entity
        .map(|entity| Member { entity, declaration: None })
        .or_else(|| prelude_member(db, Some(file), namespace, name))
}

/// A declaration of the prelude, as the file `user` sees it.
pub(super) fn prelude_member(db: &dyn Db, user: Option<File>, namespace: Namespace, name: &SmolStr) -> Option<Member> {
    let is_visible = |found: &&Declaration| !found.is_local || user.is_some_and(|user| user.is_prelude(db));
    let file = File::of_declaration(db, prelude::declaration(namespace, name).filter(is_visible)?);
    file.items(db).top.first().filter(|_| user != Some(file)).map(|&item| declared(db, file, item))
}

pub(crate) fn prelude_value(db: &dyn Db, name: &str) -> Option<Value> {
    if let Entity::Value(value) = prelude_member(db, None, Namespace::Term, &name.into())?.entity {
        Some(value)
    } else {
        None
    }
}

/// What each segment of a path in a module expression or module type means, as far as they can be found. The last
/// one is in `namespace`.
pub(super) fn resolve_path(db: &dyn Db, at: Location, path: &[Ident], namespace: Namespace) -> Vec<Member> {
    let mut found: Vec<Member> = Vec::new();
    for (index, segment) in path.iter().enumerate() {
        let namespace = if index + 1 == path.len() { namespace } else { Namespace::Term };
        let member = match found.last().map(|member| &member.entity) {
            _ if segment.text.is_empty() => Some(Member::ERROR),
            None => lookup_at(db, at, namespace, &segment.text),
            Some(&Entity::Module(module)) => module_member(db, module, namespace, segment.text.clone()).cloned(),
            Some(Entity::Error) => Some(Member::ERROR),
            Some(_) => None,
        };
        let Some(member) = member else { break };
        found.push(member);
    }
    found
}

/// The error for a name that `module`, written as `written`, lacks.
pub(crate) fn no_such_member(
    db: &dyn Db,
    at: Location,
    (module, written): (Module, &str),
    namespace: Namespace,
    name: &str,
) -> Diagnostic {
    if module.is_parametric(db) {
        let message = format!("`{written}` is a parametric module: apply it before naming its members");
        return Diagnostic::error("module-is-parametric", at, message);
    }
    unknown_name(at, namespace, Some(written), name, member_names(db, module, namespace))
}

/// Everything that the body of `item` can name, apart from its own binders; nearest first.
pub fn names_in_scope(db: &dyn Db, item: ItemRef, namespace: Namespace) -> Vec<(SmolStr, Member)> {
    let at = item.at(NodeId::ITEM);
    let resolve = |name: SmolStr| lookup_at(db, at, namespace, &name).map(|member| (name, member));
    scope_names(db, at, namespace).into_iter().filter_map(resolve).collect()
}

/// The fewest modules through which the body of `item` can name a definition, unless that takes many.
pub(crate) fn qualifiers(db: &dyn Db, item: ItemRef, def: Def) -> Option<Vec<SmolStr>> {
    const MAX_DEPTH: usize = 3;
    let name = def.item.name(db);
    let is_it = |member: Option<&Member>| member.is_some_and(|it| it.entity == Entity::Value(Value::Def(def)));
    if def.item.file.is_prelude(db) || is_it(lookup(db, item, Namespace::Term, name.clone())) {
        return Some(Vec::new());
    }
    let submodule = |path: &[SmolStr], name: SmolStr, member: &Member| match member.entity {
        Entity::Module(module) => Some(([path, &[name]].concat(), module)),
        _ => None,
    };
    let own = scope_names(db, item.at(NodeId::ITEM), Namespace::Term).into_iter();
    let own = own.filter(|name| prelude::declaration(Namespace::Term, name).is_none());
    let mut modules: Vec<_> =
        own.filter_map(|name| submodule(&[], name.clone(), lookup(db, item, Namespace::Term, name)?)).collect();
    for _ in 0..MAX_DEPTH {
        if let Some((path, _)) = modules.iter().find(|it| is_it(module_member(db, it.1, Namespace::Term, name.clone())))
        {
            return Some(path.clone());
        }
        let inner = modules.iter().flat_map(|(path, module)| {
            members(db, *module, Namespace::Term)
                .into_iter()
                .filter_map(|(name, member)| submodule(path, name, &member))
        });
        modules = inner.collect();
    }
    None
}

pub fn members(db: &dyn Db, module: Module, namespace: Namespace) -> Vec<(SmolStr, Member)> {
    let resolve = |name: &SmolStr| Some((name.clone(), module_member(db, module, namespace, name.clone())?.clone()));
    member_names(db, module, namespace).iter().filter_map(resolve).collect()
}

pub(crate) fn scope_names(db: &dyn Db, at: Location, namespace: Namespace) -> IndexSet<SmolStr> {
    let mut names = IndexSet::new();
    for rib in outline(db, at.file).ribs(at.site) {
        match rib {
            Rib::Decs { block, position } => names.extend(block_names(db, at.file, block, Some(position), namespace)),
            Rib::Specs { block, before } => {
                names.extend(member_names(db, this(db, at.file, block, before), namespace).iter().cloned());
            }
            Rib::Param(param) if namespace == Namespace::Term => names.extend([at.file.items(db)[param].name.clone()]),
            Rib::Param(_) => {}
        }
    }
    if let Some(host) = at.file.host(db) {
        names.extend(block_names(db, host, None, Some(usize::MAX), namespace));
    }
    names.extend(member_names(db, Module::new(db, ModuleKind::Prelude), namespace).iter().cloned());
    match namespace {
        Namespace::Term => names.extend(Builtin::ALL.map(|(symbol, _)| symbol.into())),
        Namespace::Type => names.extend(Prim::ALL.iter().map(|&prim| <&str>::from(prim).into())),
        Namespace::ModuleType => {}
    }
    names.shift_remove("");
    names
}

#[salsa::tracked(returns(deref))]
pub(crate) fn member_names(db: &dyn Db, module: Module, namespace: Namespace) -> Vec<SmolStr> {
    let names: IndexSet<SmolStr> = crate::with_stack(|| match *module.kind(db) {
        ModuleKind::Error | ModuleKind::Functor { .. } => IndexSet::new(),
        ModuleKind::Prelude => itertools::sorted(prelude::names(namespace)).map(Into::into).collect(),
        ModuleKind::Structure { file, block, .. } => {
            block_names(db, file, block, None, namespace).into_iter().collect()
        }
        ModuleKind::Narrowed { like, .. } => member_names(db, like, namespace).iter().cloned().collect(),
        _ => describe(db, module).names(db, namespace).cloned().collect(),
    });
    names.into_iter().collect()
}

fn block_names(
    db: &dyn Db,
    file: File,
    block: Option<Site>,
    position: Option<usize>,
    namespace: Namespace,
) -> Vec<SmolStr> {
    let (tree, mut names) = (file.items(db), Vec::new());
    let items = outline(db, file).block(block).map_or(&[][..], |block| &block.items);
    for item in items.iter().take(position.unwrap_or(usize::MAX)).map(|&item| &tree[item]) {
        match &item.kind {
            _ if item.local && position.is_none() => {}
            ItemKind::Open(opened) => {
                names.extend_from_slice(member_names(db, eval_module(db, file, opened.site), namespace));
            }
            kind if namespace_of(kind) == Some(namespace) && !item.name.is_empty() => names.push(item.name.clone()),
            _ => {}
        }
    }
    names
}
