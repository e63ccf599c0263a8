"""A run's last step: convert it, translate validation pairs as `translate.py` will, mend defaults.

Validation gives the model each source whole. Translating may also split it into sentences and mask
its placeholders. That helps a translator, and ruins some other tasks.
"""

import dataclasses
import math
import warnings
from collections.abc import Sequence

from sacrebleu.metrics import CHRF

from transformer import machine
from transformer.config.options import TrainOptions
from transformer.config.translation_options import TranslatorOptions
from transformer.console import warn
from transformer.errors import InputError
from transformer.pipeline import briefing
from transformer.pipeline.engines.copies import leave_copy
from transformer.pipeline.engines.custom import with_code
from transformer.pipeline.new_run import Plan
from transformer.pipeline.translation.translator import Translator
from transformer.reading.request import Pair
from transformer.storage.stored_model import StoredModel
from transformer.text.normalizing import normalize

PAIRS, PAIRS_FOR_PRETRAINED = 100, 40
CLEAR_GAP = 5.0  # points of chrF, or of exact matches in 100


def finish(plan: Plan) -> None:
    """Convert the model for a quick start, check its defaults, and show what it can do."""
    folder, shape = plan.folder, plan.record.architecture
    machine.make_room_for(shape.weight_count if shape else 0)
    with folder.training():
        stored = with_code(StoredModel.read(folder), plan.options.architecture)
        if (run := stored.record.run) and not run.is_finished:
            finished = dataclasses.replace(run, is_finished=True)
            folder.write_record(record := dataclasses.replace(stored.record, run=finished))
            stored = dataclasses.replace(stored, record=record)
        if plan.options.monolingual:
            plan.say(
                "Only a run without --monolingual, as long as this, tells what the text added."
            )
        try:
            if stored.record.architecture:
                leave_copy(stored)
        except InputError as error:
            warn(f"{error} Translating works, but starts slowly.")
        most = PAIRS_FOR_PRETRAINED if plan.record.origin else PAIRS
        pairs = plan.corpus.pairs("valid", 20 * most)
        pairs = pairs[:: math.ceil(len(pairs) / most)]
        briefing.conclude(plan, pairs, check_defaults(stored, pairs, plan.options))


def check_defaults(stored: StoredModel, pairs: Sequence[Pair], options: TrainOptions) -> list[str]:
    """Store the defaults that suit the model. Return its translations of `pairs` with them."""
    record = stored.record
    sources, references = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    outputs: dict[tuple[bool, bool], list[str]] = {}
    with warnings.catch_warnings():  # the user hears of the engine when they translate
        warnings.simplefilter("ignore")
        translator = Translator(stored, TranslatorOptions())

    def translated(split: bool, protect: bool) -> list[str]:
        if (split, protect) not in outputs:
            results = translator.with_protection(protect).results(sources, split=split)
            outputs[split, protect] = [normalize(r.translation, record.verbatim) for r in results]
        return outputs[split, protect]

    # Each end of a run starts from what training chose, for a longer run may do better.
    usual = record.task == "translation" or record.split, bool(options.protect) or record.protect
    plain = translated(False, False)
    candidates = [usual, (False, usual[1]), (usual[0], False), (False, False)]
    split, protect = next(
        way for way in candidates if not _is_clearly_better(plain, translated(*way), references)
    )
    if usual[0] and not split:
        warn("The model does clearly worse sentence by sentence, so it gets each line whole.")
    if usual[1] and not protect:
        if record.run and "protect" in record.run.given:
            warn("The model does clearly worse with --protect. Translate with --no-protect.")
            protect = True
        else:
            warn("The model does clearly worse with placeholders masked, so protection is off.")
    if (split, protect) != (record.split, record.protect):
        stored.folder.write_record(dataclasses.replace(record, split=split, protect=protect))
    return translated(split, protect)


def _is_clearly_better(first: list[str], second: list[str], references: list[str]) -> bool:
    """Return whether `first` wins by a clear gap, and on too many sentences for chance."""
    metric = CHRF(beta=1)  # the usual one favours recall, and so an output that says too much
    wins = losses = more_exact = 0
    for one, other, reference in zip(first, second, references, strict=True):
        if one != other:
            scores = [metric.sentence_score(text, [reference]).score for text in (one, other)]
            wins += scores[0] > scores[1]
            losses += scores[0] < scores[1]
            more_exact += (one == reference) - (other == reference)
    if wins < 3 + 4 * losses:
        return False
    chrf = [metric.corpus_score(texts, [references]).score for texts in (first, second)]
    return chrf[0] - chrf[1] > CLEAR_GAP or 100 * more_exact / len(references) > CLEAR_GAP
