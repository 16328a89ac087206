//! The explorer page, and the one stage of it that another program writes.
//!
//! The page's script is built from `editors/vscode/explorer` by `npm run explorer` there.

use std::path::Path;

use lens_ide::{Exploration, ForeignStage, Target};
use lens_reference::{Compiler, Sources};

use crate::reference::COMPILING_LIMIT;

pub const REFERENCE_STAGE: &str = "futhark dev";

/// A page that holds these explorations. Without any, it expects an editor to send them.
pub fn page(explorations: &[Exploration]) -> String {
    // No text of the user's may end the element that holds it.
    let data = serde_json::to_string(explorations).expect("plain data").replace('<', "\\u003c");
    let (style, script) = (include_str!("../explorer/page.css"), include_str!("../explorer/page.js"));
    format!(include_str!("../explorer/page.html"), style = style, data = data, script = script)
}

/// Whether the reference compiler is installed.
pub fn has_reference(futhark: &Path) -> bool {
    Compiler::find(futhark).is_ok()
}

/// The program as the reference compiler has it. That takes seconds, so it must not hold up the database.
pub fn reference_stage(futhark: &Path, sources: &Sources, target: Target) -> ForeignStage {
    let pipeline = if target == Target::Gpu { "--gpu-mem" } else { "--mc-mem" };
    let listing = Compiler::find(futhark).and_then(|it| it.output(&["dev", pipeline], sources, COMPILING_LIMIT));
    ForeignStage { name: REFERENCE_STAGE, listing: listing.map_err(|error| error.to_string()) }
}
