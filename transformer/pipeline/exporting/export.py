"""The formats of `transformer export`. Each is a folder with a tokenizer and a model card."""

import dataclasses
from pathlib import Path

from transformer import devices
from transformer.config.translation_options import ExportOptions
from transformer.errors import InputError
from transformer.pipeline.engines.conversion import write_ctranslate2
from transformer.pipeline.engines.custom import with_code
from transformer.pipeline.engines.selection import faithful_ctranslate2, not_for_ctranslate2
from transformer.pipeline.exporting.card import model_card
from transformer.storage import files
from transformer.storage.record import Data
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.storage.weights import write_weights


def export(stored: StoredModel, options: ExportOptions) -> Path:
    stored = with_code(stored, options.architecture)
    if options.format == "transformers" and (stored.record.custom or not stored.record.origin):
        raise InputError(
            f"transformers has no class for the model in {stored.folder}, which was not tuned from "
            "one of its own. Use --format folder, ctranslate2, savedmodel or tflite."
        )
    if options.format != "folder" or options.source_lang or options.target_lang:
        stored = stored.toward(options.source_lang, options.target_lang)
    if not options.output:
        raise InputError("Name the folder to write with --output.")
    output = Path(options.output).expanduser().absolute()
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{options.output} already exists. Choose another --output, or remove it.")
    is_rebuilt = options.format in ("ctranslate2", "transformers")  # from the stock layers
    if is_rebuilt and stored.probe and not faithful_ctranslate2(stored, "cpu"):
        raise InputError(f"{not_for_ctranslate2(stored)} Use --format folder or savedmodel.")
    with files.replacing(output) as draft:
        draft.mkdir(parents=True)
        copy = RunFolder(draft)
        if options.format != "transformers":
            copy.write_tokenizers(stored.tokenizers)
        copy.card.write_text(model_card(stored, options), encoding="utf-8")
        record = dataclasses.replace(stored.record, data=Data(stored.record.data.starter), run=None)
        if options.format == "folder":
            write_weights(copy.weights, stored.weights, stored.weights.about, stored.probe)
            copy.write_record(record)
        elif options.format == "ctranslate2":
            write_ctranslate2(stored, draft, in_int8=options.quantize == "int8")
            copy.write_converted_record(record)
        elif options.format == "transformers":
            from transformer.pretrained.exporting import write_transformers

            write_transformers(stored, draft)
        elif options.format == "tflite":
            devices.import_tensorflow()
            from transformer.pipeline.exporting.tflite import write_tflite

            write_tflite(stored, draft)
        else:
            devices.import_tensorflow()
            from transformer.pipeline.exporting.saved_model import write_saved_model

            write_saved_model(stored, draft)
    return output
