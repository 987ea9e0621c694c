//! Which changes to a repository's settings may stay: those that run no program and do not send an
//! existing remote's pushes elsewhere, and those that the approved line spells out.

use std::collections::BTreeSet;

use crate::git::NamedSetting;
use crate::git::config::{GitConfig, Setting};

/// What everyday git writes, whatever its value. Any other key may name a program.
const INERT: &[(&str, &[&str])] = &[
    (
        "core",
        &[
            "repositoryformatversion",
            "filemode",
            "bare",
            "logallrefupdates",
            "ignorecase",
            "precomposeunicode",
            "symlinks",
            "autocrlf",
            "eol",
            "safecrlf",
            "quotepath",
            "sparsecheckout",
            "sparsecheckoutcone",
            "untrackedcache",
        ],
    ),
    ("extensions", &["objectformat", "refstorage", "worktreeconfig", "relativeworktrees", "partialclone"]),
    ("user", &["name", "email", "signingkey", "useconfigonly"]),
    ("remote", &["fetch", "tagopt", "prune", "promisor", "partialclonefilter", "gh-resolved", "mirror"]),
    ("branch", &["merge", "rebase", "description", "sort", "autosetupmerge", "autosetuprebase", "vscode-merge-base"]),
    ("submodule", &["active", "branch", "ignore"]),
    ("pull", &["rebase", "ff"]),
    ("push", &["default", "autosetupremote", "followtags"]),
    ("fetch", &["prune", "prunetags"]),
    ("merge", &["ff", "conflictstyle"]),
    ("rebase", &["autostash", "autosquash", "updaterefs"]),
    ("rerere", &["enabled", "autoupdate"]),
    ("commit", &["gpgsign", "verbose"]),
    ("index", &["sparse", "version"]),
    ("init", &["defaultbranch"]),
    ("gc", &["auto"]),
    ("maintenance", &["auto"]),
    ("tag", &["gpgsign", "sort"]),
    ("diff", &["algorithm", "renames"]),
    ("lfs", &["repositoryformatversion", "access", "locksverify"]),
];

/// Any other is handed to a program of that name.
const SCHEMES: &[&str] = &["https", "http", "ssh", "git", "git+ssh", "ssh+git", "file"];

/// What is known about the repository whose settings they are.
pub struct Owner<'a> {
    /// A command could have made it, with any address.
    pub is_new: bool,
    /// Whether `core.worktree` may have this value.
    pub allows_work_tree: &'a dyn Fn(&[u8]) -> bool,
    /// What the approved line itself changes.
    pub named: &'a [NamedSetting],
}

/// `now`, with each setting that may not change as it was `before`. `None` if it can stay as it is.
pub fn cleaned(before: &[u8], now: &[u8], owner: &Owner) -> Option<Vec<u8>> {
    let old = GitConfig::parse(before);
    let new = GitConfig::parse(now);
    if !old.is_whole() {
        return (before != now).then(|| before.into());
    }
    let old_values = old.values();
    let new_values = new.values();
    let mut changed = BTreeSet::new();
    let mut harmful = BTreeSet::new();
    // Removing one counts too: without `core.hooksPath`, other hooks run.
    for setting in old.settings().iter().chain(new.settings()) {
        let name = setting.name();
        if !changed.contains(&name) && old_values.get(&name) == new_values.get(&name) {
            continue;
        }
        changed.insert(name);
        let old_ones = old_values.get(&name).map_or(&[][..], Vec::as_slice);
        if is_as_named(setting, old_ones, owner.named) {
            continue;
        }
        if !is_inert(setting, owner) || (!owner.is_new && redirects(setting, &old)) {
            harmful.insert(name);
        }
    }
    if harmful.is_empty() && new.is_whole() {
        return None;
    }
    if !before.is_empty() && harmful == changed {
        return Some(before.into());
    }
    Some(new.with_those_of(&old, |setting| harmful.contains(&setting.name())))
}

/// Whether the line is about this setting, and the value is either one that it gives or an old one.
fn is_as_named(setting: &Setting, old_values: &[&[u8]], named: &[NamedSetting]) -> bool {
    let name = setting.dotted_name();
    let mut about = named.iter().filter(|each| each.is_about(&name));
    about.any(|each| each.gives(&setting.value) || old_values.contains(&setting.value.as_slice()))
}

/// The settings that differ, by name.
pub fn differing(before: &[u8], now: &[u8]) -> Vec<String> {
    let old = GitConfig::parse(before);
    let new = GitConfig::parse(now);
    let old_values = old.values();
    let new_values = new.values();
    let all = old.settings().iter().chain(new.settings());
    let differing = all.filter(|setting| old_values.get(&setting.name()) != new_values.get(&setting.name()));
    differing.map(Setting::dotted_name).collect::<BTreeSet<_>>().into_iter().collect()
}

fn is_inert(setting: &Setting, owner: &Owner) -> bool {
    let Setting { section, key, value, .. } = setting;
    match (section.as_str(), key.as_str()) {
        ("remote", "url" | "pushurl" | "pushdefault") | ("branch", "remote" | "pushremote") | ("submodule", "url") => {
            is_ordinary_address(value)
        }
        ("submodule", "update") => !value.starts_with(b"!"),
        ("advice" | "color", _) => true,
        ("core", "worktree") => (owner.allows_work_tree)(value),
        _ => INERT.iter().any(|(name, keys)| name == section && keys.contains(&key.as_str())),
    }
}

/// `ext::sh` names a program, and what starts with a dash could be taken for an option of `ssh`.
fn is_ordinary_address(address: &[u8]) -> bool {
    let address = String::from_utf8_lossy(address);
    let (scheme, rest) = address.split_once("://").unwrap_or(("file", &address));
    let names_helper = rest.split_once("::").is_some_and(|(start, _)| !start.contains('['));
    SCHEMES.contains(&scheme) && !names_helper && !rest.starts_with('-') && !rest.contains(char::is_control)
}

/// Whether it gives a remote that had an address another one.
fn redirects(setting: &Setting, old: &GitConfig) -> bool {
    let is_address = |each: &Setting| each.section == "remote" && matches!(each.key.as_str(), "url" | "pushurl");
    let had = || old.settings().iter().filter(|each| is_address(each) && each.subsection == setting.subsection);
    let is_same = |each: &Setting| each.key == setting.key && each.value == setting.value;
    is_address(setting) && had().next().is_some() && !had().any(is_same)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEFORE: &str = "[core]\n\tpager = mine\n[remote \"origin\"]\n\turl = https://example.com/a\n";

    fn clean(before: &str, now: &str) -> Option<String> {
        let owner = Owner { is_new: false, allows_work_tree: &|_| false, named: &[] };
        cleaned(before.as_bytes(), now.as_bytes(), &owner).map(|text| String::from_utf8(text).unwrap())
    }

    #[test]
    fn everyday_settings_stay() {
        for added in [
            "[remote \"fork\"]\n\turl = git@example.com:b.git\n\tfetch = +refs/heads/*:refs/remotes/fork/*\n",
            "[remote \"six\"]\n\turl = ssh://[::1]/b.git\n",
            "[branch \"main\"]\n\tremote = origin\n\tmerge = refs/heads/main\n[pull]\n\trebase = true\n",
            "# a comment\n[submodule \"a\"]\n\tactive = true\n\turl = ../a\n",
        ] {
            assert_eq!(clean(BEFORE, &format!("{BEFORE}{added}")), None, "{added}");
        }
        assert_eq!(clean(BEFORE, "[core]\n\tpager = mine\n"), None);
    }

    #[test]
    fn what_could_run_a_program_or_redirect_a_push_goes() {
        for added in [
            "[core]\n\tfsmonitor = ./x\n",
            "[core]\n\tHooksPath = hooks\n",
            "[core] pager = x [user]\n",
            "[core]\n\tworktree = /\n",
            "[alias]\n\tname = !x\n",
            "[include]\n\tpath = ../x\n",
            "[remote \"a\"]\n\turl = ext::sh -c x\n",
            "[remote \"a\"]\n\turl = ext:\"\":sh -c x://\n",
            "[remote.a]\n\turl = helper://x\n",
            "[remote \"a.uploadpack\0\"]\n\tfetch = x\n",
            "[branch \"a\"]\n\tremote = ext::x\n",
            "[submodule \"a\"]\n\tupdate = \"!x\"\n",
            "\tpushurl = https://example.org/a\n",
            "\turl = https://example.org/a\n",
            "[user]\n# a\\\n[core]\n\teditor = x\n",
        ] {
            assert_eq!(clean(BEFORE, &format!("{BEFORE}{added}")).as_deref(), Some(BEFORE), "{added}");
        }
    }

    #[test]
    fn what_the_line_names_stays_with_that_value_only() {
        let named = [NamedSetting { name: "core.pager".into(), value: crate::git::Value::Is("less".into()) }];
        let owner = Owner { is_new: false, allows_work_tree: &|_| false, named: &named };
        let stays = |now: &str| cleaned(BEFORE.as_bytes(), now.as_bytes(), &owner).is_none();
        assert!(stays(&BEFORE.replace("mine", "less")));
        assert!(!stays(&BEFORE.replace("mine", "other")));
        assert!(!stays(&BEFORE.replace("mine", "less\npager = other")));
        assert!(!stays(&BEFORE.replace("mine", "less\neditor = less")));
    }

    #[test]
    fn only_the_harmful_part_of_a_change_goes() {
        let now = "[core]\n\tpager = x\n\tbare = false\n[alias] a = !x\n[pull]\n\trebase = true\n";
        let wanted = "[core]\n\tbare = false\n[alias]\n[pull]\n\trebase = true\n";
        assert_eq!(clean("", now).unwrap(), wanted);
        assert_eq!(clean(BEFORE, now).unwrap(), format!("{wanted}[core]\n\tpager = mine\n"));
    }
}
