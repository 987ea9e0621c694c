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

fn main() -> std::process::ExitCode {
    match std::env::args_os().nth(1) {
        Some(first) if first == process::warden::ARGUMENT => process::warden::main(),
        Some(first) if first == sandbox::PROBE_ARGUMENT => sandbox::probe_main(),
        _ => cli::main(),
    }
}
