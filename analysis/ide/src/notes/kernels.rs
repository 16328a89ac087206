//! The kernels that an operation becomes or runs in.

use itertools::Itertools;
use lens_ir::{Level, Op, Program, Shape, Stm};
use lens_semantics::Location;
use lens_syntax::SmolStr;

use super::{NoteWriter, Rank, Topic, Wanted, Weight, factor, formula};
use crate::inventory::Step;
use crate::scenario::Scenario;
use crate::{Paragraph, Subject, format};

type NamedStep = (SmolStr, Step);

/// A longer table says how many more there are.
const MAX_ROWS: usize = 8;

/// How much a kernel goes through, as in `m × n` `elements`.
pub(crate) struct Extent {
    pub formula: String,
    pub unit: String,
    /// The formula's value, if that is known and says more.
    pub amount: Option<String>,
}

impl NoteWriter<'_> {
    pub(super) fn kernels(&self) {
        if let Some(subject) = self.subject() {
            return self.kernels_of(subject);
        }
        let with_origins = self.inventory.kernels.iter().map(|kernel @ (_, step)| (self.stm(step).origin, kernel));
        for (at, kernels) in self.by_site(with_origins) {
            self.describe(at, "Becomes", &kernels);
        }
    }

    /// An outer `map` or a call becomes all the kernels of what it leads to.
    fn kernels_of(&self, subject: &Subject) {
        let Some(&operation) = subject.operation.first() else { return };
        let leads_to = |(_, step): &&NamedStep| {
            let contributors = self.program.tables.origins.traces(self.stm(step).origin);
            contributors.into_iter().any(|contributor| self.code.stack(contributor).any(|at| subject.is_operation(at)))
        };
        let runs_in = |(_, step): &&NamedStep| {
            let is_subject = &mut |stm: &Stm| {
                self.db.poll();
                stm.op.has_regions() && self.sites(stm.origin).any(|at| subject.is_operation(at))
            };
            let function = &self.program.functions[step.function];
            self.stm(step).op.regions().iter().any(|region| function.any_stm(region.body, is_subject))
        };
        let (own, others): (Vec<_>, Vec<_>) = self.inventory.kernels.iter().partition(leads_to);
        self.describe(subject.item.at(operation), "Becomes", &own);
        self.describe(subject.item.at(operation), "Runs inside", &others.into_iter().filter(runs_in).collect_vec());
    }

    fn describe(&self, at: Location, verb: &str, kernels: &[&NamedStep]) {
        if kernels.is_empty() {
            return;
        }
        let mut table = Paragraph::new(format!("{verb} {}:", format::count(kernels.len(), "kernel")));
        let taken_first = kernels.iter().sorted_by_key(|(_, step)| step.path.is_avoided());
        table.rows.extend(taken_first.take(MAX_ROWS).map(|kernel| self.kernel_row(kernel)));
        if kernels.len() > MAX_ROWS {
            table = table.row([&format_args!("and {} more", kernels.len() - MAX_ROWS)]);
        }
        let running = kernels.iter().filter(|(_, step)| !step.path.is_avoided()).map(|(name, _)| name).collect_vec();
        let weight = match running[..] {
            [] => Weight::Hover,
            [_] | [_, _] => Weight::Hint(Rank::Kernels, running.iter().join(", ")),
            _ => Weight::Hint(Rank::Kernels, format::count(running.len(), "kernel")),
        };
        self.add(at, Topic::Kernels, (table, weight));
        if !matches!(self.wanted, Wanted::Hints) {
            self.algorithms(at, &running);
        }
    }

    fn kernel_row(&self, (name, step): &NamedStep) -> Vec<String> {
        let Extent { formula, unit, amount } = Extent::of(self.program, &self.scenario, step);
        let version =
            (!step.path.versions.is_empty()).then(|| format!("{} version", step.path.versions.iter().join(" › ")));
        let fate = step.path.is_avoided().then(|| "not taken".to_owned()).or_else(|| self.inventory.phases(name));
        let status = version.into_iter().chain(fate).join(", ");
        vec![name.to_string(), format!("{formula} {unit}"), amount.unwrap_or_default(), status]
    }

    pub(super) fn stm(&self, step: &Step) -> &Stm {
        &self.program.functions[step.function][step.stm]
    }
}

impl Extent {
    pub fn of(program: &Program, scenario: &Scenario, step: &Step) -> Extent {
        let function = &program.functions[step.function];
        let stm = &function[step.stm];
        let (widths, unit) = match &stm.op {
            Op::Loop(_) => (Shape::from_slice(&[1.into()]), "task"),
            Op::Soac(soac) if matches!(soac.level, Level::Block(_)) => (soac.widths(), "thread block"),
            Op::Soac(soac) => (soac.widths(), "element"),
            Op::Update { value, .. } => (function.shape(*value).into(), "element"),
            _ => (function.shape(stm.results[0]).into(), "element"),
        };
        let write = if widths.len() > 1 { factor } else { formula };
        let formula = widths.iter().map(|&width| write(function, &width.into())).join(" × ");
        let amount = scenario.product(step.function, &widths).map(format::number).filter(|it| *it != formula);
        Extent { unit: format!("{unit}{}", if formula == "1" { "" } else { "s" }), formula, amount }
    }
}
