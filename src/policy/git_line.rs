//! Reads one git command: which settings it spells out, whether it signs, and which remotes it reaches.

use std::path::{Path, PathBuf};

use super::command::Step;
use super::git;
use super::words::{has_option, is_in, operands};
use crate::git::config::{GitConfig, normal_name};
use crate::git::{NamedSetting, Setup, Value};
use crate::shell::Word;

/// These write no setting, so `config` stays read-only for them and their hooks.
const LEAVE_SETTINGS: &str = "add stage commit commit-tree stash restore reset merge rebase cherry-pick revert tag am \
    apply notes update-index update-ref checkout-index gc prune repack bisect";
const COMMIT: &str = "commit commit-tree merge rebase cherry-pick revert am pull";
/// With one of these, git runs a program that the command chooses.
const RUN_PROGRAMS: &[&str] = &["exec", "upload-pack", "receive-pack", "exec-path", "config-env", "config"];
/// What `git lfs install --local` writes.
const LFS_FILTER: [(&str, &str); 4] = [
    ("clean", "git-lfs clean -- %f"),
    ("smudge", "git-lfs smudge -- %f"),
    ("process", "git-lfs filter-process"),
    ("required", "true"),
];

pub struct GitLine<'a> {
    words: &'a [Word],
    /// Git's own, before the subcommand.
    options: Vec<&'a str>,
    verb: String,
    arguments: Vec<String>,
    /// Where it works, after any `-C`.
    pub folder: PathBuf,
}

/// A remote's address, and what a command does there.
pub struct Reached {
    pub address: String,
    pub pushes: bool,
    pub has_submodules: bool,
}

impl<'a> GitLine<'a> {
    pub fn of(step: &'a Step) -> Option<Self> {
        let simple = step.simple().filter(|simple| simple.base_name() == "git")?;
        let all = simple.arguments();
        let (verb, arguments) = git::subcommand(&all).split_first()?;
        let options = all[..all.len() - arguments.len() - 1].to_vec();
        let mut folder = step.folder.clone();
        folder.extend(values_of(&options, "-C"));
        let arguments = arguments.iter().map(ToString::to_string).collect();
        Some(Self { words: &simple.words, options, verb: verb.to_string(), arguments, folder })
    }

    /// Takes its `-c` options into the setup, and an alias out of it.
    pub fn settle(&mut self, setup: &mut Setup) {
        for setting in values_of(&self.options, "-c") {
            let (name, value) = setting.split_once('=').unwrap_or((setting, "true"));
            setup.set(name, value);
        }
        let alias = setup.value(&format!("alias.{}", self.verb)).filter(|alias| !alias.starts_with('!'));
        let mut words = alias.into_iter().flat_map(str::split_whitespace).map(String::from);
        if let Some(verb) = words.next() {
            self.verb = verb;
            self.arguments.splice(..0, words);
        }
    }

    fn arguments(&self) -> Vec<&str> {
        self.arguments.iter().map(String::as_str).collect()
    }

    pub fn may_write_settings(&self) -> bool {
        !is_in(LEAVE_SETTINGS, &self.verb)
    }

    pub fn may_run_programs(&self, setup: &Setup) -> bool {
        let arguments = self.arguments();
        let is_option = |word: &&str| {
            let name = word.strip_prefix("--").and_then(|option| option.split('=').next());
            name.is_some_and(|name| !name.is_empty() && RUN_PROGRAMS.iter().any(|each| each.starts_with(name)))
        };
        values_of(&self.options, "-c").any(|setting| !setting.starts_with("user."))
            || self.options.iter().chain(&arguments).any(is_option)
            || setup.value(&format!("alias.{}", self.verb)).is_some()
            || matches!((&*self.verb, operands(&arguments).first()), ("submodule", Some(&"foreach")) | ("bisect", _))
            || (self.verb == "rebase" && has_option(&arguments, "x", &[]))
            || (self.verb == "clone" && has_option(&arguments, "uc", &[]))
    }

    /// The changes to the repository's settings that it spells out.
    pub fn named_settings(&self, home: &Path) -> Vec<NamedSetting> {
        let arguments = self.arguments();
        let operands: Vec<_> = arguments.iter().copied().filter(|word| !word.starts_with('-')).collect();
        let value = |text: &str| match text.strip_prefix("~/") {
            _ if self.words.iter().any(|word| word.text == text && word.is_dynamic) => vec![Value::Unknown],
            // Quotes decide whether the shell expands it.
            Some(rest) => vec![Value::Is(text.into()), Value::Is(home.join(rest).display().to_string())],
            None => vec![Value::Is(text.into())],
        };
        let named = |name: &str, values: Vec<Value>| -> Vec<_> {
            values.into_iter().map(|value| NamedSetting { name: normal_name(name), value }).collect()
        };
        let removed = |name: &str| named(name, vec![Value::Removed]);
        let has = |long: &str| arguments.contains(&long);
        match (self.verb.as_str(), &operands[..]) {
            ("config", _) if has_option(&arguments, "f", &["global", "system", "file"]) => Vec::new(),
            ("config", ["remove-section", section]) => removed(&format!("{section}.")),
            ("config", [section]) if has("--remove-section") => removed(&format!("{section}.")),
            ("config", ["unset", name]) => removed(name),
            ("config", [name, ..]) if has("--unset") || has("--unset-all") => removed(name),
            ("config", ["set", name, text] | [name, text, ..]) if name.contains('.') => named(name, value(text)),
            ("remote", ["set-url", remote, address, ..]) => {
                let key = if has("--push") { "pushurl" } else { "url" };
                named(&format!("remote.{remote}.{key}"), value(address))
            }
            ("remote", ["add", .., remote, address]) => named(&format!("remote.{remote}.url"), value(address)),
            ("remote", ["remove" | "rm", remote]) => removed(&format!("remote.{remote}.")),
            ("lfs", ["install"]) => {
                LFS_FILTER.iter().flat_map(|(key, text)| named(&format!("filter.lfs.{key}"), value(text))).collect()
            }
            ("clone", _) => {
                let settings = values_of(&arguments, "-c").chain(values_of(&arguments, "--config"));
                settings
                    .filter_map(|each| each.split_once('='))
                    .flat_map(|(name, text)| named(name, value(text)))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn signs(&self, setup: &Setup) -> bool {
        let arguments = self.arguments();
        let has = |start: &str| arguments.iter().any(|word| word.starts_with(start));
        match self.verb.as_str() {
            _ if has("--no-gpg-sign") || has("--no-sign") && !has("--no-signoff") || has("--abort") => false,
            "tag" if has_option(&arguments, "dv", &["delete", "verify"]) => false,
            "tag" => {
                has_option(&arguments, "su", &["sign", "local-user"])
                    || setup.is_on("tag.gpgsign")
                    || setup.is_on("tag.forcesignannotated")
            }
            "push" => has("--signed") || setup.is_on("push.gpgsign"),
            verb => {
                is_in(COMMIT, verb) && (setup.is_on("commit.gpgsign") || has_option(&arguments, "S", &["gpg-sign"]))
            }
        }
    }

    /// The one that it names itself.
    pub fn signing_key(&self) -> Option<&str> {
        let attached =
            |word: &'_ String| ["-S", "--gpg-sign=", "--local-user="].into_iter().find(|start| word.starts_with(start));
        let joined = self.arguments.iter().find_map(|word| word.strip_prefix(attached(word)?));
        let apart = self.arguments.windows(2).find(|pair| self.verb == "tag" && is_in("-u --local-user", &pair[0]));
        joined.filter(|key| !key.is_empty()).or(apart.map(|pair| pair[1].as_str()))
    }

    pub fn reached(&self, setup: &Setup) -> Vec<Reached> {
        let arguments = self.arguments();
        let operands = operands(&arguments);
        let first = operands.first().copied().unwrap_or_default();
        let pushes = self.verb == "push" || (self.verb == "lfs" && is_in("push lock unlock", first));
        let is_remote = match self.verb.as_str() {
            "remote" => is_in("update show prune set-head", first) || arguments.contains(&"-f"),
            "submodule" => is_in("update add", first),
            "lfs" => pushes || is_in("fetch pull locks", first),
            verb => is_in("push pull fetch clone ls-remote", verb),
        };
        if !is_remote {
            return Vec::new();
        }
        let submodules = if pushes || is_in("clone ls-remote", &self.verb) { Vec::new() } else { submodules(setup) };
        let recurses = arguments.iter().any(|word| word.starts_with("--recurs"));
        let has_submodules = recurses || !submodules.is_empty();
        let mut reached = Vec::new();
        for address in self.addresses(setup, &operands, pushes).into_iter().chain(submodules) {
            reached.push(Reached { address: setup.rewritten(&address, pushes), pushes, has_submodules });
        }
        reached
    }

    fn addresses(&self, setup: &Setup, operands: &[&str], pushes: bool) -> Vec<String> {
        let remotes = setup.each("remote", "url");
        let is_known = |word: &&str| remotes.iter().any(|(name, _)| name == word);
        // A later word with a colon is a refspec.
        let is_address = |word: &&str| word.contains([':', '/']);
        let named = operands.iter().copied().find(|word| is_known(word) || is_address(word));
        let names = match named {
            Some(address) if !is_known(&address) && self.verb != "submodule" => return vec![address.into()],
            Some(address) if self.verb == "submodule" && address.contains(':') => return vec![address.into()],
            _ if self.verb == "remote"
                || self.arguments.iter().any(|word| !pushes && is_in("--all --multiple", word)) =>
            {
                named
                    .filter(|_| self.verb == "remote")
                    .map_or(remotes.iter().map(|(name, _)| *name).collect(), |one| vec![one])
            }
            Some(name) if is_known(&name) => vec![name],
            _ => vec![default_remote(setup, pushes)],
        };
        let of_names = |key| -> Vec<String> {
            let settings = setup.each("remote", key).into_iter();
            settings.filter(|(name, _)| names.contains(name)).map(|(_, address)| address.into()).collect()
        };
        let mut addresses = if pushes { of_names("pushurl") } else { Vec::new() };
        if addresses.is_empty() {
            addresses = of_names("url");
        }
        addresses.extend(setup.value("lfs.url").map(String::from));
        addresses
    }
}

/// The word after each `option`.
fn values_of<'a>(words: &[&'a str], option: &str) -> impl Iterator<Item = &'a str> {
    words.windows(2).filter(move |pair| pair[0] == option).map(|pair| pair[1])
}

fn default_remote<'a>(setup: &'a Setup, pushes: bool) -> &'a str {
    let branch = setup.repository().and_then(|repository| repository.branch()).unwrap_or_default();
    let for_push = setup.value(&format!("branch.{branch}.pushremote")).or(setup.value("remote.pushdefault"));
    let only = match setup.each("remote", "url")[..] {
        [(name, _)] => name,
        _ => "origin",
    };
    for_push.filter(|_| pushes).or(setup.value(&format!("branch.{branch}.remote"))).unwrap_or(only)
}

/// Their addresses, from the settings and from `.gitmodules`.
fn submodules(setup: &Setup) -> Vec<String> {
    let mut addresses: Vec<String> = setup.each("submodule", "url").into_iter().map(|(_, url)| url.into()).collect();
    let file = setup.repository().map(|repository| repository.top.join(".gitmodules")).filter(|file| file.is_file());
    let text = file.and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
    let listed = GitConfig::parse(&text);
    let urls = listed.settings().iter().filter(|setting| setting.key == "url");
    addresses.extend(urls.map(|setting| String::from_utf8_lossy(&setting.value).into_owned()));
    addresses
}
