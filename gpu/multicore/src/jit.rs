//! Compiles kernels to machine code, each once.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};
use lens_kernels::code::{CalleeId, Kernel};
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
    module: ManuallyDrop<JITModule>,
    compiled: FxHashMap<(Arc<Kernel>, Vec<i32>), Compiled>,
    code: Vec<Code>,
    /// How many functions the module has, which it numbers in order.
    declared: u32,
    /// What the code points to.
    attachments: Vec<emit::Attachments>,
}

fn failed(error: impl std::fmt::Debug) -> DeviceError {
    DeviceError::Failed(format!("{error:?}"))
}

impl Jit {
    pub fn new(sampler: Arc<Sampler>) -> Result<Jit, DeviceError> {
        lock(&sampler.maps).clear();
        cranelift_native::builder()
            .map_err(|_| DeviceError::Lacks("a processor that Cranelift supports".to_owned()))?;
        let module = JITModule::new(JITBuilder::with_flags(&FLAGS, default_libcall_names()).map_err(failed)?);
        Ok(Jit {
            sampler,
            module: ManuallyDrop::new(module),
            compiled: FxHashMap::default(),
            code: Vec::new(),
            declared: 0,
            attachments: Vec::new(),
        })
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
        let unit = emit::Unit { kernel, constants, first_callee: self.declared, trail_slots: &trail_slots(kernel) };
        let mut defined = Vec::new();
        for callee in kernel.function.callees.keys().map(Some).chain([None]) {
            defined.push((callee, self.define(unit, callee)?));
        }
        self.module.finalize_definitions().map_err(failed)?;
        let start = |id| self.module.get_finalized_function(id);
        let own = start(defined[defined.len() - 1].1.0);
        let functions = defined.into_iter().map(|(callee, (id, map))| (start(id).addr(), callee, map)).collect();
        lock(&self.sampler.maps).push(KernelMap::new(kernel, functions));
        // SAFETY: `emit::function` gave the function this signature.
        self.code.push(unsafe { std::mem::transmute::<*const u8, Code>(own) });
        Ok(*self.compiled.entry(key).or_insert(Compiled(self.code.len() - 1)))
    }

    fn define(&mut self, unit: emit::Unit, callee: Option<CalleeId>) -> Result<(FuncId, FunctionMap), DeviceError> {
        let (mut context, mut scratch) = (self.module.make_context(), FunctionBuilderContext::new());
        let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
        self.attachments.push(emit::function(&mut builder, unit, callee));
        builder.finalize(self.module.target_config());
        let id = self.module.declare_anonymous_function(&context.func.signature).map_err(failed)?;
        self.declared += 1;
        self.module.define_function(id, &mut context).map_err(failed)?;
        Ok((id, FunctionMap::new(context.compiled_code().expect("it has just been compiled"))))
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        // SAFETY: the module is not used again, and every launch has ended.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}
