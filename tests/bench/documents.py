#!/usr/bin/env python3
"""Document pairs on a translated manual whose URLs and hreflang are hidden.

documents.py crawl OUT ENGLISH_DIR OTHER_DIR...   writes OUT/crawl.jsonl and OUT/twins.json
documents.py score OUT DOCUMENTS.jsonl            scores `sangam pairs --documents`

A page really is translated if half of its paragraphs' text is not on its English twin. Finding a
page that is less translated counts for nothing, unless it is set against the wrong twin.
"""

import hashlib
import html
import json
import random
import re
import sys
from pathlib import Path

LINKS = re.compile(r"""\s(?:hreflang|href|(?:xml:)?lang)=("[^"]*"|'[^']*')""")
PARAGRAPHS = re.compile(r'<p[ >].*?</p>|<div class="para">.*?</div>', re.DOTALL)


def pages(folder: Path) -> dict[Path, str]:
    files = (file for file in sorted(folder.rglob("*.html")) if not file.is_symlink())
    # A few of Apache's pages are in legacy charsets.
    raw = {file.relative_to(folder): file.read_bytes() for file in files}
    return {
        name: data.decode("euc-kr" if b"charset=EUC-KR" in data else "utf-8", errors="replace")
        for name, data in raw.items()
    }


def paragraphs(page: str) -> set[str]:
    texts = (html.unescape(re.sub(r"<[^>]*>", "", part)) for part in PARAGRAPHS.findall(page))
    return {" ".join(text.split()) for text in texts}


def crawl(out: Path, folders: list[Path]) -> None:
    def url(folder: Path, name: Path) -> str:
        digest = hashlib.sha256(f"{folder.name}/{name}".encode()).hexdigest()
        return f"https://manual.example/{digest[:16]}"

    english, events, twins = pages(folders[0]), [], {}
    for folder in folders:
        for name, page in pages(folder).items():
            events.append({"url": url(folder, name), "html": LINKS.sub("", page)})
            if folder != folders[0] and name in english:
                own = paragraphs(page)
                share = sum(map(len, own - paragraphs(english[name]))) / (sum(map(len, own)) or 1)
                twins[url(folder, name)] = [url(folders[0], name), share, f"{folder.name}/{name}"]
    random.Random(1).shuffle(events)
    out.mkdir(parents=True, exist_ok=True)
    (out / "crawl.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    (out / "twins.json").write_text(json.dumps(twins))


def score(out: Path, documents: Path) -> None:
    twins = json.loads((out / "twins.json").read_text())
    gold = {(source, target) for target, (source, share, _) in twins.items() if share >= 0.5}
    partly = {(source, target) for target, (source, _, _) in twins.items()} - gold
    with documents.open() as lines:
        found = {(pair["src_url"], pair["tgt_url"]) for pair in map(json.loads, lines)}
    right, counted = len(found & gold), len(found - partly)
    print(
        f"gold {len(gold)} found {counted} P {100 * right / counted:.1f} "
        f"R {100 * right / len(gold):.1f} F1 {200 * right / (counted + len(gold)):.1f}, "
        f"and {len(found & partly)} of {len(partly)} less translated twins"
    )


if __name__ == "__main__":
    command, (folder, *paths) = sys.argv[1], map(Path, sys.argv[2:])
    if command == "crawl":
        crawl(folder, paths)
    else:
        score(folder, paths[0])
