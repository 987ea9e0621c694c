//! What this front end needs of the rest of Belay, and the settings that an editor brings to a session.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use tokio::task::JoinHandle;

use super::received::{McpServer, Pair, SessionId};
use super::wire::{Error, ErrorCode, error};
use crate::config::{Config, HttpServer, Server, StdioServer, unexpandable};
use crate::protocol::{Link, Opening, SessionSummary};

/// An editor opens sessions as it goes, each in a folder of its own choice.
pub trait Host: 'static {
    /// Without `project`, for the one in which Belay was started.
    fn config(&self, project: Option<&Path>, more_folders: &[PathBuf]) -> anyhow::Result<Config>;

    /// The handle ends when the session has, which it does when the link is dropped.
    async fn open(&self, config: Config, opening: Opening) -> anyhow::Result<(Link, JoinHandle<()>)>;

    /// Newest first.
    fn sessions(&self, config: &Config, skipped: usize, most: usize) -> Vec<SessionSummary>;

    /// A session is kept from its first message on.
    fn is_kept(&self, config: &Config, id: &str) -> bool;
}

/// What `session/new`, `session/load` and `session/resume` have in common.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetUp {
    pub session_id: Option<SessionId>,
    pub cwd: PathBuf,
    additional_directories: Option<Vec<PathBuf>>,
    mcp_servers: Option<Vec<McpServer>>,
}

impl SetUp {
    pub fn config(&self, host: &impl Host) -> Result<Config, Error> {
        let more_folders = self.additional_directories.as_deref().unwrap_or_default();
        let mut config = config_in(host, Some(&self.cwd), more_folders)?;
        for server in self.mcp_servers.iter().flatten() {
            let name = &server.name;
            // The user's rules and tool tables were written for the server in their settings.
            if config.settings.mcp.contains_key(name) {
                config.notices.push(format!("The editor's MCP server {name} is left out: another has that name."));
            } else {
                config.settings.mcp.insert(name.clone(), to_server(server));
            }
        }
        Ok(config)
    }
}

pub fn config_in(host: &impl Host, project: Option<&Path>, more_folders: &[PathBuf]) -> Result<Config, Error> {
    let mut folders = project.into_iter().chain(more_folders.iter().map(PathBuf::as_path));
    if let Some(relative) = folders.find(|folder| !folder.is_absolute()) {
        return Err(error(ErrorCode::InvalidParams, format!("`{}` is not an absolute path", relative.display())));
    }
    host.config(project, more_folders).map_err(|cause| error(ErrorCode::InvalidParams, format!("{cause:#}")))
}

/// The editor has filled in its own variables, so what it sends is meant to the letter.
fn to_server(server: &McpServer) -> Server {
    let table = |pairs: &Option<Vec<Pair>>| {
        pairs.iter().flatten().map(|each| (each.name.clone(), unexpandable(&each.value))).collect()
    };
    match (server.transport.as_deref(), &server.command, &server.url) {
        (Some("sse"), ..) => Server::Invalid("Belay does not speak the older SSE transport".into()),
        (Some("http"), _, Some(url)) => Server::Http(HttpServer {
            url: unexpandable(url),
            headers: table(&server.headers),
            oauth: Default::default(),
        }),
        (_, Some(program), _) => {
            let mut command = vec![unexpandable(program)];
            command.extend(server.args.iter().flatten().map(|word| unexpandable(word)));
            Server::Stdio(StdioServer { command, env: table(&server.env), cwd: None })
        }
        _ => Server::Invalid("the editor gave it neither a `command` nor the `type` http with a `url`".into()),
    }
}
