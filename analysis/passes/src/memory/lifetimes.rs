//! When each block that a SOAC's body allocates is in use.
//!
//! Time counts the body's statements in order, through its branches and loops. An inner SOAC is one moment.

use itertools::Itertools;
use lens_ir::{Atom, Body, Function, Op, Space, StmId, Type, Var, deep};
use rustc_hash::FxHashMap;

use crate::expand::flows;

pub(super) struct Lifetime {
    pub allocation: StmId,
    /// The branches and loops around the allocation, outermost first, each with the number of its body.
    pub path: Vec<(StmId, usize)>,
    pub allocated: usize,
    pub first: usize,
    pub last: usize,
}

/// Of the blocks in device and shared memory, in the order in which they begin.
pub(super) fn lifetimes(function: &Function, body: &Body) -> Vec<Lifetime> {
    let mut clock = Clock {
        function,
        now: 0,
        path: Vec::new(),
        loops: Vec::new(),
        ends: FxHashMap::default(),
        uses: FxHashMap::default(),
        found: Vec::new(),
    };
    clock.body(body);
    let Clock { uses, ends, mut found, .. } = clock;
    let span = |used: &Use| Some((used.first?, used.last.max(used.last_loop.map_or(0, |start| ends[&start]))));
    let mut spans: FxHashMap<Var, (usize, usize)> =
        uses.iter().filter_map(|(&block, used)| Some((block, span(used)?))).collect();

    // A block lasts as long as any existential block that it may have become.
    let sources = flows(function, body).into_iter().into_group_map();
    let mut pending = sources.keys().copied().collect_vec();
    while let Some(existential) = pending.pop() {
        let Some(&(_, last)) = spans.get(&existential) else { continue };
        for source in sources.get(&existential).into_iter().flatten() {
            if let Some(span) = spans.get_mut(source).filter(|span| span.1 < last) {
                span.1 = last;
                pending.push(*source);
            }
        }
    }
    found.retain_mut(|lifetime| {
        let Some(&span) = spans.get(&function[lifetime.allocation].results[0]) else { return false };
        (lifetime.first, lifetime.last) = span;
        true
    });
    found.sort_by_key(|lifetime| lifetime.first);
    found
}

struct Clock<'f> {
    function: &'f Function,
    now: usize,
    path: Vec<(StmId, usize)>,
    /// When each open loop began.
    loops: Vec<usize>,
    /// When each loop ended, by when it began.
    ends: FxHashMap<usize, usize>,
    /// Of the blocks that the body binds.
    uses: FxHashMap<Var, Use>,
    found: Vec<Lifetime>,
}

#[derive(Default)]
struct Use {
    /// How many loops were open where the block was bound. It outlives the iterations of any further one.
    depth: usize,
    first: Option<usize>,
    last: usize,
    /// When the latest such loop to use it began.
    last_loop: Option<usize>,
}

impl Clock<'_> {
    fn body(&mut self, body: &Body) {
        body.stms.iter().for_each(|&id| self.stm(id));
        self.now += 1;
        body.results.iter().for_each(|&result| self.touch(result));
    }

    fn stm(&mut self, id: StmId) {
        let function = self.function;
        let stm = &function[id];
        self.now += 1;
        self.bind(&stm.results);
        match &stm.op {
            Op::Alloc { space: Space::Device | Space::Shared, .. } => {
                self.found.push(Lifetime {
                    allocation: id,
                    path: self.path.clone(),
                    allocated: self.now,
                    first: 0,
                    last: 0,
                });
            }
            Op::Branch(_) | Op::Loop(_) => self.control_flow(id),
            _ => function.for_each_mention(id, &mut |var| self.touch(var.into())),
        }
    }

    fn control_flow(&mut self, id: StmId) {
        let stm = &self.function[id];
        let began = self.now;
        let is_loop = matches!(stm.op, Op::Loop(_));
        stm.op.for_each_operand(|operand| self.touch(operand));
        for (number, region) in stm.op.regions().into_iter().enumerate() {
            self.bind(&region.binders);
            self.loops.extend(is_loop.then_some(began));
            self.path.push((id, number));
            region.binders.iter().for_each(|&binder| self.touch(binder.into()));
            deep(|| self.body(region.body));
            self.path.pop();
        }
        if is_loop {
            self.loops.pop();
            self.ends.insert(began, self.now);
        }
        stm.results.iter().for_each(|&result| self.touch(result.into()));
    }

    fn bind(&mut self, vars: &[Var]) {
        for &block in vars.iter().filter(|&&var| matches!(self.function.ty(var), Type::Block(_))) {
            self.uses.insert(block, Use { depth: self.loops.len(), ..Use::default() });
        }
    }

    /// Notes a use of a block, or of an array in one.
    fn touch(&mut self, atom: Atom) {
        let block = atom.as_var().map(|var| self.function.memory.get(var).map_or(var, |placement| placement.block));
        let Some(used) = block.and_then(|block| self.uses.get_mut(&block)) else { return };
        let outlived = self.loops.get(used.depth).copied();
        used.first.get_or_insert(outlived.unwrap_or(self.now));
        used.last = self.now;
        used.last_loop = outlived.or(used.last_loop);
    }
}
