//! All that an answer may read, and the one boundary where cancellation or a panic becomes a reply.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use indexmap::IndexMap;
use lens_ide::{Database, FailureReport, Fault, Workbench, contain_panic};
use lens_semantics::File;
use salsa::{CancellationToken, Cancelled, Database as _};
use tower_lsp::jsonrpc::{Error, ErrorCode};
use tower_lsp::lsp_types::Url;

use super::Server;
use super::options::Options;
use super::project::Programs;
use super::scratch::Scratch;
use crate::disk;

/// LSP's code for a valid request that could not be met.
const REQUEST_FAILED: i64 = -32803;

/// An edit waits until every snapshot is dropped, so none is ever held across an `.await`.
#[derive(Clone)]
pub struct Snapshot {
    pub db: Database,
    pub workbench: Arc<Workbench>,
    /// The files that the editor holds. Their text overrides the disk's.
    pub documents: Arc<IndexMap<File, Document>>,
    pub options: Arc<Options>,
    pub scratch: Arc<Scratch>,
    pub programs: Arc<Programs>,
}

#[derive(Clone)]
pub struct Document {
    /// As the editor spells it.
    pub uri: Url,
    pub version: i32,
}

/// Why there is no answer.
pub enum Unanswered {
    /// The text changed in the meantime.
    Outdated,
    Failed(FailureReport),
}

pub type Answer<T> = Result<T, Unanswered>;

impl Snapshot {
    pub fn new() -> Snapshot {
        let (workbench, documents, options, scratch, programs) = Default::default();
        Snapshot { db: disk::database(), workbench, documents, options, scratch, programs }
    }
}

impl Server {
    /// Answers from the text as it is now, which is what any position in `params` refers to.
    pub(super) fn read<P, T, F>(&self, params: P, answer: F) -> impl Future<Output = Answer<T>> + use<P, T, F>
    where
        P: Send + 'static,
        T: Send + 'static,
        F: FnOnce(&Snapshot, P) -> Result<T, FailureReport> + Send + 'static,
    {
        let snapshot = self.state().current.clone();
        in_background(snapshot.db.cancellation_token(), move || answer(&snapshot, params))
    }

    /// Starts again after each edit.
    pub(super) async fn read_newest<P, T>(
        &self,
        params: P,
        answer: fn(&Snapshot, P) -> Result<T, FailureReport>,
    ) -> Answer<T>
    where
        P: Clone + Send + 'static,
        T: Send + 'static,
    {
        loop {
            match self.read(params.clone(), answer).await {
                Err(Unanswered::Outdated) => {}
                answer => return answer,
            }
        }
    }
}

/// Starts the work at once. Dropping the future, as a cancelled request does, cancels it through the token.
pub fn in_background<T: Send + 'static>(
    token: CancellationToken,
    work: impl FnOnce() -> Result<T, FailureReport> + Send + 'static,
) -> impl Future<Output = Answer<T>> {
    let guard = CancelOnDrop(token);
    let task = tokio::task::spawn_blocking(|| Cancelled::catch(AssertUnwindSafe(|| contain_panic(work))));
    async move {
        let _guard = guard;
        Ok(task.await.ok().and_then(Result::ok).ok_or(Unanswered::Outdated)??)
    }
}

struct CancelOnDrop(CancellationToken);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl From<FailureReport> for Unanswered {
    fn from(failure: FailureReport) -> Unanswered {
        Unanswered::Failed(failure)
    }
}

impl From<Unanswered> for Error {
    fn from(reason: Unanswered) -> Error {
        let Unanswered::Failed(failure) = reason else { return Error::content_modified() };
        let code = if failure.fault == Fault::Compiler { ErrorCode::InternalError } else { REQUEST_FAILED.into() };
        Error { code, message: failure.message.into(), data: None }
    }
}
