//! What the user has chosen, for all entry points and for each.
//!
//! An editor that restarts the server can carry the latter over: it is told of each change, and hands the list to the
//! next server.

use std::sync::Arc;

use lens_ide::{Entry, Setup};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tower_lsp::lsp_types::notification::Notification;
use tower_lsp::lsp_types::{MessageType, Url};

use super::Server;
use super::options::Options;
use crate::worker::run_settings;

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedSetup {
    uri: Url,
    entry: String,
    #[serde(flatten)]
    setup: Setup,
}

#[derive(Serialize, Deserialize)]
struct DidChangeSetups {
    setups: Vec<SavedSetup>,
}

impl Notification for DidChangeSetups {
    type Params = DidChangeSetups;
    const METHOD: &str = "futharkLens/didChangeSetups";
}

impl Server {
    pub(super) fn start_with(&self, mut options: Options) {
        let setups = std::mem::take(&mut options.setups);
        self.adopt(options);
        let current = &mut self.state().current;
        Arc::make_mut(&mut current.workbench).cores = std::thread::available_parallelism().ok();
        for SavedSetup { uri, entry, setup } in setups {
            let key = (current.file(&uri), entry.into());
            Arc::make_mut(&mut current.workbench).bench_named(key).setup = setup;
        }
    }

    /// Takes the settings of `workspace/didChangeConfiguration`.
    pub(super) async fn configure(&self, settings: Value) {
        let before = self.options();
        let options = match before.changed_by(settings) {
            Ok(options) => options,
            Err(error) => return self.client.show_message(MessageType::ERROR, format!("settings: {error}")).await,
        };
        let settings = self.state().current.workbench.settings.clone();
        self.adopt(options);
        let workbench = self.state().current.workbench.clone();
        if workbench.settings.device != settings.device {
            Arc::make_mut(&mut self.state().current.workbench).device = None;
            self.restart_tasks();
        }
        if workbench.settings != settings {
            self.run_live_entries(workbench.open_files.clone());
        }
        if self.options().target != before.target {
            self.report_setups();
        }
        self.refresh_workbench();
    }

    fn adopt(&self, options: Options) {
        let current = &mut self.state().current;
        let workbench = Arc::make_mut(&mut current.workbench);
        workbench.settings = run_settings(&options.device(), options.time_limit());
        if workbench.target != options.target.target() {
            workbench.set_target(options.target.target());
        }
        current.options = Arc::new(options);
    }

    pub(super) fn set_up(&self, entry: &Entry, change: impl FnOnce(&mut Setup)) {
        self.update(|workbench| change(&mut workbench.bench_mut(entry).setup));
        self.report_setups();
    }

    fn report_setups(&self) {
        if !self.options().notifications {
            return;
        }
        let server = self.clone();
        tokio::spawn(async move {
            let setups = server.saved_setups();
            server.client.send_notification::<DidChangeSetups>(DidChangeSetups { setups }).await;
        });
    }

    fn saved_setups(&self) -> Vec<SavedSetup> {
        let current = &self.state().current;
        let chosen = current.workbench.benches().filter(|(_, bench)| bench.setup != Setup::default());
        // A harness ends with this server.
        let chosen = chosen.filter(|((file, _), _)| file.host(&current.db).is_none());
        let saved = chosen.filter_map(|((file, name), bench)| {
            Some(SavedSetup { uri: current.uri(*file)?, entry: name.to_string(), setup: bench.setup.clone() })
        });
        saved.collect()
    }
}
