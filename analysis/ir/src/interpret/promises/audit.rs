//! A checked run. It stops at the first promise that the program breaks on its own values.
//!
//! The laws are tried only on operands that a device could bring together: neighbours, or the values of one bucket.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::element::{Reader, are_equal_floats};
use super::laws::{Subject, open_laws};
use crate::interpret::array::Array;
use crate::interpret::{Data, Datum, Frame, Stop, stop};
use crate::{Law, Operator, Soac, SourceType, Var};

/// What a checked run remembers of one running SOAC.
pub(in crate::interpret) struct Audit {
    element: SourceType,
    laws: SmallVec<[Law; 3]>,
    /// The position of the element that is being worked on.
    pub point: i64,
    /// For each bucket of a scatter, the last point that wrote to it.
    writers: FxHashMap<i64, i64>,
    /// For each bucket of an operator, the last operands. A reduction or a scan has one bucket.
    operands: FxHashMap<i64, [Data; 2]>,
}

impl<'p> Frame<'_, 'p> {
    /// Nothing, unless the run is checked and the SOAC makes a promise that it could break.
    pub(in crate::interpret) fn new_audit(&self, soac: &'p Soac, results: &[Var]) -> Option<Box<Audit>> {
        let (promises, [output]) = (self.machine.promises?, &soac.outputs[..]) else { return None };
        let (vars, laws) = match output.operator() {
            Some(operator) => (operator.left(), Some(open_laws(self.function, operator)).filter(|it| !it.is_empty())?),
            None => (&output.accumulator()?.dests[..], SmallVec::new()),
        };
        let element = promises.element(self.function.def(*results.first()?)?.origin, vars)?;
        // A derivative's SOACs have the origins of its function's, and variables whose numbers may agree by chance.
        let outer = output.accumulator().filter(|it| it.operator.is_none()).map_or(0, |scatter| scatter.rank);
        let types = vars.iter().map(|&var| self.function.ty(var)).map(|ty| (ty.prim(), ty.rank() - outer));
        if !types.eq(element.ports().iter().map(|port| (port.prim, port.rank))) {
            return None;
        }
        Some(Box::new(Audit { element, laws, point: 0, writers: FxHashMap::default(), operands: FxHashMap::default() }))
    }

    /// Before the operator takes `element` into `so_far`.
    pub(in crate::interpret) fn audit_operands(
        &mut self,
        operator: &'p Operator,
        bucket: i64,
        so_far: &[Datum],
        element: &[Datum],
    ) -> Result<(), Stop> {
        let Some(mut audit) = self.audit.take() else { return Ok(()) };
        let subject = Subject { operator, reader: Reader(&audit.element) };
        let earlier = audit.operands.insert(bucket, [so_far.into(), element.into()]);
        for &law in &audit.laws {
            let elements: SmallVec<[&[Datum]; 3]> = match (law, &earlier) {
                (Law::Neutral, _) => [element].into_iter().collect(),
                (Law::Commutative, _) => [so_far, element].into_iter().collect(),
                (Law::Associative, Some([first, second])) => [&first[..], second, element].into(),
                (Law::Associative, None) => continue,
            };
            if let Some(equation) = self.try_law(subject, law, &elements).filter(|it| it.differences != 0) {
                return Err(stop(subject.describe(&equation)));
            }
        }
        self.audit = Some(audit);
        Ok(())
    }

    /// Before a scatter's write, whose index is in range.
    pub(in crate::interpret) fn audit_write(
        &mut self,
        dests: &[Array],
        index: &[i64],
        new: &[Datum],
    ) -> Result<(), Stop> {
        let Some(audit) = &mut self.audit else { return Ok(()) };
        let (point, reader) = (audit.point, Reader(&audit.element));
        let Some(rival) = audit.writers.insert(self.machine.hardware.bucket, point).filter(|&it| it != point) else {
            return Ok(());
        };
        let read = |dest: &Array| Datum::read(dest, dest.position(index.iter().copied())?, index.len()).ok();
        let old: Option<Data> = dests.iter().map(read).collect();
        let Some(old) = old.filter(|old| reader.differences(old, new, are_equal_floats) != 0) else { return Ok(()) };
        Err(stop(format!(
            "two writes to index [{}] differ: element {rival} writes `{}`, and element {point} writes `{}`\n\
             A device may keep either, or parts of both, so devices can disagree on the result.",
            index.iter().join(", "),
            reader.text(&old),
            reader.text(new)
        )))
    }
}
