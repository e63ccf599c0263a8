"""Small models and tasks that the tests share."""

import functools
import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from transformer import Callback, Trainer, Transformer
from transformer.text.ids import pad

ROOT = Path(__file__).parent.parent
VOCAB, START, END = 12, 1, 2
SMALL = {"num_layers": 1, "d_model": 16, "num_heads": 2, "d_ff": 32}
SMALL_FLAGS = [f"--{name}={value}" for name, value in SMALL.items()]
WORDS = dict(
    zip(
        ["red", "green", "dog", "cat", "runs", "sleeps", "big", "small", "bird", "sings"],
        ["rot", "grün", "Hund", "Katze", "rennt", "schläft", "groß", "klein", "Vogel", "singt"],
        strict=True,
    )
)


def model(**changes):
    return Transformer(VOCAB, **{**SMALL, "dropout": 0.0, "seed": 0, **changes})


def trainer(folder, epochs=1, net=None, optimizer=None, **options):
    optimizer = optimizer or keras.optimizers.SGD(0.1)
    return Trainer(net or model(), optimizer, epochs, folder, **{"quiet": True, **options})


@functools.cache
def two_cpus():
    """One for the process: a second would give its collectives the same keys."""
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def batches(count=3, rows=6, seed=0, reverse=False, longest=5):
    """Sequences of varying length, and their copies or reversals between start and end."""
    rng, made = np.random.default_rng(seed), []
    for _ in range(count):
        sources = [
            rng.integers(3, VOCAB, rng.integers(2, longest + 1)).tolist() for _ in range(rows)
        ]
        targets = [[START, *(ids[::-1] if reverse else ids), END] for ids in sources]
        made.append((pad([[*ids, END] for ids in sources]), pad(targets)))
    return made


def pairs(count=300, seed=0):
    """Distinct sentences, translated word for word."""
    rng, made = random.Random(seed), {}
    while len(made) < count:
        words = rng.sample(list(WORDS), rng.randint(2, 4))
        made[" ".join(words) + "."] = " ".join(WORDS[word] for word in words) + "."
    return list(made.items())


def write_pairs(path, rows):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in rows), encoding="utf-8")
    return path


def flat(net):
    return np.concatenate([weight.ravel() for weight in net.get_weights()])


def log_softmax(logits):
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def command(script, *arguments):
    return [sys.executable, str(ROOT / script), *map(str, arguments)]


def python(code, *arguments, **environment):
    """Start `code` in a new process, which can import this package and these toys."""
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(ROOT), **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out


def as_the_card_says(export, sentences):
    """Run the lines of a model card. Returns what they print, and whether they import us."""
    (code,) = re.findall(r"```python\n(.*?)```", (export / "README.md").read_text("utf-8"), re.S)
    code = re.sub(r"(?m)^folder, sentences = .*", "folder, *sentences = sys.argv[1:]", code)
    show = "print = lambda x: json.dump([x, 'transformer' in sys.modules], sys.stdout)"
    return json.loads(output(python(f"import sys, json\n{show}\n{code}", export, *sentences)))


class Plain(keras.Model):
    """A user's model, with its own names for the six arguments and Keras's own layers."""

    def __init__(self, dropout=0.0, regularizer=None, **kwargs):
        super().__init__(**kwargs)
        self.embed = keras.layers.Embedding(VOCAB, 8)
        self.drop = keras.layers.Dropout(dropout, seed=5)
        self.project = keras.layers.Dense(VOCAB, kernel_regularizer=regularizer)

    def call(self, x, y, learning, own, ahead, across):
        seen = 1 - own[:, 0, 0, :, None]
        context = tf.reduce_sum(self.embed(x) * seen, 1) / tf.reduce_sum(seen, 1)
        return self.project(self.drop(self.embed(y) + context[:, None], training=learning))


def plain(kind=Plain, **settings):
    keras.utils.set_random_seed(0)
    return kind(**settings)


class Crash(Exception):
    pass


class At(Callback):
    """Does something at one step; by default, dies there."""

    def __init__(self, step, action=None):
        self.step, self.action = step, action

    def on_step(self, trainer):
        if trainer.step == self.step:
            if self.action is None:
                raise Crash
            self.action(trainer)
