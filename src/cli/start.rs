//! Starts a session with a front end.

use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::runtime::Runtime;

use super::Misuse;
use crate::config::{Config, prompts};
use crate::protocol::{Detail, Link, Opening};
use crate::provider::{Client, Endpoint, Model};
use crate::{headless, session, threads, ui};

const MOST_TASK_BYTES: u64 = 4 << 20;
/// For the session to stop its commands and record what they did.
pub const SHUTDOWN: Duration = Duration::from_secs(20);
const FOR_EVER: Duration = Duration::from_secs(u32::MAX as u64);
pub const NO_MODEL: &str = "no model found. Set a provider's key, such as ANTHROPIC_API_KEY; start Ollama, llama.cpp or \
                        LM Studio; or name one with --model and --base-url. `belay help models` has more.";

/// The front end has the main thread and the session a worker, so neither holds up the other.
pub fn runtime() -> Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).enable_all().thread_keep_alive(FOR_EVER);
    let runtime = builder.build().map_err(threads::explained)?;
    // When tokio cannot start a thread for blocking work, it queues the work if it has one already, and else panics.
    // So the first one starts now, and stays.
    threads::or_exit(|| drop(runtime.spawn_blocking(|| {})));
    Ok(runtime)
}

pub fn find_model(runtime: &Runtime, config: &Config) -> Result<Option<Model>> {
    let endpoint = runtime.block_on(Endpoint::choose(config)).map_err(Misuse)?;
    let client =
        endpoint.map(|endpoint| runtime.block_on(Client::connect(config, endpoint))).transpose().map_err(Misuse)?;
    Ok(client.map(|client| Model::Remote(Box::new(client))))
}

fn with_session(
    runtime: Runtime,
    config: Config,
    model: Model,
    opening: &Opening,
    detail: Detail,
    front_end: impl AsyncFnOnce(Link) -> Result<ExitCode>,
) -> Result<ExitCode> {
    let result = runtime.block_on(async {
        let (link, session) = session::spawn(config, model, opening, detail).map_err(Misuse)?;
        let result = front_end(link).await;
        let _ = tokio::time::timeout(SHUTDOWN, session).await;
        result
    });
    runtime.shutdown_background();
    result
}

pub fn headless(config: Config, opening: &Opening, mut task: String, json: bool) -> Result<ExitCode> {
    if task == "-" {
        let mut bytes = Vec::new();
        io::stdin().take(MOST_TASK_BYTES + 1).read_to_end(&mut bytes).context("cannot read the task")?;
        let document =
            crate::text::encoding::Document::decode(&bytes).filter(|_| bytes.len() as u64 <= MOST_TASK_BYTES);
        task = document.ok_or_else(|| Misuse(anyhow!("the task must be text of at most 4 MB")))?.text;
    }
    if task.trim().is_empty() {
        return Err(
            Misuse(anyhow!("the task is empty; say what to do, such as: belay run 'explain this project'")).into()
        );
    }
    let task = prompts::message_for(&config, task);
    if task.trim() == "/plan" {
        return Err(Misuse(anyhow!("say what to plan, such as: belay run '/plan add a cache'")).into());
    }
    let runtime = runtime()?;
    let model = find_model(&runtime, &config)?.ok_or_else(|| Misuse(anyhow!(NO_MODEL)))?;
    let is_unconfined = config.settings.unconfined;
    let code = with_session(runtime, config, model, opening, Detail::WithoutProgress, async |link| {
        headless::run(link, task, json, is_unconfined).await
    });
    // Waiting for a pipe that nobody closes would hang a script, so it is read only on request.
    if !io::stdin().is_terminal() && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0) {
        super::warn(
            "! Standard input was not read. To send it, put it in the task: (echo TASK; cat FILE) | belay run -",
        );
    }
    code
}

pub fn require_terminal() -> Result<(), Misuse> {
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        return Ok(());
    }
    Err(Misuse(anyhow!("the screen needs a terminal; in a script, use `belay run TASK`")))
}

pub fn show(runtime: Runtime, config: Config, model: Model, opening: &Opening, start: ui::Start) -> Result<ExitCode> {
    let config = Config { is_attended: true, ..config };
    let start = ui::Start { task: start.task.map(|task| prompts::message_for(&config, task)), ..start };
    let keymap = ui::Keymap::new(&config.settings.keys).map_err(Misuse)?;
    let for_screen = config.clone();
    with_session(runtime, config, model, opening, Detail::Everything, async |link| {
        ui::run(link, &for_screen, keymap, start).await
    })
}
