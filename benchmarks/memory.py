"""What a memory's near matches add, on the new strings of a project's next release."""

import argparse
import time

from sacrebleu.metrics import CHRF

from transformer import Translator, read_pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memory", help="the pairs of the earlier release")
    parser.add_argument("new", help="the pairs that the later one added")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--target-lang", default="de")
    flags = parser.parse_args()
    sources, references = zip(*read_pairs(flags.new), strict=True)
    for name, memory in ("without the memory", None), ("with it", flags.memory):
        translator = Translator.from_pretrained(
            flags.model, target_lang=flags.target_lang, memory=memory
        )
        began = time.perf_counter()
        results = translator.results(sources)
        seconds = time.perf_counter() - began
        score = CHRF().corpus_score([r.translation for r in results], [references]).score
        exact = sum(result.origin == "memory" for result in results)
        print(f"{name}: {score:.1f} chrF in {seconds:.1f} s; {exact} of {len(results)} were in it")


if __name__ == "__main__":
    main()
