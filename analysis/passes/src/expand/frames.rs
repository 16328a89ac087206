//! Moves the allocations of [thread functions](Function::is_for_threads) into the kernels that call them.
//!
//! For each element type and shape that it allocates, a function takes a *frame*: an array with a row for each such
//! block. Its own blocks are the first rows, and every call that it makes gets the rest. So a thread needs as many
//! rows as the deepest chain of calls does, however many calls there are.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use indexmap::IndexMap;
use itertools::Itertools;
use lens_ir::{
    Atom, Body, Call, Cancel, Dim, Function, FunctionId, Lmad, Op, Placement, Prim, Shape, Size, Space, StmId,
    Subscript, Type, Var, deep,
};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smol_str::{SmolStr, format_smolstr};

use super::interleave::{Share, Shares};
use super::{Obstacle, Unsliceable};
use crate::Target;
use crate::edit::{Edit, Editor};

/// What the rows of one frame are.
type Row = (Prim, Shape);

/// What a function's callers have to pass.
#[derive(Clone, Default)]
struct Needs {
    name: SmolStr,
    /// As they were without the frames.
    params: Vec<Var>,
    /// In terms of those parameters, with how many.
    rows: Vec<(Row, i64)>,
}

type AllNeeds = SecondaryMap<FunctionId, Option<Needs>>;

pub(crate) fn pass_frames(
    functions: &mut PrimaryMap<FunctionId, Function>,
    target: Target,
    cancel: Cancel,
) -> Result<(), Obstacle> {
    let (for_threads, others): (Vec<_>, Vec<_>) = functions.keys().partition(|&id| functions[id].is_for_threads);
    let mut needs = AllNeeds::new();
    for id in for_threads {
        take_frames(functions, id, &mut needs, target, cancel)?;
    }
    if needs.values().flatten().any(|needs| !needs.rows.is_empty()) {
        for id in others {
            Allocator { editor: Editor::new(&mut functions[id], cancel), needs: &needs, in_scope: Vec::new() }
                .whole_function();
        }
    }
    Ok(())
}

/// Its callees go first.
fn take_frames(
    functions: &mut PrimaryMap<FunctionId, Function>,
    id: FunctionId,
    needs: &mut AllNeeds,
    target: Target,
    cancel: Cancel,
) -> Result<(), Obstacle> {
    if needs[id].is_some() || !functions[id].is_for_threads {
        return Ok(());
    }
    let mut callees = Vec::new();
    functions[id].walk(&functions[id].body, &mut |_, stm| callees.extend(stm.op.callee()));
    callees.into_iter().try_for_each(|callee| deep(|| take_frames(functions, callee, needs, target, cancel)))?;

    let function = &mut functions[id];
    let (name, params, counts) = (function.name.clone(), function.params.clone(), count_rows(function, needs)?);
    let rows = counts.iter().map(|(row, count)| (row.clone(), count.own + count.lent)).collect_vec();
    let mut editor = Editor::new(function, cancel);
    let mut frame = |(row, count): (Row, Count)| {
        let array = declare_frame(&mut editor, &row, count.own + count.lent);
        (row, Frame { array, own: count.own, taken: 0 })
    };
    let frames = counts.into_iter().map(&mut frame).collect();
    let mut tenant = Tenant { editor, needs, frames, shares: Shares::default() };
    tenant.whole_function();
    let Tenant { mut editor, shares, .. } = tenant;
    let mut body = std::mem::take(&mut editor.function.body);
    shares.move_arrays(&mut editor, vec![&mut body], Vec::new(), target);
    editor.function.body = body;
    needs[id] = Some(Needs { name, params, rows });
    Ok(())
}

#[derive(Default)]
struct Count {
    own: i64,
    /// The most that one call needs.
    lent: i64,
}

fn count_rows(function: &Function, needs: &AllNeeds) -> Result<IndexMap<Row, Count, FxBuildHasher>, Obstacle> {
    let (mut counts, mut obstacle) = (IndexMap::<Row, Count, _>::default(), None);
    function.walk(&function.body, &mut |_, stm| {
        let known = counts.len();
        match &stm.op {
            Op::Alloc { prim, extents, space: Space::Device } => {
                counts.entry((*prim, extents.clone())).or_default().own += 1;
            }
            Op::Call(call) => {
                let mut lent = FxHashMap::<Row, i64>::default();
                for (row, rows) in rows_for(call, needs) {
                    let (so_far, count) = (lent.entry(row.clone()).or_default(), counts.entry(row).or_default());
                    *so_far += rows;
                    count.lent = count.lent.max(*so_far);
                }
            }
            _ => {}
        }
        let mut sizes = counts.keys().skip(known).flat_map(|(_, shape)| shape).filter_map(|size| size.as_var());
        if !sizes.all(|size| function.params.contains(&size)) {
            obstacle.get_or_insert(Obstacle { origin: stm.origin, reason: Unsliceable::Call });
        }
    });
    obstacle.map_or(Ok(counts), Err)
}

/// In the caller's terms. Two frames of the callee may have equal rows here.
fn rows_for(call: &Call, needs: &AllNeeds) -> Vec<(Row, i64)> {
    let Some(Needs { params, rows, .. }) = &needs[call.function] else { return Vec::new() };
    let actual = |&size: &Atom| params.iter().position(|&it| size == it.into()).map_or(size, |at| call.args[at]);
    rows.iter().map(|((prim, shape), count)| ((*prim, shape.iter().map(actual).collect()), *count)).collect()
}

fn frame_shape((_, shape): &Row, count: i64) -> Shape {
    std::iter::once(count.into()).chain(shape.iter().copied()).collect()
}

/// Adds a parameter with any offset and strides.
fn declare_frame(editor: &mut Editor, row: &Row, count: i64) -> Var {
    let (shape, block) = (frame_shape(row, count), editor.declare("frame_mem", Type::Block(Space::Device)));
    let mut implied = |name| Size::from(editor.declare(name, Type::I64));
    let offset = implied("frame_offset");
    let dims = shape.iter().map(|&size| Dim { size: size.into(), stride: implied("frame_stride") }).collect();
    let array = editor.declare("frame", Type::Array(row.0, shape));
    let function = &mut *editor.function;
    function.memory.set(array, Placement { block, lmad: Lmad { offset, dims } });
    let blocks = function.params.iter().filter(|&&param| function.ty(param).is_array()).count();
    function.params.insert(blocks, block);
    function.consumes.insert(blocks, false);
    function.params.push(array);
    function.consumes.push(false);
    array
}

fn pass(function: &Function, call: &mut Call, frame: Var) {
    let blocks = call.args.iter().filter(|&&arg| function.ty(arg).is_array()).count();
    call.args.insert(blocks, function.placement(frame).block.into());
    call.consumes.insert(blocks, false);
    call.args.push(frame.into());
    call.consumes.push(false);
}

struct Frame {
    array: Var,
    /// How many rows are the function's own blocks, and how many of those have been given out.
    own: i64,
    taken: i64,
}

/// Makes a thread function use its frames.
struct Tenant<'f> {
    editor: Editor<'f>,
    needs: &'f AllNeeds,
    frames: FxHashMap<Row, Frame>,
    shares: Shares,
}

impl<'f> Edit<'f> for Tenant<'f> {
    fn editor(&mut self) -> &mut Editor<'f> {
        &mut self.editor
    }

    fn stm(&mut self, id: StmId, op: &mut Op) {
        match op {
            Op::Alloc { prim, extents, space: Space::Device } => {
                let frame = self.frames.get_mut(&(*prim, extents.clone())).expect("it was counted");
                let Placement { block, lmad } = self.editor.function.placement(frame.array).row(&[frame.taken.into()]);
                frame.taken += 1;
                // A row is row-major but for one factor, which expansion gives it.
                let step = lmad.dims.last().map_or(1.into(), |dim| dim.stride.clone());
                self.shares.known.insert(self.editor.function[id].results[0], Share { start: lmad.offset, step });
                *op = Op::Use(block.into());
            }
            Op::Call(call) => {
                let mut lent = FxHashMap::<Row, i64>::default();
                for (row, count) in rows_for(call, self.needs) {
                    let earlier = lent.entry(row.clone()).or_default();
                    let rows = self.rows(&row, self.frames[&row].own + *earlier, count);
                    *earlier += count;
                    pass(self.editor.function, call, rows);
                }
            }
            _ => self.regions(op),
        }
    }
}

impl Tenant<'_> {
    fn rows(&mut self, row: &Row, start: i64, count: i64) -> Var {
        let (array, rows) =
            (self.frames[row].array, Subscript::Range { start: start.into(), count: count.into(), step: 1.into() });
        let slice = std::iter::once(rows).chain(row.1.iter().map(|&size| Subscript::whole(size))).collect();
        let (function, op) = (&*self.editor.function, Op::Index { array, slice });
        let placement = function.derive_placement(&op, function.placement(array)).expect("a slice is a view");
        let view = self.editor.emit("frame", op);
        self.editor.function.memory.set(view, placement);
        view
    }
}

/// Allocates frames in kernels, in front of the first call that needs each.
struct Allocator<'f> {
    editor: Editor<'f>,
    needs: &'f AllNeeds,
    /// The frames that a later call can use too, each with its number of rows.
    in_scope: Vec<((Row, i64), Var)>,
}

impl<'f> Edit<'f> for Allocator<'f> {
    fn editor(&mut self) -> &mut Editor<'f> {
        &mut self.editor
    }

    fn body(&mut self, body: &mut Body) {
        let (stms, outer) = (std::mem::take(&mut body.stms), self.in_scope.len());
        self.append(body, |allocator, _| allocator.stms(stms));
        self.in_scope.truncate(outer);
    }

    fn stm(&mut self, _: StmId, op: &mut Op) {
        let Op::Call(call) = op else { return self.regions(op) };
        for needed in rows_for(call, self.needs) {
            let is_free = |(has, frame): &&((Row, i64), Var)| *has == needed && !call.args.contains(&(*frame).into());
            let frame = self.in_scope.iter().find(is_free).map(|&(_, frame)| frame);
            let frame = frame.unwrap_or_else(|| self.allocate(call.function, needed));
            pass(self.editor.function, call, frame);
        }
    }
}

impl Allocator<'_> {
    fn allocate(&mut self, callee: FunctionId, (row, count): (Row, i64)) -> Var {
        let name = &self.needs[callee].as_ref().expect("it needs a frame").name;
        let (prim, shape) = (row.0, frame_shape(&row, count));
        let allocation = Op::Alloc { prim, extents: shape.clone(), space: Space::Device };
        let (block, lmad) = (self.editor.emit(format_smolstr!("{name}_frame_mem"), allocation), Lmad::direct(&shape));
        let frame = self.editor.emit(format_smolstr!("{name}_frame"), Op::Scratch { prim, shape });
        self.editor.function.memory.set(frame, Placement { block, lmad });
        self.in_scope.push(((row, count), frame));
        frame
    }
}
