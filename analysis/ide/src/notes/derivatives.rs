//! What reverse mode keeps on a tape and what it computes again, on a `vjp` and on each loop that it goes through.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lens_ir::{Function, FunctionId, Op, Origin, Stm, StmId, Sweep};
use lens_passes::Stage;
use lens_semantics::{File, Location};

use super::{NoteWriter, Rank, Topic, Weight, array_type, bytes_of, formula};
use crate::place::line_number;
use crate::scenario::Scenario;
use crate::{Code, Paragraph, format};

/// A hint tells of a tape from this many bytes on.
const NOTABLE_BYTES: u64 = 1 << 20;
const LISTED_LINES: usize = 8;

/// One array of a tape.
#[derive(Clone, PartialEq, Eq, Hash)]
struct TapeArray {
    /// The loop.
    at: Option<Location>,
    /// Its name, its type and the formula of its bytes.
    cells: [String; 3],
    bytes: Option<u64>,
    /// Whether each iteration of a parallel operation has one.
    is_per_point: bool,
}

/// What there is to say of one derivative or one loop.
#[derive(Default)]
struct Account {
    /// In the order of the code, and without any two that read the same.
    tape: IndexSet<TapeArray>,
    /// The lines, counted from 1.
    recomputed: BTreeSet<u32>,
}

impl Account {
    fn add(&mut self, array: Option<&TapeArray>, recomputed: Option<u32>) {
        self.tape.extend(array.cloned());
        self.recomputed.extend(recomputed);
    }

    /// Completes "The backward sweep".
    fn recomputation(&self) -> String {
        let count = self.recomputed.len();
        let listed = self.recomputed.iter().take(LISTED_LINES).map(ToString::to_string);
        let rest = (count > LISTED_LINES).then(|| format!("{} more", count - LISTED_LINES));
        let lines = format::list(listed.chain(rest));
        match count {
            0 => "computes nothing again".to_owned(),
            1 => format!("computes values of line {lines} again"),
            _ => format!("computes values of lines {lines} again"),
        }
    }
}

struct Survey<'a> {
    /// The one being read.
    file: File,
    code: Code<'a>,
    scenario: Scenario<'a>,
    derivatives: IndexMap<Location, Account>,
    loops: IndexMap<Location, Account>,
}

/// The call of the reverse-mode intrinsic that some code is in; of several, the outermost.
fn derivative_around(code: Code, origin: Origin) -> Option<Origin> {
    let callers = code.compiled.program.tables.origins.callers(origin);
    callers.filter(|&call| code.intrinsic(call).is_some_and(|name| name == "vjp2" || name == "mjp2")).last()
}

impl NoteWriter<'_> {
    /// They are read off the `fuse` stage, where each tape is still one array in one version.
    pub(super) fn derivatives(&self) {
        let Ok(code) = self.entry.code(self.db, Stage::Fuse) else { return };
        let program = &code.compiled.program;
        if !program.tables.origins.has_sweep(Sweep::Adjoint) {
            return;
        }
        let scenario = Scenario::selected(self.db, self.workbench, self.entry, program);
        let mut survey =
            Survey { file: self.file, code, scenario, derivatives: IndexMap::new(), loops: IndexMap::new() };
        for (id, function) in &program.functions {
            for &stm in &function.body.stms {
                survey.visit((id, function), stm, &[], false);
            }
        }
        for (&at, account) in &survey.derivatives {
            self.say(Some(at), Topic::Derivative, || (survey.paragraph(account, None), Weight::Explain));
        }
        for (&at, account) in &survey.loops {
            // The bytes of an array that each thread has are no total.
            let bytes: Option<u64> = account.tape.iter().map(|it| it.bytes.filter(|_| !it.is_per_point)).sum();
            let hint = |bytes| Weight::Hint(Rank::Expansion, format!("tape of {}", format::bytes(bytes)));
            let weight = bytes.filter(|&bytes| bytes >= NOTABLE_BYTES).map_or(Weight::Hover, hint);
            self.say(Some(at), Topic::Derivative, || (survey.paragraph(account, Some(at)), weight));
        }
    }
}

impl Survey<'_> {
    /// `loops` are the backward sweep's around the statement.
    fn visit(
        &mut self,
        owner @ (_, function): (FunctionId, &Function),
        id: StmId,
        loops: &[Location],
        is_per_point: bool,
    ) {
        let stm = &function[id];
        let sweep = self.code.compiled.program.tables.origins.sweep(stm.origin);
        let site = self.site(stm.origin);
        let is_tape = sweep == Sweep::Tape && matches!(stm.op, Op::Scratch { .. });
        let is_backward_loop = sweep == Sweep::Adjoint && matches!(stm.op, Op::Loop(_));
        let array = is_tape.then(|| self.tape_array(owner, stm, is_per_point));
        let recomputed = site.filter(|_| sweep == Sweep::Recomputed && is_work(function, stm));
        let line = recomputed.and_then(|at| self.shown_line(at));

        // Only reverse mode makes the sweeps from the tape on.
        if sweep >= Sweep::Tape
            && let Some(call) = derivative_around(self.code, stm.origin)
            && let Some(at) = self.site(call)
        {
            self.derivatives.entry(at).or_default().add(array.as_ref(), line);
        }
        // A tape and a backward loop both have the origin of the loop in the source.
        let own_loop = site.filter(|_| is_tape || is_backward_loop);
        for &at in loops.iter().chain(&own_loop) {
            self.loops.entry(at).or_default().add(array.as_ref(), line);
        }

        let loops = loops.iter().copied().chain(site.filter(|_| is_backward_loop)).collect_vec();
        let is_per_point = is_per_point || matches!(stm.op, Op::Soac(_));
        stm.op.for_each_body(|body| {
            for &inner in &body.stms {
                lens_ir::deep(|| self.visit(owner, inner, &loops, is_per_point));
            }
        });
    }

    /// Counted from 1.
    fn shown_line(&self, at: Location) -> Option<u32> {
        Some(line_number(self.code.db, at.span(self.code.db)?) + 1)
    }

    fn site(&self, origin: Origin) -> Option<Location> {
        self.code.site_in(self.file, origin)
    }

    fn tape_array(&self, (id, function): (FunctionId, &Function), stm: &Stm, is_per_point: bool) -> TapeArray {
        let array = stm.results[0];
        let ty = function.ty(array);
        let size = bytes_of(ty.prim(), ty.shape());
        let name = function[array].name.strip_suffix("_tape").unwrap_or("state");
        let each = if is_per_point { " for each thread" } else { "" };
        let bytes = self.scenario.size(id, &size).map(|bytes| bytes.max(0) as u64);
        let cells = [name.to_owned(), array_type(function, array), format!("{} bytes{each}", formula(function, &size))];
        TapeArray { at: self.site(stm.origin), cells, bytes, is_per_point }
    }

    fn paragraph(&self, account: &Account, own_loop: Option<Location>) -> Paragraph {
        let recomputed = account.recomputation();
        let text = match (own_loop.is_some(), account.tape.is_empty()) {
            (true, true) => format!("Reverse mode needs no tape for this loop. Its backward sweep {recomputed}."),
            (false, true) => format!("Reverse mode keeps no tape of any loop. The backward sweep {recomputed}."),
            (true, false) => {
                format!("The backward sweep of this loop {recomputed}, from a tape with a row for each iteration:")
            }
            (false, false) => {
                format!("The backward sweep {recomputed}. Its loops keep tapes, with a row for each iteration:")
            }
        };
        let row = |array: &TapeArray| {
            let other_loop = array.at.filter(|&at| Some(at) != own_loop).and_then(|at| self.shown_line(at));
            let line = other_loop.map(|line| format!("line {line}")).unwrap_or_default();
            let bytes = array.bytes.map(format::bytes).unwrap_or_default();
            array.cells.iter().cloned().chain([bytes, line]).collect()
        };
        let bytes = account.tape.iter().map(|array| array.bytes).sum();
        Paragraph { bytes, ..Paragraph::table(text, account.tape.iter().map(row)) }
    }
}

/// Whether computing it again is worth telling of, as that of an index or a size is not.
fn is_work(function: &Function, stm: &Stm) -> bool {
    match stm.op {
        Op::Soac(_) | Op::Loop(_) | Op::Call(_) => true,
        Op::Prim(..) => function.ty(stm.results[0]).prim().is_float(),
        _ => false,
    }
}
