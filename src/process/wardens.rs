//! Starts commands, each under a warden of its own.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::{Receiver, Sender};

use super::launch::Launch;
use super::order::{Approach, Order};
use super::started::{ExitChannel, Started};
use crate::sandbox::Contained;
use crate::sandbox::handles::{Handles, KernelObject};
use crate::sandbox::spawner::{self, Errand, Streams, as_line};

/// A warden that waits for its order. It ends by itself when it is dropped.
struct Warden {
    domain: Option<KernelObject>,
    streams: Streams,
}

impl Warden {
    fn spawn(domain: Option<&KernelObject>) -> io::Result<Self> {
        let mut streams = spawner::fork(Errand::Warden)?;
        let mut handles = Handles::default();
        let approach = as_line(&Approach { domain: domain.map(|domain| handles.add(domain)) })?;
        // If these fail, so does the order, and the reason is read then.
        let _ = handles.send(&streams.socket);
        let _ = streams.input.write_all(&approach);
        Ok(Self { domain: domain.cloned(), streams })
    }

    fn suits(&self, contained: &Contained) -> bool {
        self.domain.as_ref().map(Arc::as_ptr) == contained.domain().map(Arc::as_ptr)
    }

    async fn start(self, order: &[u8], handles: Option<&Handles>) -> io::Result<Started> {
        let Streams { input, output, errors, socket } = self.streams;
        let mut lifeline = Sender::from_owned_fd(input.into())?;
        let exit = ExitChannel::new(Receiver::from_owned_fd(errors.into())?);
        let mut sent = handles.unwrap_or(&Handles::default()).send(&socket);
        if sent.is_ok() {
            sent = lifeline.write_all(order).await;
        }
        if let Err(error) = sent {
            // A warden that is gone may have said why, and one that still waits ends when these close.
            drop(socket);
            drop(lifeline);
            if error.kind() == io::ErrorKind::BrokenPipe {
                exit.wait().await?;
            }
            return Err(error);
        }
        Ok(Started { lifeline, output: Receiver::from_owned_fd(output.into())?, exit })
    }
}

/// The next command's warden goes as far as it can while the model thinks.
#[derive(Default)]
pub struct Wardens {
    spare: Mutex<Option<Warden>>,
}

impl Wardens {
    pub async fn start(&self, launch: Launch, folder: &Path, contained: &Contained) -> io::Result<Started> {
        let order = as_line(&Order::new(launch, folder, contained))?;
        let spare = self.spare.lock().take().filter(|spare| spare.suits(contained));
        if let Some(spare) = spare
            && let Ok(started) = spare.start(&order, contained.handles()).await
        {
            return Ok(started);
        }
        Warden::spawn(contained.domain())?.start(&order, contained.handles()).await
    }

    /// The spare suits any command of the same sandbox, in whichever compartment.
    pub fn expect_another(&self, contained: &Contained) {
        let mut spare = self.spare.lock();
        if spare.is_none() {
            *spare = Warden::spawn(contained.domain()).ok();
        }
    }
}
