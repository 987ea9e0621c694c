//! Hands a task to another agent. The agent itself is started by whoever runs the call.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::context::Context;
use super::plan::{Action, Errand, Plan};
use super::rejection::Rejection;
use super::tool::Tool;
use crate::config::agents::{self, Kind};
use crate::config::{Config, Rule};
use crate::protocol::{DELEGATE, MOST_AGENTS, Mark, Mode, Notice, Risk, SandboxLevel, ToolSpec};
use crate::text;

/// `notices` gets word of the kinds that are left out.
pub fn tool(config: &Config, notices: &mut Vec<Notice>) -> Tool {
    let restrictions = config.settings.deny.iter().chain(&config.settings.ask).filter(|rule| rule.names(DELEGATE));
    let barred: Vec<_> = restrictions.filter_map(Rule::paths).collect();
    let mut kinds = agents::kinds(config, notices);
    kinds.retain(|name, _| !barred.iter().any(|pattern| pattern.matches(name.as_ref())));
    let kinds: BTreeMap<_, _> = kinds.into_iter().map(|(name, kind)| (name, Arc::new(kind))).collect();
    let spec = spec(&kinds);
    Tool::new(spec, false, move |arguments, context| plan(arguments, &kinds, context)).starting_agents()
}

fn spec(kinds: &BTreeMap<String, Arc<Kind>>) -> ToolSpec {
    let mut description = format!(
        "Give a large, separate part of the work to another agent, and get only its answer. It sees nothing of this \
         conversation. Up to {MOST_AGENTS} in one reply run side by side; give writers separate files."
    );
    let mut properties = json!({
        "task": {"type": "string"},
        "write": {"type": "boolean", "description": "Needed to edit or to run code. It works on a fork that is merged back"},
    });
    if !kinds.is_empty() {
        properties["agent"] = json!({"type": "string", "enum": kinds.keys().collect::<Vec<_>>()});
        description += " Each `agent` is for:";
        description.extend(kinds.iter().map(|(name, kind)| format!("\n- {name}: {}", kind.description)));
    }
    let schema =
        json!({"type": "object", "properties": properties, "required": ["task"], "additionalProperties": false});
    ToolSpec { name: DELEGATE.into(), description, schema }
}

fn plan(arguments: &Value, kinds: &BTreeMap<String, Arc<Kind>>, context: &Context) -> Result<Plan, Rejection> {
    let task = arguments["task"].as_str().unwrap_or_default();
    if task.trim().is_empty() {
        return Err(Rejection::invalid("`task` is empty. Say all that the other agent has to know."));
    }
    let writes = arguments["write"] == true;
    if writes && context.policy.mode() == Mode::ReadOnly {
        return Err(Rejection::denied("Read-only mode allows no change, so leave out `write`."));
    }
    if writes && context.view.sandbox_level() != SandboxLevel::Full {
        let why = "`write` needs the full sandbox, which this session lacks. Make the changes yourself.";
        return Err(Rejection::invalid(why));
    }
    let kind = arguments["agent"].as_str().and_then(|name| kinds.get(name)).cloned();
    let gist = text::clip(context.redactor().mask(task).trim().lines().next().unwrap_or_default(), 200);
    let summary = kind.as_ref().map_or(gist.clone(), |kind| format!("{}: {gist}", kind.name));
    let (risk, place) = if writes { (Risk::Write, "works on a fork") } else { (Risk::Read, "can only read") };
    let errand = Errand { task: task.into(), writes, kind };
    Ok(Plan::new(summary, risk, Action::Delegate(errand)).checked(Mark::Passed.says(place)))
}
