//! The one list of arrays, to which the graph, the blocks of memory and the layouts all refer.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lens_ir::{Atom, Function, FunctionId, Op, Size, Stm, StmId, Symbol, Var};
use lens_passes::expand::Expansion;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::flow::{Flow, FunctionVar};
use super::layout::Layout;
use super::{Expanded, Link};
use crate::notes::array_type;

/// A scalar that a kernel gives counts as one too.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Array {
    /// Empty if the source has none for it.
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub link: Link,
    /// A position in each stage's variables.
    pub variable: usize,
    /// For the selected input. An expanded array has them once for each of its users.
    pub bytes: Option<u64>,
    /// That of the kernel in which it lives.
    pub kernel: Option<String>,
    pub is_avoided: bool,
    /// The arrays that stand for the blocks in which it may lie.
    pub tenants: Vec<usize>,
    pub layout: Option<Layout>,
}

/// Gives each array a position, and each variable that the page has to find in a listing.
#[derive(Default)]
pub(super) struct Arrays {
    arrays: IndexSet<FunctionVar>,
    pub variables: IndexSet<FunctionVar>,
    /// The kernel around each array that lives in one.
    kernels: FxHashMap<FunctionVar, StmId>,
    /// The array that stands for each of the host's allocations.
    tenants: FxHashMap<(FunctionId, StmId), usize>,
}

impl Arrays {
    pub fn position(&mut self, array: FunctionVar) -> usize {
        self.arrays.insert_full(array).0
    }

    pub fn variable(&mut self, variable: FunctionVar) -> usize {
        self.variables.insert_full(variable).0
    }

    pub fn tenant(&self, function: FunctionId, allocation: StmId) -> Option<usize> {
        self.tenants.get(&(function, allocation)).copied()
    }
}

impl Expanded<'_> {
    /// Adds to those of the graph the expanded arrays, the others that the source names, and one for each block that lacks one.
    pub(super) fn arrays(&self, arrays: &mut Arrays, flow: &Flow) -> Vec<Array> {
        let functions = &self.code.compiled.program.functions;
        let expansions = self.code.expansions().filter(|it| !it.for_sizes);
        let expansions: IndexMap<_, _> = expansions.map(|it| ((it.function, it.array), it)).collect();
        arrays.arrays.extend(expansions.keys());
        for (_, step) in &self.inventory.kernels {
            let function = &functions[step.function];
            function.walk_stm(step.stm, &mut |id, stm| {
                let inside = bound_by(stm).filter(|&var| id != step.stm && function.ty(var).is_array());
                arrays.kernels.extend(inside.map(|var| ((step.function, var), step.stm)));
            });
        }
        let placed =
            functions.iter().flat_map(|(id, function)| self.placed(function).into_iter().map(move |var| (id, var)));
        let placed = placed.collect_vec();
        arrays.arrays.extend(placed.iter().filter(|&&array| self.is_worth_listing(array)));

        self.find_tenants(arrays, flow, placed);
        let all = arrays.arrays.clone();
        all.into_iter().map(|array| self.describe(arrays, flow, array, expansions.get(&array).copied())).collect()
    }

    /// An array that fills a block stands for it before one that is a part of that, and a listed one before the others.
    fn find_tenants(&self, arrays: &mut Arrays, flow: &Flow, placed: Vec<FunctionVar>) {
        let mut candidates = Vec::new();
        for array @ (id, var) in arrays.arrays.iter().copied().chain(placed) {
            let function = &self.code.compiled.program.functions[id];
            let elements = |sizes: &[Atom]| function.unfold(&sizes.iter().copied().product());
            for (allocation, extents) in self.allocations(flow, array) {
                let is_part =
                    !arrays.kernels.contains_key(&array) && elements(function.shape(var)) != elements(extents);
                candidates.push((is_part, (id, allocation), array));
            }
        }
        let on_host: FxHashSet<_> = self.inventory.allocations.iter().map(|step| (step.function, step.stm)).collect();
        candidates.sort_by_key(|&(is_part, ..)| is_part);
        for (_, allocation, array) in candidates.into_iter().unique_by(|&(_, allocation, _)| allocation) {
            if on_host.contains(&allocation) {
                let position = arrays.position(array);
                arrays.tenants.insert(allocation, position);
            }
        }
    }

    /// Those that may give an array its block, each with its extents. A loop takes turns with two.
    fn allocations(&self, flow: &Flow, (id, var): FunctionVar) -> Vec<(StmId, &[Atom])> {
        let function = &self.code.compiled.program.functions[id];
        let blocks = function.memory.get(var).into_iter().flat_map(|placement| flow.ancestors(id, &[placement.block]));
        let allocation = |stm: StmId| match &function[stm].op {
            Op::Alloc { extents, .. } => Some((stm, &extents[..])),
            _ => None,
        };
        blocks.filter_map(|block| allocation(function[block].def?)).collect()
    }

    /// The results of its statements that lie in memory.
    fn placed(&self, function: &Function) -> Vec<Var> {
        let mut arrays = Vec::new();
        function.walk(&function.body, &mut |_, stm| {
            self.code.db.poll();
            arrays.extend(stm.results.iter().filter(|&&var| function.memory.get(var).is_some()));
        });
        arrays
    }

    /// What an update, a branch or a loop gives is listed under the array that it was before.
    fn is_worth_listing(&self, (id, var): FunctionVar) -> bool {
        let function = &self.code.compiled.program.functions[id];
        let is_new = |stm: StmId| match function[stm].op {
            Op::Update { .. } | Op::FlatUpdate { .. } | Op::Branch(_) | Op::Loop(_) => false,
            _ => !self.inventory.is_avoided(id, stm),
        };
        !function[var].name.in_source().is_empty()
            && function[var].def.is_some_and(is_new)
            && has_one_place(function, var)
    }

    fn describe(&self, arrays: &mut Arrays, flow: &Flow, array: FunctionVar, expansion: Option<&Expansion>) -> Array {
        self.code.db.poll();
        let (id, var) = array;
        let function = &self.code.compiled.program.functions[id];
        let elements = self.scenario.product(id, function.shape(var));
        let origin = expansion.map(|it| it.origin).or(function.def(var).map(|stm| stm.origin));
        let around = arrays.kernels.get(&array).copied();
        let kernel = around.and_then(|stm| self.inventory.kernel(id, stm));
        let allocations = self.allocations(flow, array);
        let tenants = allocations.iter().filter_map(|&(stm, _)| arrays.tenant(id, stm)).unique().collect();
        let has_layout = expansion.is_some() || has_one_place(function, var);
        Array {
            name: name(function, flow, array),
            ty: array_type(function, var),
            link: origin.map_or_else(|| self.parameter(array), |origin| self.link(origin)),
            variable: arrays.variable(array),
            bytes: elements.map(|count| (count as u64).saturating_mul(function.ty(var).prim().bytes() as u64)),
            kernel: kernel.map(|(name, _)| name.to_string()),
            is_avoided: function[var].def.or(around).is_some_and(|stm| self.inventory.is_avoided(id, stm)),
            tenants,
            layout: has_layout.then(|| Layout::new(function, var, expansion)),
        }
    }

    /// Where the entry point names one of its parameters.
    fn parameter(&self, (id, var): FunctionVar) -> Link {
        let db = self.code.db;
        let program = &self.code.compiled.program;
        let wanted = program.functions[id][var].name.in_source().split('.').next().filter(|_| id == program.entry)?;
        let (name, _) = self.item.body(db)?.names.iter().find(|(_, name)| *name == wanted)?;
        self.linker.link(self.item.at(name).span(db).filter(|span| !span.file.is_prelude(db)))
    }
}

/// Its results, and the variables that it binds for its bodies.
pub(super) fn bound_by(stm: &Stm) -> impl Iterator<Item = Var> {
    stm.results.iter().copied().chain(stm.op.regions().into_iter().flat_map(|region| region.binders))
}

/// The source's name for the array or for what it becomes, or else what it is a copy of.
fn name(function: &Function, flow: &Flow, (id, var): FunctionVar) -> String {
    let named = |var: Var| flow.succession((id, var)).map(|it| function[it].name.in_source()).find(|it| !it.is_empty());
    match (function[var].name.in_source(), function.def(var).map(|stm| &stm.op)) {
        (own, Some(Op::Copy { array, layout: Some(_) }))
            if let Some(source) = named(*array).or(Some(own).filter(|it| !it.is_empty())) =>
        {
            format!("{source}, rearranged")
        }
        _ if let Some(name) = named(var) => name.to_owned(),
        (_, Some(Op::Copy { array, .. })) if let Some(source) = named(*array) => format!("copy of {source}"),
        _ => String::new(),
    }
}

/// Whether it lies in memory, at the same place for all threads.
fn has_one_place(function: &Function, array: Var) -> bool {
    let is_uniform = |size: &Size| size.symbols().all(|symbol| matches!(symbol, Symbol::Var(_)));
    function.memory.get(array).is_some_and(|it| it.lmad.parts().all(is_uniform))
}
