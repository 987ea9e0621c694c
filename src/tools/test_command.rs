//! The command that runs a project's tests, as its files imply it.

use std::path::Path;

use serde_json::Value;

use super::pytest;
use crate::view::Tree;

/// Each lock file, and the command of its package manager.
const NODE_LOCKS: [(&str, &str); 4] = [
    ("pnpm-lock.yaml", "pnpm test"),
    ("yarn.lock", "yarn test"),
    ("bun.lock", "bun run test"),
    ("bun.lockb", "bun run test"),
];
const MAKEFILES: [&str; 3] = ["Makefile", "makefile", "GNUmakefile"];
const PYTHON_FILES: [&str; 4] = ["pytest.ini", "conftest.py", "pyproject.toml", "setup.py"];

pub fn detect(tree: &Tree) -> Option<String> {
    let has = |name: &str| tree.exists(name);
    let own_or = |script: &str, usual: &str| if has(script) { format!("./{script}") } else { usual.into() };
    Some(if has("Cargo.toml") {
        "cargo test".into()
    } else if has_test_script(tree) {
        NODE_LOCKS.into_iter().find(|(lock, _)| has(lock)).map_or("npm test", |(_, command)| command).into()
    } else if has("go.mod") {
        "go test ./...".into()
    } else if has("pom.xml") {
        own_or("mvnw", "mvn") + " -B test"
    } else if has("build.gradle") || has("build.gradle.kts") {
        own_or("gradlew", "gradle") + " test"
    } else if has_make_target(tree) {
        "make test".into()
    } else if PYTHON_FILES.into_iter().any(has) || has_python_tests(tree) {
        pytest::line(tree)
    } else {
        return None;
    })
}

/// The one that `npm init` writes only fails, so it does not count.
fn has_test_script(tree: &Tree) -> bool {
    let package: Value =
        tree.text("package.json").and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"))
}

fn has_make_target(tree: &Tree) -> bool {
    let mut texts = MAKEFILES.into_iter().filter_map(|name| tree.text(name));
    texts.any(|text| text.lines().any(|line| line.starts_with("test:")))
}

fn has_python_tests(tree: &Tree) -> bool {
    let is_test = |name: &str| name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"));
    let mut entries = [".", "tests", "test"].iter().flat_map(|folder| tree.entries(Path::new(folder))).flatten();
    entries.any(|entry| entry.name.to_str().is_some_and(is_test))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_projects_files_imply_the_command() {
        for (files, wanted) in [
            (&[("Cargo.toml", "")][..], "cargo test"),
            (&[("package.json", r#"{"scripts": {"test": "jest"}}"#), ("yarn.lock", "")], "yarn test"),
            (&[("package.json", "{}"), ("test_a.py", "")], "python3 -m pytest -q"),
            (&[("setup.py", ""), ("tox.ini", "python -m unittest"), ("tests/__init__.py", "")], "python3 -m unittest"),
            (&[("go.mod", "")], "go test ./..."),
            (&[("pom.xml", ""), ("mvnw", "")], "./mvnw -B test"),
            (&[("build.gradle.kts", "")], "gradle test"),
            (&[("Makefile", "all:\ntest: all\n")], "make test"),
            (&[("Makefile", "all:\n")], ""),
        ] {
            let root = tempfile::tempdir().unwrap();
            std::fs::create_dir(root.path().join("tests")).unwrap();
            files.iter().for_each(|(name, text)| std::fs::write(root.path().join(name), text).unwrap());
            let tree = Tree::new(crate::workspace::Workspace::at(root.path()).into());
            assert_eq!(detect(&tree).unwrap_or_default(), wanted);
        }
    }
}
