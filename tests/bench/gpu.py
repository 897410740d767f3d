#!/usr/bin/env python3
"""Parity and speed beside sentence-transformers on a GPU: gpu.py WORK_DIR [DEVICE [LINES]]

The model has LaBSE's shape and seeded weights, and the text is made up, so nothing is downloaded.
With `cpu` as the device, it tries the script itself, against float32.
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

WORDS, LEAST_COSINE, LEAST_RATIO = 501_153, 0.997, 2


def make(folder: Path, words: list[str]) -> None:
    torch.manual_seed(1)
    (body := folder.with_name("body")).mkdir(parents=True, exist_ok=True)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    (body / "vocab.txt").write_text("\n".join(tokens))
    BertTokenizerFast.from_pretrained(body).save_pretrained(body)
    BertModel(BertConfig(vocab_size=len(tokens))).save_pretrained(body)
    head = [models.Pooling(768, "cls"), models.Dense(768, 768), models.Normalize()]
    transformer = models.Transformer(str(body), max_seq_length=256)
    SentenceTransformer(modules=[transformer, *head], device="cpu").save(str(folder))


def main(work: str, device: str = "cuda", count: str = "200000") -> None:
    folder, out, rng = Path(work, "model"), Path(work, "vectors.npy"), random.Random(1)
    words = sorted({"".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(WORDS)})
    if not folder.exists():
        make(folder, words)
    lengths = (round(rng.lognormvariate(3.4, 0.5)) + 1 for _ in range(int(count)))
    texts = [" ".join(rng.choices(words, k=length)) for length in lengths]

    peer = SentenceTransformer(str(folder), device=device)
    reference = peer.encode(texts[:200])
    peer, theirs = peer.half() if device == "cuda" else peer, 0.0
    for batch in 64, 256, 1024:
        start = time.perf_counter()
        peer.encode(texts, batch_size=batch)
        theirs = max(theirs, len(texts) / (time.perf_counter() - start))

    command = ["sangam", "embed", "-", f"--out={out}", f"--model={folder}", f"--device={device}"]
    done = subprocess.run(command, input="\n".join(texts), stderr=subprocess.PIPE, text=True)
    print(done.stderr, end="")
    ours = float(re.findall(r"([\d.]+) per second", done.stderr)[-1])
    # Random weights give all texts much the same vector, which would hide a fault.
    own, reference = (rows - reference.mean(0) for rows in (np.load(out)[:200], reference))
    lengths_by_row = np.linalg.norm(own, axis=1) * np.linalg.norm(reference, axis=1)
    cosine = ((own * reference).sum(1) / lengths_by_row).mean()
    print(f"centred cosine {cosine:.4f}; {ours:.0f}/s against {theirs:.0f}/s: {ours / theirs:.2f}")
    sys.exit(device == "cuda" and bool(cosine < LEAST_COSINE or ours < LEAST_RATIO * theirs))


if __name__ == "__main__":
    main(*sys.argv[1:])
