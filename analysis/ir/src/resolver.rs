//! The values of a program's parameters, and the choice among code versions that follows from them.
//!
//! The runtime, the interpreter and the editor's predictions all ask a [`Resolver`], so they cannot disagree.

use cranelift_entity::PrimaryMap;

use crate::{Atom, Guard, Param, ParamId, ParamKind, Version};

const TYPICAL_TASKS: i64 = 32;

pub struct Resolver {
    prefer: Option<Version>,
    limits: Option<GridLimits>,
    values: PrimaryMap<ParamId, Option<i64>>,
}

/// What a device offers in the way of thread blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GridLimits {
    /// The default of a [`ParamKind::BlockSize`].
    pub block_size: u32,
    /// The default of a [`ParamKind::BlockCount`].
    pub block_count: u32,
    pub max_block_size: u32,
    /// For one thread block.
    pub shared_bytes: u64,
}

/// A [`Guard`] in numbers. Each is `None` if it is not known, as before a run.
pub struct Candidate {
    pub version: Version,
    /// With the parallelism that has to reach it.
    pub threshold: Option<(ParamId, Option<i64>)>,
    /// The largest that any of its kernels needs.
    pub block_size: Option<u64>,
    pub shared_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the parameter `{name}` is {value}, but must be {expected}")]
pub struct InvalidParam {
    name: String,
    value: i64,
    expected: String,
}

/// What a thread block needs too much of. It completes a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Excess {
    #[error("needs {needed} threads in a block, and the limit is {limit}")]
    Threads { needed: u64, limit: u32 },
    #[error("needs {needed} bytes of shared memory in a block, and the limit is {limit}")]
    SharedBytes { needed: u64, limit: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoChoice {
    #[error("the choice of a version depends on a number that is not known")]
    Unknown,
    #[error("no version of this code fits the device: it {0}")]
    NoneFits(Excess),
}

impl Resolver {
    /// Of the `given` values, the last for a name counts, and a name that the program lacks is ignored. Without
    /// `limits` every version fits, and grids have the program's own defaults.
    pub fn new(
        params: &PrimaryMap<ParamId, Param>,
        given: &[(String, i64)],
        prefer: Option<Version>,
        limits: Option<GridLimits>,
    ) -> Result<Resolver, InvalidParam> {
        let value = |param: &Param| match given.iter().rfind(|(name, _)| *name == param.name) {
            Some(&(_, value)) => validate(param, value, limits).map(Some),
            None => Ok(Resolver::default_value(param.kind, limits)),
        };
        Ok(Resolver { prefer, limits, values: params.values().map(value).collect::<Result<_, _>>()? })
    }

    /// Of a parameter that is given no value. `None` leaves it to the default that the program computes.
    pub fn default_value(kind: ParamKind, limits: Option<GridLimits>) -> Option<i64> {
        match kind {
            ParamKind::User => None,
            ParamKind::Threshold(default) => Some(default),
            ParamKind::TaskThreshold => Some(limits.map_or(TYPICAL_TASKS, |limits| limits.block_count.into())),
            ParamKind::BlockSize => limits.map(|limits| limits.block_size.into()),
            ParamKind::BlockCount => limits.map(|limits| limits.block_count.into()),
        }
    }

    /// `None` leaves it to the default that the program computes.
    pub fn param(&self, id: ParamId) -> Option<i64> {
        self.values[id]
    }

    /// The position of the version to run: the preferred one if it fits, else the first that fits and reaches its
    /// threshold, else the last that fits.
    pub fn choose(&self, candidates: impl IntoIterator<Item = Candidate>) -> Result<usize, NoChoice> {
        let (mut reached, mut last, mut obstacle) = (None, None, None);
        for (position, candidate) in candidates.into_iter().enumerate() {
            let is_preferred = self.prefer == Some(candidate.version);
            if reached.is_some() && !is_preferred {
                continue;
            }
            let (block_size, shared_bytes) =
                candidate.block_size.zip(candidate.shared_bytes).ok_or(NoChoice::Unknown)?;
            match self.fit(block_size, shared_bytes) {
                Err(excess) => obstacle = Some(excess),
                Ok(()) if is_preferred => return Ok(position),
                Ok(()) if self.is_reached(&candidate).ok_or(NoChoice::Unknown)? => reached = Some(position),
                Ok(()) => last = Some(position),
            }
        }
        reached.or(last).ok_or_else(|| NoChoice::NoneFits(obstacle.expect("there is at least one version")))
    }

    pub fn fit(&self, block_size: u64, shared_bytes: u64) -> Result<(), Excess> {
        match self.limits {
            Some(limits) if block_size > limits.max_block_size.into() => {
                Err(Excess::Threads { needed: block_size, limit: limits.max_block_size })
            }
            Some(limits) if shared_bytes > limits.shared_bytes => {
                Err(Excess::SharedBytes { needed: shared_bytes, limit: limits.shared_bytes })
            }
            _ => Ok(()),
        }
    }

    fn is_reached(&self, candidate: &Candidate) -> Option<bool> {
        let Some((threshold, parallelism)) = candidate.threshold else { return Some(true) };
        Some(self.param(threshold)? <= parallelism?)
    }
}

fn validate(param: &Param, value: i64, limits: Option<GridLimits>) -> Result<i64, InvalidParam> {
    let expected = match (param.kind, limits) {
        (ParamKind::BlockSize | ParamKind::BlockCount, _) if value < 1 => "at least 1".to_owned(),
        // On the CPU a thread block is one thread, and a value that was meant for a GPU must not stop the run.
        (ParamKind::BlockSize, Some(GridLimits { max_block_size: 1, .. })) => return Ok(1),
        (ParamKind::BlockSize, Some(limits)) if value > limits.max_block_size.into() => {
            format!("at most {}, the size of the device's largest thread block", limits.max_block_size)
        }
        _ => return Ok(value),
    };
    Err(InvalidParam { name: param.name.to_string(), value, expected })
}

impl Candidate {
    /// From the parts of a guard, in any language that `value` can evaluate. A negative size counts as 0.
    pub fn new<T: Copy>(
        version: Version,
        threshold: Option<(ParamId, T)>,
        block_sizes: &[T],
        shared_bytes: &[T],
        value: impl Fn(T) -> Option<i64>,
    ) -> Candidate {
        let largest =
            |sizes: &[T]| sizes.iter().try_fold(0, |most: u64, &size| Some(most.max(value(size)?.max(0) as u64)));
        Candidate {
            version,
            threshold: threshold.map(|(param, parallelism)| (param, value(parallelism))),
            block_size: largest(block_sizes),
            shared_bytes: largest(shared_bytes),
        }
    }
}

impl Guard {
    pub fn candidate(&self, value: impl Fn(Atom) -> Option<i64>) -> Candidate {
        Candidate::new(self.version, self.threshold, &self.block_sizes, &self.shared_bytes, value)
    }
}
