//! Connects to one server, over its standard streams or HTTP.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::Url;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransport, StreamableHttpClientTransportConfig};

use super::client::{Client, Handler, without_type_names};
use super::http::{self, Redirects};
use super::tokens::{self, TokenFile};
use crate::config::{Config, HttpServer, Server, StdioServer};
use crate::process::{Ended, ExitChannel, Input, Launch, Side, Wardens};
use crate::redact::{Redactor, known};
use crate::sandbox::Sandbox;
use crate::text;

const MOST_MESSAGE_BYTES: usize = 16 << 20;
/// How long a server whose output has ended is given to exit.
pub const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Connection {
    pub client: Arc<Client>,
    /// For a server that Belay started.
    pub exit: Option<ExitChannel>,
}

#[derive(thiserror::Error)]
#[error("{advice}")]
pub struct NeedsLogin {
    advice: String,
    /// Where a login will put the tokens.
    pub tokens: TokenFile,
}

impl std::fmt::Debug for NeedsLogin {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.advice)
    }
}

pub struct Connector<'a> {
    pub name: &'a str,
    pub config: &'a Config,
    pub sandbox: &'a Sandbox,
    pub redactor: &'a Arc<Redactor>,
}

impl Connector<'_> {
    pub async fn connect(&self) -> Result<Connection> {
        let newest = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        match self.open(newest).await {
            // Some older servers quit at a request that they do not know.
            Err(error) if !error.is::<NeedsLogin>() => self.open(ClientLifecycleMode::Initialize).await,
            opened => opened,
        }
    }

    async fn open(&self, lifecycle: ClientLifecycleMode) -> Result<Connection> {
        match &self.config.settings.mcp[self.name] {
            Server::Stdio(server) => self.start(server, lifecycle).await,
            Server::Http(server) => self.reach(server, lifecycle).await,
            Server::Invalid(why) => bail!("{why}"),
        }
    }

    fn secret(&self, name: &str, written: &str) -> Result<String> {
        let value = self.config.expanded(written)?;
        self.redactor.learn(known::in_variable(name, value.trim_start_matches("Bearer ")));
        Ok(value)
    }

    async fn start(&self, server: &StdioServer, lifecycle: ClientLifecycleMode) -> Result<Connection> {
        let mut contained = self.sandbox.uncontained();
        for (name, value) in &server.env {
            contained.environment.push((name.into(), self.secret(name, value)?.into()));
        }
        let mut folder = self.config.root.clone();
        if let Some(cwd) = &server.cwd {
            folder.push(self.config.dirs.expand(Path::new(&self.config.expanded(cwd)?)));
            ensure!(folder.is_dir(), "its `cwd`, {}, is not a folder", folder.display());
        }
        let argv = server.command.iter().map(|word| self.config.expanded(word)).collect::<Result<_>>()?;
        let launch = Launch { argv, input: Input::Stream, side: Side::StandardError, ..Launch::default() };
        let started = Wardens::start(None, launch, &folder, &contained).await?;
        let transport =
            AsyncRwTransport::new_client(started.output, started.lifeline).with_max_line_length(MOST_MESSAGE_BYTES);
        match Handler::default().serve_with_lifecycle(transport, lifecycle).await {
            Ok(client) => Ok(Connection { client: Arc::new(client), exit: Some(started.exit) }),
            Err(error) => {
                let words = tokio::time::timeout(EXIT_TIMEOUT, describe_exit(started.exit)).await;
                Err(anyhow!(words.unwrap_or_else(|_| error.to_string())))
            }
        }
    }

    async fn reach(&self, server: &HttpServer, lifecycle: ClientLifecycleMode) -> Result<Connection> {
        let url: Url = self.secret("url", &server.url)?.parse().context("its url is not an address")?;
        let header = |(name, value): (&String, &String)| Ok((name.parse()?, self.secret(name, value)?.parse()?));
        let headers = server.headers.iter().map(header).collect::<Result<HashMap<_, _>>>()?;
        let redirects = Redirects::default();
        let plain = redirects.client(&url)?;
        let tokens = TokenFile::new(&self.config.dirs, &url, self.redactor.clone());
        let manager = if server.has_own_authorization() {
            tokens::without_login(&url).await?
        } else {
            tokens.restore(&url).await.context("its login cannot be used")?
        };
        let settings = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
        let transport = StreamableHttpClientTransport::with_client(AuthClient::new(plain, manager), settings);
        let error = match Handler::default().serve_with_lifecycle(transport, lifecycle).await {
            Ok(client) => return Ok(Connection { client: Arc::new(client), exit: None }),
            Err(error) => error,
        };
        if let Some(refusal) = redirects.refusal() {
            bail!(refusal);
        }
        match http::login_advice(self.name, error.auth_challenge(), &error) {
            Some(_) if server.has_own_authorization() => {
                bail!("it refused the `Authorization` header in its settings. Mend that, or remove it and log in")
            }
            Some(advice) => Err(NeedsLogin { advice, tokens }.into()),
            None if url.path().ends_with("/sse") => bail!(
                "{}. Belay does not speak the older SSE transport; the server may have a newer address, often /mcp",
                without_type_names(&error)
            ),
            None => bail!(without_type_names(&error)),
        }
    }
}

/// Waits for a server's end, and says how it came.
pub async fn describe_exit(exit: ExitChannel) -> String {
    match exit.wait().await {
        Ok(Ended { code, side: log, .. }) => {
            let last_line = text::clip(log.trim_end().lines().last().unwrap_or_default(), 300);
            format!("it exited with status {code}. {last_line}").trim_end().into()
        }
        Err(error) => error.to_string(),
    }
}
