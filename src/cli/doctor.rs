//! `belay doctor`: checks the settings, the model, the sandbox and the terminal. Only `--live` asks the model anything.

use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::{hooks, round_trip, say, start, taken_up};
use crate::config::{Config, Dirs};
use crate::policy::Policy;
use crate::protocol::{SandboxLevel, Tone};
use crate::provider::{Endpoint, Model};
use crate::sandbox::Sandbox;
use crate::tools::Toolbox;
use crate::view::Tree;
use crate::workspace::Workspace;
use crate::{process, text, ui, view};

type Finding = (Tone, String);

fn toolbox(config: &Config) -> Result<Toolbox> {
    Toolbox::new(config, &Tree::new(Workspace::new(config).into()))
}

fn settings(config: &Config) -> Finding {
    match toolbox(config).and_then(|tools| ui::Keymap::new(&config.settings.keys).map(|_| tools)) {
        Err(error) => (Tone::Error, format!("{error:#}")),
        Ok(_) if !config.notices.is_empty() => (Tone::Warning, config.notices.join(" ")),
        Ok(tools) => {
            let (tools, servers) =
                (text::count(tools.count(), "tool"), text::count(config.settings.mcp.len(), "MCP server"));
            (
                Tone::Good,
                format!(
                    "{} mode, {tools}, {servers}; yours go in {}",
                    config.mode().name(),
                    config.dirs.config.join("config.toml").display()
                ),
            )
        }
    }
}

fn state(config: &Config) -> Finding {
    let folder = &config.dirs.state;
    match Dirs::create_private(folder).and_then(|()| tempfile::tempfile_in(folder)) {
        Ok(_) => (Tone::Good, folder.display().to_string()),
        Err(error) => (Tone::Error, format!("cannot write in {}: {error}. Set XDG_STATE_HOME.", folder.display())),
    }
}

async fn describe(endpoint: &Endpoint, is_live: bool) -> Finding {
    let facts = endpoint.facts();
    let offered = crate::provider::offered_models(endpoint).await;
    let window =
        format!("window {}{}", endpoint.window(), if facts.context_window.is_some() { "" } else { " (assumed)" });
    let key = if endpoint.key.is_missing() { "no key".into() } else { format!("key from {}", endpoint.key.source()) };
    let words = format!(
        "{} at {}, {key}, {window}, price {}",
        endpoint.label(),
        endpoint.address(),
        if facts.price.is_some() { "known" } else { "unknown" }
    );
    match offered.iter().any(|name| *name == endpoint.model || name.strip_suffix(":latest") == Some(&endpoint.model)) {
        true => (Tone::Good, words),
        false if offered.is_empty() && is_live => (Tone::Info, words),
        false if offered.is_empty() && endpoint.cloud.is_some() => {
            (Tone::Info, format!("{words}. `belay doctor --live` tries it."))
        }
        false if offered.is_empty() => (
            Tone::Error,
            format!(
                "{words}. The server lists no model: check that it runs, and the key. `belay doctor --live` tells which."
            ),
        ),
        false => (Tone::Warning, format!("{words}. The server does not list it, but: {}", text::list_some(offered, 8))),
    }
}

fn model(config: &Config, is_live: bool) -> Result<Vec<(&'static str, Finding)>> {
    let runtime = start::runtime()?;
    let mut client = match start::find_model(&runtime, config) {
        Ok(Some(Model::Remote(client))) => client,
        Ok(_) => return Ok(vec![("model", (Tone::Error, start::NO_MODEL.into()))]),
        Err(error) => return Ok(vec![("model", (Tone::Error, format!("{error:#}")))]),
    };
    runtime.block_on(client.update_facts());
    let mut findings = vec![("model", runtime.block_on(describe(&client.endpoint, is_live)))];
    // Without tools the settings are wrong, which their own finding says.
    if is_live && let Ok(toolbox) = toolbox(config) {
        let policy = Policy::new(config, Workspace::new(config).into(), true);
        let mut tools = toolbox.offered(&policy, &[]);
        tools.truncate(client.endpoint.most_tools());
        findings.push(("live", runtime.block_on(round_trip::check(&mut Model::Remote(client), &tools))));
    }
    Ok(findings)
}

fn variables(sandbox: &Sandbox) -> Finding {
    let withheld = sandbox.withheld_variables();
    if withheld.is_empty() {
        return (Tone::Good, "commands get all variables".into());
    }
    (Tone::Info, format!("commands do not get {}; pass_env in the settings lets one through", withheld.join(", ")))
}

fn containment(config: &Config, sandbox: &Sandbox) -> Finding {
    if config.settings.unconfined {
        return (Tone::Warning, "none, because of --unconfined. A command can do all that you can, unasked.".into());
    }
    let why = sandbox.shortfall().unwrap_or("the settings say so");
    match sandbox.level() {
        SandboxLevel::Full if !sandbox.sees_connections() => (
            Tone::Warning,
            "full, but Belay cannot see commands' connections here, so each gets the whole network or none. \
             `belay help network` says why."
                .into(),
        ),
        SandboxLevel::Full => (Tone::Good, "full: namespaces, Landlock and seccomp".into()),
        SandboxLevel::Partial => (
            Tone::Warning,
            format!(
                "partial, because {why}. Landlock and seccomp confine writes and the network, but there is no draft, no preview, no loopback, and .git is writable. \
             The full level needs user namespaces, which Ubuntu 24.04 and most containers forbid; `belay help sandbox` says how to allow them."
            ),
        ),
        SandboxLevel::None => {
            (Tone::Warning, format!("none, because {why}. A command can do all that you can, so each one asks."))
        }
    }
}

fn is_restricted_by_apparmor() -> bool {
    let setting = std::fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    setting.is_ok_and(|value| value.trim() == "1")
}

fn apparmor_cure(program: &Path) -> String {
    // Between quotes, AppArmor still takes these for a pattern.
    let mut path = String::new();
    for letter in program.to_string_lossy().chars() {
        if "\\\"*?[]{}^@".contains(letter) {
            path.push('\\');
        }
        path.push(letter);
    }
    format!(
        "\nAppArmor keeps Belay from making user namespaces. To allow that, save these lines as \
         /etc/apparmor.d/belay, and run `sudo apparmor_parser -r /etc/apparmor.d/belay`:\n\n\
         abi <abi/4.0>,\ninclude <tunables/global>\nprofile belay \"{path}\" flags=(unconfined) {{\n  userns,\n}}"
    )
}

fn terminal() -> Finding {
    let name = std::env::var("TERM").unwrap_or_default();
    match crossterm::terminal::size().ok().filter(|_| std::io::stdout().is_terminal()) {
        None => (Tone::Warning, "none here; `belay run` needs none".into()),
        Some(_) if matches!(&*name, "" | "dumb") => {
            (Tone::Error, "TERM names no terminal that can show the screen".into())
        }
        Some((width, height)) if width < 100 || height < 30 => {
            (Tone::Warning, format!("{name}, {width}x{height}; the panes have more room from 100x30"))
        }
        Some((width, height)) => (Tone::Good, format!("{name}, {width}x{height}")),
    }
}

pub fn run(config: &Config, is_live: bool) -> Result<ExitCode> {
    let shell = process::bash().map_or(
        (Tone::Warning, "no bash, so commands run in sh, and a piped check's status is unknown".into()),
        |path| (Tone::Good, path.into()),
    );
    let sandbox = Sandbox::probe(config);
    let mut findings = vec![("settings", settings(config))];
    findings.extend(taken_up::findings(config));
    findings.extend(hooks::findings(config).into_iter().map(|finding| ("hook", finding)));
    findings.push(("state", state(config)));
    findings.extend(model(config, is_live)?);
    findings.extend([
        ("sandbox", containment(config, &sandbox)),
        ("secrets", variables(&sandbox)),
        ("shell", shell),
        ("terminal", terminal()),
    ]);
    // A service may quote the key that it refuses.
    let redactor = view::redactor_for(config);
    for (subject, (tone, words)) in &findings {
        say(format!("{} {subject:9}{}", tone.symbol(), redactor.mask(words)))?;
    }
    if sandbox.shortfall().is_some() && is_restricted_by_apparmor() {
        say(apparmor_cure(&std::env::current_exe()?))?;
    }
    Ok(if findings.iter().any(|(_, (tone, _))| *tone == Tone::Error) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_names_exactly_this_program() {
        let cure = apparmor_cure(Path::new("/opt/my [tools]/belay"));
        assert!(
            cure.ends_with("profile belay \"/opt/my \\[tools\\]/belay\" flags=(unconfined) {\n  userns,\n}"),
            "{cure}"
        );
    }
}
