//! The form of a sequential function that makes arrays in which a thread can call it.
//!
//! A thread cannot allocate, so such a *thread function* gets its arrays' memory from its caller.
//!
//! | Array | Where it is |
//! |---|---|
//! | a small argument or result | it crosses the call as scalars, and so can stay in registers on both sides |
//! | another result | in a consumed argument: the one that it is an update of, or else one that the call adds for it |
//! | any other | in a frame, which expansion adds |
//!
//! So the caller has to know every size before the call. Each is a constant or a parameter.

use cranelift_entity::EntitySet;
use itertools::Itertools;
use lens_ir::{
    Aliases, Atom, Body, Builder, Call, CallKind, Cancel, Copier, Function, FunctionId, Op, Shape, Stm, Subscript,
    Type, Var, deep,
};
use rustc_hash::FxHashSet;

use super::limits::allocated_sizes;
use crate::edit::{Edit, Editor};
use crate::memory::{MOST_SCALAR_ELEMENTS, Roots};

/// How many elements of arguments one call passes as scalars. SPIR-V allows a function 255 parameters.
const MOST_ELEMENTS_PASSED: i64 = 128;

/// A function, with the values of its small constant sizes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Specialisation {
    pub function: FunctionId,
    /// For each parameter.
    constants: Vec<Option<Atom>>,
}

pub(super) struct ThreadFunction {
    pub function: Function,
    /// For each of its parameters.
    inputs: Vec<Input>,
    /// For each result of the old function.
    outputs: Vec<Output>,
    /// The positions of the parameters that it needs memory by.
    sizes: Vec<usize>,
}

#[derive(Clone)]
enum Input {
    Argument(usize),
    /// Of the argument at this position.
    Element(usize, Shape),
    /// Room for a result.
    Destination,
}

enum Output {
    /// A constant or a parameter.
    Known(Atom),
    /// The next result.
    Returned,
    /// As many results as an array of this shape has elements.
    Elements(Vec<i64>),
}

impl Specialisation {
    pub fn new(function: FunctionId, callee: &Function, args: &[Atom]) -> Specialisation {
        let mut sizes = EntitySet::new();
        sizes.extend(callee.vars.values().flat_map(|data| data.ty.shape()).filter_map(|size| size.as_var()));
        let is_small = |arg: &Atom| arg.as_int().is_some_and(|size| (1..=MOST_SCALAR_ELEMENTS).contains(&size));
        let constant = |(&param, &arg): (&Var, &Atom)| Some(arg).filter(|arg| sizes.contains(param) && is_small(arg));
        Specialisation { function, constants: callee.params.iter().zip(args).map(constant).collect() }
    }

    /// `body` emits the old function's body.
    pub fn build(&self, copier: &Copier, body: impl FnOnce() -> Vec<Atom>) -> Draft {
        let inputs = self.declare_params(copier);
        let (b, mut results) = (copier.builder, Vec::new());
        let output = |value: Atom| {
            let origin = b.function().def(value).map_or(b.origin(), |def| def.origin);
            match small_shape(&b.ty(value)) {
                Some(shape) => {
                    results.extend(indices(&shape).map(|index| b.at(origin, || b.read(value, &index))));
                    Output::Elements(shape)
                }
                None if b.ty(value).is_scalar() && b.function().def(value).is_none() => Output::Known(value),
                None => {
                    results.push(value);
                    Output::Returned
                }
            }
        };
        let outputs = body().into_iter().map(output).collect();
        Draft { inputs, outputs, results }
    }

    fn declare_params(&self, copier: &Copier) -> Vec<Input> {
        let (b, old, mut inputs, mut passed) = (copier.builder, copier.old, Vec::new(), 0);
        // Putting an argument together belongs to the first expression that needs it.
        b.set_origin(old.stms_of(&old.body).next().map_or(b.origin(), |stm| stm.origin));
        for (position, (&param, &consumed)) in old.params.iter().zip(&old.consumes).enumerate() {
            let (name, ty) = (old[param].name.clone(), copier.ty(param));
            let shape = small_shape(&ty).filter(|shape| passed + shape.iter().product::<i64>() <= MOST_ELEMENTS_PASSED);
            let value = match (self.constants[position], shape) {
                (Some(constant), _) => constant,
                (None, Some(shape)) => {
                    passed += shape.iter().product::<i64>();
                    inputs.extend(indices(&shape).map(|index| Input::Element(position, index)));
                    assemble(b, &shape, &mut || b.param("", Type::Scalar(ty.prim()), false).into())
                }
                (None, None) => {
                    inputs.push(Input::Argument(position));
                    b.param(name, ty, consumed).into()
                }
            };
            copier.bind(param, value);
        }
        inputs
    }
}

/// A thread function whose arrays have no places yet.
pub(super) struct Draft {
    inputs: Vec<Input>,
    outputs: Vec<Output>,
    pub results: Vec<Atom>,
}

impl Draft {
    /// Nothing, if a thread cannot call the function, or only at a higher cost than if it were inlined.
    pub fn finish(self, mut function: Function, cancel: Cancel) -> Option<ThreadFunction> {
        function.is_for_threads = true;
        let aliases = Aliases::new(&function, cancel);
        let (sizes, homes) = (memory_sizes(&function, &aliases)?, homes(&function, &aliases, cancel)?);
        let params = function.params.iter().copied().zip(function.consumes.iter().copied());
        let mut params = params.zip(self.inputs).collect_vec();

        let mut homer = Homer(Editor::new(&mut function, cancel));
        let mut body = std::mem::take(&mut homer.0.function.body);
        let mut in_order = Vec::new();
        homer.append(&mut body, |homer, results| {
            let arrays = results.iter_mut().filter(|result| homer.0.function.ty(**result).is_array()).collect_vec();
            for (result, home) in arrays.into_iter().zip(homes) {
                in_order.push(match home {
                    Some(home) => params.remove(params.iter().position(|it| it.0.0 == home).expect("a parameter")),
                    None => ((homer.copy_to_new_param(result), true), Input::Destination),
                });
            }
        });
        params.extend(in_order);
        let (params, inputs): (Vec<(Var, bool)>, Vec<Input>) = params.into_iter().unzip();
        (function.params, function.consumes) = params.into_iter().unzip();
        function.body = body;
        let sizes = function.params.iter().positions(|&param| sizes.contains(&param)).collect();
        Some(ThreadFunction { function, inputs, outputs: self.outputs, sizes })
    }
}

struct Homer<'f>(Editor<'f>);

impl<'f> Edit<'f> for Homer<'f> {
    fn editor(&mut self) -> &mut Editor<'f> {
        &mut self.0
    }

    fn stm(&mut self, _: lens_ir::StmId, _: &mut Op) {}
}

impl Homer<'_> {
    fn copy_to_new_param(&mut self, result: &mut Atom) -> Var {
        let editor = &mut self.0;
        editor.origin = editor.function.def(*result).map_or(editor.origin, |def| def.origin);
        let array = editor.declare("result", editor.function.ty(*result).clone());
        let slice = editor.function.shape(array).iter().map(|&size| Subscript::whole(size)).collect();
        *result = editor.emit("result", Op::Update { array, slice, value: *result }).into();
        array
    }
}

/// For each array result, the consumed parameter that it is an update of, if any. Each other one is copied, which must
/// cost no more than making it did.
fn homes(function: &Function, aliases: &Aliases, cancel: Cancel) -> Option<Vec<Option<Var>>> {
    let roots = Roots::new(function, cancel);
    let arrays = function.body.results.iter().copied().filter(|&result| function.ty(result).is_array()).collect_vec();
    let consumed = function.params.iter().zip(&function.consumes).filter(|(_, is_consumed)| **is_consumed);
    let mut unclaimed = consumed.map(|(&param, _)| param).collect_vec();
    let mut claim = |result: Atom| {
        let is_home = |&param: &Var| param == roots.of(result) && function.shape(param) == function.shape(result);
        Some(unclaimed.remove(unclaimed.iter().position(is_home)?))
    };
    let homes = arrays.iter().map(|&result| claim(result)).collect_vec();
    let is_made_here = |result: Atom| {
        roots.is_placeable(roots.of(result))
            || !function.consumes.contains(&true) && !aliases_a_param(function, aliases, result.var())
    };
    let is_known = |size: &Atom| size.as_var().is_none_or(|size| function.params.contains(&size));
    let can_be_copied = |result: Atom| is_made_here(result) && function.shape(result).iter().all(is_known);
    arrays.iter().zip(&homes).all(|(&result, home)| home.is_some() || can_be_copied(result)).then_some(homes)
}

fn aliases_a_param(function: &Function, aliases: &Aliases, array: Var) -> bool {
    function.params.iter().any(|&param| aliases.class(param) == aliases.class(array))
}

/// The parameters that the function needs memory by, if a thread can run it and needs none by other variables.
fn memory_sizes(function: &Function, aliases: &Aliases) -> Option<FxHashSet<Var>> {
    let mut survey = Survey { function, aliases, certain: FxHashSet::default(), guarded: Vec::new() };
    survey.suits_a_thread(&function.body, false).then_some(())?;
    let Survey { mut certain, guarded, .. } = survey;
    // The caller always sets the memory aside. A size that a condition guards may be any number, unless an array has it.
    let is_of_argument = |size: Var| function.params.iter().any(|&it| function.shape(it).contains(&size.into()));
    let are_bounded = guarded.iter().all(|&size| certain.contains(&size) || is_of_argument(size));
    certain.extend(guarded);
    (are_bounded && certain.iter().all(|size| function.params.contains(size))).then_some(certain)
}

struct Survey<'a> {
    function: &'a Function,
    aliases: &'a Aliases,
    /// The sizes of what is allocated outside any branch, and in one.
    certain: FxHashSet<Var>,
    guarded: Vec<Var>,
}

impl Survey<'_> {
    fn suits_a_thread(&mut self, body: &Body, in_branch: bool) -> bool {
        self.function.stms_of(body).all(|stm| {
            let in_branch = in_branch || matches!(stm.op, Op::Branch(_));
            let sizes = self.sizes_of(stm).into_iter().filter_map(Atom::as_var);
            if in_branch {
                self.guarded.extend(sizes)
            } else {
                self.certain.extend(sizes)
            }
            self.is_allowed(&stm.op)
                && stm.op.regions().iter().all(|region| deep(|| self.suits_a_thread(region.body, in_branch)))
        })
    }

    fn is_allowed(&self, op: &Op) -> bool {
        match op {
            Op::Soac(_) | Op::Param(..) | Op::Global(_) => false,
            // Inlined, it is made once, on the host.
            Op::Constant(value) => value.len() as i64 <= MOST_SCALAR_ELEMENTS,
            // A parameter may have any strides, so this would copy it.
            Op::Reshape { array, .. } if self.function.ty(*array).rank() > 1 => {
                !self.function.consumes.contains(&true) && !aliases_a_param(self.function, self.aliases, *array)
            }
            op => !op.is_host_call(),
        }
    }

    /// Of all that placing the statement's arrays may allocate.
    fn sizes_of(&self, stm: &Stm) -> Vec<Atom> {
        let copied = match &stm.op {
            Op::Reshape { array, .. } => std::slice::from_ref(array),
            Op::Branch(_) => &stm.results,
            _ => &[],
        };
        let copied = copied.iter().flat_map(|&array| self.function.shape(array)).copied();
        allocated_sizes(self.function, stm).chain(copied).collect()
    }
}

impl ThreadFunction {
    /// Emits a call, from the arguments of the old function, and gives the values of that one's results.
    pub fn call(&self, b: &Builder, id: FunctionId, old_args: &[Atom], from_thread_function: bool) -> Vec<Atom> {
        let (callee, mut args) = (&self.function, Vec::new());
        let actual = |args: &[Atom], own: Atom| {
            callee.params.iter().position(|&param| own == param.into()).map_or(own, |position| args[position])
        };
        for (input, &param) in self.inputs.iter().zip(&callee.params) {
            args.push(match input {
                Input::Argument(position) => old_args[*position],
                Input::Element(position, index) => b.read(old_args[*position], index),
                Input::Destination => {
                    // Only the callee rejects a negative size, and a nest may lay its arrays end to end before that.
                    let is_safe = |size| from_thread_function || old_args.iter().any(|&it| b.shape(it).contains(&size));
                    let sizes = callee.shape(param).iter().map(|&size| actual(&args, size));
                    let shape = sizes.map(|size| if is_safe(size) { size } else { b.max(size, 0) }).collect_vec();
                    b.scratch(callee.ty(param).prim(), &shape)
                }
            });
        }
        let types = callee.body.results.iter().map(|&result| callee.ty(result));
        let homes = args.len() - types.clone().filter(|ty| ty.is_array()).count()..;
        let mut homes = args[homes].iter();
        let declare = |ty: &Type| match ty.is_array() {
            true => b.declare("", b.ty(*homes.next().expect("counted"))),
            false => b.declare("", ty.clone()),
        };
        let results = types.map(declare).collect_vec();
        if !results.is_empty() {
            let (fresh, kind) = (vec![true; results.len()], CallKind::Thread { sizes: self.sizes.clone() });
            b.call(Call { function: id, args: args.clone(), consumes: callee.consumes.clone(), fresh, kind }, &results);
        }
        let mut results = results.iter().zip(&callee.body.results).map(|(&result, &own)| {
            b.coerce(result, &callee.shape(own).iter().map(|&size| actual(&args, size)).collect_vec())
        });
        let mut next = || results.next().expect("a result for each output");
        let value = |output: &Output| match output {
            Output::Known(own) => actual(&args, *own),
            Output::Returned => next(),
            Output::Elements(shape) => assemble(b, shape, &mut next),
        };
        self.outputs.iter().map(value).collect()
    }
}

/// The shape of an array that fits scalar memory and is not empty.
pub(super) fn small_shape(ty: &Type) -> Option<Vec<i64>> {
    let shape: Vec<i64> =
        ty.shape().iter().map(|size| size.as_int().filter(|&size| size > 0)).collect::<Option<_>>()?;
    let elements = shape.iter().fold(1_i64, |product, &size| product.saturating_mul(size));
    (ty.is_array() && elements <= MOST_SCALAR_ELEMENTS).then_some(shape)
}

/// In row-major order.
fn indices(shape: &[i64]) -> impl Iterator<Item = Shape> + use<> {
    shape.iter().map(|&size| (0..size).map(Atom::from)).multi_cartesian_product().map(Shape::from)
}

fn assemble(b: &Builder, shape: &[i64], next_element: &mut dyn FnMut() -> Atom) -> Atom {
    let Some((&rows, row)) = shape.split_first() else { return next_element() };
    b.literal((0..rows).map(|_| assemble(b, row, next_element)).collect())
}
