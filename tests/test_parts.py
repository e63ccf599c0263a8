"""The three parts of docs/architecture.md can be used, and so read, without each other."""

import json
import subprocess
import sys

FIT = """
import json, sys, traceback
import numpy as np
from transformer import Trainer, Transformer

class Watched(Transformer):
    def call(self, *arguments, **keywords):
        names = [at.name for at in traceback.extract_stack() if "/training/" in at.filename]
        if "_gradients" in names:
            calls[:] = names[names.index("fit") : names.index("_gradients") + 1]
        return super().call(*arguments, **keywords)

calls, ids = [], np.ones((2, 3), int)
Trainer(Watched(5, num_layers=1, d_model=8), "sgd", 1, sys.argv[1], quiet=True).fit([(ids, ids)])
files = {n: m.__file__ for n, m in sys.modules.items() if n.partition(".")[0] == "transformer"}
print(json.dumps([calls, {name: len(open(f, "rb").readlines()) for name, f in files.items()}]))
"""


def test_fitting_a_trainer_loads_neither_other_part_and_reaches_the_tape_in_four_calls(tmp_path):
    run = subprocess.run([sys.executable, "-c", FIT, tmp_path], capture_output=True, check=True)
    calls, lines = json.loads(run.stdout)
    assert calls == ["fit", "run", "_update", "_summed_gradients", "_gradients"]
    assert not [name for name in lines if ".pipeline" in name or ".localisation" in name]
    assert sum(lines.values()) < 8500
