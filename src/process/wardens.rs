//! Starts commands, each under a warden of its own.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::{Receiver, Sender};

use super::keeper::Keepers;
use super::launch::Launch;
use super::order::Briefing;
use super::started::{ExitChannel, Started};
use crate::sandbox::handles::{Handles, KernelObject};
use crate::sandbox::spawner::{self, Errand, Streams, as_line};
use crate::sandbox::{Contained, require_platform};

/// A warden that has no command yet. It ends by itself when it is dropped.
pub struct Warden {
    domain: Option<KernelObject>,
    streams: Streams,
}

impl Warden {
    fn spawn(domain: Option<&KernelObject>, keepers: &mut Keepers) -> io::Result<Self> {
        let streams = domain.map_or_else(|| spawner::fork(Errand::Warden), |domain| keepers.start_warden(domain))?;
        Ok(Self { domain: domain.cloned(), streams })
    }

    fn brief(&mut self, folder: &Path, contained: &Contained) -> io::Result<()> {
        let briefing = as_line(&Briefing::new(folder, contained))?;
        contained.handles().unwrap_or(&Handles::default()).send(&self.streams.socket)?;
        self.streams.input.write_all(&briefing)
    }

    /// `briefed` is how the briefing went.
    async fn start(self, briefed: io::Result<()>, launch: &[u8]) -> io::Result<Started> {
        let Streams { input, output, errors, socket } = self.streams;
        let mut lifeline = Sender::from_owned_fd(input.into())?;
        let mut sent = briefed;
        if sent.is_ok() {
            sent = send(&mut lifeline, launch).await;
        }
        let exit = ExitChannel::new(Receiver::from_owned_fd(errors.into())?);
        if let Err(error) = sent {
            // A warden that is gone may have said why, and one that still waits ends when these close.
            drop(socket);
            drop(lifeline);
            if error.kind() == io::ErrorKind::BrokenPipe {
                exit.wait().await?;
            }
            return Err(error);
        }
        let output = Receiver::from_owned_fd(output.into())?;
        Ok(Started { lifeline, output, exit, watcher: Some(socket) })
    }
}

/// tokio writes to a new pipe only once its driver has seen room in it, and there nearly always is.
async fn send(pipe: &mut Sender, bytes: &[u8]) -> io::Result<()> {
    let written = rustix::io::write(&*pipe, bytes).unwrap_or(0);
    pipe.write_all(&bytes[written..]).await
}

/// A warden that was started before anyone needed it.
struct Spare {
    warden: Warden,
    /// An isolated warden has a copy of the system's mounts, which goes out of date.
    mount_alarm: Option<OwnedFd>,
}

impl Spare {
    fn spawn(domain: Option<&KernelObject>, keepers: &mut Keepers) -> io::Result<Self> {
        let mount_alarm = domain.map(|_| require_platform()?.mount_alarm()).transpose()?;
        Ok(Self { warden: Warden::spawn(domain, keepers)?, mount_alarm })
    }

    fn suits(&self, contained: &Contained) -> bool {
        let has_rung = |alarm| poll(&mut [PollFd::new(alarm, PollFlags::PRI)], Some(&Timespec::default())) != Ok(0);
        self.warden.domain.as_ref().map(Arc::as_ptr) == contained.domain().map(Arc::as_ptr)
            && !self.mount_alarm.as_ref().is_some_and(has_rung)
    }
}

/// The next command's warden goes as far as it can before there is a command.
#[derive(Default)]
pub struct Wardens {
    spare: Mutex<Option<Spare>>,
    pub(super) keepers: Mutex<Keepers>,
    has_served: AtomicBool,
}

impl Wardens {
    /// Has the spare enter the command's sandbox, while the caller does what else must come before `start`.
    /// It may block.
    pub fn brief(&self, folder: &Path, contained: &Contained) -> Option<Warden> {
        self.has_served.store(true, Ordering::Relaxed);
        let spare = self.spare.lock().take().filter(|spare| spare.suits(contained));
        let spawn = || Warden::spawn(contained.domain(), &mut self.keepers.lock()).ok();
        let mut warden = spare.map_or_else(spawn, |spare| Some(spare.warden))?;
        warden.brief(folder, contained).ok()?;
        Some(warden)
    }

    /// `briefed` is what `brief` gave for the same folder and containment, if it was called.
    pub async fn start(
        briefed: Option<Warden>,
        launch: Launch,
        folder: &Path,
        contained: &Contained,
    ) -> io::Result<Started> {
        let launch = as_line(&launch)?;
        // Somebody may have killed it while it waited.
        if let Some(warden) = briefed
            && let Ok(started) = warden.start(Ok(()), &launch).await
        {
            return Ok(started);
        }
        let mut warden = Warden::spawn(contained.domain(), &mut Keepers::default())?;
        let briefed = warden.brief(folder, contained);
        warden.start(briefed, &launch).await
    }

    /// Starts a spare, once there has been a command. It suits any command in that domain, in whichever compartment.
    pub fn expect_another(&self, domain: Option<&KernelObject>) {
        let mut spare = self.spare.lock();
        if spare.is_none() && self.has_served.load(Ordering::Relaxed) {
            *spare = Spare::spawn(domain, &mut self.keepers.lock()).ok();
        }
    }
}
