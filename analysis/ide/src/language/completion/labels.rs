//! The fields and constructors that can be written at a place.
//!
//! A half-typed definition often leaves a type open, as `map (\p -> p.` does until its array is written. Then every
//! label of the program is offered, those of the nearest types first.

use itertools::Itertools;
use lens_semantics::{Entity, File, Namespace, Printer, Type, VarNames};
use lens_semantics::{names_in_scope, program_files, type_def, typed_body};
use lens_syntax::{Expr, ItemKind, SmolStr, TextSize};

use super::scope::{Candidate, Candidates, Scope};
use crate::language::name::items;
use crate::language::role::{Role, role};
use crate::language::text::word_before;
use crate::language::{Description, Kind};

impl<'db> Scope<'db> {
    /// For the first step of an update, `p with x`, or of a section, `(.x)`.
    pub fn step_fields(&self) -> Candidates {
        let (typed, body) = (typed_body(self.db, self.item), self.item.body(self.db));
        let record = self.exprs().find_map(|expr| match &body?[expr] {
            Expr::Update { target, .. } => Some(&typed.exprs[*target]),
            Expr::PathSection(_) => Some(typed.exprs[expr].as_arrow().map_or(&Type::Error, |arrow| &arrow.param)),
            _ => None,
        });
        match record {
            Some(ty @ Type::Record(_)) => self.fields(ty, typed),
            _ => self.known_fields(),
        }
    }

    pub fn fields(&self, ty: &Type, vars: &dyn VarNames) -> Candidates {
        let fields = if let Type::Record(fields) = ty { &**fields } else { &[] };
        let mut printer = Printer::new(self.db, vars);
        let field = |(name, ty): &(SmolStr, Type)| described(name, Kind::Field, format!("{name}: {}", printer.ty(ty)));
        fields.iter().filter(|(name, _)| !name.is_empty()).map(field).collect()
    }

    pub fn known_fields(&self) -> Candidates {
        let mut found =
            self.parts_of(self.nearby_types(), |ty| if let Type::Record(it) = ty { labels(it) } else { Vec::new() });
        found.retain(|(name, ..)| !name.starts_with(|it: char| it.is_ascii_digit()));
        let typed = found.into_iter().map(|(name, record, vars)| {
            let ty = Printer::new(self.db, vars).ty(record.field(&name).unwrap_or(&Type::Error));
            described(&name, Kind::Field, format!("{name}: {ty}"))
        });
        typed.chain(self.written_labels(Kind::Field)).collect()
    }

    /// After `case`, those of the value that is matched.
    pub fn constructors(&self) -> Candidates {
        if self.is_in_type() {
            return self.written_labels(Kind::Constructor);
        }
        let typed = typed_body(self.db, self.item);
        let is_case = word_before(self.text, self.word.start() - TextSize::of('#')) == "case";
        let matched =
            self.find(|expr| if let Expr::Match(value, _) = expr { Some(&typed.exprs[*value]) } else { None });
        match matched.filter(|ty| is_case && matches!(ty, Type::Sum(_))) {
            Some(sum) => self.variants(vec![(sum, typed)]),
            None => {
                self.variants(self.nearby_types()).into_iter().chain(self.written_labels(Kind::Constructor)).collect()
            }
        }
    }

    /// For a refinement, `S with t = …`: the types that the program's module types declare.
    pub fn declared_types(&self) -> Candidates {
        let all = program_files(self.db, self.item.file).iter().rev().flat_map(|&file| items(self.db, file));
        let specs = all.filter(|&it| it != self.item).filter_map(|it| {
            let item = &it.file.items(self.db)[it.item];
            let kind = match item.kind {
                ItemKind::Type => Kind::Type,
                ItemKind::ModuleSpec(_) => Kind::Module,
                _ => return None,
            };
            Some(described(&item.name, kind, String::new()))
        });
        // The prelude's module types call theirs `t`.
        specs.chain([described(&"t".into(), Kind::Type, String::new())]).collect()
    }

    fn variants(&self, types: Vec<(&'db Type, &'db dyn VarNames)>) -> Candidates {
        let found = self.parts_of(types, |ty| if let Type::Sum(it) = ty { labels(it) } else { Vec::new() }).into_iter();
        found
            .map(|(name, sum, vars)| described(&name, Kind::Constructor, Printer::new(self.db, vars).ty(&sum)))
            .collect()
    }

    /// Those of the body, then those in scope.
    fn nearby_types(&self) -> Vec<(&'db Type, &'db dyn VarNames)> {
        let db = self.db;
        let typed = typed_body(db, self.item);
        let results = typed.functions.iter().sorted_by_key(|(name, _)| **name).map(|(_, generic)| &generic.ty);
        let own = typed.pats.values().chain(results).chain(typed.exprs.values()).map(|ty| (ty, typed as &dyn VarNames));
        let declared = names_in_scope(db, self.item, Namespace::Type).into_iter().filter_map(|(_, member)| {
            let Entity::Type(name) = &member.entity else { return None };
            let scheme = &type_def(db, name).scheme;
            Some((&scheme.generic.ty, scheme as &dyn VarNames))
        });
        own.chain(declared).collect()
    }

    /// Each label once, with the first part of a type that has it.
    fn parts_of(
        &self,
        types: Vec<(&'db Type, &'db dyn VarNames)>,
        labels: impl Fn(&Type) -> Vec<SmolStr>,
    ) -> Vec<(SmolStr, Type, &'db dyn VarNames)> {
        let mut found = Vec::new();
        for (ty, vars) in types {
            // A search that never succeeds visits every part.
            ty.contains(|part| {
                found.extend(labels(part).into_iter().map(|name| (name, part.clone(), vars)));
                false
            });
        }
        // Inference takes the half-typed word for a label too.
        let others = found.into_iter().filter(|(name, ..)| !name.is_empty() && *name != self.text[self.word]);
        others.unique_by(|(name, ..)| name.clone()).collect()
    }

    /// Those that the program spells anywhere but at the cursor.
    fn written_labels(&self, kind: Kind) -> Candidates {
        let of_file = |&file: &File| spelt_labels(self.db, file).iter().map(move |label| (file, label));
        let all = program_files(self.db, self.item.file).iter().rev().flat_map(of_file);
        let is_typed =
            |file: File, label: &Label| file == self.item.file && label.name == self.text[self.word] && label.is_alone;
        let others = all.filter(|&(file, label)| label.kind == kind && !is_typed(file, label));
        others.map(|(_, label)| described(&label.name, kind, String::new())).collect()
    }
}

#[derive(PartialEq)]
struct Label {
    name: SmolStr,
    kind: Kind,
    /// The file has it only once.
    is_alone: bool,
}

/// It needs only the syntax, so it leaves out a field that is only ever projected: that looks like a module's member.
#[salsa::tracked(returns(deref))]
fn spelt_labels(db: &dyn lens_semantics::Db, file: File) -> Vec<Label> {
    let names = items(db, file).flat_map(|item| {
        let names = item.body(db).into_iter().flat_map(|body| body.names.iter());
        names.filter(|(_, name)| name.starts_with(char::is_alphabetic)).filter_map(move |(id, name)| {
            match role(db, item, id) {
                Role::Field(_) => Some((name.clone(), Kind::Field)),
                Role::Constructor(_) => Some((name.clone(), Kind::Constructor)),
                _ => None,
            }
        })
    });
    let names = names.collect_vec();
    let counts = names.iter().counts();
    names.iter().unique().map(|it| Label { name: it.0.clone(), kind: it.1, is_alone: counts[it] == 1 }).collect()
}

fn labels<T>(parts: &[(SmolStr, T)]) -> Vec<SmolStr> {
    parts.iter().map(|(name, _)| name.clone()).collect()
}

fn described(name: &SmolStr, kind: Kind, signature: String) -> (SmolStr, Candidate) {
    (name.clone(), Candidate::Described(Description::new(kind, signature)))
}
