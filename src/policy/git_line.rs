//! Reads one git command: which settings it spells out, whether it signs, and which remotes it reaches.

use std::path::{Path, PathBuf};

use super::command::Step;
use super::git;
use super::words::{has_option, is_in, operands};
use crate::git::config::{GitConfig, normal_name};
use crate::git::{Address, NamedSetting, Setup, Value, lfs};
use crate::shell::Word;

/// These write no setting, so `config` stays read-only for them and their hooks.
const LEAVE_SETTINGS: &str = "add stage commit commit-tree stash restore reset merge rebase cherry-pick revert tag am \
    apply notes update-index update-ref checkout-index gc prune repack bisect";
const COMMIT: &str = "commit commit-tree merge rebase cherry-pick revert am pull";
/// With git-lfs, or in a partial clone, these fetch the files that they lack.
const CHECK_OUT: &str = "switch checkout restore reset merge rebase cherry-pick revert worktree sparse-checkout";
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
    /// It goes there only if it lacks something.
    pub is_optional: bool,
}

impl<'a> GitLine<'a> {
    pub fn of(step: &'a Step) -> Option<Self> {
        let simple = step.simple().filter(|simple| simple.base_name() == "git")?;
        let all = simple.arguments();
        let (verb, arguments) = git::subcommand(&all).split_first()?;
        let options = all[..all.len() - arguments.len() - 1].to_vec();
        let mut folder = step.folder.clone();
        folder.extend(values_of(&options, "-C"));
        let arguments = without_messages(verb, arguments);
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

    pub fn may_install_lfs_hooks(&self, setup: &Setup) -> bool {
        (self.verb == "lfs" || lfs::is_in_use(setup)) && lfs::lacks_hooks(setup)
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
        let pushes = self.verb == "push" || (is_in("lfs subtree", &self.verb) && is_in("push lock unlock", first));
        let is_remote = match self.verb.as_str() {
            "remote" => is_in("update show prune set-head", first) || has_option(&arguments, "f", &["fetch"]),
            "submodule" => is_in("update add", first),
            "subtree" => pushes || is_in("add pull", first),
            "lfs" => pushes || is_in("fetch pull locks", first),
            verb => is_in("push pull fetch clone ls-remote", verb),
        };
        if !is_remote {
            let may_fetch = is_in(CHECK_OUT, &self.verb) && fetches_on_demand(setup);
            let addresses = if may_fetch { self.addresses(setup, &[], false) } else { Vec::new() };
            let optional = |address: &String| Reached {
                address: setup.rewritten(address, false),
                pushes: false,
                has_submodules: false,
                is_optional: true,
            };
            return addresses.iter().map(optional).collect();
        }
        let has_own_only = pushes || is_in("clone ls-remote lfs", &self.verb);
        let submodules = if has_own_only { Vec::new() } else { submodules(setup) };
        let recurses = arguments.iter().any(|word| word.starts_with("--recurs"));
        let has_submodules = recurses || self.verb == "submodule" || !submodules.is_empty();
        let reach = |address: String, is_optional| Reached {
            address: setup.rewritten(&address, pushes),
            pushes,
            has_submodules,
            is_optional,
        };
        // A plain fetch visits a submodule only when that has moved.
        let are_optional = !recurses && self.verb != "submodule";
        let own = self.addresses(setup, &operands, pushes).into_iter().map(|address| reach(address, false));
        own.chain(submodules.into_iter().map(|address| reach(address, are_optional))).collect()
    }

    /// Whether the word is a repository's address, rather than a branch or a path that is some option's value.
    fn is_address(&self, word: &str) -> bool {
        let is_local = match self.verb.as_str() {
            "submodule" | "lfs" | "subtree" => false,
            _ => word.starts_with(['/', '~']) || word.contains('/') && self.folder.join(word).exists(),
        };
        is_local || word.contains("://") || Address::parse(word).is_some()
    }

    fn addresses(&self, setup: &Setup, operands: &[&str], pushes: bool) -> Vec<String> {
        if self.verb == "clone" {
            let remote = operands.iter().filter(|word| !word.contains('=') && word.contains(':'));
            return remote.take(1).map(ToString::to_string).collect();
        }
        let remotes = setup.each("remote", "url");
        let is_known = |word: &str| remotes.iter().any(|(name, _)| *name == word);
        // A later word with a colon is a refspec.
        let named = operands.iter().copied().find(|word| is_known(word) || self.is_address(word));
        let takes_all = self.arguments.iter().any(|word| !pushes && is_in("--all --multiple", word));
        let names = match named {
            Some(address) if !is_known(address) => return vec![address.into()],
            Some(name) if !takes_all => vec![name],
            _ if takes_all || self.verb == "remote" => remotes.iter().map(|(name, _)| *name).collect(),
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
        let for_lfs = setup.value("lfs.url").map(String::from);
        addresses.extend(for_lfs.or_else(|| addresses_in(setup, ".lfsconfig").pop()));
        addresses
    }
}

/// A message that is a list starts with a dash, and would pass for options.
fn without_messages(verb: &str, arguments: &[&str]) -> Vec<String> {
    let takes_message = is_in("commit commit-tree tag merge", verb);
    let is_message =
        |place: usize| takes_message && place > 0 && is_in("-m -am -sm -qm -qam --message", arguments[place - 1]);
    (0..arguments.len()).filter(|place| !is_message(*place)).map(|place| arguments[place].to_string()).collect()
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

fn fetches_on_demand(setup: &Setup) -> bool {
    lfs::is_in_use(setup) || !setup.each("remote", "promisor").is_empty()
}

/// Their addresses, from the settings and from `.gitmodules`.
fn submodules(setup: &Setup) -> Vec<String> {
    let known = setup.each("submodule", "url").into_iter().map(|(_, url)| url.into());
    known.chain(addresses_in(setup, ".gitmodules")).collect()
}

/// Each `url` of a settings file at the top of the work tree.
fn addresses_in(setup: &Setup, name: &str) -> Vec<String> {
    let file = setup.repository().map(|repository| repository.top.join(name)).filter(|file| file.is_file());
    let text = file.and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
    let listed = GitConfig::parse(&text);
    let urls = listed.settings().iter().filter(|setting| setting.key == "url");
    urls.map(|setting| String::from_utf8_lossy(&setting.value).into_owned()).collect()
}
