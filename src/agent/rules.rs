//! Business rules: CEL over a call's arguments, the user's values, and facts that the harness fetches.

use std::collections::HashMap;

use cel::common::ast::{Expr, operators};
use cel::{Context, IdedExpr};
use serde_json::{Map, Value};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::execute;
use super::gate::{self, Cleared, refuse};
use super::harness::Harness;
use crate::config::{Expression, ToolSettings};
use crate::protocol::{CallView, Check, Mark, OUTCOME_UNKNOWN, Outcome, Status};
use crate::text;

const COMPARISONS: [(&str, &str); 7] = [
    (operators::LESS_EQUALS, "≤"),
    (operators::GREATER_EQUALS, "≥"),
    (operators::LESS, "<"),
    (operators::GREATER, ">"),
    (operators::EQUALS, "="),
    (operators::NOT_EQUALS, "≠"),
    (operators::IN, "in"),
];

/// The names that an expression can use, with their values.
struct Scope(Map<String, Value>);

/// Whole numbers are signed, as CEL's own literals are, so that arithmetic with them works.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Into::into),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), to_cel(field))).collect::<HashMap<_, _>>().into()
        }
        plain => cel::to_value(plain).unwrap_or(cel::Value::Null),
    }
}

/// The values whose names an expression spells out, such as `order.total_cents`.
fn named_values(expression: &IdedExpr) -> Vec<&IdedExpr> {
    match &expression.expr {
        Expr::Select(select) if !select.test => vec![expression],
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).flat_map(named_values).collect(),
        _ => Vec::new(),
    }
}

impl Scope {
    fn evaluate(&self, expression: &IdedExpr) -> Result<Value, String> {
        let mut context = Context::default();
        self.0.iter().for_each(|(name, value)| context.add_variable_from_value(name, to_cel(value)));
        let value = context.resolve(expression).map_err(|error| error.to_string())?;
        value.json().map_err(|error| error.to_string())
    }

    fn value(&self, expression: &Expression) -> Result<Value, String> {
        self.evaluate(expression.program.expression()).map_err(|why| {
            let advice = if expression.source.contains("vars.") && why.starts_with("No such key") {
                "; the user sets vars with --var"
            } else {
                ""
            };
            format!("`{}` cannot be evaluated ({why}{advice})", expression.source)
        })
    }

    /// Such as `amount_cents 5000000 ≤ total_cents 1900`.
    fn spelled_out(&self, rule: &Expression) -> String {
        let term = |term: &IdedExpr| {
            let value = self.evaluate(term).map_or("?".into(), |value| text::clip(&value.to_string(), 60));
            if let Expr::Select(select) = &term.expr { format!("{} {value}", select.field) } else { value }
        };
        if let Expr::Call(call) = &rule.program.expression().expr
            && let (Some((_, sign)), [left, right]) =
                (COMPARISONS.iter().find(|(name, _)| *name == call.func_name), &call.args[..])
        {
            let owner = |term: &IdedExpr| match &term.expr {
                Expr::Select(select) => {
                    if let Expr::Ident(name) = &select.operand.expr {
                        format!("{name}.")
                    } else {
                        String::new()
                    }
                }
                _ => String::new(),
            };
            let are_namesakes = matches!((&left.expr, &right.expr), (Expr::Select(one), Expr::Select(other)) if one.field == other.field);
            let [left, right] =
                [left, right].map(|side| if are_namesakes { owner(side) + &term(side) } else { term(side) });
            return format!("{left} {sign} {right}");
        }
        match text::list_some(named_values(rule.program.expression()).into_iter().map(term), 6) {
            values if values.is_empty() => rule.source.clone(),
            values => format!("{} with {values}", rule.source),
        }
    }

    /// A fact may be made from another, so each waits for those that it names.
    async fn fetch_facts(
        &mut self,
        harness: &Harness,
        settings: &ToolSettings,
        cancel: &CancellationToken,
    ) -> Result<(), String> {
        let mut pending: Vec<_> = settings.facts.iter().collect();
        while !pending.is_empty() {
            let waits = |argument: &Expression| {
                pending.iter().any(|(name, _)| argument.program.references().has_variable(name))
            };
            let (name, fact) =
                pending.remove(pending.iter().position(|(_, fact)| !fact.arguments.values().any(waits)).unwrap_or(0));
            let failed = |why: &str| {
                format!("the fact `{name}` could not be fetched from {}: {}", fact.tool, text::clip(why.trim(), 600))
            };
            let arguments =
                fact.arguments.iter().map(|(field, expression)| Ok((field.clone(), self.value(expression)?)));
            let sent = Value::Object(arguments.collect::<Result<_, String>>()?).to_string();
            let prepared = block_in_place(|| gate::prepare(harness, &fact.tool, &sent))
                .map_err(|rejection| failed(&rejection.message))?;
            let cleared = Cleared::by_settings(CallView::default(), prepared.plan, Default::default());
            let Outcome { status, mut output, notes, .. } = execute::fetch_fact(harness, cleared, cancel).await;
            if status != Status::Ok {
                return Err(failed(&format!("{} {}", output.trim(), notes.join(" "))));
            }
            if output.contains("left out …]")
                || notes.iter().any(|note| note.contains("offset") || note.contains("Narrow it"))
            {
                return Err(failed("its result is too long to be had whole"));
            }
            if fact.tool == "read_file" {
                output = output
                    .split_inclusive('\n')
                    .map(|line| line.split_once('\t').map_or(line, |(_, rest)| rest))
                    .collect();
            }
            self.0.insert(name.clone(), serde_json::from_str(&output).unwrap_or_else(|_| output.trim().into()));
        }
        Ok(())
    }

    fn verdicts(&self, settings: &ToolSettings) -> Vec<Check> {
        let verdicts = settings.rules.iter().map(|rule| match self.value(&rule.require) {
            Ok(Value::Bool(true)) => Mark::Passed.says(self.spelled_out(&rule.require)),
            Ok(Value::Bool(false)) => Mark::Failed.says(format!(
                "{}: {}",
                self.spelled_out(&rule.require),
                rule.message.as_ref().unwrap_or(&rule.require.source)
            )),
            Ok(other) => Mark::Failed.says(format!(
                "`{}` gives {}, not true or false",
                rule.require.source,
                text::clip(&other.to_string(), 60)
            )),
            Err(why) => Mark::Failed.says(why),
        });
        verdicts.collect()
    }
}

/// Equal values get equal text: 7.0 is 7, and the order of fields does not count.
fn canonical(value: Value) -> Value {
    let mut value = match value {
        Value::Array(items) => items.into_iter().map(canonical).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, canonical(field))).collect(),
        plain => plain
            .as_f64()
            .filter(|number| plain.is_f64() && number.fract() == 0.0)
            .map_or(plain, |whole| (whole as i64).into()),
    };
    value.sort_all_objects();
    value
}

fn already_spent(key: &str) -> String {
    format!("it runs only once for {key}, and has run already, or may have")
}

/// Adds each rule's verdict to the call's checks. A rule that cannot be evaluated has failed.
pub async fn enforce(
    harness: &Harness,
    view: &mut CallView,
    arguments: &Value,
    cancel: &CancellationToken,
) -> Result<(), Outcome> {
    let Some(settings) = harness.config.settings.tools.get(&view.tool) else { return Ok(()) };
    let vars =
        harness.config.settings.vars.iter().map(|(name, value)| (name.clone(), Value::from(value.as_str()))).collect();
    let mut scope = Scope(Map::from_iter([("args".into(), arguments.clone()), ("vars".into(), Value::Object(vars))]));
    let mut checks = match scope.fetch_facts(harness, settings, cancel).await {
        _ if cancel.is_cancelled() => return Err(Outcome::noted(Status::Cancelled, "Not run: the task was stopped.")),
        Ok(()) => scope.verdicts(settings),
        Err(why) => vec![Mark::Failed.says(why)],
    };
    checks.extend(settings.once.as_ref().map(|once| match scope.value(once) {
        Ok(key) => {
            let key = canonical(key);
            let key = view.once.insert(harness.redactor().mask(&key.to_string()).into());
            let is_spent = harness.spent.lock().contains(&(view.tool.clone(), key.clone()));
            if is_spent {
                Mark::Failed.says(already_spent(key))
            } else {
                Mark::Passed.says(format!("once: the first for {key}"))
            }
        }
        Err(why) => Mark::Failed.says(why),
    }));
    let broken: Vec<_> =
        checks.iter().filter(|check| check.mark == Mark::Failed).map(|check| check.text.clone()).collect();
    checks.retain(|check| !view.checks.contains(check));
    view.checks.extend(checks);
    if broken.is_empty() { Ok(()) } else { Err(stopped(view, &broken.join("; "))) }
}

fn stopped(view: &mut CallView, why: &str) -> Outcome {
    refuse(view, "business rule", Status::Invalid, &format!("A rule stops it: {}.", why.trim_end_matches('.')))
}

/// Takes the call's `once` value, just before it runs.
pub fn spend(harness: &Harness, view: &mut CallView) -> Result<(), Outcome> {
    match view.once.clone() {
        Some(key) if !harness.spent.lock().insert((view.tool.clone(), key.clone())) => {
            Err(stopped(view, &already_spent(&key)))
        }
        _ => Ok(()),
    }
}

/// Only a clear failure gives the value back: a call that was cut short may have had its effect.
pub fn settle(harness: &Harness, view: &mut CallView, outcome: &Outcome) {
    let is_unknown = outcome.exit_code.is_some_and(|code| code > 128)
        || outcome.notes.iter().any(|note| note.contains(OUTCOME_UNKNOWN));
    if let Some(key) = view.once.take_if(|_| outcome.status == Status::Failed && !is_unknown) {
        harness.spent.lock().remove(&(view.tool.clone(), key));
    }
}
