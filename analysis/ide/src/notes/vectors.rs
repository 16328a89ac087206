//! Whether a CPU kernel uses vector instructions, and what keeps it from that.

use std::sync::Arc;

use itertools::Itertools;
use lens_ir::{Op, Origin, Soac};
use lens_kernels::code::Kernel;
use lens_kernels::host::NamedKernel;
use lens_kernels::vector::{Obstacle, Refusal, Verdict};

use super::{NoteWriter, Rank, Topic, Weight};
use crate::Paragraph;

/// Keyed by content, so an edit plans only the kernels that it changes.
#[salsa::tracked]
fn verdicts(_db: &dyn lens_semantics::Db, kernel: Arc<Kernel>, (): ()) -> Vec<Verdict> {
    lens_kernels::vector::verdicts(&kernel)
}

impl NoteWriter<'_> {
    /// Of each SOAC's main phase. Copies and the like are always vectorised where they can be.
    pub(super) fn vectorisation(&self) {
        if !self.is_on_cpu() || self.inventory.kernels.is_empty() {
            return;
        }
        let Ok(generated) = self.entry.kernels(self.db, &Default::default()) else { return };
        let kernels = generated.program.kernels.values().map(|kernel| (kernel.name.as_str(), kernel)).into_group_map();
        for (name, step) in self.inventory.kernels.iter().filter(|(_, step)| !step.path.is_avoided()) {
            let stm = self.stm(step);
            let (Op::Soac(soac), Some(kernel)) = (&stm.op, kernels.get(name.as_str())) else { continue };
            for (position, at) in self.sites(stm.origin).enumerate() {
                let is_told = position == 0 || self.subject().is_some();
                self.say(Some(at).filter(|_| is_told), Topic::Kernels, || self.vector_note(kernel[0], soac));
            }
        }
    }

    fn vector_note(&self, kernel: &NamedKernel, soac: &Soac) -> (Paragraph, Weight) {
        let (name, verdicts) = (&kernel.name, verdicts(self.db, kernel.code.clone(), ()));
        let inner_loop = |verdict: &Verdict| self.within(kernel, kernel.notes.origin(verdict.inst));
        let sentence = |verdict: &Verdict| {
            let subject = inner_loop(verdict).map_or(format!("`{name}`"), |inner| format!("In `{name}`, {inner}"));
            match verdict.lanes {
                Ok(lanes) => format!("{subject} is vectorised, {lanes} iterations at a time."),
                Err(refusal) => {
                    format!("{subject} is not vectorised, because {}.", self.refusal(kernel, soac, refusal))
                }
            }
        };
        let text = verdicts.iter().map(sentence).unique().take(MOST_LOOPS).join(" ");
        // Nothing that the user could write would vectorise a scatter or a histogram.
        let is_avoidable = verdicts.iter().all(|it| it.lanes.is_err()) && soac.accumulators().next().is_none();
        match verdicts[..] {
            [] => (Paragraph::new(format!("`{name}` has no loop to vectorise.")), Weight::Hover),
            _ if is_avoidable => (Paragraph::new(text), Weight::Hint(Rank::Overhead, "not vectorised".into())),
            _ => (Paragraph::new(text), Weight::Explain),
        }
    }

    /// The expression, unless it is the kernel's own.
    fn within(&self, kernel: &NamedKernel, origin: Origin) -> Option<String> {
        (origin != Origin::NONE && self.site(origin) != self.site(kernel.origin)).then(|| self.quote(origin))
    }

    /// Follows "because".
    fn refusal(&self, kernel: &NamedKernel, soac: &Soac, Refusal { obstacle, culprit }: Refusal) -> String {
        let culprit = culprit.and_then(|inst| self.within(kernel, kernel.notes.origin(inst)));
        let place = culprit.map(|culprit| format!(", in {culprit}")).unwrap_or_default();
        let cause = match obstacle {
            Obstacle::Dependent if soac.accumulators().next().is_some() => {
                "two iterations may write to the same element"
            }
            Obstacle::Dependent => "its iterations share the memory of the arrays that they make",
            Obstacle::FewIterations => "it has fewer than 4 iterations",
            Obstacle::LongBody => "its body is too long",
            Obstacle::Carried => {
                "its operator is not one sum, product, minimum, maximum or bitwise operation on each component"
            }
            Obstacle::VariantTrips => "the trip count of an inner loop differs between iterations",
            Obstacle::Call => "it calls a function that is not inlined",
            Obstacle::DeepBranches => "its branches nest too deeply",
            Obstacle::Unpackable => "an `f16`, or the choice of an array, differs between iterations",
            Obstacle::Unsupported => "it has an operation that cannot run in lanes",
            Obstacle::Scattered { is_store: false } => "it would not pay: it reads elements that are not adjacent",
            Obstacle::Scattered { is_store: true } => {
                "it would not pay: it writes to separate places or under a condition"
            }
            Obstacle::NoInstruction(op, prim) => {
                return format!("it would not pay: {} on `{prim}` would go lane by lane{place}", operation_words(op));
            }
            Obstacle::NoGain => "an estimate says that it would not pay",
        };
        format!("{cause}{place}")
    }
}

/// A kernel with more loops tells of the first few.
const MOST_LOOPS: usize = 3;

fn operation_words(op: lens_ir::PrimOp) -> String {
    use lens_ir::PrimOp::*;
    match op {
        Add | Sub | Mul | Min | Max | And | Or | Xor | Neg | Select => "arithmetic".to_owned(),
        Div | Quot => "a division".to_owned(),
        Mod | Rem => "a remainder".to_owned(),
        Pow => "a power".to_owned(),
        Shl | Shr => "a shift".to_owned(),
        Eq | Ne | Lt | Le => "a comparison".to_owned(),
        Convert(_) | Bitcast(_) => "a conversion".to_owned(),
        Math(_) => format!("the function {}", op.name()),
        _ => "an operation".to_owned(),
    }
}
