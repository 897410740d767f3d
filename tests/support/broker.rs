//! A real broker on a port of its own.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;
use tempfile::TempDir;

use super::{Running, eventually};

pub struct Broker {
    port: u16,
    dir: TempDir,
    process: Option<Running>,
}

impl Broker {
    pub fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut broker = Self { port, dir: tempfile::tempdir().unwrap(), process: None };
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

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn resume(&mut self) {
        let (url, log) = (format!("tcp://{}", self.address()), self.dir.path().join("log"));
        let mut tansu = Command::new(sangam_models::tools_dir().unwrap().join("broker/bin/tansu"));
        // Its memory storage loses records.
        tansu.args([
            "broker",
            "--storage-engine",
            "sqlite://tansu.db",
            "--listener-url",
            &url,
            "--advertised-listener-url",
            &url,
        ]);
        let child = tansu
            .current_dir(self.dir.path())
            .stdout(File::create(&log).unwrap())
            .stderr(Stdio::null())
            .spawn();
        self.process = Some(Running {
            child: child.expect("`scripts/setup --broker` installs the broker"),
            log,
        });
        eventually("the broker listens", || TcpStream::connect(self.address()).is_ok());
    }
}
