//! The limits of one task, and how much of them is used.

use std::time::{Duration, Instant};

use crate::protocol::{Exhausted, Gauge, Limit, Meter};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub turns: u64,
    pub calls: u64,
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
    pub time: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { turns: 100, calls: 300, tokens: None, cost: None, time: None }
    }
}

impl Limits {
    pub fn unused(self) -> Meter {
        let gauge = |limit| Gauge { used: 0, limit };
        Meter {
            turns: gauge(Some(self.turns)),
            calls: gauge(Some(self.calls)),
            tokens: gauge(self.tokens),
            time_limit: self.time,
            cost_limit: self.cost,
            ..Meter::default()
        }
    }
}

pub struct Ledger {
    allowance: Limits,
    meter: Meter,
    /// One reply had no price, so no later one makes the sum known.
    has_unpriced_reply: bool,
}

fn is_spent(gauge: Gauge) -> bool {
    gauge.limit.is_some_and(|limit| gauge.used >= limit)
}

impl Ledger {
    /// The clock starts stopped.
    pub fn new(allowance: Limits) -> Self {
        Self { allowance, meter: allowance.unused(), has_unpriced_reply: false }
    }

    pub fn allowance(&self) -> Limits {
        self.allowance
    }

    pub fn meter(&self) -> Meter {
        self.meter
    }

    pub fn count_turn(&mut self) {
        self.meter.turns.used += 1;
    }

    pub fn count_tokens(&mut self, tokens: u64) {
        self.meter.tokens.used = self.meter.tokens.used.saturating_add(tokens);
    }

    /// `None` for a model whose price is unknown.
    pub fn count_cost(&mut self, dollars: Option<f64>) {
        self.has_unpriced_reply |= dollars.is_none() && self.meter.turns.used > 0;
        let dollars = dollars.filter(|_| !self.has_unpriced_reply);
        self.meter.cost = dollars.map(|dollars| dollars + self.meter.cost.unwrap_or_default());
    }

    pub fn count_cached(&mut self, cached: u64, prompt: u64) {
        let Gauge { used, limit } = self.meter.cached;
        self.meter.cached =
            Gauge { used: used.saturating_add(cached), limit: Some(limit.unwrap_or(0).saturating_add(prompt)) };
    }

    pub fn count_call(&mut self) {
        self.meter.calls.used += 1;
    }

    pub fn run_clock(&mut self, running: bool) {
        if running != self.meter.running_since.is_some() {
            self.meter.time = self.meter.elapsed();
            self.meter.running_since = running.then(Instant::now);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.meter.running_since?.checked_add(self.meter.time_limit?.saturating_sub(self.meter.time))
    }

    pub fn bars_request(&self) -> Option<Limit> {
        let out_of_money =
            self.meter.cost.zip(self.meter.cost_limit).and_then(|(cost, limit)| (cost >= limit).then_some(Limit::Cost));
        let spent = [(self.meter.turns, Limit::Turns), (self.meter.tokens, Limit::Tokens)];
        spent
            .into_iter()
            .find_map(|(gauge, limit)| is_spent(gauge).then_some(limit))
            .or(out_of_money)
            .or(self.out_of_time())
    }

    /// Whether a turn is left once those that are under way have been counted.
    pub fn has_turn_beside(&self, under_way: usize) -> bool {
        !is_spent(Gauge { used: self.meter.turns.used + under_way as u64, ..self.meter.turns })
    }

    pub fn bars_call(&self) -> Option<Limit> {
        is_spent(self.meter.calls).then_some(Limit::Calls).or(self.out_of_time())
    }

    fn out_of_time(&self) -> Option<Limit> {
        (self.meter.elapsed() >= self.meter.time_limit?).then_some(Limit::Time)
    }

    /// Grants the first allowance once more.
    pub fn extend(&mut self, limit: Limit) {
        let grow =
            |gauge: &mut Gauge, more: Option<u64>| gauge.limit = more.map(|more| gauge.used.saturating_add(more));
        match limit {
            Limit::Turns => grow(&mut self.meter.turns, Some(self.allowance.turns)),
            Limit::Calls => grow(&mut self.meter.calls, Some(self.allowance.calls)),
            Limit::Tokens => grow(&mut self.meter.tokens, self.allowance.tokens),
            Limit::Cost => {
                self.meter.cost_limit = self.allowance.cost.map(|more| self.meter.cost.unwrap_or_default() + more)
            }
            Limit::Time => self.meter.time_limit = self.allowance.time.map(|more| self.meter.elapsed() + more),
        }
    }

    pub fn exhausted(&self, limit: Limit) -> Exhausted {
        let meter = &self.meter;
        match limit {
            Limit::Turns => Exhausted::Turns(meter.turns.limit.unwrap_or_default()),
            Limit::Calls => Exhausted::Calls(meter.calls.limit.unwrap_or_default()),
            Limit::Tokens => Exhausted::Tokens(meter.tokens.limit.unwrap_or_default()),
            Limit::Cost => Exhausted::Cost(meter.cost_limit.unwrap_or_default()),
            Limit::Time => Exhausted::Time(meter.time_limit.unwrap_or_default()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_limit_bars_until_it_is_extended() {
        let mut budget = Ledger::new(Limits { calls: 1, ..Limits::default() });
        budget.count_call();
        assert_eq!((budget.bars_call(), budget.bars_request()), (Some(Limit::Calls), None));
        budget.extend(Limit::Calls);
        assert_eq!((budget.bars_call(), budget.meter().calls.limit), (None, Some(2)));
    }

    #[test]
    fn a_stopped_clock_has_no_deadline() {
        let mut budget = Ledger::new(Limits { time: Some(Duration::from_secs(9)), ..Limits::default() });
        assert!(budget.deadline().is_none());
        budget.run_clock(true);
        assert!(budget.deadline().is_some());
    }
}
