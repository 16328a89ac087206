//! Carries messages between standard I/O and tower-lsp, and keeps bad ones from ending the server.
//!
//! Left alone, tower-lsp stops at the first frame that it cannot read, dies with a handler that panics, ignores `exit`
//! while its input is open, and rejects a `shutdown` that has empty parameters. So input passes through [`relay`], and
//! requests through [`Guard`].

use std::panic::AssertUnwindSafe;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tower::Service;
use tower_lsp::jsonrpc::{Error, Id, Request, Response};
use tower_lsp::{ClientSocket, ExitedError, LanguageServer, LspService};

/// A cancellation needs a free slot too, so there are more than an editor ever fills.
const CONCURRENT_REQUESTS: usize = 64;
/// A longer frame is taken for a broken header. Waiting for its body would swallow every later message.
const MAX_FRAME_BYTES: u64 = 256 << 20;
const PIPE_BYTES: usize = 1 << 20;
/// How long the last answers may take to get out once the input has ended.
const FAREWELL: Duration = Duration::from_millis(300);
/// Stands in for a frame that cannot be read, so that its error is written in turn with the other answers.
const UNREADABLE: &str = "$/unreadable";

/// Serves until the client exits or hangs up, and tells whether it asked for a shutdown first.
pub async fn serve(service: LspService<impl LanguageServer>, socket: ClientSocket) -> bool {
    let (to_server, from_client) = tokio::io::duplex(PIPE_BYTES);
    let server = tower_lsp::Server::new(from_client, tokio::io::stdout(), socket);
    let serving = tokio::spawn(server.concurrency_level(CONCURRENT_REQUESTS).serve(Guard(service)));
    let was_shut_down = relay(BufReader::new(tokio::io::stdin()), to_server).await;
    _ = tokio::time::timeout(FAREWELL, serving).await;
    was_shut_down
}

/// Passes on every frame before `exit`, each in a form that tower-lsp can read. Tells whether one was a `shutdown`.
async fn relay(mut input: impl AsyncBufRead + Unpin, mut output: impl AsyncWrite + Unpin) -> bool {
    let mut was_shut_down = false;
    while let Some(mut body) = read_frame(&mut input).await {
        let replacement = match parse(&body) {
            Err(refusal) => Some(json!({ "jsonrpc": "2.0", "method": UNREADABLE, "params": refusal })),
            Ok(Some(request)) if request.method() == "exit" => break,
            Ok(Some(request)) if request.method() == "shutdown" => {
                was_shut_down = true;
                Some(json!({ "jsonrpc": "2.0", "method": "shutdown", "id": request.id() }))
            }
            Ok(_) => None,
        };
        if let Some(message) = replacement {
            body = message.to_string().into_bytes();
        }
        let frame = [format!("Content-Length: {}\r\n\r\n", body.len()).into_bytes(), body].concat();
        if output.write_all(&frame).await.is_err() {
            break;
        }
    }
    was_shut_down
}

/// The body of the next frame, or nothing at the end of the input.
///
/// The length is looked for anywhere in a line, so that reading recovers after a body that was longer than announced.
async fn read_frame(input: &mut (impl AsyncBufRead + Unpin)) -> Option<Vec<u8>> {
    let mut announced = None;
    let length = loop {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line).await.ok().filter(|&read| read > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match (line.rsplit_once("content-length:"), announced) {
            (Some((_, digits)), _) => {
                announced = Some(digits.trim().parse().ok().filter(|&it| it <= MAX_FRAME_BYTES).unwrap_or(0))
            }
            (None, Some(length)) if line.trim().is_empty() => break length,
            (None, _) => {}
        }
    };
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body).await.ok()?;
    Some(body)
}

/// The request or notification in a frame, or nothing if it holds a response. The error is the answer to give.
fn parse(body: &[u8]) -> Result<Option<Request>, Response> {
    let message: Value =
        serde_json::from_slice(body).map_err(|_| Response::from_error(Id::Null, Error::parse_error()))?;
    let id = message.get("method").and_then(|_| Id::deserialize(message.get("id")?).ok());
    let parsed = match message.get("method") {
        Some(_) => serde_json::from_value(message).map(Some),
        None => serde_json::from_value::<Response>(message).map(|_| None),
    };
    parsed.map_err(|_| Response::from_error(id.unwrap_or(Id::Null), Error::invalid_request()))
}

/// Answers what the service would leave unanswered: an unreadable frame, a panic, and an unknown `$/` request.
pub(super) struct Guard<S>(pub LspService<S>);

impl<S: LanguageServer> Service<Request> for Guard<S> {
    type Response = Option<Response>;
    type Error = ExitedError;
    type Future = BoxFuture<'static, Result<Option<Response>, ExitedError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), ExitedError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        if request.method() == UNREADABLE {
            return futures::future::ok(request.params().and_then(|it| Response::deserialize(it).ok())).boxed();
        }
        let id = request.id().cloned();
        let answer = AssertUnwindSafe(self.0.call(request)).catch_unwind().map(|answer| match answer {
            Ok(Ok(None)) => Ok(id.map(|id| Response::from_error(id, Error::method_not_found()))),
            Ok(answer) => answer,
            Err(_) => Ok(id.map(|id| Response::from_error(id, Error::internal_error()))),
        });
        answer.boxed()
    }
}
