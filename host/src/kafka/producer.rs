//! Writes to a topic, and waits until the broker has every message.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rdkafka::ClientContext;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::Header;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};

use super::{Settings, TIMEOUT, Topic, Trouble};
use crate::telemetry::metrics::BrokerAway;

/// Of a topic that we create: how many hosts can share it.
const PARTITIONS: i32 = 6;

pub struct TopicWriter {
    topic: Topic,
    producer: BaseProducer<Deliveries>,
    made_topic: bool,
}

pub struct Message {
    pub key: Option<String>,
    /// `None` is a tombstone.
    pub value: Option<String>,
    pub headers: HashMap<String, String>,
}

#[derive(Default)]
struct Deliveries {
    failures: Mutex<Vec<(usize, KafkaError)>>,
    trouble: Trouble,
}

impl TopicWriter {
    /// Creates the topic if it is missing; `compacted` says how.
    pub fn new(topic: &Topic, settings: &Settings, compacted: bool) -> Result<Self> {
        let made_topic = topic.find(settings)?.is_none();
        if made_topic {
            let admin: AdminClient<DefaultClientContext> =
                topic.config(&[], settings, &[]).create()?;
            let new = NewTopic::new(&topic.name, PARTITIONS, TopicReplication::Fixed(-1));
            let new = new.set("cleanup.policy", if compacted { "compact" } else { "delete" });
            let request = admin.create_topics(
                [&new],
                &AdminOptions::new()
                    .request_timeout(Some(TIMEOUT))
                    .operation_timeout(Some(TIMEOUT)),
            );
            match tokio::runtime::Builder::new_current_thread().build()?.block_on(request)?.pop() {
                Some(Err((_, code))) if code != RDKafkaErrorCode::TopicAlreadyExists => {
                    bail!("{topic} is missing and can't be created: {code}")
                }
                _ => log::info!("created {topic}"),
            }
        }
        // The broker judges size after compression, so the client's own limit is only ours.
        let limit = (2 * crate::source::MAX_RECORD_BYTES).to_string();
        let defaults = [
            ("enable.idempotence", "true"),
            ("compression.type", "zstd"),
            ("message.max.bytes", &limit),
            ("message.timeout.ms", "0"),
        ];
        let producer = topic
            .config(&defaults, settings, &[("acks", "all")])
            .create_with_context(Deliveries::default())?;
        Ok(Self { topic: topic.clone(), producer, made_topic })
    }

    pub fn topic(&self) -> &Topic {
        &self.topic
    }

    pub fn made_topic(&self) -> bool {
        self.made_topic
    }

    /// Returns the index of each message that the topic will never take, with the reason.
    pub fn write(&self, messages: &[Message]) -> Result<Vec<(usize, String)>> {
        let failures = self.send(messages, 0..messages.len())?;
        let mut refused = Vec::new();
        // The broker refuses whole batches, so each of their messages gets a try of its own.
        for (index, error) in failures {
            self.ensure_own_fault(error)?;
            for (index, error) in self.send(messages, index..index + 1)? {
                refused.push((
                    index,
                    format!("{} refuses it: {}", self.topic, self.ensure_own_fault(error)?),
                ));
            }
        }
        Ok(refused)
    }

    fn send(
        &self,
        messages: &[Message],
        range: std::ops::Range<usize>,
    ) -> Result<Vec<(usize, KafkaError)>> {
        let mut failures = Vec::new();
        for index in range {
            let mut record: BaseRecord<str, str, usize> =
                BaseRecord::with_opaque_to(&self.topic.name, index);
            (record.key, record.payload) =
                (messages[index].key.as_deref(), messages[index].value.as_deref());
            for (key, value) in &messages[index].headers {
                let headers = record.headers.take().unwrap_or_default();
                record.headers = Some(headers.insert(Header { key, value: Some(value) }));
            }
            while let Err((error, back)) = self.producer.send(record) {
                if error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                    failures.push((index, error));
                    break;
                }
                self.producer.poll(Duration::from_millis(20));
                record = back;
            }
        }
        let (start, mut away) = (Instant::now(), None);
        while self.producer.in_flight_count() > 0 {
            if start.elapsed() > TIMEOUT {
                away.get_or_insert_with(BrokerAway::new);
                self.producer
                    .context()
                    .trouble
                    .report(&format!("{} takes no messages", self.topic));
            }
            self.producer.poll(Duration::from_millis(1));
        }
        if let Some((_, reason)) = self.producer.client().fatal_error() {
            return Err(anyhow!(reason)).with_context(|| format!("writing to {}", self.topic));
        }
        failures.append(&mut self.producer.context().failures.lock().expect("no panic"));
        failures.sort_by_key(|(index, _)| *index);
        Ok(failures)
    }

    fn ensure_own_fault(&self, error: KafkaError) -> Result<RDKafkaErrorCode> {
        use RDKafkaErrorCode::{InvalidRecord, MessageBatchTooLarge, MessageSizeTooLarge};
        match error.rdkafka_error_code() {
            Some(code @ (MessageSizeTooLarge | MessageBatchTooLarge | InvalidRecord)) => Ok(code),
            _ => bail!("writing to {}: {error}", self.topic),
        }
    }
}

impl ClientContext for Deliveries {
    fn error(&self, _: KafkaError, reason: &str) {
        self.trouble.report(&reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        if let Err((error, _)) = result {
            self.failures.lock().expect("no panic").push((index, error.clone()));
        }
    }
}
