//! Flattens one piece: an outermost nest, or a function that is called inside one.

use std::rc::Rc;

use cranelift_entity::{EntityRef, EntitySet};
use lens_ir::{
    Atom, Attrs, Builder, Cancel, Copier, Function, FunctionId, Level, Op, Origin, Piece, Rewrite, Shape, Stm, Var,
    Workspace,
};
use rustc_hash::FxHashMap;

use super::accumulate::Accumulation;
use super::calls::{Callee, Instance, Instances};
use super::lifted::Bindings;
use super::nest::Nest;
use super::plan::Planner;
use super::segments::Segments;
use super::variance::Variance;
use super::{Decision, FlattenRemark, Target, prepare};

/// A piece, with all that its flattening depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Job {
    pub(super) piece: Piece,
    pub(super) target: Target,
    /// If the piece is a function to lift, which of its parameters are variant.
    pub(super) variant: Option<Vec<bool>>,
    /// Whether something may consume the results.
    pub(super) is_consumed: bool,
    pub(super) callees: Vec<Callee>,
}

#[derive(Debug)]
pub(crate) struct Flattened {
    pub(super) piece: Piece,
    /// What the new code calls, as forms of the old code's callees.
    pub(super) callees: Vec<Instance>,
    pub(super) remarks: Vec<FlattenRemark>,
}

impl Job {
    pub(crate) fn flatten(&self, cancel: Cancel) -> Flattened {
        let workspace = Workspace::new(self.piece.tables.clone(), cancel);
        let mut findings = Findings::default();
        // So a call that is copied as it stands goes to the plain form.
        (0..self.callees.len()).for_each(|callee| _ = findings.instances.id(Instance::plain(FunctionId::new(callee))));
        let variant = self.variant.as_deref();
        let (source, variance) = prepare::prepare(&self.piece.function, variant, &workspace, &mut findings.remarks);
        let builder = Builder::new(&workspace);
        let (host, threads) = (Copier::new(&source, &builder), Copier::new(&source, &builder));
        let mut lifter = Lifter::new(self, &host, &threads, &variance, &mut findings);
        let results = if variant.is_some() { lifter.lifted_function() } else { lifter.function() };
        let mut function = builder.finish(source.name.clone(), results);
        if !self.callees.is_empty() {
            findings.instances.sort_calls(&mut function);
        }
        let piece = Piece { function, tables: workspace.into_tables() };
        Flattened { piece, callees: findings.instances.into_list(), remarks: findings.remarks }
    }
}

/// What lifting gives besides code.
#[derive(Default)]
pub(super) struct Findings {
    pub instances: Instances,
    remarks: Vec<FlattenRemark>,
}

impl Findings {
    pub fn remark(&mut self, origin: Origin, decision: Decision) {
        self.remarks.push(FlattenRemark { origin, decision });
    }
}

/// Emits what a [`Planner`] decides. As a [`Rewrite`] it copies the host's code, and starts a nest at each SOAC.
pub(super) struct Lifter<'c> {
    pub old: &'c Function,
    pub b: &'c Builder<'c>,
    pub variance: &'c Variance,
    pub job: &'c Job,
    pub findings: &'c mut Findings,
    /// Binds the variables that have one value for all segments.
    pub host: &'c Copier<'c>,
    /// Binds variables for the kernel that is being built.
    pub threads: &'c Copier<'c>,
    /// Where the other variables are.
    pub bindings: Bindings,
    pub setting: Setting,
    pub root: Rc<Nest>,
    pub nests: u32,
    /// By nest and by the sizes whose product is a segment's.
    pub segments: FxHashMap<(u32, Shape), Segments>,
    /// By handle.
    pub accumulations: FxHashMap<Var, Accumulation<'c>>,
    /// The new arrays that may share their elements with others.
    pub borrowed: EntitySet<Var>,
}

/// What the statements around the current one have decided.
#[derive(Clone)]
pub(super) struct Setting {
    /// Of new SOACs. Inside a block version, the thread block plays the host and its threads run the kernels.
    pub level: Level,
    /// How many SOACs lie around the host: none, except in a block version.
    pub base: u32,
    /// The variant checks of the statements being lifted, which all of their kernels depend on.
    pub checks: Vec<Var>,
    /// The flattening attributes of statements that have none of their own.
    pub inherited: Attrs,
    /// Whether something may consume the results of the SOACs being lifted, which then must not share their elements.
    pub is_consumed: bool,
}

impl<'c> Lifter<'c> {
    fn new(
        job: &'c Job,
        host: &'c Copier<'c>,
        threads: &'c Copier<'c>,
        variance: &'c Variance,
        findings: &'c mut Findings,
    ) -> Self {
        Lifter {
            old: host.old,
            b: host.builder,
            variance,
            job,
            findings,
            host,
            threads,
            bindings: Bindings::default(),
            setting: Setting {
                level: Level::Thread(None),
                base: 0,
                checks: Vec::new(),
                inherited: Attrs::empty(),
                is_consumed: job.is_consumed,
            },
            root: Rc::new(Nest::root()),
            nests: 0,
            segments: FxHashMap::default(),
            accumulations: FxHashMap::default(),
            borrowed: EntitySet::new(),
        }
    }

    pub fn planner(&self) -> Planner<'_> {
        let Setting { base, inherited, level, .. } = self.setting;
        let (old, variance, bindings, target) = (self.old, self.variance, &self.bindings, self.job.target);
        Planner { old, variance, bindings, target, base, inherited, is_in_block: level == Level::Lane }
    }

    pub fn is_variant(&self, atom: impl Into<Atom>) -> bool {
        self.planner().is_variant(atom)
    }

    pub fn any_variant(&self, atoms: &[Atom]) -> bool {
        self.planner().any_variant(atoms)
    }

    pub fn is_irregular(&self, atom: impl Into<Atom>) -> bool {
        self.any_variant(self.old.shape(atom))
    }

    pub fn with_setting<R>(&mut self, change: impl FnOnce(&mut Setting), build: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.setting.clone();
        change(&mut self.setting);
        let result = lens_ir::deep(|| build(self));
        self.setting = outer;
        result
    }
}

impl<'c> Rewrite<'c> for Lifter<'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self.host
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let Op::Soac(soac) = &stm.op else { return self.copy(stm) };
        self.lift_soac(&self.root.clone(), stm, soac);
        self.host.atoms(&stm.results)
    }
}
