//! One task's budget, as all its agents and calls share it.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::ledger::{Ledger, Limits};
use crate::protocol::{Activity, Event, Events, Exhausted, Limit, Meter};

/// What one reply of the model cost.
pub struct Spending {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    /// `None` for a model whose price is unknown.
    pub dollars: Option<f64>,
}

/// Every change to it is told to the front end.
pub struct Budget {
    state: Mutex<State>,
    changed: Notify,
    events: Events,
}

struct State {
    ledger: Ledger,
    is_started: bool,
    /// The limit at which the task waits for the user.
    paused_at: Option<Limit>,
    running_calls: usize,
    /// Those of the running calls that wait for an answer.
    questions: usize,
}

impl State {
    /// Time is free while everything waits for the user.
    fn is_working(&self) -> bool {
        let all_wait = self.running_calls > 0 && self.questions >= self.running_calls;
        self.is_started && self.paused_at.is_none() && !all_wait
    }
}

/// Counts for as long as it lives.
pub struct Counted {
    budget: Arc<Budget>,
    count: fn(&mut State) -> &mut usize,
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.budget.update(|state| *(self.count)(state) -= 1);
    }
}

impl Budget {
    /// The clock starts stopped. Without a price, the cost is unknown rather than zero.
    pub fn new(limits: Limits, has_price: bool, events: Events) -> Arc<Self> {
        let mut ledger = Ledger::new(limits);
        ledger.count_cost(has_price.then_some(0.0));
        events.emit(Event::Meter(ledger.meter()));
        let state = State { ledger, is_started: false, paused_at: None, running_calls: 0, questions: 0 };
        Arc::new(Self { state: Mutex::new(state), changed: Notify::new(), events })
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        let earlier = state.ledger.meter();
        change(&mut state);
        let is_working = state.is_working();
        state.ledger.run_clock(is_working);
        if state.ledger.meter() != earlier {
            self.events.emit(Event::Meter(state.ledger.meter()));
        }
        self.changed.notify_waiters();
    }

    pub fn start_clock(&self) {
        self.update(|state| state.is_started = true);
    }

    pub fn stop_clock(&self) {
        self.update(|state| state.is_started = false);
    }

    pub fn meter(&self) -> Meter {
        self.state.lock().ledger.meter()
    }

    pub fn bars_request(&self) -> Option<Limit> {
        self.state.lock().ledger.bars_request()
    }

    pub fn bars_call(&self) -> Option<Limit> {
        self.state.lock().ledger.bars_call()
    }

    pub fn exhausted(&self, limit: Limit) -> Exhausted {
        self.state.lock().ledger.exhausted(limit)
    }

    pub fn count_reply(&self, spending: Spending) {
        self.update(|State { ledger, .. }| {
            ledger.count_turn();
            ledger.count_tokens(spending.input_tokens.saturating_add(spending.output_tokens));
            ledger.count_cached(spending.cached_tokens, spending.input_tokens);
            ledger.count_cost(spending.dollars);
        });
    }

    /// Spends one call, which runs until the result is dropped.
    pub fn start_call(self: &Arc<Self>) -> Counted {
        self.update(|state| {
            state.ledger.count_call();
            state.running_calls += 1;
        });
        Counted { budget: self.clone(), count: |state| &mut state.running_calls }
    }

    /// A running call waits for the user until the result is dropped.
    pub fn start_question(self: &Arc<Self>) -> Counted {
        self.update(|state| state.questions += 1);
        Counted { budget: self.clone(), count: |state| &mut state.questions }
    }

    /// Ends when the time is used up. Without a limit, it never does.
    pub async fn time_runs_out(&self) {
        loop {
            let changed = self.changed.notified();
            let deadline = self.state.lock().ledger.deadline();
            let Some(deadline) = deadline else {
                changed.await;
                continue;
            };
            if tokio::time::timeout_at(deadline.into(), changed).await.is_err() {
                return;
            }
        }
    }

    /// Waits at a reached limit. Returns whether the user extended it, rather than stopped the task.
    pub async fn pause_at(&self, limit: Limit, cancel: &CancellationToken) -> bool {
        self.update(|state| state.paused_at = Some(limit));
        self.events.emit(Event::Activity(Activity::BudgetReached(self.exhausted(limit))));
        loop {
            let changed = self.changed.notified();
            if self.state.lock().paused_at.is_none() {
                self.events.emit(Event::Activity(Activity::Working));
                return true;
            }
            if cancel.run_until_cancelled(changed).await.is_none() {
                return false;
            }
        }
    }

    /// Grants the first allowance once more, if the task waits at a limit.
    pub fn extend(&self) {
        self.update(|state| {
            if let Some(limit) = state.paused_at.take() {
                state.ledger.extend(limit);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::AgentId;

    #[test]
    fn the_clock_stands_only_while_every_call_waits_for_the_user() {
        let (sender, _received) = tokio::sync::mpsc::unbounded_channel();
        let budget = Budget::new(Limits::default(), false, Events::new(AgentId::MAIN, sender, Arc::default()));
        let is_running = || budget.meter().running_since.is_some();
        budget.start_clock();
        let _asking = budget.start_call();
        let working = budget.start_call();
        let question = budget.start_question();
        assert!(is_running());
        drop(working);
        assert!(!is_running());
        drop(question);
        assert!(is_running());
    }
}
