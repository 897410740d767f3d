#!/usr/bin/env python3
"""Compare `sangam embed` with sentence-transformers: parity.py LINES.txt MODEL..."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer


def main() -> None:
    lines, *models = sys.argv[1:]
    texts = Path(lines).read_text(encoding="utf-8").splitlines()
    for model in models:
        reference = SentenceTransformer(model, device="cpu").encode(
            texts, normalize_embeddings=True
        )
        with tempfile.NamedTemporaryFile(suffix=".npy") as out:
            subprocess.run(
                ["sangam", "embed", lines, "--model", model, "--out", out.name], check=True
            )
            cosines = (np.load(out.name) * reference).sum(axis=1)
        print(f"{model}: mean cosine {cosines.mean():.4f}, least {cosines.min():.4f}")


if __name__ == "__main__":
    main()
