//! The entry point's own function: its ports, and the checks that its inputs have the sizes that its type says.

use lens_ir::{Atom, Builder, FunctionId, Origin, Port, Prim, Signature, Type};
use lens_semantics::{Arrow, Def};
use lens_syntax::{Pat, PatId};
use smol_str::{SmolStr, format_smolstr};

use super::frame::Slot;
use super::value::{Closure, Code, Value};
use super::{Lowered, Lowerer, Session};

pub(super) fn lower_entry(session: &Session<'_>, entry: Def) -> Lowered<(FunctionId, Signature)> {
    let b = Builder::new(&session.workspace);
    let unit = session.load(entry, Origin::NONE)?;
    let lowerer = session.lowerer(&b, unit);
    let mut signature = Signature { name: unit.body[unit.function.name].clone(), ..Signature::default() };

    // An entry point may be written with fewer parameters than its type has.
    let arrows: Vec<&Arrow> = unit.generic.ty.arrows().collect();
    let pats = || unit.function.params.iter().copied().map(Some).chain(std::iter::repeat(None));
    let inputs: Vec<Value> =
        arrows.iter().zip(pats()).map(|(it, pat)| lowerer.input(it, pat, &mut signature)).collect::<Lowered<_>>()?;
    // Whether the inputs have the sizes that their types compute remains to be seen.
    session.frames.forget_sizes(lowerer.frame);
    let mut checks = Vec::new();
    let params = arrows.iter().zip(pats()).zip(&inputs);
    let args = params
        .map(|((arrow, pat), input)| lowerer.checked_input(arrow, pat, input, &mut checks))
        .collect::<Lowered<_>>()?;

    lowerer.locate(unit.function.name);
    let closure = Closure { bindings: lowerer.instance_here(), ..Closure::new(Code::Global(unit.id), Vec::new()) };
    let result = lowerer.separated(lowerer.run_entry(closure, args)?);

    // Inputs of the wrong size are an error even if nothing reads them.
    let leaves = b.checked_all(&checks, || result.leaves());
    let mut results = Vec::new();
    for leaf in leaves {
        let shape = b.shape(leaf);
        signature.outputs.push(Port { name: SmolStr::default(), prim: b.prim_of(leaf), rank: shape.len() });
        results.extend(shape.into_iter().chain([leaf]));
    }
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
    fn input(&self, arrow: &'db Arrow, pat: Option<PatId>, signature: &mut Signature) -> Lowered<Value<'db>> {
        let b = self.b;
        let name = pat.and_then(|pat| self.plain_name(pat));
        let value = self.ported(&self.skeleton(&arrow.param)?.0, 0, &mut |prim, rank| {
            let name = name.clone().unwrap_or_else(|| format_smolstr!("#{}", signature.inputs.len() + 1));
            signature.inputs.push(Port { name, prim, rank });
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

    /// The skeleton, inside `rank` arrays, with a port for each leaf. An array has the length of its first leaf. One
    /// without any, such as `[n]()`, gets a port of `bool`s for that alone.
    fn ported(
        &self,
        skeleton: &Value<'db>,
        rank: usize,
        port: &mut dyn FnMut(Prim, usize) -> Atom,
    ) -> Lowered<Value<'db>> {
        lens_ir::deep(|| match skeleton {
            Value::Leaf(leaf) => Ok(port(self.b.prim_of(*leaf), rank).into()),
            Value::Array(_, rows) => {
                let rows = self.ported(rows, rank + 1, port)?;
                let first = rows.leaves().first().copied().unwrap_or_else(|| port(Prim::Bool, rank + 1));
                Ok(Value::array(self.b.shape(first)[rank], rows))
            }
            Value::Parts(parts) => {
                let ported = parts.iter().map(|it| Ok((it.0.clone(), self.ported(&it.1, rank, port)?)));
                ported.collect::<Lowered<_>>().map(Value::Parts)
            }
            Value::Function(_) => Err(self.bug("an entry point that takes a function")),
        })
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
