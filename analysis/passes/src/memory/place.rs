//! Gives each array a placement, in one walk. This file has the straight-line code and the SOACs.

use std::mem;

use itertools::Itertools;
use lens_ir::{
    Atom, Body, Cancel, Function, FunctionId, Level, Lmad, Op, Operator, Output, Permutation, Placement, Soac, Space,
    StmId, Type, Var, given,
};
use rustc_hash::FxHashMap;
use smol_str::{SmolStr, format_smolstr};

use super::roots::Roots;
use super::{Conventions, CopyReason, MemoryFact, MemoryRemark, Passing, Site, fits_scalar_memory};
use crate::edit::{Edit, Editor};
use crate::layout::is_copied_as;

pub(super) struct Placer<'f> {
    pub editor: Editor<'f>,
    pub roots: Roots,
    pub site: Site,
    pub callees: &'f Conventions,
    /// The blocks that a branch or a loop wants arrays of its bodies to be made in.
    aims: FxHashMap<Var, Var>,
    /// For a branch's result that may be a restored parameter, the `bool` that says it is not.
    pub renewed: FxHashMap<Var, Atom>,
    /// The kernel results that are stored at once in the layout of the copy that alone reads them.
    pub layouts: FxHashMap<Var, Permutation>,
    id: FunctionId,
    remarks: &'f mut Vec<MemoryRemark>,
}

pub(super) fn place_arrays(
    id: FunctionId,
    function: &mut Function,
    own: &[Passing],
    callees: &Conventions,
    cancel: Cancel,
    remarks: &mut Vec<MemoryRemark>,
) {
    let roots = Roots::new(function, cancel);
    let layouts = row_layouts(function, &roots);
    let params = function.params.clone();
    let mut body = mem::take(&mut function.body);
    let site = Site::of_function(function);
    let mut placer = Placer {
        editor: Editor::new(function, cancel),
        roots,
        site,
        callees,
        aims: FxHashMap::default(),
        renewed: FxHashMap::default(),
        layouts,
        id,
        remarks,
    };
    let blocks = placer.receive(&params, own);
    placer.body(&mut body);
    placer.append(&mut body, |placer, results| match site {
        Site::Host => placer.give_back(results),
        _ => placer.bring_home(results),
    });
    function.body = body;
    function.consumes.splice(0..0, blocks.iter().map(|_| false));
    function.params.splice(0..0, blocks);
}

/// The arrays that can be made in the layout which their only use copies them to.
fn row_layouts(function: &Function, roots: &Roots) -> FxHashMap<Var, Permutation> {
    let mut layouts = FxHashMap::default();
    function.walk(&function.body, &mut |_, stm| {
        let Op::Copy { array, layout: Some(order) } = &stm.op else { return };
        let Some(maker) = function.def(*array) else { return };
        let can_make_it_so = match &maker.op {
            Op::Soac(soac) => order.last() == Some(&(soac.space.len() - 1)),
            Op::Branch(choice) => {
                let position = maker.results.iter().position(|result| result == array).expect("its own result");
                choice.arms.iter().all(|arm| is_copied_as(function, arm.results[position], order))
            }
            _ => false,
        };
        if can_make_it_so && !order.is_sorted() && roots.is_only_for(*array, stm.results[0]) {
            layouts.insert(*array, order.clone());
        }
    });
    layouts
}

impl<'f> Edit<'f> for Placer<'f> {
    fn editor(&mut self) -> &mut Editor<'f> {
        &mut self.editor
    }

    fn stm(&mut self, id: StmId, op: &mut Op) {
        let results = self.function()[id].results.clone();
        let existentials = match op {
            Op::Branch(branch) => self.branch(id, branch, &results),
            Op::Loop(repeat) => self.repeat(id, repeat, &results),
            Op::Call(call) => self.call(call, &results),
            Op::Global(_) => self.receive(&results, &[]),
            Op::Soac(soac) => return self.soac(soac, &results),
            op if self.function().ty(results[0]).is_array() => return self.array(op, results[0]),
            _ => return,
        };
        self.editor.prepend_results(id, &existentials);
    }
}

impl Placer<'_> {
    pub fn function(&self) -> &Function {
        self.editor.function
    }

    pub fn placement(&self, array: Atom) -> &Placement {
        self.function().placement(array.var())
    }

    pub fn space(&self, array: Atom) -> Space {
        self.function().space(self.placement(array).block)
    }

    /// The positions of the arrays among the variables.
    pub fn array_positions(&self, vars: &[Var]) -> Vec<usize> {
        vars.iter().positions(|&var| self.function().ty(var).is_array()).collect()
    }

    pub fn set(&mut self, array: Var, placement: Placement) {
        self.editor.function.memory.set(array, placement);
    }

    pub fn set_direct(&mut self, array: Var, block: Var) {
        self.set(array, Placement { block, lmad: Lmad::direct(self.function().shape(array)) });
    }

    /// As in `xs_mem`.
    pub fn name_for(&self, array: Var, part: &'static str) -> SmolStr {
        match self.function()[array].name.as_str() {
            "" => SmolStr::new_static(part),
            name => format_smolstr!("{name}_{part}"),
        }
    }

    pub fn declare_block(&mut self, array: Var, space: Space) -> Var {
        self.editor.declare(self.name_for(array, "mem"), Type::Block(space))
    }

    /// A block with room for the array.
    pub fn allocate(&mut self, array: Var, space: Space) -> Var {
        let ty = self.function().ty(array);
        let op = Op::Alloc { prim: ty.prim(), extents: ty.shape().into(), space };
        self.editor.emit(self.name_for(array, "mem"), op)
    }

    /// The block in which a fresh array is to be made.
    pub fn block_for(&mut self, array: Var) -> Var {
        let space = self.site.space_for(self.function().ty(array));
        self.aims.remove(&array).unwrap_or_else(|| self.allocate(array, space))
    }

    /// Has a body of `owner` make this result of it directly in the block, if it can.
    pub fn aim(&mut self, owner: StmId, result: Atom, model: Var, block: Var) {
        if let Some(root) = self.roots.placeable(self.function(), owner, result, self.function().shape(model)) {
            self.aims.entry(root).or_insert(block);
        }
    }

    pub fn copy_to(&mut self, array: Atom, block: Var, reason: CopyReason) -> Atom {
        let name = self.function()[array.var()].name.clone();
        let copy = self.editor.emit(name, Op::Copy { array: array.var(), layout: None });
        self.set_direct(copy, block);
        self.remark(copy, MemoryFact::Copied(reason));
        copy.into()
    }

    pub fn copy(&mut self, array: Atom, space: Space, reason: CopyReason) -> Atom {
        let block = self.allocate(array.var(), space);
        self.copy_to(array, block, reason)
    }

    /// Moves the array's whole block out of scalar memory, if it is there, so that it can be existential.
    pub fn spill(&mut self, array: Atom) {
        let block = self.placement(array).block;
        let function = &mut *self.editor.function;
        if let Some(def) = function[block].def
            && let Op::Alloc { space: space @ Space::Scalar, .. } = &mut function.stms[def].op
        {
            *space = Space::Device;
            function.vars[block].ty = Type::Block(Space::Device);
        }
    }

    /// The array, or a copy of it, direct in the block.
    pub fn settle(&mut self, array: Atom, block: Var, reason: CopyReason) -> Atom {
        let placement = self.placement(array);
        if placement.block == block && placement.lmad.is_direct() { array } else { self.copy_to(array, block, reason) }
    }

    /// The array, or a copy of it, direct in any block.
    pub fn make_direct(&mut self, array: Atom, reason: CopyReason) -> Atom {
        if self.placement(array).lmad.is_direct() {
            return array;
        }
        let copy = self.copy(array, self.site.space_for(self.function().ty(array)), reason);
        self.editor.function.memory.requests.push(copy.var());
        copy
    }

    pub fn remark(&mut self, array: Var, fact: MemoryFact) {
        self.remarks.push(MemoryRemark { origin: self.editor.origin, function: self.id, array, fact });
    }

    fn array(&mut self, op: &mut Op, result: Var) {
        let Some(source) = op.placed_with() else {
            return match op {
                Op::Copy { array, .. } if self.layouts.contains_key(array) => {
                    self.set(result, self.function().placement(*array).clone());
                }
                Op::Copy { layout, .. } => self.fresh(result, layout.as_deref()),
                _ => self.fresh(result, None),
            };
        };
        let mut placement = self.function().derive_placement(op, self.function().placement(source));
        if placement.is_none() {
            let copy = self.make_direct(source.into(), CopyReason::Reshape);
            op.replace_operands(|operand| if operand == source.into() { copy } else { operand });
            placement = self.function().derive_placement(op, self.placement(copy));
        }
        self.set(result, placement.expect("a direct array takes any shape"));
    }

    fn fresh(&mut self, array: Var, layout: Option<&[usize]>) {
        let block = self.block_for(array);
        match layout {
            Some(order) => {
                self.set(array, Placement { block, lmad: Lmad::with_layout(self.function().shape(array), order) })
            }
            None => self.set_direct(array, block),
        }
    }

    fn soac(&mut self, soac: &mut Soac, results: &[Var]) {
        for (output, results) in given(soac.final_outputs(), results) {
            for (position, &result) in results.iter().enumerate() {
                match output {
                    Output::Accumulate(it) => self.set(result, self.function().placement(it.dests[position]).clone()),
                    _ if self.function().ty(result).is_array() => {
                        self.fresh(result, self.layouts.get(&result).cloned().as_deref());
                    }
                    _ => {}
                }
            }
        }
        let outer = mem::replace(&mut self.site, Site::of(soac.level));
        self.body(&mut soac.body);
        let later = soac.epilogue.as_mut().map(|epilogue| {
            self.body_with_params(&mut epilogue.body, &epilogue.params, soac.level);
            &mut epilogue.outputs
        });
        self.site = Site::Thread;
        for operator in soac.outputs.iter_mut().chain(later.into_iter().flatten()).filter_map(Output::operator_mut) {
            self.operator(operator, soac.level);
        }
        self.site = outer;
    }

    fn operator(&mut self, operator: &mut Operator, level: Level) {
        let operands = self.body_with_params(&mut operator.body, &operator.params, level);
        self.append(&mut operator.body, |placer, results| {
            for result in results {
                let Some(block) = result.as_var().and_then(|var| placer.function().memory.get(var)).map(|it| it.block)
                else {
                    continue;
                };
                let is_allocated = placer.function().def(block).is_some_and(|def| matches!(def.op, Op::Alloc { .. }));
                if !is_allocated || operands.contains(&block) {
                    let space = placer.site.space_for(placer.function().ty(*result));
                    *result = placer.copy(*result, space, CopyReason::Operator);
                }
            }
        });
    }

    /// The body starts by allocating its array parameters' blocks, which are returned. Those are written before it
    /// runs, so none is in scalar memory, which stays where it is allocated.
    fn body_with_params(&mut self, body: &mut Body, params: &[Var], level: Level) -> Vec<Var> {
        let stms = mem::take(&mut body.stms);
        self.append(body, |placer, _| {
            let blocks = placer.array_positions(params).into_iter().map(|position| {
                let is_small = fits_scalar_memory(placer.function().ty(params[position]));
                let space = if is_small && level == Level::Lane { Space::Shared } else { Space::Device };
                let block = placer.allocate(params[position], space);
                placer.set_direct(params[position], block);
                block
            });
            let blocks = blocks.collect();
            placer.stms(stms);
            blocks
        })
    }
}
