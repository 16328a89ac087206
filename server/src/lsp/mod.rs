//! The language server.
//!
//! One thread reads messages and applies edits, in order. Everything else works on a [`Snapshot`] in another thread,
//! and the next edit cancels it. A request has a file under `requests` and a line in `routes`; a command, which may run
//! a program or ask the user, has a file under `commands`.

mod abilities;
mod commands;
mod convert;
mod device;
mod diagnostics;
mod documents;
mod options;
mod pages;
mod project;
mod rejections;
mod requests;
mod routes;
mod scratch;
mod setups;
mod snapshot;
#[cfg(test)]
mod tests;
mod transport;
mod values;
mod watch;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lens_ide::{EntryKey, Workbench};
use lens_semantics::File;
use tower_lsp::Client;
use tower_lsp::lsp_types::ProgressToken;
use tower_lsp::lsp_types::request::{CodeLensRefresh, InlayHintRefreshRequest, Request, SemanticTokensRefresh};

use self::commands::Running;
use self::snapshot::Snapshot;
use crate::worker::Worker;

#[derive(Clone)]
struct Server {
    client: Client,
    state: Arc<Mutex<State>>,
    /// Runs wait for it in turn.
    worker: Arc<tokio::sync::Mutex<Worker>>,
    reports: Arc<pages::Reports>,
    /// The reference compiler is asked one thing at a time. It keeps the last listing that the explorer asked for.
    asking_reference: Arc<tokio::sync::Mutex<Option<requests::explorer::Listed>>>,
}

/// Only the main thread locks it, and never across an `.await`: that is what keeps edits and requests in order.
struct State {
    current: Snapshot,
    published: diagnostics::Published,
    running: HashMap<EntryKey, Running>,
    /// Whether each evaluation in progress has been cancelled.
    evaluations: HashMap<ProgressToken, Arc<AtomicBool>>,
    /// The files that have changed since live entry points were last looked for.
    changed: HashSet<File>,
    seen: values::Seen,
}

/// Gives the exit status that LSP asks for.
pub fn serve() -> std::io::Result<i32> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().thread_stack_size(lens_ide::STACK_BYTES).build()?;
    let (service, socket) = routes::service();
    let scratch = service.inner().state().current.scratch.clone();
    let was_shut_down = runtime.block_on(transport::serve(service, socket));
    scratch.remove();
    // A thread may be waiting for input, or be in a long pass.
    runtime.shutdown_background();
    Ok(if was_shut_down { 0 } else { 1 })
}

impl Server {
    fn new(client: Client) -> Server {
        let state = State {
            current: Snapshot::new(),
            published: Default::default(),
            running: HashMap::new(),
            evaluations: HashMap::new(),
            changed: HashSet::new(),
            seen: Default::default(),
        };
        let (worker, reports, asking_reference) = Default::default();
        Server { client, state: Arc::new(Mutex::new(state)), worker, reports, asking_reference }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn options(&self) -> Arc<options::Options> {
        self.state().current.options.clone()
    }

    fn update(&self, change: impl FnOnce(&mut Workbench)) {
        change(Arc::make_mut(&mut self.state().current.workbench));
        self.refresh_workbench();
    }

    /// Renews all that depends on the workbench, or has the editor ask for it again.
    fn refresh_workbench(&self) {
        self.recheck(None);
        self.refresh_figures();
        self.refresh_reports();
    }

    /// For a document whose own text has not changed, although a file that it imports has.
    fn refresh_all(&self) {
        self.refresh_figures();
        if self.options().client.refreshes_tokens {
            self.tell::<SemanticTokensRefresh>(());
        }
    }

    fn refresh_figures(&self) {
        self.refresh_lenses();
        if self.options().client.refreshes_hints {
            self.tell::<InlayHintRefreshRequest>(());
        }
    }

    fn refresh_lenses(&self) {
        if self.options().client.refreshes_lenses {
            self.tell::<CodeLensRefresh>(());
        }
    }

    /// Makes a request of the editor, in a task of its own: tower-lsp panics if the reply finds nobody waiting.
    fn ask<R>(&self, params: R::Params) -> impl Future<Output = Option<R::Result>> + use<R>
    where
        R: Request<Params: Send, Result: Send> + 'static,
    {
        let client = self.client.clone();
        let reply = tokio::spawn(async move { client.send_request::<R>(params).await });
        async { reply.await.ok()?.ok() }
    }

    /// Makes a request whose reply does not matter.
    fn tell<R: Request<Params: Send, Result: Send> + 'static>(&self, params: R::Params) {
        drop(self.ask::<R>(params));
    }
}
