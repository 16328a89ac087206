//! Answers a host program's questions about parameters, limits and versions, and notes the parameters that it used.

use cranelift_entity::SecondaryMap;
use lens_ir::{Candidate, Origin, ParamId, Resolver};
use lens_kernels::host::{Guard, Limit, Program};

use super::routine::Frame;
use crate::{Limits, Options, RunError};

pub(crate) struct Tuning {
    pub resolver: Resolver,
    limits: Limits,
    /// What the program last got.
    used: SecondaryMap<ParamId, Option<i64>>,
}

impl Tuning {
    pub fn new(program: &Program, options: &Options, limits: Limits) -> Result<Tuning, RunError> {
        let resolver = Resolver::new(&program.params, &options.params, options.prefer, Some(limits.of_grids()));
        let resolver = resolver.map_err(|invalid| RunError::program(Origin::NONE, invalid))?;
        Ok(Tuning { resolver, limits, used: SecondaryMap::new() })
    }

    pub fn param(&mut self, id: ParamId, default: i64) -> i64 {
        *self.used[id].insert(self.resolver.param(id).unwrap_or(default))
    }

    pub fn used(&self) -> Vec<(ParamId, i64)> {
        self.used.iter().filter_map(|(id, &value)| Some((id, value?))).collect()
    }

    pub fn limit(&self, limit: Limit) -> u64 {
        match limit {
            Limit::BlockSize => self.limits.block_size.into(),
            Limit::BlockCount => self.limits.block_count.into(),
            Limit::MaxBlockSize => self.limits.max_block_size.into(),
            Limit::SubgroupSize => self.limits.subgroup_size.into(),
            Limit::SharedBytes => self.limits.shared_bytes,
        }
    }

    /// The position of the version to run.
    pub(super) fn choose(&mut self, guards: &[Guard], frame: Frame, origin: Origin) -> Result<usize, RunError> {
        let candidates = guards.iter().map(|Guard { version, threshold, block_sizes, shared_bytes }| {
            Candidate::new(*version, *threshold, block_sizes, shared_bytes, |operand| Some(frame.int(operand)))
        });
        let position = self.resolver.choose(candidates).map_err(|why| RunError::program(origin, why))?;
        for (threshold, _) in guards[..=position].iter().filter_map(|guard| guard.threshold) {
            self.used[threshold] = self.resolver.param(threshold);
        }
        Ok(position)
    }
}
