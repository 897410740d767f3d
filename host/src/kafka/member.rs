//! A host's membership in a consumer group: its commits, its lag, and handing partitions over.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::Trouble;
use super::offsets::Offsets;
use crate::signals;

/// What is not done by then is done again by the partition's new owner, which changes nothing.
const DRAIN: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Member {
    topic: String,
    offsets: Mutex<Offsets>,
    /// Partitions of ours that have been read to their end.
    pub at_end: Mutex<BTreeSet<i32>>,
    /// Since the reader last looked.
    pub revoked: Mutex<Vec<i32>>,
    /// The run is over, so what is in flight will never be done.
    pub leaving: AtomicBool,
    pub trouble: Trouble,
}

impl Member {
    pub fn new(topic: &str) -> Self {
        Self { topic: topic.to_owned(), ..Self::default() }
    }

    pub fn offsets(&self) -> MutexGuard<'_, Offsets> {
        self.offsets.lock().expect("no panic")
    }

    /// Commits what is durable. False if that must be tried again.
    pub fn commit(&self, consumer: &BaseConsumer<Self>) -> bool {
        let durable = self.offsets().uncommitted();
        let attempt = || {
            let mut list = TopicPartitionList::new();
            for (partition, offset) in &durable {
                list.add_partition_offset(&self.topic, *partition, Offset::Offset(*offset))?;
            }
            if durable.is_empty() { Ok(()) } else { consumer.commit(&list, CommitMode::Sync) }
        };
        let outcome = attempt();
        match &outcome {
            Ok(()) => self.offsets().note_committed(&durable),
            Err(KafkaError::ConsumerCommit(RDKafkaErrorCode::RebalanceInProgress)) => {}
            Err(error) => self.trouble.report(error),
        }
        outcome.is_ok()
    }

    /// How many messages of `partitions` the group has not committed.
    pub fn lag(
        &self,
        consumer: &BaseConsumer<Self>,
        partitions: impl IntoIterator<Item = i32>,
        timeout: Duration,
    ) -> Result<i64> {
        let (mut list, mut lag) = (TopicPartitionList::new(), 0);
        partitions.into_iter().for_each(|partition| _ = list.add_partition(&self.topic, partition));
        if list.count() > 0 {
            for committed in consumer.committed_offsets(list, timeout)?.elements() {
                let (low, high) =
                    consumer.fetch_watermarks(&self.topic, committed.partition(), timeout)?;
                lag += (high - committed.offset().to_raw().unwrap_or(low).max(low)).max(0);
            }
        }
        Ok(lag)
    }
}

pub fn numbers(list: &TopicPartitionList) -> Vec<i32> {
    list.elements().iter().map(|element| element.partition()).collect()
}

impl ClientContext for Member {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::PartitionEOF) {
            self.trouble.report(&reason);
        }
    }
}

impl ConsumerContext for Member {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let Rebalance::Revoke(partitions) = rebalance else { return };
        let (partitions, start) = (numbers(partitions), Instant::now());
        if !consumer.assignment_lost() && !self.leaving.load(Ordering::SeqCst) {
            while partitions.iter().any(|partition| self.offsets().is_working_on(*partition))
                && start.elapsed() < DRAIN
                && !signals::stop_requested()
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            self.commit(consumer);
            log::debug!(
                "handed over partitions {partitions:?} of {} in {:.1?}",
                self.topic,
                start.elapsed()
            );
        }
        for partition in &partitions {
            self.offsets().revoke(*partition);
            self.at_end.lock().expect("no panic").remove(partition);
        }
        self.revoked.lock().expect("no panic").extend(partitions);
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        match rebalance {
            Rebalance::Assign(partitions) if partitions.count() > 0 => {
                log::info!("took on partitions {:?} of {}", numbers(partitions), self.topic);
                // A partition stays paused across a revocation, and might never be resumed.
                _ = consumer.resume(partitions);
            }
            Rebalance::Error(error) => self.trouble.report(error),
            _ => {}
        }
    }
}
