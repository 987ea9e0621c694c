//! The errors that are the caller's to mend.

/// Marks an error as one of usage or settings, which has an exit status of its own.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Misuse(pub anyhow::Error);
