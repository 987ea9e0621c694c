//! Belay: a terminal coding agent. A model proposes; the harness decides, executes and reports.

// libFuzzer brings its own: see `tests/fuzz/run`.
#![cfg_attr(fuzzing, no_main)]

mod acp;
mod agent;
mod budget;
mod change;
mod cli;
mod config;
#[cfg(test)]
mod fuzz;
mod git;
mod headless;
mod journal;
mod mcp;
mod pipeline;
mod policy;
mod process;
mod protocol;
mod provider;
mod redact;
mod sandbox;
mod session;
mod shell;
mod signals;
mod text;
mod threads;
mod tools;
mod ui;
mod view;
mod workspace;

use sandbox::spawner::{self, Errand, Forked};

fn main() -> std::process::ExitCode {
    if cfg!(panic = "abort") {
        exit_on_panic();
    }
    if std::env::args_os().nth(1).is_some_and(|first| first == spawner::ARGUMENT) {
        be_the_spawner();
    }
    if let Some(code) = git::stand_in::run_if_asked() {
        return code;
    }
    threads::prepare();
    let code = cli::main();
    spawner::stop();
    code
}

/// A release build does not unwind. If it aborted, it could leave a core dump with keys in it.
fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1);
    }));
}

fn be_the_spawner() -> ! {
    let Forked { errand, socket } = spawner::serve();
    match errand {
        Errand::Warden => process::warden::run_alone(&socket),
        Errand::Keeper => process::keeper::run(socket),
        Errand::Helper => {
            if let Ok(platform) = sandbox::require_platform() {
                platform.run_helper(socket);
            }
        }
    }
    std::process::exit(0)
}

/// In unit tests the spawner is the test binary, whose `main` is the harness's. This runs before it.
#[cfg(all(test, target_os = "linux"))]
#[used]
#[unsafe(link_section = ".init_array")]
static SPAWNER_FOR_TESTS: extern "C" fn() = {
    extern "C" fn serve_if_asked() {
        // Not every C library has given the arguments to `std` by now.
        let arguments = std::fs::read("/proc/self/cmdline").unwrap_or_default();
        if arguments.split(|&byte| byte == 0).nth(1) == Some(spawner::ARGUMENT.as_bytes()) {
            be_the_spawner();
        }
    }
    serve_if_asked
};
