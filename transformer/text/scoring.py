"""How good translations are, next to their references."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from sacrebleu.metrics import BLEU, CHRF

from transformer.errors import InputError
from transformer.text.languages import Language

_HAN = re.compile("[\u3400-\u9fff]")
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Hangul
_BY_CHARACTER = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\uac00-\ud7af]")


def choose_tokenizer(language: str | None, references: Sequence[str]) -> str:
    """Return sacrebleu's tokenizer for a target. Spaces mark no words in some scripts."""
    text = "".join(references[:1000])
    language = Language(language or "").base
    if language in ("ja", "ko") or len(_BY_CHARACTER.findall(text)) > len(text) / 5:
        return "char"  # sacrebleu's own for Japanese and Korean need extras
    return "zh" if language == "zh" or len(_HAN.findall(text)) > len(text) / 4 else "13a"


def bleu_metric(tokenize: str) -> BLEU:
    try:
        return BLEU(tokenize=tokenize, force=True)
    except RuntimeError:
        extra = f"pip install 'sacrebleu[{tokenize[:2]}]'"
        raise InputError(f"--tokenize {tokenize} needs `{extra}`; char needs nothing.") from None


def text_scores(hypotheses: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """Return BLEU and chrF, from 0 to 100, the error rates, and the share of exact matches."""
    bleu = bleu_metric(choose_tokenizer(None, references))
    return {
        "bleu": bleu.corpus_score(hypotheses, [references]).score,
        "chrf": CHRF().corpus_score(hypotheses, [references]).score,
        **error_rates(hypotheses, [[reference] for reference in references]),
        "exact_match": exact_match(hypotheses, references),
    }


def error_rates(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """Return the word and character error rates, against each nearest reference."""
    import jiwer

    def edits_and_length(found: Any) -> tuple[int, int]:
        changed = found.substitutions + found.deletions
        return changed + found.insertions, changed + found.hits

    def spaced(text: str) -> str:
        return " ".join(text.split())  # for jiwer takes a no-break space for a letter

    rates = {}
    for name, align in ("wer", jiwer.process_words), ("cer", jiwer.process_characters):
        nearest = [
            min(edits_and_length(align(spaced(right), spaced(hypothesis))) for right in own)
            for hypothesis, own in zip(hypotheses, references, strict=True)
        ]
        edits, length = map(sum, zip(*nearest, strict=True))
        rates[name] = edits / max(length, 1)
    return rates


def exact_match(hypotheses: Sequence[object], references: Sequence[object]) -> float:
    return sum(h == r for h, r in zip(hypotheses, references, strict=True)) / len(references)


def token_scores(
    hypotheses: Sequence[Sequence[Hashable]], references: Sequence[Sequence[Hashable]]
) -> dict[str, float]:
    """Return the precision, recall and F1 of the tokens in each sentence, in any order."""
    pairs = zip(hypotheses, references, strict=True)
    shared = sum((Counter(h) & Counter(r)).total() for h, r in pairs)
    written, wanted = sum(map(len, hypotheses)), sum(map(len, references))
    return {
        "precision": shared / max(written, 1),
        "recall": shared / max(wanted, 1),
        "f1": 2 * shared / max(written + wanted, 1),
    }
