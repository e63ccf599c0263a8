"""An imported model checks itself, on a few fixed sentences, when a direction is first used.

Most models on the hub have never been run by us, and some uploads are broken.
"""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from transformer.config.translation_options import DecodingOptions
from transformer.console import warn
from transformer.errors import InputError
from transformer.pipeline.engines import int8
from transformer.pipeline.engines.protocol import Engine
from transformer.pipeline.engines.selection import open_engine
from transformer.pipeline.translation import plain
from transformer.pretrained import is_imported
from transformer.storage import files
from transformer.storage.record import Record
from transformer.storage.stored_model import StoredModel
from transformer.text.languages import Language
from transformer.text.scripts import LETTER

SENTENCES = int8.SENTENCES[:4]
# The Unicode scripts of those writing systems that have more than one, or another name.
_SCRIPTS = {"Hans": "Han", "Hant": "Han", "Jpan": "Han Hira Kana", "Kore": "Hang Han"}


@dataclass(frozen=True)
class Sample:
    source: str
    output: str
    fault: str | None


def can_check(record: Record) -> bool:
    return Language(record.source_lang or "").base == "en" and record.task == "translation"


def fault_of(stored: StoredModel, engine: Engine | None = None) -> str | None:
    """Return in words what is wrong with an imported model's direction. The answer is kept."""
    if not (is_imported(stored) and can_check(stored.record)):
        return None
    script = Language(stored.record.target_lang or "").written_form[1]
    key, path, known = f"{stored.tags} {script}", stored.folder.checks, {}
    with contextlib.suppress(OSError, ValueError):
        known = json.loads(path.read_bytes())
    if key not in known:
        known[key] = summary(
            translate_samples(stored, engine or open_engine(stored, "auto", "cpu"))
        )
        with contextlib.suppress(InputError):  # the cache may be read-only
            files.write_bytes(path, json.dumps(known).encode())
    return known[key]


def warn_of_faults(stored: StoredModel, engine: Engine | None = None) -> None:
    if fault := fault_of(stored, engine):
        warn(
            f"{stored.folder} seems to be broken: on simple sentences, {fault}. Do not rely on it. "
            f"`transformer doctor --model {stored.folder}` shows its output, for a bug report."
        )


def translate_samples(stored: StoredModel, engine: Engine) -> list[Sample]:
    from transformer.localisation.translating.ranking import repeats_itself

    candidates = plain.translate(stored, engine, SENTENCES, DecodingOptions(beam=1), 1)
    outputs, samples = [best.text for best, *_ in candidates], []
    tokenizer = stored.tokenizers.source
    for source, ids, output in zip(SENTENCES, tokenizer.encode(SENTENCES), outputs, strict=True):
        fault = None
        if ids.count(tokenizer.special.unknown) > len(ids) / 3:
            fault = "it reads mostly unknown pieces"
        elif not LETTER.search(output):
            fault = "its output is empty, or has no words"
        elif repeats_itself(output) or len(output) > 5 * len(source):
            fault = "its output repeats itself"
        elif _is_in_another_script(output, stored.record.target_lang):
            fault = "its output is in the wrong script"
        elif outputs.count(output) > 1:
            fault = "its output is the same for different sentences"
        samples.append(Sample(source, output, fault))
    return samples


def summary(samples: Sequence[Sample]) -> str | None:
    """Return the commonest fault, if at least half of the sentences have one."""
    faults = [sample.fault for sample in samples if sample.fault]
    return max(faults, key=faults.count) if 2 * len(faults) >= len(samples) else None


def _is_in_another_script(text: str, language: str | None) -> bool:
    if not (script := Language(language or "").written_form[1]):
        return False
    classes = "".join(rf"\p{{Script={name}}}" for name in _SCRIPTS.get(script, script).split())
    try:
        in_script = regex.findall(f"[{classes}]", text)
    except regex.error:  # a way of writing that Unicode has no script for
        return False
    return len(in_script) < len(LETTER.findall(text)) / 2
