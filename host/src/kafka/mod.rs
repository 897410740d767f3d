//! Kafka, through rdkafka. No other module imports it.

mod consumer;
mod member;
mod offsets;
mod probe;
mod producer;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
pub use consumer::TopicSource;
pub use producer::{Message, TopicWriter};
use rdkafka::client::Client;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext};

/// How long a broker has to answer at the start. Later outages are waited out.
const TIMEOUT: Duration = Duration::from_secs(10);

/// librdkafka's own settings, passed through.
pub type Settings = BTreeMap<String, String>;

/// From `kafka://HOST:PORT[,HOST:PORT]/TOPIC`.
#[derive(Debug, Clone, PartialEq)]
pub struct Topic {
    brokers: String,
    name: String,
}

impl Topic {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `defaults` may be overridden by the user's `settings`, and `fixed` may not.
    fn config(
        &self,
        defaults: &[(&str, &str)],
        settings: &Settings,
        fixed: &[(&str, &str)],
    ) -> ClientConfig {
        let mut config = ClientConfig::new();
        let common = [
            ("bootstrap.servers", self.brokers.as_str()),
            ("client.id", "sangam"),
            ("enable.metrics.push", "false"),
        ];
        let settings = settings.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        for (key, value) in common
            .into_iter()
            .chain(defaults.iter().copied())
            .chain(settings)
            .chain(fixed.iter().copied())
        {
            config.set(key, value);
        }
        config
    }

    /// Its partitions; `None` if the broker has no such topic.
    fn partitions<C: ClientContext>(
        &self,
        client: &Client<C>,
        timeout: Duration,
    ) -> Result<Option<Vec<i32>>> {
        let metadata = client
            .fetch_metadata(Some(&self.name), timeout)
            .with_context(|| format!("no Kafka broker answers at {}", self.brokers))?;
        let Some(topic) = metadata.topics().first() else { return Ok(None) };
        match topic.error().map(RDKafkaErrorCode::from) {
            None | Some(RDKafkaErrorCode::LeaderNotAvailable) => {
                Ok(Some(topic.partitions().iter().map(|partition| partition.id()).collect()))
            }
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(None),
            Some(error) => bail!("the broker refuses {self}: {error}"),
        }
    }
}

/// Why librdkafka refuses a setting, if it does.
pub fn refusal(key: &str, value: &str) -> Option<String> {
    ClientConfig::new().set(key, value).create_native_config().err().map(describe)
}

fn describe(error: KafkaError) -> String {
    match error {
        // The error's own text repeats the value, which may be a password.
        KafkaError::ClientConfig(_, description, ..) => description,
        error => error.to_string(),
    }
}

/// Tells the user of connection trouble, which librdkafka reports many times a second.
#[derive(Default)]
struct Trouble(Mutex<Option<Instant>>);

impl Trouble {
    fn report(&self, reason: &dyn fmt::Display) {
        let mut last = self.0.lock().expect("no panic");
        if last.is_none_or(|last| last.elapsed() > Duration::from_secs(15)) {
            *last = Some(Instant::now());
            log::warn!("Kafka: {reason}; trying again");
        }
    }
}

impl std::str::FromStr for Topic {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> Result<Self> {
        ensure!(
            !url.contains('@'),
            "a topic's URL takes no credentials; give them with --kafka-config, or as `kafka` settings in a pipeline"
        );
        let parts = url
            .strip_prefix("kafka://")
            .and_then(|rest| rest.trim_end_matches('/').split_once('/'));
        let (brokers, name) = parts
            .filter(|(brokers, _)| !brokers.is_empty())
            .with_context(|| format!("{url} is not of the form kafka://HOST:PORT/TOPIC"))?;
        ensure!(
            name.chars().all(|char| char.is_ascii_alphanumeric() || "._-".contains(char)),
            "the topic name {name:?} may have letters, digits, ., _ and - only"
        );
        Ok(Self { brokers: brokers.to_owned(), name: name.to_owned() })
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kafka://{}/{}", self.brokers, self.name)
    }
}
