//! The signals that ask Belay to stop.

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals([Signal; 4]);

impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        let [a, b, c, d] =
            [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()].map(signal);
        Ok(Self([a?, b?, c?, d?]))
    }

    /// Forgets a Ctrl-C or Ctrl-\ that was meant for a program which had the terminal.
    pub fn forget_keys(&mut self) -> std::io::Result<()> {
        let [interrupt, _, _, quit] = &mut self.0;
        *interrupt = signal(SignalKind::interrupt())?;
        *quit = signal(SignalKind::quit())?;
        Ok(())
    }

    pub async fn next(&mut self) {
        std::future::poll_fn(|context| {
            let has_come = self.0.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
            if has_come { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        })
        .await;
    }
}
