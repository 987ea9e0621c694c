//! Logging in to a server: OAuth's code flow, with the browser sent back to a port on loopback.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use rmcp::transport::auth::{AuthorizationManager, OAuthClientConfig};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::tokens::TokenFile;
use crate::config::{Config, HttpServer};
use crate::provider::{self, endpoint};
use crate::text;

const MOST_REQUEST_BYTES: u64 = 256 << 10;
const LOGIN_TIMEOUT: Duration = Duration::from_secs(600);

/// A login that has begun, and waits for the user.
pub struct Login {
    manager: AuthorizationManager,
    listener: TcpListener,
    page: Url,
}

impl Login {
    /// Finds out who issues the server's tokens, and registers there unless the settings name a client.
    pub async fn start(config: &Config, server: &HttpServer) -> Result<Self> {
        let url = secure_address(&config.expanded(&server.url)?)?;
        // rmcp makes its own clients for this.
        provider::choose_cryptography();
        let mut manager = AuthorizationManager::new_allowing_private_addresses(url.clone()).await?;
        let found = manager.resolve_metadata().await?;
        secure_address(&found.metadata.authorization_endpoint)?;
        secure_address(&found.metadata.token_endpoint)?;
        manager.set_metadata(found.metadata);

        let settings = &server.oauth;
        let port = settings.callback_port.unwrap_or(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
        // A client with a fixed port is registered by hand, and other agents use this name for it.
        let host = if settings.callback_port.is_some() { "localhost" } else { "127.0.0.1" };
        let callback = format!("http://{host}:{}/callback", listener.local_addr()?.port());

        let mut scopes = manager.select_initial_scopes(&[]).await;
        scopes.retain(|scope| settings.scopes.is_empty() || scope == "offline_access");
        scopes.retain(|scope| !settings.scopes.contains(scope));
        let scopes: Vec<&str> = settings.scopes.iter().chain(&scopes).map(String::as_str).collect();

        let client = if let Some(id) = &settings.client_id {
            let mut client = OAuthClientConfig::new(config.expanded(id)?, callback);
            client.client_secret = settings.client_secret.as_deref().map(|text| config.expanded(text)).transpose()?;
            manager.configure_client(client.clone())?;
            client
        } else {
            let advice = if found.source.is_discovered() {
                "it does not let Belay register. Register a client with it, and set `oauth.client_id`"
            } else {
                "it shows no sign of OAuth. If it takes a key, put that in its `headers`"
            };
            manager.register_client("Belay", &callback, &scopes).await.context(advice)?
        };
        let tokens = TokenFile::new(&config.dirs, &url, Arc::default());
        manager.set_credential_store(tokens.with_client_secret(client.client_secret));
        let page = manager.get_authorization_url(&scopes).await?.parse()?;
        Ok(Self { manager, listener, page })
    }

    /// Where the user logs in.
    pub fn page(&self) -> &Url {
        &self.page
    }

    /// Whether this is the address that the browser is sent back to, for this very login.
    pub fn is_answer(page: &Url, address: &Url) -> bool {
        parameter(address, "state") == parameter(page, "state")
    }

    /// Waits for the browser, or for its last address in `pasted`, and saves the tokens.
    pub async fn finish(self, mut pasted: mpsc::UnboundedReceiver<Url>) -> Result<()> {
        let (answer, browser) = tokio::select! {
            visit = self.next_answer() => visit.map(|(answer, browser)| (answer, Some(browser)))?,
            Some(answer) = pasted.recv() => (answer, None),
            () = tokio::time::sleep(LOGIN_TIMEOUT) => bail!("no answer came within ten minutes"),
        };
        let redeemed = self.redeem(&answer).await;
        if let Some(browser) = browser {
            let words = if redeemed.is_ok() { "Belay is logged in." } else { "The login failed." };
            respond(browser, "200 OK", &format!("{words} Go back to the terminal.")).await;
        }
        redeemed
    }

    /// A browser also asks for an icon, and opens connections that it never uses.
    async fn next_answer(&self) -> Result<(Url, TcpStream)> {
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => drop(visits.spawn(read_request(accepted?.0))),
                Some(visit) = visits.join_next() => match visit? {
                    Some((address, browser)) if Self::is_answer(&self.page, &address) => return Ok((address, browser)),
                    Some((_, browser)) => respond(browser, "404 Not Found", "Belay waits for another login.").await,
                    None => {}
                },
            }
        }
    }

    async fn redeem(&self, answer: &Url) -> Result<()> {
        if let Some(error) = parameter(answer, "error") {
            let why = parameter(answer, "error_description").unwrap_or(error);
            bail!("it was refused: {}", text::clip(&why, 300));
        }
        let code = parameter(answer, "code").context("the answer holds no code")?;
        let state = parameter(answer, "state").unwrap_or_default();
        self.manager.exchange_code_for_token_with_issuer(&code, &state, parameter(answer, "iss").as_deref()).await?;
        Ok(())
    }
}

/// Forgets the tokens. Returns whether there were any.
pub fn log_out(config: &Config, server: &HttpServer) -> Result<bool> {
    let url = config.expanded(&server.url)?.parse().context("its url is not an address")?;
    Ok(TokenFile::new(&config.dirs, &url, Arc::default()).remove()?)
}

/// An address to which a password or a token can go unread by others.
fn secure_address(address: &str) -> Result<Url> {
    let url: Url = address.parse().with_context(|| format!("{} is not an address", text::clip(address, 200)))?;
    let is_secure = url.scheme() == "https" || (url.scheme() == "http" && endpoint::is_loopback(&url));
    ensure!(is_secure, "a login needs https, and {} is not", text::clip(address, 200));
    Ok(url)
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

async fn read_request(mut stream: TcpStream) -> Option<(Url, TcpStream)> {
    let mut lines = BufReader::new((&mut stream).take(MOST_REQUEST_BYTES)).lines();
    let first = lines.next_line().await.ok()??;
    // Closing with headers unread would reset the connection before the browser has the page.
    while !lines.next_line().await.ok()??.is_empty() {}
    let address = format!("http://localhost{}", first.split(' ').nth(1)?).parse().ok()?;
    Some((address, stream))
}

async fn respond(mut browser: TcpStream, status: &str, words: &str) {
    let response = format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n{words}\n");
    let _ = browser.write_all(response.as_bytes()).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_only_over_https_or_on_loopback() {
        for address in ["https://example.com/login", "http://localhost:8/mcp", "http://127.0.0.1/"] {
            assert!(secure_address(address).is_ok(), "{address}");
        }
        for address in ["http://example.com/login", "file:///page.html", "app://localhost/", "--flag"] {
            assert!(secure_address(address).is_err(), "{address}");
        }
    }
}
