"""Each threshold that the manual states, from just below and just above."""

import contextlib
import csv
import json

import numpy as np
import pytest

from tests import toys
from transformer import InputError, Translator, machine, prepare, read_pairs
from transformer.config.options import TrainOptions
from transformer.pipeline import recipes
from transformer.pipeline.data import cleaning
from transformer.pipeline.recipes import Hardware, Workload

CPU, BIG_CPU, GPU = Hardware(0, 2), Hardware(0, 8), Hardware(1, 2)


def refused(is_refused, message):
    return pytest.raises(InputError, match=message) if is_refused else contextlib.nullcontext()


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


@pytest.mark.parametrize("count", [2000, 2001, pytest.param(20_001, marks=pytest.mark.slow)])
def test_a_test_set_of_any_size_is_compared(cli, tmp_path, count):
    right = write_lines(tmp_path / "right", (f"a b c {i}" for i in range(count)))
    wrong = write_lines(tmp_path / "wrong", ["a b c d"] * count)
    flags = "--hypotheses", right, "--reference", right, "--against", wrong, "--json"
    _, out, _ = cli("evaluate", *flags, "--report", tmp_path / "report.html")
    assert json.loads(out)["against"]["chrf_significant"]
    assert ("These are 20,000 of" in (tmp_path / "report.html").read_text()) == (count > 20_000)


@pytest.mark.parametrize(("seen", "status"), [(2, 0), (3, 2)])
def test_evaluate_refuses_once_over_half_was_trained_on(cli, trained, tmp_path, seen, status):
    pairs = toys.pairs(seen) + [(f"red red {i}.", "rot.") for i in range(4 - seen)]
    assert (
        cli("evaluate", toys.write_pairs(tmp_path / "a.tsv", pairs), "--model", trained)[0]
        == status
    )


@pytest.mark.parametrize(
    ("setting", "pairs", "hardware", "below", "above"),
    [
        ("num_layers", 8000, CPU, 2, 4),
        ("size", 299_999, BIG_CPU, "tiny", "small"),
        ("size", 49_999, GPU, "tiny", "small"),
        ("size", 999_999, GPU, "small", "base"),
    ],
)
def test_the_model_follows_the_pairs(setting, pairs, hardware, below, above):
    chosen = [
        recipes.choose(TrainOptions(), Workload(count, 15 * count, hardware), 8000)
        for count in (pairs, pairs + 1)
    ]
    assert [getattr(options, setting) for options in chosen] == [below, above]


@pytest.mark.parametrize(
    ("below", "above", "rates"),
    [
        ((3, 10**5), (3.1, 10**5), [(0, 0), (0.1, 0)]),
        ((10, 10**5), (10.1, 10**5), [(0.1, 0), (0.2, 0)]),
        ((30, 10**5), (30.1, 10**5), [(0.2, 0), (0.2, 0.1)]),
        ((40, 1_999_999), (40, 2_000_000), [(0.2, 0.1), (0.2, 0)]),
        ((20, 20_000_000), (20, 20_000_001), [(0.2, 0), (0.1, 0)]),
    ],
)
def test_dropout_follows_the_epochs_and_the_tokens(below, above, rates):
    assert [recipes.dropouts(*case, is_new=True) for case in (below, above)] == rates


def test_the_vocabulary_and_the_precision_follow_the_sizes():
    sizes = [recipes.choose_vocab_size(pairs, 10**8, lambda: CPU) for pairs in (499_999, 500_000)]
    assert sizes == [8000, 16000]
    assert [recipes.choose_vocab_size(pairs, 10**6, lambda: CPU) for pairs in (8000, 8001)] == [
        6000,
        4000,
    ]
    assert (machine.is_large(49_999_999), machine.is_large(50_000_000)) == (False, True)


@pytest.mark.parametrize(
    ("pairs", "held"), [(2, 1), (39_980, 1999), (40_000, 2000), (41_000, 2000)]
)
def test_a_twentieth_is_held_out_up_to_2000(pairs, held):
    with contextlib.ExitStack() as stack:
        spool = cleaning.Spool(((str(i), "x") for i in range(pairs)), 256, stack)
        assert cleaning.hold_out(spool, spool.untagged).sum() == held


@pytest.mark.parametrize(("tokens", "kept"), [(256, 41), (257, 40)])
def test_a_side_may_have_256_tokens(tokens, kept):
    pairs = [*toys.pairs(40), ("red dog.", "x" * tokens)]
    options = {"task": "translation", "max_length_ratio": 0, "filter": False, "protect": False}
    data = prepare(pairs, tokenizer="char", valid_data=[("cat cat.", "Katze.")], **options)
    assert len(data.train.targets) == kept


def test_a_side_may_be_four_times_too_long():
    sizes = np.array([[20, 20]] * 9 + [[20, 116], [20, 117]])  # each side gets 12 bytes of slack
    assert cleaning._unequal(sizes, 4.0)[-2:].tolist() == [False, True]


@pytest.mark.parametrize("excess", [0, 1])
def test_the_limits_on_what_is_translated_and_scored(trained, excess):
    translator = Translator.load(trained)
    (result,) = translator.results("red dog." + " " * (50_000 - 8 + excess))
    assert any("limit of 50,000" in warning for warning in result.warnings) == bool(excess)
    with refused(excess, "the limit is 1,024"):
        assert translator.score(" ".join(["dog"] * (1024 + excess)), "Hund.") < 0


@pytest.mark.parametrize("excess", [0, 1])
def test_the_limits_on_files_of_pairs(tmp_path, excess):
    def first_pair(name, *lines):
        return list(read_pairs(write_lines(tmp_path / name, lines)))[0]  # noqa: RUF015

    with refused(excess, "limit of 1,000,000"):
        assert first_pair("line.tsv", "a\t" + "b" * (999_998 + excess))[0] == "a"
    with refused(excess, "field limit"):
        assert first_pair("cell.csv", "a," + "b" * (csv.field_size_limit() + excess))[0] == "a"
    nested = "[" * (62 + excess) + "]" * (62 + excess)
    with refused(excess, "limit of 64 levels"):
        assert first_pair("deep.json", "[", f'{{"en": "a", "de": "b", "id": {nested}}}]')[0] == "a"
    titled = [*["A title"] * (20 + excess), "target\tsource", *["Hund\tdog"] * 30]
    assert (first_pair("titled.tsv", *titled) == ("dog", "Hund")) != bool(excess)
