"""An imported model computes what transformers computes. `make test-slow` installs that."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests import toys
from tests.pretrained import layouts
from transformer import Translator, read_pairs, train
from transformer.config.translation_options import DecodingOptions
from transformer.pipeline.corpora.sources import STARTER
from transformer.pipeline.translation.plain import translate
from transformer.storage.stored_model import StoredModel

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Line")]
REAL = "google-t5/t5-small", "google/flan-t5-small"
ASKED = {
    "marian-big": {"prefix": ">>deu<< "},
    "t5": {"prefix": "dog. "},
    "mt5": {"prefix": "dog. "},
    "m2m": {"languages": {"src_lang": "en", "tgt_lang": "de"}},
    "nllb": {"languages": {"src_lang": "eng_Latn", "tgt_lang": "deu_Latn"}},
}


def in_transformers(jobs):
    python = os.environ.get("TRANSFORMERS_PYTHON") or toys.ROOT / ".venv-transformers/bin/python"
    command = [python, Path(__file__).with_name("checker.py")]
    done = subprocess.run(command, input=json.dumps(jobs), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "MISSING" not in done.stderr  # which is how it reports weights that it had to make up
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    home, jobs = tmp_path_factory.mktemp("models"), {}
    pairs = toys.pairs(12)
    past_the_last_bucket = tuple(" ".join(side) for side in zip(*pairs, strict=True))  # of T5
    pairs.append(past_the_last_bucket)
    for kind in layouts.KINDS:
        layouts.without_weights(home / kind, kind)
        job = {"model": str(home / kind), "kind": kind, "make": True, "pairs": pairs, "most": 12}
        jobs[kind] = {"prefix": "", "languages": {}, **job, **ASKED.get(kind, {})}
    for kind in "marian", "marian-big":  # only the target's pieces have H and K
        jobs[kind]["pairs"] = [*pairs, ("Hund red Katze.", "rot Hund.")]
    pairs = [pair for pair in read_pairs(STARTER) if not set("ÄÖ") & set(pair[1])][:50]
    for name in REAL:
        job = {"model": name, "kind": "t5", "make": False, "pairs": pairs, "most": 40}
        jobs[name] = {"prefix": "translate English to German: ", "languages": {}, **job}
    answers = in_transformers([*jobs.values()])
    return {name: (jobs[name], found) for name, found in zip(jobs, answers, strict=True)}


@pytest.mark.parametrize("engine", ["ctranslate2", "tensorflow"])
@pytest.mark.parametrize("name", [*layouts.KINDS, *REAL])
def test_pieces_log_probabilities_and_greedy_output_are_the_same(
    expected, name, engine, monkeypatch
):
    job, answers = expected[name]
    # Random weights never end a sentence, and only its first tokens are compared.
    monkeypatch.setattr(StoredModel, "target_limit", job["most"] + 2)
    translator = Translator.from_pretrained(
        job["model"], engine=engine, precision="float32", **layouts.LANGUAGES
    )
    sources, targets = zip(*job["pairs"], strict=True)
    scores = translator.score(sources, targets)
    for source, target, score, answer in zip(sources, targets, scores, answers, strict=True):
        assert translator.tokens(source)[bool(job["languages"]) : -1] == answer["source"]
        assert translator.tokens(target, side="target") == answer["target"]
        assert score == pytest.approx(answer["log_prob"], abs=2e-4 * len(answer["target"]))
    # The model's own output, before any ranking or second search.
    outputs = translate(translator._stored, translator._engine, sources, DecodingOptions(beam=1), 1)
    same = [
        list(best.tokens[: job["most"]]) == answer["greedy"]
        for (best,), answer in zip(outputs, answers, strict=True)
    ]
    assert np.mean(same) >= 0.98


@pytest.mark.filterwarnings("ignore")
def test_a_tuned_model_of_each_family_gives_the_same_output_in_transformers(cli, tmp_path):
    pairs = [(f"{a[:-1]} m² ß.", f"{b[:-1]} Ä m².") for a, b in toys.pairs(60)]
    code = [(a, f"def f():\n    return  {b}") for a, b in pairs]
    starts = {kind: layouts.made(tmp_path / kind, kind) for kind in layouts.KINDS}
    cases = [(start, pairs, layouts.LANGUAGES) for start in starts.values()]
    cases.append((starts["t5"], code, {"prefix": "big: ", "task": "text"}))
    jobs, ours = [], []
    for number, (start, data, options) in enumerate(cases):
        run, export = tmp_path / f"run{number}", tmp_path / f"export{number}"
        steps = {"max_steps": 1, "valid_sample": 1, "protect": False, "freeze": (), "quiet": True}
        train(data, init_from=start, checkpoint_folder=run, **steps, **options)
        assert cli("export", "--model", run, "--output", export, "--format=transformers")[0] == 0
        translator, sources = Translator.load(run), [source for source, _ in data[:8]]
        found = translator.results(sources, beam=1, split=False, max_tokens=12)
        tokens = [translator._stored.tokenizers.source.ids(translator.tokens(s)) for s in sources]
        ours.append(([result.translation for result in found], tokens))
        most = 12 + len(translator._stored.tags.target)
        jobs.append({"export": str(export), "sources": sources, "most": most})
    for (outputs, tokens), (theirs, their_tokens) in zip(ours, in_transformers(jobs), strict=True):
        assert [text.split() for text in theirs] == [text.split() for text in outputs]
        assert [own[-len(t) :] for own, t in zip(tokens, their_tokens, strict=True)] == their_tokens
