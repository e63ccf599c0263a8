"""The same as `transformer translate`. See --help."""

from transformer.cli import main

if __name__ == "__main__":
    main("translate")
