//! Connects to one server, over its standard streams or HTTP.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransport, StreamableHttpClientTransportConfig};

use super::tool::{Client, public_name, tool, without_type_names};
use crate::config::{Config, Server, Transport, expanded};
use crate::process::{Ended, ExitChannel, Input, Launch, Side, Wardens};
use crate::redact::{Redactor, known};
use crate::sandbox::Sandbox;
use crate::tools::Tool;
use crate::{provider, text};

const MOST_PAGES: usize = 100;
const MOST_MESSAGE_BYTES: usize = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Connection {
    pub tools: Vec<Tool>,
    /// For a server that Belay started.
    pub exit: Option<ExitChannel>,
}

pub struct Connector<'a> {
    pub config: &'a Config,
    pub sandbox: &'a Sandbox,
    pub redactor: &'a Redactor,
}

impl Connector<'_> {
    pub async fn connect(&self, name: &str, server: &Server) -> Result<Connection> {
        let connected = async {
            let newest = ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::LATEST],
                legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
            };
            // Some older servers quit at a request that they do not know.
            let (client, exit) = match self.open(server, newest).await {
                Ok(opened) => opened,
                Err(_) => self.open(server, ClientLifecycleMode::Initialize).await?,
            };
            let client = Arc::new(client);
            let mut tools = Vec::new();
            for listed in client.list_all_tools_with_max_pages(MOST_PAGES).await?.items {
                let public = public_name(name, &listed.name, &tools);
                let settings = self.config.settings.tools.get(&public).cloned().unwrap_or_default();
                tools.push(tool(client.clone(), listed, &settings, public));
            }
            Ok(Connection { tools, exit })
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connected)
            .await
            .unwrap_or_else(|_| Err(anyhow!("it did not answer within two minutes")))
    }

    fn secret(&self, name: &str, written: &str) -> Result<String> {
        let value = expanded(written)?;
        self.redactor.learn(known::in_variable(name, value.trim_start_matches("Bearer ")));
        Ok(value)
    }

    async fn open(&self, server: &Server, lifecycle: ClientLifecycleMode) -> Result<(Client, Option<ExitChannel>)> {
        match &server.transport {
            Transport::Stdio { command, env } => {
                let mut contained = self.sandbox.uncontained();
                for (name, value) in env {
                    contained.environment.push((name.into(), self.secret(name, value)?.into()));
                }
                let argv = command.iter().map(|word| expanded(word)).collect::<Result<_>>()?;
                let launch = Launch { argv, input: Input::Stream, side: Side::StandardError, ..Launch::default() };
                let started = Wardens::start(None, launch, &self.config.root, &contained).await?;
                let transport = AsyncRwTransport::new_client(started.output, started.lifeline)
                    .with_max_line_length(MOST_MESSAGE_BYTES);
                match ().serve_with_lifecycle(transport, lifecycle).await {
                    Ok(client) => Ok((client, Some(started.exit))),
                    Err(error) => Err(anyhow!(
                        tokio::time::timeout(Duration::from_secs(2), last_words(started.exit))
                            .await
                            .unwrap_or(error.to_string())
                    )),
                }
            }
            Transport::Http { url, headers } => {
                let url: reqwest::Url = expanded(url)?.parse().context("its url is not an address")?;
                let header =
                    |(name, value): (&String, &String)| Ok((name.parse()?, self.secret(name, value)?.parse()?));
                let headers = headers.iter().map(header).collect::<Result<HashMap<_, _>>>()?;
                let settings = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
                let transport = StreamableHttpClientTransport::with_client(provider::http_client(&url)?, settings);
                Ok((
                    ().serve_with_lifecycle(transport, lifecycle)
                        .await
                        .map_err(|error| anyhow!(without_type_names(&error.to_string())))?,
                    None,
                ))
            }
        }
    }
}

/// Waits for a server's end, and says how it came.
pub async fn last_words(exit: ExitChannel) -> String {
    match exit.wait().await {
        Ok(Ended { code, side: log, .. }) => {
            let last_line = text::clip(log.trim_end().lines().last().unwrap_or_default(), 300);
            format!("it exited with status {code}. {last_line}").trim_end().into()
        }
        Err(error) => error.to_string(),
    }
}
