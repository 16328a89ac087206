//! What the editor says at the start: its abilities, its folders, and our `initializationOptions`.

use std::path::PathBuf;

use serde::Deserialize;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::lsp_types::{InitializeParams, PositionEncodingKind};

use super::abilities::Abilities;
use crate::engine::{DeviceChoice, DeviceKind};

#[derive(Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    device: DeviceKind,
    /// Its number or a part of its name. Empty for the best.
    gpu: String,
    /// Whether programs may run.
    pub trusted: bool,
    /// The seconds after which a run is stopped.
    pub time_limit: u64,
    /// Whether a hover may link to a `command:` URI, as in VS Code.
    pub command_links: bool,
    /// Whether inlay hints show inferred types and sizes.
    pub type_hints: bool,
    /// The reference compiler, which formats.
    pub futhark: String,
    /// Those of the workspace.
    #[serde(skip)]
    pub folders: Vec<PathBuf>,
    #[serde(skip)]
    pub client: Abilities,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            device: DeviceKind::Auto,
            gpu: String::new(),
            trusted: true,
            time_limit: 600,
            command_links: false,
            type_hints: true,
            futhark: "futhark".to_owned(),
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

    pub fn device(&self) -> DeviceChoice {
        DeviceChoice { kind: self.device, gpu: Some(self.gpu.clone()).filter(|gpu| !gpu.is_empty()) }
    }

    pub fn position_encoding(&self) -> PositionEncodingKind {
        if self.client.counts_bytes { PositionEncodingKind::UTF8 } else { PositionEncodingKind::UTF16 }
    }
}
