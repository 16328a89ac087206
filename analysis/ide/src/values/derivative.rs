//! Checks a derivative against [finite differences](super::differences), at the point where a run first takes it.

use std::cmp::Ordering;

use itertools::Itertools;
use lens_ir::{Mode, Value};
use lens_kernels::host;
use lens_passes::watch::{Slopes, Watch, Watched, Wish};
use lens_passes::{Compiled, cancellable};
use lens_semantics::Span;

use super::differences::{Component, Probe, SlopeCheck, components, epsilon};
use super::search::report;
use super::summary::index_text;
use super::{Inspector, Observation, Wording};
use crate::{FailureReport, Fault, Line, Place, format};

struct Judgement {
    is_wrong: bool,
    /// Completes a sentence about the derivative.
    words: String,
}

enum Runnable {
    Interpreted(Box<Compiled>),
    Compiled(Box<host::Program>),
}

impl Inspector<'_> {
    /// The one at `only`, or else all.
    pub(super) fn check_derivatives(&mut self, only: Option<&Place>) -> Result<Observation, FailureReport> {
        let db = self.db;
        let watched = self.entry.watched(db, Watch::Derivatives)?;
        let hits = self.search(&watched, Wish { hits: 1, elements: None })?;
        let wording = Wording { db, watched: &watched };
        let is_wanted = |span: &Span| only.is_none_or(|place| place.span(db) == *span);
        let wanted = hits.first.iter().filter_map(|hit| Some((hit, wording.span(hit.site).filter(is_wanted)?)));
        let mut sentences = Vec::new();
        let mut observation = Observation::default();
        for (hit, span) in wanted.unique_by(|&(_, span)| span) {
            let Some(hit) = self.visit(&watched, hit.site, &hit.iteration(), 0)? else { continue };
            let arguments = hit.variables.iter().flatten().flatten().cloned().collect();
            let Judgement { is_wrong, words } = self.check_derivative(&watched, hit.site, arguments)?;
            let (text, iteration) = (wording.text(hit.site), wording.iteration(&hit.iterations));
            sentences.push(format!("`{text}` at {}{iteration} {words}", Line::of(db, span)));
            if is_wrong && !observation.is_wrong {
                observation.is_wrong = true;
                observation.trace = wording.trace(hit.site);
            }
        }
        let until = hits.until_failure();
        let which = if only.is_some() { "does not reach this derivative" } else { "takes no derivative" };
        observation.sentence = if sentences.is_empty() {
            format!("The run of `{}` {which}{until}", self.entry.name)
        } else {
            sentences.join("\n")
        };
        Ok(observation)
    }

    /// The arguments end with the inputs, the seeds and, for a batch, the number of seeds.
    /// Of a batch it checks the first.
    fn check_derivative(
        &mut self,
        watched: &Watched,
        site: u32,
        arguments: Vec<Value>,
    ) -> Result<Judgement, FailureReport> {
        let made = cancellable(self.db, |cancel| watched.slopes(site, cancel));
        let Slopes { derivative, names, function, slopes } =
            made.map_err(|it| FailureReport::of_passes(self.db, &it))?;
        if derivative.is_batch && arguments.last().is_some_and(|count| count.get(0).i64() == 0) {
            return Ok(Judgement { is_wrong: false, words: "has no seeds, so there is nothing to check.".to_owned() });
        }
        let is_forward = derivative.mode == Mode::Forward;
        let end = arguments.len() - usize::from(derivative.is_batch);
        let first_seed = end - if is_forward { derivative.inputs } else { derivative.outputs };
        let first = |seed: &Value| if derivative.is_batch { seed.row(0).expect("a seed") } else { seed.clone() };
        let seeds = arguments[first_seed..end].iter().map(first).collect_vec();
        let first_input = first_seed - derivative.inputs;

        let slopes = self.runnable(slopes).and_then(|program| self.execute(&program, &arguments))?;
        let epsilon = seeds.iter().chain(&slopes).map(|value| epsilon(value.prim)).fold(0.0, f64::max);
        let program = self.runnable(function)?;
        let mut evaluate = |arguments: &[Value]| self.execute(&program, arguments);
        let mut probe = Probe { function: &mut evaluate, arguments, first_input, epsilon };
        let checks = if is_forward { probe.tangents(&seeds, &slopes)? } else { probe.adjoints(&seeds, &slopes)? };

        let name = |(value, position): Component| {
            let own = names.get(value).filter(|name| !is_forward && !name.is_empty());
            let noun = if is_forward { "result" } else { "argument" };
            let index = index_text(&slopes[value], position);
            match own {
                Some(name) => format!("`{name}{index}`"),
                None if slopes.len() == 1 && index.is_empty() => format!("the {noun}"),
                None if slopes.len() == 1 => format!("{index} of the {noun}"),
                None if index.is_empty() => format!("part {} of the {noun}", value + 1),
                None => format!("{index} of part {} of the {noun}", value + 1),
            }
        };
        Ok(judge(&checks, components(&slopes).count(), name))
    }

    fn runnable(&self, compiled: Compiled) -> Result<Runnable, FailureReport> {
        Ok(if self.runner.is_some() {
            Runnable::Compiled(Box::new(self.generate(compiled)?))
        } else {
            Runnable::Interpreted(Box::new(compiled))
        })
    }

    fn execute(&mut self, program: &Runnable, arguments: &[Value]) -> Result<Vec<Value>, FailureReport> {
        match program {
            Runnable::Compiled(program) => {
                self.runner.as_deref_mut().expect("a device").run(program, arguments).map_err(report)
            }
            Runnable::Interpreted(it) => {
                lens_ir::interpret(&it.program, arguments, self.settings).map_err(|why| Fault::Program.because(why))
            }
        }
    }
}

/// `total` is the number of components, of which only some may have been checked.
fn judge(checks: &[SlopeCheck], total: usize, name: impl Fn(Component) -> String) -> Judgement {
    let (kinks, smooth): (Vec<&SlopeCheck>, Vec<&SlopeCheck>) =
        checks.iter().filter(|it| it.is_telling()).partition(|it| it.is_kink());
    let mut remarks = String::new();
    if let Some(kink) = kinks.first() {
        let count = format::count(kinks.len(), "component");
        remarks += &format!(" The function has a kink in {count}, such as {}.", name(kink.component));
    }
    let rough = checks.len() - kinks.len() - smooth.len();
    if rough > 0 {
        let count = format::count(rough, "component");
        remarks += &format!(" For {count}, rounding or a jump leaves the differences too rough to tell.");
    }
    let Some(worst) = smooth.iter().max_by(|a, b| by_badness(a, b)) else {
        let words = match total {
            0 => "has no floating-point component to check.".to_owned(),
            _ => format!("could not be checked.{remarks}"),
        };
        return Judgement { is_wrong: false, words };
    };

    let wrong = smooth.iter().filter(|it| it.disagrees()).count();
    let checked = format::count(smooth.len(), "component");
    let tried =
        if smooth.len() == total { String::new() } else { format!(" tried, of {}", format::number(total as i64)) };
    let outcome = match wrong {
        0 => format!("agrees with finite differences in {checked}{tried}"),
        _ => format!("disagrees with finite differences in {wrong} of {checked}{tried}"),
    };
    let margin = if worst.tolerance() == 0.0 { String::new() } else { format!(" ± {:.0e}", worst.tolerance()) };
    let figures = format!("{} against {}{margin}", digits(worst.derivative), digits(worst.difference.central));
    let words = format!("{outcome}. The worst is {}: {figures}.{remarks}", name(worst.component));
    Judgement { is_wrong: wrong > 0, words }
}

/// One that disagrees is worse than any that agrees. Then the larger error is worse, and then the steeper slope.
fn by_badness(a: &SlopeCheck, b: &SlopeCheck) -> Ordering {
    let by_verdict = a.disagrees().cmp(&b.disagrees());
    let by_error = a.error().total_cmp(&b.error());
    by_verdict.then(by_error).then(a.derivative.abs().total_cmp(&b.derivative.abs()))
}

/// Six of them, without the zeros at the end.
fn digits(number: f64) -> String {
    format!("{:?}", format!("{number:.5e}").parse().unwrap_or(number))
}
