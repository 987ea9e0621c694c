//! The three rules. Each returns one entry for every offender.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::read::{Module, ROOT};
use super::resolve::{Target, resolve};

/// The parts of `src`, from the lowest layer up.
const ROWS: [&[&str]; 11] = [
    &["text", "change", "shell", "redact"],
    &["protocol", "signals", "threads"],
    &["config", "budget"],
    &["provider", "policy", "journal", "sandbox", "process", "workspace", "git"],
    &["view"],
    &["tools", "mcp"],
    &["pipeline"],
    &["agent"],
    &["session"],
    FRONT_ENDS,
    &["cli", "main"],
];
/// They know a session only through the protocol, so they import from the first rows only.
const FRONT_ENDS: &[&str] = &["ui", "headless", "acp"];
const ROWS_FOR_FRONT_ENDS: usize = 3;
const MOST_IMPL_FILES: usize = 2;

/// For each file, the files whose items it uses, and the paths by which it names them.
type Imports<'a> = BTreeMap<&'a Path, BTreeMap<&'a Path, BTreeSet<String>>>;

/// `ui` for `ui/diff/rows.rs`, and `budget` for `budget.rs`.
fn part_of(file: &Path) -> &str {
    file.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs")
}

fn row_of(part: &str) -> Option<usize> {
    ROWS.iter().position(|row| row.contains(&part))
}

fn may_import(part: &str, other: &str) -> bool {
    // A part without a row is reported once, not for each import.
    let (Some(row), Some(other_row)) = (row_of(part), row_of(other)) else { return true };
    if FRONT_ENDS.contains(&part) { part == other || other_row < ROWS_FOR_FRONT_ENDS } else { other_row <= row }
}

pub fn imports_against_the_rows(modules: &[Module]) -> Vec<String> {
    let mut offenders = BTreeSet::new();
    for (id, module) in modules.iter().enumerate() {
        let part = part_of(&module.file);
        if row_of(part).is_none() {
            offenders.insert(format!("{part} is in no row"));
        }
        for path in module.mentions.iter().chain(&module.reexports) {
            // Every module on the way counts, even one that only passes an item on.
            for target in (1..=path.len()).flat_map(|length| resolve(modules, id, &path[..length])) {
                let other = match target {
                    Target::Module(ROOT) => continue,
                    Target::Module(other) | Target::Item { module: other, .. } => part_of(&modules[other].file),
                };
                if !may_import(part, other) {
                    offenders.insert(format!("{} imports {other}: {}", module.file.display(), path.join("::")));
                }
            }
        }
    }
    offenders.into_iter().collect()
}

/// One entry for each group of files that all reach one another, with a line for every import inside it.
pub fn circles(modules: &[Module]) -> Vec<String> {
    let imports = imports(modules);
    let reach: BTreeMap<_, _> = imports.keys().map(|&file| (file, reachable(&imports, file))).collect();
    let reaches = |from: &Path, to: &Path| reach.get(from).is_some_and(|reached| reached.contains(to));
    let mut lines_by_group: BTreeMap<&Path, Vec<String>> = BTreeMap::new();
    for (&file, imported) in &imports {
        // A group goes by its first file.
        let Some(&group) = reach[file].iter().find(|other| reaches(other, file)) else { continue };
        for (other, paths) in imported.iter().filter(|(other, _)| reaches(other, file)) {
            let paths = paths.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            let line = format!("{} -> {}: {paths}", file.display(), other.display());
            lines_by_group.entry(group).or_default().push(line);
        }
    }
    lines_by_group.into_values().map(|lines| lines.join("\n")).collect()
}

fn imports(modules: &[Module]) -> Imports<'_> {
    let mut imports = Imports::new();
    for (id, module) in modules.iter().enumerate() {
        for path in &module.mentions {
            for target in resolve(modules, id, path) {
                let Target::Item { module: other, .. } = target else { continue };
                let other_file = &modules[other].file;
                if *other_file != module.file {
                    imports.entry(&module.file).or_default().entry(other_file).or_default().insert(path.join("::"));
                }
            }
        }
    }
    imports
}

fn reachable<'a>(imports: &Imports<'a>, start: &'a Path) -> BTreeSet<&'a Path> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(file) = pending.pop() {
        let Some(imported) = imports.get(file) else { continue };
        for &other in imported.keys() {
            if reached.insert(other) {
                pending.push(other);
            }
        }
    }
    reached
}

pub fn scattered_types(modules: &[Module]) -> Vec<String> {
    let mut files_by_type: BTreeMap<Target, BTreeSet<String>> = BTreeMap::new();
    for (id, module) in modules.iter().enumerate() {
        for target in module.implemented.iter().flat_map(|path| resolve(modules, id, path)) {
            files_by_type.entry(target).or_default().insert(module.file.display().to_string());
        }
    }
    let mut offenders = Vec::new();
    for (target, files) in files_by_type {
        let Target::Item { module, name } = target else { continue };
        let home = &modules[module].file;
        if files.len() > MOST_IMPL_FILES {
            let files = Vec::from_iter(files).join(", ");
            offenders.push(format!("{name} of {} has impl blocks in {files}", home.display()));
        }
    }
    offenders
}
