//! What is known of a whole file, gathered from its items.

use itertools::Itertools;
use lens_syntax::{Item, ItemId, ItemKind, Node, TextRange};

use crate::infer::check_entry_point;
use crate::modules::{ModuleFindings, duplicates, module_findings, outline};
use crate::unreachable::unused_definitions;
use crate::{Counterparts, Db, Diagnostic, File, ItemRef, Location, Referent, Severity, Span, typed_body};

/// One mistake can cause any number of errors, and nobody reads more than this of them in a file.
pub(crate) const MAX_ERRORS: usize = 100;

/// Every error and warning in `file`, syntax errors too, in order of position. Those in the files that it imports are
/// not among them: see [`program_files`](crate::program_files).
pub fn file_diagnostics(db: &dyn Db, file: File) -> Vec<Diagnostic<Span>> {
    let syntax = file.parsed(db).errors.iter().map(|error| Diagnostic {
        severity: if error.is_warning { Severity::Warning } else { Severity::Error },
        ..Diagnostic::error("syntax", Span { file, range: error.range }, &error.message)
    });
    let semantic = semantic_diagnostics(db, file).iter().filter(|found| !is_due_to_repair(db, found.at));
    let unused = unused_definitions(db, file);
    let mut all: Vec<_> = syntax.chain(semantic.chain(&unused).map(|found| found.positioned(db))).collect();
    all.sort_by_key(|diagnostic| diagnostic.at.range.start());
    let excess = all.iter().positions(Diagnostic::is_error).nth(MAX_ERRORS);
    if let Some(excess) = excess {
        let message = format!("more than {MAX_ERRORS} errors: those from here on are not shown");
        all[excess] = Diagnostic::error("too-many-errors", all[excess].at, message);
        all.truncate(excess + 1);
    }
    all
}

/// Whether a node of a broken body reaches a line with a syntax error, where the parser had to guess what was meant.
fn is_due_to_repair(db: &dyn Db, node: Location) -> bool {
    let Some((span, text)) = is_in_broken_body(db, node).then(|| node.span(db).zip(node.file.text(db))).flatten()
    else {
        return false;
    };
    node.file.parsed(db).errors.iter().filter(|error| !error.is_warning).any(|error| {
        let (a, b) = (span.range, error.range);
        a.intersect(b).is_some() || !text[TextRange::new(a.end().min(b.end()), a.start().max(b.start()))].contains('\n')
    })
}

fn is_in_broken_body(db: &dyn Db, node: Location) -> bool {
    node.item().body(db).is_some_and(|body| body.is_broken)
}

/// Whether `file` has an error of its own.
#[salsa::tracked(returns(copy))]
pub fn has_errors(db: &dyn Db, file: File) -> bool {
    file.parsed(db).errors.iter().any(|error| !error.is_warning)
        || semantic_diagnostics(db, file).iter().any(Diagnostic::is_error)
}

/// A faulty type, spec, module or import among `root` and its imports. While there is one, a body may check and yet be
/// ill-typed: it has trusted a module type that the module does not have, or a type that agrees with every other.
#[salsa::tracked(returns(copy))]
pub fn faulty_declaration(db: &dyn Db, root: File) -> Option<ItemRef> {
    crate::program_files(db, root).iter().filter(|file| !file.is_prelude(db)).find_map(|&file| {
        let is_declaration = |item: &ItemRef| {
            item.file.items(db).items.get(&item.item).is_some_and(|it| !matches!(it.kind, ItemKind::Value { .. }))
        };
        let items = outline(db, file).items.iter().map(|&item| file.item(item));
        let broken = items.filter(is_declaration).filter(|item| item.body(db).is_some_and(|body| body.is_broken));
        let reported = semantic_diagnostics(db, file).iter().filter(|it| it.is_error()).map(|it| it.at.item());
        reported.filter(is_declaration).chain(broken).next()
    })
}

/// Items are checked in the order of the text, so each finds what it names already checked.
#[salsa::tracked(returns(deref))]
fn semantic_diagnostics(db: &dyn Db, file: File) -> Vec<Diagnostic> {
    let mut diagnostics = repeated_names(db, file).to_vec();
    let mut errors = 0;
    // A type or a spec is always checked, for the sake of `faulty_declaration`.
    for (item, summary) in items_with_bodies(db, file) {
        if errors > MAX_ERRORS && matches!(summary.kind, ItemKind::Value { .. }) {
            continue;
        }
        let found = &typed_body(db, file.item(*item)).diagnostics;
        errors += found.iter().filter(|it| it.is_error() && !is_in_broken_body(db, it.at)).count();
        diagnostics.extend_from_slice(found);
        diagnostics.extend(check_entry_point(db, file.item(*item), summary));
    }
    diagnostics.extend_from_slice(module_diagnostics(db, file));
    diagnostics
}

// These three are queries because an edit to a body seldom changes them.

#[salsa::tracked(returns(deref))]
fn repeated_names(db: &dyn Db, file: File) -> Vec<Diagnostic> {
    duplicates(db, file, &file.items(db).top)
}

#[salsa::tracked(returns(deref))]
fn items_with_bodies(db: &dyn Db, file: File) -> Vec<(ItemId, Item)> {
    let tree = file.items(db);
    let items = outline(db, file).items.iter().map(|&item| (item, &tree[item]));
    items.filter(|(_, summary)| has_body(summary)).map(|(item, summary)| (item, summary.clone())).collect()
}

#[salsa::tracked(returns(deref))]
fn module_diagnostics(db: &dyn Db, file: File) -> Vec<Diagnostic> {
    findings_of_modules(db, file).flat_map(|findings| &findings.diagnostics).cloned().collect()
}

fn findings_of_modules(db: &dyn Db, file: File) -> impl Iterator<Item = &ModuleFindings> {
    let tree = file.items(db);
    let modules = outline(db, file).items.iter().filter(|&&item| !has_body(&tree[item]));
    modules.map(move |&item| module_findings(db, file, item))
}

fn has_body(item: &Item) -> bool {
    matches!(item.kind, ItemKind::Value { .. } | ItemKind::Type | ItemKind::ValueSpec)
}

/// The pairs that the ascriptions, module applications and inclusions of `file` make.
#[salsa::tracked(returns(deref))]
pub fn counterparts(db: &dyn Db, file: File) -> Vec<Counterparts> {
    findings_of_modules(db, file).flat_map(|findings| &findings.counterparts).copied().collect()
}

/// What the use of a name refers to, whether it is in a body, a module expression or a module type.
pub fn referent_at(db: &dyn Db, name: Location) -> Option<Referent> {
    match name.site.node.unpack() {
        Node::Name(id) => typed_body(db, name.item()).referents[id].clone(),
        Node::Part(_) => {
            let referents = &module_findings(db, name.file, name.site.item).referents;
            referents.iter().find(|entry| entry.0 == name.site).map(|entry| Referent::Global(entry.1.clone()))
        }
        Node::Expr(_) | Node::Pat(_) | Node::Type(_) => None,
    }
}

impl Diagnostic {
    /// The same diagnostic with ranges in the current text.
    pub fn positioned(&self, db: &dyn Db) -> Diagnostic<Span> {
        fn spans<T: Clone>(db: &dyn Db, placed: &[(Location, T)]) -> Vec<(Span, T)> {
            placed.iter().filter_map(|(at, what)| Some((at.span(db)?, what.clone()))).collect()
        }
        Diagnostic {
            severity: self.severity,
            code: self.code,
            at: self.at.span(db).unwrap_or(Span { file: self.at.file, range: Default::default() }),
            message: self.message.clone(),
            related: spans(db, &self.related),
            fixes: spans(db, &self.fixes),
        }
    }
}
