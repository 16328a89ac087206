//! Evaluates a `-- >>>` comment, and writes the answer below it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use lens_ide::language::{Prompt, prompts};
use lens_ide::{Fault, format};
use lens_semantics::Span;
use serde::{Deserialize, Serialize};
use tower_lsp::lsp_types::{CodeLens, MessageType, Url};

use super::indicator::Indicator;
use crate::lsp::snapshot::Answer;
use crate::lsp::{Server, Snapshot};
use crate::worker::{Deadline, Worker};

pub(super) const NAME: &str = "futharkLens.evaluate";

/// It is short because not every editor can cancel an evaluation.
const TIME_LIMIT: Duration = Duration::from_secs(15);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Arguments {
    uri: Url,
    expression: String,
    /// Tells comments with the same expression apart.
    line: u32,
}

impl Snapshot {
    pub fn evaluation_lenses(&self, uri: &Url) -> Vec<CodeLens> {
        let file = self.file(uri);
        let lens = |prompt: Prompt| {
            let range = self.range(Span { file, range: prompt.range });
            let arguments = Arguments { uri: uri.clone(), expression: prompt.expression, line: range.start.line };
            CodeLens { range, command: Some(super::command("Evaluate".into(), NAME, arguments)), data: None }
        };
        prompts(&self.db, file).into_iter().map(lens).collect()
    }

    /// The text may have moved since the lens was made.
    fn prompt(&self, arguments: &Arguments) -> Result<Prompt, lens_ide::FailureReport> {
        let file = self.file(&arguments.uri);
        let alike = prompts(&self.db, file).into_iter().filter(|prompt| prompt.expression == arguments.expression);
        let nearest =
            alike.min_by_key(|prompt| self.position(file, prompt.range.start()).line.abs_diff(arguments.line));
        nearest.ok_or_else(|| Fault::Environment.because("The comment to evaluate has changed."))
    }
}

/// It gets a worker of its own, so it neither waits for a run nor costs that worker its device.
pub(super) async fn evaluate(server: Server, arguments: Arguments) -> Answer<()> {
    server.require_trust()?;
    let evaluation = server.read_newest(arguments.clone(), |snapshot, arguments| {
        Ok(snapshot.prompt(&arguments)?.evaluation(&snapshot.db, snapshot.file(&arguments.uri)))
    });
    let evaluation = evaluation.await?;
    let limit = server.options().time_limit().min(TIME_LIMIT);
    let mut indicator = Indicator::new(&server);
    let is_cancelled = Arc::<AtomicBool>::default();
    server.state().evaluations.insert(indicator.token.clone(), is_cancelled.clone());
    indicator.begin(format!("Evaluating {}", format::abridge(&arguments.expression, 48))).await;
    let deadline = Deadline::after(limit).or_when(is_cancelled.clone());
    let outcome = tokio::task::spawn_blocking(move || Worker::default().evaluate(evaluation, &deadline)).await;
    indicator.end().await;
    server.state().evaluations.remove(&indicator.token);
    if is_cancelled.load(Ordering::Relaxed) {
        return Ok(());
    }
    let outcome = outcome.map_err(|error| Fault::Compiler.because(error))?;
    let edit = server.read_newest((arguments, outcome.clone()), |snapshot, (arguments, outcome)| {
        let file = snapshot.file(&arguments.uri);
        Ok(snapshot.workspace_edit(file, &[snapshot.prompt(&arguments)?.answer(&snapshot.db, file, &outcome)]))
    });
    if !server.apply_edit("Evaluate".into(), edit.await?).await {
        server.client.show_message(MessageType::INFO, outcome?).await;
    }
    Ok(())
}
