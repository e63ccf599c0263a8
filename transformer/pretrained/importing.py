"""Writing a hub's model as a stored one: by its family's blueprint, under our names and ids."""

import contextlib
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
import numpy as np
import safetensors

from transformer import console, machine
from transformer.config.architecture import Architecture
from transformer.errors import InputError
from transformer.pretrained import m2m, marian, t5
from transformer.pretrained.blueprint import Blueprint, weights_of
from transformer.pretrained.repository import Folder
from transformer.pretrained.torch_files import TorchFile
from transformer.pretrained.vocabulary import NO_ROW, Vocabulary
from transformer.storage import files
from transformer.storage.directions import toward
from transformer.storage.record import Pretrained, Record, Sides, Tags
from transformer.storage.run_folder import RunFolder, describe
from transformer.storage.weights import write_weights

# By the `model_type` of config.json.
FAMILIES: dict[str, Callable[[Folder, dict[str, Any]], Blueprint]] = {
    "marian": marian.describe,
    "t5": t5.describe,
    "mt5": t5.describe,
    "m2m_100": m2m.describe,
}
LONGEST = Sides(330, 190)  # give limits of about the 512 and 300 tokens that these models take
BANNED = -1e4  # a logit's bias; it also keeps these ids out of training's softmax


def import_model(repository: Folder, path: Path) -> None:
    config, name = repository.json("config.json"), repository.name
    if (kind := config.get("model_type")) not in FAMILIES:
        raise InputError(
            f"{name} is a {kind} model. Only Marian (OPUS-MT), T5, mT5, M2M-100 and NLLB are read."
        )
    try:
        blueprint = FAMILIES[kind](repository, config)
    except InputError as error:
        raise InputError(f"{name} cannot be imported. {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(f"{name} is not laid out as a {kind} model is ({error!r}).") from None
    weights = blueprint.architecture.weight_count
    machine.check_memory(weights, 2.5, "Importing", "Choose a smaller model.")  # before fetching it
    origin = Pretrained(name, blueprint.family, repository.commit, repository.licence())
    console.say(f"Importing {origin}. This happens once.")
    arrays, shape = _arrays(_Tensors(repository), blueprint)
    tokenizers = Sides(*(side.tokenizer for side in blueprint.vocabularies.both()))
    record = Record(
        source_lang=None,
        target_lang=None,
        tags=None if blueprint.directions else Tags(),
        directions=blueprint.directions,
        architecture=shape,
        tokenizers=describe(tokenizers),
        longest=LONGEST,
        protect=bool(blueprint.directions),
        origin=origin,
    )
    with contextlib.suppress(InputError):  # it has several directions, and none is the usual one
        record = toward(record, None, None, name)
    with files.replacing(path) as draft:
        draft.mkdir(parents=True)
        folder = RunFolder(draft)
        folder.write_record(record)
        folder.write_tokenizers(tokenizers)
        write_weights(folder.weights, arrays, {})


class _Tensors:
    """A repository's, in float32, from one file or from shards."""

    def __init__(self, repository: Folder) -> None:
        self._name = repository.name
        self._files: dict[str, Any] = {}
        for path in repository.weight_files():
            try:
                is_safetensors = path.suffix == ".safetensors"
                file = safetensors.safe_open(path, "numpy") if is_safetensors else TorchFile(path)
            except safetensors.SafetensorError as error:
                raise InputError(
                    f"{path.resolve()} is damaged or cut off ({error}). "
                    "Delete it, and fetch it again."
                ) from None
            self._files |= dict.fromkeys(file.keys(), file)

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def get(self, *names: str, shape: tuple[int | None, ...]) -> np.ndarray:
        """Return the first of these that is there. None in `shape` is any size."""
        name = next((name for name in names if name in self), None)
        if name is None:
            raise InputError(f"{self._name} lacks the weight {names[0]}, which its family has.")
        array = self._files[name].get_tensor(name).astype(np.float32, copy=False)
        if array.ndim != len(shape) or any(
            b and a != b for a, b in zip(array.shape, shape, strict=True)
        ):
            raise InputError(f"In {self._name}, {name} is {array.shape}, unlike its config.json.")
        return array


def _arrays(tensors: _Tensors, blueprint: Blueprint) -> tuple[dict[str, np.ndarray], Architecture]:
    shape, (source, target) = blueprint.architecture, blueprint.vocabularies.both()

    def table(vocabulary: Vocabulary, *names: str) -> np.ndarray:
        return _in_our_order(tensors.get(*names, shape=(None, shape.d_model)), vocabulary, 0.0)

    arrays = {f"{shape.tables[1]}.table": (tied := table(target, *blueprint.tables.target))}
    if shape.target_vocab_size:
        arrays[f"{shape.tables[0]}.table"] = table(source, *blueprint.tables.source)
    own = blueprint.output_table or ""
    if own in tensors and not np.array_equal(output := table(target, own), tied):
        shape = dataclasses.replace(
            shape, style=dataclasses.replace(shape.style, tied_output=False)
        )
        arrays[f"{shape.tables[2]}.table"] = output
    bias = np.zeros(target.rows.max() + 1, np.float32)
    if blueprint.output_bias and blueprint.output_bias in tensors:
        bias = tensors.get(blueprint.output_bias, shape=(1, None))[0]
    arrays["logits.bias"] = bias = _in_our_order(bias, target, BANNED)
    bias[[target.tokenizer.special.unknown, target.tokenizer.special.start]] = BANNED
    for name, (hub_name, sizes) in weights_of(blueprint.layers, shape).items():
        if not name.endswith(".key.bias"):  # it cancels in the softmax
            array = tensors.get(hub_name, shape=sizes)
            arrays[name] = array.T if name.endswith(".kernel") else array
    return arrays, shape


def _in_our_order(array: np.ndarray, vocabulary: Vocabulary, filler: float) -> np.ndarray:
    if vocabulary.rows.max() >= len(array):
        raise InputError(
            f"The model's tokenizer has more pieces than its {len(array):,} embeddings: the two do "
            "not belong together."
        )
    ordered = array[vocabulary.rows]
    ordered[vocabulary.rows == NO_ROW] = filler
    return ordered
