//! What the `memory` and `simplify` stages say about an array. Its variable means the same in every later stage.

use lens_ir::{FunctionId, Origin, Var, Version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryRemark {
    pub origin: Origin,
    pub function: FunctionId,
    pub array: Var,
    pub fact: MemoryFact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryFact {
    /// The array is a copy that the source does not ask for.
    Copied(CopyReason),
    /// The array is a copy that turned out to be needless. This overrides [`MemoryFact::Copied`].
    CopyAvoided,
    /// The array is a loop's parameter, and the iterations write two blocks in turn.
    DoubleBuffered,
    /// The array is written straight into its place in this other one, so it needs no block and no copy.
    BuiltInPlace { within: Var },
    /// The array takes over the block of this one, which is no longer needed.
    Reuses { earlier: Var },
    /// The array would be in shared memory, but its size is not known where the version is chosen. That version is
    /// gone.
    VersionLost(Version),
}

/// Each prints as the end of the sentence "It is copied because ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum CopyReason {
    #[strum(to_string = "it is reshaped, and its elements are not evenly spaced")]
    Reshape,
    #[strum(to_string = "the function that it is passed to takes it row-major")]
    Argument,
    #[strum(to_string = "a function's results are row-major and start their block")]
    Result,
    #[strum(to_string = "the arms of a branch would leave it in different kinds of memory")]
    Branch,
    #[strum(to_string = "its kernel writes it transposed, and the code that follows expects it row-major")]
    BranchLayout,
    #[strum(to_string = "the loop keeps it in another layout or kind of memory")]
    LoopLayout,
    #[strum(to_string = "the next iteration reuses the memory that it lies in")]
    LoopBuffer,
    #[strum(to_string = "the loop keeps it in one place, so an iteration that makes it anew has to put it there")]
    LoopRenewal,
    #[strum(to_string = "the loop keeps it in one place, and may not overwrite its initial value")]
    LoopInit,
    #[strum(to_string = "an operator's result must not lie in one of its operands")]
    Operator,
}
