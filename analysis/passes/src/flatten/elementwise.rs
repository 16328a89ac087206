//! Operators on arrays that are a plain map over their operands, such as `map2 (+)`.
//!
//! Such an operator is one on scalars, applied in every *lane*. The lanes are independent, so they become more axes of
//! a reduction or scan, and more subscripts of a histogram.

use lens_ir::{Atom, Body, Builder, Function, Op, Operator, Rewrite, StmId, Subscript, Var};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) struct Elementwise {
    /// The variables that hold one element of an operand, each with the position of that parameter.
    pub reads: Vec<(Var, usize)>,
    /// What computes the results from those.
    pub stms: Vec<StmId>,
    pub results: Vec<Atom>,
    /// What the statements need from outside the operator.
    pub inputs: Vec<Var>,
}

impl Elementwise {
    pub fn of(function: &Function, operator: &Operator) -> Option<Elementwise> {
        let rank = function.ty(*operator.neutral.first()?).rank();
        if rank == 0 || operator.neutral.iter().any(|&neutral| function.ty(neutral).rank() != rank) {
            return None;
        }
        let mut finder = Finder {
            function,
            positions: operator.params.iter().enumerate().map(|(position, &param)| (param, position)).collect(),
            indices: Vec::new(),
            reads: Vec::new(),
            stms: Vec::new(),
        };
        let results = finder.descend(&operator.body, &operator.body.results, rank)?;
        let Finder { positions, indices, reads, stms, .. } = finder;
        let elements: FxHashSet<Var> = reads.iter().map(|read| read.0).collect();
        let mut inputs = function.free_vars(&stms, &results);
        inputs.retain(|var| !elements.contains(var));
        // Anything else that the operator binds is an operand, an index, or an array made from them.
        let outside: FxHashSet<Var> =
            function.free_vars(&operator.body.stms, &operator.body.results).into_iter().collect();
        let is_outside = |var: &Var| outside.contains(var) && !positions.contains_key(var) && !indices.contains(var);
        inputs.iter().all(is_outside).then_some(Elementwise { reads, stms, results, inputs })
    }

    /// Emits the operator for one lane.
    pub fn apply<'c>(&self, pass: &mut impl Rewrite<'c>, left: &[Atom], right: &[Atom]) -> Vec<Atom> {
        let (copier, operands) = (pass.copier(), [left, right].concat());
        self.reads.iter().for_each(|&(element, position)| copier.bind(element, operands[position]));
        for &id in &self.stms {
            copier.in_place_of(&copier.old[id], || pass.stm(&copier.old[id]));
        }
        copier.atoms(&self.results)
    }
}

/// The constant that an array is filled with.
pub(super) fn filler(function: &Function, array: Atom) -> Option<Atom> {
    match function.def(array)?.op {
        Op::Replicate { value: value @ Atom::Const(_), .. } => Some(value),
        _ => None,
    }
}

/// A scalar operator has one neutral element, so that of its elementwise form holds it everywhere.
pub(crate) fn any_element(b: &Builder, array: Atom) -> Atom {
    let shape = b.shape(array);
    let first = || vec![b.read(array, &vec![0.into(); shape.len()])];
    b.branch(b.lt(0, b.product(&shape)), first, || vec![b.scratch(b.prim_of(array), &[])])[0]
}

struct Finder<'f> {
    function: &'f Function,
    positions: FxHashMap<Var, usize>,
    /// Of the maps around the current body.
    indices: Vec<Var>,
    reads: Vec<(Var, usize)>,
    stms: Vec<StmId>,
}

impl Finder<'_> {
    /// The scalars that `arrays` are made of, if one map for each of `rank` dimensions makes them all.
    fn descend(&mut self, body: &Body, arrays: &[Atom], rank: usize) -> Option<Vec<Atom>> {
        let function = self.function;
        for &id in &body.stms {
            let stm = &function[id];
            match self.operand_read(&stm.op) {
                Some(position) => self.reads.push((stm.results[0], position)),
                None if stm.results.iter().all(|&result| function.ty(result).is_scalar()) => self.stms.push(id),
                None => {}
            }
        }
        if rank == 0 {
            return Some(arrays.to_vec());
        }
        let arrays: Vec<Var> = arrays.iter().map(|array| self.uncoerced(array.var())).collect();
        let map = function.def(arrays[0])?;
        let Op::Soac(soac) = &map.op else { return None };
        if !soac.is_map() || soac.epilogue.is_some() {
            return None;
        }
        let row = |array: &Var| Some(soac.body.results[map.results.iter().position(|result| result == array)?]);
        let rows: Vec<Atom> = arrays.iter().map(row).collect::<Option<_>>()?;
        self.indices.push(soac.space[0].index);
        self.descend(&soac.body, &rows, rank - 1)
    }

    /// The operand whose element in the current lane this reads.
    fn operand_read(&self, op: &Op) -> Option<usize> {
        let Op::Index { array, slice } = op else { return None };
        let lane = self.indices.iter().map(|&index| Subscript::Fix(index.into()));
        self.positions.get(array).copied().filter(|_| slice.iter().copied().eq(lane))
    }

    fn uncoerced(&self, array: Var) -> Var {
        match self.function.def(array).map(|stm| &stm.op) {
            Some(&(Op::Coerce { array: source, .. } | Op::Use(Atom::Var(source)))) => self.uncoerced(source),
            _ => array,
        }
    }
}
