"""How well tags are put back, on sentences whose references have the same elements."""

import argparse
import json
import re
from pathlib import Path

from sacrebleu.metrics import CHRF

from transformer import Translator

ELEMENT = re.compile(r'<g id="(\d+)">(.*?)</g>')
SENTENCES, LONGEST = 120, 200


def untagged(text: str) -> str:
    return re.sub(r"</?g[^<>]*>", "", text)


def measure(translator: Translator, pairs: list[tuple[str, str]]) -> dict[str, float]:
    sources, references = (list(side) for side in zip(*pairs, strict=True))
    outputs = [result.translation for result in translator.results(sources)]
    plain = [result.translation for result in translator.results(map(untagged, sources))]
    inside, wanted = [], []
    for output, reference in zip(outputs, references, strict=True):
        found = dict(ELEMENT.findall(output))
        for number, words in ELEMENT.findall(reference):
            inside.append(found.get(number, ""))
            wanted.append(words)

    def chrf(texts: list[str], references: list[str]) -> float:
        score = CHRF().corpus_score([*map(untagged, texts)], [[*map(untagged, references)]]).score
        return round(score, 1)

    return {
        "empty elements": sum(not words.strip() for words in inside),
        "inside the elements": chrf(inside, wanted),
        "without the tags": chrf(outputs, references),
        "translated untagged": chrf(plain, references),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stem", help='of aligned files STEM.en and STEM.de, with <g id="1"> tags')
    parser.add_argument("languages", nargs="+")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--skip", type=int, default=0, help="so many sentences, to try settings")
    flags = parser.parse_args()
    for language in flags.languages:
        sides = (Path(f"{flags.stem}.{code}").read_text("utf-8") for code in ("en", language))
        pairs = zip(*map(str.splitlines, sides), strict=True)
        short = [pair for pair in pairs if len(pair[0]) < LONGEST and "&" not in pair[0]]
        translator = Translator.from_pretrained(flags.model, target_lang=language)
        print(language, json.dumps(measure(translator, short[flags.skip :][:SENTENCES])))


if __name__ == "__main__":
    main()
