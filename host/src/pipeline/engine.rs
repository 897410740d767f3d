//! The threads of a run.
//!
//! ```text
//! sources --batches--> workers (all stages) --in order--> preparer --groups--> committer
//! ```
//!
//! A batch takes a ticket before it goes to the workers. The tickets' queue bounds all that is in
//! flight, and restores the order. The committer redeems a batch's receipt only after the sinks and
//! the rejects are durable, so a run may end at any point and lose nothing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError, SendTimeoutError, Sender, bounded, unbounded};
use sangam_store::Reject;

use super::graph::{Entry, Graph, Routed, Worker};
use super::{Item, Ledger};
use crate::report::Report;
use crate::signals;
use crate::sink::{Commit, Sink};
use crate::source::{Batch, Place, Raw, Receipt, Source};
use crate::telemetry::{Step, metrics};

/// How soon a waiting thread notices that the run is ending.
const PATIENCE: Duration = Duration::from_millis(100);
const TICKETS_PER_WORKER: usize = 32;
const MAX_GROUP_BATCHES: usize = 256;

pub struct Engine {
    pub name: Arc<str>,
    /// Replaced on a reload; each worker takes it up with its next batch.
    pub graph: Arc<RwLock<Arc<Graph>>>,
    pub workers: usize,
    pub batch_bytes: usize,
    /// In the graph's order, with their names.
    pub sinks: Vec<(String, Box<dyn Sink>)>,
    /// Without one, rejects are logged and nothing resumes.
    pub ledger: Option<Arc<Ledger>>,
    pub report: Arc<Report>,
}

/// A source's way into the pipeline.
pub struct Feed {
    pub workers: usize,
    /// From this size on, a batch is full.
    pub batch_bytes: usize,
    pipeline: Arc<str>,
    entry: Entry,
    jobs: Sender<Job>,
    tickets: Sender<Ticket>,
    closed: Arc<AtomicBool>,
}

struct Job {
    entry: Entry,
    items: Vec<(Place, Raw)>,
    waiting: Step,
    done: Sender<Result<Routed>>,
}

struct Ticket {
    done: Receiver<Result<Routed>>,
    receipt: Receipt,
}

#[derive(Default)]
struct Group<'a> {
    read: usize,
    /// The sink's index, its number of records, and its second step.
    commits: Vec<(usize, usize, Commit<'a>)>,
    rejects: Vec<Reject>,
    steps: Vec<Step>,
    receipts: Vec<Receipt>,
}

impl Feed {
    /// Waits for room. False if the run is ending, and the batch was dropped.
    pub fn send(&self, batch: Batch) -> bool {
        self.send_to(self.entry.clone(), batch)
    }

    /// Like [`Self::send`], but at another `entry`.
    pub fn send_to(&self, entry: Entry, mut batch: Batch) -> bool {
        for (Place { name, number, event, .. }, _) in &mut batch.items {
            event.enter(&self.pipeline, || Place::new(name.clone(), *number).to_string());
        }
        let (Entry::After(node) | Entry::Into(node)) = &self.entry;
        let waiting = Step::begin(node, batch.items.iter().map(|(place, _)| &place.event));
        let (done, wait) = bounded(1);
        let mut ticket = Ticket { done: wait, receipt: batch.receipt };
        while self.is_open() {
            match self.tickets.send_timeout(ticket, PATIENCE) {
                Ok(()) => {
                    return self
                        .jobs
                        .send(Job { entry, items: batch.items, waiting, done })
                        .is_ok();
                }
                Err(SendTimeoutError::Timeout(back)) => ticket = back,
                Err(SendTimeoutError::Disconnected(_)) => break,
            }
        }
        false
    }

    pub fn has_room(&self) -> bool {
        !self.tickets.is_full()
    }

    pub fn is_open(&self) -> bool {
        !self.closed.load(Ordering::SeqCst)
    }
}

impl Engine {
    /// Runs until the sources end, a signal comes, or something fails.
    pub fn run(&self, sources: Vec<(String, Box<dyn Source>)>) -> Result<()> {
        let closed = Arc::new(AtomicBool::new(false));
        let (jobs, queue) = unbounded::<Job>();
        let (tickets, line) = bounded(TICKETS_PER_WORKER * self.workers);
        // Sources and workers are never joined: they may be stuck in a read of stdin or in a slow
        // plugin, and nothing that they hold is durable yet.
        let (leaving, left) = bounded::<()>(0);
        for (name, source) in sources {
            let feed = Feed {
                workers: self.workers,
                batch_bytes: self.batch_bytes,
                pipeline: self.name.clone(),
                entry: Entry::After(name.as_str().into()),
                jobs: jobs.clone(),
                tickets: tickets.clone(),
                closed: closed.clone(),
            };
            let leaving = source.takes_leave().then(|| leaving.clone());
            thread::spawn(move || {
                // In this order, so that the feed is dropped first.
                let _leaving = leaving;
                let feed = feed;
                let outcome =
                    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| source.run(&feed)));
                if let Err(error) =
                    outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("source {name} crashed")))
                {
                    let (done, wait) = bounded(1);
                    _ = done.send(Err(error));
                    _ = feed.tickets.send(Ticket { done: wait, receipt: Receipt::default() });
                }
            });
        }
        drop((jobs, tickets, leaving));
        for _ in 0..self.workers {
            let (queue, graph, closed) = (queue.clone(), self.graph.clone(), closed.clone());
            thread::spawn(move || {
                let current = || graph.read().expect("no panic").clone();
                let mut worker = Worker::new(current());
                for job in queue.iter().take_while(|_| !closed.load(Ordering::SeqCst)) {
                    if !Arc::ptr_eq(&worker.graph, &current()) {
                        worker = Worker::new(current());
                    }
                    job.waiting.finish();
                    _ = job.done.send(worker.run(&job.entry, job.items));
                }
            });
        }
        drop(queue);

        let (groups, prepared) = bounded(0);
        let outcome = thread::scope(|scope| {
            let committer =
                scope.spawn(|| prepared.into_iter().try_for_each(|group| self.commit(group)));
            let preparing = self
                .prepare(&line, &groups, &|| signals::stop_requested() || committer.is_finished());
            drop(groups);
            committer.join().expect("no panic").and(preparing)
        });
        drop(line);
        closed.store(true, Ordering::SeqCst);
        _ = left.recv_timeout(Duration::from_secs(5));
        outcome
    }

    /// Gathers as many finished batches as are ready, up to what the sinks can take at once.
    fn prepare<'a>(
        &'a self,
        line: &Receiver<Ticket>,
        groups: &Sender<Group<'a>>,
        ending: &dyn Fn() -> bool,
    ) -> Result<()> {
        let mut ticket = None;
        while !ending() {
            let mut group = Group::default();
            let mut outputs: Vec<Vec<Item>> = vec![Vec::new(); self.sinks.len()];
            let (mut load, mut end) = (0.0, None);
            while load < 1.0 && group.receipts.len() < MAX_GROUP_BATCHES && end.is_none() {
                // With some work for a sink in hand, a short wait for more pays.
                let wait = match (group.receipts.is_empty(), load > 0.0) {
                    (true, _) => PATIENCE,
                    (false, true) => Duration::from_millis(20),
                    (false, false) => Duration::ZERO,
                };
                match ticket.take().map_or_else(|| line.recv_timeout(wait), Ok) {
                    Err(RecvTimeoutError::Timeout) => break,
                    Err(RecvTimeoutError::Disconnected) => end = Some(Ok(())),
                    Ok(next) => match next.done.recv_timeout(wait) {
                        Err(RecvTimeoutError::Timeout) => {
                            ticket = Some(next);
                            break;
                        }
                        Err(RecvTimeoutError::Disconnected) => {
                            end = Some(Err(anyhow::anyhow!("a worker crashed")))
                        }
                        Ok(Err(error)) => end = Some(Err(error)),
                        Ok(Ok(routed)) => {
                            for (((_, sink), all), items) in
                                self.sinks.iter().zip(&mut outputs).zip(routed.outputs)
                            {
                                load += sink.load(&items);
                                all.extend(items);
                            }
                            group.read += routed.read;
                            group.rejects.extend(routed.rejects);
                            group.steps.extend(routed.steps);
                            group.receipts.push(next.receipt);
                        }
                    },
                }
            }
            for (index, items) in
                outputs.into_iter().enumerate().filter(|(_, items)| !items.is_empty())
            {
                group.commits.push((index, items.len(), self.sinks[index].1.prepare(items)?));
            }
            if !group.receipts.is_empty() && groups.send(group).is_err() {
                break;
            }
            if let Some(end) = end {
                return end;
            }
        }
        Ok(())
    }

    fn commit(&self, group: Group) -> Result<()> {
        let Group { read, commits, mut rejects, steps, receipts } = group;
        let mut notes = BTreeMap::new();
        for (index, count, commit) in commits {
            let (name, committed) = (&self.sinks[index].0, commit()?);
            *self.report.tally().written.entry(name.clone()).or_default() +=
                count - committed.refused.len();
            rejects.extend(committed.refused.iter().map(|(item, why)| item.reject(name, why)));
            notes.extend(committed.note);
        }
        steps.into_iter().for_each(Step::finish);
        let (saved, redeem): (Vec<_>, Vec<_>) =
            receipts.into_iter().map(|receipt| (receipt.note, receipt.then)).unzip();
        notes.extend(saved.into_iter().flatten());
        match &self.ledger {
            Some(ledger) => {
                let now = jiff::Timestamp::now().as_microsecond();
                rejects.iter_mut().for_each(|reject| {
                    (reject.pipeline, reject.at) = (ledger.pipeline.clone(), now)
                });
                ledger.store.add_rejects(&rejects)?;
                ledger.save(&Vec::from_iter(notes))?;
            }
            None => {
                let told = rejects
                    .iter()
                    .filter(|reject| !reject.detail.contains(crate::endpoint::DRY_RUN));
                told.for_each(|reject| log::warn!("{}", describe(reject)))
            }
        }
        {
            let mut tally = self.report.tally();
            tally.read += read;
            for reject in &rejects {
                metrics::count_reject(reject);
                tally.count_reject(&reject.stage, &reject.reason, reject.lang);
                if reject.kind.is_none() || reject.reason == super::graph::PLUGIN_FAILED {
                    tally.faults += 1;
                    tally.first_fault.get_or_insert_with(|| describe(reject));
                }
            }
        }
        redeem.into_iter().flatten().try_for_each(|redeem| redeem())
    }
}

fn describe(reject: &Reject) -> String {
    let detail =
        if reject.detail.is_empty() { String::new() } else { format!(": {}", reject.detail) };
    format!("{}: {}{detail}", reject.source, reject.reason)
}
