//! The limits of a task.

mod ledger;
mod shared;

pub use ledger::Limits;
pub use shared::{Budget, Counted, Spending};
