"""An export's README: what the model is, where it is from, and the lines that use it."""

import json
import re

from transformer.config.translation_options import ExportOptions
from transformer.storage.record import Record
from transformer.storage.stored_model import StoredModel
from transformer.text.languages import Language
from transformer.text.metrics import usual_metrics

_TOKENIZERS = """\
folder, sentences = ".", ["A dog runs."]  # single sentences, in NFC
source = sentencepiece.SentencePieceProcessor(f"{{folder}}/{source_file}")
target = sentencepiece.SentencePieceProcessor(f"{{folder}}/{target_file}")
"""
_LIBRARIES = {
    "folder": "transformer-nmt",
    "ctranslate2": "ctranslate2",
    "savedmodel": "tensorflow",
    "tflite": "litert",
    "transformers": "transformers",
}
_USES = {
    "folder": """\
from transformer import Translator

folder, sentences = ".", ["A dog runs."]
print(Translator.load(folder{choice}).translate(sentences))
""",
    "ctranslate2": f"""\
import ctranslate2
import sentencepiece

{_TOKENIZERS}pieces = [{{tags}}row for row in source.encode(sentences, out_type=str)]
limits = dict(max_input_length=0, max_decoding_length={{target_limit}})  # or it cuts long ones
search = dict(beam_size=4, patience=4)  # or it may stop before the best hypothesis has ended
results = ctranslate2.Translator(folder).translate_batch(pieces{{forced}}, **search, **limits)
print([target.decode(result.hypotheses[0]) for result in results])
""",
    "transformers": """\
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

folder, sentences = ".", ["A dog runs."]
tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForSeq2SeqLM.from_pretrained(folder)
inputs = tokenizer([{prefix}text for text in sentences], padding=True, return_tensors="pt")
print(tokenizer.batch_decode(model.generate(**inputs), skip_special_tokens=True))
""",
    "savedmodel": f"""\
import sentencepiece
import tensorflow as tf

{_TOKENIZERS}model = tf.saved_model.load(folder)
result = model.translate(tf.ragged.constant(source.encode(sentences)).to_tensor(), beam=4)
print(target.decode(result["ids"].numpy().tolist()))  # it also has log_prob and score
""",
    "tflite": f"""\
import numpy as np
import sentencepiece
from ai_edge_litert.interpreter import Interpreter

{_TOKENIZERS}translate = Interpreter(f"{{{{folder}}}}/model.tflite").get_signature_runner()
outputs = []
for ids in source.encode(sentences):  # one at a time, filled with 0
    row = np.pad(np.int32(ids), (0, {{source_limit}} - len(ids)))
    outputs.append(target.decode(translate(source=row[None])["ids"][0].tolist()))
print(outputs)
""",
}


def model_card(stored: StoredModel, options: ExportOptions) -> str:
    record, shape, about = stored.record, stored.record.architecture, stored.weights.about
    source, target = record.source_lang or "source", record.target_lang or "target"
    metrics = usual_metrics(record.task, record.targets or "sentences")
    scores = {metric: about.get(f"valid_{metric.name}") for metric in metrics}
    shown = ", ".join(f"{m.title} {m.shown(v)}" for m, v in scores.items() if v is not None)
    data = f"{record.data.pairs:,} pairs" if record.data.pairs else "not recorded"
    two_way = not record.origin and options.format in (
        "folder",
        "ctranslate2",
    )  # graphs hold one tag
    facts = {
        "Format": options.format + (f", {options.quantize}" if options.quantize else ""),
        "Directions": two_way and _plain("; ".join(map(str, record.directions))),
        "Pretrained model": record.origin and _plain(str(record.origin)),
        "Model": shape
        and f"{shape.num_layers}+{shape.num_decoder_layers} layers, width {shape.d_model}, "
        f"{shape.num_heads} heads, {shape.norm}-norm",
        "Built by": record.custom and f"{_plain(record.custom.name)}, which is not included",
        "Tokenizer": f"SentencePiece, {len(stored.tokenizers.target):,} pieces, for text "
        + ("as it is written" if record.verbatim else "in NFC"),
        "Columns": record.columns and _plain(",".join(record.columns)),
        "Training data": "a small model-written demonstration" if record.data.starter else data,
        "Weights": about and f"epoch {about.get('epoch')}, step {about.get('step')}",
        "Validation (greedy, on a sample)": shown or "none",
        "Placeholders": record.protect
        and "transformer-nmt masks them as X1, X2, and puts them back",
        "Longest source in one piece": f"{stored.source_limit} tokens",
    }
    title, takes = f"A translator from {_plain(source)} to {_plain(target)}", "a sentence at a time"
    if record.task == "text":
        title, takes = "A text-to-text model", "each input whole"
    rows = "".join(f"| {name} | {value} |\n" for name, value in facts.items() if value)
    return (
        f"---\n{_header(stored.record, options.format)}---\n\n# {title}\n\n"
        f"Exported by transformer-nmt. It takes {takes}, and is only as good as its training data: "
        "on other kinds of text it can be fluent and wrong.\n\n"
        f"| | |\n|---|---|\n{rows}\n```python\n{_use(stored, options.format)}```\n"
        "\nTo share it, run `hf upload YOUR_NAME/MODEL_NAME .` in this folder.\n"
    )


def _header(record: Record, kind: str) -> str:
    """Return the YAML by which the Hugging Face hub files a model. JSON's values are YAML too."""
    tags = (Language(code or "").tag for code in (record.source_lang, record.target_lang))
    origin = record.origin
    fields = {
        "language": list(dict.fromkeys(Language(tag).base for tag in tags if tag)),
        "license": origin and origin.licence,  # otherwise it is for the user to choose
        "base_model": origin and origin.commit and "/" in origin.name and origin.name,
        "library_name": _LIBRARIES[kind],
        "pipeline_tag": "translation" if record.task == "translation" else "text-generation",
        "tags": ["transformer-nmt"],
    }
    return "".join(f"{name}: {json.dumps(value)}\n" for name, value in fields.items() if value)


def _use(stored: StoredModel, kind: str) -> str:
    record, (source, target) = stored.record, stored.tokenizers.both()
    choice = tags = forced = prefix = ""
    if record.tags is None:
        sides = (next(iter(side)) for side in vars(record.directions[0]).values())
        choice = ", source_lang={}, target_lang={}".format(*map(json.dumps, sides))
    else:
        tags = f"{source.pieces(record.tags.source)!r} + " if record.tags.source else ""
        if record.tags.source and not record.tags.target:  # a T5's words, or Marian's >>deu<<
            words = source.decode(record.tags.source) or source.pieces(record.tags.source)[0]
            prefix = f"{words + ' '!r} + "
        if record.tags.target:
            forced = f", [{target.pieces(record.tags.target)!r}] * len(pieces)"
    if record.custom:
        choice += ", architecture=build"
    return _USES[kind].format(
        source_file=record.tokenizers.source.file,
        target_file=record.tokenizers.target.file,
        choice=choice,
        tags=tags,
        prefix=prefix,
        forced=forced,
        source_limit=stored.source_limit,
        target_limit=stored.target_limit,
    )


def _plain(text: str) -> str:
    """Escape a user's words, so that neither Markdown nor HTML acts on them."""
    return re.sub(r"[^\w ,./;:()-]|_|(?<=www)\.|:(?=//)", lambda m: f"&#{ord(m[0])};", text)
