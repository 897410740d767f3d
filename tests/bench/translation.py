"""`translate` beside CTranslate2, and `sets` beside a count of its own.

translation.py speed DATA_DIR FIRST_LINE LINES [MODEL]
translation.py checks DATA_DIR
translation.py sets DATA_DIR
"""

import gzip
import json
import os
import subprocess
import sys
import threading
import time
import unicodedata
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

AMERICAS = ["aym", "bzd", "hch", "shp", "tar"]


def lines(path: Path) -> list[str]:
    with gzip.open(path, "rt", newline="\n") as file:
        return [line.strip() for line in file]


def translate(texts: list[str], *options: str) -> tuple[list[str], str]:
    """An empty line for each that is rejected, and the log."""
    records = (json.dumps({"id": at, "lang": "en", "text": own}) for at, own in enumerate(texts))
    command = ["sangam", "apply", "translate", *options]
    done = subprocess.run(command, input="\n".join(records), capture_output=True, text=True)
    made = {int(own["id"]): own["text"] for own in map(json.loads, done.stdout.splitlines())}
    return [made.get(at, "") for at in range(len(texts))], done.stderr


def speed(data: Path, first: str, count: str, model: str = "google-t5/t5-small") -> None:
    """The plugin's time is the whole process's. The others are without loading."""
    import ctranslate2
    import sacrebleu
    import transformers

    part = slice(int(first), int(first) + int(count))
    sources, references = (lines(data / f"ntrex/{own}.txt.gz")[part] for own in ("eng", "deu"))
    converted = model.replace("/", "-")
    if not Path(converted).exists():
        ctranslate2.converters.TransformersConverter(model).convert(converted, quantization="int8")
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    peer = ctranslate2.Translator(converted, inter_threads=os.cpu_count(), intra_threads=1)

    clock: list[float] = []

    def theirs(beams: int, batch: int) -> list[str]:
        ids = tokenizer([f"translate English to German: {text}" for text in sources]).input_ids
        tokens = [tokenizer.convert_ids_to_tokens(own) for own in ids]
        results = peer.translate_batch(tokens, beam_size=beams, max_batch_size=batch)
        ids = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return list(tokenizer.batch_decode(ids, skip_special_tokens=True))

    def alone(beams: int, _: int) -> list[str]:
        command = [str(Path(__file__).parents[2] / "target/release/examples/translate"), model]
        text = "\n".join(sources)
        done = subprocess.run(
            [*command, "de", str(beams)], input=text, capture_output=True, text=True
        )
        clock.append(float(done.stderr))
        return done.stdout.splitlines()

    def ours(beams: int, _: int) -> list[str]:
        return translate(sources, f"--set=model={model}", "--set=to=de", f"--set=beams={beams}")[0]

    translate(sources[:1], f"--set=model={model}", "--set=to=de")
    for beams in 1, 4:
        for batch in (32, 64, 128) if beams == 1 else (16, 32):
            for name, run in ("plugin", ours), ("alone", alone), (f"ct2, batch {batch}", theirs):
                start = time.perf_counter()
                made = run(beams, batch)
                rate = len(sources) / (clock.pop() if clock else time.perf_counter() - start)
                score = sacrebleu.corpus_chrf(made, [references], word_order=2).score
                print(f"{beams} beams, {name}: {rate:.0f}/s, {score:.2f}, {made.count('')} lost")


def checks(data: Path) -> None:
    """How often the checks reject people's translations, and catch those into another language."""
    from_english = lines(data / "flores-dev/eng_Latn.txt.gz")
    answers = {"Hello": "Hello"}

    class Server(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            text = answers.get(request["messages"][-1]["content"])
            self.send_response(200 if text else 400)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": text}}]}).encode())

        def log_message(self, *_: Any) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", 0), Server)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    right = "amh_Ethi arb_Arab bho_Deva deu_Latn grn_Latn hin_Deva jpn_Jpan khm_Khmr mya_Mymr "
    right += "quy_Latn swh_Latn tam_Taml yor_Latn zho_Hans"
    wrong = [("grn_Latn", "spa_Latn"), ("mar_Deva", "hin_Deva"), ("yor_Latn", "swh_Latn")]
    for asked, given in [(lang, lang) for lang in right.split()] + wrong:
        answers.update(zip(from_english, lines(data / f"flores-dev/{given}.txt.gz"), strict=True))
        url = f"--endpoint=http://127.0.0.1:{server.server_port}"
        made, log = translate(from_english, url, "--set=model=people", f"--set=to={asked}")
        reasons = Counter(line.split(": ")[2] for line in log.splitlines() if "stdin:" in line)
        # The server knows whole lines only, and declines the sentences of a longer one.
        tried = len(made) - reasons.pop("declined", 0)
        print(f"{given} for {asked}: {reasons.total() / tried:.1%} of {tried}", dict(reasons))


def sets(data: Path) -> None:
    """Gold is each language's first 3,000 lines, supplementary all from line 2,001, and synthetic
    the dev set and every seventh pair, half of those in capitals, so that the stages overlap."""
    stages: dict[str, dict[str, list[tuple[str, str]]]] = {}
    for lang in AMERICAS:
        dev, train = (
            list(
                zip(
                    *(lines(data / f"americasnlp/{lang}/{part}.{own}.gz") for own in ("es", lang)),
                    strict=True,
                )
            )
            for part in ("dev", "train")
        )
        made = dev + train[::14] + [(source.upper(), target) for source, target in train[7::14]]
        parts = {"gold": train[:3000], "supplementary": train[2000:], "synthetic": made}
        for stage, pairs in {"dev": dev, **parts}.items():
            stages.setdefault(stage, {})[lang] = pairs
            Path(stage).mkdir(exist_ok=True)
            for side, own in enumerate(("es", lang)):
                Path(f"{stage}/{lang}.{own}").write_text("".join(f"{p[side]}\n" for p in pairs))
    start = time.perf_counter()
    options = [f"--{stage}={stage}" for stage in stages]
    subprocess.run(["sangam", "sets", f"--langs=es,{','.join(AMERICAS)}", "--out=sets", *options])
    print(f"{time.perf_counter() - start:.2f} s")

    def tidy(text: str) -> str:
        spaced = "".join(" " if unicodedata.category(char) == "Cc" else char for char in text)
        return unicodedata.normalize("NFC", " ".join(spaced.split()))

    def bare(text: str) -> str:
        return "".join(char for char in text.lower() if unicodedata.category(char)[0] in "LMN")

    held = {bare(tidy(own)) for pairs in stages["dev"].values() for p in pairs for own in p} - {""}
    table = [row.split("\t") for row in Path("sets/counts.tsv").read_text().splitlines()[1:]]
    counted = {(row[1][:3].replace("ayr", "aym"), row[2]): row[3:] for row in table}
    seen: dict[tuple[str, str, str], str] = {}
    for stage, by_lang in stages.items():
        kept = []
        for lang, pairs in by_lang.items():
            fates = Counter[str]()
            for pair in (tuple(map(tidy, own)) for own in pairs if any(own)):
                key = (lang, pair[0], pair[1])
                if not all(pair):
                    fates["blank"] += 1
                elif stage != "dev" and held & set(map(bare, pair)):
                    fates["in_dev"] += 1
                elif stage != "dev" and key in seen:
                    fates["repeated" if seen[key] == stage else "in_better"] += 1
                else:
                    seen[key] = stage
                    fates["kept"] += 1
                    kept.append(pair)
            columns = ["blank", "replaced", "in_dev", "in_better", "repeated", "kept"]
            expected = [fates.total(), *(fates[column] for column in columns)]
            assert list(map(int, counted[lang, stage])) == expected, (lang, stage, expected)
        files = (Path(f"sets/{stage}.{end}").read_text().splitlines() for end in ("src", "tgt"))
        written = [(tidy(a.split(" ", 1)[1]), tidy(b)) for a, b in zip(*files, strict=True)]
        assert written == kept, stage
        print(f"{stage}: the same counts, and the same {len(kept)} pairs in order")


if __name__ == "__main__":
    jobs: dict[str, Any] = {"speed": speed, "checks": checks, "sets": sets}
    jobs[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
