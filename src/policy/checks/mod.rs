//! The tests, builds and lints in a command: which they are, what each takes in, and how it went.

mod counts;
mod filter;
mod found;
mod idle;
mod invocation;
mod project;
mod recipes;
mod runners;
mod scope;
mod side;
mod statuses;
#[cfg(test)]
mod tests;
mod verdict;

pub use filter::{Filtered, with_filter};
pub use found::{Found, find};
pub use invocation::kind_of_words;
pub use project::{Project, is_test_file};
pub use runners::Kind;
pub use side::{Reported, instrumented, reported};
pub use verdict::{TestRun, Tested, judge, judge_whole};
