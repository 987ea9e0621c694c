//! Judges one connection of a running command.

use std::path::{Path, PathBuf};

use super::judgement::{Judgement, Verdict};
use super::rules::{Rules, allow_flags};
use crate::config::{ConnectPattern, Destination, Rule};

pub fn judge(rules: &Rules, destination: &Destination) -> Judgement {
    // A tool of the user's may be called `connect`, so that word alone opens nothing. It does close everything.
    let denies =
        |rule: &&Rule| (rule.tool == Rule::CONNECT && rule.pattern.is_none()) || covers(rules, rule, destination);
    if let Some(rule) = rules.deny.iter().find(denies) {
        return Judgement::plain(Verdict::denied_by(rule));
    }
    let by_wildcard = || rules.allowing().find(|rule| !destination.must_be_named() && covers(rules, rule, destination));
    if let Some(rule) = naming_rule(rules, destination).or_else(by_wildcard) {
        return Judgement::plain(Verdict::allowed_by(rule));
    }
    let suggestions = vec![Rule::to_connect(destination)];
    let verdict = Verdict::Ask { why: "no rule covers it".into(), flags: allow_flags(&suggestions, Rule::CONNECT) };
    Judgement { suggestions, ..Judgement::plain(verdict) }
}

/// An allow rule that has no wildcard.
pub fn naming_rule<'a>(rules: &'a Rules, destination: &Destination) -> Option<&'a Rule> {
    let is_exact = |rule: &Rule| rule.connections().is_some_and(|pattern| !pattern.has_wildcard());
    rules.allowing().find(|rule| is_exact(rule) && covers(rules, rule, destination))
}

/// For a sandbox that has to be told of them before the command starts.
pub fn allowed_sockets(rules: &Rules) -> Vec<PathBuf> {
    let mut sockets = Vec::new();
    for rule in rules.allowing() {
        if let Some(ConnectPattern::Socket(written)) = rule.connections() {
            let path = socket_path(rules, &written);
            let has_no_link = path.canonicalize().is_ok_and(|real| real == path);
            if has_no_link && matches!(judge(rules, &Destination::Socket(path.clone())).verdict, Verdict::Allow { .. })
            {
                sockets.push(path);
            }
        }
    }
    sockets
}

fn covers(rules: &Rules, rule: &Rule, destination: &Destination) -> bool {
    match (rule.connections(), destination) {
        (Some(pattern), Destination::Host(host)) => pattern.covers(host),
        (Some(ConnectPattern::Socket(written)), Destination::Socket(path)) => socket_path(rules, &written) == *path,
        (Some(ConnectPattern::Any { port: None }), Destination::Socket(_)) => true,
        _ => false,
    }
}

/// Links are followed, as from `/var/run`, but not in the project: there a command could lead the name elsewhere.
fn socket_path(rules: &Rules, written: &Path) -> PathBuf {
    let workspace = &rules.workspace;
    let path = match written.strip_prefix("~") {
        Ok(rest) => workspace.home.join(rest),
        Err(_) => workspace.project().join(written),
    };
    if workspace.contains(&path) { path } else { path.canonicalize().unwrap_or(path) }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::config::{Destination, HostPort, Rule};
    use crate::policy::Policy;
    use crate::protocol::Mode;
    use crate::workspace::Workspace;

    fn verdict(project: &std::path::Path, allow: &str, deny: &str, to: &str) -> String {
        let rules = |text: &str| text.split_whitespace().map(|rule| rule.parse::<Rule>().unwrap()).collect();
        let policy = Policy::for_test(Mode::Auto, rules(allow), rules(deny), Arc::new(Workspace::at(project)));
        let destination = HostPort::parse(to, None).map_or_else(|| Destination::Socket(to.into()), Destination::Host);
        format!("{:?}", policy.judge_connection(&destination).verdict)
    }

    #[test]
    fn deny_wins_and_no_wildcard_opens_what_is_near() {
        for (allow, deny, to, wanted) in [
            ("connect(*.a.example)", "", "b.a.example:1", "Allow"),
            ("connect(*)", "connect(*.a.example)", "b.a.example:1", "Deny"),
            ("connect(*)", "", "192.0.2.1:1", "Allow"),
            ("connect(*)", "", "10.0.0.1:1", "Ask"),
            ("connect(*:1)", "", "localhost:1", "Ask"),
            ("connect(*)", "", "/a.sock", "Ask"),
            ("connect(127.0.0.1:1)", "", "localhost:1", "Allow"),
            ("connect(/a.sock)", "connect", "/a.sock", "Deny"),
            ("connect(./a.sock)", "", "/var/project/a.sock", "Allow"),
            ("c* connect run_command web_fetch(a.example)", "", "a.example:1", "Ask"),
        ] {
            let verdict = verdict("/var/project".as_ref(), allow, deny, to);
            assert!(verdict.starts_with(wanted), "{allow} / {deny} / {to}: {verdict}");
        }
    }

    #[test]
    fn a_link_in_the_project_does_not_lead_a_rule_to_another_socket() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let project = top.join("project");
        let other = top.join("other.sock");
        std::fs::create_dir(&project).unwrap();
        std::fs::write(&other, "").unwrap();
        for link in [project.join("a.sock"), top.join("link.sock")] {
            std::os::unix::fs::symlink(&other, link).unwrap();
        }
        let other = other.to_str().unwrap();
        assert!(verdict(&project, "connect(./a.sock)", "", other).starts_with("Ask"));
        assert!(verdict(&project, &format!("connect({}/link.sock)", top.display()), "", other).starts_with("Allow"));
    }
}
