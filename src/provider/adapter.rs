//! What each wire format has to supply.

use reqwest::Url;
use serde_json::Value;

use super::{Endpoint, Failure, PartialReply, Request};
use crate::protocol::Message;

pub trait Adapter: Sync {
    fn url(&self, endpoint: &Endpoint) -> Url;
    fn headers(&self, endpoint: &Endpoint) -> Vec<(&'static str, String)>;
    /// The body without its history.
    fn envelope(&self, endpoint: &Endpoint, request: &Request) -> Value;
    fn history_field(&self) -> &'static str {
        "messages"
    }
    /// The fields that hold a reply to a JSON Schema.
    fn constraint(&self, schema: Value) -> Value;
    /// What opens the history, for formats that keep the instructions there.
    fn opening(&self, _endpoint: &Endpoint, _system: &str) -> Option<Value> {
        None
    }
    fn encode(&self, endpoint: &Endpoint, message: &Message, previous: Option<&Message>) -> Vec<Value>;
    fn decoder(&self) -> Box<dyn Decoder>;
}

pub trait Decoder: Send {
    fn event(&mut self, event: &Value, partial: &mut PartialReply) -> Result<(), Failure>;
    /// Called once, when the stream has ended.
    fn close(&mut self, _partial: &mut PartialReply) {}
}
