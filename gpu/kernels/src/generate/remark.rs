//! What code generation tells the user: which algorithm carries out an operation, and why.

use lens_ir::Origin;
use smol_str::SmolStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub origin: Origin,
    /// As in [`kernel_names`](crate::kernel_names).
    pub kernel: SmolStr,
    pub algorithm: Algorithm,
    /// A clause that follows "because".
    pub reason: &'static str,
}

impl std::fmt::Display for Remark {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}, because {}", self.algorithm, self.reason)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Algorithm {
    #[strum(to_string = "reduction by teams of threads, in any order")]
    TeamReduction,
    #[strum(to_string = "reduction by teams of threads, in order")]
    OrderedTeamReduction,
    #[strum(to_string = "reduction of one chunk per thread")]
    ChunkedReduction,
    #[strum(to_string = "single-pass scan")]
    SinglePassScan,
    #[strum(to_string = "two-pass scan")]
    TwoPassScan,
    #[strum(to_string = "one thread per segment")]
    SequentialSegments,
    #[strum(to_string = "histogram in shared memory")]
    SharedHistogram,
    #[strum(to_string = "histogram in shared memory if its buckets fit, else in global memory")]
    SharedHistogramIfItFits,
    #[strum(to_string = "histogram in global memory")]
    GlobalHistogram,
    #[strum(to_string = "histogram with each segment on one core")]
    SegmentedHistogram,
    #[strum(to_string = "a sub-histogram for each core")]
    SubHistograms,
    #[strum(to_string = "direct atomics")]
    DirectAtomics,
    #[strum(to_string = "compare-and-swap atomics")]
    CompareAndSwap,
    #[strum(to_string = "atomics under a lock")]
    Locks,
    #[strum(to_string = "transposition through shared memory")]
    TiledTransposition,
    #[strum(to_string = "tiling in shared memory and registers, unless the map is narrower than a tile")]
    Tiling,
}

/// The reason for every choice that [`Options`](crate::Options) forced.
pub(super) const FORCED: &str = "a parameter asks for it";
pub(super) const ON_CPU: &str = "a core is fastest going through memory by itself";
