"""How much noise the filter catches, and how many clean pairs it drops."""

import argparse
import contextlib
import random
from collections import Counter

from transformer import read_pairs
from transformer.pipeline.data.cleaning import Spool
from transformer.pipeline.data.noise import drop_noise
from transformer.text.normalizing import normalize

Pair = tuple[str, str]


def with_noise(pairs: list[Pair], foreign: list[str], share: float) -> list[tuple[str, Pair]]:
    """Return each pair with its kind. The four kinds of noise make up that share."""
    rng, labelled = random.Random(0), []
    for (source, target), other in zip(pairs, foreign, strict=True):
        noisy = {
            "other language": other,
            "copied": source,
            "mis-encoded": target.encode().decode("cp1252", "replace"),
            "misaligned": rng.choice(pairs)[1],
        }
        kind = rng.choice(list(noisy))
        is_noise = rng.random() < share and noisy[kind] != target
        labelled.append((kind, (source, noisy[kind])) if is_noise else ("clean", (source, target)))
    return labelled


def dropped(pairs: list[Pair]) -> list[bool]:
    with contextlib.ExitStack() as stack:
        spool = Spool(((normalize(s), normalize(t)) for s, t in pairs), 256, stack)
        drop_noise(spool, edition=2)
        return (~spool.kept).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("foreign", help="the targets in a third language")
    parser.add_argument("--share", type=float, default=0.3)
    flags = parser.parse_args()
    foreign = [target for _, target in read_pairs(flags.source, flags.foreign)]
    labelled = with_noise(list(read_pairs(flags.source, flags.target)), foreign, flags.share)
    kinds = [kind for kind, _ in labelled]
    verdicts = dropped([pair for _, pair in labelled])
    caught = Counter(kind for kind, is_dropped in zip(kinds, verdicts, strict=True) if is_dropped)
    for kind, number in Counter(kinds).items():
        print(f"{kind}: {caught[kind] / number:.1%} of {number:,} dropped")


if __name__ == "__main__":
    main()
