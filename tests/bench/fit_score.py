#!/usr/bin/env python3
"""Fit the weights in host/mining/src/score.rs: fit_score.py SHARED_DIR WORK_DIR

Builds crawls from FLORES-200, NTREX and GATITOS, mines them in memory, labels the candidates with
the gold, and prints logistic-regression weights. Selection depends on the weights, so paste them in
and run it again until they settle. No crawl, seed or language pair that docs/benchmarks.md reports
is used. Vectors are kept in WORK_DIR.
"""

import gzip
import json
import random
import runpy
import subprocess
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

Record = dict[str, Any]
SHARED, WORK = map(Path, sys.argv[1:3])
sys.path.insert(0, str(SHARED / "tools"))
SCORER = runpy.run_path(str(SHARED / "tools/score-pairs"))
EVIDENCE = Path(__file__).parent / "../../target/release/examples/evidence"
# On each weight, and on its change from strong languages to weak ones.
RIDGES = (0.02, 0.2)
# In a weak language, chance neighbours look much like translations, and most crawls have few of
# those. So there, a candidate from unrelated pools counts as up to this many.
UNRELATED_COUNT = 4
# The faults planted here are plainer than real ones, and would get weights that nothing outweighs.
LEAST_WEIGHT = -20
TEXTS = ("src_text", "tgt_text")
UNTRANSLATED: set[str] = set()


def run(*command: object, stdin: str = "") -> str:
    words = list(map(str, command))
    return subprocess.run(words, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def json_lines(records: Iterable[Record]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def read(name: str) -> list[str]:
    with gzip.open(SHARED / "data" / name, "rt", encoding="utf-8") as file:
        return [line.strip() for line in file]


def site(name: str, corpus: dict[str, list[str]], page_lines: int, seed: int) -> Path:
    """Translated, comparable, same-topic and scattered pages, by make-crawl."""
    folder = WORK / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    pivot = next(iter(corpus.values()))
    ids = [str(line // page_lines) for line in range(len(pivot))]
    # make-crawl calls the pivot "eng", whatever its language.
    for lang, lines in (corpus | {"eng": pivot, "documents": ids}).items():
        (folder / f"corpus/{lang}.txt.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    options = ["--corpus", folder / "corpus", "--langs", ",".join(list(corpus)[1:]), "--seed", seed]
    run(SHARED / "tools/make-crawl", folder, *options)
    return folder


def mine(folder: Path, langs: str, documents: list[Record]) -> list[Record]:
    lines, vectors, pages = (folder / name for name in ("lines.txt", "vectors.f32", "pages.jsonl"))
    pages.write_text(json_lines(documents))
    return [
        json.loads(pair) for pair in run(EVIDENCE, pages, lines, vectors, langs).split("\n")[:-1]
    ]


def prepare(folder: Path, langs: str) -> list[Record]:
    """Splits the crawl, and embeds the sentences that have no vector yet."""
    text = (folder / "crawl.jsonl").read_text()
    text = run("sangam", "apply", "extract", stdin=text)
    for plugin in ("lid", "split"):
        text = run("sangam", "apply", plugin, "--set", f"langs={langs}", stdin=text)
    documents = [json.loads(line) for line in text.split("\n")[:-1]]
    lines, vectors, fresh = (folder / name for name in ("lines.txt", "vectors.npy", "fresh.npy"))
    known = lines.read_text().splitlines() if lines.exists() else []
    texts = {" ".join(part["text"].split()) for page in documents for part in page["sentences"]}
    if new := sorted(texts.difference(known)):
        run("sangam", "embed", "-", "--out", fresh, stdin="\n".join(new))
        np.save(
            vectors, np.concatenate([np.load(path) for path in (vectors, fresh) if path.exists()])
        )
        lines.write_text("\n".join(known + new) + "\n")
    np.load(vectors).tofile(folder / "vectors.f32")
    return documents


def thinned(
    documents: list[Record], gold: list[Record], salt: int, overlap: float, stretch: int
) -> Iterator[Record]:
    """Each stretch of lines goes to one side only, but for a share that stays on both."""
    pivot = {page["url"] for page in gold if page["lang"] == gold[0]["lang"]}
    lines = {page["url"]: list(zip(page["lines"], page["text"], strict=True)) for page in gold}
    for page in documents:
        url, kept = page["url"], []
        for part in page["sentences"]:
            line = next((line for line, text in lines[url] if part["text"] in text), 0)
            is_shared = random.Random(f"shared {salt} {line}").random() < 2 * overlap
            is_pivots = random.Random(f"{salt} {line // stretch}").random() < 0.5
            if is_shared or is_pivots == (url in pivot):
                kept.append(part)
        if kept:
            yield {"url": url, "text": "\n".join(part["text"] for part in kept), "sentences": kept}


def views(documents: list[Record], gold: list[Record]) -> Iterator[list[Record]]:
    """The crawl, small parts of it, and its sentences without their pages and with few partners."""
    yield documents
    rng = random.Random(1)
    for size in (6, 6, 12, 12, 24, 24, 48, 48):
        yield rng.sample(documents, min(size, len(documents)))
    # With a stretch of 1, each sentence's own article is in the other language's pool.
    for salt, (overlap, stretch) in enumerate(((0.02, 1), (0.02, 32), (0.04, 32), (0.04, 32))):
        yield [
            {"url": page["url"], "text": part["text"], "sentences": [part]}
            for page in thinned(documents, gold, salt, overlap, stretch)
            for part in page["sentences"]
        ]


def unrelated(documents: list[Record], gold: list[Record]) -> Iterator[list[Record]]:
    """Pools of several sizes, whose pages have no translations."""
    rng = random.Random(1)
    for salt, share in enumerate((1, 1, 1, 0.3, 0.3, 0.1, 0.1, 0.1), start=4):
        yield [page for page in thinned(documents, gold, salt, 0, 32) if rng.random() < share]


def bitexts(mined: list[Record]) -> Iterator[list[Record]]:
    """Corpora of several sizes made of right pairs, in which one row in four has the translation
    of a nearby or a far line instead.
    """
    rng = random.Random(1)
    by_lang: dict[str, list[Record]] = {}
    for pair in sorted(mined, key=lambda pair: pair["src_url"]):
        by_lang.setdefault(pair["tgt_lang"], []).append(pair)
    for size in (5, 5, 20, 20, 100, 300):
        rows = []
        for pairs in by_lang.values():
            start = rng.randrange(max(1, len(pairs) - size))
            for at, pair in list(enumerate(pairs))[start : start + size]:
                shift = rng.choice([0] * 9 + [1, -1, rng.randrange(len(pairs))])
                other = pairs[(at + shift) % len(pairs)]
                texts = {key: pair[key] for key in ("src_lang", "src_text", "tgt_lang")}
                rows.append(texts | {"tgt_text": other["tgt_text"], "right": other is pair})
        yield rows


def in_template(documents: list[Record], pairs: list[Record]) -> tuple[list[Record], set[str]]:
    """The crawl with a site's furniture on each page: a menu left in English, and translated
    notices and teasers, which link pages that are otherwise unrelated. Also the furniture's texts.
    """
    rng = random.Random(1)
    versions: dict[str, dict[str, str]] = {}
    known = {part["text"] for page in documents for part in page["sentences"]}
    for pair in pairs:
        if pair["score"] > 0.9 and {pair["src_text"], pair["tgt_text"]} <= known:
            texts = versions.setdefault(pair["src_text"], {"eng_Latn": pair["src_text"]})
            texts[pair["tgt_lang"]] = pair["tgt_text"]
    chosen = sorted(versions.values(), key=lambda texts: (-len(texts), len(texts["eng_Latn"])))[:45]
    menu = [{"text": texts["eng_Latn"], "lang": "eng_Latn"} for texts in chosen[:6]]
    pages = []
    for page in documents:
        lang, shown = page["lang"], chosen[6:10] + rng.sample(chosen[10:], 3)
        foot = [{"text": texts[lang], "lang": lang} for texts in shown if lang in texts]
        head, tail = ("\n".join(part["text"] for part in parts) for parts in (menu, foot))
        text = f"{head}\n{page['text']}\n{tail}"
        pages.append(page | {"text": text, "sentences": menu + page["sentences"] + foot})
    return pages, {text for texts in chosen for text in texts.values()}


def is_right(pages: dict[str, Any], pair: Record) -> bool:
    sides = [
        (pages[pair[f"{s}_url"]], SCORER["letters"](pair[f"{s}_text"])) for s in ("src", "tgt")
    ]
    return bool(SCORER["agreeing_span"](*sides[0], *sides[1]))


def fit(
    terms: np.ndarray, weakness: np.ndarray, labels: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Each term's weight in strong languages, and in weak ones."""
    ridge = np.repeat(RIDGES, terms.shape[1])
    terms = np.hstack([terms, terms * weakness[:, None]])
    weights = np.zeros(len(ridge))
    for _ in range(30):
        chances = 1 / (1 + np.exp(-terms @ weights))
        curvature = terms.T * (counts * chances * (1 - chances)) @ terms + np.diag(ridge)
        slope = terms.T @ (counts * (labels - chances)) - ridge * weights
        weights += np.linalg.solve(curvature, slope)
    # Only now, or other terms would be bent to make up for it.
    return weights.reshape(2, -1).cumsum(0).T.clip(min=LEAST_WEIGHT)


def abridged(lines: list[str]) -> list[str]:
    """Translators on the web leave things out: some lines lose a short last clause."""

    def shorten(line: str) -> str:
        head = line.rpartition(", ")[0]
        return f"{head}." if len(head) > 0.6 * len(line) and rng.random() < 0.3 else line

    rng = random.Random(lines[0])
    return [shorten(line) for line in lines]


def spoiled(lines: list[str], sources: list[str]) -> list[str]:
    """Some lines are left untranslated from the middle on. A pair with one of those is wrong."""
    rng, lines = random.Random(lines[0]), lines.copy()
    for at in rng.sample(range(len(lines)), len(lines) // 25):
        ours, theirs = lines[at].split(), sources[at].split()
        rest = " ".join(theirs[len(theirs) * 3 // 5 :])
        if len(rest) > 30:
            lines[at] = " ".join([*ours[: len(ours) * 3 // 5], rest])
            UNTRANSLATED.add(rest[-30:])
    return lines


def corpora() -> Iterator[tuple[str, dict[str, list[str]], int]]:
    flores = {"eng": "eng_Latn", "yor": "yor_Latn", "mar": "mar_Deva", "fra": "fra_Latn"}
    flores |= {"jpn": "jpn_Jpan", "wol": "wol_Latn", "ast": "ast_Latn"}
    yield "flores", {lang: read(f"flores-dev/{tag}.txt.gz") for lang, tag in flores.items()}, 12
    english = read("ntrex/eng.txt.gz")
    news = {lang: spoiled(read(f"ntrex/{lang}.txt.gz"), english) for lang in ("tel", "hau", "ukr")}
    yield "ntrex", {"eng": english} | news, 16
    # The encoder reads these from well to hardly at all.
    tags = ["eng_Latn", "ilo_Latn", "grn_Latn", "ckb_Arab", "lug_Latn", "quy_Latn", "sat_Olck"]
    yield "weak", {tag[:3]: read(f"flores-dev/{tag}.txt.gz") for tag in tags}, 12
    tags = ["eng", "ben", "vie", "kor", "som", "tsn", "tir", "ewe"]
    yield "news", {tag: read(f"ntrex/{tag}.txt.gz") for tag in tags}, 16
    # A language with few resources is often mined against a close relative.
    for close in ("ind_Latn min_Latn ace_Latn bug_Latn", "ita_Latn fur_Latn srd_Latn lij_Latn"):
        texts = {tag[:3]: abridged(read(f"flores-dev/{tag}.txt.gz")) for tag in close.split()}
        yield f"near-{close[:3]}", texts, 12
    # Two translations of a third text are freer than a text and its translation.
    for group in ("ita_Latn cat_Latn ron_Latn", "rus_Cyrl bel_Cyrl tat_Cyrl", "por_Latn glg_Latn"):
        both = {
            tag[:3]: abridged(read(f"ntrex/{tag[:3]}.txt.gz") + read(f"flores-dev/{tag}.txt.gz"))
            for tag in group.split()
        }
        yield group[:3], both, 16
    # Short phrases stand in for headings and labels.
    spanish, bhojpuri = (
        dict(row.split("\t")[:2] for row in read(f"gatitos/en_{lang}.tsv.gz"))
        for lang in ("es", "bho")
    )
    phrases = [phrase for phrase in spanish if phrase in bhojpuri][:1500]
    yield (
        "phrases",
        {
            "eng": phrases,
            "spa": [spanish[p] for p in phrases],
            "bho": [bhojpuri[p] for p in phrases],
        },
        20,
    )


def main() -> None:
    candidates = []
    for name, corpus, page_lines in corpora():
        folder, langs = site(name, corpus, page_lines, seed=7), ",".join(corpus)
        gold = json.loads((folder / "gold.json").read_text())
        pages = {page["url"]: SCORER["Page"](page) for page in gold}
        documents = prepare(folder, langs)
        mined = [mine(folder, langs, view) for view in views(documents, gold)]
        templated, furniture = in_template(documents, mined[0])
        found = mine(folder, langs, templated)
        mined.append([pair for pair in found if furniture.isdisjoint(map(pair.get, TEXTS))])
        known = set((folder / "lines.txt").read_text().splitlines())
        right = [pair for pair in mined[0] if is_right(pages, pair)]
        whole = [pair for pair in right if known.issuperset(map(pair.get, TEXTS))]
        mined += [mine(folder, langs, rows) for rows in bitexts(whole)]
        apart = [mine(folder, langs, view) for view in unrelated(documents, gold)]
        for is_apart, pools in enumerate((mined, apart)):
            for pair in chain(*pools):
                matches = pair["right"] if "right" in pair else is_right(pages, pair)
                label = matches and pair["tgt_text"][-30:] not in UNTRANSLATED
                evidence = pair["evidence"]
                count = UNRELATED_COUNT * evidence["weakness"] ** 2 if is_apart else 1
                candidates.append((evidence["terms"], evidence["weakness"], label, count))
    terms, weakness, labels, counts = map(np.array, zip(*candidates, strict=True))
    print(f"{len(labels)} candidates, {sum(labels)} right")
    print(fit(terms, weakness, labels, counts).round(2).tolist())


if __name__ == "__main__":
    main()
