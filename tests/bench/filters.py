"""What `sangam clean` keeps of real articles, and of junk and copies that are made from them.

filters.py DATA_DIR [LANG...]
"""

import json
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from itertools import groupby
from pathlib import Path

import icu
from text import jsonl, lines

LANGS = "eng swa yor vie tur rus kaz arb urd hin nep ben tam mal sin amh tha khm zho-CN kor"
UNSPACED = ["tha", "khm", "lao", "mya", "zho-CN", "zho-TW", "yue", "jpn"]
LEAST_LINES = 10
JACCARD = 0.85


def articles(data: Path, lang: str) -> list[list[str]]:
    rows = zip(
        lines(data / "ntrex/documents.txt.gz"), lines(data / f"ntrex/{lang}.txt.gz"), strict=False
    )
    found = [[line for _, line in group] for _, group in groupby(rows, key=lambda row: row[0])]
    return [article for article in found if len(article) >= LEAST_LINES]


class Maker:
    """Makes junk in a language from one of its articles."""

    def __init__(self, lang: str) -> None:
        self.space = "" if lang in UNSPACED else " "
        self.breaker = icu.BreakIterator.createWordInstance(icu.Locale("en"))

    def words(self, text: str) -> list[str]:
        if self.space:
            return text.split()
        units = icu.UnicodeString(text)
        self.breaker.setText(units)
        ends = [0, *self.breaker]
        found = (str(units[start:end]).strip() for start, end in zip(ends, ends[1:], strict=False))
        return [word for word in found if word]

    def phrase(self, article: list[str], most: int) -> str:
        words = [word.strip('.,!?"।۔።。，។') for word in self.words(random.choice(article))]
        start = random.randrange(max(1, len(words) - most))
        return self.space.join(words[start : start + random.randint(1, most)])

    def menu(self, article: list[str]) -> list[str]:
        items = [self.phrase(article, random.choice([2, 4])) for _ in range(random.randint(20, 80))]
        bars = [" | ".join(items[at : at + 8]) for at in range(0, len(items), 8)]
        return random.choice([items, [f"• {item}" for item in items], bars])

    def spam(self, article: list[str]) -> list[str]:
        keys = [self.phrase(article, 3) for _ in range(5)]
        stuffed = [f"{line} {' '.join(random.choices(keys, k=25))}." for line in article[:6]]
        links = [f"{key} https://shop{at}.example/offer?id={at}" for at, key in enumerate(keys * 4)]
        tagged = [" ".join(f"#{word}" for word in self.words(line)) for line in article]
        return random.choice(
            [random.choices(article[:2], k=20), stuffed, article[:2] + links, tagged]
        )

    def salad(self, article: list[str]) -> list[str]:
        """Shuffled over the whole article, or in each line with its last word left in place."""
        rows = [self.words(line) for line in article]
        pool = random.sample(sum(rows, []), sum(map(len, rows)))
        whole = [[pool.pop() for _ in row] for row in rows]
        by_line = [random.sample(row[:-1], len(row) - 1) + row[-1:] for row in rows]
        return [self.space.join(row) for row in random.choice([whole, by_line])]

    def copy(self, article: list[str]) -> list[str]:
        """Has words replaced until its runs of five words are just that similar."""

        def shingles(rows: list[list[str]]) -> set[tuple[str, ...]]:
            words = re.findall(r"[^\s.,!?:;\"“”()।۔።。，]+", " ".join(map(" ".join, rows)))
            return {tuple(words[at : at + 5]) for at in range(len(words) - 4)}

        rows = [self.words(line) for line in article]
        first = shingles(rows)
        while len(first & (own := shingles(rows))) / len(first | own) > JACCARD:
            row = random.choice(rows)
            row[random.randrange(len(row))] = random.choice(random.choice(rows))
        return [self.space.join(row) for row in rows]


def clean(texts: list[list[str]]) -> list[str]:
    """Each text's reason to be set aside, which is empty if it is kept."""
    for folder in "corpus", "sangam-store":
        shutil.rmtree(folder, ignore_errors=True)
    Path("in.jsonl").write_bytes(jsonl({"text": "\n".join(text)} for text in texts))
    subprocess.run(["sangam", "clean", "in.jsonl"], capture_output=True, check=True)
    listed = subprocess.run(
        ["sangam", "rejects", "--format", "jsonl"], capture_output=True, check=True
    )
    reasons = {one["source"]: one["reason"] for one in map(json.loads, listed.stdout.splitlines())}
    return [reasons.get(f"in.jsonl:{at + 1}", "") for at in range(len(texts))]


def main(data: Path, langs: list[str]) -> None:
    random.seed(1)
    print("language articles  kept   dropped: menus spam  salad  copies caught  merged")
    for lang in langs:
        real, maker = articles(data, lang), Maker(lang)
        makers: list[Callable[[list[str]], list[str]]] = [maker.menu, maker.spam, maker.salad]
        # Junk runs apart from its articles, so that the filters drop it and not `dedup`.
        junk = [clean([make(article) for article in real]) for make in makers]
        first = clean(real)
        both = clean(real + [maker.copy(article) for article in real])
        pairs = [
            own
            for at, own in enumerate(zip(both, both[len(real) :], strict=False))
            if not first[at]
        ]
        caught = sum(any(reason.endswith("duplicate") for reason in pair) for pair in pairs)
        shares = (f"{sum(map(bool, own)) / len(real):6.1%}" for own in junk)
        merged = sum(reason.endswith("duplicate") for reason in first)
        print(
            f"{lang:8} {len(real):8} {first.count('') / len(real):6.1%}        ", *shares, end=" "
        )
        print(
            f"{caught / max(1, len(pairs)):13.1%} {merged:7}", *Counter(filter(None, first)).items()
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or LANGS.split())
