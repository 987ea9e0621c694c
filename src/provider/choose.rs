//! Which model to talk to: the one that was named, or the first that can be found.

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;

use super::endpoint::is_loopback;
use super::{Endpoint, offered_models};
use crate::config::{Config, Facts, Provider, ToolCalls, expanded};

const OWN_KEY: &str = "BELAY_API_KEY";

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
        let speaks = |provider: &Provider| {
            settings
                .protocol
                .is_some_and(|protocol| protocol != Default::default() && provider.protocol == Some(protocol))
        };
        // At another address, `openai/gpt-oss-120b` is a model's name, and no reason to send OpenAI's key there.
        let is_meant = |provider: &Provider| {
            let is_own_model = rest.is_empty() || Facts::bundled().contains_key(rest);
            let is_hosted = provider.key_env.is_some() && provider.order.is_some();
            address.is_none() || !is_hosted || speaks(provider) || (is_own_model && settings.protocol.is_none())
        };
        // The address decides first: behind a router, `anthropic/…` is a model's name.
        let (name, model) = match config.providers.iter().find(|(_, provider)| hosts(provider)) {
            Some((name, _)) => (name.as_str(), if name == prefix { rest } else { named }),
            None if config.providers.get(prefix).is_some_and(is_meant) => (prefix, rest),
            None if address.is_some() => ("", named),
            None => {
                match in_order(config).into_iter().find(|(_, provider)| speaks(provider) && provider.order.is_some()) {
                    Some((name, _)) => (name.as_str(), named),
                    None => return Self::discover(config, named).await,
                }
            }
        };
        let mut provider = config.providers.get(name).cloned().unwrap_or_default();
        provider.overlay(Provider {
            protocol: settings.protocol,
            base_url: settings.base_url.clone(),
            ..Provider::default()
        });
        // Under /v1, Ollama speaks OpenAI's protocol.
        if name == "ollama"
            && settings.protocol.is_none()
            && address.as_ref().is_some_and(|url| url.path().trim_end_matches('/').ends_with("/v1"))
        {
            provider.protocol = Some(Default::default());
        }
        Self::at(config, name, &provider, true)?.ready(config, &provider, model).await.map(Some)
    }

    /// `[PROVIDER/]NAME`, in mid-session. No key follows to another provider.
    pub async fn switched(config: &Config, current: Option<&Self>, named: &str) -> Result<Self> {
        let (prefix, rest) = named.split_once('/').unwrap_or((named, ""));
        match (current, config.providers.get(prefix)) {
            (Some(current), _) if current.provider == prefix && !rest.is_empty() => {
                Ok(current.clone().with_model(config, rest))
            }
            (_, Some(provider)) => Self::at(config, prefix, provider, false)?.ready(config, provider, rest).await,
            (Some(current), None) => Ok(current.clone().with_model(config, named)),
            (None, None) => bail!("Write it as PROVIDER/NAME."),
        }
    }

    /// The models that could be switched to: those of this server, and of each provider with a key.
    pub async fn alternatives(config: &Config, current: Option<&Self>) -> Vec<String> {
        let mut names = Vec::new();
        if let Some(current) = current {
            names.extend(
                offered_models(current).await.into_iter().map(|model| Self { model, ..current.clone() }.label()),
            );
        }
        let keyed = in_order(config)
            .into_iter()
            .filter(|(_, provider)| provider.key_env.as_deref().and_then(variable).is_some());
        let defaults: Vec<_> = keyed
            .filter_map(|(name, provider)| Some(format!("{name}/{}", provider.default_model.as_ref()?)))
            .filter(|name| !names.contains(name))
            .collect();
        [names, defaults].concat()
    }

    fn at(config: &Config, name: &str, provider: &Provider, takes_own_key: bool) -> Result<Self> {
        let is_own = takes_own_key && (variable(OWN_KEY).is_some() || provider.key_env.is_none());
        let key_variable = if is_own { OWN_KEY.into() } else { provider.key_env.clone().unwrap_or_default() };
        let key = Some(&*key_variable).filter(|name| !name.is_empty()).and_then(variable);
        let is_plain = |key: &String| key.chars().all(|letter| letter.is_ascii_graphic());
        ensure!(key.as_ref().is_none_or(is_plain), "{key_variable} holds characters that no key has; copy it again");
        let header = |(field, value): (&String, &String)| Ok((field.parse()?, expanded(value)?.parse()?));
        Ok(Self {
            provider: name.into(),
            protocol: provider.protocol.unwrap_or_default(),
            url: parse_url(provider.base_url.as_deref().unwrap_or_default())?,
            model: String::new(),
            key,
            key_variable,
            headers: provider
                .headers
                .iter()
                .map(header)
                .collect::<Result<_>>()
                .with_context(|| format!("[providers.{name}] headers"))?,
            body: provider.body.clone().into(),
            provider_quirks: provider.quirks.clone(),
            effort: config.settings.effort,
            is_structured: config.settings.tool_calls == Some(ToolCalls::Structured),
            set: Facts::default(),
            served: Facts::default(),
            bundled: Facts::default(),
            learned_window: None,
        })
    }

    fn with_model(mut self, config: &Config, model: &str) -> Self {
        (self.model, self.learned_window) = (model.into(), None);
        let own = |name: &str| config.settings.models.get(name).cloned().unwrap_or_default();
        self.set = Facts { context_window: config.settings.context_window, ..Facts::default() }
            .or(own(&self.label()))
            .or(own(model));
        (self.served, self.bundled) = (Facts::default(), Facts::bundled_for(model));
        self
    }

    /// Sees that there is a key where one is needed, and a model.
    async fn ready(self, config: &Config, provider: &Provider, model: &str) -> Result<Self> {
        if self.key.is_none() && provider.key_env.is_some() && !is_loopback(&self.url) {
            bail!("{} needs a key: set {}.", self.provider, self.key_variable);
        }
        let model = match Some(model).filter(|model| !model.is_empty()).or(provider.default_model.as_deref()) {
            Some(model) => model.to_owned(),
            None => match &offered_models(&self).await[..] {
                [] => bail!("{} lists no model: name one with --model", self.address()),
                [first, ..] if self.is_local() => first.clone(),
                offered => bail!(
                    "name one of {}'s models with --model {0}/NAME: {}",
                    self.provider,
                    crate::text::list_some(offered, 20)
                ),
            },
        };
        Ok(self.with_model(config, &model))
    }

    /// The first provider with a key, then the first local server that has the model, or any model.
    async fn discover(config: &Config, model: &str) -> Result<Option<Self>> {
        let providers = in_order(config);
        let family = |name: &str| name.split('-').next().unwrap_or_default().to_owned();
        let has_key = |provider: &Provider| provider.key_env.as_deref().and_then(variable).is_some();
        for &(name, provider) in providers.iter().filter(|(_, provider)| provider.key_env.is_some()) {
            let default = provider.default_model.as_deref();
            if if model.is_empty() {
                has_key(provider) && default.is_some()
            } else {
                default.map(family) == Some(family(model))
            } {
                return Self::at(config, name, provider, !model.is_empty())?
                    .ready(config, provider, model)
                    .await
                    .map(Some);
            }
        }
        let mut probes = Vec::new();
        for &(name, provider) in providers.iter().filter(|(_, provider)| provider.local == Some(true)) {
            // A server that was merely found gets no key but its own.
            let endpoint = Self::at(config, name, provider, false)?;
            probes.push(tokio::spawn(async move { (offered_models(&endpoint).await, endpoint) }));
        }
        for probe in probes {
            let (offered, endpoint) = probe.await?;
            let fits =
                |name: &&String| model.is_empty() || *name == model || name.strip_suffix(":latest") == Some(model);
            if let Some(model) = offered.iter().find(fits) {
                return Ok(Some(endpoint.with_model(config, model)));
            }
        }
        if let Some((name, provider)) =
            providers.iter().find(|(_, provider)| has_key(provider)).filter(|_| model.is_empty())
        {
            return Self::at(config, name, provider, false)?.ready(config, provider, "").await.map(Some);
        }
        let known = config.providers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        ensure!(
            model.is_empty(),
            "Cannot tell who serves `{model}`. Write --model PROVIDER/NAME ({known}), or add --base-url."
        );
        Ok(None)
    }
}

fn in_order(config: &Config) -> Vec<(&String, &Provider)> {
    let mut providers: Vec<_> = config.providers.iter().collect();
    providers.sort_by_key(|(_, provider)| provider.order.unwrap_or_default());
    providers
}
