//! An array that is copied again and again, or transposed at a high cost.

use lens_ir::Op;
use lens_passes::RemarkKind;
use lens_passes::memory::{CopyReason, MemoryFact};
use lens_syntax::{Body, Expr, ExprId, Node, Pat, TextRange};

use super::case::{At, Case, Copying};
use super::model::copied_elements;
use super::{Finding, Fix, Kind, Words};
use crate::TextEdit;
use crate::place::source_text;

/// A transposition pays for itself in the kernel that it serves, unless it takes this much of the run.
const COSTLY_TRANSPOSITION: f64 = 0.35;
/// Less than this, in seconds, is only the cost of a launch.
const NOTICEABLE: f64 = 1e-4;

impl Case<'_> {
    pub(super) fn copies(&self) -> Vec<Finding> {
        self.copies
            .iter()
            .filter(|it| self.knows_shares() && it.seconds >= NOTICEABLE)
            // The source has no such copy to do without.
            .filter(|it| !self.is_tape(it.at.stm.origin))
            .filter_map(|copying| self.copy(copying))
            .collect()
    }

    fn copy(&self, copying: &Copying) -> Option<Finding> {
        let Copying { at, around, seconds, .. } = *copying;
        let span = self.code.span(at.stm.origin)?;
        let name = copied_elements(at).find_map(|array| self.name(at.function, array, span));
        let name = name.unwrap_or_else(|| "an array".to_owned());
        if at.is_transposition() {
            // A prediction cannot weigh it against the strided reads that it saves.
            self.run.filter(|_| seconds >= COSTLY_TRANSPOSITION * self.seconds)?;
            return self.finding(Kind::Copy, Some(span), seconds, || Words {
                title: format!("{} transposes {name} first", self.quote(span)),
                cause: "Each thread reads along a row, so the array is copied to put neighbouring threads' elements side by side.".to_owned(),
                advice: "keep the array transposed from the start, or read each row with a parallel operation".to_owned(),
            });
        }
        let repeated = around?.origin;
        let is_in_one_call = self.code.span(repeated) == Some(span);
        let repeated = if is_in_one_call { "a loop inside it".to_owned() } else { self.cite(repeated, span) };
        let (cause, advice) = match (&at.stm.op, self.reason_for(at)) {
            (_, Some(reason)) => (
                format!("It is copied because {reason}."),
                "update the array in place, and keep its size and layout from trip to trip",
            ),
            (Op::Concat { .. }, _) => (
                "A concatenation makes a new array, and copies its operands into that.".to_owned(),
                "make the whole array once, with `map` and `flatten`, or write each part into it with `with`",
            ),
            (Op::Copy { .. }, _) => (
                "Each copy takes the whole array.".to_owned(),
                "copy it once before the loop, and update that in place",
            ),
            _ => (
                "The value is made elsewhere first.".to_owned(),
                "write the elements themselves, with `scatter` or one at a time",
            ),
        };
        let finding = self.finding(Kind::Copy, Some(span), seconds, || Words {
            title: format!("{} copies {name} in every trip of {repeated}", self.quote(span)),
            cause,
            advice: advice.to_owned(),
        })?;
        Some(Finding { fix: self.hoisted(at), ..finding })
    }

    /// Of a copy that the source does not ask for.
    fn reason_for(&self, at: At) -> Option<CopyReason> {
        self.code.compiled.remarks.iter().find_map(|remark| match &remark.kind {
            RemarkKind::Memory(it) if it.function == at.id.0 && at.stm.results.contains(&it.array) => {
                if let MemoryFact::Copied(reason) = it.fact {
                    Some(reason)
                } else {
                    None
                }
            }
            _ => None,
        })
    }

    /// Moves `copy x` from a loop's body to its start, if `x` is the loop's parameter.
    fn hoisted(&self, at: At) -> Option<Fix> {
        let call = self.code.stack(at.stm.origin).find(|it| !it.file.is_prelude(self.db))?;
        let (item, Node::Expr(expr)) = (call.item(), call.site.node.unpack()) else { return None };
        let body = item.body(self.db)?;
        let Expr::Apply(function, ref args) = body[expr] else { return None };
        let (&Expr::Var(function), &[array]) = (&body[function], &args[..]) else { return None };
        let init = initial_value(body, array, expr).filter(|_| body[function] == "copy")?;
        let range = |expr: ExprId| Some(item.at(expr).span(self.db)?.range);
        let (text, start) = (source_text(self.db, call.file), range(init)?);
        let name = &text[range(array)?];
        // In `loop xs for ..`, the pattern is the initial value too.
        let is_implicit = !text[..start.start().into()].trim_end_matches([' ', '(', '\n', '\r', '\t']).ends_with('=');
        let first = match is_implicit {
            true => TextEdit { range: TextRange::empty(start.end()), text: format!(" = copy {name}") },
            false if matches!(body[init], Expr::Var(_)) => {
                TextEdit { range: start, text: format!("copy {}", &text[start]) }
            }
            false => TextEdit { range: start, text: format!("copy ({})", &text[start]) },
        };
        let edits = vec![first, TextEdit { range: range(expr)?, text: name.to_owned() }];
        Some(Fix { title: format!("Copy `{name}` once, before the loop"), file: call.file, edits })
    }
}

/// Of the innermost loop around `inside` whose whole pattern is the variable.
fn initial_value(body: &Body, variable: ExprId, inside: ExprId) -> Option<ExprId> {
    let Expr::Var(name) = body[variable] else { return None };
    body.exprs.values().find_map(|expr| match *expr {
        Expr::Loop { pat, init, body: repeated, .. } if matches!(body[pat], Pat::Name(it) if body[it] == body[name]) => {
            body.descendants(Node::Expr(repeated)).any(|node| node == Node::Expr(inside)).then_some(init)
        }
        _ => None,
    })
}
