"""The checks of `translate`, its peer, and `sets` beside a count of its own.

translation.py peer DATA_DIR BEAMS BATCH    CTranslate2 as speed.py runs it, on JSON Lines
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


def peer(_: Path, beams: str, batch: str, model: str = "google-t5/t5-small") -> None:
    import ctranslate2
    import transformers

    if not Path(converted := model.replace("/", "-")).exists():
        ctranslate2.converters.TransformersConverter(model).convert(converted, quantization="int8")
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    engine = ctranslate2.Translator(converted, inter_threads=os.cpu_count(), intra_threads=1)
    start, records = time.perf_counter(), list(map(json.loads, sys.stdin))
    ids = tokenizer([f"translate English to German: {own['text']}" for own in records]).input_ids
    tokens = [tokenizer.convert_ids_to_tokens(own) for own in ids]
    results = engine.translate_batch(tokens, beam_size=int(beams), max_batch_size=int(batch))
    for record, result in zip(records, results, strict=True):
        ids = tokenizer.convert_tokens_to_ids(result.hypotheses[0])
        print(json.dumps(record | {"text": tokenizer.decode(ids, skip_special_tokens=True)}))
    print(f"translated in {time.perf_counter() - start:.3f} s", file=sys.stderr)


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
    jobs: dict[str, Any] = {"peer": peer, "checks": checks, "sets": sets}
    jobs[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
