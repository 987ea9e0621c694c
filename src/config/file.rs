//! One layer of settings, from a file or from the flags, and how layers combine.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use serde::Deserialize;

use super::hooks::{self, Hook};
use super::positive::Positive;
use super::source::{located, read_text};
use super::{AfterEdit, Facts, PathPattern, Protocol, Provider, Rule, Server, ToolCalls, ToolSettings, tools};
use crate::budget::Limits;
use crate::protocol::{Effort, MOST_AGENTS, Mode, SandboxLevel};
use crate::text;

pub const PROJECT_SETTINGS: &str = ".belay/config.toml";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// The model, such as anthropic/claude-sonnet-5-5 [default: found from your keys or a local server]
    #[arg(short, long, global = true, value_name = "[PROVIDER/]NAME", help_heading = "Model")]
    pub model: Option<String>,
    /// The API's address, as that vendor's SDK takes it
    #[arg(long, global = true, value_name = "URL", help_heading = "Model")]
    pub base_url: Option<String>,
    /// The API's wire format
    #[arg(long, global = true, value_name = "P", help_heading = "Model")]
    pub protocol: Option<Protocol>,
    /// The model's window [default: from the server, or a built-in table]
    #[arg(long, global = true, value_name = "TOKENS", help_heading = "Model")]
    pub context_window: Option<NonZeroU64>,
    /// How hard the model reasons [default: the provider's own]
    #[arg(long, global = true, value_name = "LEVEL", help_heading = "Model")]
    pub effort: Option<Effort>,
    #[arg(skip)]
    pub tool_calls: Option<ToolCalls>,
    #[arg(skip)]
    pub models: BTreeMap<String, Facts>,
    #[arg(skip)]
    pub providers: BTreeMap<String, Provider>,

    /// What runs without asking [default: ask]
    #[arg(long, global = true, help_heading = "Permissions")]
    pub mode: Option<Mode>,
    /// Run matching calls unasked: tool or tool(pattern), such as 'run_command(cargo test *)'
    #[arg(long, global = true, value_name = "RULE", help_heading = "Permissions")]
    pub allow: Vec<Rule>,
    /// Refuse matching calls, whatever allows them
    #[arg(long, global = true, value_name = "RULE", help_heading = "Permissions")]
    pub deny: Vec<Rule>,
    /// Matching calls ask, whatever allows them. Only `.claude` settings have such rules.
    #[arg(skip)]
    #[serde(skip)]
    pub ask: Vec<Rule>,
    /// `false` leaves `CLAUDE.md` and `.claude` unread.
    #[arg(skip)]
    pub claude_files: Option<bool>,
    /// Let the agent work in a further folder
    #[arg(long = "add-dir", global = true, value_name = "DIR", help_heading = "Permissions")]
    pub add_dirs: Vec<PathBuf>,
    /// Let only matching files change
    #[arg(long, global = true, value_name = "GLOB", help_heading = "Permissions")]
    pub writable: Vec<PathPattern>,
    /// An untrusted project's `writable`, which narrows the user's instead of replacing it.
    #[arg(skip)]
    #[serde(skip)]
    pub also_writable: Vec<PathPattern>,
    /// Give commands the whole network; `connect(HOST)` rules give single hosts
    #[arg(long, global = true, num_args = 0, default_missing_value = "true", help_heading = "Permissions")]
    pub network: Option<bool>,
    /// Run commands uncontained; each one then asks, unless a rule allows it
    #[arg(long, global = true, help_heading = "Permissions")]
    #[serde(skip)]
    pub no_sandbox: bool,
    /// For a disposable machine: no sandbox, question or path boundary, and processes outlive Belay
    #[arg(long, global = true, help_heading = "Permissions")]
    #[serde(skip)]
    pub unconfined: bool,
    #[arg(skip)]
    pub sandbox: Option<SandboxLevel>,
    #[arg(skip)]
    pub pass_env: Vec<String>,
    #[arg(skip)]
    pub command_memory_mb: Option<NonZeroU64>,
    #[arg(skip)]
    pub preview: Option<Previewing>,

    /// Run this when the model says it is done, and hand a failure back, up to three times
    #[arg(long, global = true, value_name = "COMMAND", help_heading = "Task", value_parser = NonEmptyStringValueParser::new())]
    pub check: Option<String>,
    /// With `run --mode draft`: apply the draft if the report says that it is verified
    #[arg(long, global = true, help_heading = "Task")]
    #[serde(skip)]
    pub apply_if_verified: bool,
    /// With `--mode draft`: run the task N times side by side, and make the best one the draft
    #[arg(long, global = true, value_name = "N", help_heading = "Task", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_AGENTS)))]
    #[serde(skip)]
    pub attempts: Option<u32>,
    /// A model for the attempts; several take turns
    #[arg(long = "attempt-model", global = true, value_name = "[PROVIDER/]NAME", help_heading = "Task")]
    #[serde(skip)]
    pub attempt_models: Vec<String>,
    /// A value for business rules, read there as vars.NAME
    #[arg(long = "var", global = true, value_name = "NAME=VALUE", help_heading = "Task", value_parser = assignment)]
    #[serde(deserialize_with = "pairs")]
    pub vars: Vec<(String, String)>,
    #[arg(skip)]
    pub test_command: Option<String>,
    #[arg(skip)]
    pub after_edit: Option<AfterEdit>,
    #[arg(skip)]
    #[serde(deserialize_with = "hooks::in_own_settings")]
    pub hooks: Vec<Hook>,
    #[arg(skip)]
    pub tools: BTreeMap<String, ToolSettings>,
    #[arg(skip)]
    pub mcp: BTreeMap<String, Server>,

    /// Model replies in one task [default: 100]
    #[arg(long, global = true, value_name = "N", help_heading = "Budgets")]
    pub max_turns: Option<NonZeroU64>,
    /// Tool calls in one task [default: 300]
    #[arg(long, global = true, value_name = "N", help_heading = "Budgets")]
    pub max_calls: Option<NonZeroU64>,
    /// Input plus output tokens in one task
    #[arg(long, global = true, value_name = "N", help_heading = "Budgets")]
    pub max_tokens: Option<NonZeroU64>,
    /// US dollars in one task; needs a known price
    #[arg(long, global = true, value_name = "USD", help_heading = "Budgets")]
    pub max_cost: Option<Positive>,
    /// Working time in one task; waiting for you is free
    #[arg(long, global = true, value_name = "SECONDS", help_heading = "Budgets")]
    pub max_time: Option<Positive>,

    #[arg(skip)]
    pub store_quota_mb: Option<NonZeroU64>,
    #[arg(skip)]
    pub theme: Option<Theme>,
    #[arg(skip)]
    pub mouse: Option<bool>,
    #[arg(skip)]
    pub notify: Option<Notify>,
    /// An action, and the keys that replace its usual ones.
    #[arg(skip)]
    pub keys: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Theme {
    #[default]
    Terminal,
    Dark,
    Light,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Previewing {
    /// On a key press.
    #[default]
    Key,
    Always,
    /// Always, and a command that turns out to have no real effect needs no key.
    Effects,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

fn pairs<'de, D: serde::Deserializer<'de>>(table: D) -> Result<Vec<(String, String)>, D::Error> {
    Ok(BTreeMap::deserialize(table)?.into_iter().collect())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Notify {
    #[default]
    Bell,
    Desktop,
    Off,
}

/// Turns serde's list of every known key into the one that was probably meant.
fn friendlier(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    match names.next().filter(|_| message.starts_with("unknown field")) {
        Some(key) => match text::closest(key, names) {
            Some(meant) => format!("unknown setting `{key}`; did you mean `{meant}`?"),
            None => format!("unknown setting `{key}`; `belay help settings` lists them"),
        },
        None => message.to_owned(),
    }
}

impl Settings {
    pub fn read(path: &Path) -> Result<Option<Self>> {
        read_text(path)?.map(|text| Self::parse(&text, path)).transpose()
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let mut settings: Self = toml::from_str(text).map_err(|error| {
            located(path, text, error.span().map_or(0, |span| span.start), &friendlier(error.message()))
        })?;
        tools::note_places(&mut settings.tools, text, path)?;
        Ok(settings)
    }

    /// A later layer replaces values and adds to lists.
    pub fn overlay(&mut self, later: Self) {
        // An address belongs to the model beside it: a later provider must not inherit it.
        if later.model.as_ref().is_some_and(|model| model.contains('/')) {
            self.base_url = None;
            self.protocol = None;
        }
        macro_rules! combine {
            (replace: $($value:ident),*; extend: $($list:ident),*; apart: $($other:ident),*) => {
                let Self { $($value,)* $($list,)* $($other: _,)* } = later;
                $(self.$value = $value.or(self.$value.take());)*
                $(self.$list.extend($list);)*
            };
        }
        for (name, provider) in &later.providers {
            self.providers.entry(name.clone()).or_default().overlay(provider.clone());
        }
        for (name, tool) in &later.tools {
            self.tools.entry(name.clone()).or_default().overlay(tool.clone());
        }
        self.no_sandbox |= later.no_sandbox || later.unconfined;
        self.unconfined |= later.unconfined;
        self.apply_if_verified |= later.apply_if_verified;
        if !later.writable.is_empty() {
            self.writable.clone_from(&later.writable);
        }
        combine!(
            replace: model, base_url, protocol, mode, max_turns, max_calls, max_tokens, max_time, store_quota_mb, theme,
                claude_files, attempts, network, sandbox, command_memory_mb, preview, check, test_command, after_edit,
                mouse, notify, context_window, effort, tool_calls, max_cost;
            extend: allow, ask, deny, add_dirs, also_writable, keys, pass_env, vars, mcp, models, hooks, attempt_models;
            apart: providers, writable, tools, no_sandbox, unconfined, apply_if_verified
        );
    }

    /// Takes from an untrusted layer what can only restrict, and leaves the rest in it.
    pub fn tighten(&mut self, untrusted: &mut Self) {
        fn lower<T: PartialOrd + Copy>(own: &mut Option<T>, default: Option<T>, offered: &mut Option<T>) {
            if let Some(value) = offered.take_if(|value| own.or(default).is_none_or(|current| *value <= current)) {
                *own = Some(value);
            }
        }
        let defaults = Limits::default();
        self.deny.append(&mut untrusted.deny);
        self.also_writable.append(&mut untrusted.writable);
        for (name, tool) in untrusted.tools.extract_if(.., |_, tool| tool.only_restricts()) {
            self.tools.entry(name).or_default().overlay(tool);
        }
        lower(&mut self.network, Some(false), &mut untrusted.network);
        // Neither of these two is within the other: `auto` changes the real files unasked.
        if (self.mode, untrusted.mode) != (Some(Mode::Draft), Some(Mode::Auto)) {
            lower(&mut self.mode, Some(Mode::default()), &mut untrusted.mode);
        }
        lower(&mut self.max_turns, NonZeroU64::new(defaults.turns), &mut untrusted.max_turns);
        lower(&mut self.max_calls, NonZeroU64::new(defaults.calls), &mut untrusted.max_calls);
        lower(&mut self.max_tokens, None, &mut untrusted.max_tokens);
        lower(&mut self.max_cost, None, &mut untrusted.max_cost);
        lower(&mut self.max_time, None, &mut untrusted.max_time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Settings> {
        Settings::parse(text, Path::new("config.toml"))
    }

    #[test]
    fn an_error_names_the_file_the_line_and_the_fix() {
        let message = |text| parsed(text).unwrap_err().to_string();
        assert!(message("\ndeni = []").starts_with("config.toml:2: unknown setting `deni`; did you mean `deny`?"));
        assert!(message("mode = 'ask'\n\nmax_turns = 0").starts_with("config.toml:3: "));
        assert!(message("allow = ['edit_file(src']").contains("closing parenthesis"));
    }

    #[test]
    fn an_untrusted_layer_only_tightens() {
        let mut own = parsed("max_turns = 10").unwrap();
        let mut project = parsed("mode = 'auto'\nallow = ['a']\ndeny = ['b']\nmax_turns = 20\nmax_calls = 5").unwrap();
        own.tighten(&mut project);
        assert_eq!(own, parsed("deny = ['b']\nmax_turns = 10\nmax_calls = 5").unwrap());
        assert_eq!(project, parsed("mode = 'auto'\nallow = ['a']\nmax_turns = 20").unwrap());
    }
}
