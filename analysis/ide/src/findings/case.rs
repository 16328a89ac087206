//! All that is known of where an entry point's time goes, whether it has run or not.

use lens_ir::{Function, FunctionId, Op, Origin, Program, Soac, Stm, StmId, Var};
use lens_kernels::{Site, TASKS_PER_CORE};
use lens_passes::Stage;
use lens_runtime::Profile;
use lens_runtime::profile::{Activity, Cause, Cost as Charge, Work};
use lens_semantics::Span;
use lens_syntax::SmolStr;
use rustc_hash::FxHashSet;

use super::Cost;
use super::model::{self, Prediction};
use crate::inventory::Inventory;
use crate::place::{line_number, source_text};
use crate::scenario::Scenario;
use crate::{Code, Database, Entry, Line, Measurement, Target, Workbench, format};

/// Of quoted code.
const QUOTE_WIDTH: usize = 44;
/// A kernel is tiny if a launch does at most this many additions, or takes as long as this many empty ones.
pub(super) const TINY_WORK: f64 = 150_000.0;
const TINY_LAUNCHES: f64 = 3.0;

pub(super) struct Case<'a> {
    pub db: &'a Database,
    pub workbench: &'a Workbench,
    pub entry: Entry,
    pub code: Code<'a>,
    pub program: &'a Program,
    pub scenario: Scenario<'a>,
    pub inventory: Inventory,
    /// A run of this very code, whose time has been divided.
    pub run: Option<(&'a Measurement, &'a Profile)>,
    /// These and the next two have only what is reached.
    pub kernels: Vec<Kernel<'a>>,
    pub loops: Vec<HostLoop<'a>>,
    pub copies: Vec<Copying<'a>>,
    /// Of the whole run.
    pub seconds: f64,
    /// Whether a prediction knows every size and trip count.
    is_complete: bool,
}

/// A statement, wherever it is.
#[derive(Clone, Copy)]
pub(super) struct At<'a> {
    pub id: (FunctionId, StmId),
    pub function: &'a Function,
    pub stm: &'a Stm,
}

/// A statement that launches kernels.
pub(super) struct Kernel<'a> {
    pub name: SmolStr,
    pub at: At<'a>,
    /// How many elements can be computed at once, and the work of each in additions, where sizes decide those.
    pub points: Option<f64>,
    pub work: Option<f64>,
    /// How often the statement runs, and the time of all of that.
    pub runs: f64,
    pub seconds: f64,
    /// Positions in the profile.
    pub activities: Vec<usize>,
}

pub(super) struct HostLoop<'a> {
    pub at: At<'a>,
    /// In all of its executions. A prediction may not know them.
    pub trips: Option<f64>,
    /// Positions among the kernels, and among the loops.
    pub kernels: std::ops::Range<usize>,
    pub outer: Option<usize>,
    /// The time of the host's own steps in it, and that of launching, waiting and tiny kernels.
    pub sequential: f64,
    pub overhead: f64,
    /// Whether the host has to wait for the device in it.
    pub waits: bool,
}

/// A statement that copies an array.
pub(super) struct Copying<'a> {
    pub at: At<'a>,
    /// The innermost loop around it, and the kernel.
    pub around: Option<&'a Stm>,
    pub kernel: Option<usize>,
    pub seconds: f64,
}

impl<'a> Case<'a> {
    pub fn new(db: &'a Database, workbench: &'a Workbench, entry: &Entry) -> Option<Case<'a>> {
        let code = entry.code(db, Stage::Expand).ok()?;
        let (program, target) = (&code.compiled.program, entry.target());
        let scenario = Scenario::selected(db, workbench, entry, program);
        let measured = workbench.last_run(db, entry).and_then(|last| last.current());
        let profile = measured.and_then(|measured| measured.profile.as_ref());
        let inventory = Inventory::new(db, program, target, &scenario, profile);
        let Prediction { kernels, loops, copies, seconds, is_complete } =
            model::predict(db, program, &scenario, &inventory, target);
        let run = measured.zip(profile).filter(|(_, profile)| !profile.costs.is_empty());
        let entry = entry.clone();
        let mut case = Case {
            db,
            workbench,
            entry,
            code,
            program,
            scenario,
            inventory,
            run,
            kernels,
            loops,
            copies,
            seconds,
            is_complete,
        };
        run.inspect(|&(measured, profile)| case.take_measurements(measured, profile));
        Some(case)
    }

    fn take_measurements(&mut self, measured: &Measurement, profile: &Profile) {
        self.seconds = measured.times.median.as_secs_f64();
        for kernel in &mut self.kernels {
            let is_own = |it: &Activity| matches!(it.work, Work::Kernel(_)) && Site::name_of(&it.name) == kernel.name;
            kernel.activities = (0..profile.activities.len()).filter(|&it| is_own(&profile.activities[it])).collect();
            let activities = || kernel.activities.iter().map(|&it| &profile.activities[it]);
            kernel.runs = activities().map(|it| it.launches).max().unwrap_or(0) as f64;
            kernel.seconds = activities().map(|it| it.time.as_secs_f64()).sum();
        }
        let floor = measured.ceilings.map_or(0.0, |ceilings| ceilings.launch.as_secs_f64());
        for repeated in &mut self.loops {
            let inside = repeated.at.origins();
            let within = |charge: &Charge| charge.path.iter().any(|origin| inside.contains(origin));
            let tallies =
                profile.tallies.iter().filter(|it| it.is_loop && it.path.first() == Some(&repeated.at.stm.origin));
            repeated.trips = tallies.map(|tally| tally.passes as f64).reduce(|a, b| a + b).or(repeated.trips);
            repeated.sequential = seconds(profile, |it| it.cause == Cause::Host && within(it));
            let activities = self.kernels[repeated.kernels.clone()].iter().flat_map(|kernel| &kernel.activities);
            let of_launching = |&activity: &usize| {
                let inside = Some(&profile.activities[activity]).filter(|it| is_tiny(it, floor));
                seconds(profile, |it| it.cause == Cause::Launch(activity))
                    + inside.map_or(0.0, |it| it.time.as_secs_f64())
            };
            let waiting = seconds(profile, |it| it.cause == Cause::Wait && within(it));
            repeated.waits = waiting > 0.0;
            repeated.overhead = activities.map(of_launching).sum::<f64>() + waiting;
        }
        for copying in &mut self.copies {
            let origin = copying.at.stm.origin;
            let is_its_work = |activity: usize| match copying.kernel.map(|it| &self.kernels[it]) {
                Some(kernel) if kernel.activities.contains(&activity) => true,
                _ => profile.activities[activity].work == Work::Copy,
            };
            copying.seconds = seconds(profile, |charge| match charge.cause {
                Cause::Device(it) | Cause::Launch(it) => is_its_work(it) && charge.path.first() == Some(&origin),
                _ => false,
            });
        }
    }

    pub fn cost(&self, share: f64) -> Cost {
        match self.run {
            Some(_) => Cost::Measured(share),
            None if self.is_complete => Cost::Predicted(share),
            None => Cost::Unknown(share),
        }
    }

    /// Whether the shares of the run rest on no guess at a size.
    pub fn knows_shares(&self) -> bool {
        self.run.is_some() || self.is_complete
    }

    pub fn is_on_cpu(&self) -> bool {
        self.entry.target() == Target::Cpu
    }

    /// How many threads keep the device busy. On the CPU those are its cores.
    pub fn capacity(&self) -> f64 {
        let limits = self.scenario.machine.limits;
        f64::from(if self.is_on_cpu() {
            limits.block_count / TASKS_PER_CORE
        } else {
            limits.block_count * limits.block_size
        })
    }

    /// The innermost expression of the user's on a path.
    pub fn span(&self, path: &[Origin]) -> Option<Span> {
        path.iter().find_map(|&origin| self.code.span(origin))
    }

    /// As in "`map f xs`".
    pub fn quote(&self, span: Span) -> String {
        format!("`{}`", format::abridge(&source_text(self.db, span.file)[span.range], QUOTE_WIDTH).replace('`', "'"))
    }

    /// The same with its line, for a reader who is at `from`.
    pub fn cite(&self, origin: Origin, from: Span) -> String {
        match self.code.span(origin) {
            None => "code of a library".to_owned(),
            Some(span) if span.file == from.file => {
                format!("{} (line {})", self.quote(span), line_number(self.db, span) + 1)
            }
            Some(span) => format!("{} ({})", self.quote(span), Line::of(self.db, span)),
        }
    }

    /// As in "`xs`", if the user's text at the span has that name. Passes and the prelude name arrays too.
    pub fn name(&self, function: &Function, array: Var, near: Span) -> Option<String> {
        let name = function[array].name.as_str();
        let item = near.file.parsed(self.db).source_map.item_at(near.range.start())?;
        let is_users =
            near.file.item(item).body(self.db)?.names.values().any(|it| Some(it.as_str()) == name.split('.').next());
        (is_users && !name.is_empty()).then(|| format!("`{name}`"))
    }

    pub fn array_bytes(&self, at: At, array: Var) -> Option<f64> {
        let elements = self.scenario.product(at.id.0, at.function.shape(array))?;
        Some(elements as f64 * at.function.ty(array).prim().bytes() as f64)
    }

    pub fn outermost_map(&self, origin: Origin) -> Option<Origin> {
        let outwards = std::iter::once(origin).chain(self.program.tables.origins.callers(origin));
        outwards.filter(|&it| self.code.intrinsic(it).is_some_and(|name| name == "map")).last()
    }

    /// Without a run, the kernel's first loop.
    pub fn costliest_loop(&self, kernel: &Kernel<'a>) -> Option<At<'a>> {
        let loops = kernel.at.loops().into_iter().map(|it| (it, self.seconds_inside(kernel, it).unwrap_or(0.0)));
        loops.rev().max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(it, _)| it)
    }

    /// The measured time of a part of a kernel.
    pub fn seconds_inside(&self, kernel: &Kernel, part: At) -> Option<f64> {
        let (profile, inside) = (self.run?.1, part.origins());
        Some(seconds(profile, |charge| {
            matches!(charge.cause, Cause::Device(work) if kernel.activities.contains(&work))
                && charge.path.iter().any(|origin| inside.contains(origin))
        }))
    }

    pub fn kernel_of(&self, activity: usize) -> Option<&Kernel<'a>> {
        self.kernels.iter().find(|kernel| kernel.activities.contains(&activity))
    }
}

impl Kernel<'_> {
    /// Whether it has one thread for any input, and not only for the selected one.
    pub fn is_sequential(&self) -> bool {
        let has_variable_width = |soac: &Soac| soac.space.iter().any(|axis| axis.width.as_var().is_some());
        self.points == Some(1.0) && !matches!(&self.at.stm.op, Op::Soac(soac) if has_variable_width(soac))
    }
}

impl<'a> At<'a> {
    /// Outer ones first.
    pub fn loops(self) -> Vec<At<'a>> {
        let mut loops = Vec::new();
        self.function.walk_stm(self.id.1, &mut |id, stm| {
            loops.extend(matches!(stm.op, Op::Loop(_)).then_some(At { id: (self.id.0, id), stm, ..self }));
        });
        loops
    }

    /// Of the statement, and of all inside it.
    pub fn origins(self) -> FxHashSet<Origin> {
        self.statements().into_iter().map(|stm| stm.origin).filter(|&origin| origin != Origin::NONE).collect()
    }

    /// Itself first.
    pub fn statements(self) -> Vec<&'a Stm> {
        let mut statements = Vec::new();
        self.function.walk_stm(self.id.1, &mut |_, stm| statements.push(stm));
        statements
    }

    pub fn is_transposition(self) -> bool {
        matches!(self.stm.op, Op::Copy { layout: Some(_), .. })
    }
}

/// `floor` is the time of a kernel that does nothing.
fn is_tiny(activity: &Activity, floor: f64) -> bool {
    let is_light = activity.threads.is_some_and(|threads| threads.work() <= TINY_WORK);
    is_light || activity.time.as_secs_f64() <= TINY_LAUNCHES * floor * activity.launches as f64
}

pub(super) fn seconds(profile: &Profile, counts: impl Fn(&Charge) -> bool) -> f64 {
    profile.costs.iter().filter(|charge| counts(charge)).map(|charge| charge.time.as_secs_f64()).sum()
}

/// As in `10 240`, of a count that may be a mean.
pub(super) fn number(count: f64) -> String {
    format::number(count.round() as i64)
}
