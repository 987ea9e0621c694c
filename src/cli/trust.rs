//! `belay trust`.

use std::process::ExitCode;

use anyhow::{Context, Result};

use super::say;
use crate::config::{self, Config, PROJECT_SETTINGS, trust};

pub fn run(config: &Config) -> Result<ExitCode> {
    let Some(text) = config::read_text(&config.root.join(PROJECT_SETTINGS))? else {
        say(format!("This project has no {PROJECT_SETTINGS}, so there is nothing to trust."))?;
        return Ok(ExitCode::SUCCESS);
    };
    trust::accept(&config.dirs, &config.root, &text).context("cannot keep the decision")?;
    say(format!("Trusted, until it changes. {PROJECT_SETTINGS} now grants:"))?;
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        say(format!("  {line}"))?;
    }
    Ok(ExitCode::SUCCESS)
}
