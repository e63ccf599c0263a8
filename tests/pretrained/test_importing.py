import json
import shutil

import numpy as np
import pytest
import safetensors.numpy

from tests import toys
from tests.pretrained import layouts
from tests.pretrained.layouts import LANGUAGES
from transformer import InputError, Transformer, Translator, train
from transformer.storage.run_folder import RunFolder

pytestmark = pytest.mark.filterwarnings("ignore:Line")
PAIRS = toys.pairs(200)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    home = tmp_path_factory.mktemp("models")
    with pytest.MonkeyPatch.context() as patch:  # a random model never ends its output
        patch.setattr("transformer.pretrained.importing.LONGEST", layouts.SHORT)
        yield {kind: layouts.made(home / kind, kind) for kind in layouts.KINDS}


@pytest.mark.parametrize("kind", ["marian-apart", "mt5", "nllb"])
def test_the_engines_agree_on_every_family(models, kind):
    ours, theirs = (
        Translator.from_pretrained(models[kind], engine=e, **LANGUAGES)
        for e in ("tensorflow", "auto")
    )
    for options in {"beam": 1}, {"n_best": 3}:
        left, right = (t.hypotheses("red dog runs.", **options) for t in (ours, theirs))
        assert [h.tokens for h in left] == [h.tokens for h in right]
        assert [h.score for h in left] == pytest.approx([h.score for h in right], abs=1e-3)
    assert ours.score(*PAIRS[0]) == pytest.approx(theirs.score(*PAIRS[0]), abs=1e-3)
    shape = len(ours.tokens("rot Hund.", side="target")), len(ours.tokens("red dog."))
    assert ours.attention("red dog.", "rot Hund.").shape == shape


def test_tags_follow_from_the_languages_and_a_missing_direction_is_refused(models):
    def first(kind, **languages):
        return Translator.from_pretrained(models[kind], **languages).tokens("red")[0]

    assert first("marian-big", target_lang="Dutch") == ">>nld<<"
    assert first("nllb", source_lang="fr", target_lang="de") == "fra_Latn"
    assert first("m2m", source_lang="EN", target_lang="de_AT") == "__en__"
    assert first("t5", target_lang="fr") == first("t5", source_lang="en", target_lang="fr") != "▁"
    with pytest.raises(InputError, match=r"not translate into es\. It translates en to de, fr"):
        first("t5", target_lang="es")
    with pytest.raises(InputError, match=r"translates en to de, nl, .*\. Choose"):
        first("marian-big")


def test_importing_and_translating_load_no_tensorflow_and_convert_once(models):
    code = """if True:
        import sys
        from transformer.cli import run
        for _ in range(2):
            assert run(["translate", "--model", sys.argv[1], "--target-lang=de", ""]) == 0
            print("converted", sys.modules.pop("transformer.pretrained.importing", 0) != 0)
            sys.modules["transformer.pipeline.engines.copies"].write_ctranslate2 = None
        assert not {"tensorflow", "keras", "torch", "transformers"} & set(sys.modules)
    """
    out = toys.output(toys.python(code, models["marian"]))
    assert [line for line in out.splitlines() if "converted" in line][1] == "converted False"


def spoil(file, change):
    def apply(folder):
        content = change((folder / file).read_bytes())
        (folder / file).write_bytes(content) if content else (folder / file).unlink()

    return apply


def setting(**changes):
    return spoil("config.json", lambda old: json.dumps({**json.loads(old), **changes}).encode())


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (setting(model_type="bart"), "is a bart model. Only Marian"),
        (setting(activation_function="mish"), "activation 'mish'"),
        (setting(encoder_layers=3), "lacks the weight model.encoder.layers.2"),
        (setting(d_model=32), "unlike its config.json"),
        (setting(d_model=2**20), "GB of memory"),
        (setting(encoder_layers=None), "cannot be imported|not laid out"),
        (spoil("model.safetensors", lambda old: old[:-9]), "damaged or cut off"),
        (spoil("model.safetensors", lambda old: None), "has no weights"),
        (spoil("source.spm", lambda old: None), "has no source.spm"),
        (spoil("source.spm", lambda old: old[:99]), "SentencePiece model is damaged"),
        (spoil("vocab.json", lambda old: old[:99]), "vocab.json is damaged"),
    ],
)
def test_a_model_that_cannot_be_imported_is_refused_with_its_cause(
    models, tmp_path, fault, message
):
    fault(folder := shutil.copytree(models["marian"], tmp_path / "model"))
    with pytest.raises(InputError, match=message):
        Translator.from_pretrained(folder)


def test_a_folder_that_changes_is_imported_again(models, tmp_path):
    folder = shutil.copytree(models["marian"], tmp_path / "model")
    before = Transformer.from_pretrained(folder).get_weights()
    arrays = safetensors.numpy.load_file(folder / "model.safetensors")
    arrays["model.shared.weight"] *= 2
    arrays["lm_head.weight"] = arrays["model.shared.weight"] * 0  # as in some broken uploads
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    after = Transformer.from_pretrained(folder).get_weights()
    assert len(after) == len(before)
    assert np.array_equal(after[0], 2 * before[0])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["nllb", "marian-apart"])
def test_fine_tuning_learns_new_characters_resumes_exactly_and_exports(
    cli, models, tmp_path, capsys, kind
):
    pairs = [(source, target.replace("Hund", "Ähre")) for source, target in PAIRS]
    options = {
        "init_from": models[kind],
        "epochs": 20,
        "learning_rate": 0.05,
        "batch_tokens": 128,
        "protect": False,
    }

    def run(name, **more):
        more |= {"valid_every_epochs": 10, "dropout": 0.01, "freeze": "encoder.0.feed_forward"}
        train(pairs, checkpoint_folder=tmp_path / name, **LANGUAGES, **options, **more)
        return RunFolder(tmp_path / name).read_weights()

    weights, report = run("a"), capsys.readouterr().err
    for words in (
        f"Starting from {kind} (",
        "lacked: Ä",
        "Before fine-tuning",
        "After fine-tuning",
    ):
        assert words in report
    assert ("non-commercial" in report) == (kind == "nllb")
    with pytest.raises(toys.Crash):
        run("b", callbacks=[toys.At(9)])
    assert run("b").checksum == weights.checksum

    sources = [source for source, _ in pairs if "dog" in source][:10]
    outputs = Translator.load(tmp_path / "a").translate(sources)
    assert sum("Ähre" in output for output in outputs) >= 5, outputs
    for form in ("folder", "ctranslate2", "savedmodel"):
        cli("export", "--model", tmp_path / "a", "--format", form, "--output", tmp_path / form)
        said, needs_us = toys.as_the_card_says(tmp_path / form, sources)
        assert ([" ".join(text.split()) for text in said], needs_us) == (outputs, form == "folder")
        card = (tmp_path / form / "README.md").read_text(encoding="utf-8")
        assert f"| {kind} (" in card
        assert (
            str(models[kind].parent) not in card + (tmp_path / "folder" / "config.json").read_text()
        )
    data = toys.write_pairs(tmp_path / "test.tsv", [("en", "de"), *pairs[:30]])
    rivals = "--model", tmp_path / "a", "--against", models[kind]
    assert "real? Yes" in cli("evaluate", data, *rivals, "--keep-overlap")[1]


def test_a_pretrained_start_needs_no_flag_and_a_prefix_sets_another_task(models, tmp_path, capsys):
    options = {"init_from": models["t5"], "checkpoint_folder": tmp_path, "quiet": True}
    with pytest.raises(
        InputError, match=r"It translates en to de, fr\. For another task, give --prefix"
    ):
        train(PAIRS, target_lang="es", **options)
    history = train(PAIRS, prefix="big bird: ", **options)
    assert history[-1]["valid_loss"] < RunFolder(tmp_path).read_weights().about["valid_loss"] + 1e-6
    settings = RunFolder(tmp_path).read_record().run.settings
    assert (settings["optimizer"], settings["freeze"]) == ("relative_adam", ["embeddings"])
    assert "".join(Translator.load(tmp_path).tokens("red")).startswith("▁big▁bird:")


@pytest.mark.slow
@pytest.mark.parametrize("how", [{"precision": "bfloat16"}, {"jit_compile": True}, {"replicas": 2}])
def test_an_imported_model_trains_alike_in_mixed_precision_with_xla_and_on_replicas(
    models, tmp_path, how
):
    def loss(name, replicas=1, **options):
        strategy = toys.two_cpus() if replicas > 1 else toys.tf.distribute.get_strategy()
        with strategy.scope():
            model = Transformer.from_pretrained(models["mt5"], dropout=0.0)
        data = [
            (source + 2 * (source > 0), target + 2 * (target > 0))
            for source, target in toys.batches(6)
        ]
        trainer = toys.trainer(tmp_path / name, 2, model, "relative_adam", end_token=4, **options)
        return trainer.fit(data, data)[-1]["valid_loss"]

    assert loss("other", **how) == pytest.approx(loss("plain"), rel=0.02)
    with pytest.raises(InputError, match="too large for float16"):
        loss("half", precision="float16")
