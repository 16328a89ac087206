//! From the adjoints of a reduction's or a scan's results to those of its operands, which are arrays of one length.
//!
//! The operator depends on nothing active but its operands. Each rule is parallel, and takes a few times the work of the
//! fold itself.

use lens_ir::{Atom, Operator, Output, Rewrite, Scalar, Subscript};

use super::Reverse;
use super::adjoints::{Place, Term};
use crate::ad::algebra::{fold, map, plus, read_all, zeros};
use crate::ad::subject::chosen;

impl<'c> Reverse<'c> {
    /// The adjoints of the left and the right operand's active components, for one application of the operator.
    fn pull_back(
        &mut self,
        operator: &'c Operator,
        left: &[Atom],
        right: &[Atom],
        seeds: &[Option<Atom>],
    ) -> [Vec<Atom>; 2] {
        let active = self.subject.activity.flags(operator.left());
        self.copier.bind_all(&operator.params, &[left, right].concat());
        self.nested(|this| {
            this.sweep(&operator.body, |_| seeds.iter().map(|seed| seed.map(Term::borrowed)).collect());
            [operator.left(), operator.right()]
                .map(|params| chosen(params, &active).map(|it| this.take_owned(Place::Var(it))).collect())
        })
    }

    /// Values for the active components, with the gaps filled in.
    fn spread(&self, operator: &Operator, values: Vec<Atom>) -> Vec<Option<Atom>> {
        let mut values = values.into_iter();
        operator.left().iter().map(|&param| self.subject.activity.has(param).then(|| values.next()).flatten()).collect()
    }

    /// The result is `before ⊕ x ⊕ after` for each operand `x`, and two scans give those.
    pub(super) fn reduction(
        &mut self,
        operator: &'c Operator,
        operands: &[Atom],
        adjoints: &[Option<Atom>],
    ) -> Vec<Option<Atom>> {
        let (mut copier, b) = (self.copier, self.copier.builder);
        let count = b.length(operands[0]);
        let neutral = copier.atoms(&operator.neutral);
        let mirrored = |i: Atom| b.sub(b.sub(count, 1), i);
        let forwards = b.operator(&[], neutral.clone(), false, |left, right| copier.apply(operator, left, right));
        let backwards = b.operator(&[], neutral.clone(), false, |left, right| copier.apply(operator, right, left));
        let prefixes = fold(b, count, Output::Scan(forwards), |i| read_all(b, operands, &[i]));
        let suffixes = fold(b, count, Output::Scan(backwards), |i| read_all(b, operands, &[mirrored(i)]));
        let before = |scanned: &[Atom], i: Atom| {
            b.branch(b.lt(0, i), || read_all(b, scanned, &[b.sub(i, 1)]), || neutral.clone())
        };
        let models: Vec<Atom> = chosen(&neutral, &self.subject.activity.flags(operator.left())).collect();
        let rows = map(b, count, |i| {
            let left = before(&prefixes, i);
            let own = read_all(b, operands, &[i]);
            let right = before(&suffixes, mirrored(i));
            let [of_prefix, _] = self.pull_back(operator, &copier.apply(operator, &left, &own), &right, adjoints);
            let [_, of_own] = self.pull_back(operator, &left, &own, &self.spread(operator, of_prefix));
            b.like(&models, of_own)
        });
        self.spread(operator, rows)
    }

    /// An operand of a running sum gets the adjoints of all prefixes from its own on.
    pub(super) fn running_sum(&mut self, operator: &'c Operator, adjoints: &[Option<Atom>]) -> Vec<Option<Atom>> {
        let (mut copier, b) = (self.copier, self.copier.builder);
        let count = b.length(*adjoints.iter().flatten().next().expect("an adjoint"));
        let nothing: Vec<Atom> = operator.neutral.iter().map(|&neutral| zeros(b, &copier.ty(neutral))).collect();
        let addition = b.operator(&[], nothing.clone(), true, |left, right| copier.apply(operator, left, right));
        let sums = fold(b, count, Output::Scan(addition), |i| {
            let mirrored = b.sub(b.sub(count, 1), i);
            adjoints
                .iter()
                .zip(&nothing)
                .map(|(adjoint, &zero)| adjoint.map_or(zero, |it| b.read(it, &[mirrored])))
                .collect()
        });
        let reversed = |sums| b.index(sums, [Subscript::Range { start: b.sub(count, 1), count, step: (-1).into() }]);
        adjoints.iter().zip(sums).map(|(adjoint, sums)| adjoint.map(|_| reversed(sums))).collect()
    }

    /// The whole adjoint of a prefix is its own plus a matrix times that of the next prefix. Such affine maps compose
    /// associatively, so a scan from the end solves the recurrence. The active components are scalars of one type.
    pub(super) fn scan(
        &mut self,
        operator: &'c Operator,
        operands: &[Atom],
        prefixes: &[Atom],
        adjoints: &[Option<Atom>],
    ) -> Vec<Option<Atom>> {
        let b = self.copier.builder;
        let active = self.subject.activity.flags(operator.left());
        let adjoints: Vec<Option<Atom>> = chosen(adjoints, &active).collect();
        let prim = b.prim_of(*adjoints.iter().flatten().next().expect("an adjoint"));
        let size = adjoints.len();
        let count = b.length(operands[0]);
        let (zero, one) = (Scalar::zero(prim).into(), Scalar::one(prim).into());
        let mirrored = |i: Atom| b.sub(b.sub(count, 1), i);

        // A map is its matrix column by column, then its constant term.
        let identity = (0..size * (size + 1)).map(|at| if at % size == at / size { one } else { zero }).collect();
        let composition = b.operator(&[], identity, false, |first, second| {
            let times = |vector: &[Atom], row: usize| {
                (0..size).fold(zero, |sum, k| plus(b, sum, b.mul(second[k * size + row], vector[k])))
            };
            let mut composed: Vec<Atom> =
                first.chunks(size).flat_map(|column| (0..size).map(|row| times(column, row))).collect();
            (size * size..composed.len()).for_each(|at| composed[at] = plus(b, composed[at], second[at]));
            composed
        });
        let solved = fold(b, count, Output::Scan(composition), |step| {
            let i = mirrored(step);
            let columns = || {
                let (prefix, next) = (read_all(b, prefixes, &[i]), read_all(b, operands, &[b.add(i, 1)]));
                let mut matrix = Vec::new();
                for component in (0..active.len()).filter(|&component| active[component]) {
                    let unit: Vec<Option<Atom>> =
                        (0..active.len()).map(|at| (at == component).then_some(one)).collect();
                    let [column, _] = self.pull_back(operator, &prefix, &next, &unit);
                    matrix.extend(column);
                }
                matrix
            };
            let mut map = b.branch(b.lt(0, step), columns, || vec![zero; size * size]);
            map.extend(adjoints.iter().map(|adjoint| adjoint.map_or(zero, |it| b.read(it, &[i]))));
            map
        });
        let rows = map(b, count, |i| {
            let whole = read_all(b, &solved[size * size..], &[mirrored(i)]);
            let through_operator = || {
                let earlier = read_all(b, prefixes, &[b.sub(i, 1)]);
                let seeds = self.spread(operator, whole.clone());
                let [_, of_own] = self.pull_back(operator, &earlier, &read_all(b, operands, &[i]), &seeds);
                of_own
            };
            b.branch(b.lt(0, i), through_operator, || whole.clone())
        });
        self.spread(operator, rows)
    }
}
