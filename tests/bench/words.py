"""Transliteration, word alignment, weak languages and projection.

words.py JOB DATA_DIR
"""

import json
import random
import subprocess
import sys
import time
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from translation import AMERICAS, lines

Pairs = list[tuple[str, str]]


def sangam(*words: str, stdin: str = "") -> str:
    done = subprocess.run(["sangam", *words], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def json_lines(records: Iterable[dict[str, Any]]) -> str:
    return "".join(json.dumps(own, ensure_ascii=False) + "\n" for own in records)


def apply(plugin: str, records: Iterable[dict[str, Any]], *options: str) -> list[dict[str, Any]]:
    made = sangam("apply", plugin, *options, stdin=json_lines(records))
    return [json.loads(line) for line in made.split("\n") if line]


def translit(texts: Sequence[str], lang: str, *settings: str) -> list[str]:
    records = ({"text": text, "lang": lang} for text in texts)
    return [own["text"] for own in apply("translit", records, *(f"--set={s}" for s in settings))]


def as_pairs(pairs: Pairs, src: str, tgt: str) -> list[dict[str, Any]]:
    return [
        {"id": at, "src_lang": src, "src_text": a, "tgt_lang": tgt, "tgt_text": b}
        for at, (a, b) in enumerate(pairs)
    ]


def parallel(*paths: Path) -> Pairs:
    return [(a, b) for a, b in zip(*map(lines, paths), strict=True) if a and b]


def ntrex(data: Path, lang: str) -> Pairs:
    return parallel(data / "ntrex/eng.txt.gz", data / f"ntrex/{lang}.txt.gz")


def table(path: Path, separator: str) -> Pairs:
    rows = (nfc(line).split(separator) for line in lines(path))
    return [(row[0], row[1]) for row in rows if len(row) > 1]


def save(name: str, pairs: Pairs) -> str:
    Path(name).write_text("".join(f"{a}\t{b}\n" for a, b in pairs))
    return name


def rows(tsv: str) -> Pairs:
    return [(row[0], row[1]) for row in (own.split("\t") for own in tsv.splitlines()[1:])]


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def rules(data: Path) -> None:
    """Words are what spaces part, with their punctuation, in NFC."""
    sets = [f"ntrex/{own}" for own in ("hin", "mar")]
    for name in sets + [f"flores-dev/{own}_Deva" for own in ("hin", "mar", "npi", "san")]:
        texts, lang = [nfc(own) for own in lines(data / f"{name}.txt.gz")], name.split("/")[1][:3]
        back = translit(translit(texts, lang, "to=Latn"), f"{lang}_Latn", "to=Deva")
        both = [
            pair
            for a, b in zip(texts, back, strict=True)
            for pair in zip(a.split(), b.split(), strict=True)
        ]
        wrong = [pair for pair in both if pair[0] != pair[1]]
        print(f"{name}: {1 - len(wrong) / len(both):.3%} of {len(both)}", wrong[:8])


def learned(data: Path) -> None:
    scripts = {"hin": "Deva", "ben": "Beng", "tam": "Taml", "urd": "Arab"}
    sets = [(lang, f"aksharantar/{lang}_valid.csv.gz", ",") for lang in scripts]
    for lang, name, separator in [*sets, ("hin", "dakshina/hi_dev.tsv.gz", "\t")]:
        latin, native = zip(*table(data / name, separator), strict=True)
        made = translit(latin, f"{lang}_Latn", f"to={scripts[lang]}", "scheme=typed")
        print(
            f"{name}: top 1 is {np.mean([a == b for a, b in zip(made, native, strict=True)]):.1%}"
        )
    latin, native = zip(*table(data / "romanised-hindi.tsv.gz", "\t"), strict=True)
    for scheme in "ascii", "typed":
        made = translit(native, "hi", "to=Latn", f"scheme={scheme}")
        both = zip(made, latin, strict=True)
        errors = sum(Levenshtein.distance(a.lower(), b.lower()) for a, b in both)
        print(f"{scheme}: character error rate {errors / sum(map(len, latin)):.1%}")


def alignment(data: Path) -> None:
    for name, src, tgt, other in ("enfr", "en", "fr", "fra"), ("roen", "ro", "en", "ron"):
        pairs = table(data / f"word-alignment/{name}.src-tgt.gz", "|||")
        more = [own if src == "en" else (own[1], own[0]) for own in ntrex(data, other)]
        files = save("all.tsv", pairs + more), f"--langs={src},{tgt}", "--out=dictionary.tsv"
        sangam("words", "dictionary", *files)
        for way, options in ("encoder", []), ("dictionary", ["--grant=dictionary=dictionary.tsv"]):
            made = apply("align", as_pairs(pairs, src, tgt), "--set=tokenized=true", *options)
            hits = total = 0
            for own, gold in zip(made, lines(data / f"word-alignment/{name}.gold.gz"), strict=True):
                links = (link.split("-") for link in own["alignment"].split())
                found = {f"{int(a) + 1}-{int(b) + 1}" for a, b in links}
                sure = {link for link in gold.split() if "-" in link}
                hits += len(found & sure) + len(found & set(gold.replace("p", "-").split()))
                total += len(found) + len(sure)
            print(f"{name} by the {way}: AER {100 - 100 * hits / total:.1f}")


def top_1(pairs: Pairs, langs: Sequence[str], *model: str) -> list[float]:
    """From the second language to the first, and the other way, by cosine alone."""
    vectors = []
    for side, lang in enumerate(langs):
        text = "".join(f"{pair[side]}\n" for pair in pairs)
        sangam("embed", "-", "--out=vectors.npy", f"--lang={lang}", *model, stdin=text)
        vectors.append(np.load("vectors.npy"))
    cosines = vectors[0] @ vectors[1].T
    return [100 * float((cosines.argmax(axis) == np.arange(len(pairs))).mean()) for axis in (0, 1)]


def compare(name: str, pairs: Pairs, langs: Sequence[str], model: str) -> None:
    plain, adapted = top_1(pairs, langs), top_1(pairs, langs, f"--model={model}")
    both = zip(plain, adapted, strict=True)
    print(name, *(f"{a:.1f} to {b:.1f} ({(b - a) / (100 - a):.0%} fewer errors);" for a, b in both))


def weak(data: Path) -> None:
    for lang in AMERICAS:
        folder, start = data / "americasnlp" / lang, time.perf_counter()
        sangam("train", "encoder", f"{folder}/train", f"--langs=es,{lang}", f"--out={lang}")
        name = f"{lang}, trained in {time.perf_counter() - start:.0f} s:"
        compare(name, parallel(folder / "dev.es.gz", folder / f"dev.{lang}.gz"), ["es", lang], lang)
    flores = data / "flores-dev"
    aymara = parallel(flores / "spa_Latn.txt.gz", flores / "ayr_Latn.txt.gz")
    compare("FLORES Aymara:", aymara, ["es", "aym"], "aym")
    sangam("train", "encoder", f"{data}/gatitos/en_qu.tsv.gz", "--langs=en,qu", "--out=qu")
    quechua = parallel(flores / "eng_Latn.txt.gz", flores / "quy_Latn.txt.gz")
    compare("FLORES Quechua, from a dictionary:", quechua, ["en", "qu"], "qu")


def weak_mining(data: Path, *langs: str) -> None:
    """Pages of ten sentences from the dev set. A third of them has no translation on each side."""
    for lang in langs or AMERICAS:
        pairs = parallel(*(data / f"americasnlp/{lang}/dev.{own}.gz" for own in ("es", lang)))
        random.Random(1).shuffle(pairs)
        pages, gold = [], set()
        for page in range(len(pairs) // 10):
            own = pairs[10 * page : 10 * page + 10]
            gold |= set(own) if page % 3 == 2 else set()
            for side, code in enumerate(("es", lang)):
                if page % 3 != side:
                    url = f"https://{code}.example/{random.random()}"
                    pages.append(
                        {"url": url, "lang": code, "text": "\n".join(p[side] for p in own)}
                    )
        for model in [], [f"--model={lang}"]:
            store = f"--store=store-{time.time_ns()}"
            sangam("mine", "-", f"--langs=es,{lang}", store, *model, stdin=json_lines(pages))
            found = [
                json.loads(own) for own in sangam("pairs", store, "--format=jsonl").splitlines()
            ]
            wholes = [
                {
                    at
                    for at, (a, b) in enumerate(gold)
                    if own["src_text"] in a and own["tgt_text"] in b
                }
                for own in found
            ]
            precision = sum(map(bool, wholes)) / max(len(found), 1)
            recall = len(set().union(*wholes)) / len(gold)
            print(lang, model, f"precision {precision:.1%}, recall {recall:.1%} of {len(gold)}")


def mining(data: Path) -> None:
    """One pair in ten is from Aksharantar. Of the rest, some are GATITOS's translations."""
    random.seed(1)
    for lang in "hin", "tam", "ben", "urd":
        true = random.sample(table(data / f"aksharantar/{lang}_valid.csv.gz", ","), 2000)
        train = table(data / f"aksharantar/{lang}_train.csv.gz", ",")
        others = table(data / "gatitos/en_hi.tsv.gz", "\t") if lang == "hin" else []
        others = [(a.lower(), b) for a, b in others if " " not in a + b]
        while len(others) < 18000:
            others.append((random.choice(train)[0], random.choice(train)[1]))
        mixed = save("mix.tsv", random.sample(true + others, 20000))
        found = set(rows(sangam("words", "translits", mixed, f"--langs=en,{lang}")))
        right = len(found & set(true))
        figures = f"precision {right / len(found):.1%}, recall {right / len(true):.1%}"
        print(f"{lang}: F1 {200 * right / (len(found) + len(true)):.1f}, {figures}")

    valid = table(data / "aksharantar/hin_valid.csv.gz", ",")
    Path("native.txt").write_text("\n".join(b for _, b in valid[:3000]))
    Path("latin.txt").write_text("\n".join(a for a, _ in valid[2000:]))
    found = set(rows(sangam("words", "match", "native.txt", "latin.txt", "--lang=hi")))
    right = len(found & set(valid))
    print(f"match: precision {right / len(found):.1%}, {right} found of about 1,000")

    mined = rows(
        sangam("words", "translits", save("ntrex.tsv", ntrex(data, "hin")), "--langs=en,hi")
    )
    print(len(mined), "from NTREX:", *("=".join(own) for own in random.sample(mined, 100)))


def projection(data: Path, seed: str = "1") -> None:
    """Prints entities to read, each with the English and the words around it."""
    random.seed(seed)
    for lang in "deu", "spa", "hin":
        pairs = random.sample(ntrex(data, lang), 300)
        made = apply("project", apply("align", as_pairs(pairs, "en", lang)))
        entities = []
        for own in made:
            words, tags = own["tokens"], [*own["ner_tags"], "O"]
            for start in (at for at, tag in enumerate(tags) if tag.startswith("B-")):
                end = next(at for at in range(start + 1, len(tags)) if tags[at][0] != "I")
                parts = words[max(start - 3, 0) : start], words[start:end], words[end : end + 3]
                entities.append("{} {} [{}] {}".format(tags[start][2:], *map(" ".join, parts)))
        print(f"{lang}: {len(made)} of 300 sentences kept, with {len(entities)} entities")
        print(*random.sample(entities, 34 if lang == "hin" else 33), sep="\n")


def scaling(data: Path, *only: str) -> None:
    """An item is a word, a pair of words, or a pair of short sentences."""
    words = table(data / "aksharantar/hin_train.csv.gz", ",")
    words += table(data / "dakshina/hi_train.tsv.gz", "\t") + [
        (a + "ji", b + "जी") for a, b in words
    ]
    short = [own for own in ntrex(data, "hin") if len(own[0]) < 60]
    sangam(
        "words", "dictionary", save("ntrex.tsv", ntrex(data, "hin")), "--langs=en,hi", "--out=d.tsv"
    )
    for side, lang in enumerate(("en", "hi")):
        Path("text.txt").write_text("\n".join(own[side] for own in ntrex(data, "hin")))
        sangam("train", "lm", "text.txt", f"--out={lang}.arpa")
    grant, aligned = "--grant=dictionary=d.tsv", apply("align", as_pairs(short, "en", "hi"))
    models = "--grant=src_model=en.arpa --grant=tgt_model=hi.arpa"
    jobs = {
        "rules": "apply translit --set=to=Latn <native.jsonl",
        "typed": "apply translit --set=to=Deva --set=scheme=typed <latin.jsonl",
        "train": "train translit words.tsv --lang=hi --out=model.translit",
        "translits": "words translits words.tsv --langs=en,hi",
        "match": "words match native.txt latin.txt --lang=hi",
        "dictionary": "words dictionary pairs.tsv --langs=en,hi",
        "align-dictionary": f"apply align {grant} <aligned.jsonl",
        "gloss": f"apply gloss {grant} --set=to=hi --set=reorder=true <aligned.jsonl",
        "substitute": f"apply substitute {grant} {models} <aligned.jsonl",
        "align": "apply align <aligned.jsonl",
        "project": "apply project <aligned.jsonl",
        "encoder": "train encoder words.tsv --langs=en,hi --out=adapted",
    }
    for count in 1000, 100_000:
        own = words[:count]
        save("words.tsv", own)
        save(
            "pairs.tsv",
            [(f"{a} {w[0]}", f"{b} {w[1]}") for (a, b), w in zip(short * 400, own, strict=False)],
        )
        Path("aligned.jsonl").write_text(json_lines((aligned * 400)[:count]))
        for side, (name, lang) in enumerate((("latin", "hi-Latn"), ("native", "hi"))):
            Path(f"{name}.txt").write_text("\n".join(pair[side] for pair in own))
            Path(f"{name}.jsonl").write_text(
                json_lines({"text": p[side], "lang": lang} for p in own)
            )
        for name in only or jobs:
            command = f"env time -f '%e s, %M KB' sangam {jobs[name]} 2>&1 >/dev/null | tail -n 1"
            print(count, name, subprocess.getoutput(command), flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
