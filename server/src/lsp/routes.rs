//! What the server offers, and the handler of each message.

use serde_json::Value;
use tower_lsp::jsonrpc::Result;
use tower_lsp::lsp_types::*;
use tower_lsp::{ClientSocket, LanguageServer, LspService};

use super::options::Options;
use super::requests::{code_action, code_lens, explorer, file_moves, hover, inlay_hint, inputs, ir, test_list};
use super::requests::{completion, formatting, navigation, ranges, rename, semantic_tokens, signature_help, symbols};
use super::{Server, commands};

pub(super) fn service() -> (LspService<Server>, ClientSocket) {
    LspService::build(Server::new)
        .custom_method("futharkLens/ir", Server::ir)
        .custom_method("futharkLens/value", Server::value)
        .custom_method("futharkLens/inputs", Server::inputs)
        .custom_method("futharkLens/calls", Server::calls)
        .custom_method("futharkLens/tests", Server::tests)
        .custom_method("futharkLens/explore", Server::explore)
        .custom_method("futharkLens/earlierStage", Server::earlier_stage)
        .custom_method("futharkLens/explorerPage", Server::explorer_page)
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
        code_action_provider: Some(match options.client.has_kinds_of_actions {
            true => code_action::options().into(),
            false => true.into(),
        }),
        inlay_hint_provider: Some(OneOf::Left(true)),
        completion_provider: Some(completion::options()),
        signature_help_provider: Some(signature_help::options()),
        definition_provider: Some(OneOf::Left(true)),
        implementation_provider: Some(true.into()),
        references_provider: Some(OneOf::Left(true)),
        document_highlight_provider: Some(OneOf::Left(true)),
        rename_provider: Some(match options.client.prepares_renames {
            true => OneOf::Right(rename::options()),
            false => OneOf::Left(true),
        }),
        document_symbol_provider: Some(OneOf::Left(true)),
        workspace_symbol_provider: Some(OneOf::Left(true)),
        semantic_tokens_provider: Some(semantic_tokens::options().into()),
        folding_range_provider: Some(true.into()),
        selection_range_provider: Some(true.into()),
        document_formatting_provider: Some(OneOf::Left(true)),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(WorkspaceFoldersServerCapabilities {
                supported: Some(true),
                change_notifications: Some(OneOf::Left(true)),
            }),
            file_operations: Some(file_moves::options()),
        }),
        execute_command_provider: Some(ExecuteCommandOptions { commands: commands::names(), ..Default::default() }),
        ..Default::default()
    }
}

impl Server {
    async fn ir(&self, params: ir::Params) -> Result<ir::Answer> {
        Ok(self.read_newest(params, ir::answer).await?)
    }

    async fn explore(&self, params: explorer::Params) -> Result<explorer::Page> {
        Ok(explorer::answer(self, params).await?)
    }

    async fn earlier_stage(&self, params: explorer::Earlier) -> Result<lens_ide::StageText> {
        Ok(self.read_newest(params, explorer::earlier).await?)
    }

    async fn explorer_page(&self, _: Value) -> Result<String> {
        Ok(crate::explorer::page(&[]))
    }

    async fn calls(&self, params: commands::call::Arguments) -> Result<commands::call::Offer> {
        Ok(self.read_newest(params, commands::call::offer).await?)
    }

    async fn tests(&self, params: test_list::Params) -> Result<Vec<test_list::Program>> {
        Ok(self.read_newest(params, test_list::answer).await?)
    }

    async fn value(&self, params: commands::Arguments) -> Result<lens_ide::values::Observation> {
        Ok(commands::values::observe(self, &params, false).await?.1)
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
        self.start_with(options);
        let info = ServerInfo { name: env!("CARGO_PKG_NAME").into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
        Ok(InitializeResult { capabilities, server_info: Some(info) })
    }

    async fn initialized(&self, _: InitializedParams) {
        self.watch_files();
        self.watch_dependencies();
    }

    async fn shutdown(&self) -> Result<()> {
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let uri = params.text_document.uri.clone();
        self.open(params.text_document);
        self.ask_reference(&uri);
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.change(&params.text_document, params.content_changes);
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.close(&params.text_document.uri);
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        self.reload();
        self.ask_reference(&params.text_document.uri);
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        self.configure(params.settings).await;
    }

    async fn did_change_watched_files(&self, params: DidChangeWatchedFilesParams) {
        self.follow_disk(&params.changes);
    }

    async fn will_rename_files(&self, params: RenameFilesParams) -> Result<Option<WorkspaceEdit>> {
        self.reload();
        Ok(self.read_newest(params, file_moves::answer).await?)
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        self.change_folders(params.event);
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        Ok(hover::answer(self, params).await?)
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

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        // An editor asks once for a word, and narrows the answer down. Typing on leaves the position where it was.
        Ok(self.read_newest(params, completion::answer).await?)
    }

    async fn signature_help(&self, params: SignatureHelpParams) -> Result<Option<SignatureHelp>> {
        Ok(self.read(params, signature_help::answer).await?)
    }

    async fn goto_definition(&self, params: GotoDefinitionParams) -> Result<Option<GotoDefinitionResponse>> {
        Ok(self.read(params, navigation::definition).await?)
    }

    async fn goto_implementation(&self, params: GotoDefinitionParams) -> Result<Option<GotoDefinitionResponse>> {
        Ok(self.read(params, navigation::implementation).await?)
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        Ok(self.read(params, navigation::references).await?)
    }

    async fn document_highlight(&self, params: DocumentHighlightParams) -> Result<Option<Vec<DocumentHighlight>>> {
        Ok(self.read(params, navigation::highlights).await?)
    }

    async fn prepare_rename(&self, params: TextDocumentPositionParams) -> Result<Option<PrepareRenameResponse>> {
        Ok(self.read(params, rename::prepare).await?)
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        // Edits made from an old text would wreck a file, and not every editor watches the disk.
        self.reload();
        Ok(self.read(params, rename::answer).await?)
    }

    async fn document_symbol(&self, params: DocumentSymbolParams) -> Result<Option<DocumentSymbolResponse>> {
        Ok(self.read_newest(params, symbols::of_document).await?)
    }

    async fn symbol(&self, params: WorkspaceSymbolParams) -> Result<Option<Vec<SymbolInformation>>> {
        Ok(self.read_newest(params, symbols::of_workspace).await?)
    }

    async fn semantic_tokens_full(&self, params: SemanticTokensParams) -> Result<Option<SemanticTokensResult>> {
        Ok(self.read_newest(params, semantic_tokens::answer).await?)
    }

    async fn folding_range(&self, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>> {
        Ok(self.read_newest(params, ranges::folding).await?)
    }

    async fn selection_range(&self, params: SelectionRangeParams) -> Result<Option<Vec<SelectionRange>>> {
        Ok(self.read(params, ranges::selection).await?)
    }

    async fn formatting(&self, params: DocumentFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        Ok(formatting::answer(self, params).await?)
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        commands::execute(self, params).map(|()| None)
    }
}
