//! Adds to a judgement the grants that git needs beyond `.git`: its settings, hosts, signing, SSH and credentials.

use super::class::Class;
use super::command::{Assessment, Step};
use super::git_line::{GitLine, Reached};
use super::judge_command::SHELL_TOOL;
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

struct WantedHost {
    host: Destination,
    is_for_ssh: bool,
    /// Git may well do without it, so it is no reason to ask or to refuse.
    is_optional: bool,
}

impl WantedHost {
    fn denial(&self, rules: &Rules) -> Option<Verdict> {
        Some(judge_connection::judge(rules, &self.host).verdict)
            .filter(|verdict| matches!(verdict, Verdict::Deny { .. }))
    }

    /// The rule without which it would ask.
    fn missing_rule(&self, rules: &Rules) -> Option<Rule> {
        let is_covered = if self.is_for_ssh {
            judge_connection::naming_rule(rules, &self.host).is_some()
        } else {
            !matches!(judge_connection::judge(rules, &self.host).verdict, Verdict::Ask { .. })
        };
        (!is_covered && !self.is_optional && !rules.network.is_open()).then(|| Rule::to_connect(&self.host))
    }
}

/// All that a line's git commands want.
#[derive(Default)]
struct Wants<'a> {
    writes_settings: bool,
    installs_lfs_hooks: bool,
    named_settings: Vec<(&'a Step, NamedSetting)>,
    access: Access,
    hosts: Vec<WantedHost>,
    /// Git would dial some host itself, which only the whole network allows.
    avoids_proxy: bool,
    hooks: Vec<String>,
    /// The steps that run something other than git, and so share its grants.
    bystanders: Vec<&'a Step>,
}

/// For a line that the user has typed or set up.
pub fn add_all(rules: &Rules, command: &Assessment, judgement: &mut Judgement) {
    if let Some(wants) = Wants::of(rules, command, true) {
        wants.grant(judgement);
    }
}

pub fn add(rules: &Rules, command: &Assessment, judgement: &mut Judgement) {
    if matches!(judgement.verdict, Verdict::Deny { .. }) {
        return;
    }
    // What a draft runs unasked would otherwise ask for keys that it will hardly need.
    let runs_by_mode = matches!(&judgement.verdict, Verdict::Allow { by } if !matches!(by, Decider::Rule(_)));
    let Some(mut wants) = Wants::of(rules, command, !runs_by_mode) else { return };
    let logins = || wants.hosts.iter().filter(|each| each.is_for_ssh && !each.is_optional);
    if let Some(denial) = logins().find_map(|login| login.denial(rules)) {
        judgement.verdict = denial;
        return;
    }
    let lacks_login_rule = logins().any(|login| login.missing_rule(rules).is_some());
    if let Verdict::Allow { by } = judgement.verdict.clone() {
        let Some(asking) = wants.reason_to_ask(command, &by, lacks_login_rule) else {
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
    if wants.avoids_proxy && matches!(judgement.verdict, Verdict::Ask { .. }) {
        judgement.grants.network = NetworkGrant::Open;
        hosts::follow_rules(&mut judgement.grants, rules);
    }
    let is_by_host = judgement.grants.network == NetworkGrant::Closed && rules.sees_connections;
    let mut missing = Vec::new();
    for wanted in wants.hosts.iter().filter(|each| (is_by_host || each.is_for_ssh) && each.denial(rules).is_none()) {
        missing.extend(wanted.missing_rule(rules).filter(|rule| !missing.contains(rule)));
        if judgement.grants.network == NetworkGrant::Closed && !judgement.grants.hosts.contains(&wanted.host) {
            judgement.grants.hosts.push(wanted.host.clone());
        }
    }
    offer(missing, judgement);
    wants.grant(judgement);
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
    let patterns = rules.allowing().filter(|rule| rule.names(SHELL_TOOL)).filter_map(|rule| rule.pattern.as_deref());
    patterns.filter(|pattern| !pattern.contains('*')).any(|pattern| {
        pattern == command.line.trim() || step.simple().is_some_and(|simple| patterns::allows(pattern, simple))
    })
}

/// Git's own protocol knows no proxy variable, and `http.proxy` overrules them. Loopback needs none.
fn avoids_proxy(address: &str, setup: &Setup) -> bool {
    let own_proxy = setup.value("http.proxy").filter(|_| address.starts_with("http"));
    let dialled = match own_proxy {
        Some("") => HostPort::of_url(address),
        Some(proxy) if proxy.contains("://") => HostPort::of_url(proxy),
        Some(proxy) => HostPort::of_url(&format!("http://{proxy}")),
        None => HostPort::of_url(address).filter(|_| address.starts_with("git://")),
    };
    dialled.is_some_and(|host| host.host() != "localhost")
}

fn runs_a_program(step: &Step) -> bool {
    let Some(simple) = step.simple() else { return step.class == Class::Unclear };
    let has_telling_variable = !simple.assignments.iter().all(|each| programs::is_harmless_variable(&each.text));
    let is_plain =
        matches!(step.class, Class::Reads | Class::Writes | Class::Deletes) && !inquiries::is_inquiry(simple);
    has_telling_variable || !(is_plain || simple.program() == "git")
}

impl<'a> Wants<'a> {
    /// `with_optional` adds the remote from which a checkout may have to fetch.
    fn of(rules: &Rules, command: &'a Assessment, with_optional: bool) -> Option<Self> {
        if !rules.is_sandboxed || !command.steps.iter().any(|step| step.class.writes_git()) {
            return None;
        }
        let workspace = &*rules.workspace;
        let mut wants =
            Self { bystanders: command.steps.iter().filter(|step| runs_a_program(step)).collect(), ..Self::default() };
        for step in command.steps.iter().filter(|step| step.class.writes_git()) {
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
            for reached in line.reached(&setup).into_iter().filter(|each| with_optional || !each.is_optional) {
                wants.reach(reached, &setup);
            }
        }
        // A background command's changes to the settings could not be told from those that the user makes meanwhile.
        wants.writes_settings &= !command.is_background;
        Some(wants)
    }

    fn take(&mut self, step: &'a Step, line: &GitLine, setup: &Setup, workspace: &Workspace) {
        self.installs_lfs_hooks |= line.may_install_lfs_hooks(setup);
        self.writes_settings |= line.may_write_settings() || self.installs_lfs_hooks;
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
    }

    fn reach(&mut self, reached: Reached, setup: &Setup) {
        let Reached { address, pushes, has_submodules, is_optional } = reached;
        self.avoids_proxy |= !is_optional && avoids_proxy(&address, setup);
        let (host, is_for_ssh) = match Address::parse(&address) {
            Some(Address::Ssh(address)) => {
                let host = address.host();
                self.add_login(Login { address, may_push: pushes, covers_server: has_submodules }, setup);
                (host, true)
            }
            Some(Address::Site(site)) => {
                self.add_site(site, setup);
                (HostPort::of_url(&address), false)
            }
            None => (HostPort::of_url(&address), false),
        };
        self.hosts.extend(host.map(|host| WantedHost { host: Destination::Host(host), is_for_ssh, is_optional }));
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

    /// Why a line that the rules or the mode allow has to ask all the same.
    fn reason_to_ask(&self, command: &Assessment, by: &Decider, lacks_login_rule: bool) -> Option<Verdict> {
        let ask = |why: &str, flags: &str| Some(Verdict::Ask { why: why.into(), flags: flags.into() });
        if !self.access.is_empty() && !matches!(by, Decider::Rule(_)) {
            return ask("it uses your keys or credentials", "--allow 'run_command(git *)'");
        }
        if self.access.runs_program_named_by_repository() && command.has_background_neighbours {
            let why = "a background command could have chosen the program that .git/config names";
            return ask(why, "name the program in your own git settings");
        }
        if lacks_login_rule { ask("it logs in with your SSH keys", "") } else { None }
    }

    /// Leaves out what only someone who has seen the line can give.
    fn keep_to_rules(&mut self, rules: &Rules, command: &Assessment, by: &Decider) {
        // Unlike a key, a password enters the sandbox, where any other program in the line could read it.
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
            judgement.grants.git_settings =
                SettingsGrant { is_open: true, named, with_lfs_hooks: self.installs_lfs_hooks };
        }
        *judgement.grants.git_access = self.access;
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
