//! `belay explain`: how the policy judges a command. Nothing runs.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::say;
use crate::config::Config;
use crate::policy::{Assessment, Place, Policy, Subject, Target, Verdict, needs_real_files};
use crate::protocol::{Mode, SandboxLevel};
use crate::sandbox::{Compartment, Sandbox};
use crate::view::{Disposable, Tree};
use crate::workspace::Workspace;

pub fn run(config: &Config, line: &str, as_json: bool) -> Result<ExitCode> {
    let workspace = Arc::new(Workspace::new(config));
    let sandbox = Arc::new(Sandbox::probe(config));
    let level = sandbox.level();
    let mut command = Assessment::of(line, false, &workspace);
    let tree = Tree::new(workspace.clone());
    let compartment = Compartment::new(sandbox.clone());
    Disposable { tree: &tree, tmp: compartment.tmp(&workspace), creations: None }.mark_in(&mut command);
    let is_drafted = config.mode() == Mode::Draft && !needs_real_files(&command);
    let place = if is_drafted { Place::Draft } else { Place::RealFiles };
    let subject = Subject { tool: "run_command", risk: command.risk(), target: &Target::Command(command.into()) };
    let judgement = Policy::new(config, workspace, level > SandboxLevel::None)
        .seeing_connections(sandbox.sees_connections())
        .judge_at(place, &subject);
    let (decision, why, flags) = match &judgement.verdict {
        Verdict::Allow { by } => ("allow", format!("allowed by {by}"), None),
        Verdict::Ask { why, flags } => ("ask", why.clone(), Some(flags)),
        Verdict::Deny { why, .. } => ("deny", why.clone(), None),
    };
    let grants = judgement.grants.names();
    if as_json {
        let explained = json!({"decision": decision, "why": why, "risk": subject.risk, "parts": judgement.parts, "grants": grants, "flags": flags, "sandbox": level});
        return super::emit(&explained).map(|()| ExitCode::SUCCESS);
    }
    say(format!("{decision}: {why} (risk {}, sandbox {})", subject.risk.name(), level.name()))?;
    for part in &judgement.parts {
        say(format!("  {} {}", part.mark.symbol(), part.text))?;
    }
    for grant in &grants {
        say(format!("  ! opens {grant}"))?;
    }
    if let Some(flags) = flags {
        say(format!("To run it unasked: {flags}"))?;
    }
    Ok(ExitCode::SUCCESS)
}
