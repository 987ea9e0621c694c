//! Makes the first scan while the model thinks, so that the first command does not wait for it.

use std::time::Duration;

use tokio_util::sync::{CancellationToken, DropGuard};

use crate::config::Rule;
use crate::protocol::Reply;
use crate::threads;
use crate::view::{View, blocking};

/// A quicker reply leaves no time worth using.
const THINKING: Duration = Duration::from_millis(400);

/// Dropping it calls the scan off.
#[derive(Default)]
pub struct ScanAhead(Option<DropGuard>);

impl ScanAhead {
    /// Without `view`, it only waits.
    pub async fn during<T>(
        &mut self,
        reply: impl Future<Output = T>,
        view: Option<View>,
        cancel: &CancellationToken,
    ) -> T {
        let mut reply = std::pin::pin!(reply);
        if let Some(view) = view.filter(|_| self.0.is_none()) {
            if let Ok(done) = tokio::time::timeout(THINKING, &mut reply).await {
                return done;
            }
            let cancel = cancel.child_token();
            self.0 = Some(cancel.clone().drop_guard());
            threads::spawn_task(blocking(move || view.scan_ahead(&cancel)));
        }
        reply.await
    }

    /// An edit needs no scan, but would have to wait for one. So would the report.
    pub fn make_way_for(&mut self, reply: &Reply) {
        let mut calls = reply.calls().peekable();
        if calls.peek().is_none() || calls.any(|call| Rule::EDITING_TOOLS.contains(&call.name.as_str())) {
            self.call_off();
        }
    }

    pub fn call_off(&mut self) {
        self.0 = None;
    }
}
