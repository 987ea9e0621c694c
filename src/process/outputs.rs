//! The outputs that can be read again: those of background commands, and those that were cut.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::capture::Capture;
use crate::protocol::CallId;

const MOST_KEPT: usize = 20;

#[derive(Default)]
pub struct Output {
    pub capture: Mutex<Capture>,
    /// Ends a background command.
    pub stop: CancellationToken,
    /// Says how it ended.
    pub ending: OnceLock<String>,
    /// Cancelled once it has.
    pub ended: CancellationToken,
}

impl Output {
    pub fn end(&self, how: &str) {
        self.ending.get_or_init(|| how.into());
        self.ended.cancel();
    }
}

#[derive(Default)]
pub struct Outputs(Mutex<Vec<(CallId, Arc<Output>)>>);

impl Outputs {
    pub fn keep(&self, id: &str, output: Arc<Output>) {
        let mut kept = self.0.lock();
        kept.retain(|(each, _)| each != id);
        if let Some(oldest) =
            kept.iter().position(|(_, each)| each.ended.is_cancelled()).filter(|_| kept.len() >= MOST_KEPT)
        {
            kept.remove(oldest);
        }
        kept.push((id.into(), output));
    }

    pub fn find(&self, id: &str) -> Option<Arc<Output>> {
        self.0.lock().iter().find(|(each, _)| each == id).map(|(_, output)| output.clone())
    }

    pub fn ids(&self) -> Vec<CallId> {
        self.0.lock().iter().map(|(id, _)| id.clone()).collect()
    }

    pub fn running(&self) -> Vec<(CallId, Arc<Output>)> {
        self.0.lock().iter().filter(|(_, output)| !output.ended.is_cancelled()).cloned().collect()
    }
}
