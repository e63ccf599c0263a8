"""Training on ids: `Trainer` and the parts that it is made of."""
