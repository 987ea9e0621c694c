//! `belay help`: the manual, from inside the binary.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::CommandFactory;

use super::{Arguments, Misuse, say};

macro_rules! pages {
    ($($topic:literal),*) => { &[$(($topic, include_str!(concat!("../../assets/manual/", $topic, ".md")))),*] };
}

const PAGES: &[(&str, &str)] = pages!("using", "keys", "settings", "changes", "models", "headless", "architecture");

pub fn show(topic: Option<&str>) -> Result<ExitCode> {
    let title = |page: &'static str| page.lines().next().unwrap_or_default().trim_start_matches("# ");
    let index: String = PAGES.iter().map(|(topic, page)| format!("\n  {topic:16}{}", title(page))).collect();
    let mut command = Arguments::command();
    command.build();
    match topic {
        None => say(format!("`belay --help` lists the commands and flags. `belay help TOPIC` shows a page:\n{index}"))?,
        Some(topic) => match (PAGES.iter().find(|(name, _)| *name == topic), command.find_subcommand_mut(topic)) {
            (Some((_, page)), _) => say(page.trim_end())?,
            (None, Some(subcommand)) => subcommand.print_help()?,
            (None, None) => return Err(Misuse(anyhow!("there is no page `{topic}`. The pages are:{index}")).into()),
        },
    }
    Ok(ExitCode::SUCCESS)
}
