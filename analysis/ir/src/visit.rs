//! The one traversal of the IR.
//!
//! An operation has *operands*, which it reads itself, and *regions*: nested bodies, each with the variables that the
//! operation binds for it. Everything else here is built from those two.

use rustc_hash::FxHashSet;

use crate::{
    Atom, Body, Function, Level, LoopForm, Op, Output, Part, Selector, Soac, Stm, StmId, Subscript, Type, Var, Vars,
    deep,
};

/// Defines the visitor twice, for shared and for mutable access.
macro_rules! operand_visitor {
    ($name:ident $(, $mut:tt)?) => {
        fn $name(op: &$($mut)? Op, visit: &mut impl FnMut(Atom) -> Atom) {
            macro_rules! atom { ($atom:expr) => { operand_visitor!(@store $($mut)? ; *$atom, visit(*$atom)) } }
            macro_rules! var { ($var:expr) => { operand_visitor!(@store $($mut)? ; *$var, visit((*$var).into()).var()) } }
            macro_rules! atoms { ($atoms:expr) => { for atom in $atoms { atom!(atom) } } }
            macro_rules! slice { ($slice:expr) => {
                for subscript in $slice {
                    match subscript {
                        Subscript::Fix(index) => atom!(index),
                        Subscript::Range { start, count, step } => atoms!([start, count, step]),
                    }
                }
            } }
            macro_rules! flat_slice { ($slice:expr) => {{
                atom!(&$($mut)? $slice.offset);
                for dim in &$($mut)? $slice.dims { atoms!([&$($mut)? dim.count, &$($mut)? dim.stride]) }
            }} }
            match op {
                Op::Physical(_) | Op::Constant(_) | Op::Global(_) => {}
                Op::Use(value) | Op::Opaque(value) | Op::Param(_, value) => atom!(value),
                Op::Prim(_, args) => atoms!(args),
                Op::Assert(holds, message) => {
                    atom!(holds);
                    for part in &$($mut)? message.0 {
                        if let Part::Value(value) = part { atom!(value) }
                    }
                }
                Op::Mark(mark) => { atom!(&$($mut)? mark.when); atoms!(&$($mut)? mark.values) }
                Op::Log(log) => { var!(&$($mut)? log.array); atoms!(&$($mut)? log.words) }
                Op::Index { array, slice } => { var!(array); slice!(slice) }
                Op::FlatIndex { array, slice } => { var!(array); flat_slice!(slice) }
                Op::Reshape { array, shape } | Op::Coerce { array, shape } => { var!(array); atoms!(shape) }
                Op::Rearrange { array, .. } | Op::Copy { array, .. } => var!(array),
                Op::Literal(rows) => atoms!(rows),
                Op::Iota { count, start, step } => atoms!([count, start, step]),
                Op::Replicate { shape, value } => { atoms!(shape); atom!(value) }
                Op::Scratch { shape, .. } | Op::Alloc { extents: shape, .. } => atoms!(shape),
                Op::Concat { arrays, size, .. } => { for array in arrays { var!(array) } atom!(size) }
                Op::Update { array, slice, value } => { var!(array); slice!(slice); atom!(value) }
                Op::FlatUpdate { array, slice, value } => { var!(array); flat_slice!(slice); var!(value) }
                Op::Write { token, index, values } => { var!(token); atoms!(index); atoms!(values) }
                Op::Call(call) => atoms!(&$($mut)? call.args),
                Op::Branch(branch) => match &$($mut)? branch.selector {
                    Selector::If(condition) => atom!(condition),
                    Selector::Versions(guards) => for guard in guards {
                        if let Some((_, parallelism)) = &$($mut)? guard.threshold { atom!(parallelism) }
                        atoms!(&$($mut)? guard.block_sizes);
                        atoms!(&$($mut)? guard.shared_bytes);
                    },
                },
                Op::Loop(repeat) => {
                    atoms!(&$($mut)? repeat.inits);
                    if let LoopForm::For { count, .. } = &$($mut)? repeat.form { atom!(count) }
                }
                Op::Soac(soac) => {
                    let Soac { level, space, outputs, epilogue, .. } = &$($mut)? **soac;
                    if let Level::Thread(Some(grid)) | Level::Block(grid) = level {
                        atoms!([&$($mut)? grid.blocks, &$($mut)? grid.block_size])
                    }
                    for axis in space { atom!(&$($mut)? axis.width) }
                    let later = epilogue.into_iter().flat_map(|epilogue| &$($mut)? epilogue.outputs);
                    for output in outputs.into_iter().chain(later) {
                        match output {
                            Output::Map | Output::Concat(_) => {}
                            Output::Relay(relay) => var!(&$($mut)? relay.token),
                            Output::Reduce(operator) | Output::Scan(operator) => atoms!(&$($mut)? operator.neutral),
                            Output::Accumulate(accumulator) => {
                                for dest in &$($mut)? accumulator.dests { var!(dest) }
                                if let Some(operator) = &$($mut)? accumulator.operator {
                                    atoms!(&$($mut)? operator.neutral)
                                }
                            }
                        }
                    }
                }
            }
        }
    };
    (@store mut ; $place:expr, $value:expr) => { $place = $value };
    (@store ; $place:expr, $value:expr) => { { $value; } };
}

operand_visitor!(read_operands);
operand_visitor!(replace_operands, mut);

/// A nested body, with the variables that its operation binds for it.
pub struct Region<'a> {
    pub binders: Vars,
    pub body: &'a Body,
}

impl Op {
    /// Leaves out what only its regions use.
    pub fn for_each_operand(&self, mut visit: impl FnMut(Atom)) {
        read_operands(self, &mut |atom| {
            visit(atom);
            atom
        });
    }

    /// Leaves the regions alone.
    pub fn replace_operands(&mut self, mut replace: impl FnMut(Atom) -> Atom) {
        replace_operands(self, &mut replace);
    }

    pub fn substitute(&self, mut replace: impl FnMut(Atom) -> Atom) -> Op {
        // Most statements are arithmetic.
        if let Op::Prim(op, args) = self {
            return Op::Prim(*op, crate::mapped(args, &mut replace));
        }
        let mut op = self.clone();
        op.replace_operands(replace);
        op
    }

    /// Visits the bodies of [`Op::regions`] in order, until the test holds of one.
    pub fn any_body<'a>(&'a self, mut test: impl FnMut(&'a Body) -> bool) -> bool {
        match self {
            Op::Branch(branch) => branch.arms.iter().any(test),
            Op::Loop(repeat) => test(&repeat.body),
            Op::Soac(soac) => {
                let mut stage = |body: &'a Body, outputs: &'a [Output]| {
                    test(body) || outputs.iter().filter_map(Output::operator).any(|operator| test(&operator.body))
                };
                stage(&soac.body, &soac.outputs)
                    || soac.epilogue.as_ref().is_some_and(|it| stage(&it.body, &it.outputs))
            }
            _ => false,
        }
    }

    pub fn for_each_body<'a>(&'a self, mut visit: impl FnMut(&'a Body)) {
        self.any_body(|body| {
            visit(body);
            false
        });
    }

    pub fn has_regions(&self) -> bool {
        matches!(self, Op::Branch(_) | Op::Loop(_) | Op::Soac(_))
    }

    #[inline]
    pub fn regions(&self) -> Vec<Region<'_>> {
        if self.has_regions() { self.own_regions() } else { Vec::new() }
    }

    fn own_regions(&self) -> Vec<Region<'_>> {
        match self {
            Op::Branch(branch) => branch.arms.iter().map(|body| Region { binders: Vars::new(), body }).collect(),
            Op::Loop(repeat) => {
                let mut binders = Vars::from_slice(&repeat.params);
                if let LoopForm::For { index, .. } = repeat.form {
                    binders.push(index);
                }
                vec![Region { binders, body: &repeat.body }]
            }
            Op::Soac(soac) => soac.regions(),
            _ => Vec::new(),
        }
    }

    /// Visits each variable that the operation binds for its regions, once.
    pub fn for_each_binder(&mut self, mut visit: impl FnMut(&mut Var)) {
        match self {
            Op::Loop(repeat) => {
                repeat.params.iter_mut().for_each(&mut visit);
                if let LoopForm::For { index, .. } = &mut repeat.form {
                    visit(index);
                }
            }
            Op::Soac(soac) => {
                soac.space.iter_mut().for_each(|axis| visit(&mut axis.index));
                let (params, later) = soac.epilogue.as_mut().map(|it| (&mut it.params, &mut it.outputs)).unzip();
                params.into_iter().flatten().for_each(&mut visit);
                for output in soac.outputs.iter_mut().chain(later.into_iter().flatten()) {
                    output.operator_mut().into_iter().flat_map(|operator| &mut operator.params).for_each(&mut visit);
                    match output {
                        Output::Accumulate(accumulator) => visit(&mut accumulator.handle),
                        Output::Relay(relay) => visit(&mut relay.handle),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    /// The bodies of [`Op::regions`], in the same order.
    pub fn bodies_mut(&mut self) -> Vec<&mut Body> {
        match self {
            Op::Branch(branch) => branch.arms.iter_mut().collect(),
            Op::Loop(repeat) => vec![&mut repeat.body],
            Op::Soac(soac) => {
                let later = soac.epilogue.as_mut().map(|epilogue| (&mut epilogue.body, &mut epilogue.outputs));
                let mut bodies = Vec::new();
                for (body, outputs) in [(&mut soac.body, &mut soac.outputs)].into_iter().chain(later) {
                    bodies.push(body);
                    bodies.extend(outputs.iter_mut().filter_map(Output::operator_mut).map(|it| &mut it.body));
                }
                bodies
            }
            _ => Vec::new(),
        }
    }
}

impl Soac {
    pub fn regions(&self) -> Vec<Region<'_>> {
        let indices = |axes: usize| -> Vars { crate::mapped(&self.space[..axes], |axis| axis.index) };
        let later = self.epilogue.as_ref().map(|it| (&it.params[..], &it.body, &it.outputs));
        let mut regions = Vec::new();
        for (params, body, outputs) in [(&[][..], &self.body, &self.outputs)].into_iter().chain(later) {
            let handles = outputs.iter().filter_map(Output::handle);
            let mut binders = indices(self.space.len());
            params.iter().copied().chain(handles).for_each(|var| binders.push(var));
            regions.push(Region { binders, body });
            for output in outputs {
                let Some(operator) = output.operator() else { continue };
                let axes = if output.accumulator().is_some() { 0 } else { self.space.len() - 1 };
                let mut binders = indices(axes);
                operator.params.iter().for_each(|&param| binders.push(param));
                regions.push(Region { binders, body: &operator.body });
            }
        }
        regions
    }
}

impl Function {
    /// Visits every statement of the body at any depth, each before those inside it.
    pub fn walk<'a>(&'a self, body: &Body, visit: &mut impl FnMut(StmId, &'a Stm)) {
        for &id in &body.stms {
            self.walk_stm(id, visit);
        }
    }

    pub fn walk_stm<'a>(&'a self, id: StmId, visit: &mut impl FnMut(StmId, &'a Stm)) {
        let stm = &self[id];
        visit(id, stm);
        if stm.op.has_regions() {
            deep(|| stm.op.for_each_body(|body| self.walk(body, visit)));
        }
    }

    /// Whether any statement of the body, at any depth, passes the test.
    pub fn any_stm<'a>(&'a self, body: &Body, test: &mut impl FnMut(&'a Stm) -> bool) -> bool {
        body.stms.iter().any(|&id| test(&self[id]) || self[id].op.any_body(|inner| deep(|| self.any_stm(inner, test))))
    }

    /// The variables that describe `var`, and so are needed wherever it is.
    pub fn for_each_describer(&self, var: Var, mut visit: impl FnMut(Var)) {
        match &self[var].ty {
            Type::Array(_, shape) => shape.iter().filter_map(|size| size.as_var()).for_each(&mut visit),
            Type::Scalar(_) | Type::Token(_) | Type::Block(_) => return,
        }
        self.memory.get(var).into_iter().flat_map(|placement| placement.vars()).for_each(visit);
    }

    /// Visits each mention of a variable in the statement at any depth: as an operand, a check, a body's result, or in
    /// the description of what the statement binds.
    pub fn for_each_mention(&self, id: StmId, visit: &mut impl FnMut(Var)) {
        self.walk_stm(id, &mut |_, stm| {
            stm.op.for_each_operand(|atom| atom.as_var().into_iter().for_each(&mut *visit));
            stm.checks.iter().copied().for_each(&mut *visit);
            stm.results.iter().for_each(|&var| self.for_each_describer(var, &mut *visit));
            if !stm.op.has_regions() {
                return;
            }
            for region in stm.op.regions() {
                region.binders.iter().for_each(|&var| self.for_each_describer(var, &mut *visit));
                region.body.results.iter().filter_map(|atom| atom.as_var()).for_each(&mut *visit);
            }
        });
    }

    /// What these statements and results need from outside, in order of first use, each after its own describers.
    pub fn free_vars(&self, stms: &[StmId], results: &[Atom]) -> Vec<Var> {
        let mut seen = FxHashSet::default();
        for &id in stms {
            self.walk_stm(id, &mut |_, stm| {
                seen.extend(stm.results.iter().copied());
                seen.extend(stm.op.regions().into_iter().flat_map(|region| region.binders));
            });
        }
        let mut free = Vec::new();
        let mut note = |var: Var| {
            if seen.insert(var) {
                self.for_each_describer(var, |describer| free.extend(seen.insert(describer).then_some(describer)));
                free.push(var);
            }
        };
        stms.iter().for_each(|&id| self.for_each_mention(id, &mut note));
        results.iter().filter_map(|atom| atom.as_var()).for_each(note);
        free
    }
}
