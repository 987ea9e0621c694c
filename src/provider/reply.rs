//! A reply while it streams, and when it is whole.

use serde_json::Value;

use super::Failure;
use crate::config::Price;
use crate::protocol::{Part, Reply, ToolCall};

const MOST_REPLY_BYTES: usize = 8 << 20;
const MOST_CALLS: usize = 256;

pub enum Delta {
    Text(String),
    Reasoning(String),
    Arguments { tool: String, bytes: usize },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finish {
    Complete,
    /// By the output limit or the window. No call of such a reply runs.
    CutOff,
    /// The provider wants the reply sent back, to go on with it.
    Paused,
    Refused(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    pub fn cost(&self, price: &Price) -> f64 {
        let price = price.for_prompt(self.input);
        let fresh = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        let parts = [
            (fresh, None),
            (self.cache_read, price.cache_read),
            (self.cache_write, price.cache_write),
            (self.output, Some(price.output)),
        ];
        parts.into_iter().map(|(tokens, rate)| tokens as f64 * rate.unwrap_or(price.input).0 / 1e6).sum()
    }
}

#[derive(Debug)]
pub struct Completion {
    pub reply: Reply,
    pub finish: Finish,
    pub usage: Usage,
    /// It was cut off by the window rather than by the output limit.
    pub fills_window: bool,
}

#[derive(Default)]
pub struct PartialReply {
    pub parts: Vec<Part>,
    pub usage: Usage,
    pub finish: Option<Finish>,
    pub fills_window: bool,
    /// The format's last event has come.
    pub closed: bool,
    pub deltas: Vec<Delta>,
    size: usize,
}

impl PartialReply {
    /// Adds a part and returns its place.
    pub fn open(&mut self, part: Part) -> usize {
        self.size += 64 + if let Part::Opaque(value) = &part { value.to_string().len() } else { 0 };
        self.parts.push(part);
        self.parts.len() - 1
    }

    pub fn add_text(&mut self, more: &str) {
        if more.is_empty() {
            return;
        }
        match self.parts.last_mut() {
            Some(Part::Text(text)) => text.push_str(more),
            _ => self.parts.push(Part::Text(more.into())),
        }
        self.size += more.len();
        self.deltas.push(Delta::Text(more.into()));
    }

    /// Shows reasoning. Whether it is kept for replay is the adapter's business.
    pub fn show_reasoning(&mut self, more: &str) {
        self.size += more.len();
        if !more.is_empty() {
            self.deltas.push(Delta::Reasoning(more.into()));
        }
    }

    pub fn call(&mut self, place: usize) -> Option<&mut ToolCall> {
        if let Part::Call(call) = self.parts.get_mut(place)? { Some(call) } else { None }
    }

    /// Takes a fragment of JSON text or, as some servers send it, the whole object.
    pub fn add_arguments(&mut self, place: usize, more: &Value) {
        let more = match more {
            Value::Null => return,
            Value::String(fragment) => fragment,
            whole => &whole.to_string(),
        };
        self.size += more.len();
        if let Some(Part::Call(call)) = self.parts.get_mut(place) {
            call.arguments.push_str(more);
            // Of those that came in one read, the last says all.
            self.deltas.pop_if(|last| matches!(last, Delta::Arguments { .. }));
            self.deltas.push(Delta::Arguments { tool: call.name.clone(), bytes: call.arguments.len() });
        }
    }

    /// For formats whose calls arrive whole.
    pub fn add_call(&mut self, call: ToolCall, arguments: &Value) {
        let place = self.open(Part::Call(call));
        self.add_arguments(place, arguments);
    }

    pub fn check_size(&self) -> Result<(), Failure> {
        if self.size > MOST_REPLY_BYTES {
            return Err(Failure::fatal("The reply passed 8 MB without ending, so none of it was used."));
        }
        Ok(())
    }

    pub fn complete(mut self, origin: String) -> Result<Completion, Failure> {
        let finish = self.finish.ok_or_else(|| Failure::transient("The connection ended before the reply did."))?;
        for part in &mut self.parts {
            if let Part::Call(call) = part
                && matches!(call.arguments.trim(), "" | "null")
            {
                call.arguments = "{}".into();
            }
        }
        let reply = Reply { origin, parts: self.parts };
        check_call_count(&reply)?;
        Ok(Completion { reply, finish, usage: self.usage, fills_window: self.fills_window })
    }
}

pub fn check_call_count(reply: &Reply) -> Result<(), Failure> {
    if reply.calls().count() > MOST_CALLS {
        return Err(Failure::fatal(format!("The reply held over {MOST_CALLS} calls, so none of them ran.")));
    }
    Ok(())
}
