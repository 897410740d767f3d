//! Reads a topic in a consumer group.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};

use super::member::{Member, numbers};
use super::{Settings, TIMEOUT, Topic};
use crate::pipeline::Feed;
use crate::source::{Batch, MAX_RECORD_BYTES, Place, Raw, Source, Unreadable};
use crate::telemetry::{self, Event, metrics};

const POLL: Duration = Duration::from_millis(100);
/// Pausing throws away what was fetched ahead, so a short wait for room goes without polling.
const PAUSE_AFTER: Duration = Duration::from_secs(2);
/// Doubled each time, since a group may also have more hosts than partitions.
const REJOIN_AFTER: Duration = Duration::from_secs(25);
const LAG_EVERY: Duration = Duration::from_secs(3);

pub struct TopicSource {
    topic: Topic,
    consumer: BaseConsumer<Member>,
    until_idle: bool,
}

/// Messages that were polled and are not yet in the pipeline.
#[derive(Default)]
struct Pending {
    messages: Vec<Polled>,
    bytes: usize,
}

struct Polled {
    partition: i32,
    offset: i64,
    bytes: usize,
    /// A tombstone is no record.
    item: Option<(Place, Raw)>,
}

impl TopicSource {
    pub fn new(topic: &Topic, group: &str, settings: &Settings, until_idle: bool) -> Result<Self> {
        let defaults = [
            ("group.id", group),
            ("auto.offset.reset", "earliest"),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("session.timeout.ms", "15000"),
            ("heartbeat.interval.ms", "1500"),
            ("fetch.wait.max.ms", "200"),
            ("queued.max.messages.kbytes", "16384"),
            ("fetch.queue.backoff.ms", "20"),
        ];
        let fixed = [
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
        ];
        topic
            .find(settings)?
            .with_context(|| format!("there is no topic {topic}; `sangam publish` creates one"))?;
        let consumer = topic
            .config(&defaults, settings, &fixed)
            .create_with_context(Member::new(&topic.name))?;
        log::info!(
            "reading {topic} in group {}",
            settings.get("group.id").map_or(group, String::as_str)
        );
        Ok(Self { topic: topic.clone(), consumer, until_idle })
    }

    /// Whether a message came.
    fn poll(&self, pending: &mut Pending, timeout: Duration) -> Result<bool> {
        let (member, polled) = (self.consumer.context(), self.consumer.poll(timeout));
        for revoked in member.revoked.lock().expect("no panic").drain(..) {
            pending.messages.retain(|message| message.partition != revoked);
        }
        match polled {
            Some(Ok(message)) => {
                member.at_end.lock().expect("no panic").remove(&message.partition());
                let (partition, offset) = (message.partition(), message.offset());
                let bytes = message.payload_len().max(128);
                pending.messages.push(Polled {
                    partition,
                    offset,
                    bytes,
                    item: self.item(&message),
                });
                pending.bytes += bytes;
                return Ok(true);
            }
            Some(Err(KafkaError::PartitionEOF(partition))) => {
                _ = member.at_end.lock().expect("no panic").insert(partition)
            }
            Some(Err(
                error @ (KafkaError::MessageConsumptionFatal(_)
                | KafkaError::MessageConsumption(
                    RDKafkaErrorCode::TopicAuthorizationFailed
                    | RDKafkaErrorCode::GroupAuthorizationFailed,
                )),
            )) => bail!("reading {}: {error}", self.topic),
            Some(Err(error)) => member.trouble.report(&error),
            None => {}
        }
        Ok(false)
    }

    fn item(&self, message: &BorrowedMessage) -> Option<(Place, Raw)> {
        let raw = match message.payload()? {
            payload if payload.len() > MAX_RECORD_BYTES => {
                Raw::Unreadable(Unreadable::too_large(payload))
            }
            payload => Raw::Json(payload.to_vec()),
        };
        let millis = message.timestamp().to_millis().and_then(|millis| millis.try_into().ok());
        let published = millis.map_or_else(SystemTime::now, |millis| {
            SystemTime::UNIX_EPOCH + Duration::from_millis(millis)
        });
        let name = format!("{}[{}]", self.topic, message.partition()).into();
        let event = Event::of_message(published, &trace_headers(message));
        Some((
            Place { name, file: None, rereads: 0, number: Some(message.offset() as u64), event },
            raw,
        ))
    }

    /// Waits until the pipeline has room. Polling goes on, or the group would drop this member.
    fn wait_for_room(&self, feed: &Feed, pending: &mut Pending) -> Result<()> {
        let (member, start, mut paused) = (self.consumer.context(), Instant::now(), false);
        while !(feed.has_room() && member.offsets().has_room(feed.workers + 1)) && feed.is_open() {
            if start.elapsed() < PAUSE_AFTER {
                std::thread::sleep(Duration::from_millis(2));
            } else {
                // Again each time, for partitions that were assigned since.
                self.consumer.pause(&self.consumer.assignment()?)?;
                paused = true;
                self.poll(pending, POLL)?;
                member.commit(&self.consumer);
            }
        }
        if paused {
            self.consumer.resume(&self.consumer.assignment()?)?;
        }
        Ok(())
    }

    fn send(&self, feed: &Feed, Pending { messages, .. }: Pending) {
        let (member, mut batch) = (self.consumer.context().clone(), Batch::default());
        let ends = messages.iter().map(|message| (message.partition, message.offset + 1)).collect();
        member.offsets().send(
            ends,
            messages.iter().map(|message| message.bytes).sum(),
            Instant::now(),
        );
        batch.items.extend(messages.into_iter().filter_map(|message| message.item));
        batch.receipt.then = Some(Box::new(move || {
            member.offsets().redeem(Instant::now());
            Ok(())
        }));
        feed.send(batch);
    }

    /// Whether the whole group has dealt with all that the topic holds.
    fn caught_up(&self) -> Result<bool> {
        let member = self.consumer.context();
        if !member.offsets().is_idle() || !member.commit(&self.consumer) {
            return Ok(false);
        }
        let mut others =
            self.topic.partitions(self.consumer.client(), TIMEOUT)?.unwrap_or_default();
        others.retain(|partition| !member.at_end.lock().expect("no panic").contains(partition));
        Ok(member.lag(&self.consumer, others, TIMEOUT)? == 0)
    }

    fn read(&self, feed: &Feed) -> Result<()> {
        self.consumer.subscribe(&[&self.topic.name])?;
        let (member, mut last_look) = (self.consumer.context(), Instant::now());
        let mut unassigned = (Instant::now(), REJOIN_AFTER);
        while feed.is_open() {
            self.rejoin_if_idle(&mut unassigned)?;
            let (mut pending, mut timeout) = (Pending::default(), POLL);
            let full = feed.batch_bytes.min(member.offsets().window / (feed.workers + 1)).max(1);
            while pending.bytes < full && self.poll(&mut pending, timeout)? {
                timeout = Duration::from_millis(1);
            }
            if !pending.messages.is_empty() {
                self.wait_for_room(feed, &mut pending)?;
                self.send(feed, pending);
            } else if self.until_idle && last_look.elapsed() > 3 * POLL {
                match self.caught_up() {
                    Ok(true) => break,
                    Ok(false) => {}
                    Err(error) => member.trouble.report(&format!("{error:#}")),
                }
                last_look = Instant::now();
            }
            member.commit(&self.consumer);
        }
        Ok(())
    }

    /// If a group's leader dies in a rebalance, Tansu can settle on an assignment of nothing.
    fn rejoin_if_idle(&self, (since, patience): &mut (Instant, Duration)) -> Result<()> {
        if self.consumer.assignment()?.count() > 0 {
            (*since, *patience) = (Instant::now(), REJOIN_AFTER);
        } else if since.elapsed() > *patience {
            log::info!("this host has no partition of {}, and asks again", self.topic);
            self.consumer.unsubscribe();
            self.consumer.subscribe(&[&self.topic.name])?;
            (*since, *patience) = (Instant::now(), 2 * *patience);
        }
        Ok(())
    }

    /// Asks the broker, since a paused partition brings no news of its end.
    fn watch_lag(&self, ended: &Receiver<()>) {
        let mut _away = None;
        while ended.recv_timeout(LAG_EVERY) == Err(RecvTimeoutError::Timeout) {
            let lag = || {
                self.topic.partitions(self.consumer.client(), LAG_EVERY)?;
                self.consumer.context().lag(
                    &self.consumer,
                    numbers(&self.consumer.assignment()?),
                    LAG_EVERY,
                )
            };
            _away = lag()
                .map(|lag| metrics::set_lag(&self.topic.name, lag))
                .map_err(|_| metrics::BrokerAway::new())
                .err();
        }
    }
}

impl Source for TopicSource {
    fn run(self: Box<Self>, feed: &Feed) -> Result<()> {
        let (reading, ended) = bounded(0);
        std::thread::scope(|scope| {
            let _reading = reading;
            if telemetry::is_measuring() {
                scope.spawn(|| self.watch_lag(&ended));
            }
            let (outcome, member) = (self.read(feed), self.consumer.context());
            member.commit(&self.consumer);
            member.leaving.store(true, Ordering::SeqCst);
            outcome
        })
    }

    /// A member that doesn't leave keeps its partitions from the next run until its session expires.
    fn takes_leave(&self) -> bool {
        true
    }
}

fn trace_headers(message: &BorrowedMessage) -> HashMap<String, String> {
    // rdkafka panics on a header whose name is not UTF-8, and any producer can write one.
    let read = std::panic::AssertUnwindSafe(|| {
        let all = message.headers().into_iter().flat_map(Headers::iter);
        let ours = all.filter(|header| ["traceparent", "tracestate"].contains(&header.key));
        ours.filter_map(|header| {
            Some((header.key.into(), str::from_utf8(header.value?).ok()?.into()))
        })
        .collect()
    });
    std::panic::catch_unwind(read).unwrap_or_default()
}
