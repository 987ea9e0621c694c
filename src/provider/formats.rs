//! Which adapter speaks which protocol.

use reqwest::header::{HeaderMap, HeaderName};

use super::{Adapter, Endpoint, anthropic, chat, gemini, ollama, responses};
use crate::config::Protocol;

pub fn adapter_for(protocol: Protocol) -> &'static dyn Adapter {
    match protocol {
        Protocol::OpenaiChat => &chat::Chat,
        Protocol::OpenaiResponses => &responses::Responses,
        Protocol::Anthropic => &anthropic::Anthropic,
        Protocol::Gemini => &gemini::Gemini,
        Protocol::Ollama => &ollama::Ollama,
    }
}

/// The headers of every request to `endpoint`. The user's own replace those of the format.
pub fn headers_for(endpoint: &Endpoint) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in adapter_for(endpoint.protocol).headers(endpoint) {
        if let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.parse()) {
            headers.append(name, value);
        }
    }
    headers.extend(endpoint.headers.clone());
    headers
}

/// The reply that a whole stream of events makes.
#[cfg(test)]
pub fn decode(protocol: Protocol, events: &[serde_json::Value]) -> Result<super::Completion, super::Failure> {
    let mut decoder = adapter_for(protocol).decoder();
    let mut partial = super::PartialReply::default();
    for event in events {
        decoder.event(event, &mut partial)?;
    }
    decoder.close(&mut partial);
    partial.complete(String::new())
}
