#!/usr/bin/env python3
"""Fit host/models/assets/labse.sketch: sketch_map.py DATA_DIR WORK_DIR

A sketch is the mean of LaBSE's fourth layer, less its language's mean, mapped towards the final
vector. Only languages whose held-out sketches find their English get a mean, and so an early exit.
Needs numpy, safetensors, tokenizers, huggingface_hub, and sangam on the PATH.
"""

import gzip
import json
import random
import subprocess
import sys
import unicodedata
from collections import defaultdict
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import save_file
from tokenizers import Tokenizer

DATA, WORK = map(Path, sys.argv[1:3])
MODELS = Path(__file__).parent / "../host/models"
LABSE = Path(snapshot_download("sentence-transformers/LaBSE"))
LAYERS, HELD_OUT, WHOLE, MADE = 4, 200, 70, 110
# Ridge penalty, what it weighs that translations agree, and the floor under whitened variances.
PENALTY, AGREEMENT, FLOOR = 0.2, 3, 0.5
# Held-out FLORES is like the training text, so its rivals count as this much nearer. News doesn't.
RIVAL, LEAST_FOUND = 1.1, 0.975
# Only languages that LaBSE reads so well are tried.
GOOD_COSINE = 0.62
NTREX = {"swh": "swa", "npi": "nep", "zsm": "msa", "als": "sqi", "tgl": "fil", "pes": "fas"}
NTREX |= {"uzn": "uzb", "lvs": "lav", "khk": "mon", "srp": "srp-Cyrl"}


def read(name: str) -> list[str]:
    with gzip.open(DATA / f"{name}.txt.gz", "rt", encoding="utf-8") as file:
        return [line.strip() for line in file]


def embed(name: str, lines: list[str], model: Path) -> np.ndarray:
    if not (out := WORK / f"{name}.npy").exists():
        command = ["sangam", "embed", "-", "--out", str(out), "--model", str(model)]
        subprocess.run(command, input="\n".join(lines), text=True, check=True)
    return np.asarray(np.load(out))


def first_layers() -> Path:
    """LaBSE cut short. Without its modules, its tokens are averaged."""
    (folder := WORK / "layers").mkdir(parents=True, exist_ok=True)
    if not (folder / "config.json").exists():
        for name in ("model.safetensors", "tokenizer.json", "sentence_bert_config.json"):
            (folder / name).symlink_to(LABSE / name)
        config = json.loads((LABSE / "config.json").read_text()) | {"num_hidden_layers": LAYERS}
        (folder / "config.json").write_text(json.dumps(config))
    return folder


def script(word: str) -> str:
    return unicodedata.name(word[0], "?").split()[0]


def made_up(line: str, words: dict[str, list[str]], rng: random.Random) -> str:
    """A stretch of `line` with other words here and there, as FLORES has few subjects."""
    own, length = line.split(), rng.randint(3, 20)
    own = own[rng.randrange(max(1, len(own) - length)) :][:length]
    for at, word in enumerate(own):
        if (others := words[script(word)]) and len(word) > 3 and rng.random() < 0.35:
            own[at] = others[int(len(others) * rng.random() ** 3)]
    return " ".join(own)


def unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True))


def fit(early: np.ndarray, final: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Both are by language and sentence. `lines` tells which whole sentences are translations."""
    early, final = (rows - rows.mean(1, keepdims=True) for rows in (early, final))
    early = early / (scale := np.sqrt(early.std((0, 1))))
    whole = early[:, :WHOLE]
    apart = np.concatenate(
        [(own := whole[lines == line]) - own.mean(0) for line in np.unique(lines)]
    )
    x, y = np.concatenate(early), np.concatenate(final)
    gram = x.T @ x
    gram += PENALTY * gram.diagonal().mean() * np.eye(len(gram)) + AGREEMENT * apart.T @ apart
    matrix = np.linalg.solve(gram, x.T @ y)
    # Whitening brings a sketch's rivals as near as the final vector's, which the score relies on.
    variances, axes = np.linalg.eigh(np.cov(x @ matrix, rowvar=False))
    matrix = matrix @ (axes / np.sqrt(variances + FLOOR * variances.mean())) @ axes.T
    return np.asarray((matrix / scale[:, None] / np.abs(matrix).max()).T)


def main() -> None:
    table = map(str.split, (MODELS / "assets/labse-cosines.tsv").read_text().splitlines())
    langs, rng = [lang for lang, cosine in table if float(cosine) >= GOOD_COSINE], random.Random(1)
    vocabulary, words = (
        Tokenizer.from_file(str(LABSE / "tokenizer.json")).get_vocab(),
        defaultdict(list),
    )
    for word in sorted(vocabulary, key=vocabulary.__getitem__):
        if len(word) > 3 and word[0].isalpha():
            words[script(word)].append(word)
    texts, lines, held_out = [], [], []
    for lang in langs:
        flores = read(f"flores-dev/{lang}")
        lines.append(rng.sample(range(HELD_OUT, len(flores)), WHOLE))
        texts += [flores[line] for line in lines[-1]]
        texts += [made_up(line, words, rng) for line in rng.sample(flores[HELD_OUT:], MADE)]
        held_out += flores[:HELD_OUT]

    short, shape = first_layers(), (len(langs), -1, 768)
    early, final = embed("early", texts, short).reshape(shape), embed("final", texts, LABSE)
    matrix, centre = fit(early, final.reshape(shape), np.array(lines)), final.mean(0)
    means = dict(zip(langs, early.mean(1), strict=True))

    def sketch(rows: np.ndarray, lang: str) -> np.ndarray:
        return np.asarray(
            centre + np.sqrt(1 - centre @ centre) * unit((rows - means[lang]) @ matrix.T)
        )

    flores, news = read("flores-dev/eng_Latn"), read("ntrex/eng")
    english = sketch(embed("english", flores + news, short), "eng_Latn")

    def found(rows: np.ndarray, lang: str, partners: np.ndarray, rival: float) -> float:
        cosines, own = sketch(rows, lang) @ english.T, (np.arange(len(rows)), partners)
        right, cosines[own] = cosines[own], 0
        return float((right > rival * cosines.max(1)).mean())

    tensors = {"matrix": matrix, "centre": centre}
    sample = np.array([at for at, line in enumerate(news) if len(line) > 60][::5])
    for lang, rows in zip(langs, embed("held-out", held_out, short).reshape(shape), strict=True):
        shares, name = (
            [found(rows, lang, np.arange(HELD_OUT), RIVAL)],
            NTREX.get(lang[:3], lang[:3]),
        )
        if shares[0] >= LEAST_FOUND and (DATA / f"ntrex/{name}.txt.gz").exists():
            rows = embed(name, list(np.array(read(f"ntrex/{name}"))[sample]), short)
            shares.append(found(rows, lang, len(flores) + sample, 1))
        print(lang, *(f"{share:.3f}" for share in shares))
        if min(shares) >= LEAST_FOUND:
            tensors[lang] = means[lang]
    halves = {name: np.ascontiguousarray(own, np.float16) for name, own in tensors.items()}
    save_file(halves, MODELS / "assets/labse.sketch")


if __name__ == "__main__":
    main()
