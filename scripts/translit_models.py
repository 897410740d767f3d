"""Trains the built-in transliteration models.

translit_models.py DATA_DIR OUT_DIR

Besides the lexicons, each learns from the transliterations that Sangam mines in parallel text,
which give loanwords and names their English spellings.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from romanise import COMMON, LANGS, lexicon, lines

# What a mined spelling and the first of the common words' spellings count as.
MINED_COUNT, COMMON_COUNT = 2, 50


def mined(data: Path, lang: str, work: Path) -> list[str]:
    for name, code in ("eng_Latn", "en"), (f"{lang}_{LANGS[lang]}", lang):
        texts = [data / f"ntrex/{name[:3]}.txt.gz", data / f"flores-dev/{name}.txt.gz"]
        (work / f"text.{code}").write_text("\n".join(own for path in texts for own in lines(path)))
    command = [
        "sangam",
        "words",
        "translits",
        f"{work}/text",
        f"--langs=en,{lang}",
        "--min-score=0.9",
    ]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return ["\t".join([*row.split("\t")[:2], str(MINED_COUNT)]) for row in table.splitlines()[1:]]


def main(data: Path, out: Path) -> None:
    for lang in LANGS:
        with tempfile.TemporaryDirectory() as folder:
            work, words = Path(folder), lexicon(data, lang)
            for entry in filter(None, COMMON.get(lang, "").split("|")):
                native, first, *_ = entry.split()
                words[native][first] = COMMON_COUNT
            rows = [f"{a}\t{b}\t{count}" for b, own in words.items() for a, count in own.items()]
            (work / "pairs.tsv").write_text("\n".join(rows + mined(data, lang, work)))
            options = [
                f"--lang={lang}",
                f"--text={work}/text.{lang}",
                f"--out={out}/{lang}.translit",
            ]
            subprocess.run(
                ["sangam", "train", "translit", f"{work}/pairs.tsv", *options], check=True
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
