//! Business rules: CEL over a call's arguments, the user's values, and facts that the harness fetches.

use std::collections::HashMap;

use cel::common::ast::{Expr, operators};
use cel::{Context, IdedExpr};
use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::caller::Caller;
use super::case::Refusal;
use crate::config::{Expression, ToolSettings};
use crate::journal::OnceKey;
use crate::protocol::{Check, Decider, Mark, Outcome, Status};
use crate::redact::Redactor;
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

/// Calls a tool for a rule. It is the pipeline itself, of which the rules are a step.
pub trait FactSource: Sync {
    fn fetch<'a>(
        &'a self,
        caller: &'a Caller,
        tool: &'a str,
        arguments: Value,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Outcome, String>>;
}

/// The names that an expression can use, with their values.
pub struct Scope<'a> {
    values: Map<String, Value>,
    redactor: &'a Redactor,
}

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

/// Such as `order.` for `order.total_cents`.
fn owner_of(term: &IdedExpr) -> String {
    if let Expr::Select(select) = &term.expr
        && let Expr::Ident(name) = &select.operand.expr
    {
        return format!("{name}.");
    }
    String::new()
}

impl<'a> Scope<'a> {
    pub fn new(arguments: &Value, vars: &[(String, String)], redactor: &'a Redactor) -> Self {
        Self {
            values: Map::from_iter([
                ("args".into(), arguments.clone()),
                ("vars".into(), vars.iter().map(|(name, value)| (name.clone(), value.clone())).collect()),
            ]),
            redactor,
        }
    }

    /// Masked before it is cut, or half a secret would be left.
    fn shortened(&self, text: &str, most: usize) -> String {
        text::clip(&self.redactor.mask(text), most)
    }

    fn evaluate(&self, expression: &IdedExpr) -> Result<Value, String> {
        let mut context = Context::default();
        for (name, value) in &self.values {
            context.add_variable_from_value(name, to_cel(value));
        }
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
            let value = self.evaluate(term).map_or("?".into(), |value| self.shortened(&value.to_string(), 60));
            if let Expr::Select(select) = &term.expr { format!("{} {value}", select.field) } else { value }
        };
        if let Expr::Call(call) = &rule.program.expression().expr
            && let (Some((_, sign)), [left, right]) =
                (COMPARISONS.iter().find(|(name, _)| *name == call.func_name), &call.args[..])
        {
            let are_namesakes = matches!((&left.expr, &right.expr), (Expr::Select(one), Expr::Select(other)) if one.field == other.field);
            let [left, right] =
                [left, right].map(|side| if are_namesakes { owner_of(side) + &term(side) } else { term(side) });
            return format!("{left} {sign} {right}");
        }
        match text::list_some(named_values(rule.program.expression()).into_iter().map(term), 6) {
            values if values.is_empty() => rule.source.clone(),
            values => format!("{} with {values}", rule.source),
        }
    }

    /// A fact may be made from another, so each waits for those that it names.
    pub async fn fetch_facts(
        &mut self,
        settings: &ToolSettings,
        source: &dyn FactSource,
        caller: &Caller,
        cancel: &CancellationToken,
    ) -> Result<(), String> {
        let mut pending: Vec<_> = settings.facts.iter().collect();
        while !pending.is_empty() {
            let waits = |argument: &Expression| {
                pending.iter().any(|(name, _)| argument.program.references().has_variable(name))
            };
            let ready = pending.iter().position(|(_, fact)| !fact.arguments.values().any(waits));
            let (name, fact) = pending.remove(ready.unwrap_or(0));
            let mut arguments = Map::new();
            for (field, expression) in &fact.arguments {
                arguments.insert(field.clone(), self.value(expression)?);
            }
            let failed = |why: &str| {
                format!("the fact `{name}` could not be fetched from {}: {}", fact.tool, self.shortened(why, 600))
            };
            let fetched =
                source.fetch(caller, &fact.tool, arguments.into(), cancel).await.map_err(|why| failed(&why))?;
            if fetched.truncated {
                return Err(failed(format!("its result cannot be had whole. {}", fetched.notes.join(" ")).trim_end()));
            }
            let value = serde_json::from_str(&fetched.output).unwrap_or_else(|_| fetched.output.trim().into());
            self.values.insert(name.clone(), value);
        }
        Ok(())
    }

    /// A rule that cannot be evaluated has failed.
    pub fn verdicts(&self, settings: &ToolSettings) -> Vec<Check> {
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
                self.shortened(&other.to_string(), 60)
            )),
            Err(why) => Mark::Failed.says(why),
        });
        verdicts.collect()
    }

    pub fn once_key(&self, tool: &str, expression: &Expression) -> Result<OnceKey, String> {
        let value = canonical(self.value(expression)?).to_string();
        Ok(OnceKey { tool: tool.into(), value: self.redactor.mask(&value).into() })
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

pub fn already_spent(key: &OnceKey) -> String {
    format!("it runs only once for {}, and has run already, or may have", key.value)
}

pub fn refusal(why: &str) -> Refusal {
    let reason = format!("A rule stops it: {}.", why.trim_end_matches('.'));
    Refusal::By { decider: Decider::BusinessRule, status: Status::Invalid, reason }
}
