"""Tasks beyond one-way translation: other tokenizers, both directions, typed tags."""

import io
import json
import random
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import sentencepiece

from tests import toys
from transformer import InputError, Translator, prepare, train
from transformer.config.translation_options import ServeOptions
from transformer.pipeline import tokenizers
from transformer.pipeline.plan import make_plan
from transformer.serving.models import Models
from transformer.storage.record import Sides
from transformer.training.batching import Sentences, both_ways

QUICK = {**toys.SMALL, "d_model": 32, "batch_tokens": 256, "dropout": 0.0, "quiet": True}
QUICK |= {"learning_rate": 0.01, "valid_every_epochs": 4}
BOTH = {"source_lang": "en", "target_lang": "de", "both_directions": True}
PAIRS = toys.pairs(1000)


def plan(tmp_path, data, **options):
    return make_plan({"data": data, "checkpoint_folder": tmp_path / "run", **options})


def learnt(kind):
    return prepare(PAIRS, tokenizer=kind, vocab_size=400, quiet=True)._setup.corpus.tokenizers


@pytest.mark.parametrize("kind", ["bpe", "unigram", "word", "Word, bpe"])
def test_every_kind_gives_any_text_back(kind):
    for tokenizer in learnt(kind).both():
        texts = ["red dog", "Ünseen wörds, 狗 and▁dog", "dog xylophone dog", ""]
        assert list(map(tokenizer.decode, tokenizer.encode(texts))) == texts


def test_letters_give_back_any_text_that_is_made_of_them():
    for tokenizer in learnt("char").both():
        texts = ["dog  red.", " gdo ", "reden", ""]
        assert list(map(tokenizer.decode, tokenizer.encode(texts))) == texts


def test_kinds_cut_as_they_are_named():
    source, target = learnt("char,word").both()
    assert source.pieces(*source.encode(["dog"])) == ["d", "o", "g"]
    assert target.pieces(*target.encode(["Hund rennt"])) == ["▁Hund", "▁rennt"]


@pytest.mark.parametrize(
    ("kinds", "is_shared", "tokenizer"),
    [
        (("words", "symbols"), False, "char"),
        (("words", "sentences"), False, "char,bpe"),
        (("words", "sentences"), True, "bpe"),
        (("sentences", "sentences"), False, "bpe"),
    ],
)
def test_short_strings_get_characters(kinds, is_shared, tokenizer):
    assert tokenizers.choose(SimpleNamespace(kinds=Sides(*kinds)), is_shared) == tokenizer


@pytest.mark.slow
def test_words_are_learnt_by_their_letters_and_watched_by_their_errors(tmp_path, capsys):
    rng, sounds = random.Random(0), {"a": "AH", "b": "B", "k": "K", "o": "OW", "s": "S", "t": "T"}
    words = sorted({"".join(rng.choices(list(sounds), k=rng.randint(3, 5))) for _ in range(1500)})
    pairs = [(word, " ".join(map(sounds.get, word))) for word in words]
    options = {**QUICK, "valid_every_epochs": 6, "monitor": "wer", "checkpoint_folder": tmp_path}
    history = train(pairs[1:], epochs=18, **options | {"quiet": False})
    said = capsys.readouterr().err
    assert f"symbol error rate {history[5]['valid_wer']:.1%}" in said and "--init-from" not in said
    assert history[-1]["valid_wer"] < min(history[5]["valid_wer"], 0.05)
    translator = Translator.load(tmp_path)
    assert translator.tokens("bat") == ["b", "a", "t", "</s>"]
    assert translator.translate("boast") == "B OW AH S T"


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_a_users_own_model_keeps_its_pieces_and_gains_the_letters_it_lacks(tmp_path, kind):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(source for source, _ in PAIRS),
        model_writer=(model := io.BytesIO()),
        model_type=kind,
        vocab_size=40,
        hard_vocab_limit=False,
        unk_piece="[UNK]",
        minloglevel=2,
    )
    (path := tmp_path / "own.model").write_bytes(model.getvalue())
    ours = plan(tmp_path, PAIRS, tokenizer=path, **BOTH).corpus.tokenizers.source
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    assert ours.pieces(*ours.encode(["red bird"])) == theirs.encode("red bird", out_type=str)
    assert ours.decode(*ours.encode(["grün groß"])) == "grün groß"
    assert ours.pieces(range(4)) == ["<pad>", "<unk>", "<s>", "</s>"]


def test_a_run_knows_its_tokenizers_file_wherever_it_has_moved(tmp_path):
    own, other = tmp_path / "own.model", tmp_path / "other.model"
    for path, kind in (own, "bpe"), (other, "char"):
        path.write_bytes(learnt(kind).source.model)
    train(PAIRS[:50], checkpoint_folder=tmp_path / "run", max_steps=1, tokenizer=own, **QUICK)
    assert plan(tmp_path, PAIRS[:50], tokenizer=own.rename(tmp_path / "moved.model")).is_resumed
    assert plan(tmp_path, PAIRS[:50], tokenizer=tmp_path / "gone.model").is_resumed
    with pytest.raises(InputError, match="differs in --tokenizer"):
        plan(tmp_path, PAIRS[:50], tokenizer=other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokenizer": "chars"}, "must be bpe, unigram, char, word or a Sentence.*No such file"),
        ({"tokenizer": __file__}, "It is not one"),
        ({"tokenizer": "char", "init_from": "run"}, "leave --tokenizer out"),
        ({"tokenizer": "char,bpe", **BOTH}, "Name one kind"),
        ({"both_directions": True}, "Give --source-lang and --target-lang"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        plan(tmp_path, PAIRS, **options)


def test_reversed_pairs_get_the_other_tag():
    sides = (
        Sentences(np.array([5, 6, 7, 0]), np.array([2, 0, 1])),
        Sentences(np.array([8, 9, 4, 0]), np.array([1, 1, 1])),
    )
    sources, targets = both_ways(*sides, [1], [2, 3])
    assert sources.ids.tolist() == [1, 5, 6, 1, 1, 7, 2, 3, 8, 2, 3, 9, 2, 3, 4]
    assert sources.lengths.tolist() == [3, 1, 2, 3, 3, 3]
    assert targets.ids.tolist() == [8, 9, 4, 5, 6, 7]


def test_no_held_out_sentence_is_learnt_on_the_way_back(tmp_path):
    pairs = [(f"{source} {n}", target) for source, target in PAIRS for n in ("too", "again")]
    corpus = plan(tmp_path, pairs, protect=False, **BOTH).corpus
    learnt, held = ({s for pair in corpus.pairs(name) for s in pair} for name in ("train", "valid"))
    assert len(held) > 20 and len(learnt) > 500 and not learnt & held


@pytest.fixture(scope="module")
def two_way(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_way")
    train(PAIRS, checkpoint_folder=folder, epochs=12, **QUICK, **BOTH)
    return folder


def test_one_model_translates_both_ways(two_way, cli):
    assert Translator.load(two_way).translate("red dog.") == "rot Hund."
    for choice in {"target_lang": "en"}, {"source_lang": "de"}:
        assert Translator.load(two_way, **choice).translate("rot Hund.") == "red dog."
    with pytest.raises(InputError, match="It translates en to de; de to en"):
        Translator.load(two_way, target_lang="fr")
    flags = "--target-lang=en", "--no-protect", "--json"  # or "Hund" would give "Dog"
    report = json.loads(cli("evaluate", "--model", two_way, *flags)[1])
    assert report["exact_match"] > 0.8
    for only, ways in (None, [("en", "de"), ("de", "en")]), ("en", [("de", "en")]):
        assert list(Models(ServeOptions(model=[str(two_way)], target_lang=only)).directions) == ways


def test_evaluate_says_the_way_which_flags_or_the_files_names_choose(two_way, cli, tmp_path):
    (source := tmp_path / "test.de").write_text("rot Hund.")
    (target := tmp_path / "test.en").write_text("red dog.")
    bare = toys.write_pairs(tmp_path / "bare.tsv", [("rot Hund.", "red dog.")])
    for data in ("--source", source, "--target", target), (bare, "--target-lang=en"):
        _, report, said = cli("evaluate", *data, "--model", two_way, "--keep-overlap")
        assert "Exact match 100.0%" in report and "translates de to en" in said
    assert "column 2 is taken to be en" in said


def test_the_card_of_both_ways_names_them(two_way, cli, tmp_path):
    cli("export", "--model", two_way, "--output", tmp_path / "out")
    assert "| Directions | en to de; de to en |" in (tmp_path / "out/README.md").read_text()


@pytest.mark.slow
def test_a_run_of_both_ways_resumes_exactly_without_its_cache(tmp_path):
    options = {**QUICK, **BOTH, "dropout": 0.1, "schedule": "constant", "average": False}
    whole = train(
        PAIRS[:200], checkpoint_folder=tmp_path / "a", epochs=2, tokenizer="char", **options
    )
    train(PAIRS[:200], checkpoint_folder=tmp_path / "b", epochs=1, tokenizer="char", **options)
    shutil.rmtree(tmp_path / "b/cache")
    resumed = train(PAIRS[:200], checkpoint_folder=tmp_path / "b", epochs=2, tokenizer="CHAR")
    assert resumed[-1]["valid_loss"] == whole[-1]["valid_loss"]


def test_only_a_model_of_both_ways_is_tuned_both_ways(two_way, trained, tmp_path):
    assert plan(tmp_path, PAIRS, init_from=two_way, **BOTH).record.directions
    with pytest.raises(InputError, match="does not translate from de into en"):
        plan(tmp_path, PAIRS, init_from=trained, **BOTH)


def test_a_typed_tag_is_one_piece_and_no_number(tmp_path):
    pairs = [(f"<2de> {source}", target) for source, target in PAIRS]
    pairs += [(f">>eng<< {target}", source) for source, target in PAIRS]
    made = plan(tmp_path, pairs)
    tokenizer = made.corpus.tokenizers.source
    assert tokenizer.pieces(*tokenizer.encode(["<2de> dog"])) == ["▁", "<2de>", "▁dog"]
    assert all(s.startswith(("<2de> ", ">>eng<< ")) for s, _ in made.corpus.pairs("train"))
    assert made.options.protect


def test_a_tag_that_training_lacked_is_flagged(tmp_path, trained):
    pairs = [(f"<2de> {source}", target) for source, target in PAIRS[:50]]
    train(pairs, checkpoint_folder=tmp_path, max_steps=1, **QUICK)
    for folder, expected in (tmp_path, [False, True]), (trained, [False, False]):
        results = Translator.load(folder).results(["<2de> dog", "<2es> dog"], beam=1)
        assert [any("was trained with" in note for note in r.warnings) for r in results] == expected
