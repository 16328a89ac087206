//! What a kernel allocates, for whom, and under which conditions.

use lens_ir::{
    Atom, Body, Function, Level, Op, Output, Prim, Selector, Shape, Soac, Space, Stm, StmId, Type, Var, deep,
};
use rustc_hash::FxHashMap;

use super::User;
use crate::edit::bound_by;

/// An `Alloc` inside a kernel, of device or shared memory.
pub(crate) struct Allocation {
    pub stm: StmId,
    pub block: Var,
    pub prim: Prim,
    pub extents: Shape,
    pub space: Space,
    pub user: User,
    /// For [`User::Bucket`], the accumulator's index space.
    pub buckets: Vec<Atom>,
    /// The conditions of the branches around it, with the values that lead to it.
    pub conditions: Vec<(Atom, bool)>,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    user: User,
    buckets: &'a [Atom],
}

struct Survey<'a> {
    function: &'a Function,
    conditions: Vec<(Atom, bool)>,
    found: Vec<Allocation>,
}

pub(crate) fn allocations(function: &Function, kernel: &Soac) -> Vec<Allocation> {
    let mut survey = Survey { function, conditions: Vec::new(), found: Vec::new() };
    survey.soac(kernel);
    survey.found
}

/// For each block, the array that it is best known by: the first one in it that has a name, or else the first.
pub(crate) fn first_residents(function: &Function, stms: &[StmId]) -> FxHashMap<Var, Var> {
    let mut residents = FxHashMap::default();
    let mut visit = |_, stm: &Stm| {
        for (array, placement) in bound_by(stm).filter_map(|var| Some((var, function.memory.get(var)?))) {
            let known = residents.entry(placement.block).or_insert(array);
            if function[*known].name.is_empty() && function.ty(array) == function.ty(*known) {
                *known = array;
            }
        }
    };
    stms.iter().for_each(|&id| function.walk_stm(id, &mut visit));
    residents
}

/// Each existential block with a block that it may be.
pub(crate) fn flows(function: &Function, body: &Body) -> Vec<(Var, Var)> {
    let mut flows = Vec::new();
    function.walk(body, &mut |_, stm| {
        for (position, &result) in stm.results.iter().enumerate() {
            match (&stm.op, function.ty(result)) {
                (Op::Branch(branch), Type::Block(_)) => {
                    flows.extend(branch.arms.iter().map(|arm| (result, arm.results[position].var())));
                }
                (Op::Loop(repeat), Type::Block(_)) => {
                    let param = repeat.params[position];
                    flows.extend([repeat.inits[position], repeat.body.results[position]].map(|it| (param, it.var())));
                    flows.push((result, param));
                }
                _ => {}
            }
        }
    });
    flows
}

impl<'a> Survey<'a> {
    fn soac(&mut self, soac: &Soac) {
        let thread = Context { user: User::Thread, buckets: &[] };
        let point = if let Level::Block(_) = soac.level { Context { user: User::Block, ..thread } } else { thread };
        self.body(&soac.body, point);
        soac.epilogue.iter().for_each(|epilogue| self.body(&epilogue.body, point));
        for output in soac.all_outputs() {
            let Some(operator) = output.operator() else { continue };
            let function = self.function;
            let context = match output {
                // Only an update of arrays is sure to hold its bucket's lock, and only device memory has one set of
                // buckets.
                Output::Accumulate(it)
                    if soac.level != Level::Lane && operator.params.iter().any(|&it| function.ty(it).is_array()) =>
                {
                    Context { user: User::Bucket, buckets: &function.shape(it.dests[0])[..it.rank] }
                }
                _ => thread,
            };
            self.body(&operator.body, context);
        }
    }

    fn body(&mut self, body: &Body, context: Context<'a>) {
        for &id in &body.stms {
            match &self.function[id].op {
                Op::Alloc { space: Space::Scalar, .. } => {}
                Op::Alloc { prim, extents, space } => self.found.push(Allocation {
                    stm: id,
                    block: self.function[id].results[0],
                    prim: *prim,
                    extents: extents.clone(),
                    space: *space,
                    user: if *space == Space::Shared && context.user == User::Thread {
                        User::Lane
                    } else {
                        context.user
                    },
                    buckets: context.buckets.to_vec(),
                    conditions: self.conditions.clone(),
                }),
                Op::Soac(lanes) => deep(|| self.soac(lanes)),
                Op::Branch(branch) if let Selector::If(condition) = branch.selector => {
                    for (arm, value) in branch.arms.iter().zip([true, false]) {
                        self.conditions.push((condition, value));
                        deep(|| self.body(arm, context));
                        self.conditions.pop();
                    }
                }
                op => op.regions().iter().for_each(|region| deep(|| self.body(region.body, context))),
            }
        }
    }
}
