use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::plan::{Action, Plan};
use super::rejection::Rejection;
use super::tool::BuiltIn;
use crate::protocol::Risk;

/// Each has a digit for its key.
const MOST_OPTIONS: usize = 9;
const MOST_QUESTION_CHARS: usize = 4000;
const MOST_OPTION_CHARS: usize = 500;

/// Ask the user for a decision that only they can make, and wait for the answer. Not for approval of a call.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskUser {
    question: String,
    /// Likely answers. The user may give another
    options: Option<Vec<String>>,
}

impl BuiltIn for AskUser {
    const NAME: &str = "ask_user";
    const MAIN_ARGUMENT: Option<&str> = Some("question");
    const WRITES: bool = false;

    fn plan(&mut self, _: &Context) -> Result<Plan, Rejection> {
        let fits = |text: &str, most| !text.trim().is_empty() && text.chars().count() <= most;
        if !fits(&self.question, MOST_QUESTION_CHARS) {
            return Err(Rejection::invalid(format!("`question` takes 1 to {MOST_QUESTION_CHARS} characters.")));
        }
        let options = self.options.clone().unwrap_or_default();
        if options.len() > MOST_OPTIONS || !options.iter().all(|option| fits(option, MOST_OPTION_CHARS)) {
            return Err(Rejection::invalid(format!(
                "`options` takes up to {MOST_OPTIONS}, each of 1 to {MOST_OPTION_CHARS} characters."
            )));
        }
        Ok(Plan::new(self.question.clone(), Risk::Read, Action::Ask { question: self.question.clone(), options }))
    }
}
