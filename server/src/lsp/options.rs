//! What the editor says at the start: its capabilities, and our `initializationOptions`.

use serde::Deserialize;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::lsp_types::{ClientCapabilities, InitializeParams, PositionEncodingKind};

use crate::engine::DeviceChoice;

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    pub device: DeviceChoice,
    /// Whether programs may run.
    pub trusted: bool,
    /// The seconds after which a run is stopped.
    pub time_limit: u64,
    /// Whether a hover may link to a `command:` URI, as in VS Code.
    pub command_links: bool,
    #[serde(skip)]
    pub client: ClientCapabilities,
    /// Whether positions count bytes, and not UTF-16 code units.
    #[serde(skip)]
    pub counts_bytes: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            device: DeviceChoice::Auto,
            trusted: true,
            time_limit: 600,
            command_links: false,
            client: ClientCapabilities::default(),
            counts_bytes: false,
        }
    }
}

impl Options {
    pub fn new(params: InitializeParams) -> Result<Options> {
        let given = params.initialization_options.map(serde_json::from_value::<Options>).transpose();
        let given = given.map_err(|error| Error::invalid_params(format!("initializationOptions: {error}")))?;
        let mut encodings = params.capabilities.general.iter().flat_map(|it| &it.position_encodings).flatten();
        let counts_bytes = encodings.any(|encoding| *encoding == PositionEncodingKind::UTF8);
        Ok(Options { client: params.capabilities, counts_bytes, ..given.unwrap_or_default() })
    }

    pub fn position_encoding(&self) -> PositionEncodingKind {
        if self.counts_bytes { PositionEncodingKind::UTF8 } else { PositionEncodingKind::UTF16 }
    }
}
