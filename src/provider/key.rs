//! Which key goes to an address, and in which header.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use reqwest::Url;

use super::address::{Environment, gateway_of, is_vendors_own, variable};
use super::key_command::{KeyCommand, is_key};
use crate::config::{Config, Protocol, Provider};

const OWN_KEY: &str = "BELAY_API_KEY";

#[derive(Clone, Default)]
pub struct Key {
    source: Source,
    header: Header,
}

#[derive(Clone)]
enum Source {
    /// With the variable that could give one.
    Missing(Option<String>),
    Variable {
        name: String,
        value: String,
    },
    Command(Arc<KeyCommand>),
}

impl Default for Source {
    fn default() -> Self {
        Self::Missing(None)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Header {
    #[default]
    OfProtocol,
    Bearer,
    /// For what may be either an API key or a token.
    Both,
}

/// The variable whose key may go to `url`.
fn variable_for<'a>(provider: &'a Provider, url: &Url, environment: Environment) -> Option<&'a String> {
    let is_set = |name: &&String| environment(name).is_some();
    let key = provider.key_env.iter().chain(&provider.variables.key).find(is_set);
    let token = provider.variables.token.iter().find(is_set);
    match gateway_of(provider, environment) {
        // Where both are set, the token is the gateway's and the key is the vendor's. One alone is the gateway's.
        Some(gateway) if gateway.origin() == url.origin() => token.or(key),
        Some(_) if is_vendors_own(provider, url) => key.filter(|_| token.is_some()),
        _ => key.or(token),
    }
}

/// Whether the user has given this provider a key, or a way to get one.
pub fn has_key(provider: &Provider) -> bool {
    provider.key_command.is_some() || provider.key_variables().any(|name| variable(name).is_some())
}

impl Key {
    /// Runs the provider's `key_command`, if it comes to that.
    pub async fn find(config: &Config, provider: &Provider, url: &Url, takes_own_key: bool) -> Result<Self> {
        if takes_own_key && variable(OWN_KEY).is_some() {
            return Self::in_variable(provider, OWN_KEY);
        }
        if let Some(line) = &provider.key_command {
            let header = match (provider.cloud, provider.protocol) {
                (Some(_), _) => Header::Bearer,
                (None, Some(Protocol::Anthropic)) => Header::Both,
                (None, _) => Header::OfProtocol,
            };
            let command = KeyCommand::new(config, line);
            command.run().await?;
            return Ok(Self { source: Source::Command(Arc::new(command)), header });
        }
        if let Some(name) = variable_for(provider, url, &variable) {
            return Self::in_variable(provider, name);
        }
        if let Some(name) = provider.key_variables().find(|name| variable(name).is_some()) {
            let gateway = provider.variables.base_url.join(" or ");
            bail!(
                "{name} is taken for the key of {gateway}, so it is not sent to the vendor. Unset that, or set {OWN_KEY}."
            );
        }
        let wanted = provider.key_variables().next().cloned().or(takes_own_key.then(|| OWN_KEY.into()));
        Ok(Self { source: Source::Missing(wanted), ..Self::default() })
    }

    fn in_variable(provider: &Provider, name: &str) -> Result<Self> {
        let value = variable(name).unwrap_or_default();
        ensure!(is_key(&value), "{name} holds characters that no key has; copy it again");
        let tokens = &provider.variables.token;
        let takes_only_tokens = provider.key_env.is_none() && !tokens.is_empty();
        let is_token = takes_only_tokens || tokens.iter().any(|token| token == name);
        let header = if is_token { Header::Bearer } else { Header::OfProtocol };
        Ok(Self { source: Source::Variable { name: name.into(), value }, header })
    }

    pub fn is_missing(&self) -> bool {
        matches!(self.source, Source::Missing(_))
    }

    /// Where it comes from, or would.
    pub fn source(&self) -> &str {
        match &self.source {
            Source::Variable { name, .. } | Source::Missing(Some(name)) => name,
            Source::Missing(None) => "the provider's key_env",
            Source::Command(_) => "the output of key_command",
        }
    }

    fn value(&self) -> Option<String> {
        match &self.source {
            Source::Missing(_) => None,
            Source::Variable { value, .. } => Some(value.clone()),
            Source::Command(command) => Some(command.newest_key()),
        }
    }

    pub fn as_bearer(&self) -> Vec<(&'static str, String)> {
        self.value().map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
    }

    /// For a protocol that has a header of its own for API keys.
    pub fn headers(&self, own_header: &'static str) -> Vec<(&'static str, String)> {
        let mut headers = if self.header == Header::OfProtocol { Vec::new() } else { self.as_bearer() };
        if self.header != Header::Bearer {
            headers.extend(self.value().map(|key| (own_header, key)));
        }
        headers
    }

    /// Returns whether there was a way to get another.
    pub async fn renew(&self) -> Result<bool> {
        let Source::Command(command) = &self.source else { return Ok(false) };
        command.run().await?;
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::with_presets;

    #[test]
    fn a_gateways_key_and_a_vendors_each_go_to_their_own_address() {
        let providers = with_presets(&Default::default()).unwrap();
        let (vendor, gateway) = ("https://api.anthropic.com", "https://gateway.test");
        for (set, url, wanted) in [
            ("API_KEY AUTH_TOKEN", vendor, Some("API_KEY")),
            ("AUTH_TOKEN", vendor, Some("AUTH_TOKEN")),
            ("BASE_URL API_KEY", gateway, Some("API_KEY")),
            ("BASE_URL API_KEY", vendor, None),
            ("BASE_URL AUTH_TOKEN", vendor, None),
            ("BASE_URL API_KEY AUTH_TOKEN", gateway, Some("AUTH_TOKEN")),
            ("BASE_URL API_KEY AUTH_TOKEN", vendor, Some("API_KEY")),
        ] {
            let environment = |name: &str| set.contains(name.strip_prefix("ANTHROPIC_")?).then(|| gateway.to_owned());
            let chosen = variable_for(&providers["anthropic"], &url.parse().unwrap(), &environment);
            assert_eq!(chosen.and_then(|name| name.strip_prefix("ANTHROPIC_")), wanted, "{set} at {url}");
        }
    }
}
