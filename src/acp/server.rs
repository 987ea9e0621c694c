//! Reads the editor's messages, answers those about Belay as a whole, and hands the others to their session.

use std::cell::OnceCell;
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, LocalSet, spawn_local};

use super::host::{Host, SetUp, config_in};
use super::options::Change;
use super::received::{self, SessionId};
use super::session::{Input, Session, Start};
use super::wire::{self, Editor, Error, ErrorCode, Incoming, RequestId, error};
use crate::protocol::{Opening, SessionSummary};
use crate::signals::Signals;
use crate::text;

const SESSIONS_A_PAGE: usize = 100;

/// Ends when standard input does, or at a signal. The sessions then have `patience` to stop what they run.
pub async fn run(host: impl Host, patience: Duration) -> anyhow::Result<ExitCode> {
    let mut signals = Signals::listen()?;
    let mut incoming = wire::listen()?;
    let editor = Rc::new(Editor::default());
    let mut server = Server { host: Rc::new(host), editor: editor.clone(), sessions: Vec::new() };
    let tasks = LocalSet::new();
    let serving = async {
        loop {
            tokio::select! {
                message = incoming.recv() => match message {
                    Some(message) => server.take(message),
                    None => break,
                },
                () = signals.next() => break,
                () = editor.lost() => break,
            }
        }
    };
    tasks.run_until(serving).await;
    drop(server);
    let _ = tokio::time::timeout(patience, tasks).await;
    match editor.take_write_error() {
        Some(cause) => Err(anyhow::Error::new(cause).context("cannot write to the editor")),
        None => Ok(ExitCode::SUCCESS),
    }
}

struct Server<H> {
    host: Rc<H>,
    editor: Rc<Editor>,
    sessions: Vec<Handle>,
}

/// Dropping it ends the session.
struct Handle {
    /// A new session has one once it is open.
    id: Rc<OnceCell<SessionId>>,
    inputs: mpsc::UnboundedSender<Input>,
    task: JoinHandle<()>,
}

impl Handle {
    async fn close(self) {
        drop(self.inputs);
        let _ = self.task.await;
    }
}

impl<H: Host> Server<H> {
    fn take(&mut self, message: Incoming) {
        self.sessions.retain(|session| !session.task.is_finished());
        match message {
            Incoming::Request { id, method, params } => {
                if let Err(error) = self.answer(id.clone(), &method, params) {
                    self.editor.respond(id, Err(error));
                }
            }
            Incoming::Notification { method, params } if method == "session/cancel" => {
                if let Some(session) = params["sessionId"].as_str() {
                    let _ = self.hand_over(session, Input::Cancel);
                }
            }
            Incoming::Notification { .. } => {}
            Incoming::Response { id, result } => {
                if let Some(request) = id.as_u64()
                    && let Some(session) = self.editor.take_asker(request)
                {
                    let _ = self.hand_over(&session, Input::Reply { request, result });
                }
            }
            Incoming::Bad { id, error } => self.editor.respond(id, Err(error)),
        }
    }

    /// Unless it fails, the request is answered, now or later.
    fn answer(&mut self, id: RequestId, method: &str, params: Value) -> Result<(), Error> {
        match method {
            "initialize" => self.editor.respond(id, initialize(&params)),
            "session/list" => self.editor.respond(id, self.list(parsed(params)?)),
            "session/new" => self.open_new(id, parsed(params)?)?,
            "session/load" => self.reopen(id, parsed(params)?, true)?,
            "session/resume" => self.reopen(id, parsed(params)?, false)?,
            "session/close" => self.close(id, parsed(params)?)?,
            "session/prompt" => {
                let request: received::Prompt = parsed(params)?;
                self.hand_over(&request.session_id, Input::Prompt { id, blocks: request.prompt })?;
            }
            "session/set_mode" => {
                let request: received::SetMode = parsed(params)?;
                let change = Change::of("mode", &request.mode_id).map_err(invalid)?;
                self.hand_over(&request.session_id, Input::Change { id, change, lists_options: false })?;
            }
            "session/set_config_option" => {
                let request: received::SetOption = parsed(params)?;
                let value = request.value.as_str().ok_or_else(|| invalid("`value` has to be a string"))?;
                let change = Change::of(&request.config_id, value).map_err(invalid)?;
                self.hand_over(&request.session_id, Input::Change { id, change, lists_options: true })?;
            }
            "authenticate" => return Err(invalid("Belay has no sign-in. `belay help models` says where keys go.")),
            _ => return Err(error(ErrorCode::MethodNotFound, format!("no method `{}`", text::clip(method, 100)))),
        }
        Ok(())
    }

    fn position(&self, session: &str) -> Option<usize> {
        self.sessions.iter().position(|handle| handle.id.get().is_some_and(|id| id == session))
    }

    fn hand_over(&self, session: &str, input: Input) -> Result<(), Error> {
        let sent = self.position(session).and_then(|at| self.sessions[at].inputs.send(input).ok());
        sent.ok_or_else(|| not_found(session, "is open"))
    }

    fn open_new(&mut self, id: RequestId, mut set_up: SetUp) -> Result<(), Error> {
        set_up.session_id = None;
        self.open(id, set_up, false)
    }

    fn reopen(&mut self, id: RequestId, set_up: SetUp, replays: bool) -> Result<(), Error> {
        if set_up.session_id.is_none() {
            return Err(invalid("missing field `sessionId`"));
        }
        self.open(id, set_up, replays)
    }

    fn open(&mut self, id: RequestId, set_up: SetUp, replays: bool) -> Result<(), Error> {
        let config = set_up.config(&*self.host)?;
        let known_id = Rc::new(OnceCell::new());
        let mut opening = Opening::New;
        let mut earlier = None;
        if let Some(session) = set_up.session_id {
            if !self.host.is_kept(&config, &session) {
                // One that is open and has had no message has nothing to load.
                return self.hand_over(&session, Input::Describe(id)).map_err(|_| not_found(&session, "is kept here"));
            }
            // The editor may have brought other servers and folders.
            earlier = self.position(&session).map(|at| self.sessions.remove(at));
            opening = Opening::Resume(Some(session.clone()));
            let _ = known_id.set(session);
        }
        let (sender, inputs) = mpsc::unbounded_channel();
        let start = Start { request: id, config, opening, folder: set_up.cwd, replays, known_id: known_id.clone() };
        let host = self.host.clone();
        let editor = self.editor.clone();
        let task = spawn_local(async move {
            if let Some(earlier) = earlier {
                earlier.close().await;
            }
            Session::run(&*host, editor, start, inputs).await;
        });
        self.sessions.push(Handle { id: known_id, inputs: sender, task });
        Ok(())
    }

    fn close(&mut self, id: RequestId, request: received::Close) -> Result<(), Error> {
        let at = self.position(&request.session_id).ok_or_else(|| not_found(&request.session_id, "is open"))?;
        let session = self.sessions.remove(at);
        let editor = self.editor.clone();
        spawn_local(async move {
            session.close().await;
            editor.respond(id, Ok(json!({})));
        });
        Ok(())
    }

    /// A cursor is the number of sessions that come before its page.
    fn list(&self, request: received::List) -> Result<Value, Error> {
        let config = config_in(&*self.host, request.cwd.as_deref(), &[])?;
        let cursor = request.cursor.as_deref().unwrap_or("0");
        let skipped: usize = cursor.parse().map_err(|_| invalid("`cursor` is none that Belay gave"))?;
        let mut found = self.host.sessions(&config, skipped, SESSIONS_A_PAGE + 1);
        let next = (found.len() > SESSIONS_A_PAGE).then(|| (skipped + SESSIONS_A_PAGE).to_string());
        found.truncate(SESSIONS_A_PAGE);
        let folder = request.cwd.as_ref().unwrap_or(&config.root);
        let sessions: Value = found.into_iter().map(|session| listed(session, folder)).collect();
        let mut page = json!({ "sessions": sessions });
        if let Some(next) = next {
            page["nextCursor"] = next.into();
        }
        Ok(page)
    }
}

/// Whichever version the editor asks for, the answer names the only one that Belay speaks.
fn initialize(params: &Value) -> Result<Value, Error> {
    if !params["protocolVersion"].is_u64() {
        return Err(invalid("`protocolVersion` has to be an integer"));
    }
    Ok(json!({
        "protocolVersion": 1,
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": {"image": true, "audio": false, "embeddedContext": true},
            "mcpCapabilities": {"http": true, "sse": false},
            "sessionCapabilities": {"list": {}, "additionalDirectories": {}, "resume": {}, "close": {}},
        },
        "authMethods": [],
        "agentInfo": {"name": "belay", "title": "Belay", "version": env!("CARGO_PKG_VERSION")},
    }))
}

fn listed(session: SessionSummary, folder: &Path) -> Value {
    let last_used = DateTime::<Utc>::from(session.last_used).to_rfc3339_opts(SecondsFormat::Secs, true);
    json!({"sessionId": session.id, "cwd": folder.to_string_lossy(), "title": session.title, "updatedAt": last_used})
}

fn parsed<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    serde_json::from_value(params).map_err(|cause| invalid(text::clip(&cause.to_string(), 500)))
}

fn invalid(why: impl ToString) -> Error {
    error(ErrorCode::InvalidParams, why)
}

fn not_found(session: &str, state: &str) -> Error {
    error(ErrorCode::ResourceNotFound, format!("no session `{}` {state}", text::clip(session, 100)))
}
