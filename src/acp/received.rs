//! What an editor sends, as far as Belay reads it. Other fields are ignored.

use std::path::PathBuf;

use serde::Deserialize;

pub type SessionId = String;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    pub session_id: SessionId,
    pub prompt: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text { text: String },
    Image { data: String, uri: Option<String> },
    Audio {},
    ResourceLink { uri: String },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
pub struct Resource {
    pub uri: String,
    pub text: Option<String>,
    pub blob: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetMode {
    pub session_id: SessionId,
    pub mode_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetOption {
    pub session_id: SessionId,
    pub config_id: String,
    pub value: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Close {
    pub session_id: SessionId,
}

#[derive(Deserialize)]
pub struct List {
    pub cwd: Option<PathBuf>,
    pub cursor: Option<String>,
}

/// One that Belay is to start has a `command`, and need not name its transport.
#[derive(Deserialize)]
pub struct McpServer {
    pub name: String,
    #[serde(rename = "type")]
    pub transport: Option<String>,
    pub command: Option<String>,
    pub args: Option<Vec<String>>,
    pub env: Option<Vec<Pair>>,
    pub url: Option<String>,
    pub headers: Option<Vec<Pair>>,
}

#[derive(Deserialize)]
pub struct Pair {
    pub name: String,
    pub value: String,
}
