use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::plan::{Action, Pending, Plan, Remote};
use super::rejection::Rejection;
use super::tool::BuiltIn;
use super::window::{USUAL_LINES, Window};
use crate::config::Nearness;
use crate::policy::{Host, Place, Subject, Target, Verdict};
use crate::protocol::{Outcome, Risk, Status};
use crate::provider::{self, endpoint::is_loopback};
use crate::text::encoding::Document;
use crate::text::lines;
use crate::threads;

const TIMEOUT: Duration = Duration::from_secs(30);
const MOST_BYTES: usize = 2 << 20;
const MOST_REDIRECTS: usize = 5;

/// Fetch a web page as text.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebFetch {
    url: String,
    /// First line
    offset: Option<usize>,
}

fn is_private(address: IpAddr) -> bool {
    Nearness::of(address) != Nearness::Public
}

/// A private host needs a rule that names it, because a page could have talked the model into asking for it.
fn guard_private(url: &Url, is_private: bool, context: &Context) -> Result<(), String> {
    let host = Host::of(url);
    if is_private && !context.policy.names_host(WebFetch::NAME, &host) {
        return Err(format!(
            "{host} is a private or link-local address. Only the user can open it, with --allow 'web_fetch({host})'."
        ));
    }
    Ok(())
}

fn guard(url: &Url, context: &Context) -> Result<(), String> {
    if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() || url.password().is_some() {
        return Err("only http and https addresses without a password can be fetched.".into());
    }
    guard_private(url, is_loopback(url) || Host::of(url).as_str().parse().is_ok_and(is_private), context)
}

impl BuiltIn for WebFetch {
    const NAME: &str = "web_fetch";
    const MAIN_ARGUMENT: Option<&str> = Some("url");
    const WRITES: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let url = Url::parse(self.url.trim())
            .map_err(|error| Rejection::invalid(format!("`url`: {error}. Write it like https://example.com/page.")))?;
        guard(&url, context).map_err(|why| Rejection::denied(format!("`url`: {why}")))?;
        self.url = url.to_string();
        let target = Target::Host(Host::of(&url));
        let window = Window::new(self.offset.unwrap_or(1), USUAL_LINES);
        let context = context.clone();
        let start = move || -> Pending {
            Box::pin(async move { fetch(url, window, &context).await.unwrap_or_else(|refusal| refusal) })
        };
        let action = Action::Remote(Remote { start: Box::new(start), timeout: TIMEOUT, may_write: false });
        Ok(Plan { target, ..Plan::new(self.url.clone(), Risk::Consequential, action) })
    }
}

fn failed(why: impl std::fmt::Display) -> Outcome {
    Outcome::noted(Status::Failed, format!("It could not be fetched: {why}."))
}

async fn get(url: &Url, context: &Context) -> Result<reqwest::Response, Outcome> {
    let host = Host::of(url);
    let found = tokio::net::lookup_host((host.as_str(), url.port_or_known_default().unwrap_or(80))).await;
    let has_proxy = [format!("{}_proxy", url.scheme()), "all_proxy".into()]
        .iter()
        .flat_map(|name| [name.to_uppercase(), name.clone()])
        .any(|name| std::env::var_os(name).is_some());
    let addresses: Vec<SocketAddr> = match found {
        Ok(found) => found.collect(),
        Err(_) if has_proxy => Vec::new(),
        Err(error) => return Err(failed(error)),
    };
    guard_private(url, addresses.iter().any(|each| is_private(each.ip())), context)
        .map_err(|why| Outcome::noted(Status::Denied, why))?;
    // Pinned, so that a second lookup cannot give another answer than the one that was checked.
    let client = provider::http_builder(url)
        .resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses)
        .build()
        .map_err(failed)?;
    let sent = client.get(url.clone()).header("accept", "text/markdown, text/html;q=0.9, */*;q=0.5").send().await;
    sent.map_err(|error| failed(anyhow::Error::from(error).root_cause()))
}

async fn fetch(mut url: Url, window: Window, context: &Context) -> Result<Outcome, Outcome> {
    let approved = Host::of(&url);
    for _ in 0..=MOST_REDIRECTS {
        let response = get(&url, context).await?;
        let location = response.headers().get("location").and_then(|value| value.to_str().ok());
        let Some(location) = location.filter(|_| response.status().is_redirection()) else {
            return read(response, window).await;
        };
        url = url.join(location).map_err(failed)?;
        let refuse =
            |why: &str| Outcome::noted(Status::Denied, format!("It redirects to {url}, which was not fetched: {why}"));
        guard(&url, context).map_err(|why| refuse(&why))?;
        let target = &Target::Host(Host::of(&url));
        let subject = Subject { tool: WebFetch::NAME, risk: Risk::Consequential, target };
        match context.policy.judge_at(Place::RealFiles, &subject).verdict {
            Verdict::Deny { why, .. } => return Err(refuse(&format!("{why}."))),
            Verdict::Ask { .. } if Host::of(&url) != approved => {
                return Err(refuse("that host needs approval. To ask, call web_fetch with that address."));
            }
            _ => {}
        }
    }
    Err(failed("it redirects more than five times"))
}

async fn read(mut response: reqwest::Response, window: Window) -> Result<Outcome, Outcome> {
    let is_html = response
        .headers()
        .get("content-type")
        .is_some_and(|kind| kind.to_str().is_ok_and(|kind| kind.contains("html")));
    let body = provider::read_body(&mut response, MOST_BYTES).await.map_err(failed)?;
    let is_cut = body.len() > MOST_BYTES;
    let page = if is_cut {
        Some(String::from_utf8_lossy(&body).into_owned()).filter(|text| !text.contains('\0'))
    } else {
        Document::decode(&body).map(|document| document.text)
    };
    let mut page = page.ok_or_else(|| failed("it is not text"))?;
    if is_html {
        let convert = move || {
            let page = crate::text::html::with_bounded_depth(&page);
            html2text::config::plain().allow_width_overflow().no_table_borders().string_from_read(page.as_bytes(), 400)
        };
        page = threads::blocking(convert).await.map_err(failed)?;
    }
    let mut outcome = window.over(&lines::split(&page));
    if is_cut {
        outcome = outcome.cut_short("Only the first 2 MB were fetched.");
    }
    if !response.status().is_success() {
        outcome =
            Outcome { status: Status::Failed, ..outcome.note(format!("The server answered {}.", response.status())) };
    }
    Ok(outcome)
}

#[cfg(test)]
mod tests {
    #[test]
    fn private_addresses_are_known_in_every_form() {
        let is_private = |text: &str| super::is_private(text.parse().unwrap());
        for text in [
            "127.0.0.1",
            "10.1.2.3",
            "169.254.1.1",
            "100.64.0.1",
            "0.0.0.0",
            "::1",
            "fe80::1",
            "fd00::1",
            "::ffff:192.168.0.1",
            "64:ff9b::a00:1",
        ] {
            assert!(is_private(text), "{text}");
        }
        assert!(!is_private("203.0.113.7") && !is_private("2001:db8::1"));
    }
}
