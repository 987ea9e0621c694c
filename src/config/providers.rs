//! Providers as data: the presets, and the user's own.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolCalls {
    #[default]
    Native,
    /// The server constrains each reply to a JSON Schema.
    Structured,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// What is known of a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Facts {
    pub context_window: Option<NonZeroU64>,
    pub max_output: Option<NonZeroU64>,
    pub price: Option<Price>,
    pub images: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Rate,
    pub output: Rate,
    pub cache_read: Option<Rate>,
    pub cache_write: Option<Rate>,
}

/// US dollars a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Rate(pub f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<Self, Self::Error> {
        (0.0..1e6)
            .contains(&rate)
            .then_some(Self(rate))
            .ok_or("expected a price of 0 or more, in dollars a million tokens")
    }
}

impl Facts {
    pub fn or(self, other: Self) -> Self {
        Self {
            context_window: self.context_window.or(other.context_window),
            max_output: self.max_output.or(other.max_output),
            price: self.price.or(other.price),
            images: self.images.or(other.images),
        }
    }

    pub fn bundled() -> BTreeMap<String, Self> {
        toml::from_str(include_str!("../../assets/models.toml")).unwrap_or_default()
    }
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
