//! The two ends of a seccomp listener: the command hands it over, and the warden answers it.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags};

use super::calls::{self, Call, PathArgument};
use super::written::Written;
use crate::sandbox::handles::{receive_descriptors, send_descriptors};
use crate::sandbox::{Taker, Watcher, attempts, listener};
use crate::threads;

const MOST_PATHS: usize = 200_000;
/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: the command and the warden take turns on one core.
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// In the command's own process, just before it starts. Where the system refuses, as it does inside
/// another listener's command, this one runs unwitnessed.
pub fn submit(warden: &UnixStream, is_watched: bool) -> io::Result<()> {
    let Ok(filter) = calls::filter(if is_watched { &attempts::CALLS } else { &[] }) else { return Ok(()) };
    let Ok(listener) = listener::install(&filter) else { return Ok(()) };
    send_descriptors(warden, 0, &[listener.as_fd()])
}

pub struct Witness {
    notes: Arc<Mutex<Notes>>,
}

#[derive(Default)]
struct Notes {
    written: Written,
    has_read_a_path: bool,
    has_missed_a_path: bool,
}

impl Witness {
    /// Once the command has started. Only what it writes in `folders` is noted. `belay` gets its connections.
    pub fn start(command: &UnixStream, folders: Vec<OsString>, belay: Option<UnixStream>) -> io::Result<Option<Self>> {
        command.set_nonblocking(true)?;
        let Some(listener) = receive_descriptors(command).ok().and_then(|(_, mut received)| received.pop()) else {
            return Ok(None);
        };
        // SAFETY: this request takes a plain number. An older kernel refuses it, and is only slower.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        if let Some(belay) = &belay {
            Watcher::hand_over(belay, listener.as_fd(), Taker::Warden);
        }
        let notes = Arc::<Mutex<Notes>>::default();
        let witness = Self { notes: notes.clone() };
        threads::spawn(move || listen(&listener, &folders, &notes, belay.as_ref()))?;
        Ok(Some(witness))
    }

    /// `None` where the command wrote too much to note, or the system lets no process look into another.
    pub fn finish(self) -> Option<Written> {
        let Notes { written, has_read_a_path, has_missed_a_path } = std::mem::take(&mut *self.notes.lock());
        let is_blind = has_missed_a_path && !has_read_a_path;
        (!is_blind && written.count() < MOST_PATHS).then_some(written)
    }
}

/// Returns when no process is left under the filter.
fn listen(listener: &OwnedFd, folders: &[OsString], notes: &Mutex<Notes>, belay: Option<&UnixStream>) {
    loop {
        let mut polled = [PollFd::new(listener, PollFlags::IN)];
        if rustix::event::poll(&mut polled, None).is_err() {
            continue;
        }
        if !polled[0].revents().contains(PollFlags::IN) {
            return;
        }
        let Ok(Some(request)) = listener::receive(listener.as_fd()) else { continue };
        if let Some(belay) = belay.filter(|_| attempts::CALLS.contains(&request.data.nr.into())) {
            if attempts::pass_on(&request, belay).is_err() {
                listener::let_through(listener.as_fd(), request.id);
            }
            continue;
        }
        // Held from before the call goes on, so that the command cannot end with a write not yet noted.
        let mut notes = notes.lock();
        let targets = targets_of(&request);
        listener::let_through(listener.as_fd(), request.id);
        let Ok(Targets { paths, is_moved_folder }) = targets else {
            notes.has_missed_a_path = true;
            continue;
        };
        notes.has_read_a_path = true;
        for path in paths.into_iter().filter(|path| folders.iter().any(|folder| path.starts_with(folder))) {
            if notes.written.count() < MOST_PATHS {
                notes.written.add(path, is_moved_folder);
            }
        }
    }
}

/// What one call is about to change.
#[derive(Default)]
struct Targets {
    paths: Vec<PathBuf>,
    is_moved_folder: bool,
}

fn targets_of(request: &libc::seccomp_notif) -> io::Result<Targets> {
    let mut targets = Targets::default();
    match calls::find(request.data.nr.into()).ok_or(io::ErrorKind::InvalidInput)? {
        Call::Open { path, .. } | Call::Touch(path) => {
            let path = read_path(request, path)?;
            targets.paths.push(fs::canonicalize(&path).unwrap_or_else(|_| with_real_folder(path)));
        }
        Call::Name(path) => targets.paths.push(with_real_folder(read_path(request, path)?)),
        Call::Rename { from, to } => {
            let from = with_real_folder(read_path(request, from)?);
            targets.is_moved_folder = from.symlink_metadata().is_ok_and(|found| found.is_dir());
            let to = with_real_folder(read_path(request, to)?);
            // `mv one other` first tries to take the other's place, which fails if that holds anything.
            let is_in_vain = to.read_dir().is_ok_and(|mut entries| entries.next().is_some());
            if !is_in_vain {
                targets.paths.extend([from, to]);
            }
        }
    }
    Ok(targets)
}

/// As an absolute path, which may yet hold links.
fn read_path(request: &libc::seccomp_notif, argument: PathArgument) -> io::Result<PathBuf> {
    let process = Path::new("/proc").join(request.pid.to_string());
    let mut buffer = [0; libc::PATH_MAX as usize];
    let length = File::open(process.join("mem"))?.read_at(&mut buffer, request.data.args[argument.text])?;
    let text = CStr::from_bytes_until_nul(&buffer[..length]).map_err(io::Error::other)?;
    let path = Path::new(OsStr::from_bytes(text.to_bytes()));
    if path.is_absolute() {
        return Ok(path.into());
    }
    let start = match argument.folder.map(|folder| request.data.args[folder] as i32) {
        None | Some(libc::AT_FDCWD) => "cwd".into(),
        Some(descriptor) => format!("fd/{descriptor}"),
    };
    Ok(process.join(start).read_link()?.join(path))
}

/// The last part stays as it is, because it may be a link that is itself meant, or not exist yet.
fn with_real_folder(path: PathBuf) -> PathBuf {
    let folder = path.parent().and_then(|folder| fs::canonicalize(folder).ok());
    match (folder, path.file_name()) {
        (Some(folder), Some(name)) => folder.join(name),
        _ => path,
    }
}
