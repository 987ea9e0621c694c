//! MCP servers: `[mcp.NAME]` tables, and the `.mcp.json` that other agents read too.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde_json::Value;

pub const PROJECT_SERVERS: &str = ".mcp.json";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub struct Server {
    pub transport: Transport,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    Stdio { command: Vec<String>, env: BTreeMap<String, String> },
    Http { url: String, headers: BTreeMap<String, String> },
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    command: Vec<String>,
    env: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
}

impl TryFrom<Written> for Server {
    type Error = &'static str;

    fn try_from(Written { command, env, url, headers }: Written) -> Result<Self, Self::Error> {
        let transport = match (url, command.is_empty()) {
            (None, false) => Transport::Stdio { command, env },
            (Some(url), true) => Transport::Http { url, headers },
            _ => return Err("a server needs either `command` or `url`"),
        };
        Ok(Self { transport })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Shared {
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    disabled: bool,
}

pub fn parse_shared(text: &str, path: &Path) -> Result<BTreeMap<String, Server>> {
    #[derive(Deserialize)]
    struct File {
        #[serde(default, rename = "mcpServers", alias = "servers")]
        servers: BTreeMap<String, Shared>,
    }
    let file: File =
        serde_json::from_str(text).map_err(|error| anyhow!("{}:{}: {error}", path.display(), error.line()))?;
    let convert = |(name, Shared { command, args, env, url, headers, .. }): (String, Shared)| {
        // A port is often written as a number.
        let word = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let env = env.into_iter().map(|(name, value)| (name, word(value))).collect();
        let written =
            Written { command: command.into_iter().chain(args.into_iter().map(word)).collect(), env, url, headers };
        let server = Server::try_from(written).map_err(|why| anyhow!("{}: {name}: {why}", path.display()))?;
        Ok((name, server))
    };
    file.servers.into_iter().filter(|(_, server)| !server.disabled).map(convert).collect()
}
