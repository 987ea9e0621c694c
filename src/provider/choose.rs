//! Which model to talk to: the one that was named, or the first that can be found.

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;

use super::address::{address_of, gateway_of, parse_url, variable};
use super::endpoint::is_loopback;
use super::key::{Key, has_key};
use super::{Endpoint, offered_models};
use crate::config::{Cloud, Config, Facts, Protocol, Provider, ToolCalls, expanded};
use crate::threads;

impl Endpoint {
    /// `None` when no model is named and none can be found.
    pub async fn choose(config: &Config) -> Result<Option<Self>> {
        let settings = &config.settings;
        let named = settings.model.as_deref().unwrap_or_default();
        let (prefix, rest) = named.split_once('/').unwrap_or((named, ""));
        let address = settings.base_url.as_deref().map(parse_url).transpose()?;
        let hosts = |(name, provider): &(&String, &Provider)| {
            let own = match provider.cloud {
                // `--base-url` comes before a variable, so that has no say in whose address this is.
                None => address_of(name, provider, &|_| None).ok(),
                // A cloud has several APIs on one host, and only the prefix tells which is meant.
                Some(_) => address_of(name, provider, &variable).ok().filter(|_| *name == prefix),
            };
            own.zip(address.as_ref()).is_some_and(|(own, address)| own.origin() == address.origin())
        };
        // Nearly every server speaks `openai-chat`, so that one points to no provider.
        let protocol = settings.protocol.filter(|&protocol| protocol != Protocol::OpenaiChat);
        let speaks = |provider: &Provider| protocol.is_some() && provider.protocol == protocol;
        // At another address, `openai/gpt-oss-120b` is a model's name, and no reason to send OpenAI's key there.
        let is_meant = |provider: &Provider| {
            if address.is_some() && provider.cloud.is_some() {
                // Routers name their models `azure/…` and `bedrock/…`.
                return speaks(provider) && has_key(provider);
            }
            let is_own_model = rest.is_empty() || Facts::bundled().contains_key(rest);
            let is_hosted = provider.key_env.is_some() && provider.order.is_some();
            address.is_none() || !is_hosted || speaks(provider) || (is_own_model && settings.protocol.is_none())
        };
        // The address decides first: behind a router, `anthropic/…` is a model's name.
        let (name, model) = match config.providers.iter().find(hosts) {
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
        Self::at(config, name, &provider, true).await?.ready(config, &provider, model).await.map(Some)
    }

    /// `[PROVIDER/]NAME`, in mid-session. No key follows to another provider.
    pub async fn switched(config: &Config, current: Option<&Self>, named: &str) -> Result<Self> {
        let (prefix, rest) = named.split_once('/').unwrap_or((named, ""));
        match (current, config.providers.get(prefix)) {
            (Some(current), _) if current.provider == prefix && !rest.is_empty() => {
                Ok(current.clone().with_model(config, rest))
            }
            (_, Some(provider)) => Self::at(config, prefix, provider, false).await?.ready(config, provider, rest).await,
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
        let keyed = in_order(config).into_iter().filter(|(name, provider)| is_set_up(name, provider));
        let defaults: Vec<_> = keyed
            .filter_map(|(name, provider)| Some(format!("{name}/{}", provider.default_model.as_ref()?)))
            .filter(|name| !names.contains(name))
            .collect();
        [names, defaults].concat()
    }

    /// `is_first` says that the user has named it at the start, so that the flags and `BELAY_API_KEY` are for it.
    async fn at(config: &Config, name: &str, provider: &Provider, is_first: bool) -> Result<Self> {
        let url = address_of(name, provider, &variable)?;
        let key = Key::find(config, provider, &url, is_first).await?;
        let own_table = config.settings.providers.get(name);
        let is_protocol_set =
            (is_first && config.settings.protocol.is_some()) || own_table.is_some_and(|own| own.protocol.is_some());
        let mut protocol = provider.protocol.unwrap_or_default();
        // Under /v1, Ollama speaks OpenAI's protocol.
        if name == "ollama" && !is_protocol_set && url.path().trim_end_matches('/').ends_with("/v1") {
            protocol = Protocol::OpenaiChat;
        }
        // A preset's quirks are those of the vendor's own service.
        let is_gateway = is_gateway(provider, &url);
        let quirks = if is_gateway { own_table.map(|own| &own.quirks) } else { Some(&provider.quirks) };
        let header = |(field, value): (&String, &String)| Ok((field.parse()?, expanded(value)?.parse()?));
        Ok(Self {
            provider: name.into(),
            protocol,
            protocol_follows_model: protocol == Protocol::OpenaiResponses && !is_protocol_set && is_gateway,
            url,
            model: String::new(),
            key,
            cloud: provider.cloud,
            headers: provider
                .headers
                .iter()
                .map(header)
                .collect::<Result<_>>()
                .with_context(|| format!("[providers.{name}] headers"))?,
            body: provider.body.clone().into(),
            provider_quirks: quirks.cloned().unwrap_or_default(),
            effort: config.settings.effort,
            is_structured: config.settings.tool_calls == Some(ToolCalls::Structured),
            set: Facts::default(),
            served: Facts::default(),
            bundled: Facts::default(),
            learned_window: None,
        })
    }

    fn with_model(mut self, config: &Config, model: &str) -> Self {
        self.model = model.into();
        self.learned_window = None;
        if self.protocol_follows_model {
            let is_openais_own = model.starts_with("gpt-") && !model.starts_with("gpt-oss");
            self.protocol = if is_openais_own { Protocol::OpenaiResponses } else { Protocol::OpenaiChat };
        }
        let own = |name: &str| config.settings.models.get(name).cloned().unwrap_or_default();
        self.set = Facts { context_window: config.settings.context_window, ..Facts::default() }
            .or(own(&self.label()))
            .or(own(model));
        self.served = Facts::default();
        self.bundled = Facts::bundled_for(makers_name(self.cloud, model));
        self
    }

    /// Sees that there is a key where one is needed, and a model.
    async fn ready(self, config: &Config, provider: &Provider, model: &str) -> Result<Self> {
        let is_gateway = is_gateway(provider, &self.url);
        let needs_key = provider.key_variables().next().is_some() && !is_gateway && !is_loopback(&self.url);
        if needs_key && self.key.is_missing() {
            let name = &self.provider;
            let source = self.key.source();
            ensure!(self.cloud.is_some(), "{name} needs a key: set {source}.");
            bail!("{name} needs a key: set {source}, or `key_command` under [providers.{name}] in the settings.");
        }
        let default = provider.default_model.as_ref();
        if !model.is_empty() {
            return Ok(self.with_model(config, model));
        }
        // A gateway need not have the vendor's model.
        let offered = if default.is_none() || is_gateway { offered_models(&self).await } else { Vec::new() };
        let model = match (default, &offered[..]) {
            (Some(default), _) if offered.is_empty() || offered.contains(default) => default,
            (_, []) if self.cloud == Some(Cloud::Azure) => {
                bail!("name your deployment: --model {}/NAME", self.provider)
            }
            (_, []) => bail!("{} lists no model: name one with --model", self.address()),
            (_, [first, ..]) if self.is_local() => first,
            _ => bail!(
                "name one of {}'s models with --model {0}/NAME: {}",
                self.provider,
                crate::text::list_some(&offered, 20)
            ),
        };
        Ok(self.with_model(config, model))
    }

    /// The first provider with a key; then the first local server that has the model, or any model; then a gateway.
    async fn discover(config: &Config, model: &str) -> Result<Option<Self>> {
        let providers = in_order(config);
        let take = async |name: &str, provider: &Provider| {
            let mut provider = provider.clone();
            if provider.protocol == Some(Protocol::OpenaiResponses) {
                provider.protocol = config.settings.protocol.or(provider.protocol);
            }
            Self::at(config, name, &provider, !model.is_empty()).await?.ready(config, &provider, model).await.map(Some)
        };
        let mut gateways = providers.clone();
        gateways.retain(|(_, provider)| provider.base_url.is_none() && gateway_of(provider, &variable).is_some());
        let family = |name: &str| name.split('-').next().unwrap_or_default().to_owned();
        let mut makers = providers.clone();
        makers.retain(|(_, provider)| {
            let takes_key = provider.key_command.is_some() || provider.key_variables().next().is_some();
            let fits = |default: &str| model.is_empty() || family(default) == family(model);
            takes_key && provider.default_model.as_deref().is_some_and(fits)
        });
        // Taking a named model's maker without its key leads to the advice to set that key.
        let keyless = makers.first().filter(|_| !model.is_empty() && gateways.is_empty());
        if let Some((name, provider)) = makers.iter().find(|(name, provider)| is_set_up(name, provider)).or(keyless) {
            return take(name, provider).await;
        }
        if let Some(endpoint) = Self::find_local(config, model).await? {
            return Ok(Some(endpoint));
        }
        let keyed = providers.iter().find(|(_, provider)| model.is_empty() && has_key(provider));
        // Of two gateways, OpenAI's is the likelier to have another maker's model.
        let gateway = gateways.iter().min_by_key(|(name, provider)| (!has_key(provider), *name != "openai"));
        if let Some((name, provider)) = keyed.or(gateway) {
            return take(name, provider).await;
        }
        let known = config.providers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        ensure!(
            model.is_empty(),
            "Cannot tell who serves `{model}`. Write --model PROVIDER/NAME ({known}), or add --base-url."
        );
        Ok(None)
    }

    async fn find_local(config: &Config, model: &str) -> Result<Option<Self>> {
        let mut probes = Vec::new();
        for (name, provider) in in_order(config).into_iter().filter(|(_, provider)| provider.local == Some(true)) {
            // A server that was merely found gets no key but its own.
            let endpoint = Self::at(config, name, provider, false).await?;
            probes.push(threads::spawn_task(async move { (offered_models(&endpoint).await, endpoint) }));
        }
        for probe in probes {
            let (offered, endpoint) = probe.await?;
            let fits =
                |name: &&String| model.is_empty() || *name == model || name.strip_suffix(":latest") == Some(model);
            if let Some(model) = offered.iter().find(fits) {
                return Ok(Some(endpoint.with_model(config, model)));
            }
        }
        Ok(None)
    }
}

fn is_gateway(provider: &Provider, url: &Url) -> bool {
    gateway_of(provider, &variable).is_some_and(|gateway| gateway.origin() == url.origin())
}

/// A cloud's key is often set for other programs, so it counts only beside a whole address.
fn is_set_up(name: &str, provider: &Provider) -> bool {
    has_key(provider) && (provider.cloud.is_none() || address_of(name, provider, &variable).is_ok())
}

/// The name that the model has in the built-in table.
fn makers_name(cloud: Option<Cloud>, model: &str) -> &str {
    match cloud {
        Some(Cloud::Bedrock) => {
            let named = ["anthropic.", "openai."].iter().find_map(|maker| model.split_once(maker));
            named.map_or(model, |(_, name)| name)
        }
        Some(Cloud::Vertex) => model.split_once('@').map_or(model, |(name, _)| name),
        _ => model,
    }
}

fn in_order(config: &Config) -> Vec<(&String, &Provider)> {
    let mut providers: Vec<_> = config.providers.iter().collect();
    providers.sort_by_key(|(_, provider)| provider.order.unwrap_or_default());
    providers
}
