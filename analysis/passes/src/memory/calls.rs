//! How arrays get to and from functions.
//!
//! A function is compiled for the most that holds at all of its calls. So passing a slice copies nothing, and a function
//! that only ever gets whole arrays keeps the cheap addresses of those. Results are direct.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use lens_ir::{
    Atom, Call, CallKind, Cancel, Dim, Function, FunctionId, Lmad, Op, Placement, Size, Space, Stm, Subscript, Type,
    Var,
};

use super::place::Placer;
use super::{CopyReason, coerced};

/// What a function may assume of a parameter, from the most to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Passing {
    /// Also any scalar.
    #[default]
    Direct,
    /// Row-major, anywhere in its block.
    Offset,
    Strided,
}

/// For each parameter of each function.
pub(crate) type Conventions = PrimaryMap<FunctionId, Vec<Passing>>;

/// This only foresees placements. An argument that turns out not to suit its parameter is copied.
pub(crate) fn conventions(functions: &PrimaryMap<FunctionId, Function>, cancel: Cancel) -> Conventions {
    let mut conventions: Conventions = functions.values().map(|it| vec![Passing::Direct; it.params.len()]).collect();
    let mut pending: Vec<FunctionId> = functions.keys().filter(|_| functions.len() > 1).collect();
    while let Some(id) = pending.pop() {
        cancel.poll();
        let function = &functions[id];
        let mut known = SecondaryMap::<Var, Passing>::new();
        function.params.iter().zip(&conventions[id]).for_each(|(&param, &passing)| known[param] = passing);
        let mut calls = Vec::new();
        // What an iteration or an arm gives is seen only after its loop or branch.
        for _ in 0..2 {
            calls.clear();
            function.walk(&function.body, &mut |_, stm| match &stm.op {
                Op::Call(call) => calls.push(call),
                _ => foresee(function, stm, &mut known),
            });
            if calls.is_empty() {
                break;
            }
        }
        for call in calls {
            let needed = call.args.iter().zip(&call.consumes).map(|(&arg, &is_consumed)| match arg {
                Atom::Var(array) if function.ty(array).is_array() => match call.kind {
                    // In a kernel, expansion gives any array a stride.
                    CallKind::Plain | CallKind::Thread { .. } => Passing::Strided,
                    CallKind::Host if is_consumed => Passing::Direct,
                    _ => known[array],
                },
                _ => Passing::Direct,
            });
            let widened: Vec<Passing> =
                needed.zip(&conventions[call.function]).map(|(new, &old)| new.max(old)).collect();
            if widened != conventions[call.function] {
                conventions[call.function] = widened;
                pending.push(call.function);
            }
        }
    }
    conventions
}

fn foresee(function: &Function, stm: &Stm, known: &mut SecondaryMap<Var, Passing>) {
    for (position, &result) in stm.results.iter().enumerate().filter(|&(_, &result)| function.ty(result).is_array()) {
        let of = |array: Atom| known[array.var()];
        let passing = match &stm.op {
            Op::Index { array, slice } if keeps_rows(slice, function.shape(*array)) => {
                known[*array].max(Passing::Offset)
            }
            Op::Index { .. } | Op::FlatIndex { .. } => Passing::Strided,
            // One copy is cheaper than kernels that do not know which way their input lies.
            Op::Rearrange { .. } => Passing::Direct,
            Op::Branch(branch) => branch.arms.iter().map(|arm| of(arm.results[position])).max().unwrap_or_default(),
            Op::Loop(repeat) => of(repeat.inits[position]).max(of(repeat.body.results[position])),
            op => op.placed_with().map_or(Passing::Direct, |source| known[source]),
        };
        known[result] = passing;
        if let Op::Loop(repeat) = &stm.op {
            known[repeat.params[position]] = passing;
        }
    }
}

/// Whether this slice of a row-major array is row-major.
fn keeps_rows(slice: &[Subscript], shape: &[Atom]) -> bool {
    let mut ranges = slice.iter().zip(shape).skip_while(|(subscript, _)| subscript.as_fixed().is_some());
    ranges.next().is_some_and(|(first, _)| matches!(first, Subscript::Range { step, .. } if step.as_int() == Some(1)))
        && ranges.all(|(&subscript, &size)| subscript == Subscript::whole(size))
}

impl Placer<'_> {
    /// Places the arrays that come from another function, and gives their blocks.
    pub(super) fn receive(&mut self, values: &[Var], passing: &[Passing]) -> Vec<Var> {
        let blocks = self.array_positions(values).into_iter().map(|position| {
            let array = values[position];
            let passing = passing.get(position).copied().unwrap_or_default();
            let block = self.declare_block(array, Space::Device);
            let mut lmad = Lmad::direct(self.function().shape(array));
            let mut implied = |part| Size::from(self.editor.declare(self.name_for(array, part), Type::I64));
            if passing >= Passing::Offset {
                lmad.offset = implied("offset");
            }
            if passing == Passing::Strided {
                lmad.dims = lmad.dims.into_iter().map(|dim| Dim { stride: implied("stride"), ..dim }).collect();
            }
            self.set(array, Placement { block, lmad });
            block
        });
        blocks.collect()
    }

    /// Makes the function's results direct, and puts their blocks in front.
    pub(super) fn give_back(&mut self, results: &mut Vec<Atom>) {
        for result in results.iter_mut() {
            if self.function().ty(*result).is_array() {
                self.take_origin_of(*result);
                *result = self.make_direct(*result, CopyReason::Result);
            }
        }
        self.prepend_blocks(results);
    }

    /// Has each array result of a thread function lie in its parameter. That takes a copy only if it had to move.
    pub(super) fn bring_home(&mut self, results: &mut [Atom]) {
        let function = self.function();
        for (result, param) in function.homes(results, &function.params, &function.consumes) {
            let home = self.placement(param.into()).clone();
            if self.function().lies_at(result.into(), &home) {
                continue;
            }
            self.take_origin_of(result.into());
            // It may overlap its home.
            let moved = self.copy(result.into(), Space::Device, CopyReason::Result);
            let name = self.function()[result].name.clone();
            let back = self.editor.emit(name, Op::Copy { array: moved.var(), layout: None });
            self.set(back, coerced(&home, self.function().shape(back)));
            results.iter_mut().filter(|it| **it == result.into()).for_each(|it| *it = back.into());
        }
    }

    /// Gives the blocks of the results.
    pub(super) fn call(&mut self, call: &mut Call, results: &[Var]) -> Vec<Var> {
        let callees = self.callees;
        for (arg, passing) in call.args.iter_mut().zip(&callees[call.function]) {
            if !self.function().ty(*arg).is_array() {
                continue;
            }
            self.spill(*arg);
            match passing {
                Passing::Strided => {}
                Passing::Offset if self.placement(*arg).lmad.is_row_major() => {}
                Passing::Offset | Passing::Direct => *arg = self.make_direct(*arg, CopyReason::Argument),
            }
        }
        self.prepend_blocks(&mut call.args);
        call.consumes.splice(0..0, vec![false; call.args.len() - call.consumes.len()]);
        if let CallKind::Thread { sizes } = &mut call.kind {
            sizes.clear();
            for (result, home) in call.homes(self.function(), results) {
                let home = self.placement(home.into());
                self.set(result, coerced(home, self.function().shape(result)));
            }
            return Vec::new();
        }
        let blocks = self.receive(results, &[]);
        call.fresh.splice(0..0, vec![true; blocks.len()]);
        blocks
    }

    /// Ascribes what is emitted next to the statement that binds the value, if there is one.
    fn take_origin_of(&mut self, value: Atom) {
        self.editor.origin = self.function().def(value).map_or(self.editor.origin, |def| def.origin);
    }

    fn prepend_blocks(&self, values: &mut Vec<Atom>) {
        let arrays = values.iter().filter(|&&value| self.function().ty(value).is_array());
        let blocks: Vec<Atom> = arrays.map(|&array| self.placement(array).block.into()).collect();
        values.splice(0..0, blocks);
    }
}
