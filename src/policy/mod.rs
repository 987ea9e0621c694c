//! Decides whether a call runs, asks or is refused. Of a command's parts, the strictest wins.

pub mod checks;
mod class;
mod claude_rules;
mod cleaning;
mod command;
mod drafting;
#[cfg(test)]
pub mod fuzz;
mod git;
mod git_grants;
mod git_line;
mod hosts;
mod inquiries;
mod installs;
mod judge_command;
mod judge_connection;
mod judge_tool;
mod judge_typing;
mod judge_work;
mod judgement;
mod patterns;
mod programs;
mod quiet;
pub mod registries;
mod role;
mod rules;
mod saved;
mod session;
mod sources;
#[cfg(test)]
mod tests;
mod typing;
mod ways_out;
mod words;

pub use command::Assessment;
pub use drafting::{needs_real_files, writes_repository};
pub use judge_work::{judge_work, risk_of_work};
pub use judgement::{Host, Judgement, Subject, Target, Verdict};
pub use quiet::gist;
pub use role::Role;
pub use rules::allow_flags;
pub use session::{Place, Policy};
pub use sources::Sources;
pub use typing::{ShellState, Typing, accept_typed_shell};
pub use words::is_in;
