//! The names of kernels, which follow from the `expand` stage alone.
//!
//! In `main.scan#2.totals`, `main.scan#2` is the name of a [site](super::site), and `totals` the *phase* of one of its
//! kernels.

use lens_ir::{FunctionId, Level, Op, Program, StmId};
use rustc_hash::FxHashMap;
use smol_str::{SmolStr, format_smolstr};

use super::dominant::Weigher;
use super::{Processor, Site, copy, outline};
use crate::host::NamedKernel;

type Names = FxHashMap<(FunctionId, StmId), SmolStr>;

/// A name such as `main.map#1` for each statement of the host's that launches kernels. The SOACs are counted together,
/// in program order from the entry point on, and so are the statements that only fill or copy arrays.
pub fn kernel_names(program: &Program, processor: &Processor) -> Names {
    let mut names = site_names(program, processor);
    names.retain(|_, name| name.contains('#'));
    names
}

/// The same, and without a number those sites that the host or the device's own copy takes care of.
pub(super) fn site_names(program: &Program, processor: &Processor) -> Names {
    let mut names = if processor.compiles_host_loops { outline::outlined_loops(program) } else { Names::default() };
    let (entry, mut weigher, mut soacs, mut others) = (&program.signature.name, Weigher::new(program), 0, 0);
    let callees = program.functions.keys().filter(|&id| id != program.entry && !program.functions[id].is_for_threads);
    for id in std::iter::once(program.entry).chain(callees) {
        let f = &program.functions[id];
        let mut pending: Vec<StmId> = f.body.stms.iter().rev().copied().collect();
        while let Some(stm) = pending.pop() {
            let (kind, count) = match &f[stm].op {
                Op::Loop(_) if names.contains_key(&(id, stm)) => continue,
                Op::Soac(soac) if soac.level != Level::Lane => (weigher.kind(f, soac), Some(&mut soacs)),
                op => {
                    let kind = match op {
                        Op::Iota { .. } => "iota",
                        Op::Replicate { .. } => "replicate",
                        Op::Constant(_) => "copy",
                        _ if f.moves(&f[stm]).iter().any(|it| !it.to.lmad.dims.is_empty()) => "copy",
                        _ => {
                            pending.extend(op.regions().iter().flat_map(|region| &region.body.stms).rev());
                            continue;
                        }
                    };
                    (kind.into(), copy::takes_kernel(f, &f[stm]).then_some(&mut others))
                }
            };
            let name = match count {
                Some(count) => {
                    *count += 1;
                    format_smolstr!("{entry}.{kind}#{count}")
                }
                None => format_smolstr!("{entry}.{kind}"),
            };
            names.insert((id, stm), name);
        }
    }
    names
}

impl Site {
    /// The name of the site that launches the kernel of this name.
    pub fn name_of(kernel: &str) -> &str {
        let number = kernel.rfind('#').unwrap_or(kernel.len());
        &kernel[..kernel[number..].find('.').map_or(kernel.len(), |phase| number + phase)]
    }
}

/// A site may launch several kernels in one phase, as for the parts of a concatenation. From the second on, they are
/// numbered: `main.hist#1.fold.2`.
pub(super) fn tell_apart<'a>(kernels: impl Iterator<Item = &'a mut NamedKernel>) {
    let mut counts = FxHashMap::<SmolStr, usize>::default();
    for kernel in kernels {
        let count = counts.entry(kernel.name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            kernel.name = format_smolstr!("{}.{count}", kernel.name);
        }
    }
}
