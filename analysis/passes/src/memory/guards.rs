//! Hoists the sizes of kernels' allocations to the host, and tells each version's guard how much shared memory it
//! needs.

use indexmap::IndexMap;
use itertools::Itertools;
use lens_ir::{
    Atom, Body, Branch, Cancel, Function, FunctionId, Level, Op, Selector, Shape, Size, Space, StmId, Var, Version,
    deep,
};

use super::hoist::Hoister;
use super::{MemoryFact, MemoryRemark};
use crate::edit::{Edit, Editor, for_each_inner_var};
use crate::expand::{Allocation, User, allocations, drop_arms, first_residents};

/// Each block of shared memory starts at a multiple of this.
const ALIGNMENT: i64 = 8;

pub(super) fn hoist_sizes(id: FunctionId, function: &mut Function, cancel: Cancel, remarks: &mut Vec<MemoryRemark>) {
    let known = remarks.len();
    SizeHoister { editor: Editor::new(function, cancel), id, remarks }.whole_function();
    if remarks.len() > known {
        function.remove_dead_code(cancel);
    }
}

struct SizeHoister<'f> {
    editor: Editor<'f>,
    id: FunctionId,
    remarks: &'f mut Vec<MemoryRemark>,
}

impl<'f> Edit<'f> for SizeHoister<'f> {
    fn editor(&mut self) -> &mut Editor<'f> {
        &mut self.editor
    }

    fn stm(&mut self, _: StmId, op: &mut Op) {
        if let Op::Soac(_) = op {
            return self.hoist_from_kernel(op);
        }
        self.regions(op);
        if let Op::Branch(branch) = op {
            self.fill_guards(branch);
        }
    }
}

impl SizeHoister<'_> {
    fn hoist_from_kernel(&mut self, op: &Op) {
        let Op::Soac(kernel) = op else { return };
        let mut hoister = None;
        for allocation in allocations(self.editor.function, kernel) {
            let hoister = hoister.get_or_insert_with(|| Hoister::out_of(self.editor.function, op));
            let mut alloc = self.editor.function[allocation.stm].op.clone();
            alloc.replace_operands(|extent| hoister.hoist(&mut self.editor, extent).unwrap_or(extent));
            self.editor.function.stms[allocation.stm].op = alloc;
        }
    }

    fn fill_guards(&mut self, branch: &mut Branch) {
        let Selector::Versions(guards) = &mut branch.selector else { return };
        let mut lost = vec![false; guards.len()];
        for ((guard, arm), is_lost) in guards.iter_mut().zip(&branch.arms).zip(&mut lost) {
            if guard.version != Version::Block {
                continue;
            }
            let function = &*self.editor.function;
            let mut kernels = Vec::new();
            block_kernels(function, arm, &mut kernels);
            let bound = function.stms_of(arm).flat_map(|stm| stm.results.iter().copied());
            let mut inner = bound.collect_vec();
            for stm in function.stms_of(arm).filter(|stm| !matches!(stm.op, Op::Soac(_))) {
                for_each_inner_var(function, &stm.op, |var| inner.push(var));
            }
            let mut hoister = Hoister::new(inner);
            match kernels.into_iter().map(|kernel| self.shared_bytes(kernel, &mut hoister)).try_collect() {
                Ok(needs) => guard.shared_bytes = needs,
                Err(block) if branch.arms.len() > 1 => {
                    *is_lost = true;
                    self.report_loss(block, arm, guard.version);
                }
                Err(_) => {}
            }
        }
        drop_arms(branch, &lost);
    }

    /// Fails with a block whose size cannot be had. One that varies within the kernel is left for expansion to refuse.
    fn shared_bytes(&mut self, kernel: StmId, hoister: &mut Hoister) -> Result<Atom, Var> {
        let function = &*self.editor.function;
        let Op::Soac(soac) = &function[kernel].op else { unreachable!("a kernel is a SOAC") };
        let Level::Block(grid) = soac.level else { unreachable!("only blocks have shared memory") };
        let in_kernel = Hoister::out_of(function, &function[kernel].op);
        let mut alike: IndexMap<(usize, Shape), Vec<Var>> = IndexMap::new();
        for Allocation { block, prim, mut extents, space, user, .. } in allocations(function, soac) {
            if space == Space::Shared && !extents.iter().any(|&extent| in_kernel.is_inner(extent)) {
                extents.extend((user == User::Lane).then_some(grid.block_size));
                alike.entry((prim.bytes(), extents)).or_default().push(block);
            }
        }
        let mut total = Size::default();
        for ((width, extents), blocks) in alike {
            let hoisted = extents.iter().map(|&extent| hoister.hoist(&mut self.editor, extent));
            let extents: Shape = hoisted.collect::<Option<_>>().ok_or(blocks[0])?;
            let elements = self.editor.volume(&extents);
            let bytes = self.editor.size(&(Size::from(elements) * width as i64));
            total = total + Size::from(self.editor.round_up(bytes, ALIGNMENT)) * blocks.len() as i64;
        }
        let total = self.editor.size(&total);
        Ok(self.editor.named("shared_bytes", total))
    }

    fn report_loss(&mut self, block: Var, arm: &Body, version: Version) {
        let function = &*self.editor.function;
        let origin = function.def(block).map_or(self.editor.origin, |def| def.origin);
        let array = first_residents(function, &arm.stms).get(&block).copied().unwrap_or(block);
        self.remarks.push(MemoryRemark { origin, function: self.id, array, fact: MemoryFact::VersionLost(version) });
    }
}

fn block_kernels(function: &Function, body: &Body, found: &mut Vec<StmId>) {
    for &id in &body.stms {
        match &function[id].op {
            Op::Soac(soac) => found.extend(matches!(soac.level, Level::Block(_)).then_some(id)),
            op => op.regions().iter().for_each(|region| deep(|| block_kernels(function, region.body, found))),
        }
    }
}
