"""Short strings: which items get a piece, and what that makes of real kinds of data."""

import random

import pytest

from transformer import prepare
from transformer.text.letters import kind_of, symbols_of

RNG = random.Random(0)
STEMS = ["".join(RNG.choices("abcdefghik", k=RNG.randint(3, 8))) for _ in range(200)]
TAGS = ["V;PST;3;SG", "V;PRS;1;PL", "N;DAT;PL"]
SOUNDS = {"가": "k a̠", "잔": "t͡ɕ a̠ n", "궁": "k u ŋ", "식": "ɕʰ i k̚", "물": "m u ɭ"}


def pieces(data, text, side="source"):
    return [data.decode([i], side) for i in data.encode(text, side)[side == "target" : -1]]


@pytest.mark.parametrize("between", ["\t", " "])
def test_a_stem_is_spelled_out_and_each_tag_is_one_piece_with_its_separator(between):
    pairs = [(f"{stem}{between}{tags}", f"{stem}te") for stem in STEMS[:40] for tags in TAGS]
    data = prepare(pairs, quiet=True)
    assert pieces(data, f"bad{between}V;PST;3;SG") == [
        "b",
        "a",
        "d",
        f"{between}V",
        ";PST",
        ";3",
        ";SG",
    ]
    assert data.encode("bad")[:3] == data.encode("bad", "target")[1:4]  # one table
    assert data.source_vocab_size < 50  # and no bytes


def test_hangul_is_taken_apart_and_each_phone_is_one_piece_wherever_it_stands():
    words = [RNG.choices(list(SOUNDS), k=3) for _ in range(200)]
    data = prepare([("".join(word), " ".join(map(SOUNDS.get, word))) for word in words], quiet=True)
    unseen = "장국"
    assert len(data.encode(unseen)) == 6 + 1
    assert data.decode(data.encode(unseen), "source") == unseen
    _, first, second, third, _ = data.encode("t͡ɕ a̠ t͡ɕ", "target")
    assert first == third != second


def test_numbers_and_the_words_of_sentences_are_no_symbols():
    assert symbols_of([f"{n % 50 + 10} + {n % 30 + 10}" for n in range(500)]) == set()
    sentences = [" ".join(RNG.choices(STEMS, k=3)) + f" {stem}s now" for stem in STEMS]
    assert symbols_of(sentences) == set()
    assert kind_of(sentences) == "sentences"


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        (STEMS, "words"),
        (["positive", "negative"] * 20, "words"),
        ([f"CC(=O)O{'c1ccccc1' * n}" for n in range(8)], "words"),
        ([" ".join(stem) for stem in STEMS], "symbols"),
        (["我们今天早上在公园里看见了一只很大的狗。"] * 3, "sentences"),
    ],
)
def test_outputs_are_short_strings_symbols_or_sentences(texts, kind):
    assert kind_of(texts) == kind
