//! What the user can ask of the agent at any time, whether or not a task is running.

use super::{Agent, context};
use crate::protocol::{Command, Event, Mode, RuleOrigin, Tone};
use crate::provider::{Client, Endpoint, Model};
use crate::tools;

impl Agent {
    pub(super) fn handle(&mut self, command: Command) {
        let (harness, context) = (self.harness.clone(), self.harness.context.clone());
        match command {
            Command::Say(text) => self.typed.push(self.masked_words(text)),
            Command::Unsay => self.typed.pop().into_iter().for_each(|text| self.emit(Event::Unsaid(text))),
            Command::Decide(question, decision) => harness.desk.answer(question, decision),
            Command::SetMode(mode) => self.set_mode(mode),
            Command::ShowChanges(scope) => {
                self.shown_scope = scope;
                self.show_changes();
            }
            Command::Revert(revert) => self.take_back("Reverted", |record| record.revert(&revert)),
            Command::UndoRevert => self.take_back("Brought back the changes to", |record| record.undo_revert()),
            Command::ListRules => self.list_rules(),
            Command::ForgetRule(rule) => match context.policy.lock().forget(&rule) {
                Ok(()) => harness.tell(Tone::Info, format!("Removed {rule}")),
                Err(error) => harness.tell(Tone::Error, format!("{rule} is removed for this session only: {error}")),
            },
            Command::ListServers => self.emit(Event::Page("MCP servers".into(), self.servers.page())),
            Command::ListFiles => {
                _ = tokio::task::spawn_blocking(move || harness.emit(Event::Files(tools::all_files(&context))))
            }
            Command::ShowOutput(id) => {
                match context.outputs.find(&id).map(|output| output.capture.lock().whole(context.redactor())) {
                    Some(whole) => self.emit(Event::WholeOutput(context.redactor().mask(&whole).into())),
                    None => harness.tell(Tone::Info, "The pane shows all that is kept of that output."),
                }
            }
            Command::StopBackground(id) => {
                if let Some((_, output)) = context.outputs.running().into_iter().find(|(each, _)| *each == id) {
                    output.stop.cancel();
                    self.notes.push(format!("The user stopped the background command {id}."));
                }
            }
            Command::ListSessions => self.list_sessions(),
            Command::ListModels => self.list_models(),
            Command::Export(name) => self.export(&name),
            Command::ShowContext => self.emit(Event::Page("Context".into(), self.context_page())),
            Command::Cancel | Command::ExtendBudget => {}
            _ => harness.tell(Tone::Warning, "Stop the task first, with Esc."),
        }
    }

    fn list_models(&self) {
        let (harness, current) = (self.harness.clone(), self.model.endpoint().cloned());
        tokio::spawn(async move {
            match Endpoint::alternatives(&harness.config, current.as_ref()).await {
                names if names.is_empty() => {
                    harness.tell(Tone::Info, "The server lists no model. /model [PROVIDER/]NAME switches to one.")
                }
                names => harness.emit(Event::Choices(
                    "Model".into(),
                    names.into_iter().map(|name| (name.clone(), Command::SetModel(name))).collect(),
                )),
            }
        });
    }

    pub(super) async fn set_model(&mut self, name: &str) {
        let (config, current) = (self.harness.config.clone(), self.model.endpoint().cloned());
        match async { Client::connect(&config, Endpoint::switched(&config, current.as_ref(), name).await?).await }.await
        {
            Ok(client) => {
                (self.model, self.fill) = (Model::Remote(Box::new(client)), Default::default());
                self.announce();
                self.start_budget();
                self.harness.tell(Tone::Info, format!("The model is now {}.", self.model.label()));
            }
            Err(error) => self.harness.tell(Tone::Error, format!("{error:#}")),
        }
    }

    fn set_mode(&mut self, mode: Mode) {
        self.harness.context.policy.lock().mode = mode;
        self.notes.push(context::mode_note(mode).into());
        self.harness.desk.reconsider();
        self.announce();
    }

    fn list_rules(&self) {
        let allow = self.harness.context.policy.lock().allow_rules().to_vec().into_iter().map(|(rule, origin)| {
            let origin = match origin {
                RuleOrigin::Settings => "from the settings; removed for this session only",
                RuleOrigin::Project => "saved for this project",
                RuleOrigin::Session => "for this session",
            };
            (format!("allow {rule} · {origin}"), Command::ForgetRule(rule.to_string()))
        });
        let deny = self
            .harness
            .config
            .settings
            .deny
            .iter()
            .map(|rule| (format!("deny  {rule} · only the settings can remove it"), Command::ListRules));
        match allow.chain(deny).collect::<Vec<_>>() {
            rules if rules.is_empty() => {
                self.harness.tell(Tone::Info, "There is no rule. Answering a call with \"always\" adds one.")
            }
            rules => self.emit(Event::Choices("Rules: choose one to remove".into(), rules)),
        }
    }
}
