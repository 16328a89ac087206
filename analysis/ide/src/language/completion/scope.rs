//! The names and members that can be written at a place.

use itertools::Itertools;
use lens_semantics::{Entity, File, ItemRef, Member, Module, Namespace, Referent, Type, VarNames};
use lens_semantics::{locals_at, lookup, members, module_member, names_in_scope, typed_body, value_scheme};
use lens_syntax::{Binding, Expr, ExprId, ItemKind, Node, NodeId, Site, SmolStr, SourceMap, TextRange, TextSize};

use super::words;
use crate::Database;
use crate::language::Description;
use crate::language::role::{Role, role};
use crate::language::text::{after, before, is_name_part, skip_back, word_before};
use crate::place::source_text;

/// Describing a name may check its definition, so that waits until the list is cut down.
pub(super) enum Candidate {
    /// What a name in the item would refer to.
    Named(ItemRef, Referent),
    Described(Description),
}

pub(super) type Candidates = Vec<(SmolStr, Candidate)>;

pub(super) struct Scope<'db> {
    pub db: &'db Database,
    pub text: &'db str,
    pub word: TextRange,
    pub item: ItemRef,
    /// The nodes around the word, or around what precedes it; innermost first, and never a name.
    nodes: Vec<NodeId>,
    /// What the parser took the word for. In a shorthand, that is several things.
    roles: Vec<Role>,
}

/// What a path stands for. The type's variables are named by the body or the scheme that it comes from.
enum Qualifier<'db> {
    Module(Module),
    Value(&'db Type, &'db dyn VarNames),
}

/// The nodes that cover a range, innermost first.
struct Covering {
    names: Vec<Site>,
    /// All but the names. There is at least one.
    sites: Vec<Site>,
    /// The range of the first of those.
    innermost: TextRange,
}

impl Covering {
    fn of(map: &SourceMap, range: TextRange) -> Option<Covering> {
        // What the parser has made up to complete the definition starts where the word ends, and says nothing of it.
        let covering = map.sites_at(range.start()).into_iter();
        let covering = covering.filter(|&site| map.range(site).is_some_and(|it| it.contains_range(range)));
        let (names, sites): (Vec<_>, Vec<_>) = covering.partition(|it| matches!(it.node.unpack(), Node::Name(_)));
        Some(Covering { innermost: map.range(*sites.first()?)?, names, sites })
    }
}

impl<'db> Scope<'db> {
    pub fn at(db: &'db Database, file: File, word: TextRange) -> Option<Self> {
        let (map, text) = (&file.parsed(db).source_map, source_text(db, file));
        // The parser may have dropped a `.` or a `#` that nothing follows.
        let unmarked = TextSize::of(before(text, word.start()).trim_end_matches(['.', '#']));
        let preceding = || {
            let covering = Covering::of(map, TextRange::empty(skip_back(text, unmarked)))?;
            // Those names are another word's.
            Some(Covering { names: Vec::new(), ..covering })
        };
        let Covering { names, sites, .. } = match Covering::of(map, word) {
            Some(found) if !word.is_empty() => found,
            found => found.into_iter().chain(preceding()).min_by_key(|it| it.innermost.len())?,
        };
        let item = file.item(sites[0].item);
        let role = |node: NodeId| if let Node::Name(name) = node.unpack() { Some(role(db, item, name)) } else { None };
        let roles = names.iter().filter_map(|name| role(name.node)).collect();
        Some(Scope { db, text, word, item, nodes: sites.iter().map(|site| site.node).collect(), roles })
    }

    /// What can be written without a qualifier.
    pub fn unqualified(&self) -> Candidates {
        let is_assigned =
            after(self.text, self.word.end()).trim_start().strip_prefix('=').is_some_and(|it| !it.starts_with('='));
        let field = self.roles.iter().find_map(|role| if let Role::Field(node) = *role { Some(node) } else { None });
        match field {
            // A record type names a new field.
            Some(Some(Node::Type(_))) => Vec::new(),
            // A step of an update or of a section.
            Some(None) => self.step_fields(),
            // `{x}` is short for `{x = x}`.
            Some(Some(Node::Expr(_))) if !is_assigned => self.known_fields().into_iter().chain(self.names()).collect(),
            Some(_) => self.known_fields(),
            None if self.word_before() == "with" && self.wants_value() => self.step_fields(),
            None if self.word_before() == "with" => self.declared_types(),
            None if self.is_binder() => self.rebindable(),
            None => self.names(),
        }
    }

    fn names(&self) -> Candidates {
        let mut names = Vec::new();
        for &namespace in self.namespaces() {
            let globals = names_in_scope(self.db, self.item, namespace).into_iter();
            let globals = globals.map(|(name, member)| (name, Referent::Global(member)));
            let locals = if namespace == self.namespaces()[0] { self.locals(self.nodes[0]) } else { Vec::new() };
            names.extend(self.fitting(namespace, locals.into_iter().chain(globals).unique_by(|it| it.0.clone())));
        }
        let function = self.item.body(self.db).and_then(|body| body.function());
        if function.is_some_and(|function| !function.params.is_empty()) && self.wants_value() {
            let itself = Description::of_item(self.db, self.item).map(Candidate::Described);
            names.extend(itself.map(|it| (self.item.name(self.db).clone(), it)));
        }
        // A keyword may also follow a type, and must not be taken for the start of another one.
        let keywords = if self.wants_value() { words::EXPRESSIONS } else { words::AFTER_TYPES };
        let may_be_keyword =
            self.wants_value() || !before(self.text, self.word.start()).trim_end().ends_with([':', '(', ']']);
        if may_be_keyword {
            names.extend(words::keywords(keywords));
        }
        names
    }

    /// A new name is wanted, unless this is to become `let a[i] = v` or `loop a for …`, which take a variable.
    fn rebindable(&self) -> Candidates {
        let start = self.find(|expr| match expr {
            Expr::Loop { pat, init, .. } if self.nodes.contains(&NodeId::from(*pat)) => Some(*init),
            _ => None,
        });
        let value = self.find(|expr| {
            let Expr::Let(bindings, _) = expr else { return None };
            bindings.iter().find_map(|binding| match *binding {
                Binding::Value { pat, value, .. } if self.nodes[0] == pat.into() => Some(value),
                _ => None,
            })
        });
        let variables = value.or(start).into_iter().flat_map(|expr| locals_at(self.db, self.item, expr.into()));
        let variables = variables.filter(|(_, referent)| matches!(referent, Referent::Local(_)));
        variables.map(|(name, referent)| (name, Candidate::Named(self.item, referent))).collect()
    }

    pub fn word_before(&self) -> &str {
        word_before(self.text, self.word.start())
    }

    /// What can follow the dot before the word.
    pub fn members(&self) -> Candidates {
        let up_to_dot = before(self.text, self.word.start() - TextSize::of('.'));
        let last_word = up_to_dot.rsplit(|it| !is_name_part(it) && it != '.').next().unwrap_or_default();
        if last_word.starts_with(|it: char| it.is_ascii_digit()) {
            return Vec::new();
        }
        match self.projected().or_else(|| self.qualifier()) {
            Some(Qualifier::Value(Type::Error, _)) => self.known_fields(),
            Some(Qualifier::Value(ty, vars)) => self.fields(ty, vars),
            Some(Qualifier::Module(module)) => {
                let of = |&namespace: &Namespace| {
                    let members = members(self.db, module, namespace).into_iter();
                    self.fitting(namespace, members.map(|(name, member)| (name, Referent::Global(member))))
                };
                self.namespaces().iter().flat_map(of).collect()
            }
            None if up_to_dot.trim_end().ends_with('(') => self.step_fields(),
            None if self.wants_value() || self.roles.contains(&Role::Field(None)) => self.known_fields(),
            // The body of an existential type follows a dot.
            None if last_word.is_empty() => self.names(),
            None => Vec::new(),
        }
    }

    /// The first answer about an expression around the word.
    pub fn find<T>(&self, ask: impl Fn(&Expr) -> Option<T>) -> Option<T> {
        let body = self.item.body(self.db)?;
        self.exprs().find_map(|expr| ask(&body[expr]))
    }

    pub fn exprs(&self) -> impl Iterator<Item = ExprId> {
        self.nodes.iter().filter_map(|node| if let Node::Expr(expr) = node.unpack() { Some(expr) } else { None })
    }

    fn wants_value(&self) -> bool {
        matches!(self.nodes[0].unpack(), Node::Expr(_))
    }

    /// Whether the word is the name of a constructor in a type, and so a new one.
    pub fn is_in_type(&self) -> bool {
        matches!(self.nodes[0].unpack(), Node::Type(_))
    }

    fn is_binder(&self) -> bool {
        let is_parameter =
            self.roles.iter().any(|role| matches!(role, Role::Size | Role::TypeParameter | Role::Function));
        let is_item = self.nodes[0] == NodeId::ITEM_NAME && !self.item.name(self.db).is_empty();
        let is_new = is_parameter || is_item || matches!(self.nodes[0].unpack(), Node::Pat(_));
        is_new || matches!(self.word_before(), "def" | "entry" | "let" | "val" | "type")
    }

    /// The wanted one comes first. That of terms has the modules, with which any path may start.
    fn namespaces(&self) -> &'static [Namespace] {
        match self.item.file.items(self.db)[self.item.item].kind {
            _ if self.wants_value() => &[Namespace::Term],
            ItemKind::Value { .. } | ItemKind::Type | ItemKind::ValueSpec => &[Namespace::Type, Namespace::Term],
            ItemKind::ModuleType(_) | ItemKind::ModuleSpec(_) | ItemKind::Include(_) => {
                &[Namespace::ModuleType, Namespace::Term]
            }
            _ if before(self.text, self.word.start()).trim_end().ends_with(':') => {
                &[Namespace::ModuleType, Namespace::Term]
            }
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
