//! Reads a topic in a consumer group.
//!
//! Receipts are redeemed in the order of reading, so the last redeemed offset of a partition is
//! always the end of a durable prefix. Work on a partition that was revoked meanwhile is finished but
//! not committed: its new owner repeats it, which changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};

use super::{Settings, TIMEOUT, Topic, Trouble};
use crate::pipeline::Feed;
use crate::source::{Batch, Place, Raw, Source};

const POLL: Duration = Duration::from_millis(100);
/// Pausing throws away what was fetched ahead, so a short wait for room goes without polling.
const PAUSE_AFTER: Duration = Duration::from_secs(2);

pub struct TopicSource {
    topic: Topic,
    consumer: Arc<BaseConsumer<Progress>>,
    until_idle: bool,
}

#[derive(Default)]
struct Progress {
    /// For each partition, the offset to commit, until it is.
    durable: Mutex<BTreeMap<i32, i64>>,
    /// Partitions of ours that have been read to their end.
    at_end: Mutex<BTreeSet<i32>>,
    batches_in_flight: AtomicUsize,
    trouble: Trouble,
}

#[derive(Default)]
struct Pending {
    batch: Batch,
    next_offsets: BTreeMap<i32, i64>,
}

impl TopicSource {
    pub fn new(topic: &Topic, group: &str, settings: &Settings, until_idle: bool) -> Result<Self> {
        let defaults = [
            ("group.id", group),
            ("auto.offset.reset", "earliest"),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("session.timeout.ms", "15000"),
            ("fetch.wait.max.ms", "200"),
            ("queued.max.messages.kbytes", "16384"),
            ("fetch.queue.backoff.ms", "20"),
        ];
        let fixed = [
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
        ];
        let consumer: BaseConsumer<_> =
            topic.config(&defaults, settings, &fixed).create_with_context(Progress::default())?;
        topic
            .partitions(consumer.client())?
            .with_context(|| format!("there is no topic {topic}; `sangam publish` creates one"))?;
        log::info!(
            "reading {topic} in group {}",
            settings.get("group.id").map_or(group, String::as_str)
        );
        Ok(Self { topic: topic.clone(), consumer: Arc::new(consumer), until_idle })
    }

    /// Whether a message came.
    fn poll(&self, pending: &mut Pending, timeout: Duration) -> Result<bool> {
        let progress = self.consumer.context();
        match self.consumer.poll(timeout) {
            Some(Ok(message)) => {
                progress.at_end.lock().expect("no panic").remove(&message.partition());
                pending.next_offsets.insert(message.partition(), message.offset() + 1);
                // A tombstone is no record.
                if let Some(payload) = message.payload() {
                    let place = Place {
                        name: format!("{}[{}]", self.topic, message.partition()).into(),
                        number: Some(message.offset() as u64),
                    };
                    pending.batch.push(place, Raw::Json(payload.to_vec()), payload.len());
                }
                return Ok(true);
            }
            Some(Err(KafkaError::PartitionEOF(partition))) => {
                _ = progress.at_end.lock().expect("no panic").insert(partition)
            }
            Some(Err(
                error @ (KafkaError::MessageConsumptionFatal(_)
                | KafkaError::MessageConsumption(
                    RDKafkaErrorCode::TopicAuthorizationFailed
                    | RDKafkaErrorCode::GroupAuthorizationFailed,
                )),
            )) => bail!("reading {}: {error}", self.topic),
            Some(Err(error)) => progress.trouble.report(&error),
            None => {}
        }
        Ok(false)
    }

    /// Waits until the pipeline has room. Polling goes on, or the group would drop this member.
    fn wait_for_room(&self, feed: &Feed, pending: &mut Pending) -> Result<()> {
        let start = Instant::now();
        let mut paused = false;
        while !feed.has_room() && feed.is_open() {
            if start.elapsed() < PAUSE_AFTER {
                std::thread::sleep(Duration::from_millis(2));
            } else {
                // Again each time, for partitions that were assigned since.
                self.consumer.pause(&self.consumer.assignment()?)?;
                paused = true;
                self.poll(pending, POLL)?;
            }
        }
        if paused {
            self.consumer.resume(&self.consumer.assignment()?)?;
        }
        Ok(())
    }

    /// Whether the whole group has dealt with all that the topic holds.
    fn caught_up(&self) -> Result<bool> {
        let progress = self.consumer.context();
        if progress.batches_in_flight.load(Ordering::SeqCst) > 0
            || !commit(&self.consumer, &self.topic)
        {
            return Ok(false);
        }
        let mut others = TopicPartitionList::new();
        for partition in self.topic.partitions(self.consumer.client())?.unwrap_or_default() {
            if !progress.at_end.lock().expect("no panic").contains(&partition) {
                others.add_partition(&self.topic.name, partition);
            }
        }
        if others.count() > 0 {
            for committed in self.consumer.committed_offsets(others, TIMEOUT)?.elements() {
                let (low, high) = self.consumer.fetch_watermarks(
                    &self.topic.name,
                    committed.partition(),
                    TIMEOUT,
                )?;
                if committed.offset().to_raw().unwrap_or(low).max(low) < high {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

impl Source for TopicSource {
    fn run(self: Box<Self>, feed: &Feed) -> Result<()> {
        self.consumer.subscribe(&[&self.topic.name])?;
        let mut last_look = Instant::now();
        while feed.is_open() {
            let mut pending = Pending::default();
            let mut timeout = POLL;
            while !pending.batch.is_full() && self.poll(&mut pending, timeout)? {
                timeout = Duration::from_millis(1);
            }
            if !pending.next_offsets.is_empty() {
                self.wait_for_room(feed, &mut pending)?;
                let (consumer, topic) = (self.consumer.clone(), self.topic.clone());
                consumer.context().batches_in_flight.fetch_add(1, Ordering::SeqCst);
                pending.batch.receipt.then = Some(Box::new(move || {
                    consumer
                        .context()
                        .durable
                        .lock()
                        .expect("no panic")
                        .extend(pending.next_offsets);
                    // With more receipts about to follow, the poll loop commits for them all.
                    if consumer.context().batches_in_flight.fetch_sub(1, Ordering::SeqCst) == 1 {
                        commit(&consumer, &topic);
                    }
                    Ok(())
                }));
                feed.send(pending.batch);
            } else if self.until_idle && last_look.elapsed() > 3 * POLL {
                match self.caught_up() {
                    Ok(true) => break,
                    Ok(false) => {}
                    Err(error) => self.consumer.context().trouble.report(&format!("{error:#}")),
                }
                last_look = Instant::now();
            }
            commit(&self.consumer, &self.topic);
        }
        commit(&self.consumer, &self.topic);
        Ok(())
    }

    /// A member that doesn't leave keeps its partitions from the next run until its session expires.
    fn takes_leave(&self) -> bool {
        true
    }
}

/// Commits what is durable and still ours. False if that must be tried again.
fn commit(consumer: &BaseConsumer<Progress>, topic: &Topic) -> bool {
    let mut durable = consumer.context().durable.lock().expect("no panic");
    let attempt = || {
        let (ours, mut offsets) = (consumer.assignment()?, TopicPartitionList::new());
        for (partition, offset) in durable
            .iter()
            .filter(|(partition, _)| ours.find_partition(&topic.name, **partition).is_some())
        {
            offsets.add_partition_offset(&topic.name, *partition, Offset::Offset(*offset))?;
        }
        if offsets.count() == 0 { Ok(()) } else { consumer.commit(&offsets, CommitMode::Sync) }
    };
    if !durable.is_empty() {
        match attempt() {
            Ok(()) => durable.clear(),
            Err(error) => consumer.context().trouble.report(&error),
        }
    }
    durable.is_empty()
}

impl ClientContext for Progress {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::PartitionEOF) {
            self.trouble.report(&reason);
        }
    }
}

impl ConsumerContext for Progress {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        match rebalance {
            // A partition stays paused across a revocation, and might never be resumed.
            Rebalance::Assign(partitions) => _ = consumer.resume(partitions),
            Rebalance::Revoke(partitions) => {
                let mut at_end = self.at_end.lock().expect("no panic");
                partitions
                    .elements()
                    .iter()
                    .for_each(|revoked| _ = at_end.remove(&revoked.partition()));
            }
            Rebalance::Error(error) => self.trouble.report(error),
        }
    }
}
