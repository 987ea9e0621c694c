//! A question that the model puts to the user.

use super::ids::{AgentId, CallId, QuestionId};
use crate::redact::Redactor;

#[derive(Clone, Debug, PartialEq)]
pub struct Inquiry {
    pub id: QuestionId,
    /// The call that waits for the answer.
    pub call: CallId,
    pub question: String,
    /// The user may pick one, or answer in their own words.
    pub options: Vec<String>,
}

impl Inquiry {
    /// The same, saying who asks.
    pub fn asked_by(self, agent: AgentId) -> Self {
        Self { question: format!("{agent} asks: {}", self.question), ..self }
    }

    pub(super) fn mask(&mut self, redactor: &Redactor) {
        redactor.mask_in_place(&mut self.question);
        for option in &mut self.options {
            redactor.mask_in_place(option);
        }
    }
}
