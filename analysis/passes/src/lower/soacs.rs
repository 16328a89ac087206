//! The parallel intrinsics. Each becomes a SOAC of one axis, whose body indexes the inputs.

use lens_ir::{Atom, Axis, Body, Level, Op, Operator, Output, Soac};

use super::frame::Slot;
use super::value::Value;
use super::{Lowered, Lowerer, Postponed, Work, keeping};

/// The operator of a reduction, a scan or a histogram, and its neutral element.
pub(super) type Monoid<'a, 'db> = (&'a Value<'db>, &'a Value<'db>);

impl<'db> Lowerer<'_, 'db> {
    /// A row of an array, under [`Lowerer::after_checks_of`] that array.
    pub(super) fn element(&self, array: &Value<'db>, index: Atom) -> Value<'db> {
        let b = self.b;
        array.as_array().1.map_leaves(|leaf, _| {
            // Reading through the builder would put the range's check on the index, and hide its bounds from proofs.
            let range = b.function().def(leaf).and_then(|stm| match stm.op {
                Op::Iota { start, step, .. } => Some((start, step)),
                _ => None,
            });
            match range {
                Some((start, step)) => b.add(start, b.mul(b.convert(index, b.prim_of(start)), step)),
                None => b.read(leaf, &[index]),
            }
        })
    }

    /// Builds something that runs over the arrays, whose lengths mean nothing until their own checks have passed.
    pub(super) fn after_checks_of(
        &self,
        arrays: &[Value<'db>],
        build: impl FnOnce() -> Lowered<Vec<Atom>>,
    ) -> Lowered<Vec<Atom>> {
        self.count(Work::Repetition)?;
        let leaves = arrays.iter().filter(|it| matches!(it, Value::Array(..))).flat_map(Value::leaves);
        let checks: Vec<Atom> = {
            let function = self.b.function();
            let checks = leaves.filter_map(|leaf| function.def(leaf)).flat_map(|stm| &stm.checks);
            itertools::Itertools::unique(checks).map(|&check| check.into()).collect()
        };
        Ok(keeping(build, |results| self.b.checked_all(&checks, results), Vec::clone)?.0)
    }

    pub(super) fn map(&self, function: &Value<'db>, array: &Value<'db>, row_type: &Slot<'db>) -> Lowered<Value<'db>> {
        let space = self.b.space(&[array.as_array().0]);
        let (body, row) = self.mapped(&space, function, array)?;
        let row = self.regular(&row, row_type)?;
        let outputs = vec![Output::Map; row.leaves().len()];
        let width = space[0].width;
        let columns = self.finish(array, space, body, outputs, || self.fitted(&row).leaves())?;
        Ok(Value::array(width, row.with_leaves(columns)))
    }

    pub(super) fn flatmap(
        &self,
        function: &Value<'db>,
        array: &Value<'db>,
        types: [&Slot<'db>; 2],
    ) -> Lowered<Value<'db>> {
        let b = self.b;
        let space = b.space(&[array.as_array().0]);
        let (body, result) = self.mapped(&space, function, array)?;
        let (length, rows) = result.parts()[0].1.as_array();
        let rows = self.regular(rows, types[0])?;
        let extra = self.regular(&result.parts()[1].1, types[1])?;
        // Rows without leaves still have lengths.
        let joined = rows.leaves().len().max(1);
        let outputs = [vec![Output::Concat(joined)], vec![Output::Map; extra.leaves().len()]].concat();
        let width = space[0].width;
        let results = self.finish(array, space, body, outputs, || {
            let mut pieces = self.fitted(&Value::array(length, rows.clone())).leaves();
            pieces.resize_with(joined, || b.iota(length, 0, 1));
            [pieces, self.fitted(&extra).leaves()].concat()
        })?;
        let (total, (pieces, extras)) = (results[0], results[4..].split_at(joined));
        Ok(Value::tuple([
            Value::array(width, results[1]),
            Value::array(total, results[2]),
            Value::array(width, results[3]),
            Value::array(total, rows.with_leaves(pieces.iter().copied())),
            Value::array(width, extra.with_leaves(extras.iter().copied())),
        ]))
    }

    /// A body that applies the function to an element, still without results, and what the function gave.
    fn mapped(&self, space: &[Axis], function: &Value<'db>, array: &Value<'db>) -> Lowered<(Body, Value<'db>)> {
        let point = || Ok(self.separated(self.apply(function, [self.element(array, space[0].index.into())])?));
        keeping(point, |build| self.b.point_body(space, &[], build), |_| Vec::new())
    }

    /// The value that a body gave, with sizes that are bound outside it. The body's own nearly always are, since the
    /// builder hoists them; the others come from the type.
    fn regular(&self, value: &Value<'db>, ty: &Slot<'db>) -> Lowered<Value<'db>> {
        let mut sizes = value.sizes();
        if sizes.iter().all(|&size| self.b.in_scope(size)) {
            return Ok(value.clone());
        }
        for (size, extent) in sizes.iter_mut().zip(self.skeleton_of(ty)?.1) {
            if !self.b.in_scope(*size) {
                *size = self.measure(&extent)?.ok_or_else(|| self.bug("a map whose rows have no known size"))?;
            }
        }
        Ok(value.with_sizes(sizes))
    }

    /// Ends a [`Lowerer::mapped`] body with its results, and emits the SOAC.
    fn finish(
        &self,
        input: &Value<'db>,
        space: Vec<Axis>,
        mut body: Body,
        outputs: Vec<Output>,
        results: impl FnOnce() -> Vec<Atom>,
    ) -> Lowered<Vec<Atom>> {
        let end = self.b.point_body(&space, &[], results);
        body.stms.extend(end.stms);
        body.results = end.results;
        let soac = Soac { level: Level::Unplaced, space, body, outputs, epilogue: None };
        self.after_checks_of(std::slice::from_ref(input), || Ok(self.b.soac(soac)))
    }

    fn combiner(&self, (function, neutral): Monoid<'_, 'db>, commutative: bool) -> Lowered<Operator> {
        let mut failure = Postponed::default();
        let start = self.fitted(&self.separated(neutral.clone())).leaves();
        let operator = self.b.operator(&[], start, commutative, |left, right| {
            let combined =
                self.apply(function, [left, right].map(|leaves| neutral.with_leaves(leaves.iter().copied())));
            failure.atoms_or(combined.map(|value| self.separated(value).leaves()), left)
        });
        self.promise(&neutral.with_leaves(operator.left().iter().map(|&param| param.into())));
        failure.or_ok(operator)
    }

    /// Notes the elements of the SOAC that is emitted next, for those who check its [promises](lens_ir::Promises).
    fn promise(&self, element: &Value<'db>) {
        let vars = element.leaves().into_iter().map(Atom::var).collect();
        self.session.promises.borrow_mut().add(self.b.origin(), self.source_type(element), vars);
    }

    pub(super) fn reduce(&self, monoid: Monoid<'_, 'db>, array: &Value<'db>, commutative: bool) -> Lowered<Value<'db>> {
        Ok(monoid.1.with_leaves(self.combine(Output::Reduce(self.combiner(monoid, commutative)?), array)?))
    }

    pub(super) fn scan(&self, monoid: Monoid<'_, 'db>, array: &Value<'db>) -> Lowered<Value<'db>> {
        let prefixes = self.combine(Output::Scan(self.combiner(monoid, false)?), array)?;
        Ok(Value::array(array.as_array().0, monoid.1.with_leaves(prefixes)))
    }

    fn combine(&self, output: Output, array: &Value<'db>) -> Lowered<Vec<Atom>> {
        self.over(std::slice::from_ref(array), output, |elements| elements[0].leaves())
    }

    /// A SOAC with one output. `point` gets an element of each array.
    fn over(
        &self,
        arrays: &[Value<'db>],
        output: Output,
        point: impl FnOnce(&[Value<'db>]) -> Vec<Atom>,
    ) -> Lowered<Vec<Atom>> {
        if output.gives() == 0 {
            return Ok(Vec::new());
        }
        self.after_checks_of(arrays, || {
            Ok(self.b.soac_over(Level::Unplaced, &[arrays[0].as_array().0], vec![output], |index| {
                point(&arrays.iter().map(|array| self.element(array, index[0])).collect::<Vec<_>>())
            }))
        })
    }

    /// A scatter, or with a monoid a histogram. `point` gets the first token and an element of each array, and gives the
    /// last token.
    pub(super) fn accumulate(
        &self,
        dest: &Value<'db>,
        rank: usize,
        monoid: Option<Monoid<'_, 'db>>,
        arrays: &[Value<'db>],
        point: impl FnOnce(Value<'db>, &[Value<'db>]) -> Lowered<Value<'db>>,
    ) -> Lowered<Value<'db>> {
        let operator = monoid.map(|monoid| self.combiner(monoid, true)).transpose()?;
        let accumulator = self.b.accumulator(&self.fitted(dest).leaves(), rank, operator);
        if monoid.is_none() {
            self.promise(dest.with_leaves(accumulator.dests.iter().map(|&dest| dest.into())).peel(rank).1);
        }
        let (token, mut failure) = (Atom::from(accumulator.handle), Postponed::default());
        let results = self.over(arrays, Output::Accumulate(accumulator), |elements| {
            failure.atoms_or(point(token.into(), elements).map(|last| last.leaves()), &[token])
        })?;
        failure.or_ok(dest.with_leaves(results))
    }

    pub(super) fn write(&self, token: &Value<'db>, index: &Value<'db>, value: &Value<'db>) -> Value<'db> {
        self.b.write(token.atom(), &index.leaves(), &self.separated(value.clone()).leaves()).into()
    }
}
