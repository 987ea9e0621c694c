//! What the user answers from the composer, with a number or in words: the model's question, or its plan.

use crate::protocol::{Inquiry, Mode, QuestionId, SandboxLevel};

pub struct Options {
    pub about: About,
    pub question: String,
    /// Numbered from 1, and no more than there are digits.
    pub choices: Vec<Choice>,
}

#[derive(Clone, PartialEq)]
pub enum About {
    Inquiry(QuestionId),
    /// With its text.
    Plan(String),
}

pub struct Choice {
    pub label: String,
    pub help: &'static str,
    pub outcome: Chosen,
}

#[derive(Clone)]
pub enum Chosen {
    Answer(String),
    ApprovePlan(Mode),
    EditPlan(String),
    DropPlan,
}

impl Options {
    pub(super) fn of_inquiry(Inquiry { id, question, options, .. }: Inquiry) -> Self {
        let choice = |label: String| Choice { outcome: Chosen::Answer(label.clone()), label, help: "" };
        Self { about: About::Inquiry(id), question, choices: options.into_iter().map(choice).collect() }
    }

    /// A draft is listed even where it would be refused, so that each number means the same on every machine.
    pub(super) fn of_plan(plan: String, sandbox: SandboxLevel) -> Self {
        let choice = |label: &str, help, outcome| Choice { label: label.into(), help, outcome };
        let in_draft = if sandbox == SandboxLevel::Full { "one review at the end" } else { "needs the full sandbox" };
        let choices = vec![
            choice("Approve in ask mode", "each change asks first", Chosen::ApprovePlan(Mode::Ask)),
            choice("Approve in auto mode", "edits run unasked", Chosen::ApprovePlan(Mode::Auto)),
            choice("Approve in draft mode", in_draft, Chosen::ApprovePlan(Mode::Draft)),
            choice("Edit it", "in $EDITOR", Chosen::EditPlan(plan.clone())),
            choice("Drop it", "", Chosen::DropPlan),
        ];
        Self { about: About::Plan(plan), question: "Go ahead with this plan?".into(), choices }
    }
}
