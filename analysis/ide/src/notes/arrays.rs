//! Where an array lives: its block and LMAD, and whether it is a view, a copy or fused away.

use itertools::Itertools;
use lens_ir::{Dim, Function, FunctionId, Lmad, Names, Op, Origin, Space, Type, Var};
use lens_passes::RemarkKind;
use lens_passes::fuse::{FusionKind, FusionRemark};
use lens_passes::memory::{CopyReason, MemoryFact, MemoryRemark};
use rustc_hash::FxHashSet;

use super::{NoteWriter, Rank, Topic, Weight, declaration, formula, name_or, warning};
use crate::{Paragraph, Subject};

/// Inlining and code versions make many arrays of one expression, and the first few stand for the rest.
const MAX_ARRAYS: usize = 3;

impl NoteWriter<'_> {
    /// A copy that a later pass has avoided goes unmentioned.
    pub(super) fn memory_facts(&self) {
        let remarks = self.code.compiled.remarks.iter().filter_map(|remark| match &remark.kind {
            RemarkKind::Memory(remark) => Some(remark),
            _ => None,
        });
        let copy = |remark: &MemoryRemark| (remark.function, remark.array, remark.origin);
        let avoided: FxHashSet<_> = remarks.clone().filter(|it| it.fact == MemoryFact::CopyAvoided).map(copy).collect();
        let is_undone = |it: &MemoryRemark| matches!(it.fact, MemoryFact::Copied(_)) && avoided.contains(&copy(it));
        for remark in remarks.filter(|remark| !is_undone(remark)) {
            self.memory_fact(remark);
        }
    }

    fn memory_fact(&self, remark: &MemoryRemark) {
        let function = &self.program.functions[remark.function];
        let name = function[remark.array].name.in_source();
        let is_avoided = function[remark.array].def.is_some_and(|stm| self.inventory.is_avoided(remark.function, stm));
        self.say_of_array(remark.origin, name, Topic::Memory, || {
            let is_result = remark.fact == MemoryFact::Copied(CopyReason::Result);
            let array = name_or(name, if is_result { "the function's result" } else { "the array" });
            let (text, weight) = match remark.fact {
                MemoryFact::Copied(why) if is_avoided => {
                    (format!("Code that is not reached would copy {array}, because {why}."), Weight::Hover)
                }
                MemoryFact::Copied(why) => {
                    (format!("Copies {array}, because {why}."), Weight::Hint(Rank::Overhead, "copied".into()))
                }
                MemoryFact::CopyAvoided => (format!("Needs no copy of {array}."), Weight::Hover),
                MemoryFact::DoubleBuffered => {
                    (format!("The iterations write {array} to two blocks in turn."), Weight::Hover)
                }
                MemoryFact::BuiltInPlace { within } => {
                    (format!("Writes {array} straight into {}.", declaration(function, within)), Weight::Hover)
                }
                MemoryFact::Reuses { earlier } => {
                    let earlier = declaration(function, earlier);
                    (format!("Puts {array} in the memory of {earlier}, which is no longer needed."), Weight::Hover)
                }
                MemoryFact::VersionLost(version) => {
                    let why = format!("the size of {array} in shared memory is not known where the version is chosen");
                    return warning("version dropped", format!("The {version} version is dropped: {why}"));
                }
            };
            (Paragraph::new(text), weight)
        });
    }

    /// The arrays that the subject makes or names.
    pub(super) fn arrays(&self) {
        let Some(subject) = self.subject() else { return };
        let at = subject.item.at(lens_syntax::NodeId::ITEM);
        let arrays = self.arrays_of(subject);
        // An operation that makes more is being flattened, and they are its bookkeeping.
        if subject.variable.is_none() && arrays.len() > MAX_ARRAYS {
            return;
        }
        // The note on an expansion says all this of the operation that allocates.
        let is_told = |&&(function, array): &&(FunctionId, Var)| {
            let block = self.program.functions[function].placement(array).block;
            let allocation = (function, self.program.functions[function][block].def);
            subject.variable.is_none()
                && self.code.expansions().any(|it| (it.function, Some(it.allocation)) == allocation)
        };
        for &(function, array) in arrays.iter().filter(|array| !is_told(array)).take(MAX_ARRAYS) {
            self.add(at, Topic::Memory, (self.placement(function, array), Weight::Hover));
        }
        if arrays.is_empty()
            && !self.inventory.kernels.is_empty()
            && let Some(text) = self.fused_away(subject)
        {
            self.add(at, Topic::Memory, (Paragraph::new(text), Weight::Hover));
        }
    }

    /// A sentence, if the subject is a variable whose array no kernel stores.
    fn fused_away(&self, subject: &Subject) -> Option<String> {
        self.code.compiled.remarks.iter().find_map(|remark| match &remark.kind {
            RemarkKind::Fusion(FusionRemark::Fused { producer, consumer, array, element, kind })
                if *kind != FusionKind::Horizontal
                    && self.names(subject, array, *producer)
                    && self.storer(*producer, array, *element).is_none() =>
            {
                Some(format!("`{array}` is fused away into {}, and is never stored.", self.quote(*consumer)))
            }
            _ => None,
        })
    }

    /// Whether the subject is the variable of an array with this name and origin.
    fn names(&self, subject: &Subject, name: &str, origin: Origin) -> bool {
        self.sites(origin).any(|at| subject.is_variable(self.db, name, at))
    }

    fn arrays_of(&self, subject: &Subject) -> Vec<(FunctionId, Var)> {
        let mut arrays = Vec::new();
        for (id, function) in &self.program.functions {
            let is_placed = |var: &&Var| function.memory.get(**var).is_some();
            let is_called =
                |var: Var| subject.variable.as_ref().is_some_and(|it| it.is_called(function[var].name.in_source()));
            if id == self.program.entry && subject.item == self.entry.def.item {
                let is_param = subject.variable.as_ref().is_some_and(|variable| variable.value.is_none());
                let params = function.params.iter().filter(is_placed).filter(|&&var| is_param && is_called(var));
                arrays.extend(params.map(|&var| (id, var)));
            }
            function.walk(&function.body, &mut |_, stm| {
                self.db.poll();
                let params = if let Op::Loop(repeated) = &stm.op { &repeated.params[..] } else { &[] };
                let variables = params.iter().filter(|&&param| is_called(param)).chain(&stm.results);
                for &var in variables.filter(is_placed) {
                    let is_result = || self.site(stm.origin).is_some_and(|at| subject.is_operation(at));
                    if is_called(var) && self.names(subject, &function[var].name, stm.origin) || is_result() {
                        arrays.push((id, var));
                    }
                }
            });
        }
        arrays
    }

    fn placement(&self, id: FunctionId, array: Var) -> Paragraph {
        let function = &self.program.functions[id];
        let block = function.placement(array).block;
        let Type::Block(space) = function[block].ty else { unreachable!("an array lies in a block") };
        let space = match space {
            Space::Device if self.is_on_cpu() => "main".to_owned(),
            _ => space.to_string(),
        };
        let names = Names::new(function);
        let title = format!("{} {} in {space} memory", declaration(function, array), nature(function, array));
        let size = match function.def(block).map(|stm| &stm.op) {
            Some(Op::Alloc { .. }) => self.block_size(id, function[block].def.expect("a statement allocates it")),
            _ if function.params.contains(&block) => "an argument".to_owned(),
            _ => "chosen at run time".to_owned(),
        };
        let mut table = Paragraph::new(title).row([&"block", &format_args!("{}: {size}", names.of(block))]);
        // There is a row for each stage that changes the LMAD.
        let mut shown = String::new();
        let earlier = self.code.compiled.placements.iter().map(|(_, memory)| &memory[id]);
        for (memory, label) in earlier.chain([&function.memory]).zip(["LMAD", "simplified", "expanded"]) {
            let Some(placement) = memory.get(array) else { continue };
            let lmad = self.numbering_tasks(lmad_text(function, &placement.lmad));
            if lmad != shown {
                table = table.row([&label, &lmad]);
                shown = lmad;
            }
        }
        table
    }
}

/// As in `o + {n: s, m: t}`.
fn lmad_text(function: &Function, lmad: &Lmad) -> String {
    let dim = |dim: &Dim| format!("{}: {}", formula(function, &dim.size), formula(function, &dim.stride));
    let offset = (!lmad.offset.is(0)).then(|| format!("{} + ", formula(function, &lmad.offset)));
    format!("{}{{{}}}", offset.unwrap_or_default(), lmad.dims.iter().map(dim).format(", "))
}

/// Completes a sentence about the array.
fn nature(function: &Function, array: Var) -> String {
    let name = |source: Var| {
        Some(function[source].name.in_source()).filter(|&it| !it.is_empty() && it != function[array].name.in_source())
    };
    let source = |source: Var| name(source).map_or("another array".to_owned(), |name| format!("`{name}`"));
    match function.def(array).map(|stm| &stm.op) {
        Some(Op::Copy { array, .. }) => format!("is a copy of {}", source(*array)),
        Some(Op::Update { array, .. } | Op::FlatUpdate { array, .. }) => format!("overwrites {}", source(*array)),
        op => {
            op.and_then(Op::placed_with).map_or("lies".to_owned(), |viewed| format!("is a view of {}", source(viewed)))
        }
    }
}
