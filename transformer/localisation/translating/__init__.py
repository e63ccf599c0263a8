"""From a text to its best valid translation. `stages.py` is the way in."""
