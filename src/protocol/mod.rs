//! All that a session and its front ends share: commands one way, events the other.

mod agents;
mod attachment;
mod call;
mod command;
mod diff;
mod draft;
mod effort;
mod event;
mod ids;
mod image;
mod inquiry;
mod link;
mod message;
mod meter;
mod modes;
mod notice;
mod outcome;
mod report;
mod served;

pub use agents::{AgentInfo, AttemptsCommand, Lineup, MOST_AGENTS};
pub use attachment::{Attachment, AttachmentContent};
pub use call::{
    CallState, CallView, Check, Decider, Effects, Foreseen, Mark, Origin, Question, Risk, RuleOrigin, Validated,
};
pub use command::{
    Command, Decision, DraftCommand, Dropped, Extent, Opening, PlanCommand, Revert, Reviewed, Scope, WideRevert,
};
pub use diff::{Blob, Diff, DiffSide, DiffText, Portion, QUOTE_MARK};
pub use draft::{DraftNotice, DraftReview, DraftState, DraftStatus, ReviewId};
pub use effort::{Effort, EffortInUse};
pub use event::{Activity, ContextUse, Event, ListedRule, PlannedRevert, ServerState, SessionInfo, SessionSummary};
pub use ids::{AgentId, CallId, DELEGATE, QuestionId, TaskId, USERS_SHELL, is_users_command};
pub use image::Image;
pub use inquiry::Inquiry;
pub use link::{Detail, Events, Link};
pub use message::{Message, PLAIN_REASONING, Part, Reply, ToolCall, ToolResult, ToolSpec, UserTurn};
pub use meter::{Exhausted, Gauge, Limit, Meter};
pub use modes::{Mode, SandboxLevel};
pub use notice::{CompactionStep, Notice, ReplyProblem, TakenBack, Tone};
pub use outcome::{Effect, Ending, HARNESS_MARK, Outcome, Status};
pub use report::{Attempt, Changed, CheckRun, CheckStatus, End, Reason, Report, Standing, TestCounts};
pub use served::Served;
