//! What the forward sweep keeps of a loop, so that the backward sweep can have the state of each iteration again.
//!
//! A parameter that the backward sweep does not need has a dead tape, which is removed like any dead code.

use itertools::Itertools;
use lens_ir::{Atom, Loop, LoopForm, Op, Prim, Rewrite, Shape, Slice, Stm, StmId, Subscript, Sweep, Type, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Reverse, attrs_of};
use crate::ad::algebra::derived_name;

/// How a parameter's value at the start of an iteration is found again.
#[derive(Clone)]
enum Record {
    /// A token needs none.
    Idle,
    /// The tape has every value. If its sizes vary, each row has room for the largest.
    Values,
    /// The body only updates parts of the array, in these statements. The tape has what each overwrote, and where.
    Undo(Vec<StmId>),
}

/// What one array of a tape has for each iteration.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Track {
    Value(Var),
    /// By the update.
    Overwritten(StmId),
}

#[derive(Clone)]
pub(super) struct Tape {
    records: Vec<Record>,
    tracks: FxHashMap<Track, Atom>,
}

pub(super) fn index_and_count(repeat: &Loop) -> (Var, Atom) {
    let LoopForm::For { index, count } = repeat.form else { unreachable!("a `while` has been normalised") };
    (index, count)
}

/// The positions of the parameters that are sizes of others.
pub(super) fn size_params(function: &lens_ir::Function, repeat: &Loop) -> Vec<usize> {
    let sizes: FxHashSet<Atom> = repeat.params.iter().flat_map(|&param| function.shape(param)).copied().collect();
    (0..repeat.params.len()).filter(|&at| sizes.contains(&repeat.params[at].into())).collect()
}

fn slice_of(update: &Stm) -> (Var, &Slice) {
    let Op::Update { array, slice, .. } = &update.op else { unreachable!("only updates are undone") };
    (*array, slice)
}

impl<'c> Reverse<'c> {
    pub(super) fn forward_loop(&mut self, id: StmId, old: &'c Loop) {
        let (copier, b, stm) = (self.copier, self.copier.builder, &self.copier.old[id]);
        let (index, count) = index_and_count(old);
        let mut inside: FxHashSet<Var> = old.params.iter().copied().chain([index]).collect();
        inside.extend(copier.old.stms_of(&old.body).flat_map(|stm| &stm.results));
        let records: Vec<Record> = (0..old.params.len()).map(|position| self.record(old, position, &inside)).collect();
        let tracks = self.tracks(old, &records, &inside);
        let largest = self.subject.preserving(copier, id, || self.largest_sizes(stm, old));

        let mut tapes = Vec::new();
        let mut run = || {
            let rows = b.max(b.convert(copier.atom(count), Prim::I64), 0);
            let mut inits = copier.atoms(&old.inits);
            let blank = |(_, name, ty): &(Track, Var, Type)| {
                let room = ty
                    .substitute(|size| largest.get(&size).copied().unwrap_or_else(|| copier.atom(size)))
                    .inside(&[rows]);
                let name = if old.params.contains(name) { copier.old[*name].name.clone() } else { "subscript".into() };
                b.named(derived_name(&name, "tape"), b.scratch(ty.prim(), room.shape()))
            };
            let blanks: Vec<Atom> = b.in_sweep(Sweep::Tape, || tracks.iter().map(blank).collect());
            let form = LoopForm::For { count: copier.atom(count), index: copier.declare(index) };
            let mut params = copier.declare_all(&old.params);
            let arrays: Vec<Var> = blanks.iter().map(|&blank| b.declare("tape", b.ty(blank))).collect();
            params.extend(&arrays);
            inits.extend(blanks);
            let mut finals = b.repeat(params, &inits, form, || self.recorded_iteration(old, &tracks, &arrays));
            tapes = finals.split_off(old.params.len());
            finals
        };
        self.subject.preserving(copier, id, || copier.in_place_with(stm, attrs_of(stm), &mut run));
        let tracks = tracks.into_iter().map(|(track, ..)| track).zip(tapes).collect();
        self.tapes.insert(stm.results[0], Tape { records, tracks });
    }

    /// `inside` has what the loop binds.
    fn record(&self, old: &Loop, position: usize, inside: &FxHashSet<Var>) -> Record {
        let (function, param) = (self.copier.old, old.params[position]);
        let is_invariant = |size: Atom| size.as_var().is_none_or(|size| !inside.contains(&size));
        match function.ty(param) {
            Type::Token(_) => return Record::Idle,
            Type::Array(_, shape) if shape.iter().all(|&size| is_invariant(size)) => {}
            _ => return Record::Values,
        }
        let (mut array, mut updates) = (old.body.results[position].var(), Vec::new());
        while array != param {
            let Some(id) = function[array].def.filter(|_| inside.contains(&array)) else { return Record::Values };
            array = match &function[id].op {
                &(Op::Coerce { array, .. } | Op::Use(Atom::Var(array))) => array,
                Op::Update { array, slice, .. } if slice.iter().filter_map(|it| it.count()).all(is_invariant) => {
                    updates.push(id);
                    *array
                }
                _ => return Record::Values,
            };
        }
        Record::Undo(updates)
    }

    /// Each with the variable that it is named after, and the old type of a row.
    fn tracks(&self, old: &Loop, records: &[Record], inside: &FxHashSet<Var>) -> Vec<(Track, Var, Type)> {
        let function = self.copier.old;
        let (index, _) = index_and_count(old);
        let mut tracks = Vec::new();
        for (&param, record) in old.params.iter().zip(records) {
            match record {
                Record::Idle => {}
                Record::Values => tracks.push((Track::Value(param), param, function.ty(param).clone())),
                Record::Undo(updates) => {
                    for &id in updates {
                        let slice = slice_of(&function[id]).1;
                        let written = Type::of(function.ty(param).prim(), slice.iter().filter_map(|it| it.count()));
                        tracks.push((Track::Overwritten(id), param, written));
                        let subscripts = slice.iter().flat_map(|subscript| match *subscript {
                            Subscript::Fix(start) => [start; 2],
                            Subscript::Range { start, step, .. } => [start, step],
                        });
                        let variant =
                            subscripts.filter_map(Atom::as_var).filter(|var| inside.contains(var) && *var != index);
                        tracks.extend(variant.map(|var| (Track::Value(var), var, Type::I64)));
                    }
                }
            }
        }
        tracks.into_iter().unique_by(|(track, ..)| *track).collect()
    }

    /// Of each size that varies, from a run beforehand. All that the sizes do not depend on is dead.
    fn largest_sizes(&self, stm: &Stm, old: &'c Loop) -> FxHashMap<Atom, Atom> {
        let (mut copier, b) = (self.copier, self.copier.builder);
        let (index, count) = index_and_count(old);
        let sizes: Vec<Var> = size_params(copier.old, old).into_iter().map(|at| old.params[at]).collect();
        if sizes.is_empty() {
            return FxHashMap::default();
        }
        let finals = b.at(stm.origin, || {
            b.checked_all(&self.copier.atoms(&stm.checks), || {
                let inits = [copier.atoms(&old.inits), vec![0.into(); sizes.len()]].concat();
                let form = LoopForm::For { count: copier.atom(count), index: copier.declare(index) };
                let so_far: Vec<Var> = sizes.iter().map(|_| b.declare("largest", Type::I64)).collect();
                b.repeat([copier.declare_all(&old.params), so_far.clone()].concat(), &inits, form, || {
                    let largest =
                        so_far.iter().zip(&sizes).map(|(&so_far, &size)| b.max(so_far, copier.atom(size))).collect();
                    [copier.body(&old.body), largest].concat()
                })
            })
        });
        sizes.into_iter().map(Atom::Var).zip(finals[old.params.len()..].iter().copied()).collect()
    }

    /// The body's results, then the next state of each of the tape's arrays.
    fn recorded_iteration(&self, old: &'c Loop, tracks: &[(Track, Var, Type)], arrays: &[Var]) -> Vec<Atom> {
        let (copier, mut plain, b) = (self.copier, self.copier, self.copier.builder);
        let row = b.convert(copier.atom(index_and_count(old).0), Prim::I64);
        let mut next: FxHashMap<Track, Atom> =
            tracks.iter().zip(arrays).map(|((track, ..), &array)| (*track, array.into())).collect();
        let mut keep = |track: Track, value: &dyn Fn() -> Atom| {
            let Some(array) = next.get_mut(&track) else { return };
            *array = b.in_sweep(Sweep::Tape, || b.update(*array, row_slice(row, &b.shape(value())), value()));
        };
        old.params.iter().for_each(|&param| keep(Track::Value(param), &|| copier.atom(param)));
        for &id in &old.body.stms {
            let stm = &copier.old[id];
            keep(Track::Overwritten(id), &|| {
                let (array, slice) = slice_of(stm);
                b.checked(&copier.atoms(&stm.checks), || {
                    b.index(copier.atom(array), slice.iter().map(|&it| copier.subscript(it)))
                })
            });
            copier.in_place_of(stm, || plain.copy(stm));
            stm.results.iter().for_each(|&result| keep(Track::Value(result), &|| copier.atom(result)));
        }
        copier.results(&old.body).into_iter().chain(tracks.iter().map(|(track, ..)| next[track])).collect()
    }

    /// The final values of the arrays that the backward sweep takes back one iteration at a time.
    pub(super) fn undone_arrays(&self, tape: &Tape, results: &[Var]) -> Vec<Atom> {
        let undone = results.iter().zip(&tape.records).filter(|(_, record)| matches!(record, Record::Undo(_)));
        undone.map(|(&result, _)| self.copier.builder.copy(self.copier.atom(result))).collect()
    }

    /// Binds the parameters to their values at the start of the iteration, whose index is bound. Takes the undone arrays as
    /// they were after it, and gives them as they were before.
    pub(super) fn restore(&self, old: &Loop, tape: &Tape, undone: &[Atom]) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let row = b.convert(copier.atom(index_and_count(old).0), Prim::I64);
        let recorded = |atom: Atom| match atom.as_var().and_then(|var| tape.tracks.get(&Track::Value(var))) {
            Some(&array) => b.index(array, row_slice(row, &copier.shape(atom))),
            None => copier.atom(atom),
        };
        let undo = |array: Atom, &id: &StmId| {
            let slice = slice_of(&copier.old[id]).1.iter().map(|&subscript| match subscript {
                Subscript::Fix(index) => Subscript::Fix(recorded(index)),
                Subscript::Range { start, count, step } => {
                    Subscript::Range { start: recorded(start), count: recorded(count), step: recorded(step) }
                }
            });
            b.update(array, slice.collect::<Slice>(), b.read(tape.tracks[&Track::Overwritten(id)], &[row]))
        };
        let (mut later, mut earlier) = (undone.iter(), Vec::new());
        for ((&param, &init), record) in old.params.iter().zip(&old.inits).zip(&tape.records) {
            let value = match record {
                Record::Idle => copier.atom(init),
                Record::Values => recorded(param.into()),
                Record::Undo(updates) => {
                    earlier.push(updates.iter().fold(*later.next().expect("an array to undo"), undo));
                    earlier[earlier.len() - 1]
                }
            };
            copier.bind(param, value);
        }
        earlier
    }
}

/// The start of a row, up to this shape.
fn row_slice(row: Atom, shape: &Shape) -> Slice {
    [Subscript::Fix(row)].into_iter().chain(shape.iter().map(|&size| Subscript::whole(size))).collect()
}
