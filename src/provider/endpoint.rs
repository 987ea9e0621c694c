//! Which model to talk to: the one that was named, or the first that can be found.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use serde_json::Value;

use super::{http_client, list};
use crate::config::{Config, Protocol, Provider};
use crate::protocol::Reply;

const OWN_KEY: &str = "BELAY_API_KEY";
const PROBE_TIMEOUT: Duration = Duration::from_millis(700);

pub struct Endpoint {
    /// Empty for an address that belongs to no known provider.
    pub provider: String,
    pub protocol: Protocol,
    pub url: Url,
    pub model: String,
    pub key: Option<String>,
    pub key_variable: String,
    pub most_output: u64,
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.with_context(|| format!("`{text}` is not an address; write it like http://127.0.0.1:8080/v1"))
}

impl Endpoint {
    /// `None` when no model is named and none can be found.
    pub async fn choose(config: &Config) -> Result<Option<Self>> {
        let settings = &config.settings;
        let named = settings.model.as_deref().unwrap_or_default();
        let (prefix, rest) = named.split_once('/').unwrap_or((named, ""));
        let address = settings.base_url.as_deref().map(parse_url).transpose()?;
        let hosts = |provider: &Provider| {
            let own = provider.base_url.as_deref().and_then(|url| Url::parse(url).ok());
            own.zip(address.as_ref()).is_some_and(|(own, address)| own.origin() == address.origin())
        };
        // The address decides first: behind a router, `anthropic/…` is a model's name.
        let (name, model) = match config.providers.iter().find(|(_, provider)| hosts(provider)) {
            Some((name, _)) => (name.as_str(), if name == prefix { rest } else { named }),
            None if config.providers.contains_key(prefix) => (prefix, rest),
            None if address.is_some() => ("", named),
            None => return Self::discover(config, named).await,
        };
        let mut provider = config.providers.get(name).cloned().unwrap_or_default();
        provider.overlay(Provider {
            protocol: settings.protocol,
            base_url: settings.base_url.clone(),
            ..Provider::default()
        });
        let mut endpoint = Self::at(name, &provider, model)?;
        if endpoint.key.is_none() && provider.key_env.is_some() && address.is_none_or(|url| !is_loopback(&url)) {
            bail!("{} needs a key: set {} (or {OWN_KEY}).", endpoint.label(), endpoint.key_variable);
        }
        if endpoint.model.is_empty() {
            let offered = endpoint.offered_models().await.into_iter().next();
            endpoint.model =
                offered.with_context(|| format!("{} lists no model: name one with --model", endpoint.address()))?;
        }
        Ok(Some(endpoint))
    }

    pub fn at(name: &str, provider: &Provider, model: &str) -> Result<Self> {
        let usual = provider.key_env.as_deref().filter(|_| variable(OWN_KEY).is_none());
        let key_variable = usual.unwrap_or(OWN_KEY).to_owned();
        let key = variable(&key_variable);
        let is_plain = |key: &String| key.chars().all(|letter| letter.is_ascii_graphic());
        ensure!(key.as_ref().is_none_or(is_plain), "{key_variable} holds characters that no key has; copy it again");
        let model = if model.is_empty() { provider.default_model.as_deref().unwrap_or_default() } else { model };
        Ok(Self {
            provider: name.into(),
            protocol: provider.protocol.unwrap_or_default(),
            url: parse_url(provider.base_url.as_deref().unwrap_or_default())?,
            model: model.into(),
            key,
            key_variable,
            most_output: 16_000,
        })
    }

    /// The first provider with a key, then the first local server that has the model, or any model.
    async fn discover(config: &Config, model: &str) -> Result<Option<Self>> {
        let mut providers: Vec<_> = config.providers.iter().collect();
        providers.sort_by_key(|(_, provider)| provider.order.unwrap_or_default());
        let family = |name: &str| name.split('-').next().unwrap_or_default().to_owned();
        for &(name, provider) in &providers {
            let key = provider.key_env.as_deref().and_then(variable);
            let Some(default) = provider.default_model.as_deref() else { continue };
            if model.is_empty() && key.is_some() {
                return Ok(Some(Self { key, ..Self::at(name, provider, default)? }));
            }
            if let Some(wanted) =
                provider.key_env.as_ref().filter(|_| !model.is_empty() && family(default) == family(model))
            {
                let endpoint = Self::at(name, provider, model)?;
                ensure!(endpoint.key.is_some(), "{} needs a key: set {wanted} (or {OWN_KEY}).", endpoint.label());
                return Ok(Some(endpoint));
            }
        }
        let mut probes = Vec::new();
        for (name, provider) in providers.into_iter().filter(|(_, provider)| provider.local == Some(true)) {
            // A server that was merely found gets no key.
            let endpoint = Self { key: None, ..Self::at(name, provider, model)? };
            probes.push(tokio::spawn(async move { (endpoint.offered_models().await, endpoint) }));
        }
        for probe in probes {
            let (offered, endpoint) = probe.await?;
            let fits = |name: &String| model.is_empty() || name == model || name.strip_suffix(":latest") == Some(model);
            if let Some(model) = offered.into_iter().find(fits) {
                return Ok(Some(Self { model, ..endpoint }));
            }
        }
        let known = config.providers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        ensure!(
            model.is_empty(),
            "Cannot tell who serves `{model}`. Write --model PROVIDER/NAME ({known}), or add --base-url."
        );
        Ok(None)
    }

    async fn offered_models(&self) -> Vec<String> {
        let listing = async {
            let mut get = http_client(&self.url).ok()?.get(self.join_versioned("v1", "models")).timeout(PROBE_TIMEOUT);
            for (name, value) in super::adapter(self.protocol).headers(self) {
                get = get.header(name, value);
            }
            serde_json::from_slice::<Value>(&get.send().await.ok()?.bytes().await.ok()?).ok()
        };
        let listing = listing.await.unwrap_or_default();
        let names = list(&listing["data"]).iter().filter_map(|model| model["id"].as_str());
        names.filter(|name| !name.contains("embed")).map(String::from).collect()
    }

    pub fn label(&self) -> String {
        if self.provider.is_empty() { self.model.clone() } else { format!("{}/{}", self.provider, self.model) }
    }

    /// Without a password or a query, so that it is fit to show.
    pub fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path().trim_end_matches('/'))
    }

    pub fn origin(&self) -> String {
        format!("{:?} {} {}", self.protocol, self.url.host_str().unwrap_or_default(), self.model)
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
