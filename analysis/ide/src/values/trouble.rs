//! Where a run goes wrong: the first NaN, and the variables of an iteration whose check fails.

use itertools::Itertools;
use lens_ir::{PrimOp, Scalar};
use lens_passes::watch::{Occasion, Watch, Wish};
use lens_semantics::Location;

use super::{Inspector, Observation, Wording, summary};
use crate::place::operation_span;
use crate::{FailureReport, Line, Place};

const SHOWN_ELEMENTS: usize = 8;
/// The innermost are kept.
const MOST_VARIABLES: usize = 16;

impl Inspector<'_> {
    pub(super) fn first_nan(&mut self) -> Result<Observation, FailureReport> {
        if let Some(sentence) = self.nan_in_arguments()? {
            return Ok(Observation { trace: self.entry.trace(self.db), ..Observation::saying(sentence) });
        }
        let watched = self.entry.watched(self.db, Watch::Nans)?;
        let hits = self.search(&watched, Wish { hits: 1, elements: Some(1) })?;
        let Some(hit) = hits.first.first() else {
            let until = hits.until_failure();
            let sentence = format!("No operation in the run of `{}` makes a NaN of numbers{until}", self.entry.name);
            return Ok(Observation::saying(sentence));
        };
        let wording = Wording { db: self.db, watched: &watched };
        let operands: Option<Vec<Scalar>> = hit.variables.iter().map(|flat| Some(flat.as_ref()?[0].get(0))).collect();
        let computation = match watched.sites[hit.site as usize].occasion {
            Occasion::Nan(op) => computation(op, operands.as_deref()),
            _ => "the code of the derivative".to_owned(),
        };
        let which = if hits.failure.is_some() || hits.is_sample { "A NaN" } else { "The first NaN" };
        let line = wording.span(hit.site).map(|span| format!(" at {}", Line::of(self.db, span))).unwrap_or_default();
        let (text, iteration) = (wording.text(hit.site), wording.iteration(&hit.iterations));
        let sentence = format!(
            "{which} arises in `{text}`{line}, from {computation}{}{iteration}.",
            if iteration.is_empty() { "" } else { "," }
        );
        Ok(Observation {
            trace: wording.trace(hit.site),
            levels: wording.levels(&hit.iterations),
            ..Observation::saying(sentence)
        })
    }

    fn nan_in_arguments(&self) -> Result<Option<String>, FailureReport> {
        let mut rest = &self.arguments[..];
        for (number, (name, ty)) in (1..).zip(&self.entry.signature(self.db)?.parameters) {
            let flat = rest.split_off(..ty.width()).expect("the flat values of each parameter");
            for array in flat.iter().filter(|array| array.prim.is_float()) {
                let Some(position) = array.elements().position(|it| it.float().is_nan()) else { continue };
                let index = summary::index_text(array, position);
                let name = if name.is_empty() { format!("argument {number}") } else { format!("`{name}`") };
                let index = if index.is_empty() { index } else { format!(" at {index}") };
                return Ok(Some(format!("The first NaN is in the input: {name} has one{index}.")));
            }
        }
        Ok(None)
    }

    /// It says nothing if no check of that expression fails.
    pub(super) fn failure(&mut self, place: &Place) -> Result<Observation, FailureReport> {
        let db = self.db;
        let span = place.span(db);
        let is_there = |at: Location| at.file == span.file && operation_span(db, at) == Some(span);
        let watched = self.entry.watched(db, Watch::Failure(&is_there))?;
        let hits = self.search(&watched, Wish { hits: 1, elements: None })?;
        let hit = hits.first.first().map(|hit| self.visit(&watched, hit.site, &hit.iteration(), 0));
        let Some(hit) = hit.transpose()?.flatten() else { return Ok(Observation::default()) };

        let wording = Wording { db, watched: &watched };
        let variables = watched.sites[hit.site as usize].variables.iter().zip(&hit.variables);
        let lines = variables.map(|(it, flat)| summary::definition(&it.name, &it.ty, flat.as_deref(), SHOWN_ELEMENTS));
        let lines = lines.tail(MOST_VARIABLES).collect_vec();
        let sentence = match (&hit.iterations[..], &lines[..]) {
            ([], []) => String::new(),
            ([], _) => "The variables there:".to_owned(),
            (iterations, []) => format!("It fails{}.", wording.iteration(iterations)),
            (iterations, _) => format!("It fails{}, where:", wording.iteration(iterations)),
        };
        Ok(Observation {
            lines,
            trace: wording.trace(hit.site),
            levels: wording.levels(&hit.iterations),
            ..Observation::saying(sentence)
        })
    }
}

/// The operands are not known inside an operator.
fn computation(op: PrimOp, operands: Option<&[Scalar]>) -> String {
    match (operands, op.symbol()) {
        (Some([left, right]), Some(symbol)) => format!("`{left} {symbol} {right}`"),
        (Some(operands), _) => {
            format!("`{}` of {}", op.name(), operands.iter().map(|it| format!("`{it}`")).join(" and "))
        }
        (None, symbol) => format!("`{}` in its operator", symbol.unwrap_or(op.name())),
    }
}
