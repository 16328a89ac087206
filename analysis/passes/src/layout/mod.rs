//! Chooses layouts so that neighbouring threads touch neighbouring addresses, and says where they do not.
//!
//! Neighbours differ by one in a SOAC's last axis, so an access is classified by the *step* of its address along that
//! axis. An array that a kernel sweeps with a large step is read from a transposed copy. The rows that threads return
//! are stored transposed; here that is a copy of the result too, which the `memory` stage makes free.

mod remark;
mod steps;
#[cfg(test)]
mod tests;
mod versions;

use cranelift_entity::SecondaryMap;
use lens_ir::{
    Atom, Body, Cancel, Function, FunctionId, Level, Lmad, Memory, Op, Origin, Output, Permutation, Placement, Size,
    Slice, Soac, StmId, Subscript, Type, Var, deep, given,
};
use rustc_hash::FxHashMap;

pub use self::remark::{Access, LayoutRemark, Transposition};
use self::steps::Steps;
pub(crate) use self::versions::is_copied_as;
use crate::edit::{Edit, Editor};
use crate::memory::Passing;

/// Threads that are this close share cache lines, and gain less than a transposition costs.
const NEAR_BYTES: usize = 32;

pub(crate) fn choose_layouts(
    id: FunctionId,
    function: &mut Function,
    passing: &[Passing],
    cancel: Cancel,
) -> Vec<LayoutRemark> {
    // Nothing is known of the strides of the others.
    let params = function.params.iter().zip(passing).filter(|&(_, &passing)| passing != Passing::Strided);
    let (params, mut remarks) = (params.map(|(&param, _)| param).collect::<Vec<Var>>(), Vec::new());
    let mut chooser = Chooser {
        editor: Editor::new(function, cancel),
        id,
        expected: Memory::default(),
        depths: SecondaryMap::new(),
        loops: Vec::new(),
        copies: Vec::new(),
        may_have_dead_results: false,
        remarks: &mut remarks,
    };
    chooser.expect_direct(&params, 1);
    chooser.whole_function();
    if chooser.may_have_dead_results {
        function.remove_dead_code(cancel);
    }
    remarks
}

struct Chooser<'f> {
    editor: Editor<'f>,
    id: FunctionId,
    /// The placements that the host's arrays and their views will probably get. An array stands for its own block.
    expected: Memory,
    /// Of the bodies that bind the host's arrays; 0 for those bound in kernels.
    depths: SecondaryMap<Var, usize>,
    /// The depths of the bodies that hold the open loops.
    loops: Vec<usize>,
    /// For each open body, the transposed copies that it has made.
    copies: Vec<FxHashMap<(Var, Permutation), Var>>,
    may_have_dead_results: bool,
    remarks: &'f mut Vec<LayoutRemark>,
}

/// Where in a kernel we are.
#[derive(Clone, Copy)]
struct Point<'a> {
    kernel: StmId,
    /// The innermost SOAC.
    soac: &'a Soac,
    /// The reads that the kernel transposes by itself.
    crosswise: &'a [StmId],
}

impl<'f> Edit<'f> for Chooser<'f> {
    fn editor(&mut self) -> &mut Editor<'f> {
        &mut self.editor
    }

    fn body(&mut self, body: &mut Body) {
        let stms = std::mem::take(&mut body.stms);
        self.copies.push(FxHashMap::default());
        self.append(body, |chooser, _| {
            for id in stms {
                chooser.stms(vec![id]);
                chooser.transpose_rows(id);
            }
        });
        self.copies.pop();
    }

    fn stm(&mut self, id: StmId, op: &mut Op) {
        let (depth, results) = (self.editor.depth(), self.editor.function[id].results.clone());
        match op {
            Op::Soac(soac) => {
                let crosswise = self.editor.function.crosswise_reads(soac, &self.expected);
                self.soac(Point { kernel: id, soac, crosswise: &crosswise.map_or(Vec::new(), |it| it.reads) });
            }
            Op::Loop(repeat) => {
                self.expect_direct(&repeat.params, depth + 1);
                self.loops.push(depth);
                self.body(&mut repeat.body);
                self.loops.pop();
            }
            _ => self.regions(op),
        }
        self.expect_direct(&results, depth);
        self.expect_derived(op, results[0]);
    }
}

impl Chooser<'_> {
    fn expect_direct(&mut self, vars: &[Var], depth: usize) {
        for &var in vars.iter().filter(|&&var| self.editor.function.ty(var).is_array()) {
            self.expected.set(var, Placement { block: var, lmad: Lmad::direct(self.editor.function.shape(var)) });
            self.depths[var] = depth;
        }
    }

    fn expect_derived(&mut self, op: &Op, result: Var) {
        let function = &*self.editor.function;
        let placement = match op {
            _ if !function.ty(result).is_array() => None,
            Op::Copy { layout: Some(order), .. } if self.depths[result] > 0 => {
                Some(Placement { block: result, lmad: Lmad::with_layout(function.shape(result), order) })
            }
            _ => op.placed_with().and_then(|source| function.derive_placement(op, self.expected.get(source)?)),
        };
        placement.into_iter().for_each(|placement| self.expected.set(result, placement));
    }

    fn soac(&mut self, point: Point) {
        let mut steps = Steps::new(point.soac);
        self.accesses(&point.soac.body, point, &mut steps);
        if let Some(epilogue) = &point.soac.epilogue {
            steps.forget(epilogue.params.iter().copied());
            self.accesses(&epilogue.body, point, &mut steps);
        }
    }

    fn accesses(&mut self, body: &Body, point: Point, steps: &mut Steps) {
        for &id in &body.stms {
            self.editor.cancel.poll_at(id.as_u32());
            let stm = &self.editor.function[id];
            steps.visit(self.editor.function, id);
            let (result, origin) = (stm.results[0], stm.origin);
            match &stm.op {
                Op::Prim(..) => {}
                Op::Soac(lanes) => self.soac(Point { soac: &lanes.clone(), ..point }),
                op if op.has_regions() => {
                    let mut bodies = Vec::new();
                    op.for_each_body(|body| bodies.push(body.clone()));
                    bodies.iter().for_each(|inner| deep(|| self.accesses(inner, point, steps)));
                    steps.leave(self.editor.function, id);
                }
                op => {
                    // The blocks of a block-level kernel have no neighbours; its lanes do.
                    match op.clone() {
                        _ if matches!(point.soac.level, Level::Block(_)) => {}
                        Op::Index { array, slice } => self.read(id, array, &slice, point, steps),
                        Op::Write { token, index, .. } => self.write(origin, token, &index, point, steps),
                        _ => {}
                    }
                    if self.editor.function.ty(result).is_array() {
                        self.expect_derived(&self.editor.function[id].op.clone(), result);
                    }
                }
            }
        }
    }

    fn read(&mut self, id: StmId, array: Var, slice: &Slice, point: Point, steps: &Steps) {
        let Some(placement) = self.expected.get(array) else { return };
        let origin = self.editor.function[id].origin;
        let mut access = steps.classify(&placement.lmad.slice(slice).offset);
        let mut transposed = None;
        if point.crosswise.contains(&id) {
            access = Access::Coalesced;
        } else if let Some((order, depth)) = self.better_order(array, slice, &access, steps) {
            let copy = self.transposed_copy(origin, array, &order, depth);
            self.editor.function.stms[id].op = Op::Index { array: copy, slice: slice.clone() };
            let lmad = Lmad::with_layout(self.editor.function.shape(copy), &order);
            let otherwise = std::mem::replace(&mut access, steps.classify(&lmad.slice(slice).offset));
            transposed = Some(Transposition { order, otherwise });
        }
        let (function, kernel) = (self.id, point.kernel);
        self.remarks.push(LayoutRemark { origin, function, kernel, array, writes: false, access, transposed });
    }

    fn write(&mut self, origin: Origin, token: Var, index: &[Atom], point: Point, steps: &Steps) {
        let handle = self.editor.function.ty(token);
        let accumulator = point.soac.accumulators().find(|it| Type::Token(it.handle) == *handle);
        for &array in accumulator.into_iter().flat_map(|it| &it.dests) {
            let Some(placement) = self.expected.get(array) else { continue };
            let (function, kernel, access) = (self.id, point.kernel, steps.classify(&placement.lmad.row(index).offset));
            self.remarks.push(LayoutRemark { origin, function, kernel, array, writes: true, access, transposed: None });
        }
    }

    /// The layout that would coalesce a read of a host's array, and the depth at which to copy it, if that pays.
    fn better_order(&self, array: Var, slice: &Slice, access: &Access, steps: &Steps) -> Option<(Permutation, usize)> {
        let (function, home) = (&*self.editor.function, self.depths[array]);
        // A copy of a view that repeats its source would be larger than all that the kernel reads.
        let repeats = self.expected.get(array)?.lmad.dims.iter().any(|dim| dim.stride.is(0));
        if home == 0 || repeats || !is_far(access, function.ty(array)) {
            return None;
        }
        let axis = steps.only_moving_axis(slice)?;
        let depth = self.loops.iter().copied().find(|&depth| depth >= home).unwrap_or(self.editor.depth());
        // Copied in every iteration of a loop, an array of which little is read would change the program's complexity.
        let is_repeated = self.loops.first().is_some_and(|&outermost| outermost < depth);
        let is_swept = |(&subscript, &size): (&Subscript, &Atom)| {
            let covers =
                |count: Atom| function.unfold(&(Size::from(size) - count)).as_int().is_some_and(|rest| rest <= 2);
            size == 1.into()
                || steps
                    .sweep(subscript)
                    .is_some_and(|count| covers(count) || !is_repeated && count.as_const().is_none())
        };
        slice.iter().zip(function.shape(array)).all(is_swept).then(|| (ending_with(axis, slice.len()), depth))
    }

    fn transposed_copy(&mut self, origin: Origin, array: Var, order: &Permutation, depth: usize) -> Var {
        let key = (array, order.clone());
        if let Some(&copy) = self.copies.iter().find_map(|copies| copies.get(&key)) {
            return copy;
        }
        self.editor.origin = origin;
        // A copy that is further in may never be made, so the versions must not make it.
        let at_hand = (self.depths[array] == depth).then(|| self.result_in_order(array, order)).flatten();
        let op = Op::Copy { array: at_hand.unwrap_or(array), layout: Some(order.clone()) };
        let copy = self.editor.emit(self.editor.function[array].name.clone(), op.clone());
        self.editor.lift_latest(depth);
        self.depths[copy] = depth;
        self.expect_derived(&op, copy);
        self.copies[depth - 1].insert(key, copy);
        copy
    }

    /// If the statement is a kernel whose threads return rows, has a transposing copy bind each such result instead.
    fn transpose_rows(&mut self, id: StmId) {
        let stm = &self.editor.function[id];
        let Op::Soac(soac) = &stm.op else { return };
        let (axis, origin) = (soac.space.len() - 1, stm.origin);
        let maps = given(soac.final_outputs(), &stm.results).filter(|(output, _)| **output == Output::Map);
        let maps = maps.map(|(_, results)| results[0]).filter(|_| matches!(soac.level, Level::Thread(_)));
        for array in maps.collect::<Vec<Var>>() {
            let ty = self.editor.function.ty(array);
            if ty.rank() == axis + 1 {
                continue;
            }
            let mut access = Access::of(Lmad::direct(ty.shape()).dims.swap_remove(axis).stride);
            let mut transposed = None;
            if is_far(&access, ty) {
                let order = ending_with(axis, ty.rank());
                self.bind_by_copy(id, array, &order);
                transposed =
                    Some(Transposition { order, otherwise: std::mem::replace(&mut access, Access::Coalesced) });
            }
            let function = self.id;
            self.remarks.push(LayoutRemark { origin, function, kernel: id, array, writes: true, access, transposed });
        }
    }

    fn bind_by_copy(&mut self, id: StmId, array: Var, order: &Permutation) {
        let stand_in = self.editor.declare_like(array);
        let function = &mut *self.editor.function;
        function.vars[stand_in].def = Some(id);
        function.stms[id].results.iter_mut().filter(|result| **result == array).for_each(|result| *result = stand_in);
        self.editor.origin = function[id].origin;
        let op = Op::Copy { array: stand_in, layout: Some(order.clone()) };
        self.expect_derived(&op, array);
        self.editor.bind(&[array], op);
    }
}

fn is_far(access: &Access, ty: &Type) -> bool {
    let Access::Strided(stride) = access else { return false };
    stride.as_int().is_none_or(|stride| stride.unsigned_abs() > (NEAR_BYTES / ty.prim().bytes()) as u64)
}

/// The rotation of the dimensions that puts this one innermost.
fn ending_with(axis: usize, rank: usize) -> Permutation {
    (axis + 1..rank).chain(0..=axis).collect()
}
