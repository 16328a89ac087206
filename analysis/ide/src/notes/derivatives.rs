//! What reverse mode keeps on a tape and what it computes again, on a `vjp` and on each loop that it goes through.

use indexmap::IndexMap;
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
    cells: [String; 3],
    bytes: Option<u64>,
    /// Whether each iteration of a parallel operation has one.
    is_per_point: bool,
}

/// What there is to say of one derivative or one loop.
#[derive(Default)]
struct Account {
    tracks: Vec<TapeArray>,
    recomputed: Vec<u32>,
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
            function.body.stms.iter().for_each(|&stm| survey.visit((id, function), stm, &[], false));
        }
        for (&at, account) in &survey.derivatives {
            self.say(Some(at), Topic::Derivative, || (survey.paragraph(account, None), Weight::Explain));
        }
        for (&at, account) in &survey.loops {
            let bytes = account
                .tracks
                .iter()
                .unique()
                .map(|track| track.bytes.filter(|_| !track.is_per_point))
                .sum::<Option<u64>>();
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
        let (stm, origins) = (&function[id], &self.code.compiled.program.tables.origins);
        let (sweep, site) = (origins.sweep(stm.origin), self.site(stm.origin));
        let derivative = (sweep >= Sweep::Tape).then(|| self.site(derivative_around(self.code, stm.origin)?)).flatten();
        let mut accounts: Vec<&mut Account> = Vec::new();
        let track = (sweep == Sweep::Tape && matches!(stm.op, Op::Scratch { .. }))
            .then(|| self.track(owner, stm, is_per_point));
        let is_work = matches!(stm.op, Op::Soac(_) | Op::Loop(_) | Op::Call(_))
            || matches!(stm.op, Op::Prim(..)) && function.ty(stm.results[0]).prim().is_float();
        let line = site.filter(|_| sweep == Sweep::Recomputed && is_work).and_then(|at| at.span(self.code.db));
        let line = line.map(|span| line_number(self.code.db, span) + 1);
        let is_backward_loop = sweep == Sweep::Adjoint && matches!(stm.op, Op::Loop(_));

        let own = site.filter(|_| track.is_some() || is_backward_loop);
        own.into_iter().for_each(|at| _ = self.loops.entry(at).or_default());
        accounts.extend(derivative.map(|at| self.derivatives.entry(at).or_default()));
        accounts
            .extend(self.loops.iter_mut().filter(|(at, _)| own == Some(**at) || loops.contains(at)).map(|(_, it)| it));
        for account in accounts {
            account.tracks.extend(track.clone());
            account.recomputed.extend(line);
        }
        let loops = loops.iter().copied().chain(own.filter(|_| is_backward_loop)).collect_vec();
        let is_per_point = is_per_point || matches!(stm.op, Op::Soac(_));
        stm.op.for_each_body(|body| {
            body.stms.iter().for_each(|&inner| lens_ir::deep(|| self.visit(owner, inner, &loops, is_per_point)))
        });
    }

    fn site(&self, origin: Origin) -> Option<Location> {
        self.code.site_in(self.file, origin)
    }

    fn track(&self, (id, function): (FunctionId, &Function), stm: &Stm, is_per_point: bool) -> TapeArray {
        let (array, ty) = (stm.results[0], function.ty(stm.results[0]));
        let size = bytes_of(ty.prim(), ty.shape());
        let name = function[array].name.strip_suffix("_tape").unwrap_or("state");
        let each = if is_per_point { " for each thread" } else { "" };
        let bytes = self.scenario.size(id, &size).map(|bytes| bytes.max(0) as u64);
        let cells = [name.to_owned(), array_type(function, array), format!("{} bytes{each}", formula(function, &size))];
        TapeArray { at: self.site(stm.origin), cells, bytes, is_per_point }
    }

    fn paragraph(&self, account: &Account, own_loop: Option<Location>) -> Paragraph {
        let (db, tracks) = (self.code.db, account.tracks.iter().unique().collect_vec());
        let lines = account.recomputed.iter().sorted().dedup().collect_vec();
        let listed = lines.iter().take(LISTED_LINES).map(ToString::to_string);
        let listed = format::list(
            listed.chain((lines.len() > LISTED_LINES).then(|| format!("{} more", lines.len() - LISTED_LINES))),
        );
        let recomputed = match lines.len() {
            0 => "computes nothing again".to_owned(),
            1 => format!("computes values of line {listed} again"),
            _ => format!("computes values of lines {listed} again"),
        };
        let text = match (own_loop.is_some(), tracks.is_empty()) {
            (true, true) => format!("Reverse mode needs no tape for this loop. Its backward sweep {recomputed}."),
            (false, true) => format!("Reverse mode keeps no tape of any loop. The backward sweep {recomputed}."),
            (true, false) => {
                format!("The backward sweep of this loop {recomputed}, from a tape with a row for each iteration:")
            }
            (false, false) => {
                format!("The backward sweep {recomputed}. Its loops keep tapes, with a row for each iteration:")
            }
        };
        let row = |track: &&TapeArray| {
            let other = track.at.filter(|&at| Some(at) != own_loop).and_then(|at| at.span(db));
            let line = other.map(|span| format!("line {}", line_number(db, span) + 1));
            track
                .cells
                .iter()
                .cloned()
                .chain([track.bytes.map(format::bytes), line].map(Option::unwrap_or_default))
                .collect()
        };
        Paragraph {
            bytes: tracks.iter().map(|track| track.bytes).sum(),
            ..Paragraph::table(text, tracks.iter().map(row))
        }
    }
}
