//! `belay doctor`: checks the settings, the model, the sandbox and the terminal. Only `--live` asks the model anything.

use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::finding::Finding;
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

fn toolbox(config: &Config) -> Result<Toolbox> {
    Toolbox::new(config, &Tree::new(Workspace::new(config).into()))
}

fn settings(config: &Config) -> Finding {
    let (tone, words) = match toolbox(config).and_then(|tools| ui::Keymap::new(&config.settings.keys).map(|_| tools)) {
        Err(error) => (Tone::Error, format!("{error:#}")),
        Ok(_) if !config.notices.is_empty() => (Tone::Warning, config.notices.join(" ")),
        Ok(toolbox) => {
            let mode = config.mode().name();
            let tools = text::count(toolbox.count(), "tool");
            let servers = text::count(config.settings.mcp.len(), "MCP server");
            let file = config.dirs.settings_file();
            (Tone::Good, format!("{mode} mode, {tools}, {servers}; yours go in {}", file.display()))
        }
    };
    Finding::new("settings", tone, words)
}

fn state(config: &Config) -> Finding {
    let folder = &config.dirs.state;
    let (tone, words) = match Dirs::create_private(folder).and_then(|()| tempfile::tempfile_in(folder)) {
        Ok(_) => (Tone::Good, folder.display().to_string()),
        Err(error) => (Tone::Error, format!("cannot write in {}: {error}. Set XDG_STATE_HOME.", folder.display())),
    };
    Finding::new("state", tone, words)
}

async fn describe(endpoint: &Endpoint, is_live: bool) -> Finding {
    let facts = endpoint.facts();
    let offered = crate::provider::offered_models(endpoint).await;
    let window =
        format!("window {}{}", endpoint.window(), if facts.context_window.is_some() { "" } else { " (assumed)" });
    let key = if endpoint.key.is_missing() { "no key".into() } else { format!("key from {}", endpoint.key.source()) };
    let price = if facts.price.is_some() { "known" } else { "unknown" };
    let words = format!("{} at {}, {key}, {window}, price {price}", endpoint.label(), endpoint.address());
    let is_offered =
        offered.iter().any(|name| *name == endpoint.model || name.strip_suffix(":latest") == Some(&endpoint.model));
    let (tone, words) = if is_offered {
        (Tone::Good, words)
    } else if !offered.is_empty() {
        (Tone::Warning, format!("{words}. The server does not list it, but: {}", text::list_some(offered, 8)))
    } else if is_live {
        (Tone::Info, words)
    } else if endpoint.cloud.is_some() {
        (Tone::Info, format!("{words}. `belay doctor --live` tries it."))
    } else {
        let advice = "check that it runs, and the key. `belay doctor --live` tells which.";
        (Tone::Error, format!("{words}. The server lists no model: {advice}"))
    };
    Finding::new("model", tone, words)
}

fn model(config: &Config, is_live: bool) -> Result<Vec<Finding>> {
    let runtime = start::runtime()?;
    let mut client = match start::find_model(&runtime, config) {
        Ok(Some(Model::Remote(client))) => client,
        Ok(_) => return Ok(vec![Finding::new("model", Tone::Error, start::NO_MODEL)]),
        Err(error) => return Ok(vec![Finding::new("model", Tone::Error, format!("{error:#}"))]),
    };
    runtime.block_on(client.update_facts());
    let mut findings = vec![runtime.block_on(describe(&client.endpoint, is_live))];
    // Without tools the settings are wrong, which their own finding says.
    if is_live && let Ok(toolbox) = toolbox(config) {
        let policy = Policy::new(config, Workspace::new(config).into(), true);
        let mut tools = toolbox.offered(&policy, &[]);
        tools.truncate(client.endpoint.most_tools());
        let (tone, words) = runtime.block_on(round_trip::check(&mut Model::Remote(client), &tools));
        findings.push(Finding::new("live", tone, words));
    }
    Ok(findings)
}

fn secrets(sandbox: &Sandbox) -> Finding {
    let withheld = sandbox.withheld_variables();
    if withheld.is_empty() {
        return Finding::new("secrets", Tone::Good, "commands get all variables");
    }
    let words = format!("commands do not get {}; pass_env in the settings lets one through", withheld.join(", "));
    Finding::new("secrets", Tone::Info, words)
}

fn containment(config: &Config, sandbox: &Sandbox) -> Finding {
    let why = sandbox.shortfall().unwrap_or("the settings say so");
    let warning = match sandbox.level() {
        _ if config.settings.unconfined => {
            "none, because of --unconfined. A command can do all that you can, unasked.".into()
        }
        SandboxLevel::Full if sandbox.sees_connections() => {
            return Finding::new("sandbox", Tone::Good, "full: namespaces, Landlock and seccomp");
        }
        SandboxLevel::Full => "full, but Belay cannot see commands' connections here, so each gets the whole network \
             or none. `belay help network` says why."
            .into(),
        SandboxLevel::Partial => format!(
            "partial, because {why}. Landlock and seccomp confine writes and the network, but there is no draft, no \
             preview, no loopback, and .git is writable. The full level needs user namespaces, which Ubuntu 24.04 and \
             most containers forbid; `belay help sandbox` says how to allow them."
        ),
        SandboxLevel::None => format!("none, because {why}. A command can do all that you can, so each one asks."),
    };
    Finding::new("sandbox", Tone::Warning, warning)
}

fn shell() -> Finding {
    match process::bash() {
        Some(path) => Finding::new("shell", Tone::Good, path),
        None => Finding::new(
            "shell",
            Tone::Warning,
            "no bash, so commands run in sh, and a piped check's status is unknown",
        ),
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
    let (tone, words) = match crossterm::terminal::size().ok().filter(|_| std::io::stdout().is_terminal()) {
        None => (Tone::Warning, "none here; `belay run` needs none".into()),
        Some(_) if matches!(&*name, "" | "dumb") => {
            (Tone::Error, "TERM names no terminal that can show the screen".into())
        }
        Some((width, height)) if width < 100 || height < 30 => {
            (Tone::Warning, format!("{name}, {width}x{height}; the panes have more room from 100x30"))
        }
        Some((width, height)) => (Tone::Good, format!("{name}, {width}x{height}")),
    };
    Finding::new("terminal", tone, words)
}

pub fn run(config: &Config, is_live: bool) -> Result<ExitCode> {
    let sandbox = Sandbox::probe(config);
    let mut findings = vec![settings(config)];
    findings.extend(taken_up::findings(config));
    findings.extend(hooks::findings(config));
    findings.push(state(config));
    findings.extend(model(config, is_live)?);
    findings.extend([containment(config, &sandbox), secrets(&sandbox), shell(), terminal()]);
    // A service may quote the key that it refuses.
    let redactor = view::redactor_for(config);
    for Finding { subject, tone, words } in &findings {
        say(format!("{} {subject:9}{}", tone.symbol(), redactor.mask(words)))?;
    }
    if sandbox.shortfall().is_some() && is_restricted_by_apparmor() {
        say(apparmor_cure(&std::env::current_exe()?))?;
    }
    Ok(if findings.iter().any(|finding| finding.tone == Tone::Error) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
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
