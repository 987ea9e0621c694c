//! JSON-RPC 2.0, a message a line.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

use super::received::SessionId;
use super::sent::{PermissionOption, ToolCall, Update};
use crate::{text, threads};

/// Room for the largest image that Belay takes, in base 64.
const MOST_LINE_BYTES: u64 = 64_000_000;

/// What the editor calls one of its requests: a string, an integer or null.
pub type RequestId = Value;
/// Belay numbers its own.
pub type RequestNumber = u64;

#[derive(Debug, PartialEq)]
pub enum Incoming {
    Request {
        id: RequestId,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// `result` is null where the editor has answered with an error.
    Response {
        id: RequestId,
        result: Value,
    },
    Bad {
        id: RequestId,
        error: Error,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorCode {
    ParseError = -32700,
    InvalidRequest = -32600,
    MethodNotFound = -32601,
    InvalidParams = -32602,
    InternalError = -32603,
    ResourceNotFound = -32002,
}

/// Editors show the message and seldom any data, so the message says it all.
#[derive(Debug, PartialEq)]
pub struct Error {
    code: ErrorCode,
    pub message: String,
}

pub fn error(code: ErrorCode, message: impl ToString) -> Error {
    Error { code, message: message.to_string() }
}

/// The channel closes when standard input does. It has no bound, so that an editor which writes before it reads
/// is never stuck.
pub fn listen() -> io::Result<mpsc::UnboundedReceiver<Incoming>> {
    let (sender, receiver) = mpsc::unbounded_channel();
    threads::spawn(move || read(io::stdin().lock(), MOST_LINE_BYTES, |message| _ = sender.send(message)))?;
    Ok(receiver)
}

pub fn read(mut input: impl BufRead, most_bytes: u64, mut take: impl FnMut(Incoming)) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        let length = input.by_ref().take(most_bytes + 1).read_until(b'\n', &mut line)? as u64;
        if length == 0 {
            return Ok(());
        }
        if length > most_bytes && !line.ends_with(b"\n") {
            let why = format!("a message may have at most {}", text::byte_size(most_bytes));
            take(Incoming::Bad { id: Value::Null, error: error(ErrorCode::InvalidRequest, why) });
            input.skip_until(b'\n')?;
            continue;
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !line.is_empty() {
            take(parse(line));
        }
    }
}

fn parse(line: &[u8]) -> Incoming {
    let invalid = |id, why| Incoming::Bad { id, error: error(ErrorCode::InvalidRequest, why) };
    let mut message = match serde_json::from_slice(line) {
        Ok(Value::Object(message)) => message,
        Ok(_) => return invalid(Value::Null, "a line has to hold one JSON object"),
        Err(cause) => {
            let why = format!("the line is not JSON: {cause}");
            return Incoming::Bad { id: Value::Null, error: error(ErrorCode::ParseError, why) };
        }
    };
    let id = message.remove("id");
    if id.as_ref().is_some_and(|id| !(id.is_string() || id.is_i64() || id.is_null())) {
        return invalid(Value::Null, "`id` has to be a string or an integer");
    }
    if message.get("jsonrpc").and_then(Value::as_str) != Some("2.0") {
        return invalid(id.unwrap_or_default(), "`jsonrpc` has to be \"2.0\"");
    }
    let params = message.remove("params").filter(|params| !params.is_null()).unwrap_or_else(|| json!({}));
    let is_response = message.contains_key("result") || message.contains_key("error");
    match (id, message.remove("method")) {
        (Some(id), Some(Value::String(method))) => Incoming::Request { id, method, params },
        (None, Some(Value::String(method))) => Incoming::Notification { method, params },
        (Some(id), None) if is_response => {
            Incoming::Response { id, result: message.remove("result").unwrap_or_default() }
        }
        (id, _) => invalid(id.unwrap_or_default(), "a message needs a `method`, or an `id` and a `result`"),
    }
}

/// The way to the editor.
#[derive(Default)]
pub struct Editor {
    last_request: Cell<RequestNumber>,
    /// The session that waits for each answer.
    askers: RefCell<HashMap<RequestNumber, SessionId>>,
    write_error: RefCell<Option<io::Error>>,
    has_write_error: Notify,
}

impl Editor {
    pub fn respond(&self, id: RequestId, result: Result<Value, Error>) {
        self.write(&match result {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(Error { code, message }) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code as i32, "message": message}})
            }
        });
    }

    /// The session that has asked this, unless it has withdrawn the question.
    pub fn take_asker(&self, request: RequestNumber) -> Option<SessionId> {
        self.askers.borrow_mut().remove(&request)
    }

    /// Ends once the editor can no longer be written to.
    pub async fn lost(&self) {
        self.has_write_error.notified().await;
    }

    pub fn take_write_error(&self) -> Option<io::Error> {
        self.write_error.take()
    }

    fn notify(&self, method: &str, params: Value) {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    fn write(&self, message: &Value) {
        if let Err(error) = io::stdout().write_all(format!("{message}\n").as_bytes()) {
            self.write_error.replace(Some(error));
            self.has_write_error.notify_one();
        }
    }
}

/// The way to the editor for one session.
#[derive(Clone)]
pub struct Outbox {
    pub editor: Rc<Editor>,
    pub session: SessionId,
}

impl Outbox {
    pub fn update(&self, update: Update) {
        self.editor.notify("session/update", json!({"sessionId": self.session, "update": update}));
    }

    pub fn ask(&self, call: &ToolCall, options: &[&PermissionOption]) -> RequestNumber {
        let editor = &self.editor;
        let number = editor.last_request.get() + 1;
        editor.last_request.set(number);
        editor.askers.borrow_mut().insert(number, self.session.clone());
        let params = json!({"sessionId": self.session, "toolCall": call, "options": options});
        editor
            .write(&json!({"jsonrpc": "2.0", "id": number, "method": "session/request_permission", "params": params}));
        number
    }

    /// An answer that comes all the same is ignored.
    pub fn withdraw(&self, request: RequestNumber) {
        if self.editor.take_asker(request).is_some() {
            self.editor.notify("$/cancel_request", json!({ "requestId": request }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages(input: &[u8], most_bytes: u64) -> Vec<Incoming> {
        let mut found = Vec::new();
        read(input, most_bytes, |message| found.push(message)).unwrap();
        found
    }

    #[test]
    fn a_line_at_the_limit_is_read_and_a_longer_one_costs_only_itself() {
        let line = r#"{"jsonrpc":"2.0","method":"a"}"#;
        let input = format!("{line}\n{line} \n{}\n{line}", line.repeat(9));
        let found = messages(input.as_bytes(), line.len() as u64);
        let is_bad: Vec<_> = found.iter().map(|message| matches!(message, Incoming::Bad { .. })).collect();
        assert_eq!(is_bad, [false, true, true, false]);
    }

    #[test]
    fn a_byte_order_mark_and_carriage_returns_change_nothing() {
        let line = r#"{"jsonrpc":"2.0","id":"a","method":"b"}"#;
        assert_eq!(messages(format!("\u{feff}{line}\r\n\r\n").as_bytes(), 99), messages(line.as_bytes(), 99));
    }
}
