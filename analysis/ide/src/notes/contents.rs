//! What the kernels contain in the end. A pass's remark is about its own output, which later passes and the choice of a
//! version may undo.

use lens_ir::{Atom, Function, Op, Origin, Output, Program, Stm, Version, given, taken};
use lens_passes::fuse::Element;
use lens_syntax::SmolStr;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Database;
use crate::inventory::{Inventory, Reach};

/// Every origin here is one trace, and a kernel is its position in the inventory.
#[derive(Default)]
pub(super) struct Contents {
    /// The scalars that a kernel which may run writes to an array.
    elements: FxHashMap<Element, usize>,
    /// The source's arrays that such a kernel makes.
    arrays: FxHashMap<(SmolStr, Origin), usize>,
    /// The code of the kernels outside every `outer` and `block` version, and whether any of those may run.
    flattened: FxHashMap<Origin, bool>,
    /// The code of the kernels inside those versions that may run.
    unflattened: FxHashSet<Origin>,
}

impl Contents {
    pub fn new(db: &Database, program: &Program, inventory: &Inventory) -> Contents {
        let mut contents = Contents::default();
        // Of two kernels, that which is sure to run is named.
        let (unsure, sure): (Vec<_>, Vec<_>) =
            inventory.kernels.iter().enumerate().partition(|(_, (_, step))| step.path.reach == Reach::Unknown);
        for (kernel, (_, step)) in sure.into_iter().chain(unsure) {
            let function = &program.functions[step.function];
            let may_run = !step.path.is_avoided();
            let mut contained = FxHashSet::default();
            function.walk_stm(step.stm, &mut |_, stm| {
                db.poll();
                contained.insert(stm.origin);
                if may_run {
                    contents.note_stores(program, function, stm, kernel);
                }
            });
            let traces = contained.into_iter().flat_map(|origin| program.tables.origins.traces(origin));
            if step.path.versions.iter().all(|&version| version == Version::Flat) {
                for trace in traces {
                    *contents.flattened.entry(trace).or_default() |= may_run;
                }
            } else if may_run {
                contents.unflattened.extend(traces);
            }
        }
        contents
    }

    fn note_stores(&mut self, program: &Program, function: &Function, stm: &Stm, kernel: usize) {
        let traces = |origin| program.tables.origins.traces(origin);
        for element in stored_by(function, stm).into_iter().map(Element::computed_by) {
            for origin in traces(element.origin) {
                self.elements.entry(Element { origin, ..element }).or_insert(kernel);
            }
        }
        let arrays = stm.results.iter().filter(|&&it| stm.op.viewed().is_none() && function.ty(it).is_array());
        for name in arrays.map(|&array| function[array].name.in_source()).filter(|name| !name.is_empty()) {
            for trace in traces(stm.origin) {
                self.arrays.entry((name.into(), trace)).or_insert(kernel);
            }
        }
    }

    /// A kernel that may run and stores the producer's array, which has this name and these elements.
    pub fn storer(&self, program: &Program, producer: Origin, name: &str, element: Option<Element>) -> Option<usize> {
        let primary = |origin| program.tables.origins.traces(origin).first().copied();
        let by_name = self.arrays.get(&(name.into(), primary(producer)?));
        let by_element = || self.elements.get(&Element { origin: primary(element?.origin)?, ..element? });
        by_name.or_else(by_element).copied()
    }

    /// Whether the code runs, but not in the fully flattened form that flattening tells of.
    pub fn runs_only_unflattened(&self, program: &Program, origin: Origin) -> bool {
        let traces = program.tables.origins.traces(origin);
        traces
            .first()
            .is_some_and(|trace| self.flattened.get(trace) == Some(&false) && self.unflattened.contains(trace))
    }
}

/// The statements that compute the scalars which this one writes to an array.
fn stored_by<'f>(function: &'f Function, stm: &'f Stm) -> Vec<&'f Stm> {
    let computation = |value: Atom| function.def(value).filter(|_| function.ty(value).is_scalar());
    match &stm.op {
        Op::Update { value, .. } => Vec::from_iter(computation(*value)),
        Op::Soac(soac) => {
            let outputs = soac.final_outputs();
            let body = soac.epilogue.as_ref().map_or(&soac.body, |it| &it.body);
            let shares = taken(outputs, &body.results).zip(given(outputs, &stm.results));
            let stored = |((output, values), (_, results)): ((&Output, &[Atom]), (_, &[lens_ir::Var]))| match output {
                Output::Map => computation(values[0]),
                Output::Reduce(_) | Output::Scan(_) => function.ty(results[0]).is_array().then_some(stm),
                Output::Accumulate(_) | Output::Relay(_) | Output::Concat(_) => None,
            };
            shares.filter_map(stored).collect()
        }
        _ => Vec::new(),
    }
}
