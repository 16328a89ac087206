//! The names of kernels, which follow from the `expand` stage alone.

use lens_ir::{FunctionId, Level, Op, Program, StmId};
use rustc_hash::FxHashMap;
use smol_str::{SmolStr, format_smolstr};

/// A name such as `main.map#1` for each statement of the host's that may launch kernels. The SOACs are counted
/// together, in program order from the entry point on, and so are the statements that only fill or copy arrays.
pub fn kernel_names(program: &Program) -> FxHashMap<(FunctionId, StmId), SmolStr> {
    let (mut names, mut soacs, mut others) = (FxHashMap::default(), 0, 0);
    let callees = program.functions.keys().filter(|&id| id != program.entry);
    for id in std::iter::once(program.entry).chain(callees) {
        let f = &program.functions[id];
        let mut pending: Vec<StmId> = f.body.stms.iter().rev().copied().collect();
        while let Some(stm) = pending.pop() {
            let (kind, count) = match &f[stm].op {
                Op::Soac(soac) if soac.level != Level::Lane => (soac.kind(), &mut soacs),
                Op::Iota { .. } => ("iota", &mut others),
                Op::Replicate { .. } => ("replicate", &mut others),
                Op::Constant(_) => ("copy", &mut others),
                _ if f.moves(&f[stm]).iter().any(|it| !it.to.lmad.dims.is_empty()) => ("copy", &mut others),
                op => {
                    pending.extend(op.regions().iter().flat_map(|region| &region.body.stms).rev());
                    continue;
                }
            };
            *count += 1;
            names.insert((id, stm), format_smolstr!("{}.{kind}#{count}", program.signature.name));
        }
    }
    names
}
