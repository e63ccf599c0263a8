"""A small run from start to end, which shows whether a machine can be trusted with a large one."""

import itertools
import platform
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any

from transformer import devices, machine
from transformer.errors import InputError
from transformer.pipeline.corpora.reader import read_pairs
from transformer.pipeline.corpora.sources import STARTER
from transformer.pipeline.engines.selection import open_engine
from transformer.pipeline.training import train
from transformer.pipeline.translation import health
from transformer.pipeline.translation.opening import open_model
from transformer.pipeline.translation.translator import Translator
from transformer.storage.run_folder import RunFolder
from transformer.text.languages import Language, Languages
from transformer.version import __version__

PAIRS, HELD_OUT = 1600, 100
TOLERANCE = 0.03  # of the loss, which leaves room for half precision
PACKAGES = (
    "tensorflow",
    "keras",
    "numpy",
    "ctranslate2",
    "sentencepiece",
    "tensorflow-tpu",
    "libtpu",
)
Finding = tuple[str, str, bool]  # of what, what was found, and whether that is as it should be


def examine_model(name: str, languages: Languages) -> Iterator[Finding]:
    """Show the check that an imported model gets when it is first used."""
    yield from _versions()
    stored = open_model(name, languages)
    if stored.record.tags is None and not any(languages):  # any of its directions will do
        targets = stored.record.directions[0].targets
        languages = "en", Language("de").closest(targets) or next(iter(targets))
    stored = stored.toward(*languages)
    record = stored.record
    tags = stored.tokenizers.source.pieces(stored.tags.source)
    tags += stored.tokenizers.target.pieces(stored.tags.target)
    yield "model", str(record.origin or stored.folder), True
    yield "direction", " ".join([f"{record.source_lang} to {record.target_lang}", *tags]), True
    if not health.can_check(record):
        raise InputError(
            f"The check's sentences are English, which {name} does not translate from."
        )
    samples = health.translate_samples(stored, open_engine(stored, "auto", "cpu"))
    is_faulty = health.summary(samples) is not None
    for sample in samples:
        fault = f" ({sample.fault})" if sample.fault else ""
        yield (
            "sentence",
            f"{sample.source} -> {sample.output[:200]}{fault}",
            not (fault and is_faulty),
        )


def _versions() -> Iterator[Finding]:
    system = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    yield "transformer", f"{__version__} on {system}, {machine.memory() / 2**30:.0f} GiB", True
    yield "packages", devices.versions(*PACKAGES), True


def examine(device: str) -> Iterator[Finding]:
    yield from _versions()
    try:
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always", UserWarning)
            strategy = devices.get_strategy(device, quiet=True)
        seen = devices.import_tensorflow().config.list_physical_devices()
        yield "devices", ", ".join(found.name.partition(":")[2] for found in seen), True
        yield from (("warning", str(n.message), False) for n in notes if n.category is UserWarning)
        yield "chosen", f"{devices.describe(strategy)}, {devices.default_precision(strategy)}", True
        with tempfile.TemporaryDirectory() as folder:
            yield from _run(folder, device)
    except Exception as error:  # a broken installation can fail in any way, and that is the finding
        yield "error", f"{type(error).__name__}: {error}", False


def _run(folder: str, device: str) -> Iterator[Finding]:
    pairs = list(dict(itertools.islice(read_pairs(STARTER), PAIRS)).items())
    held_out, data = pairs[:HELD_OUT], pairs[HELD_OUT:]
    options: dict[str, Any] = {"valid_data": held_out, "device": device, "quiet": True}
    options |= {"checkpoint_folder": folder, "num_layers": 2, "protect": False, "monitor": "loss"}
    (first,) = train(data, epochs=1, **options)
    saved = bool(RunFolder(folder).checkpoint_files())
    yield (
        "training",
        f"{first['step']} steps and a checkpoint, loss {first['valid_loss']:.3f}",
        saved,
    )
    resumed, *_, last = train(data, epochs=3, **options)
    fell = resumed == first and last["valid_loss"] < first["valid_loss"]
    yield "resuming", f"on to step {last['step']}, loss {last['valid_loss']:.3f}", fell
    yield "speed", f"{last['tokens_per_second']:,.0f} target tokens a second, on a toy", True

    translator, (sources, targets) = Translator.load(folder), zip(*held_out, strict=True)
    tokens = sum(len(translator.tokens(target, side="target")) for target in targets)
    on_device = RunFolder(folder).read_weights().about["valid_loss"]
    on_cpu = -sum(translator.score(sources, targets)) / tokens
    agree = abs(on_device - on_cpu) <= TOLERANCE * on_cpu
    yield "loss", f"{on_device:.4f} on the device, {on_cpu:.4f} by CTranslate2 on the CPU", agree
    (result,) = translator.results(sources[0])
    yield "translating", f"{result.source} -> {result.translation}", bool(result.translation)
