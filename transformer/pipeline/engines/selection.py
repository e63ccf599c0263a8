"""Choosing the fastest engine that computes what the model computed in training."""

import warnings

from transformer.errors import InputError
from transformer.pipeline.engines.conversion import NotConvertible
from transformer.pipeline.engines.ctranslate2_engine import CTranslate2Engine
from transformer.pipeline.engines.protocol import Engine
from transformer.pipeline.engines.tensorflow_engine import TensorFlowEngine
from transformer.storage.stored_model import StoredModel


def open_engine(stored: StoredModel, name: str, device: str, precision: str = "auto") -> Engine:
    """Open the engine of that name. "auto" tries CTranslate2, cached TensorFlow, then `call`."""
    if name != "tensorflow" and (fast := faithful_ctranslate2(stored, device, precision)):
        return fast
    if precision == "int8":
        cause = "" if name == "tensorflow" else f"{not_for_ctranslate2(stored)} "
        raise InputError(f"{cause}Only CTranslate2 computes in int8. Leave --precision out.")
    engine = TensorFlowEngine(stored, device)  # this raises if the code has changed
    if name == "ctranslate2":
        raise InputError(f"{not_for_ctranslate2(stored)} Leave --engine out.")
    reasons = [not_for_ctranslate2(stored)] if name == "auto" else []
    if stored.record.architecture is None:
        reasons = ["TensorFlow runs this model, and calls all of it again for every token."]
    elif not engine.graphs.is_cached:
        reasons.append(
            "The model's cached `step` does not compute what its `call` does, so TensorFlow runs "
            "`call` again for every token, which is slow."
        )
    elif reasons:
        reasons.append("TensorFlow runs it instead, which takes some seconds to start.")
    if reasons:
        warnings.warn(" ".join(reasons), stacklevel=4)
    return engine


def faithful_ctranslate2(
    stored: StoredModel, device: str, precision: str = "float32"
) -> CTranslate2Engine | None:
    """Return the CTranslate2 engine, or None if it does not reproduce the model's probe."""
    if stored.record.architecture is None:
        return None
    if stored.probe is None:
        return CTranslate2Engine(stored, device, precision)
    try:
        engine = CTranslate2Engine(stored, device, precision)
    except NotConvertible:
        return None
    return engine if engine.reproduces_probe() else None


def not_for_ctranslate2(stored: StoredModel) -> str:
    return (
        f"CTranslate2 cannot run the model in {stored.folder}: it knows only the stock layers, "
        "and this model was trained with others."
    )
