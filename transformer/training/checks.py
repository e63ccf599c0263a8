"""Checks of a caller's batches and model, which turn silent mistakes into messages."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from transformer.errors import InputError
from transformer.layers.keras_model import sides
from transformer.model import SOURCE, TARGET
from transformer.training.adapter import ModelAdapter
from transformer.training.placement import explained_errors
from transformer.training.shapes import Batch

_SHAPE = (
    "Each element must be a pair (inp, tar), or ((source, target_in), target_out), of integer ids, "
    "each shaped [batch, length]."
)


def as_batch(element: Any) -> Batch:
    """Return an element of the data as two arrays of ids, whichever of its forms it has."""
    if not isinstance(element, tuple | list) or len(element) != 2:
        raise InputError(f"The data holds a {type(element).__name__} that is not a pair. {_SHAPE}")
    if _holds_two_batches(element[0]):
        source, target_in = sides(element[0])
        element = source, _whole_target(target_in, element[1])
    source, target = as_ids(element[0], "inp"), as_ids(element[1], "tar")
    if len(source) != len(target):
        raise InputError(f"A batch has {len(source)} rows of inp but {len(target)} of tar.")
    if len(target) and target.shape[1] < 2:
        raise InputError("tar needs at least two ids in a row: its start, and one to predict.")
    return source, target


def as_ids(value: Any, name: str) -> np.ndarray:
    """Return `[batch, length]` ids. Rows that are all empty get one column of padding."""
    try:
        ids = np.asarray(value.to_tensor() if isinstance(value, tf.RaggedTensor) else value)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Fill them up with 0.") from None
    if ids.ndim == 2 and not ids.shape[1]:
        return np.zeros((len(ids), 1), ids.dtype if ids.dtype.kind == "i" else np.int32)
    if ids.dtype.kind in "OSU":
        raise InputError(
            f"{name} holds strings, and Trainer takes ids. transformer.prepare(...) turns text "
            "into batches, and transformer.train(data=...) does everything."
        )
    if ids.dtype.kind not in "iu":
        raise InputError(f"{name} must hold integer ids, not {ids.dtype}.")
    if ids.ndim != 2:
        hint = " It is not batched: use dataset.padded_batch(64)." if ids.ndim < 2 else ""
        raise InputError(f"{name} must be shaped [batch, length], not {list(ids.shape)}.{hint}")
    return ids if ids.dtype in (np.int32, np.int64) else ids.astype(np.int64)


def fitted_batch(batch: Batch, adapter: ModelAdapter) -> Batch:
    """Return the batch as the model needs it, or refuse one that the model cannot take."""
    source, target = fitted_source(batch[0], "inp", adapter), batch[1]
    check_range(target, "tar", adapter.vocab_sizes[TARGET])
    target = adapter.padded_as_needed(target, TARGET)
    adapter.check_length(TARGET, target.shape[1] - 1)
    return source, target


def fitted_source(source: np.ndarray, name: str, adapter: ModelAdapter) -> np.ndarray:
    check_range(source, name, adapter.vocab_sizes[SOURCE])
    adapter.check_length(SOURCE, source.shape[1])
    return adapter.padded_as_needed(source, SOURCE)


def check_range(ids: np.ndarray, name: str, limit: int | None) -> None:
    if ids.size and (ids.min() < 0 or (limit and ids.max() >= limit)):
        wrong = ids.min() if ids.min() < 0 else ids.max()
        size = f" of {limit}" if limit else ""
        raise InputError(f"{name} holds the id {wrong}, outside the model's vocabulary{size}.")


def check_vocab_sizes(adapter: ModelAdapter, wanted: tuple[int, int]) -> None:
    for name, size, right in zip(("source", "target"), adapter.vocab_sizes, wanted, strict=True):
        if size not in (None, right):
            raise InputError(
                f"The model has {size:,} {name} ids, and the data's tokenizer has {right:,}. "
                f"Build the model with data.{name}_vocab_size."
            )


def check_causality(adapter: ModelAdapter, batch: Batch) -> None:
    """Refuse a model whose logits move when later targets change: it would copy its answers."""
    if not len(batch[0]):
        return
    row = int(np.count_nonzero(batch[1], axis=1).argmax())
    source, target = batch[0][row], batch[1][row, :-1]
    if (kept := np.count_nonzero(target) // 2) == 0:
        return
    changed = target.copy()
    changed[kept:] = target[kept:] % max((adapter.vocab_sizes[TARGET] or 0) - 1, 1) + 1

    def early_logits(ids: np.ndarray) -> np.ndarray:
        """Call the model on one row, because a CPU rounds the rows of one batch differently."""
        logits = adapter.logits(tf.constant(source[None]), tf.constant(ids[None]))
        return logits.numpy()[0, :kept]

    # The same row twice shows how much a model varies by chance.
    with adapter.in_float32(), explained_errors():
        first, again, other = early_logits(target), early_logits(target), early_logits(changed)
    noise = 10 * np.abs(again - first).max() + 1e-6 * np.abs(first).max() + 1e-4 * first.std()
    if np.abs(other - first).max() > noise:
        raise InputError(
            "The model reads the future: its logits change when later target ids do, so it would "
            "validate perfectly and fail to decode. Check the polarity of its masks. In ours 1 "
            "hides a position, and in Keras's attention_mask 1 attends to it, so give Keras "
            "1 - mask, or use_causal_mask=True."
        )


def _holds_two_batches(inputs: Any) -> bool:
    """Return whether these are a source and a target, and not two rows of one batch."""
    if not isinstance(inputs, tuple | list | Mapping) or len(inputs) != 2:
        return False
    first = sides(inputs)[0]
    return isinstance(inputs, Mapping) or len(getattr(first, "shape", ())) > 1 or np.ndim(first) > 1


def _whole_target(target_in: Any, target_out: Any) -> np.ndarray:
    """Join Keras's `target_in` and `target_out` into one `tar`."""
    shape = getattr(target_out, "shape", ())
    if len(shape) == 3 and target_out.shape[2] == 1:
        target_out = target_out[..., 0]
    given, wanted = as_ids(target_in, "target_in"), as_ids(target_out, "target_out")
    if given.shape == wanted.shape:
        in_front = np.cumsum(given != 0, axis=1) == 0
        # Where `given` is still padding, the label is what comes next in `given`: its start id.
        wanted = np.where(in_front, np.roll(given, -1, axis=1), wanted)
        if not ((given[:, 1:] != wanted[:, :-1]) & (wanted[:, 1:] != 0)).any():
            return np.concatenate([given[:, :1], wanted], 1)
    raise InputError("target_out must be target_in, moved left by one: the ids that come next.")
