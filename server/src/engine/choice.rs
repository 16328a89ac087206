//! The devices, as the user names them.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::PossibleValue;
use lens_reference::Backend;
use serde::{Deserialize, Serialize};

use crate::reference::FUTHARK;

/// It prints as its name, and is sent as that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum DeviceKind {
    #[default]
    Auto,
    Vulkan,
    Cpu,
    Interpreter,
    Reference(Backend),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
pub struct DeviceChoice {
    /// The device to use. One that is named is never swapped for another
    #[arg(long = "device", value_name = "DEVICE", value_enum, default_value_t)]
    pub kind: DeviceKind,
    /// Which of several GPUs to use: its number in `devices`, or a part of its name
    #[arg(long, value_name = "NUMBER|NAME")]
    pub gpu: Option<String>,
    /// The reference compiler [default: futhark]
    #[arg(long, value_name = "PROGRAM")]
    pub futhark: Option<PathBuf>,
}

impl DeviceKind {
    pub fn backend(self) -> Option<Backend> {
        if let DeviceKind::Reference(backend) = self { Some(backend) } else { None }
    }

    fn name_and_help(self) -> (&'static str, &'static str) {
        match self {
            DeviceKind::Auto => ("auto", "A real GPU, or else the CPU"),
            DeviceKind::Vulkan => ("vulkan", "A Vulkan device, even a software driver if it passes the probe"),
            DeviceKind::Cpu => ("cpu", "All cores of the CPU"),
            DeviceKind::Interpreter => ("interpreter", "The IR interpreter"),
            DeviceKind::Reference(Backend::Cuda) => ("futhark:cuda", "The reference compiler's code for CUDA"),
            DeviceKind::Reference(Backend::Hip) => ("futhark:hip", "Its code for HIP"),
            DeviceKind::Reference(Backend::Opencl) => ("futhark:opencl", "Its code for OpenCL"),
            DeviceKind::Reference(Backend::Multicore) => ("futhark:multicore", "Its code for all cores"),
            DeviceKind::Reference(Backend::Ispc) => ("futhark:ispc", "The same, vectorised by ISPC"),
            DeviceKind::Reference(Backend::C) => ("futhark:c", "Its sequential code"),
        }
    }
}

impl ValueEnum for DeviceKind {
    fn value_variants<'a>() -> &'a [DeviceKind] {
        use Backend::*;
        use DeviceKind::*;
        &[
            Auto,
            Vulkan,
            Cpu,
            Interpreter,
            Reference(Cuda),
            Reference(Hip),
            Reference(Opencl),
            Reference(Multicore),
            Reference(Ispc),
            Reference(C),
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = self.name_and_help();
        Some(PossibleValue::new(name).help(help))
    }
}

impl std::fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name_and_help().0)
    }
}

impl From<DeviceKind> for String {
    fn from(kind: DeviceKind) -> String {
        kind.to_string()
    }
}

impl TryFrom<String> for DeviceKind {
    type Error = String;

    fn try_from(name: String) -> Result<DeviceKind, String> {
        let names = || lens_ide::format::list(DeviceKind::value_variants().iter().map(|kind| format!("`{kind}`")));
        DeviceKind::from_str(&name, false).map_err(|_| format!("`{name}` is no device; there are {}", names()))
    }
}

impl From<DeviceKind> for DeviceChoice {
    fn from(kind: DeviceKind) -> DeviceChoice {
        DeviceChoice { kind, ..DeviceChoice::default() }
    }
}

impl DeviceChoice {
    pub fn futhark(&self) -> &Path {
        self.futhark.as_deref().unwrap_or(Path::new(FUTHARK))
    }

    /// A back end of the same reference compiler, on the GPU that it takes by itself.
    pub fn reference(&self, backend: Backend) -> DeviceChoice {
        DeviceChoice { kind: DeviceKind::Reference(backend), gpu: None, futhark: self.futhark.clone() }
    }
}
