//! Selects the target whose kernels an entry point's answers describe.

use super::Arguments;
use crate::lsp::Server;
use crate::lsp::snapshot::Answer;

/// If the arguments name no target, it switches to the other. Switching back to the default follows the runs again.
pub(super) async fn select(server: &Server, arguments: Arguments) -> Answer<()> {
    let entry = server.entry(&arguments).await?;
    let default = server.state().current.workbench.default_target(&entry);
    let other = Some(entry.target().other()).filter(|&other| other != default);
    server.set_up(&entry, |setup| setup.target = arguments.target.map_or(other, |choice| choice.target()));
    Ok(())
}
