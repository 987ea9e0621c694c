//! The model APIs. An adapter translates one wire format; the client does the rest for all of them.

mod anthropic;
mod chat;
mod choose;
mod client;
mod draft;
pub mod endpoint;
mod failure;
mod frames;
mod gemini;
mod http;
mod listing;
mod ollama;
mod references;
mod responses;
pub mod scripted;
mod structured;

pub use client::Client;
use draft::Draft;
pub use draft::{Completion, Delta, Finish, Usage};
pub use endpoint::Endpoint;
pub use failure::{Failure, FailureKind};
pub use http::{http_builder, http_client};
use serde_json::Value;

use crate::config::Protocol;
use crate::protocol::{Message, ToolSpec};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub session: &'a str,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub history: &'a [Message],
    /// Changes whenever the history changes other than by growing.
    pub revision: u64,
}

trait Adapter: Sync {
    fn url(&self, endpoint: &Endpoint) -> String;
    fn headers(&self, endpoint: &Endpoint) -> Vec<(&'static str, String)>;
    /// The body without its history, and the name of the field that takes the history.
    fn envelope(&self, endpoint: &Endpoint, request: &Request) -> (Value, &'static str);
    /// The fields that hold a reply to a JSON Schema.
    fn constraint(&self, schema: Value) -> Value;
    /// What opens the history, for formats that keep the instructions there.
    fn opening(&self, _endpoint: &Endpoint, _system: &str) -> Option<Value> {
        None
    }
    fn encode(&self, endpoint: &Endpoint, message: &Message, previous: Option<&Message>) -> Vec<Value>;
    fn decoder(&self) -> Box<dyn Decoder>;
}

trait Decoder: Send {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Failure>;
    /// Called once, when the stream has ended.
    fn close(&mut self, _draft: &mut Draft) {}
}

fn adapter(protocol: Protocol) -> &'static dyn Adapter {
    match protocol {
        Protocol::OpenaiChat => &chat::Chat,
        Protocol::OpenaiResponses => &responses::Responses,
        Protocol::Anthropic => &anthropic::Anthropic,
        Protocol::Gemini => &gemini::Gemini,
        Protocol::Ollama => &ollama::Ollama,
    }
}

/// Who proposes: a real model, or the demo's script.
pub enum Model {
    Remote(Box<Client>),
    Scripted(scripted::Script),
}

impl Model {
    pub fn endpoint(&self) -> Option<&Endpoint> {
        if let Self::Remote(client) = self { Some(&client.endpoint) } else { None }
    }

    pub fn label(&self) -> String {
        self.endpoint().map_or(scripted::LABEL.into(), Endpoint::label)
    }

    /// Takes in what the server has said of the model.
    pub async fn update_facts(&mut self) {
        if let Self::Remote(client) = self {
            client.update_facts(client.endpoint.is_local()).await;
        }
    }

    /// Returns whether requests now leave the prompt more of the window.
    pub fn learn_window(&mut self, window: u64) -> bool {
        let Self::Remote(client) = self else { return false };
        let endpoint = std::sync::Arc::make_mut(&mut client.endpoint);
        let asked = endpoint.most_output();
        endpoint.learned_window = Some(window);
        endpoint.protocol == Protocol::Anthropic && endpoint.most_output() < asked
    }

    /// One attempt. Dropping the future closes the connection.
    pub fn complete(&mut self, request: &Request, on_delta: impl FnMut(Delta) + Send + 'static) -> Attempt {
        match self {
            Self::Remote(client) => Box::pin(client.complete(request, on_delta)),
            Self::Scripted(script) => Box::pin(script.complete(request, on_delta)),
        }
    }
}

type Attempt = std::pin::Pin<Box<dyn Future<Output = Result<Completion, Failure>> + Send>>;

/// A string field that may be absent or null.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn bearer(endpoint: &Endpoint) -> Vec<(&'static str, String)> {
    endpoint.key.iter().map(|key| ("authorization", format!("Bearer {key}"))).collect()
}

#[cfg(test)]
fn decode(protocol: Protocol, events: &[Value]) -> Result<Completion, Failure> {
    let (mut decoder, mut draft) = (adapter(protocol).decoder(), Draft::default());
    events.iter().try_for_each(|event| decoder.event(event, &mut draft))?;
    decoder.close(&mut draft);
    draft.complete(String::new())
}
