"""Makes romanised Hindi, Urdu, Bengali and Tamil for the language classifier to learn from.

romanise.py DATA_DIR OUT_DIR

A word that the lexicons lack is spelt letter by letter, as they spell each letter in that context.
"""

import gzip
import random
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

LANGS = {"hin": "Deva", "urd": "Arab", "ben": "Beng", "tam": "Taml"}
WORD = re.compile(r"[\u0620-\u065f\u066e-\u06d3\u0900-\u0963\u0980-\u09e3\u0b80-\u0be3]+")
ROUNDS = 3
ALIGNED_WORDS = 15_000
LONGEST_PIECE = 4
# The lexicons were mined for rare words, and Urdu writes no short vowels, so these are given.
COMMON = {
    "hin": "है hai|हैं hain|में mein me|ने ne|के ke|की ki|का ka|को ko|से se|और aur|नहीं nahi nahin|"
    "यह yeh ye|वह woh wo vah|पर par|भी bhi|कि ki|एक ek|था tha|थी thi|थे the|मैं main|"
    "हूं hoon hu|क्या kya|लिए liye",
    "urd": "ہے hai hy|ہیں hain|میں mein main|نے ne|کے ke k kay|کی ki|کا ka|کو ko|سے se say|"
    "اور aur or|نہیں nahi nahin|یہ ye yeh|وہ wo woh|پر par|بھی bhi|کہ ke keh|ایک aik ek|"
    "تھا tha|تھی thi|تھے thay|اس is us|ان in un|کیا kya kia|لیے liye|لئے liye|جو jo|ہو ho|"
    "کر kar|تو to|گیا gaya|آپ aap ap",
}

Lexicon = dict[str, Counter[str]]


def lines(path: Path) -> list[str]:
    return unicodedata.normalize("NFC", gzip.decompress(path.read_bytes()).decode()).splitlines()


def lexicon(data: Path, lang: str) -> Lexicon:
    words: Lexicon = defaultdict(Counter)
    for line in lines(data / f"aksharantar/{lang}_train.csv.gz"):
        roman, native = line.split(",")[:2]
        words[native][roman] += 1
    for line in lines(data / "dakshina/hi_train.tsv.gz") if lang == "hin" else []:
        roman, native, count = line.split("\t")
        words[native][roman] += int(count)
    for entry in filter(None, COMMON.get(lang, "").split("|")):
        native, *romans = entry.split()
        words[native] = Counter(romans)
    return dict(words)


def cuts(native: str, roman: str, odds: dict[tuple[str, str], float]) -> list[str]:
    """The likeliest piece of `roman` for each letter of `native`."""
    best: dict[int, tuple[float, list[str]]] = {0: (1.0, [])}
    for letter in native:
        steps: dict[int, tuple[float, list[str]]] = {}
        for start, (score, pieces) in best.items():
            for end in range(start, min(start + LONGEST_PIECE, len(roman)) + 1):
                own = score * odds.get((letter, roman[start:end]), 1e-4)
                if own > steps.get(end, (0.0, []))[0]:
                    steps[end] = own, [*pieces, roman[start:end]]
        best = steps
    return best.get(len(roman), (0.0, []))[1]


def contexts(word: str, at: int) -> Iterator[tuple[str, ...]]:
    """The widest first."""
    marked = f"^{word}$$"
    before, own, after = marked[at], marked[at + 1], marked[at + 2 : at + 4]
    yield from [(before, own, after), (before, own, after[0]), ("", own, after[0]), ("", own, "")]


def speller(words: Lexicon) -> dict[tuple[str, ...], Counter[str]]:
    pairs = [(native, roman) for native, romans in words.items() for roman in romans]
    pairs = random.sample(pairs, ALIGNED_WORDS)
    # To begin with, a letter goes with the pieces that stand about where it does.
    counts: Counter[tuple[str, str]] = Counter()
    for native, roman in pairs:
        for at, letter in enumerate(native):
            start = round(at * len(roman) / len(native))
            counts.update((letter, roman[start : start + size]) for size in (0, 1, 1, 2, 3))
    for _ in range(ROUNDS):
        totals = Counter(letter for letter, _ in counts.elements())
        odds = {key: count / totals[key[0]] for key, count in counts.items()}
        aligned = [(native, cuts(native, roman, odds)) for native, roman in pairs]
        counts = Counter(pair for native, own in aligned for pair in zip(native, own, strict=False))
    spellings: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for native, pieces in aligned:
        for at, piece in enumerate(pieces):
            for context in contexts(native, at):
                spellings[context][piece] += 1
    return dict(spellings)


def skeleton(roman: str) -> str:
    """What Urdu's spelling and Hindi's agree on."""
    plain = roman.translate(str.maketrans("qzvfy", "kjwpi", "h"))
    consonants = re.sub(r"(.)\1", r"\1", re.sub("[aeiou]", "", plain))
    return ("a" if plain[:1] in "aeiou" else "") + consonants + re.sub("[^aeiou]", "", plain[-1:])


def draw(choices: Counter[str]) -> str:
    return random.choices(list(choices), [count**2 for count in choices.values()])[0]


def main(data: Path, out: Path) -> None:
    random.seed(1)
    out.mkdir(parents=True, exist_ok=True)
    hindi: Lexicon = defaultdict(Counter)
    for lang, script in LANGS.items():
        words = lexicon(data, lang)
        spellings = speller(words)
        text = lines(data / f"flores-dev/{lang}_{script}.txt.gz") + lines(
            data / f"ntrex/{lang}.txt.gz"
        )
        romanised = []
        for line in text:
            romans = []
            for word in WORD.findall(line):
                known = [
                    next((one for one in contexts(word, at) if one in spellings), None)
                    for at in range(len(word))
                ]
                roman = "".join(draw(spellings[context]) for context in known if context)
                if word in words:
                    roman = draw(words[word])
                elif lang == "urd" and skeleton(roman) in hindi:
                    # The two share most words, and Hindi's spelling has the vowels.
                    roman = draw(hindi[skeleton(roman)])
                if lang == "hin":
                    hindi[skeleton(roman)][roman] += 1
                # People often type a long vowel as a short one.
                is_lax = random.random() < 0.5
                romans.append(
                    roman.replace("aa", "a").replace("ee", "i").replace("oo", "u")
                    if is_lax
                    else roman
                )
            romanised.append(" ".join(romans) + "\n")
        (out / f"{lang}_Latn.txt").write_text("".join(romanised))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
