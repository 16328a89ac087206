//! An array that one kernel stores only for another to read it back.

use itertools::Itertools;
use lens_ir::{Body, Function, Op, StmId, Var};
use lens_passes::RemarkKind;
use lens_passes::fuse::{FusionRemark, Obstacle};
use rustc_hash::FxHashMap;

use super::case::{Case, Kernel};
use super::{Cost, Finding, Kind, Words};
use crate::format;

/// A smaller array stays in a cache.
const LARGE: f64 = (1 << 20) as f64;
/// The work, in additions, that goes with storing or reading one element.
const ACCESS: f64 = 5.0;

/// For each array that is no view, the statements that use it. `None` stands for being a body's result.
type Users = FxHashMap<Var, Vec<Option<StmId>>>;

impl Case<'_> {
    pub(super) fn stored_arrays(&self) -> Vec<Finding> {
        let mut users = FxHashMap::default();
        let mut findings = Vec::new();
        for producer in self.kernels.iter().filter(|_| self.knows_shares()) {
            let (at, Op::Soac(soac)) = (producer.at, &producer.at.stm.op) else { continue };
            // Where a fold needs the elements too, the reader would have to compute them a second time.
            for &array in at.stm.results.iter().filter(|_| soac.is_map()) {
                let Some(bytes) = self.array_bytes(at, array).filter(|&bytes| bytes >= LARGE) else { continue };
                let users = users.entry(at.id.0).or_insert_with(|| self.users(at));
                let Some(&[Some(reader)]) = users.get(&array).map(Vec::as_slice) else { continue };
                let consumer = self.kernels.iter().find(|it| it.at.id == (at.id.0, reader) && it.runs == producer.runs);
                findings.extend(consumer.and_then(|consumer| self.stored(producer, consumer, array, bytes)));
            }
        }
        findings
    }

    fn stored(&self, producer: &Kernel, consumer: &Kernel, array: Var, bytes: f64) -> Option<Finding> {
        let Op::Soac(reader) = &consumer.at.stm.op else { return None };
        let span = self.code.span(producer.at.stm.origin)?;
        let elements = bytes / producer.at.function.ty(array).prim().bytes() as f64;
        let part = |kernel: &Kernel| {
            Some(kernel.seconds * (ACCESS * elements / (kernel.points? * (kernel.work? + ACCESS))).min(1.0))
        };
        // Where the reader goes over it many times, or writes to it, storing it is the point.
        let is_read_once = consumer.points? * consumer.work? <= 20.0 * ACCESS * elements;
        let is_target =
            reader.accumulators().any(|it| it.dests.iter().any(|&dest| root(producer.at.function, dest) == array));
        let seconds = Some(part(producer)? + part(consumer)?).filter(|_| is_read_once && !is_target)?;
        let reading = self.code.span(consumer.at.stm.origin).filter(|&reading| reading != span)?;
        let finding = self.finding(Kind::Fusion, Some(span), seconds, || {
            let name = self.name(producer.at.function, array, span);
            let name = name.unwrap_or_else(|| format!("The result of {}", self.quote(span)));
            let why = self.obstacle(producer, consumer).map(|it| format!(" They do not fuse: the second {it}."));
            Words {
                title: format!("{name} is stored only to be read back"),
                cause: format!(
                    "One kernel writes its {}, and only {} reads them.{}",
                    format::bytes(bytes as u64),
                    self.cite(consumer.at.stm.origin, span),
                    why.unwrap_or_default()
                ),
                advice: format!(
                    "compute each element where {} needs it, with a function in place of the array",
                    self.quote(reading)
                ),
            }
        })?;
        let cost = if let Cost::Measured(share) = finding.cost { Cost::Estimated(share) } else { finding.cost };
        Some(Finding { cost, is_grave: false, ..finding })
    }

    fn obstacle(&self, first: &Kernel, second: &Kernel) -> Option<&Obstacle> {
        let origins = &self.program.tables.origins;
        let overlaps = |one, kernel: &Kernel| {
            origins.traces(one).iter().any(|it| origins.traces(kernel.at.stm.origin).contains(it))
        };
        self.code.compiled.remarks.iter().find_map(|remark| match &remark.kind {
            RemarkKind::Fusion(FusionRemark::Blocked { producer, consumer, obstacles }) => {
                obstacles.first().filter(|_| overlaps(*producer, first) && overlaps(*consumer, second))
            }
            _ => None,
        })
    }

    fn users(&self, at: super::case::At) -> Users {
        let mut users = Users::default();
        self.find_users(at.id.0, &at.function.body, &mut users);
        users.values_mut().for_each(|users| *users = users.iter().copied().unique().collect());
        users
    }

    fn find_users(&self, id: lens_ir::FunctionId, body: &Body, users: &mut Users) {
        let function = &self.program.functions[id];
        let note = |users: &mut Users, var: Var, user| users.entry(root(function, var)).or_default().push(user);
        body.results.iter().filter_map(|result| result.as_var()).for_each(|result| note(users, result, None));
        for &stm in &body.stms {
            let op = &function[stm].op;
            match self.inventory.kernel(id, stm) {
                Some((_, step)) if step.path.is_avoided() => {}
                Some(_) => function.free_vars(&[stm], &[]).into_iter().for_each(|var| note(users, var, Some(stm))),
                None if is_view(function, function[stm].results.first()) => {}
                None => {
                    op.for_each_operand(|atom| atom.as_var().into_iter().for_each(|var| note(users, var, Some(stm))));
                    op.regions().iter().for_each(|region| lens_ir::deep(|| self.find_users(id, region.body, users)));
                }
            }
        }
    }
}

fn is_view(function: &Function, var: Option<&Var>) -> bool {
    var.is_some_and(|&var| root(function, var) != var)
}

/// The array that this is a view of, or else itself.
fn root(function: &Function, var: Var) -> Var {
    let source = |&view: &Var| match &function.def(view).filter(|_| function.ty(view).is_array())?.op {
        Op::Use(same) | Op::Opaque(same) => same.as_var(),
        op => op.viewed(),
    };
    std::iter::successors(Some(var), source).last().unwrap_or(var)
}
