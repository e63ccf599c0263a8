"""Write the starter corpus into the package: `python -m tools.starter_corpus`."""

from tools.starter_corpus.corpus import CORPUS_PATH, generate, to_tsv


def main() -> None:
    pairs = generate()
    CORPUS_PATH.write_text(to_tsv(pairs), encoding="utf-8", newline="\n")
    print(f"Wrote {len(pairs):,} pairs to {CORPUS_PATH}")


if __name__ == "__main__":
    main()
