//! Redirects and demands for a login, from a server over HTTP.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};

use crate::{provider, shell, text};

const MOST_REDIRECTS: usize = 5;

/// Remembers the first redirect that was not followed, which rmcp's error does not name.
#[derive(Clone, Default)]
pub struct Redirects(Arc<OnceLock<String>>);

impl Redirects {
    /// It stays at the origin of `url`, because any header may be a credential, and so may a call's arguments.
    pub fn client(&self, url: &Url) -> Result<reqwest::Client> {
        let origin = url.origin();
        let refusal = self.0.clone();
        let policy = Policy::custom(move |attempt| {
            let target = text::clip(attempt.url().as_str(), 200);
            let keeps_body =
                [StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT].contains(&attempt.status());
            let why = if attempt.url().origin() != origin {
                format!("it redirects to another origin, {target}. If you trust that address, make it the `url`")
            } else if !keeps_body {
                format!("it has moved to {target}. Make that the `url`")
            } else if attempt.previous().len() > MOST_REDIRECTS {
                format!("it redirects more than {MOST_REDIRECTS} times")
            } else {
                return attempt.follow();
            };
            let _ = refusal.set(why);
            attempt.stop()
        });
        provider::http_builder(url).redirect(policy).build().context("cannot set up HTTPS")
    }

    pub fn refusal(&self) -> Option<String> {
        self.0.get().cloned()
    }
}

/// What to do, if the server wants a login. `challenge` is its `WWW-Authenticate` header.
pub fn login_advice(server: &str, challenge: Option<&str>, error: &dyn std::error::Error) -> Option<String> {
    let command = format!("`belay mcp login {}`", shell::quote(server));
    if let Some(challenge) = challenge.filter(|challenge| challenge.contains("insufficient_scope")) {
        let challenge = text::clip(challenge, 200);
        return Some(format!("its login lacks a scope ({challenge}). Add that to `oauth.scopes`, and run {command}"));
    }
    // Older servers send no challenge, and then rmcp has the status only in words.
    let is_refused = challenge.is_some() || error.to_string().contains("server response: HTTP 401");
    is_refused.then(|| format!("it needs a login. Run {command} in a shell"))
}
