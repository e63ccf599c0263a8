import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

from tests import toys
from transformer import InputError, Result, Translator
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.storage.variables import named_weights
from transformer.storage.weights import write_weights

START, END = 2, 3
SOURCES, TARGETS = map(list, zip(*toys.pairs(40, seed=2), strict=True))


@pytest.fixture(scope="module")
def engines(trained):
    return {name: Translator.load(trained, engine=name) for name in ("tensorflow", "ctranslate2")}


@pytest.fixture(params=["tensorflow", "ctranslate2"])
def translator(request, engines):
    return engines[request.param]


@pytest.mark.parametrize("beam", [1, 4])
def test_it_translates_in_order_whatever_the_batch(translator, beam):
    outputs = translator.translate(SOURCES, beam=beam)
    assert np.mean(np.array(outputs) == TARGETS) >= 0.9
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda source: translator.translate(source, beam=beam), SOURCES))
            == outputs
        )
    assert translator.translate([]) == []


@pytest.mark.parametrize(
    "options", [{"beam": 1}, {"n_best": 3}, {"n_best": 3, "length_penalty": 0.6}]
)
def test_the_engines_give_the_same_hypotheses(engines, options):
    for source in SOURCES[:8]:
        ours, theirs = (translator.hypotheses(source, **options) for translator in engines.values())
        assert [h.tokens for h in ours] == [h.tokens for h in theirs]
        assert [h.log_prob for h in ours] == pytest.approx([h.log_prob for h in theirs], abs=1e-3)


def test_a_hypothesiss_log_prob_equals_the_scorers(translator):
    found = translator.hypotheses("red dog runs.", n_best=3)
    assert [h.score for h in found] == sorted(
        (h.log_prob / (len(h.tokens) + 1) for h in found), reverse=True
    )
    canonical = [h for h in found if list(h.tokens) == translator.tokens(h.text)[:-1]]
    scores = translator.score(["red dog runs."] * len(canonical), [h.text for h in canonical])
    assert found[0] in canonical
    assert scores == pytest.approx([h.log_prob for h in canonical], abs=1e-3)


def test_the_score_is_the_models_log_probability_with_the_end(translator, engines):
    tokenizer, model = translator._tokenizer("source"), engines["tensorflow"]._engine.graphs.model
    source, target = tokenizer.encode(["red dog.", "rot Katze."])
    log_probs = toys.log_softmax(model([[*source, END]], [[START, *target]]).numpy()[0])
    expected = log_probs[np.arange(len(target) + 1), [*target, END]].sum()
    assert translator.score("red dog.", "rot Katze.") == pytest.approx(expected, abs=0.03)
    with pytest.raises(InputError, match="2 sources but 1 targets"):
        translator.score(["a", "b"], ["c"])


def test_nothing_is_retraced(engines):
    translator = engines["tensorflow"]
    for count, beam in [(1, 1), (7, 1), (3, 2), (9, 5)]:
        translator.translate(SOURCES[:count], beam=beam, length_penalty=count / 9)
        translator.score(SOURCES[:count], TARGETS[:count])
    decoder = translator._engine.graphs
    assert [
        g.experimental_get_tracing_count() for g in (decoder.greedy, decoder.beam, decoder.score)
    ] == [1, 1, 1]


def test_lines_blanks_indentation_and_second_sentences_are_kept(engines):
    translator = engines["ctranslate2"]
    assert translator.translate("  red dog.\n \n\tbig cat.") == "  rot Hund.\n\n\tgroß Katze."
    parts = ["red dog!", "Big cat."]
    assert translator.translate(" ".join(parts)) == " ".join(translator.translate(parts))
    assert (
        translator.translate(" ".join(parts), split=False)
        == translator.hypotheses(" ".join(parts))[0].text
    )


def test_a_very_long_sentence_goes_in_pieces_and_a_line_past_the_limit_is_left_out(engines):
    with pytest.warns(UserWarning, match=r"2,000 tokens .* translated in \d+ pieces"):
        assert len(engines["ctranslate2"].translate("red dog runs big cat " * 400).split()) > 400
    texts = ["dog " * 13_000, "red dog."]
    with pytest.raises(InputError, match="Text 1: it is past the limit"):
        engines["ctranslate2"].translate(texts)
    assert [result.translation for result in engines["ctranslate2"].results(texts)] == [
        "",
        "rot Hund.",
    ]


def test_attention_has_a_row_for_each_target_token_that_looks_at_its_word(engines):
    weights = engines["ctranslate2"].attention("red dog runs.")
    assert weights.shape == (5, 5)
    np.testing.assert_allclose(weights.sum(1), 1, atol=1e-5)
    assert weights.argmax(1)[:3].tolist() == [0, 1, 2]


def test_a_stale_damaged_or_missing_copy_is_never_used_and_opening_writes_nothing(copy):
    def scores():
        before = toys.contents(copy)
        found = [
            Translator.load(copy, engine=e).score("red dog.", "rot") for e in ("auto", "tensorflow")
        ]
        assert toys.contents(copy) == before
        assert found[0] == pytest.approx(found[1], abs=1e-3)
        return found[0]

    (converted,) = copy.glob("cache/ctranslate2-*/model.bin")
    original, arrays = converted.read_bytes(), dict(RunFolder(copy).read_weights())
    converted.write_bytes(original[:500])
    first = scores()
    converted.write_bytes(original)
    arrays["decoder.norm.scale"] *= 2
    safetensors.numpy.save_file(arrays, copy / "model.safetensors")
    assert scores() != pytest.approx(first, abs=0.1)


def test_results_carry_what_translate_warns_of(engines):
    translator = engines["ctranslate2"]
    good, lossy, blank = translator.results(["red dog.\nbig cat.", "dog 42.", ""])
    assert (good.translation, good.origin, good.warnings) == ("rot Hund.\ngroß Katze.", "model", ())
    expected = translator.score(["red dog.", "big cat."], ["rot Hund.", "groß Katze."])
    assert good.log_prob == pytest.approx(sum(expected), abs=1e-3)
    assert "42" in lossy.translation
    assert blank == Result("", "", None, None, "copy", ())
    with pytest.warns(UserWarning, match="Line 1: the number 42 is missing"):
        translator.with_protection(False).translate("dog 42.")


def test_a_translator_from_before_a_fork_answers_in_the_child_or_says_why_not(trained):
    code = """if True:
        import os, signal, sys, transformer
        for engine in ("auto", "tensorflow"):
            translator = transformer.Translator.load(sys.argv[1], engine=engine)
            translator.translate(["red dog."] * 300)
            if not os.fork():
                signal.alarm(30)
                try:
                    print(set(translator.translate(["red dog."] * 300)), flush=True)
                except transformer.InputError as error:
                    print(error, flush=True)
                    os._exit(0)
                sys.exit()
            assert os.wait()[1] == 0
    """
    answer, refusal = toys.output(toys.python(code, trained)).splitlines()
    assert answer == "{'rot Hund.'}"
    assert "before this process was forked" in refusal


@pytest.mark.filterwarnings("ignore:Line 1")
def test_a_post_norm_model_that_favours_a_newline_still_gives_one_line_on_both_engines(copy):
    folder = RunFolder(copy)
    stored = StoredModel.read(folder)
    model = toys.Transformer(len(stored.tokenizers.target), **toys.SMALL, norm="post", seed=0)
    arrays = {name: weight.numpy() for name, weight in named_weights(model).items()}
    arrays["decoder.0.feed_forward_norm.offset"][:] = 1
    arrays["embeddings.shared.table"][
        stored.tokenizers.target.ids(["<0x0A>", "<unk>", "<s>", "<pad>"])
    ] = 3
    write_weights(folder.weights, arrays, {})
    folder.write_record(dataclasses.replace(stored.record, architecture=model.architecture))
    ours, theirs = (
        Translator.load(copy, engine=e).hypotheses("red dog.", beam=1)[0]
        for e in ("tensorflow", "ctranslate2")
    )
    assert ours.tokens == theirs.tokens
    assert not {"<0x0A>", "<unk>", "<s>", "<pad>"} & set(ours.tokens)
    assert ours.log_prob == pytest.approx(theirs.log_prob, abs=1e-2)
