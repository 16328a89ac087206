//! The kernels that are too large for a driver.

use cranelift_entity::PrimaryMap;
use lens_ir::deep;
use lens_kernels::code::{CalleeId, Function, Inst, Kernel, Op, walk};

/// SPIR-V lets branches and loops nest 1023 deep, and a primitive operation may add one of its own.
pub const MAX_NESTING: usize = 1000;
/// How many instructions inlining may add. Drivers inline every call, and take minutes and gigabytes for more.
const MAX_INLINED: u64 = 250_000;

/// Completes "the device lacks", if no driver should be given this kernel.
pub fn lacking_room(kernel: &Kernel) -> Option<String> {
    if kernel.functions().any(|function| nesting(&function.body) > MAX_NESTING) {
        return Some(format!("room for branches and loops nested over {MAX_NESTING} deep"));
    }
    let mut inlined = PrimaryMap::<CalleeId, u64>::new();
    for callee in kernel.function.callees.values() {
        inlined.push(instructions(callee, |callee| inlined[callee]));
    }
    let written: u64 = kernel.functions().map(|function| instructions(function, |_| 0)).sum();
    let added = instructions(&kernel.function, |callee| inlined[callee]).saturating_sub(written);
    (added > MAX_INLINED)
        .then(|| format!("function calls, and inlining these would add over {MAX_INLINED} instructions"))
}

fn nesting(body: &[Inst]) -> usize {
    body.iter().flat_map(|inst| inst.op.bodies()).map(|inner| 1 + deep(|| nesting(inner))).max().unwrap_or(0)
}

fn instructions(function: &Function, of_callee: impl Fn(CalleeId) -> u64) -> u64 {
    let mut count = 0u64;
    walk(&function.body, &mut |inst| {
        let called = if let Op::Call(callee, _) = inst.op { of_callee(callee) } else { 0 };
        count = count.saturating_add(called).saturating_add(1);
    });
    count
}

#[cfg(test)]
mod tests {
    use lens_kernels::code::Type;
    use lens_syntax::Prim;

    use super::*;

    /// Each callee calls the one before twice.
    fn doubling_chain(length: usize) -> Kernel {
        let (function, _) = Function::build(&[Type::Block], |b, blocks| {
            let params = [Prim::I32.into()];
            let first = b.define("first", &params, |args| vec![args[0] * 3]);
            let last = (0..length)
                .fold(first, |inner, _| b.define("next", &params, |args| b.call(inner, &b.call(inner, args))));
            let element = blocks[0].elements(Prim::I32).first();
            element.set(b.call(last, &[element.get()])[0]);
            Vec::new()
        });
        Kernel { function, constants: 1 }
    }

    #[test]
    fn a_kernel_is_refused_by_its_size_with_every_call_inlined() {
        assert_eq!(lacking_room(&doubling_chain(10)), None);
        assert!(lacking_room(&doubling_chain(100)).is_some_and(|room| room.starts_with("function calls")));
    }
}
