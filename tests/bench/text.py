"""Language identification and sentence splitting, through `sangam apply`.

text.py lid DATA_DIR       accuracy and speed
text.py added DATA_DIR     Bribri and Wixarika, before and after `sangam train lid`
text.py split DATA_DIR     boundary F1 beside sentencex and ICU
"""

import gzip
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from itertools import accumulate
from pathlib import Path
from typing import Any

PARAGRAPH_SENTENCES = 8
SPEED_SENTENCES = 200_000


def lines(path: Path) -> list[str]:
    text = gzip.decompress(path.read_bytes()).decode("utf-8-sig")
    return [line.strip() for line in text.split("\n") if line.strip()]


def jsonl(records: Iterable[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def apply(records: list[dict[str, Any]], *arguments: str) -> list[dict[str, Any]]:
    """What comes of each record, which is empty if it is set aside."""
    numbered = jsonl({"id": at, **record} for at, record in enumerate(records))
    done = subprocess.run(
        ["sangam", "apply", *arguments], input=numbered, capture_output=True, check=True
    )
    found = {int(record["id"]): record for record in map(json.loads, done.stdout.splitlines())}
    return [found.get(at, {}) for at in range(len(records))]


def accuracy(name: str, labelled: list[list[str]], *options: str) -> None:
    found = apply([{"text": text} for _, text in labelled], "lid", *options)
    langs = [record.get("lang", "") for record in found]
    right = sum(lang.startswith(gold) for lang, (gold, _) in zip(langs, labelled, strict=True))
    shares = right / len(langs), langs.count("") / len(langs)
    print(f"{name}: {shares[0]:.1%} of {len(langs)} right, {shares[1]:.1%} undetermined")


def lid(data: Path) -> None:
    everyday = [line.split("\t") for line in lines(data / "everyday.tsv.gz")]
    accuracy("everyday", everyday)
    romanised = [line.split("\t")[0] for line in lines(data / "romanised-hindi.tsv.gz")]
    accuracy("romanised Hindi", [["hin_Latn", text] for text in romanised])
    files = sorted((data / "flores-dev").iterdir())
    long = [text for file in files for text in lines(file)]
    for name, texts in ("everyday", [text for _, text in everyday]), ("FLORES", long):
        records = jsonl({"text": texts[at % len(texts)]} for at in range(SPEED_SENTENCES))
        start = time.perf_counter()
        subprocess.run(
            ["taskset", "-c", "0", "sangam", "apply", "lid"],
            input=records,
            capture_output=True,
            check=True,
        )
        rate = SPEED_SENTENCES / (time.perf_counter() - start)
        print(f"{name}: {rate:.0f} sentences a second on one core")


def added(data: Path) -> None:
    Path("added").mkdir(exist_ok=True)
    for lang in "bzd", "hch":
        Path(f"added/{lang}.txt.gz").write_bytes(
            (data / f"americasnlp/{lang}/train.{lang}.gz").read_bytes()
        )
    subprocess.run(["sangam", "train", "lid", "added", "--out", "added.lid"], check=True)
    sets = {
        lang: [[lang, text] for text in lines(data / f"americasnlp/{lang}/dev.{lang}.gz")]
        for lang in ("bzd", "hch")
    }
    sets["everyday"] = [line.split("\t") for line in lines(data / "everyday.tsv.gz")]
    for name, labelled in sets.items():
        accuracy(f"{name} before", labelled)
        accuracy(f"{name} after", labelled, "--grant", "lid=added.lid")


def boundaries(sentences: Iterable[str]) -> set[int]:
    """Counted in characters that are not spaces. A paragraph's end is given, and so is none."""
    ends = set(accumulate(len("".join(sentence.split())) for sentence in sentences))
    return ends - {0, max(ends, default=0)}


def f1(golds: list[list[str]], found: Iterable[Iterable[str]]) -> float:
    pairs = list(zip(map(boundaries, golds), map(boundaries, found), strict=True))
    return (
        2
        * sum(len(gold & own) for gold, own in pairs)
        / sum(len(gold) + len(own) for gold, own in pairs)
    )


def peers(lang: str) -> dict[str, Callable[[str], Iterable[str]]]:
    import icu
    import sentencex

    breaker = icu.BreakIterator.createSentenceInstance(icu.Locale(lang))

    def by_icu(text: str) -> list[str]:
        units = icu.UnicodeString(text)
        breaker.setText(units)
        ends = [0, *breaker]
        return [str(units[start:end]) for start, end in zip(ends, ends[1:], strict=False)]

    return {"sentencex": lambda text: sentencex.segment(lang, text), "ICU": by_icu}


def paragraphs(sentences: list[str], lang: str) -> tuple[list[list[str]], list[str]]:
    golds = [
        sentences[at : at + PARAGRAPH_SENTENCES]
        for at in range(0, len(sentences), PARAGRAPH_SENTENCES)
    ]
    return golds, [("" if lang == "zh" else " ").join(gold) for gold in golds]


def split(data: Path) -> None:
    for file in sorted((data / "sentences").iterdir()):
        lang, sentences = file.name[:2], lines(file)
        ended = [one for one in sentences if one.rstrip("\"'”’)）」")[-1:] in ".!?।॥؟。！？"]
        half = len(sentences) // 2
        for name, own in (
            ("all", sentences),
            ("second half", sentences[half:]),
            ("with a stop", ended),
        ):
            golds, texts = paragraphs(own, lang)
            ours = apply([{"text": text, "lang": lang} for text in texts], "split")
            scores = {
                "sangam": f1(golds, ([one["text"] for one in each["sentences"]] for each in ours))
            }
            scores |= {
                peer: f1(golds, map(segment, texts)) for peer, segment in peers(lang).items()
            }
            print(f"{lang} {name:12}", *(f"{who} {score:.4f}" for who, score in scores.items()))


if __name__ == "__main__":
    {"lid": lid, "added": added, "split": split}[sys.argv[1]](Path(sys.argv[2]))
