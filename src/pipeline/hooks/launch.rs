//! The plan for one run of a hook: its program, its input and its grants.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::occasion::Occasion;
use crate::config::{Config, Hook, HookEvent};
use crate::policy::{Assessment, Place, Subject, Target, Verdict};
use crate::process::{Input, Launch, Side};
use crate::protocol::{Mark, Mode, Risk};
use crate::sandbox::{Grants, NetworkGrant, Reach};
use crate::tools::{Action, Context, Plan, Prepared, Program, Rejection};

const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

/// What all of an event's hooks are given.
pub struct Setting<'a> {
    pub config: &'a Config,
    pub context: &'a Context,
    pub session: &'a str,
    pub transcript: Option<&'a Path>,
}

impl Setting<'_> {
    /// It blocks.
    pub fn prepare(&self, hook: &Hook, occasion: &Occasion) -> Result<Prepared, Rejection> {
        self.refuse_if_uncontained(hook)?;
        let mut grants = self.grants(hook)?;
        let checks = grants.names().iter().map(|grant| Mark::Caution.says(format!("has {grant}"))).collect();
        grants.read.extend(self.transcript.and_then(Path::parent).map(PathBuf::from));
        let input = Input::Text(format!("{}\n", self.input(occasion)));
        let launch = Launch { argv: self.argv(hook), input, side: Side::StandardError, ..Launch::default() };
        let program = Program { launch, timeout: hook.timeout, reach: Reach::Project, grants };
        // The user goes on working while a question is open, so not all that changes then is the hook's doing.
        let runs_beside_others = hook.is_async || hook.event == HookEvent::PermissionRequest;
        // What a background process changes could not be held to `--writable`.
        let is_background = runs_beside_others && !self.context.workspace().limits_writes();
        let summary = format!("{}: {}", hook.event, hook.line());
        let plan = Plan { checks, ..Plan::new(summary, Risk::Execute, Action::Hook { program, is_background }) };
        let mut arguments = json!({"event": hook.event.name(), "command": hook.line()});
        if let Some(tool_use) = occasion.tool_use() {
            arguments["call"] = tool_use.id.as_str().into();
        }
        Ok(Prepared { arguments, main_argument: None, plan })
    }

    /// With no sandbox, a script that the model can edit would run as the user. So it needs a rule, like any command.
    fn refuse_if_uncontained(&self, hook: &Hook) -> Result<(), Rejection> {
        if hook.is_own || self.context.is_sandboxed() {
            return Ok(());
        }
        let target = Target::Command(Arc::new(Assessment::of(&hook.line(), false, self.context.workspace())));
        let subject = Subject { tool: "run_command", risk: Risk::Execute, target: &target };
        let why = match self.context.policy.judge_at(Place::RealFiles, &subject).verdict {
            Verdict::Allow { .. } => return Ok(()),
            Verdict::Ask { flags, .. } => format!("it needs a rule: {flags}"),
            Verdict::Deny { why, .. } => why,
        };
        Err(Rejection::denied(format!("It is the project's and there is no sandbox, so {why}.")))
    }

    fn argv(&self, hook: &Hook) -> Vec<String> {
        let project = hook.project.as_deref().unwrap_or(self.context.workspace().project()).to_string_lossy();
        let mut argv = vec!["/usr/bin/env".into(), format!("{PROJECT_VARIABLE}={project}")];
        match &hook.args {
            None => argv.extend(Launch::shell(&hook.command).argv),
            Some(args) => {
                let placeholder = format!("${{{PROJECT_VARIABLE}}}");
                argv.extend([&hook.command].into_iter().chain(args).map(|word| word.replace(&placeholder, &project)));
            }
        }
        argv
    }

    fn input(&self, occasion: &Occasion) -> Value {
        let permission_mode = match self.context.policy.mode() {
            Mode::ReadOnly => "plan",
            _ if self.context.workspace().is_unconfined() => "bypassPermissions",
            Mode::Ask => "default",
            Mode::Auto | Mode::Draft => "acceptEdits",
        };
        let mut input = occasion.fields.clone();
        self.context.redactor().mask_json(&mut input);
        input["session_id"] = self.session.into();
        input["transcript_path"] = self.transcript.map(Path::to_string_lossy).unwrap_or_default().into();
        input["cwd"] = self.context.workspace().project().to_string_lossy().into();
        input["permission_mode"] = permission_mode.into();
        input["hook_event_name"] = occasion.event.name().into();
        input
    }

    fn grants(&self, hook: &Hook) -> Result<Grants, Rejection> {
        let mut grants = Grants {
            network: NetworkGrant::open_if(hook.grants.network),
            variables: hook.grants.pass_env.clone(),
            ..Grants::default()
        };
        for written in &hook.grants.add_dirs {
            let real = self.context.workspace().absolute(self.config.dirs.expand(written)).canonicalize();
            let missing = || Rejection::denied(format!("add_dirs: {} is not a folder.", written.display()));
            grants.write.push(real.ok().filter(|folder| folder.is_dir()).ok_or_else(missing)?);
        }
        if hook.is_own {
            grants.revealed = self.own_scripts(hook, &grants.write);
        }
        Ok(grants)
    }

    /// People keep their scripts beside their settings, in folders that are hidden for the logins and conversations
    /// in them. Of those, a hook sees `hooks`, what its command names, what is named after its program, and what it is
    /// granted.
    fn own_scripts(&self, hook: &Hook, granted: &[PathBuf]) -> Vec<PathBuf> {
        let dirs = &self.config.dirs;
        let line = hook.line().replace(['"', '\''], "");
        let programs: Vec<_> = line.split_whitespace().filter_map(|word| Path::new(word).file_stem()).collect();
        let mut revealed = Vec::new();
        for folder in [dirs.home.join(".claude"), dirs.config.clone()] {
            let Ok(real) = folder.canonicalize() else { continue };
            let folder_name = folder.file_name().unwrap_or_default().display();
            for entry in real.read_dir().into_iter().flatten().flatten() {
                let path = entry.path();
                let is_named = line.contains(&format!("{folder_name}/{}", entry.file_name().display()))
                    || path.file_stem().is_some_and(|stem| programs.contains(&stem));
                if is_named || path.ends_with("hooks") || granted.iter().any(|each| each.starts_with(&path)) {
                    revealed.push(path);
                }
            }
        }
        revealed
    }
}
