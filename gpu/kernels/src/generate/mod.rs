//! Generates the imperative program from the `expand` stage.
//!
//! A statement is carried out by a *runner*: the host, one thread, or a whole thread block acting as one. Sequential
//! code is the same for all three ([`statement`]). They differ in how they spread out work over many *points*
//! ([`points`]): the host launches a kernel ([`launch`]), a block shares the points among its threads ([`block`]), and
//! a thread loops.

mod block;
mod call;
mod context;
mod copy;
mod estimate;
mod failure;
mod launch;
mod names;
mod options;
mod outline;
mod points;
mod release;
mod remark;
mod resident;
mod soac;
mod statement;
mod tasks;
mod transpose;
mod view;

use std::cell::RefCell;

use cranelift_entity::{EntitySet, PrimaryMap};
use lens_ir::{self as ir, FunctionId, StmId};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

pub use names::kernel_names;
pub use options::{InvalidChoice, Options};
pub use remark::{Algorithm, Remark};
pub use tasks::{FEWEST_LANES, TASKS_PER_CORE};

use crate::Builder;
use crate::host::{Check, HostFunction, KernelId, NamedKernel, Program};
use context::Cx;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generated {
    pub program: Program,
    pub remarks: Vec<Remark>,
}

/// What the functions of one program share while they are generated.
struct Generator<'a> {
    functions: &'a PrimaryMap<FunctionId, ir::Function>,
    options: &'a Options,
    names: FxHashMap<(FunctionId, StmId), SmolStr>,
    kernels: RefCell<PrimaryMap<KernelId, NamedKernel>>,
    checks: RefCell<Vec<Check>>,
    remarks: RefCell<Vec<Remark>>,
    summaries: RefCell<FxHashMap<FunctionId, call::Summary>>,
}

pub fn generate(program: &ir::Program, options: &Options) -> Generated {
    let mut names = kernel_names(program);
    if options.on_cpu {
        names.extend(outline::outlined_loops(program));
    }
    let generator = Generator {
        functions: &program.functions,
        options,
        names,
        kernels: RefCell::default(),
        checks: RefCell::default(),
        remarks: RefCell::default(),
        summaries: RefCell::default(),
    };
    let functions = program.functions.keys().map(|id| generator.function(id)).collect();
    let program = Program {
        signature: program.signature.clone(),
        consumes: consumed_inputs(program),
        params: program.tables.params.clone(),
        functions,
        entry: program.entry,
        globals: globals(program),
        kernels: generator.kernels.into_inner(),
        checks: generator.checks.into_inner(),
    };
    Generated { program, remarks: generator.remarks.into_inner() }
}

impl Generator<'_> {
    /// In the IR a function's blocks come first. A host function has each in the position of its array, and
    /// takes the implied offsets and strides last.
    fn function(&self, id: FunctionId) -> HostFunction {
        let b = Builder::default();
        let cx = Cx::host(&b, self, id);
        let f = cx.f;
        let params: Vec<_> = blocks_in_place(f, &f.params)
            .chain(f.implied_params().into_iter().map(|implied| implied.var))
            .map(|var| {
                let param = b.param(cx.register_type(var).expect("a scalar or a block"));
                cx.bind(var, param);
                param
            })
            .collect();
        cx.body(&f.body);
        let results: Vec<_> = blocks_in_place(f, &f.body.results).map(|result| cx.value(result)).collect();
        let (mut code, notes) = b.finish(&params, &results);
        resident::keep_scalars_on_device(&mut code, &notes, &mut self.kernels.borrow_mut());
        release::release_blocks(&mut code);
        HostFunction { name: f.name.clone(), code, notes }
    }
}

/// A function's parameters, arguments or results, with each array replaced by its block from the front of the list.
fn blocks_in_place<'a, T: Copy + Into<ir::Atom>>(f: &'a ir::Function, values: &'a [T]) -> impl Iterator<Item = T> + 'a {
    let arrays = values.iter().filter(|&&value| f.ty(value).is_array()).count();
    let (blocks, values) = values.split_at(arrays);
    let mut blocks = blocks.iter();
    values.iter().map(move |&value| if f.ty(value).is_array() { *blocks.next().expect("counted") } else { value })
}

fn consumed_inputs(program: &ir::Program) -> Vec<bool> {
    let (consumes, inputs) = (&program.functions[program.entry].consumes, &program.signature.inputs);
    let mut end = inputs.iter().filter(|input| input.rank > 0).count();
    let inputs = inputs.iter().map(|input| {
        end += input.rank + 1;
        input.rank > 0 && consumes[end - 1]
    });
    inputs.collect()
}

/// The functions whose results are read as globals, each after those that it reads itself.
fn globals(program: &ir::Program) -> Vec<FunctionId> {
    fn visit(program: &ir::Program, id: FunctionId, seen: &mut EntitySet<FunctionId>, globals: &mut Vec<FunctionId>) {
        if !seen.insert(id) {
            return;
        }
        let f = &program.functions[id];
        f.walk(&f.body, &mut |_, stm| match stm.op {
            ir::Op::Call(ref call) => ir::deep(|| visit(program, call.function, seen, globals)),
            ir::Op::Global(global) if !globals.contains(&global) => {
                ir::deep(|| visit(program, global, seen, globals));
                globals.push(global);
            }
            _ => {}
        });
    }
    let mut globals = Vec::new();
    visit(program, program.entry, &mut EntitySet::new(), &mut globals);
    globals
}
