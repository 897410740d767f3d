#!/usr/bin/env python3
"""Parity and speed beside sentence-transformers on a GPU: gpu.py WORK_DIR [DEVICE [LINES]]

The models have seeded weights, and the text is made up, so nothing is downloaded. The timed one has
LaBSE's shape. With `cpu` as the device, it tries the script itself, against float32.
"""

import random
import re
import string
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer, models
from transformers import BertConfig, BertModel, BertTokenizerFast

LEAST_COSINE, LEAST_RATIO = 0.997, 2
Shape = dict[str, int | str]
SMALL: Shape = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 3}
# A model's words, pooling, and how its shape differs from BERT's.
MODELS: dict[str, tuple[int, str, Shape]] = {
    "mean": (5000, "mean", SMALL),
    "max": (5000, "max", {**SMALL, "hidden_act": "gelu_new"}),
    "labse": (501_153, "cls", {}),
}


def make(folder: Path, words: list[str], pooling: str, shape: Shape) -> None:
    torch.manual_seed(1)
    (body := folder.with_suffix(".body")).mkdir(parents=True, exist_ok=True)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    (body / "vocab.txt").write_text("\n".join(tokens))
    BertTokenizerFast.from_pretrained(body).save_pretrained(body)
    bert = BertModel(BertConfig(vocab_size=len(tokens), **shape))
    # They start as zeros, which would hide a bias that is left out.
    for name, values in bert.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(values, std=0.05)
    bert.save_pretrained(body)
    width = bert.config.hidden_size
    head = [models.Pooling(width, pooling), models.Dense(width, width), models.Normalize()]
    transformer = models.Transformer(str(body), max_seq_length=256)
    SentenceTransformer(modules=[transformer, *head], device="cpu").save(str(folder))


def embed(folder: Path, device: str, texts: list[str]) -> tuple[np.ndarray, float]:
    """Sangam's vectors, and its lines a second once the model is loaded."""
    out = folder.with_suffix(".npy")
    command = ["sangam", "embed", "-", f"--out={out}", f"--model={folder}", f"--device={device}"]
    done = subprocess.run(command, input="\n".join(texts), stderr=subprocess.PIPE, text=True)
    if done.returncode or "strays" in done.stderr:
        sys.exit(done.stderr)
    return np.load(out), float(re.findall(r"([\d.]+) per second", done.stderr)[-1])


def peer_rate(peer: SentenceTransformer, texts: list[str], batch: int) -> float:
    start = time.perf_counter()
    peer.encode(texts, batch_size=batch)
    return len(texts) / (time.perf_counter() - start)


def centred_cosine(own: np.ndarray, reference: np.ndarray) -> float:
    """Of the worst row. Random weights give all texts much the same vector, hiding any fault."""
    own, reference = (rows - reference.mean(0) for rows in (own, reference))
    lengths = np.linalg.norm(own, axis=1) * np.linalg.norm(reference, axis=1)
    return float(((own * reference).sum(1) / lengths).min())


def main(work: str, device: str = "cuda", count: str = "200000") -> None:
    rng, misses = random.Random(1), 0
    for name, (size, pooling, shape) in MODELS.items():
        words = sorted({"".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(size)})
        if not (folder := Path(work, name)).exists():
            make(folder, words, pooling, shape)
        lengths = (round(rng.lognormvariate(3.4, 0.5)) + 1 for _ in range(int(count)))
        texts = [" ".join(rng.choices(words, k=length)) for length in (0, 1, 400, *lengths)]
        peer = SentenceTransformer(str(folder), device=device)
        cosine = centred_cosine(embed(folder, device, texts[:300])[0], peer.encode(texts[:300]))
        print(f"{name}: least centred cosine {cosine:.5f} to float32")
        misses += cosine < LEAST_COSINE

    peer = peer.half() if device == "cuda" else peer
    for some in texts[: len(texts) // 10], texts:
        theirs = max(peer_rate(peer, some, batch) for batch in (128, 512))
        ours = embed(folder, device, some)[1]
        print(f"{len(some):,} lines: {ours:.0f}/s against {theirs:.0f}/s: {ours / theirs:.2f}")
        misses += ours < LEAST_RATIO * theirs
    sys.exit(device == "cuda" and misses > 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
