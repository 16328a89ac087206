//! The protocol's messages, and its way of counting lines and columns.

use std::io::{self, BufRead, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver};

use lens_ide::{Database, line_index, without_mark};
use lens_semantics::{File, Span};
use lens_syntax::{TextRange, TextSize};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::system;

#[derive(Deserialize)]
pub struct Request {
    seq: u64,
    pub command: String,
    #[serde(default)]
    arguments: Value,
}

/// The body of a response, or why there is none.
pub type Answer = Result<Value, String>;

pub struct Wire {
    requests: Receiver<Request>,
    first_line: u32,
    first_column: u32,
}

impl Request {
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, String> {
        T::deserialize(&self.arguments).map_err(|error| format!("the arguments of `{}`: {error}", self.command))
    }
}

impl Wire {
    /// The process ends with the session, even if the program is in a loop that has no steps.
    pub fn open() -> Wire {
        let (sender, requests) = mpsc::channel();
        std::thread::spawn(move || {
            let mut input = io::stdin().lock();
            while let Some(request) = read(&mut input) {
                if request.command == "disconnect" {
                    respond(&request, Ok(json!({})));
                    break;
                }
                _ = sender.send(request);
            }
            system::exit_at_once(0);
        });
        Wire { requests, first_line: 1, first_column: 1 }
    }

    pub fn count_as(&mut self, initialize: &Request) {
        let first = |field: &str| initialize.arguments[field].as_bool().unwrap_or(true).into();
        (self.first_line, self.first_column) = (first("linesStartAt1"), first("columnsStartAt1"));
    }

    pub fn next(&self) -> Request {
        self.requests.recv().expect("the reader ends the process")
    }

    pub fn pending(&self) -> Option<Request> {
        self.requests.try_recv().ok()
    }

    pub fn respond(&self, request: &Request, answer: Answer) {
        respond(request, answer);
    }

    pub fn event(&self, event: &str, body: Value) {
        send(json!({ "type": "event", "event": event, "body": body }));
    }

    pub fn print(&self, category: &str, line: &str) {
        self.event("output", json!({ "category": category, "output": format!("{line}\n") }));
    }

    /// The fields `source`, `line` and `column`, of its start. A column counts UTF-16 code units.
    pub fn place(&self, db: &Database, Span { file, range }: Span) -> Value {
        let path = file.path(db);
        let at = line_index(db, file).line_col(range.start());
        let before =
            &file.text(db).unwrap_or_default()[TextRange::new(range.start() - TextSize::new(at.col), range.start())];
        json!({
            "source": { "name": path.file_name().map(|name| name.to_string_lossy()), "path": path },
            "line": at.line + self.first_line,
            "column": without_mark(before).encode_utf16().count() as u32 + self.first_column,
        })
    }

    pub fn offset(&self, db: &Database, file: File, line: u32, column: Option<u32>) -> Option<TextSize> {
        let range = line_index(db, file).line(line.checked_sub(self.first_line)?)?;
        let text = without_mark(&file.text(db)?[range]);
        let mut units = column.map_or(0, |column| column.saturating_sub(self.first_column) as usize);
        let is_before_column = |character: char| {
            let Some(left) = units.checked_sub(character.len_utf16()) else { return false };
            units = left;
            true
        };
        let rest = text.trim_start_matches(is_before_column);
        Some(range.end() - TextSize::of(rest.trim_start_matches([' ', '\t'])))
    }
}

/// Nothing at the end of the input, or after a message that cannot be read.
fn read(input: &mut impl BufRead) -> Option<Request> {
    let headers = input.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = headers.filter_map(|line| line.strip_prefix("Content-Length:")?.trim().parse().ok()).last()?;
    serde_json::from_reader(io::Read::take(input, length)).ok()
}

fn respond(request: &Request, answer: Answer) {
    let mut response = json!({ "type": "response", "request_seq": request.seq, "command": request.command });
    response["success"] = answer.is_ok().into();
    match answer {
        Ok(body) => response["body"] = body,
        Err(message) => response["message"] = message.into(),
    }
    send(response);
}

fn send(mut message: Value) {
    static SENT: AtomicU64 = AtomicU64::new(0);
    let mut output = io::stdout().lock();
    message["seq"] = (SENT.fetch_add(1, Ordering::Relaxed) + 1).into();
    let text = message.to_string();
    _ = write!(output, "Content-Length: {}\r\n\r\n{text}", text.len()).and_then(|()| output.flush());
}
