//! Which paths hold only what a build can make again.

use std::path::{Path, PathBuf};

use super::files::Tree;
use super::files::ignored::{self, Ignores};
use super::track::Index;
use crate::policy::is_in;

/// Each is one tool's own name for what it makes.
const OF_ONE_TOOL: &str = ".svelte-kit .astro .angular .docusaurus .vite .output .parcel-cache .eslintcache .nyc_output \
    storybook-static playwright-report test-results .nox .hypothesis .eggs coverage.xml lcov.info CMakeFiles \
    CMakeCache.txt .dart_tool .zig-cache zig-out dist-newstyle .stack-work .build";

/// Whether each name is, or lies in, a tool's cache or an ignored build folder, or is an ignored file that tools make.
/// Nothing that git tracks is. It blocks.
pub fn includes(tree: &Tree, names: &[PathBuf]) -> bool {
    let workspace = tree.workspace();
    let mut ignores = Ignores::new(workspace);
    if !names.iter().all(|name| looks_like_output(tree, &mut ignores, name)) {
        return false;
    }
    let index = workspace.repository().and_then(|repository| Index::read(&repository, workspace.project()));
    index.is_none_or(|index| !names.iter().any(|name| index.tracks(name, true)))
}

fn looks_like_output(tree: &Tree, ignores: &mut Ignores, name: &Path) -> bool {
    let workspace = tree.workspace();
    if name.is_absolute() || workspace.why_unwritable(name).is_some() || tree.exists(name.join(".git")) {
        return false;
    }
    let mut is_ignored_or_absent = |part: &Path| match tree.metadata(part) {
        Ok(found) => ignores.ignores(&workspace.absolute(part), found.is_dir()),
        Err(_) => true,
    };
    let mut parts = name.ancestors().filter(|part| !part.as_os_str().is_empty());
    parts.any(|part| {
        let path = tree.path(part);
        let is_named_so = ignored::has_build_name(part) || (part == name && ignored::has_output_ending(part));
        ignored::is_cache(&path) || ((is_named_so || is_of_one_tool(&path)) && is_ignored_or_absent(part))
    })
}

fn is_of_one_tool(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_configured = || ["CMakeCache.txt", "meson-info"].iter().any(|marker| path.join(marker).exists());
    // .NET fills `bin` and `obj` together.
    let is_of_dotnet = || name == "bin" && path.with_file_name("obj").join("project.assets.json").exists();
    is_in(OF_ONE_TOOL, &name) || name.ends_with(".egg-info") || is_configured() || is_of_dotnet()
}
