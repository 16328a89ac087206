//! What the editor says at the start: its abilities, its folders, and our `initializationOptions`. Those of them
//! that are the user's settings can change later.

use std::path::PathBuf;
use std::time::Duration;

use lens_ide::Target;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::lsp_types::{InitializeParams, PositionEncodingKind};

use super::abilities::Abilities;
use super::setups::SavedSetup;
use crate::compare::Witness;
use crate::engine::{DeviceChoice, DeviceKind};
use crate::reference::FUTHARK;

#[derive(Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    device: DeviceKind,
    /// Its number or a part of its name. Empty for the best.
    gpu: String,
    pub target: TargetChoice,
    /// Whether programs may run.
    pub trusted: bool,
    /// The seconds after which a run is stopped.
    time_limit: u64,
    /// Whether a hover may link to a `command:` URI, as in VS Code.
    pub command_links: bool,
    /// Whether inlay hints show inferred types and sizes.
    pub type_hints: bool,
    /// The reference compiler, which formats, and whose back ends are devices.
    pub futhark: String,
    /// Where a comparison times a gain again.
    pub confirm_on: Witness,
    /// Whether the reference compiler is asked if it can compile a file, when that is opened or saved.
    pub reference_check: bool,
    /// Whether the editor wants the notifications that LSP does not have.
    pub notifications: bool,
    /// Those that an earlier server reported.
    pub setups: Vec<SavedSetup>,
    /// Those of the workspace.
    #[serde(skip)]
    pub folders: Vec<PathBuf>,
    #[serde(skip)]
    pub client: Abilities,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TargetChoice {
    Auto,
    Gpu,
    Cpu,
}

/// The options that can change. Trust is not among them, since a workspace may have a say in its own settings.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Changes {
    device: Option<DeviceKind>,
    gpu: Option<String>,
    target: Option<TargetChoice>,
    time_limit: Option<u64>,
    type_hints: Option<bool>,
    futhark: Option<String>,
    confirm_on: Option<Witness>,
    reference_check: Option<bool>,
}

impl TargetChoice {
    pub fn target(self) -> Option<Target> {
        match self {
            TargetChoice::Auto => None,
            TargetChoice::Gpu => Some(Target::Gpu),
            TargetChoice::Cpu => Some(Target::Cpu),
        }
    }
}

impl Default for Options {
    fn default() -> Options {
        Options {
            device: DeviceKind::Auto,
            gpu: String::new(),
            target: TargetChoice::Auto,
            notifications: false,
            setups: Vec::new(),
            trusted: true,
            time_limit: 600,
            command_links: false,
            type_hints: true,
            futhark: FUTHARK.to_owned(),
            confirm_on: Witness::Auto,
            reference_check: true,
            folders: Vec::new(),
            client: Abilities::default(),
        }
    }
}

impl Options {
    pub fn new(params: InitializeParams) -> Result<Options> {
        let given = params.initialization_options.map(serde_json::from_value::<Options>).transpose();
        let given = given.map_err(|error| Error::invalid_params(format!("initializationOptions: {error}")))?;
        let named = params.workspace_folders.map(|folders| folders.into_iter().map(|folder| folder.uri).collect());
        let uris: Vec<_> = named.unwrap_or_else(|| Vec::from_iter(params.root_uri));
        let folders = uris.iter().filter_map(|uri| uri.to_file_path().ok()).collect();
        Ok(Options { client: Abilities::new(&params.capabilities), folders, ..given.unwrap_or_default() })
    }

    /// The settings stand under `futharkLens`, or by themselves. One that is left out stays as it is.
    pub fn changed_by(&self, settings: Value) -> serde_json::Result<Options> {
        let changes = Option::<Changes>::deserialize(settings.get("futharkLens").unwrap_or(&settings))?;
        let changes = changes.unwrap_or_default();
        let old = self.clone();
        Ok(Options {
            device: changes.device.unwrap_or(old.device),
            gpu: changes.gpu.unwrap_or(old.gpu),
            target: changes.target.unwrap_or(old.target),
            time_limit: changes.time_limit.unwrap_or(old.time_limit),
            type_hints: changes.type_hints.unwrap_or(old.type_hints),
            futhark: changes.futhark.unwrap_or(old.futhark),
            confirm_on: changes.confirm_on.unwrap_or(old.confirm_on),
            reference_check: changes.reference_check.unwrap_or(old.reference_check),
            ..old
        })
    }

    pub fn device(&self) -> DeviceChoice {
        let futhark = Some(PathBuf::from(&self.futhark));
        DeviceChoice { kind: self.device, gpu: Some(self.gpu.clone()).filter(|gpu| !gpu.is_empty()), futhark }
    }

    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(self.time_limit)
    }

    /// Whether the reference compiler is installed, and may be run.
    pub fn has_reference(&self) -> bool {
        self.trusted && crate::explorer::has_reference(self.futhark.as_ref())
    }

    pub fn position_encoding(&self) -> PositionEncodingKind {
        if self.client.counts_bytes { PositionEncodingKind::UTF8 } else { PositionEncodingKind::UTF16 }
    }
}
