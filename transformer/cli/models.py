"""The model that a command's flags name."""

from collections.abc import Callable

from transformer.config.options import ModelOptions
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.text.languages import Languages
from transformer.translation import opening


def open_model(
    options: ModelOptions, declared: Callable[[], Languages] = lambda: (None, None)
) -> StoredModel:
    """Open the model that the flags name.

    `declared` gives the input's languages, for `--model auto` where no flag does.
    """
    if not options.model:
        return StoredModel.read(RunFolder(options.checkpoint_folder))
    source, target = options.source_lang, options.target_lang
    if opening.is_auto(options.model) and not (source and target):
        declared_source, declared_target = declared()
        source, target = source or declared_source, target or declared_target
    return opening.open_model(options.model, (source, target))
