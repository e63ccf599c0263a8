"""Each format that is translated. `registry.py` lists them, and `units.py` models them."""
