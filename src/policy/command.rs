//! Assesses each part of a shell command: what it does, and which paths it reaches.

use std::path::{Path, PathBuf};

use super::class::Class;
use super::cleaning::Cleaning;
use super::installs::Environment;
use super::words::is_in;
use super::{git, installs, programs};
use crate::protocol::Risk;
use crate::sandbox::{self, Grants, NetworkGrant};
use crate::shell::{self, Part, Simple, Word};
use crate::workspace::Workspace;
use crate::workspace::repository::Repository;

const HARMLESS_DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/random", "/dev/urandom", "/dev/fd"];

#[derive(Clone, Debug, PartialEq)]
pub struct OutsidePath {
    pub path: PathBuf,
    pub is_written: bool,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub part: Part,
    pub class: Class,
    /// Where it runs.
    pub folder: PathBuf,
    /// The paths outside the project that it names.
    pub outside: Vec<OutsidePath>,
    /// The names of those inside.
    pub inside: Vec<PathBuf>,
    /// Those of them that it writes.
    pub written: Vec<PathBuf>,
    pub hidden: Option<PathBuf>,
    /// It deletes nothing of the user's.
    only_cleans: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub line: String,
    pub steps: Vec<Step>,
    /// Where it starts.
    pub folder: PathBuf,
    /// Where its `cd`s leave it.
    pub last_folder: PathBuf,
    /// The call asks for the network.
    pub network: bool,
    /// The call asks to run outside the sandbox.
    pub unsandboxed: bool,
    pub is_background: bool,
    /// Other commands are running in the background.
    pub has_background_neighbours: bool,
}

impl Step {
    fn unclear(part: Part, folder: &Path) -> Self {
        Self {
            part,
            class: Class::Unclear,
            folder: folder.into(),
            outside: Vec::new(),
            inside: Vec::new(),
            written: Vec::new(),
            hidden: None,
            only_cleans: false,
        }
    }

    pub(super) fn simple(&self) -> Option<&Simple> {
        if let Part::Command(simple) = &self.part { Some(simple) } else { None }
    }

    pub fn source(&self) -> String {
        match &self.part {
            Part::Command(simple) => simple.source.clone(),
            Part::Redirect { target, writes } => format!("{} {}", if *writes { ">" } else { "<" }, target.text),
            Part::Opaque(_) => "the command".into(),
        }
    }

    pub fn effect(&self) -> String {
        match (&self.part, self.outside.first()) {
            (Part::Opaque(why), _) => format!("cannot be understood: {why}"),
            (_, Some(OutsidePath { path, .. })) if self.class <= Class::Runs => {
                format!("reaches outside the project, to {}", path.display())
            }
            _ if self.only_cleans => "deletes nothing of yours".into(),
            _ => self.class.words().into(),
        }
    }

    pub fn risk(&self) -> Risk {
        match self.class {
            _ if !self.outside.is_empty() => Risk::Consequential,
            Class::Reads => Risk::Read,
            Class::Writes | Class::Runs => Risk::Execute,
            Class::Deletes if self.only_cleans => Risk::Execute,
            _ => Risk::Consequential,
        }
    }
}

impl Assessment {
    pub fn of(line: &str, network: bool, workspace: &Workspace) -> Self {
        Self { network, ..Self::starting_in(workspace.project(), line, workspace) }
    }

    pub(super) fn starting_in(folder: &Path, line: &str, workspace: &Workspace) -> Self {
        let folder = folder.to_owned();
        let mut reader =
            Reader { workspace, folder: folder.clone(), previous: folder.clone(), environment: Environment::Users };
        let steps = shell::parse(line).into_iter().map(|part| reader.step(part)).collect();
        Self { line: line.into(), steps, folder, last_folder: reader.folder, ..Self::default() }
    }

    pub(super) fn add_unclear_step(&mut self, why: &str) {
        self.steps.push(Step::unclear(Part::Opaque(why.into()), &self.last_folder));
    }

    /// Finds the steps that delete nothing of the user's, which weigh no more than a write.
    pub fn mark_cleaning(&mut self, workspace: &Workspace, are_disposable: impl Fn(&[PathBuf]) -> bool) {
        let mut cleaning = Cleaning::new(&self.line, workspace);
        for at in 0..self.steps.len() {
            let Some(simple) = self.steps[at].simple() else { continue };
            let inside = |at: usize| self.steps.get(at).filter(|step| step.outside.is_empty())?.simple();
            let removed = || cleaning.removed(simple, at.checked_sub(1).and_then(inside), inside(at + 1));
            let only_cleans =
                self.steps[at].class == Class::Deletes && removed().is_some_and(|names| are_disposable(&names));
            cleaning.pass(simple);
            self.steps[at].only_cleans = only_cleans;
        }
    }

    /// While a background command runs, a client of localhost means that one. Granting it the
    /// network would send it to the host's loopback instead.
    pub fn keep_to_loopback(&mut self) {
        let is_local =
            |word: &Word| ["localhost", "127.0.0.1", "0.0.0.0", "[::1]"].iter().any(|host| word.text.contains(host));
        for step in self.steps.iter_mut().filter(|step| step.class == Class::UsesNetwork) {
            let words = match &step.part {
                Part::Command(simple) => &simple.words[..],
                Part::Redirect { target, .. } => std::slice::from_ref(target),
                Part::Opaque(_) => &[],
            };
            if words.iter().any(is_local) && words.iter().all(|word| is_local(word) || !word.text.contains("://")) {
                step.class = Class::Runs;
            }
        }
    }

    pub fn risk(&self) -> Risk {
        if self.network || self.unsandboxed {
            Risk::Consequential
        } else {
            self.steps.iter().map(Step::risk).max().unwrap_or(Risk::Read)
        }
    }

    pub fn only_reads(&self) -> bool {
        !self.network && !self.unsandboxed && self.steps.iter().all(|step| step.class == Class::Reads)
    }

    pub fn installs(&self) -> bool {
        self.steps.iter().any(|step| step.class == Class::Installs)
    }

    pub fn deletes(&self) -> bool {
        self.steps.iter().any(|step| step.class == Class::Deletes)
    }

    /// Whether a package manager in it installs, and keeps its list of packages in a file of this name.
    pub fn writes_manifest(&self, name: &Path) -> bool {
        let file = name.file_name().unwrap_or_default().to_string_lossy();
        let installing = self.steps.iter().filter(|step| step.class == Class::Installs);
        installing.filter_map(Step::simple).any(|simple| is_in(installs::manifests(simple), &file))
    }

    pub fn programs(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(Step::simple).map(Simple::base_name)
    }

    pub fn uses_git(&self) -> bool {
        self.programs().any(|program| program == "git")
    }

    /// The names inside the project that it mentions.
    pub fn names(&self) -> impl Iterator<Item = &PathBuf> {
        self.steps.iter().flat_map(|step| &step.inside)
    }

    /// The names that it plainly writes or deletes, rather than hands to a program.
    pub fn written_names(&self) -> impl Iterator<Item = &PathBuf> {
        let writing = self.steps.iter().filter(|step| matches!(step.class, Class::Writes | Class::Deletes));
        writing.flat_map(|step| &step.inside).filter(|name| !name.as_os_str().is_empty())
    }

    /// Those of them whose content it may replace.
    pub fn filled_names(&self) -> impl Iterator<Item = &PathBuf> {
        let keeps_content =
            |step: &Step| step.simple().is_some_and(|simple| matches!(simple.base_name(), "touch" | "chmod" | "mkdir"));
        self.steps
            .iter()
            .filter(move |step| step.class == Class::Writes && !keeps_content(step))
            .flat_map(|step| &step.inside)
    }

    /// The names that take its last program's output, and so are written for as long as that runs.
    pub fn log_names(&self) -> impl Iterator<Item = &PathBuf> {
        let last_program = self.steps.iter().rposition(|step| step.class >= Class::Runs).unwrap_or(0);
        let takes_output = |step: &&Step| step.simple().is_none_or(|simple| simple.base_name() == "tee");
        let writing = self.steps[last_program..].iter().filter(|step| step.class == Class::Writes);
        writing.filter(takes_output).flat_map(|step| &step.inside)
    }

    /// Whether it may touch files that it does not name.
    pub fn runs_programs(&self) -> bool {
        self.steps.iter().any(|step| !matches!(step.class, Class::Reads | Class::Writes | Class::Deletes))
    }

    /// The names that an `mv` takes away.
    pub fn moved_names(&self) -> impl Iterator<Item = &PathBuf> {
        let is_move = |step: &&Step| step.simple().is_some_and(|simple| simple.base_name() == "mv");
        self.steps.iter().filter(is_move).flat_map(|step| step.inside.iter().rev().skip(1))
    }

    /// What an approval opens for it.
    pub fn wanted(&self) -> Grants {
        let has = |classes: &[Class]| self.steps.iter().any(|step| classes.contains(&step.class));
        let wants_network = self.network || has(&[Class::UsesNetwork, Class::SyncsGit, Class::Installs]);
        let mut grants = Grants {
            network: NetworkGrant::open_if(wants_network),
            git: self.steps.iter().any(|step| step.class.writes_git()),
            ..Grants::default()
        };
        for OutsidePath { path, is_written } in self.steps.iter().flat_map(|step| &step.outside) {
            if !is_written {
                if !grants.read.contains(path) {
                    grants.read.push(path.clone());
                }
                continue;
            }
            // What is to be made or removed needs the folder that holds it. The root is never opened.
            let holder = path.ancestors().skip(usize::from(self.deletes())).find(|each| each.exists());
            if let Some(holder) = holder.filter(|holder| holder.parent().is_some())
                && !grants.write.iter().any(|each| each == holder)
            {
                grants.write.push(holder.into());
            }
        }
        grants
    }
}

struct Reader<'a> {
    workspace: &'a Workspace,
    /// Follows `cd`.
    folder: PathBuf,
    /// Where `cd -` leads.
    previous: PathBuf,
    environment: Environment,
}

impl Reader<'_> {
    fn step(&mut self, part: Part) -> Step {
        let mut step = Step::unclear(part.clone(), &self.folder);
        match &part {
            Part::Opaque(_) => {}
            Part::Redirect { target, .. }
                if ["/dev/tcp/", "/dev/udp/"].iter().any(|each| target.text.starts_with(each)) =>
            {
                step.class = Class::UsesNetwork;
            }
            Part::Redirect { target, writes } => {
                let is_device = HARMLESS_DEVICES.iter().any(|device| Path::new(&target.text).starts_with(device));
                step.class = if *writes && !is_device { Class::Writes } else { Class::Reads };
                self.reach(target, *writes, &mut step);
            }
            Part::Command(simple) => {
                let has_local_tool = |tool: &str| {
                    let mut places = self.folder.ancestors().map(|folder| folder.join("node_modules/.bin").join(tool));
                    places.any(|place| self.workspace.path_of(&place).is_file())
                };
                step.class = programs::classify(simple, &has_local_tool);
                if !simple.assignments.iter().all(|each| programs::is_harmless_variable(&each.text)) {
                    step.class = step.class.max(Class::Runs);
                }
                for (at, writes) in programs::path_arguments(simple, step.class) {
                    self.reach(&simple.words[at], writes, &mut step);
                }
                // Even /tmp is no place to keep a file: the sandbox's own goes with the session.
                let leaves = |word: &Word| {
                    !word.is_dynamic && self.locate(word).is_none_or(|path| !self.workspace.contains(&path))
                };
                if simple.base_name() == "mv" && !step.inside.is_empty() && simple.words.last().is_some_and(leaves) {
                    step.class = Class::Deletes;
                }
                if step.class == Class::Installs {
                    let home = &self.workspace.home;
                    let folder = installs::destination(simple, &self.environment, &self.folder, home);
                    if let Some(folder) = folder.and_then(|folder| self.workspace.follow(&folder, true)) {
                        self.note(folder, true, &mut step);
                    }
                }
                if let Some(environment) = Environment::chosen_by(simple, |word| self.locate(word)) {
                    self.environment = environment;
                }
                if simple.base_name() == "git" {
                    self.git(simple, &mut step);
                }
                if matches!(simple.program(), "cd" | "pushd") {
                    let target = simple.words.iter().skip(1).find(|word| !word.text.starts_with('-'));
                    let unnamed = if simple.arguments().contains(&"-") { &self.previous } else { &self.workspace.home };
                    let next =
                        target.map_or(Some(unnamed.clone()), |word| self.locate(word)).unwrap_or(self.folder.clone());
                    self.previous = std::mem::replace(&mut self.folder, next);
                    self.note(self.folder.clone(), false, &mut step);
                } else if step.class != Class::Reads && !self.workspace.contains(&self.folder) {
                    self.note(self.folder.clone(), step.class <= Class::WritesGit, &mut step);
                }
            }
        }
        step
    }

    fn git(&self, simple: &Simple, step: &mut Step) {
        let arguments = simple.arguments();
        let in_history = arguments.iter().filter_map(|word| Some(self.workspace.absolute(word.split_once(':')?.1)));
        step.hidden = step.hidden.take().or(in_history
            .map(|path| self.workspace.name(&path).to_owned())
            .find(|name| self.workspace.is_hidden(name)));
        // In a subfolder, such a command would stop halfway through the rest of the work tree.
        let moves_all = step.class > Class::Runs
            && git::subcommand(&arguments).first().is_some_and(|verb| is_in(git::WHOLE_TREE, verb));
        if let Some(top) = moves_all
            .then(|| Repository::around(&self.folder))
            .flatten()
            .map(|found| found.top)
            .filter(|top| !self.workspace.contains(top))
        {
            step.outside.push(OutsidePath { path: top, is_written: true });
        }
    }

    /// Where a word leads, as far as that is known before it runs.
    fn locate(&self, word: &Word) -> Option<PathBuf> {
        let text = match word.text.split_once('=') {
            Some((option, value)) if option.starts_with('-') || matches!(option, "if" | "of") => value,
            _ => &word.text,
        };
        let in_home = ["~", "$HOME", "${HOME}"]
            .iter()
            .find_map(|home| text.strip_prefix(home))
            .filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let (base, rest) =
            in_home.map_or((&self.folder, text), |rest| (&self.workspace.home, rest.trim_start_matches('/')));
        let known = match rest.find(['$', '`', '*', '?', '[', '{', '…']).filter(|_| word.is_dynamic || word.is_glob) {
            Some(unknown) => &rest[..rest[..unknown].rfind('/').map_or(0, |slash| slash + 1)],
            None => rest,
        };
        let is_path = !text.starts_with('-')
            && !text.contains('\n')
            && text.len() < 1000
            && (in_home.is_some() || !known.is_empty());
        let written = base.join(known);
        if !is_path || HARMLESS_DEVICES.iter().chain(&["/proc"]).any(|special| written.starts_with(special)) {
            return None;
        }
        self.workspace.follow(&written, true)
    }

    fn reach(&self, word: &Word, writes: bool, step: &mut Step) {
        // An argument such as `/api/users` is a path only if its first folder exists.
        let is_plausible = |path: &PathBuf| {
            writes
                || step.class == Class::Reads
                || path.ancestors().any(|each| each.parent().is_some() && self.workspace.has_entry(each))
                || path.parent().is_none()
        };
        if let Some(path) = self.locate(word).filter(is_plausible) {
            self.note(path, writes, step);
        }
    }

    fn note(&self, path: PathBuf, writes: bool, step: &mut Step) {
        let name = self.workspace.name(&path);
        // The sandbox's /tmp is private, so nothing of the user's is there.
        let is_in_own_tmp = || (path.starts_with("/tmp") && !path.exists()) || path == Path::new("/tmp");
        let is_readable = || path.starts_with("/proc") || sandbox::is_installed(self.workspace, &path);
        let is_open = || is_in_own_tmp() || (!writes && is_readable());
        if self.workspace.is_hidden(name) && self.workspace.has_entry(name) {
            step.hidden = Some(name.into());
        } else if self.workspace.contains(&path) {
            step.inside.push(name.into());
            step.written.extend(writes.then(|| name.into()));
        } else if !is_open() {
            let outside = OutsidePath { path, is_written: writes };
            if !step.outside.contains(&outside) {
                step.outside.push(outside);
            }
        }
    }
}
