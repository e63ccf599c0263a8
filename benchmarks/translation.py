"""Speed and quality of translating Multi30k's test set: both our engines, and OpenNMT-tf."""

import json
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import sacrebleu

from benchmarks import commands, peer
from transformer import Translator, read_pairs
from transformer.config.translation_options import ExportOptions
from transformer.pipeline.exporting.export import export
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel

HERE = Path(__file__).parent
BEAMS = 1, 4


def main() -> None:
    parser = peer.arguments(__doc__)
    parser.add_argument("run", type=Path, help="a tiny run on it, with --positions interleaved")
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    pairs = read_pairs(*commands.multi30k_files(flags.multi30k, "test_2016_flickr"))
    sources, references = map(list, zip(*pairs, strict=True))
    stored = StoredModel.read(RunFolder(flags.run))
    ours = {name: Translator.load(flags.run, engine=name) for name in ("tensorflow", "ctranslate2")}
    times: dict[str, list[float]] = defaultdict(list)
    outputs: dict[str, list[str]] = {}

    with tempfile.TemporaryDirectory() as scratch:
        int8 = ExportOptions(output=f"{scratch}/int8", format="ctranslate2", quantize="int8")
        ours["int8"] = Translator.load(export(stored, int8))
        opennmt = peer.Peer(
            peer.installed(flags.peer_env),
            flags.multi30k,
            Path(scratch, "peer"),
            0.1,
            stored.tokenizers.source,
        )
        np.savez(opennmt.folder / "weights.npz", allow_pickle=False, **stored.weights)
        for _ in range(flags.rounds):
            times["start-up: import tensorflow"].append(
                commands.wall_time("-c", "import tensorflow")
            )
            for engine in ("auto", "tensorflow"):
                one = (
                    HERE.parent / "translate.py",
                    "A dog runs.",
                    f"--checkpoint-folder={flags.run}",
                )
                times[f"start-up: translate.py, one sentence, {engine}"].append(
                    commands.wall_time(*one, f"--engine={engine}")
                )
            script = HERE.absolute() / "peer_translate.py"
            opennmt.run(*map(str, [script, stored.target_limit, *BEAMS]))
            result = json.loads((opennmt.folder / "result.json").read_text())
            times["start-up: OpenNMT-tf, one sentence"].append(result["start-up"])
            for beam in BEAMS:
                times[f"beam {beam}: OpenNMT-tf"].append(result[str(beam)]["seconds"])
                lines = map(stored.tokenizers.source.ids, result[str(beam)]["pieces"])
                outputs[f"beam {beam}: OpenNMT-tf"] = [
                    stored.tokenizers.source.decode(ids) for ids in lines
                ]
                for name, translator in ours.items():
                    translator.translate(sources[0], beam=beam)
                    began = time.perf_counter()
                    outputs[f"beam {beam}: {name}"] = translator.translate(
                        sources, beam=beam, split=False
                    )
                    times[f"beam {beam}: {name}"].append(time.perf_counter() - began)

    for name, seconds in times.items():
        median, kind = statistics.median(seconds), name.split(":")[0]
        line = f"{name}: {median:.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
        if name in outputs:
            same = statistics.mean(map(str.__eq__, outputs[name], outputs[f"{kind}: tensorflow"]))
            line += f", {statistics.median(times[f'{kind}: OpenNMT-tf']) / median:.1f} x"
            line += f", BLEU {sacrebleu.corpus_bleu(outputs[name], [references]).score:.2f}"
            line += f", {same:.1%} as our TensorFlow engine"
        print(line)


if __name__ == "__main__":
    main()
