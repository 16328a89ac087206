//! Whether a CPU kernel uses vector instructions, and what keeps it from that.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use lens_ir::{Op, Origin, Output, PrimOp, Soac};
use lens_kernels::code::Kernel;
use lens_kernels::host::NamedKernel;
use lens_kernels::vector::{Obstacle, Refusal, Verdict};

use super::{NoteWriter, Rank, Topic, Weight};
use crate::Paragraph;

/// A kernel with more loops tells of the first few.
const MOST_LOOPS: usize = 3;

/// Keyed by content, so an edit plans only the kernels that it changes.
#[salsa::tracked]
fn verdicts(_db: &dyn lens_semantics::Db, kernel: Arc<Kernel>, (): ()) -> Vec<Verdict> {
    lens_kernels::vector::verdicts(&kernel)
}

impl NoteWriter<'_> {
    /// Of each SOAC's main phase.
    pub(super) fn vectorisation(&self) {
        if !self.is_on_cpu() {
            return;
        }
        // A hover that is about no kernel generates none.
        let kernels = LazyCell::new(|| {
            let generated = self.entry.kernels(self.db, &Default::default()).into_iter();
            let kernels = generated.flat_map(|it| it.program.kernels.values());
            kernels.map(|kernel| (kernel.name.as_str(), kernel)).collect::<HashMap<_, _>>()
        });
        for (name, step) in self.inventory.reached_kernels() {
            let stm = self.stm(step);
            let Op::Soac(soac) = &stm.op else { continue };
            let at = match self.subject() {
                Some(subject) => self.sites(stm.origin).find(|&at| subject.is_operation(at)),
                None => self.site(stm.origin),
            };
            if let Some(kernel) = at.and_then(|_| kernels.get(name.as_str())) {
                self.say(at, Topic::Kernels, || self.vector_note(kernel, soac));
            }
        }
    }

    fn vector_note(&self, kernel: &NamedKernel, soac: &Soac) -> (Paragraph, Weight) {
        let name = &kernel.name;
        let verdicts = verdicts(self.db, kernel.code.clone(), ());
        // A fold has a loop over the chunks around that over the elements, which is the one that matters.
        let is_fold = soac.outputs.iter().any(|output| matches!(output, Output::Reduce(_) | Output::Scan(_)));
        let subject = |verdict: &Verdict| match self.within(kernel, kernel.notes.origin(verdict.inst)) {
            Some(inner) => format!("In `{name}`, {inner}"),
            None if verdict.is_nested && !is_fold => format!("In `{name}`, an inner loop"),
            None => format!("`{name}`"),
        };
        let by_subject: IndexMap<String, &Verdict> = verdicts.iter().map(|it| (subject(it), it)).collect();
        let sentence = |(subject, verdict): (&String, &&Verdict)| match verdict.lanes {
            Ok(lanes) => format!("{subject} is vectorised, {lanes} iterations at a time."),
            Err(refusal) => format!("{subject} is not vectorised, because {}.", self.refusal(kernel, soac, refusal)),
        };
        let text = by_subject.iter().map(sentence).take(MOST_LOOPS).join(" ");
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
            Obstacle::Unpackable => "the choice of an array differs between iterations",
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

fn operation_words(op: PrimOp) -> String {
    use PrimOp::*;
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
