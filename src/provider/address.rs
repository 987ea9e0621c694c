//! Where a provider is: at the settings' address, at that of its vendor's variable, or at the preset's.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use anyhow::{Context, Result, ensure};
use reqwest::Url;

use crate::config::{Cloud, Protocol, Provider};

const OLLAMA_PORT: u16 = 11434;

/// Gives a variable's value, unless it is unset or blank.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.with_context(|| format!("`{text}` is not an address; write it like http://127.0.0.1:8080/v1"))
}

pub fn address_of(name: &str, provider: &Provider, environment: Environment) -> Result<Url> {
    let chosen = match &provider.base_url {
        Some(text) => Some(parse_url(text)?),
        None => in_variable(provider, environment)?,
    };
    let parts = Parts { name, provider, environment };
    if provider.cloud == Some(Cloud::Vertex) {
        return parts.vertex_address(chosen);
    }
    let mut url = chosen.map_or_else(|| parts.preset_address(), Ok)?;
    // Azure's portal shows a resource's address without the API's path.
    if provider.cloud == Some(Cloud::Azure) && matches!(url.path().trim_end_matches('/'), "" | "/openai") {
        url.set_path(if provider.protocol == Some(Protocol::Anthropic) { "anthropic" } else { "openai/v1" });
    }
    Ok(url)
}

/// The address that a variable puts in the place of a vendor's own service.
pub fn gateway_of(provider: &Provider, environment: Environment) -> Option<Url> {
    let url = in_variable(provider, environment).ok()??;
    let is_vendor = provider.cloud.is_none() && provider.key_env.is_some();
    (is_vendor && !is_vendors_own(provider, &url)).then_some(url)
}

pub fn is_vendors_own(provider: &Provider, url: &Url) -> bool {
    let own = provider.preset_url.as_deref().and_then(|own| Url::parse(own).ok());
    own.is_some_and(|own| own.origin() == url.origin())
}

fn in_variable(provider: &Provider, environment: Environment) -> Result<Option<Url>> {
    let mut names = provider.variables.base_url.iter();
    let Some((name, value)) = names.find_map(|name| Some((name, environment(name)?))) else { return Ok(None) };
    let text = if name == "OLLAMA_HOST" { ollama_address(&value) } else { value };
    parse_url(&text).with_context(|| name.clone()).map(Some)
}

/// Ollama's variable may leave out the scheme, the host or the port, and its server reads it too.
fn ollama_address(value: &str) -> String {
    let value = value.trim_matches(['"', '\'']);
    let (scheme, rest) = value.split_once("://").map_or((None, value), |(scheme, rest)| (Some(scheme), rest));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !port.contains([']', '@']) && authority.parse::<Ipv6Addr>().is_err() => (host, port),
        _ => (authority, ""),
    };
    // A server that listens on every address is reached on loopback.
    let host = match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V6(address)) if address.is_unspecified() => format!("[{}]", Ipv6Addr::LOCALHOST),
        Ok(IpAddr::V6(address)) => format!("[{address}]"),
        Ok(IpAddr::V4(Ipv4Addr::UNSPECIFIED)) => Ipv4Addr::LOCALHOST.to_string(),
        _ if host.is_empty() => Ipv4Addr::LOCALHOST.to_string(),
        _ => host.to_owned(),
    };
    match (scheme, port) {
        (None, "") => format!("http://{host}:{OLLAMA_PORT}/{path}"),
        (Some(scheme), "") => format!("{scheme}://{host}/{path}"),
        _ => format!("{}://{host}:{port}/{path}", scheme.unwrap_or("http")),
    }
}

/// The parts of a cloud's address.
struct Parts<'a> {
    name: &'a str,
    provider: &'a Provider,
    environment: Environment<'a>,
}

impl Parts<'_> {
    fn part(&self, field: &str, set: Option<&String>, variables: &[String]) -> Result<String> {
        let name = self.name;
        let value = set.cloned().or_else(|| variables.iter().find_map(|variable| (self.environment)(variable)));
        let value = value.with_context(|| {
            let variable = variables.first().map_or(String::new(), |variable| format!("{variable}, or "));
            format!("{name} needs a {field}: set {variable}`{field}` under [providers.{name}] in the settings.")
        })?;
        // Any other sign could lead the key to another host. Only a project stays out of the host's name.
        let signs = if field == "project" { "-.:" } else { "-" };
        let is_name =
            !value.is_empty() && value.chars().all(|sign| sign.is_ascii_alphanumeric() || signs.contains(sign));
        ensure!(
            is_name,
            "`{value}` cannot be the {field} of {name}: give only its name, in letters, digits and dashes."
        );
        Ok(value)
    }

    fn region(&self) -> Result<String> {
        self.part("region", self.provider.region.as_ref(), &self.provider.variables.region)
    }

    fn preset_address(&self) -> Result<Url> {
        let provider = self.provider;
        let mut text = provider.preset_url.clone().unwrap_or_default();
        if text.contains("{region}") {
            text = text.replace("{region}", &self.region()?);
        }
        if text.contains("{resource}") {
            let resource = self.part("resource", provider.resource.as_ref(), &provider.variables.resource)?;
            text = text.replace("{resource}", &resource);
        }
        parse_url(&text)
    }

    /// Up to the publisher. What a chosen address has of that path already is not added again.
    fn vertex_address(&self, chosen: Option<Url>) -> Result<Url> {
        let provider = self.provider;
        let is_claude = provider.protocol == Some(Protocol::Anthropic);
        // An API key belongs to a project. With a token, the address has to name one.
        let names_project = is_claude || provider.key_command.is_some();
        let mut url = match chosen {
            Some(url) => url,
            None if names_project => parse_url(&vertex_origin(&self.region()?))?,
            None => self.preset_address()?,
        };
        let mut path = url.path().trim_end_matches('/').to_owned();
        if !path.split('/').any(|step| step.starts_with("v1")) {
            path.push_str(if is_claude { "/v1" } else { "/v1beta1" });
        }
        if names_project && !path.contains("/projects/") {
            let project = self.part("project", provider.project.as_ref(), &provider.variables.project)?;
            path.push_str(&format!("/projects/{project}/locations/{}", self.region()?));
        }
        if !path.contains("/publishers/") {
            path.push_str(if is_claude { "/publishers/anthropic" } else { "/publishers/google" });
        }
        url.set_path(&path);
        Ok(url)
    }
}

fn vertex_origin(region: &str) -> String {
    match region {
        "global" => "https://aiplatform.googleapis.com".into(),
        "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com"),
        _ => format!("https://{region}-aiplatform.googleapis.com"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::with_presets;

    /// The address or the error. `variables` is like `A=1 B=2`.
    fn resolved(name: &str, table: &str, variables: &str) -> String {
        let providers = with_presets(&[(name.to_owned(), toml::from_str(table).unwrap())].into()).unwrap();
        let environment = |wanted: &str| {
            let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|(name, _)| *name == wanted).map(|(_, value)| value.to_owned())
        };
        match address_of(name, &providers[name], &environment) {
            Ok(url) => url.as_str().trim_end_matches('/').into(),
            Err(error) => format!("{error:#}"),
        }
    }

    #[test]
    fn the_settings_come_before_a_variable_and_that_before_the_preset() {
        let variable = "OPENAI_BASE_URL=https://gateway.test/v1/";
        assert_eq!(resolved("openai", "", ""), "https://api.openai.com/v1");
        assert_eq!(resolved("openai", "", variable), "https://gateway.test/v1");
        assert_eq!(resolved("openai", "base_url = 'https://own.test'", variable), "https://own.test");
        assert!(
            resolved("openai", "", "OPENAI_BASE_URL=gateway.test")
                .starts_with("OPENAI_BASE_URL: `gateway.test` is not")
        );
    }

    #[test]
    fn ollamas_variable_has_many_shapes() {
        for (value, wanted) in [
            ("box", "http://box:11434"),
            ("\"box:99\"", "http://box:99"),
            (":99", "http://127.0.0.1:99"),
            ("0.0.0.0", "http://127.0.0.1:11434"),
            ("http://0.0.0.0:99/", "http://127.0.0.1:99"),
            ("http://box", "http://box"),
            ("https://box/llm/", "https://box/llm"),
            ("https://me:word@box", "https://me:word@box"),
            ("box/llm", "http://box:11434/llm"),
            ("[::]:99", "http://[::1]:99"),
            ("::1", "http://[::1]:11434"),
            ("[2001:db8::1]/", "http://[2001:db8::1]:11434"),
        ] {
            assert_eq!(resolved("ollama", "", &format!("OLLAMA_HOST={value}")), wanted);
        }
        assert!(resolved("ollama", "", "OLLAMA_HOST=box:port").starts_with("OLLAMA_HOST: "));
    }

    #[test]
    fn a_clouds_address_is_made_of_its_parts() {
        for (name, table, variables, wanted) in [
            ("bedrock", "", "AWS_DEFAULT_REGION=eu-west-1", "https://bedrock-mantle.eu-west-1.api.aws/anthropic"),
            ("bedrock-openai", "region = 'a'", "AWS_REGION=b", "https://bedrock-mantle.a.api.aws/openai/v1"),
            ("azure", "resource = 'r'", "", "https://r.openai.azure.com/openai/v1"),
            ("azure", "", "AZURE_OPENAI_ENDPOINT=https://r.test/", "https://r.test/openai/v1"),
            ("azure-claude", "", "ANTHROPIC_FOUNDRY_RESOURCE=r", "https://r.services.ai.azure.com/anthropic"),
            ("vertex", "", "GOOGLE_CLOUD_PROJECT=p", "https://aiplatform.googleapis.com/v1beta1/publishers/google"),
            (
                "vertex",
                "key_command = 'token'",
                "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=us-east5",
                "https://us-east5-aiplatform.googleapis.com/v1beta1/projects/p/locations/us-east5/publishers/google",
            ),
            (
                "vertex-claude",
                "project = 'p'",
                "CLOUD_ML_REGION=eu",
                "https://aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu/publishers/anthropic",
            ),
            (
                "vertex-claude",
                "project = 'p'\nregion = 'global'",
                "",
                "https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/anthropic",
            ),
            (
                "vertex-claude",
                "",
                "ANTHROPIC_VERTEX_BASE_URL=https://g.test/v1/projects/p/locations/l/",
                "https://g.test/v1/projects/p/locations/l/publishers/anthropic",
            ),
        ] {
            assert_eq!(resolved(name, table, variables), wanted);
        }
    }

    #[test]
    fn a_part_that_is_missing_or_no_name_is_named() {
        for (name, variables, wanted) in [
            ("bedrock", "", "bedrock needs a region: set AWS_REGION, or `region` under [providers.bedrock]"),
            ("azure", "", "azure needs a resource: set AZURE_OPENAI_RESOURCE_NAME"),
            ("vertex-claude", "CLOUD_ML_REGION=eu", "vertex-claude needs a project: set ANTHROPIC_VERTEX_PROJECT_ID"),
            ("azure", "AZURE_OPENAI_RESOURCE_NAME=other.test/", "`other.test/` cannot be the resource of azure"),
        ] {
            let message = resolved(name, "", variables);
            assert!(message.starts_with(wanted), "{message}");
        }
    }
}
