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

/// A service that hosts other makers' models, at an address that depends on the account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cloud {
    Bedrock,
    Azure,
    Vertex,
}

/// The names of the variables that give what the settings leave out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Variables {
    pub base_url: Vec<String>,
    /// Besides `key_env`.
    pub key: Vec<String>,
    /// For a key that goes as a bearer token, whatever the protocol.
    pub token: Vec<String>,
    pub region: Vec<String>,
    pub resource: Vec<String>,
    pub project: Vec<String>,
}

impl Variables {
    fn or(self, other: Self) -> Self {
        let either = |own: Vec<String>, other| if own.is_empty() { other } else { own };
        Self {
            base_url: either(self.base_url, other.base_url),
            key: either(self.key, other.key),
            token: either(self.token, other.token),
            region: either(self.region, other.region),
            resource: either(self.resource, other.resource),
            project: either(self.project, other.project),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    pub protocol: Option<Protocol>,
    /// The user's choice of address.
    pub base_url: Option<String>,
    /// A preset's own `base_url`, for when neither the user nor a variable gives one.
    #[serde(skip)]
    pub preset_url: Option<String>,
    pub cloud: Option<Cloud>,
    pub region: Option<String>,
    pub resource: Option<String>,
    pub project: Option<String>,
    pub variables: Variables,
    /// A shell command that prints its key.
    pub key_command: Option<String>,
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
    /// Every variable that may hold its key.
    pub fn key_variables(&self) -> impl Iterator<Item = &String> {
        self.key_env.iter().chain(&self.variables.key).chain(&self.variables.token)
    }

    pub fn overlay(&mut self, later: Self) {
        // Where a layer names the key, no other key stands in for it.
        if later.key_env.is_some() {
            self.key_command = None;
            self.variables.key.clear();
            self.variables.token.clear();
        }
        *self = Self {
            protocol: later.protocol.or(self.protocol),
            base_url: later.base_url.or(self.base_url.take()),
            preset_url: self.preset_url.take(),
            cloud: later.cloud.or(self.cloud),
            region: later.region.or(self.region.take()),
            resource: later.resource.or(self.resource.take()),
            project: later.project.or(self.project.take()),
            variables: later.variables.or(std::mem::take(&mut self.variables)),
            key_command: later.key_command.or(self.key_command.take()),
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
    for preset in all.values_mut() {
        preset.preset_url = preset.base_url.take();
    }
    for (name, provider) in own {
        let merged = all.entry(name.clone()).or_default();
        // Such a table is whole by itself, and may be older than the preset of its name.
        if merged.cloud.is_some() && provider.base_url.is_some() && provider.key_env.is_some() {
            *merged = Provider::default();
        }
        merged.overlay(provider.clone());
        ensure!(merged.base_url.is_some() || merged.preset_url.is_some(), "[providers.{name}] needs a base_url");
    }
    Ok(all)
}
