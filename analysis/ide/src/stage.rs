//! The stages that can be shown: those of the passes, and those of code generation after them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(into = "String", try_from = "String")]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    #[strum(transparent)]
    Pass(lens_passes::Stage),
    Kernels,
    Spirv,
}

impl Stage {
    /// In the order in which they are compiled.
    pub fn all() -> impl Iterator<Item = Stage> {
        lens_passes::Stage::VARIANTS.iter().copied().map(Stage::Pass).chain([Stage::Kernels, Stage::Spirv])
    }

    pub fn exists_on(self, target: Target) -> bool {
        self != Stage::Spirv || target == Target::Gpu
    }

    /// The last stage of the passes that this one needs.
    pub fn of_passes(self) -> lens_passes::Stage {
        if let Stage::Pass(stage) = self { stage } else { lens_passes::Stage::Expand }
    }
}

impl Default for Stage {
    fn default() -> Stage {
        Stage::Pass(lens_passes::Stage::Expand)
    }
}

impl FromStr for Stage {
    type Err = String;

    fn from_str(name: &str) -> Result<Stage, String> {
        let unknown = || format!("there is no stage `{name}`; there are {}", crate::format::list(Stage::all()));
        Stage::all().find(|stage| stage.to_string() == name).ok_or_else(unknown)
    }
}

impl TryFrom<String> for Stage {
    type Error = String;

    fn try_from(name: String) -> Result<Stage, String> {
        name.parse()
    }
}

impl From<Stage> for String {
    fn from(stage: Stage) -> String {
        stage.to_string()
    }
}
