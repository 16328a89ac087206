//! The passes that take one function at a time.
//!
//! Nearly every edit changes the entry point's own function, so that one is not worth cutting out and keeping.

use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap};
use indexmap::IndexSet;
use lens_ir::{Cancel, Function, FunctionId, Memory, Op, Piece, Workspace};
use lens_semantics::Db;
use rustc_hash::FxBuildHasher;

use super::{Compiled, Stage, cancellable};
use crate::memory::{Conventions, Passing};
use crate::remark::of_piece;
use crate::{Remark, Target, fuse, layout, memory, simplify};

/// What is done to a function, with all that this depends on besides the function.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Passes {
    /// From lowering up to the stage.
    Optimise(Stage),
    /// From flattening up to the stage.
    Place { stage: Stage, target: Target, own: Vec<Passing>, callees: Conventions },
}

struct Outcome {
    function: Function,
    remarks: Vec<Remark>,
    /// The placements before they were simplified, if they were.
    unsimplified: Memory,
}

/// Also drops the functions that the entry point no longer reaches. The entry point's own comes last.
pub(super) fn optimise(db: &dyn Db, compiled: &mut Compiled, stage: Stage, cancel: Cancel) {
    let program = &mut compiled.program;
    let workspace = Workspace::new(std::mem::take(&mut program.tables), cancel);
    let (mut reached, mut outcomes) = (IndexSet::<_, FxBuildHasher>::from_iter([program.entry]), Vec::new());
    while let Some(&id) = reached.get_index(outcomes.len()) {
        let function = std::mem::take(&mut program.functions[id]);
        let outcome = apply(db, id, function, id == program.entry, &workspace, |_| Passes::Optimise(stage));
        outcome.function.walk(&outcome.function.body, &mut |_, stm| reached.extend(stm.op.callee()));
        outcomes.push((id, outcome));
    }
    outcomes.sort_by_key(|&(id, _)| id);
    reached.sort_unstable();
    let renumbered = |id| reached.get_index_of(&id).map_or(of_piece(), FunctionId::new);
    program.functions.clear();
    for (_, Outcome { mut function, remarks, .. }) in outcomes {
        for stm in function.stms.values_mut() {
            match &mut stm.op {
                Op::Call(call) => call.function = renumbered(call.function),
                Op::Global(callee) => *callee = renumbered(*callee),
                _ => {}
            }
        }
        program.functions.push(function);
        compiled.remarks.extend(remarks);
    }
    (program.entry, program.tables) = (renumbered(program.entry), workspace.into_tables());

    // Lowering made an origin for every expression that it evaluated.
    let stms = program.functions.values_mut().flat_map(|function| function.stms.values_mut());
    let in_remarks = compiled.remarks.iter_mut().flat_map(Remark::origins_mut);
    program.tables.origins.retain(stms.map(|stm| &mut stm.origin).chain(in_remarks).collect());
}

pub(super) fn place(db: &dyn Db, compiled: &mut Compiled, target: Target, stage: Stage, cancel: Cancel) {
    let program = &mut compiled.program;
    let workspace = Workspace::new(std::mem::take(&mut program.tables), cancel);
    let (conventions, mut unsimplified) = (memory::conventions(&program.functions, cancel), PrimaryMap::new());
    for (id, function) in program.functions.iter_mut() {
        let passes = |callees: Option<&[FunctionId]>| {
            let renumbered = callees.map(|callees| callees.iter().map(|&callee| conventions[callee].clone()).collect());
            let callees = renumbered.unwrap_or_else(|| conventions.clone());
            Passes::Place { stage, target, own: conventions[id].clone(), callees }
        };
        let outcome = apply(db, id, std::mem::take(function), id == program.entry, &workspace, passes);
        *function = outcome.function;
        compiled.remarks.extend(outcome.remarks);
        unsimplified.push(outcome.unsimplified);
    }
    program.tables = workspace.into_tables();
    compiled.placements.extend((stage > Stage::Memory).then_some((Stage::Memory, unsimplified)));
}

/// `passes` is told what the function's callees are in the program, if it has numbers of its own for them.
fn apply(
    db: &dyn Db,
    id: FunctionId,
    function: Function,
    is_entry: bool,
    workspace: &Workspace,
    passes: impl FnOnce(Option<&[FunctionId]>) -> Passes,
) -> Outcome {
    if is_entry {
        return passes(None).run(id, function, true, workspace);
    }
    let (piece, mut seam) = Piece::of_function(&function, &workspace.tables());
    let (outcome, tables) = compiled_function(db, Arc::new((piece, passes(Some(&seam.callees)))), ());
    seam.adopt_tables(tables, &mut workspace.tables());
    let mut remarks = outcome.remarks.clone();
    for remark in &mut remarks {
        remark.set_function(id);
        remark.origins_mut().into_iter().for_each(|origin| *origin = seam.origin(*origin));
    }
    Outcome { function: seam.function(&outcome.function), remarks, unsimplified: outcome.unsimplified.clone() }
}

#[salsa::tracked(returns(ref), no_eq)]
fn compiled_function(db: &dyn Db, job: Arc<(Piece, Passes)>, (): ()) -> (Outcome, lens_ir::Tables) {
    let (piece, passes) = &*job;
    cancellable(db, |cancel| {
        let workspace = Workspace::new(piece.tables.clone(), cancel);
        (passes.run(of_piece(), piece.function.clone(), false, &workspace), workspace.into_tables())
    })
}

impl Passes {
    fn run(&self, id: FunctionId, mut function: Function, is_entry: bool, workspace: &Workspace) -> Outcome {
        let (cancel, mut remarks, mut unsimplified) = (workspace.cancel, Vec::new(), Memory::default());
        match self {
            Passes::Optimise(stage) => {
                function = simplify::simplify(&function, is_entry, workspace);
                if *stage == Stage::Fuse {
                    let fusions;
                    (function, fusions) = fuse::fuse(function, is_entry, workspace);
                    remarks.extend(fusions.into_iter().map(Remark::from));
                }
            }
            Passes::Place { stage, target, own, callees } => {
                if *target == Target::Gpu {
                    remarks
                        .extend(layout::choose_layouts(id, &mut function, own, cancel).into_iter().map(Remark::from));
                }
                if *stage >= Stage::Memory {
                    remarks.extend(
                        memory::add_memory(id, &mut function, own, callees, cancel).into_iter().map(Remark::from),
                    );
                }
                if *stage >= Stage::Simplify {
                    unsimplified = function.memory.clone();
                    remarks.extend(memory::simplify_memory(id, &mut function, cancel).into_iter().map(Remark::from));
                }
            }
        }
        Outcome { function, remarks, unsimplified }
    }
}
