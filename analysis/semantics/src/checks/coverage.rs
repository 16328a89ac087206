//! Whether patterns cover every value: a `match` must, a binding's one pattern must, and each case should add some.
//!
//! The patterns form a matrix with a *row* for each case and a *column* for each part of the value that is still to be
//! looked at. We split the values by the *head* of the first column, a constructor or a literal, and carry on with the
//! rows that allow each. With no column left, the first row is reached; with no row left, we have found values that
//! no case matches, and build a *witness* for them on the way back.

use indexmap::IndexMap;
use itertools::Itertools;
use lens_syntax::{Binding, Expr, ExprId, Literal, LoopForm, Pat, PatId};

use super::Checked;
use crate::types::is_tuple;
use crate::{Diagnostic, Fix, Type};

/// The most witnesses that are collected.
const MAX_WITNESSES: usize = 256;

/// The most that a message lists.
const MAX_SHOWN: usize = 4;

/// The most rows that one `match` may be split into. The problem is exponential at worst.
const FUEL: usize = 2_000_000;

pub(super) fn check(checked: Checked) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    let mut bound: Vec<PatId> = checked.body.function().map_or(Vec::new(), |function| function.params.to_vec());
    for (id, expr) in &checked.body.exprs {
        match expr {
            Expr::Match(scrutinee, cases) => diagnostics.extend(check_match(checked, id, *scrutinee, cases)),
            Expr::Lambda { params, .. } => bound.extend(params),
            Expr::Loop { pat, form: LoopForm::ForIn { element, .. }, .. } => bound.extend([pat, element]),
            Expr::Loop { pat, .. } => bound.push(*pat),
            Expr::Let(bindings, _) => bound.extend(bindings.iter().flat_map(|binding| match binding {
                Binding::Value { pat, .. } => std::slice::from_ref(pat),
                Binding::Function(function) => &function.params,
            })),
            _ => {}
        }
    }
    diagnostics.extend(bound.into_iter().filter_map(|pat| {
        let missing = Coverage::of(checked, &checked.typed.pats[pat], [pat])?.missing;
        (!missing.is_empty()).then(|| {
            let message =
                format!("this pattern does not match {}, so it can only be used in a `match`", list(&missing));
            Diagnostic::error("refutable-pattern", checked.at(pat), message)
        })
    }));
    diagnostics
}

fn check_match(checked: Checked, id: ExprId, scrutinee: ExprId, cases: &[(PatId, ExprId)]) -> Vec<Diagnostic> {
    let at = checked.at(id);
    let Some(coverage) = Coverage::of(checked, &checked.typed.exprs[scrutinee], cases.iter().map(|case| case.0)) else {
        return vec![Diagnostic::error("match-too-complex", at, "this `match` is too complex to check: split it up")];
    };
    let unreachable = cases.iter().zip(coverage.is_reached).filter(|(_, is_reached)| !is_reached).map(|(case, _)| {
        let message = "this case is never reached, as those before it match all that it does";
        Diagnostic::warning("unreachable-case", checked.at(case.0), message)
    });
    let inexhaustive = (!coverage.missing.is_empty()).then(|| {
        Diagnostic::error("missing-cases", at, format!("this `match` has no case for {}", list(&coverage.missing)))
            .with_fix(at, Fix::AddCases(coverage.missing))
    });
    inexhaustive.into_iter().chain(unreachable).collect()
}

fn list(patterns: &[String]) -> String {
    let shown = patterns.iter().take(MAX_SHOWN).map(|pattern| format!("`{pattern}`")).join(", ");
    if patterns.len() > MAX_SHOWN { format!("{shown} and more") } else { shown }
}

/// The outermost form of a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Head<'a> {
    Record,
    Constructor(&'a str),
    Bool(bool),
    /// By its bits.
    Number(u64),
}

#[derive(Clone)]
struct Row {
    case: usize,
    /// The first column is last. `None` matches anything.
    pats: Vec<Option<PatId>>,
}

/// The text of a pattern for each column, the first last.
type Witness = Vec<String>;

struct Coverage<'a> {
    checked: Checked<'a>,
    is_reached: Vec<bool>,
    missing: Vec<String>,
    fuel: usize,
}

impl<'a> Coverage<'a> {
    /// `None` if it takes too long to find out.
    fn of(checked: Checked<'a>, ty: &'a Type, cases: impl IntoIterator<Item = PatId>) -> Option<Coverage<'a>> {
        let mut coverage = Coverage { checked, is_reached: Vec::new(), missing: Vec::new(), fuel: FUEL };
        let rows = cases.into_iter().enumerate().map(|(case, pat)| Row { case, pats: vec![coverage.test(pat)] });
        let rows = rows.collect_vec();
        coverage.is_reached = vec![false; rows.len()];
        coverage.missing = coverage.witnesses(&[ty], rows)?.concat();
        Some(coverage)
    }

    /// `pat` without its annotations, unless it matches anything.
    fn test(&self, mut pat: PatId) -> Option<PatId> {
        while let Pat::Ascribe(inner, _) = self.checked.body[pat] {
            pat = inner;
        }
        Some(pat).filter(|&pat| !matches!(self.checked.body[pat], Pat::Missing | Pat::Wildcard | Pat::Name(_)))
    }

    /// The values that no row matches. The first column's type is last.
    fn witnesses(&mut self, columns: &[&'a Type], rows: Vec<Row>) -> Option<Vec<Witness>> {
        self.fuel = self.fuel.checked_sub(rows.len() + 1)?;
        let Some(first) = rows.first() else { return Some(vec![vec!["_".to_owned(); columns.len()]]) };
        let Some((&ty, rest)) = columns.split_last().filter(|_| first.pats.iter().any(Option::is_some)) else {
            self.is_reached[first.case] = true;
            return Some(Vec::new());
        };
        let (by_head, others) = self.split(ty, rows);
        let absent =
            all_heads(ty).map(|heads| heads.into_iter().filter(|head| !by_head.contains_key(head)).collect_vec());
        let is_tested = !by_head.is_empty();

        let mut found = Vec::new();
        for (head, rows) in by_head {
            let parts = part_types(ty, head);
            let columns = rest.iter().copied().chain(parts.iter().rev().copied()).collect_vec();
            for mut witness in crate::with_stack(|| self.witnesses(&columns, rows))? {
                let parts = witness.drain(rest.len()..).rev().collect_vec();
                // What is missing for one number is missing for those that are not tested too, and is found below.
                found.extend(show(ty, head, &parts).map(|first| witness.into_iter().chain([first]).collect()));
            }
        }
        let absent = match absent.filter(|_| is_tested) {
            Some(heads) => {
                let show = |head| show(ty, head, &vec!["_".to_owned(); part_types(ty, head).len()]);
                heads.into_iter().filter_map(show).collect()
            }
            None => vec!["_".to_owned()],
        };
        if !absent.is_empty() {
            let witnesses = crate::with_stack(|| self.witnesses(rest, others))?;
            let extended = absent
                .iter()
                .cartesian_product(&witnesses)
                .map(|(first, rest)| [&rest[..], std::slice::from_ref(first)].concat());
            found.extend(extended.take(MAX_WITNESSES));
        }
        found.truncate(MAX_WITNESSES);
        Some(found)
    }

    /// For each head that the first column tests for, the rows that allow it, with that column replaced by the head's
    /// parts. Then the rows that allow any other head, without that column.
    fn split(&self, ty: &'a Type, rows: Vec<Row>) -> (IndexMap<Head<'a>, Vec<Row>>, Vec<Row>) {
        let (mut by_head, mut others) = (IndexMap::<Head, Vec<Row>>::new(), Vec::<Row>::new());
        let widened = |row: &Row, head| {
            let mut row = row.clone();
            row.pats.extend(part_types(ty, head).iter().map(|_| None));
            row
        };
        for mut row in rows {
            if let Some((head, parts)) = row.pats.pop().flatten().and_then(|pat| self.take_apart(pat, ty)) {
                row.pats.extend(parts.into_iter().rev());
                by_head.entry(head).or_insert_with(|| others.iter().map(|row| widened(row, head)).collect()).push(row);
            } else {
                by_head.iter_mut().for_each(|(&head, rows)| rows.push(widened(&row, head)));
                others.push(row);
            }
        }
        (by_head, others)
    }

    fn take_apart(&self, pat: PatId, ty: &Type) -> Option<(Head<'a>, Vec<Option<PatId>>)> {
        let body = self.checked.body;
        let tests = |pats: &[PatId]| pats.iter().map(|&part| self.test(part)).collect_vec();
        let (head, parts) = match (&body[pat], ty) {
            (Pat::Tuple(parts), _) => (Head::Record, tests(parts)),
            (Pat::Record(given), Type::Record(fields)) => {
                let test = |field: &str| self.test(given.iter().find(|(name, _)| body[*name] == field)?.1);
                (Head::Record, fields.iter().map(|field| test(&field.0)).collect())
            }
            (Pat::Constructor(name, payload), _) => (Head::Constructor(&body[*name]), tests(payload)),
            (Pat::Literal(Literal::Bool(value)), _) => (Head::Bool(*value), Vec::new()),
            (Pat::Literal(Literal::Number(number)), Type::Prim(prim)) => {
                (Head::Number(number.to_bits(*prim)), Vec::new())
            }
            _ => return None,
        };
        // They differ only if the type comes from an error elsewhere.
        (*ty != Type::Error && parts.len() == part_types(ty, head).len()).then_some((head, parts))
    }
}

/// The text of a pattern with the given head and parts, unless that is a number.
fn show(ty: &Type, head: Head, parts: &[String]) -> Option<String> {
    Some(match (head, ty) {
        (Head::Record, Type::Record(fields)) => {
            let mut labelled = fields.iter().zip(parts).map(|(field, part)| format!("{} = {part}", field.0));
            if is_tuple(fields.iter().map(|field| &field.0)) {
                format!("({})", parts.join(", "))
            } else {
                format!("{{{}}}", labelled.join(", "))
            }
        }
        (Head::Constructor(name), _) => {
            let is_compound = |part: &str| part.starts_with('#') && part.contains(' ');
            let parts =
                parts.iter().map(|part| if is_compound(part) { format!(" ({part})") } else { format!(" {part}") });
            format!("#{name}{}", parts.collect::<String>())
        }
        (Head::Bool(value), _) => value.to_string(),
        _ => return None,
    })
}

/// The heads that a type's values have, unless there are too many to list.
fn all_heads(ty: &Type) -> Option<Vec<Head<'_>>> {
    match ty {
        Type::Record(_) => Some(vec![Head::Record]),
        Type::Sum(variants) => Some(variants.iter().map(|variant| Head::Constructor(&variant.0)).collect()),
        _ => (*ty == Type::BOOL).then(|| vec![Head::Bool(false), Head::Bool(true)]),
    }
}

fn part_types<'a>(ty: &'a Type, head: Head) -> Vec<&'a Type> {
    match head {
        Head::Record => ty.parts().collect(),
        Head::Constructor(name) => ty.payload(name).unwrap_or_default().iter().collect(),
        Head::Bool(_) | Head::Number(_) => Vec::new(),
    }
}
