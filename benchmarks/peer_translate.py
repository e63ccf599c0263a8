"""Runs in OpenNMT-tf's environment, in the folder that `Peer` wrote, for `translation.py`.

Its model gets our weights, so both sides write sentences of the same length and do the same work.
"""

import json
import runpy
import sys
import time
from pathlib import Path
from typing import Any

BEGAN = time.perf_counter()

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402


def take_our_weights(model: Any) -> None:
    ours = np.load("weights.npz")

    def norm(layer: Any, name: str) -> None:
        layer.gamma.assign(ours[f"{name}.scale"])
        layer.beta.assign(ours[f"{name}.offset"])

    def sublayer(wrapper: Any, name: str, parts: dict[str, str]) -> None:
        norm(wrapper.input_layer_norm, f"{name}_norm")
        for theirs, part in parts.items():
            dense = getattr(wrapper.layer, theirs)
            dense.kernel.assign(ours[f"{name}.{part}.kernel"])
            dense.bias.assign(
                ours.get(f"{name}.{part}.bias", np.zeros(dense.bias.shape, "float32"))
            )

    heads = {
        "linear_queries": "query",
        "linear_keys": "key",
        "linear_values": "value",
        "linear_output": "output",
    }
    for side, stack in ("encoder", model.encoder), ("decoder", model.decoder):
        norm(stack.layer_norm, f"{side}.norm")
        for i, layer in enumerate(stack.layers):
            sublayer(layer.self_attention, f"{side}.{i}.self_attention", heads)
            sublayer(layer.ffn, f"{side}.{i}.feed_forward", {"inner": "inner", "outer": "outer"})
            if side == "decoder":
                sublayer(layer.attention[0], f"{side}.{i}.cross_attention", heads)
        stack.position_encoder = our_positions
    table = ours["embeddings.shared.table"]  # its unknown piece is the last, and ours the second
    model.features_inputter.embedding.assign(np.concatenate([table[:1], table[2:], table[1:2]]))


def our_positions(x: tf.Tensor, position: tf.Tensor | None = None) -> tf.Tensor:
    channels = np.arange(x.shape[-1])
    rates, phases = 10000.0 ** (-(channels // 2 * 2) / len(channels)), channels % 2 * np.pi / 2
    steps = tf.range(tf.shape(x)[1]) if position is None else [position - 1]
    return x + tf.sin(tf.cast(steps, tf.float32)[:, None] * rates + phases)


def main() -> None:
    model = runpy.run_path("model.py")["model"]()
    data = {"source_vocabulary": "vocab", "target_vocabulary": "vocab"}
    longest, *beams = sys.argv[1:]
    model.initialize(
        {**data, "source_sequence_controls": {"start": False, "end": True}},
        params={"maximum_decoding_length": int(longest)},
    )
    model.create_variables()
    take_our_weights(model)
    # Batched as `onmt-main infer --auto_config` does it.
    settings = model.auto_config()["infer"]
    dataset = model.features_inputter.make_inference_dataset("test_2016_flickr.en", **settings)
    result: dict[str, Any] = {}
    for beam in beams:
        model.params.update(beam_width=int(beam))
        infer = tf.function(lambda features: model.infer(features), [dataset.element_spec])
        infer(tf.nest.map_structure(lambda x: x[:1], next(iter(dataset))))
        result.setdefault("start-up", time.perf_counter() - BEGAN)
        began, lines = time.perf_counter(), {}
        for features in dataset:
            found = {name: value.numpy() for name, value in infer(features).items()}
            for index, pieces, length in zip(
                found["index"], found["tokens"], found["length"], strict=True
            ):
                lines[index] = [piece.decode() for piece in pieces[0, : length[0]]]
        result[beam] = {
            "seconds": time.perf_counter() - began,
            "pieces": [lines[i] for i in sorted(lines)],
        }
    Path("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
