//! Adds to a judgement the grants that git needs beyond `.git`: its settings, hosts, signing, SSH and credentials.

use super::class::Class;
use super::command::{Assessment, Step};
use super::git_line::{GitLine, Reached};
use super::judgement::{Judgement, Verdict};
use super::rules::{Rules, allow_flags};
use super::{hosts, inquiries, judge_connection, patterns, programs};
use crate::config::{Destination, HostPort, Rule};
use crate::git::{
    Access, Address, Credentials, Login, NamedSetting, SettingsGrant, Setup, Signing, SigningFormat, Ssh, Value,
};
use crate::protocol::{Decider, Mark};
use crate::sandbox::NetworkGrant;
use crate::workspace::Workspace;
use crate::{shell, text};

const SSH_PORT: u16 = 22;

/// All that a line's git commands want.
#[derive(Default)]
struct Wants<'a> {
    writes_settings: bool,
    named_settings: Vec<(&'a Step, NamedSetting)>,
    access: Access,
    /// Those that git connects to by itself.
    hosts: Vec<HostPort>,
    hooks: Vec<String>,
    /// The steps that run something other than git, and so share its grants.
    bystanders: Vec<&'a Step>,
}

/// For a line that the user has typed or set up.
pub fn add_all(rules: &Rules, command: &Assessment, judgement: &mut Judgement) {
    if let Some(wants) = Wants::of(rules, command) {
        wants.grant(judgement);
    }
}

pub fn add(rules: &Rules, command: &Assessment, judgement: &mut Judgement) {
    if matches!(judgement.verdict, Verdict::Deny { .. }) {
        return;
    }
    let Some(mut wants) = Wants::of(rules, command) else { return };
    // The user's `ssh` runs outside the sandbox, where no connection is seen, so its hosts are judged beforehand.
    let mut login_rules = Vec::new();
    for login in wants.access.logins() {
        let host = HostPort::new(login.address.host(), login.address.port.unwrap_or(SSH_PORT));
        let Some(host) = host else {
            judgement.verdict = unknown_host(login);
            return;
        };
        let connection = judge_connection::judge(rules, &Destination::Host(host));
        if matches!(connection.verdict, Verdict::Deny { .. }) {
            judgement.verdict = connection.verdict;
            return;
        }
        login_rules.extend(connection.suggestions.into_iter().filter(|_| !rules.network.is_open()));
    }
    if let Verdict::Allow { by } = judgement.verdict.clone() {
        let Some(asking) = wants.reason_to_ask(command, &by, !login_rules.is_empty()) else {
            wants.keep_to_rules(rules, command, &by);
            return wants.grant(judgement);
        };
        judgement.verdict = asking;
        judgement.grants = hosts::narrowed(command.wanted(), command, rules);
        if rules.network.is_open() {
            judgement.grants.network = NetworkGrant::Open;
        }
        hosts::follow_rules(&mut judgement.grants, rules);
    }
    let mut missing = login_rules;
    if judgement.grants.network == NetworkGrant::Closed {
        for host in wants.hosts.iter().cloned().map(Destination::Host) {
            let connection = judge_connection::judge(rules, &host);
            if !matches!(connection.verdict, Verdict::Deny { .. }) && !judgement.grants.hosts.contains(&host) {
                missing.extend(connection.suggestions);
                judgement.grants.hosts.push(host);
            }
        }
    }
    missing.dedup();
    offer(missing, judgement);
    wants.grant(judgement);
}

fn unknown_host(login: &Login) -> Verdict {
    Verdict::Deny { by: Decider::Gate, why: format!("{} is no host that a rule could name", login.address.host()) }
}

/// Adds the rules for git's hosts to those that would let the line run unasked.
fn offer(missing: Vec<Rule>, judgement: &mut Judgement) {
    let Verdict::Ask { flags, .. } = &mut judgement.verdict else { return };
    if missing.is_empty() {
        return;
    }
    let is_all_that_is_missing = flags.is_empty();
    *flags = format!("{flags} {}", allow_flags(&missing, Rule::CONNECT)).trim_start().into();
    if is_all_that_is_missing || !judgement.suggestions.is_empty() {
        judgement.suggestions.extend(missing);
    }
}

/// Whether a rule with no wildcard allows it.
fn is_spelt_out(rules: &Rules, command: &Assessment, step: &Step) -> bool {
    let patterns = rules.allowing().filter(|rule| rule.names("run_command")).filter_map(|rule| rule.pattern.as_deref());
    patterns.filter(|pattern| !pattern.contains('*')).any(|pattern| {
        pattern == command.line.trim() || step.simple().is_some_and(|simple| patterns::allows(pattern, simple))
    })
}

fn runs_a_program(step: &Step) -> bool {
    let Some(simple) = step.simple() else { return step.class == Class::Unclear };
    let has_telling_variable = !simple.assignments.iter().all(|each| programs::is_harmless_variable(&each.text));
    let is_plain = matches!(step.class, Class::Reads | Class::Writes | Class::Deletes) && !inquiries::is_one(simple);
    has_telling_variable || !(is_plain || simple.program() == "git")
}

impl<'a> Wants<'a> {
    fn of(rules: &Rules, command: &'a Assessment) -> Option<Self> {
        let writes_git = |step: &&Step| matches!(step.class, Class::WritesGit | Class::SyncsGit);
        if !rules.is_sandboxed || !command.steps.iter().any(|step| writes_git(&step)) {
            return None;
        }
        let workspace = &*rules.workspace;
        let mut wants =
            Self { bystanders: command.steps.iter().filter(|step| runs_a_program(step)).collect(), ..Self::default() };
        for step in command.steps.iter().filter(writes_git) {
            let Some(mut line) = GitLine::of(step) else { continue };
            let mut setup =
                Setup::read(workspace, &workspace.follow(&line.folder, true).unwrap_or(line.folder.clone()));
            for (_, earlier) in &wants.named_settings {
                if let Value::Is(value) = &earlier.value {
                    setup.set(&earlier.name, value);
                }
            }
            line.settle(&mut setup);
            wants.take(step, &line, &setup, workspace);
        }
        // Its changes could be told from the user's only by guessing.
        wants.writes_settings &= !command.is_background;
        Some(wants)
    }

    fn take(&mut self, step: &'a Step, line: &GitLine, setup: &Setup, workspace: &Workspace) {
        self.writes_settings |= line.may_write_settings();
        self.named_settings.extend(line.named_settings(&workspace.home).into_iter().map(|setting| (step, setting)));
        if line.may_run_programs(setup) && !runs_a_program(step) {
            self.bystanders.push(step);
        }
        if self.hooks.is_empty() {
            self.hooks = setup.hooks();
        }
        if self.access.signing.is_none() && line.signs(setup) {
            self.access.signing = signing(line, setup);
        }
        for Reached { address, pushes, has_submodules } in line.reached(setup) {
            let parsed = Address::parse(&address);
            if !matches!(parsed, Some(Address::Ssh(_))) {
                self.hosts.extend(HostPort::of_url(&address));
            }
            match parsed {
                Some(Address::Ssh(address)) => {
                    self.add_login(Login { address, may_push: pushes, covers_server: has_submodules }, setup);
                }
                Some(Address::Site(site)) => self.add_site(site, setup),
                None => {}
            }
        }
    }

    fn add_login(&mut self, login: Login, setup: &Setup) {
        let variable = |name| std::env::var(name).ok().filter(|value: &String| !value.is_empty());
        let program = match variable("GIT_SSH_COMMAND") {
            Some(command) => setup.users_program(&command),
            None => setup
                .program(&["core.sshcommand"], &variable("GIT_SSH").map_or("ssh".into(), |path| shell::quote(&path))),
        };
        let Some(program) = program else { return };
        let logins = &mut self.access.ssh.get_or_insert(Ssh { program, logins: Vec::new() }).logins;
        if !logins.contains(&login) {
            logins.push(login);
        }
    }

    fn add_site(&mut self, site: String, setup: &Setup) {
        let mut sites = self.access.credentials.as_ref().map(|known| known.sites.clone()).unwrap_or_default();
        if !sites.contains(&site) {
            sites.push(site);
        }
        if let Some(helpers) = setup.credential_helpers(&sites).filter(|helpers| !helpers.is_empty()) {
            self.access.credentials = Some(Credentials { sites, helpers, settings: setup.credential_settings() });
        }
    }

    /// Why a line that the rules or the mode allow needs a key all the same.
    fn reason_to_ask(&self, command: &Assessment, by: &Decider, lacks_login_rule: bool) -> Option<Verdict> {
        let ask = |why: &str, flags: &str| Some(Verdict::Ask { why: why.into(), flags: flags.into() });
        if !self.access.is_empty() && !matches!(by, Decider::Rule(_)) {
            return ask("it uses your keys or credentials", "--allow 'run_command(git *)'");
        }
        if self.access.runs_repositorys_program() && command.has_background_neighbours {
            let why = "a background command could have chosen the program that .git/config names";
            return ask(why, "name the program in your own git settings");
        }
        if lacks_login_rule { ask("it logs in with your SSH keys", "") } else { None }
    }

    /// Leaves out what only someone who has seen the line can give.
    fn keep_to_rules(&mut self, rules: &Rules, command: &Assessment, by: &Decider) {
        // A password cannot be held to its purpose, as a key that stays outside can.
        if let Some(credentials) = self.access.credentials.as_mut().filter(|_| !self.bystanders.is_empty()) {
            credentials.sites.clear();
        }
        self.writes_settings &= matches!(by, Decider::Rule(_));
        self.named_settings.retain(|(step, _)| is_spelt_out(rules, command, step));
    }

    fn grant(self, judgement: &mut Judgement) {
        if !self.hooks.is_empty() {
            let hooks = text::list_some(&self.hooks, 3);
            judgement.parts.push(Mark::Caution.says(format!("git's hooks ({hooks}) get all that is opened")));
        }
        if !self.bystanders.is_empty() && !self.access.is_empty() {
            let sources = self.bystanders.iter().map(|step| format!("`{}`", text::clip(&step.source(), 48)));
            let sources = text::list_some(sources, 3);
            judgement.parts.push(Mark::Caution.says(format!("what {sources} runs gets all that is opened")));
        }
        if self.writes_settings {
            let named = self.named_settings.into_iter().map(|(_, setting)| setting).collect();
            judgement.grants.git_settings = SettingsGrant { is_open: true, named };
        }
        judgement.grants.git_access = self.access;
    }
}

fn signing(line: &GitLine, setup: &Setup) -> Option<Signing> {
    let key = line.signing_key().or(setup.value("user.signingkey")).filter(|key| !key.is_empty());
    let (format, program) = match setup.value("gpg.format").unwrap_or("openpgp") {
        "ssh" => (SigningFormat::Ssh, setup.program(&["gpg.ssh.program"], "ssh-keygen")),
        "x509" => (SigningFormat::Gpg, setup.program(&["gpg.x509.program"], "gpgsm")),
        _ => (SigningFormat::Gpg, setup.program(&["gpg.program", "gpg.openpgp.program"], "gpg")),
    };
    let mut signing = Signing { format, program: program?, key: key.map(String::from), key_command: None };
    signing.program.command = setup.expanded(&signing.program.command).display().to_string();
    match key {
        _ if format == SigningFormat::Gpg => {}
        None => signing.key_command = Some(setup.program(&["gpg.ssh.defaultkeycommand"], "")?),
        Some(key) if Signing::literal_key(key).is_some() => {}
        Some(path) => {
            let top = setup.repository().map_or(&line.folder, |repository| &repository.top);
            signing.key = Some(top.join(setup.expanded(path)).display().to_string());
        }
    }
    Some(signing)
}
