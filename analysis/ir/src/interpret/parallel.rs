//! SOACs, run point by point in row-major order.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::array::{Array, MemoryError};
use super::{Data, Datum, Frame, Stop};
use crate::{Atom, Operator, Output, Prim, Scalar, Soac, Type, Var, given, taken};

/// What an output holds while its SOAC runs.
#[derive(Default)]
struct State {
    /// The results, if they are stored.
    arrays: Vec<Array>,
    /// The operator's value so far in this segment.
    running: Data,
    /// What a `flatmap`'s points have given.
    pieces: Vec<Data>,
}

/// How far a SOAC has come.
struct Cursor {
    index: SmallVec<[i64; 4]>,
    /// Tells this run of a SOAC from all others.
    run: u64,
    points: i64,
}

impl<'p> Frame<'_, 'p> {
    pub(super) fn soac(&mut self, soac: &'p Soac, results: &[Var]) -> Result<Data, Stop> {
        let mut states = Vec::new();
        for (output, results) in given(soac.final_outputs(), results) {
            let stored =
                if matches!(output, Output::Map | Output::Reduce(_) | Output::Scan(_)) { results } else { &[] };
            let arrays = stored.iter().map(|&result| self.allocate(result)).collect::<Result<_, _>>()?;
            states.push(State { arrays, ..State::default() });
        }
        let running = self.accumulators.len();
        self.accumulators.extend(soac.accumulators());
        self.machine.soacs_run += 1;
        let mut cursor = Cursor { index: SmallVec::new(), run: self.machine.soacs_run, points: 0 };
        let (hardware, agent) = (self.machine.hardware, self.machine.running.get());
        let audit = self.new_audit(soac, results);
        let outer_audit = std::mem::replace(&mut self.audit, audit);
        self.segments(soac, &mut cursor, &mut states)?;
        self.audit = outer_audit;
        self.machine.hardware = hardware;
        self.machine.running.set(agent);
        self.accumulators.truncate(running);

        let mut data = Data::new();
        for ((output, results), state) in given(soac.final_outputs(), results).zip(states) {
            match output {
                Output::Accumulate(it) => data.extend(it.dests.iter().map(|&dest| self.get(dest.into()))),
                Output::Relay(_) => data.push(Datum::Nothing),
                Output::Concat(_) => data.extend(self.concatenate(&state.pieces, results)?),
                _ => {
                    for array in &state.arrays {
                        data.push(Datum::read(array, array.offset, 0)?);
                    }
                }
            }
        }
        Ok(data)
    }

    /// Runs every segment whose index starts with the cursor's.
    fn segments(&mut self, soac: &'p Soac, cursor: &mut Cursor, states: &mut [State]) -> Result<(), Stop> {
        let (axis, is_last) = (soac.space[cursor.index.len()], cursor.index.len() + 1 == soac.space.len());
        let mut passed: Vec<State> = Vec::new();
        if is_last {
            passed.resize_with(if soac.epilogue.is_some() { soac.outputs.len() } else { 0 }, State::default);
            for (output, state) in soac.all_outputs().zip(passed.iter_mut().chain(&mut *states)) {
                state.running = output.operator().map_or_else(Data::new, |operator| self.all(&operator.neutral));
            }
        }
        for i in 0..self.int(axis.width) {
            self.values[axis.index.index()] = Datum::Scalar(i.into());
            self.count_iteration(i, Some(self.int(axis.width)));
            cursor.index.push(i);
            if is_last {
                self.assign_point(soac.level, cursor.run, cursor.points);
                self.audit.iter_mut().for_each(|audit| audit.point = cursor.points);
                cursor.points += 1;
                self.point(soac, &cursor.index, &mut passed, states)?;
            } else {
                self.segments(soac, cursor, states)?;
            }
            cursor.index.pop();
        }
        for (output, state) in soac.final_outputs().iter().zip(states) {
            if is_last && matches!(output, Output::Reduce(_)) {
                self.synchronised(|_| store(&state.running, &state.arrays, &cursor.index))?;
            }
        }
        Ok(())
    }

    fn point(&mut self, soac: &'p Soac, index: &[i64], passed: &mut [State], states: &mut [State]) -> Result<(), Stop> {
        let mut values = self.body(&soac.body)?;
        if let Some(epilogue) = &soac.epilogue {
            let mut elements = Data::new();
            for ((output, values), state) in taken(&soac.outputs, &values).zip(passed) {
                elements.extend(self.absorb(output, values, state)?);
            }
            values = self.body_on(&epilogue.params, elements, &epilogue.body)?;
        }
        for ((output, values), state) in taken(soac.final_outputs(), &values).zip(states) {
            store(&self.absorb(output, values, state)?, &state.arrays, index)?;
        }
        Ok(())
    }

    /// Hands one point's values to an output, and gives the elements that it has for that point.
    fn absorb(&mut self, output: &'p Output, values: &[Datum], state: &mut State) -> Result<Data, Stop> {
        match output {
            Output::Map => return Ok(values.into()),
            Output::Reduce(operator) | Output::Scan(operator) => {
                self.audit_operands(operator, 0, &state.running, values)?;
                state.running = self.apply(operator, std::mem::take(&mut state.running), values)?;
            }
            Output::Concat(_) => state.pieces.push(values.into()),
            Output::Accumulate(_) | Output::Relay(_) => {}
        }
        Ok(if let Output::Scan(_) = output { state.running.clone() } else { Data::new() })
    }

    pub(super) fn apply(&mut self, operator: &'p Operator, left: Data, right: &[Datum]) -> Result<Data, Stop> {
        let results =
            self.body_on(&operator.params, left.into_iter().chain(right.iter().cloned()).collect(), &operator.body)?;
        if self.function.memory.is_empty() {
            return Ok(results);
        }
        // The next application reuses the blocks that they lie in.
        Ok(results.into_iter().map(Datum::fresh).collect::<Result<_, _>>()?)
    }

    pub(super) fn write(&mut self, token: Var, index: &[Atom], values: &[Atom]) -> Result<Datum, Stop> {
        let owner = self.accumulators.iter().rfind(|it| *self.function.ty(token) == Type::Token(it.handle));
        let accumulator = *owner.expect("a write lies inside its SOAC");
        let (index, mut values) = (self.ints(index), self.all(values));
        let dests: SmallVec<[Array; 2]> = accumulator.dests.iter().map(|&dest| self.array(dest).clone()).collect();
        if dests[0].position(index.iter().copied()).is_none() {
            return Ok(Datum::Nothing);
        }
        self.machine.hardware.bucket = index.iter().zip(&dests[0].dims).fold(0, |outer, (i, dim)| outer * dim.size + i);
        self.synchronised(|frame| {
            if let Some(operator) = &accumulator.operator {
                let contents =
                    dests.iter().map(|dest| Datum::read(dest, position(dest, &index)?, index.len())?.fresh());
                let contents: Data = contents.collect::<Result<_, _>>()?;
                frame.audit_operands(operator, frame.machine.hardware.bucket, &contents, &values)?;
                values = frame.apply(operator, contents, &values)?;
            } else {
                frame.audit_write(&dests, &index, &values)?;
            }
            store(&values, &dests, &index)?;
            Ok(Datum::Nothing)
        })
    }

    /// The results of a `flatmap`.
    fn concatenate(&mut self, pieces: &[Data], results: &[Var]) -> Result<Data, MemoryError> {
        let length = |piece: &Data| piece[0].array().dims[0].size;
        let total = Datum::Scalar(pieces.iter().map(length).sum::<i64>().into());
        self.bind(&results[..1], [total.clone()]);
        let arrays: Vec<Array> = results[1..].iter().map(|&result| self.allocate(result)).collect::<Result<_, _>>()?;
        let [sizes, flags, offsets, data @ ..] = &arrays[..] else { unreachable!("a flatmap gives its structure") };
        let mut offset = 0;
        for (i, piece) in (0..).zip(pieces) {
            sizes.set(i, length(piece).into())?;
            offsets.set(i, offset.into())?;
            if length(piece) > 0 {
                flags.set(offset, Scalar::one(Prim::Bool))?;
                for (rows, all) in piece.iter().zip(data) {
                    let mut part = all.row(position(all, &[offset])?, 0);
                    part.dims[0].size = length(piece);
                    part.assign(rows.array())?;
                }
            }
            offset += length(piece);
        }
        Ok([total].into_iter().chain(arrays.into_iter().map(Datum::from)).collect())
    }
}

fn position(array: &Array, index: &[i64]) -> Result<i64, MemoryError> {
    array.position(index.iter().copied()).ok_or(MemoryError::OutOfBounds)
}

fn store(values: &[Datum], arrays: &[Array], index: &[i64]) -> Result<(), MemoryError> {
    values.iter().zip(arrays).try_for_each(|(value, array)| value.store(array, position(array, index)?, index.len()))
}
