//! The values of a program's parameters, and the choice among code versions that follows from them.

use cranelift_entity::PrimaryMap;
use lens_ir::{Origin, ParamId, ParamKind, Version};
use lens_kernels::host::{Guard, Limit, Program};

use super::routine::Frame;
use crate::{Limits, Options, RunError};

pub(crate) struct Settings {
    pub limits: Limits,
    prefer: Option<Version>,
    params: PrimaryMap<ParamId, Setting>,
}

struct Setting {
    /// The user's value, else the one that goes with its kind.
    fixed: Option<i64>,
    /// What the program last got.
    used: Option<i64>,
}

impl Settings {
    pub fn new(program: &Program, options: &Options, limits: Limits) -> Settings {
        let settings = program.params.values().map(|param| {
            let given = options.params.iter().rfind(|(name, _)| *name == param.name).map(|&(_, value)| value);
            let default = match param.kind {
                ParamKind::User => None,
                ParamKind::Threshold(default) => Some(default),
                ParamKind::BlockSize => Some(limits.block_size.into()),
                ParamKind::BlockCount => Some(limits.block_count.into()),
            };
            // For a size or a count, 0 asks for the default, as it does in a tuning file.
            let is_count = matches!(param.kind, ParamKind::BlockSize | ParamKind::BlockCount);
            Setting { fixed: given.filter(|&value| value > 0 || !is_count).or(default), used: None }
        });
        Settings { limits, prefer: options.prefer, params: settings.collect() }
    }

    pub fn param(&mut self, id: ParamId, default: i64) -> i64 {
        let setting = &mut self.params[id];
        *setting.used.insert(setting.fixed.unwrap_or(default))
    }

    pub fn used(&self) -> Vec<(ParamId, i64)> {
        self.params.iter().filter_map(|(id, setting)| Some((id, setting.used?))).collect()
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
        let (mut reached, mut last, mut obstacle) = (None, None, String::new());
        for (position, guard) in guards.iter().enumerate() {
            let largest = |sizes: &[_]| sizes.iter().map(|&size| frame.size(size)).max().unwrap_or(0);
            if let Err(excess) = self.fit(largest(&guard.block_sizes), largest(&guard.shared_bytes)) {
                obstacle = excess;
                continue;
            }
            if self.prefer == Some(guard.version) {
                return Ok(position);
            }
            if reached.is_none() && guard.threshold.is_none_or(|(id, amount)| self.param(id, 0) <= frame.int(amount)) {
                reached = Some(position);
            }
            last = Some(position);
        }
        let none_fits = || RunError::program(origin, format!("no version of this code fits the device: it {obstacle}"));
        reached.or(last).ok_or_else(none_fits)
    }

    /// The error says what a thread block needs too much of.
    pub fn fit(&self, block_size: u64, shared_bytes: u64) -> Result<(), String> {
        if block_size > self.limits.max_block_size.into() {
            Err(format!("needs {block_size} threads in a block, and the limit is {}", self.limits.max_block_size))
        } else if shared_bytes > self.limits.shared_bytes {
            let limit = self.limits.shared_bytes;
            Err(format!("needs {shared_bytes} bytes of shared memory in a block, and the limit is {limit}"))
        } else {
            Ok(())
        }
    }
}
