//! An array that dwarfs the input.

use std::cmp::Reverse;

use itertools::Itertools;
use lens_ir::{Op, Var};
use lens_semantics::Span;

use super::case::{At, Case};
use super::{Cost, Finding, Fix, Kind, Words};
use crate::notes::{Terms, bytes_of, formula};
use crate::{Subject, VersionChoice, format};

/// A block is a finding if it has this many bytes,
const LARGE: u64 = 16 << 20;
/// and this many times those of the arguments and of the results.
const DWARFING: u64 = 32;
/// A program that takes only scalars has to make its own data, so it gets a diagnostic only from here on.
const GRAVE_WITHOUT_ARRAYS: u64 = 1 << 30;
/// Arguments of fewer bytes are taken to be scalars.
const SCALAR_BYTES: u64 = 256;
const MOST_BLOCKS: usize = 2;

impl<'a> Case<'a> {
    pub(super) fn memory(&self) -> Vec<Finding> {
        let Some(input) = self.scenario.input_bytes else { return Vec::new() };
        let baseline = input.max(self.result_bytes()).max(1);
        let reached = self.inventory.allocations.iter().filter(|step| !step.path.is_avoided());
        let sized = reached.filter_map(|step| {
            let function = &self.program.functions[step.function];
            let at = At { id: (step.function, step.stm), function, stm: &function[step.stm] };
            Some((at, self.allocated_bytes(at)?))
        });
        let large =
            sized.filter(|&(at, bytes)| bytes >= LARGE && bytes / baseline >= DWARFING && !self.is_returned(at));
        let largest = large.sorted_by_key(|&(_, bytes)| Reverse(bytes));
        largest.filter_map(|(at, bytes)| self.block(at, bytes, input, baseline)).take(MOST_BLOCKS).collect()
    }

    /// An attribute on the outermost `map` around the span, with which the entry point takes far less memory.
    pub(super) fn leaner_version(&self, span: Span) -> Option<Fix> {
        let mut allocations = self.inventory.allocations.iter();
        let origin = allocations.find_map(|step| {
            Some(self.program.functions[step.function][step.stm].origin).filter(|&it| self.code.span(it) == Some(span))
        })?;
        let map = self.code.span(self.outermost_map(origin)?)?;
        let subject = Subject::at(self.db, map.file, map.range.start())?;
        let choice = VersionChoice::at(self.db, self.workbench, &subject).filter(|it| it.entry == self.entry)?;
        let (variant, title) = choice.leanest(&mut self.db.sibling())?;
        Some(Fix { title, file: map.file, edits: variant.edits.clone() })
    }

    fn block(&self, at: At, bytes: u64, input: u64, baseline: u64) -> Option<Finding> {
        let Op::Alloc { prim, extents, .. } = &at.stm.op else { return None };
        let span = self.code.span(at.stm.origin)?;
        let expansion = self.code.expansions().find(|it| (it.function, it.allocation) == at.id);
        let arrays = expansion.map_or_else(|| self.arrays_in(at), |it| vec![it.array]);
        let name = arrays.into_iter().find_map(|array| self.name(at.function, array, span));
        let name = name.unwrap_or_else(|| format!("An array of {}", self.quote(span)));
        let factor = format::number(((bytes + input / 2) / input.max(1)) as i64);
        let comparison =
            if input < SCALAR_BYTES { "dwarfs the results".to_owned() } else { format!("is {factor}× the input") };
        let size = format!("{} bytes", formula(at.function, &bytes_of(*prim, extents)));
        let map = self.outermost_map(at.stm.origin).filter(|&map| self.code.span(map) != Some(span));
        let in_chunks = "go through the outer array in a `loop`, a chunk at a time";
        let (cause, advice) = match (expansion, map) {
            (Some(expansion), _) => {
                let Terms { user, plural, .. } = Terms::of(expansion);
                let each = formula(at.function, &bytes_of(*prim, &expansion.room));
                let cause =
                    format!("Every {user} has its own copy, of {each} bytes, and all {plural} have theirs at once.");
                (cause, format!("compute its elements where they are needed, or {in_chunks}"))
            }
            (None, Some(map)) => {
                let cause =
                    format!("It is stored for all iterations of {} at once, which takes {size}.", self.cite(map, span));
                (cause, in_chunks.to_owned())
            }
            (None, None) => (
                format!("All of it is stored, which takes {size}."),
                "use each element where it is made, in one `map` with what reads it".to_owned(),
            ),
        };
        let Words { title, cause, advice } = match self.is_tape(at.stm.origin) {
            true => self.tape_words(span, &comparison, &size),
            false => Words { title: format!("{name} {comparison}"), cause, advice },
        };
        let is_grave = input >= SCALAR_BYTES || bytes >= GRAVE_WITHOUT_ARRAYS;
        let cost = Cost::Bytes(bytes, bytes / baseline);
        Some(Finding { kind: Kind::Memory, span, cost, title, cause, advice, fix: None, is_grave })
    }

    fn allocated_bytes(&self, at: At) -> Option<u64> {
        let measured =
            || self.run?.1.allocations.iter().find(|it| it.origin == at.stm.origin).map(|it| it.largest_bytes);
        self.scenario.allocated_bytes([at.id]).or_else(measured)
    }

    /// Of those whose sizes are known.
    fn result_bytes(&self) -> u64 {
        let function = &self.program.functions[self.program.entry];
        let arrays = function.body.results.iter().filter(|&&result| function.ty(result).is_array());
        let bytes = |&array| {
            let elements = self.scenario.product(self.program.entry, function.shape(array))?;
            Some((elements as u64).saturating_mul(function.ty(array).prim().bytes() as u64))
        };
        let predicted = arrays.filter_map(bytes).fold(0, u64::saturating_add);
        predicted.max(self.run.map_or(0, |(measured, _)| measured.result_bytes))
    }

    fn is_returned(&self, at: At) -> bool {
        at.id.0 == self.program.entry && at.function.body.results.contains(&at.stm.results[0].into())
    }

    fn arrays_in(&self, at: At) -> Vec<Var> {
        let is_inside = |&var: &Var| at.function.memory.get(var).is_some_and(|it| it.block == at.stm.results[0]);
        at.function.vars.keys().filter(is_inside).collect()
    }
}
