//! Lets a draft see what the user adds to a folder that it has removed or made anew.
//!
//! An overlay hides all below such a folder with one mark. That is traded for a mark on each thing that was deleted.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::touched::Touched;
use crate::change::Change;
use crate::view::files::{Tree, upper};

pub struct Revealer<'a> {
    pub real: &'a Tree,
    pub touched: &'a mut Touched,
    pub upper_of: &'a dyn Fn(&Path) -> Option<PathBuf>,
    /// The removed folders that are back, which have to be recorded.
    pub new_bases: Vec<Change>,
}

impl Revealer<'_> {
    /// Returns whether it has written in the upper folders.
    pub fn reveal(&mut self) -> bool {
        let is_topmost = |name: &&PathBuf| !self.touched.is_under_hiding(name);
        let mut folders: Vec<_> = self.touched.hiding.iter().filter(is_topmost).cloned().collect();
        folders.retain(|name| self.has_addition(name));
        for name in &folders {
            // One that fails goes on hiding, and the user's files in it are safe all the same.
            let _ = self.open(name);
        }
        !folders.is_empty()
    }

    /// Whether it is a folder of the user's that holds something which the draft has never seen.
    fn has_addition(&self, name: &Path) -> bool {
        let entry = self.touched.entries.get(name);
        let is_replaced =
            entry.is_some_and(|entry| !entry.base.is_captured() || !(entry.now.is_folder() || entry.now.is_absent()));
        if is_replaced || !self.real.is_folder(name) {
            return false;
        }
        if self.touched.bulk.contains(name) {
            return !name.ends_with(".git");
        }
        self.real_names_in(name).any(|inner| !self.touched.entries.contains_key(&inner) || self.has_addition(&inner))
    }

    fn real_names_in(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        self.real.entries(folder).into_iter().flatten().map(move |entry| folder.join(entry.name))
    }

    /// The folder's own mark goes last, so that nothing deleted shows in between.
    fn open(&mut self, name: &Path) -> io::Result<()> {
        let upper = (self.upper_of)(name).ok_or(io::ErrorKind::NotFound)?;
        if upper::entry(&upper).is_none() {
            self.bring_back(name, &upper)?;
        }
        if !self.touched.bulk.contains(name) {
            for inner in self.real_names_in(name).collect::<Vec<_>>() {
                let has_entry = self.touched.entries.contains_key(&inner);
                if (has_entry || self.touched.bulk.contains(&inner)) && self.has_addition(&inner) {
                    self.open(&inner)?;
                } else if has_entry {
                    self.hide(inner)?;
                }
            }
        }
        upper::merge_with_lower(&upper)?;
        self.touched.hiding.remove(name);
        Ok(())
    }

    fn bring_back(&mut self, name: &Path, upper: &Path) -> io::Result<()> {
        let users = self.real.read(name)?;
        let permissions = self.real.metadata(name)?.permissions();
        let _ = fs::remove_file(upper);
        fs::create_dir(upper)?;
        upper::make_opaque(upper)?;
        fs::set_permissions(upper, permissions)?;
        self.new_bases.push(Change::new(name, users.clone(), users));
        Ok(())
    }

    fn hide(&mut self, name: PathBuf) -> io::Result<()> {
        let upper = (self.upper_of)(&name).ok_or(io::ErrorKind::NotFound)?;
        match upper.symlink_metadata() {
            Ok(found) if found.is_dir() => upper::make_opaque(&upper)?,
            Ok(_) => {}
            Err(_) => upper::mark_as_deleted(&upper)?,
        }
        if self.real.is_folder(&name) {
            self.touched.hiding.insert(name);
        }
        Ok(())
    }
}
