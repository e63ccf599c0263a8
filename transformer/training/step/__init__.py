"""One update: `train_step.py` differentiates the `objective` and hands it to `update`."""
