//! What flattening says about its decisions.

use std::fmt;

use itertools::Itertools;
use lens_ir::{Atom, Function, Origin, Version};
use smol_str::{SmolStr, ToSmolStr};

/// The words for the number of segments whose branch or loop condition holds,
pub(super) const ACTIVE_SEGMENTS: &str = "active segments";
/// and for that of a lifted function's.
pub(super) const CALLS: &str = "simultaneous calls";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlattenRemark {
    pub origin: Origin,
    pub decision: Decision,
}

/// Each prints as sentences, without the last full stop. Sizes are formulas over the source's names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// How a statement runs in the fully flattened code.
    Lifted {
        rule: Rule,
        /// How many times it runs at once; none outside every SOAC.
        segments: Option<SmolStr>,
        /// The elements in one segment, if that differs between segments. These sizes are then summed into offsets, and
        /// each element looks up the segment that owns it.
        irregular: Option<SmolStr>,
    },
    /// The code versions of a SOAC, in the order in which they are tried.
    Versions { offered: Vec<Offer>, omitted: Vec<(Version, Hindrance)> },
    /// Parallelism that no version uses.
    Sequential(Sequentialised),
    /// An attribute that could not be followed.
    Overridden { attribute: &'static str, because: Hindrance },
}

impl Decision {
    /// Whether the user should hear of it without asking.
    pub fn is_warning(&self) -> bool {
        match self {
            Decision::Overridden { .. } => true,
            Decision::Sequential(reason) => !matches!(reason, Sequentialised::Attribute(_)),
            Decision::Lifted { .. } | Decision::Versions { .. } => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Rule {
    #[strum(to_string = "Is the same in every segment, so it is computed once")]
    Hoisted,
    #[strum(to_string = "Is never stored: each kernel that reads it computes the elements that it needs")]
    Deferred,
    #[strum(to_string = "Runs sequentially, in one thread for each segment")]
    InThread,
    #[strum(to_string = "Is built with one thread for each element")]
    Built,
    #[strum(to_string = "Updates all segments in place, with one thread for each element written")]
    Updated,
    #[strum(to_string = "Its width is one dimension of the kernels that run its body")]
    Dimension,
    #[strum(to_string = "Runs over the elements of all segments, laid end to end")]
    Concatenated,
    #[strum(to_string = "Becomes a scan over all segments, laid end to end, which starts afresh in each")]
    SegmentedScan,
    #[strum(to_string = "The segments are first reduced in pieces, so that scan takes one value for each piece")]
    Pieces,
    #[strum(to_string = "Its operator works element by element, so each element is combined in parallel")]
    Elementwise,
    #[strum(to_string = "All segments take the same arm, which the host chooses")]
    InvariantBranch,
    #[strum(to_string = "The segments are partitioned by arm, each arm runs on its share, and the results are merged")]
    PartitionedBranch,
    #[strum(to_string = "All segments loop equally often, so the loop moves outside the kernels")]
    InterchangedLoop,
    #[strum(to_string = "The host loops while any segment is active, and each round runs on the active ones")]
    PartitionedLoop,
    #[strum(to_string = "Calls a lifted form of the function once, for all segments")]
    LiftedCall,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    pub version: Version,
    /// The tuning parameter's name, its default unless the device chooses that, and the parallelism that must reach it.
    pub threshold: Option<(SmolStr, Option<i64>, SmolStr)>,
    /// The threads of a block, which must fit the device.
    pub block_size: Option<SmolStr>,
}

/// Why a version is not built. Each prints as the end of "because ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Hindrance {
    #[strum(to_string = "an attribute leaves it out")]
    Attribute,
    #[strum(to_string = "the device has no thread blocks")]
    Target,
    #[strum(to_string = "the body has too little parallel work for it to pay")]
    TooLittleWork,
    #[strum(to_string = "the width differs between segments")]
    VariantWidth,
    #[strum(to_string = "the size of a result differs between segments")]
    IrregularResult,
    #[strum(
        to_string = "the body calls a recursive function, or another that is not inlined and that a thread cannot call"
    )]
    Call,
    #[strum(to_string = "an array in shared memory cannot be passed to a function that is not inlined")]
    SharedArgument,
    #[strum(to_string = "the body calls a function that makes arrays and is not inlined")]
    ThreadFunction,
    #[strum(to_string = "a kernel cannot allocate, and an array's size is only found out inside a loop or a branch")]
    Unsliceable,
    #[strum(to_string = "a width or a size in the body is not known before the kernel starts")]
    UnknownSize,
    #[strum(to_string = "only a map can give each iteration a thread block")]
    NotAMap,
    #[strum(to_string = "a kernel cannot recurse, so the recursion runs on the host")]
    Recursion,
    #[strum(to_string = "the size of a flatmap's result is not known until its function has run")]
    Flatmap,
}

/// Each prints as the end of "runs as a loop, because ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Sequentialised {
    #[strum(to_string = "of `#[{0}]`")]
    Attribute(&'static str),
    #[strum(to_string = "its operator combines arrays whose size differs between segments")]
    IrregularOperands,
    #[strum(to_string = "its operator or its neutral element differs between segments")]
    VariantOperator,
    #[strum(to_string = "its operator calls a recursive function")]
    RecursiveOperator,
    #[strum(to_string = "its operator makes an array whose size is not known before the kernel starts")]
    AllocatingOperator,
    #[strum(to_string = "its parallel work is in a branch, and kernels for that would copy an array in every round, \
                         even where the round only updates an element")]
    RarelyParallel,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Decision::Lifted { rule, segments, irregular } => {
                write!(f, "{rule}")?;
                segments.iter().try_for_each(|count| write!(f, ". Segments: `{count}`"))?;
                irregular.iter().try_for_each(|size| {
                    write!(f, ". Irregular: the sizes are `{size}`, the offsets are their running sum, ")?;
                    write!(f, "and each element looks up its segment")
                })
            }
            Decision::Versions { offered, omitted } => {
                write!(f, "Versions: {}", offered.iter().join("; else "))?;
                omitted.iter().try_for_each(|(version, why)| write!(f, ". No {version} version, because {why}"))
            }
            Decision::Sequential(reason @ Sequentialised::RarelyParallel) => {
                write!(f, "Runs in one thread for each segment, because {reason}")
            }
            Decision::Sequential(reason) => write!(f, "Runs as a loop, because {reason}"),
            Decision::Overridden { attribute, because } => write!(f, "`#[{attribute}]` is ignored, because {because}"),
        }
    }
}

impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let enough = self.threshold.iter().map(|(name, default, size)| {
            let default = default.map(|default| format!(" ({default})")).unwrap_or_default();
            format!("`{size}` ≥ `{name}`{default}")
        });
        let fits = self.block_size.iter().map(|size| format!("a block of `{size}` threads fits"));
        match enough.chain(fits).join(" and ") {
            guard if guard.is_empty() => write!(f, "{}", self.version),
            guard => write!(f, "{} if {guard}", self.version),
        }
    }
}

/// The product of some sizes, as the user would write it.
pub(super) fn formula(function: &Function, factors: &[Atom]) -> SmolStr {
    function.product_formula(factors).to_smolstr()
}
