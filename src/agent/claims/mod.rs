//! Finds the successes that an answer claims, so that they can be held against the record.

mod grammar;
mod sentences;
#[cfg(test)]
mod tests;

pub use grammar::claims;
