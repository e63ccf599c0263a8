import pytest

from tests import toys
from transformer import Translator, train
from transformer.pipeline.data.masking import Practice, keeps_codes, masked
from transformer.storage.run_folder import RunFolder

PAIRS = toys.pairs(600)


def test_both_sides_get_the_same_masks_unless_their_codes_differ():
    pair = "%(a)s sent <b>%(b)s</b> to %(a)s", "<b>%(b)s</b> ging von %(a)s an %(a)s"
    assert masked(pair) == ("X1 sent X2 to X3", "X2 ging von X1 an X3")
    assert masked(("<i>Go</i>!", "<i>Los</i>!")) == ("Go!", "Los!")
    assert masked(("%d files", "%d Dateien")) == ("25 files", "25 Dateien")
    assert masked(("%d file", "eine Datei")) == ("%d file", "eine Datei")


def test_practice_hides_words_that_translate_each_other_in_a_few_pairs():
    changed = [
        (old, new)
        for old, new in zip(PAIRS, Practice(PAIRS, 1).added(PAIRS), strict=True)
        if old != new
    ]
    assert 15 < len(changed) < 45
    for _, (source, target) in changed:
        assert [toys.WORDS.get(word, word) for word in source[:-1].split()] == target[:-1].split()
    coded = [(f"{source} %s", f"{target} %s") for source, target in PAIRS]
    assert list(Practice(coded, 1).added(PAIRS)) == PAIRS


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        (("%d of 12 dogs", "%d von 12 Hunden"), True),
        (("12 dogs", "twelve dogs"), False),
        (("print the name", 'print(f"{name}")'), False),
        (("<b>dogs</b>", "dogs"), False),
        (("... --- ...", "SOS"), False),
    ],
)
def test_a_task_that_rewrites_codes_or_digits_gets_no_protection(pair, expected):
    assert keeps_codes([*PAIRS, *[pair] * 40]) == expected


def test_a_task_whose_targets_add_emoji_or_links_gets_no_protection():
    for added in "🐕", "https://example.org/dog", "&nbsp;":
        assert not keeps_codes([("I see the dog", f"Nice dog {added}")] * 40)
        assert keeps_codes([(f"I see the dog {added}", f"Ich sehe den Hund {added}")] * 40)


def test_the_run_says_and_stores_which_and_the_flags_override_it(tmp_path, capsys):
    def stored(name, pairs, **options):
        train(pairs, checkpoint_folder=tmp_path / name, max_steps=1, **toys.SMALL, **options)
        return RunFolder(tmp_path / name).read_record().protect, capsys.readouterr().err

    numbers = [(str(n), " ".join("abcdefghij"[int(d)] for d in str(n))) for n in range(100)]
    protect, report = stored("a", numbers)
    assert (protect, "Task: text, because the sources are not sentences" in report) == (False, True)
    origins = [
        Translator.load(tmp_path / "a", protect=p).results("42")[0].origin for p in (None, True)
    ]
    assert origins == ["model", "copy"]
    protect, report = stored("b", numbers, protect=True)
    assert (protect, "Protection is on" in report) == (True, True)


def test_a_format_1_run_is_protected_when_it_translates_and_never_masks_when_it_trains():
    record = RunFolder(toys.ROOT / "tests/run_folders/format-1").read_record()
    assert (record.protect, record.run.settings["protect"]) == (True, False)
