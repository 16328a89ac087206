//! Asks the reference compiler whether it can compile a document, when that is opened or saved. It takes seconds, which
//! is too long for each edit.

use lens_ide::{FailureReport, SourceTable, Texts};
use lens_semantics::File;
use tower_lsp::lsp_types::Url;

use super::{Server, Snapshot};
use crate::reference;

impl Server {
    pub(super) fn ask_reference(&self, uri: &Url) {
        let options = self.options();
        if !(options.reference_check && options.has_reference()) {
            return;
        }
        let server = self.clone();
        let file = self.state().current.file(uri);
        tokio::spawn(async move {
            let _turn = server.asking_reference.lock().await;
            let Ok(Some((texts, table))) = server.read_newest(file, unasked).await else { return };
            let asking = tokio::task::spawn_blocking(move || reference::rejection(options.futhark.as_ref(), &table));
            if let Ok(rejection) = asking.await {
                server.update(|workbench| workbench.set_reference_verdict(file, texts, rejection));
            }
        });
    }
}

fn unasked(
    Snapshot { db, workbench, .. }: &Snapshot,
    file: File,
) -> Result<Option<(Texts, SourceTable)>, FailureReport> {
    let table = workbench.reference_verdict(db, file).is_none().then(|| SourceTable::if_compilable(db, file)).flatten();
    Ok(table.map(|table| (db.texts(file), table)))
}
