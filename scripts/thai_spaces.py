"""Fits the weights by which `split` tells which spaces in Thai end a sentence.

thai_spaces.py DATA_DIR OUT.tsv

It is a logistic regression. The last tenth of each set is held out, and its F1 is printed.
"""

import gzip
import math
import random
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

SETS = ["flores-dev/tha_Thai.txt.gz", "ntrex/tha.txt.gz"]
LEAST_COUNT = 6
EPOCHS = 12
RATE = 0.03
DECAY = 0.002

Case = tuple[list[str], bool]


def features(before: str, after: str) -> list[str]:
    """As in plugins/text/src/sentences/thai.rs."""
    sizes = [len(before.split(" ")[-1]), len(after.split(" ")[0])]
    near = [f"{side}{min(size, 127).bit_length()}" for side, size in zip("LR", sizes, strict=True)]
    return near + [one for n in (1, 3, 4, 6) for one in (f"<{before[-n:]}", f">{after[:n]}")]


def cases(sentences: list[str]) -> list[Case]:
    return [
        (features(own[: gap.start()], f"{own} {following}"[gap.end() :]), gap.start() == len(own))
        for own, following in zip(sentences, sentences[1:], strict=False)
        for gap in re.finditer(" ", own + " ")
    ]


def main(data: Path, out: Path) -> None:
    texts = [gzip.decompress((data / name).read_bytes()).decode().splitlines() for name in SETS]
    sets = [cases([" ".join(line.split()) for line in text]) for text in texts]
    train = [case for own in sets for case in own[: len(own) * 9 // 10]]
    counts = Counter(name for names, _ in train for name in names)
    weights: dict[str, float] = defaultdict(float)
    random.seed(1)
    for _ in range(EPOCHS):
        for names, ends in random.sample(train, len(train)):
            known = [name for name in names if counts[name] >= LEAST_COUNT]
            error = ends - 1 / (1 + math.exp(-sum(weights[name] for name in known)))
            for name in known:
                weights[name] += RATE * (error - DECAY * weights[name])
    kept = {
        name: round(10 * weight) for name, weight in sorted(weights.items()) if abs(weight) >= 0.15
    }
    out.write_text("".join(f"{weight}\t{name}\t\n" for name, weight in kept.items()))
    for name, own in zip(SETS, sets, strict=True):
        held = own[len(own) * 9 // 10 :]
        found = [(sum(kept.get(name, 0) for name in names) > 0, ends) for names, ends in held]
        right = sum(guess and ends for guess, ends in found)
        print(f"{name}: F1 {2 * right / sum(guess + ends for guess, ends in found):.2f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
