//! `textDocument/formatting`, which is the work of the reference compiler's `futhark fmt`.

use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use lens_ide::language::line_edits;
use lens_ide::{FailureReport, Fault, without_mark};
use tower_lsp::lsp_types::{DocumentFormattingParams, MessageType, TextEdit, Url};

use crate::lsp::snapshot::{Answer, Unanswered};
use crate::lsp::{Server, Snapshot};

/// No snapshot is held while the formatter runs, so it holds up no edit.
pub(in crate::lsp) async fn answer(server: &Server, params: DocumentFormattingParams) -> Answer<Option<Vec<TextEdit>>> {
    let uri = params.text_document.uri;
    let options = server.options();
    if !options.trusted {
        let refusal = "Formatting runs the reference compiler, and so needs a trusted workspace.";
        server.client.show_message(MessageType::WARNING, refusal).await;
        return Ok(None);
    }
    let text = server.read(uri.clone(), |snapshot, uri| Ok(text_of(snapshot, &uri).to_owned())).await?;
    let formatting = tokio::task::spawn_blocking(move || format(&options.futhark, &text).map(|new| (text, new)));
    let (old, new) = match formatting.await.map_err(|error| Fault::Compiler.because(error))? {
        Ok(texts) => texts,
        // An editor would show a failed request as a fault of the protocol.
        Err(failure) => {
            server.client.show_message(MessageType::WARNING, failure.message).await;
            return Ok(None);
        }
    };
    let edits = server.read(uri, move |snapshot, uri| {
        let is_current = text_of(snapshot, &uri) == old;
        Ok(is_current.then(|| snapshot.text_edits(snapshot.file(&uri), &line_edits(&old, &new))))
    });
    edits.await?.map(Some).ok_or(Unanswered::Outdated)
}

fn text_of<'a>(snapshot: &'a Snapshot, uri: &Url) -> &'a str {
    snapshot.file(uri).text(&snapshot.db).unwrap_or_default()
}

fn format(futhark: &str, text: &str) -> Result<String, FailureReport> {
    let cannot_run = |error: std::io::Error| {
        let why = if error.kind() == ErrorKind::NotFound {
            "is not installed".to_owned()
        } else {
            format!("cannot be run ({error})")
        };
        Fault::Environment.because(format_args!(
            "Formatting uses `futhark fmt` of the reference compiler, and `{futhark}` {why}. Name that compiler in the \
             setting `futharkLens.futharkPath`, or outside VS Code in the option `futhark`."
        ))
    };
    let mut command = Command::new(futhark);
    command.arg("fmt").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(cannot_run)?;
    let mut input = child.stdin.take().expect("it is piped");
    let plain = without_mark(text).replace("\r\n", "\n");
    std::thread::spawn(move || input.write_all(plain.as_bytes()));
    let output = child.wait_with_output().map_err(cannot_run)?;
    let [formatted, complaint] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let failed = || Fault::Program.because(format_args!("`futhark fmt` failed: {}", complaint.trim()));
    output.status.success().then_some(formatted).ok_or_else(failed)
}
