//! Carries bytes between two connections.

use std::time::Duration;

use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

/// A command may end as soon as it has written, and that still has to arrive.
const LINGER: Duration = Duration::from_secs(5);
const BUFFER: usize = 32 << 10;

/// Goes on by itself, until both sides have closed or soon after the command `has_ended`.
pub fn start(mut one: TcpStream, mut other: TcpStream, has_ended: &CancellationToken) {
    let has_ended = has_ended.clone();
    // Each side has gathered its own writes already.
    let _ = one.set_nodelay(true);
    let _ = other.set_nodelay(true);
    tokio::spawn(async move {
        let is_overdue = async {
            has_ended.cancelled().await;
            tokio::time::sleep(LINGER).await;
        };
        tokio::select! {
            _ = tokio::io::copy_bidirectional_with_sizes(&mut one, &mut other, BUFFER, BUFFER) => {}
            () = is_overdue => {}
        }
    });
}
