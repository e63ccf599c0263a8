"""A result as a line of JSON."""

import json

from transformer.text.sentences import MAX_LINE
from transformer.translation.results import RankedResult, Result


def as_json(result: Result, **more: str) -> str:
    record = {**more, **vars(result), "source": result.source[:MAX_LINE]}
    if isinstance(result, RankedResult):
        record["n_best"] = [
            {
                "translation": h.text,
                "score": h.score,
                "log_prob": h.log_prob,
                "warnings": h.warnings,
            }
            for h in record.pop("hypotheses")
        ]
    text = json.dumps(record, ensure_ascii=False)
    # JSON may hold these raw, but many programs end a line at them.
    return text.translate({c: f"\\u{c:04x}" for c in (0x85, 0x2028, 0x2029)})
