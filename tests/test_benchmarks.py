"""Each benchmark runs, on toy data and for seconds. Its figures mean nothing here."""

import gzip
import importlib

import pytest

from benchmarks import files, kills, large_model, shapes
from tests import toys
from tests.pretrained import layouts
from transformer import read_pairs
from transformer.pipeline.corpora.sources import STARTER

pytestmark = pytest.mark.slow
# These need other toolkits, so only our side of them is loaded. mypy checks the rest.
WITH_A_PEER = "fine_tuning", "race", "throughput", "translation"
COMMANDS = {
    "checking 10": "40 languages",
    "files {data} {run}": "xlsx",
    "first_step {data} --rounds=1": "from raw text",
    "kills --kills=1": "equal the unbroken run's",
    "large_model": "Peak memory",
    "little_data {data} --minutes=0.02": "test_2016_flickr: chrF",
    "long_inputs --model={t5} --passages=8": "Peak memory",
    "markup {data}/tagged de --model={t5}": "inside the elements",
    "memory {data}/pairs.tsv {data}/pairs.tsv --model={t5}": "with it",
    "noise {data}/val.en.gz {data}/val.de.gz {data}/val.de.gz": "clean",
    "quality published {data} --minutes=0.02 --runs={out}": "BLEU",
    "scale {data} 100": "without the noise filter",
    "serving {data} {run} --requests=0": "16 clients",
    "shapes {data}": "compilations",
    "words {data}/words --minutes 0.02 --plot={out}/a.png --peer-models": "% at",
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, pairs = tmp_path_factory.mktemp("benchmarks"), list(read_pairs(STARTER))
    splits = {"train": pairs[:1100], "val": pairs[-20:], "test_2016_flickr": pairs[-40:-20]}
    texts = {
        f"{split}.{language}.gz": [pair[side] for pair in own]
        for split, own in splits.items()
        for side, language in enumerate(["en", "de"])
    }
    words = sorted({word for source, _ in pairs for word in source.split()})
    texts["words-train.tsv.gz"] = [f"{word}\t{word}s\tN;PL" for word in words[20:300]]
    texts["words-dev.tsv.gz"] = [f"{word}\t{word}s\tN;PL" for word in words[:20]]
    for name, lines in texts.items():
        (folder / name).write_bytes(gzip.compress("\n".join(lines).encode()))
    (folder / "tagged.en").write_text('A <g id="1">dog</g> runs.')
    (folder / "tagged.de").write_text('Ein <g id="1">Hund</g> rennt.')
    toys.write_pairs(folder / "pairs.tsv", pairs[:3])
    layouts.made(folder / "t5", "t5")
    return folder


def test_no_benchmark_is_left_out():
    names = {path.stem for path in (toys.ROOT / "benchmarks").glob("[!_]*.py")}
    helpers = {name for name in names if name.startswith(("peer", "commands"))}
    assert names - helpers == {*WITH_A_PEER, *(command.split()[0] for command in COMMANDS)}


@pytest.mark.parametrize("command", [*COMMANDS, *(f"{name} --help" for name in WITH_A_PEER)])
def test_it_runs(command, data, trained, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(kills, "FLAGS", kills.FLAGS.replace("--epochs=8", "--max-steps=30"))
    monkeypatch.setattr(files, "MEMORY_SIZES", [1100])
    for name in "summaries", "read_pairs":  # of one length, for each shape is compiled
        monkeypatch.setattr(shapes, name, lambda *_: [(f"a {n}", f"b {n}") for n in range(10, 50)])
    for name, size in {"PIECES": 2100, "ROWS": 2306, "WIDTH": 32, "INNER": 32, "LAYERS": 1}.items():
        monkeypatch.setattr(large_model, name, size)
    words = command.format(data=data, run=trained, t5=data / "t5", out=tmp_path).split()
    monkeypatch.setattr("sys.argv", words)
    try:
        importlib.import_module(f"benchmarks.{words[0]}").main()
    except SystemExit as end:
        assert end.code == 0
    assert COMMANDS.get(command, "usage:") in capsys.readouterr().out
