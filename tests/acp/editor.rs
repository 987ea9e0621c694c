//! The least of an ACP client. It keeps all that it hears.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::Value;

use super::schema;
use crate::support::*;

/// Only there to end a test that would hang.
const LIMIT: Duration = Duration::from_secs(90);

pub struct Editor {
    pub belay: Child,
    pub session: String,
    pub heard: Vec<Value>,
    /// The places in `heard` of those that no test has waited for yet.
    unclaimed: Vec<usize>,
    lines: Receiver<String>,
    last_id: u64,
    /// The method of each request that was begun.
    asked: HashMap<u64, String>,
    project: PathBuf,
}

impl Editor {
    /// It starts Belay outside the project, as editors do.
    pub fn start(world: &World, flags: &[&str]) -> Self {
        let mut command = world.program(BINARY);
        command.arg("acp").args(flags).current_dir(&world.home).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut belay = command.spawn().unwrap();
        let output = BufReader::new(belay.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let project = world.project.clone();
        Self {
            belay,
            session: String::new(),
            heard: Vec::new(),
            unclaimed: Vec::new(),
            lines,
            last_id: 0,
            asked: HashMap::new(),
            project,
        }
    }

    pub fn connect(world: &World, model: &Model, flags: &[&str]) -> Self {
        let mut editor = Self::start(world, &[&model.flags()[..], flags].concat());
        let answer = editor.result("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}));
        assert_eq!(answer["protocolVersion"], 1);
        editor
    }

    pub fn in_new_session(world: &World, model: &Model, flags: &[&str]) -> Self {
        let mut editor = Self::connect(world, model, flags);
        editor.new_session(json!([]));
        editor
    }

    pub fn new_session(&mut self, servers: Value) -> Value {
        let opened = self.result("session/new", json!({"cwd": self.project, "mcpServers": servers}));
        self.session = opened["sessionId"].as_str().unwrap().into();
        opened
    }

    /// `method` is `session/load` or `session/resume`. Returns the whole response.
    pub fn reopen(&mut self, method: &str, session: &str) -> Value {
        self.session = session.into();
        self.request(method, json!({"sessionId": session, "cwd": self.project, "mcpServers": []}))
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.belay.stdin.as_mut().unwrap().write_all(&[bytes, b"\n"].concat()).unwrap();
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.write(message.to_string().as_bytes());
    }

    /// Returns the request's id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.asked.insert(self.last_id, method.into());
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// The first such message that has not been waited for before.
    #[track_caller]
    pub fn wait_for(&mut self, is_meant: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unclaimed.iter().position(|&at| is_meant(&self.heard[at])) {
                return self.heard[self.unclaimed.remove(at)].clone();
            }
            let line = self.lines.recv_timeout(LIMIT).expect("a message from Belay");
            println!("{line:.1500}");
            let message: Value = serde_json::from_str(&line).unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            let asked = message["id"].as_u64().and_then(|id| self.asked.get(&id));
            schema::check(&message, asked.map(String::as_str));
            self.unclaimed.push(self.heard.len());
            self.heard.push(message);
        }
    }

    #[track_caller]
    pub fn response(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        self.wait_for(|message| message.get("id") == Some(&id) && message.get("method").is_none())
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.response(id)
    }

    #[track_caller]
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params).get("result").expect("a result").clone()
    }

    pub fn begin_prompt(&mut self, blocks: Value) -> u64 {
        self.begin("session/prompt", json!({"sessionId": self.session, "prompt": blocks}))
    }

    pub fn say(&mut self, text: &str) -> u64 {
        self.begin_prompt(json!([{"type": "text", "text": text}]))
    }

    #[track_caller]
    pub fn stop_reason(&mut self, prompt: u64) -> String {
        self.response(prompt)["result"]["stopReason"].as_str().expect("a stop reason").into()
    }

    /// A whole turn, whose questions get these answers. Returns the questions' calls.
    #[track_caller]
    pub fn turn(&mut self, text: &str, answers: &[&str]) -> Vec<Value> {
        let prompt = self.say(text);
        let mut calls = Vec::new();
        for option in answers {
            let question = self.question();
            self.answer(&question, option);
            calls.push(question["params"]["toolCall"].clone());
        }
        assert_eq!(self.stop_reason(prompt), "end_turn");
        calls
    }

    #[track_caller]
    pub fn question(&mut self) -> Value {
        self.wait_for(|message| message["method"] == "session/request_permission")
    }

    #[track_caller]
    pub fn answer(&mut self, question: &Value, option: &str) {
        assert!(options(question).contains(&option), "no {option} in {:?}", options(question));
        self.send(json!({"id": question["id"], "result": {"outcome": {"outcome": "selected", "optionId": option}}}));
    }

    pub fn cancel(&mut self) {
        self.send(json!({"method": "session/cancel", "params": {"sessionId": self.session}}));
    }

    /// Returns the whole response.
    pub fn set(&mut self, option: &str, value: &str) -> Value {
        self.request(
            "session/set_config_option",
            json!({"sessionId": self.session, "configId": option, "value": value}),
        )
    }

    /// Those of the current session, so far.
    pub fn updates(&self, kinds: &[&str]) -> Vec<&Value> {
        let own = self.heard.iter().filter(|message| message["params"]["sessionId"] == *self.session);
        let updates = own.map(|message| &message["params"]["update"]);
        updates.filter(|update| kinds.iter().any(|kind| update["sessionUpdate"] == *kind)).collect()
    }

    /// The model's words and Belay's, so far.
    pub fn text(&self) -> String {
        self.updates(&["agent_message_chunk"]).iter().filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
    }

    /// Each call as the editor would show it now. An update to a call that was never announced is an error.
    pub fn calls(&self) -> Vec<Value> {
        let mut calls: Vec<Value> = Vec::new();
        for update in self.updates(&["tool_call", "tool_call_update"]) {
            if update["sessionUpdate"] == "tool_call" {
                calls.push(update.clone());
            } else {
                let call = calls.iter_mut().rfind(|call| call["toolCallId"] == update["toolCallId"]).unwrap();
                call.as_object_mut().unwrap().extend(update.as_object().unwrap().clone());
            }
        }
        calls
    }

    /// Such as `completed failed`.
    pub fn statuses(&self) -> String {
        self.calls().iter().map(|call| call["status"].as_str().unwrap_or("pending")).collect::<Vec<_>>().join(" ")
    }

    /// Closes Belay's input, and returns its exit status.
    pub fn quit(&mut self) -> Option<i32> {
        self.belay.stdin.take();
        wait_until(|| self.belay.try_wait().unwrap().is_some(), || "Belay's end".into());
        self.belay.wait().unwrap().code()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.belay.kill();
        let _ = self.belay.wait();
    }
}

pub fn options(question: &Value) -> Vec<&str> {
    question["params"]["options"].as_array().unwrap().iter().filter_map(|option| option["optionId"].as_str()).collect()
}

/// Such as `a.txt: one → two`, with `none` for a file that was not there.
pub fn diffs(world: &World, call: &Value) -> Vec<String> {
    let words = |diff: &Value| {
        let path = PathBuf::from(diff["path"].as_str().unwrap());
        let [old, new] = ["oldText", "newText"].map(|side| diff[side].as_str().unwrap_or("none").trim_end());
        format!("{}: {old} → {new}", path.strip_prefix(&world.project).unwrap().display())
    };
    call["content"].as_array().into_iter().flatten().filter(|each| each["type"] == "diff").map(words).collect()
}
