"""The same as `transformer train`. See --help."""

from transformer.cli import main

if __name__ == "__main__":
    main("train")
