//! Opens a stage or a profile as a read-only document.

use itertools::Itertools;
use lens_ide::{Entry, FailureReport, Fault, Paragraph, ir_text, profile};
use tower_lsp::lsp_types::request::ShowDocument;
use tower_lsp::lsp_types::{MessageType, Position, Range, ShowDocumentParams, Url};

use super::Arguments;
use crate::lsp::snapshot::Answer;
use crate::lsp::{Server, Snapshot};

/// A document, and the line to show.
pub(super) struct Page(Url, Option<usize>);

pub(super) async fn ir(server: &Server, arguments: Arguments) -> Answer<()> {
    let page = server.read_newest(arguments, |snapshot, arguments| {
        let (entry, stage) = (snapshot.entry(&arguments)?, arguments.stage.unwrap_or_default());
        let mut ir = ir_text(&snapshot.db, &[entry.on_cpu(arguments.cpu)], stage);
        ir.failures.pop().map_or(Ok(()), |(_, failure)| Err(failure))?;
        let line = arguments.at.and_then(|at| ir.line_of(snapshot.span(&at.uri, at.range)));
        Ok(Page(snapshot.write_page(&entry, &format!("{stage}.futir"), &ir.text)?, line))
    });
    server.show(page.await?).await;
    Ok(())
}

pub(super) async fn profile(server: &Server, arguments: Arguments) -> Answer<()> {
    let page = server.read_newest(arguments, |snapshot, arguments| {
        let entry = snapshot.entry(&arguments)?;
        let never_ran = || Fault::Environment.because(format_args!("`{}` has not run yet", entry.name));
        let trial = snapshot.workbench.bench(&entry).last.as_ref().ok_or_else(never_ran)?;
        snapshot.write_report(&entry, "profile", &profile::report(&snapshot.db, &entry, trial))
    });
    server.show(page.await?).await;
    Ok(())
}

impl Snapshot {
    pub(super) fn write_report(&self, entry: &Entry, kind: &str, report: &[Paragraph]) -> Result<Page, FailureReport> {
        let markdown = report.iter().map(Paragraph::page_markdown).join("\n\n") + "\n";
        Ok(Page(self.write_page(entry, &format!("{kind}.md"), &markdown)?, None))
    }

    fn write_page(&self, entry: &Entry, suffix: &str, text: &str) -> Result<Url, FailureReport> {
        let program = entry.file.path(&self.db).file_stem().unwrap_or_default().display();
        let written = self.scratch.write(&format!("{program}.{}.{suffix}", entry.name), text);
        let url = written.map_err(|error| error.to_string()).and_then(|path| {
            Url::from_file_path(&path).map_err(|()| format!("{} is not an absolute path", path.display()))
        });
        url.map_err(|why| Fault::Environment.because(format_args!("cannot write a temporary file: {why}")))
    }
}

impl Server {
    /// An editor that cannot be made to open the page is told where it is.
    pub(super) async fn show(&self, Page(uri, line): Page) {
        let start = line.map(|line| Position::new(line as u32, 0));
        let selection = start.map(|start| Range::new(start, Position::new(start.line + 1, 0)));
        let params = ShowDocumentParams { uri: uri.clone(), external: None, take_focus: Some(true), selection };
        let is_able = self.options().client.shows_documents;
        if !(is_able && self.ask::<ShowDocument>(params).await.is_some_and(|shown| shown.success)) {
            self.client.show_message(MessageType::INFO, format!("Written to {uri}")).await;
        }
    }
}
