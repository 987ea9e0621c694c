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
    pool: Arc<Pool>,
    /// For a delegate or an attempt: what it alone has used.
    share: Option<Share>,
}

struct Pool {
    state: Mutex<State>,
    changed: Notify,
    events: Events,
}

struct Share {
    ledger: Mutex<Ledger>,
    events: Events,
}

struct State {
    ledger: Ledger,
    is_started: bool,
    /// The limit at which the task waits for the user, and how many agents wait there.
    paused_at: Option<Limit>,
    paused_agents: usize,
    /// The limit at which the user has stopped it.
    declined: Option<Limit>,
    requests: usize,
    running_calls: usize,
    /// Those of the running calls that wait for an answer, and those that wait for another agent.
    questions: usize,
    waiting_for_others: usize,
}

impl State {
    /// Time is free while everything waits for the user.
    fn is_working(&self) -> bool {
        let all_calls_wait = self.running_calls > 0 && self.questions + self.waiting_for_others >= self.running_calls;
        let all_wait = all_calls_wait && self.questions > 0 && self.requests == 0;
        self.is_started && self.paused_at.is_none() && !all_wait
    }
}

/// Counts for as long as it lives.
pub struct Counted {
    pool: Arc<Pool>,
    count: fn(&mut State) -> &mut usize,
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.pool.update(|state| *(self.count)(state) -= 1);
    }
}

impl Pool {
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
}

impl Share {
    fn update(&self, change: impl FnOnce(&mut Ledger)) {
        let mut ledger = self.ledger.lock();
        change(&mut ledger);
        self.events.emit(Event::Meter(ledger.meter()));
    }
}

impl Budget {
    /// The clock starts stopped. Without a price, the cost is unknown rather than zero.
    pub fn new(limits: Limits, has_price: bool, events: Events) -> Arc<Self> {
        let mut ledger = Ledger::new(limits);
        ledger.count_cost(has_price.then_some(0.0));
        events.emit(Event::Meter(ledger.meter()));
        let state = State {
            ledger,
            is_started: false,
            paused_at: None,
            paused_agents: 0,
            declined: None,
            requests: 0,
            running_calls: 0,
            questions: 0,
            waiting_for_others: 0,
        };
        Arc::new(Self {
            pool: Arc::new(Pool { state: Mutex::new(state), changed: Notify::new(), events }),
            share: None,
        })
    }

    /// The same budget for another agent. `events` hear what that one uses of it.
    pub fn share(&self, events: Events) -> Arc<Self> {
        let ledger = Mutex::new(Ledger::new(self.pool.state.lock().ledger.allowance()));
        Arc::new(Self { pool: self.pool.clone(), share: Some(Share { ledger, events }) })
    }

    pub fn start_clock(&self) {
        self.run_clock(true);
    }

    pub fn stop_clock(&self) {
        self.run_clock(false);
    }

    fn run_clock(&self, is_running: bool) {
        match &self.share {
            Some(share) => share.update(|ledger| ledger.run_clock(is_running)),
            None => self.pool.update(|state| state.is_started = is_running),
        }
    }

    /// Of the whole task.
    pub fn meter(&self) -> Meter {
        self.pool.state.lock().ledger.meter()
    }

    /// Of this agent, which for the main one is the whole task.
    pub fn own_meter(&self) -> Meter {
        self.share.as_ref().map_or_else(|| self.meter(), |share| share.ledger.lock().meter())
    }

    pub fn bars_request(&self) -> Option<Limit> {
        self.pool.state.lock().ledger.bars_request()
    }

    pub fn bars_call(&self) -> Option<Limit> {
        self.pool.state.lock().ledger.bars_call()
    }

    pub fn exhausted(&self, limit: Limit) -> Exhausted {
        self.pool.state.lock().ledger.exhausted(limit)
    }

    pub fn declined(&self) -> Option<Limit> {
        self.pool.state.lock().declined
    }

    fn spend(&self, count: impl Fn(&mut Ledger)) {
        self.pool.update(|state| count(&mut state.ledger));
        if let Some(share) = &self.share {
            share.update(count);
        }
    }

    fn counted(&self, count: fn(&mut State) -> &mut usize) -> Counted {
        self.pool.update(|state| *count(state) += 1);
        Counted { pool: self.pool.clone(), count }
    }

    /// Holds a turn for one request, so that agents side by side do not take the last one twice.
    pub async fn take_turn(&self) -> Result<Counted, Limit> {
        loop {
            let changed = self.pool.changed.notified();
            {
                let mut state = self.pool.state.lock();
                if let Some(limit) = state.ledger.bars_request() {
                    return Err(limit);
                }
                if state.ledger.has_turn_beside(state.requests) {
                    state.requests += 1;
                    break;
                }
            }
            changed.await;
        }
        self.pool.update(|_| {});
        Ok(Counted { pool: self.pool.clone(), count: |state| &mut state.requests })
    }

    pub fn count_reply(&self, spending: Spending) {
        self.spend(|ledger| {
            ledger.count_turn();
            ledger.count_tokens(spending.input_tokens.saturating_add(spending.output_tokens));
            ledger.count_cached(spending.cached_tokens, spending.input_tokens);
            ledger.count_cost(spending.dollars);
        });
    }

    /// Spends one call, which runs until the result is dropped.
    pub fn start_call(&self) -> Counted {
        self.spend(Ledger::count_call);
        self.counted(|state| &mut state.running_calls)
    }

    /// A running call waits for the user until the result is dropped.
    pub fn start_question(&self) -> Counted {
        self.counted(|state| &mut state.questions)
    }

    /// A running call does nothing of its own until the result is dropped.
    pub fn start_waiting_for_others(&self) -> Counted {
        self.counted(|state| &mut state.waiting_for_others)
    }

    /// Ends when the time is used up. Without a limit, it never does.
    pub async fn time_runs_out(&self) {
        loop {
            let changed = self.pool.changed.notified();
            let deadline = self.pool.state.lock().ledger.deadline();
            let Some(deadline) = deadline else {
                changed.await;
                continue;
            };
            if tokio::time::timeout_at(deadline.into(), changed).await.is_err() {
                return;
            }
        }
    }

    /// Waits at a reached limit. Returns whether the user extended it, rather than stopped the agent.
    pub async fn pause_at(&self, limit: Limit, cancel: &CancellationToken) -> bool {
        let pool = &self.pool;
        let mut is_first = false;
        pool.update(|state| {
            is_first = state.paused_at.is_none();
            state.paused_at.get_or_insert(limit);
            state.paused_agents += 1;
        });
        if is_first {
            pool.events.emit(Event::Activity(Activity::BudgetReached(self.exhausted(limit))));
        }
        let is_extended = loop {
            let changed = pool.changed.notified();
            if pool.state.lock().paused_at.is_none() {
                break true;
            }
            if cancel.run_until_cancelled(changed).await.is_none() {
                break false;
            }
        };
        pool.update(|state| {
            state.paused_agents -= 1;
            if !is_extended && state.paused_agents == 0 {
                state.declined = state.paused_at.take();
            }
        });
        is_extended
    }

    /// Grants the first allowance once more, if the task waits at a limit.
    pub fn extend(&self) {
        self.pool.update(|state| {
            if let Some(limit) = state.paused_at.take() {
                state.ledger.extend(limit);
                state.declined = None;
                self.pool.events.emit(Event::Activity(Activity::Working));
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
        let budget = Budget::new(Limits::default(), false, Events::new(AgentId::Main, sender, Arc::default()));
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

    #[test]
    fn shares_spend_one_budget_and_do_not_take_the_last_turn_twice() {
        use futures_util::FutureExt;
        let events = Events::new(AgentId::Main, tokio::sync::mpsc::unbounded_channel().0, Arc::default());
        let budget = Budget::new(Limits { turns: 1, ..Limits::default() }, false, events.clone());
        let (one, other) = (budget.share(events.clone()), budget.share(events));
        let turn = one.take_turn().now_or_never().unwrap().unwrap();
        assert!(other.take_turn().now_or_never().is_none());
        one.count_reply(Spending { input_tokens: 3, output_tokens: 4, cached_tokens: 0, dollars: None });
        drop(turn);
        assert_eq!(other.take_turn().now_or_never().unwrap().err(), Some(Limit::Turns));
        assert_eq!([&budget, &one, &other].map(|each| each.own_meter().tokens.used), [7, 7, 0]);
    }
}
