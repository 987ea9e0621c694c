//! Asks the user's credential helpers about a granted site.

use std::io;

use super::access::Credentials;
use super::errand::{Errand, Reply, refusal};
use crate::redact::Redactor;
use crate::redact::known::Known;

/// Any other, such as `url`, could make the question one about another site.
const ASKED_FIELDS: [&str; 4] = ["protocol", "host", "path", "username"];

fn field<'a>(description: &'a str, name: &str) -> Option<&'a str> {
    let mut values = description.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    values.next_back().filter(|value| !value.contains(char::is_control))
}

/// Git needs the password itself, so `redactor` learns it first.
pub fn fill(errand: &Errand, credentials: &Credentials, description: &str, redactor: &Redactor) -> io::Result<Reply> {
    let [protocol, host] = ["protocol", "host"].map(|name| field(description, name).unwrap_or_default());
    let site = format!("{protocol}://{host}");
    if !credentials.sites.contains(&site) {
        return Err(refusal(format!(
            "the sandbox stopped the use of the credentials for {site}. To ask for them, name the remote in a git \
             command of its own"
        )));
    }
    let mut question = String::new();
    for name in ASKED_FIELDS {
        question.extend(field(description, name).map(|value| format!("{name}={value}\n")));
    }
    let mut command = errand.command("git");
    // Outside a repository git would miss some of the user's settings, so the list of helpers is given anew.
    command.args(["-c", "core.askPass=", "-c", "credential.helper="]);
    for setting in &credentials.settings {
        command.args(["-c", setting]);
    }
    command.args(["credential", "fill"]);
    let mut reply = errand.exchange(command, question.as_bytes())?;
    if reply.errors.contains("terminal prompts disabled") {
        reply.errors = format!(
            "belay: no helper knows a login for {site}, and no terminal is here to ask for one. The user can run this \
             command after `!!`.\n"
        );
    }
    let answer = String::from_utf8_lossy(&reply.output).into_owned();
    let password = field(&answer, "password").unwrap_or_default();
    redactor.learn(Known::value("GIT_PASSWORD", password));
    // A refresh token is the helper's own business.
    let given = answer.lines().filter(|line| line.starts_with("username=") || line.starts_with("password="));
    reply.output = given.flat_map(|line| [line, "\n"]).collect::<String>().into();
    Ok(reply)
}
