//! A scripted model server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::wire;

pub const PROTOCOLS: [&str; 5] = ["openai-chat", "anthropic", "openai-responses", "gemini", "ollama"];

type Writer = fn(&mut TcpStream, &[u8]) -> std::io::Result<()>;

#[derive(Clone, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<(String, String)>,
    /// Ends on the output limit.
    pub truncated: bool,
    /// The connection drops after this many events.
    pub dropped_after: Option<usize>,
    /// A status and a body, instead of all that.
    pub raw: Option<(u16, Vec<u8>)>,
    /// Further header lines, each with its ending.
    pub headers: String,
    /// How the body is written, if not at once.
    pub writer: Option<Writer>,
    pub before: Option<Arc<dyn Fn() + Send + Sync>>,
}

impl Reply {
    /// Runs `action` when the request arrives.
    pub fn after(self, action: impl Fn() + Send + Sync + 'static) -> Self {
        Self { before: Some(Arc::new(action)), ..self }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.calls.extend(other.calls);
        self
    }
}

pub fn say(text: &str) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

pub fn fail(status: u16, code: &str, message: &str) -> Reply {
    raw(status, json!({"error": {"type": code, "message": message}}).to_string())
}

pub fn raw(status: u16, body: impl Into<Vec<u8>>) -> Reply {
    Reply { raw: Some((status, body.into())), ..Reply::default() }
}

pub fn call(tool: &str, arguments: Value) -> Reply {
    Reply { calls: vec![(tool.into(), arguments.to_string())], ..Reply::default() }
}

pub fn read(path: &str) -> Reply {
    call("read_file", json!({ "path": path }))
}

pub fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({"path": path, "content": content}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Reply {
    call("edit_file", json!({"path": path, "old_text": old, "new_text": new}))
}

pub fn command(line: &str) -> Reply {
    call("run_command", json!({ "command": line }))
}

pub fn background(line: &str) -> Reply {
    call("run_command", json!({"command": line, "background": true}))
}

#[derive(Clone)]
pub struct Request {
    pub head: String,
    /// What is not JSON is a string.
    pub body: Value,
}

impl Request {
    pub fn results(&self) -> Vec<String> {
        wire::results(&self.body)
    }
}

type Script = Box<dyn FnMut(&Request) -> Reply + Send>;

struct State {
    script: Script,
    requests: Vec<Request>,
    calls: usize,
}

#[derive(Clone)]
pub struct Model {
    pub url: String,
    pub protocol: &'static str,
    state: Arc<Mutex<State>>,
}

impl Model {
    /// Once the script has run out, every answer is "Finished.".
    pub fn playing(script: impl IntoIterator<Item = Reply, IntoIter: Send + 'static>) -> Self {
        let mut script = script.into_iter();
        Self::answering(move |_| script.next().unwrap_or_else(|| say("Finished.")))
    }

    pub fn answering(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { script: Box::new(script), requests: Vec::new(), calls: 0 }));
        let model = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            protocol: "openai-chat",
            state: state.clone(),
        };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        model
    }

    pub fn speaking(self, protocol: &'static str) -> Self {
        Self { protocol, ..self }
    }

    pub fn flags(&self) -> [&str; 6] {
        ["--protocol", self.protocol, "--base-url", &self.url, "--model", "scripted"]
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn count(&self) -> usize {
        self.state.lock().unwrap().requests.len()
    }

    /// The newest request, whole.
    pub fn last(&self) -> String {
        self.state.lock().unwrap().requests.last().unwrap().body.to_string()
    }

    /// Every request so far, whole.
    pub fn everything(&self) -> String {
        self.requests().iter().map(|request| request.body.to_string()).collect()
    }

    /// The tool results in the newest request.
    pub fn told(&self) -> Vec<String> {
        wire::results(&self.state.lock().unwrap().requests.last().unwrap().body)
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let (mut reader, mut head) = (BufReader::new(stream.try_clone().ok()?), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|&read| read > 0)?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let path = head.split(' ').nth(1)?.to_owned();
    let mut manner = Reply::default();
    let (status, body) = if let Some(listing) = wire::listing(&path) {
        (200, listing.to_string().into())
    } else {
        let body = serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
        let request = Request { head, body };
        let (reply, first_id) = {
            let mut state = state.lock().unwrap();
            let reply = wire::unpaired(&request.body)
                .map_or_else(|| (state.script)(&request), |why| fail(400, "invalid_request_error", &why));
            state.requests.push(request);
            state.calls += reply.calls.len();
            let first_id = state.calls - reply.calls.len() + 1;
            (reply, first_id)
        };
        reply.before.iter().for_each(|action| action());
        let events = wire::events(&path, &reply, first_id).into_iter().take(reply.dropped_after.unwrap_or(usize::MAX));
        manner = reply.clone();
        reply.raw.clone().unwrap_or_else(|| (200, events.collect::<String>().into()))
    };
    write!(stream, "HTTP/1.1 {status} Scripted\r\nretry-after-ms: 1\r\nconnection: close\r\n{}\r\n", manner.headers)
        .ok()?;
    manner.writer.unwrap_or(TcpStream::write_all)(&mut stream, &body).ok()
}
