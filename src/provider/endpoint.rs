//! One model at one address, and all that goes with each request to it.

use std::net::IpAddr;

use reqwest::Url;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::config::{Effort, Facts, Protocol};
use crate::protocol::{Image, Reply, UserTurn};

/// For a model of which nothing is known. An overflow corrects it.
pub const USUAL_WINDOW: u64 = 128_000;
/// Ollama takes memory for the whole window at once.
pub const OLLAMA_WINDOW: u64 = 32_768;

#[derive(Clone)]
pub struct Endpoint {
    /// Empty for an address that belongs to no known provider.
    pub provider: String,
    pub protocol: Protocol,
    pub url: Url,
    pub model: String,
    pub key: Option<String>,
    pub key_variable: String,
    pub headers: HeaderMap,
    pub body: Value,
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

impl Endpoint {
    pub fn facts(&self) -> Facts {
        self.set.or(self.served).or(self.bundled)
    }

    pub fn window(&self) -> u64 {
        self.facts()
            .context_window
            .map_or(if self.protocol == Protocol::Ollama { OLLAMA_WINDOW } else { USUAL_WINDOW }, u64::from)
    }

    /// Unless the user sets it, this leaves most of the window to the prompt.
    pub fn most_output(&self) -> u64 {
        let window = self.learned_window.unwrap_or(self.window());
        let usual = self.facts().max_output.map_or(16_000, u64::from).min(32_000).min((window / 5).max(1024));
        self.set.max_output.map_or(usual, u64::from)
    }

    pub fn images_of<'a>(&self, turn: &'a UserTurn) -> &'a [Image] {
        if self.facts().images == Some(true) { &turn.images } else { &[] }
    }

    pub fn label(&self) -> String {
        if self.provider.is_empty() { self.model.clone() } else { format!("{}/{}", self.provider, self.model) }
    }

    /// Without a password or a query, so that it is fit to show.
    pub fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path().trim_end_matches('/'))
    }

    pub fn origin(&self) -> String {
        format!("{:?} {} {}", self.protocol, self.url.host_str().unwrap_or_default(), self.label())
    }

    pub fn made(&self, reply: &Reply) -> bool {
        reply.origin == self.origin()
    }

    pub fn is_local(&self) -> bool {
        is_loopback(&self.url) || self.url.scheme() == "http"
    }

    pub fn join(&self, path: &str) -> String {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        url.into()
    }

    /// For SDKs whose base address has no version; one that the user added is not doubled.
    pub fn join_versioned(&self, version: &str, path: &str) -> String {
        if self.address().ends_with(version) { self.join(path) } else { self.join(&format!("{version}/{path}")) }
    }
}
