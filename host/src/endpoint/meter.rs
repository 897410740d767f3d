//! Paces an endpoint's requests, and keeps them within its budget.
//!
//! A request is charged the most that it could cost before it is sent, and that is in the store first.
//! So not even a crash lets the budget be passed.

use std::fmt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::pipeline::Run;

const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Terms {
    /// Each try counts.
    #[schemars(range(min = 1))]
    requests: Option<u64>,
    /// Of prompts and answers together.
    #[schemars(range(min = 1))]
    tokens: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub requests: u64,
    pub tokens: u64,
}

/// Stops a run, and is no failure.
#[derive(Debug)]
pub struct BudgetSpent(String);

pub struct Meter {
    name: String,
    run: Arc<Run>,
    state: Mutex<State>,
    changed: Condvar,
    /// What the store has. It is held while that is written, so that many requests share a write.
    saved: Mutex<Amount>,
}

#[derive(Default)]
struct State {
    rate: Terms,
    budget: Terms,
    /// By earlier runs; `None` until it is read.
    before: Option<Amount>,
    /// By this run, with what is in flight.
    spent: Amount,
    in_flight: usize,
    /// When the rates allow the next request, and when the server does.
    next: Option<Instant>,
    held_until: Option<Instant>,
    is_closed: bool,
}

/// A request in flight.
pub struct Turn<'a> {
    meter: &'a Meter,
    charged: Amount,
}

impl Meter {
    pub fn new(name: &str, run: Arc<Run>) -> Self {
        Self {
            name: name.to_owned(),
            run,
            state: Mutex::default(),
            changed: Condvar::new(),
            saved: Mutex::default(),
        }
    }

    pub fn set_terms(&self, rate: Terms, budget: Terms) {
        let mut state = self.state();
        (state.rate, state.budget) = (rate, budget);
    }

    /// Waits until a request of at most so many tokens may be sent.
    pub fn turn(&self, tokens: u64) -> Result<Turn<'_>> {
        let (charged, mut state) = (Amount { requests: 1, tokens }, self.state());
        if state.before.is_none() {
            let saved =
                self.run.ledger.get().map(|ledger| ledger.note(&self.key(ledger))).transpose()?;
            state.before = Some(saved.flatten().unwrap_or_default());
        }
        loop {
            ensure!(!state.is_closed, "the run has ended");
            let (all, Terms { requests: most_requests, tokens: most_tokens }) =
                (state.total(), state.budget);
            let fits = most_requests.is_none_or(|most| all.requests < most)
                && most_tokens.is_none_or(|most| all.tokens + tokens <= most);
            let wait = state
                .next
                .max(state.held_until)
                .and_then(|next| next.checked_duration_since(Instant::now()));
            state = match (fits, wait) {
                (true, None) => break,
                (true, Some(wait)) => self.changed.wait_timeout(state, wait).expect("no panic").0,
                // Those in flight may turn out to cost less.
                (false, _) if state.in_flight > 0 => self.changed.wait(state).expect("no panic"),
                (false, _) => {
                    let Amount { requests, tokens } = all;
                    let spent = format!(
                        "endpoint {} has used {requests} requests and {tokens} tokens",
                        self.name
                    );
                    return Err(BudgetSpent(spent).into());
                }
            };
        }
        state.next = Some(Instant::now() + state.rate.time_for(charged));
        state.spent =
            Amount { requests: state.spent.requests + 1, tokens: state.spent.tokens + tokens };
        state.in_flight += 1;
        let has_budget = state.budget.requests.or(state.budget.tokens).is_some();
        drop(state);
        let turn = Turn { meter: self, charged };
        if has_budget {
            self.save()?;
        }
        Ok(turn)
    }

    /// No request goes out for so long.
    pub fn hold_off(&self, wait: Duration) {
        let mut state = self.state();
        state.held_until = state.held_until.max(Some(Instant::now() + wait.min(LONGEST_WAIT)));
    }

    /// Lets no more requests go, waits for those in flight, and returns what this run has spent.
    pub fn close(&self) -> Result<Amount> {
        let mut state = self.state();
        state.is_closed = true;
        let spent =
            self.changed.wait_while(state, |state| state.in_flight > 0).expect("no panic").spent;
        self.save().map(|()| spent)
    }

    fn save(&self) -> Result<()> {
        let mut saved = self.saved.lock().expect("no panic");
        let total =
            Some(self.state()).filter(|state| state.before.is_some()).map(|state| state.total());
        if let Some((ledger, total)) =
            self.run.ledger.get().zip(total).filter(|(_, total)| *total != *saved)
        {
            ledger.store.jot(&[(self.key(ledger), json!(total))])?;
            *saved = total;
        }
        Ok(())
    }

    fn key(&self, ledger: &crate::pipeline::Ledger) -> String {
        ledger.key(&format!("spent {}", self.name))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic")
    }
}

impl State {
    fn total(&self) -> Amount {
        let before = self.before.unwrap_or_default();
        Amount {
            requests: before.requests + self.spent.requests,
            tokens: before.tokens + self.spent.tokens,
        }
    }
}

impl Terms {
    /// As a rate for a minute.
    fn time_for(self, amount: Amount) -> Duration {
        let share = |count: u64, most: Option<u64>| {
            most.map_or(0.0, |most| count as f64 / most.max(1) as f64)
        };
        Duration::from_secs_f64(
            60.0 * share(amount.requests, self.requests).max(share(amount.tokens, self.tokens)),
        )
    }
}

impl Turn<'_> {
    /// Without a `cost`, what was charged stands.
    pub fn settle(self, cost: Option<Amount>) {
        let (mut state, charged) = (self.meter.state(), self.charged);
        let cost = cost.unwrap_or(charged);
        state.spent.requests = state.spent.requests + cost.requests - charged.requests;
        state.spent.tokens = (state.spent.tokens - charged.tokens).saturating_add(cost.tokens);
        let unused = state.rate.time_for(charged).saturating_sub(state.rate.time_for(cost));
        state.next = state.next.and_then(|next| next.checked_sub(unused));
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.meter.state().in_flight -= 1;
        self.meter.changed.notify_all();
    }
}

impl fmt::Display for BudgetSpent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stopped at the budget: {}. Raise it and run again to go on", self.0)
    }
}

impl std::error::Error for BudgetSpent {}
