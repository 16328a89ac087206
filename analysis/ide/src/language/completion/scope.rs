//! The names, members, fields and constructors that can be written at a place.

use itertools::Itertools;
use lens_semantics::{Entity, File, ItemRef, Member, Module, Namespace, Printer, Referent, Type, VarNames};
use lens_semantics::{locals_at, lookup, members, module_member, names_in_scope, type_def, typed_body, value_scheme};
use lens_syntax::{Expr, ExprId, ItemKind, Node, NodeId, SmolStr, TextRange, TextSize};

use super::words;
use crate::Database;
use crate::language::role::{Role, role};
use crate::language::text::{before, is_name_part, skip_back, word_before};
use crate::language::{Description, Kind};
use crate::place::source_text;

/// Describing a name may check its definition, so that waits until the list is cut down.
pub(super) enum Candidate {
    /// What a name in the item would refer to.
    Named(ItemRef, Referent),
    Described(Description),
}

type Candidates = Vec<(SmolStr, Candidate)>;

pub(super) struct Scope<'db> {
    db: &'db Database,
    text: &'db str,
    word: TextRange,
    item: ItemRef,
    /// The nodes around the word, or around what precedes it; innermost first, and never a name.
    nodes: Vec<NodeId>,
}

/// What a path stands for. The type's variables are named by the body or the scheme that it comes from.
enum Qualifier<'db> {
    Module(Module),
    Value(&'db Type, &'db dyn VarNames),
}

impl<'db> Scope<'db> {
    pub fn at(db: &'db Database, file: File, word: TextRange) -> Option<Self> {
        let (map, text) = (&file.parsed(db).source_map, source_text(db, file));
        // The parser may have dropped a `.` or a `#` that nothing follows.
        let unmarked = TextSize::of(before(text, word.start()).trim_end_matches(['.', '#']));
        let around = |offset| {
            let mut sites = map.sites_at(offset);
            sites.retain(|site| !matches!(site.node.unpack(), Node::Name(_)));
            let innermost = map.range(*sites.first()?)?;
            Some((innermost, sites))
        };
        let (_, sites) = match around(word.end()) {
            Some(found) if !word.is_empty() => found,
            found => found.into_iter().chain(around(skip_back(text, unmarked))).min_by_key(|(range, _)| range.len())?,
        };
        Some(Scope {
            db,
            text,
            word,
            item: file.item(sites[0].item),
            nodes: sites.iter().map(|site| site.node).collect(),
        })
    }

    /// What can be written without a qualifier. Nothing, where a new name is wanted.
    pub fn names(&self) -> Candidates {
        if self.is_binder() {
            return Vec::new();
        }
        let mut names = Vec::new();
        for &namespace in self.namespaces() {
            let globals = names_in_scope(self.db, self.item, namespace).into_iter();
            let globals = globals.map(|(name, member)| (name, Referent::Global(member)));
            let locals = if namespace == self.namespaces()[0] { self.locals(self.nodes[0]) } else { Vec::new() };
            names.extend(self.fitting(namespace, locals.into_iter().chain(globals).unique_by(|it| it.0.clone())));
        }
        names.extend(words::keywords(words::EXPRESSIONS).into_iter().filter(|_| self.wants_value()));
        names
    }

    /// What can follow the dot before the word.
    pub fn members(&self) -> Candidates {
        match self.projected().or_else(|| self.qualifier()) {
            Some(Qualifier::Value(ty, vars)) => self.fields(ty, vars),
            Some(Qualifier::Module(module)) => {
                let of = |&namespace: &Namespace| {
                    let members = members(self.db, module, namespace).into_iter();
                    self.fitting(namespace, members.map(|(name, member)| (name, Referent::Global(member))))
                };
                self.namespaces().iter().flat_map(of).collect()
            }
            None => Vec::new(),
        }
    }

    /// The fields of the record that the innermost `with` updates.
    pub fn updated_fields(&self) -> Option<Candidates> {
        let target = self.find(|expr| if let Expr::Update { target, .. } = expr { Some(*target) } else { None })?;
        let typed = typed_body(self.db, self.item);
        Some(self.fields(&typed.exprs[target], typed))
    }

    /// After `case`, those of the value that is matched. Otherwise those of the body's types, then of the types in scope.
    pub fn constructors(&self) -> Candidates {
        let (db, typed) = (self.db, typed_body(self.db, self.item));
        let is_case = word_before(self.text, self.word.start() - TextSize::of('#')) == "case";
        let matched =
            self.find(|expr| if let Expr::Match(value, _) = expr { Some(&typed.exprs[*value]) } else { None });
        if let Some(sum @ Type::Sum(_)) = matched.filter(|_| is_case) {
            return self.variants([(sum, typed as &dyn VarNames)]);
        }
        let results = typed.functions.iter().sorted_by_key(|(name, _)| **name).map(|(_, generic)| &generic.ty);
        let own = typed.pats.values().chain(results).chain(typed.exprs.values()).map(|ty| (ty, typed as &dyn VarNames));
        let declared = names_in_scope(db, self.item, Namespace::Type).into_iter().filter_map(|(_, member)| {
            let Entity::Type(name) = &member.entity else { return None };
            let scheme = &type_def(db, name).scheme;
            Some((&scheme.generic.ty, scheme as &dyn VarNames))
        });
        self.variants(own.chain(declared))
    }

    fn variants(&self, types: impl IntoIterator<Item = (&'db Type, &'db dyn VarNames)>) -> Candidates {
        let mut found = Vec::new();
        for (ty, vars) in types {
            ty.contains(|part| {
                let names = if let Type::Sum(variants) = part { &**variants } else { &[] };
                found.extend(names.iter().map(|variant| (variant.0.clone(), part.clone(), vars)));
                false
            });
        }
        // Inference takes the half-typed word for a constructor too.
        let others = found.into_iter().filter(|(name, ..)| !name.is_empty() && *name != self.text[self.word]);
        let described = others.unique_by(|(name, ..)| name.clone()).map(|(name, sum, vars)| {
            (name, Candidate::Described(Description::new(Kind::Constructor, Printer::new(self.db, vars).ty(&sum))))
        });
        described.collect()
    }

    fn fields(&self, ty: &Type, vars: &dyn VarNames) -> Candidates {
        let fields = if let Type::Record(fields) = ty { &**fields } else { &[] };
        let mut printer = Printer::new(self.db, vars);
        let field = |(name, ty): &(SmolStr, Type)| {
            (name.clone(), Candidate::Described(Description::new(Kind::Field, format!("{name}: {}", printer.ty(ty)))))
        };
        fields.iter().filter(|(name, _)| !name.is_empty()).map(field).collect()
    }

    /// The first answer about an expression around the word.
    fn find<T>(&self, ask: impl Fn(&Expr) -> Option<T>) -> Option<T> {
        let body = self.item.body(self.db)?;
        self.exprs().find_map(|expr| ask(&body[expr]))
    }

    fn exprs(&self) -> impl Iterator<Item = ExprId> {
        self.nodes.iter().filter_map(|node| if let Node::Expr(expr) = node.unpack() { Some(expr) } else { None })
    }

    fn wants_value(&self) -> bool {
        matches!(self.nodes[0].unpack(), Node::Expr(_))
    }

    fn is_binder(&self) -> bool {
        let is_new = self.nodes[0] == NodeId::ITEM_NAME || matches!(self.nodes[0].unpack(), Node::Pat(_));
        is_new || matches!(word_before(self.text, self.word.start()), "def" | "entry" | "let" | "val" | "type")
    }

    /// The wanted one comes first. That of terms has the modules, with which any path may start.
    fn namespaces(&self) -> &'static [Namespace] {
        match self.item.file.items(self.db)[self.item.item].kind {
            _ if self.wants_value() => &[Namespace::Term],
            ItemKind::Value { .. } | ItemKind::Type | ItemKind::ValueSpec => &[Namespace::Type, Namespace::Term],
            _ => &[Namespace::Term, Namespace::ModuleType],
        }
    }

    fn fitting(&self, namespace: Namespace, names: impl Iterator<Item = (SmolStr, Referent)>) -> Candidates {
        let is_module = |it: &Referent| matches!(it, Referent::Global(Member { entity: Entity::Module(_), .. }));
        let fitting =
            names.filter(|(_, referent)| namespace != Namespace::Term || self.wants_value() || is_module(referent));
        fitting.map(|(name, referent)| (name, Candidate::Named(self.item, referent))).collect()
    }

    /// Name resolution looks at `a.b.c` as a whole, so what is in scope there is known only for the whole.
    fn locals(&self, node: NodeId) -> Vec<(SmolStr, Referent)> {
        let body = self.item.body(self.db);
        let is_projection = |node: &&NodeId| match (node.unpack(), body) {
            (Node::Expr(expr), Some(body)) => matches!(body[expr], Expr::Project(..)),
            _ => false,
        };
        let whole = self.nodes[1..].iter().take_while(is_projection).last().filter(|_| self.is_path(node));
        locals_at(self.db, self.item, whole.copied().unwrap_or(node))
    }

    fn is_path(&self, node: NodeId) -> bool {
        let Node::Expr(expr) = node.unpack() else { return false };
        self.item.body(self.db).is_some_and(|body| body.path(expr).is_some())
    }

    /// The record before the dot, if the parser saw a projection.
    fn projected(&self) -> Option<Qualifier<'db>> {
        let typed = typed_body(self.db, self.item);
        let record = self.find(|expr| {
            let Expr::Project(record, field) = *expr else { return None };
            (self.item.at(field).span(self.db)?.range.start() == self.word.start()).then_some(&typed.exprs[record])
        });
        record.filter(|ty| matches!(ty, Type::Record(_))).map(|ty| Qualifier::Value(ty, typed))
    }

    /// Looks up the path that is written before the dot.
    fn qualifier(&self) -> Option<Qualifier<'db>> {
        let written = before(self.text, self.word.start()).strip_suffix('.')?;
        let mut segments = written.rsplit(|it| !is_name_part(it) && it != '.').next()?.split('.');
        let first = segments.next()?;
        let local = self.locals(self.nodes[0]).into_iter().find(|(name, _)| name == first && self.wants_value());
        let start = match local {
            Some((_, Referent::Global(member))) => self.qualifying(&member)?,
            Some((_, Referent::Local(binder))) => {
                let (Role::Variable(pat) | Role::Parameter(pat)) = role(self.db, self.item, binder) else {
                    return None;
                };
                let typed = typed_body(self.db, self.item);
                Qualifier::Value(&typed.pats[pat], typed)
            }
            None => self.qualifying(lookup(self.db, self.item, Namespace::Term, first.into())?)?,
        };
        segments.try_fold(start, |qualifier, segment| match qualifier {
            Qualifier::Module(module) => {
                self.qualifying(module_member(self.db, module, Namespace::Term, segment.into())?)
            }
            Qualifier::Value(ty, vars) => Some(Qualifier::Value(ty.field(segment)?, vars)),
        })
    }

    fn qualifying(&self, member: &Member) -> Option<Qualifier<'db>> {
        match &member.entity {
            Entity::Module(module) => Some(Qualifier::Module(*module)),
            Entity::Value(value) => {
                let scheme = value_scheme(self.db, value);
                Some(Qualifier::Value(&scheme.generic.ty, scheme))
            }
            _ => None,
        }
    }
}
