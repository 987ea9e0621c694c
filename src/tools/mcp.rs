//! MCP servers, and their tools. What a server says of its own tools grants nothing.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransport, StreamableHttpClientTransportConfig};
use serde_json::Value;

use super::{Action, Context, Plan, Prepared, Tool, declared, summary_of};
use crate::change::ContentId;
use crate::config::{Server, ToolSettings, Transport, expanded};
use crate::process::{Ending, Input, Launch, Output, Side, Wardens};
use crate::protocol::{OUTCOME_UNKNOWN, Outcome, Risk, Status, ToolSpec};
use crate::redact::{Redactor, known};
use crate::sandbox::Sandbox;
use crate::{provider, text};

const MOST_PAGES: usize = 100;
const MOST_MESSAGE_BYTES: usize = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);

type Client = RunningService<RoleClient, ()>;

pub struct Connection {
    pub tools: Vec<Tool>,
    /// For a server that Belay started.
    pub ending: Option<Ending>,
}

fn cleaned(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_")
}

pub fn prefix(server: &str) -> String {
    let lead = if server.starts_with(|first: char| first.is_ascii_alphabetic()) { "" } else { "mcp_" };
    format!("{lead}{:.30}__", cleaned(server))
}

/// A name that every provider takes, and that no other tool of the server has.
fn public_name(server: &str, tool: &str, taken: &[Tool]) -> String {
    let name = prefix(server) + &cleaned(tool);
    if name.len() <= 64 && taken.iter().all(|each| each.spec.name != name) {
        return name;
    }
    format!("{name:.57}_{:.6}", ContentId::of(tool.as_bytes()).to_string())
}

pub struct Connector<'a> {
    pub root: &'a Path,
    pub sandbox: &'a Sandbox,
    pub redactor: &'a Redactor,
    pub tables: &'a BTreeMap<String, ToolSettings>,
}

impl Connector<'_> {
    pub async fn connect(&self, name: &str, server: &Server) -> Result<Connection> {
        let connected = async {
            let newest = ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::LATEST],
                legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
            };
            // Some older servers quit at a request that they do not know.
            let (client, ending) = match self.open(server, newest).await {
                Ok(opened) => opened,
                Err(_) => self.open(server, ClientLifecycleMode::Initialize).await?,
            };
            let (client, mut tools) = (Arc::new(client), Vec::new());
            for listed in client.list_all_tools_with_max_pages(MOST_PAGES).await?.items {
                let public = public_name(name, &listed.name, &tools);
                tools.push(tool(&client, listed, self.tables.get(&public).cloned().unwrap_or_default(), public));
            }
            Ok(Connection { tools, ending })
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connected)
            .await
            .unwrap_or_else(|_| Err(anyhow!("it did not answer within two minutes")))
    }

    fn secret(&self, name: &str, written: &str) -> Result<String> {
        let value = expanded(written)?;
        self.redactor
            .learn(known::in_variable(&name.replace("uthorization", "uth"), value.trim_start_matches("Bearer ")));
        Ok(value)
    }

    async fn open(&self, server: &Server, lifecycle: ClientLifecycleMode) -> Result<(Client, Option<Ending>)> {
        match &server.transport {
            Transport::Stdio { command, env } => {
                let mut contained = self.sandbox.uncontained();
                for (name, value) in env {
                    contained.environment.push((name.into(), self.secret(name, value)?.into()));
                }
                let argv = command.iter().map(|word| expanded(word)).collect::<Result<_>>()?;
                let launch = Launch { argv, input: Input::Stream, side: Side::StandardError };
                let started = Wardens::default().start(launch, self.root, &contained).await?;
                let transport = AsyncRwTransport::new_client(started.output, started.lifeline)
                    .with_max_line_length(MOST_MESSAGE_BYTES);
                match ().serve_with_lifecycle(transport, lifecycle).await {
                    Ok(client) => Ok((client, Some(started.ending))),
                    Err(error) => Err(anyhow!(
                        tokio::time::timeout(Duration::from_secs(2), last_words(started.ending))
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

/// The client's errors name their Rust types in brackets.
fn without_type_names(error: &str) -> String {
    text::clip(error.rsplit_once(">] error: ").map_or(error, |(_, words)| words), 300)
}

/// Waits for a server's end, and says how it came.
pub async fn last_words(ending: Ending) -> String {
    match ending.wait().await {
        Ok((code, log)) => format!(
            "it exited with status {code}. {}",
            text::clip(log.trim_end().lines().last().unwrap_or_default(), 300)
        )
        .trim_end()
        .into(),
        Err(error) => error.to_string(),
    }
}

fn tool(client: &Arc<Client>, listed: rmcp::model::Tool, settings: ToolSettings, name: String) -> Tool {
    let mut schema = Value::Object((*listed.input_schema).clone());
    schema["type"] = "object".into();
    let description =
        settings.description.clone().unwrap_or_else(|| text::clip(&listed.description.unwrap_or_default(), 4000));
    let (client, risk, timeout) =
        (client.clone(), settings.risk.unwrap_or(Risk::Consequential), declared::timeout_of(&settings));
    let prepare = move |arguments: Value, context: &Context| {
        context.unmask("arguments", &arguments.to_string(), "")?;
        let request = CallToolRequestParams::new(listed.name.clone())
            .with_arguments(arguments.as_object().cloned().unwrap_or_default());
        let (client, context) = (client.clone(), context.clone());
        let start = Box::new(|is_fact| -> super::Pending {
            Box::pin(async move {
                if client.is_transport_closed() {
                    return Outcome::noted(Status::Failed, "Not sent: the server has stopped.");
                }
                match client.call_tool(request).await {
                    Ok(result) => {
                        outcome(&serde_json::to_value(result).unwrap_or_default(), is_fact, context.redactor())
                    }
                    Err(rmcp::ServiceError::McpError(refusal)) => Outcome::noted(
                        Status::Failed,
                        format!("The server refused: {}.", text::clip(&refusal.message, 4000)),
                    ),
                    Err(error) => Outcome::noted(
                        Status::Failed,
                        format!("The server failed, {OUTCOME_UNKNOWN}: {}.", without_type_names(&error.to_string())),
                    ),
                }
            })
        });
        let action = Action::Remote { start, timeout, may_write: risk > Risk::Read };
        Ok(Prepared {
            plan: Plan { summary: summary_of(&arguments), risk, paths: Vec::new(), checks: Vec::new(), action },
            arguments,
        })
    };
    Tool::new(ToolSpec { name, description, schema }, risk > Risk::Read, Box::new(prepare))
}

fn outcome(result: &Value, is_fact: bool, redactor: &Redactor) -> Outcome {
    let part = |part: &Value| match [&part["text"], &part["resource"]["text"], &part["uri"]]
        .into_iter()
        .find_map(Value::as_str)
    {
        Some(text) => text.to_owned(),
        None => format!("[{} content is not shown]", part["type"].as_str().unwrap_or("other")),
    };
    let mut parts: Vec<_> = result["content"].as_array().into_iter().flatten().map(part).collect();
    if let Some(data) = result.get("structuredContent").filter(|_| is_fact || parts.is_empty()) {
        parts = vec![data.to_string()];
    }
    let mut capture = Output::default().capture.into_inner();
    capture.push(parts.join("\n").as_bytes());
    Outcome {
        status: if result["isError"] == true { Status::Failed } else { Status::Ok },
        ..Outcome::output(capture.text(redactor, false))
    }
}
