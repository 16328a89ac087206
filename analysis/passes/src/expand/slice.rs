//! Makes variant sizes invariant: everyone gets the room of the thread that needs the most.
//!
//! A *size-slicing kernel* finds that maximum. It is a copy of the kernel's body that returns the sizes to a reduction,
//! from which dead-code removal takes all that they do not depend on. What is left may allocate too, and is sliced in
//! turn.

use indexmap::IndexMap;
use itertools::Itertools;
use lens_ir::{
    Atom, Axis, Body, Cancel, Formula, Function, Level, Name, Op, Operator, Output, PrimOp, Shape, Size, Soac, StmId,
    Type, Var,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::obstacle::hidden_vars;
use super::{Padding, allocations};
use crate::edit::{Edit, Editor, Renaming, renamed};
use crate::memory::hoist::Hoister;

#[derive(Default)]
pub(super) struct Slices {
    pub kernels: FxHashSet<StmId>,
    /// By `Alloc`.
    pub paddings: FxHashMap<StmId, Padding>,
}

/// The variant extents of an allocation, which count only if the conditions have these values.
#[derive(PartialEq, Eq, Hash)]
struct Need {
    extents: Shape,
    conditions: Vec<(Atom, bool)>,
}

pub(super) fn slice_sizes(function: &mut Function, cancel: Cancel) -> Slices {
    let mut slicer = Slicer { editor: Editor::new(function, cancel), slices: Slices::default() };
    loop {
        let known = slicer.slices.kernels.len();
        slicer.whole_function();
        if slicer.slices.kernels.len() == known {
            return slicer.slices;
        }
        slicer.editor.function.remove_dead_code(cancel);
    }
}

struct Slicer<'f> {
    editor: Editor<'f>,
    slices: Slices,
}

impl<'f> Edit<'f> for Slicer<'f> {
    fn editor(&mut self) -> &mut Editor<'f> {
        &mut self.editor
    }

    fn stm(&mut self, _: StmId, op: &mut Op) {
        match &*op {
            Op::Soac(kernel) => self.kernel(op, kernel),
            _ => self.regions(op),
        }
    }
}

impl Slicer<'_> {
    fn kernel(&mut self, op: &Op, kernel: &Soac) {
        let function = &*self.editor.function;
        let mut in_kernel = None;
        let mut needs: IndexMap<Need, Vec<StmId>> = IndexMap::new();
        for allocation in allocations(function, kernel) {
            let in_kernel = in_kernel.get_or_insert_with(|| Hoister::out_of(function, op));
            let extents: Shape = allocation.extents.into_iter().filter(|&extent| in_kernel.is_inner(extent)).collect();
            if !extents.is_empty() {
                needs.entry(Need { extents, conditions: allocation.conditions }).or_default().push(allocation.stm);
            }
        }
        if needs.is_empty() {
            return;
        }
        let (measured_by, maxima) = self.emit_slice(kernel, &needs.keys().collect_vec());
        self.slices.kernels.insert(measured_by);
        for ((need, allocations), largest) in needs.into_iter().zip(maxima.into_iter().map(Atom::from)) {
            for id in allocations {
                let Op::Alloc { extents, .. } = &mut self.editor.function.stms[id].op else { continue };
                self.slices.paddings.insert(id, Padding { needed: extents.clone(), largest, measured_by });
                extents.retain(|extent| !need.extents.contains(extent));
                extents.push(largest);
            }
        }
    }

    /// Returns the kernel, and its result for each need.
    fn emit_slice(&mut self, kernel: &Soac, needs: &[&Need]) -> (StmId, Vec<Var>) {
        let width = self.editor.size(&kernel.widths().into_iter().product::<Size>());
        let axis = Axis { index: self.editor.declare("i", Type::I64), width };
        let mut body = Body::default();
        self.append(&mut body, |slicer, results| {
            let mut renaming = slicer.split_index(axis.index, &kernel.space);
            kernel.body.stms.iter().for_each(|&id| slicer.editor.duplicate(id, &mut renaming));
            let mut hoister = Hoister::new(hidden_vars(slicer.editor.function, kernel).into_keys());
            results.extend(needs.iter().map(|need| slicer.measure(need, &mut hoister, &mut renaming)));
        });
        let outputs = needs.iter().map(|_| Output::Reduce(self.maximum())).collect();
        let name = Name::meaning("largest", Formula::words("largest size"));
        let maxima = needs.iter().map(|_| self.editor.declare(name.clone(), Type::I64)).collect_vec();
        let slice = Soac { level: Level::Thread(None), space: vec![axis], body, outputs, epilogue: None };
        (self.editor.bind(&maxima, Op::Soac(Box::new(slice))), maxima)
    }

    /// The index of each axis, from the row-major position among all points.
    fn split_index(&mut self, position: Var, space: &[Axis]) -> Renaming {
        let (mut renaming, mut rest) = (Renaming::default(), Atom::from(position));
        for axis in space[1..].iter().rev() {
            renaming.insert(axis.index, self.editor.prim(PrimOp::Rem, [rest, axis.width]));
            rest = self.editor.prim(PrimOp::Quot, [rest, axis.width]);
        }
        renaming.insert(space[0].index, rest);
        renaming
    }

    /// Computes the need at the end of the slice's body. That is done in the terms of the original body, where the
    /// hoister knows its way, and then copied.
    fn measure(&mut self, need: &Need, hoister: &mut Hoister, renaming: &mut Renaming) -> Atom {
        let mut draft = Body::default();
        let size = self.append(&mut draft, |Slicer { editor, .. }, _| {
            let extents =
                need.extents.iter().map(|&extent| hoister.hoist(editor, extent).expect("no obstacle is left"));
            let extents = extents.collect_vec();
            // The reduction already ignores a size that is negative.
            let size = if let [only] = extents[..] { only } else { editor.volume(&extents) };
            need.conditions.iter().fold(size, |size, &(condition, value)| {
                let [then, otherwise] = if value { [size, 0.into()] } else { [0.into(), size] };
                let condition = hoister.hoist(editor, condition);
                condition.map_or(size, |condition| editor.prim(PrimOp::Select, [condition, then, otherwise]))
            })
        });
        draft.stms.into_iter().for_each(|id| self.editor.duplicate(id, renaming));
        renamed(renaming, size)
    }

    fn maximum(&mut self) -> Operator {
        let params = ["a", "b"].map(|name| self.editor.declare(name, Type::I64));
        let mut body = Body::default();
        self.append(&mut body, |slicer, results| results.push(slicer.editor.prim(PrimOp::Max, params.map(Atom::from))));
        Operator { params: params.to_vec(), body, neutral: vec![0.into()], commutative: true }
    }
}
