//! Whether loops and subgroups behave.
//!
//! Older versions of lavapipe silently end every loop after 65535 rounds, so the kernel counts further. And Vulkan does
//! not say which threads of a block form a subgroup, where reductions and scans rely on consecutive ones.

use lens_kernels::code::{Function, Id, Type};
use lens_syntax::Prim;

use crate::Vulkan;

const ROUNDS: u32 = 70_000;
/// Every device allows this many, and they leave most a short subgroup.
const THREADS: usize = 100;

const IS_IN_ORDER: u32 = 1;
const VOTES_RIGHTLY: u32 = 2;

pub(super) fn probe(device: &mut Vulkan) -> Result<(), String> {
    let mut findings = [0u32; 1 + THREADS];
    super::run(device, kernel(), THREADS, ROUNDS.into(), &mut findings)?;
    let [counted, threads @ ..] = findings;
    let holds_for_all = |finding| threads.iter().all(|found| found & finding != 0);
    if counted != ROUNDS {
        Err(format!("its driver ends a loop of {ROUNDS} rounds after {counted}, which gives wrong results"))
    } else if !holds_for_all(IS_IN_ORDER) {
        Err("its driver does not form subgroups of consecutive threads".into())
    } else if !holds_for_all(VOTES_RIGHTLY) {
        Err("its driver gets a subgroup's vote wrong".into())
    } else {
        Ok(())
    }
}

/// Takes the number of rounds. Stores the count, and then each thread's findings.
fn kernel() -> Function {
    let (function, _) = Function::build(&[Prim::U32.into(), Type::Block], |b, args| {
        let (findings, lane) = (args[1].elements(Prim::U32), b.id(Id::Lane));
        let position = lane & (b.id(Id::SubgroupSize) - 1);
        let in_order = lane.shuffle(position).eq(lane) & lane.shuffle(lane.lit(0)).eq(lane - position);
        let votes_rightly = args[0].gt(lane.to(Prim::U32)).in_whole_subgroup() & !position.ne(0).in_whole_subgroup();
        findings.at(lane + 1).set(in_order.to(Prim::U32) * IS_IN_ORDER + votes_rightly.to(Prim::U32) * VOTES_RIGHTLY);
        b.when(lane.eq(0), || {
            let count = b.cell(args[0].lit(0));
            b.times(args[0], |_| count.update(|count| count + 1));
            findings.first().set(count.get());
        });
        Vec::new()
    });
    function
}
