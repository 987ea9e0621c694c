//! Hears which paths were touched, so that a command costs by what it changed.
//!
//! This uses inotify directly: the queue must be read to its end at a known moment, which a
//! watcher on a thread of its own cannot promise.

pub use platform::Watch;

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::{BTreeSet, HashMap, VecDeque};
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    #[derive(Default)]
    pub struct Watch {
        /// `None` once the system has refused a watch.
        queue: Option<OwnedFd>,
        folders: HashMap<i32, PathBuf>,
        /// How many entries of uncovered folders have been looked at.
        uncovered_entries: usize,
        /// Of what was last touched, all that did not exist before.
        created: BTreeSet<PathBuf>,
    }

    /// Past this, what changes in the rest of the uncovered folders goes unheard.
    const MOST_UNCOVERED_ENTRIES: usize = 20_000;
    const EVENTS: WatchFlags = WatchFlags::MODIFY
        .union(WatchFlags::CLOSE_WRITE)
        .union(WatchFlags::ATTRIB)
        .union(WatchFlags::CREATE)
        .union(WatchFlags::DELETE)
        .union(WatchFlags::MOVE)
        .union(WatchFlags::ONLYDIR)
        .union(WatchFlags::DONT_FOLLOW)
        .union(WatchFlags::EXCL_UNLINK);

    impl Watch {
        pub fn start() -> Self {
            Self { queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(), ..Self::default() }
        }

        pub fn add(&mut self, absolute: &Path, name: &Path) {
            match self.queue.as_ref().map(|queue| inotify::add_watch(queue, absolute, EVENTS)) {
                Some(Ok(watch)) => _ = self.folders.insert(watch, name.into()),
                None | Some(Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS)) => {}
                Some(Err(_)) => self.queue = None,
            }
        }

        /// Watches a whole folder of which no entry is kept, as far as there is room.
        pub fn add_uncovered(&mut self, absolute: &Path, name: &Path) {
            let room = MOST_UNCOVERED_ENTRIES - self.uncovered_entries;
            self.uncovered_entries += self.add_all_of(absolute, name, room);
        }

        /// Like `add_uncovered`, but these have room of their own. One that is watched already is passed over.
        pub fn add_dependencies(&mut self, folders: impl Iterator<Item = (PathBuf, PathBuf)>) {
            let mut room = MOST_UNCOVERED_ENTRIES;
            for (absolute, name) in folders {
                let watch = self.queue.as_ref().and_then(|queue| inotify::add_watch(queue, &absolute, EVENTS).ok());
                if watch.is_some_and(|watch| !self.folders.contains_key(&watch)) {
                    room -= self.add_all_of(&absolute, &name, room);
                }
            }
        }

        /// Returns how many entries it has looked at.
        fn add_all_of(&mut self, absolute: &Path, name: &Path, most_entries: usize) -> usize {
            let Some(queue) = &self.queue else { return 0 };
            let mut entries = 0;
            let mut pending = VecDeque::from([(absolute.to_owned(), name.to_owned())]);
            while let Some((absolute, name)) = pending.pop_front() {
                let Ok(watch) = inotify::add_watch(queue, &absolute, EVENTS) else { continue };
                for entry in absolute.read_dir().into_iter().flatten().flatten().take(most_entries - entries) {
                    entries += 1;
                    let is_passed_over = entry.file_name() == ".git" || entry.file_name() == "__pycache__";
                    if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !is_passed_over {
                        pending.push_back((entry.path(), name.join(entry.file_name())));
                    }
                }
                self.folders.insert(watch, name);
            }
            entries
        }

        pub fn alarm(&self) -> Option<OwnedFd> {
            self.queue.as_ref()?.try_clone().ok()
        }

        pub fn was_created(&self, name: &Path) -> bool {
            self.created.contains(name)
        }

        /// What was touched since the last time; `None` when that is not known.
        pub fn touched(&mut self) -> Option<BTreeSet<PathBuf>> {
            let mut buffer = [MaybeUninit::uninit(); 1 << 15];
            let mut reader = inotify::Reader::new(self.queue.as_ref()?, &mut buffer);
            let mut paths = BTreeSet::new();
            let mut complete = true;
            self.created.clear();
            loop {
                match reader.next() {
                    Ok(event) => {
                        complete &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
                        if let (Some(folder), Some(name)) = (self.folders.get(&event.wd()), event.file_name()) {
                            let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                            if paths.insert(path.clone()) && event.events().contains(ReadFlags::CREATE) {
                                self.created.insert(path);
                            }
                        }
                    }
                    Err(Errno::AGAIN) => return complete.then_some(paths),
                    Err(_) => return None,
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::collections::BTreeSet;
    use std::path::{Path, PathBuf};

    #[derive(Default)]
    pub struct Watch;

    impl Watch {
        pub fn start() -> Self {
            Self
        }

        pub fn add(&mut self, _absolute: &Path, _name: &Path) {}

        pub fn add_uncovered(&mut self, _absolute: &Path, _name: &Path) {}

        pub fn add_dependencies(&mut self, _folders: impl Iterator<Item = (PathBuf, PathBuf)>) {}

        pub fn alarm(&self) -> Option<std::os::fd::OwnedFd> {
            None
        }

        pub fn was_created(&self, _name: &Path) -> bool {
            false
        }

        pub fn touched(&mut self) -> Option<BTreeSet<PathBuf>> {
            None
        }
    }
}
