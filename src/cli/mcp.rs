//! `belay mcp`.

use std::io;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::Url;
use tokio::sync::mpsc;

use super::{Misuse, say, start, warn};
use crate::config::{Config, HttpServer, Server};
use crate::mcp::{self, Login};
use crate::{text, threads};

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

#[derive(clap::Subcommand)]
pub enum Action {
    /// Log in with OAuth, in your browser
    Login { server: String },
    /// Forget a login
    Logout { server: String },
}

pub fn run(config: &Config, action: &Action) -> Result<ExitCode> {
    let (Action::Login { server: name } | Action::Logout { server: name }) = action;
    let server = http_server(config, name).map_err(Misuse)?;
    match action {
        Action::Login { .. } if server.has_own_authorization() => {
            let advice = anyhow!("{name} has an `Authorization` header in its settings. Remove that to log in.");
            return Err(Misuse(advice).into());
        }
        Action::Login { .. } => {
            start::runtime()?.block_on(log_in(config, server)).with_context(|| format!("cannot log in to {name}"))?;
            say(format!("Logged in to {name}."))?;
        }
        Action::Logout { .. } if mcp::log_out(config, server)? => say(format!("Logged out of {name}."))?,
        Action::Logout { .. } => say(format!("There was no login to {name}."))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn http_server<'a>(config: &'a Config, name: &str) -> Result<&'a HttpServer> {
    let servers = &config.settings.mcp;
    match servers.get(name) {
        Some(Server::Http(server)) => Ok(server),
        Some(Server::Stdio(_)) => bail!("{name} is a program, and only a server with a `url` has a login"),
        Some(Server::Invalid(why)) => bail!("{name}: {why}"),
        None => {
            // One may say that the file which has it is not trusted.
            config.notices.iter().for_each(warn);
            if servers.is_empty() {
                bail!("there is no MCP server; `belay help tools` says how to add one");
            }
            bail!("there is no MCP server {name}, only: {}", text::list_some(servers.keys(), 20))
        }
    }
}

async fn log_in(config: &Config, server: &HttpServer) -> Result<()> {
    let login = Login::start(config, server).await?;
    say("Log in at this address:")?;
    say(login.page())?;
    say(
        "If your browser is on another machine, it ends at a page that does not load. Paste that page's address here.",
    )?;
    // If no browser opens, the user has the address.
    let _ = Command::new(std::env::var_os("BROWSER").unwrap_or(OPENER.into()))
        .arg(login.page().as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    let pasted = read_pasted(login.page().clone())?;
    login.finish(pasted).await
}

fn read_pasted(page: Url) -> Result<mpsc::UnboundedReceiver<Url>> {
    let (sender, pasted) = mpsc::unbounded_channel();
    let read = move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            match line.trim().parse() {
                Ok(address) if address != page && Login::is_answer(&page, &address) => _ = sender.send(address),
                _ => warn("That is not the address at which this login ended. It holds `/callback?`."),
            }
        }
    };
    std::thread::Builder::new().spawn(read).map_err(threads::explained)?;
    Ok(pasted)
}
