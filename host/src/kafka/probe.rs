//! The first contact with a broker, which tells a wrong address from a wrong password.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer, ProducerContext};

use super::{Settings, TIMEOUT, Topic, describe};

/// A request only times out. What went wrong comes as events.
#[derive(Default)]
struct Causes(Mutex<Vec<(Option<RDKafkaErrorCode>, String)>>);

impl Topic {
    /// Its partitions; `None` if the broker has no such topic.
    pub fn find(&self, settings: &Settings) -> Result<Option<Vec<i32>>> {
        let probe: BaseProducer<Causes> = self
            .config(&[("allow.auto.create.topics", "false")], settings, &[])
            .create_with_context(Causes::default())
            .map_err(|error| anyhow!("the Kafka settings don't work: {}", describe(error)))?;
        let (start, mut timeout, brokers) = (Instant::now(), Duration::from_secs(1), &self.brokers);
        loop {
            let error = match self.partitions(probe.client(), timeout) {
                Err(error) if error.is::<KafkaError>() => error,
                answer => return answer,
            };
            probe.poll(Duration::from_millis(100));
            let causes = probe.context().0.lock().expect("no panic");
            for (code, cause) in causes.iter() {
                match code {
                    Some(RDKafkaErrorCode::Authentication) => bail!(
                        "the Kafka broker at {brokers} refuses the login; check sasl.username, sasl.password and sasl.mechanism: {cause}"
                    ),
                    Some(RDKafkaErrorCode::SSL) => bail!(
                        "TLS with the Kafka broker at {brokers} fails; check security.protocol and ssl.ca.location: {cause}"
                    ),
                    _ => {}
                }
            }
            if start.elapsed() >= TIMEOUT {
                let Some((_, cause)) = causes.first() else { return Err(error) };
                bail!(
                    "no Kafka broker answers at {brokers}, or it needs another security.protocol: {cause}"
                );
            }
            timeout = (timeout * 2).min(TIMEOUT.saturating_sub(start.elapsed()));
        }
    }
}

impl ClientContext for Causes {
    fn error(&self, error: KafkaError, reason: &str) {
        self.0.lock().expect("no panic").push((error.rdkafka_error_code(), reason.to_owned()));
    }
}

impl ProducerContext for Causes {
    type DeliveryOpaque = ();

    fn delivery(&self, _: &DeliveryResult<'_>, (): ()) {}
}
