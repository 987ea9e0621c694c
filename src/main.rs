//! Belay: a terminal coding agent. A model proposes; the harness decides, executes and reports.

mod agent;
mod budget;
mod change;
mod checkpoint;
mod cli;
mod config;
#[cfg(test)]
mod fuzz;
mod headless;
mod journal;
mod policy;
mod process;
mod protocol;
mod provider;
mod redact;
mod sandbox;
mod shell;
mod signals;
mod text;
mod tools;
mod ui;
mod workspace;

use sandbox::spawner::{self, Errand};

fn main() -> std::process::ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == spawner::ARGUMENT) {
        match spawner::serve() {
            Errand::Probe => sandbox::probe_main(),
            Errand::Warden => process::warden::main(),
        }
    }
    let code = cli::main();
    spawner::stop();
    code
}
