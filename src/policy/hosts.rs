//! Narrows what an approval opens for a command, from the whole network to the hosts that the command is for.

use super::class::Class;
use super::command::{Assessment, Step};
use super::judgement::Verdict;
use super::rules::Rules;
use super::words::{is_in, operands};
use super::{judge_connection, programs, registries};
use crate::config::{Destination, HostPort, Rule};
use crate::sandbox::{Grants, NetworkGrant};
use crate::shell::Part;
use crate::workspace::Workspace;

/// These send datagrams, which no host grant carries.
const NEED_THE_NETWORK: &str = "ping dig nslookup host";

/// Any other host that it reaches for asks when it does.
pub fn narrowed(mut grants: Grants, command: &Assessment, rules: &Rules) -> Grants {
    let needs_everything = |step: &Step| match &step.part {
        Part::Command(simple) => is_in(NEED_THE_NETWORK, simple.base_name()),
        Part::Redirect { target, .. } => target.text.starts_with("/dev/udp/"),
        Part::Opaque(_) => false,
    };
    let is_wanted_whole = command.network || rules.network.is_open() || command.steps.iter().any(needs_everything);
    if !grants.network.is_open() || !rules.sees_connections || is_wanted_whole {
        return grants;
    }
    grants.network = NetworkGrant::Closed;
    // uvx also writes among the user's installed tools, which is possible only in a private copy.
    grants.package_caches = command.installs() && !command.programs().any(|program| program == "uvx");
    for step in command.steps.iter().filter(|step| matches!(step.class, Class::UsesNetwork | Class::Installs)) {
        for host in hosts_of(step, &rules.workspace).into_iter().map(Destination::Host) {
            let is_denied = matches!(judge_connection::judge(rules, &host).verdict, Verdict::Deny { .. });
            if !is_denied && !grants.hosts.contains(&host) {
                grants.hosts.push(host);
            }
        }
    }
    grants
}

/// The verdicts on the hosts that a step names.
pub fn verdicts(step: &Step, rules: &Rules) -> Vec<Verdict> {
    let connects = matches!(step.class, Class::UsesNetwork | Class::SyncsGit | Class::Installs);
    let hosts = if connects { hosts_of(step, &rules.workspace) } else { Vec::new() };
    hosts.into_iter().map(|host| judge_connection::judge(rules, &Destination::Host(host)).verdict).collect()
}

/// Whether it is a client such as `curl`, and all that it names is open by a rule or is `localhost`, where the server
/// may be a command's own. A port of the user's asks when it is reached, as any other host does.
pub fn is_ruled_client(step: &Step, rules: &Rules) -> bool {
    // Without a program, it is a redirection to `/dev/tcp`.
    let is_client = step.simple().is_none_or(|simple| is_in("curl wget http https nc ncat netcat", simple.base_name()));
    if !is_client || !rules.sees_connections {
        return false;
    }
    let hosts = hosts_of(step, &rules.workspace);
    let runs_unasked = |host: &HostPort| match judge_connection::judge(rules, &Destination::Host(host.clone())).verdict
    {
        Verdict::Allow { .. } => true,
        Verdict::Ask { .. } => host.host() == "localhost",
        Verdict::Deny { .. } => false,
    };
    !hosts.is_empty() && hosts.iter().all(runs_unasked)
}

/// The rules that would open the granted hosts unasked.
pub fn missing_rules(grants: &Grants, rules: &Rules) -> Vec<Rule> {
    grants.hosts.iter().flat_map(|host| judge_connection::judge(rules, host).suggestions).collect()
}

/// Puts into the grants what the `connect` rules need there.
pub fn follow_rules(grants: &mut Grants, rules: &Rules) {
    if !rules.sees_connections {
        grants.sockets.extend(judge_connection::allowed_sockets(rules));
    } else if grants.network.is_open() && rules.deny.iter().any(|rule| rule.tool == Rule::CONNECT) {
        grants.network = NetworkGrant::AllButDenied;
    }
}

fn hosts_of(step: &Step, workspace: &Workspace) -> Vec<HostPort> {
    let simple = match &step.part {
        Part::Command(simple) => simple,
        Part::Redirect { target, .. } => {
            let address = target.text.strip_prefix("/dev/tcp/").unwrap_or_default();
            return HostPort::parse(&address.replace('/', ":"), None).into_iter().collect();
        }
        Part::Opaque(_) => return Vec::new(),
    };
    let (program, arguments) = programs::effective(simple);
    let is_offline = arguments.iter().any(|word| is_in("--offline --no-index", word));
    let registries = registries::of_program(program, &arguments, workspace).filter(|_| !is_offline);
    let mut hosts = registries.map_or(Vec::new(), |registries| registries.hosts);
    hosts.extend(named_in(program, &arguments));
    hosts
}

/// A word that could as well be a file's name, such as `example.com`, is not taken for a host.
fn named_in(program: &str, arguments: &[&str]) -> Vec<HostPort> {
    let mut hosts = Vec::new();
    for (place, word) in arguments.iter().enumerate() {
        let is_sent_as_data = place > 0 && is_in("-d --data -H --header -e --referer -F -u", arguments[place - 1]);
        if is_sent_as_data || word.starts_with('-') {
            continue;
        }
        if word.contains("://") {
            hosts.extend(HostPort::of_url(word));
        } else if is_in("curl wget http", program) {
            let authority = word.split('/').next().unwrap_or_default();
            hosts.extend(HostPort::parse(authority, (authority == "localhost").then_some(80)));
        }
    }
    if let (true, [.., host, port]) = (is_in("nc ncat netcat telnet", program), &operands(arguments)[..]) {
        hosts.extend(port.parse().ok().and_then(|port| HostPort::new(host, port)));
    }
    hosts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_names_the_hosts_that_it_is_for() {
        for (line, wanted) in [
            ("curl -o a.txt https://a.example/x http://b.example:81", "a.example:443 b.example:81"),
            ("curl -d https://a.example -u me:1234 127.0.0.1:3000/api", "localhost:3000"),
            ("curl https://$HOST/x a.example", ""),
            ("nc -w 1 db.example 5432", "db.example:5432"),
            ("pip install git+ssh://git@a.example/x", "a.example:22"),
        ] {
            let words: Vec<_> = line.split(' ').collect();
            let hosts: Vec<_> = named_in(words[0], &words[1..]).iter().map(ToString::to_string).collect();
            assert_eq!(hosts.join(" "), wanted, "{line}");
        }
    }
}
