//! What a panic costs. No input is known to cause one, so these tests give the server a disk that does.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use futures::StreamExt;
use lens_ide::{Database, Disk, Stamp};
use serde_json::{Value, json};
use tower::Service;
use tower_lsp::jsonrpc::Request;

use super::transport::Guard;
use super::{Server, routes};

/// Its data file is read inside a query, for the numbers of any note.
const PROGRAM: &str = "-- ==\n-- input @ data.in\nentry main (n: i64) = map (+ n) (iota n)";

struct Treacherous;

impl Disk for Treacherous {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        assert!(!path.ends_with("data.in") && !path.ends_with("trap.fut"), "a bug");
        Err(io::ErrorKind::NotFound.into())
    }

    fn stamp(&self, _: &Path) -> io::Result<Stamp> {
        Ok(Stamp { bytes: 1, modified: SystemTime::UNIX_EPOCH })
    }

    fn list(&self, _: &Path) -> Vec<String> {
        Vec::new()
    }
}

async fn send(service: &mut Guard<Server>, id: Option<i64>, method: &str, params: Value) -> Value {
    let request = Request::build(method.to_owned()).params(params);
    let request = if let Some(id) = id { request.id(id) } else { request };
    json!(service.call(request.finish()).await.unwrap())
}

#[tokio::test]
async fn a_panic_costs_one_answer() {
    let (service, mut socket) = routes::service();
    service.inner().state().current.db = Database::new(Arc::new(Treacherous));
    let service = &mut Guard(service);
    send(service, Some(0), "initialize", json!({ "capabilities": {} })).await;
    let open = |uri| json!({ "textDocument": { "uri": uri, "languageId": "futhark", "version": 1, "text": PROGRAM } });
    // This one panics on the main thread, with the state locked.
    send(service, None, "textDocument/didOpen", open("file:///trap.fut")).await;
    send(service, None, "textDocument/didOpen", open("file:///main.fut")).await;

    let mut published = async || socket.next().await.unwrap().params().unwrap()["diagnostics"].clone();
    assert_eq!(published().await, json!([]));
    assert_eq!(published().await[0]["message"], "internal error: a bug");

    let at = |column| json!({ "textDocument": { "uri": "file:///main.fut" }, "position": { "line": 2, "character": column } });
    for round in 1..3 {
        let on_map = send(service, Some(round), "textDocument/hover", at(23)).await;
        assert_eq!(on_map["error"], json!({ "code": -32603, "message": "internal error: a bug" }));
        let on_scalar = send(service, Some(-round), "textDocument/hover", at(12)).await;
        assert!(on_scalar["result"].to_string().contains("i64"), "{on_scalar}");
    }
}
