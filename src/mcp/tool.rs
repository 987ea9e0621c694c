//! One tool of a server, as a tool of Belay's.

use rmcp::ServiceError;
use rmcp::model::CallToolRequestParams;
use serde_json::Value;

use super::calls::Link;
use super::client::{ListedTool, without_type_names};
use super::{http, schema};
use crate::change::ContentId;
use crate::config::{ToolSettings, plain_name, server_prefix};
use crate::process::Output;
use crate::protocol::{Ending, Image, Outcome, Risk, Status, ToolSpec};
use crate::text;
use crate::tools::{self, Action, Audience, Context, Pending, Plan, Remote, Tool, image};
use crate::view::blocking;

/// A name that every provider takes, and that no other tool of the server has.
pub fn public_name(server: &str, tool: &str, taken: &[Tool]) -> String {
    let name = server_prefix(server) + &plain_name(tool);
    if name.len() <= 64 && taken.iter().all(|each| each.name() != name) {
        return name;
    }
    format!("{name:.57}_{:.6}", ContentId::of(tool.as_bytes()).to_string())
}

pub fn tool(link: Link, listed: ListedTool, settings: &ToolSettings, name: String) -> Tool {
    let schema = schema::mended(listed.schema);
    let own_description = || text::clip(&listed.description, 4000);
    let description = settings.description.clone().unwrap_or_else(own_description);
    let risk = settings.risk.unwrap_or(Risk::Consequential);
    let timeout = tools::timeout_of(settings);
    let plan = move |arguments: &Value, context: &Context| {
        context.unmask("arguments", &arguments.to_string(), "")?;
        let fields = arguments.as_object().cloned().unwrap_or_default();
        let request = CallToolRequestParams::new(listed.name.clone()).with_arguments(fields);
        let link = link.clone();
        let context = context.clone();
        let start = move || -> Pending { Box::pin(call(link, request, context)) };
        let remote = Remote { start: Box::new(start), timeout, may_write: risk > Risk::Read };
        Ok(Plan::new(tools::summary_of(arguments), risk, Action::Remote(remote)))
    };
    Tool::new(ToolSpec { name, description, schema }, risk > Risk::Read, plan).checked_by_its_server()
}

async fn call(link: Link, request: CallToolRequestParams, context: Context) -> Outcome {
    let not_run = |why| Outcome::noted(Status::Failed, format!("Not run. The server is not available: {why}"));
    let mut is_first_try = true;
    loop {
        let client = match link.client().await {
            Ok(client) => client,
            Err(why) => return not_run(why),
        };
        let error = match client.call_tool(request.clone()).await {
            Ok(result) => {
                // If the call has changed the server's tools, its notification must be handled before the next request.
                tokio::task::yield_now().await;
                return blocking(move || outcome(&serde_json::to_value(result).unwrap_or_default(), &context)).await;
            }
            Err(ServiceError::McpError(refusal)) => {
                let words = format!("The server refused: {}.", text::clip(&refusal.message, 4000));
                return Outcome::noted(Status::Failed, words);
            }
            Err(error) => error,
        };
        let is_broken = matches!(error, ServiceError::TransportSend(_) | ServiceError::TransportClosed);
        if is_broken {
            client.service().mark_broken();
        }
        match http::login_advice(link.server(), error.auth_challenge(), &error) {
            // The call has not run, and a new connection takes up a newer login.
            Some(_) if is_first_try => is_first_try = false,
            Some(advice) => return not_run(advice),
            None => {
                let next = if is_broken { " The next call connects to it anew." } else { "" };
                let words = format!("The server failed, outcome unknown: {}.{next}", without_type_names(&error));
                return Outcome::noted(Status::Failed, words).with_unknown_effect();
            }
        }
    }
}

/// Returns the words that stand in the image's place, if the part is one.
fn take_image(part: &Value, context: &Context, images: &mut Vec<Image>) -> Option<String> {
    let is_embedded = part["resource"]["mimeType"].as_str().is_some_and(|kind| kind.starts_with("image/"));
    let data = match context.audience {
        Audience::Model if part["type"] == "image" => part["data"].as_str()?,
        Audience::Model if is_embedded => part["resource"]["blob"].as_str()?,
        _ => return None,
    };
    let fitted = if context.takes_images { image::fit_base64(data) } else { Err(image::NOT_TAKEN.into()) };
    Some(match fitted {
        Ok(fitted) => {
            images.push(fitted.image);
            format!("[{}]", fitted.description)
        }
        Err(why) => format!("[an image is not shown: {why}]"),
    })
}

fn outcome(result: &Value, context: &Context) -> Outcome {
    let mut parts = Vec::new();
    let mut has_unshown_part = false;
    let mut images = Vec::new();
    for part in result["content"].as_array().into_iter().flatten() {
        if let Some(words) = take_image(part, context, &mut images) {
            parts.push(words);
            continue;
        }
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
    outcome.images = images;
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
