"""`--both-directions`: one model for both ways, which a tag before the source tells apart."""

import dataclasses

from transformer.errors import InputError
from transformer.storage.directions import toward
from transformer.storage.record import Directions, Record, Tags
from transformer.text.languages import Language, Languages
from transformer.text.tokenizer import Tokenizer


def tag_pieces(languages: Languages) -> list[str]:
    """Return the tags of the forward and of the backward direction."""
    return [f"<to:{language}>" for language in reversed(_two_names(languages))]


def with_both(record: Record, tokenizer: Tokenizer) -> Record:
    """Return a new model's record, with its two directions."""
    source, target = _two_names((record.source_lang, record.target_lang))
    there, back = (Tags((tag,)) for tag in tokenizer.ids(tag_pieces((source, target))))
    directions = (
        Directions({source: Tags()}, {target: there}),
        Directions({target: Tags()}, {source: back}),
    )
    return dataclasses.replace(record, tags=there, directions=directions)


def tags_back(record: Record) -> Tags | None:
    return toward(record, record.target_lang, record.source_lang, "The starting model").tags


def check_way_back(record: Record) -> None:
    """Refuse a starting model that has no source tag for the backward direction."""
    _two_names((record.source_lang, record.target_lang))
    back, shared = tags_back(record), record.tokenizers.source == record.tokenizers.target
    if back is None or back.target or not shared:
        raise InputError(
            "--both-directions goes on only from a model that was trained with it. Leave it out, "
            "and tune a model for each direction."
        )


def _two_names(languages: Languages) -> tuple[str, str]:
    source, target = languages
    if not source or not target or Language(source).is_same_variant(target):
        raise InputError(
            "--both-directions needs a name for each side, by which to choose the way later. "
            "Give --source-lang and --target-lang, and let them differ."
        )
    return source, target
