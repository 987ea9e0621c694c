//! MCP servers: `[mcp.NAME]` tables, and the `.mcp.json` that other agents read too.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub const PROJECT_SERVERS: &str = ".mcp.json";
/// The keys under which a `.mcp.json` lists its servers, if not at the top.
const WRAPPERS: [&str; 2] = ["servers", "mcpServers"];

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub enum Server {
    Stdio(StdioServer),
    Http(HttpServer),
    /// An entry of `.mcp.json` that makes no sense, and why. It keeps its name, which other settings may use.
    Invalid(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct StdioServer {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HttpServer {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub oauth: OAuthSettings,
}

impl HttpServer {
    /// Such a server is not logged in to.
    pub fn has_own_authorization(&self) -> bool {
        self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"))
    }
}

/// For a server that does not let a client register itself, or does not say which scopes it wants.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthSettings {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub callback_port: Option<u16>,
    pub scopes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    command: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    oauth: OAuthSettings,
}

impl TryFrom<Written> for Server {
    type Error = &'static str;

    fn try_from(Written { command, env, cwd, url, headers, oauth }: Written) -> Result<Self, Self::Error> {
        match (url, command.is_empty()) {
            (None, false) => Ok(Self::Stdio(StdioServer { command, env, cwd })),
            (Some(url), true) => Ok(Self::Http(HttpServer { url, headers, oauth })),
            _ => Err("a server needs either `command` or `url`"),
        }
    }
}

/// What the name of each of a server's tools starts with.
pub fn server_prefix(server: &str) -> String {
    let lead = if server.starts_with(|first: char| first.is_ascii_alphabetic()) { "" } else { "mcp_" };
    format!("{lead}{:.30}__", plain_name(server))
}

/// With only the characters that every provider takes.
pub fn plain_name(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_")
}

/// Fails only if the file as a whole cannot be read.
pub fn parse_shared(text: &str, path: &Path) -> Result<BTreeMap<String, Server>> {
    let mut file: Map<String, Value> =
        serde_json::from_str(text).map_err(|error| anyhow!("{}:{}: {error}", path.display(), error.line()))?;
    let mut entries = Map::new();
    if WRAPPERS.iter().any(|wrapper| file.contains_key(*wrapper)) {
        for wrapper in WRAPPERS {
            match file.remove(wrapper) {
                Some(Value::Object(listed)) => entries.extend(listed),
                Some(Value::Null) | None => {}
                Some(_) => bail!("{}: `{wrapper}` has to be an object, with a key for each server", path.display()),
            }
        }
    } else {
        // Beside the servers there may be `$schema` or `inputs`.
        entries.extend(file.into_iter().filter(|(_, entry)| entry.is_object()));
    }
    let mut servers = BTreeMap::new();
    for (name, entry) in entries {
        if entry["disabled"] != true && entry["enabled"] != false {
            let invalid = |why| Server::Invalid(format!("its entry in {PROJECT_SERVERS} is wrong: {why}"));
            servers.insert(name, shared_server(&entry).unwrap_or_else(invalid));
        }
    }
    Ok(servers)
}

/// Keys that only other programs know are ignored.
fn shared_server(entry: &Value) -> Result<Server> {
    let mut command = match &entry["command"] {
        Value::String(program) => vec![program.clone()],
        _ => words(entry, "command")?,
    };
    if !command.is_empty() {
        command.extend(words(entry, "args")?);
    }
    let url_key = ["url", "serverUrl", "httpUrl"].into_iter().find(|key| !entry[key].is_null());
    let written = Written {
        command,
        env: pairs(entry, "env")?,
        cwd: field(entry, "cwd")?,
        url: field(entry, url_key.unwrap_or("url"))?,
        headers: pairs(entry, "headers")?,
        oauth: shared_oauth(&entry["oauth"])?,
    };
    Server::try_from(written).map_err(anyhow::Error::msg)
}

fn shared_oauth(oauth: &Value) -> Result<OAuthSettings> {
    let scopes = match &oauth["scopes"] {
        Value::String(scopes) => scopes.split_whitespace().map(String::from).collect(),
        _ => words(oauth, "scopes")?,
    };
    Ok(OAuthSettings {
        client_id: field(oauth, "clientId")?,
        client_secret: field(oauth, "clientSecret")?,
        callback_port: field(oauth, "callbackPort")?,
        scopes,
    })
}

fn field<T: DeserializeOwned>(entry: &Value, key: &str) -> Result<Option<T>> {
    Option::deserialize(&entry[key]).map_err(|error| anyhow!("`{key}`: {error}"))
}

fn words(entry: &Value, key: &str) -> Result<Vec<String>> {
    let listed: Vec<Value> = field(entry, key)?.unwrap_or_default();
    Ok(listed.iter().map(word).collect())
}

fn pairs(entry: &Value, key: &str) -> Result<BTreeMap<String, String>> {
    let listed: Map<String, Value> = field(entry, key)?.unwrap_or_default();
    Ok(listed.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name, word(&value))).collect())
}

/// A port is often written as a number.
fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(file: Value) -> BTreeMap<String, Server> {
        parse_shared(&file.to_string(), Path::new(PROJECT_SERVERS)).unwrap()
    }

    #[test]
    fn each_editors_form_reads_as_the_table_does() {
        let table = "[a]\ncommand = ['serve', '80']\ncwd = 'web'\n\
            [b]\nurl = 'https://example.com'\noauth = { client_id = 'me', callback_port = 81, scopes = ['r', 'w'] }";
        let expected: BTreeMap<String, Server> = toml::from_str(table).unwrap();
        for url_key in ["url", "serverUrl", "httpUrl"] {
            let servers = json!({
                "a": {"type": "stdio", "command": "serve", "args": [80], "cwd": "web", "env": null},
                "b": {url_key: "https://example.com", "oauth": {"clientId": "me", "callbackPort": 81, "scopes": "r w"}},
                "c": {"command": "off", "disabled": true},
            });
            let mut bare = servers.clone();
            bare["$schema"] = "https://example.com/schema".into();
            for file in [json!({"mcpServers": servers}), json!({"servers": servers, "inputs": []}), bare] {
                assert_eq!(parsed(file), expected);
            }
        }
    }

    #[test]
    fn a_bad_entry_says_why_and_leaves_the_others() {
        for (entry, cause) in [
            (json!({"command": "x", "args": "--flag"}), "`args`: invalid type"),
            (json!({"url": 7}), "`url`: invalid type"),
            (json!({"args": ["x"]}), "either `command` or `url`"),
            (json!("x"), "either `command` or `url`"),
        ] {
            let servers = parsed(json!({"mcpServers": {"bad": entry, "good": {"command": ["x", "y"]}}}));
            assert!(matches!(&servers["bad"], Server::Invalid(why) if why.contains(cause)), "{servers:?}");
            assert!(matches!(&servers["good"], Server::Stdio(server) if server.command == ["x", "y"]));
        }
    }
}
