"""What a run says of itself is true."""

import warnings

import pytest

from tests import toys
from transformer import Translator, console, train
from transformer.training.reports.progress import verdict


def validations(losses, steps=100, train_accuracy=0.6, valid_accuracy=0.55):
    accuracies = {"train_accuracy": train_accuracy, "valid_accuracy": valid_accuracy}
    return [{"step": steps, "valid_loss": loss, **accuracies} for loss in losses]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (validations([3, 3], train_accuracy=0.95, valid_accuracy=0.4), "larger model would not"),
        (validations([5, 5], steps=4), "4 steps are too few"),
        (validations([4, 3, 2, 1]), "still improving"),
        ([{**row, "valid_chrf": 90} for row in validations([4, 3, 2, 1])], "levelled off"),
        (validations([3, 2, 2, 2]), "levelled off"),
        (validations([3, 2, 2.5, 3]), "overfitting"),
    ],
)
def test_the_verdict_fits_the_figures(rows, words):
    assert words in verdict(rows)


def test_a_model_whose_training_was_cut_off_says_so(trained, tmp_path):
    options = {"epochs": 3, "batch_tokens": 2048, "quiet": True, **toys.SMALL}
    with pytest.raises(toys.Crash):
        train(toys.pairs(60), checkpoint_folder=tmp_path, callbacks=[toys.At(3)], **options)
    with pytest.warns(UserWarning, match="is unfinished"):
        Translator.load(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        Translator.load(trained)


def test_the_usage_line_names_the_command(cli, capsys):
    with pytest.raises(SystemExit):
        cli("train", "--help")
    assert capsys.readouterr().out.startswith("usage: transformer train ")


def test_python_users_are_told_of_keywords(capsys, tmp_path):
    train(toys.pairs(60), checkpoint_folder=tmp_path, dry_run=True, **toys.SMALL)
    said = capsys.readouterr().err
    assert "protect=False turns it off" in said
    assert "--" not in said


@pytest.mark.slow
def test_a_budget_in_minutes_stores_the_speed_that_it_measured(cli, tmp_path):
    data = toys.write_pairs(tmp_path / "pairs.tsv", toys.pairs(60))
    flags = "--max-minutes=0.01", "--checkpoint-folder", tmp_path / "run", *toys.SMALL_FLAGS
    said = cli("train", data, *flags)[2]
    speed = Translator.load(tmp_path / "run")._stored.record.run.tokens_per_second
    assert f"about {speed:,.0f} tokens a second" in said


def test_a_flag_in_the_users_own_text_is_shown_as_it_is(capsys):
    console.say(f"The model's first pair: {'Use --dry-run now'!r} (--max-length).")
    assert (
        capsys.readouterr().err == "The model's first pair: 'Use --dry-run now' (max_length=...).\n"
    )
