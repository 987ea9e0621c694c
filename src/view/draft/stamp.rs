//! Tells whether a file may have changed, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use crate::view::files::upper;
use crate::view::track::controls::changed_at;

/// A second write within one tick of the file system's clock leaves the same time.
const TICK: Duration = Duration::from_millis(12);
const TICK_OF_WHOLE_SECONDS: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
struct Marks {
    inode: u64,
    size: u64,
    changed: SystemTime,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Stamp {
    /// `None` where nothing is there.
    marks: Option<Marks>,
    is_settled: bool,
}

impl Stamp {
    pub fn of(found: Option<&Metadata>) -> Self {
        let Some(found) = found else { return Self { marks: None, is_settled: true } };
        let changed = changed_at(found);
        let tick = if found.ctime_nsec() == 0 { TICK_OF_WHOLE_SECONDS } else { TICK };
        let marks = Marks { inode: found.ino(), size: found.len(), changed };
        Self { marks: Some(marks), is_settled: changed + tick < SystemTime::now() }
    }

    /// Whether what had this stamp is surely the same as what has the later one.
    pub fn vouches_for(&self, later: &Self) -> bool {
        self.is_settled && !self.differs_from(later)
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        self.marks != other.marks
    }
}

/// When its content came to be. Unlike the time of change, a rename or a new link leaves this alone.
pub fn written_at(found: &Metadata) -> SystemTime {
    // The overlay's marks of deletion are hard links of one file, so all have the first one's times.
    let written = found.created().ok().max(found.modified().ok()).filter(|_| !upper::is_deletion(found));
    written.unwrap_or_else(|| changed_at(found))
}
