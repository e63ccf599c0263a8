"""`transformer export`."""

from collections.abc import Sequence

from transformer.cli.flags import parse
from transformer.config.translation_options import ExportOptions
from transformer.console import say
from transformer.errors import InputError
from transformer.pipeline.exporting.export import export
from transformer.pipeline.translation.opening import model_of

ABOUT = """Write a trained model to share or to serve.

examples:
  transformer export --output my-model
  transformer export --format ctranslate2 --quantize int8 --output my-model-int8"""


def run(arguments: Sequence[str]) -> int:
    given, words = parse(ExportOptions, arguments, "--output FOLDER [flags]", ABOUT)
    if words:
        raise InputError(f"The argument {words[0]!r} is stray. Name the new folder with --output.")
    options = ExportOptions.of(given)
    output = export(model_of(options), options)
    size = sum(file.stat().st_size for file in output.rglob("*") if file.is_file())
    say(f"Wrote {output} ({size / 1e6:.1f} MB).")
    return 0
