//! Copies a function as a round says.

use lens_ir::{
    Args, Atom, Attrs, Axis, Body, Copier, Epilogue, Level, Op, Origin, Output, Rewrite, Soac, Stm, Subscript, Var,
    taken,
};
use rustc_hash::FxHashMap;

use super::Round;
use super::merge::Member;
use super::pull::inner_stm;
use crate::simplify::uncoerced;

pub(super) fn fuse_by<'c>(round: &'c Round, copier: &'c Copier<'c>) -> Vec<Atom> {
    let (elements, pulled, readers) = Default::default();
    Emitter { copier, round, elements, pulled, readers }.function()
}

struct Emitter<'c> {
    copier: &'c Copier<'c>,
    round: &'c Round,
    /// While a merged SOAC is built: its members' results, at the current point.
    elements: FxHashMap<Var, Atom>,
    /// The latest element computed of each pulled array, and its index.
    pulled: FxHashMap<Var, (Args, Atom)>,
    /// For the index of each pulled map, the origin of the latest read that it has replaced.
    readers: FxHashMap<Var, Origin>,
}

/// A member's body or its epilogue, as a part of the merged SOAC.
struct Part<'c> {
    member: &'c Stm,
    axis: Axis,
    params: &'c [Var],
    body: &'c Body,
    outputs: &'c [Output],
    /// What the outputs become: the member's results, or its epilogue's parameters.
    gives: &'c [Var],
}

impl<'c> Rewrite<'c> for Emitter<'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self.copier
    }

    fn body(&mut self, body: &'c Body) -> Vec<Atom> {
        match body.stms.first().and_then(|first| self.round.schedules.get(first)) {
            Some(groups) => groups.iter().for_each(|group| match group[..] {
                [only] => self.single(only.stm),
                _ => self.merged(group),
            }),
            None => body.stms.iter().for_each(|&id| self.single(id)),
        }
        self.copier.results(body)
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let Op::Index { array, slice } = &stm.op else { return self.copy(stm) };
        let b = self.copier.builder;
        // The reader picks the address of a pulled map's input, and would have paid for a read without fusion too.
        let reader = slice.first().and_then(|first| self.readers.get(&first.as_fixed()?.as_var()?));
        let origin = reader.map_or(b.origin(), |&reader| b.tables().origins.merge(reader, stm.origin));
        vec![b.at(origin, || self.read(array, slice))]
    }
}

impl<'c> Emitter<'c> {
    fn read(&mut self, array: &Var, slice: &[Subscript]) -> Atom {
        let (copier, b) = (self.copier, self.copier.builder);
        let slice: Vec<Subscript> = slice.iter().map(|&subscript| copier.subscript(subscript)).collect();
        match (self.elements.get(array), copier.old.def(*array)) {
            (Some(&element), _) => b.index(element, slice[1..].iter().copied()),
            _ if self.round.pulls.depths.contains_key(array) => self.pull(*array, &slice),
            (_, Some(Stm { op: Op::Reshape { array: source, shape }, checks, .. }))
                if self.round.pulls.depths.contains_key(source) =>
            {
                let index: Args = slice.iter().filter_map(|subscript| subscript.as_fixed()).collect();
                let index = b.reshaped_index(&index, &copier.atoms(shape), &copier.shape(*source));
                let slice: Vec<Subscript> = index.into_iter().map(Subscript::Fix).collect();
                b.checked(&copier.atoms(checks), || self.pull(*source, &slice))
            }
            _ => b.index(copier.atom(*array), slice),
        }
    }

    fn single(&mut self, id: lens_ir::StmId) {
        let (copier, stm) = (self.copier, &self.copier.old[id]);
        if !self.round.pulls.contains(id) {
            copier.in_place_of(stm, || self.stm(stm));
        }
    }

    fn merged(&mut self, members: &[Member]) {
        let (copier, b) = (self.copier, self.copier.builder);
        let (mut early, mut late) = (Vec::new(), Vec::new());
        let mut combines = false;
        let (mut origin, mut attrs, mut checks) = (Origin::NONE, Attrs::empty(), Vec::new());
        for member in members {
            let stm = &copier.old[member.stm];
            let Op::Soac(soac) = &stm.op else { unreachable!("only SOACs merge") };
            let part =
                |params, body, outputs, gives| Part { member: stm, axis: soac.space[0], params, body, outputs, gives };
            match &soac.epilogue {
                Some(epilogue) => {
                    early.push(part(&[], &soac.body, &soac.outputs, &epilogue.params));
                    late.push(part(&epilogue.params, &epilogue.body, &epilogue.outputs, &stm.results));
                }
                None => if member.is_late { &mut late } else { &mut early }.push(part(
                    &[],
                    &soac.body,
                    &soac.outputs,
                    &stm.results,
                )),
            }
            // The last member names the whole, unless it only maps and another decides what kind of SOAC this is.
            let (first, second) = if soac.is_map() && combines { (origin, stm.origin) } else { (stm.origin, origin) };
            origin = b.tables().origins.merge(first, second);
            combines |= !soac.is_map();
            attrs |= stm.attrs;
            checks.extend(copier.atoms(&stm.checks));
        }

        let space = copier.space(&[early[0].axis]);
        let (outputs, body) = self.stage(&space, &early, &[], &[]);
        let mut results: Vec<Var> = early.iter().flat_map(|part| part.gives).copied().collect();
        let epilogue = (!late.is_empty()).then(|| {
            let declare = |(&old, &value): (&Var, &Atom)| b.declare(copier.old[old].name.clone(), b.ty(value));
            let params: Vec<Var> = results.iter().zip(&body.results).map(declare).collect();
            let (outputs, body) = self.stage(&space, &late, &results, &params);
            results.extend(late.iter().flat_map(|part| part.gives));
            Epilogue { params, body, outputs }
        });
        results.iter().for_each(|result| _ = self.elements.remove(result));
        let soac = Soac { level: Level::Unplaced, space, body, outputs, epilogue };
        let values = b.at(origin, || b.with_attrs(attrs, || b.checked_all(&checks, || b.soac(soac))));
        copier.bind_all(&results, &values);
    }

    /// The outputs and the body of parts in a row. An epilogue is handed the elements of `passed` as `params`, and stores
    /// them too, in case they are used outside.
    fn stage(&mut self, space: &[Axis], parts: &[Part<'c>], passed: &[Var], params: &[Var]) -> (Vec<Output>, Body) {
        let (copier, b) = (self.copier, self.copier.builder);
        let mut outputs = vec![Output::Map; params.len()];
        outputs.extend(parts.iter().flat_map(|part| self.copy_outputs(part.outputs, space)));
        let body = b.point_body(space, params, || {
            let mut results: Vec<Atom> = params.iter().map(|&param| param.into()).collect();
            self.elements.extend(passed.iter().copied().zip(results.clone()));
            for part in parts {
                copier.bind(part.axis.index, space[0].index);
                // An epilogue's parameter is an element already, so a read of it must keep all its subscripts.
                part.params
                    .iter()
                    .for_each(|param| copier.bind(*param, self.elements.remove(param).expect("an element")));
                let values = b.at(part.member.origin, || self.body(part.body));
                for ((output, values), (_, gives)) in
                    taken(part.outputs, &values).zip(lens_ir::given(part.outputs, part.gives))
                {
                    if *output == Output::Map {
                        self.elements.insert(gives[0], values[0]);
                    }
                }
                results.extend(values);
            }
            results
        });
        (outputs, body)
    }

    /// Computes a part of a pulled array here.
    fn pull(&mut self, array: Var, slice: &[Subscript]) -> Atom {
        let (copier, b) = (self.copier, self.copier.builder);
        let producer = copier.old.def(array).expect("a pulled array is a result");
        let depth = self.round.pulls.depths[&array];
        let index: Args = slice[..depth].iter().filter_map(|subscript| subscript.as_fixed()).collect();
        b.checked(&copier.atoms(&producer.checks), || match &producer.op {
            Op::Concat { arrays, .. } => self.read_concatenated(arrays, index[0], &slice[1..]),
            _ => {
                if !self.pulled.get(&array).is_some_and(|(at, element)| *at == index && b.in_scope(*element)) {
                    let elements = self.evaluate(producer, &index);
                    self.pulled.extend(
                        producer.results.iter().zip(elements).map(|(&it, element)| (it, (index.clone(), element))),
                    );
                }
                b.index(self.pulled[&array].1, slice[depth..].iter().copied())
            }
        })
    }

    /// The elements of a nest of maps at one index.
    fn evaluate(&mut self, map: &'c Stm, index: &[Atom]) -> Vec<Atom> {
        let (copier, old) = (self.copier, self.copier.old);
        let Op::Soac(soac) = &map.op else { unreachable!("only maps are evaluated") };
        copier.bind(soac.space[0].index, index[0]);
        self.readers.insert(soac.space[0].index, copier.builder.origin());
        let Some(inner) = inner_stm(old, soac).filter(|_| index.len() > 1) else { return self.body(&soac.body) };
        let is_inner =
            |stm: &Stm| std::ptr::eq(stm, inner) || stm.op.viewed().is_some_and(|it| inner.results.contains(&it));
        old.stms_of(&soac.body).filter(|stm| !is_inner(stm)).for_each(|stm| copier.in_place_of(stm, || self.stm(stm)));
        let elements = copier.builder.checked_all(&copier.atoms(&inner.checks), || self.evaluate(inner, &index[1..]));
        let position = |&result: &Atom| inner.results.iter().position(|&it| uncoerced(old, result) == it.into());
        soac.body.results.iter().filter_map(position).map(|position| elements[position]).collect()
    }

    fn read_concatenated(&self, arrays: &[Var], index: Atom, rest: &[Subscript]) -> Atom {
        let (first, b) = (self.copier.atom(arrays[0]), self.copier.builder);
        let read = || b.index(first, [Subscript::Fix(index)].into_iter().chain(rest.iter().copied()));
        if arrays.len() == 1 {
            return read();
        }
        let later = || vec![self.read_concatenated(&arrays[1..], b.sub(index, b.length(first)), rest)];
        b.branch(b.lt(index, b.length(first)), || vec![read()], later)[0]
    }
}
