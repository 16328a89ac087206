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

impl Remark {
    /// That of a site, as one of its program.
    pub(super) fn relinked(&self, kernel: &SmolStr, origin: impl Fn(Origin) -> Origin) -> Remark {
        let algorithm = match self.algorithm {
            Algorithm::Untiled(it) => Algorithm::Untiled(Untiled { culprit: origin(it.culprit), ..it }),
            other => other,
        };
        Remark { origin: origin(self.origin), kernel: kernel.clone(), algorithm, reason: self.reason }
    }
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
    /// The remark's origin is the product's fold.
    #[strum(to_string = "a matrix product without tiles")]
    Untiled(Untiled),
}

/// A matrix product in a GPU's kernel that reads a whole row and a whole column for each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Untiled {
    pub obstacle: TilingObstacle,
    /// The statement that is in the way, or [`Origin::NONE`].
    pub culprit: Origin,
    /// How many maps enclose the fold, up to and with the product's outermost.
    pub maps: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TilingObstacle {
    /// A reduction, a scan, a scatter or a histogram takes its elements as they are made.
    Fused,
    /// The `outer` version of a map that does more than the product.
    RowInThread,
    BlockVersion,
    /// The `flat` version, which every product has, and takes if it has few elements.
    ParallelFold,
    Nested,
    VariantLength,
    Check,
    Array,
    InnerMap,
    ComputedIndex,
    Parameter,
}

impl TilingObstacle {
    pub fn reason(self) -> &'static str {
        match self {
            TilingObstacle::Fused => "another operation is fused into it",
            TilingObstacle::RowInThread => {
                "each thread computes whole rows of it, with the rest of the outer map's body"
            }
            TilingObstacle::BlockVersion => {
                "it is part of a block version, in which one thread block does a whole iteration"
            }
            TilingObstacle::ParallelFold => "this version, for products with few elements, runs each sum in parallel",
            TilingObstacle::Nested => "its sums are inside a branch or another loop",
            TilingObstacle::VariantLength => "its sums differ in length",
            TilingObstacle::Check => "the kernel has a check that can fail",
            TilingObstacle::Array => "each thread makes an array",
            TilingObstacle::InnerMap => "its two maps are not the innermost ones",
            TilingObstacle::ComputedIndex => "the kernel computes the indices of what it reads",
            TilingObstacle::Parameter => FORCED,
        }
    }
}

/// The reason for every choice that [`Options`](crate::Options) forced.
pub(super) const FORCED: &str = "a parameter asks for it";
pub(super) const ON_CPU: &str = "a core is fastest going through memory by itself";
