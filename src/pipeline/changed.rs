//! Names what a process changed, with an install's thousand files as one folder.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::change::{Change, Status};
use crate::text;
use crate::view::is_made_by_tools;

const MOST_NAMED: usize = 12;
const LEAST_FOLDED: usize = 9;

pub struct Namer<'a> {
    /// Those that came or went with all that is in them.
    whole_folders: HashSet<&'a Path>,
}

impl<'a> Namer<'a> {
    /// `all` includes the folders that go without saying.
    pub fn new(all: &'a [Change]) -> Self {
        let whole = all.iter().filter(|change| change.is_folder_only() && change.status() != Status::Modified);
        Self { whole_folders: whole.map(|change| change.path.as_path()).collect() }
    }

    /// Single files come first, so that `package.json` is not lost behind what was installed.
    pub fn list(&self, changes: &[Change], with_status: bool) -> String {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for change in changes {
            groups.entry((self.folder_of(&change.path), change.status().letter())).or_default().push(change);
        }
        let mut names = Vec::new();
        let mut folders = Vec::new();
        for ((folder, letter), members) in groups {
            let status = if with_status { format!("{letter} ") } else { String::new() };
            if changes.len() > MOST_NAMED && members.len() >= LEAST_FOLDED && folder != Path::new("") {
                let count = members.len();
                folders.push(if self.whole_folders.contains(folder) {
                    format!("{status}{}/ ({count} files)", folder.display())
                } else {
                    format!("{status}{count} files in {}/", folder.display())
                });
            } else {
                names.extend(members.iter().map(|change| (&change.path, format!("{status}{}", change.name()))));
            }
        }
        names.sort_by_key(|(path, _)| (is_made_by_tools(path), *path));
        let singles = text::list_some(names.into_iter().map(|(_, name)| name), MOST_NAMED);
        let lists = [singles, text::list_some(folders, MOST_NAMED / 2)];
        lists.into_iter().filter(|list| !list.is_empty()).collect::<Vec<_>>().join(", ")
    }

    /// The outermost folder that is new, gone or filled by tools, or else the file's own.
    fn folder_of<'p>(&self, file: &'p Path) -> &'p Path {
        let is_bulk = |folder: &&Path| self.whole_folders.contains(folder) || is_made_by_tools(folder);
        file.ancestors().skip(1).filter(is_bulk).last().or(file.parent()).unwrap_or(file)
    }
}
