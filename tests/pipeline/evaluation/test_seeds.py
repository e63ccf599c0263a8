"""Runs that differ only in their seed, and test sources that a system was trained on."""

import json
import shutil

import numpy as np
import pytest

from tests import toys
from transformer.config.translation_options import EvaluateOptions
from transformer.pipeline.evaluation import wording
from transformer.pipeline.evaluation.scored import Scored
from transformer.pipeline.evaluation.scores import evaluate
from transformer.pipeline.evaluation.systems import System
from transformer.text.metrics import BUILT_IN

METRICS = [BUILT_IN["exact_match"], BUILT_IN["cer"]]


def system(name, right, seen=(), size=2000):
    made = System.of_file(name, ["s"] * size, ["a" if i in right else "b" for i in range(size)])
    made.seen[list(seen)] = True
    return made


def compared(*systems):
    size = len(systems[0].outputs)
    scored = Scored(["s"] * size, [["a"]] * size, None, {}, [], (None, None))
    report = evaluate(systems, scored, METRICS, EvaluateOptions())
    return report, " ".join(wording.verdicts(report, METRICS))


@pytest.mark.parametrize(("spread", "is_real"), [(2, True), (150, False)])
def test_a_gap_is_real_only_beyond_the_spread_between_seeds(monkeypatch, spread, is_real):
    monkeypatch.setattr(System, "differs_only_in_seed", lambda a, b: a.name[0] == b.name[0])
    means = {"a": 1100, "b": 1000}
    runs = [
        system(f"{n}{i}", range(mean + i * spread)) for i in (-1, 0, 1) for n, mean in means.items()
    ]
    report, verdicts = compared(*runs)
    first, second = report["groups"]
    assert (first["exact_match"], first["exact_match_deviation"]) == pytest.approx(
        (0.55, spread / 2000)
    )
    assert (second["exact_match_significant"], second["cer_significant"]) == (is_real, is_real)
    assert report["systems"][1]["exact_match_significant"]  # one pair of runs alone would pass
    assert verdicts.count("Yes, a-1 + a0 + a1 is better") == 2 * is_real


def test_systems_are_judged_on_the_sources_that_none_was_trained_on():
    report, verdicts = compared(
        system("ours", range(56), range(56), 65), system("theirs", range(50, 65), size=65)
    )
    assert (report["exact_match"], report["compared_sentences"]) == (56 / 65, 9)
    assert [(row["exact_match"], row["trained_on"]) for row in report["systems"]] == [
        (0, 56),
        (1, 0),
    ]
    assert "theirs is better" in verdicts and "ours is better" not in verdicts


def test_runs_are_grouped_if_their_commands_differ_only_in_the_seed(cli, trained, tmp_path):
    for name, changes in {"seed": {"seed": 2}, "more": {"seed": 3, "dropout": 0.3}}.items():
        config = shutil.copytree(trained, tmp_path / name) / "config.json"
        record = json.loads(config.read_text())
        record["run"]["settings"] |= changes
        config.write_text(json.dumps(record))
    data = toys.write_pairs(tmp_path / "test.tsv", [("red red.", "rot rot.")])
    rivals = "--against", tmp_path / "more", "--against", tmp_path / "seed"
    report = json.loads(cli("evaluate", data, "--model", trained, *rivals, "--json")[1])
    assert [group["runs"] for group in report["groups"]] == [2, 1]
    assert np.isclose(report["groups"][0]["chrf_deviation"], 0)


@pytest.mark.parametrize("line", ["im Gar@@ ten", "▁La ▁bou lang"])
def test_text_in_subwords_is_refused_unless_a_tokenizer_is_named(cli, write, line):
    files = "--hypotheses", write("a", f"{line}\n"), "--reference", write("b", f"{line}\n")
    status, _, error = cli("evaluate", *files)
    assert (status, "still cut into subwords" in error) == (2, True)
    assert cli("evaluate", *files, "--tokenize=none")[0] == 0
