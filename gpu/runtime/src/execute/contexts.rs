//! Tells apart the calls of a host function, so that a profile can give each caller its own time.

use cranelift_entity::EntityRef;
use lens_ir::{FunctionId, Origin};
use lens_kernels::host::Program;
use rustc_hash::FxHashMap;

use super::Routines;
use crate::whereabouts::Site;

/// Past this many, further callers are not told apart.
const MAX_CONTEXTS: usize = 1 << 16;

pub(crate) struct Contexts<'a> {
    program: &'a Program,
    /// The function of each, and the call that made it. The first ones are the functions themselves.
    contexts: Vec<(FunctionId, Option<Site>)>,
    entered_from: FxHashMap<Site, u32>,
}

impl<'a> Contexts<'a> {
    pub fn new(program: &'a Program) -> Contexts<'a> {
        let contexts = program.functions.keys().map(|function| (function, None)).collect();
        Contexts { program, contexts, entered_from: FxHashMap::default() }
    }

    /// A function that recurses stays in the context of its outermost call.
    pub(super) fn enter(&mut self, function: FunctionId, call: Site) -> u32 {
        if let Some(&known) = self.entered_from.get(&call) {
            return known;
        }
        let outer = self.stack(call).map(|site| site.context).find(|&it| self.contexts[it as usize].0 == function);
        if outer.is_none() && self.contexts.len() >= MAX_CONTEXTS {
            return function.index() as u32;
        }
        let context = outer.unwrap_or_else(|| {
            self.contexts.push((function, Some(call)));
            self.contexts.len() as u32 - 1
        });
        self.entered_from.insert(call, context);
        context
    }

    /// The chain of origins of each site in the stack, innermost first.
    pub fn chains(&self, site: Site, routines: &Routines) -> impl Iterator<Item = &'a [Origin]> {
        self.stack(site).map(|Site { context, step }| {
            let function = self.contexts[context as usize].0;
            let notes = &self.program.functions[function].notes;
            routines.inst(function, step).map_or(&[][..], |inst| notes.chain(inst))
        })
    }

    fn stack(&self, site: Site) -> impl Iterator<Item = Site> {
        std::iter::successors(Some(site), |site| self.contexts[site.context as usize].1)
    }
}
