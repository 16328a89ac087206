//! Flattening: nested parallelism becomes kernels over rectangular index spaces.
//!
//! The SOACs around a statement are its *nest*, and one iteration of the nest is a *segment*. A variable is *variant*
//! if it can differ between segments. To *lift* a statement is to run it for all segments at once, from the host. A
//! lifted array is *regular*, with the nest's dimensions in front, if its sizes are invariant. Otherwise it is
//! *irregular*: one flat array of elements, and an offset into it for each segment.
//!
//! Little is stored. Views, cheap scalars and ranges are *deferred*: each kernel that needs one computes it again. A
//! value is stored once, for the nest that defines it, and inner nests reach it through the segment that they lie in.
//!
//! | Module | Job |
//! |---|---|
//! | `prepare`, `variance` | what is rewritten and what is known before a function is lifted |
//! | `plan`, `distribute`, `checks` | cutting a body into kernels |
//! | `nest`, `segments`, `lifted`, `thread` | index spaces, stored values, and the view of both from inside a kernel |
//! | `arrays`, `control`, `calls`, `soac` | the rule for each operation |
//! | `fold`, `ragged`, `accumulate`, `elementwise` | the outputs of reductions, scans, scatters and histograms |
//! | `versions`, `limits` | the alternatives to full flattening, and when they can be built |

mod accumulate;
mod arrays;
mod calls;
mod checks;
mod control;
mod distribute;
mod elementwise;
mod fold;
mod lifted;
mod limits;
mod nest;
mod plan;
mod prepare;
mod ragged;
mod remark;
mod segments;
mod soac;
#[cfg(test)]
mod tests;
mod thread;
mod variance;
mod versions;

use std::cell::RefCell;
use std::rc::Rc;

use cranelift_entity::{EntitySet, PrimaryMap};
use lens_ir::{Atom, Attrs, Builder, Call, Copier, Function, Level, Op, Origin, Program, Rewrite, Shape, Stm, Var};
use rustc_hash::FxHashMap;

use self::accumulate::Accumulation;
use self::calls::{CallGraph, Instance, Instances};
use self::lifted::Bindings;
use self::nest::Nest;
pub use self::remark::{Decision, FlattenRemark, Hindrance, Offer, Rule, Sequentialised, formula};
use self::segments::Segments;
use self::variance::Variance;

/// The kind of device that the kernels are for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Target {
    #[default]
    Gpu,
    /// A few fast cores: a little outer parallelism is enough, and there are no thread blocks.
    Multicore,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    pub target: Target,
}

/// Leaves no unplaced SOAC, no `flatmap` and no call inside a kernel.
pub fn flatten(program: &Program, options: Options) -> (Program, Vec<FlattenRemark>) {
    let tables = RefCell::new(program.tables.clone());
    let mut shared = Shared {
        program,
        options,
        graph: CallGraph::new(program),
        instances: Instances::default(),
        remarks: Vec::new(),
    };
    let entry = shared.instances.id(Instance::plain(program.entry));
    let mut functions = PrimaryMap::new();
    while let Some(instance) = shared.instances.get(functions.next_key()) {
        let (source, variance) = prepare::prepare(&instance, &mut shared, &tables);
        let builder = Builder::new(&tables);
        let (host, threads) = (Copier::new(&source, &builder), Copier::new(&source, &builder));
        let mut lifter = Lifter::new(&host, &threads, &variance, &mut shared);
        lifter.setting.is_consumed = functions.next_key() != entry;
        let results = match instance.variant {
            Some(_) => lifter.lifted_function(),
            None => lifter.function(),
        };
        functions.push(builder.finish(instance.name(&source), results));
    }
    (Program { functions, entry, signature: program.signature.clone(), tables: tables.into_inner() }, shared.remarks)
}

/// What outlives the flattening of one function.
struct Shared<'p> {
    program: &'p Program,
    options: Options,
    graph: CallGraph,
    instances: Instances,
    remarks: Vec<FlattenRemark>,
}

impl Shared<'_> {
    fn remark(&mut self, origin: Origin, decision: Decision) {
        self.remarks.push(FlattenRemark { origin, decision });
    }
}

/// Flattens one function. As a [`Rewrite`] it copies the host's code, and starts a nest at each SOAC.
struct Lifter<'c, 'p> {
    old: &'c Function,
    b: &'c Builder<'c>,
    variance: &'c Variance,
    shared: &'c mut Shared<'p>,
    /// Binds the variables that have one value for all segments.
    host: &'c Copier<'c>,
    /// Binds variables for the kernel that is being built.
    threads: &'c Copier<'c>,
    /// Where the other variables are.
    bindings: Bindings,
    setting: Setting,
    root: Rc<Nest>,
    nests: u32,
    /// By nest and by the sizes whose product is a segment's.
    segments: FxHashMap<(u32, Shape), Segments>,
    /// By handle.
    accumulations: FxHashMap<Var, Accumulation<'c>>,
    /// The new arrays that may share their elements with others.
    borrowed: EntitySet<Var>,
    /// Of computing each deferred scalar again.
    costs: FxHashMap<Var, u32>,
}

/// What the statements around the current one have decided.
#[derive(Clone)]
struct Setting {
    /// Of new SOACs. Inside a block version, the thread block plays the host and its threads run the kernels.
    level: Level,
    /// How many SOACs lie around the host: none, except in a block version.
    base: u32,
    /// The variant checks of the statements being lifted, which all of their kernels depend on.
    checks: Vec<Var>,
    /// The flattening attributes of statements that have none of their own.
    inherited: Attrs,
    /// Whether something may consume the results of the SOACs being lifted, which then must not share their elements.
    is_consumed: bool,
}

impl<'c, 'p> Lifter<'c, 'p> {
    fn new(host: &'c Copier<'c>, threads: &'c Copier<'c>, variance: &'c Variance, shared: &'c mut Shared<'p>) -> Self {
        Lifter {
            old: host.old,
            b: host.builder,
            variance,
            shared,
            host,
            threads,
            bindings: Bindings::default(),
            setting: Setting {
                level: Level::Thread(None),
                base: 0,
                checks: Vec::new(),
                inherited: Attrs::empty(),
                is_consumed: false,
            },
            root: Rc::new(Nest::root()),
            nests: 0,
            segments: FxHashMap::default(),
            accumulations: FxHashMap::default(),
            borrowed: EntitySet::new(),
            costs: FxHashMap::default(),
        }
    }

    fn is_variant(&self, atom: impl Into<Atom>) -> bool {
        self.variance.exceeds(atom.into(), self.setting.base)
    }

    fn any_variant(&self, atoms: &[Atom]) -> bool {
        atoms.iter().any(|&atom| self.is_variant(atom))
    }

    fn is_irregular(&self, atom: impl Into<Atom>) -> bool {
        self.any_variant(self.old.shape(atom))
    }

    fn with_setting<R>(&mut self, change: impl FnOnce(&mut Setting), build: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.setting.clone();
        change(&mut self.setting);
        let result = lens_ir::deep(|| build(self));
        self.setting = outer;
        result
    }
}

impl<'c> Rewrite<'c> for Lifter<'c, '_> {
    fn copier(&self) -> &'c Copier<'c> {
        self.host
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let (b, host) = (self.b, self.host);
        let mut plain = |function| self.shared.instances.id(Instance::plain(function));
        match &stm.op {
            Op::Soac(soac) => {
                self.lift_soac(&self.root.clone(), stm, soac);
                host.atoms(&stm.results)
            }
            Op::Call(call) => {
                let call = Call { function: plain(call.function), args: host.atoms(&call.args), ..Call::clone(call) };
                b.call(call, &host.declare_all(&stm.results))
            }
            Op::Global(function) => b.global(plain(*function), || host.declare_all(&stm.results)),
            _ => self.copy(stm),
        }
    }
}
