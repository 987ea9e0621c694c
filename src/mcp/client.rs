//! What Belay asks of a server that is connected, and hears from it.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rmcp::ClientHandler;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, Implementation, ListToolsRequest, PaginatedRequestParams,
    SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RoleClient, RunningService};
use serde_json::Value;
use tokio::sync::Notify;

use crate::text;

const MOST_PAGES: usize = 100;
const PAUSE_BEFORE_LISTENING_AGAIN: Duration = Duration::from_secs(10);

pub type Client = RunningService<RoleClient, Handler>;

#[derive(Default)]
pub struct Handler {
    tools_changed: Notify,
    is_broken: AtomicBool,
}

impl Handler {
    pub async fn tools_changed(&self) {
        self.tools_changed.notified().await;
    }

    /// Calls that are under way go on, and the next one gets a new connection.
    pub fn mark_broken(&self) {
        self.is_broken.store(true, Ordering::Relaxed);
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("belay", env!("CARGO_PKG_VERSION")))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

pub fn is_usable(client: &Client) -> bool {
    !client.is_transport_closed() && !client.service().is_broken.load(Ordering::Relaxed)
}

pub struct ListedTool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

/// rmcp's own listing refuses every tool if one lacks a schema, or has a wrong type in a field that Belay never reads.
pub async fn list_tools(client: &Client) -> Result<Vec<ListedTool>> {
    let mut tools = Vec::new();
    let mut cursor = None;
    for _ in 0..MOST_PAGES {
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let page = client.send_request(ClientRequest::ListToolsRequest(request)).await;
        let page = page.map_err(|error| anyhow!("it did not list its tools: {}", without_type_names(&error)))?;
        let mut page = serde_json::to_value(page)?;
        let listed = page.get_mut("tools").and_then(Value::as_array_mut).context("it sent no list of tools")?;
        tools.extend(listed.iter_mut().filter_map(listed_tool));
        cursor = page["nextCursor"].as_str().map(String::from);
        if cursor.is_none() {
            return Ok(tools);
        }
    }
    bail!("its list of tools has over {MOST_PAGES} pages")
}

fn listed_tool(tool: &mut Value) -> Option<ListedTool> {
    Some(ListedTool {
        name: tool["name"].as_str()?.into(),
        description: tool["description"].as_str().unwrap_or_default().into(),
        schema: tool["inputSchema"].take(),
    })
}

/// From revision 2026-07-28 on, a server says that its tools have changed only to a client that has subscribed.
pub async fn listen_for_changes(client: &Client) -> Infallible {
    let needs_subscription = client.peer_info().is_some_and(|info| {
        let may_change = info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true));
        may_change && !info.protocol_version.has_initialize()
    });
    while needs_subscription
        && let Ok(mut subscription) = client.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
    {
        while let Ok(Some(_)) = subscription.next().await {
            client.service().tools_changed.notify_one();
        }
        tokio::time::sleep(PAUSE_BEFORE_LISTENING_AGAIN).await;
        // A change may have been missed meanwhile.
        client.service().tools_changed.notify_one();
    }
    std::future::pending().await
}

/// The client's errors name their Rust types in brackets.
pub fn without_type_names(error: &dyn std::error::Error) -> String {
    let error = error.to_string();
    text::clip(error.rsplit_once(">] error: ").map_or(&error, |(_, words)| words), 300)
}
