//! What the server offers, and the handler of each message.

use serde_json::Value;
use tower_lsp::jsonrpc::Result;
use tower_lsp::lsp_types::*;
use tower_lsp::{ClientSocket, LanguageServer, LspService};

use super::options::Options;
use super::requests::{code_action, code_lens, hover, inlay_hint, inputs, ir};
use super::{Server, commands};

pub(super) fn service() -> (LspService<Server>, ClientSocket) {
    LspService::build(Server::new)
        .custom_method("futharkLens/ir", Server::ir)
        .custom_method("futharkLens/inputs", Server::inputs)
        .custom_method("window/workDoneProgress/cancel", Server::cancel_progress)
        .finish()
}

fn capabilities(options: &Options) -> ServerCapabilities {
    ServerCapabilities {
        position_encoding: Some(options.position_encoding()),
        text_document_sync: Some(TextDocumentSyncCapability::Options(TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(TextDocumentSyncKind::INCREMENTAL),
            save: Some(true.into()),
            ..Default::default()
        })),
        hover_provider: Some(true.into()),
        code_lens_provider: Some(CodeLensOptions { resolve_provider: None }),
        code_action_provider: Some(true.into()),
        inlay_hint_provider: Some(OneOf::Left(true)),
        execute_command_provider: Some(ExecuteCommandOptions { commands: commands::names(), ..Default::default() }),
        ..Default::default()
    }
}

impl Server {
    async fn ir(&self, params: ir::Params) -> Result<ir::Answer> {
        Ok(self.read_newest(params, ir::answer).await?)
    }

    async fn inputs(&self, params: commands::Arguments) -> Result<inputs::Answer> {
        Ok(self.read_newest(params, inputs::answer).await?)
    }
}

#[tower_lsp::async_trait]
impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let options = Options::new(params)?;
        let capabilities = capabilities(&options);
        self.state().current.options = options.into();
        let info = ServerInfo { name: env!("CARGO_PKG_NAME").into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
        Ok(InitializeResult { capabilities, server_info: Some(info) })
    }

    async fn initialized(&self, _: InitializedParams) {
        self.watch_files();
    }

    async fn shutdown(&self) -> Result<()> {
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.open(params.text_document);
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.change(&params.text_document, params.content_changes);
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.close(&params.text_document.uri);
    }

    async fn did_save(&self, _: DidSaveTextDocumentParams) {
        self.reload();
    }

    async fn did_change_watched_files(&self, _: DidChangeWatchedFilesParams) {
        self.reload();
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        Ok(self.read(params, hover::answer).await?)
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        Ok(self.read(params, inlay_hint::answer).await?)
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        Ok(code_lens::answer(self, params).await?)
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        Ok(code_action::answer(self, params).await?)
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        commands::execute(self, params).map(|()| None)
    }
}
