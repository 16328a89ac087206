//! The choices of algorithm that a user can force with `--param`. A forced algorithm is used wherever it is valid.

use std::num::NonZeroU8;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use super::Processor;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    pub processor: Processor,
    pub(super) reduce: Option<Reduce>,
    pub(super) scan: Option<Scan>,
    pub(super) hist: Option<Hist>,
    pub(super) atomics: Option<Atomics>,
    pub(super) tiling: Option<Tiling>,
    pub(super) inlining: Option<Inlining>,
    /// How many consecutive elements a thread of a reduction or a scan takes.
    pub(super) elements: Option<NonZeroU8>,
    /// How often a scan polls an earlier tile before it reduces that tile itself.
    pub(super) polls: Option<u16>,
}

macro_rules! choices {
    ($($name:ident { $($variant:ident),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, EnumString, VariantNames)]
        #[strum(serialize_all = "kebab-case")]
        pub(super) enum $name { $($variant),* }
    )*};
}
choices! {
    Reduce { Teams, Chunks }
    Scan { SinglePass, TwoPass }
    Hist { Shared, Global, SubHistograms, Segmented }
    Atomics { Direct, Cas, Lock }
    Tiling { On, Off }
    Inlining { Off }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the parameter must be {0}")]
pub struct InvalidChoice(String);

impl Options {
    /// Gives `false` if the name is not one of code generation's, and so is left for the runtime.
    pub fn set(&mut self, name: &str, value: &str) -> Result<bool, InvalidChoice> {
        fn word<T: FromStr + VariantNames>(value: &str) -> Result<Option<T>, InvalidChoice> {
            parse(value, &format!("one of {}", T::VARIANTS.join(", ")))
        }
        fn parse<T: FromStr>(value: &str, expected: &str) -> Result<Option<T>, InvalidChoice> {
            value.parse().map(Some).map_err(|_| InvalidChoice(expected.into()))
        }
        match name {
            "reduce" => self.reduce = word(value)?,
            "scan" => self.scan = word(value)?,
            "hist" => self.hist = word(value)?,
            "atomics" => self.atomics = word(value)?,
            "tiling" => self.tiling = word(value)?,
            "inlining" => self.inlining = word(value)?,
            "elements" => self.elements = parse(value, "a number from 1 to 255")?,
            "polls" => self.polls = parse(value, "a number from 0 to 65535")?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}
