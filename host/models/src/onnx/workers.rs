//! The threads that run a model, each on a batch of its own, however many callers there are.

use std::cell::Cell;
use std::cmp::Reverse;
use std::fmt;

use anyhow::Result;
use rayon::iter::{ParallelBridge, ParallelIterator};
use rayon::{ThreadPool, ThreadPoolBuilder};

thread_local! {
    static HANDS: Cell<usize> = const { Cell::new(1) };
}

/// How many workers the batch on this thread may spread over: more than one for a lone query.
pub(super) fn hands() -> usize {
    HANDS.get()
}

pub struct Workers {
    pool: ThreadPool,
    pub cuda: bool,
}

impl Workers {
    pub fn new(cuda: bool) -> Result<Self> {
        // On a GPU, a second worker lays out the next batch while one runs.
        let count = if cuda { 2 } else { std::thread::available_parallelism()?.get() };
        Ok(Self { pool: ThreadPoolBuilder::new().num_threads(count).build()?, cuda })
    }

    pub fn count(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// What `work` gives for each of `items`, which it gets in batches whose sizes add up to about
    /// `budget`. Like sizes go together, and the largest first, so that workers finish together.
    pub fn run<T: Sync, U: Send>(
        &self,
        items: &[T],
        size: impl Fn(&T) -> usize,
        budget: usize,
        work: impl Fn(&[&T]) -> Result<Vec<U>> + Sync,
    ) -> Result<Vec<U>> {
        let mut order = Vec::from_iter(items.iter().enumerate());
        order.sort_by_key(|(_, item)| Reverse(size(item)));
        let total: usize = items.iter().map(&size).sum();
        let count = total.div_ceil(budget).max(1).next_multiple_of(self.count());
        let mut batches = vec![(Vec::new(), Vec::new()); count];
        let mut before = 0;
        for (index, item) in order {
            let (indexes, batch) = &mut batches[before * count / (total + 1)];
            indexes.push(index);
            batch.push(item);
            before += size(item);
        }
        batches.retain(|(_, batch)| !batch.is_empty());
        let hands = (self.count() / batches.len().max(1)).max(1);
        let batches = batches.into_iter().par_bridge();
        let run = |(indexes, batch): (Vec<usize>, Vec<&T>)| {
            HANDS.set(hands);
            Ok(Vec::from_iter(indexes.into_iter().zip(work(&batch)?)))
        };
        let done: Vec<_> = self.pool.install(|| batches.map(run).collect::<Result<_>>())?;
        let mut done = Vec::from_iter(done.into_iter().flatten());
        done.sort_unstable_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, output)| output).collect())
    }
}

impl fmt::Display for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.cuda { f.write_str("cuda") } else { write!(f, "cpu, {} threads", self.count()) }
    }
}
