//! Moves each reader into its producer, as a [`Plan`] says.

use itertools::Itertools;
use lens_ir::{
    Atom, Attrs, Body, Epilogue, Loop, LoopForm, Op, Origins, Output, PrimOp, Soac, Stm, StmId, Subscript, Type, Var,
    given,
};

use super::{Join, Plan, Sources, elements, last_producer};
use crate::edit::{Edit, Editor, Renaming, take_op};
use crate::memory::substitute_in;

pub(super) struct Joiner<'f> {
    pub editor: Editor<'f>,
    pub origins: &'f mut Origins,
    pub plan: Plan,
}

/// The reader's body, and for each of its reshaped arrays what one point of the producer gives.
struct Visit<'a> {
    reader: &'a Soac,
    elements: Renaming,
}

impl<'f> Edit<'f> for Joiner<'f> {
    fn editor(&mut self) -> &mut Editor<'f> {
        &mut self.editor
    }

    fn body(&mut self, body: &mut Body) {
        let old = std::mem::take(&mut body.stms);
        let order = old.first().and_then(|first| self.plan.orders.remove(first)).unwrap_or(old);
        self.append(body, |joiner, _| {
            for id in order {
                let Some(Join { producer, sources, checks }) = joiner.plan.joins.remove(&id) else {
                    joiner.stms(vec![id]);
                    continue;
                };
                joiner.editor.function.stms[id].checks.extend(checks);
                joiner.join(producer, id, &sources);
            }
        });
    }

    fn stm(&mut self, _: StmId, op: &mut Op) {
        if !matches!(op, Op::Soac(_)) {
            self.regions(op);
        }
    }
}

impl Joiner<'_> {
    /// Emits statements that bind the results of both.
    fn join(&mut self, producer: StmId, reader: StmId, sources: &Sources) {
        match take_op(self.editor.function, producer) {
            Op::Soac(kernel) => self.join_kernel(producer, *kernel, reader, sources),
            mut choice => {
                let (own, added) = [producer, reader].map(|id| self.editor.function[id].results.clone()).into();
                choice.bodies_mut().into_iter().for_each(|arm| self.join_version(arm, &own, reader, sources));
                self.editor.function.stms[producer].op = choice;
                self.editor.prepend_results(producer, &added);
                self.editor.keep(producer);
            }
        }
    }

    /// The reader's results go in front.
    fn join_version(&mut self, arm: &mut Body, results: &[Var], reader: StmId, sources: &Sources) {
        let (last, sources) = last_producer(self.editor.function, arm, results, sources).expect("it can lead");
        let from_last = arm.stms.split_off(arm.stms.iter().position(|&id| id == last).expect("it is in the arm"));
        let mut own = Body::default();
        self.append(&mut own, |joiner, _| joiner.editor.duplicate(reader, &mut Renaming::default()));
        self.append(arm, |joiner, results| {
            joiner.join(last, own.stms[0], &sources);
            from_last[1..].iter().for_each(|&id| joiner.editor.keep(id));
            results.splice(0..0, joiner.editor.function[own.stms[0]].results.iter().map(|&result| result.into()));
        });
    }

    fn join_kernel(&mut self, producer: StmId, mut kernel: Soac, reader: StmId, sources: &Sources) {
        let [producer, reader] = [producer, reader].map(|id| self.editor.function[id].clone());
        let Op::Soac(follower) = &reader.op else { unreachable!("a reader is a kernel") };
        self.editor.origin = reader.origin;
        if !kernel.is_map() && kernel.epilogue.is_none() {
            kernel.epilogue = Some(self.storing_epilogue(&kernel.body));
        }
        let by_source = elements(&kernel, &producer.results);
        let visit =
            Visit { reader: follower, elements: sources.iter().map(|(&view, it)| (view, by_source[it])).collect() };
        let row = self.editor.function.shape(*visit.elements.values().next().expect("it reads one")).to_vec();

        let Soac { space, body, outputs, epilogue, .. } = &mut kernel;
        let (body, outputs) = epilogue.as_mut().map_or((body, outputs), |it| (&mut it.body, &mut it.outputs));
        self.append(body, |joiner, results| {
            let number = space.iter().fold(0.into(), |outer, axis| joiner.position(outer, axis.width, axis.index));
            results.extend(joiner.visit_row(&visit, number, &row));
        });
        outputs.extend(follower.outputs.iter().cloned());
        self.bind_results(&producer, &reader, kernel, &row);
    }

    /// One that stores all that a scan gives.
    fn storing_epilogue(&mut self, scanned: &Body) -> Epilogue {
        let declare = |&value: &Atom| self.editor.declare("", self.editor.function.ty(value).clone());
        let params = scanned.results.iter().map(declare).collect_vec();
        let body = Body { stms: Vec::new(), results: params.iter().map(|&param| param.into()).collect() };
        Epilogue { outputs: vec![Output::Map; params.len()], params, body }
    }

    fn position(&mut self, outer: Atom, width: Atom, index: Var) -> Atom {
        if outer == 0.into() {
            return index.into();
        }
        let first = self.editor.prim(PrimOp::Mul, [outer, width]);
        self.editor.prim(PrimOp::Add, [first, index.into()])
    }

    /// Runs the reader on all that the point with this number gives, which has the shape `row`. Gives a value for each
    /// of the reader's outputs.
    fn visit_row(&mut self, visit: &Visit, number: Atom, row: &[Atom]) -> Vec<Atom> {
        if row.is_empty() {
            return self.visit_element(visit, number, &[]);
        }
        let start = |(output, &value): (&Output, &Atom)| match output.accumulator() {
            Some(accumulator) => Atom::from(accumulator.handle),
            None => {
                let prim = self.editor.function.ty(value).prim();
                self.editor.emit("", Op::Scratch { prim, shape: row.into() }).into()
            }
        };
        let state = visit.reader.outputs.iter().zip(&visit.reader.body.results).map(start).collect();
        self.loop_over(visit, number, row, &mut Vec::new(), state)
    }

    /// The loops carry the token of each accumulator, and the row of each mapped result.
    fn loop_over(
        &mut self,
        visit: &Visit,
        number: Atom,
        row: &[Atom],
        at: &mut Vec<Atom>,
        state: Vec<Atom>,
    ) -> Vec<Atom> {
        let Some(&count) = row.get(at.len()) else { return self.step(visit, number, at, &state) };
        let index = self.editor.declare("", Type::I64);
        let mut declare =
            || state.iter().map(|&it| self.editor.declare("", self.editor.function.ty(it).clone())).collect_vec();
        let (params, results, mut body) = (declare(), declare(), Body::default());
        at.push(index.into());
        self.append(&mut body, |joiner, next| {
            let (number, state) = (joiner.position(number, count, index), params.iter().map(|&it| it.into()).collect());
            *next = joiner.loop_over(visit, number, row, at, state);
        });
        let repeat = Loop { params, inits: state, form: LoopForm::For { index, count }, body };
        let id = self.editor.bind(&results, Op::Loop(Box::new(repeat)));
        self.editor.function.stms[id].attrs.set(Attrs::INDEPENDENT, visit.reader.is_map() && at.len() == row.len());
        at.pop();
        results.into_iter().map(Atom::from).collect()
    }

    fn step(&mut self, visit: &Visit, number: Atom, at: &[Atom], state: &[Atom]) -> Vec<Atom> {
        let (outputs, mut reader) = (visit.reader.outputs.iter().zip(state), visit.reader.clone());
        let tokens = outputs.clone().filter_map(|(output, &token)| Some((output.accumulator()?.handle, token)));
        substitute_in(self.editor.function, &mut reader.body, &tokens.collect());
        let values = self.visit_element(&Visit { reader: &reader, elements: visit.elements.clone() }, number, at);
        let next = |((output, &state), value): ((&Output, &Atom), Atom)| match output {
            Output::Map => {
                let slice = at.iter().copied().map(Subscript::Fix).collect();
                self.editor.emit("", Op::Update { array: state.var(), slice, value }).into()
            }
            _ => value,
        };
        outputs.zip(values).map(next).collect()
    }

    /// Emits the reader's body for the element at these indices of the producer's row.
    fn visit_element(&mut self, visit: &Visit, number: Atom, at: &[Atom]) -> Vec<Atom> {
        let (Soac { space, body, .. }, mut reads) = (visit.reader, Vec::new());
        self.editor.bind(&[space[0].index], Op::Use(number));
        self.editor.function.walk(body, &mut |id, stm| {
            reads.extend(stm.op.viewed().and_then(|view| visit.elements.get(&view)).map(|&element| (id, element)));
        });
        for (id, element) in reads {
            self.editor.function.stms[id].op = match at {
                [] => Op::Use(element),
                _ => Op::Index { array: element.var(), slice: at.iter().copied().map(Subscript::Fix).collect() },
            };
        }
        body.stms.iter().for_each(|&id| self.editor.keep(id));
        body.results.clone()
    }

    /// What the reader maps now has the producer's shape, and so is reshaped afterwards.
    fn bind_results(&mut self, producer: &Stm, reader: &Stm, kernel: Soac, row: &[Atom]) {
        let Op::Soac(follower) = &reader.op else { unreachable!("a reader is a kernel") };
        let (mut results, mut mapped) = (producer.results.to_vec(), Vec::new());
        for (output, own) in given(&follower.outputs, &reader.results) {
            if *output == Output::Map {
                let shape = kernel.widths().iter().chain(row).copied().collect();
                let ty = Type::Array(self.editor.function.ty(own[0]).prim(), shape);
                let whole = self.editor.declare(self.editor.function[own[0]].name.clone(), ty);
                results.push(whole);
                mapped.push((own[0], whole));
            } else {
                results.extend(own);
            }
        }
        self.editor.origin = self.origins.merge(reader.origin, producer.origin);
        let id = self.editor.bind(&results, Op::Soac(Box::new(kernel)));
        self.editor.function.stms[id].checks = producer.checks.iter().chain(&reader.checks).copied().unique().collect();
        self.editor.origin = reader.origin;
        for (flat, array) in mapped {
            self.editor.bind(&[flat], Op::Reshape { array, shape: follower.widths() });
        }
    }
}
