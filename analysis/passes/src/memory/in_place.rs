//! Builds arrays where they would be copied to: a thread's row in the kernel's output, an operand in its concatenation,
//! a value in the array that it updates.
//!
//! The *source*'s whole block moves, with every array in it, and the copy then finds nothing to do. That is safe if:
//! - the block is allocated in the body that copies, the source fills it, and it is not used after the copy;
//! - between the block's first use and the copy, nothing else touches the destination;
//! - the destination's block and address, and the checks that it fits, can be computed before that first use.

use std::collections::BTreeSet;

use cranelift_entity::EntitySet;
use itertools::Itertools;
use lens_ir::{
    Aliases, Atom, Body, Cancel, Function, FunctionId, Lmad, Move, Op, Origin, Output, Placement, Soac, Space, Stm,
    StmId, Type, Var, given, taken,
};
use rustc_hash::FxHashMap;

use super::footprint::keeps_clear;
use super::{MemoryFact, MemoryRemark, Site, coerced, same_volume};
use crate::edit::{bound_by, with_op};

/// These bound the work spent on one copy, which keeps the pass linear.
const MOST_ARRAYS_MOVED: usize = 256;
const MOST_STATEMENTS_HOISTED: usize = 64;
const MOST_FOOTPRINTS: usize = 8;

/// The turn of the statement that a position belongs to, after all that are hoisted in front of it.
const LAST_TURN: usize = usize::MAX;

pub(super) fn build_in_place(id: FunctionId, function: &mut Function, cancel: Cancel, remarks: &mut Vec<MemoryRemark>) {
    let known = remarks.len();
    let mut mover = Mover::new(id, function, cancel, remarks);
    let mut body = std::mem::take(&mut function.body);
    mover.body(function, &mut body, Site::of_function(function), Vec::new());
    function.body = body;
    if remarks.len() > known {
        function.remove_dead_code(cancel);
    }
}

struct Mover<'a> {
    id: FunctionId,
    cancel: Cancel<'a>,
    aliases: Aliases,
    /// The arrays in each block, sources before their views.
    residents: FxHashMap<Var, Vec<Var>>,
    /// The blocks that are passed as values, or that an operator's operands are copied to.
    pinned: EntitySet<Var>,
    remarks: &'a mut Vec<MemoryRemark>,
}

/// A copy that might be saved.
struct Candidate {
    source: Var,
    to: Placement,
    /// The array that the source becomes a part of.
    within: Var,
    /// The position of the statement that copies; the body's length if a SOAC copies its result.
    at: usize,
}

/// When things happen in one body.
struct Timeline {
    stms: Vec<StmId>,
    /// For each statement, the position that it is at or has been hoisted in front of, and its turn there.
    slots: FxHashMap<StmId, (usize, usize)>,
    hoisted: usize,
    /// The positions that mention each block, and each class of aliases.
    touches: FxHashMap<Var, BTreeSet<usize>>,
}

impl<'a> Mover<'a> {
    fn new(id: FunctionId, function: &Function, cancel: Cancel<'a>, remarks: &'a mut Vec<MemoryRemark>) -> Mover<'a> {
        let mut residents = FxHashMap::<Var, Vec<Var>>::default();
        let mut pinned = EntitySet::new();
        let mut pin =
            |atom: Atom| pinned.extend(atom.as_var().filter(|&var| matches!(function[var].ty, Type::Block(_))));
        function.body.results.iter().copied().for_each(&mut pin);
        function.walk(&function.body, &mut |_, stm| {
            stm.op.for_each_operand(&mut pin);
            for region in stm.op.regions() {
                region.body.results.iter().copied().for_each(&mut pin);
                let operands = region.binders.iter().filter(|_| matches!(stm.op, Op::Soac(_)));
                operands.filter_map(|&var| function.memory.get(var)).for_each(|it| pin(it.block.into()));
            }
            for array in bound_by(stm) {
                if let Some(placement) = function.memory.get(array) {
                    residents.entry(placement.block).or_default().push(array);
                }
            }
        });
        Mover { id, cancel, aliases: Aliases::new(function, cancel), residents, pinned, remarks }
    }

    /// Inner bodies go first, so a row that has moved into an output then moves along with it.
    fn body(&mut self, function: &mut Function, body: &mut Body, site: Site, rows: Vec<Candidate>) {
        for &id in &body.stms {
            if function[id].op.has_regions() {
                let results = function[id].results.clone();
                with_op(function, id, |function, op| self.regions(function, op, &results, site));
            }
        }
        self.cancel.poll();
        let has_copies = !rows.is_empty() || function.stms_of(body).any(|stm| copies_arrays(function, &stm.op));
        if !has_copies || !function.stms_of(body).any(|stm| matches!(stm.op, Op::Alloc { .. })) {
            return;
        }
        let mut timeline = Timeline::new(function, &self.aliases, body);
        for (at, &id) in body.stms.iter().enumerate() {
            if !copies_arrays(function, &function[id].op) {
                continue;
            }
            for Move { source, to } in function.moves(&function[id]) {
                let candidate = Candidate { source: source.var(), to, within: function[id].results[0], at };
                self.try_move(function, &mut timeline, site, &candidate);
            }
        }
        rows.iter().for_each(|row| _ = self.try_move(function, &mut timeline, site, row));
        body.stms.sort_by_key(|id| timeline.slots[id]);
    }

    fn regions(&mut self, function: &mut Function, op: &mut Op, results: &[Var], site: Site) {
        let Op::Soac(soac) = op else {
            return op.bodies_mut().into_iter().for_each(|body| self.body(function, body, site, Vec::new()));
        };
        let mut rows = rows(function, soac, results);
        let site = Site::of(soac.level);
        let last: *const Body = last_body(soac);
        for body in op.bodies_mut() {
            let rows = if std::ptr::eq(body, last) { std::mem::take(&mut rows) } else { Vec::new() };
            self.body(function, body, site, rows);
        }
    }

    fn try_move(
        &mut self,
        function: &mut Function,
        timeline: &mut Timeline,
        site: Site,
        copy: &Candidate,
    ) -> Option<()> {
        let block = function.placement(copy.source).block;
        let allocation = function[block].def.filter(|def| timeline.slots.contains_key(def))?;
        let Op::Alloc { extents, .. } = &function[allocation].op else { return None };
        let touches = timeline.touches.get(&block)?;
        let (&first, &last) = (touches.first()?, touches.last()?);
        if block == copy.to.block || last > copy.at || self.pinned.contains(block) {
            return None;
        }
        let copier = timeline.copier(function, copy);
        let mut checks = checks_that_it_fills(function, copy.source, extents)?;
        checks.extend(copier.iter().flat_map(|stm| &stm.checks));
        if !self.pays(function, site, copy, copier.map(|stm| &stm.op), touches.len())
            || !self.is_destination_free(function, timeline, copy, first)
        {
            return None;
        }
        let lmads = self.moved_lmads(function, copy)?;
        timeline.hoist(function, copy.to.vars().chain(checks.iter().copied()).collect(), first)?;

        let own_checks = &mut function.stms[timeline.stms[first]].checks;
        *own_checks = own_checks.iter().copied().chain(checks).unique().collect();
        let residents = self.residents.remove(&block)?;
        for (&array, lmad) in residents.iter().zip(lmads) {
            function.memory.set(array, copy.to.at(lmad));
        }
        self.remark(function, residents[0], MemoryFact::BuiltInPlace { within: copy.within });
        if let Some(Op::Copy { .. }) = timeline.copier(function, copy).map(|stm| &stm.op) {
            self.remark(function, copy.within, MemoryFact::CopyAvoided);
        }
        self.residents.entry(copy.to.block).or_default().extend(residents);
        let touches = timeline.touches.remove(&block)?;
        timeline.touches.entry(copy.to.block).or_default().extend(touches);
        Some(())
    }

    fn pays(&self, function: &Function, site: Site, copy: &Candidate, copier: Option<&Op>, touches: usize) -> bool {
        let from = function.placement(copy.source);
        let residents = self.residents[&from.block].len();
        let is_transposition = matches!(copier, Some(Op::Copy { .. })) && !copy.to.lmad.is_row_major();
        residents <= MOST_ARRAYS_MOVED
            && match (function.space(from.block), function.space(copy.to.block)) {
                // Many threads transpose better through tiles than by scattering their writes.
                _ if is_transposition && site != Site::Thread => false,
                (Space::Scalar, space) => space == Space::Scalar,
                // It is worth its shared memory only if it is read there.
                (Space::Shared, Space::Device) => residents == 1 && touches <= 2,
                _ => true,
            }
    }

    fn is_destination_free(&self, function: &Function, timeline: &Timeline, copy: &Candidate, first: usize) -> bool {
        let class = match timeline.copier(function, copy).map(|stm| &stm.op) {
            Some(Op::Update { array, .. } | Op::FlatUpdate { array, .. }) => self.aliases.class(*array),
            // The one fresh array whose block is already in use is the next value of a loop's private parameter.
            Some(Op::Copy { .. }) => self.aliases.class(copy.within),
            _ => return true,
        };
        let may_overlap =
            |array| function.placement(array).block == copy.to.block || self.aliases.class(array) == class;
        let touches = [copy.to.block, class].into_iter().filter_map(|key| timeline.touches.get(&key));
        let mut between = touches.flat_map(|touches| touches.range(first..copy.at)).unique().enumerate();
        between.all(|(seen, &at)| {
            seen < MOST_FOOTPRINTS && keeps_clear(function, timeline.stms[at], &copy.to, may_overlap)
        })
    }

    /// For each array in the source's block, its LMAD in the destination's.
    fn moved_lmads(&self, function: &Function, copy: &Candidate) -> Option<Vec<Lmad>> {
        let (from, to) = (function.placement(copy.source), &copy.to);
        let residents = &self.residents[&from.block];
        if !from.lmad.is_direct() {
            return None;
        }
        if let Some(pitch) = to.lmad.pitch() {
            return Some(
                residents.iter().map(|&it| function.placement(it).lmad.expand(&to.lmad.offset, &pitch)).collect(),
            );
        }
        // The destination has gaps, so only the source's own shape fits it, and whatever is a view of that.
        let mut moved: FxHashMap<Var, Placement> = FxHashMap::default();
        for &array in residents {
            let placement = if function.placement(array).lmad == from.lmad {
                coerced(to, function.shape(array))
            } else {
                let op = &function.def(array)?.op;
                function.derive_placement(op, moved.get(&op.placed_with()?)?)?
            };
            moved.insert(array, placement);
        }
        Some(residents.iter().map(|array| moved[array].lmad.clone()).collect())
    }

    fn remark(&mut self, function: &Function, array: Var, fact: MemoryFact) {
        let origin = function.def(array).map_or(Origin::NONE, |def| def.origin);
        self.remarks.push(MemoryRemark { origin, function: self.id, array, fact });
    }
}

fn copies_arrays(function: &Function, op: &Op) -> bool {
    match op {
        Op::Literal(rows) => function.ty(rows[0]).is_array(),
        Op::Update { value, .. } => function.ty(*value).is_array(),
        _ => matches!(op, Op::Concat { .. } | Op::Copy { .. } | Op::FlatUpdate { .. }),
    }
}

fn last_body(soac: &Soac) -> &Body {
    soac.epilogue.as_ref().map_or(&soac.body, |epilogue| &epilogue.body)
}

/// The arrays that a SOAC's last body returns for a row of an output.
fn rows(function: &Function, soac: &Soac, results: &[Var]) -> Vec<Candidate> {
    let body = last_body(soac);
    let indices = soac.space.iter().map(|axis| axis.index.into()).collect_vec();
    let outputs = taken(soac.final_outputs(), &body.results).zip(given(soac.final_outputs(), results));
    let maps = outputs.filter(|((output, values), _)| **output == Output::Map && function.ty(values[0]).is_array());
    let candidate = |((_, values), (_, results)): ((_, &[Atom]), (_, &[Var]))| Candidate {
        source: values[0].var(),
        to: function.placement(results[0]).row(&indices),
        within: results[0],
        at: body.stms.len(),
    };
    maps.map(candidate).collect()
}

/// The assertions under which the array has as many elements as its block; none if it may have fewer.
fn checks_that_it_fills(function: &Function, mut array: Var, extents: &[Atom]) -> Option<Vec<Var>> {
    let mut checks = Vec::new();
    for _ in 0..MOST_STATEMENTS_HOISTED {
        if same_volume(function, function.shape(array), extents) {
            return Some(checks);
        }
        let def = function.def(array).filter(|def| !matches!(def.op, Op::Index { .. } | Op::FlatIndex { .. }))?;
        checks.extend(&def.checks);
        array = def.op.placed_with()?;
    }
    None
}

impl Timeline {
    fn new(function: &Function, aliases: &Aliases, body: &Body) -> Timeline {
        let mut touches: FxHashMap<Var, BTreeSet<usize>> = FxHashMap::default();
        let mut touch = |var: Var, at: usize| {
            let keys = match &function[var].ty {
                Type::Array(..) => [function.placement(var).block, aliases.class(var)],
                Type::Block(_) => [var, var],
                Type::Scalar(_) | Type::Token(_) => return,
            };
            keys.into_iter().for_each(|key| _ = touches.entry(key).or_default().insert(at));
        };
        for (at, &id) in body.stms.iter().enumerate() {
            function.for_each_mention(id, &mut |var| touch(var, at));
        }
        body.results.iter().filter_map(|result| result.as_var()).for_each(|var| touch(var, body.stms.len()));
        let slots = body.stms.iter().enumerate().map(|(at, &id)| (id, (at, LAST_TURN))).collect();
        Timeline { stms: body.stms.clone(), slots, hoisted: 0, touches }
    }

    /// The statement that copies, unless a SOAC copies the body's result.
    fn copier<'f>(&self, function: &'f Function, copy: &Candidate) -> Option<&'f Stm> {
        self.stms.get(copy.at).map(|&id| &function[id])
    }

    /// Moves what the variables are computed from in front of the position, if that is only arithmetic, assertions and
    /// allocations. Otherwise changes nothing.
    fn hoist(&mut self, function: &Function, mut wanted: Vec<Var>, position: usize) -> Option<()> {
        let mut late = BTreeSet::new();
        while let Some(var) = wanted.pop() {
            let Some((&id, &slot)) = function[var].def.and_then(|def| self.slots.get_key_value(&def)) else { continue };
            if slot < (position, LAST_TURN) || !late.insert((slot, id)) {
                continue;
            }
            let is_pure = matches!(
                function[id].op,
                Op::Prim(..) | Op::Use(_) | Op::Param(..) | Op::Assert(..) | Op::Alloc { .. }
            );
            if !is_pure || function.ty(var).is_array() || late.len() > MOST_STATEMENTS_HOISTED {
                return None;
            }
            function.for_each_mention(id, &mut |operand| wanted.push(operand));
        }
        for (_, id) in late {
            self.hoisted += 1;
            self.slots.insert(id, (position, self.hoisted));
        }
        Some(())
    }
}
