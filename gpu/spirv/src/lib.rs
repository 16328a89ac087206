//! Kernels as SPIR-V 1.5 modules for Vulkan.
//!
//! A module binds nothing. Its parameters are 64-bit words in the push constants, where a block is a device address;
//! those that do not fit *spill* into a buffer, whose address takes the last word. Specialisation constants keep their
//! numbers.
//!
//! [`compile`] is the way in, and a [`Target`] is all that it knows of the device. `function` translates control flow,
//! `primitive` the scalar operations and `memory` the accesses and barriers, each by emitting `value`s into one
//! `module`. `contraction` says where a driver may fuse floats, and `metal` has what MoltenVK needs. [`disassemble`]
//! prints the result, with the origin of each line.

mod contraction;
mod feature;
mod function;
mod listing;
mod memory;
mod metal;
mod module;
mod primitive;
mod size;
mod value;

use lens_ir::Cancel;
use lens_kernels::code::{CalleeId, Kernel};
use rspirv::binary::Assemble;
use rspirv::spirv::Word;
pub use rspirv::spirv::{ExecutionMode, Scope};
use rustc_hash::FxHashMap;

pub use crate::feature::{Feature, Features};
use crate::function::SourceMap;
pub use crate::listing::disassemble;
use crate::module::{Called, Module};
pub use crate::size::{MAX_NESTING, lacking_room};

pub const ENTRY_POINT: &std::ffi::CStr = c"main";

/// What the code must know about the device. The default suits a discrete GPU.
#[derive(Clone, Debug)]
pub struct Target {
    /// How many words the push constants hold.
    pub push_words: usize,
    /// The controls of floating-point behaviour to ask for, each with the width that it applies to.
    pub float_modes: Vec<(ExecutionMode, u32)>,
    /// Without this, an atomic addition of `f32` in device memory is a loop of exchanges.
    pub has_float_atomics: bool,
    /// The same in shared memory.
    pub has_shared_float_atomics: bool,
    /// Whether a kernel can ask that a subgroup's threads meet again after a branch or a loop that only this subgroup
    /// reaches. Vulkan itself promises that only where the whole block does.
    pub reconverges_subgroups: bool,
    /// Vulkan lets quotients and square roots be a few units of an `f32` off, even those of `f64`, so they are corrected
    /// unless this is set.
    pub rounds_correctly: bool,
    /// Lavapipe runs a load from an address that a whole subgroup shares even when no thread reaches it, and so crashes
    /// on a guarded index. With this set, every address seems to depend on the thread.
    pub speculates_uniform_loads: bool,
    /// Whether SPIRV-Cross translates the module to Metal, as in MoltenVK.
    pub is_metal: bool,
    /// The clock that a kernel can read, if any.
    pub clock: Option<Scope>,
}

pub struct Shader {
    pub words: Vec<u32>,
    pub needs: Features,
}

impl Default for Target {
    fn default() -> Target {
        Target {
            push_words: 32,
            float_modes: [16, 32, 64].map(|width| (ExecutionMode::SignedZeroInfNanPreserve, width)).into(),
            has_float_atomics: true,
            has_shared_float_atomics: true,
            reconverges_subgroups: true,
            rounds_correctly: false,
            speculates_uniform_loads: false,
            is_metal: false,
            clock: Some(Scope::Subgroup),
        }
    }
}

impl Target {
    /// How many of a kernel's parameters lie in the push constants themselves.
    pub fn pushed(&self, params: usize) -> usize {
        if params <= self.push_words { params } else { self.push_words - 1 }
    }
}

pub fn compile(kernel: &Kernel, target: &Target) -> Shader {
    let Translation { module, needs, .. } = translate(kernel, target, Cancel::NEVER);
    Shader { words: module.assemble(), needs }
}

/// What a kernel needs of the default target.
pub fn needs(kernel: &Kernel, cancel: Cancel) -> Features {
    translate(kernel, &Target::default(), cancel).needs
}

struct Translation {
    module: rspirv::dr::Module,
    needs: Features,
    /// By the id of each function but the software maths, with the callee that it is unless it is the kernel's own.
    maps: FxHashMap<Word, (Option<CalleeId>, SourceMap)>,
}

fn translate(kernel: &Kernel, target: &Target, cancel: Cancel) -> Translation {
    let module = Module::new(target, cancel);
    let (entry, map, caller) = function::define_kernel(&module, kernel);
    let mut maps = FxHashMap::from_iter([(entry, (None, map))]);
    while let Some((id, called)) = module.next_called() {
        match called {
            Called::Callee(callee) => {
                let map = function::define_callee(&module, id, &kernel.function.callees[callee], caller);
                maps.insert(id, (Some(callee), map));
            }
            Called::Software(function) => function::define_software(&module, id, &function),
        }
    }
    let (module, needs) = module.finish(entry);
    Translation { module, needs, maps }
}
