//! Tools that the settings declare: a schema, and a program that takes the arguments on stdin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::context::Context;
use super::plan::{Action, Plan, Program, summary_of};
use super::tool::Tool;
use crate::config::{Config, ToolSettings, server_prefix};
use crate::process::{Input, Launch, Side};
use crate::protocol::{Mark, Risk, ToolSpec};
use crate::sandbox::{Grants, NetworkGrant, Reach};
use crate::text;
use crate::workspace::Workspace;

pub fn timeout_of(settings: &ToolSettings) -> Duration {
    Duration::from_secs_f64(settings.timeout_s.map_or(120.0, |seconds| seconds.0))
}

/// An error says which table is wrong, and how.
pub fn tools(config: &Config, workspace: &Workspace, built_in: &[Tool]) -> Result<Vec<Tool>> {
    let mut tables = Tables { config, workspace, built_in, declared: Vec::new() };
    tables.declared = config.settings.tools.iter().filter_map(|(name, table)| tables.declare(name, table)).collect();
    for (name, table) in &config.settings.tools {
        if let Some(fault) = tables.fault(name, table) {
            bail!("{}: [tools.{name}]: {fault}", table.place);
        }
    }
    Ok(tables.declared)
}

struct Tables<'a> {
    config: &'a Config,
    workspace: &'a Workspace,
    built_in: &'a [Tool],
    declared: Vec<Tool>,
}

impl Tables<'_> {
    fn folder(&self, written: &Path) -> Option<PathBuf> {
        self.workspace.absolute(self.config.dirs.expand(written)).canonicalize().ok().filter(|folder| folder.is_dir())
    }

    fn declare(&self, name: &str, table: &ToolSettings) -> Option<Tool> {
        let argv = table.command.clone()?;
        let risk = table.risk.unwrap_or(Risk::Consequential);
        let timeout = timeout_of(table);
        let folders = table.add_dirs.iter().filter_map(|folder| self.folder(folder)).collect();
        let mut grants = Grants {
            network: NetworkGrant::open_if(table.network),
            variables: table.pass_env.clone(),
            ..Grants::default()
        };
        let reach = if risk == Risk::Read {
            grants.read = folders;
            Reach::NoWrites
        } else {
            grants.write = folders;
            Reach::Project
        };
        let plan = move |arguments: &Value, context: &Context| {
            context.unmask("arguments", &arguments.to_string(), "")?;
            let input = Input::Text(format!("{arguments}\n"));
            let launch = Launch { argv: argv.clone(), input, side: Side::StandardError, ..Launch::default() };
            let action = Action::Program(Program { launch, timeout, reach, grants: grants.clone() });
            let checks = grants.names().iter().map(|grant| Mark::Caution.says(format!("has {grant}"))).collect();
            Ok(Plan { checks, ..Plan::new(summary_of(arguments), risk, action) })
        };
        let schema =
            table.parameters.clone().map_or_else(|| json!({"type": "object", "properties": {}}), |schema| schema.0);
        let spec = ToolSpec { name: name.into(), description: table.description.clone()?, schema };
        Some(Tool::new(spec, risk > Risk::Read, plan))
    }

    fn all(&self) -> impl Iterator<Item = &Tool> {
        self.built_in.iter().chain(&self.declared)
    }

    fn find(&self, name: &str) -> Option<&Tool> {
        self.all().find(|tool| tool.name() == name)
    }

    fn fault(&self, name: &str, table: &ToolSettings) -> Option<String> {
        let settings = &self.config.settings;
        let is_served = |tool: &str| settings.mcp.keys().any(|server| tool.starts_with(&server_prefix(server)));
        // Rules for a server that this user has not set up do no harm. Only such a tool's name has two underscores.
        let may_be_absent = |tool: &str| tool == name && table.only_restricts() && name.contains("__");
        let is_unknown = |tool: &&str| self.find(tool).is_none() && !is_served(tool) && !may_be_absent(tool);
        if let Some(unknown) = table.names(name).find(is_unknown) {
            let advice = match text::closest(unknown, self.all().map(Tool::name)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "a new one needs a `command`".into(),
            };
            return Some(format!("there is no tool `{unknown}`; {advice}"));
        }
        let is_built_in = self.built_in.iter().any(|tool| tool.name() == name);
        if is_built_in && (table.command.is_some() || table.risk.is_some() || table.timeout_s.is_some()) {
            return Some("it is built in, so it takes only rules, facts, after and once".into());
        }
        let only_reads = |tool: &str| match self.find(tool) {
            Some(found) => found.only_reads(),
            None => settings.tools.get(tool).is_some_and(|own| own.risk == Some(Risk::Read)),
        };
        if let Some(fact) = table.facts.values().find(|fact| !only_reads(&fact.tool)) {
            return Some(format!("a fact needs a tool with risk = \"read\", and `{}` is not one", fact.tool));
        }
        if let Some(folder) = table.add_dirs.iter().find(|folder| self.folder(folder).is_none()) {
            return Some(format!("add_dirs: {} is not a folder", folder.display()));
        }
        cycle_from(&settings.tools, &mut vec![name]).map(|cycle| format!("`after` forms a cycle: {cycle}"))
    }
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
