//! Quick fixes: the edits behind the checker's suggestions, and writing out an inferred type.
//!
//! A fix may have several *spellings*. Of those that [work](super::tryout), the first that leaves the fewest errors is offered.

use itertools::Itertools;
use lens_semantics::{Diagnostic, Fix, Span, file_diagnostics};
use lens_syntax::{Binding, Body, Expr, ExprId, NameId, Node, NodeId, TextRange, TextSize};

use super::ascription::{Writing, ascriptions_at, header_ascriptions, type_of_hole};
use super::name::{Name, Symbol};
use super::rename::respell;
use super::role::{Role, chains};
use super::text::{after, before, break_to, is_name_part, line_before, skip_ahead, with_parentheses, word_before};
use super::tryout::Tryout;
use crate::format::abridge;
use crate::place::source_text;
use crate::{Database, TextEdit};

/// Code in a title is cut off after so many characters.
const QUOTE_WIDTH: usize = 40;
/// Each spelling that is tried costs a check, and a selection may be the whole file.
const MAX_SUGGESTIONS: usize = 12;
const MAX_SPELLINGS: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuickFix {
    pub title: String,
    /// In order of position.
    pub edits: Vec<TextEdit>,
    /// What it settles, if anything is wrong.
    pub diagnostic: Option<Diagnostic<Span>>,
}

/// One way to write a fix.
struct Spelling {
    title: String,
    edits: Vec<TextEdit>,
}

pub fn quick_fixes(db: &Database, selection: Span) -> Vec<QuickFix> {
    let file = selection.file;
    let diagnostics = file_diagnostics(db, file);
    let suggestions =
        diagnostics.iter().flat_map(|diagnostic| diagnostic.fixes.iter().map(move |fix| (diagnostic, fix)));
    let touches = |range: TextRange| range.intersect(selection.range).is_some();
    let selected = suggestions
        .filter(|(diagnostic, (at, _))| at.file == file && (touches(diagnostic.at.range) || touches(at.range)));

    let mut tryout = Tryout::new(db, file, &diagnostics);
    let mut fixes = Vec::new();
    for (diagnostic, (at, fix)) in selected.take(MAX_SUGGESTIONS) {
        let fixer = Fixer { db, at: *at, text: source_text(db, file) };
        for spellings in fixer.offers(fix) {
            fixes.extend(best_spelling(&mut tryout, spellings, Some(diagnostic)));
        }
    }
    let ascriptions = ascriptions_at(db, file, selection.range.start()).into_iter().map(add_type).collect();
    fixes.extend(best_spelling(&mut tryout, ascriptions, None));
    fixes.into_iter().unique_by(|fix| (fix.title.clone(), fix.edits[0].range)).collect()
}

/// Once one leaves no error, no other is tried.
fn best_spelling(
    tryout: &mut Tryout,
    spellings: Vec<Spelling>,
    diagnostic: Option<&Diagnostic<Span>>,
) -> Option<QuickFix> {
    let tried = spellings.into_iter().take(MAX_SPELLINGS);
    let working = tried.filter_map(|spelling| Some((tryout.errors_after(&spelling.edits, diagnostic)?, spelling)));
    let (_, best) = working.take_while_inclusive(|(errors, _)| *errors > 0).min_by_key(|(errors, _)| *errors)?;
    Some(QuickFix { title: best.title, edits: best.edits, diagnostic: diagnostic.cloned() })
}

fn add_type((ty, edits): Writing) -> Spelling {
    Spelling { title: format!("Add the type {}", quote(&ty)), edits }
}

fn quote(code: &str) -> String {
    format!("`{}`", abridge(code, QUOTE_WIDTH))
}

struct Fixer<'db> {
    db: &'db Database,
    at: Span,
    text: &'db str,
}

impl Fixer<'_> {
    /// The fixes that a suggestion leads to, each in all of its spellings.
    fn offers(&self, fix: &Fix) -> Vec<Vec<Spelling>> {
        let written = &self.text[self.at.range];
        let titled = |title: String, edit: Option<TextEdit>| {
            Vec::from_iter(edit.map(|edit| Spelling { title, edits: vec![edit] }))
        };
        match fix {
            Fix::Rename(name) => vec![self.rename(name)],
            Fix::Coerce(ty) => {
                vec![titled(format!("Coerce to {}", quote(ty)), self.rewrite(&format!("{} :> {ty}", self.operand())))]
            }
            Fix::Ascribe(ty) => {
                let in_header = header_ascriptions(self.db, self.at.file, self.at.range.start(), ty).into_iter();
                let in_place = self.rewrite(&format!("{}: {ty}", self.operand())).map(|edit| (ty.clone(), vec![edit]));
                vec![in_header.take(MAX_SPELLINGS - 1).chain(in_place).map(add_type).collect()]
            }
            Fix::Copy => vec![titled(format!("Copy {}", quote(written)), self.copy())],
            Fix::AddCases(patterns) => {
                let typed_hole = type_of_hole(self.db, self.at).map(|ty| format!("(??? : {ty})"));
                let holes = std::iter::once("???".to_owned()).chain(typed_hole);
                let edits = holes.map(|hole| self.add_cases(patterns, &hole));
                vec![edits.map(|edits| Spelling { title: "Add the missing cases".to_owned(), edits }).collect()]
            }
            Fix::Discard => {
                let offers = self.name().into_iter().flat_map(|name| [self.remove_binding(&name), self.discard(&name)]);
                offers.map(Vec::from_iter).collect()
            }
        }
    }

    fn rename(&self, name: &str) -> Vec<Spelling> {
        let written = &self.text[self.at.range];
        let name =
            if written.starts_with('#') { format!("#{}", name.trim_start_matches('#')) } else { name.to_owned() };
        // In `{x}`, the field keeps its name if it can.
        let is_shorthand =
            self.name().is_some_and(|it| matches!(it.role(self.db), Some(Role::Field(Some(Node::Expr(_))))));
        let spellings = is_shorthand.then(|| format!("{written} = {name}")).into_iter().chain([name.clone()]);
        let title = format!("Change to {}", quote(&name));
        spellings
            .map(|new| Spelling { title: title.clone(), edits: vec![TextEdit::replace(self.at.range, new)] })
            .collect()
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
        let range = self.at.range;
        let written = &self.text[range];
        let is_atom = written.chars().all(|it| is_name_part(it) || it == '.');
        match word_before(self.text, range.start()) {
            "let" if self.is_rebinding() => {
                let keyword = TextSize::of(before(self.text, range.start()).trim_end().strip_suffix("let")?);
                let binding = format!("let {written} = copy {written}{}", break_to(self.text, keyword));
                Some(TextEdit::insert(keyword, binding))
            }
            "loop" if self.is_rebinding() => Some(TextEdit::insert(range.end(), format!(" = copy {written}"))),
            _ => self.rewrite(&if is_atom { format!("copy {written}") } else { format!("copy ({written})") }),
        }
    }

    /// Each goes on a line of its own, if the first case is.
    fn add_cases(&self, patterns: &[String], hole: &str) -> Vec<TextEdit> {
        let range = self.at.range;
        let last_body = self.last_case();
        let head = TextRange::new(range.start(), last_body.map_or(range.end(), |(body, _)| body.start()));
        let mut cases = self.text[head].match_indices("case").map(|(at, _)| head.start() + TextSize::new(at as u32));
        let first = cases.find(|&case| line_before(self.text, case).trim().is_empty());
        let separator = first.map_or(" ".to_owned(), |case| break_to(self.text, case));
        let new = patterns.iter().map(|pattern| format!("{separator}case {pattern} -> {hole}")).join("");
        match last_body {
            Some((body, true)) => {
                vec![TextEdit::insert(body.start(), "("), TextEdit::insert(range.end(), format!("){new}"))]
            }
            _ => vec![TextEdit::insert(range.end(), new)],
        }
    }

    /// The body of the last case of the `match`, and whether it ends in a `match` that would take any further case.
    fn last_case(&self) -> Option<(TextRange, bool)> {
        let item = self.at.file.item(self.at.file.parsed(self.db).source_map.item_at(self.at.range.start())?);
        let range = |expr| Some(item.at(expr).span(self.db)?.range);
        let matches = item.body(self.db)?.exprs.iter().filter_map(|(id, expr)| match expr {
            Expr::Match(_, cases) => Some((range(id)?, range(cases.last()?.1)?)),
            _ => None,
        });
        let ending_here = matches.filter(|(whole, _)| whole.end() == self.at.range.end()).collect_vec();
        let &(_, body) = ending_here.iter().find(|(whole, _)| *whole == self.at.range)?;
        Some((body, ending_here.iter().any(|(whole, _)| body.contains_range(*whole))))
    }

    fn discard(&self, name: &Name) -> Option<Spelling> {
        let new = if name.role(self.db)? == Role::Function { format!("_{}", name.spelling) } else { "_".to_owned() };
        let title = format!("Replace {} with `{new}`", quote(&name.spelling));
        (!self.is_rebinding()).then(|| Spelling { title, edits: vec![respell(self.db, name, &new)] })
    }

    /// Removes a `let` that binds nothing but the name.
    fn remove_binding(&self, name: &Name) -> Option<Spelling> {
        let text = self.text;
        let item = name.at.item();
        let body = item.body(self.db)?;
        let mut bindings = chains(body).flat_map(|chain| chain.iter().enumerate());
        let (position, value) = bindings.find_map(|(position, binding)| {
            let (binder, value) = sole_binder(body, binding)?;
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
        let title = format!("Remove the unused {}", quote(&name.spelling));
        Some(Spelling { title, edits: vec![TextEdit::replace(TextRange::new(start, end), "")] })
    }
}

/// The name that a binding binds and the expression that ends it, unless it binds several names or none.
fn sole_binder(body: &Body, binding: &Binding) -> Option<(NameId, ExprId)> {
    match binding {
        Binding::Value { sizes, pat, value } if sizes.is_empty() => {
            let (_, name) = body.binders(*pat).into_iter().exactly_one().ok()?;
            Some((name, *value))
        }
        Binding::Value { .. } => None,
        Binding::Function(function) => Some((function.name, function.body)),
    }
}
