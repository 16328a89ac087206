//! Opens a stage or a profile as a read-only document.

use lens_ide::ir_text;

use super::Arguments;
use crate::lsp::Server;
use crate::lsp::pages::Report;
use crate::lsp::snapshot::Answer;

pub(super) async fn ir(server: &Server, arguments: Arguments) -> Answer<()> {
    let page = server.read_newest(arguments, |snapshot, arguments| {
        let entry = snapshot.entry(&arguments)?;
        let stage = arguments.stage.unwrap_or_default();
        let mut ir = ir_text(&snapshot.db, std::slice::from_ref(&entry), stage);
        if let Some((_, failure)) = ir.failures.pop() {
            return Err(failure);
        }
        let line = arguments.at.and_then(|at| ir.line_of(snapshot.span(&at.uri, at.range)));
        let suffix = format!("{}.{stage}.futir", entry.target()).to_lowercase();
        Ok((snapshot.scratch.write_page(&snapshot.page_name(&entry, &suffix), &ir.text)?, line))
    });
    let (uri, line) = page.await?;
    server.show(uri, line).await;
    Ok(())
}

pub(super) async fn profile(server: &Server, arguments: Arguments) -> Answer<()> {
    server.show_report(server.entry(&arguments).await?, Report::Profile).await
}
