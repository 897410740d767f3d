"""`sangam eval` beside sacreBLEU, on the text of close languages, and on damaged copies.

evaluation.py DATA_DIR
"""

import random
import subprocess
import sys
import time
from pathlib import Path

from text import lines

# The translation, the references and the tokeniser.
CASES = [
    ("bos", ["hrv", "srp-Latn"], "13a"),
    ("prs", ["fas"], "13a"),
    ("bak", ["tat"], "13a"),
    ("nep", ["hin", "mar"], "13a"),
    ("yue", ["zho-TW"], "zh"),
    ("tam", ["tam"], "13a"),
    ("tha", ["tha"], "char"),
    ("amh", ["amh"], "none"),
]


def timed(*command: str) -> tuple[str, float]:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, time.perf_counter() - start


def main(data: Path) -> None:
    random.seed(1)
    for own, references, tokenizer in CASES:
        for name, lang in ("translation", own), *zip(references, references, strict=True):
            text = lines(data / f"ntrex/{lang}.txt.gz")[:1900]
            if name == "translation" and own in references:
                text = ["".join(char for char in line if random.random() > 0.05) for line in text]
            Path(name).write_text("\n".join(text) + "\n")
        option = f"--tokenize={tokenizer}"
        ours, our_time = timed("sangam", "eval", "translation", *references, option)
        metrics = ["-m", "chrf", "bleu", "--chrf-word-order=2", "-b", "-w2", "-ftext", option]
        theirs, their_time = timed("sacrebleu", *references, "-itranslation", *metrics)
        print(own, ours.split()[1::2], f"{our_time:.2f} s,", theirs.split(), f"{their_time:.2f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
