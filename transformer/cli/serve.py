"""`transformer serve`."""

from collections.abc import Sequence

from transformer.cli.flags import parse
from transformer.config.translation_options import ServeOptions
from transformer.errors import InputError

ABOUT = """Serve models: LibreTranslate's API, and a page at /.

examples:
  transformer serve --model runs/mine
  transformer serve --model runs/en-de --model runs/de-en --host 0.0.0.0 --api-key-file keys.txt"""


def run(arguments: Sequence[str]) -> int:
    given, words = parse(ServeOptions, arguments, "[flags]", ABOUT)
    if words:
        raise InputError(f"The argument {words[0]!r} is stray. Name a model with --model.")
    options = ServeOptions.of(given)
    from transformer.serving.server import serve

    serve(options)
    return 0
