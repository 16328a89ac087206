//! Whether a change takes parallelism from a GPU.
//!
//! A few cores gain from sequential code that would leave a GPU idle, and so does a software driver. No run on those
//! can show the loss, so it is read off the code for a GPU.

use itertools::Itertools;
use lens_ir::{Body, Function, Level, Op, StmId, deep};

use super::baseline::Forecast;
use super::{Baseline, Variant};
use crate::{Database, Target, format};

/// The work of a program that a GPU cannot spread.
struct SerialWork {
    host_loops: usize,
    /// The threads of each kernel that loops in fewer than the GPU holds, or in a number that is not known.
    starved: Vec<Option<i64>>,
}

impl Baseline {
    /// What a GPU would lose, as a clause. `scratch` is overwritten.
    pub fn lost_parallelism(&self, scratch: &mut Database, variant: &Variant) -> Option<String> {
        let before = SerialWork::of(&self.forecast(scratch, &self.texts, &[], Target::Gpu)?);
        let Some(after) = self.forecast(scratch, &variant.texts(self), &variant.params, Target::Gpu) else {
            return Some("it does not compile for a GPU".to_owned());
        };
        let after = SerialWork::of(&after);
        if after.host_loops > before.host_loops {
            return Some("a GPU would leave more work to a loop on the host".to_owned());
        }
        let threads = after.starved.into_iter().filter(|threads| !before.starved.contains(threads)).min()?;
        Some(match threads {
            Some(1) => "a GPU would run a loop in one thread".to_owned(),
            Some(threads) => format!("a GPU would run a loop in only {} threads", format::number(threads)),
            None => "a GPU would run a loop in each thread, and there may be few".to_owned(),
        })
    }
}

impl SerialWork {
    fn of(Forecast { compiled, scenario, inventory }: &Forecast) -> SerialWork {
        let functions = &compiled.program.functions;
        let limits = &scenario.machine.limits;
        let enough = i64::from(limits.block_size) * i64::from(limits.block_count);
        let reached = inventory.reached_kernels();
        let starved = reached.filter_map(|(_, step)| {
            let function = &functions[step.function];
            let Op::Soac(soac) = &function[step.stm].op else { return None };
            let loops = function.any_stm(&soac.body, &mut |stm| matches!(stm.op, Op::Loop(_) | Op::Call(_)));
            let threads = scenario.product(step.function, &soac.space.iter().map(|axis| axis.width).collect_vec());
            let is_starved = matches!(soac.level, Level::Thread(_)) && threads.is_none_or(|threads| threads < enough);
            (loops && is_starved).then_some(threads)
        });
        let on_host = functions.values().filter(|function| !function.is_for_threads);
        SerialWork { host_loops: on_host.map(|it| host_loops(it, &it.body)).sum(), starved: starved.collect() }
    }
}

/// All of them count, since one that launches a kernel for each row has taken the rows' parallelism.
fn host_loops(function: &Function, body: &Body) -> usize {
    let in_stm = |&stm: &StmId| match &function[stm].op {
        Op::Loop(repeated) => 1 + deep(|| host_loops(function, &repeated.body)),
        Op::Branch(branch) => branch.arms.iter().map(|arm| deep(|| host_loops(function, arm))).sum(),
        _ => 0,
    };
    body.stms.iter().map(in_stm).sum()
}
