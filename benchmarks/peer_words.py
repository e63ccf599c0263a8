"""Yoyodyne's side of `words`, run by its own Python. It prints its curve as JSON."""

import functools
import json
import sys
import time
from pathlib import Path
from typing import Any

import lightning
import torch
from yoyodyne import data, models

WIDTH = 128


def make_model(name: str, words: Any) -> Any:
    shared = {
        "vocab_size": words.index.vocab_size,
        "target_vocab_size": words.index.target_vocab_size,
        "embedding_size": WIDTH,
        "label_smoothing": 0.1,
        "max_target_length": 72,  # for a rotary decoder, also of a source with its tags
        "optimizer": functools.partial(torch.optim.Adam, lr=0.002),
    }
    if name == "rotary transformer":
        encoder = models.modules.RotaryTransformerEncoder(
            embedding_size=WIDTH, hidden_size=2 * WIDTH, layers=2, dropout=0.1
        )
        decoder = {"decoder_hidden_size": 2 * WIDTH, "decoder_layers": 2, "decoder_dropout": 0.1}
        return models.RotaryTransformerModel(
            source_encoder=encoder, features_encoder=words.has_features, **decoder, **shared
        )
    lstm = functools.partial(models.modules.LSTMEncoder, embedding_size=WIDTH, hidden_size=WIDTH)
    is_attentive = name == "attentive LSTM"
    kind = models.SoftAttentionLSTMModel if is_attentive else models.PointerGeneratorLSTMModel
    features = words.has_features and lstm()
    return kind(
        source_encoder=lstm(), features_encoder=features, decoder_hidden_size=2 * WIDTH, **shared
    )


class Curve(lightning.Callback):
    def __init__(self, minutes: float) -> None:
        self.budget, self.minutes = minutes, 0.0
        self.points: list[tuple[float, float]] = []

    def on_train_epoch_start(self, *_: Any) -> None:
        self.began = time.monotonic()

    def on_validation_start(self, *_: Any) -> None:
        self.minutes += (time.monotonic() - self.began) / 60

    def on_validation_end(self, trainer: Any, _: Any) -> None:
        self.points.append((self.minutes, float(trainer.callback_metrics["val_accuracy"])))
        trainer.should_stop = self.minutes >= self.budget


def main() -> None:
    name, folder, minutes = sys.argv[1:]
    lightning.seed_everything(1)
    torch.set_num_threads(1)
    first_line = Path(folder, "train").read_text("utf-8").splitlines()[0]
    layout = {"features_col": 3} if first_line.count("\t") == 2 else {"target_sep": " "}
    files = {"train": f"{folder}/train", "val": f"{folder}/valid"}
    words = data.DataModule(model_dir=folder, batch_size=32, **files, **layout)
    curve = Curve(float(minutes))
    trainer = lightning.Trainer(
        max_epochs=-1,
        callbacks=[curve],
        gradient_clip_val=3,
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(make_model(name, words), words)
    print(json.dumps(curve.points))


if __name__ == "__main__":
    main()
