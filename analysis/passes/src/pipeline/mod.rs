//! The queries that chain the passes.
//!
//! An entry point has two queries that last: one up to `fuse`, which all targets share, and one from there to `expand`.
//! A stage in between is computed only for whoever asks for it, and is soon evicted. An edit that leaves the fused
//! program equal re-runs nothing after it.
//!
//! Below the entry point, the work is done on [`Piece`](lens_ir::Piece)s, by queries that are keyed by content. So an
//! edit repeats it only for the pieces that it changed, and entry points share the functions that they have in common.
//!
//! | Piece | Passes |
//! |---|---|
//! | an outermost nest | flattening; expansion |
//! | a function other than the entry point's own | simplification and fusion; layouts, memory and its simplification |

mod bulky;
mod functions;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use lens_ir::{Cancel, FunctionId, Memory, Origin, Program, Workspace};
use lens_semantics::{Db, Def, Location};

pub use self::bulky::Bulky;
use crate::{Failure, FailureKind, Laws, Remark, Sources, Target, UndefinedShift};
use crate::{ad, expand, flatten, fuse, lower};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    /// First order and monomorphic; inlined and simplified.
    Soacs,
    /// Derivatives have become ordinary code. A program that takes none is as it was.
    Ad,
    Fuse,
    /// Kernels and code versions, with layouts chosen.
    Flatten,
    /// Every array has a block and an LMAD.
    Memory,
    Simplify,
    /// No allocation is left inside a kernel.
    Expand,
}

/// An entry point at some stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiled {
    pub program: Program,
    /// Those of this stage and of all before it.
    pub remarks: Vec<Remark>,
    /// Where the arrays of each function lay at the earlier stages that have memory. Variables keep their identity
    /// through those.
    pub placements: Vec<(Stage, PrimaryMap<FunctionId, Memory>)>,
    pub undefined_shifts: Arc<[UndefinedShift]>,
    pub laws: Laws,
    /// The conversions to an integer that a derivative passes through: each expression, then the calls that led to it.
    pub truncated_derivatives: Arc<[Vec<Location>]>,
    pub sources: Sources,
}

/// One of [`lens_semantics::entry_points`] after `stage`. An edit to the database cancels this by unwinding.
pub fn compile(db: &dyn Db, entry: Def, target: Target, stage: Stage) -> Result<&Compiled, &Failure> {
    let compiled = match stage {
        Stage::Soacs | Stage::Ad => viewed(db, entry, Target::default(), stage),
        Stage::Fuse => fused(db, entry, ()),
        Stage::Flatten | Stage::Memory | Stage::Simplify => viewed(db, entry, target, stage),
        Stage::Expand => expanded(db, entry, target),
    };
    compiled.as_deref()
}

/// The entry point before any pass, other than for its derivatives, which is what a checked run interprets.
#[salsa::tracked(returns(ref), lru = 2)]
pub fn lowered(db: &dyn Db, entry: Def, (): ()) -> Result<Bulky<Compiled>, Failure> {
    cancellable(db, |cancel| {
        let mut compiled = Bulky::new(lower::lower(db, entry, cancel)?);
        if ad::has_derivatives(&compiled.program) {
            ad::isolate(&mut compiled.program, cancel);
            compiled.differentiate(cancel)?;
        }
        Ok(compiled)
    })
}

/// Gives work a token that stops it when the database is edited, or when its answer is no longer wanted.
pub fn cancellable<R>(db: &dyn Db, work: impl FnOnce(Cancel) -> R) -> R {
    work(Cancel(&|| db.unwind_if_revision_cancelled()))
}

#[salsa::tracked(returns(ref))]
fn fused(db: &dyn Db, entry: Def, (): ()) -> Result<Bulky<Compiled>, Failure> {
    from_source(db, entry, Stage::Fuse)
}

#[salsa::tracked(returns(ref))]
fn expanded(db: &dyn Db, entry: Def, target: Target) -> Result<Bulky<Compiled>, Failure> {
    from_fused(db, entry, target, Stage::Expand)
}

/// The capacity is enough for the explorer to show every stage of two entry points.
#[salsa::tracked(returns(ref), lru = 8)]
fn viewed(db: &dyn Db, entry: Def, target: Target, stage: Stage) -> Result<Bulky<Compiled>, Failure> {
    if stage < Stage::Fuse { from_source(db, entry, stage) } else { from_fused(db, entry, target, stage) }
}

#[salsa::tracked(returns(ref), no_eq)]
fn flattened_nest(db: &dyn Db, nest: Arc<flatten::Job>, (): ()) -> flatten::Flattened {
    cancellable(db, |cancel| nest.flatten(cancel))
}

#[salsa::tracked(returns(ref), no_eq)]
fn expanded_nest(db: &dyn Db, nest: Arc<expand::Nest>, (): ()) -> Result<expand::Expanded, expand::Obstacle> {
    cancellable(db, |cancel| nest.expand(cancel))
}

fn from_source(db: &dyn Db, entry: Def, stage: Stage) -> Result<Bulky<Compiled>, Failure> {
    cancellable(db, |cancel| {
        let mut compiled = Bulky::new(lower::lower(db, entry, cancel)?);
        compiled.verify("lower")?;
        compiled.probe_laws(cancel);
        if stage >= Stage::Ad && ad::has_derivatives(&compiled.program) {
            compiled.differentiate(cancel)?;
            compiled.verify("ad")?;
        }
        functions::optimise(db, &mut compiled, stage, cancel);
        compiled.verify(&stage.to_string())?;
        Ok(compiled)
    })
}

fn from_fused(db: &dyn Db, entry: Def, target: Target, stage: Stage) -> Result<Bulky<Compiled>, Failure> {
    after_fusion(db, fused(db, entry, ()).as_ref().map_err(Failure::clone)?, target, stage)
}

/// Takes a program that was made from [watched](crate::watch) code through all the passes.
pub fn compile_lowered(db: &dyn Db, mut lowered: Compiled, target: Target) -> Result<Bulky<Compiled>, Failure> {
    lowered.verify("watch")?;
    cancellable(db, |cancel| functions::optimise(db, &mut lowered, Stage::Fuse, cancel));
    after_fusion(db, &lowered, target, Stage::Expand)
}

fn after_fusion(db: &dyn Db, before: &Compiled, target: Target, stage: Stage) -> Result<Bulky<Compiled>, Failure> {
    cancellable(db, |cancel| {
        let flattened =
            flatten::flatten(&before.program, target, cancel, &|nest| flattened_nest(db, Arc::new(nest), ()));
        let (program, remarks) = flattened.map_err(|refusal| before.refusal(refusal.origin, &refusal))?;
        let mut compiled = Bulky::new(Compiled {
            program,
            remarks: before.remarks.iter().cloned().chain(remarks.into_iter().map(Remark::from)).collect(),
            placements: Vec::new(),
            undefined_shifts: before.undefined_shifts.clone(),
            laws: before.laws.clone(),
            truncated_derivatives: before.truncated_derivatives.clone(),
            sources: before.sources.clone(),
        });
        let Compiled { program, remarks, .. } = &mut *compiled;
        fuse::fuse_through_reshapes(&before.program, program, remarks, target, cancel);
        compiled.verify("flatten")?;
        functions::place(db, &mut compiled, target, stage.min(Stage::Simplify), cancel);
        compiled.verify(&stage.min(Stage::Simplify).to_string())?;
        if stage == Stage::Expand {
            compiled.keep_placements(Stage::Simplify);
            expand_functions(db, &mut compiled, target, cancel)?;
            compiled.verify("expand")?;
        }
        Ok(compiled)
    })
}

fn expand_functions(db: &dyn Db, compiled: &mut Compiled, target: Target, cancel: Cancel) -> Result<(), Failure> {
    let framed = expand::pass_frames(&mut compiled.program.functions, target, cancel);
    framed.map_err(|obstacle| compiled.refusal(obstacle.origin, &obstacle))?;
    let workspace = Workspace::new(std::mem::take(&mut compiled.program.tables), cancel);
    let outcome = compiled.program.functions.iter_mut().try_for_each(|(id, function)| {
        let remarks = expand::expand(id, function, target, &workspace, &|nest| expanded_nest(db, Arc::new(nest), ()))?;
        compiled.remarks.extend(remarks.into_iter().map(Remark::from));
        Ok(())
    });
    compiled.program.tables = workspace.into_tables();
    outcome.map_err(|obstacle: expand::Obstacle| compiled.refusal(obstacle.origin, &obstacle))
}

impl Compiled {
    /// One about which nothing has been noted.
    pub(crate) fn new(program: Program, sources: Sources) -> Compiled {
        let (remarks, placements, undefined_shifts, truncated_derivatives, promises) = Default::default();
        let laws = Laws::Promised(promises);
        Compiled { program, remarks, placements, undefined_shifts, truncated_derivatives, laws, sources }
    }

    pub(crate) fn differentiate(&mut self, cancel: Cancel) -> Result<(), Failure> {
        let notes = ad::differentiate(&mut self.program, cancel).map_err(|why| self.refusal(why.origin, &why))?;
        self.remarks.extend(notes.fusions.into_iter().map(Remark::from));
        let trace = |&origin: &Origin| self.sources.trace(&self.program.tables.origins, origin);
        self.truncated_derivatives = notes.truncations.iter().map(trace).collect();
        Ok(())
    }

    fn keep_placements(&mut self, stage: Stage) {
        self.placements
            .push((stage, self.program.functions.values().map(|function| function.memory.clone()).collect()));
    }

    fn refusal(&self, origin: Origin, reason: &dyn std::fmt::Display) -> Failure {
        let trace = self.sources.trace(&self.program.tables.origins, origin);
        Failure { kind: FailureKind::Unsupported, message: reason.to_string(), trace }
    }

    fn verify(&self, stage: &str) -> Result<(), Failure> {
        if !cfg!(debug_assertions) {
            return Ok(());
        }
        lens_ir::check(&self.program).map_err(|fault| Failure {
            kind: FailureKind::Internal,
            message: format!("the code after `{stage}` is invalid: {fault}"),
            trace: Vec::new(),
        })
    }
}
