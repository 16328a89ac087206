//! Scatters and histograms.
//!
//! A lifted token is its accumulator's destinations, stored for the nest around the SOAC. Every kernel that writes gets
//! an accumulator of its own on them, and leaves their next state. A write goes to the row or stretch of its segment.

use std::rc::Rc;

use lens_ir::{Accumulator, Atom, Operator, Output, Relay, Soac, Stm, Var};

use super::Lifter;
use super::distribute::handle_of;
use super::elementwise::{Elementwise, any_element, filler};
use super::lifted::{Layout, Stored};
use super::nest::Nest;
use super::prepare::operator_inputs;
use super::remark::Rule;
use super::thread::{Region, Thread};

/// An accumulator whose SOAC is being lifted.
pub(super) struct Accumulation<'c> {
    source: &'c Accumulator,
    dests: Vec<Stored>,
    elementwise: Option<Elementwise>,
}

/// An accumulator as one thread sees it.
pub(super) struct Writer {
    /// The old one.
    pub handle: Var,
    /// The last so far.
    pub token: Atom,
    region: Region,
    /// Whether rows are written one element at a time.
    by_element: bool,
}

impl Writer {
    pub fn write(&self, thread: &Thread, token: Atom, index: &[Atom], values: &[Atom]) -> Atom {
        match (self.by_element, thread.lifter.b) {
            (true, _) => thread.write_elements(token, &self.region, index, values),
            (false, b) => b.write(token, &self.region.address(b, index), values),
        }
    }
}

impl Thread<'_, '_> {
    /// A loop that writes rows one element at a time.
    pub fn write_elements(&self, token: Atom, region: &Region, index: &[Atom], rows: &[Atom]) -> Atom {
        let (b, shape) = (self.lifter.b, self.lifter.b.shape(rows[0]));
        b.for_loop(b.product(&shape), &[token], |number, token| {
            let lane = b.split_position(number, &shape);
            let elements: Vec<Atom> = rows.iter().map(|&row| self.read(row, &lane)).collect();
            vec![b.write(token[0], &region.address(b, &[index, &lane].concat()), &elements)]
        })[0]
    }

    pub fn open_writer(&mut self, handle: Var, token: Var) {
        let Accumulation { source, dests, elementwise } = &self.lifter.accumulations[&handle];
        let region = self.region(&dests[0], self.lifter.old.shape(source.dests[0]));
        self.define(handle, token);
        self.writers.push(Writer { handle, token: token.into(), region, by_element: elementwise.is_some() });
    }

    pub fn last_token(&self, handle: Var) -> Atom {
        self.writers.iter().find(|writer| writer.handle == handle).expect("an open writer").token
    }
}

impl<'c> Lifter<'c> {
    pub(super) fn open_accumulation(&mut self, nest: &Rc<Nest>, source: &'c Accumulator) {
        let old = self.old;
        let dest = |&dest: &Var| {
            // Destinations that are written with one index need one layout.
            let shape = old.shape(if self.writes_alike(source) { source.dests[0] } else { dest });
            let data = self.store(nest, dest);
            self.stored(nest, shape, data)
        };
        let dests = source.dests.iter().map(dest).collect();
        let elementwise = source.operator.as_ref().and_then(|operator| Elementwise::of(old, operator));
        self.accumulations.insert(source.handle, Accumulation { source, dests, elementwise });
    }

    fn writes_alike(&self, source: &Accumulator) -> bool {
        match &source.operator {
            Some(operator) if Elementwise::of(self.old, operator).is_some() => true,
            _ => source.dests.iter().all(|&dest| self.old.ty(dest).rank() == source.rank),
        }
    }

    pub(super) fn dests(&self, handle: Var) -> Vec<Atom> {
        self.accumulations[&handle].dests.iter().map(|dest| dest.data).collect()
    }

    pub(super) fn set_dests(&mut self, handle: Var, data: &[Atom]) {
        let accumulation = self.accumulations.get_mut(&handle).expect("an open accumulation");
        accumulation.dests.iter_mut().zip(data).for_each(|(dest, &data)| dest.data = data);
    }

    /// The handle of the accumulator that a relay leads to.
    pub(super) fn relayed(&self, relay: &Relay) -> Var {
        handle_of(self.old.ty(relay.token)).expect("a token")
    }

    /// Builds one of several alternatives for the SOAC, all of which start from the same state of what it relays to.
    pub(super) fn keeping_dests<R>(&mut self, soac: &Soac, build: impl FnOnce(&mut Self) -> R) -> R {
        let relayed =
            |output: &Output| if let Output::Relay(relay) = output { Some(self.relayed(relay)) } else { None };
        let before: Vec<_> =
            soac.outputs.iter().filter_map(relayed).map(|handle| (handle, self.dests(handle))).collect();
        let result = build(self);
        before.iter().for_each(|(handle, dests)| self.set_dests(*handle, dests));
        result
    }

    /// For a kernel whose threads run the old writes.
    pub(super) fn kernel_accumulator(&self, handle: Var) -> Accumulator {
        let Accumulation { source, dests, elementwise } = &self.accumulations[&handle];
        let rank = match (&dests[0].layout, elementwise) {
            (Layout::Regular, None) => dests[0].nest.dims.len() + source.rank,
            _ => self.b.shape(dests[0].data).len(),
        };
        Accumulator {
            is_adjoint: source.is_adjoint,
            ..self.b.accumulator(&self.dests(handle), rank, self.kernel_operator(handle))
        }
    }

    fn kernel_operator(&self, handle: Var) -> Option<Operator> {
        let (b, Accumulation { source, elementwise, .. }) = (self.b, &self.accumulations[&handle]);
        let (operator, elementwise) = (source.operator.as_ref()?, elementwise.as_ref());
        let neutral = |&neutral: &Atom| match elementwise {
            Some(_) => filler(self.old, neutral).unwrap_or_else(|| any_element(b, self.host.atom(neutral))),
            None => self.host.atom(neutral),
        };
        Some(b.operator(&[], operator.neutral.iter().map(neutral).collect(), true, |left, right| {
            let mut thread = self.thread(&self.root, self.root.point(b, &[]));
            thread.fetch_all(&operator_inputs(self.old, operator, elementwise));
            thread.combine(operator, elementwise, left, right)
        }))
    }

    /// A write of rows, with a thread for each element.
    pub(super) fn lift_write(&mut self, nest: &Rc<Nest>, stm: &Stm, token: Var, index: &[Atom], values: &[Atom]) {
        let (old, handle) = (self.old, handle_of(self.old.ty(token)).expect("a token"));
        let Accumulation { source, dests, .. } = &self.accumulations[&handle];
        let (source, dests) = (*source, dests.clone());
        let together = if self.writes_alike(source) { dests.len() } else { 1 };
        let mut written = Vec::new();
        for ((dests, old_dests), values) in
            dests.chunks(together).zip(source.dests.chunks(together)).zip(values.chunks(together))
        {
            let (row, shape, operator) = (old.shape(values[0]), old.shape(old_dests[0]), self.kernel_operator(handle));
            written.extend(self.scatter_elements(nest, row, dests, shape, operator, values, |thread, lane| {
                [&thread.fetch_all(index), lane].concat()
            }));
        }
        self.note_rule(nest, stm, Rule::Updated, old.shape(values[0]));
        self.set_dests(handle, &written);
    }

    /// Writes the elements of the values, whose shape is `extents`, to the destinations, whose old shape is `shape`.
    #[expect(clippy::too_many_arguments)]
    pub(super) fn scatter_elements(
        &mut self,
        nest: &Rc<Nest>,
        extents: &[Atom],
        dests: &[Stored],
        shape: &[Atom],
        operator: Option<Operator>,
        values: &[Atom],
        target: impl FnOnce(&mut Thread, &[Atom]) -> Vec<Atom>,
    ) -> Vec<Atom> {
        let (b, elements) = (self.b, self.enter(nest, extents));
        let data: Vec<Atom> = dests.iter().map(|dest| dest.data).collect();
        let accumulator = b.accumulator(&data, b.shape(data[0]).len(), operator);
        let token = accumulator.handle;
        b.soac_over(self.setting.level, &elements.dims, vec![Output::Accumulate(accumulator)], |indices| {
            self.thread(&elements, elements.point(b, indices)).checked(|thread| {
                let position = thread.position(&elements);
                let (index, arrays) = (target(thread, &position), thread.fetch_all(values));
                let values: Vec<Atom> = arrays.into_iter().map(|array| thread.read(array, &position)).collect();
                vec![b.write(token, &thread.region(&dests[0], shape).address(b, &index), &values)]
            })
        })
    }
}
