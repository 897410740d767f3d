"""Loose English and Spanish lines in BUCC's format, five times as many as Belopsem has.

The English is from manuals, and the Spanish from AmericasNLP and Belopsem. NTREX's lines are the
pairs among them, less those that nearly repeat another.
"""

import gzip
import random
import re
from collections.abc import Iterable
from pathlib import Path

from text import apply, lines

SIDE, PAIRS = 39_000, 1_800


def usable(texts: Iterable[str]) -> list[str]:
    return sorted({" ".join(text.split()) for text in texts if 30 < len(text) < 400})


def write(prefix: Path, data: Path, manuals: list[Path]) -> int:
    """Returns the number of lines."""
    pages = [{"html": file.read_text()} for own in manuals for file in sorted(own.rglob("*.html"))]
    documents = [{"text": own.get("text", ""), "lang": "en"} for own in apply(pages, "extract")]
    split = apply(documents, "split", "--set=identify=false")
    english = usable(own["text"] for page in split for own in page.get("sentences", []))
    files = [*data.glob("americasnlp/*/*.es.gz"), data / "belopsem/oci-es.train.es.gz"]
    spanish = usable(line.split("\t")[-1] for file in files for line in lines(file))

    pairs, seen = [], list[set[str]]()
    for pair in zip(*(lines(data / f"ntrex/{own}.txt.gz") for own in ("eng", "spa")), strict=True):
        words = set(re.findall(r"\w+", pair[0].lower()))
        if all(2 * len(words & other) < len(words | other) for other in seen):
            pairs.append(pair)
        seen.append(words)
    rng, pairs, count = random.Random(1), pairs[:PAIRS], 0
    gold = [f"es{at}\ten{at}" for at in range(len(pairs))]
    Path(f"{prefix}.gold.gz").write_bytes(gzip.compress("\n".join(gold).encode()))
    for side, (lang, others) in enumerate((("en", english), ("es", spanish))):
        texts = [pair[side] for pair in pairs]
        texts += rng.sample(others, min(len(others), SIDE - len(pairs)))
        rows = "\n".join(f"{lang}{at}\t{text}" for at, text in enumerate(texts))
        Path(f"{prefix}.{lang}.gz").write_bytes(gzip.compress(rows.encode()))
        count += len(texts)
    return count
