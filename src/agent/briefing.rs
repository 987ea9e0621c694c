//! What the harness has to tell the model beside the user's words, each thing once.

use std::path::PathBuf;

use super::conversation::Conversation;
use super::guides::Guides;
use crate::config::Config;
use crate::protocol::Events;
use crate::view::View;

pub struct Briefing {
    /// The names that calls have worked on since the last request.
    reached: Vec<PathBuf>,
    /// How many of the view's late take-backs the model has heard of.
    told_take_backs: usize,
}

impl Briefing {
    pub fn new(view: &View) -> Self {
        Self { reached: Vec::new(), told_take_backs: view.taken_back_in_background().len() }
    }

    pub fn note_reached(&mut self, names: impl IntoIterator<Item = PathBuf>) {
        self.reached.extend(names);
    }

    /// What has happened in the background since the last message.
    pub fn news(&mut self, view: &View) -> Vec<String> {
        let taken_back = view.taken_back_in_background();
        let told = std::mem::replace(&mut self.told_take_backs, taken_back.len());
        let mut notes: Vec<_> = taken_back[told..].iter().map(|each| format!("In the background: {each}")).collect();
        let announcements = view.outputs().take_announcements();
        notes.extend(announcements.iter().map(|words| view.redactor().mask(words).into_owned()));
        notes
    }

    /// For the folders and files that work has reached since the last message.
    pub fn guidance(
        &mut self,
        config: &Config,
        view: &View,
        conversation: &mut Conversation,
        events: &Events,
    ) -> Vec<String> {
        let names = conversation.reach(&std::mem::take(&mut self.reached));
        let mut notices = Vec::new();
        let mut guides = Guides::new(config, view.tree(), &mut notices);
        for name in names.iter().filter(|name| !view.tree().metadata(name).is_ok_and(|found| found.is_file())) {
            guides.add_folder(name);
        }
        for rule in &config.claude.rules {
            if names.iter().any(|name| rule.is_for(&config.root.join(name))) && conversation.is_new_guide(&rule.path) {
                guides.add_rule(rule);
            }
        }
        let found = guides.finish();
        for notice in notices {
            events.notify(notice);
        }
        found.into_iter().map(|guide| guide.text).collect()
    }
}
