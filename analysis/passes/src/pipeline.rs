//! The queries that chain the passes.
//!
//! Each [`Stage`] of each entry point is one query, which starts from the stage before it. So asking for a stage runs
//! nothing beyond it, and an edit that leaves a stage equal re-runs none of the later ones.

use std::sync::Arc;

use lens_ir::Program;
use lens_semantics::{Db, Def};
use strum::VariantArray;

use crate::{Failure, FailureKind, Remark, Sources, Target, UndefinedShift};
use crate::{expand, flatten, fuse, layout, lower, memory, simplify};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    /// First order and monomorphic; inlined and simplified.
    Soacs,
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
    pub undefined_shifts: Arc<[UndefinedShift]>,
    pub sources: Sources,
}

/// One of [`lens_semantics::entry_points`] after `stage`. An edit to the database cancels this by unwinding.
pub fn compile(db: &dyn Db, entry: Def, target: Target, stage: Stage) -> Result<&Compiled, &Failure> {
    lens_ir::set_poll(|| _ = salsa::with_attached_database(|db| db.unwind_if_revision_cancelled()));
    stage_for(db, entry, target, stage).as_ref()
}

/// The targets share the stages before flattening.
fn stage_for(db: &dyn Db, entry: Def, target: Target, stage: Stage) -> &Result<Compiled, Failure> {
    run_stage(db, entry, if stage < Stage::Flatten { Target::default() } else { target }, stage)
}

#[salsa::tracked(returns(ref))]
fn run_stage(db: &dyn Db, entry: Def, target: Target, stage: Stage) -> Result<Compiled, Failure> {
    let before = match (stage as usize).checked_sub(1) {
        Some(previous) => stage_for(db, entry, target, Stage::VARIANTS[previous]),
        None => lowered(db, entry, ()),
    };
    let before = before.as_ref().map_err(Failure::clone)?;
    let mut run = Run { before, program: None, remarks: before.remarks.clone() };
    run.stage(target, stage)?;
    let program = run.program.unwrap_or_else(|| before.program.clone());
    let (undefined_shifts, sources) = (before.undefined_shifts.clone(), before.sources.clone());
    Ok(Compiled { program, remarks: run.remarks, undefined_shifts, sources })
}

/// Shields the passes from an edit that changes no code, such as one to a type annotation.
#[salsa::tracked(returns(ref))]
pub(crate) fn lowered(db: &dyn Db, entry: Def, (): ()) -> Result<Compiled, Failure> {
    let lowered = lower::lower(db, entry)?;
    verify("lower", &lowered.program)?;
    Ok(lowered)
}

/// The passes of one stage, as they run.
struct Run<'a> {
    before: &'a Compiled,
    /// What the latest pass gave, once there is one.
    program: Option<Program>,
    remarks: Vec<Remark>,
}

impl Run<'_> {
    fn stage(&mut self, target: Target, stage: Stage) -> Result<(), Failure> {
        match stage {
            Stage::Soacs => self.pass("simplify", simplify::simplify),
            Stage::Fuse => self.remarking("fuse", fuse::fuse),
            Stage::Flatten => {
                self.remarking("flatten", |program| flatten::flatten(program, flatten::Options { target }))?;
                match target {
                    Target::Gpu => self.remarking("layout", layout::choose_layouts),
                    Target::Multicore => Ok(()),
                }
            }
            Stage::Memory => self.remarking("memory", memory::add_memory),
            Stage::Simplify => self.remarking("simplify memory", memory::simplify_memory),
            Stage::Expand => {
                let expand = |program: &Program| expand::expand(program, target);
                self.fallible("expand", |program| expand(program).map_err(|it| (it.origin, it.to_string())))
            }
        }
    }

    /// Runs a pass that leaves no remarks.
    fn pass(&mut self, name: &str, pass: impl FnOnce(&Program) -> Program) -> Result<(), Failure> {
        self.remarking(name, |program| (pass(program), Vec::<Remark>::new()))
    }

    fn remarking<R>(&mut self, name: &str, pass: impl FnOnce(&Program) -> (Program, Vec<R>)) -> Result<(), Failure>
    where
        Remark: From<R>,
    {
        self.fallible(name, |program| Ok(pass(program)))
    }

    /// Runs a pass that may refuse the program, saying where and why.
    fn fallible<R>(
        &mut self,
        name: &str,
        pass: impl FnOnce(&Program) -> Result<(Program, Vec<R>), (lens_ir::Origin, String)>,
    ) -> Result<(), Failure>
    where
        Remark: From<R>,
    {
        let input = self.program.as_ref().unwrap_or(&self.before.program);
        let (program, remarks) = pass(input).map_err(|(origin, message)| Failure {
            kind: FailureKind::Unsupported,
            message,
            trace: self.before.sources.trace(&input.tables.origins, origin),
        })?;
        verify(name, &program)?;
        self.program = Some(program);
        self.remarks.extend(remarks.into_iter().map(Remark::from));
        Ok(())
    }
}

fn verify(pass: &str, program: &Program) -> Result<(), Failure> {
    if !cfg!(debug_assertions) {
        return Ok(());
    }
    lens_ir::check(program).map_err(|fault| Failure {
        kind: FailureKind::Internal,
        message: format!("the pass `{pass}` made invalid code: {fault}"),
        trace: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{self, Fixture};

    const SOURCE: &str = "def scale (x: f32) = x * 2
                          entry main (xs: []f32) = map scale xs
                          entry total (xs: []f32) = f32.sum xs + 1";

    /// How often lowering and a stage run when `entry` is compiled again after the edit. The result must be a cold one's.
    fn reruns(entry: &str, from: &str, to: &str) -> (usize, usize) {
        let mut db = Fixture::new(SOURCE);
        fixture::compile(&db, entry, Stage::Expand).unwrap();
        let edited = SOURCE.replace(from, to);
        db.write("main.fut", Some(&edited));
        db.executed();
        let cold = Fixture::new(&edited);
        assert_eq!(
            fixture::compile(&db, entry, Stage::Expand).unwrap().program,
            fixture::compile(&cold, entry, Stage::Expand).unwrap().program
        );
        let executed = db.executed();
        let count = |query: &str| executed.iter().filter(|name| *name == query).count();
        (count("lowered"), count("run_stage"))
    }

    #[test]
    fn a_comment_edit_runs_no_pass() {
        assert_eq!(reruns("main", "def scale", "-- Twice.\n\ndef scale"), (0, 0));
    }

    #[test]
    fn an_edit_runs_only_the_entry_points_that_it_reaches() {
        assert_eq!(reruns("main", "x * 2", "x * 3"), (1, Stage::VARIANTS.len()));
        assert_eq!(reruns("total", "x * 2", "x * 3"), (0, 0));
        assert_eq!(reruns("main", "+ 1", "+ 2"), (0, 0));
    }

    #[test]
    fn an_edit_that_changes_no_code_stops_at_lowering() {
        assert_eq!(reruns("main", "x * 2", "x * 2.0"), (1, 0));
    }

    #[test]
    fn a_stage_runs_nothing_beyond_itself() {
        let db = Fixture::new(SOURCE);
        fixture::compile(&db, "main", Stage::Fuse).unwrap();
        assert_eq!(db.executed().iter().filter(|name| *name == "run_stage").count(), 2);
    }
}
