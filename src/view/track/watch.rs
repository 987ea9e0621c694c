//! Hears which paths were touched, so that a command costs by what it changed.
//!
//! This uses inotify directly: the queue must be read to its end at a known moment, which a
//! watcher on a thread of its own cannot promise.

pub use platform::Watch;

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::{BTreeSet, HashMap};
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
    }

    impl Watch {
        pub fn start() -> Self {
            Self { queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(), folders: HashMap::new() }
        }

        pub fn add(&mut self, absolute: &Path, name: &Path) {
            let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
            let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
            let flags = writes | names | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW | WatchFlags::EXCL_UNLINK;
            match self.queue.as_ref().map(|queue| inotify::add_watch(queue, absolute, flags)) {
                Some(Ok(watch)) => _ = self.folders.insert(watch, name.into()),
                None | Some(Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS)) => {}
                Some(Err(_)) => self.queue = None,
            }
        }

        pub fn alarm(&self) -> Option<OwnedFd> {
            self.queue.as_ref()?.try_clone().ok()
        }

        /// What was touched since the last time; `None` when that is not known.
        pub fn touched(&mut self) -> Option<BTreeSet<PathBuf>> {
            let mut buffer = [MaybeUninit::uninit(); 1 << 15];
            let mut reader = inotify::Reader::new(self.queue.as_ref()?, &mut buffer);
            let (mut paths, mut complete) = (BTreeSet::new(), true);
            loop {
                match reader.next() {
                    Ok(event) => {
                        complete &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
                        if let (Some(folder), Some(name)) = (self.folders.get(&event.wd()), event.file_name()) {
                            paths.insert(folder.join(OsStr::from_bytes(name.to_bytes())));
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

        pub fn alarm(&self) -> Option<std::os::fd::OwnedFd> {
            None
        }

        pub fn touched(&mut self) -> Option<BTreeSet<PathBuf>> {
            None
        }
    }
}
