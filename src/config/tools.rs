//! `[tools.NAME]` tables: declared tools, and the rules that attach to any tool.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use toml::Spanned;

use super::PathPattern;
use super::positive::Positive;
use super::source::located;
use crate::protocol::Risk;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSettings {
    pub description: Option<String>,
    pub command: Option<Vec<String>>,
    pub parameters: Option<Schema>,
    pub risk: Option<Risk>,
    pub timeout_s: Option<Positive>,
    pub network: bool,
    pub add_dirs: Vec<PathBuf>,
    pub pass_env: Vec<String>,
    pub after: Vec<String>,
    pub once: Option<Expression>,
    pub facts: BTreeMap<String, Fact>,
    pub rules: Vec<Requirement>,
    /// `FILE:LINE`, for faults that show only beside the other tools.
    #[serde(skip)]
    pub place: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fact {
    pub tool: String,
    #[serde(default)]
    pub arguments: BTreeMap<String, Expression>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub require: Expression,
    pub message: Option<String>,
}

/// CEL that parses.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Expression {
    pub source: String,
    pub program: Arc<cel::Program>,
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        match cel::Program::compile(&source) {
            Ok(program) => Ok(Self { source, program: Arc::new(program) }),
            Err(faults) => {
                let first = faults.errors.first().map_or("", |fault| &fault.msg);
                Err(format!("`{source}` is not valid CEL: {}", crate::text::clip(first, 120)))
            }
        }
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// A valid JSON Schema for an object.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Schema(pub Value);

impl TryFrom<Value> for Schema {
    type Error = String;

    fn try_from(schema: Value) -> Result<Self, String> {
        if schema["type"] != "object" {
            return Err("`parameters` must have type = \"object\"".into());
        }
        jsonschema::validator_for(&schema).map_err(|error| format!("`parameters` is not a JSON Schema: {error}"))?;
        Ok(Self(schema))
    }
}

impl ToolSettings {
    /// Rules add up: no later layer takes one away.
    pub fn overlay(&mut self, later: Self) {
        let earlier = std::mem::replace(self, later);
        if self.command.is_none() {
            self.description = self.description.take().or(earlier.description);
            self.command = earlier.command;
            self.parameters = earlier.parameters;
            self.network = earlier.network;
            self.add_dirs = earlier.add_dirs;
            self.pass_env = earlier.pass_env;
            self.risk = self.risk.or(earlier.risk);
            self.timeout_s = self.timeout_s.or(earlier.timeout_s);
        }
        self.once = self.once.take().or(earlier.once);
        self.after.extend(earlier.after);
        self.rules.splice(0..0, earlier.rules);
        self.facts = earlier.facts.into_iter().chain(std::mem::take(&mut self.facts)).collect();
    }

    pub fn only_restricts(&self) -> bool {
        *self == Self { rules: self.rules.clone(), place: self.place.clone(), ..Self::default() }
    }

    /// Every tool that the table `own` speaks of.
    pub fn names<'a>(&'a self, own: &'a str) -> impl Iterator<Item = &'a str> {
        let others = self.after.iter().chain(self.facts.values().map(|fact| &fact.tool));
        std::iter::once(own).chain(others.map(String::as_str))
    }

    fn fault(&self, name: &str) -> Option<&'static str> {
        let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.len() <= 64
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
        let describes_program =
            self.parameters.is_some() || self.network || !self.add_dirs.is_empty() || !self.pass_env.is_empty();
        Some(match &self.command {
            _ if !is_name => "a tool's name is a letter, then up to 63 letters, digits, _ or -",
            Some(command) if command.first().is_none_or(String::is_empty) => "`command` must name a program",
            Some(_) if self.description.as_ref().is_none_or(|words| words.trim().is_empty()) => {
                "it needs a `description`"
            }
            None if describes_program => "it needs a `command`",
            _ if self.facts.keys().any(|fact| matches!(fact.as_str(), "args" | "vars")) => {
                "a fact cannot be named args or vars"
            }
            _ => return None,
        })
    }
}

pub fn note_places(tools: &mut BTreeMap<String, ToolSettings>, text: &str, path: &Path) -> Result<()> {
    #[derive(Deserialize)]
    struct Names {
        tools: BTreeMap<Spanned<String>, IgnoredAny>,
    }
    if tools.is_empty() {
        return Ok(());
    }
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    for name in toml::from_str::<Names>(text)?.tools.into_keys() {
        let Some(tool) = tools.get_mut(name.get_ref()) else { continue };
        if let Some(fault) = tool.fault(name.get_ref()) {
            return Err(located(path, text, name.span().start, &format!("[tools.{name}]: {fault}")));
        }
        tool.place = format!("{}:{}", path.display(), line_ends.partition_point(|&end| end < name.span().start) + 1);
    }
    Ok(())
}

/// A command to run on each file that the model has edited, or one for each kind of file.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct AfterEdit(pub Vec<(PathPattern, String)>);

impl TryFrom<Value> for AfterEdit {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let shape = "expected a command, or a table from globs to commands";
        let table = if written.is_string() { serde_json::json!({ "**": written }) } else { written };
        let entry = |(glob, command): (&String, &Value)| Ok((glob.parse()?, command.as_str().ok_or(shape)?.into()));
        table.as_object().ok_or(shape)?.iter().map(entry).collect::<Result<_, String>>().map(Self)
    }
}
