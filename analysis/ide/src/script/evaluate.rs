//! Runs a script. Whoever has a device does the calls.

use itertools::Itertools;
use lens_ir::{Prim, Signature, SourceType, SourceValue, Value};
use lens_runtime::data::{read_as, read_values};
use lens_syntax::SmolStr;

use super::{Expr, Load, Script};
use crate::{Disk, FailureReport, Fault, format, unreadable};

/// In a message, a literal and an array are cut off after so many characters.
const LITERAL_WIDTH: usize = 20;
const ARRAY_WIDTH: usize = 60;

type Evaluated<T> = Result<T, FailureReport>;

/// The entry points that a script calls, by their positions.
pub trait Callees {
    fn signature(&self, callee: usize) -> &Signature;

    fn call(&mut self, callee: usize, arguments: &[Value]) -> Evaluated<Vec<Value>>;
}

#[derive(Clone)]
enum Datum<'a> {
    Literal(&'a str),
    /// Of any type but a record.
    Flat(SourceType, Vec<Value>),
    Record(Vec<(SmolStr, Datum<'a>)>),
    Array(Vec<Datum<'a>>),
}

struct ScriptRun<'a> {
    script: &'a Script,
    disk: &'a dyn Disk,
    callees: &'a mut dyn Callees,
    variables: Vec<(&'a SmolStr, Datum<'a>)>,
}

impl Script {
    /// The flat arguments of the entry point with this signature.
    pub fn arguments(
        &self,
        disk: &dyn Disk,
        signature: &Signature,
        callees: &mut dyn Callees,
    ) -> Evaluated<Vec<Value>> {
        let datum = ScriptRun { script: self, disk, callees, variables: Vec::new() }.expr(&self.expr)?;
        passed(vec![datum], signature)
    }
}

/// Several parameters are given as a tuple.
pub(super) fn argument_type(signature: &Signature) -> SourceType {
    let types = signature.parameters.iter().map(|parameter| parameter.1.clone());
    types.exactly_one().unwrap_or_else(SourceType::tuple)
}

/// Whether the value of an expression could be passed for the type.
pub(super) fn check_type(given: &SourceType, wanted: &SourceType) -> Evaluated<()> {
    let is_flat = given.components().iter().all(|part| part.is_plain());
    match given == wanted || is_flat && given.ports() == wanted.ports() {
        true => Ok(()),
        false => Err(fault(format_args!("it gives {given}, where {wanted} is wanted"))),
    }
}

fn fault(problem: impl std::fmt::Display) -> FailureReport {
    Fault::Program.because(format_args!("in the script of the input, {problem}"))
}

/// One tuple may stand for all the arguments.
fn passed(mut arguments: Vec<Datum>, signature: &Signature) -> Evaluated<Vec<Value>> {
    let Signature { name, parameters, .. } = signature;
    let datum = match arguments.len() {
        1 => arguments.remove(0),
        count if count == parameters.len() => Datum::tuple(arguments),
        count => {
            let wanted = format::count(parameters.len(), "argument");
            return Err(fault(format_args!("`{name}` takes {wanted}, and is given {count}")));
        }
    };
    let wanted = argument_type(signature);
    let given = datum.describe();
    datum.flat(&wanted).ok_or_else(|| fault(format_args!("`{name}` takes {wanted}, and is given {given}")))
}

impl<'a> ScriptRun<'a> {
    fn expr(&mut self, expr: &'a Expr) -> Evaluated<Datum<'a>> {
        Ok(match expr {
            Expr::Literal(text) => Datum::Literal(text),
            Expr::Variable(name) => {
                self.variables.iter().rfind(|variable| variable.0 == name).expect("the parser has found it").1.clone()
            }
            Expr::Call(callee, arguments) => {
                let arguments = passed(self.all(arguments)?, self.callees.signature(*callee))?;
                let results = self.callees.call(*callee, &arguments)?;
                Datum::typed(&self.callees.signature(*callee).result, &mut results.into_iter())
            }
            Expr::Load(load) => self.load(load)?,
            Expr::Record(fields) => {
                Datum::Record(fields.iter().map(|(name, field)| Ok((name.clone(), self.expr(field)?))).try_collect()?)
            }
            Expr::Array(rows) => Datum::Array(self.all(rows)?),
            Expr::Let(names, value, body) => self.binding(names, value, body)?,
            Expr::Field(record, name) => {
                let record = self.expr(record)?;
                let missing = fault(format_args!("{} has no field `{name}`", record.describe()));
                let fields = if let Datum::Record(fields) = record { fields } else { Vec::new() };
                fields.into_iter().find(|field| field.0 == *name).ok_or(missing)?.1
            }
            Expr::Row(array, index) => {
                let (array, index) = (self.expr(array)?, self.expr(index)?);
                let missing = fault(format_args!("{} has no row {}", array.describe(), index.describe()));
                index.index().and_then(|index| array.row(index)).ok_or(missing)?
            }
        })
    }

    fn all(&mut self, exprs: &'a [Expr]) -> Evaluated<Vec<Datum<'a>>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn binding(&mut self, names: &'a [SmolStr], value: &'a Expr, body: &'a Expr) -> Evaluated<Datum<'a>> {
        let parts = match self.expr(value)? {
            whole if names.len() == 1 => vec![whole],
            Datum::Record(fields) if fields.len() == names.len() => fields.into_iter().map(|field| field.1).collect(),
            other => return Err(fault(format_args!("{} cannot be bound to ({})", other.describe(), names.join(", ")))),
        };
        let outer = self.variables.len();
        self.variables.extend(names.iter().zip(parts));
        let result = self.expr(body);
        self.variables.truncate(outer);
        result
    }

    fn load(&self, Load { path, is_bytes }: &Load) -> Evaluated<Datum<'a>> {
        let path = self.script.folder.join(path);
        let bytes = self.disk.read(&path).map_err(|error| unreadable(&path, &error))?;
        if *is_bytes {
            return Ok(Datum::plain(Value { prim: Prim::U8, shape: vec![bytes.len() as u64], bytes }));
        }
        let malformed = |error| Fault::Program.because(format_args!("in {}, {error}", path.display()));
        let values = read_values(&bytes).map_err(malformed)?.into_iter().map(Datum::plain);
        Ok(values.exactly_one().unwrap_or_else(Datum::tuple))
    }
}

impl<'a> Datum<'a> {
    fn plain(value: Value) -> Datum<'a> {
        Datum::Flat(SourceType::plain(value.prim, value.shape.len()), vec![value])
    }

    fn tuple(parts: impl IntoIterator<Item = Datum<'a>>) -> Datum<'a> {
        Datum::Record(parts.into_iter().enumerate().map(|(at, part)| (lens_semantics::tuple_field(at), part)).collect())
    }

    fn typed(ty: &SourceType, flat: &mut dyn Iterator<Item = Value>) -> Datum<'a> {
        match ty {
            SourceType::Record(fields) => lens_ir::deep(|| {
                Datum::Record(fields.iter().map(|(name, ty)| (name.clone(), Datum::typed(ty, flat))).collect())
            }),
            _ => Datum::Flat(ty.clone(), flat.take(ty.width()).collect()),
        }
    }

    /// Its flat values as one of this type, if it is one.
    fn flat(self, ty: &SourceType) -> Option<Vec<Value>> {
        let has_all = |fields: &[(SmolStr, Datum)], types: &[(SmolStr, SourceType)]| {
            fields.iter().map(|field| &field.0).sorted().eq(types.iter().map(|field| &field.0).sorted())
        };
        match (self, ty) {
            (Datum::Literal(text), _) => read_as(text, ty),
            (Datum::Flat(own, flat), _) if own == *ty => Some(flat),
            (Datum::Record(mut fields), SourceType::Record(types)) if has_all(&fields, types) => {
                fields.sort_by_cached_key(|field| types.iter().position(|ty| ty.0 == field.0));
                let parts = fields.into_iter().zip(types).map(|(field, ty)| lens_ir::deep(|| field.1.flat(&ty.1)));
                Some(parts.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
            }
            (Datum::Array(rows), SourceType::Array(row)) if row.width() > 0 => {
                let rows: Vec<Vec<Value>> = rows.into_iter().map(|datum| datum.flat(row)).collect::<Option<_>>()?;
                (0..row.width()).map(|at| Value::stack(&rows.iter().map(|row| &row[at]).collect_vec())).collect()
            }
            // A data file can hold a record only as its flat values.
            (datum, _) => datum.plain_values().filter(|flat| ty.fits(flat)),
        }
    }

    /// Of scalars, arrays of them, and tuples of those.
    fn plain_values(self) -> Option<Vec<Value>> {
        match self {
            Datum::Literal(text) => read_values(text.as_bytes()).ok(),
            Datum::Flat(ty, flat) => ty.is_plain().then_some(flat),
            Datum::Record(fields) if is_tuple(&fields) => {
                let parts = fields.into_iter().map(|field| lens_ir::deep(|| field.1.plain_values()));
                Some(parts.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
            }
            Datum::Record(_) | Datum::Array(_) => None,
        }
    }

    fn index(self) -> Option<u64> {
        let [index] = &self.plain_values()?[..] else { return None };
        if !index.prim.is_integer() || !index.shape.is_empty() {
            return None;
        }
        index.get(0).int().try_into().ok()
    }

    fn row(self, index: u64) -> Option<Datum<'a>> {
        match self {
            Datum::Array(rows) => rows.into_iter().nth(index.try_into().ok()?),
            Datum::Flat(SourceType::Array(ty), flat) => {
                let row: Vec<Value> = flat.iter().map(|value| value.row(index)).collect::<Option<_>>()?;
                Some(Datum::typed(&ty, &mut row.into_iter()))
            }
            Datum::Literal(_) => Datum::plain(self.plain_values()?.pop()?).row(index),
            Datum::Flat(..) | Datum::Record(_) => None,
        }
    }

    /// A literal as it is written, a scalar by its value, and anything else by its type.
    fn describe(&self) -> String {
        lens_ir::deep(|| match self {
            Datum::Literal(text) => format::abridge(text, LITERAL_WIDTH),
            Datum::Flat(ty @ SourceType::Prim(_), flat) => SourceValue::new(ty, flat).to_string(),
            Datum::Flat(ty, flat) => SourceValue::new(ty, flat).type_name(),
            Datum::Record(fields) if is_tuple(fields) => {
                format!("({})", fields.iter().map(|it| it.1.describe()).join(", "))
            }
            Datum::Record(fields) => {
                format!(
                    "{{{}}}",
                    fields.iter().map(|(name, field)| format!("{name} = {}", field.describe())).join(", ")
                )
            }
            Datum::Array(rows) => {
                format::abridge(&format!("[{}]", rows.iter().map(Datum::describe).join(", ")), ARRAY_WIDTH)
            }
        })
    }
}

fn is_tuple(fields: &[(SmolStr, Datum)]) -> bool {
    fields.iter().enumerate().all(|(position, field)| field.0.parse() == Ok(position))
}
