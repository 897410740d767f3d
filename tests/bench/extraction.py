"""Extraction beside trafilatura.

extraction.py articles PAGES.jsonl.gz      pages with their main text in meta.gold
extraction.py manual DIR XPATH             HTML files, whose main text is in the elements at XPATH
"""

import json
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import lxml.html
import trafilatura
from text import jsonl, lines

REPEATS = 10
MANUAL_PAGES = 100


def shingles(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[at : at + 4]) for at in range(max(len(words) - 3, bool(words))))


def scores(golds: list[str], texts: list[str]) -> str:
    """As the article extraction benchmark has it: precision and recall are means over pages."""
    precisions, recalls = [], []
    for gold, text in zip(map(shingles, golds), map(shingles, texts), strict=True):
        shared = (gold & text).total()
        precisions += [shared / text.total()] if text else []
        recalls += [shared / gold.total()] if gold else []
    precision, recall = sum(precisions) / len(precisions), sum(recalls) / len(recalls)
    f1 = 2 * precision * recall / (precision + recall)
    return f"F1 {f1:.3f} (precision {precision:.3f}, recall {recall:.3f})"


def manual(folder: str, xpath: str) -> list[dict[str, Any]]:
    files = sorted(Path(folder).rglob("*.html"))
    pages = []
    for file in files[:: max(1, len(files) // MANUAL_PAGES)]:
        tree: Any = lxml.html.fromstring(file.read_bytes())
        for block in tree.iter("p", "div", "li", "td", "th", "dt", "dd", "br", "pre", "tr"):
            block.text, block.tail = f" {block.text or ''}", f" {block.tail or ''}"
        if gold := " ".join(element.text_content() for element in tree.xpath(xpath)).strip():
            pages.append({"html": file.read_text(errors="replace"), "meta": {"gold": gold}})
    return pages


def main(kind: str, *where: str) -> None:
    pages = (
        manual(*where) if kind == "manual" else [json.loads(one) for one in lines(Path(where[0]))]
    )
    records = jsonl({"id": at, "html": page["html"]} for at, page in enumerate(pages))
    start = time.perf_counter()
    command = ["sangam", "apply", "extract"]
    output = subprocess.run(command, input=records * REPEATS, capture_output=True, check=True)
    our_rate = REPEATS * len(pages) / (time.perf_counter() - start)
    found = {int(one["id"]): one["text"] for one in map(json.loads, output.stdout.splitlines())}
    ours = [found.get(at, "") for at in range(len(pages))]

    trafilatura.extract(pages[0]["html"])
    start = time.perf_counter()
    theirs = [trafilatura.extract(page["html"], include_comments=False) or "" for page in pages]
    their_rate = len(pages) / (time.perf_counter() - start)

    golds = [page["meta"]["gold"] for page in pages]
    for name, texts, rate in ("sangam", ours, our_rate), ("trafilatura", theirs, their_rate):
        print(f"{name:12} {scores(golds, texts)} on {len(pages)} pages, {rate:.0f} a second")
        print(f"{'':12} {scores(golds[1::2], texts[1::2])} on every second page")


if __name__ == "__main__":
    main(*sys.argv[1:])
