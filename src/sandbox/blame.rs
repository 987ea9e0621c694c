//! Says what the sandbox kept a command from, and what would be enough, so that the model does not "fix" the code.
//!
//! An error's words alone prove nothing. Each path that they name is held against the spec, and against what the
//! user could do without a sandbox.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::process::{Pid, test_kill_process};

use super::complaints::{self, Complaint, Kind};
use super::paths::is_installed;
use super::spec::{Spec, Tmp};
use crate::shell;
use crate::workspace::{Workspace, add_dir_flag, folder_to_add};

const MOST_HINTS: usize = 3;
const UNSANDBOXED: &str = "run_command with `unsandboxed` true";
const NOBODY_TO_ASK: &str = "No call can be approved for that here: go on without it, and say so in your answer";
const NEEDS_ROOT: &[&str] =
    &["\"no new privileges\" flag is set", "must be owned by uid 0", "sudo.conf is owned by uid"];
const NEEDS_TERMINAL: &[&str] =
    &["/dev/tty: no such", "'/dev/tty': no such", ": '/dev/tty'", "open '/dev/tty'", "a terminal is required"];
const LACKS_MEMORY: &[&str] = &["cannot allocate memory", "memoryerror", "out of memory", "memory allocation of"];

#[derive(Debug, PartialEq)]
pub struct Hint {
    /// What was stopped, as a sentence without its end.
    pub stopped: String,
    /// What would be enough, for the model.
    pub advice: String,
    /// What takes its place where nobody can approve a call, if it needs that.
    pub unattended_advice: Option<String>,
    /// The flag or setting that would be enough, for the user.
    pub remedy: Option<String>,
}

impl Hint {
    fn new(stopped: impl AsRef<str>, advice: impl Into<String>) -> Self {
        let stopped = format!("The sandbox stopped {}", stopped.as_ref());
        Self { stopped, advice: advice.into(), unattended_advice: None, remedy: None }
    }

    fn when_unattended(self, advice: impl Into<String>) -> Self {
        Self { unattended_advice: Some(advice.into()), ..self }
    }

    /// For a tool that wants to keep files of its own in the home folder. Any other folder serves it as well.
    fn with_other_home(self, spec: &Spec) -> Self {
        let home = if spec.is_isolated { "/tmp/tool-home" } else { "$TMPDIR/tool-home" };
        let first = format!("Run the line again with `mkdir -p {home} && export HOME={home} &&` before it");
        let both = |other: &str| format!("{first}. Only if the tool needs the real home folder: {other}");
        Self { advice: both(&self.advice), unattended_advice: self.unattended_advice.as_deref().map(both), ..self }
    }

    fn only_outside(stopped: impl AsRef<str>) -> Self {
        Self::new(stopped, format!("Only {UNSANDBOXED} can do that")).when_unattended(NOBODY_TO_ASK)
    }

    fn of_outside_read(path: &Path, workspace: &Workspace) -> Self {
        let stopped = format!("reading {}, outside the project", path.display());
        Self::new(stopped, "Name that path in the command to ask for it").or_adding(addable_folder(path, workspace))
    }

    fn of_outside_write(path: &Path, workspace: &Workspace) -> Self {
        let folder = addable_folder(path, workspace);
        let advice = match folder.map(|folder| shell::quote(&folder.to_string_lossy())) {
            Some(quoted) => {
                format!("Start the line with `mkdir -p {quoted} &&` to ask for that folder, or use {UNSANDBOXED}")
            }
            None => format!("Use {UNSANDBOXED}"),
        };
        Self::new(format!("writing {}, outside the project", path.display()), advice).or_adding(folder)
    }

    /// Offers `--add-dir` as well.
    fn or_adding(self, folder: Option<&Path>) -> Self {
        let Some(flag) = folder.map(add_dir_flag) else { return self.when_unattended(NOBODY_TO_ASK) };
        let instead = format!("Keep to the project and /tmp, or say in your answer that it needs {flag}");
        Self { advice: format!("{}, or ask the user for {flag}", self.advice), remedy: Some(flag), ..self }
            .when_unattended(instead)
    }

    pub fn for_model(&self, can_ask: bool) -> String {
        let advice = self.unattended_advice.as_ref().filter(|_| !can_ask).unwrap_or(&self.advice);
        format!("{}. {advice}. Do not change code or tests to get around it.", self.stopped)
    }

    pub fn for_user(&self) -> Option<String> {
        Some(format!("{}. To allow it: {}", self.stopped, self.remedy.as_ref()?))
    }
}

/// `None` for the home folder and those above it, which would be scanned as part of the project.
fn addable_folder<'a>(path: &'a Path, workspace: &Workspace) -> Option<&'a Path> {
    Some(folder_to_add(path)).filter(|folder| !workspace.home.starts_with(folder))
}

/// What a command printed, and what is known of it.
pub struct Evidence<'a> {
    pub output: &'a str,
    pub has_failed: bool,
    pub workspace: &'a Workspace,
    /// Where its last step ran, which is what a relative path most likely starts from.
    pub folder: &'a Path,
    pub line: &'a str,
    /// Whether a line of the output only repeats a file or the command's own code.
    pub is_quoted: &'a dyn Fn(&str) -> bool,
}

pub fn hints(spec: &Spec, evidence: &Evidence) -> Vec<Hint> {
    let mut hints: Vec<Hint> = Vec::new();
    for complaint in complaints::find(evidence.output, evidence.is_quoted) {
        let Some(hint) = explain(spec, evidence, &complaint) else { continue };
        if hints.len() < MOST_HINTS && hints.iter().all(|earlier| earlier.advice != hint.advice) {
            hints.push(hint);
        }
    }
    // A command that only reads may well print such words from a file.
    if hints.is_empty() && !spec.writable.is_empty() {
        hints.extend(other_limit(spec, evidence));
    }
    hints
}

fn other_limit(spec: &Spec, evidence: &Evidence) -> Option<Hint> {
    let output = evidence.output.to_lowercase();
    let shows = |signs: &[&str]| {
        let has_sign = |text: &str| signs.iter().any(|sign| text.contains(sign));
        let lines = || evidence.output.lines().filter(|line| has_sign(&line.to_lowercase())).take(MOST_HINTS);
        has_sign(&output) && lines().any(|line| !(evidence.is_quoted)(line))
    };
    if spec.is_isolated
        && shows(&["no such process"])
        && let Some(process) = users_process(evidence.line)
    {
        let advice = format!("command_output stops a background command. For any other, use {UNSANDBOXED}");
        let hint = Hint::new(format!("the signal to process {process}, which is not this command's own"), advice);
        return Some(
            hint.when_unattended("command_output stops a background command. Only the user can stop any other"),
        );
    }
    if shows(NEEDS_ROOT) {
        return Some(Hint::only_outside("the change to another user"));
    }
    if shows(NEEDS_TERMINAL) {
        let advice = "With `tty` it gets one of its own. The user can run it on theirs, after `!!`";
        return Some(Hint::new("the use of the user's terminal", advice));
    }
    let megabytes = spec.memory.filter(|_| evidence.has_failed && shows(LACKS_MEMORY))? / 1_000_000;
    let hint = Hint::new(format!("it at {megabytes} MB of memory"), "The user can raise command_memory_mb");
    Some(Hint { remedy: Some("raise command_memory_mb in the settings".into()), ..hint })
}

/// One that a `kill` in the line names, and that the user could signal.
fn users_process(line: &str) -> Option<i32> {
    let words = line.split(|letter: char| letter.is_whitespace() || ";&|".contains(letter));
    let numbers = words.skip_while(|word| *word != "kill").filter_map(|word| word.parse().ok());
    let is_users = |number: &i32| Pid::from_raw(*number).is_some_and(|process| test_kill_process(process).is_ok());
    numbers.filter(|number| *number > 1).find(is_users)
}

/// For a refused write whose path is not known. Only the sandbox's mounts are read-only where builds work.
fn unplaced_write(spec: &Spec, complaint: &Complaint) -> Option<Hint> {
    let is_sandbox = complaint.kind == Kind::ReadOnly && spec.is_isolated && !spec.writable.is_empty();
    let hint = Hint::new("a write outside the project, or in .git", format!("Find out where, or use {UNSANDBOXED}"));
    is_sandbox.then(|| hint.when_unattended("Find out where, and have it write in the project or /tmp"))
}

/// The sandbox has a `/dev` of its own with few devices, and a `/proc` that cannot be written.
fn of_system_file(spec: &Spec, evidence: &Evidence, kind: Kind, path: &Path) -> Option<Hint> {
    let is_stopped = match kind {
        Kind::Obstructed => false,
        _ if path.starts_with("/proc") => {
            kind != Kind::Missing && evidence.has_failed && access(path, Access::WRITE_OK).is_ok()
        }
        Kind::Missing => spec.is_isolated && access(path, Access::READ_OK).is_ok(),
        Kind::Denied | Kind::ReadOnly => access(path, Access::WRITE_OK).is_ok(),
    };
    let is_terminal = path == Path::new("/dev/tty");
    (is_stopped && !is_terminal).then(|| Hint::only_outside(format!("the use of {}", path.display())))
}

fn explain(spec: &Spec, evidence: &Evidence, complaint: &Complaint) -> Option<Hint> {
    let Evidence { workspace, folder, .. } = evidence;
    let Some(named) = &complaint.path else { return unplaced_write(spec, complaint) };
    if named.starts_with("/proc/") || (named.starts_with("/dev/") && !named.starts_with("/dev/shm/")) {
        return of_system_file(spec, evidence, complaint.kind, Path::new(named));
    }
    let written = named.strip_prefix("~/").map_or_else(|| folder.join(named), |rest| workspace.home.join(rest));
    let path = workspace.follow(&written, true)?;
    let is_in = |paths: &[PathBuf]| paths.iter().any(|each| path.starts_with(each));
    if matches!(&spec.tmp, Tmp::Folder(own) if !spec.is_isolated && path.starts_with(own)) {
        return None;
    }
    // To root, a hidden folder looks empty.
    if complaint.kind == Kind::Missing && !(is_in(&spec.hidden) && path.exists()) {
        let is_covered =
            spec.is_isolated && path.starts_with("/tmp") && !is_in(&spec.visible) && !is_in(&spec.writable);
        let is_users = is_covered && path.exists() && path != Path::new("/tmp");
        return is_users.then(|| Hint::of_outside_read(&path, workspace));
    }
    if is_in(&spec.hidden) {
        let shown = workspace.name(&path).display();
        return Some(if workspace.is_private(&path) {
            Hint::only_outside(format!("the use of {shown}, which holds credentials or Belay's own files"))
        } else {
            Hint::new(format!("the use of {shown}, which a deny rule hides"), "Go on without it")
        });
    }
    // The rule for a socket is a matter of the network.
    if path.exists() && !path.is_file() && !path.is_dir() {
        return None;
    }
    if complaint.kind == Kind::Denied && !is_readable(spec, &path) {
        return access(&path, Access::READ_OK).is_ok().then(|| Hint::of_outside_read(&path, workspace));
    }
    // At the full level a write meets a read-only mount, so any other refusal is the file's own.
    if (complaint.kind == Kind::Denied && spec.is_isolated) || !could_user_write(&path) {
        return None;
    }
    // A script may have gone to another folder before it used a relative name.
    let is_misplaced = !named.starts_with(['/', '~']) && !path.exists();
    refused_write(spec, evidence, &path).or_else(|| unplaced_write(spec, complaint).filter(|_| is_misplaced))
}

fn is_readable(spec: &Spec, path: &Path) -> bool {
    let holds = |each: &PathBuf| path.starts_with(each) || each.canonicalize().is_ok_and(|real| path.starts_with(real));
    spec.readable.iter().any(holds)
}

fn could_user_write(path: &Path) -> bool {
    path.ancestors().find(|each| each.exists()).is_some_and(|nearest| access(nearest, Access::WRITE_OK).is_ok())
}

fn refused_write(spec: &Spec, evidence: &Evidence, path: &Path) -> Option<Hint> {
    let workspace = evidence.workspace;
    let stopped = format!("writing {}", workspace.name(path).display());
    if spec.writable.is_empty() {
        let stopped = format!("{stopped}, because this call may only read");
        return evidence.has_failed.then(|| Hint::only_outside(stopped));
    }
    let innermost = |paths: &[PathBuf]| {
        paths.iter().filter(|each| path.starts_with(each)).map(|each| each.components().count()).max()
    };
    let writable = innermost(&spec.writable);
    if spec.is_isolated && innermost(&spec.protected) > writable {
        return Some(protected(path, stopped));
    }
    let is_own = spec.cache_layers.iter().any(|layer| path.starts_with(&layer.target))
        || (spec.is_isolated && path.starts_with("/tmp") && innermost(&spec.visible).is_none());
    if writable.is_some() || is_own {
        return None;
    }
    if path.starts_with("/proc") || path.starts_with("/sys") || path.starts_with("/dev") {
        return Some(Hint::only_outside(stopped));
    }
    let hint = Hint::of_outside_write(path, workspace);
    Some(if is_tools_own(path, workspace) { hint.with_other_home(spec) } else { hint })
}

/// Whether it has a hidden name in the home folder, and is no part of an installed program.
fn is_tools_own(path: &Path, workspace: &Workspace) -> bool {
    let is_hidden = |name: &Path| name.as_os_str().as_encoded_bytes().starts_with(b".");
    path.strip_prefix(&workspace.home).is_ok_and(is_hidden) && !is_installed(workspace, path)
}

fn protected(path: &Path, stopped: String) -> Hint {
    let has_part = |name: &str| path.iter().any(|part| part == name);
    if has_part(".belay") {
        Hint::new(stopped, "Only the user changes Belay's settings")
    } else if path.parent().is_some_and(|folder| folder.ends_with(".claude")) {
        Hint::new(stopped, "Only the user changes the settings in .claude")
    } else if !has_part(".git") {
        Hint::new(stopped, "The user's --writable does not cover it")
    } else if has_part("hooks") {
        Hint::only_outside(format!("{stopped}, where git's hooks are"))
    } else {
        // An installer of hooks, such as husky's, stops here with the rest of its work undone.
        let advice =
            format!("A git command in the line itself asks for that. A program that runs git needs {UNSANDBOXED}");
        Hint::new(stopped, advice)
            .when_unattended("Only a git command in the line itself can, and only by an allow rule")
    }
}
