//! Belay: a terminal coding agent. A model proposes; the harness decides, executes and reports.

mod agent;
mod budget;
mod change;
mod checkpoint;
mod cli;
mod config;
mod headless;
mod journal;
mod policy;
mod process;
mod protocol;
mod provider;
mod signals;
mod text;
mod tools;
mod ui;
mod workspace;

fn main() -> std::process::ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == process::warden::ARGUMENT) {
        process::warden::main();
    }
    cli::main()
}
