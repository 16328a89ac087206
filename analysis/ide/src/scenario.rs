//! The numbers that an entry point would see, worked out before anything runs.
//!
//! A *scenario* is the scalars and shapes of the selected input, with a device's limits. Whatever the host computes
//! from those alone has a value in it. What depends on an array's elements or on a loop has none.

use std::cell::RefCell;

use lens_ir::{
    Atom, Function, FunctionId, InvalidParam, Op, ParamId, Program, Resolver, Scalar, Selector, Signature, Size, StmId,
    Symbol, Type, Value, Var,
};
use lens_runtime::data;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::database::DiskDb;
use crate::input::SEED;
use crate::target::Machine;
use crate::{Data, Database, Entry, Workbench};

/// Arguments without their arrays' elements.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline(Vec<Value>);

pub(crate) struct Scenario<'a> {
    db: &'a Database,
    program: &'a Program,
    /// A bad value stops a run before it starts, so then nothing that depends on a parameter is predicted.
    pub resolver: Result<Resolver, InvalidParam>,
    pub machine: Machine,
    pub input_bytes: Option<u64>,
    tuning: FxHashMap<String, i64>,
    known: RefCell<FxHashMap<(FunctionId, Var), Option<Scalar>>>,
}

impl Outline {
    pub fn new(arguments: &[Value]) -> Outline {
        let outline = |Value { prim, shape, bytes }: &Value| Value {
            prim: *prim,
            shape: shape.clone(),
            bytes: if shape.is_empty() { bytes.clone() } else { Vec::new() },
        };
        Outline(arguments.iter().map(outline).collect())
    }

    pub(crate) fn selected(db: &Database, workbench: &Workbench, entry: &Entry) -> Option<Outline> {
        if let Some(outline) = &workbench.bench(entry).outline {
            return Some(outline.clone());
        }
        let input = workbench.input(db, entry)?;
        let signature = entry.signature(db).ok()?;
        let data = input.case(db, entry).ok()?.arguments;
        if data.is_quick() {
            return read_outline(db, data, signature.clone()).clone();
        }
        // A large file or a script is known only from a run, after which the signature may have been edited.
        let trial = workbench.bench(entry).last().filter(|it| it.conditions.arguments.as_ref() == Some(&data))?;
        Some(trial.outcome.as_ref().ok()?.arguments.clone()).filter(|outline| outline.fits(signature))
    }

    fn fits(&self, signature: &Signature) -> bool {
        let types = self.0.iter().map(|value| (value.prim, value.shape.len()));
        types.eq(signature.inputs.iter().map(|port| (port.prim, port.rank)))
    }

    fn bytes(&self) -> u64 {
        let bytes = |value: &Value| value.shape.iter().fold(value.prim.bytes() as u64, |a, &b| a.saturating_mul(b));
        self.0.iter().map(bytes).fold(0, u64::saturating_add)
    }

    /// As the entry point takes them: each array comes after its sizes.
    fn scalars(&self) -> impl Iterator<Item = Option<Scalar>> {
        self.0.iter().flat_map(|value| {
            let sizes = value.shape.iter().map(|&size| Some(Scalar::from(size as i64)));
            sizes.chain([value.shape.is_empty().then(|| value.get(0))])
        })
    }
}

#[salsa::tracked(lru = 64)]
fn read_outline(db: &dyn DiskDb, data: Data, signature: Signature) -> Option<Outline> {
    let arguments = match &data {
        Data::Text(text) => data::outline_arguments(text, &signature, SEED),
        Data::File(..) => data::read_arguments(&data.bytes(db.disk()).ok()?, &signature),
        Data::Script(..) => return None,
    };
    Some(Outline::new(&arguments.ok()?))
}

impl<'a> Scenario<'a> {
    pub fn selected(db: &'a Database, workbench: &Workbench, entry: &Entry, program: &'a Program) -> Scenario<'a> {
        Scenario::new(
            db,
            program,
            Outline::selected(db, workbench, entry).as_ref(),
            workbench.machine(entry.target()),
            &workbench.given_params(db, entry),
        )
    }

    pub fn new(
        db: &'a Database,
        program: &'a Program,
        arguments: Option<&Outline>,
        machine: Machine,
        params: &[(String, i64)],
    ) -> Scenario<'a> {
        let entry = &program.functions[program.entry];
        let inputs = entry.params.iter().filter(|&&param| !matches!(entry[param].ty, Type::Block(_)));
        let known = inputs.map(|&param| (program.entry, param)).zip(arguments.into_iter().flat_map(Outline::scalars));
        Scenario {
            db,
            program,
            resolver: Resolver::new(&program.tables.params, params, None, Some(machine.limits)),
            machine,
            input_bytes: arguments.map(Outline::bytes),
            tuning: params.iter().cloned().collect(),
            known: RefCell::new(known.collect()),
        }
    }

    pub fn int(&self, function: FunctionId, atom: Atom) -> Option<i64> {
        self.scalar(function, atom).filter(|value| value.prim().is_integer()).map(Scalar::i64)
    }

    /// A negative factor counts as 0, as it does in an allocation.
    pub fn product(&self, function: FunctionId, factors: &[Atom]) -> Option<i64> {
        factors.iter().try_fold(1, |product: i64, &atom| Some(product.saturating_mul(self.int(function, atom)?.max(0))))
    }

    pub fn size(&self, function: FunctionId, size: &Size) -> Option<i64> {
        let value = |symbol| match symbol {
            Symbol::Var(var) => self.int(function, var.into()),
            Symbol::Physical(_) => None,
        };
        size.symbols().all(|symbol| value(symbol).is_some()).then(|| size.value(|symbol| value(symbol).unwrap_or(0)))
    }

    /// The total of some `Alloc` statements.
    pub fn allocated_bytes(&self, allocations: impl IntoIterator<Item = (FunctionId, StmId)>) -> Option<u64> {
        allocations.into_iter().try_fold(0, |total: u64, (function, stm)| {
            let Op::Alloc { prim, extents, .. } = &self.program.functions[function][stm].op else { return None };
            Some(total.saturating_add((self.product(function, extents)? as u64).saturating_mul(prim.bytes() as u64)))
        })
    }

    /// The position of the arm that a branch takes.
    pub fn arm(&self, function: FunctionId, selector: &Selector) -> Option<usize> {
        let guards = match selector {
            Selector::If(condition) => return Some(usize::from(!self.scalar(function, *condition)?.is_true())),
            Selector::Versions(guards) => guards,
        };
        let candidates = guards.iter().map(|guard| guard.candidate(|atom| self.int(function, atom)));
        self.resolver.as_ref().ok()?.choose(candidates).ok()
    }

    pub fn param(&self, id: ParamId) -> Option<i64> {
        self.resolver.as_ref().ok()?.param(id)
    }

    /// The value that the tuning file gives a threshold.
    pub fn tuned(&self, name: &str) -> Option<i64> {
        self.resolver.as_ref().ok().and(self.tuning.get(name).copied())
    }

    fn scalar(&self, function: FunctionId, atom: Atom) -> Option<Scalar> {
        let Atom::Var(var) = atom else { return atom.as_const() };
        if let Some(&known) = self.known.borrow().get(&(function, var)) {
            return known;
        }
        self.db.poll();
        let value = lens_ir::deep(|| self.compute(function, &self.program.functions[function], var));
        self.known.borrow_mut().insert((function, var), value);
        value
    }

    fn compute(&self, id: FunctionId, function: &Function, var: Var) -> Option<Scalar> {
        let stm = function.def(var)?;
        let position = stm.results.iter().position(|&result| result == var)?;
        let of = |atom| self.scalar(id, atom);
        match &stm.op {
            Op::Use(atom) | Op::Opaque(atom) => of(*atom),
            Op::Prim(op, args) => Some(op.eval(&args.iter().map(|&arg| of(arg)).collect::<Option<Vec<_>>>()?)),
            Op::Param(param, default) => {
                self.resolver.as_ref().ok()?.param(*param).map(Scalar::from).or_else(|| of(*default))
            }
            Op::Branch(branch) => of(branch.arms[self.arm(id, &branch.selector)?].results[position]),
            Op::Global(global) => self.scalar(*global, self.program.functions[*global].body.results[position]),
            _ => None,
        }
    }
}
