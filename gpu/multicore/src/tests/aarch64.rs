//! Cranelift lacks some operations on some processors, and says so only when it meets one. This code is never run.

use std::collections::HashSet;
use std::sync::Arc;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{self, TargetIsa};
use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_codegen::{CodegenResult, Context};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use lens_kernels::code::Kernel;
use lens_passes::{Stage, Target};
use lens_semantics::{File, Fixture, entry_points};
use walkdir::WalkDir;

use crate::sample::trail_slots;
use crate::{emit, jit};

/// A run supplies the real values, which only size arrays and loops. A block has one thread.
const OTHER_CONSTANTS: i32 = 4;

#[test]
fn every_test_kernel_compiles() {
    let mut flags = settings::builder();
    jit::FLAGS.iter().for_each(|(name, value)| flags.set(name, value).unwrap());
    let isa = isa::lookup_by_name("aarch64-apple-darwin").unwrap().finish(Flags::new(flags)).unwrap();

    let mut db = Fixture::new("");
    let (mut seen, mut failures) = (HashSet::new(), Vec::new());
    let files = ["../../tests/programs", "../../examples"].into_iter().flat_map(WalkDir::new);
    for program in db.load(files.map(|file| file.unwrap().into_path())) {
        for (name, kernel) in kernels(&db, program) {
            if seen.insert(kernel.clone())
                && let Err(error) = compile(&kernel, &*isa)
            {
                failures.push(format!("{}, {name}: {error}", program.path(&db).display()));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(!seen.is_empty());
    println!("{} kernels compile for aarch64", seen.len());
}

/// Those of every code version of every entry point, by name.
fn kernels(db: &Fixture, program: File) -> Vec<(String, Arc<Kernel>)> {
    let mut options = lens_kernels::Options::default();
    options.processor = lens_kernels::Processor::CPU;
    let mut kernels = Vec::new();
    for &(_, entry) in entry_points(db, program) {
        let expanded = lens_passes::compile(db, entry, Target::Multicore, Stage::Expand);
        let expanded = expanded.unwrap_or_else(|failure| panic!("{}: {}", program.path(db).display(), failure.message));
        let host = lens_kernels::generate(&expanded.program, &options).program;
        kernels.extend(host.kernels.values().map(|kernel| (kernel.name.to_string(), kernel.code.clone())));
    }
    kernels
}

fn compile(kernel: &Kernel, isa: &dyn TargetIsa) -> CodegenResult<()> {
    let mut constants = vec![OTHER_CONSTANTS; kernel.constants as usize];
    constants[0] = 1;
    let unit = emit::Unit { kernel, constants: &constants, first_callee: 0, trail_slots: &trail_slots(kernel) };
    kernel.function.callees.keys().map(Some).chain([None]).try_for_each(|callee| {
        let (mut context, mut scratch) = (Context::new(), FunctionBuilderContext::new());
        context.func.signature.call_conv = isa.default_call_conv();
        let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
        emit::function(&mut builder, unit, callee);
        builder.finalize(isa.frontend_config());
        context.compile(isa, &mut ControlPlane::default()).map(drop).map_err(|error| error.inner)
    })
}
