//! Puts a profile that the reference compiler has saved on a document's lines. It runs nothing, so it needs no trust.

use std::path::PathBuf;

use lens_ide::{Entry, saved_trials};
use serde::Deserialize;
use tower_lsp::lsp_types::Url;

use crate::lsp::pages::Report;
use crate::lsp::snapshot::Answer;
use crate::lsp::{Server, Snapshot};

pub const NAME: &str = "futharkLens.openProfile";

#[derive(Clone, Deserialize)]
pub struct Arguments {
    uri: Url,
    /// Without one, it is all that the profile has runs of.
    entry: Option<String>,
    /// A relative path starts in the program's folder.
    path: PathBuf,
}

pub async fn open(server: Server, arguments: Arguments) -> Answer<()> {
    let trials = server.read_newest(arguments, |snapshot, Arguments { uri, entry, path }| {
        let Snapshot { db, workbench, .. } = snapshot;
        let file = snapshot.file(&uri);
        let path = file.path(db).parent().map_or(path.clone(), |folder| folder.join(path));
        saved_trials(db, workbench, &Entry::select(db, file, entry.as_deref())?, &path)
    });
    let trials = trials.await?;
    let first = trials[0].0.clone();
    server.update(|workbench| trials.into_iter().for_each(|(entry, trial)| workbench.bench_mut(&entry).record(trial)));
    server.show_report(first, Report::Profile).await
}
