//! A model that plays several agents, and knows each by its first message.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::{Model, Reply, Request, call, say, wait_until};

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

    /// The newest request of the agent that plays this part.
    pub fn last_of(&self, part: &str) -> Request {
        self.requests().into_iter().rfind(|request| request.first_message().contains(part)).unwrap()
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
