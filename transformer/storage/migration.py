"""From the bytes of any format's `config.json` to today's record. No other code knows versions."""

import dataclasses
import hashlib
import json
from typing import Any

import msgspec

from transformer.config.architecture import Style
from transformer.config.options import TrainOptions
from transformer.errors import InputError
from transformer.storage.record import BareRecord, Record

FORMAT = 4


def decode(content: bytes, where: object) -> Record | BareRecord:
    try:
        config = json.loads(content)
        if (version := int(config["format"])) <= FORMAT:
            if config["tokenizers"] is None:
                return msgspec.convert(config, BareRecord)
            if version < 2:
                config = _from_format_1(config)
            if version < 3:
                config = _from_format_2(config)
            if version < 4:
                config = _from_format_3(config)
            record = msgspec.convert(config, Record)
            if version >= 2:  # format 1 left out what had its default
                _check_keys(dataclasses.asdict(record), config)
            if record.run:
                options = TrainOptions.of(record.run.settings)
                _check_keys(
                    dict.fromkeys(options.with_role("identity", "budget", "data")),
                    record.run.settings,
                )
            return record
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(
            f"{where} is damaged, or another program's ({cause}). "
            "Restore it, or choose another --checkpoint-folder."
        ) from None
    raise InputError(
        f"{where} has format {version}, and this release reads up to {FORMAT}. "
        "Upgrade transformer-nmt to open it."
    )


def encode(record: Record | BareRecord) -> bytes:
    return json.dumps({"format": FORMAT, **dataclasses.asdict(record)}, indent=2).encode() + b"\n"


def _check_keys(wanted: dict[str, Any], found: dict[str, Any]) -> None:
    """Refuse a record that lacks a key, because a default would silently change the run."""
    for key, value in wanted.items():
        if key not in found:
            raise KeyError(key)
        if isinstance(value, dict):
            _check_keys(value, found[key])


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    shape = old["architecture"]
    style = {
        "norm_epsilon": shape["norm_epsilon"],
        "activation": shape["activation"],
        "positions": shape["positions"].removeprefix("sinusoidal_"),
    }
    if shape["embedding_scale"] != shape["d_model"] ** 0.5:
        style["embedding_scale"] = shape["embedding_scale"]
    architecture = {
        **shape,
        "target_vocab_size": {"all": None, "target_and_output": shape["target_vocab_size"]}[
            shape["tied"]
        ],
        "num_layers": shape["encoder_layers"],
        "num_decoder_layers": shape["decoder_layers"],
        "style": style,
    }
    languages = old["source_lang"], old["target_lang"]
    protect = all(languages) and languages[0] != languages[1]
    new = {**old, "architecture": architecture, "protect": protect}
    if "pairs" in old["data"]:  # a run, and not an export
        content = json.dumps([old["data"]["content"], old["tokenizers"]], sort_keys=True)
        since: dict[str, Any] = {"word_dropout": 0.0, "prefix": None, "protect": False}
        since |= {"tokenizer": "bpe", "both_directions": False}
        new["run"] = {
            "settings": {**since, **old["settings"]},
            "given": old["given"],
            "cache": hashlib.sha256(content.encode()).hexdigest()[:16],
            "held_out_by": "seed",
            "fitted_shapes": False,
        }
    return new


def _from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a record from format 2, whose models all went sentence by sentence.

    One that names no language may have any task, and so gets none of the rules for translations.
    """
    has_languages = old["source_lang"] or old["target_lang"] or old.get("directions")
    new = {**old, "task": "translation" if has_languages else "text", "split": True, "custom": None}
    if old.get("run"):
        since: dict[str, Any] = {"task": "translation", "recipe": "auto", "softmax": "sampled"}
        since |= {"filter": False, "monolingual": None}
        style = {**dataclasses.asdict(Style()), **old["architecture"]["style"]}
        since |= {name: style[name] for name in ("activation", "gated", "norm_kind", "positions")}
        new["run"] = {
            **old["run"],
            "settings": {**since, **old["run"]["settings"]},
            "tokens_per_second": None,
            "is_finished": True,
        }
    return new


def _from_format_3(old: dict[str, Any]) -> dict[str, Any]:
    new = {**old, "verbatim": False, "targets": None, "columns": None, "truncate_at": None}
    if run := old.get("run"):
        settings = {"monitor_mode": None, "truncate": False, **run["settings"]}
        new["run"] = {**run, "settings": settings, "cleaning_edition": 1}
    return new
