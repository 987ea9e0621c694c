//! What can be deleted without taking anything of the user's: build output, and what the session has made.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::creations::Creations;
use super::files::Tree;
use super::files::ignored::{self, Ignores};
use super::track::Indexes;
use crate::policy::{Assessment, is_in};
use crate::workspace::TmpFolder;

/// Each is one tool's own name for what it makes.
const OF_ONE_TOOL: &str = ".svelte-kit .astro .angular .docusaurus .vite .output .parcel-cache .eslintcache .nyc_output \
    storybook-static playwright-report test-results .nox .hypothesis .eggs coverage.xml lcov.info CMakeFiles \
    CMakeCache.txt .dart_tool .zig-cache zig-out dist-newstyle .stack-work .build";

/// Its methods block.
pub struct Disposable<'a> {
    pub tree: &'a Tree,
    /// The commands' own temporary folder, all of which is.
    pub tmp: Option<TmpFolder>,
    /// Without these, as outside a session, any other name is taken for a file of the user's.
    pub creations: Option<Creations>,
}

impl Disposable<'_> {
    /// Marks the steps that delete nothing else.
    pub fn mark_in(&self, command: &mut Assessment) {
        let workspace = self.tree.workspace();
        let with_tmp = self.tmp.as_ref().map(|tmp| Arc::new(workspace.with_tmp(tmp)));
        command.mark_cleaning(with_tmp.as_ref().unwrap_or(workspace), |names| self.includes(names));
    }

    /// Nothing that git tracks is included.
    pub fn includes(&self, names: &[PathBuf]) -> bool {
        let is_temporary = |name: &PathBuf| self.tmp.as_ref().is_some_and(|tmp| tmp.holds_all_of(name));
        let lasting: Vec<_> = names.iter().filter(|name| !is_temporary(name)).collect();
        if lasting.is_empty() {
            return true;
        }
        let workspace = self.tree.workspace();
        let mut ignores = Ignores::new(workspace);
        if !lasting.iter().all(|name| self.holds_no_work(&mut ignores, name)) {
            return false;
        }
        let indexes = Indexes::new(workspace.clone());
        !lasting.iter().any(|name| indexes.track(name, true))
    }

    fn holds_no_work(&self, ignores: &mut Ignores, name: &Path) -> bool {
        if looks_like_output(self.tree, ignores, name) {
            return true;
        }
        let Some(creations) = &self.creations else { return false };
        let workspace = self.tree.workspace();
        let is_below_a_top = workspace.absolute(name).parent().is_some_and(|folder| workspace.contains(folder));
        if !is_below_a_top || workspace.why_unwritable(name).is_some() {
            return false;
        }
        match self.tree.metadata(name) {
            // As in `rm -f out.db`, or where the same line makes it first.
            Err(error) => error.kind() == io::ErrorKind::NotFound,
            Ok(found) if found.is_dir() => self
                .tree
                .entries(name)
                .is_ok_and(|mut entries| entries.all(|entry| self.holds_no_work(ignores, &name.join(entry.name)))),
            Ok(_) => creations.include(self.tree, name),
        }
    }
}

/// Whether it is, or lies in, a tool's cache or an ignored build folder, or is an ignored file that tools make.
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
