#!/usr/bin/env python3
"""A host under a steady stream of pages, at random intervals with a fixed seed.

operations.py latency CRAWL.jsonl LANGS BROKER PAGES_A_SECOND
    From publishing a pair's later page until the feed has the pair at the default cut.
    The feed is written after the store, so the pair can be read by then.
operations.py soak CRAWL.jsonl LANGS BROKER PAGES_A_SECOND STORE MINUTES
    The host's own memory, while 100 URLs are crawled over and over with new content.
"""

import json
import random
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer

Record = dict[str, Any]
MODE, CRAWL, LANGS, BROKER, RATE, *REST = sys.argv[1:]
PAGES = [json.loads(line) for line in Path(CRAWL).read_text().split("\n") if line]
TOPIC, FEED = (f"kafka://{BROKER}/{MODE}-{name}" for name in ("crawl", "pairs"))


@contextmanager
def host(store: str) -> Iterator[int]:
    subprocess.run(["sangam", "publish", "/dev/null", "--to", TOPIC], check=True)
    options = ["--langs", LANGS, "--store", store, "--feed", FEED, "--metrics", "9464"]
    log = Path(f"{MODE}.log")
    with subprocess.Popen(["sangam", "mine", TOPIC, *options], stderr=log.open("w")) as process:
        try:
            while "took on" not in log.read_text() and process.poll() is None:
                time.sleep(0.2)
            yield process.pid
            time.sleep(10)
        finally:
            process.terminate()
    print(log.read_text().rpartition("stops at once")[2].strip())


def publish(pages: Iterable[Record]) -> Iterator[Record]:
    """Yields each page once it is handed to `sangam publish`."""
    rng, due = random.Random(1), time.time() + 2
    command = ["sangam", "publish", "-", "--to", TOPIC]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        for page in pages:
            due += rng.expovariate(float(RATE))
            time.sleep(max(0, due - time.time()))
            print(json.dumps(page), file=process.stdin, flush=True)
            yield page


def latency() -> None:
    with host("latency-store"):
        published = {page["url"]: time.time() for page in publish(PAGES)}
    feed = Consumer({"bootstrap.servers": BROKER, "group.id": "x", "auto.offset.reset": "earliest"})
    feed.subscribe(["latency-pairs"])
    delays: dict[bytes | None, float] = {}
    while (message := feed.poll(15)) is not None:
        pair = json.loads(message.value() or "null")
        if pair and pair["score"] >= 0.5:
            later = max(published[pair["src_url"]], published[pair["tgt_url"]])
            delays.setdefault(message.key(), message.timestamp()[1] / 1000 - later)
        else:
            delays.pop(message.key(), None)
    ranked = sorted(delays.values())
    shares = (f"p{p} {ranked[len(ranked) * p // 100]:.2f} s" for p in (50, 90, 95, 99))
    print(f"{len(ranked)} pairs:", ", ".join(shares))


def soak(store: str, minutes: str) -> None:
    def recrawls() -> Iterator[Record]:
        for number in count():
            if time.time() - start > 60 * int(minutes) + 10:
                return
            url, now = f"https://soak.example/{number % 100}", datetime.now(UTC).isoformat()
            yield PAGES[number % len(PAGES)] | {"url": url, "fetched_at": now}

    with host(store) as pid:
        start, shown = time.time(), 0
        for _ in publish(recrawls()):
            if (minute := int(time.time() - start) // 60) > shown:
                status, shown = Path(f"/proc/{pid}/status").read_text(), minute
                own = int(status.split("RssAnon:")[1].split()[0]) // 1024
                files = len(list(Path(f"/proc/{pid}/fd").iterdir()))
                print(f"minute {minute}: {own} MB, {files} open files", flush=True)


if __name__ == "__main__":
    latency() if MODE == "latency" else soak(*REST)
