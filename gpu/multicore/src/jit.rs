//! Compiles kernels to machine code, each once, and the hot loops of the host.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use cranelift_codegen::Context;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};
use lens_kernels::code::Kernel;
use lens_runtime::native::{CompiledLoop, HotLoop, LoopCode};
use lens_runtime::{Compiled, DeviceError};
use rustc_hash::FxHashMap;

use crate::emit;
use crate::sample::{FunctionMap, KernelMap, Sampler, Trail, lock, trail_slots};

/// Runs one thread block of a grid, on the core with this number. Each argument is an address or the bits of a scalar.
pub type Code = unsafe extern "C" fn(args: *const u64, block: u32, blocks: u32, core: u32, trail: *mut Trail);

pub const FLAGS: [(&str, &str); 5] = [
    ("machine_code_cfg_info", "true"),
    ("opt_level", "speed"),
    ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
    ("enable_probestack", "true"),
    ("probestack_strategy", "inline"),
];

pub struct Jit {
    /// It knows where this one's code is.
    pub sampler: Arc<Sampler>,
    functions: Functions,
    compiled: FxHashMap<(Arc<Kernel>, Vec<i32>), Compiled>,
    code: Vec<Code>,
}

/// Machine code, which is freed with it.
struct Functions {
    module: ManuallyDrop<JITModule>,
    /// For each function, in the module's order, what it points to.
    attachments: Vec<emit::Attachments>,
}

fn failed(error: impl std::fmt::Debug) -> DeviceError {
    DeviceError::Failed(format!("{error:?}"))
}

/// The [`LoopCompiler`](lens_runtime::native::LoopCompiler) for a run on any device.
pub fn compile_loop(hot: &HotLoop) -> Option<CompiledLoop> {
    let mut functions = Functions::new().ok()?;
    let (id, _) = functions.define(|b| emit::host_loop(b, hot)).expect("a loop's steps are well typed");
    functions.module.finalize_definitions().ok()?;
    let start = functions.module.get_finalized_function(id);
    // SAFETY: `emit::host_loop` gave the function this signature, and it touches only the slots that the steps name.
    Some(unsafe { CompiledLoop::new(std::mem::transmute::<*const u8, LoopCode>(start), functions) })
}

impl Jit {
    pub fn new(sampler: Arc<Sampler>) -> Result<Jit, DeviceError> {
        lock(&sampler.maps).clear();
        Ok(Jit { sampler, functions: Functions::new()?, compiled: FxHashMap::default(), code: Vec::new() })
    }

    pub fn len(&self) -> usize {
        self.code.len()
    }

    pub fn code(&self, kernel: Compiled) -> Code {
        self.code[kernel.0]
    }

    pub fn compile(&mut self, kernel: &Arc<Kernel>, constants: &[i32]) -> Result<Compiled, DeviceError> {
        let key = (kernel.clone(), constants.to_vec());
        if let Some(&compiled) = self.compiled.get(&key) {
            return Ok(compiled);
        }
        let first_callee = self.functions.attachments.len() as u32;
        let unit = emit::Unit { kernel, constants, first_callee, trail_slots: &trail_slots(kernel) };
        let mut defined = Vec::new();
        for callee in kernel.function.callees.keys().map(Some).chain([None]) {
            let (id, context) = self.functions.define(|b| emit::function(b, unit, callee))?;
            let map = FunctionMap::new(context.compiled_code().expect("it has just been compiled"));
            defined.push((callee, (id, map)));
        }
        self.functions.module.finalize_definitions().map_err(failed)?;
        let start = |id| self.functions.module.get_finalized_function(id);
        let own = start(defined[defined.len() - 1].1.0);
        let functions = defined.into_iter().map(|(callee, (id, map))| (start(id).addr(), callee, map)).collect();
        lock(&self.sampler.maps).push(KernelMap::new(kernel, functions));
        // SAFETY: `emit::function` gave the function this signature.
        self.code.push(unsafe { std::mem::transmute::<*const u8, Code>(own) });
        Ok(*self.compiled.entry(key).or_insert(Compiled(self.code.len() - 1)))
    }
}

impl Functions {
    fn new() -> Result<Functions, DeviceError> {
        cranelift_native::builder()
            .map_err(|_| DeviceError::Lacks("a processor that Cranelift supports".to_owned()))?;
        let module = JITModule::new(JITBuilder::with_flags(&FLAGS, default_libcall_names()).map_err(failed)?);
        Ok(Functions { module: ManuallyDrop::new(module), attachments: Vec::new() })
    }

    fn define(
        &mut self,
        emit: impl FnOnce(&mut FunctionBuilder) -> emit::Attachments,
    ) -> Result<(FuncId, Context), DeviceError> {
        let (mut context, mut scratch) = (self.module.make_context(), FunctionBuilderContext::new());
        let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
        let attachments = emit(&mut builder);
        builder.finalize(self.module.target_config());
        let id = self.module.declare_anonymous_function(&context.func.signature).map_err(failed)?;
        self.attachments.push(attachments);
        self.module.define_function(id, &mut context).map_err(failed)?;
        Ok((id, context))
    }
}

impl Drop for Functions {
    fn drop(&mut self) {
        // SAFETY: the module is not used again, and none of its code is running.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}
