//! What a kernel may need of a device beyond what every accepted one has.

use std::collections::BTreeSet;

use lens_syntax::Prim;
use rspirv::spirv::Capability;
use serde::{Deserialize, Serialize};

/// Its text completes "the device lacks".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::VariantArray)]
pub enum Feature {
    #[strum(to_string = "f64")]
    Float64,
    #[strum(to_string = "f16")]
    Float16,
    #[strum(to_string = "8-bit integers")]
    Int8,
    #[strum(to_string = "16-bit integers")]
    Int16,
    #[strum(to_string = "arrays of 8-bit elements")]
    Storage8,
    #[strum(to_string = "arrays of 16-bit elements")]
    Storage16,
    #[strum(to_string = "64-bit atomics")]
    Atomics64,
    #[strum(to_string = "64-bit atomics in shared memory")]
    SharedAtomics64,
}

pub type Features = BTreeSet<Feature>;

impl Feature {
    /// What it takes to compute with a type.
    pub fn for_type(prim: Prim) -> Option<Feature> {
        match prim {
            Prim::F64 => Some(Feature::Float64),
            Prim::F16 => Some(Feature::Float16),
            Prim::I8 | Prim::U8 => Some(Feature::Int8),
            Prim::I16 | Prim::U16 => Some(Feature::Int16),
            _ => None,
        }
    }

    pub(crate) fn capability(self) -> Capability {
        match self {
            Feature::Float64 => Capability::Float64,
            Feature::Float16 => Capability::Float16,
            Feature::Int8 => Capability::Int8,
            Feature::Int16 => Capability::Int16,
            Feature::Storage8 => Capability::StorageBuffer8BitAccess,
            Feature::Storage16 => Capability::StorageBuffer16BitAccess,
            Feature::Atomics64 | Feature::SharedAtomics64 => Capability::Int64Atomics,
        }
    }
}
