"""Tasks that are not translation get their input whole."""

import random
import warnings

import pytest

from tests import toys
from transformer import Translator, read_pairs, train
from transformer.pipeline.corpora.sources import STARTER
from transformer.pipeline.data.task import choose_task

TRANSLATIONS = list(read_pairs(STARTER))[:400]
ENGLISH = [source for source, _ in TRANSLATIONS]
MONTHS = ["January", "March", "May", "July"]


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
        [(" ".join(ENGLISH[i : i + 6]), TRANSLATIONS[i][1]) for i in range(300)],
        [(word, " ".join(word.upper())) for word in toys.WORDS],
    ],
    ids=["dates", "sums", "spelling", "summaries", "sounds"],
)
def test_other_tasks_are_told_from_translation(pairs):
    assert choose_task(pairs, (None, None))[0] == "text"


def test_translation_is_told_by_its_text_or_its_languages():
    chinese = [(text, "我们看见狗"[: len(text) // 8] + "。") for text in ENGLISH]
    for pairs in TRANSLATIONS, toys.pairs(100), chinese:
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
    train(dates(700), checkpoint_folder=folder, batch_tokens=256, quiet=True, **settings, **options)
    return Translator.load(folder)


def test_a_text_model_gets_its_input_whole_and_no_warnings(tmp_path, cli):
    translator = train_on_dates(tmp_path)
    (result,) = translator.results("Red dog. On 4 March.\nBig cat.")
    assert (translator.task, result.translation, result.warnings) == ("text", "2011-03-04", ())
    text = "Red dog. On 4 March. Big cat."
    assert cli("translate", text, "--model", tmp_path) == (0, "2011-03-04\n", "")
    status, out, error = cli("translate", "dog " * 2000, "--model", tmp_path)
    assert (status, out, "past the limit of 1,024 tokens" in error) == (2, "\n", True)


@pytest.mark.slow
def test_a_run_never_leaves_defaults_that_do_worse_than_its_validation(tmp_path):
    with pytest.warns(UserWarning, match="clearly worse sentence by sentence"):
        translator = train_on_dates(tmp_path, task="translation", keep_misaligned=True)
    assert translator.translate("Red dog. On 4 March. Big cat.") == "2011-03-04"
