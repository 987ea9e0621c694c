//! `.claude/rules`: guidance in files of its own, each for all work or for some paths.

use std::path::{Path, PathBuf};

use super::folder::{Bounds, Folder, Owner, markdown_in};
use crate::config::{PathPattern, front_matter, text_at};

#[derive(Clone, Debug)]
pub struct RuleFile {
    pub path: PathBuf,
    pub owner: Owner,
    /// Empty where it is for all work.
    pub paths: Vec<PathPattern>,
    /// Where `paths` start.
    base: PathBuf,
}

impl RuleFile {
    pub fn is_for(&self, absolute: &Path) -> bool {
        absolute.strip_prefix(&self.base).is_ok_and(|name| self.paths.iter().any(|pattern| pattern.matches(name)))
    }
}

pub(super) fn read_all(folder: &Folder, bounds: Bounds, notices: &mut Vec<String>) -> Vec<RuleFile> {
    let base = folder.path.parent().filter(|_| folder.owner == Owner::Project).unwrap_or(bounds.root);
    let mut left_out = Vec::new();
    let mut files = Vec::new();
    for path in markdown_in(&folder.path.join("rules"), bounds, &mut left_out) {
        // Whoever reads its text says why that fails.
        let paths = paths_in(&text_at(&path).unwrap_or_default()).unwrap_or_else(|why| {
            let name = path.strip_prefix(bounds.root).unwrap_or(&path).display();
            notices.push(format!("{name} applies to all paths, because its front matter is not understood: {why}."));
            Vec::new()
        });
        files.push(RuleFile { path, owner: folder.owner, paths, base: base.into() });
    }
    notices.extend(left_out.iter().map(ToString::to_string));
    files
}

fn paths_in(text: &str) -> Result<Vec<PathPattern>, String> {
    let fields = front_matter::read(text).0.map_err(|fault| fault.to_string())?;
    let globs = fields.list("paths");
    if globs.iter().any(|glob| matches!(glob.as_str(), "**" | "**/*")) {
        return Ok(Vec::new());
    }
    globs.iter().map(|glob| glob.strip_prefix('/').map_or(glob.clone(), |rest| format!("./{rest}")).parse()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_read_the_same_however_they_are_written() {
        for written in [
            "paths:\n  - \"**/*.{ts,tsx}\"\n  - lib/**",
            "paths:\n- **/*.{ts,tsx}\n- 'lib/**'",
            "paths: **/*.{ts,tsx}, lib/**",
            "paths: [\"**/*.{ts,tsx}\", lib/**]",
            "description: For: types\npaths: [\"**/*.{ts,tsx}\", \"lib/**\"]",
        ] {
            let paths = paths_in(&format!("---\n{written}\n---\nText")).unwrap();
            assert_eq!(paths.iter().map(ToString::to_string).collect::<Vec<_>>(), ["**/*.{ts,tsx}", "lib/**"]);
        }
    }
}
