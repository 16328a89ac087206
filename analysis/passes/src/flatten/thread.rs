//! The inside of a kernel.
//!
//! A thread stands at one point of a nest, and so at one point of every nest around that. It *fetches* old variables
//! into the kernel: a stored array as a view of its own segment, a deferred value by running its statement. With those
//! in hand it copies old statements as they are, except that SOACs become loops.

use std::rc::Rc;

use lens_ir::{
    Args, Atom, Builder, Copier, FlatDim, FlatSlice, Op, Operator, Rewrite, Shape, Stm, StmId, Subscript, Type, Var,
    deep,
};
use rustc_hash::FxHashSet;

use super::Lifter;
use super::accumulate::Writer;
use super::elementwise::Elementwise;
use super::lifted::{Binding, Layout, Stored};
use super::nest::{Kind, Nest, Point};

pub(super) struct Thread<'l, 'c> {
    pub lifter: &'l Lifter<'c>,
    b: &'c Builder<'c>,
    /// By the nest's id, innermost first.
    points: Vec<(u32, Point)>,
    /// The old variables that have a value in this kernel. All are bound at the top of its body.
    known: FxHashSet<Var>,
    /// The alias classes that this kernel consumes, and of which the thread therefore needs its own copy.
    consumed: FxHashSet<Var>,
    /// The deferred reshapes. To read through one in memory could take a copy of the whole array, in every thread.
    reshapes: FxHashSet<Var>,
    pub writers: Vec<Writer>,
}

/// Where one segment's array lies in stored data.
#[derive(Clone)]
pub(super) enum Region {
    Row(Args),
    Stretch { start: Atom, shape: Shape },
}

impl Region {
    /// The index into the data, which is out of range if `index` is: a stray write must not reach a neighbour.
    pub fn address(&self, b: &Builder, index: &[Atom]) -> Vec<Atom> {
        match self {
            Region::Row(row) => [row, index].concat(),
            Region::Stretch { start, shape } => {
                let inside = index.iter().zip(shape).fold(Atom::TRUE, |all, (&i, &n)| b.and(all, b.in_bounds(i, n)));
                vec![b.select(inside, b.add(*start, b.flat_position(index, shape)), -1)]
            }
        }
    }

    pub fn view(&self, b: &Builder, data: Atom) -> Atom {
        match self {
            Region::Row(row) => b.read(data, row),
            Region::Stretch { start, shape } if shape.len() == 1 => {
                b.index(data, [Subscript::Range { start: *start, count: shape[0], step: 1.into() }])
            }
            Region::Stretch { start, shape } => {
                let dim = |at: usize| FlatDim { count: shape[at], stride: b.product(&shape[at + 1..]) };
                b.flat_index(data, FlatSlice { offset: *start, dims: (0..shape.len()).map(dim).collect() })
            }
        }
    }
}

impl Stored {
    /// `shape` is that of the array in this segment.
    pub fn region(&self, b: &Builder, point: &Point, shape: &[Atom]) -> Region {
        let start = match &self.layout {
            Layout::Regular => return Region::Row(point.indices.clone()),
            Layout::Dense(elements) => elements.first(b, point.number),
            Layout::Replicated(offsets) => b.read(*offsets, &[point.number]),
        };
        Region::Stretch { start, shape: shape.into() }
    }
}

impl<'c> Lifter<'c> {
    pub(super) fn thread(&self, mut nest: &Nest, point: Point) -> Thread<'_, 'c> {
        let mut points = vec![(nest.id, point)];
        while let Some(parent) = &nest.parent {
            points.push((parent.id, nest.enclosing(self.b, &points[points.len() - 1].1)));
            nest = parent;
        }
        let [known, consumed, reshapes] = std::array::from_fn(|_| FxHashSet::default());
        Thread { lifter: self, b: self.b, points, known, consumed, reshapes, writers: Vec::new() }
    }

    /// A kernel with a thread for each segment.
    pub(super) fn tabulate(&self, nest: &Nest, body: impl FnOnce(&mut Thread<'_, 'c>) -> Vec<Atom>) -> Vec<Atom> {
        let b = self.b;
        b.tabulate(self.setting.level, &nest.dims, |indices| self.thread(nest, nest.point(b, indices)).checked(body))
    }

    /// The data of an array with this shape, from a kernel with a thread for each of its elements.
    pub(super) fn tabulate_elements(
        &mut self,
        nest: &Rc<Nest>,
        shape: &[Atom],
        element: impl FnOnce(&mut Thread<'_, 'c>, &[Atom]) -> Atom,
    ) -> Atom {
        let elements = self.enter(nest, shape);
        let data = self.tabulate(&elements, |thread| {
            let index = thread.position(&elements);
            vec![element(thread, &index)]
        });
        self.conform(nest, shape, data[0])
    }
}

impl<'c> Thread<'_, 'c> {
    /// Makes what is built depend on the checks of the statements being lifted.
    pub fn checked(&mut self, build: impl FnOnce(&mut Self) -> Vec<Atom>) -> Vec<Atom> {
        let checks = self.fetch_all(&self.lifter.setting.checks);
        self.b.checked_all(&checks, || build(self))
    }

    /// Moves from a segment to one of its points in an inner nest.
    pub fn descend(&mut self, nest: &Nest, point: Point) {
        self.points.insert(0, (nest.id, point));
    }

    pub fn point(&self, nest: &Nest) -> &Point {
        &self.points.iter().find(|(id, _)| *id == nest.id).expect("a nest around the thread").1
    }

    /// The thread's index into the shape that the nest adds to its parent.
    pub fn position(&mut self, nest: &Nest) -> Args {
        let (b, indices) = (self.b, self.point(nest).indices.clone());
        let Kind::Ragged { segments, rank } = nest.kind else { return indices[nest.parent().dims.len()..].into() };
        let offset = b.read(segments.offsets, &[self.point(nest.parent()).number]);
        let mut position = b.split_position(b.sub(indices[0], offset), &self.fetch_all(&nest.shape[..rank]));
        position.extend_from_slice(&indices[1..]);
        position
    }

    /// Where this thread's segment of the data is. `shape` is the old array's.
    pub fn region(&mut self, stored: &Stored, shape: &[Atom]) -> Region {
        let shape = self.fetch_all(shape);
        stored.region(self.b, self.point(&stored.nest), &shape)
    }

    /// Fetch before opening a loop or a branch, not inside it.
    pub fn fetch(&mut self, old: impl Into<Atom>) -> Atom {
        let old = old.into();
        if let Atom::Var(var) = old
            && self.known.insert(var)
        {
            deep(|| self.bring(var));
        }
        self.copier().atom(old)
    }

    pub fn fetch_all<T: Into<Atom> + Copy>(&mut self, old: &[T]) -> Vec<Atom> {
        self.map_fetched(old, |value| value)
    }

    pub fn map_fetched<T: Into<Atom> + Copy>(&mut self, old: &[T], convert: impl Fn(Atom) -> Atom) -> Vec<Atom> {
        old.iter().map(|&atom| convert(self.fetch(atom))).collect()
    }

    pub fn define(&mut self, var: Var, value: impl Into<Atom>) {
        self.known.insert(var);
        self.copier().bind(var, value);
    }

    fn bring(&mut self, var: Var) {
        let (lifter, shape) = (self.lifter, self.lifter.old.shape(var));
        self.fetch_all(shape);
        let value = match (lifter.old.ty(var), lifter.bindings.get(var)) {
            (Type::Token(handle), _) => self.copier().atom(*handle),
            (_, Some(&Binding::Deferred { stm: id, .. })) => return self.replay(id),
            (_, Some(Binding::Index(nest))) => self.position(nest)[0],
            (_, Some(Binding::Stored(stored))) => self.region(stored, shape).view(self.b, stored.data),
            (_, None) => lifter.host.atom(var),
        };
        let is_consumed = self.consumed.contains(&lifter.variance.aliases.class(var));
        self.copier().bind(var, if is_consumed { self.b.copy(value) } else { value });
    }

    fn replay(&mut self, id: StmId) {
        let (b, copier, stm) = (self.b, self.copier(), &self.lifter.old[id]);
        self.fetch_all(self.lifter.variance.free_vars(id));
        copier.in_place_of(stm, || match &stm.op {
            // A view in which every step along the new dimensions is 0.
            Op::Replicate { shape, value } if copier.old.ty(*value).is_array() => {
                let ones: Shape = shape.iter().map(|_| 1.into()).collect();
                let once = self.reshape(copier.atom(*value), copier.ty(*value).inside(&ones).shape());
                let again = |count| Subscript::Range { start: 0.into(), count, step: 0.into() };
                vec![b.index(once, copier.atoms(shape).into_iter().map(again))]
            }
            Op::Reshape { array, shape } => vec![self.reshape(copier.atom(*array), &copier.atoms(shape))],
            _ => self.stm(stm),
        });
    }

    fn reshape(&mut self, array: Atom, shape: &[Atom]) -> Atom {
        let reshaped = self.b.reshape(array, shape);
        self.reshapes.insert(reshaped.var());
        reshaped
    }

    /// An element of a fetched array.
    pub fn read(&self, array: Atom, index: &[Atom]) -> Atom {
        self.past_reshapes(self.b.read(array, index))
    }

    /// If this reads an element of a deferred reshape, the same element read from the reshape's source.
    fn past_reshapes(&self, element: Atom) -> Atom {
        let (b, function) = (self.b, self.b.function());
        let found = function.def(element).and_then(|read| {
            let Op::Index { array, slice } = &read.op else { return None };
            let reshape = function.def(*array).filter(|_| self.reshapes.contains(array))?;
            let Op::Reshape { array: source, shape } = &reshape.op else { return None };
            let index: Args = slice.iter().map(|subscript| subscript.as_fixed()).collect::<Option<_>>()?;
            let checks: Args = read.checks.iter().chain(&reshape.checks).map(|&check| check.into()).collect();
            Some((*source, shape.clone(), index, checks))
        });
        drop(function);
        let Some((source, shape, index, checks)) = found else { return element };
        b.checked(&checks, || self.past_reshapes(b.read_reshaped(source, &shape, &index)))
    }

    /// Runs old statements, one after the other.
    pub fn run(&mut self, stms: &[StmId]) {
        let (copier, aliases) = (self.copier(), &self.lifter.variance.aliases);
        for &id in stms {
            aliases.for_each_consumed(copier.old, id, |array| _ = self.consumed.insert(aliases.class(array)));
        }
        for &id in stms {
            let stm = &copier.old[id];
            self.fetch_all(self.lifter.variance.free_vars(id));
            copier.in_place_of(stm, || self.stm(stm));
            for &result in &stm.results {
                self.known.insert(result);
                if let Some(writer) =
                    self.writers.iter_mut().find(|it| *copier.old.ty(result) == Type::Token(it.handle))
                {
                    writer.token = copier.atom(result);
                }
            }
        }
    }

    /// Applies an operator whose inputs have been fetched; to one lane, if it comes in its elementwise form.
    pub fn combine(
        &mut self,
        operator: &'c Operator,
        lane: Option<&Elementwise>,
        left: &[Atom],
        right: &[Atom],
    ) -> Vec<Atom> {
        match lane {
            Some(elementwise) => elementwise.apply(self, left, right),
            None => self.apply(operator, left, right),
        }
    }
}

impl<'c> Rewrite<'c> for Thread<'_, 'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self.lifter.threads
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let copier = self.copier();
        match &stm.op {
            Op::Soac(soac) => self.as_loop(soac),
            Op::Index { .. } if !self.reshapes.is_empty() => {
                let value = self.copy(stm)[0];
                vec![self.past_reshapes(value)]
            }
            Op::Write { token, index, values } => {
                match self.writers.iter().find(|writer| *copier.old.ty(*token) == Type::Token(writer.handle)) {
                    Some(writer) => {
                        vec![writer.write(self, copier.atom(*token), &copier.atoms(index), &copier.atoms(values))]
                    }
                    None => self.copy(stm),
                }
            }
            _ => self.copy(stm),
        }
    }
}
