//! All of a session's tools.

use std::sync::Arc;

use parking_lot::RwLock;

use super::context::{Audience, Context};
use super::plan::Prepared;
use super::rejection::Rejection;
use super::tool::{BuiltIn, Tool};
use super::{
    ask_user, command_output, declared, delegate, delete_file, edit_file, list_files, move_file, read_file,
    run_command, run_tests, search, skills, web_fetch, write_file,
};
use crate::config::{Config, Rule};
use crate::policy::Policy;
use crate::protocol::{DELEGATE, Mode, Notice, ToolSpec};
use crate::text;
use crate::view::Tree;

/// It changes as servers connect, and as they change their tools.
pub struct Toolbox {
    tools: RwLock<Vec<Arc<Tool>>>,
    /// A name for each time that a server has defined a tool anew.
    revisions: RwLock<Vec<String>>,
    notices: Vec<Notice>,
    /// The rules that deny every call of a tool.
    bans: Vec<Rule>,
}

impl Toolbox {
    /// The built-in and the declared tools, once the declarations are known to fit together.
    pub fn new(config: &Config, tree: &Tree) -> anyhow::Result<Self> {
        let mut tools = vec![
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
        ];
        // Settings from before there were these two may declare a tool of their own by the same name.
        let is_free = |name| config.settings.tools.get(name).is_none_or(|table| table.command.is_none());
        if is_free(ask_user::AskUser::NAME) {
            tools.push(Tool::built_in::<ask_user::AskUser>().needing_someone());
        }
        let mut notices = Vec::new();
        if is_free(DELEGATE) {
            tools.push(delegate::tool(config, &mut notices));
        }
        tools.extend(skills::tool(config, tree, &mut notices));
        tools.extend(declared::tools(config, tree.workspace(), &tools)?);
        tools.retain(|tool| config.is_attended || !tool.needs_someone());
        let bans = config.settings.deny.iter().filter(|rule| rule.pattern.is_none()).cloned().collect();
        Ok(Self {
            tools: RwLock::new(tools.into_iter().map(Arc::new).collect()),
            revisions: RwLock::default(),
            notices,
            bans,
        })
    }

    /// What was cut or left out of the skills and the kinds of delegate.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    pub fn count(&self) -> usize {
        self.tools.read().len()
    }

    /// Puts `newer` in place of the tools named `former`. Returns the names of those that were added: a name that is
    /// taken stays with its tool.
    pub fn replace(&self, former: &[String], mut newer: Vec<Tool>) -> Vec<String> {
        let mut tools = self.tools.write();
        let former: Vec<_> = tools.extract_if(.., |tool| former.iter().any(|name| name == tool.name())).collect();
        newer.retain(|new| tools.iter().all(|tool| tool.name() != new.name()));
        let revised = newer.iter().filter(|new| former.iter().all(|tool| tool.spec() != new.spec()));
        self.revisions.write().extend(revised.map(|tool| tool.name().into()));
        let names = newer.iter().map(|tool| tool.name().into()).collect();
        tools.extend(newer.into_iter().map(Arc::new));
        names
    }

    /// The names in the revisions after the first `count`.
    pub fn revised_since(&self, count: usize) -> Vec<String> {
        self.revisions.read()[count..].to_vec()
    }

    pub fn has(&self, name: &str) -> bool {
        self.tools.read().iter().any(|tool| tool.name() == name)
    }

    /// Those for this agent and its mode that are neither denied outright nor among `known`.
    pub fn offered(&self, policy: &Policy, known: &[ToolSpec]) -> Vec<ToolSpec> {
        let mode = policy.mode();
        let is_offered = |tool: &&Arc<Tool>| {
            let is_banned = self.bans.iter().any(|rule| rule.names(tool.name()));
            !is_banned && tool.is_for(policy) && (mode != Mode::ReadOnly || !tool.always_writes())
        };
        let is_new = |tool: &&Arc<Tool>| known.iter().all(|spec| spec.name != tool.name());
        self.tools.read().iter().filter(is_offered).filter(is_new).map(|tool| tool.spec().clone()).collect()
    }

    /// The tool exists, the arguments fit and the paths are inside the project. It blocks, and has no side effects.
    pub fn prepare(&self, name: &str, sent: &str, context: &Context) -> Result<Prepared, Rejection> {
        let mode = context.policy.mode();
        let found = self.tools.read().iter().find(|tool| tool.name() == name).cloned();
        let Some(tool) = found.filter(|tool| context.audience == Audience::Rule || tool.is_for(&context.policy)) else {
            let names = text::list_some(self.offered(&context.policy, &[]).into_iter().map(|spec| spec.name), 60);
            let name = text::clip(name, 80);
            return Err(Rejection::invalid(format!("There is no tool `{name}`. The tools are: {names}.")));
        };
        if tool.always_writes() && mode == Mode::ReadOnly {
            return Err(Rejection::denied("Read-only mode allows no change."));
        }
        tool.prepare(sent, context)
    }
}
