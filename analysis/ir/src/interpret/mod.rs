//! Runs a program at any stage, one statement after another. It is the oracle for the passes and the devices.
//!
//! Before the `memory` stage every fresh array gets a buffer of its own. From then on arrays are [`placed`].

mod array;
mod buffer;
mod parallel;
mod placed;
mod promises;
mod race;
mod watch;

use std::rc::Rc;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use self::array::{Array, Dim, MemoryError};
use self::buffer::Buffer;
use self::placed::Hardware;
use self::promises::Audit;
pub use self::promises::find_breaches;
use self::race::Running;
pub use self::watch::{Activation, Iteration, Pause, Watcher};
use crate::{
    Accumulator, Atom, Body, Branch, FlatSlice, Function, FunctionId, GridLimits, Implied, Loop, LoopForm, Op, Origin,
    PrimOp, Program, Promises, Resolver, Scalar, Selector, Stm, StmId, Subscript, Type, Value, Var, Version, deep,
};

/// How deeply calls may nest.
const MAX_CALL_DEPTH: usize = 1_000_000;
const DEFAULT_MEMORY_LIMIT: u64 = 4 << 30;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The code version to take wherever it exists and fits.
    pub prefer: Option<Version>,
    /// Tuning parameters, by name.
    pub params: Vec<(String, i64)>,
    /// The bytes that the program's arrays may take together, if not 4 GiB.
    pub memory_limit: Option<u64>,
    /// Those of the device whose choices of versions and grids to follow, if any.
    pub limits: Option<GridLimits>,
    /// With these, the run is *checked*: it stops at the first that the program breaks.
    pub promises: Option<Promises>,
}

/// A run-time error of the Futhark program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct InterpretError {
    pub origin: Origin,
    pub message: String,
    /// If an array did not fit: its sizes, and the bytes of an element.
    pub shortage: Option<Vec<u64>>,
    /// Whether a pass has placed arrays wrongly, and the Futhark program is not to blame.
    pub is_internal: bool,
}

/// The arguments must fit the program's signature.
pub fn interpret(program: &Program, arguments: &[Value], settings: &Settings) -> Result<Vec<Value>, InterpretError> {
    interpret_watched(program, arguments, settings, None)
}

pub fn interpret_watched<'p>(
    program: &'p Program,
    arguments: &[Value],
    settings: &'p Settings,
    watcher: Option<&'p mut dyn Watcher>,
) -> Result<Vec<Value>, InterpretError> {
    let mut machine = Machine { watcher, ..Machine::new(program, settings).map_err(|stop| *stop)? };
    let entry = &program.functions[program.entry];
    let is_block = |atom: Atom| matches!(entry.ty(atom), Type::Block(_));
    let (running, is_placed) = (machine.running.clone(), !entry.memory.is_empty());
    let (mut values, mut others) = (Vec::new(), Vec::new());
    for argument in arguments {
        others.extend(argument.shape.iter().map(|&size| Datum::Scalar((size as i64).into())));
        others.push(match argument.shape[..] {
            [] => Datum::Scalar(argument.get(0)),
            _ if is_placed => {
                values.push(Datum::Block(Rc::new(Buffer::given(argument.bytes.clone()).watched(&running))));
                Datum::Nothing
            }
            _ => Array::from_value(argument).into(),
        });
    }
    // Blocks come first.
    values.append(&mut others);
    let blocks = entry.body.results.iter().filter(|&&result| is_block(result)).count();
    let mut results = machine.call(program.entry, values, None).map_err(|stop| *stop)?.into_iter().skip(blocks);
    let result = |port: &crate::Port| match results.nth(port.rank).expect("a result for every port") {
        Datum::Scalar(scalar) => Ok(scalar.into()),
        datum => datum.array().to_value().map_err(|error| *Stop::from(error)),
    };
    program.signature.outputs.iter().map(result).collect()
}

type Stop = Box<InterpretError>;
type Data = SmallVec<[Datum; 4]>;

fn stop(message: impl Into<String>) -> Stop {
    Box::new(InterpretError { origin: Origin::NONE, message: message.into(), shortage: None, is_internal: false })
}

impl From<MemoryError> for Stop {
    fn from(error: MemoryError) -> Stop {
        let misplaced = |message| Box::new(InterpretError { is_internal: true, ..*stop(message) });
        match error {
            MemoryError::OutOfBounds => stop("An unchecked access is out of bounds."),
            MemoryError::Overlap => misplaced("an array is copied to a place that overlaps it"),
            MemoryError::Race => misplaced("a thread touches an element that another one writes"),
            MemoryError::TooLarge(factors) => {
                let product = factors.iter().map(u64::to_string).collect::<Vec<_>>().join(" × ");
                let message =
                    format!("out of memory: this needs {product} bytes, which is more than the interpreter has left");
                Box::new(InterpretError { shortage: Some(factors), ..*stop(message) })
            }
        }
    }
}

#[derive(Clone)]
enum Datum {
    Scalar(Scalar),
    Array(Rc<Array>),
    Block(Rc<Buffer>),
    /// A token, or what is yet to be bound.
    Nothing,
}

impl From<Array> for Datum {
    fn from(array: Array) -> Datum {
        Datum::Array(Rc::new(array))
    }
}

impl Datum {
    fn array(&self) -> &Array {
        match self {
            Datum::Array(array) => array,
            _ => unreachable!("an array is expected"),
        }
    }

    /// The element or row of `array` that starts at a position and has `rank` dimensions fewer.
    fn read(array: &Array, position: i64, rank: usize) -> Result<Datum, MemoryError> {
        Ok(if rank == array.dims.len() {
            Datum::Scalar(array.get(position)?)
        } else {
            array.row(position, rank).into()
        })
    }

    /// The inverse of `read`.
    fn store(&self, array: &Array, position: i64, rank: usize) -> Result<(), MemoryError> {
        match self {
            Datum::Scalar(scalar) => array.set(position, *scalar),
            _ => array.row(position, rank).assign(self.array()),
        }
    }

    fn fresh(self) -> Result<Datum, MemoryError> {
        if let Datum::Array(array) = &self { Ok(array.copy()?.into()) } else { Ok(self) }
    }
}

struct Machine<'p> {
    program: &'p Program,
    resolver: Resolver,
    globals: SecondaryMap<FunctionId, Option<Data>>,
    depth: usize,
    hardware: Hardware,
    running: Running,
    soacs_run: u64,
    promises: Option<&'p Promises>,
    /// How many more statements it may run.
    fuel: u64,
    watcher: Option<&'p mut dyn Watcher>,
    iterations: Vec<Iteration>,
}

impl<'p> Machine<'p> {
    fn new(program: &'p Program, settings: &'p Settings) -> Result<Machine<'p>, Stop> {
        Buffer::set_limit(settings.memory_limit.unwrap_or(DEFAULT_MEMORY_LIMIT));
        let resolver = Resolver::new(&program.tables.params, &settings.params, settings.prefer, settings.limits);
        Ok(Machine {
            program,
            resolver: resolver.map_err(|invalid| stop(invalid.to_string()))?,
            globals: SecondaryMap::new(),
            depth: 0,
            hardware: Hardware::default(),
            running: Running::default(),
            soacs_run: 0,
            promises: settings.promises.as_ref(),
            fuel: u64::MAX,
            watcher: None,
            iterations: Vec::new(),
        })
    }

    fn frame(&mut self, function: &'p Function) -> Frame<'_, 'p> {
        let values = vec![Datum::Nothing; function.vars.len()];
        Frame { machine: self, function, values, accumulators: Vec::new(), audit: None, site: None, caller: None }
    }

    fn call(
        &mut self,
        id: FunctionId,
        args: impl IntoIterator<Item = Datum>,
        caller: Option<&Activation>,
    ) -> Result<Data, Stop> {
        if self.depth == MAX_CALL_DEPTH {
            return Err(stop(format!("Calls are nested more than {MAX_CALL_DEPTH} deep.")));
        }
        self.depth += 1;
        let function = &self.program.functions[id];
        let mut frame = Frame { caller, ..self.frame(function) };
        let args: Vec<Datum> = args.into_iter().collect();
        for Implied { var, param, part } in function.implied_params() {
            let array = args[param].array();
            let value = part.checked_sub(1).map_or(array.offset, |dimension| array.dims[dimension].stride);
            frame.values[var.index()] = Datum::Scalar(value.into());
        }
        frame.bind(&function.params, args);
        let results = deep(|| frame.body(&function.body));
        self.depth -= 1;
        results
    }

    fn global(&mut self, id: FunctionId) -> Result<Data, Stop> {
        let results = match self.globals[id].take() {
            Some(results) => results,
            None => self.call(id, [], None)?,
        };
        Ok(self.globals[id].insert(results).clone())
    }
}

struct Frame<'m, 'p> {
    machine: &'m mut Machine<'p>,
    function: &'p Function,
    values: Vec<Datum>,
    /// Those of the SOACs that are running.
    accumulators: Vec<&'p Accumulator>,
    /// That of the innermost one.
    audit: Option<Box<Audit>>,
    /// That of the last mark that it has reached.
    site: Option<u32>,
    caller: Option<&'m Activation<'m>>,
}

impl<'p> Frame<'_, 'p> {
    fn get(&self, atom: Atom) -> Datum {
        match atom {
            Atom::Var(var) => self.values[var.index()].clone(),
            Atom::Const(scalar) => Datum::Scalar(scalar),
        }
    }

    fn all(&self, atoms: &[Atom]) -> Data {
        atoms.iter().map(|&atom| self.get(atom)).collect()
    }

    fn scalar(&self, atom: Atom) -> Scalar {
        match atom {
            Atom::Const(scalar) => scalar,
            Atom::Var(var) => match self.values[var.index()] {
                Datum::Scalar(scalar) => scalar,
                _ => unreachable!("a scalar is expected"),
            },
        }
    }

    fn int(&self, atom: Atom) -> i64 {
        self.scalar(atom).i64()
    }

    fn ints(&self, atoms: &[Atom]) -> SmallVec<[i64; 4]> {
        atoms.iter().map(|&atom| self.int(atom)).collect()
    }

    fn array(&self, var: Var) -> &Array {
        self.values[var.index()].array()
    }

    fn bind(&mut self, vars: &[Var], values: impl IntoIterator<Item = Datum>) {
        vars.iter().zip(values).for_each(|(var, value)| self.values[var.index()] = value);
        self.place(vars);
    }

    /// A new array of the variable's type.
    fn allocate(&self, var: Var) -> Result<Array, MemoryError> {
        let ty = self.function.ty(var);
        self.placed(var).map_or_else(|| Array::new(ty.prim(), &self.ints(ty.shape())), Ok)
    }

    fn body(&mut self, body: &'p Body) -> Result<Data, Stop> {
        self.stms(&body.stms)?;
        Ok(self.all(&body.results))
    }

    fn stms(&mut self, stms: &[StmId]) -> Result<(), Stop> {
        // An empty body counts too, or a loop over it would be free.
        let fuel = self.machine.fuel.checked_sub(stms.len() as u64 + 1);
        self.machine.fuel = fuel.ok_or_else(|| stop("The interpreter has run too many statements."))?;
        for &id in stms {
            let stm = &self.function.stms[id];
            if let Err(mut failure) = self.stm(stm) {
                if failure.origin == Origin::NONE {
                    failure.origin = stm.origin;
                    self.tell(|watcher, pause| watcher.failed(pause, &failure));
                }
                return Err(failure);
            }
        }
        Ok(())
    }

    fn stm(&mut self, stm: &'p Stm) -> Result<(), Stop> {
        let results = match &stm.op {
            Op::Branch(branch) => deep(|| self.branch(branch))?,
            Op::Loop(repeat) => self.iterating(stm.origin, |frame| frame.repeat(repeat))?,
            Op::Soac(soac) => self.iterating(stm.origin, |frame| frame.soac(soac, &stm.results))?,
            Op::Call(call) if call.kind.is_of_derivative() => {
                return Err(stop("Derivatives run from the `ad` stage on."));
            }
            Op::Call(call) => {
                let caller = Activation::new(self.site, self.caller, &self.values);
                self.machine.call(call.function, self.all(&call.args), Some(&caller))?
            }
            Op::Global(function) => self.machine.global(*function)?,
            op => {
                self.values[stm.results[0].index()] = self.simple(op, stm.results[0])?;
                self.place(&stm.results);
                return Ok(());
            }
        };
        self.bind(&stm.results, results);
        Ok(())
    }

    fn branch(&mut self, branch: &'p Branch) -> Result<Data, Stop> {
        let arm = match &branch.selector {
            Selector::If(condition) => usize::from(!self.scalar(*condition).is_true()),
            Selector::Versions(guards) => {
                let candidates = guards.iter().map(|guard| guard.candidate(|atom| Some(self.int(atom))));
                self.machine.resolver.choose(candidates).map_err(|why| stop(why.to_string()))?
            }
        };
        self.body(&branch.arms[arm])
    }

    fn repeat(&mut self, repeat: &'p Loop) -> Result<Data, Stop> {
        let mut state = self.all(&repeat.inits);
        for iteration in 0.. {
            match repeat.form {
                LoopForm::For { count, .. } if iteration >= self.scalar(count).int() => break,
                LoopForm::For { index, count } => {
                    self.values[index.index()] = Datum::Scalar(Scalar::from_int(self.scalar(count).prim(), iteration));
                    self.count_iteration(iteration as i64, Some(self.int(count)));
                }
                LoopForm::While(position) if matches!(state[position], Datum::Scalar(Scalar::FALSE)) => break,
                LoopForm::While(_) => self.count_iteration(iteration as i64, None),
            }
            self.bind(&repeat.params, state);
            state = self.body(&repeat.body)?;
        }
        Ok(state)
    }

    fn simple(&mut self, op: &'p Op, result: Var) -> Result<Datum, Stop> {
        Ok(match op {
            Op::Prim(op, args) => {
                let mut values = [Scalar::FALSE; 3];
                args.iter().zip(&mut values).for_each(|(&arg, value)| *value = self.scalar(arg));
                Datum::Scalar(op.eval(&values[..args.len()]))
            }
            Op::Use(value) | Op::Opaque(value) => self.get(*value),
            Op::Assert(holds, _) if self.scalar(*holds).is_true() => Datum::Scalar(Scalar::TRUE),
            Op::Assert(_, message) => return Err(stop(message.map(|&value| self.scalar(value)).to_string())),
            Op::Param(id, default) => {
                Datum::Scalar(self.machine.resolver.param(*id).unwrap_or(self.int(*default)).into())
            }
            Op::Physical(which) => Datum::Scalar(self.machine.hardware.number(*which).into()),
            Op::Mark(mark) => self.mark(mark)?,
            Op::Log(_) => unreachable!("the interpreter is given marks instead"),
            Op::Alloc { prim, extents, .. } => self.new_block(*prim, extents)?,
            _ if op.viewed().is_some() && self.function.memory.get(result).is_some() => Datum::Nothing,
            Op::Index { array, slice } if self.function.ty(result).is_scalar() => {
                Datum::Scalar(self.array(*array).get(self.element(*array, slice)?)?)
            }
            Op::Index { array, slice } => self.slice(*array, slice).into(),
            Op::FlatIndex { array, slice } => self.flat_slice(*array, slice).into(),
            Op::Reshape { array, shape } => self.array(*array).reshape(&self.ints(shape))?.into(),
            Op::Coerce { array, .. } => self.get((*array).into()),
            Op::Rearrange { array, order } => {
                let array = self.array(*array);
                array.view(array.offset, order.iter().map(|&from| array.dims[from]).collect()).into()
            }
            Op::Constant(value) if self.function.memory.is_empty() => Array::from_value(value).into(),
            Op::Update { array, slice, value } => {
                match self.get(*value) {
                    Datum::Scalar(scalar) => self.array(*array).set(self.element(*array, slice)?, scalar)?,
                    value => self.slice(*array, slice).assign(value.array())?,
                }
                self.get((*array).into())
            }
            Op::FlatUpdate { array, slice, value } => {
                self.flat_slice(*array, slice).assign(self.array(*value))?;
                self.get((*array).into())
            }
            Op::Write { token, index, values } => self.write(*token, index, values)?,
            op => self.build_array(op, self.allocate(result)?)?.into(),
        })
    }

    fn build_array(&self, op: &Op, result: Array) -> Result<Array, MemoryError> {
        let row = |i: i64| result.offset.wrapping_add(i.wrapping_mul(result.dims[0].stride));
        match op {
            Op::Constant(value) => result.assign(&Array::from_value(value))?,
            Op::Copy { array, .. } => result.assign(self.array(*array))?,
            Op::Literal(rows) => {
                (0..).zip(rows).try_for_each(|(i, &value)| self.get(value).store(&result, row(i), 1))?
            }
            Op::Iota { start, step, .. } => {
                let (mut element, step) = (self.scalar(*start), self.scalar(*step));
                for i in 0..result.dims[0].size {
                    result.set(row(i), element)?;
                    element = PrimOp::Add.eval(&[element, step]);
                }
            }
            Op::Replicate { shape, value } => {
                let source = match self.get(*value) {
                    Datum::Scalar(scalar) => Array::from_value(&scalar.into()),
                    value => value.array().clone(),
                };
                let repeats = result.dims[..shape.len()].iter().map(|dim| Dim { size: dim.size, stride: 0 });
                result.assign(&source.view(source.offset, repeats.chain(source.dims.iter().copied()).collect()))?;
            }
            Op::Concat { axis, arrays, .. } => {
                let mut part = result.clone();
                for source in arrays.iter().map(|&array| self.array(array)) {
                    part.dims[*axis].size = source.dims[*axis].size;
                    part.assign(source)?;
                    part.offset = part.offset.wrapping_add(part.dims[*axis].size.wrapping_mul(part.dims[*axis].stride));
                }
            }
            _ => debug_assert!(matches!(op, Op::Scratch { .. })),
        }
        Ok(result)
    }

    fn element(&self, array: Var, slice: &[Subscript]) -> Result<i64, MemoryError> {
        let index = slice.iter().filter_map(|subscript| subscript.as_fixed()).map(|i| self.int(i));
        self.array(array).position(index).ok_or(MemoryError::OutOfBounds)
    }

    /// Unchecked, since a view may have been hoisted to where it is out of range and never read.
    fn slice(&self, array: Var, slice: &[Subscript]) -> Array {
        let array = self.array(array);
        let mut view = array.view(array.offset, SmallVec::new());
        for (subscript, dim) in slice.iter().zip(&array.dims) {
            let (Subscript::Fix(start) | Subscript::Range { start, .. }) = *subscript;
            view.offset = view.offset.wrapping_add(self.int(start).wrapping_mul(dim.stride));
            if let Subscript::Range { count, step, .. } = *subscript {
                view.dims.push(Dim { size: self.int(count), stride: self.int(step).wrapping_mul(dim.stride) });
            }
        }
        view
    }

    fn flat_slice(&self, array: Var, slice: &FlatSlice) -> Array {
        let array = self.array(array);
        let scaled = |atom: Atom| self.int(atom).wrapping_mul(array.dims[0].stride);
        let dims = slice.dims.iter().map(|dim| Dim { size: self.int(dim.count), stride: scaled(dim.stride) });
        array.view(array.offset.wrapping_add(scaled(slice.offset)), dims.collect())
    }
}
