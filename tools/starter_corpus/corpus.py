"""The corpus: the fixed phrases and enough distinct drawn sentences, shuffled."""

from pathlib import Path

from tools.starter_corpus.picker import Picker
from tools.starter_corpus.shapes import SHAPES
from tools.starter_corpus.words import PHRASES, Pair

CORPUS_PATH = Path(__file__).resolve().parents[2] / "transformer" / "data" / "starter.tsv"
SIZE = 10_000
SEED = 17  # one with which every word occurs twenty times; not every seed gives that
MAX_GERMAN_WORDS = 10


def generate(size: int = SIZE, seed: int = SEED) -> list[Pair]:
    pick = Picker(seed)
    shapes, weights = list(SHAPES), list(SHAPES.values())
    translations: dict[str, str] = {}
    for phrase in PHRASES:
        add(translations, phrase)
    while len(translations) < size:
        pair = pick.random.choices(shapes, weights)[0](pick)
        if len(pair.german.split()) <= MAX_GERMAN_WORDS:
            add(translations, pair)
    pairs = [Pair(*item) for item in translations.items()]
    pick.random.shuffle(pairs)
    return pairs


def add(translations: dict[str, str], pair: Pair) -> None:
    """Record a pair. A second rendering of one sentence is a mistake in the grammar or a list."""
    known = translations.setdefault(pair.english, pair.german)
    if known != pair.german:
        raise ValueError(f"{pair.english!r} has two renderings: {known!r} and {pair.german!r}")


def to_tsv(pairs: list[Pair]) -> str:
    return "".join(f"{pair.english}\t{pair.german}\n" for pair in pairs)
