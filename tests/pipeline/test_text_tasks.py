"""Tasks that are not translation get their input whole."""

import random
import warnings

import pytest

from tests import toys
from transformer import InputError, Translator, read_pairs, train
from transformer.pipeline.corpora.sources import STARTER
from transformer.pipeline.data.task import choose_task

TRANSLATIONS = list(read_pairs(STARTER))[:400]
ENGLISH = [source for source, _ in TRANSLATIONS]
MONTHS = ["January", "March", "May", "July"]


def scrambled(seed):
    rng = random.Random(seed)
    return ["".join(rng.choices("abcdefghijklmnop", k=rng.randint(4, 7))) for _ in range(5)]


def in_script(text, first, between=" "):
    """Another language, word for word, that no identifier knows."""
    return between.join(
        "".join(chr(first + ord(c) * 7 % 26) for c in word) for word in text.split()
    )


def dates(count):
    rng, pairs = random.Random(0), {}
    while len(pairs) < count:
        day, month = rng.randint(1, 9), rng.randrange(4)
        before, after = (" ".join(rng.sample(list(toys.WORDS), 2)).capitalize() for _ in range(2))
        pairs[f"{before}. On {day} {MONTHS[month]}. {after}."] = f"2011-0{2 * month + 1}-0{day}"
    return list(pairs.items())


@pytest.mark.parametrize(
    "pairs",
    [
        dates(100),
        [(f"{n}+{n % 7}", str(n + n % 7)) for n in range(100)],
        [(text.replace("e", "a", 1), text) for text in ENGLISH],
        [(" ".join(ENGLISH[i : i + 6]), ENGLISH[i + 2]) for i in range(300)],
        [(word, " ".join(word.upper())) for word in toys.WORDS],
        [(" ".join(text[:12]) + " # V", " ".join(other[:12])) for text, other in TRANSLATIONS],
        [(text, f"C C ( = O ) {'c 1 ' * (len(text) % 9)}O") for text in ENGLISH],
        [(text, f"def f(x):\n    return sorted(x.{text.split()[-1]}items())") for text in ENGLISH],
        [(text, f"SELECT name FROM {text.split()[0]} WHERE age > 3") for text in ENGLISH],
        [
            (text, " ".join(["DET", "NOUN", "VERB"][len(w) % 3] for w in text.split()))
            for text in ENGLISH
        ],
        [(text, text[::-1]) for text in (" ".join(scrambled(n)) for n in range(300))],
    ],
    ids="dates sums spelling summaries sounds letters molecules python sql tags reversing".split(),
)
def test_other_tasks_are_told_from_translation(pairs):
    assert choose_task(pairs, (None, None))[0] == "text"


def test_translation_is_told_by_its_text_or_its_languages():
    burmese = [(in_script(text[::3], 0x4E00, ""), in_script(text * 2, 0x1000)) for text in ENGLISH]
    unknown = [(in_script(english, 97), in_script(german, 97)) for english, german in TRANSLATIONS]
    for pairs in TRANSLATIONS, toys.pairs(100), burmese, unknown:
        assert choose_task(pairs, (None, None))[0] == "translation"
    assert choose_task(list(toys.WORDS.items()), ("en", "de"))[0] == "translation"
    assert choose_task(TRANSLATIONS, ("en", "English"))[0] == "text"


def test_a_text_task_is_not_judged_as_translations_are(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        doubles = [(str(n), str(2 * n)) for n in range(2000)]
        train(doubles, checkpoint_folder=tmp_path, dry_run=True, quiet=True, **toys.SMALL)


def train_on_dates(folder, **options):
    settings = {**toys.SMALL, "d_model": 32, "dropout": 0.0, "learning_rate": 0.01, "epochs": 10}
    train(dates(700), checkpoint_folder=folder, batch_tokens=256, quiet=True, **settings | options)
    return Translator.load(folder)


def test_a_text_model_gets_its_input_whole_and_no_warnings(tmp_path, cli):
    translator = train_on_dates(tmp_path)
    (result,) = translator.results("Red dog. On 4 March. Big cat.")
    assert (translator.task, result.translation, result.warnings) == ("text", "2011-03-04", ())
    text = "Red dog. On 4 March. Big cat."
    assert cli("translate", text, "--model", tmp_path) == (0, "2011-03-04\n", "")
    status, out, error = cli("translate", "dog " * 2000, "--model", tmp_path)
    assert (status, out, "past the limit of 1,024" in error) == (2, "", True)
    with pytest.raises(InputError, match=r"Text 2: .* past the limit"):
        translator.translate([text, "dog " * 2000])
    data = toys.write_pairs(tmp_path / "test.tsv", [(text, "2011-03-04"), ("dog " * 2000, "x")])
    out = cli("evaluate", data, "--model", tmp_path, "--n-best=3", "--keep-overlap")[1]
    assert out.startswith("Exact match 50.0%") and "in the best 3 50.0%" in out
    assert "counted as wrong: 1 source" in out and "BLEU" not in out


@pytest.mark.slow
def test_a_run_never_leaves_defaults_that_do_worse_than_its_validation(tmp_path):
    with pytest.warns(UserWarning, match="clearly worse sentence by sentence"):
        translator = train_on_dates(tmp_path, task="translation", keep_misaligned=True, epochs=20)
    assert translator.translate("Red dog. On 4 March. Big cat.") == "2011-03-04"
