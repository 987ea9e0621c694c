//! A tool: its schema, and how it turns valid arguments into a plan.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::context::Context;
use super::plan::{Plan, Prepared};
use super::rejection::Rejection;
use super::schema;
use crate::policy::{Policy, Role};
use crate::protocol::ToolSpec;

/// A built-in tool is its argument type: the schema derives from it, and so does the description.
pub trait BuiltIn: DeserializeOwned + Serialize + JsonSchema + 'static {
    const NAME: &str;
    const MAIN_ARGUMENT: Option<&str>;
    const WRITES: bool;
    const ONLY_READS: bool = false;

    /// Resolves its own fields as it goes, so that they can be shown as validated.
    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection>;
}

type Prepare = Box<dyn Fn(Value, &Context) -> Result<Prepared, Rejection> + Send + Sync>;

pub struct Tool {
    spec: ToolSpec,
    always_writes: bool,
    only_reads: bool,
    is_checked_by_server: bool,
    needs_someone: bool,
    starts_agents: bool,
    validator: OnceLock<Result<jsonschema::Validator, String>>,
    prepare: Prepare,
}

impl Tool {
    pub(super) fn built_in<T: BuiltIn>() -> Self {
        let prepare = |arguments: Value, context: &Context| {
            let unfit = |error: serde_json::Error| Rejection::invalid(format!("The arguments do not fit: {error}."));
            let mut typed: T = serde_json::from_value(arguments).map_err(unfit)?;
            let plan = typed.plan(context)?;
            let arguments = schema::tidied(serde_json::to_value(typed).map_err(unfit)?);
            let main_argument = T::MAIN_ARGUMENT.filter(|name| arguments[name].is_string());
            Ok(Prepared { arguments, main_argument, plan })
        };
        Self {
            spec: schema::spec::<T>(T::NAME),
            always_writes: T::WRITES,
            only_reads: T::ONLY_READS,
            needs_someone: false,
            starts_agents: false,
            is_checked_by_server: false,
            validator: OnceLock::new(),
            prepare: Box::new(prepare),
        }
    }

    /// For a tool whose schema comes from the settings, a server or the skills.
    pub fn new(
        spec: ToolSpec,
        writes: bool,
        plan: impl Fn(&Value, &Context) -> Result<Plan, Rejection> + Send + Sync + 'static,
    ) -> Self {
        let prepare = move |arguments: Value, context: &Context| {
            Ok(Prepared { plan: plan(&arguments, context)?, arguments, main_argument: None })
        };
        Self {
            spec,
            always_writes: writes,
            only_reads: !writes,
            needs_someone: false,
            starts_agents: false,
            is_checked_by_server: false,
            validator: OnceLock::new(),
            prepare: Box::new(prepare),
        }
    }

    /// If its schema makes no sense, any object is passed on: the user cannot mend a server's schema.
    pub fn checked_by_its_server(self) -> Self {
        Self { is_checked_by_server: true, ..self }
    }

    /// It exists only where a user is there to answer.
    pub(super) fn needing_someone(self) -> Self {
        Self { needs_someone: true, ..self }
    }

    pub(super) fn needs_someone(&self) -> bool {
        self.needs_someone
    }

    pub(super) fn starting_agents(self) -> Self {
        Self { starts_agents: true, only_reads: false, ..self }
    }

    /// Agents do not nest, and attempts would all put the same question.
    pub(super) fn is_for(&self, policy: &Policy) -> bool {
        match policy.role() {
            Role::Main => true,
            Role::Attempt => !self.starts_agents && !self.needs_someone,
            Role::Reader | Role::Writer => !self.starts_agents && policy.has_tool(self.name()),
        }
    }

    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// Such a tool is not offered in read-only mode.
    pub fn always_writes(&self) -> bool {
        self.always_writes
    }

    /// Only such a tool can be the source of a fact.
    pub fn only_reads(&self) -> bool {
        self.only_reads
    }

    /// Checks the arguments against the schema, and then plans the call.
    pub(super) fn prepare(&self, sent: &str, context: &Context) -> Result<Prepared, Rejection> {
        let validator = self.validator.get_or_init(|| schema::compile(&self.spec.schema));
        let (arguments, checks) = match validator {
            Ok(validator) => schema::validate(&self.spec, validator, sent)?,
            Err(_) if self.is_checked_by_server => schema::validate_as_any_object(&self.spec, sent)?,
            Err(why) => return Err(Rejection::invalid(format!("This tool's schema is broken: {why}"))),
        };
        let mut prepared = (self.prepare)(arguments, context)?;
        prepared.plan.checks.splice(0..0, checks);
        Ok(prepared)
    }
}
