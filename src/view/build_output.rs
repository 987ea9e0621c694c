//! Which paths hold only what a build can make again.

use std::path::Path;

use super::files::Tree;
use super::files::ignored::{self, Ignores};
use super::track::Index;

/// Whether `name` is, or lies in, a tool's cache or an ignored build folder, or is an ignored file that tools make.
/// Nothing that git tracks is. It blocks.
pub fn includes(tree: &Tree, name: &Path) -> bool {
    let workspace = tree.workspace();
    if name.is_absolute() || workspace.why_unwritable(name).is_some() || tree.exists(name.join(".git")) {
        return false;
    }
    let mut ignores = Ignores::new(workspace);
    let mut is_ignored_or_absent = |part: &Path| match tree.metadata(part) {
        Ok(found) => ignores.ignores(&workspace.absolute(part), found.is_dir()),
        Err(_) => true,
    };
    let mut parts = name.ancestors().filter(|part| !part.as_os_str().is_empty());
    let is_output = parts.any(|part| {
        let is_named_so = ignored::has_build_name(part) || (part == name && ignored::has_output_ending(part));
        ignored::is_cache(&tree.path(part)) || (is_named_so && is_ignored_or_absent(part))
    });
    let index = || Index::read(&workspace.repository()?, workspace.project());
    is_output && !index().is_some_and(|index| index.tracks(name, true))
}
