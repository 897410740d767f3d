#!/usr/bin/env python3
"""Compare sets of pairs with each other, or their scores with the truth.

agreement.py overlap A.jsonl B.jsonl...        Jaccard overlap of each with the first
agreement.py bands SHARED_DIR CRAWL_DIR...     share of right pairs by score, in CRAWL_DIR/all.jsonl
"""

import json
import runpy
import sys
from pathlib import Path
from typing import Any

BANDS = [(0.3, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1.01)]


def read(path: Path) -> list[dict[str, Any]]:
    with path.open() as lines:
        return [json.loads(line) for line in lines]


def overlap(paths: list[Path]) -> None:
    first, *others = ({pair["id"] for pair in read(path)} for path in paths)
    for path, other in zip(paths[1:], others, strict=True):
        print(f"{path}: {len(first & other) / len(first | other):.4f} of {len(first | other)}")


def bands(shared: Path, folders: list[Path]) -> None:
    sys.path.insert(0, str(shared / "tools"))
    scorer = runpy.run_path(str(shared / "tools/score-pairs"))
    judged: dict[str, list[tuple[float, bool]]] = {"all": []}
    for folder in folders:
        gold = json.loads((folder / "gold.json").read_text())
        pages = {page["url"]: scorer["Page"](page) for page in gold}
        for pair in read(folder / "all.jsonl"):
            src, tgt = (
                (pages[pair[f"{side}_url"]], scorer["letters"](pair[f"{side}_text"]))
                for side in ("src", "tgt")
            )
            for name in ("all", folder.name):
                verdict = bool(scorer["agreeing_span"](*src, *tgt))
                judged.setdefault(name, []).append((pair["score"], verdict))
    for name, pairs in judged.items():
        for low, high in BANDS:
            band = [pair for pair in pairs if low <= pair[0] < high] or [(0, False)]
            score, right = (sum(column) / len(band) for column in zip(*band, strict=True))
            print(f"{name:8} from {low}: {len(band):5} pairs, score {score:.2f}, right {right:.2f}")


if __name__ == "__main__":
    command, arguments = sys.argv[1], [Path(argument) for argument in sys.argv[2:]]
    if command == "overlap":
        overlap(arguments)
    else:
        bands(arguments[0], arguments[1:])
