"""Peak memory of fine-tuning a model of NLLB-600M's shape, with random weights, for five steps."""

import argparse
import io
import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy
import sentencepiece

from benchmarks import commands
from transformer import read_pairs
from transformer.pipeline.corpora.sources import STARTER
from transformer.pretrained.vocabulary import parse

PIECES, ROWS, WIDTH, INNER, LAYERS, HEADS = 256_000, 256_206, 1024, 4096, 12, 16


def write_tokenizer(path: Path) -> None:
    """Learn some pieces from the starter corpus, and make up the rest."""
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=itertools.chain(*read_pairs(STARTER)),
        model_writer=(learnt := io.BytesIO()),
        model_type="bpe",
        vocab_size=2000,
        minloglevel=2,
    )
    model = parse(learnt.getvalue())
    for number in range(len(model.pieces), PIECES):
        model.pieces.add(piece=f"▁{number}", score=-number)
    path.write_bytes(model.SerializeToString())


def weight_shapes() -> dict[str, tuple[int, ...]]:
    layers: dict[str, tuple[int, ...]] = {}
    for stack, attentions in ("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"]):
        block = {"fc1": (INNER, WIDTH), "fc2": (WIDTH, INNER), "final_layer_norm": (WIDTH,)}
        for name in attentions:
            block |= {f"{name}.{part}_proj": (WIDTH, WIDTH) for part in ("q", "k", "v", "out")}
            block[f"{name}_layer_norm"] = (WIDTH,)
        layers[f"model.{stack}.layer_norm"] = (WIDTH,)
        for number, (name, shape) in itertools.product(range(LAYERS), block.items()):
            layers[f"model.{stack}.layers.{number}.{name}"] = shape
    shapes: dict[str, tuple[int, ...]] = {"model.shared.weight": (ROWS, WIDTH)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def write_model(folder: Path) -> None:
    folder.mkdir()
    write_tokenizer(folder / "sentencepiece.bpe.model")
    config = {"model_type": "m2m_100", "vocab_size": ROWS, "d_model": WIDTH}
    for stack in "encoder", "decoder":
        config |= {f"{stack}_layers": LAYERS, f"{stack}_ffn_dim": INNER}
        config[f"{stack}_attention_heads"] = HEADS
    (folder / "config.json").write_text(json.dumps(config))
    tags = {"additional_special_tokens": ["eng_Latn", "deu_Latn"]}
    (folder / "special_tokens_map.json").write_text(json.dumps(tags))
    rng, weights = np.random.default_rng(0), {}
    for name, shape in weight_shapes().items():
        mean = 1 if name.endswith("norm.weight") else 0
        weights[name] = (rng.random(shape, np.float32) - 0.5) / 20 + mean
    safetensors.numpy.save_file(weights, folder / "model.safetensors")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_model(model := Path(scratch, "model"))
        rows = [("en", "de"), *itertools.islice(read_pairs(STARTER), 200)]
        (data := Path(scratch, "pairs.tsv")).write_text("\n".join(map("\t".join, rows)), "utf-8")
        flags = str(data), f"--init-from={model}", "--max-steps=5"
        command = commands.train_command(Path(scratch, "run"), *flags)
        peak = commands.peak_memory(command, HF_ASSETS_CACHE=str(Path(scratch, "imported")))
    print(f"Peak memory: {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
