//! Other Belays in the same project, so that neither takes the other's changes for its own.
//!
//! Each has a file in one folder, locked while it lives, to which it appends what it does.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::change::{Change, ContentId, Node};
use crate::config::Dirs;
use crate::view::store::StoredPath;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    /// It may change files from now on.
    Busy,
    /// It has written exactly these itself.
    Wrote(Vec<(StoredPath, Node<ContentId>)>),
    /// A command of its own has ended, which may have changed anything.
    Ran,
}

struct Peer {
    lines: BufReader<File>,
    /// The start of a line that is still being written.
    unfinished: Vec<u8>,
    is_busy: bool,
}

impl Peer {
    fn is_alive(&self) -> bool {
        is_locked(self.lines.get_ref())
    }
}

fn is_locked(file: &File) -> bool {
    file.try_lock_shared().map(|()| file.unlock()).is_err()
}

/// What the others have done since it was last asked.
#[derive(Default)]
pub struct PeerChanges {
    /// What each path that they wrote themselves came to be.
    pub wrote: HashMap<PathBuf, Node<ContentId>>,
    /// One of them may have changed more than that.
    may_have_changed_more: bool,
}

impl PeerChanges {
    pub fn may_have_changed(&self, name: &Path) -> bool {
        self.may_have_changed_more || self.wrote.contains_key(name)
    }
}

/// Where its file cannot be made or written, Belay works as if it were alone.
#[derive(Default)]
pub struct Peers {
    folder: PathBuf,
    own: Option<File>,
    /// What the names of its own files start with. It has two for a moment, while it goes to another session.
    prefix: String,
    others: BTreeMap<OsString, Peer>,
    heard: PeerChanges,
    /// One has come that the user has not been told of.
    has_newcomer: bool,
}

impl Peers {
    pub fn join(folder: &Path, instance: u64) -> Self {
        let prefix = format!("{instance:016x}-");
        let path = folder.join(format!("{prefix}{:08x}", fastrand::u32(..)));
        let created = Dirs::create_private(folder)
            .and_then(|()| File::options().append(true).create_new(true).mode(0o600).open(&path));
        let own = created.ok().filter(|file| file.lock().is_ok());
        let mut peers = Self {
            folder: folder.into(),
            own,
            prefix,
            others: BTreeMap::new(),
            heard: PeerChanges::default(),
            has_newcomer: false,
        };
        peers.listen();
        // What was done before this one came is no news.
        peers.has_newcomer = peers.others.values().any(Peer::is_alive);
        peers
    }

    pub fn say_busy(&mut self) {
        self.say(&Line::Busy);
    }

    pub fn say_wrote(&mut self, changes: &[Change]) {
        self.say(&Line::Wrote(
            changes.iter().map(|change| (change.path.as_path().into(), change.after.ids())).collect(),
        ));
    }

    pub fn say_ran(&mut self) {
        self.say(&Line::Ran);
    }

    fn say(&mut self, line: &Line) {
        if let (Some(file), Ok(mut bytes)) = (&mut self.own, serde_json::to_vec(line)) {
            bytes.push(b'\n');
            let _ = file.write_all(&bytes);
        }
    }

    pub fn take_changes(&mut self) -> PeerChanges {
        self.listen();
        let mut heard = std::mem::take(&mut self.heard);
        heard.may_have_changed_more |= self.others.values().any(|peer| peer.is_busy && peer.is_alive());
        heard
    }

    /// Whether there is one that the user has yet to hear of.
    pub fn take_newcomer(&mut self) -> bool {
        std::mem::take(&mut self.has_newcomer)
    }

    fn listen(&mut self) {
        for entry in self.folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name.as_encoded_bytes().starts_with(self.prefix.as_bytes()) || self.others.contains_key(&name) {
                continue;
            }
            if let Ok(file) = File::open(entry.path()) {
                self.others.insert(name, Peer { lines: BufReader::new(file), unfinished: Vec::new(), is_busy: false });
                self.has_newcomer = true;
            }
        }
        for peer in self.others.values_mut() {
            while peer.lines.read_until(b'\n', &mut peer.unfinished).is_ok() && peer.unfinished.ends_with(b"\n") {
                let line = serde_json::from_slice(&std::mem::take(&mut peer.unfinished));
                peer.is_busy = matches!(line, Ok(Line::Busy));
                match line {
                    Ok(Line::Busy) => {}
                    Ok(Line::Wrote(nodes)) => {
                        self.heard.wrote.extend(nodes.into_iter().map(|(path, node)| (path.into(), node)))
                    }
                    Ok(Line::Ran) | Err(_) => self.heard.may_have_changed_more = true,
                }
            }
        }
    }
}

impl Drop for Peers {
    /// A file stays while another Belay may have yet to read it, so the last one removes them all.
    fn drop(&mut self) {
        if self.own.take().is_none() {
            return;
        }
        let files: Vec<_> = self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        if !files.iter().any(|path| File::open(path).is_ok_and(|file| is_locked(&file))) {
            for path in files {
                let _ = fs::remove_file(path);
            }
            let _ = fs::remove_dir(&self.folder);
        }
    }
}
