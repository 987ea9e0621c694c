//! How much of each file the model has seen, so that it never overwrites what it has not.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::change::{Change, ContentId};

#[derive(Default)]
pub struct Seen(Mutex<HashMap<PathBuf, Record>>);

struct Record {
    content: ContentId,
    /// The ranges of lines that were read; `None` once they add up to the whole.
    windows: Option<Vec<Range<usize>>>,
}

#[derive(Debug, PartialEq)]
pub enum Knowledge {
    Unread,
    Partial,
    Stale,
    Current,
}

impl Seen {
    pub fn read(&self, path: &Path, content: ContentId, lines: Range<usize>, total: usize) {
        let mut files = self.0.lock();
        let earlier = files.remove(path).filter(|record| record.content == content);
        let windows = earlier.map_or(Some(Vec::new()), |record| record.windows).and_then(|mut windows| {
            windows.push(lines);
            windows.sort_by_key(|window| window.start);
            let reach =
                windows.iter().fold(0, |reach, each| if each.start <= reach { each.end.max(reach) } else { reach });
            (reach < total).then_some(windows)
        });
        files.insert(path.into(), Record { content, windows });
    }

    /// After its own edit, the model knows as much of the new content as it knew of the old.
    pub fn wrote(&self, change: &Change, whole: bool) {
        let knew_all =
            change.before.content().is_some_and(|old| self.knows(&change.path, old.id()) == Knowledge::Current);
        if let Some(new) = change.after.content().filter(|_| whole || knew_all) {
            self.0.lock().insert(change.path.clone(), Record { content: new.id(), windows: None });
        }
    }

    pub fn moved(&self, from: &Path, to: &Path) {
        let mut files = self.0.lock();
        if let Some(record) = files.remove(from) {
            files.insert(to.into(), record);
        }
    }

    /// For when the reads have left the conversation.
    pub fn forget(&self) {
        self.0.lock().clear();
    }

    pub fn knows(&self, path: &Path, content: ContentId) -> Knowledge {
        match self.0.lock().get(path) {
            None => Knowledge::Unread,
            Some(record) if record.content != content => Knowledge::Stale,
            Some(Record { windows: Some(_), .. }) => Knowledge::Partial,
            Some(_) => Knowledge::Current,
        }
    }
}
