//! `belay help`: the manual, from inside the binary.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::CommandFactory;

use super::{Arguments, Misuse, say};

macro_rules! pages {
    ($($topic:literal),*) => { &[$(($topic, include_str!(concat!("../../assets/manual/", $topic, ".md")))),*] };
}

const PAGES: &[(&str, &str)] = pages!(
    "using",
    "moving",
    "keys",
    "settings",
    "sandbox",
    "commands",
    "network",
    "drafts",
    "agents",
    "git",
    "changes",
    "evidence",
    "tools",
    "hooks",
    "models",
    "sessions",
    "headless",
    "editors",
    "limits",
    "troubleshooting",
    "performance",
    "architecture"
);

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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use regex::Regex;

    use super::*;
    use crate::config::Settings;

    /// Those of other programs.
    const FOREIGN_FLAGS: &str = "jinja enable-auto-tool-choice tool-call-parser release locked path test bin profile global init local \
         show-signature target force write no-audit ignore-scripts";

    fn page(topic: &str) -> &'static str {
        PAGES.iter().find(|(name, _)| *name == topic).unwrap().1
    }

    fn found(pattern: &str, text: &str) -> BTreeSet<String> {
        Regex::new(pattern).unwrap().captures_iter(text).map(|each| each[1].to_owned()).collect()
    }

    #[test]
    fn the_documented_flags_and_commands_are_the_real_ones() {
        let top = Arguments::command();
        let all: String = PAGES.iter().map(|(_, page)| *page).chain([include_str!("../../README.md")]).collect();
        let flags = top
            .get_subcommands()
            .chain([&top])
            .flat_map(|command| command.get_arguments().filter_map(clap::Arg::get_long));
        let real: BTreeSet<_> = flags.chain(["help"]).chain(FOREIGN_FLAGS.split(' ')).map(String::from).collect();
        assert_eq!(found(r"[ `]--([a-z][a-z-]*)", &all), real);
        assert_eq!(
            found(r"`belay ([a-z]+)", &all),
            top.get_subcommands().map(|command| command.get_name().into()).collect()
        );
        assert!(found(r"`belay help ([a-z]+)", &all).iter().all(|topic| !page(topic).is_empty()));
        assert_eq!(
            found(r"\(assets/manual/(\w+)\.md\)", &all),
            PAGES.iter().map(|(topic, _)| topic.to_string()).collect()
        );
    }

    #[test]
    fn the_documented_settings_are_the_real_ones_and_every_example_loads() {
        let listing =
            toml::from_str::<Settings>("x = 1").unwrap_err().message().split_once("expected").unwrap().1.to_owned();
        assert_eq!(found(r"(?m)^\| `\[?([a-z_]+)", page("settings")), found(r"`(\w+)`", &listing));
        for example in PAGES.iter().flat_map(|(_, page)| found(r"(?s)```toml\n(.*?)```", page)) {
            Settings::parse(&example, "example".as_ref()).unwrap();
        }
    }
}
