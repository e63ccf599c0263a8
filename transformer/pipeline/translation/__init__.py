"""`Translator`, which is the plain translator and whatever wraps it."""
