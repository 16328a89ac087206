//! Quick fixes: the edits behind the checker's suggestions, and writing out an inferred type.

use itertools::Itertools;
use lens_semantics::{Diagnostic, Fix, Span, file_diagnostics};
use lens_syntax::{Binding, NodeId, TextRange, TextSize};

use super::ascription::ascription_at;
use super::name::{Name, Symbol};
use super::rename::respell;
use super::role::{Role, chains};
use super::text::{after, before, break_to, is_name_part, line_before, skip_ahead, with_parentheses, word_before};
use crate::format::abridge;
use crate::place::source_text;
use crate::{Database, TextEdit};

/// Code in a title is cut off after so many characters.
const QUOTE_WIDTH: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuickFix {
    pub title: String,
    /// In order of position.
    pub edits: Vec<TextEdit>,
    /// What it settles, if anything is wrong.
    pub diagnostic: Option<Diagnostic<Span>>,
}

pub fn quick_fixes(db: &Database, selection: Span) -> Vec<QuickFix> {
    let mut fixes = Vec::new();
    for diagnostic in file_diagnostics(db, selection.file) {
        for (at, fix) in diagnostic.fixes.iter().filter(|(at, _)| at.file == selection.file) {
            if [diagnostic.at.range, at.range].iter().any(|range| range.intersect(selection.range).is_some()) {
                let offers = Fixer { db, at: *at, text: source_text(db, at.file) }.offers(fix).into_iter();
                let diagnostic = || Some(diagnostic.clone());
                fixes.extend(offers.map(|(title, edit)| QuickFix {
                    title,
                    edits: vec![edit],
                    diagnostic: diagnostic(),
                }));
            }
        }
    }
    if let Some((ty, edits)) = ascription_at(db, selection.file, selection.range.start()) {
        fixes.push(QuickFix { title: format!("Add the type {}", quote(&ty)), edits, diagnostic: None });
    }
    fixes.into_iter().unique_by(|fix| (fix.title.clone(), fix.edits[0].range)).collect()
}

fn quote(code: &str) -> String {
    format!("`{}`", abridge(code, QUOTE_WIDTH))
}

struct Fixer<'db> {
    db: &'db Database,
    at: Span,
    text: &'db str,
}

type Offer = (String, TextEdit);

impl Fixer<'_> {
    fn offers(&self, fix: &Fix) -> Vec<Offer> {
        let written = &self.text[self.at.range];
        match fix {
            Fix::Rename(name) => {
                let name = if written.starts_with('#') {
                    format!("#{}", name.trim_start_matches('#'))
                } else {
                    name.to_string()
                };
                vec![(format!("Change to {}", quote(&name)), TextEdit::replace(self.at.range, name))]
            }
            Fix::Coerce(ty) => {
                let edit = self.rewrite(&format!("{} :> {ty}", self.operand()));
                Vec::from_iter(edit.map(|edit| (format!("Coerce to {}", quote(ty)), edit)))
            }
            Fix::Ascribe(ty) => {
                let edit = self.rewrite(&format!("{}: {ty}", self.operand()));
                Vec::from_iter(edit.map(|edit| (format!("Add the type {}", quote(ty)), edit)))
            }
            Fix::Copy => Vec::from_iter(self.copy().map(|edit| (format!("Copy {}", quote(written)), edit))),
            Fix::AddCases(patterns) => vec![("Add the missing cases".to_owned(), self.add_cases(patterns))],
            Fix::Discard => {
                self.name().iter().flat_map(|name| [self.remove_binding(name), self.discard(name)]).flatten().collect()
            }
        }
    }

    /// The name that the fix is about, if it is about one. In a shorthand, the variable that is used.
    fn name(&self) -> Option<Name> {
        Name::at(self.db, self.at.file, self.at.range.start()).filter(|name| name.span == self.at)
    }

    /// Whether the place both uses a variable and binds one.
    fn is_rebinding(&self) -> bool {
        self.name().is_some_and(|name| name.twins(self.db).iter().any(|twin| matches!(twin.symbol, Symbol::Local(..))))
    }

    /// The expression, in parentheses unless it is a name, a call without operators, or the like.
    fn operand(&self) -> String {
        let written = &self.text[self.at.range];
        let has_loose_end = written.contains(['\\', ':', '#'])
            || written
                .split(|it| !is_name_part(it))
                .any(|word| matches!(word, "if" | "let" | "loop" | "match" | "with"));
        if has_loose_end { format!("({written})") } else { written.to_owned() }
    }

    /// Puts another expression in the place of this one.
    fn rewrite(&self, new: &str) -> Option<TextEdit> {
        let has_parentheses = with_parentheses(self.text, self.at.range) != self.at.range;
        let new = if has_parentheses { new.to_owned() } else { format!("({new})") };
        let edit =
            self.name().map_or_else(|| TextEdit::replace(self.at.range, &new), |name| respell(self.db, &name, &new));
        (!self.is_rebinding()).then_some(edit)
    }

    fn copy(&self) -> Option<TextEdit> {
        let (range, written) = (self.at.range, &self.text[self.at.range]);
        let is_atom = written.chars().all(|it| is_name_part(it) || it == '.');
        match word_before(self.text, range.start()) {
            "let" if self.is_rebinding() => {
                let keyword = TextSize::of(before(self.text, range.start()).trim_end().strip_suffix("let")?);
                Some(TextEdit::insert(
                    keyword,
                    format!("let {written} = copy {written}{}", break_to(self.text, keyword)),
                ))
            }
            "loop" if self.is_rebinding() => Some(TextEdit::insert(range.end(), format!(" = copy {written}"))),
            _ => self.rewrite(&if is_atom { format!("copy {written}") } else { format!("copy ({written})") }),
        }
    }

    /// Each goes on a line of its own, if the first case is.
    fn add_cases(&self, patterns: &[String]) -> TextEdit {
        let range = self.at.range;
        let mut cases = self.text[range].match_indices("case").map(|(at, _)| range.start() + TextSize::new(at as u32));
        let first = cases.find(|&case| line_before(self.text, case).trim().is_empty());
        let separator = first.map_or(" ".to_owned(), |case| break_to(self.text, case));
        TextEdit::insert(
            range.end(),
            patterns.iter().map(|pattern| format!("{separator}case {pattern} -> ???")).join(""),
        )
    }

    fn discard(&self, name: &Name) -> Option<Offer> {
        let new = if name.role(self.db)? == Role::Function { format!("_{}", name.spelling) } else { "_".to_owned() };
        let title = format!("Replace {} with `{new}`", quote(&name.spelling));
        (!self.is_rebinding()).then(|| (title, respell(self.db, name, &new)))
    }

    /// Removes a `let` that binds nothing but the name.
    fn remove_binding(&self, name: &Name) -> Option<Offer> {
        let (item, text) = (name.at.item(), self.text);
        let body = item.body(self.db)?;
        let (position, value) =
            chains(body).flat_map(|chain| chain.iter().enumerate()).find_map(|(position, binding)| {
                let (binder, value) = match binding {
                    Binding::Value { sizes, pat, value } if sizes.is_empty() => {
                        (body.binders(*pat).into_iter().exactly_one().ok()?.1, *value)
                    }
                    Binding::Value { .. } => return None,
                    Binding::Function(function) => (function.name, function.body),
                };
                (NodeId::from(binder) == name.at.site.node).then_some((position, value))
            })?;
        let start = TextSize::of(before(text, self.at.range.start()).rsplit_once("let")?.0);
        let mut end = skip_ahead(text, with_parentheses(text, item.at(value).span(self.db)?.range).end());
        // The binding before this one may need the `in`.
        let has_own_in = position == 0 || word_before(text, start) == "in";
        if has_own_in && after(text, end).split(|it| !is_name_part(it)).next() == Some("in") {
            end = skip_ahead(text, end + TextSize::of("in"));
        } else if has_own_in && !after(text, end).starts_with("let") {
            return None;
        }
        Some((
            format!("Remove the unused {}", quote(&name.spelling)),
            TextEdit::replace(TextRange::new(start, end), ""),
        ))
    }
}
