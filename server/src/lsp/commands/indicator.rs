//! The editor's own progress indicator, which has a button to cancel the work.

use std::sync::atomic::{AtomicU64, Ordering};

use tower_lsp::lsp_types::notification::Progress;
use tower_lsp::lsp_types::request::WorkDoneProgressCreate;
use tower_lsp::lsp_types::{
    ProgressParams, ProgressParamsValue, ProgressToken, WorkDoneProgress, WorkDoneProgressBegin,
    WorkDoneProgressCreateParams, WorkDoneProgressEnd, WorkDoneProgressReport,
};

use crate::lsp::Server;

/// It says nothing until it has [begun](Indicator::begin), nor ever to an editor that has none.
pub(super) struct Indicator {
    server: Server,
    pub token: ProgressToken,
    is_shown: bool,
}

impl Indicator {
    pub fn new(server: &Server) -> Indicator {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let token = ProgressToken::String(format!("futharkLens/run/{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        Indicator { server: server.clone(), token, is_shown: false }
    }

    pub async fn begin(&mut self, title: String) {
        let create = WorkDoneProgressCreateParams { token: self.token.clone() };
        self.is_shown = self.server.options().client.shows_progress
            && self.server.ask::<WorkDoneProgressCreate>(create).await.is_some();
        let begin = WorkDoneProgressBegin { title, cancellable: Some(true), ..Default::default() };
        self.notify(WorkDoneProgress::Begin(begin)).await;
    }

    pub async fn report(&self, activity: &str) {
        let report = WorkDoneProgressReport { message: Some(activity.to_owned()), ..Default::default() };
        self.notify(WorkDoneProgress::Report(report)).await;
    }

    pub async fn end(&self) {
        self.notify(WorkDoneProgress::End(WorkDoneProgressEnd::default())).await;
    }

    async fn notify(&self, progress: WorkDoneProgress) {
        if self.is_shown {
            let params = ProgressParams { token: self.token.clone(), value: ProgressParamsValue::WorkDone(progress) };
            self.server.client.send_notification::<Progress>(params).await;
        }
    }
}
