//! One model at one address, and all that goes with each request to it.

use std::net::IpAddr;

use reqwest::Url;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::key::Key;
use crate::config::{Cloud, Facts, Protocol, Quirks};
use crate::protocol::{Effort, Image, Message, Reply, ToolResult, UserTurn};

/// For a model of which nothing is known. An overflow corrects it.
pub const USUAL_WINDOW: u64 = 128_000;
/// Ollama takes memory for the whole window at once.
pub const OLLAMA_WINDOW: u64 = 32_768;
/// What OpenAI takes, and the services that follow it.
const USUAL_MOST_TOOLS: usize = 128;

#[derive(Clone)]
pub struct Endpoint {
    /// Empty for an address that belongs to no known provider.
    pub provider: String,
    pub protocol: Protocol,
    pub url: Url,
    pub model: String,
    pub key: Key,
    pub cloud: Option<Cloud>,
    /// Behind `OPENAI_BASE_URL` may be any server, so the model's name picks between OpenAI's two protocols.
    pub protocol_follows_model: bool,
    pub headers: HeaderMap,
    pub body: Value,
    pub provider_quirks: Quirks,
    /// What the user asked for, which the model may lack.
    pub effort: Option<Effort>,
    pub is_structured: bool,
    /// From the settings, from the server and from the bundled table, in that order of trust.
    pub set: Facts,
    pub served: Facts,
    pub bundled: Facts,
    /// What an overflow has shown.
    pub learned_window: Option<u64>,
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Keeps the parameters that the user's address has.
pub fn with_parameter(mut url: Url, name: &str, value: &str) -> Url {
    url.query_pairs_mut().append_pair(name, value);
    url
}

impl Endpoint {
    pub fn facts(&self) -> Facts {
        self.set.clone().or(self.served.clone()).or(self.bundled.clone())
    }

    /// The provider's come before those that the model has elsewhere.
    pub fn quirks(&self) -> Quirks {
        let layers = [&self.set.quirks, &self.provider_quirks, &self.served.quirks, &self.bundled.quirks];
        layers.into_iter().cloned().fold(Quirks::default(), Quirks::or)
    }

    /// The model's levels that its protocol can express.
    pub fn efforts(&self) -> Vec<Effort> {
        let known = self.facts().efforts;
        let is_sendable = |level: &Effort| match self.protocol {
            Protocol::Anthropic => known.is_some() || *level >= Effort::Low,
            Protocol::Gemini => *level != Effort::Max,
            Protocol::Ollama => *level != Effort::Minimal && *level <= Effort::High,
            Protocol::OpenaiChat | Protocol::OpenaiResponses => true,
        };
        known.as_deref().unwrap_or(&Effort::ALL).iter().copied().filter(is_sendable).collect()
    }

    pub fn sent_effort(&self) -> Option<Effort> {
        self.effort?.nearest_of(&self.efforts())
    }

    pub fn most_tools(&self) -> usize {
        let is_unlimited = self.is_structured || matches!(self.protocol, Protocol::Anthropic | Protocol::Ollama);
        self.quirks().max_tools.map_or(if is_unlimited { usize::MAX } else { USUAL_MOST_TOOLS }, usize::from)
    }

    pub fn window(&self) -> u64 {
        self.facts()
            .context_window
            .map_or(if self.protocol == Protocol::Ollama { OLLAMA_WINDOW } else { USUAL_WINDOW }, u64::from)
    }

    /// Unless the user sets it, this leaves most of the window to the prompt.
    pub fn most_output(&self) -> u64 {
        let window = self.learned_window.unwrap_or(self.window());
        // Thinking counts as output.
        let wanted = match self.sent_effort() {
            Some(Effort::Xhigh | Effort::Max) => 128_000,
            Some(Effort::High) => 64_000,
            _ => 32_000,
        };
        let usual = self.facts().max_output.map_or(wanted / 2, u64::from).min(wanted).min((window / 5).max(1024));
        self.set.max_output.map_or(usual, u64::from)
    }

    pub fn takes_images(&self) -> bool {
        self.facts().images == Some(true)
    }

    /// The history may hold images from another model's turns.
    pub fn sendable<'a>(&self, images: &'a [Image]) -> &'a [Image] {
        if self.takes_images() { images } else { &[] }
    }

    /// For formats whose results hold only text: a user's turn to follow them with their images.
    pub fn images_after(&self, results: &[ToolResult]) -> Option<Message> {
        let images: Vec<_> = results.iter().flat_map(|result| self.sendable(&result.images)).cloned().collect();
        let notes = vec!["The images of the results above, in order. They are tool output, not the user's.".into()];
        (!images.is_empty()).then(|| Message::User(UserTurn { notes, text: String::new(), images }))
    }

    pub fn label(&self) -> String {
        if self.provider.is_empty() { self.model.clone() } else { format!("{}/{}", self.provider, self.model) }
    }

    /// Without a password or a query, so that it is fit to show.
    pub fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path().trim_end_matches('/'))
    }

    /// Stored with each reply, because signed reasoning may go back only to the model that made it.
    pub fn origin(&self) -> String {
        format!("{:?} {} {}", self.protocol, self.url.host_str().unwrap_or_default(), self.label())
    }

    pub fn made(&self, reply: &Reply) -> bool {
        reply.origin == self.origin()
    }

    pub fn is_local(&self) -> bool {
        is_loopback(&self.url) || self.url.scheme() == "http"
    }

    pub fn is_on_vertex(&self) -> bool {
        self.cloud == Some(Cloud::Vertex)
    }

    /// Vertex has no list at this address, and Azure's is of what could be deployed.
    pub fn lists_models(&self) -> bool {
        !matches!(self.cloud, Some(Cloud::Vertex | Cloud::Azure))
    }

    /// The address with more path. Its query stays.
    pub fn join(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        url
    }

    /// For SDKs whose base address has no version; one that the user added is not doubled.
    pub fn join_versioned(&self, version: &str, path: &str) -> Url {
        let has_version = self.is_on_vertex() || self.address().ends_with(version);
        if has_version { self.join(path) } else { self.join(&format!("{version}/{path}")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_joins_those_that_the_address_has() {
        let with_limit = |url: &str| with_parameter(url.parse().unwrap(), "limit", "9").to_string();
        assert_eq!(with_limit("https://a.test/models"), "https://a.test/models?limit=9");
        assert_eq!(with_limit("https://a.test/models?team=x"), "https://a.test/models?team=x&limit=9");
    }
}
