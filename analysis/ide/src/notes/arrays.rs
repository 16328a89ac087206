//! Where an array lives: its block and LMAD, and whether it is a view, a copy or fused away.

use lens_ir::{Function, FunctionId, Names, Op, Origin, Size, Type, Var};
use lens_passes::expand::ExpandRemark;
use lens_passes::fuse::{FusionKind, FusionRemark};
use lens_passes::memory::{MemoryFact, MemoryRemark};
use lens_passes::{RemarkKind, Stage};

use super::{Narrator, Topic, Weight, array_name, declaration, formula, warning};
use crate::plan::allocated_bytes;
use crate::{Paragraph, Subject, format};

/// Inlining and code versions make many arrays of one expression, and the first few stand for the rest.
const MAX_ARRAYS: usize = 3;

impl Narrator<'_> {
    /// The host's allocations, other than the expanded ones.
    pub(super) fn allocations(&self) {
        let expanded = |kind: &RemarkKind| match kind {
            RemarkKind::Expand(ExpandRemark::Expanded(expansion)) => Some((expansion.function, expansion.allocation)),
            _ => None,
        };
        let expanded: Vec<_> = self.code.compiled.remarks.iter().filter_map(|remark| expanded(&remark.kind)).collect();
        for step in self.plan.allocations.iter().filter(|step| !step.path.is_avoided && self.subject().is_none()) {
            if !expanded.contains(&(step.function, step.stm)) {
                self.say(self.site(self.stm(step).origin), Topic::Memory, || {
                    let size = self.block_size(step.function, self.stm(step).results[0]);
                    (Paragraph::new(format!("Allocates {size}.")), Weight::Explain)
                });
            }
        }
    }

    pub(super) fn memory_fact(&self, remark: &MemoryRemark) {
        let function = &self.program.functions[remark.function];
        let was_avoided = || {
            let avoided = MemoryRemark { fact: MemoryFact::CopyAvoided, ..remark.clone() };
            self.code
                .compiled
                .remarks
                .iter()
                .any(|other| matches!(&other.kind, RemarkKind::Memory(it) if *it == avoided))
        };
        if matches!(remark.fact, MemoryFact::Copied(_)) && was_avoided() {
            return;
        }
        let name = &function[remark.array].name;
        self.say_of_array(remark.origin, name, Topic::Memory, || {
            let array = array_name(name);
            let (text, weight) = match remark.fact {
                MemoryFact::Copied(why) => (format!("Copies {array}, because {why}."), Weight::Hint("copied".into())),
                MemoryFact::CopyAvoided => (format!("Needs no copy of {array}."), Weight::Hover),
                MemoryFact::DoubleBuffered => {
                    (format!("The iterations write {array} to two blocks in turn."), Weight::Hover)
                }
                MemoryFact::BuiltInPlace { within } => {
                    let whole = declaration(function, within);
                    (
                        format!("Writes {array} straight into its place in {whole}, with no block or copy."),
                        Weight::Hover,
                    )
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
        for &(function, array) in arrays.iter().take(MAX_ARRAYS) {
            self.add(at, Topic::Memory, (self.placement(function, array), Weight::Hover));
        }
        let fused_away = self.code.compiled.remarks.iter().find_map(|remark| match &remark.kind {
            RemarkKind::Fusion(FusionRemark::Fused { producer, consumer, array, kind })
                if *kind != FusionKind::Horizontal && self.names(subject, array, *producer) =>
            {
                Some(format!("`{array}` is fused away into {}, and is never stored.", self.quote(*consumer)))
            }
            _ => None,
        });
        if let Some(text) = fused_away.filter(|_| arrays.is_empty() && !self.plan.kernels.is_empty()) {
            self.add(at, Topic::Memory, (Paragraph::new(text), Weight::Hover));
        }
    }

    fn names(&self, subject: &Subject, name: &str, origin: Origin) -> bool {
        self.sites(origin).into_iter().any(|at| subject.is_variable(self.db, name, at))
    }

    fn arrays_of(&self, subject: &Subject) -> Vec<(FunctionId, Var)> {
        let mut arrays = Vec::new();
        for (id, function) in &self.program.functions {
            let is_placed = |var: &&Var| function.memory.get(**var).is_some();
            let is_called = |var: Var| subject.variable.as_ref().is_some_and(|it| it.is_called(&function[var].name));
            if id == self.program.entry && subject.item == self.entry.def.item {
                let is_param = subject.variable.as_ref().is_some_and(|variable| variable.value.is_none());
                let params = function.params.iter().filter(is_placed).filter(|&&var| is_param && is_called(var));
                arrays.extend(params.map(|&var| (id, var)));
            }
            function.walk(&function.body, &mut |_, stm| {
                for &var in stm.results.iter().filter(is_placed) {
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
        let names = Names::new(function);
        let title = format!("{} {}, in {space} memory", declaration(function, array), nature(function, array));
        let mut table =
            Paragraph::new(title).row([&"block", &format_args!("{}: {}", names.of(block), self.block_size(id, block))]);
        let mut shown = String::new();
        for (stage, label) in [(Stage::Memory, "LMAD"), (Stage::Simplify, "simplified"), (Stage::Expand, "expanded")] {
            let Ok(code) = self.entry.code(self.db, stage) else { break };
            let function = &code.compiled.program.functions[id];
            let Some(placement) = function.memory.get(array) else { continue };
            let names = Names::new(function);
            let lmad = placement.lmad.display(|var| names.of(var)).to_string();
            if lmad != shown {
                table = table.row([&label, &lmad]);
                shown = lmad;
            }
        }
        table
    }

    /// As in `4·n bytes, 39.1 KiB`.
    fn block_size(&self, id: FunctionId, block: Var) -> String {
        let function = &self.program.functions[id];
        let Some(stm) = function[block].def else { return "passed in".to_owned() };
        let Op::Alloc { prim, extents, .. } = &function[stm].op else { return "decided at run time".to_owned() };
        let size = extents.iter().copied().product::<Size>() * &Size::from(prim.bytes() as i64);
        let value = allocated_bytes(self.program, &self.scenario, id, stm).filter(|_| size.as_int().is_none());
        let value = value.map(|bytes| format!(" ({})", format::bytes(bytes))).unwrap_or_default();
        format!("{} bytes{value}", formula(function, &size))
    }
}

/// Completes a sentence about the array.
fn nature(function: &Function, array: Var) -> String {
    let name = |source: Var| Some(&function[source].name).filter(|name| !name.is_empty());
    let source = |source: Var| name(source).map_or("another array".to_owned(), |name| format!("`{name}`"));
    match function.def(array).map(|stm| &stm.op) {
        None => "is an argument".to_owned(),
        Some(Op::Copy { array, .. }) => format!("is a copy of {}", source(*array)),
        Some(Op::Update { array, .. } | Op::FlatUpdate { array, .. }) => format!("updates {} in place", source(*array)),
        Some(Op::Loop(_)) => "is a loop's result".to_owned(),
        Some(Op::Branch(_)) => "is a branch's result".to_owned(),
        Some(op) => {
            op.placed_with().map_or("is stored".to_owned(), |viewed| format!("is a view of {}", source(viewed)))
        }
    }
}
