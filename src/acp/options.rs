//! The mode, the model and the effort, as an editor offers them.

use std::collections::VecDeque;

use clap::ValueEnum;
use serde_json::{Value, json};

use super::sent::{Picker, PickerEntry, Update};
use super::wire::{Error, ErrorCode, Outbox, RequestId, error};
use crate::protocol::{Command, Effort, Mode, PlanCommand, SandboxLevel, SessionInfo};
use crate::text;

/// Editors know planning as one of the modes.
pub const PLAN: &str = "plan";
const PLAN_HELP: &str = "Only reads run, until you approve a plan";
const DEFAULT_EFFORT: &str = "default";

pub enum Change {
    Mode(Mode),
    Plan,
    Model(String),
    Effort(Option<Effort>),
}

impl Change {
    /// An error is a refusal, in words for the user.
    pub fn of(option: &str, value: &str) -> Result<Self, String> {
        let refusal =
            |known: String| format!("There is no {option} `{}`. Name one of {known}.", text::clip(value, 100));
        match option {
            "mode" if value == PLAN => Ok(Self::Plan),
            "mode" => Mode::from_str(value, true).map(Self::Mode).map_err(|_| {
                let names = Mode::value_variants().iter().map(|mode| mode.name()).chain([PLAN]);
                refusal(text::list_some(names, usize::MAX))
            }),
            "model" if value.trim().is_empty() => Err("Name the model, as PROVIDER/NAME or NAME.".into()),
            "model" => Ok(Self::Model(value.into())),
            "effort" if value == DEFAULT_EFFORT => Ok(Self::Effort(None)),
            "effort" => match Effort::from_str(value, true) {
                Ok(effort) => Ok(Self::Effort(Some(effort))),
                Err(_) => Err(refusal(format!("{DEFAULT_EFFORT}, {}", text::list_some(Effort::ALL, usize::MAX)))),
            },
            _ => Err(format!("There is no option `{}`, only mode, model and effort.", text::clip(option, 100))),
        }
    }

    /// Another model has other levels, and another provider other models.
    pub fn commands(self) -> Vec<Command> {
        match self {
            Self::Mode(mode) => vec![Command::SetMode(mode)],
            Self::Plan => vec![Command::Plan(PlanCommand::Start(String::new()))],
            Self::Model(name) => vec![Command::SetModel(name), Command::ListModels, Command::ListEfforts],
            Self::Effort(effort) => vec![Command::SetEffort(effort)],
        }
    }
}

pub struct ModeRequest {
    pub id: RequestId,
    pub mode: Mode,
    /// `session/set_config_option` is answered with the options, and `session/set_mode` with nothing.
    pub lists_options: bool,
}

pub struct Options {
    outbox: Outbox,
    info: SessionInfo,
    /// The mode, planning aside.
    chosen_mode: Mode,
    /// These two are `None` until the model's server has been heard.
    models: Option<Vec<String>>,
    efforts: Option<Vec<Effort>>,
    has_asked_for_efforts: bool,
    /// `None` until the editor knows of the session.
    told: Option<Vec<Picker>>,
    mode_requests: VecDeque<ModeRequest>,
    /// Why the change that is under way was refused.
    refusal: Option<String>,
}

impl Options {
    pub fn new(outbox: Outbox, info: SessionInfo) -> Self {
        Self {
            outbox,
            chosen_mode: info.mode,
            info,
            models: None,
            efforts: None,
            has_asked_for_efforts: false,
            told: None,
            mode_requests: VecDeque::new(),
            refusal: None,
        }
    }

    pub fn mode(&self) -> Mode {
        self.info.mode
    }

    /// As the editor's picker has it.
    pub fn mode_name(&self) -> &'static str {
        if self.info.is_planning { PLAN } else { self.info.mode.name() }
    }

    /// Those in which a plan can be carried out. The one from before it comes first, and otherwise `ask`.
    pub fn working_modes(&self) -> Vec<Mode> {
        let mut modes: Vec<_> = self.usable_modes().filter(|mode| *mode != Mode::ReadOnly).collect();
        modes.sort_by_key(|mode| (*mode != self.chosen_mode, *mode != Mode::Ask));
        modes
    }

    pub fn is_complete(&self) -> bool {
        self.models.is_some() && self.efforts.is_some()
    }

    /// For an idle session. It hears no cancel while it looks the levels up, so the server has to have answered once.
    pub fn next_inquiry(&mut self) -> Option<Command> {
        let is_due = self.models.is_some() && !self.has_asked_for_efforts;
        self.has_asked_for_efforts |= is_due;
        is_due.then_some(Command::ListEfforts)
    }

    /// For the answer that opens a session. From then on, the editor is told of each change.
    pub fn describe(&mut self) -> Value {
        self.told = Some(self.all());
        json!({"modes": self.modes(), "configOptions": self.told})
    }

    pub fn take_info(&mut self, info: SessionInfo) {
        let earlier_name = self.mode_name();
        if !info.is_planning {
            self.chosen_mode = info.mode;
        }
        self.info = info;
        if self.mode_name() != earlier_name {
            self.outbox.update(Update::Mode { current_mode_id: self.mode_name() });
        }
        self.tell_of_change();
        self.answer_mode_request();
    }

    pub fn take_models(&mut self, names: Vec<String>) {
        self.models = Some(names);
        self.tell_of_change();
    }

    pub fn take_efforts(&mut self, levels: Vec<Effort>) {
        self.efforts = Some(levels);
        self.tell_of_change();
    }

    fn tell_of_change(&mut self) {
        let all = self.all();
        if let Some(told) = self.told.as_mut().filter(|told| **told != all) {
            told.clone_from(&all);
            self.outbox.update(Update::Options { config_options: all });
        }
    }

    pub fn begin_change(&mut self) {
        self.refusal = None;
    }

    pub fn take_refusal(&mut self, why: String) {
        self.refusal = Some(why);
    }

    /// The answer to `session/set_config_option`.
    pub fn end_change(&mut self) -> Result<Value, Error> {
        match self.refusal.take() {
            Some(why) => Err(error(ErrorCode::InvalidParams, why)),
            None => Ok(json!({"configOptions": self.all()})),
        }
    }

    /// It is answered when the session next announces its mode, which it does even if it has refused.
    pub fn await_mode(&mut self, request: ModeRequest) {
        self.begin_change();
        self.mode_requests.push_back(request);
    }

    pub fn awaits_mode(&self) -> bool {
        !self.mode_requests.is_empty()
    }

    fn answer_mode_request(&mut self) {
        let mode = self.mode_name();
        let is_decided = |request: &mut ModeRequest| request.mode.name() == mode || self.refusal.is_some();
        let Some(request) = self.mode_requests.pop_front_if(is_decided) else { return };
        if request.mode.name() == mode {
            self.refusal = None;
        }
        let result = self.end_change().map(|options| if request.lists_options { options } else { json!({}) });
        self.outbox.editor.respond(request.id, result);
    }

    /// For editors that do not know options yet.
    fn modes(&self) -> Value {
        let modes = self.offered_modes().map(|(name, help)| json!({"id": name, "name": name, "description": help}));
        json!({"currentModeId": self.mode_name(), "availableModes": modes.collect::<Value>()})
    }

    fn all(&self) -> Vec<Picker> {
        let SessionInfo { model, effort, .. } = &self.info;
        let modes =
            self.offered_modes().map(|(name, description)| PickerEntry { description, ..entry(name) }).collect();
        let mut models: Vec<_> = self.models.iter().flatten().map(entry).collect();
        if !models.contains(&entry(model)) {
            models.insert(0, entry(model));
        }
        let mut all = vec![
            Picker {
                id: "mode",
                name: "Mode",
                category: "mode",
                current_value: self.mode_name().into(),
                options: modes,
            },
            Picker { id: "model", name: "Model", category: "model", current_value: model.clone(), options: models },
        ];
        if let Some(levels) = self.efforts.as_ref().filter(|levels| !levels.is_empty()) {
            let options = [entry(DEFAULT_EFFORT)].into_iter().chain(levels.iter().map(entry)).collect();
            let current_value = effort.map_or(DEFAULT_EFFORT.into(), |effort| effort.to_string());
            all.push(Picker { id: "effort", name: "Effort", category: "thought_level", current_value, options });
        }
        all
    }

    /// Each name, with its help.
    fn offered_modes(&self) -> impl Iterator<Item = (&'static str, Option<String>)> {
        self.usable_modes().map(|mode| (mode.name(), help(mode))).chain([(PLAN, Some(PLAN_HELP.into()))])
    }

    fn usable_modes(&self) -> impl Iterator<Item = Mode> {
        let can_draft = self.info.sandbox == SandboxLevel::Full;
        Mode::value_variants().iter().copied().filter(move |mode| *mode != Mode::Draft || can_draft)
    }
}

fn entry(name: impl ToString) -> PickerEntry {
    PickerEntry { value: name.to_string(), name: name.to_string(), description: None }
}

/// As `--help` has it.
fn help(mode: Mode) -> Option<String> {
    mode.to_possible_value()?.get_help().map(ToString::to_string)
}
