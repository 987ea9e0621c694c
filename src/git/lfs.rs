//! git-lfs installs its hooks in passing, and says nothing if it cannot. A push then leaves the large files behind.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::setup::Setup;

/// The words of its complaint differ between versions, but nothing in them is expanded.
static HOOK: LazyLock<Regex> = LazyLock::new(|| {
    let complaint = r#"(?:echo|printf) >&2(?: "(?:[-A-Za-z0-9 '.,;()/%]|\\n)*")+"#;
    let check = format!(r"command -v git-lfs >/dev/null 2>&1 \|\| \{{ {complaint}; exit 2; \}}");
    let run = r#"git lfs (pre-push|post-checkout|post-commit|post-merge) "\$@""#;
    Regex::new(&format!(r"\A#!/bin/sh\n{check}\n{run}\n?\z")).expect("the pattern is fixed")
});

/// Whether it is the hook of this name that git-lfs writes, which runs nothing else.
pub fn is_own_hook(name: &str, script: &[u8]) -> bool {
    HOOK.captures(script).is_some_and(|found| &found[1] == name.as_bytes())
}

pub fn is_in_use(setup: &Setup) -> bool {
    setup.repository().is_some_and(|repository| {
        let attributes = Some(repository.top.join(".gitattributes")).filter(|file| file.is_file());
        let attributes = attributes.and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
        repository.common_dir.join("lfs").exists() || String::from_utf8_lossy(&attributes).contains("filter=lfs")
    })
}

pub fn lacks_hooks(setup: &Setup) -> bool {
    let is_missing =
        setup.repository().is_some_and(|repository| !repository.common_dir.join("hooks/pre-push").exists());
    is_missing && setup.value("core.hookspath").is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_hook_that_runs_nothing_but_git_lfs_is_its_own() {
        let hook = "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { printf >&2 \"\\n%s\\n\" \"No 'git-lfs'.\"; \
            exit 2; }\ngit lfs pre-push \"$@\"\n";
        assert!(is_own_hook("pre-push", hook.as_bytes()));
        assert!(!is_own_hook("pre-commit", hook.as_bytes()));
        for changed in [format!("{hook}id\n"), hook.replace("No", "$(id)"), hook.replace("No", "\"; id; \"")] {
            assert!(!is_own_hook("pre-push", changed.as_bytes()), "{changed}");
        }
    }
}
