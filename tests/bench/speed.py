"""Times each interface, beside its peer: speed.py SHARED HANDBOOK HELP [WORK[:small|:large]]...

Prints the rows of docs/benchmarks.md's table. Sangam's time is its whole process's unless a row
says otherwise. `baseline` and CTranslate2 are timed without loading their models. Each side runs
ROUNDS times (default 1) in turn, and its best counts.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pools
from text import jsonl, lines

SHARED, HANDBOOK, HELP = map(Path, sys.argv[1:4])
DATA, TOOLS, HERE = SHARED / "data", SHARED / "tools", Path(__file__).parent
PYTHON, BASELINE = f"{sys.executable} -B", f"{sys.executable} {SHARED}/tools/baseline"
MANY = "fra spa por ita nld pol ces ron ell hun fin swe dan bul ukr rus heb fas urd ben mar pan"
MANY += " tel mal tha vie ind msa fil kor jpn kat hye kaz lit lav est slk slv hrv cat eus"


@dataclass(order=True)
class Run:
    seconds: float
    megabytes: int
    quality: str = ""


@dataclass
class Side:
    """A shell command. `clock` finds its own time in its log, and `judge` scores its output."""

    command: str
    judge: Callable[[], str] = str
    clock: str = ""

    def run(self) -> Run:
        for made in ("store", "corpus", "datatrove"):
            shutil.rmtree(made, ignore_errors=True)
        with open("log", "w+") as log:
            start = time.perf_counter()
            process = subprocess.Popen(self.command, shell=True, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        said = Path("log").read_text()
        assert status == 0, said[-2000:]
        seconds = float(re.findall(self.clock, said)[-1]) if self.clock else seconds
        return Run(seconds, usage.ru_maxrss // 1024, self.judge())


def shell(command: str) -> str:
    return subprocess.run(command, shell=True, capture_output=True, text=True, check=True).stdout


def compare(name: str, ours: Side, *peers: Side) -> None:
    sides = [ours, *peers]
    rounds = [[side.run() for side in sides] for _ in range(int(os.environ.get("ROUNDS", 1)))]
    own, *theirs = map(min, zip(*rounds, strict=True))
    best = min(theirs, default=None)
    cells = [
        ", ".join(filter(None, [f"{run.seconds:.3g} s, {run.megabytes} MB", run.quality]))
        for run in filter(None, [own, best])
    ]
    cells += [f"{best.seconds / own.seconds:.2f}"] if best else ["", ""]
    print("|", " | ".join([name, *cells]), "|", flush=True)


def embed(is_large: bool) -> None:
    langs = MANY.split()[10:30] if is_large else ["eng", "hin", "tam", "swa"]
    part = slice(0, 1000) if is_large else slice(1000, 1500)
    texts = [line for lang in langs for line in lines(DATA / f"ntrex/{lang}.txt.gz")[part]]
    Path("lines.txt").write_text("\n".join(texts))
    Path("some.txt").write_text("\n".join(texts[:: len(texts) // 200]))
    shell(f"{BASELINE} --engine st embed some.txt reference.npy")

    def cosine() -> str:
        products = np.load("out.npy")[:: len(texts) // 200] * np.load("reference.npy")
        return f"cosine {products.sum(1).mean():.4f}"

    ours = Side("sangam embed lines.txt --out out.npy", cosine, r"in ([\d.]+)s")
    peer = Side(f"{BASELINE} embed lines.txt out.npy", cosine, r"in ([\d.]+) s")
    compare(f"Embedding {len(texts):,} lines, without loading", ours, peer)


def mine(name: str, crawl: str, langs: str) -> None:
    def f1() -> str:
        if Path("store").exists():
            shell("sangam pairs --store store --format jsonl >pairs.jsonl")
        return "F1 " + shell(f"{TOOLS}/score-pairs {crawl}/gold.json pairs.jsonl").split()[-1]

    ours = Side(f"sangam mine {crawl}/crawl.jsonl --langs {langs} --store store", f1)
    command = f"{BASELINE} mine {crawl}/crawl.jsonl --pivot {langs.split(',')[0]} >pairs.jsonl"
    compare(name, ours, Side(command, f1, r"in ([\d.]+) s"))


def sparse(is_large: bool) -> None:
    if is_large:
        count = pools.write(Path("pool"), DATA, [HANDBOOK / "en-US", HELP / "en-US"])
        shell(f"{TOOLS}/make-bucc-crawl pool --prefix pool --pivot en --lang es")
        mine(f"Mining {count:,} loose English and Spanish lines", "pool", "en,es")
    else:
        shell(f"{TOOLS}/make-bucc-crawl sparse")
        mine("Mining `sparse`", "sparse", "es,oc")


def dense(is_large: bool) -> None:
    if is_large:
        langs = ",".join(MANY.split())
        shell(f"{TOOLS}/make-crawl many --seed 5 --langs {langs}")
        mine(f"Mining news in {len(MANY.split()) + 1} languages", "many", f"en,{langs}")
    else:
        shell(f"{TOOLS}/make-crawl news; {TOOLS}/make-site-crawl site --help-dir {HELP}")
        mine("Mining `news`", "news", "en,hi,ta,sw,am")
        mine("Mining `site`", "site", "en,hi")


def translate(is_large: bool) -> None:
    import sacrebleu

    part = slice(300, None) if is_large else slice(170)
    sources, references = (lines(DATA / f"ntrex/{own}.txt.gz")[part] for own in ("eng", "deu"))
    records = ({"id": at, "lang": "en", "text": own} for at, own in enumerate(sources))
    Path("in.jsonl").write_bytes(jsonl(records))

    def chrf() -> str:
        records = map(json.loads, Path("out.jsonl").read_bytes().splitlines())
        made = {int(own["id"]): own["text"] for own in records}
        texts = [made.get(at, "") for at in range(len(sources))]
        score = sacrebleu.corpus_chrf(texts, [references], word_order=2).score
        return f"chrF++ {score:.1f}" + f" less {texts.count('')} lines" * ("" in texts)

    files = "<in.jsonl >out.jsonl"
    apply = "sangam apply translate --set model=google-t5/t5-small --set to=de"
    shell(f"head -n 1 in.jsonl | {apply}")
    for beams, batches in (1, [32, 64]), (4, [16, 32]):
        peer = f"{PYTHON} {HERE}/translation.py peer {DATA} {beams}"
        peers = [Side(f"{peer} {batch} {files}", chrf, r"in ([\d.]+) s") for batch in batches]
        ours = Side(f"{apply} --set beams={beams} {files}", chrf)
        compare(f"Translating {len(sources):,} lines, beam {beams}", ours, *peers)


def clean(is_large: bool) -> None:
    warcs, count = ("warcs", 2059) if is_large else ("few-warcs", 200)
    if not Path(warcs).exists():
        shell(f"{PYTHON} {HERE}/corpus.py make {DATA} {warcs} {count} {HANDBOOK} {HELP}/hi")
    ours = Side(f"sangam clean {warcs} --store store")
    ours.run()
    peer = Side(f"{PYTHON} {HERE}/corpus.py datatrove {warcs} datatrove >&2")
    compare(f"WARC to clean text, {count:,} pages", ours, peer)


def interfaces(is_large: bool) -> None:
    take = "cat" if is_large else "head -n 55"
    shell(f"{TOOLS}/make-crawl news; {take} news/crawl.jsonl >pages.jsonl")
    shell("rm -rf kept; sangam mine pages.jsonl --langs en,hi,ta,sw,am --store kept")
    pages, pairs = (
        len(shell(own).splitlines())
        for own in ("cat pages.jsonl", "sangam pairs --store kept --format jsonl")
    )
    topic = f"kafka://{os.environ['BROKER']}/crawl{pages}"
    publish, options = (
        f"sangam publish pages.jsonl --to {topic}",
        "--langs en,hi,ta,sw,am --store store",
    )
    print(f"| `publish`, {pages} pages | {Side(publish).run().seconds:.3g} s | | |")
    compare("`mine` from that topic", Side(f"sangam mine {topic} {options} --until-idle"))
    compare("`mine` from the file", Side(f"sangam mine pages.jsonl {options}"))
    steps = "sangam apply extract <pages.jsonl >documents.jsonl"
    compare(f"`apply extract`, {pages} pages", Side(steps))
    for plugin in "lid", "clean", "split", "quality", "dedup", "mask", "translit --set to=Latn":
        side = Side(f"sangam apply {plugin} <documents.jsonl >/dev/null")
        side.run()
        compare(f"`apply {plugin.split()[0]}`", side)
    for form in "jsonl", "tmx", "parquet":
        compare(
            f"`pairs`, {pairs:,} as {form}", Side(f"sangam pairs --store kept --out out.{form}")
        )
    search = "sangam pairs --store kept --search 'the river is rising' >/dev/null"
    compare("`pairs --search`, with loading the encoder", Side(search))
    compare("`mine` with no input", Side("sangam mine - --langs en,hi --store store </dev/null"))


if __name__ == "__main__":
    works = {work.__name__: work for work in (embed, sparse, dense, translate, clean, interfaces)}
    print("| Work | Sangam | Peer | Times as fast |\n| --- | --- | --- | --- |")
    for wanted in sys.argv[4:] or works:
        work, _, size = wanted.partition(":")
        for own in [size] if size else ["small", "large"]:
            works[work](own == "large")
