"""One update. `train_step.py` wraps the Trainer's tape, and `update.py` applies the gradients."""
