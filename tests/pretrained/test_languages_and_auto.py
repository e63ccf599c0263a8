"""The right model and tag for the languages that people ask for, and the check of a model."""

import json
import warnings

import pytest

from tests import toys
from tests.pretrained import layouts
from transformer import InputError, Translator, pretrained, train
from transformer.config.translation_options import ServeOptions
from transformer.pipeline.translation import health, opening
from transformer.pretrained import catalogue
from transformer.pretrained.repository import HubUnreachable, NoSuchModel
from transformer.serving.models import Models
from transformer.text.results import Candidate

pytestmark = pytest.mark.filterwarnings("ignore:.*seems to be broken", "ignore:Line")
POT = 'msgid ""\nmsgstr ""\n"Language: {}\\n"\n\nmsgid "red dog."\nmsgstr ""\n'
LOCALISED = (
    "af ar az be bg bn bs ca cs cy da de el es et eu fa fi fr ga gl he hi hr hu hy id is it ja ka "
    "ko lt lv mk ml mr ms nb nl pl pt pt_BR ro ru sk sl sq sr sr@latin sv sw ta te th tl tr uk ur "
    "vi zh_CN zh_TW"
)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    home = tmp_path_factory.mktemp("models")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("transformer.pretrained.importing.LONGEST", layouts.SHORT)
        folders = {
            kind: layouts.made(home / kind, kind) for kind in ("marian", "marian-big", "nllb")
        }
        for folder in folders.values():
            pretrained.open_model(folder)
    return folders


def test_each_language_selects_its_own_tag(models):
    stored = pretrained.open_model(models["marian-big"])

    def tag(language):
        return stored.tokenizers.source.pieces(stored.toward(None, language).tags.source)[0]

    wanted = {
        "pt_BR": "pob",
        "pt": "por",
        "zh": "cmn_Hans",
        "zh_CN": "cmn_Hans",
        "zh_TW": "cmn_Hant",
    }
    assert {language: tag(language)[2:-2] for language in wanted} == wanted
    with pytest.raises(InputError, match="does not translate into sr_Latn"):
        tag("sr_Latn")


def test_files_and_clients_get_the_spelling_that_they_know(models, tmp_path):
    (template := tmp_path / "app.pot").write_text(POT.format(""))
    for language in "pt_BR", "de":
        translator = Translator.from_pretrained(
            models["nllb"], source_lang="en", target_lang=language
        )
        translator.translate_file(template, output := tmp_path / f"{language}.po")
        assert f'"Language: {language}\\n"' in output.read_text("utf-8")
    assert Models(ServeOptions(model=[str(models["nllb"])])).codes == ["en", "de", "fr", "ko", "pt"]


def test_each_files_language_chooses_the_direction(models, tmp_path, cli, monkeypatch):
    def first_tag(stored, engine, texts, *_):
        (tag,) = stored.tokenizers.source.pieces(stored.tags.source)
        return [[Candidate(tag.strip("<>"), -1.0, (), 1)] for _ in texts]

    monkeypatch.setattr("transformer.pipeline.translation.plain.translate", first_tag)
    for language in "nl", "pt_BR":
        (tmp_path / f"{language}.po").write_text(POT.format(language))
    assert (
        cli("translate", "--model", models["marian-big"], "--input", tmp_path, "--in-place")[0] == 0
    )
    assert 'msgstr "nld"' in (tmp_path / "nl.po").read_text()
    assert 'msgstr "pob"' in (tmp_path / "pt_BR.po").read_text()


def test_a_character_that_only_vocab_json_has_is_encoded(models):
    tokens = Translator.from_pretrained(models["marian"]).tokens("red K")
    assert (tokens[-2], "<unk>" in tokens) == ("K", False)


def test_a_model_whose_table_lacks_its_sources_pieces_is_refused(tmp_path):
    folder = layouts.made(tmp_path / "en-ko", "marian")
    rows = json.loads((folder / "vocab.json").read_text())
    kept = {piece: row for piece, row in rows.items() if piece.startswith("<") or row > 25}
    (folder / "vocab.json").write_text(json.dumps(kept))
    with pytest.raises(InputError, match=r"en-ko cannot be imported.*pieces of source\.spm"):
        pretrained.open_model(folder)


def test_the_catalogue_has_both_directions_of_the_most_localised_languages():
    known = {f"Helsinki-NLP/{entry.model}" for entry in catalogue.entries()}
    for language in LOCALISED.split():
        for pair in ("en", language), (language, "en"):
            assert set(catalogue.candidates(*pair, to_train=False)) <= known, pair


def test_the_better_model_comes_first_where_memory_allows(monkeypatch):
    def first(*pair):
        return catalogue.candidates(*pair, to_train=True)[0].partition("/")[2]

    monkeypatch.setattr("transformer.machine.memory", lambda: 64e9)
    assert (first("en", "fr"), first("en", "ja")) == ("opus-mt-tc-big-en-fr", "opus-tatoeba-en-ja")
    assert (first("en", "tl"), first("pt_BR", "en")) == ("opus-mt-en-tl", "opus-mt-ROMANCE-en")
    monkeypatch.setattr("transformer.machine.memory", lambda: 8e9)
    assert (first("en", "fr"), first("de", "fr")) == ("opus-mt-en-fr", "opus-mt-de-fr")


@pytest.mark.parametrize(
    ("output", "fault"),
    [
        (lambda text: f"Satz {text}", None),
        (lambda text: "", "empty"),
        (lambda text: text + " und so" * 9, "repeats itself"),
        (lambda text: "собака" + "бвгд"[len(text) % 4 :], "wrong script"),
        (lambda text: "Hund", "the same for different sentences"),
    ],
)
def test_the_check_knows_each_fault(trained, monkeypatch, output, fault):
    def search(stored, engine, texts, *_):
        return [[Candidate(output(text))] for text in texts]

    monkeypatch.setattr("transformer.pipeline.translation.plain.translate", search)
    found = health.summary(health.translate_samples(pretrained.open_model(trained), None))
    assert found is None if fault is None else fault in found


def test_a_named_model_that_fails_its_check_is_said_to_be_broken(models, cli):
    with pytest.warns(UserWarning, match="seems to be broken.*transformer doctor --model"):
        Translator.from_pretrained(models["marian"])
    status, out, _ = cli("doctor", "--model", models["marian"])
    assert (status, out.count("sentence "), "<- FAULT" in out) == (1, 4, True)


@pytest.fixture
def hub(models, monkeypatch):
    """Stands in for the hub: `answers` has a folder or an error for each name that auto tries."""
    answers, real = {}, pretrained.open_model

    def open_model(name):
        if isinstance(answer := answers.get(name, NoSuchModel()), Exception):
            raise answer
        return real(answer)

    monkeypatch.setattr(pretrained, "open_model", open_model)
    monkeypatch.setattr(pretrained, "is_cached", lambda name: name == "cached")
    monkeypatch.setattr(catalogue, "candidates", lambda *_: ["absent", *answers])
    return answers


def test_auto_passes_over_what_is_broken_or_non_commercial(hub, models, monkeypatch, tmp_path, cli):
    hub |= {"broken": models["marian"], "restricted": models["nllb"]}
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        with pytest.raises(InputError, match=r"m2m100_418M \(MIT.*non-commercial"):
            opening.open_model("auto", ("en", "de"))
    assert ["fails its check" in str(warned[0].message), "licence" in str(warned[1].message)] == [
        1,
        1,
    ]

    hub.clear()
    hub |= {"remote": HubUnreachable("offline"), "cached": models["marian"]}
    monkeypatch.setattr(health, "fault_of", lambda *_: None)
    data = toys.write_pairs(tmp_path / "pairs.tsv", [("English", "German"), *toys.pairs(30)])
    assert "auto takes cached" in cli("translate", "--model=auto", "--target-lang=de", "dog")[2]
    assert "auto takes cached" in cli("evaluate", data, "--model=auto", "--beam=1")[2]
    assert train(data, init_from="auto", checkpoint_folder=tmp_path / "run", dry_run=True) == []
    assert list(Models(ServeOptions(model=["auto"], target_lang="de")).directions) == [("en", "de")]
