//! Providers as data: the presets, and the user's own.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::quirks::Quirks;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    #[default]
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Ollama,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    pub protocol: Option<Protocol>,
    pub base_url: Option<String>,
    /// The variable that holds its key.
    pub key_env: Option<String>,
    pub default_model: Option<String>,
    /// Looked for when no model is named.
    pub local: Option<bool>,
    /// Lower comes first in that search.
    pub order: Option<u32>,
    pub headers: BTreeMap<String, String>,
    /// Merged into every request's body.
    pub body: Map<String, Value>,
    pub quirks: Quirks,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolCalls {
    #[default]
    Native,
    /// The server constrains each reply to a JSON Schema.
    Structured,
}

impl Provider {
    pub fn overlay(&mut self, later: Self) {
        *self = Self {
            protocol: later.protocol.or(self.protocol),
            base_url: later.base_url.or(self.base_url.take()),
            key_env: later.key_env.or(self.key_env.take()),
            default_model: later.default_model.or(self.default_model.take()),
            local: later.local.or(self.local),
            order: later.order.or(self.order),
            headers: std::mem::take(&mut self.headers).into_iter().chain(later.headers).collect(),
            body: std::mem::take(&mut self.body).into_iter().chain(later.body).collect(),
            quirks: later.quirks.or(std::mem::take(&mut self.quirks)),
        };
    }
}

pub fn with_presets(own: &BTreeMap<String, Provider>) -> Result<BTreeMap<String, Provider>> {
    let presets = toml::from_str(include_str!("../../assets/providers.toml"));
    let mut all: BTreeMap<String, Provider> = presets.context("the built-in providers are damaged")?;
    for (name, provider) in own {
        let merged = all.entry(name.clone()).or_default();
        merged.overlay(provider.clone());
        ensure!(merged.base_url.is_some(), "[providers.{name}] needs a base_url");
    }
    Ok(all)
}
