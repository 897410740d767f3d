#!/usr/bin/env python3
"""Measure how well LaBSE reads each language, for host/models/assets/labse-cosines.tsv.

coverage.py SHARED_DIR WORK_DIR prints the median cosine between 64 of a language's FLORES-200
sentences and their English.
"""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np

shared, work = map(Path, sys.argv[1:3])
files = sorted((shared / "data/flores-dev").glob("*_*.txt.gz"))
tags = [file.name.split(".")[0] for file in files]
lines = [
    line for file in files for line in gzip.decompress(file.read_bytes()).splitlines()[:960:15]
]
out = work / "coverage.npy"
subprocess.run(["sangam", "embed", "-", "--out", out], input=b"\n".join(lines), check=True)
vectors = np.load(out).reshape(len(tags), 64, -1)
medians = np.median((vectors * vectors[tags.index("eng_Latn")]).sum(2), axis=1)
for tag, median in zip(tags, medians, strict=True):
    print(f"{tag}\t{median:.2f}")
