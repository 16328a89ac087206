//! Checks placements: that each array has one of its own shape, and that it is where its operation puts it.
//!
//! Offsets and strides are compared in normal form. Equal sizes can have different names, so only a difference that is a
//! constant other than 0 is a complaint.

use super::{Checker, Verdict};
use crate::{Atom, Call, CallKind, Op, Output, Placement, Size, Space, Stm, Type, Var, given};

impl Checker<'_> {
    pub(super) fn placed(&self, var: Var) -> Verdict {
        let f = self.function;
        if f.memory.is_empty() || !f.ty(var).is_array() {
            return Ok(());
        }
        let Some(Placement { block, lmad }) = f.memory.get(var) else {
            return Err(format!("{} has no placement", self.name(var)));
        };
        require!(matches!(f.ty(*block), Type::Block(_)), "{} is not a block", self.name(*block));
        if let Some(Stm { op: Op::Alloc { prim, .. }, .. }) = f.def(*block) {
            require!(*prim == f.ty(var).prim(), "{} is in a block of {prim}", self.name(var));
        }
        require!(lmad.parts().flat_map(Size::vars).all(|it| *f.ty(it) == Type::I64), "an LMAD is not i64");
        let sizes = f.shape(var).iter().map(|&size| Size::from(size));
        require!(lmad.dims.iter().map(|dim| dim.size.clone()).eq(sizes), "{} has another shape's LMAD", self.name(var));
        Ok(())
    }

    /// The arrays that cross a function's boundary are in the blocks that come first.
    pub(super) fn in_blocks<A: Into<Atom> + Copy>(&self, values: &[A]) -> Verdict {
        let placements = values.iter().filter_map(|&value| self.function.memory.get(value.into().as_var()?));
        for (placement, &block) in placements.zip(values) {
            require!(block.into() == placement.block.into(), "an array is passed without its block");
            require!(
                self.function.space(placement.block) == Space::Device,
                "an array is passed from outside device memory"
            );
        }
        Ok(())
    }

    pub(super) fn given_back(&self) -> Verdict {
        let f = self.function;
        match f.is_for_threads {
            true => self.at_home(f.homes(&f.body.results, &f.params, &f.consumes)),
            false => self.returned(&f.body.results),
        }
    }

    fn at_home(&self, homes: Vec<(Var, Var)>) -> Verdict {
        let mut placed = homes.into_iter().filter_map(|(result, home)| Some((result, self.function.memory.get(home)?)));
        placed.try_for_each(|(result, home)| self.lies_in(result, home))
    }

    fn returned<A: Into<Atom> + Copy>(&self, values: &[A]) -> Verdict {
        let mut placements = values.iter().filter_map(|&value| self.function.memory.get(value.into().as_var()?));
        require!(placements.all(|placement| placement.lmad.is_direct()), "an array is returned that is not direct");
        self.in_blocks(values)
    }

    /// An argument has whatever its parameter's placement takes for granted.
    fn passed(&self, call: &Call) -> Verdict {
        let callee = &self.program.functions[call.function];
        for (&param, arg) in callee.params.iter().zip(&call.args) {
            let Some(Placement { lmad: expected, .. }) = callee.memory.get(param) else { continue };
            let lmad = &self.function.placement(arg.var()).lmad;
            require!(lmad.offset.is(0) || !expected.offset.is(0), "an argument does not start its block");
            require!(lmad.is_row_major() || !expected.is_row_major(), "an argument is not row-major");
        }
        self.in_blocks(&call.args)
    }

    /// After the statement's regions and results have been checked.
    pub(super) fn memory(&self, stm: &Stm) -> Verdict {
        let f = self.function;
        if f.memory.is_empty() {
            return Ok(());
        }
        let is_block = |&var: &Var| matches!(f.ty(var), Type::Block(Space::Scalar));
        require!(!stm.op.has_regions() || !stm.results.iter().any(is_block), "scalar memory is existential");
        match &stm.op {
            Op::Alloc { extents, space, .. } => {
                self.all_of(extents, crate::Prim::I64)?;
                require!(self.level.is_some() || *space == Space::Device, "the host allocates {space} memory");
                let is_constant = extents.iter().all(|extent| extent.as_const().is_some());
                require!(is_constant || *space != Space::Scalar, "scalar memory has a variable size");
            }
            Op::Branch(branch) => branch.arms.iter().try_for_each(|arm| self.flow(&arm.results, &stm.results))?,
            Op::Loop(repeat) => {
                self.flow(&repeat.inits, &repeat.params)?;
                self.flow(&repeat.body.results, &repeat.params)?;
                self.flow(&repeat.params.iter().map(|&param| param.into()).collect::<Vec<Atom>>(), &stm.results)?;
            }
            Op::Call(call) if matches!(call.kind, CallKind::Thread { .. }) => {
                self.passed(call).and(self.at_home(call.homes(f, &stm.results)))?;
            }
            Op::Call(call) => self.passed(call).and(self.returned(&stm.results))?,
            Op::Global(_) => self.returned(&stm.results)?,
            Op::Soac(soac) => {
                for (output, results) in given(soac.final_outputs(), &stm.results) {
                    let Output::Accumulate(accumulator) = output else { continue };
                    let mut pairs = results.iter().zip(&accumulator.dests);
                    pairs.try_for_each(|(&result, &dest)| self.lies_in(result, f.placement(dest)))?;
                }
            }
            op => {
                let source = op.placed_with().filter(|_| f.ty(stm.results[0]).is_array());
                if let Some(expected) = source.and_then(|source| f.derive_placement(op, f.placement(source))) {
                    self.lies_in(stm.results[0], &expected)?;
                }
            }
        }
        Ok(())
    }

    /// Each array lies where its variable says, once the existentials have their values.
    fn flow(&self, values: &[Atom], vars: &[Var]) -> Verdict {
        let actual = |var: Var| vars.iter().position(|&it| it == var).map_or(var.into(), |position| values[position]);
        let arrays = values.iter().zip(vars).filter_map(|(value, &var)| Some((value, self.function.memory.get(var)?)));
        arrays.into_iter().try_for_each(|(value, declared)| self.lies_in(value.var(), &declared.substitute(actual)))
    }

    fn lies_in(&self, array: Var, expected: &Placement) -> Verdict {
        let (f, found) = (self.function, self.function.placement(array));
        require!(found.block == expected.block, "{} is not in {}", self.name(array), self.name(expected.block));
        let differ = |a: &Size, b: &Size| a != b && f.unfold(&(a.clone() - b)).as_int().is_some_and(|gap| gap != 0);
        let dims = || found.lmad.dims.iter().zip(&expected.lmad.dims);
        // Code whose sizes disagree is behind an assertion that fails, and an empty array has no addresses.
        if dims().any(|(a, b)| differ(&a.size, &b.size) || a.size.is(0)) {
            return Ok(());
        }
        let strides_differ = dims().any(|(a, b)| !a.size.is(1) && !b.size.is(1) && differ(&a.stride, &b.stride));
        let is_elsewhere = strides_differ || differ(&found.lmad.offset, &expected.lmad.offset);
        require!(!is_elsewhere, "{} does not have the LMAD that belongs to it", self.name(array));
        Ok(())
    }
}
