//! The line that runs a Python project's tests.

use std::path::{Path, PathBuf};

use crate::view::Tree;

const OWN_ENVIRONMENTS: [&str; 2] = [".venv", "venv"];
/// Each names the environment in which Belay was started.
const ENVIRONMENT_VARIABLES: [&str; 2] = ["VIRTUAL_ENV", "CONDA_PREFIX"];
const SETTINGS: [&str; 6] = ["pytest.ini", "pytest.toml", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];

pub fn line(tree: &Tree) -> String {
    let own = OWN_ENVIRONMENTS.into_iter().find(|folder| tree.exists(Path::new(folder).join("bin/python")));
    let python = own.map_or("python3".into(), |folder| format!("{folder}/bin/python"));
    let active = || ENVIRONMENT_VARIABLES.into_iter().find_map(std::env::var_os).map(PathBuf::from);
    let environment = own.map(PathBuf::from).or_else(active);
    let prefix = match std::env::var_os("PYTHONPATH") {
        _ if !needs_src_on_path(tree, environment.as_deref()) => "",
        Some(path) if !path.is_empty() => "PYTHONPATH=src:$PYTHONPATH ",
        _ => "PYTHONPATH=src ",
    };
    let runner = if uses_unittest(tree) { "unittest" } else { "pytest -q" };
    format!("{prefix}{python} -m {runner}")
}

/// pytest would run those tests too, but such a project does not install it. unittest finds them only in a package.
fn uses_unittest(tree: &Tree) -> bool {
    let settings: String = SETTINGS.iter().filter_map(|name| tree.text(name)).collect();
    let is_package = tree.exists("tests/__init__.py") || tree.exists("test/__init__.py");
    let mut arguments = settings.lines().filter_map(|line| Some(line.split_once("-m unittest")?.1));
    let looks_as_usual = arguments.any(|rest| !rest.contains("-s") && !rest.contains("-p"));
    is_package && looks_as_usual && !settings.contains("pytest")
}

/// An installed copy comes first, because it may have compiled or generated parts that `src` lacks.
fn needs_src_on_path(tree: &Tree, environment: Option<&Path>) -> bool {
    let sets_path = |name: &&str| tree.text(name).is_some_and(|text| text.contains("pythonpath"));
    // With this file, `src` is itself the package.
    if tree.exists("src/__init__.py") || SETTINGS.iter().any(sets_path) {
        return false;
    }
    let installed = environment.map(|folder| installed_in(tree, folder)).unwrap_or_default();
    modules_in_src(tree).iter().any(|module| !installed.contains(&module.to_lowercase()))
}

fn names_in(tree: &Tree, folder: &Path) -> Vec<String> {
    tree.entries(folder).into_iter().flatten().filter_map(|entry| entry.name.into_string().ok()).collect()
}

fn modules_in_src(tree: &Tree) -> Vec<String> {
    let src = Path::new("src");
    let has_python = |folder: &Path| names_in(tree, folder).iter().any(|name| name.ends_with(".py"));
    // A namespace package has only further packages in it.
    let is_package =
        |folder: &Path| has_python(folder) || names_in(tree, folder).iter().any(|name| has_python(&folder.join(name)));
    let module = |name: String| match name.strip_suffix(".py") {
        Some(stem) => Some(stem.into()),
        None => is_package(&src.join(&name)).then_some(name),
    };
    names_in(tree, src).into_iter().filter_map(module).collect()
}

/// `shop` for each of `shop/`, `shop.py` and `Shop-1.0.dist-info`. An editable install leaves the last.
fn installed_in(tree: &Tree, environment: &Path) -> Vec<String> {
    let lib = environment.join("lib");
    let versions = names_in(tree, &lib).into_iter().filter(|name| name.starts_with("python"));
    let entries = versions.flat_map(|version| names_in(tree, &lib.join(version).join("site-packages")));
    entries.filter_map(|name| Some(name.split(['-', '.']).next()?.to_lowercase())).collect()
}
