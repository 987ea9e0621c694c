//! A model that plays several agents, and knows each by its first message.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::json;

use super::{Model, Reply, Request, call, command, say, wait_until};

/// Is in the first message of the agent that the user talks to.
pub const LEAD: &str = "Do the task.";

pub fn reader(task: &str) -> Reply {
    call("delegate", json!({ "task": task }))
}

pub fn writer(task: &str) -> Reply {
    call("delegate", json!({"task": task, "write": true}))
}

impl Request {
    pub fn first_message(&self) -> String {
        let messages = self.body["messages"].as_array().unwrap();
        messages.iter().find(|message| message["role"] == "user").unwrap()["content"].to_string()
    }

    /// How many replies its conversation has had.
    pub fn turn(&self) -> usize {
        self.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant").count()
    }

    pub fn tools(&self) -> Vec<&str> {
        self.body["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
    }
}

impl Model {
    /// Once a part has run out, every answer is "Finished.".
    pub fn casting<const N: usize>(parts: [(&'static str, Vec<Reply>); N]) -> Self {
        Self::answering(move |request| {
            let first = request.first_message();
            let part = parts.iter().find(|(name, _)| first.contains(name));
            part.and_then(|(_, replies)| replies.get(request.turn())).cloned().unwrap_or_else(|| say("Finished."))
        })
    }

    /// Each attempt has a model of one of these names, runs the command that goes with it, and answers.
    pub fn attempting<const N: usize>(lines: [(&'static str, &'static str); N]) -> Self {
        Self::answering(move |request| match lines.iter().find(|(name, _)| request.body["model"] == *name) {
            Some((_, line)) if request.results().is_empty() => command(line),
            Some((name, _)) => say(&format!("Done by {name}.")),
            None => say("Finished."),
        })
    }

    /// The newest request of the agent that plays this part.
    pub fn last_of(&self, part: &str) -> Request {
        self.requests().into_iter().rfind(|request| request.first_message().contains(part)).unwrap()
    }
}

/// Holds replies back until it is opened, or the test is over.
#[derive(Default)]
pub struct Latch(Arc<AtomicBool>);

impl Latch {
    pub fn hold(&self, reply: Reply) -> Reply {
        let is_open = self.0.clone();
        reply.after(move || {
            while !is_open.load(Ordering::SeqCst) {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        })
    }

    pub fn open(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl Drop for Latch {
    fn drop(&mut self) {
        self.open();
    }
}

/// Holds each reply back until that many have been asked for, which only agents side by side can do.
pub fn meeting(count: usize) -> impl Fn() + Clone + Send + Sync + 'static {
    let arrived = Arc::new(AtomicUsize::new(0));
    move || {
        arrived.fetch_add(1, Ordering::SeqCst);
        wait_until(|| arrived.load(Ordering::SeqCst) >= count, || format!("{count} agents at once"));
    }
}
