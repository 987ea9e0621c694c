//! Carries bytes between two connections.

use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

/// A command may end as soon as it has written, and that still has to arrive.
const LINGER: Duration = Duration::from_secs(5);
const BUFFER: usize = 32 << 10;
const MOST_RELAYS: u64 = 10_000;

/// A relay takes up to three descriptors, and Belay must keep enough to record what the command changes.
static ROOM: LazyLock<Semaphore> = LazyLock::new(|| {
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    Semaphore::new((descriptors / 4).min(MOST_RELAYS) as usize)
});

pub struct Relay {
    has_ended: CancellationToken,
    room: SemaphorePermit<'static>,
}

impl Relay {
    /// `None` while too many connections are open.
    pub fn reserve(has_ended: &CancellationToken) -> Option<Self> {
        Some(Self { has_ended: has_ended.clone(), room: ROOM.try_acquire().ok()? })
    }

    /// Goes on by itself, until both sides have closed or soon after the command has ended.
    pub fn start(self, mut one: TcpStream, mut other: TcpStream) {
        let Self { has_ended, room } = self;
        // Each side has gathered its own writes already.
        let _ = one.set_nodelay(true);
        let _ = other.set_nodelay(true);
        crate::threads::spawn_task(async move {
            let is_overdue = async {
                has_ended.cancelled().await;
                tokio::time::sleep(LINGER).await;
            };
            tokio::select! {
                _ = tokio::io::copy_bidirectional_with_sizes(&mut one, &mut other, BUFFER, BUFFER) => {}
                () = is_overdue => {}
            }
            drop(room);
        });
    }
}
