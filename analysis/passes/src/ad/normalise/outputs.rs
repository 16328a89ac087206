//! The outputs of a SOAC that a mode has no rule for.

use lens_ir::{
    Accumulator, Atom, Body, Function, Level, Mode, Op, Operator, Output, Permutation, PrimOp, Rewrite, Soac, Stm,
    Type, Var, given, taken,
};

use super::Normaliser;
use crate::ad::algebra::{fold, idle_token, is_sum, nest, read_all};
use crate::flatten::Elementwise;

/// The adjoint of a scan is a scan of matrices with as many rows and columns as it has active components.
const WIDEST_SCAN: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Keep,
    /// An output for each component.
    Split,
    /// A reduction with this operation finds the index of its result.
    Search(PrimOp),
    /// The body's values are stored, for a histogram or a scan of its own.
    Detach,
    /// The whole SOAC becomes a loop.
    Sequential,
}

/// The write that a body's last token comes from, if that is its only one.
pub(in crate::ad) fn only_write<'f>(function: &'f Function, accumulator: &Accumulator, last: Atom) -> Option<&'f Stm> {
    function.def(last).filter(|stm| matches!(stm.op, Op::Write { token, .. } if token == accumulator.handle))
}

/// The operation, if the operator is just `min` or `max`.
pub(super) fn extremum(function: &Function, operator: &Operator) -> Option<PrimOp> {
    operator
        .component_op(function, 0)
        .filter(|op| operator.neutral.len() == 1 && matches!(op, PrimOp::Min | PrimOp::Max))
}

/// The operation of each component, if there are several and each has one.
pub(super) fn components(function: &Function, operator: &Operator) -> Option<Vec<PrimOp>> {
    let count = Some(operator.neutral.len()).filter(|&count| count > 1)?;
    (0..count).map(|component| operator.component_op(function, component)).collect()
}

impl<'c> Normaliser<'c> {
    pub(super) fn needs_other_outputs(&self, soac: &Soac, results: &[Var]) -> bool {
        self.treatments(soac, results).iter().any(|&treatment| treatment != Treatment::Keep)
    }

    fn treatments(&self, soac: &Soac, results: &[Var]) -> Vec<Treatment> {
        let shares = taken(&soac.outputs, &soac.body.results).zip(given(&soac.outputs, results));
        shares.map(|((output, values), (_, results))| self.treatment(output, values, results)).collect()
    }

    fn treatment(&self, output: &Output, values: &[Atom], results: &[Var]) -> Treatment {
        let (old, operator) = (self.copier.old, output.operator());
        let active: Vec<Var> = results.iter().copied().filter(|&result| self.activity.has(result)).collect();
        let is_simple = |accumulator| only_write(old, accumulator, values[0]).is_some();
        let adds = operator.is_some_and(|it| is_sum(old, it));
        let extremum = operator.and_then(|it| extremum(old, it));
        match (output, extremum) {
            _ if active.is_empty() => Treatment::Keep,
            (Output::Reduce(_), Some(op)) => Treatment::Search(op),
            (Output::Accumulate(accumulator), Some(_)) if is_simple(accumulator) => Treatment::Detach,
            _ if self.mode == Mode::Forward => Treatment::Keep,
            (Output::Map | Output::Concat(_) | Output::Relay(_), _) => Treatment::Keep,
            (Output::Reduce(_) | Output::Accumulate(_), _) if adds => Treatment::Keep,
            (Output::Accumulate(accumulator), _) if !is_simple(accumulator) => Treatment::Sequential,
            (Output::Accumulate(_), _) if operator.is_some() => Treatment::Detach,
            (Output::Accumulate(_), _) => Treatment::Keep,
            (Output::Reduce(operator) | Output::Scan(operator), _) if self.sees_active_value(operator) => {
                Treatment::Sequential
            }
            _ if adds => Treatment::Keep,
            (Output::Reduce(operator) | Output::Scan(operator), _) if components(old, operator).is_some() => {
                Treatment::Split
            }
            (Output::Reduce(_), _) => Treatment::Keep,
            (Output::Scan(operator), _) if Elementwise::of(old, operator).is_some() => Treatment::Detach,
            (Output::Scan(_), _) => {
                let is_alike =
                    |&result: &Var| old.ty(result).rank() == 1 && old.ty(result).prim() == old.ty(active[0]).prim();
                if active.len() <= WIDEST_SCAN && active.iter().all(is_alike) {
                    Treatment::Keep
                } else {
                    Treatment::Sequential
                }
            }
        }
    }

    /// Besides its operands.
    fn sees_active_value(&self, operator: &Operator) -> bool {
        let free =
            self.copier.old.free_vars(&operator.body.stms, &[&operator.body.results[..], &operator.neutral].concat());
        free.into_iter().any(|var| self.activity.has(var) && !operator.params.contains(&var))
    }

    pub(super) fn soac(&mut self, old: &'c Soac, results: &[Var]) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let treatments = self.treatments(old, results);
        if treatments.contains(&Treatment::Sequential) {
            return self.as_loop(old);
        }
        let space = copier.space(&old.space);
        let shares = || taken(&old.outputs, &old.body.results).zip(treatments.iter().copied());
        let outputs: Vec<Vec<Output>> =
            shares().map(|((output, _), treatment)| self.new_outputs(output, treatment, &space)).collect();
        let point = || {
            self.body(&old.body);
            shares()
                .flat_map(|((output, values), treatment)| self.new_values(output, values, treatment, space[0].index))
                .collect()
        };
        let body = copier.with_relays_closed(&old.outputs, || b.point_body(&space, &[], point));
        let all = b.soac(Soac { level: Level::Unplaced, space, body, outputs: outputs.concat(), epilogue: None });

        let mut rest = &all[..];
        let mut take =
            |outputs: &Vec<Output>| rest.split_off(..outputs.iter().map(Output::gives).sum()).expect("every result");
        let made: Vec<&[Atom]> = outputs.iter().map(&mut take).collect();
        let stored =
            |value: Atom| shares().position(|(share, _)| share == (&Output::Map, &[value][..])).map(|at| made[at][0]);
        let mut finals = Vec::new();
        for (((output, values), treatment), &made) in shares().zip(&made) {
            match (treatment, output) {
                (Treatment::Search(_), _) => {
                    finals.push(self.winner(old, values[0], stored(values[0]), made[1], output))
                }
                (Treatment::Detach, Output::Accumulate(accumulator)) => {
                    finals.extend(self.histogram(accumulator, made))
                }
                (Treatment::Detach, Output::Scan(operator)) => finals.extend(self.scan_lanes(operator, made)),
                _ => finals.extend(made),
            }
        }
        finals
    }

    fn new_outputs(&mut self, old: &'c Output, treatment: Treatment, space: &[lens_ir::Axis]) -> Vec<Output> {
        let (copier, b) = (self.copier, self.copier.builder);
        match (treatment, old) {
            (Treatment::Split, Output::Reduce(operator)) => {
                self.split(operator).into_iter().map(Output::Reduce).collect()
            }
            (Treatment::Split, Output::Scan(operator)) => self.split(operator).into_iter().map(Output::Scan).collect(),
            (Treatment::Search(op), Output::Reduce(operator)) => {
                // The neutral element comes before all others, and of two equal values the earlier wins.
                let neutral = vec![copier.atom(operator.neutral[0]), (-1).into()];
                let search = b.operator(&[], neutral, true, |left, right| {
                    let best = b.prim(op, &[left[0], right[0]]);
                    let is_tie = b.eq(left[0], right[0]);
                    let earlier = b.min(left[1], right[1]);
                    let better = b.select(b.eq(right[0], best), right[1], left[1]);
                    vec![best, b.select(is_tie, earlier, better)]
                });
                vec![Output::Reduce(search)]
            }
            (Treatment::Detach, Output::Accumulate(accumulator)) => {
                copier.bind(accumulator.handle, idle_token(b));
                vec![Output::Map; accumulator.rank + accumulator.dests.len()]
            }
            (Treatment::Detach, _) => vec![Output::Map; old.takes()],
            _ => self.copy_outputs(std::slice::from_ref(old), space),
        }
    }

    pub(super) fn split(&self, operator: &Operator) -> Vec<Operator> {
        let (copier, b) = (self.copier, self.copier.builder);
        let ops = components(copier.old, operator).expect("independent components");
        let single = |(op, &neutral): (PrimOp, &Atom)| {
            b.operator(&[], vec![copier.atom(neutral)], op.is_commutative(), |x, y| vec![b.prim(op, &[x[0], y[0]])])
        };
        ops.into_iter().zip(&operator.neutral).map(single).collect()
    }

    fn new_values(&self, output: &Output, old: &[Atom], treatment: Treatment, index: Var) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let values = copier.results(&Body { stms: Vec::new(), results: old.to_vec() });
        match (treatment, output) {
            (Treatment::Search(_), _) => vec![values[0], index.into()],
            (Treatment::Detach, Output::Accumulate(accumulator)) => {
                let write = only_write(copier.old, accumulator, old[0]).expect("one write");
                let Op::Write { index, values, .. } = &write.op else { unreachable!("a write") };
                let row =
                    |(&value, &dest): (&Atom, &Var)| b.coerce(copier.atom(value), &copier.shape(dest)[index.len()..]);
                let written = || {
                    copier
                        .atoms(index)
                        .into_iter()
                        .chain(values.iter().zip(&accumulator.dests).map(row))
                        .collect::<Vec<_>>()
                };
                b.checked_all(&copier.atoms(&write.checks), written)
            }
            (Treatment::Detach, Output::Scan(operator)) => b.like(&copier.atoms(&operator.neutral), values),
            _ => values,
        }
    }

    /// What the body gives at the point that a search has found, so that the other points need no derivative.
    fn winner(&mut self, soac: &'c Soac, value: Atom, stored: Option<Atom>, point: Atom, output: &Output) -> Atom {
        let (copier, b) = (self.copier, self.copier.builder);
        let neutral = copier.atoms(&output.operator().expect("a reduction").neutral);
        let found = || {
            if let Some(array) = stored {
                return vec![b.read(array, &[point])];
            }
            // A copier of its own, in which the body's writes go nowhere.
            let scope = lens_ir::Copier::new(copier.old, b);
            for var in copier.old.free_vars(&soac.body.stms, &[value]) {
                match copier.old.ty(var) {
                    Type::Token(handle) => {
                        let token = scope.lookup(*handle).unwrap_or_else(|| idle_token(b));
                        [*handle, var].into_iter().for_each(|var| scope.bind(var, token));
                    }
                    _ if var == soac.space[0].index => scope.bind(var, point),
                    _ => scope.bind(var, copier.atom(var)),
                }
            }
            let mut plain = &scope;
            copier.old.stms_of(&soac.body).for_each(|stm| scope.in_place_of(stm, || plain.copy(stm)));
            vec![scope.atom(value)]
        };
        b.branch(b.le(0, point), found, || neutral)[0]
    }

    /// A scan of scalars for each lane of an elementwise operator.
    fn scan_lanes(&mut self, operator: &'c Operator, arrays: &[Atom]) -> Vec<Atom> {
        let (mut copier, b) = (self.copier, self.copier.builder);
        let lanes = Elementwise::of(copier.old, operator).expect("lanes");
        let neutral = copier.atoms(&operator.neutral);
        let shape = b.shape(arrays[0]);
        let scans = nest(b, &shape[1..], &mut |lane| {
            let neutral = read_all(b, &neutral, lane);
            let scalar = b.operator(&[], neutral, false, |left, right| lanes.apply(&mut copier, left, right));
            fold(b, shape[0], Output::Scan(scalar), |i| read_all(b, arrays, &[&[i], lane].concat()))
        });
        let order: Permutation = [shape.len() - 1].into_iter().chain(0..shape.len() - 1).collect();
        scans.into_iter().map(|scanned| b.rearrange(scanned, &order)).collect()
    }
}
