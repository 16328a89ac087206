//! Why something is not in a GPU's shared memory: a nest, a thread's array or a histogram.

use itertools::Itertools;
use lens_ir::{Guard, Level, Op, Selector, Size, Soac, Space, Version};
use lens_passes::RemarkKind;
use lens_passes::expand::{Expansion, User};
use lens_passes::flatten::{Decision, FlattenRemark};

use super::{NoteWriter, Rank, Topic, Weight, array_name, formula};
use crate::inventory::{Reach, Step};
use crate::{Paragraph, format};

impl NoteWriter<'_> {
    pub(super) fn shared_memory(&self) {
        if self.is_on_cpu() {
            return;
        }
        for (&(function, stm), reaches) in self.inventory.arms.iter().sorted_by_key(|(at, _)| **at) {
            let lens_ir::Stm { op: Op::Branch(branch), origin, .. } = &self.program.functions[function][stm] else {
                continue;
            };
            let Selector::Versions(guards) = &branch.selector else { continue };
            if let Some(reason) = self.why_no_block_version(function, guards, reaches) {
                let text = || format!("Does not run in shared memory: the block version {reason}.");
                self.say(self.site(*origin), Topic::Versions, || (Paragraph::new(text()), Weight::Explain));
            }
        }
        for expansion in self.code.expansions() {
            self.global_expansion(expansion);
        }
        for (name, step) in self.inventory.reached_kernels() {
            if let Op::Soac(soac) = &self.stm(step).op {
                self.global_histogram(name, step, soac);
            }
        }
    }

    /// Completes "the block version ...", if there is one and another is taken.
    fn why_no_block_version(
        &self,
        function: lens_ir::FunctionId,
        guards: &[Guard],
        reaches: &[Reach],
    ) -> Option<String> {
        let block = guards.iter().position(|guard| guard.version == Version::Block)?;
        let taken = reaches.iter().position(|reach| matches!(reach, Reach::Taken | Reach::Predicted))?;
        if reaches[block] != Reach::Avoided {
            return None;
        }
        let resolver = self.scenario.resolver.as_ref().ok()?;
        let needs = guards[block].candidate(|atom| self.scenario.int(function, atom));
        if let Err(excess) = resolver.fit(needs.block_size.unwrap_or(0), needs.shared_bytes.unwrap_or(0)) {
            return Some(excess.to_string());
        }
        if taken < block {
            return Some("comes after the outer version, which has threads enough".to_owned());
        }
        let (param, parallelism) = needs.threshold?;
        let (threshold, parallelism) = (resolver.param(param)?, parallelism?);
        (parallelism < threshold)
            .then(|| format!("wants at least {threshold} threads at work in a block, and would have {parallelism}"))
    }

    fn global_expansion(&self, expansion: &Expansion) {
        let Some((_, step)) = self.inventory.kernel(expansion.function, expansion.kernel) else { return };
        let is_global = expansion.space == Space::Device && expansion.user == User::Thread;
        if !is_global || expansion.for_sizes || step.path.is_avoided() {
            return;
        }
        let name = self.program.functions[expansion.function][expansion.array].name.in_source();
        let kernel = self.stm(step);
        self.say_of_array(expansion.origin, name, Topic::Memory, || {
            let reason = match (&kernel.op, self.versions_of(kernel.origin)) {
                (Op::Soac(soac), _) if matches!(soac.level, Level::Block(_)) => {
                    "each thread of the block makes its own".to_owned()
                }
                (_, Some(Decision::Versions { offered, .. }))
                    if offered.iter().any(|it| it.version == Version::Block) =>
                {
                    format!("the block version of {} is not the one that runs this kernel", self.quote(kernel.origin))
                }
                (_, Some(Decision::Versions { omitted, .. }))
                    if let Some((_, why)) = omitted.iter().find(|it| it.0 == Version::Block) =>
                {
                    format!("{} has no block version: {why}", self.quote(kernel.origin))
                }
                _ => "one thread makes it alone, and only what a whole thread block makes goes there".to_owned(),
            };
            let text = format!("Keeps {} in global memory, not in shared memory, because {reason}.", array_name(name));
            (Paragraph::new(text), Weight::Explain)
        });
    }

    fn versions_of(&self, soac: lens_ir::Origin) -> Option<&Decision> {
        self.code.compiled.remarks.iter().find_map(|remark| match &remark.kind {
            RemarkKind::Flatten(FlattenRemark { origin, decision: decision @ Decision::Versions { .. } })
                if *origin == soac =>
            {
                Some(decision)
            }
            _ => None,
        })
    }

    fn global_histogram(&self, name: &str, step: &Step, soac: &Soac) {
        if self.histogram_fits(name, step) != Some(false) {
            return;
        }
        self.say(self.site(self.stm(step).origin), Topic::Kernels, || {
            let function = &self.program.functions[step.function];
            let Some(bytes) = lens_kernels::shared_histogram_bytes(function, soac) else { unreachable!("it is tried") };
            let value = self.scenario.size(step.function, &bytes).map(|it| format!(" ({})", format::bytes(it as u64)));
            let text = format!(
                "`{name}` keeps its histogram in global memory: the buckets take {} bytes{}, and a thread block has {} of \
                 shared memory.",
                formula(function, &bytes),
                value.unwrap_or_default(),
                format::bytes(self.scenario.machine.limits.shared_bytes),
            );
            (Paragraph::new(text), Weight::Hint(Rank::Overhead, "histogram in global memory".into()))
        });
    }

    /// For a GPU's histogram that goes in shared memory if it can, whether it does. A run tells, and often the sizes do.
    pub(super) fn histogram_fits(&self, name: &str, step: &Step) -> Option<bool> {
        let function = &self.program.functions[step.function];
        let Op::Soac(soac) = &self.stm(step).op else { return None };
        let bytes: Size = lens_kernels::shared_histogram_bytes(function, soac)?;
        match self.inventory.launched(name) {
            [] => {
                let room = self.scenario.machine.limits.shared_bytes as i64;
                lens_kernels::histogram_fits(function, soac, self.scenario.size(step.function, &bytes)?, room)
            }
            launched => launched.iter().map(|kernel| kernel.ends_with(".shared")).all_equal_value().ok(),
        }
    }
}
