//! A real broker on a port of its own.

use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;
use tempfile::TempDir;

use super::{Running, eventually, free_port};

pub struct Broker {
    port: u16,
    dir: TempDir,
    process: Option<Running>,
    needs_login: bool,
}

impl Broker {
    pub fn start() -> Self {
        let (port, dir) = (free_port(), tempfile::tempdir().unwrap());
        let mut broker = Self { port, dir, process: None, needs_login: false };
        broker.resume();
        broker
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// All that `topic` holds, as any consumer sees it: each key with its JSON, or with `None`.
    pub fn messages(&self, topic: &str) -> Vec<(String, Option<Value>)> {
        let consumer: BaseConsumer = ClientConfig::new()
            .set("bootstrap.servers", self.address())
            .set("group.id", "test")
            .set("enable.partition.eof", "true")
            .create()
            .unwrap();
        let metadata = consumer.fetch_metadata(Some(topic), Duration::from_secs(60)).unwrap();
        let mut partitions = TopicPartitionList::new();
        for partition in metadata.topics()[0].partitions() {
            partitions.add_partition_offset(topic, partition.id(), Offset::Beginning).unwrap();
        }
        consumer.assign(&partitions).unwrap();
        let (mut messages, mut ended) = (Vec::new(), 0);
        while ended < partitions.count() {
            match consumer.poll(Duration::from_secs(60)).expect("the broker answers") {
                Err(KafkaError::PartitionEOF(_)) => ended += 1,
                message => {
                    let message = message.unwrap();
                    let key = String::from_utf8_lossy(message.key().unwrap_or_default());
                    let value = message.payload().map(|json| serde_json::from_slice(json).unwrap());
                    messages.push((key.into_owned(), value));
                }
            }
        }
        messages
    }

    /// As another producer would, with these settings.
    pub fn produce(&self, topic: &str, settings: (&str, &str), value: Option<&str>) {
        let producer: BaseProducer = ClientConfig::new()
            .set("bootstrap.servers", self.address())
            .set(settings.0, settings.1)
            .create()
            .unwrap();
        let record = BaseRecord { payload: value, ..BaseRecord::<str, str>::to(topic).key("key") };
        producer.send(record).map_err(|(error, _)| error).unwrap();
        producer.flush(Duration::from_secs(60)).unwrap();
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        std::thread::sleep(Duration::from_secs(2));
        self.resume();
    }

    /// From now on, it lets in only this user, by SCRAM-SHA-512.
    pub fn require_login(&mut self, user: &str, password: &str) {
        let url = format!("tcp://{}", self.address());
        let created = tansu().args(["user", "create", "--broker", &url, user, password]).output();
        assert!(created.unwrap().status.success());
        self.needs_login = true;
        self.restart();
    }

    pub fn resume(&mut self) {
        let (url, mut tansu) = (format!("tcp://{}", self.address()), tansu());
        // Its memory storage loses records.
        tansu
            .args(["broker", "--storage-engine", "sqlite://tansu.db"])
            .args(["--listener-url", &url, "--advertised-listener-url", &url])
            .args(self.needs_login.then_some("--authentication"));
        let process = Running::server(tansu, self.dir.path());
        self.process = Some(process.expect("`scripts/setup --broker` installs the broker"));
        eventually("the broker listens", || TcpStream::connect(self.address()).is_ok());
    }
}

fn tansu() -> Command {
    Command::new(sangam_models::tools_dir().unwrap().join("broker/bin/tansu"))
}
