"""Where pairs come from: files of each format, and TFDS. `reader.py` is the way in for files."""
