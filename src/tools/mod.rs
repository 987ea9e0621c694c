//! The tools. A tool only prepares: it says what a call would do, and the gate decides the rest.

mod command_output;
pub mod declared;
mod delete_file;
mod edit_file;
mod list_files;
pub mod mcp;
mod move_file;
mod read_file;
mod run_command;
pub mod run_tests;
mod schema;
mod search;
mod seen;
mod skills;
mod text_file;
mod walk;
mod web_fetch;
mod window;
mod write_file;

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use list_files::all_files;
use parking_lot::Mutex;
use schemars::JsonSchema;
pub use seen::Seen;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::change::Change;
use crate::policy::{Assessment, Policy};
use crate::process::{Launch, Outputs};
use crate::protocol::{Check, Mark, Outcome, Risk, Status, ToolSpec};
use crate::redact::Redactor;
use crate::sandbox::{Grants, Reach};
use crate::workspace::secrets::Secrets;
use crate::workspace::{Access, Refusal, Workspace};

/// The most that a read, a listing or a search returns.
const MOST_READ_CHARS: usize = 48_000;

#[derive(Clone)]
pub struct Context {
    pub workspace: Arc<Workspace>,
    pub seen: Arc<Seen>,
    pub secrets: Arc<Secrets>,
    pub policy: Arc<Mutex<Policy>>,
    pub outputs: Arc<Outputs>,
    pub test_command: Option<String>,
}

pub type Pending = Pin<Box<dyn Future<Output = Outcome> + Send>>;

pub enum Action {
    Read(Box<dyn FnOnce(&CancellationToken) -> Outcome + Send + Sync>),
    /// `whole`: afterwards the model knows all that the file holds.
    Apply {
        changes: Vec<Change>,
        says: String,
        whole: bool,
    },
    Rename {
        from: PathBuf,
        to: PathBuf,
        changes: Vec<Change>,
    },
    Shell(Shell),
    /// A declared tool's program.
    Program {
        launch: Launch,
        timeout: Duration,
        reach: Reach,
        grants: Grants,
    },
    /// Work that another process or host does. Dropping it cancels it.
    Remote {
        /// It is told whether the result is for a rule, which wants data rather than words.
        start: Box<dyn FnOnce(bool) -> Pending + Send + Sync>,
        timeout: Duration,
        may_write: bool,
    },
}

#[derive(Clone)]
pub struct Shell {
    pub command: Assessment,
    pub timeout: Duration,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    Background,
    Tests,
    /// The user's `--check`.
    Check,
}

/// What a call would do. Making one has no side effects.
pub struct Plan {
    pub summary: String,
    pub risk: Risk,
    /// The paths that rules are matched against, and that it reads or writes.
    pub paths: Vec<PathBuf>,
    pub checks: Vec<Check>,
    pub action: Action,
}

impl Plan {
    fn on(path: &Path, risk: Risk, action: Action) -> Self {
        let checks = vec![Mark::Passed.says(if path.is_absolute() { "in an added folder" } else { "in the project" })];
        Self { summary: display(path), risk, paths: vec![path.into()], checks, action }
    }

    fn checked(mut self, check: Check) -> Self {
        self.checks.push(check);
        self
    }

    pub fn shell(&self) -> Option<&Shell> {
        if let Action::Shell(shell) = &self.action { Some(shell) } else { None }
    }

    pub fn changes(&self) -> &[Change] {
        match &self.action {
            Action::Apply { changes, .. } | Action::Rename { changes, .. } => changes,
            _ => &[],
        }
    }
}

pub struct Prepared {
    /// With paths resolved and defaults filled in.
    pub arguments: Value,
    pub plan: Plan,
}

/// Why a call will not run: which field, why, and what would work.
#[derive(Debug)]
pub struct Rejection {
    pub status: Status,
    pub message: String,
}

impl Rejection {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { status: Status::Invalid, message: message.into() }
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self { status: Status::Denied, message: message.into() }
    }
}

impl Context {
    /// Resolves the path in `field`, and rewrites the field to the real name.
    fn resolve(&self, field: &str, path: &mut String, access: Access) -> Result<PathBuf, Rejection> {
        let name = self.workspace.resolve(path, access).map_err(|refusal| match refusal {
            Refusal::Malformed(why) => Rejection::invalid(format!("`{field}`: {why}.")),
            Refusal::Forbidden(why) => Rejection::denied(format!("`{field}`: {why}.")),
        })?;
        *path = display(&name);
        self.secrets.consider(&self.absolute(&name));
        Ok(name)
    }

    pub fn redactor(&self) -> &Redactor {
        &self.secrets.redactor
    }

    /// Puts back the secrets of `original` that the text in `field` names by their masks.
    fn unmask(&self, field: &str, text: &str, original: &str) -> Result<String, Rejection> {
        self.redactor().unmask(text, original).map_err(|mask| {
            Rejection::invalid(format!("`{field}`: {mask} stands for a secret, and works only in the file that holds it. Refer to it by name, or ask the user."))
        })
    }

    fn absolute(&self, name: &Path) -> PathBuf {
        self.workspace.root.join(name)
    }
}

/// Lists a call of a tool whose main argument is not known.
fn summary_of(arguments: &Value) -> String {
    let values = arguments.as_object().into_iter().flat_map(serde_json::Map::values);
    let words: Vec<_> = values.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from)).collect();
    words.join(" ")
}

fn display(name: &Path) -> String {
    if name.as_os_str().is_empty() { ".".into() } else { name.display().to_string() }
}

/// A built-in tool is its argument type: the schema derives from it, and so does the description.
trait BuiltIn: DeserializeOwned + Serialize + JsonSchema + 'static {
    const NAME: &str;
    const WRITES: bool;
    const ONLY_READS: bool = false;

    /// Resolves its own fields as it goes, so that they can be shown as validated.
    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection>;
}

type Prepare = Box<dyn Fn(Value, &Context) -> Result<Prepared, Rejection> + Send + Sync>;

pub struct Tool {
    pub spec: ToolSpec,
    /// Such a tool is not offered in read-only mode.
    pub always_writes: bool,
    /// It only reads, so it can be the source of a fact.
    pub only_reads: bool,
    validator: OnceLock<Result<jsonschema::Validator, String>>,
    prepare: Prepare,
}

impl Tool {
    fn built_in<T: BuiltIn>() -> Self {
        let prepare = |arguments: Value, context: &Context| {
            let unfit = |error: serde_json::Error| Rejection::invalid(format!("The arguments do not fit: {error}."));
            let mut typed: T = serde_json::from_value(arguments).map_err(unfit)?;
            let plan = typed.plan(context)?;
            Ok(Prepared { arguments: schema::tidied(serde_json::to_value(typed).map_err(unfit)?), plan })
        };
        Self { only_reads: T::ONLY_READS, ..Self::new(schema::spec::<T>(T::NAME), T::WRITES, Box::new(prepare)) }
    }

    fn new(spec: ToolSpec, always_writes: bool, prepare: Prepare) -> Self {
        Self { spec, always_writes, only_reads: !always_writes, validator: OnceLock::new(), prepare }
    }

    /// Checks the arguments against the schema, and then plans the call.
    pub fn prepare(&self, sent: &str, context: &Context) -> Result<Prepared, Rejection> {
        let validator = self.validator.get_or_init(|| schema::compile(&self.spec.schema));
        let validator =
            validator.as_ref().map_err(|why| Rejection::invalid(format!("This tool's schema is broken: {why}")))?;
        let (arguments, checks) = schema::validate(&self.spec, validator, sent)?;
        let mut prepared = (self.prepare)(arguments, context)?;
        prepared.plan.checks.splice(0..0, checks);
        Ok(prepared)
    }
}

pub fn built_in() -> Vec<Tool> {
    vec![
        Tool::built_in::<read_file::ReadFile>(),
        Tool::built_in::<list_files::ListFiles>(),
        Tool::built_in::<search::Search>(),
        Tool::built_in::<edit_file::EditFile>(),
        Tool::built_in::<write_file::WriteFile>(),
        Tool::built_in::<move_file::MoveFile>(),
        Tool::built_in::<delete_file::DeleteFile>(),
        Tool::built_in::<run_command::RunCommand>(),
        Tool::built_in::<run_tests::RunTests>(),
        Tool::built_in::<command_output::CommandOutput>(),
        Tool::built_in::<web_fetch::WebFetch>(),
    ]
}
