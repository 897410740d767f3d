//! Indexes and compacts embedded shards in the background, since a large merge takes minutes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::INDEXING_THRESHOLD_KB;
use super::embedded::Shard;

/// How many values of vectors a shard takes while the optimizer is busy: a quarter of a segment.
const MAX_BACKLOG: usize = INDEXING_THRESHOLD_KB * 1024 / size_of::<u16>() / 4;

#[derive(Default)]
pub struct Optimizer(Mutex<Option<JoinHandle<()>>>);

impl Optimizer {
    /// Does nothing while the last round runs.
    pub fn start(&self, shards: Vec<Arc<Shard>>) {
        let mut round = self.0.lock().expect("no panic");
        if round.as_ref().is_none_or(JoinHandle::is_finished) {
            *round = Some(thread::spawn(move || shards.iter().for_each(|shard| optimize(shard))));
        }
    }

    /// Holds a writer back while too much waits to be indexed. Qdrant builds graphs at a low
    /// priority, and each search reads all that has none. So on a busy machine searches would take
    /// ever more of the time that indexing needs.
    pub fn keep_pace(&self, backlog: &AtomicUsize) {
        let is_busy =
            || self.0.lock().expect("no panic").as_ref().is_some_and(|round| !round.is_finished());
        while backlog.load(Ordering::SeqCst) > MAX_BACKLOG && is_busy() {
            thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn finish(&self) {
        if let Some(round) = self.0.lock().expect("no panic").take() {
            _ = round.join();
        }
    }
}

fn optimize(shard: &Shard) {
    shard.backlog.store(0, Ordering::SeqCst);
    if shard.unoptimized.swap(false, Ordering::SeqCst)
        && let Err(error) = shard.edge.optimize()
    {
        shard.unoptimized.store(true, Ordering::SeqCst);
        let path = shard.edge.path().display();
        log::warn!("indexing {path} failed and will be tried again: {error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_waits_only_for_a_large_backlog() {
        let (go_on, gate) = std::sync::mpsc::channel::<()>();
        let has_ended = Arc::new(Mutex::new(false));
        let ends = has_ended.clone();
        let optimizer = Optimizer(Mutex::new(Some(thread::spawn(move || {
            _ = gate.recv();
            thread::sleep(Duration::from_millis(50));
            *ends.lock().unwrap() = true;
        }))));
        optimizer.keep_pace(&MAX_BACKLOG.into());
        drop(go_on);
        optimizer.keep_pace(&(MAX_BACKLOG + 1).into());
        assert!(*has_ended.lock().unwrap());
    }
}
