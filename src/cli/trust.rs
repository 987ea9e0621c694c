//! `belay trust`.

use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{Misuse, hooks, say, warn};
use crate::config::claude::SettingsFile;
use crate::config::{self, Config, PROJECT_SERVERS, PROJECT_SETTINGS, Server, trust};
use crate::redact::Redactor;

fn grants_of(file: &SettingsFile) -> Vec<String> {
    let rules = file.permissions.allow.iter().map(|rule| format!("allow {rule}"));
    let folders = file.permissions.folders.iter().map(|folder| format!("work in {}", folder.display()));
    rules.chain(folders).chain(hooks::trusted_lines(file)).collect()
}

pub fn run(config: &Config) -> Result<ExitCode> {
    let servers = config.project_servers().map_err(Misuse)?;
    let mut has_any = false;
    for file in [PROJECT_SETTINGS, PROJECT_SERVERS] {
        let Some(text) = config::read_text(&config.root.join(file))? else { continue };
        has_any = true;
        trust::accept(&config.dirs, &config.root, file, &text).context("cannot keep the decision")?;
        say(format!("Trusted, until it changes. {file} now grants:"))?;
        for line in Redactor::default().mask(&text).lines().filter(|line| !line.trim().is_empty()) {
            say(format!("  {line}"))?;
        }
    }
    for file in config.claude.settings.iter().filter(|file| file.needs_trust) {
        has_any = true;
        trust::accept(&config.dirs, &config.root, &file.key(), &file.text).context("cannot keep the decision")?;
        let name = config.shown(&file.path);
        let what = if file.grants_anything() { ":" } else { " nothing." };
        say(format!("Trusted, until it changes. {} now grants{what}", name.display()))?;
        for grant in grants_of(file) {
            say(format!("  {}", Redactor::default().mask(&grant)))?;
        }
    }
    for (name, server) in servers {
        if let Server::Invalid(why) = server {
            warn(Redactor::default().mask(&format!("The MCP server {name} will not start: {why}.")));
        }
    }
    if !has_any {
        say(format!(
            "This project has no {PROJECT_SETTINGS}, {PROJECT_SERVERS} or settings in .claude, so there is nothing to trust."
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
