"""Publishes saved pages as crawl events: publish.py BROKER TOPIC PAGE.html..."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from confluent_kafka import KafkaError, KafkaException, Message, Producer


class Publisher:
    """The topic must exist, unless the broker makes topics unasked."""

    def __init__(self, broker: str, topic: str) -> None:
        settings = {"bootstrap.servers": broker, "acks": "all", "compression.type": "zstd"}
        self.producer, self.topic = Producer(settings), topic

    def publish(self, url: str, html: str) -> None:
        event = {"url": url, "html": html, "fetched_at": datetime.now(UTC).isoformat()}
        value = json.dumps(event, ensure_ascii=False)
        # With the URL as key, a page's versions go to one host.
        self.producer.produce(self.topic, value, key=url, on_delivery=self.check)
        self.producer.poll(0)

    def close(self) -> None:
        self.producer.flush()

    @staticmethod
    def check(error: KafkaError | None, _: Message) -> None:
        if error:
            raise KafkaException(error)


if __name__ == "__main__":
    publisher = Publisher(*sys.argv[1:3])
    for page in map(Path, sys.argv[3:]):
        publisher.publish(page.resolve().as_uri(), page.read_text(encoding="utf-8"))
    publisher.close()
