//! Tools that the settings declare: a schema, and a program that takes the arguments on stdin.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{Action, Context, Plan, Prepared, Tool, mcp, summary_of};
use crate::config::{Config, ToolSettings};
use crate::process::{Input, Launch, Side};
use crate::protocol::{Mark, Risk, ToolSpec};
use crate::sandbox::{Grants, NetworkGrant, Reach};
use crate::text;
use crate::workspace::Workspace;

pub fn timeout_of(settings: &ToolSettings) -> Duration {
    Duration::from_secs_f64(settings.timeout_s.map_or(120.0, |seconds| seconds.0))
}

fn declare(name: &str, settings: &ToolSettings, config: &Config) -> Option<Tool> {
    let (argv, risk, timeout) =
        (settings.command.clone()?, settings.risk.unwrap_or(Risk::Consequential), timeout_of(settings));
    let folders =
        settings.add_dirs.iter().filter_map(|folder| config.root.join(config.dirs.expand(folder)).canonicalize().ok());
    let mut grants = Grants {
        network: NetworkGrant::open_if(settings.network),
        variables: settings.pass_env.clone(),
        ..Grants::default()
    };
    if risk == Risk::Read { &mut grants.read } else { &mut grants.write }.extend(folders);
    let reach = if risk == Risk::Read { Reach::NoWrites } else { Reach::Project };
    let prepare = move |arguments: Value, context: &Context| {
        context.unmask("arguments", &arguments.to_string(), "")?;
        let launch =
            Launch { argv: argv.clone(), input: Input::Text(format!("{arguments}\n")), side: Side::StandardError };
        let checks = grants.names().iter().map(|grant| Mark::Caution.says(format!("has {grant}"))).collect();
        let action = Action::Program { launch, timeout, reach, grants: grants.clone() };
        Ok(Prepared {
            plan: Plan { summary: summary_of(&arguments), risk, paths: Vec::new(), checks, action },
            arguments,
        })
    };
    let schema =
        settings.parameters.clone().map_or_else(|| json!({"type": "object", "properties": {}}), |schema| schema.0);
    Some(Tool::new(
        ToolSpec { name: name.into(), description: settings.description.clone()?, schema },
        risk > Risk::Read,
        Box::new(prepare),
    ))
}

/// The built-in and the declared tools, once the declarations are known to fit together.
pub fn all(config: &Config, workspace: &Workspace) -> Result<Vec<Tool>> {
    let (tables, mut tools) = (&config.settings.tools, super::built_in());
    tools.extend(super::skills::tool(config, workspace));
    let built_in = tools.len();
    tools.extend(tables.iter().filter_map(|(name, settings)| declare(name, settings, config)));
    let find = |name: &str| tools.iter().position(|tool| tool.spec.name == name);
    let is_served = |name: &str| config.settings.mcp.keys().any(|server| name.starts_with(&mcp::prefix(server)));
    let only_reads = |name: &str| {
        find(name)
            .map_or_else(|| tables.get(name).is_some_and(|own| own.risk == Some(Risk::Read)), |at| tools[at].only_reads)
    };
    for (name, settings) in tables {
        let is_built_in = find(name).is_some_and(|at| at < built_in);
        // Rules for a tool that another user lacks, such as one of a server, do no harm.
        let may_be_absent = |each: &str| each == name && settings.only_restricts() && name.contains("__");
        let fault = if let Some(unknown) =
            settings.names(name).find(|each| find(each).is_none() && !is_served(each) && !may_be_absent(each))
        {
            let meant = text::closest(unknown, tools.iter().map(|tool| tool.spec.name.as_str()));
            format!(
                "there is no tool `{unknown}`; {}",
                meant.map_or("a new one needs a `command`".into(), |meant| format!("did you mean `{meant}`?"))
            )
        } else if is_built_in && (settings.command.is_some() || settings.risk.is_some() || settings.timeout_s.is_some())
        {
            "it is built in, so it takes only rules, facts, after and once".into()
        } else if let Some(fact) = settings.facts.values().find(|fact| !only_reads(&fact.tool)) {
            format!("a fact needs a tool with risk = \"read\", and `{}` is not one", fact.tool)
        } else if let Some(folder) =
            settings.add_dirs.iter().find(|folder| !config.root.join(config.dirs.expand(folder)).is_dir())
        {
            format!("add_dirs: {} is not a folder", folder.display())
        } else if let Some(cycle) = cycle_from(tables, &mut vec![name]) {
            format!("`after` forms a cycle: {cycle}")
        } else {
            continue;
        };
        bail!("{}: [tools.{name}]: {fault}", settings.place);
    }
    Ok(tools)
}

fn cycle_from<'a>(tables: &'a BTreeMap<String, ToolSettings>, path: &mut Vec<&'a str>) -> Option<String> {
    tables.get(*path.last()?)?.after.iter().find_map(|next| {
        let is_cycle = path.contains(&next.as_str());
        path.push(next);
        let cycle = if is_cycle { Some(path.join(" → ")) } else { cycle_from(tables, path) };
        path.pop();
        cycle
    })
}
