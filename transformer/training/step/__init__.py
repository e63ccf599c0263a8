"""One update, in four parts: `objective`, `gradients`, `update`, and the `runner` around them."""
