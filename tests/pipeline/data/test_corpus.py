import contextlib
import errno
import hashlib
import random
import tempfile
import warnings

import pytest

from tests import toys
from transformer import InputError, read_pairs
from transformer.config.options import TrainOptions
from transformer.pipeline.corpora.sources import STARTER, Sources
from transformer.pipeline.data.corpus import Corpus, Text
from transformer.storage.record import Sides
from transformer.text.tokenizer import Tokenizer

GOOD, VALID = toys.pairs(30), [("held out.", "zurückgehalten.")]
BAD = [
    ("", "leer"),
    GOOD[0],
    ("dog " * 40, "Hund " * 40),
    ("ja", "Donaudampfschifffahrt " * 4),
    ("held out.", "anders."),
]


def prepared(data, **settings):
    options, lines = TrainOptions(data=data, protect=False, **settings), []
    with contextlib.ExitStack() as stack, warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        text = Text(Sources(options), options, stack)
        text.check((options.source_lang, options.target_lang))
        tokenizer = Tokenizer.train([side for pair in text.sample for side in pair], 500)
        corpus = text.tokenized(Sides(tokenizer, tokenizer), lines.append)
    return corpus, "\n".join([*lines, *(f"Warning: {w.message}" for w in warned)])


def test_each_filter_drops_its_pair_and_counts_it():
    corpus, report = prepared(GOOD + BAD, valid_data=VALID, max_length=30)
    assert corpus.pairs("train") == GOOD
    for reason in (
        "with an empty side",
        "repeated",
        "too long",
        "of wildly unequal",
        "with a source that is",
    ):
        assert f"1 {reason}" in report


def test_each_filter_has_a_flag():
    keep = {
        "keep_empty": True,
        "keep_duplicates": True,
        "keep_overlap": True,
        "max_length_ratio": 0,
    }
    corpus, _ = prepared(GOOD + BAD, valid_data=VALID, **keep)
    assert corpus.pairs("train") == [(s.strip(), t.strip()) for s, t in GOOD + BAD]


def test_the_length_ratio_is_fair_to_chinese_and_japanese():
    asian = [
        ("Internationalization is complicated.", "国际化很复杂。"),
        ("Thank you very much indeed.", "感謝。"),
    ]
    assert prepared(GOOD + asian, valid_data=VALID)[0].pairs("train")[-2:] == asian


def test_text_is_composed_before_pairs_are_compared():
    corpus, report = prepared([("Käse", "cheese"), ("Ka\u0308se", "cheese")], task="translation")
    assert corpus.pairs("train") == corpus.pairs("valid") == [("Käse", "cheese")]
    assert "too few pairs to hold any out" in report


def test_the_held_out_split_ignores_the_seed_and_shares_no_source_with_training():
    data = [(source, target + mark) for source, target in toys.pairs(400) for mark in "!?"]
    corpus = prepared(data)[0]
    assert (len(corpus.pairs("train")), len(corpus.pairs("valid"))) == (760, 40)
    assert not dict(corpus.pairs("train")).keys() & dict(corpus.pairs("valid")).keys()
    assert prepared(data, seed=2)[0].pairs("valid") == corpus.pairs("valid")


def test_a_corpus_that_grows_holds_out_the_sources_of_the_lowest_hashes_and_so_the_same():
    def lowest(pairs):
        digests = {s: hashlib.blake2b(s.encode(), digest_size=8).digest() for s, _ in pairs}
        return set(sorted(digests, key=lambda s: digests[s][::-1])[: max(len(pairs) // 20, 1)])

    for size in (2, 7, 1000, 1200):
        pairs = toys.pairs(size)
        assert dict(prepared(pairs)[0].pairs("valid")).keys() == lowest(pairs)
    assert len(lowest(toys.pairs(1200)) & lowest(toys.pairs(1000))) >= 45


def test_at_most_2000_pairs_are_held_out():
    assert (
        len(prepared([(f"a {i}", f"b {i}") for i in range(50_000)])[0].splits["valid"][0]) == 2000
    )


@pytest.mark.parametrize(
    ("data", "why"), [([("a", ""), (" ", "b")], "2 with an empty side"), (GOOD, "30 too long")]
)
def test_when_every_pair_is_dropped_the_message_says_why(data, why):
    with pytest.raises(InputError, match=why):
        prepared(data, valid_data=[("a", "b")], max_length=2)


def test_sides_that_are_out_of_step_are_refused_and_good_ones_are_not():
    rng = random.Random(0)
    sources = [" ".join(rng.choices(list(toys.WORDS), k=rng.randint(1, 20))) for _ in range(600)]
    targets = [" ".join(map(toys.WORDS.get, source.split())) for source in sources]
    good = list(zip(sources, targets, strict=True))
    assert (
        "Warning"
        not in prepared(good)[1] + prepared(sorted(good, key=lambda pair: len(pair[0])))[1]
    )
    slipped = list(zip(sources, targets[:300] + targets[301:], strict=False))
    with pytest.raises(InputError, match=r"from about pair (29[6-9]|30[0-4]) .*--keep-misaligned"):
        prepared(slipped)
    assert "Warning: In the training data" in prepared(slipped, keep_misaligned=True)[1]
    with pytest.raises(InputError, match="lengths of the two sides are unrelated"):
        prepared(list(zip(sources, targets[::-1], strict=True)))
    assert "Warning: In the training data" in prepared(good * 30 + slipped[300:400])[1]
    assert "identical in 100%" in prepared([(source, source) for source in sources])[1]


def test_text_in_other_languages_than_the_flags_say_is_refused():
    pairs = list(read_pairs(STARTER))[:300]
    for languages in ("de", "en"), ("xyz", "en"), ("en", "fr"), (None, "en"):
        with pytest.raises(InputError, match=r"correct --source-lang.*--columns 2,1"):
            prepared(pairs, source_lang=languages[0], target_lang=languages[1])
    for target in "de", "gsw", "nds", "nl", "formal":  # itself, unknown to py3langid, or a relative
        assert prepared(pairs, source_lang="en", target_lang=target)[0].pairs("train")


def test_a_full_temporary_folder_is_named(monkeypatch):
    def full():
        raise OSError(errno.EFBIG, "File too large")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(InputError, match=f"{tempfile.gettempdir()} has no room.*TMPDIR"):
        prepared(GOOD)


def test_the_cache_gives_the_corpus_back_or_nothing(tmp_path):
    corpus = prepared(GOOD)[0]
    corpus.save(tmp_path)
    assert Corpus.load(tmp_path, corpus.tokenizers, ["train"]).pairs("train") == corpus.pairs(
        "train"
    )
    (path := tmp_path / "train.source.ids.npy").write_bytes(path.read_bytes()[:-9])
    assert Corpus.load(tmp_path, corpus.tokenizers, ["train"]) is None


def test_validation_files_take_the_direction_of_the_training_data(tmp_path):
    toys.write_pairs(tmp_path / "train.tsv", [("en", "de"), *GOOD])
    toys.write_pairs(tmp_path / "valid.tsv", [("German", "English"), VALID[0][::-1]])
    assert (
        prepared(tmp_path / "train.tsv", valid_data=tmp_path / "valid.tsv")[0].pairs("valid")
        == VALID
    )


def test_language_flags_that_only_label_a_file_are_reported(tmp_path):
    _, report = prepared(toys.write_pairs(tmp_path / "pairs.tsv", GOOD), source_lang="en")
    assert "names no languages, so column 1 is taken to be en" in report
