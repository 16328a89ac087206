//! What the choice of layouts says. Variables and statements are those of its output, and of every later stage.

use lens_ir::{FunctionId, Origin, Permutation, Size, StmId, Var};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LayoutRemark {
    /// Of the indexing, or of the kernel for the rows that it returns.
    pub origin: Origin,
    pub function: FunctionId,
    /// The SOAC.
    pub kernel: StmId,
    /// As the source names it.
    pub array: Var,
    pub writes: bool,
    /// After any transposition.
    pub access: Access,
    pub transposed: Option<Transposition>,
}

/// How far apart the elements are that neighbouring threads touch in one step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// They all touch the same one.
    Broadcast,
    Coalesced,
    /// In elements.
    Strided(Size),
    /// The subscript comes from memory, or from arithmetic that has no constant step.
    DataDependent,
}

/// The array is stored in another order for this kernel's sake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transposition {
    /// Its dimensions as they lie in memory, outermost first.
    pub order: Permutation,
    /// What the access would have been.
    pub otherwise: Access,
}
