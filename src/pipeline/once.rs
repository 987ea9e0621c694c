//! The values for which a tool may succeed only once in a session.

use std::collections::HashSet;

use parking_lot::Mutex;

use crate::journal::OnceKey;
use crate::protocol::{Effect, Outcome, Status};

/// Each that has succeeded, or may have.
#[derive(Default)]
pub struct Spent(Mutex<HashSet<OnceKey>>);

impl Spent {
    pub fn new(keys: impl IntoIterator<Item = OnceKey>) -> Self {
        Self(Mutex::new(keys.into_iter().collect()))
    }

    pub fn contains(&self, key: &OnceKey) -> bool {
        self.0.lock().contains(key)
    }

    /// Returns whether it was still free.
    pub fn take(&self, key: &OnceKey) -> bool {
        self.0.lock().insert(key.clone())
    }

    /// Only a clear failure gives the value back: a call that was cut short may have had its effect.
    pub fn settle(&self, key: &mut Option<OnceKey>, outcome: &Outcome) {
        if let Some(key) = key.take_if(|_| outcome.status == Status::Failed && outcome.effect == Effect::Known) {
            self.0.lock().remove(&key);
        }
    }
}
