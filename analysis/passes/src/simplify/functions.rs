//! Drops the functions and constants that the entry point no longer reaches.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use lens_ir::{FunctionId, Op, Program};

pub(super) fn remove_unreachable(mut program: Program) -> Program {
    let (mut reached, mut pending) = (SecondaryMap::<FunctionId, bool>::new(), vec![program.entry]);
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut reached[id], true) {
            let function = &program.functions[id];
            function.walk(&function.body, &mut |_, stm| match &stm.op {
                Op::Call(call) => pending.push(call.function),
                Op::Global(callee) => pending.push(*callee),
                _ => {}
            });
        }
    }
    let (mut kept, mut renumbered) = (PrimaryMap::new(), SecondaryMap::with_default(program.entry));
    for (id, function) in program.functions.into_iter().filter(|&(id, _)| reached[id]) {
        renumbered[id] = kept.push(function);
    }
    for stm in kept.values_mut().flat_map(|function| function.stms.values_mut()) {
        match &mut stm.op {
            Op::Call(call) => call.function = renumbered[call.function],
            Op::Global(callee) => *callee = renumbered[*callee],
            _ => {}
        }
    }
    (program.functions, program.entry) = (kept, renumbered[program.entry]);
    program
}
