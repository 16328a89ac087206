//! Publishes diagnostics, in a *round* after every change.
//!
//! A round first checks each open document, the edited one ahead of the rest, and publishes each as soon as it is done.
//! The errors of files that they import follow, and last the findings of the passes. A report goes out only if it or
//! its version differs from the one before.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use lens_ide::language::missing_entry_points;
use lens_ide::{compiler_diagnostics, contain_panic, test_block_diagnostics};
use lens_semantics::{File, Span, file_diagnostics, program_files};
use tokio::sync::mpsc;
use tower_lsp::lsp_types::notification::PublishDiagnostics;
use tower_lsp::lsp_types::{
    CodeDescription, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag, NumberOrString,
    PublishDiagnosticsParams, Url,
};

use super::{Server, Snapshot};
use crate::codes;

/// How long the passes wait after the checks. The threads that send a report would otherwise queue behind them for a core.
const HEAD_START: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Published {
    /// The latest. What an earlier one still has to say is dropped.
    round: u64,
    /// By file, since an editor's spelling of a URI need not be ours. Beside each is the URI that it last went to.
    reports: HashMap<File, (Url, Report)>,
}

#[derive(Clone, Default, PartialEq)]
struct Report {
    version: Option<i32>,
    checked: Vec<Diagnostic>,
    findings: Vec<Diagnostic>,
}

enum Step {
    Checked(File, Url, Option<i32>, Vec<Diagnostic>),
    /// No file but these is part of an open program.
    Only(Vec<File>),
    Found(File, Url, Vec<Diagnostic>),
}

impl Server {
    pub(super) fn recheck(&self, edited: Option<File>) {
        let round = {
            let published = &mut self.state().published;
            published.round += 1;
            published.round
        };
        let (sender, mut steps) = mpsc::unbounded_channel();
        let work = self.read(edited, move |snapshot, edited| {
            check(snapshot, edited, |step| _ = sender.send(step));
            Ok(())
        });
        let server = self.clone();
        tokio::spawn(async move {
            while let Some(step) = steps.recv().await {
                let reports = server.state().published.take(round, step);
                for report in reports {
                    server.client.send_notification::<PublishDiagnostics>(report).await;
                }
            }
            _ = work.await;
        });
    }
}

fn check(snapshot: &Snapshot, edited: Option<File>, mut send: impl FnMut(Step)) {
    let Snapshot { db, workbench, documents, .. } = snapshot;
    let documents = documents.iter().sorted_by_key(|&(&file, _)| Some(file) != edited).collect_vec();
    for &(&file, document) in &documents {
        let checked = convert_all(snapshot, file, || {
            [file_diagnostics(db, file), test_block_diagnostics(db, file), missing_entry_points(db, file)].concat()
        });
        send(Step::Checked(file, document.uri.clone(), Some(document.version), checked));
    }
    let files = documents.iter().flat_map(|&(&file, _)| program_files(db, file)).copied().unique();
    let files = files.filter_map(|file| Some((file, snapshot.uri(file)?))).collect_vec();
    for &(file, ref uri) in files.iter().filter(|(file, _)| !snapshot.documents.contains_key(file)) {
        let errors = || file_diagnostics(db, file).into_iter().filter(|it| it.is_error()).collect();
        send(Step::Checked(file, uri.clone(), None, convert_all(snapshot, file, errors)));
    }
    send(Step::Only(files.into_iter().map(|(file, _)| file).collect()));
    std::thread::sleep(HEAD_START);
    for &(&file, document) in &documents {
        send(Step::Found(
            file,
            document.uri.clone(),
            convert_all(snapshot, file, || compiler_diagnostics(db, workbench, file)),
        ));
    }
}

/// A panic becomes one more diagnostic, so that the version is still answered.
fn convert_all(
    snapshot: &Snapshot,
    file: File,
    find: impl Fn() -> Vec<lens_semantics::Diagnostic<Span>>,
) -> Vec<Diagnostic> {
    // A round that waited for an earlier round's query learns only that it panicked. Running it again tells why.
    let attempt = || contain_panic(|| Ok(find()));
    let found = attempt().or_else(|_| attempt()).unwrap_or_else(|failure| {
        vec![lens_semantics::Diagnostic::warning("internal", Span { file, range: Default::default() }, failure.message)]
    });
    found.iter().map(|diagnostic| snapshot.diagnostic(diagnostic)).collect()
}

impl Snapshot {
    /// A page that says what the code means.
    fn page_of(&self, code: &str) -> Option<Url> {
        let entry = codes::entry(code).filter(|_| self.options.client.links_codes)?;
        Url::from_file_path(self.scratch.write_once(&format!("{code}.md"), entry).ok()?).ok()
    }

    pub fn diagnostic(&self, diagnostic: &lens_semantics::Diagnostic<Span>) -> Diagnostic {
        let related = diagnostic.related.iter().filter_map(|(span, message)| {
            Some(DiagnosticRelatedInformation { location: self.location(*span)?, message: message.clone() })
        });
        Diagnostic {
            range: self.range(diagnostic.at),
            severity: Some(if diagnostic.is_error() { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
            code: Some(NumberOrString::String(diagnostic.code.to_owned())),
            code_description: self.page_of(diagnostic.code).map(|href| CodeDescription { href }),
            source: Some(env!("CARGO_PKG_NAME").to_owned()),
            message: diagnostic.message.clone(),
            related_information: Some(related.collect_vec()).filter(|related| !related.is_empty()),
            tags: diagnostic.code.starts_with("unused").then(|| vec![DiagnosticTag::UNNECESSARY]),
            ..Default::default()
        }
    }
}

impl Published {
    /// Gives what the editor has yet to hear.
    fn take(&mut self, round: u64, step: Step) -> Vec<PublishDiagnosticsParams> {
        match step {
            _ if round < self.round => Vec::new(),
            Step::Checked(file, uri, version, checked) => self.revise(file, uri, |report| {
                if report.version != version {
                    report.findings.clear();
                }
                (report.version, report.checked) = (version, checked);
            }),
            Step::Found(file, uri, findings) => self.revise(file, uri, |report| report.findings = findings),
            Step::Only(files) => {
                let gone = self.reports.extract_if(|file, _| !files.contains(file));
                gone.map(|(_, (uri, _))| PublishDiagnosticsParams::new(uri, Vec::new(), None)).collect()
            }
        }
    }

    fn revise(&mut self, file: File, uri: Url, change: impl FnOnce(&mut Report)) -> Vec<PublishDiagnosticsParams> {
        let before = self.reports.remove(&file).map(|(_, report)| report).unwrap_or_default();
        let mut report = before.clone();
        change(&mut report);
        let diagnostics = [&report.checked[..], &report.findings].concat();
        let news = (report != before).then(|| PublishDiagnosticsParams::new(uri.clone(), diagnostics, report.version));
        if report != Report::default() {
            self.reports.insert(file, (uri, report));
        }
        news.into_iter().collect()
    }
}
