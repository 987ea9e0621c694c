//! Estimates how much of the model's window a request fills, from what replies and overflows have taught.

use crate::provider::Model;
use crate::provider::endpoint::USUAL_WINDOW;

const USUAL_DENSITY: f64 = 0.28;

/// A request's size, and the revision of the history in it.
#[derive(Clone, Copy)]
pub struct Size {
    pub bytes: usize,
    pub revision: u64,
}

pub struct Window {
    /// In tokens.
    limit: u64,
    /// An overflow has shown the limit, so what the server lists no longer counts.
    is_learned: bool,
    /// Tokens a byte.
    density: f64,
    /// The provider's own count of a request.
    counted: Option<(u64, Size)>,
}

pub fn listed_limit(model: &Model) -> u64 {
    model.endpoint().map_or(USUAL_WINDOW, |endpoint| endpoint.window())
}

impl Window {
    pub fn new(limit: u64) -> Self {
        Self { limit, is_learned: false, density: USUAL_DENSITY, counted: None }
    }

    pub fn of(model: &Model) -> Self {
        Self::new(listed_limit(model))
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// What the settings or the server say.
    pub fn set_listed_limit(&mut self, limit: u64) {
        if !self.is_learned {
            self.limit = limit;
        }
    }

    pub fn tokens_in(&self, bytes: usize) -> u64 {
        (bytes as f64 * self.density) as u64
    }

    /// The bytes that fill this share of it.
    pub fn room(&self, share: f64) -> usize {
        (self.limit as f64 * share / self.density) as usize
    }

    pub fn tokens(&self, request: Size) -> u64 {
        let from_count = match self.counted {
            Some((tokens, counted)) if counted.revision == request.revision => {
                tokens.saturating_add(self.tokens_in(request.bytes.saturating_sub(counted.bytes)))
            }
            _ => 0,
        };
        self.tokens_in(request.bytes).max(from_count)
    }

    /// A count that leaves cached tokens out is too low to believe.
    pub fn learn_count(&mut self, tokens: u64, request: Size) {
        if tokens > request.bytes as u64 / 8 {
            self.density = (tokens as f64 / request.bytes as f64).clamp(0.22, 1.0);
            self.counted = Some((tokens, request));
        }
    }

    /// The request did not fit. `named` is the limit, if the provider said it.
    pub fn learn_overflow(&mut self, named: Option<u64>, request: Size) {
        let sent = self.tokens(request).max(1);
        self.limit = named.filter(|&tokens| tokens > 0).unwrap_or(sent.min(self.limit) * 9 / 10).max(1);
        self.is_learned = true;
        // It was at least as large as the limit, so a lower estimate was wrong.
        self.density *= (self.limit as f64 / sent as f64).clamp(1.0, 4.0);
    }
}
