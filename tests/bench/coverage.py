#!/usr/bin/env python3
"""List the languages that LaBSE serves well, for host/models/src/encoder/coverage.rs.

coverage.py SHARED_DIR WORK_DIR. A language counts if the median cosine between 32 of its FLORES-200
sentences and their English is 0.62 or more. Below that, most true pairs miss the default cut.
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
    line for file in files for line in gzip.decompress(file.read_bytes()).splitlines()[:992:31]
]
out = work / "coverage.npy"
subprocess.run(["sangam", "embed", "-", "--out", out], input=b"\n".join(lines), check=True)
vectors = np.load(out).reshape(len(tags), 32, -1)
medians = np.median((vectors * vectors[tags.index("eng_Latn")]).sum(2), axis=1)
print(*(tag for tag, median in zip(tags, medians, strict=True) if median >= 0.62))
