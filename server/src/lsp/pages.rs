//! The documents that the server writes for the editor to show. The report of a run is written again whenever it would
//! read differently: after another run, and when it goes stale.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use lens_ide::{Entry, FailureReport, Fault, Paragraph, Trial, profile};
use serde::{Deserialize, Serialize};
use tower_lsp::lsp_types::notification::Notification;
use tower_lsp::lsp_types::request::ShowDocument;
use tower_lsp::lsp_types::{MessageType, Position, Range, ShowDocumentParams, Url};

use super::snapshot::Answer;
use super::{Server, Snapshot};

/// The reports that have been shown, by the names of their files. Whoever writes one holds the lock, so the newest text
/// is written last.
pub type Reports = tokio::sync::Mutex<HashMap<String, Written>>;

#[derive(Clone)]
pub enum Report {
    /// Of the last run, whichever that is.
    Profile,
    /// Each has the run of the program as written, which tells when it is stale.
    Versions(Arc<(Trial, Vec<Paragraph>)>),
    Reference(Arc<(Trial, Vec<Paragraph>)>),
}

pub struct Written {
    entry: Entry,
    report: Report,
    text: String,
}

/// For an editor that does not notice when a file changes.
#[derive(Serialize, Deserialize)]
struct DidChangePage {
    uri: Url,
}

impl Notification for DidChangePage {
    type Params = DidChangePage;
    const METHOD: &str = "futharkLens/didChangePage";
}

impl Server {
    pub(super) async fn show_report(&self, entry: Entry, report: Report) -> Answer<()> {
        let suffix = match report {
            Report::Profile => "profile.md",
            Report::Versions(_) => "versions.md",
            Report::Reference(_) => "reference.md",
        };
        let name = self.state().current.page_name(&entry, suffix);
        let mut reports = self.reports.lock().await;
        let text = self.read_newest((entry.clone(), report.clone()), markdown).await?;
        let uri = self.write_report(&name, &text).await?;
        reports.insert(name, Written { entry, report, text });
        drop(reports);
        self.show(uri, None).await;
        Ok(())
    }

    pub(super) fn refresh_reports(&self) {
        if self.reports.try_lock().is_ok_and(|reports| reports.is_empty()) {
            return;
        }
        let server = self.clone();
        tokio::spawn(async move {
            for (name, written) in server.reports.lock().await.iter_mut() {
                let text = server.read_newest((written.entry.clone(), written.report.clone()), markdown).await;
                if let Ok(text) = text
                    && text != written.text
                    && server.write_report(name, &text).await.is_ok()
                {
                    written.text = text;
                }
            }
        });
    }

    pub(super) async fn write_report(&self, name: &str, text: &str) -> Result<Url, FailureReport> {
        let uri = self.state().current.scratch.write_page(name, text)?;
        if self.options().notifications {
            self.client.send_notification::<DidChangePage>(DidChangePage { uri: uri.clone() }).await;
        }
        Ok(uri)
    }

    /// An editor that cannot be made to open the page is told where it is.
    pub(super) async fn show(&self, uri: Url, line: Option<usize>) {
        let start = line.map(|line| Position::new(line as u32, 0));
        let selection = start.map(|start| Range::new(start, Position::new(start.line + 1, 0)));
        let params = ShowDocumentParams { uri: uri.clone(), external: None, take_focus: Some(true), selection };
        let is_able = self.options().client.shows_documents;
        if !(is_able && self.ask::<ShowDocument>(params).await.is_some_and(|shown| shown.success)) {
            self.client.show_message(MessageType::INFO, format!("Written to {uri}")).await;
        }
    }
}

impl Snapshot {
    pub(super) fn page_name(&self, entry: &Entry, suffix: &str) -> String {
        let program = self.scratch.label(entry.file.path(&self.db));
        format!("{program}.{}.{suffix}", entry.name)
    }
}

fn markdown(
    Snapshot { db, workbench, .. }: &Snapshot,
    (entry, report): (Entry, Report),
) -> Result<String, FailureReport> {
    let paragraphs = match report {
        Report::Profile => {
            // The page is about the run alone, so it describes the run's target whichever is explained.
            let ran_on = workbench.bench(&entry).last().and_then(|trial| trial.conditions.target);
            let entry = entry.on(ran_on.unwrap_or_default());
            let never_ran = || Fault::Environment.because(format_args!("`{}` has not run yet", entry.name));
            profile::report_with_findings(db, workbench, &entry, &workbench.last_run(db, &entry).ok_or_else(never_ran)?)
        }
        Report::Versions(compared) | Report::Reference(compared) => {
            let (written, report) = &*compared;
            let staleness = workbench.staleness(db, &entry, written);
            let warning = staleness.map(|staleness| Paragraph::new(staleness.sentence()));
            warning.into_iter().chain(report.clone()).collect()
        }
    };
    Ok(paragraphs.iter().map(Paragraph::page_markdown).join("\n\n") + "\n")
}
