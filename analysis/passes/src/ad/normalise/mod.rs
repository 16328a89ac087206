//! Rewrites the active operations that a mode has no rule for into ones that it has, which compute the same.
//!
//! | Operation | Becomes | Modes |
//! |---|---|---|
//! | a call | its callee's body, if that is [worth it](super::calls) | both |
//! | `iota`; a scan with an epilogue | a map; two SOACs | both |
//! | a reduction or a histogram with `min` or `max` | a search for the winner, and then its value alone | both |
//! | `while`; `#[stripmine]` | a loop that counts, then a `for`; nested loops | reverse |
//! | an operator of independent components or lanes | one for each | reverse |
//! | another histogram that does not add | a sort, and a segmented scan | reverse |
//! | a SOAC that is still too much for the rules | a loop | reverse |

mod histograms;
mod loops;
mod outputs;

use lens_ir::{Atom, Builder, Copier, Function, LoopForm, Mode, Op, Rewrite, Stm};

pub(super) use self::outputs::only_write;
use super::Session;
use super::activity::Activity;
use super::algebra::map;
use super::subject::Request;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Before fusion.
    Calls,
    Operations,
}

/// What one round makes may need another.
pub(super) fn normalise(
    session: &Session,
    mut function: Function,
    request: &Request,
    phase: Phase,
) -> (Function, Activity) {
    loop {
        let activity = Activity::new(&function, request);
        let builder = Builder::new(session.workspace);
        let results = {
            let copier = Copier::new(&function, &builder);
            let mut pass = Normaliser { session, copier: &copier, activity: &activity, mode: request.mode, phase };
            function.any_stm(&function.body, &mut |stm| pass.needs_rewriting(stm)).then(|| pass.function())
        };
        let Some(results) = results else { return (function, activity) };
        function = builder.finish(function.name.clone(), results);
    }
}

struct Normaliser<'c> {
    session: &'c Session<'c>,
    copier: &'c Copier<'c>,
    activity: &'c Activity,
    mode: Mode,
    phase: Phase,
}

impl Normaliser<'_> {
    fn needs_rewriting(&self, stm: &Stm) -> bool {
        self.activity.covers(stm)
            && match (&stm.op, self.phase) {
                (Op::Call(call), Phase::Calls) => {
                    let size = self.copier.old.stms.len().max(self.copier.builder.function().stms.len());
                    self.session.inlines(call, size)
                }
                (_, Phase::Calls) => false,
                (Op::Iota { .. }, _) => true,
                (Op::Loop(repeat), _) => {
                    self.mode == Mode::Reverse && (matches!(repeat.form, LoopForm::While(_)) || stm.attrs.levels() > 1)
                }
                (Op::Soac(soac), _) => soac.epilogue.is_some() || self.needs_other_outputs(soac, &stm.results),
                _ => false,
            }
    }
}

impl<'c> Rewrite<'c> for Normaliser<'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self.copier
    }

    fn body(&mut self, body: &'c lens_ir::Body) -> Vec<Atom> {
        for stm in self.copier.old.stms_of(body) {
            // The loops that take the place of one must not ask for the same again.
            let attrs = if self.needs_rewriting(stm) { stm.attrs.without_stripmine() } else { stm.attrs };
            self.copier.in_place_with(stm, attrs, || self.stm(stm));
        }
        self.copier.results(body)
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        match &stm.op {
            _ if !self.needs_rewriting(stm) => self.copy(stm),
            Op::Call(call) => self.session.inline(b, call.function, &copier.atoms(&call.args)),
            &Op::Iota { count, start, step } => {
                let (start, step) = (copier.atom(start), copier.atom(step));
                map(b, copier.atom(count), |i| vec![b.add(start, b.mul(b.convert(i, b.prim_of(start)), step))])
            }
            Op::Loop(repeat) => self.repeat(stm, repeat),
            Op::Soac(soac) if soac.epilogue.is_some() => self.without_epilogue(soac),
            Op::Soac(soac) => self.soac(soac, &stm.results),
            _ => unreachable!("nothing else needs rewriting"),
        }
    }
}
