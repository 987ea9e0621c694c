//! `belay demo`: the real screen, gate and tools on a throwaway copy of an example.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{Misuse, start};
use crate::config::{Config, Settings};
use crate::protocol::{Mode, Opening, SandboxLevel};
use crate::provider::Model;
use crate::provider::scripted::Script;
use crate::sandbox::Sandbox;
use crate::ui::Start;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Example {
    /// Fix a failing test in a draft, and review it
    Coding,
    /// A search that runs unasked, and a booking that cannot
    Restaurant,
    /// Business rules, and calls that run together or in order
    Refund,
}

/// An example's script, and the names and contents of its files.
macro_rules! example {
    ($name:literal: $($file:literal),*) => {(
        include_str!(concat!("../../assets/examples/", $name, "/script.toml")),
        &[$(($file, include_str!(concat!("../../assets/examples/", $name, "/project/", $file)))),*],
    )};
}

impl Example {
    fn contents(self) -> (&'static str, &'static [(&'static str, &'static str)]) {
        match self {
            Self::Coding => example!("coding": "README.md", "cart.sh", "test.sh", "BUGS.md", "NEWS.md", "belay.toml"),
            Self::Restaurant => example!("restaurant": "restaurants.tsv", "tables.sh", "belay.toml"),
            Self::Refund => example!("refund": "orders.jsonl", "customers.jsonl", "shop.sh", "belay.toml"),
        }
    }
}

pub fn run(example: Example, extra_file: Option<&Path>, flags: Settings) -> Result<ExitCode> {
    start::require_terminal()?;
    let scratch =
        tempfile::Builder::new().prefix("belay-demo-").tempdir().context("cannot make a folder for the demo")?;
    let project = scratch.path().join("project");
    let (script, files) = example.contents();
    std::fs::create_dir(&project)?;
    for (name, content) in files {
        std::fs::write(project.join(name), content)?;
    }
    let is_real = flags.model.is_some() || flags.base_url.is_some();
    let prefers_draft = example == Example::Coding && flags.mode.is_none();
    let mut settings = Settings::read(&project.join("belay.toml"))?.unwrap_or_default();
    settings.overlay(flags);
    let mut config = Config::load(&project, extra_file, settings).map_err(Misuse)?;
    // The session goes away with the copy.
    config.dirs.state = scratch.path().canonicalize()?.join("state");
    if prefers_draft && Sandbox::probe(&config).level() == SandboxLevel::Full {
        config.settings.mode = Some(Mode::Draft);
    }
    let runtime = start::runtime()?;
    let script: Script = toml::from_str(script)?;
    let start = Start { draft: Some(script.task.clone()), is_throwaway: true, ..Start::default() };
    let real = if is_real { start::find_model(&runtime, &config)? } else { None };
    let model =
        if is_real { "The model is real." } else { "The model is scripted; the gate, tools and screen are real." };
    let mode = if config.mode() == Mode::Draft { " It works in a draft, which you review at the end." } else { "" };
    config.notices.push(format!("Demo, on a throwaway copy. {model}{mode} Press Enter to send the task below."));
    start::show(runtime, config, real.unwrap_or(Model::Scripted(script)), &Opening::New, start)
}
