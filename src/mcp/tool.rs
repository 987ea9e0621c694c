//! One tool of a server, as a tool of Belay's.

use std::sync::Arc;

use rmcp::model::CallToolRequestParams;
use rmcp::service::{RoleClient, RunningService};
use serde_json::Value;

use crate::change::ContentId;
use crate::config::ToolSettings;
use crate::process::Output;
use crate::protocol::{Ending, Outcome, Risk, Status, ToolSpec};
use crate::text;
use crate::tools::{self, Action, Audience, Context, Pending, Plan, Remote, Tool};

pub type Client = RunningService<RoleClient, ()>;

/// A name that every provider takes, and that no other tool of the server has.
pub fn public_name(server: &str, tool: &str, taken: &[Tool]) -> String {
    let name = tools::server_prefix(server) + &tools::plain_name(tool);
    if name.len() <= 64 && taken.iter().all(|each| each.name() != name) {
        return name;
    }
    format!("{name:.57}_{:.6}", ContentId::of(tool.as_bytes()).to_string())
}

/// The client's errors name their Rust types in brackets.
pub fn without_type_names(error: &str) -> String {
    text::clip(error.rsplit_once(">] error: ").map_or(error, |(_, words)| words), 300)
}

pub fn tool(client: Arc<Client>, listed: rmcp::model::Tool, settings: &ToolSettings, name: String) -> Tool {
    let mut schema = Value::Object((*listed.input_schema).clone());
    schema["type"] = "object".into();
    let own_description = || text::clip(&listed.description.unwrap_or_default(), 4000);
    let description = settings.description.clone().unwrap_or_else(own_description);
    let risk = settings.risk.unwrap_or(Risk::Consequential);
    let timeout = tools::timeout_of(settings);
    let plan = move |arguments: &Value, context: &Context| {
        context.unmask("arguments", &arguments.to_string(), "")?;
        let fields = arguments.as_object().cloned().unwrap_or_default();
        let request = CallToolRequestParams::new(listed.name.clone()).with_arguments(fields);
        let client = client.clone();
        let context = context.clone();
        let start = move || -> Pending { Box::pin(call(client, request, context)) };
        let remote = Remote { start: Box::new(start), timeout, may_write: risk > Risk::Read };
        Ok(Plan::new(tools::summary_of(arguments), risk, Action::Remote(remote)))
    };
    Tool::new(ToolSpec { name, description, schema }, risk > Risk::Read, plan)
}

async fn call(client: Arc<Client>, request: CallToolRequestParams, context: Context) -> Outcome {
    if client.is_transport_closed() {
        return Outcome::noted(Status::Failed, "Not sent: the server has stopped.");
    }
    match client.call_tool(request).await {
        Ok(result) => outcome(&serde_json::to_value(result).unwrap_or_default(), &context),
        Err(rmcp::ServiceError::McpError(refusal)) => {
            Outcome::noted(Status::Failed, format!("The server refused: {}.", text::clip(&refusal.message, 4000)))
        }
        Err(error) => {
            let why = without_type_names(&error.to_string());
            Outcome::noted(Status::Failed, format!("The server failed, outcome unknown: {why}.")).with_unknown_effect()
        }
    }
}

fn outcome(result: &Value, context: &Context) -> Outcome {
    let mut parts = Vec::new();
    let mut has_unshown_part = false;
    for part in result["content"].as_array().into_iter().flatten() {
        let text = [&part["text"], &part["resource"]["text"], &part["uri"]].into_iter().find_map(Value::as_str);
        has_unshown_part |= text.is_none();
        let kind = part["type"].as_str().unwrap_or("other");
        parts.push(text.map_or_else(|| format!("[{kind} content is not shown]"), String::from));
    }
    if let Some(data) = result.get("structuredContent")
        && (context.audience == Audience::Rule || parts.is_empty())
    {
        parts = vec![data.to_string()];
        has_unshown_part = false;
    }
    let mut outcome = Outcome::output(parts.join("\n"));
    outcome.truncated = has_unshown_part;
    if result["isError"] == true {
        outcome.status = Status::Failed;
    }
    if context.audience == Audience::Model {
        // It is cut as a command's output is.
        let output = Output::default();
        output.push(outcome.output.as_bytes());
        output.end(Ending::Exited(0));
        outcome.output = output.excerpt(context.redactor());
        outcome.truncated |= output.is_long();
    }
    outcome
}
