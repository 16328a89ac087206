//! The entry point's own function: its ports, and the checks that its inputs have the sizes that its type says.

use lens_ir::{Atom, Builder, FunctionId, Length, Origin, Prim, Signature, Type};
use lens_semantics::{Arrow, Def};
use lens_syntax::{Pat, PatId};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::frame::Slot;
use super::value::{Closure, Code, Value};
use super::{Lowered, Lowerer, Session};

pub(super) fn lower_entry(session: &Session<'_>, entry: Def) -> Lowered<(FunctionId, Signature)> {
    let b = Builder::new(&session.workspace);
    let unit = session.load(entry, Origin::NONE)?;
    let lowerer = session.lowerer(&b, unit);

    // An entry point may be written with fewer parameters than its type has.
    let arrows: Vec<&Arrow> = unit.generic.ty.arrows().collect();
    let pats = || unit.function.params.iter().copied().map(Some).chain(std::iter::repeat(None));
    let mut ports = Vec::new();
    let inputs: Vec<Value> =
        arrows.iter().zip(pats()).map(|(it, pat)| lowerer.input(it, pat, &mut ports)).collect::<Lowered<_>>()?;
    let name = |pat: Option<PatId>| pat.and_then(|pat| lowerer.plain_name(pat)).unwrap_or_default();
    let parameters = pats().zip(&inputs).map(|(pat, input)| (name(pat), lowerer.source_type(input))).collect();
    // Whether the inputs have the sizes that their types compute remains to be seen.
    session.frames.forget_sizes(lowerer.frame);
    let mut checks = Vec::new();
    let params = arrows.iter().zip(pats()).zip(&inputs);
    let args: Vec<Value> = params
        .map(|((arrow, pat), input)| lowerer.checked_input(arrow, pat, input, &mut checks))
        .collect::<Lowered<_>>()?;

    let lengths = lowerer.lengths(&ports, &args);

    lowerer.locate(unit.function.name);
    let closure = Closure { bindings: lowerer.instance_here(), ..Closure::new(Code::Global(unit.id), Vec::new()) };
    let result = lowerer.separated(lowerer.run_entry(closure, args)?);

    // Inputs of the wrong size are an error even if nothing reads them.
    let flat = b.checked_all(&checks, || lowerer.flat_values(&result));
    let results = flat.into_iter().flat_map(|leaf| b.shape(leaf).into_iter().chain([leaf])).collect();
    let name = unit.body[unit.function.name].clone();
    let signature = Signature { lengths, ..Signature::new(name, parameters, lowerer.source_type(&result)) };
    let function = b.finish(signature.name.clone(), results);
    Ok((session.functions.borrow_mut().push(function), signature))
}

impl<'db> Lowerer<'_, 'db> {
    /// Inlines the definition even if it is a constant or `#[noinline]`, so that its work is timed.
    fn run_entry(&self, mut closure: Closure<'db>, mut args: Vec<Value<'db>>) -> Lowered<Value<'db>> {
        closure.args = args.drain(..self.unit.function.params.len()).collect();
        let (callee, body) = self.enter(&closure)?;
        let value = Lowerer { caller: Origin::NONE, ..callee }.expr(body)?;
        self.locate(body);
        self.apply(&value, args)
    }

    /// Adds the ports of a parameter, and binds what it witnesses.
    fn input(&self, arrow: &'db Arrow, pat: Option<PatId>, ports: &mut Vec<Atom>) -> Lowered<Value<'db>> {
        let b = self.b;
        let value = self.ported(&self.skeleton(&arrow.param)?.0, 0, ports, &|prim, rank| {
            let sizes = (0..rank).map(|_| b.param("", Type::I64, false).into());
            b.param("", Type::of(prim, sizes), rank > 0 && arrow.consumed.any()).into()
        })?;
        self.witness(&arrow.param, &value);
        if let Some(name) = arrow.name {
            self.session.frames.set(self.frame, name, Slot::Value(value.clone()));
        }
        if let Some(pat) = pat {
            self.bind(pat, &value)?;
        }
        Ok(value)
    }

    fn plain_name(&self, pat: PatId) -> Option<SmolStr> {
        match self.unit.body[pat] {
            Pat::Name(name) => Some(self.unit.body[name].clone()),
            Pat::Ascribe(inner, _) => self.plain_name(inner),
            _ => None,
        }
    }

    /// The skeleton, inside `rank` arrays, with a port for each flat value. An array has the length of its first one.
    fn ported(
        &self,
        skeleton: &Value<'db>,
        rank: usize,
        ports: &mut Vec<Atom>,
        port: &dyn Fn(Prim, usize) -> Atom,
    ) -> Lowered<Value<'db>> {
        let first = ports.len();
        lens_ir::deep(|| match skeleton {
            Value::Leaf(leaf) => {
                ports.push(port(self.b.prim_of(*leaf), rank));
                Ok(ports[first].into())
            }
            Value::Array(_, rows) => {
                let rows = self.ported(rows, rank + 1, ports, port)?;
                if ports.len() == first {
                    ports.push(port(Prim::Bool, rank + 1));
                }
                Ok(Value::array(self.b.shape(ports[first])[rank], rows))
            }
            Value::Parts(parts) => {
                let ported = parts.iter().map(|it| Ok((it.0.clone(), self.ported(&it.1, rank, ports, port)?)));
                ported.collect::<Lowered<_>>().map(Value::Parts)
            }
            Value::Function(_) => Err(self.bug("an entry point that takes a function")),
        })
    }

    /// What the sizes of the checked inputs are, in terms of the ports.
    fn lengths(&self, ports: &[Atom], checked: &[Value<'db>]) -> Vec<Vec<Length>> {
        let mut known = FxHashMap::default();
        for (input, &port) in ports.iter().enumerate() {
            known.insert(port, Length::Given { input });
            let sizes = self.b.shape(port).into_iter().enumerate();
            known.extend(sizes.map(|(dimension, size)| (size, Length::Like { input, dimension })));
        }
        let length = |size: &Atom| match size.as_const() {
            Some(constant) => u64::try_from(constant.i64()).map_or(Length::Computed, Length::Fixed),
            None => known.get(size).copied().unwrap_or(Length::Computed),
        };
        let mut lengths = Vec::new();
        for input in checked {
            self.visit_flat_values(input, &mut Vec::new(), &mut |_, shape| {
                lengths.push(shape.iter().map(length).collect())
            });
        }
        lengths
    }

    /// The input with the sizes of its type. Adds the checks that it has them.
    fn checked_input(
        &self,
        arrow: &'db Arrow,
        pat: Option<PatId>,
        input: &Value<'db>,
        checks: &mut Vec<Atom>,
    ) -> Lowered<Value<'db>> {
        let b = self.b;
        pat.inspect(|&pat| self.locate(pat));
        Ok(self.resized(input, &arrow.param)?.map_leaves(|leaf, shape| {
            let [actual, wanted] = [&b.shape(leaf), shape].map(|shape| Value::arrays(shape, leaf.into()));
            let check = self.check_sizes(&actual, &wanted, "An input has an invalid size: it is ", " and not ");
            checks.push(check);
            b.checked(&[check], || b.coerce(leaf, shape))
        }))
    }
}
