//! What the host allocates for each expression: a formula, and the number that the scenario or a run gives.

use indexmap::IndexSet;
use itertools::Itertools;
use lens_ir::{FunctionId, Op, Size, StmId};
use lens_runtime::profile::Allocation;
use rustc_hash::FxHashSet;

use super::{NoteWriter, Topic, Wanted, Weight, bytes_of};
use crate::inventory::{Reach, Step};
use crate::{Paragraph, format};

/// A longer formula tells less than the number of blocks does.
const LONGEST_FORMULA: usize = 100;

impl NoteWriter<'_> {
    /// Expanded blocks have notes of their own, and a hover tells of the arrays instead.
    pub(super) fn allocations(&self) {
        let (Wanted::Overview | Wanted::Everything) = self.wanted else { return };
        let told = self.code.expansions().filter(|it| !it.for_sizes);
        let expanded: FxHashSet<_> = told.map(|it| (it.function, it.allocation)).collect();
        let reached = self.inventory.reached_allocations();
        let (expanded, plain): (Vec<_>, Vec<_>) = reached.partition(|it| expanded.contains(&(it.function, it.stm)));
        let origins = |steps: &[&Step]| steps.iter().map(|step| self.stm(step).origin).collect::<FxHashSet<_>>();
        let only_expanded = &origins(&expanded) - &origins(&plain);
        let measured = self.measured.values().filter(|it| !only_expanded.contains(&it.origin));
        let measured = self.by_site(measured.map(|it| (it.origin, it)));
        let planned = self.by_site(plain.into_iter().map(|step| (self.stm(step).origin, step)));
        for at in planned.keys().chain(measured.keys()).collect::<IndexSet<_>>() {
            let steps = planned.get(at).map(Vec::as_slice).unwrap_or_default();
            let blocks = measured.get(at).map(Vec::as_slice).unwrap_or_default();
            self.add(*at, Topic::Memory, (self.allocation(steps, blocks), Weight::Explain));
        }
    }

    fn allocation(&self, steps: &[&Step], blocks: &[&Allocation]) -> Paragraph {
        let predicted = self.scenario.allocated_bytes(steps.iter().map(|step| (step.function, step.stm)));
        let count: u64 = blocks.iter().map(|it| it.count).sum();
        let total: u64 = blocks.iter().map(|it| it.total_bytes).sum();
        let largest = blocks.iter().map(|it| it.largest_bytes).max().unwrap_or(0);
        let measured = match count {
            1 => format::bytes(total),
            _ => {
                let count = format::number(count as i64);
                format!("{} in {count} blocks of up to {}", format::bytes(total), format::bytes(largest))
            }
        };
        if steps.is_empty() {
            let text = format!("The last run allocated {measured} here, as working memory of kernels.");
            return Paragraph { bytes: Some(total), ..Paragraph::new(text) };
        }
        // One expression is in one function, unless it is inlined into several.
        let functions = steps.iter().map(|step| (step.function, step.stm)).into_group_map();
        let sizes = functions.iter().sorted_by_key(|(id, _)| **id).map(|(&id, stms)| self.size_of(id, stms));
        let size = sizes.format(" + ").to_string();
        let mut text = match predicted {
            Some(bytes) if size.chars().count() > LONGEST_FORMULA => {
                format!("Allocates {} in {}.", format::bytes(bytes), format::count(steps.len(), "block"))
            }
            _ => format!("Allocates {}.", with_value(&size, predicted)),
        };
        if count > 0 && predicted != Some(total) {
            text += &format!(" The last run allocated {measured} here.");
        } else if predicted.is_none() && steps.iter().all(|step| step.path.reach == Reach::Taken) {
            text += " The last run allocated nothing here.";
        }
        // A loop allocates the same blocks again and again.
        let at_once = if count as usize <= steps.len() { total } else { largest };
        Paragraph { bytes: predicted.or((count > 0).then_some(at_once)), ..Paragraph::new(text) }
    }

    /// As in `4·n bytes (39.1 KiB)`.
    pub(super) fn block_size(&self, id: FunctionId, allocation: StmId) -> String {
        let predicted = self.scenario.allocated_bytes([(id, allocation)]);
        let measured =
            self.measured.get(&self.program.functions[id][allocation].origin).filter(|_| predicted.is_none());
        let measured = measured.map(|it| format!(" (at most {} in the last run)", format::bytes(it.largest_bytes)));
        with_value(&self.size_of(id, &[allocation]), predicted) + &measured.unwrap_or_default()
    }

    fn size_of(&self, id: FunctionId, allocations: &[StmId]) -> String {
        let function = &self.program.functions[id];
        let bytes = |&stm: &StmId| match &function[stm].op {
            Op::Alloc { prim, extents, .. } => bytes_of(*prim, extents),
            _ => Size::from(0),
        };
        function.formula(&allocations.iter().map(bytes).sum()).to_string()
    }
}

/// The value is left out where it would only repeat the formula, as in `8 bytes (8 B)`.
fn with_value(size: &str, bytes: Option<u64>) -> String {
    match bytes.filter(|&bytes| bytes >= 1024 || bytes.to_string() != size) {
        Some(bytes) => format!("{size} bytes ({})", format::bytes(bytes)),
        None if size == "1" => "1 byte".to_owned(),
        None => format!("{size} bytes"),
    }
}
